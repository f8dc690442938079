"""Finite outputs as a list of choices, with the slots that weigh them.

A choice is one label, one position of a sequence, or whether a set has one member. The values of
m rows are a (choices, m) array, in the order that defines the smallest y. Their weights are an
(m, slots) array.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import compress
from typing import TypeAlias

import numpy as np

from reqlang.data.columns import Array, Column, Ragged, dense
from reqlang.data.labels import LabelSpace
from reqlang.errors import UnsupportedError
from reqlang.language.program import Variable
from reqlang.language.types import Field, Labels, SeqType, SetType, Type, Value, item_of
from reqlang_solvers.formula import Choice
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.objective import Factor

MAX_LABELS = 20_000_000  # The most labels that are ever listed.
MAX_CHOICE = 1 << 17  # The most values of an `int` that is a choice, and not a number.

Scopes: TypeAlias = tuple[tuple[int, ...], ...]


def item_space(output: Field | Variable) -> LabelSpace | None:
    """The labels that an output is, holds or lists. `None` if they are not finite."""
    return LabelSpace.of(output.name, item_of(output.type))


def listable(space: LabelSpace | None, what: str) -> LabelSpace:
    """The labels of an output of one label, for `what`, which goes through them all."""
    if space is None:
        raise UnsupportedError(
            f"{what} needs one output that is an enum, a bool, a row or an int with both bounds"
        )
    if space.size > MAX_LABELS:
        raise UnsupportedError(
            f"{what} would list {space.size:,} labels, and the limit is {MAX_LABELS:,}"
        )
    return space


@dataclass(frozen=True)
class Segment:
    """One output's run of choices and of slots."""

    type: Type
    space: LabelSpace
    choices: slice
    slots: slice
    is_set: bool  # Then each choice is a yes or no, and only its yes has a slot.
    transitions: slice | None  # The slots of a sequence's transitions.

    @property
    def count(self) -> int:
        return int(self.choices.stop - self.choices.start)

    @property
    def is_sequence(self) -> bool:
        return isinstance(self.type, SeqType)

    @property
    def size(self) -> int:
        return 2 if self.is_set else self.space.size


class Layout:
    """The choices and the slots of some outputs.

    `lengths` are those of the sequences, and `chained` the outputs that have transitions.
    Each of `scopes` lists the choices of a further factor, whose slots come after all others.
    """

    def __init__(
        self,
        outputs: Sequence[Field],
        lengths: tuple[int, ...],
        chained: tuple[int, ...],
        scopes: Scopes = (),
    ) -> None:
        self.lengths = lengths
        self.chained = chained
        self.parts: list[Segment] = []
        self.count = self.slots = 0
        remaining = iter(lengths)
        for at, output in enumerate(outputs):
            kind, space = output.type, item_space(output)
            assert space is not None
            is_set = isinstance(kind, SetType)
            if isinstance(kind, SetType) and isinstance(kind.item, Labels):
                count = kind.item.size
            else:
                count = next(remaining) if isinstance(kind, SeqType) else 1
            choices = slice(self.count, self.count + count)
            self.count += count
            slots = self._take(count if is_set else count * space.size)
            transitions = self._take(space.size**2) if at in chained else None
            self.parts.append(Segment(kind, space, choices, slots, is_set, transitions))
        self.shape: Hashable = lengths, chained  # The same for layouts that can share a diagram.
        self.joint: list[Factor] = []
        for scope in scopes:
            factor = Factor(tuple(self.choices[index] for index in scope), self.slots)
            self._take(factor.combinations)
            self.joint.append(factor)
        if scopes:
            from hashlib import sha256

            # Caches keep thousands of shapes, and a graph may have as many scopes.
            self.shape = lengths, chained, sha256(repr(scopes).encode()).digest()

    def _take(self, slots: int) -> slice:
        self.slots += slots
        return slice(self.slots - slots, self.slots)

    @cached_property
    def choices(self) -> list[Choice]:
        return [
            Choice(index, part.size)
            for part in self.parts
            for index in range(part.choices.start, part.choices.stop)
        ]

    @cached_property
    def factors(self) -> list[Factor]:
        factors = []
        for part in self.parts:
            choices, step = self.choices[part.choices], part.size - part.is_set
            for at, choice in enumerate(choices):
                factors.append(Factor((choice,), part.slots.start + at * step, int(part.is_set)))
                if part.transitions is not None and at:
                    factors.append(Factor((choices[at - 1], choice), part.transitions.start))
        return factors + self.joint

    def slots_of(self, values: Array) -> Array:
        """The slots that each row's values add up. `self.slots` stands for one that weighs 0."""
        found = []
        for part in self.parts:
            own, steps = values[part.choices].astype(np.intp), np.arange(part.count)[:, None]
            if part.is_set:
                found.append(np.where(own, part.slots.start + steps, self.slots))
            else:
                found.append(part.slots.start + steps * part.size + own)
            if part.transitions is not None:
                found.append(part.transitions.start + own[:-1] * part.size + own[1:])
        for factor in self.joint:
            own = values[[choice.index for choice in factor.choices]]
            sizes = [choice.size for choice in factor.choices]
            found.append(factor.start + np.ravel_multi_index(tuple(own), sizes)[None])
        return np.concatenate(found)

    def read(self, values: Sequence[int]) -> tuple[Value, ...]:
        y: list[Value] = []
        for part in self.parts:
            own = values[part.choices]
            if isinstance(part.type, SetType):
                y.append(frozenset(compress(range(len(own)), own)))
            elif isinstance(part.type, SeqType):
                y.append(tuple(map(part.space.value, own)))
            else:
                y.append(part.space.value(own[0]))
        return tuple(y)

    def write(self, y: Sequence[Value]) -> Array:
        """One y as the values of one row."""
        pairs = zip(self.parts, y, strict=True)
        return self.encode([Column.of(part.type, [value]) for part, value in pairs], 1)

    def decode(self, values: Array) -> list[Column]:
        columns = []
        for part in self.parts:
            own = values[part.choices]
            if isinstance(part.type, SetType):
                columns.append(Column(part.type, own.astype(bool).T))
            elif isinstance(part.type, SeqType):
                lengths = np.full(values.shape[1], part.count)
                items = part.space.column(own.T.ravel())
                columns.append(Column(part.type, Ragged.packed(lengths, items)))
            else:
                columns.append(part.space.column(own[0]))
        return columns

    def encode(self, columns: Sequence[Column], rows: int) -> Array:
        """The values of some rows' outputs. An int outside its range counts as the nearest end."""
        values = np.zeros((self.count, rows), dtype=np.int32)
        for part, column in zip(self.parts, columns, strict=True):
            held = column.values
            if isinstance(part.type, SetType):
                values[part.choices] = (
                    dense(held) if isinstance(held, Ragged) else np.asarray(held)
                ).T
            elif isinstance(held, Ragged):
                places = (held.starts + np.arange(part.count)[:, None]).ravel()
                positions = part.space.positions(held.items.take(places))
                values[part.choices] = positions.reshape(part.count, rows)
            else:
                values[part.choices] = part.space.positions(column)
        return values

    def nearness(self, values: Array) -> Array:
        """Weights under which the highest y is the one that changes these values least."""
        rows = values.shape[1]
        weights = np.zeros((rows, self.slots))
        for part in self.parts:
            own = values[part.choices].T
            if part.is_set:
                weights[:, part.slots] = 2 * own - 1
            else:
                gaps = np.abs(np.arange(part.size) - own[:, :, None]).reshape(rows, -1)
                weights[:, part.slots] -= gaps if part.space.is_number else gaps > 0
        return weights
