"""Reads `factors=`: tables of scores over any positions of a sequence."""

from __future__ import annotations

import numbers
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from reqlang.core.offers import for_each
from reqlang.data.columns import Array
from reqlang.data.foreign import untensor
from reqlang.data.scores import score_array
from reqlang.data.values import items_of
from reqlang.errors import DataError
from reqlang.language.program import Variable
from reqlang.language.types import SeqType
from reqlang.wording import counted, given, named


class Table(NamedTuple):
    """One factor as it came. `name` is what messages call it."""

    name: str
    positions: list[int]
    scores: Array

    def fitted(
        self, length: int, size: int, columns: list[int] | None
    ) -> tuple[tuple[int, ...], Array]:
        """Its distinct positions, ascending, and a new table for them in the labels' own order."""
        if (last := max(self.positions)) >= length:
            raise DataError(
                f"{self.name} has the position {last:,}, but the sequence has "
                f"{counted(length, 'position')}, counted from 0"
            )
        shape = (size if columns is None else len(columns),) * len(self.positions)
        if self.scores.shape != shape:
            raise DataError(
                f"{self.name} has a table of the shape {self.scores.shape}: "
                f"expected {shape}, an axis for each position"
            )
        scope = sorted(set(self.positions))
        # A position that is named twice has one label, so only a diagonal can count.
        axes = [scope.index(position) for position in self.positions]
        table = np.einsum(self.scores, axes, list(range(len(scope))))
        whole = np.zeros((size,) * len(scope))
        whole[... if columns is None else np.ix_(*[columns] * len(scope))] = table
        return tuple(scope), whole


Tables: TypeAlias = dict[str, list[Table]]  # One row's, by the output's name.


def read_row(outputs: Sequence[Variable], factors: Any, place: str = "") -> Tables:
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


def read_rows(outputs: Sequence[Variable], factors: Any) -> list[Tables]:
    """`factors` has an entry for each row, or is a mapping of such lists by name."""
    if isinstance(factors, Mapping):
        for_each(factors, _sequences(outputs), "factors")
        columns = [_rows(column) for column in factors.values()]
        if len(set(map(len, columns))) != 1:
            raise DataError("`factors` must name some outputs, with as many rows for each")
        factors = [dict(zip(factors, row, strict=True)) for row in zip(*columns, strict=True)]
    return [read_row(outputs, own, f" in row {row}") for row, own in enumerate(_rows(factors))]


def _sequences(outputs: Sequence[Variable]) -> list[str]:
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


def _table(pair: Any, name: str) -> Table:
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
    try:
        scores = score_array(pair[1], "table").astype(np.float64, copy=False)
    except DataError as error:
        raise DataError(f"{name}: {error}") from None
    if np.isnan(scores).any():
        raise DataError(f"{name} has NaN in its table: expected numbers")
    return Table(name, [int(position) for position in positions], scores)
