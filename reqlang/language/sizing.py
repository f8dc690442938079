"""A program for input tables of known sizes, whose rows are then labels as any table's are."""

from __future__ import annotations

import copy
import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from reqlang.language import program as nodes
from reqlang.language.program import Node, Program, Variable
from reqlang.language.types import GivenRow, Member, SeqType, SetType, Table, Type


def table_of(name: str, keys: Sequence[Member]) -> Table:
    return Table(name, None, size=len(keys), find_keys=partial(tuple, keys), given=True)


def with_rows(kind: Type, tables: Mapping[str, Table]) -> Type:
    """The type in which the rows of these tables stand for those of the input tables."""
    if isinstance(kind, SetType | SeqType):
        return dataclasses.replace(kind, item=with_rows(kind.item, tables))
    if isinstance(kind, GivenRow) and kind.name in tables:
        return tables[kind.name].row_type
    return kind


def sized(program: Program, sizes: Mapping[str, int]) -> Program:
    """A copy for the engines, with the new types. It cannot read or show nested values."""
    tables = {name: table_of(name, range(size)) for name, size in sizes.items()}
    copies: dict[Node, Node] = {}

    def retyped(part: Any) -> Any:
        if type(part) is tuple:
            return tuple(map(retyped, part))
        if type(part).__module__ != nodes.__name__ or not dataclasses.is_dataclass(part):
            return part
        if isinstance(part, nodes.Origins):
            return part
        if not isinstance(part, Node):
            fields = {f.name: retyped(getattr(part, f.name)) for f in dataclasses.fields(part)}
            return type(part)(**fields)  # type: ignore[misc]
        if part not in copies:
            made = copies[part] = copy.copy(part)
            made.type = with_rows(part.type, tables)
            if isinstance(made, Variable):
                made.owner = None
            for field in dataclasses.fields(part):
                if field.name not in ("cells", "type", "owner"):
                    setattr(made, field.name, retyped(getattr(part, field.name)))
            made.free = frozenset(map(retyped, part.free))
        return copies[part]

    result: Program = retyped(program)
    return result
