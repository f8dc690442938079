"""The solver variables of one name, which each program sees through its own declaration."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from operator import lt, not_
from typing import TypeVar

from reqlang.analysis.representatives import Representatives, all_values
from reqlang.data.values import BadValue, reader
from reqlang.language.types import (
    BOOL,
    TEXT,
    Labels,
    NumberType,
    SeqType,
    SetType,
    Type,
    Value,
    item_of,
)
from reqlang.lowering.operations import repeats
from reqlang.lowering.symbolic import (
    Collection,
    Fixed,
    Numeric,
    Symbolic,
    Tabled,
    Text,
    as_cases,
    gather,
)
from reqlang_solvers import strings, terms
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
    truth,
)
from reqlang_solvers.masks import pack
from reqlang_solvers.terms import Extent, Number, Point, Term, Variable

T = TypeVar("T")

MAX_ITEMS = 10_000  # Of one sequence, or of all the values of one leaf.


@dataclass(frozen=True)
class Slot:
    """One input or output, as solver variables."""

    # The value under one declared type, and when it is present and fits that type.
    view: Callable[[Type], tuple[Symbolic, Formula]]
    read: Callable[[Point], Value]  # As users write it, but with exact numbers.
    present: Formula = TRUE


def family(kind: Type) -> str:
    """Types of one family have values in common, so that one slot can serve them all."""
    if isinstance(kind, SetType | SeqType):
        return f"{'set' if isinstance(kind, SetType) else 'seq'} {family(kind.item)}"
    return (
        "number" if isinstance(_value_type(kind), NumberType) else type(_value_type(kind)).__name__
    )


def _value_type(kind: Type) -> Type:
    return kind.member_type if isinstance(kind, Labels) else kind


def free_lengths(kinds: Sequence[SeqType], max_length: int) -> list[int]:
    """Those up to `max_length` that one of the types admits, and the least of each."""
    free = {
        size
        for kind in kinds
        if kind.length is None
        for size in range(max_length + 1)
        if kind.admits(size)
    }
    return sorted(free | {kind.bounds[0] for kind in kinds})


def fit(kind: Type, value: object) -> Value:
    """The value in reqlang's form, or `None` if it is not of this type."""
    try:
        return reader(kind)(value)
    except BadValue:
        return None


class Slots:
    """Makes slots. An `int` with at most `max_listed` values becomes a choice among them."""

    def __init__(self, representatives: Representatives, max_length: int, max_listed: int) -> None:
        self.names: dict[Variable, str] = {}
        self.meanings: dict[Choice, Sequence[Value]] = {}
        self.shapes: set[Variable] = set()  # Those that say what is there, and how long it is.
        self._representatives = representatives
        self.types: dict[Variable, Type] = {}  # What each `Number` stores.
        self._max_length = max_length
        self._max_listed = max_listed
        self._parts: list[tuple[Choice, Callable[[Value], bool], list[Variable]]] = []

    def declare(
        self,
        name: str,
        label: str,
        kinds: Sequence[Type],
        optional: bool,
        values: Sequence[Value] | None = None,
    ) -> Slot:
        """With `values`, it has no others."""
        builders = {SetType: self._set, SeqType: self._sequence}
        build = next((own for form, own in builders.items() if isinstance(kinds[0], form)), None)
        if build is None and values is None:
            values = self._values(name, kinds)
        if values is not None:
            return self._listed(label, [*values, None] if optional else values)
        if not optional:
            return (build or self._scalar)(name, label, kinds)
        missing = self.shape(f"{label} is missing", (False, True))
        with self.used_only_if(missing, not_):
            return _optional((build or self._scalar)(name, label, kinds), missing)

    def shape(self, label: str, values: Sequence[Value]) -> Choice:
        self.shapes.add(choice := self._choice(label, values))
        return choice

    def where(self, choice: Choice, test: Callable[[Value], bool]) -> Formula:
        """That the value for which the choice stands passes the test."""
        return among(choice, pack([*map(test, self.meanings[choice])]))

    @contextmanager
    def used_only_if(self, shape: Choice, test: Callable[[Value], bool]) -> Iterator[None]:
        """Note that the variables which the block makes mean nothing unless the shape passes."""
        before = len(self.names)
        yield
        made = islice(reversed(self.names), len(self.names) - before)
        self._parts.append((shape, test, list(made)))

    def items(self, length: Choice, make: Callable[[int], T]) -> list[T]:
        """The items of a sequence, for each position up to its greatest length."""
        items = []
        for at in range(self.meanings[length][-1]):
            with self.used_only_if(length, partial(lt, at)):
                items.append(make(at))
        return items

    def unused_are_zero(self) -> Formula:
        """That each choice in a missing value, or past the end of a sequence, is 0."""
        return conjoin(
            either(self.where(shape, test), among(variable, 1))
            for shape, test, variables in self._parts
            for variable in variables
            if isinstance(variable, Choice)
        )

    def _choice(self, label: str, values: Sequence[Value]) -> Choice:
        choice = Choice(len(self.names), len(values))
        self.names[choice], self.meanings[choice] = label, values
        return choice

    def _values(self, name: str, kinds: Sequence[Type]) -> Sequence[Value] | None:
        if name in self._representatives.texts:
            return self._representatives.texts[name]
        if name in self._representatives.strings:
            return None
        return (False, True) if BOOL in kinds else all_values(kinds, self._max_listed)

    def _scalar(self, name: str, label: str, kinds: Sequence[Type]) -> Slot:
        if name in self._representatives.strings:
            return self._string(label)
        values = self._values(name, kinds)
        return self._number(label, kinds) if values is None else self._listed(label, values)

    def _listed(self, label: str, listed: Sequence[Value]) -> Slot:
        choice = self._choice(label, listed)

        def view(kind: Type) -> tuple[Symbolic, Formula]:
            if isinstance(kind, Labels) and kind.members is listed:
                return Tabled(choice, range(kind.size)), TRUE
            seen = tuple([fit(kind, value) for value in listed])
            return Tabled(choice, seen), among(choice, pack([v is not None for v in seen]))

        present = among(choice, choice.everything >> (listed[-1] is None))
        return Slot(view, lambda point: listed[int(point[choice])], present)

    def _number(self, label: str, kinds: Sequence[Type]) -> Slot:
        wholes, lows, highs = zip(*map(_extent, kinds), strict=True)
        low, high = (None if None in lows else min(lows)), (None if None in highs else max(highs))
        number = Number(len(self.names), Extent(all(wholes), low, high))
        self.names[number] = label
        stored = self.types[number] = _value_type(kinds[0])

        def read(point: Point) -> Value:
            value = point[number]
            return value if isinstance(stored, NumberType) else stored.public(int(value))

        return Slot(lambda kind: _as_number(terms.term_of(number), kind), read)

    def _string(self, label: str) -> Slot:
        variable = strings.String(len(self.names))
        self.names[variable], string = label, strings.read(variable)

        def view(kind: Type) -> tuple[Symbolic, Formula]:
            if not isinstance(kind, Labels):
                return Text(string), TRUE
            return _as_label([strings.equal(string, strings.literal(str(m))) for m in kind.members])

        return Slot(view, lambda point: strings.spelt(point[variable]))

    def _set_of_strings(self, name: str, label: str) -> Slot:
        capacity = self._representatives.capacity[name]
        size = self.shape(f"len({label})", range(capacity + 1))
        items = [self._string(f"member {at} of {label}") for at in range(capacity)]
        there = [among(size, -2 << at) for at in range(capacity)]
        texts = [item.view(TEXT)[0] for item in items]
        distinct = negate(disjoin(repeats([*zip(there, texts, strict=True)], TEXT)))

        def view(kind: Type) -> tuple[Symbolic, Formula]:
            seen = [(t, *item.view(item_of(kind))) for t, item in zip(there, items, strict=True)]
            fits = conjoin(either(negate(t), fitting) for t, _, fitting in seen)
            return Collection([(t, value) for t, value, _ in seen]), both(distinct, fits)

        return Slot(view, lambda p: frozenset(item.read(p) for item in items[: int(p[size])]))

    def _set(self, name: str, label: str, kinds: Sequence[Type]) -> Slot:
        if name in self._representatives.strings:
            return self._set_of_strings(name, label)
        members = self._representatives.members.get(name) or all_values(kinds, 0) or ()
        flags = [self._choice(f"{member} in {label}", (False, True)) for member in members]

        def view(kind: Type) -> tuple[Symbolic, Formula]:
            seen = [fit(item_of(kind), member) for member in members]
            entries = [(among(flag, 0b10), Fixed(v)) for flag, v in zip(flags, seen, strict=True)]
            undeclared = disjoin(there for there, item in entries if item.value is None)
            return Collection([e for e in entries if e[1].value is not None]), negate(undeclared)

        def read(point: Point) -> Value:
            return frozenset(m for m, flag in zip(members, flags, strict=True) if point[flag])

        return Slot(view, read)

    def _sequence(self, name: str, label: str, kinds: Sequence[Type]) -> Slot:
        lengths = free_lengths([k for k in kinds if isinstance(k, SeqType)], self._max_length)
        length = self.shape(f"len({label})", lengths) if len(lengths) > 1 else None
        item_kinds = [*map(item_of, kinds)]

        def item_at(at: int) -> Slot:
            return self._scalar(name, f"{label}[{at}]", item_kinds)

        items = (
            [*map(item_at, range(lengths[0]))] if length is None else self.items(length, item_at)
        )

        def sized(test: Callable[[int], bool]) -> Formula:
            return truth(test(lengths[0])) if length is None else self.where(length, test)

        def view(kind: Type) -> tuple[Symbolic, Formula]:
            assert isinstance(kind, SeqType)
            entries = []
            fits = [sized(kind.admits)]
            for at, item in enumerate(items[: kind.length]):
                there = sized(at.__lt__) if kind.length is None else TRUE
                value, fitting = item.view(kind.item)
                entries.append((there, value))
                fits.append(either(negate(there), fitting))
            return Collection(entries), conjoin(fits)

        def read(point: Point) -> Value:
            size = lengths[0 if length is None else int(point[length])]
            return [item.read(point) for item in items[:size]]

        return Slot(view, read)


def _optional(slot: Slot, missing: Choice) -> Slot:
    present = among(missing, 0b01)

    def view(kind: Type) -> tuple[Symbolic, Formula]:
        value, fits = slot.view(kind)
        if isinstance(value, Numeric | Text | Collection):
            return replace(value, known=present), both(present, fits)
        cases = [(case, both(present, guard)) for case, guard in as_cases(value).items()]
        return gather([*cases, (None, negate(present))]), both(present, fits)

    return Slot(view, lambda point: None if point[missing] else slot.read(point), present)


def _extent(kind: Type) -> Extent:
    if not isinstance(kind, Labels):
        return kind.extent
    keys = kind.stored_members
    return Extent(True, min(keys, default=0), max(keys, default=0))


def _as_label(guards: Sequence[Formula]) -> tuple[Symbolic, Formula]:
    return gather([*enumerate(guards), (None, negate(disjoin(guards)))]), disjoin(guards)


def _as_number(term: Term, kind: Type) -> tuple[Symbolic, Formula]:
    if isinstance(kind, Labels):
        return _as_label([terms.equal(term, terms.linear(key)) for key in kind.stored_members])
    whole, low, high = _extent(kind)
    seen = terms.floor(term) if whole else term
    fits = [terms.equal(seen, term)]
    if kind.places is not None:
        steps = terms.scale(term, kind.scale)
        fits.append(terms.equal(terms.floor(steps), steps))
    fits += [] if low is None else [terms.at_most(terms.linear(low), term)]
    fits += [] if high is None else [terms.at_most(term, terms.linear(high))]
    return Numeric(seen), conjoin(fits)
