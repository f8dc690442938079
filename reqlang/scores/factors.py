"""Reads `factors=`: tables of scores over any positions of a sequence."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from reqlang.data.columns import Array
from reqlang.data.foreign import untensor
from reqlang.data.labels import LabelSpace
from reqlang.data.values import items_of
from reqlang.errors import DataError
from reqlang.language.types import Field, SeqType
from reqlang.scores.reading import for_each
from reqlang.scores.tables import read_joint
from reqlang.wording import counted, given, named

LONGEST_UNSTATED = 1_000_000  # So that a wrong position cannot ask for all the memory.


class FactorTable(NamedTuple):
    """One factor as it came. `name` is what messages call it."""

    name: str
    positions: list[int]
    scores: Any

    def fitted(
        self, space: LabelSpace, length: int, order: list[int] | None
    ) -> tuple[tuple[int, ...], Array]:
        """Its distinct positions, ascending, and a table for them with labels in declared order."""
        if (last := max(self.positions)) >= length:
            raise DataError(
                f"{self.name} has the position {last:,}, but the sequence has "
                f"{counted(length, 'position')}, counted from 0"
            )
        try:
            table = read_joint(space, self.scores, len(self.positions), order, "table")
        except DataError as error:
            raise DataError(f"{self.name}: {error}") from None
        scope = sorted(set(self.positions))
        # A position that is named twice has one label, so only a diagonal can count.
        axes = [scope.index(position) for position in self.positions]
        return tuple(scope), np.einsum(table, axes, list(range(len(scope))))


Factors: TypeAlias = dict[str, list[FactorTable]]  # One row's, by the output's name.


def read_factors(outputs: Sequence[Field], factors: Any, place: str = "") -> Factors:
    names = _sequences(outputs)
    if isinstance(factors, Mapping) and any(isinstance(key, tuple | int) for key in factors):
        raise DataError(
            f"`factors`{place} must be a list of (positions, table) pairs: "
            "for a mapping by positions, pass `list(factors.items())`"
        )
    tables = {}
    for name, own in for_each(factors, names, "factors").items():
        where = f" of {named(name)}" * (len(names) > 1) + place
        pairs = () if own is None else items_of(own, ordered=True)
        if pairs is None:
            raise DataError(
                f"`factors`{where} must be a list of (positions, table) pairs, got {given(own)}"
            )
        if _is_one_factor(pairs := list(pairs)):
            raise DataError(
                f"`factors`{where} must be a list of (positions, table) pairs, "
                "and is one such pair: put it in a list"
            )
        tables[name] = [_table(pair, f"factor {at}{where}") for at, pair in enumerate(pairs)]
    return tables


def read_factor_rows(outputs: Sequence[Field], factors: Any) -> list[Factors]:
    """`factors` has an entry for each row, or is a mapping of such lists by name."""
    if isinstance(factors, Mapping):
        for_each(factors, _sequences(outputs), "factors")
        columns = [_rows(column) for column in factors.values()]
        if len(set(map(len, columns))) != 1:
            raise DataError("`factors` must name some outputs, with as many rows for each")
        factors = [dict(zip(factors, row, strict=True)) for row in zip(*columns, strict=True)]
    return [read_factors(outputs, own, f" in row {row}") for row, own in enumerate(_rows(factors))]


def least_length(factors: Factors, name: str, most: int = LONGEST_UNSTATED) -> int:
    """The length of the shortest sequence that has every position named, if it is within `most`."""
    length = 0
    for table in factors.get(name, ()):
        length = max(length, max(table.positions) + 1)
        if length > most:
            raise DataError(
                f"{table.name} needs {counted(length, 'position')}; "
                f"if the sequence goes past {most:,}, give its `scores` too"
            )
    return length


def limit_positions(outputs: Sequence[Field], factors: Any, most: int) -> None:
    """Refuse factors that make a sequence longer than `most`, unless its length is declared."""
    tables = read_factors(outputs, factors)
    for output in outputs:
        if isinstance(output.type, SeqType) and output.type.length is None:
            least_length(tables, output.name, most)


def _sequences(outputs: Sequence[Field]) -> list[str]:
    names = [output.name for output in outputs if isinstance(output.type, SeqType)]
    if not names:
        raise DataError("`factors` is for the scores of a sequence, and no output is one")
    return names


def _rows(factors: Any) -> list[Any]:
    rows = items_of(factors, ordered=True)
    if rows is None:
        raise DataError(f"`factors` must hold a list of factors for each row, got {given(factors)}")
    return list(rows)


def _is_one_factor(items: list[Any]) -> bool:
    """Whether these are positions and a table, and not two factors."""
    if len(items) != 2 or not isinstance(items[0], list | tuple):
        return False
    return bool(items[0]) and all(isinstance(item, numbers.Integral) for item in items[0])


def _table(pair: Any, name: str) -> FactorTable:
    if not isinstance(pair, list | tuple) or len(pair) != 2:
        raise DataError(f"{name} must be a pair of positions and a table, got {given(pair)}")
    stated = untensor(pair[0])
    items = [stated] if isinstance(stated, numbers.Integral) else items_of(stated, ordered=True)
    positions: list[Any] = [] if items is None else [untensor(item) for item in items]
    if not positions:
        raise DataError(f"{name} must list one or more positions, in order, got {given(stated)}")
    for position in positions:
        if isinstance(position, bool) or not isinstance(position, numbers.Integral) or position < 0:
            raise DataError(
                f"{name} has the position {given(position)}: expected a whole number, 0 or more"
            )
    return FactorTable(name, [int(position) for position in positions], pair[1])
