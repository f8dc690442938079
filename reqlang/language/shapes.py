"""Nested values are flat inside: a variable for each leaf, as Arrow stores them.

`order: {id: text, lines: seq of {amount: real, note: optional text}}` has these variables.

| Variable                  | Holds                                                    |
| ------------------------- | -------------------------------------------------------- |
| `order.id`                | text                                                     |
| `len(order.lines)`        | a count                                                  |
| `order.lines.amount`      | a real for each line                                     |
| `place(order.lines.note)` | for each line, the position of its note, or -1           |
| `order.lines.note`        | the notes                                                |

A sequence within a sequence has a start and a length for each item of the outer one. A leaf may
hold items that no position leads to. So evaluators and engines know nothing of records.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from reqlang.language.build import Builder
from reqlang.language.program import Variable
from reqlang.language.types import (
    COUNT,
    Field,
    GivenRow,
    RecordType,
    SeqType,
    SetType,
    Type,
    is_nested,
)
from reqlang_grammar import quote_name


@dataclass(frozen=True, eq=False)
class Leaf:
    path: str
    type: Type
    variable: Variable
    many: bool  # Whether it is within a sequence, so that its variable holds many values.


@dataclass(frozen=True, eq=False)
class Record:
    path: str
    type: RecordType
    fields: dict[str, Shape]


@dataclass(frozen=True, eq=False)
class Items:
    """A sequence. It has no variables if the declarations fix where each of its items is."""

    path: str
    type: SeqType
    item: Shape
    start: Variable | None
    length: Variable | None
    many: bool


@dataclass(frozen=True, eq=False)
class Maybe:
    """An optional part."""

    path: str
    type: Type
    value: Shape
    place: Variable
    many: bool


Shape: TypeAlias = Leaf | Record | Items | Maybe


@dataclass(frozen=True, eq=False, kw_only=True)
class NestedField(Field):
    """An input or an output that is laid out in several variables, as `shape` says."""

    shape: Shape
    variables: tuple[Variable, ...]


def needs_shape(field: Field, role: str) -> bool:
    return is_nested(field.type) or (field.optional and role == "output")


def nested_field(field: Field, role: Literal["input", "output"], build: Builder) -> NestedField:
    variables: list[Variable] = []
    levels: Counter[str] = Counter()  # A sequence of sequences has one path for both.

    def variable(name: str, kind: Type, many: bool, count: int | None) -> Variable:
        variables.append(build.variable(SeqType(kind, count) if many else kind, name, role))
        return variables[-1]

    def shape(path: str, kind: Type, optional: bool, many: bool, count: int | None) -> Shape:
        """`count` is how many such values there are, if that is fixed."""
        if optional:
            place = variable(f"place({path})", COUNT, many, count)
            return Maybe(path, kind, shape(path, kind, False, True, None), place, many)
        if isinstance(kind, RecordType):
            fields = {
                f.name: shape(f"{path}.{quote_name(f.name)}", f.type, f.optional, many, count)
                for f in kind.fields
            }
            return Record(path, kind, fields)
        if not isinstance(kind, SeqType) or _is_leaf(kind, many and role == "output"):
            return Leaf(path, kind, variable(path, kind, many, count), many)
        start = length = total = None
        if count is not None and kind.length is not None:
            total = count * kind.length
        else:
            own = path + "[]" * levels[path]
            levels[path] += 1
            start = variable(f"start({own})", COUNT, True, count) if many else None
            length = variable(f"len({own})", COUNT, many, count)
        return Items(path, kind, shape(path, kind.item, False, True, total), start, length, many)

    root = shape(field.name, field.type, field.optional, False, 1)
    made = NestedField(
        field.name, field.type, field.optional, shape=root, variables=tuple(variables)
    )
    for each in variables:
        each.owner = made
    return made


def _is_leaf(kind: SeqType, inner_output: bool) -> bool:
    """A sequence of single values stays whole, unless engines would meet a sequence of those."""
    return not inner_output and not isinstance(kind.item, RecordType | SeqType | SetType)


def parts_of(shape: Shape) -> list[Shape]:
    match shape:
        case Record():
            return list(shape.fields.values())
        case Items():
            return [shape.item]
    return [shape.value] if isinstance(shape, Maybe) else []


def shapes_in(shape: Shape) -> Iterator[Shape]:
    yield shape
    for part in parts_of(shape):
        yield from shapes_in(part)


def leaves_of(shape: Shape) -> Iterator[Leaf]:
    return (each for each in shapes_in(shape) if isinstance(each, Leaf))


def shown_by(shape: Shape, variable: Variable) -> Leaf | Items | None:
    """The leaf whose values a variable holds, or the sequence whose lengths it does."""
    if isinstance(shape, Leaf):
        return shape if shape.variable is variable else None
    if isinstance(shape, Items) and shape.length is variable:
        return shape
    return next(filter(None, (shown_by(part, variable) for part in parts_of(shape))), None)


def always_held(variable: Variable) -> bool:
    """Whether it has a value for each item of a sequence, so that no rule reads past its ends."""
    if not isinstance(variable.owner, NestedField):
        return False
    shapes = list(shapes_in(variable.owner.shape))
    optional = {shape.value for shape in shapes if isinstance(shape, Maybe)}  # Read at -1 too.
    for shape in shapes:
        if isinstance(shape, Leaf) and shape.variable is variable:
            return shape.many and shape not in optional
    return isinstance(variable.type, SeqType)  # Of places, starts or lengths.


def route(root: Shape, target: Shape) -> list[Shape]:
    """The shapes from the root down to a part of it. Empty if it is no part."""
    if root is target:
        return [root]
    return next(([root, *rest] for part in parts_of(root) if (rest := route(part, target))), [])


def declared_fields(variables: Iterable[Variable]) -> list[Field]:
    """The inputs and outputs, as users declared them, that these variables hold."""
    return list(dict.fromkeys(variable.owner or variable.field for variable in variables))


def given_row(kind: Type) -> GivenRow | None:
    """The rows of an input table that a variable of this type is or holds."""
    while isinstance(kind, SetType | SeqType):
        kind = kind.item
    return kind if isinstance(kind, GivenRow) else None


def with_keys(kind: Type) -> Type:
    """The type as users write its values, in which a row of an input table is its key."""
    if isinstance(kind, SetType | SeqType):
        return replace(kind, item=with_keys(kind.item))
    return kind.key if isinstance(kind, GivenRow) else kind


def table_keys(variables: Iterable[Variable]) -> dict[str, Leaf]:
    """The keys of each input table that some `row of` names."""
    keys = {}
    for field in declared_fields(variables):
        shape = field.shape if isinstance(field, NestedField) else None
        if isinstance(shape, Items) and shape.type.rows and shape.type.rows.table.keyed:
            keys[field.name] = next(leaves_of(shape))
    return keys
