"""An output that is one of K labels, each known by its position in the declared order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reqlang.data.columns import Array, Column, code_run
from reqlang.data.values import reader
from reqlang.language.types import BoolType, EnumType, Labels, NumberType, Type, Value
from reqlang_solvers.lazy import cached_property


@dataclass(frozen=True, eq=False)
class LabelSpace:
    """The labels of one output: an enum's members, a table's rows, two bools or a range of ints."""

    name: str
    type: Type
    size: int
    members: Sequence[Any]  # As users write them.
    read: Callable[[object], Value]
    first: int = 0  # The value at position 0, which is not 0 for a bounded int.

    @classmethod
    def of(cls, name: str, kind: Type) -> LabelSpace | None:
        match kind:
            case BoolType():
                return cls(name, kind, 2, (False, True), reader(kind))
            case Labels():
                return cls(name, kind, kind.size, kind.members, reader(kind))
            case NumberType(True, int(low), int(high)):
                return cls(name, kind, high - low + 1, range(low, high + 1), reader(kind), low)
        return None

    @classmethod
    def of_names(cls, title: str, names: Sequence[str]) -> LabelSpace:
        kind = EnumType(tuple(names), title)
        return cls(title, kind, kind.size, kind.members, reader(kind))

    @cached_property
    def is_number(self) -> bool:
        return isinstance(self.type, NumberType)

    def value(self, position: int) -> Value:
        return bool(position) if type(self.type) is BoolType else self.first + position

    def column(self, positions: Array) -> Column:
        if isinstance(self.type, BoolType):
            return Column(self.type, positions.astype(bool))
        if not self.is_number:
            return Column(self.type, positions)
        fits = abs(self.first) + self.size < 2**63
        return Column(self.type, positions.astype(np.int64 if fits else object) + self.first)

    def run(self, start: int, stop: int) -> Column:
        if isinstance(self.type, Labels):
            return code_run(self.type, start, stop)
        return self.column(np.arange(start, stop))

    def positions(self, column: Column) -> Array:
        """Where each value stands. An int outside its range counts as the nearest end."""
        values = column.values
        assert isinstance(values, np.ndarray)
        if not self.is_number:
            return values.astype(np.int8) if values.dtype == bool else values
        if abs(self.first) + self.size >= 2**63:
            values = values.astype(object)
        inside = np.clip(values, self.first, self.first + self.size - 1)
        return np.asarray(inside - self.first, dtype=np.int64)
