"""The types of the language, and the form that their values take inside reqlang.

| Type            | Value                                              |
| --------------- | -------------------------------------------------- |
| bool            | `bool`                                             |
| int, real       | `int` or `Fraction`, never a float                 |
| text            | `str` in NFC                                       |
| date            | `int`, its `toordinal()`                           |
| enum, row of    | `int`, the member's position, called its code      |
| set of, seq of  | `frozenset` and `tuple` of values, none unknown    |

`None` is the unknown value of every type.
"""

from __future__ import annotations

import copy
import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction
from typing import Any, TypeAlias

from reqlang_solvers.lazy import cached_property

# Its Python type follows from the `Type` that always travels with it, which mypy cannot see.
Value: TypeAlias = Any
Number: TypeAlias = int | Fraction
Member: TypeAlias = str | int | datetime.date


@dataclass(frozen=True)
class BoolType:
    pass


@dataclass(frozen=True)
class NumberType:
    whole: bool
    low: Number | None = None
    high: Number | None = None


@dataclass(frozen=True)
class TextType:
    pass


@dataclass(frozen=True)
class DateType:
    pass


class Labels:
    """What enums and rows share: ordered members, each known by its code."""

    name: str
    members: Sequence[Member]

    @property
    def size(self) -> int:
        return len(self.members)

    @cached_property
    def codes(self) -> dict[Member, int]:
        return {member: code for code, member in enumerate(self.members)}

    @property
    def numeric(self) -> bool:
        """Whether the members are integers, which also act as numbers."""
        return bool(self.members) and isinstance(self.members[0], int)


@dataclass(frozen=True)
class EnumType(Labels):
    members: tuple[Member, ...]
    name: str = field(default="", compare=False)

    def __hash__(self) -> int:
        return hash(self.members[:3])  # An enum may be long, and is hashed for every constant.

    def renamed(self, name: str) -> EnumType:
        """A copy that shares `codes`, since many variables may be declared with one long enum."""
        twin = copy.copy(self)
        vars(twin).update(name=name, codes=self.codes)
        return twin


@dataclass(frozen=True)
class RowType(Labels):
    table: Table

    @property
    def name(self) -> str:  # type: ignore[override]
        return self.table.name

    @property
    def members(self) -> Sequence[Member]:  # type: ignore[override]
        return self.table.keys

    @property
    def size(self) -> int:
        return self.table.size


@dataclass(frozen=True)
class SetType:
    item: Type


@dataclass(frozen=True)
class SeqType:
    item: Type
    length: int | None = None


Type: TypeAlias = (
    BoolType | NumberType | TextType | DateType | EnumType | RowType | SetType | SeqType
)

BOOL = BoolType()
INT = NumberType(whole=True)
REAL = NumberType(whole=False)
TEXT = TextType()
DATE = DateType()


@dataclass(frozen=True, eq=False)
class Field:
    """A declared name that data fills: an input, an output, or a column of a table."""

    name: str
    type: Type
    optional: bool = False


@dataclass(eq=False, repr=False)
class Table:
    """Reference rows. The checker declares them, and its `fill_tables` callback fills them."""

    name: str
    path: str | None
    fields: list[Field] = field(default_factory=list)
    keyed: bool = False  # Some `row of` names it, so its first column must be present and unique.
    size: int = 0
    keys: Sequence[Member] = ()  # The first column as users write it. Empty if it is no key.
    notes: Sequence[str] = ()  # What was assumed in reading its file.
    cells: dict[str, Sequence[Value]] = field(default_factory=dict)

    @cached_property
    def row_type(self) -> RowType:
        return RowType(self)


def item_of(kind: Type) -> Type:
    """What a set or a sequence holds, and any other type itself."""
    return kind.item if isinstance(kind, SetType | SeqType) else kind


def is_int(kind: Type) -> bool:
    return isinstance(kind, NumberType) and kind.whole


def is_real(kind: Type) -> bool:
    return isinstance(kind, NumberType) and not kind.whole


def has_any_length(kind: Type) -> bool:
    return isinstance(kind, SeqType) and kind.length is None


def describe(kind: Type) -> str:
    """The type as a rule file would name it."""
    match kind:
        case BoolType():
            return "bool"
        case NumberType(whole):
            return "int" if whole else "real"
        case TextType():
            return "text"
        case DateType():
            return "date"
        case EnumType(members):
            shown = [str(member) for member in members[:4]] + ["…"] * (len(members) > 4)
            return "{" + ", ".join(shown) + "}"
        case RowType(table):
            return f"row of {table.name}"
        case SetType(item):
            return f"set of {describe(item)}"
        case SeqType(item, length):
            return f"seq{'' if length is None else f'[{length}]'} of {describe(item)}"
