"""The types whose values are listed: an enum's members, and a table's rows."""

from __future__ import annotations

import copy
import datetime
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import numpy as np

from reqlang.language.types.base import (
    Array,
    BadValue,
    Checked,
    Field,
    Storage,
    Type,
    Value,
    within,
)
from reqlang.language.types.scalars import INT, SCALARS, TEXT, exact
from reqlang.wording import given, listed, named, quoted
from reqlang_grammar import did_you_mean
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.terms import Extent

Member: TypeAlias = str | int | datetime.date


class Labels(Type):
    """What enums and rows share: ordered members, each known by its code."""

    name: str
    members: Sequence[Member]

    storage = Storage.CODE
    repairable = True
    can_be_key = True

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

    @property
    def member_type(self) -> Type:
        """The type that a member has by itself."""
        if self.numeric:
            return INT
        held = type(self.example)
        return next((t for t in SCALARS if t.can_be_key and type(t.example) is held), TEXT)

    @property
    def example(self) -> object:
        return 0 if self.numeric else self.members[0] if self.members else ""

    @property
    def dtypes(self) -> str:
        return self.member_type.dtypes

    @property
    def textual(self) -> bool:
        return bool(self.members) and isinstance(self.members[0], str)

    @property
    def cell_option(self) -> str | None:
        return self.member_type.cell_option

    @property
    def written_as(self) -> Type:
        return self.member_type

    @cached_property
    def stored_members(self) -> list[Value]:
        """Each member as its own type stores it."""
        return list(map(self.member_type.read, self.members))

    def read(self, value: Any) -> int:
        codes: dict[Any, int] = self.codes
        if (type(value) is str or type(value) is int) and value in codes:
            return codes[value]
        own = self.member_type
        if own is not INT and own is not TEXT:
            member = own.public(own.read(value))
        else:
            member = TEXT.read(value) if isinstance(value, str) else exact(value)
        if member in codes:
            return codes[member]
        raise _NoMember(self, value)

    def read_array(self, values: Array) -> Checked | None:
        checked, members = self.member_type.read_array(values), self.stored_members
        if checked is None or not -(2**63) <= min(members) <= max(members) < 2**63:
            return None
        (values, valid), first = checked, members[0]
        if members == list(range(first, first + len(members))):
            return values - first, [*valid, *within(values, first, members[-1])]
        keys = np.array(members, dtype=np.int64)
        order = np.argsort(keys)
        codes = order[np.searchsorted(keys[order], values).clip(max=len(keys) - 1)]
        return codes, [*valid, keys[codes] == values]

    def read_cell(self, text: str) -> object:
        return self.member_type.read_cell(text)

    def public(self, value: Value) -> object:
        return self.members[value]

    def show(self, value: Value) -> str:
        return _written(self.members[value]) if self.members else f"row {value}"

    def json_schema(self) -> dict[str, Any]:
        return self.member_type.json_enum(self.members)


@dataclass(frozen=True)
class EnumType(Labels):
    members: tuple[Member, ...]
    name: str = field(default="", compare=False)

    def __hash__(self) -> int:
        return hash(self.members[:3])  # An enum may be long, and is hashed for every constant.

    @property
    def spelling(self) -> str:
        shown = [str(member) for member in self.members[:4]] + ["…"] * (self.size > 4)
        return "{" + ", ".join(shown) + "}"

    @property
    def noun(self) -> str:
        return f"one of {self.spelling}"

    def renamed(self, name: str) -> EnumType:
        """A copy that shares `codes`, since many variables may be declared with one long enum."""
        made = copy.copy(self)
        vars(made).update(name=name, codes=self.codes)
        return made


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

    @property
    def member_type(self) -> Type:
        """A timestamp's zone cannot be told from the keys."""
        if isinstance(self.example, datetime.datetime):
            return self.table.fields[0].type.written_as
        return super().member_type

    @property
    def spelling(self) -> str:
        return f"row of {self.name}"


@dataclass(eq=False, repr=False)
class Table:
    """Reference rows. The checker declares them, and its `fill_tables` callback fills them."""

    name: str
    path: str | None
    fields: list[Field] = field(default_factory=list)
    keyed: bool = False  # Some `row of` names it, so its first column must be present and unique.
    size: int = 0
    find_keys: Callable[[], Sequence[Member]] = tuple
    notes: Sequence[str] = ()  # What was assumed in reading its file.
    cells: dict[str, Sequence[Value]] = field(default_factory=dict)
    given: bool = False  # Its rows come with each x.
    home: str = ""  # The rule file that declares it, to whose folder `path` is relative.

    @cached_property
    def keys(self) -> Sequence[Member]:
        """The first column as users write it. Empty if it is no key."""
        return self.find_keys()

    @cached_property
    def row_type(self) -> RowType:
        return RowType(self)


@dataclass(frozen=True)
class GivenRow(Type):
    """A row of an input table. It is written as its key, and stored as its position in one x."""

    name: str
    table: Table = field(compare=False)  # Its columns. It has no rows.

    repairable = True
    extent = Extent(True, 0)

    @property
    def key(self) -> Type:
        return self.table.fields[0].type

    @property
    def spelling(self) -> str:
        return f"row of {self.name}"

    @property
    def textual(self) -> bool:
        return self.key.textual

    @property
    def cell_option(self) -> str | None:
        return self.key.cell_option

    @property
    def example(self) -> object:
        return self.key.example

    @property
    def written_as(self) -> Type:
        return self.key.written_as

    def read_cell(self, text: str) -> object:
        return self.key.read_cell(text)

    def show(self, value: Value) -> str:
        return f"row {value}"


class _NoMember(BadValue):
    """Worded only when read, since the search for the nearest member is slow."""

    def __str__(self) -> str:
        kind, value = self.args
        if isinstance(kind, RowType):
            expected = f"a key of the table {named(kind.name)}"
        else:
            expected = f"one of {listed(map(_written, kind.members))}"
        meant = did_you_mean(value, kind.members, quoted) if isinstance(value, str) else None
        hint = "" if meant is None else f" ({meant})"
        return f"expected {expected}, got {given(value)}{hint}"


def _written(member: Member) -> str:
    bare = isinstance(member, str) and member.isidentifier() and member.isprintable()
    ambiguous = member in ("true", "false", "missing")
    return str(member) if bare and not ambiguous and len(str(member)) < 60 else given(member)
