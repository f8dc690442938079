"""Sets, sequences and records. `data` reads them, since they come in any library's containers."""

from __future__ import annotations

import json
import math
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

from reqlang.language.types.base import BadValue, Field, Storage, Type, Value
from reqlang.language.types.members import GivenRow
from reqlang.language.types.scalars import is_real
from reqlang.wording import counted, listed, quoted
from reqlang_solvers.lazy import cached_property


@dataclass(frozen=True)
class _Items(Type):
    item: Type

    storage = Storage.ITEMS
    ordered = False
    dtypes = ""

    def read_cell(self, text: str) -> object:
        if isinstance(self.item, RecordType | _Items):
            return text  # JSON text is one of the forms of a nested value.
        with suppress(ValueError, RecursionError, InvalidOperation):
            if is_real(self.item) and self.item.places is None:
                items = json.loads(text, parse_int=float)
            else:
                items = json.loads(text, parse_float=Decimal)
            if isinstance(items, list):
                return items
        return BadValue(f'expected a JSON list, such as [1, 2] or ["a"], got {quoted(text)}')


@dataclass(frozen=True)
class SetType(_Items):
    @property
    def spelling(self) -> str:
        return f"set of {self.item.spelling}"

    def public(self, value: Value) -> object:
        return frozenset(map(self.item.public, value))

    def show(self, value: Value) -> str:
        return "{" + listed(map(self.item.show, sorted(value))) + "}"


@dataclass(frozen=True)
class SeqType(_Items):
    length: int | None = None
    least: int = 0  # These two bound a length that is not fixed.
    most: int | None = None
    rows: GivenRow | None = None  # If it is an input table.

    @property
    def spelling(self) -> str:
        if self.rows is not None:
            return f"table {self.item.spelling}" if self.rows.table.fields else "table"
        size = "" if self.length is None else f"[{self.length}]"
        if self.least or self.most is not None:
            size = f"[{self.least or ''}..{'' if self.most is None else self.most}]"
        return f"seq{size} of {self.item.spelling}"

    @property
    def bounds(self) -> tuple[int, float]:
        """The least and the greatest length."""
        if self.length is not None:
            return self.length, self.length
        return self.least, math.inf if self.most is None else self.most

    def admits(self, length: Any) -> Any:
        """Whether it can have a length, or each of an array of them."""
        least, most = self.bounds
        return (least <= length) & (length <= most)

    @property
    def expected(self) -> str:
        """The lengths that it can have, in a sentence."""
        if self.length is not None:
            return counted(self.length, "item")
        if self.most is None:
            return f"at least {counted(self.least, 'item')}"
        return f"{f'{self.least:,} to' if self.least else 'at most'} {counted(self.most, 'item')}"

    def public(self, value: Value) -> object:
        return list(map(self.item.public, value))

    def show(self, value: Value) -> str:
        return "[" + listed(map(self.item.show, value)) + "]"


@dataclass(frozen=True)
class RankingType(SeqType):
    """A sequence of a fixed length, whose members differ by a built-in rule."""

    @property
    def spelling(self) -> str:
        return f"ranking[{self.length}] of {self.item.spelling}"


@dataclass(frozen=True, eq=False)
class RecordType(Type):
    """No variable has this type: see `language/shapes.py`."""

    fields: tuple[Field, ...]

    storage = Storage.ITEMS
    ordered = False
    dtypes = ""
    noun = "a record"

    @property
    def spelling(self) -> str:
        return "{" + listed(f"{field.name}: …" for field in self.fields) + "}"

    @cached_property
    def depth_and_size(self) -> tuple[int, int]:
        depths, sizes = zip(*(depth_and_size(field.type) for field in self.fields), strict=True)
        return 1 + max(depths), 1 + sum(sizes)


def depth_and_size(kind: Type) -> tuple[int, int]:
    """How many levels a type has, and how many parts."""
    if isinstance(kind, _Items):
        depth, size = depth_and_size(kind.item)
        return depth + 1, size + 1
    return kind.depth_and_size if isinstance(kind, RecordType) else (0, 1)


def is_nested(kind: Type) -> bool:
    """Whether it holds a record, a row of an input table, or a collection in a collection."""
    return isinstance(item_of(kind), RecordType | GivenRow | _Items)


def item_of(kind: Type) -> Type:
    """What a set or a sequence holds, and any other type itself."""
    return kind.item if isinstance(kind, _Items) else kind


def has_any_length(kind: Type) -> bool:
    return isinstance(kind, SeqType) and kind.length is None
