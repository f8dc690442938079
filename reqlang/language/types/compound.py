"""Sets and sequences. `data/values.py` reads them, since items come in any library's containers."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from reqlang.language.types.base import BadValue, Storage, Type, Value
from reqlang.language.types.scalars import is_real
from reqlang.wording import listed, quoted


@dataclass(frozen=True)
class _Items(Type):
    item: Type

    storage = Storage.ITEMS
    ordered = False
    dtypes = ""

    def read_cell(self, text: str) -> object:
        with suppress(ValueError, RecursionError, InvalidOperation):
            if is_real(self.item):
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

    @property
    def spelling(self) -> str:
        return f"seq{'' if self.length is None else f'[{self.length}]'} of {self.item.spelling}"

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


def item_of(kind: Type) -> Type:
    """What a set or a sequence holds, and any other type itself."""
    return kind.item if isinstance(kind, _Items) else kind


def has_any_length(kind: Type) -> bool:
    return isinstance(kind, SeqType) and kind.length is None
