"""The solver variables of a nested value.

Each sequence gets variables for its greatest length, so every part has a fixed position in its
leaf. Further variables say how long each sequence is, and which optional parts are present.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import not_
from typing import Any

from reqlang.analysis.slots import MAX_ITEMS, Slot, Slots, family, free_lengths
from reqlang.errors import UnsupportedError
from reqlang.language.program import Relation, Variable
from reqlang.language.shapes import (
    Items,
    Leaf,
    Maybe,
    NestedField,
    Record,
    Shape,
    given_row,
    parts_of,
)
from reqlang.language.types import (
    TEXT,
    EnumType,
    GivenRow,
    Labels,
    SeqType,
    SetType,
    Type,
    Value,
    item_of,
)
from reqlang.lowering.operations import as_collection, compare
from reqlang.lowering.symbolic import Collection, Fixed, Symbolic, Tabled, as_cases, gather
from reqlang.wording import named
from reqlang_grammar import quote_name
from reqlang_solvers.formula import (
    TRUE,
    Choice,
    Formula,
    among,
    both,
    conjoin,
    disjoin,
    either,
    negate,
)
from reqlang_solvers.terms import Point

FlatValues = dict[Variable, list[Symbolic]]  # Each variable's values, in order of position.


@dataclass(frozen=True)
class _Part:
    """One value of a path, which each program sees through its own shape."""

    # Appends its values to the flat ones, and returns the condition that it fits the shape.
    view: Callable[[Shape, FlatValues], Formula]
    read: Callable[[Point], Value]
    present: Formula = TRUE


def _bare(shape: Shape) -> Shape:
    return shape.value if isinstance(shape, Maybe) else shape


def _tried_lengths(shapes: Sequence[Shape], max_length: int) -> list[int]:
    """The lengths that a sequence is tried with."""
    return free_lengths([s.type for s in shapes if isinstance(s.type, SeqType)], max_length)


def leaf_types(fields: Sequence[NestedField], max_length: int) -> dict[str, list[Type]]:
    """For each leaf of one name's declarations, types as wide as all its values together."""
    found: dict[str, list[Type]] = {}

    def visit(shapes: Sequence[Shape], count: int) -> None:
        shapes = list(map(_bare, shapes))
        if len({(type(s), family(s.type) if isinstance(s, Leaf) else "") for s in shapes}) > 1:
            raise UnsupportedError(
                f"{named(shapes[0].path)} changed its type, so its values cannot be compared"
            )
        if count > MAX_ITEMS:
            raise UnsupportedError(
                f"{named(shapes[0].path)} would have over {MAX_ITEMS:,} values to analyse; "
                "try a smaller `max_length`"
            )
        if isinstance(first := shapes[0], Leaf):
            item = item_of(first.type)
            if first.many and first.type is not item and _has_unlisted_items(first.type):
                raise UnsupportedError(f"{named(first.path)} is nested too deeply to be analysed")
            wide = count != 1 and first.type is item
            found[first.path] = [SeqType(s.type, count) if wide else s.type for s in shapes]
        elif isinstance(first, Items):
            visit(_items(shapes), count * max(_tried_lengths(shapes, max_length)))
        else:
            for own in _fields(shapes).values():
                visit(own, count)

    visit([field.shape for field in fields], 1)
    return found


def _has_unlisted_items(kind: Type) -> bool:
    item = item_of(kind)
    return item == TEXT or (isinstance(kind, SetType) and not isinstance(item, Labels | GivenRow))


def _items(shapes: Sequence[Shape]) -> list[Shape]:
    return [shape.item for shape in shapes if isinstance(shape, Items)]


def _fields(shapes: Sequence[Shape]) -> dict[str, list[Shape]]:
    fields = defaultdict(list)
    for shape in shapes:
        assert isinstance(shape, Record)
        for name, own in shape.fields.items():
            fields[name].append(own)
    return fields


class NestedSlots:
    """`declared` has each nested name's declarations, one for each program that has it."""

    def __init__(
        self, slots: Slots, declared: Mapping[str, Sequence[NestedField]], max_length: int
    ) -> None:
        self._slots, self._declared, self._max_length = slots, declared, max_length
        self._parts: dict[str, _Part] = {}
        self._lengths: dict[str, Choice] = {}

    def declare(self, name: str, optional: bool) -> None:
        shapes = [field.shape for field in self._declared[name]]
        self._parts[name] = self._part(quote_name(name), shapes, optional)

    def read(self, name: str, point: Point) -> Value:
        """As users write it, but with exact numbers."""
        return self._parts[name].read(point)

    def view(self, field: NestedField) -> tuple[dict[Variable, Symbolic], Formula]:
        """The value of each of its variables, and when it is as this declaration says."""
        flat: FlatValues = {variable: [] for variable in field.variables}
        fits = self._view(self._parts[field.name], field.shape, flat)
        values: dict[Variable, Symbolic] = {}
        for variable, many in _variables(field.shape):
            if not many:
                (values[variable],) = flat[variable]
            elif all(isinstance(item, Fixed) for item in flat[variable]):
                values[variable] = Fixed(tuple(item.value for item in flat[variable]))  # type: ignore[union-attr]
            else:
                values[variable] = Collection([(TRUE, item) for item in flat[variable]])
        return values, fits

    def _view(self, part: _Part, shape: Shape, flat: FlatValues) -> Formula:
        if not isinstance(shape, Maybe):
            return both(part.present, part.view(shape, flat))
        place = len(flat[shape.place])
        there, absent = (place, part.present), (-1, negate(part.present))
        flat[shape.place].append(gather([there, absent]))
        return either(negate(part.present), part.view(shape.value, flat))

    def _part(self, label: str, shapes: Sequence[Shape], optional: bool) -> _Part:
        optional = optional or any(isinstance(shape, Maybe) for shape in shapes)
        shapes = list(map(_bare, shapes))
        make = {Leaf: self._leaf, Record: self._record, Items: self._sequence}[type(shapes[0])]
        if not optional:
            return make(label, shapes)
        missing = self._slots.shape(f"{label} is missing", (False, True))
        with self._slots.used_only_if(missing, not_):
            part = make(label, shapes)
        return _Part(
            part.view, lambda point: None if point[missing] else part.read(point), among(missing, 1)
        )

    def _record(self, label: str, shapes: Sequence[Shape]) -> _Part:
        parts = {
            name: self._part(f"{label}.{quote_name(name)}", own, len(own) < len(shapes))
            for name, own in _fields(shapes).items()
        }

        def view(shape: Any, flat: FlatValues) -> Formula:
            return conjoin([self._view(parts[n], own, flat) for n, own in shape.fields.items()])

        return _Part(view, lambda point: {name: own.read(point) for name, own in parts.items()})

    def _sequence(self, label: str, shapes: Sequence[Shape]) -> _Part:
        lengths = _tried_lengths(shapes, self._max_length)
        length = self._lengths[label] = self._slots.shape(f"len({label})", lengths)
        items = self._slots.items(
            length, lambda at: self._part(f"{label}[{at}]", _items(shapes), False)
        )

        def view(shape: Any, flat: FlatValues) -> Formula:
            own = items[: shape.type.length] if shape.length is None else items
            if shape.length is not None:
                if shape.start is not None:
                    flat[shape.start].append(Fixed(len(flat[shape.start]) * len(items)))
                flat[shape.length].append(Tabled(length, lengths))
            there = [self._slots.where(length, at.__lt__) for at in range(len(own))]
            fits = [self._slots.where(length, shape.type.admits)]
            for at, item in enumerate(own):
                fits.append(either(negate(there[at]), self._view(item, shape.item, flat)))
            if shape.type.rows is not None and shape.type.rows.table.keyed:
                key = next(iter(shape.item.fields.values()))
                fits += _all_different(flat[key.variable], there, key.type)
            return conjoin(fits)

        return _Part(view, lambda p: [item.read(p) for item in items[: lengths[int(p[length])]]])

    def _leaf(self, label: str, shapes: Sequence[Shape]) -> _Part:
        path, rows = shapes[0].path, given_row(shapes[0].type)
        kinds = {shape: shape.type for shape in shapes}
        if rows is not None:
            tables = [field.shape for field in self._declared[rows.name]]
            positions = EnumType(tuple(range(max(*_tried_lengths(tables, self._max_length), 1))))
            kinds = {shape: _with_item(shape.type, positions) for shape in shapes}
        slot: Slot = self._slots.declare(path, label, list(kinds.values()), False)

        def view(shape: Any, flat: FlatValues) -> Formula:
            value, fits = slot.view(kinds[shape])
            flat[shape.variable].append(value)
            return fits if rows is None else both(fits, self._in_table(value, shape.type, rows))

        def read(point: Point) -> Value:
            value = slot.read(point)
            if rows is None:
                return value
            keys = [next(iter(row.values())) for row in self.read(rows.name, point) or ()]
            key = dict(enumerate(keys)).get
            return key(value) if isinstance(value, int) else type(value)(map(key, value))

        return _Part(view, read)

    def _in_table(self, value: Symbolic, kind: Type, rows: GivenRow) -> Formula:
        length = self._lengths[quote_name(rows.name)]
        entries = [(TRUE, value)] if kind == rows else as_collection(value, kind).entries
        return negate(
            disjoin(
                both(there, guard, self._slots.where(length, at.__ge__))
                for there, item in entries
                for at, guard in as_cases(item).items()
                if at is not None
            )
        )


def _with_item(kind: Type, item: Type) -> Type:
    return replace(kind, item=item) if isinstance(kind, SetType | SeqType) else item


def _all_different(keys: Sequence[Symbolic], there: Sequence[Formula], kind: Type) -> list[Formula]:
    return [
        either(negate(there[at]), compare(Relation.NE, key, earlier, kind).true)
        for at, key in enumerate(keys)
        for earlier in keys[:at]
    ]


def _variables(shape: Shape) -> Iterator[tuple[Variable, bool]]:
    """Each, and whether it is a sequence of such values."""
    match shape:
        case Leaf():
            yield shape.variable, shape.many
        case Maybe():
            yield shape.place, shape.many
        case Items():
            yield from ((v, shape.many) for v in (shape.start, shape.length) if v is not None)
    for part in parts_of(shape):
        yield from _variables(part)


def truncated_paths(
    shape: Shape, max_length: int, outer: str | None = None
) -> Iterator[tuple[Variable, str]]:
    """The variables that a longer sequence than any tried could affect, each with that sequence."""
    if isinstance(shape.type, SeqType) and not isinstance(shape, Maybe):
        outer = outer or (
            shape.path if shape.type.bounds[1] > max(_tried_lengths([shape], max_length)) else None
        )
    if isinstance(shape, Leaf) and (rows := given_row(shape.type)):
        outer = outer or rows.name
    inner = {variable for part in parts_of(shape) for variable, _ in _variables(part)}
    yield from ((v, outer) for v, _ in _variables(shape) if outer and v not in inner)
    for part in parts_of(shape):
        yield from truncated_paths(part, max_length, outer)
