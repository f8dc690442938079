"""One nested value becomes the values of its variables. `language/shapes.py` has their layout.

Each part of a shape reads all its values at once, so a list of records costs a pass for each field.
A fault is noted by its position there, and its path is worked out only then.
"""

from __future__ import annotations

import dataclasses
import numbers
from bisect import bisect_right
from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import accumulate, chain
from operator import length_hint
from typing import Any, TypeAlias

import numpy as np

from reqlang.data.cells import listed_cells
from reqlang.data.foreign import attribute, plain
from reqlang.data.json_text import BadJson, parsed_answer
from reqlang.data.series import cells_of
from reqlang.data.tabular import is_keyed, open_frame
from reqlang.data.values import (
    MISSING,
    BadValue,
    OutOfRange,
    composed,
    folded,
    items_of,
    long_numbers,
    reader,
)
from reqlang.language.program import Variable
from reqlang.language.shapes import (
    Items,
    Leaf,
    Maybe,
    NestedField,
    Record,
    Shape,
    given_row,
    leaves_of,
    route,
    with_keys,
)
from reqlang.language.types import TEXT, NumberType, SeqType, SetType, Type, Value
from reqlang.wording import given, listed, named, quoted
from reqlang_grammar import did_you_mean, quote_name
from reqlang_solvers.lazy import cached_property

MAX_ITEMS = 1_000_000  # In all the sequences at one path of one value.
_TOO_MANY = f"this is past the limit of {MAX_ITEMS:,} items"
_LISTED = 8  # A message shows so many keys, and then needs no slow search for the nearest.
_MOST_FAULTS = 20  # At one path.
_CACHE_SIZE = 1024
_LONGEST_CACHED = 40  # Characters.
_NEVER_MISSING = frozenset([str, int, bool, list, dict])

Flat: TypeAlias = dict[Variable, Value]


class Keys:
    """The keys of one input table in one x, in their stored form."""

    def __init__(self, leaf: Leaf, values: Sequence[Value]) -> None:
        self.type, self.values = leaf.type, values

    @cached_property
    def positions(self) -> dict[Value, int]:
        return dict(zip(self.values, range(len(self.values)), strict=True))

    @cached_property
    def members(self) -> list[Any]:
        return list(map(self.type.public, self.values))


# `None` for a table that is invalid.
Tables: TypeAlias = Mapping[str, Keys | None]


class Reading:
    """What has been read of one x or y, and what is wrong with it, by path."""

    __slots__ = ("flat", "gaps", "had_json", "lenient", "malformed", "problems", "ranges", "root")

    def __init__(
        self, *, ranges: bool = False, gaps: Container[str] = (), lenient: bool = False
    ) -> None:
        """With `ranges`, a number outside its range is malformed too.

        `gaps` are the variables whose numbers may be missing. With `lenient`, a bad leaf is `None`.
        """
        self.ranges, self.gaps, self.lenient = ranges, gaps, lenient
        self.flat: Flat = {}
        self.problems: dict[str, str] = {}
        self.malformed: set[Shape] = set()  # The roots that have a fault.
        self.had_json = False
        self.root: Shape

    def fault(self, shape: Shape, at: int, error: BadValue | str, below: str = "") -> None:
        below = error.below if isinstance(error, BadJson) else below
        self.problems.setdefault(path_of(self.root, shape, at, self.flat) + below, str(error))
        if self.ranges or not isinstance(error, OutOfRange):
            self.malformed.add(self.root)

    def each(self, shape: Shape, values: Iterable[Any], read: Callable[[Any], Any]) -> Any:
        """The result of `read` for each value. If it refuses any, `None` and a fault for each."""
        found, faults, outside = [], 0, 0
        for at, value in enumerate(values):
            try:
                found.append(read(value))
            except OutOfRange as error:
                found.append(None if self.lenient else error.value)
                if (outside := outside + 1) <= _MOST_FAULTS:
                    self.fault(shape, at, error)
            except BadValue as error:
                if self.lenient and isinstance(shape, Leaf):
                    found.append(None)
                    continue
                self.fault(shape, at, error)
                if (faults := faults + 1) == _MOST_FAULTS:
                    break
        return None if faults else found

    def opened(self, value: Any) -> Any:
        """The value, parsed first if it is the JSON text of a record or a list."""
        if isinstance(value, BadValue):
            raise BadValue(value)
        if isinstance(value := plain(value), str):
            if value.lstrip()[:1] not in ("{", "["):
                return value
            self.had_json = True
            return parsed_answer(value)
        if value is None:
            raise BadValue(MISSING)
        return value


Step: TypeAlias = Callable[[list[Any], Reading], None]


class Flattener:
    """Reads one nested input or output into its variables."""

    def __init__(self, field: NestedField) -> None:
        self.field = field
        self._step = _step(field.shape)
        self._links = [(leaf, r) for leaf in leaves_of(field.shape) if (r := given_row(leaf.type))]

    def read(self, value: object, reading: Reading) -> None:
        """Read the value into `reading`. A row of an input table stays a key until `link`."""
        reading.root = self.field.shape
        self._step([value], reading)

    def keys(self, leaf: Leaf, reading: Reading) -> Keys | None:
        """The keys of this input table, or `None` if it is invalid or a key is repeated."""
        reading.root = self.field.shape
        if reading.root in reading.malformed:
            return None
        keys = Keys(leaf, reading.flat[leaf.variable])
        if len(keys.positions) == len(keys.values):
            return keys
        first: dict[Value, int] = {}
        at = next(at for at, key in enumerate(keys.values) if first.setdefault(key, at) != at)
        key = keys.values[at]
        reading.fault(leaf, at, f"{leaf.type.show(key)} is also the key of row {first[key]}")
        return None

    def link(self, tables: Tables, reading: Reading) -> None:
        """Replace each key of an input table's row with that row's position."""
        reading.root, flat = self.field.shape, reading.flat
        for leaf, rows in self._links:
            if (keys := tables.get(rows.name)) is None:
                reading.malformed.add(reading.root)
            elif leaf.variable in flat:
                held = flat[leaf.variable] if leaf.many else [flat[leaf.variable]]
                if (found := reading.each(leaf, held, _linker(leaf, keys, rows.name))) is not None:
                    flat[leaf.variable] = tuple(found) if leaf.many else found[0]

    def values(self, reading: Reading) -> list[Value]:
        if self.field.shape in reading.malformed:
            return [None] * len(self.field.variables)
        return list(map(reading.flat.__getitem__, self.field.variables))


def _linker(leaf: Leaf, keys: Keys, table: str) -> Callable[[Value], Value]:
    def position(key: Value) -> int:
        if (found := keys.positions.get(key)) is not None:
            return found
        if key is None:
            raise BadValue(MISSING)
        unlisted = isinstance(key, str) and len(keys.values) > _LISTED
        meant = did_you_mean(key, keys.values, quoted, 0.8) if unlisted else None
        hint = "" if meant is None else f" ({meant})"
        shown = keys.type.show(key)
        allowed = f"; it has {listed(map(keys.type.show, keys.values))}"
        raise BadValue(f"expected a key of the table {named(table)}, got {shown}{hint}{allowed}")

    def positions(held: Value) -> Value:
        if held is None:
            raise BadValue(MISSING)
        if isinstance(leaf.type, SetType):
            return frozenset(map(position, sorted(held)))
        return tuple(map(position, held))

    return positions if isinstance(leaf.type, SetType | SeqType) else position


def path_of(root: Shape, shape: Shape, at: int, flat: Mapping[Variable, Value]) -> str:
    """The path of one of a shape's values, such as `order.lines[1].amount`."""
    steps, path = route(root, shape), ""
    for outer, inner in zip(steps[-2::-1], steps[::-1], strict=False):
        if isinstance(outer, Record):
            name = next(name for name, field in outer.fields.items() if field is inner)
            path = f".{quote_name(name)}{path}"
        elif isinstance(outer, Maybe):
            at = flat[outer.place].index(at) if outer.many else 0
        elif isinstance(outer, Items):
            if outer.start is not None:
                owner = bisect_right(flat[outer.start], at) - 1
                at, index = owner, at - flat[outer.start][owner]
            else:
                at, index = divmod(at, outer.type.length or 1) if outer.many else (0, at)
            path = f"[{index}]{path}"
    return root.path + path


def _step(shape: Shape) -> Step:
    match shape:
        case Leaf():
            return _leaf(shape)
        case Record():
            return _record(shape)
        case Items():
            return _items(shape)
    return _maybe(shape)


class _ReadCache(dict[Any, Value]):
    """A small cache of a reader's results, since the same dates, words and amounts recur."""

    def __init__(self, read: Callable[[Any], Value]) -> None:
        self._read = read

    def __missing__(self, raw: Any) -> Value:
        value = self._read(raw)
        if len(self) >= _CACHE_SIZE:
            self.clear()
        if len(raw) <= _LONGEST_CACHED if type(raw) is str else abs(raw) < 2**64:
            self[raw] = value
        return value


def _leaf(leaf: Leaf) -> Step:
    kind, variable, many = with_keys(leaf.type), leaf.variable, leaf.many
    read_any, is_text = reader(kind), kind == TEXT

    def read(raw: object) -> Value:
        if (value := read_any(raw)) is None:
            raise BadValue(MISSING)
        return value

    usual = {} if is_text else {form: _ReadCache(read) for form in (str, int, float, bool)}

    holds_lists = many and isinstance(kind, SetType | SeqType)

    def step(values: list[Any], reading: Reading) -> None:
        if holds_lists and sum(map(length_hint, values)) > MAX_ITEMS:
            reading.fault(reading.root, 0, _TOO_MANY)
            return
        if many and variable.role == "input":
            with suppress(OutOfRange):  # The loop says which is at fault.
                if array := long_numbers(kind, values, 0, MAX_ITEMS):
                    reading.flat[variable] = array
                    return
        try:
            if is_text and set(map(type, values)) <= {str} and all(map(str.isascii, values)):
                found = values
            else:
                found = [usual[type(value)][value] for value in values]
        except (KeyError, BadValue):
            own = with_gaps(kind, read) if variable.name in reading.gaps else read
            if (found := reading.each(leaf, values, own)) is None:
                return
        reading.flat[variable] = tuple(found) if many else found[0]

    return step


def with_gaps(kind: Type, read: Callable[[Any], Value]) -> Callable[[Any], Value]:
    """`read`, which also takes a missing number, or a list that lacks some."""
    if isinstance(kind, NumberType):
        return reader(kind)
    if not (isinstance(kind, SeqType) and isinstance(kind.item, NumberType)):
        return read
    read_item = reader(NumberType(kind.item.whole))

    def read_items(raw: Any) -> Value:
        fits = isinstance(raw, list | tuple | np.ndarray) and kind.admits(len(raw))
        return tuple(map(read_item, raw)) if fits else read(raw)

    return read_items


def _maybe(maybe: Maybe) -> Step:
    inner = _step(maybe.value)

    def step(values: list[Any], reading: Reading) -> None:
        places, present = [], []  # type: ignore[var-annotated]
        for value in values:
            if is_absent(value):
                places.append(-1)
            else:
                places.append(len(present))
                present.append(value)
        reading.flat[maybe.place] = tuple(places) if maybe.many else places[0]
        inner(present, reading)

    return step


def is_absent(value: object) -> bool:
    return value is None or (type(value) not in _NEVER_MISSING and plain(value) is None)


def _record(record: Record) -> Step:
    names = frozenset(record.fields)
    fields = [(name, _step(shape)) for name, shape in record.fields.items()]
    optional = [name for name, shape in record.fields.items() if isinstance(shape, Maybe)]
    as_they_are = {dict} if all(map(str.isascii, names)) else set()

    def step(values: list[Any], reading: Reading) -> None:
        if not set(map(type, values)) <= as_they_are:
            values = reading.each(record, values, lambda v: fields_of(reading.opened(v), names))
            if values is None:
                return
        for name in optional:
            for at, row in enumerate(values):
                if name not in row and not row.keys() <= names:
                    _refuse_lookalike(record, name, at, row, reading)
        for name, inner in fields:
            inner([row.get(name) for row in values], reading)

    return step


def _refuse_lookalike(record: Record, name: str, at: int, row: Any, reading: Reading) -> None:
    if (key := lookalike(name, row, record.fields)) is not None:
        reading.fault(record, at, misnamed(key, name), f".{quote_name(key)}")


def misnamed(key: str, name: str) -> str:
    """The message for a key that `lookalike` found."""
    if key.startswith(f"{name}."):
        return f"there is no such field; give {named(name)} as one value, with its fields inside"
    return f"there is no such field; is it meant to be {named(name)}?"


def lookalike(name: str, keys: Iterable[object], declared: Container[str]) -> str | None:
    """An undeclared key that differs from a name only in case or spacing, or is a path into it."""
    wanted = folded(name).replace("_", "")
    others = (key for key in keys if isinstance(key, str) and key not in declared)
    alike = (k for k in others if folded(k).replace("_", "") == wanted or k.startswith(f"{name}."))
    return next(alike, None)


def fields_of(value: Any, names: Iterable[str]) -> dict[Any, Any]:
    """A record of any class as a `dict`, with its undeclared fields too."""
    if isinstance(value, np.void) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if is_keyed(value):
        if not isinstance(value, Mapping) and open_frame(value) is not None:
            raise BadValue(f"expected a record, got {given(value)}")
        fields = {composed(key): value[key] for key in value.keys()}  # noqa: SIM118 - a pandas row
        if len(fields) < len(value.keys()):
            raise BadValue("a key is given twice")
        return fields
    declared = {name: own for name in names if (own := attribute(value, name, ...)) is not ...}
    modelled = dataclasses.is_dataclass(value) or hasattr(value, "model_extra")
    other = type(value).__module__ in ("builtins", "numpy", "datetime")
    if other or isinstance(value, numbers.Number | type) or not (declared or modelled):
        raise BadValue(f"expected a record, got {given(value)}")
    held = getattr(value, "__dict__", {}) | (getattr(value, "model_extra", None) or {})
    return {name: getattr(value, name) for name in getattr(value, "_fields", ())} | held | declared


def _items(items: Items) -> Step:
    inner, (least, most) = _step(items.item), items.type.bounds
    start, length, many = items.start, items.length, items.many
    as_they_are = {list} if items.type.rows is None else set()

    # A list of single values is never JSON text, whether or not it is held as one leaf.
    of_scalars = isinstance(items.item, Leaf) and not isinstance(items.item.type, SetType | SeqType)

    def checked(value: Any, reading: Reading) -> list[Any]:
        if of_scalars and isinstance(value, str):
            raise BadValue(f"expected a sequence, got {given(value)}")
        listed = list_of(value if type(value) is list else reading.opened(value), items)
        if not least <= len(listed) <= most:
            raise BadValue(f"expected {items.type.expected}, got {len(listed):,}")
        return listed

    def step(values: list[Any], reading: Reading) -> None:
        usual = set(map(type, values)) <= as_they_are
        if not (usual and all(least <= len(value) <= most for value in values)):
            values = reading.each(items, values, lambda value: checked(value, reading))
            if values is None:
                return
        lengths = tuple(map(len, values))
        if sum(lengths) > MAX_ITEMS:
            reading.fault(reading.root, 0, _TOO_MANY)
            return
        if start is not None:
            reading.flat[start] = tuple(accumulate(lengths, initial=0))[:-1]
        if length is not None:
            reading.flat[length] = lengths if many else lengths[0]
        inner(values[0] if len(values) == 1 else list(chain.from_iterable(values)), reading)

    return step


def list_of(value: Any, items: Items, also: str | None = None) -> list[Any]:
    """The items of a list or an array, or the rows of a frame. It reads the column `also` too."""
    record, is_table = items.item, items.type.rows is not None
    if type(value) is not list:
        rows = _rows(value, record, is_table, also) if isinstance(record, Record) else None
        if rows is not None:
            return rows
        if isinstance(value, np.ndarray) and value.ndim > 1:
            value = list(value)
        found = None if isinstance(value, Iterator) else items_of(value, ordered=True)
        if found is None or dataclasses.is_dataclass(value) or hasattr(value, "model_extra"):
            raise BadValue(f"expected a {'table' if is_table else 'list'}, got {given(value)}")
        if isinstance(found, range) and found[MAX_ITEMS:]:
            raise BadValue(_TOO_MANY)
        value = list(found)
    if is_table and isinstance(record, Record) and not set(map(type, value)) <= {dict}:
        return [_named(row, record) for row in value]
    return value  # type: ignore[no-any-return]


def _named(row: Any, record: Record) -> Any:
    """A table's row may be its cells in declared order."""
    positional = type(row) in (list, tuple, np.ndarray) and len(row) == len(record.fields)
    return dict(zip(record.fields, row, strict=True)) if positional else row


def _rows(value: Any, record: Record, is_table: bool, also: str | None) -> list[Any] | None:
    """The rows of a frame or of a mapping of columns, or `None` for anything else."""
    column: Callable[[int], Any]
    if is_table and isinstance(value, Mapping):
        headings, column = list(value), list(value.values()).__getitem__
    elif (frame := open_frame(value)) is not None:
        frame = frame.with_index()
        headings, column = list(frame.headings), frame.column
    else:
        return None
    alike = {lookalike(f.name, headings, record.fields) for f in record.type.fields if f.optional}
    columns = {}
    for at, name in enumerate(map(composed, headings)):
        if name in record.fields or name == also or name in alike - {None} or not at:
            if (cells := cells_of(column(at))) is None or name in columns:
                raise BadValue(f"expected {named(name)} to be one column of values")
            columns[name] = listed_cells(cells)
    if len(set(map(len, columns.values()))) > 1:
        raise BadValue("the columns differ in length")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
