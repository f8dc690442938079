"""The forms that a value takes while it still depends on variables, and the ways between them."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

from reqlang.language.types import Value
from reqlang_solvers import terms
from reqlang_solvers.formula import (
    FALSE,
    TRUE,
    Among,
    Choice,
    Formula,
    Node,
    among,
    both,
    conjoin,
    disjoin,
    either,
    negate,
    truth,
)
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.masks import pack, unpack
from reqlang_solvers.terms import Exact, Term

MAX_CASES = 100_000
_MAX_MASK_BITS = 1 << 30  # Of all the guards of one value together.
_FEW_VALUES = 16


class CannotLower(Exception):
    """No formula of a sensible size says this. Its text is the reason."""


class RangeTooWide(CannotLower):
    def __init__(self, limit: int) -> None:
        super().__init__(f"one of its ranges depends on an output, and may pass {limit:,} numbers")
        self.limit = limit


class InexactDistance(CannotLower):
    def __init__(self, function: str) -> None:
        super().__init__(
            f"`{function}` measures sequences from inputs or tables, and here it reads an "
            "output; spell it out, as in `sum(abs(y[i] - p[i]) for i in indices(y))`"
        )
        self.function = function


@dataclass(frozen=True)
class Fixed:
    """A constant of any type. `None` is unknown."""

    value: Value


@dataclass(frozen=True)
class Tabled:
    """`values[choice]`, of any type. It stays cheap for a choice among 100,000 rows."""

    choice: Choice
    values: Sequence[Value]


@dataclass(frozen=True)
class CaseSplit:
    """Constants of any type, each with a guard. Exactly one guard holds. `None` is unknown."""

    guards: Mapping[Value, Formula]


@dataclass(frozen=True)
class Condition:
    """A truth value, which is unknown where neither formula holds."""

    true: Formula
    false: Formula

    @classmethod
    def of(cls, holds: Formula, known: Formula = TRUE) -> Condition:
        if known is TRUE:
            return cls(holds, negate(holds))
        return cls(both(known, holds), both(known, negate(holds)))

    @property
    def negated(self) -> Condition:
        return Condition(self.false, self.true)


@dataclass(frozen=True)
class Numeric:
    """A number, a date or a code, as a solver's term."""

    term: Term
    known: Formula = TRUE


@dataclass(frozen=True)
class Text:
    """Text that a solver of strings chooses. Only analysis has it."""

    string: Node
    known: Formula = TRUE


@dataclass(frozen=True)
class Collection:
    """Items, each with the formula for its being there.

    Those of a set are distinct, and all `Fixed` or all `Text`. Those that are there in a sequence
    come first, unless it has `gaps`.
    """

    entries: Sequence[tuple[Formula, Symbolic]]
    known: Formula = TRUE
    gaps: bool = False

    @cached_property
    def length(self) -> Fixed | Numeric:
        total = terms.linear(0, ((there, 1) for there, _ in self.entries))
        if total.parts or self.known is not TRUE:
            return Numeric(total, self.known)
        return Fixed(total.offset)

    @cached_property
    def members(self) -> dict[Value, int]:
        """The entry of each item that a set may hold."""
        items = enumerate(item for _, item in self.entries)
        return {item.value: place for place, item in items if isinstance(item, Fixed)}

    @cached_property
    def is_listed(self) -> bool:
        """Whether each item is a constant."""
        return all(isinstance(item, Fixed) for _, item in self.entries)

    @cached_property
    def positions(self) -> dict[Value, int]:
        """The entry at each position of a sequence."""
        return {place: place for place in range(len(self.entries))}


Symbolic: TypeAlias = Fixed | Tabled | CaseSplit | Condition | Numeric | Text | Collection

UNKNOWN = Fixed(None)


def gather(pairs: Iterable[tuple[Value, Formula]]) -> Fixed | CaseSplit:
    """The value that has these cases, which may repeat."""
    grouped = defaultdict(list)
    for value, guard in pairs:
        if guard is not FALSE:
            grouped[value].append(guard)
    if len(grouped) <= 1:
        return Fixed(next(iter(grouped), None))
    return CaseSplit({value: disjoin(guards) for value, guards in grouped.items()})


def known(value: Symbolic) -> Formula:
    match value:
        case Fixed(constant):
            return truth(constant is not None)
        case Tabled(choice, values):
            return among(choice, pack([item is not None for item in values]))
        case CaseSplit(guards):
            return negate(guards.get(None, FALSE))
        case Condition(true, false):
            return TRUE if false is negate(true) else either(true, false)
    return value.known


def as_condition(value: Symbolic) -> Condition:
    if isinstance(value, Condition):
        return value
    guards = as_cases(value)
    true = guards.get(True, FALSE)
    return Condition(true, guards.get(False, FALSE) if None in guards else negate(true))


def as_cases(value: Symbolic, limit: int = MAX_CASES) -> Mapping[Value, Formula]:
    match value:
        case Fixed(constant):
            return {constant: TRUE}
        case CaseSplit(guards):
            return guards
        case Tabled(choice, values):
            distinct = dict.fromkeys(values)
            if len(distinct) <= min(limit, _MAX_MASK_BITS // max(choice.size, 1)):
                return _tabled_cases(value, list(distinct))
        case Condition(true, false):
            guards = {True: true, False: false, None: negate(known(value))}
            return {case: guard for case, guard in guards.items() if guard is not FALSE}
        case Numeric(term, is_known):
            numbers = _possible(term, limit)
            if numbers is not None:
                guards = {n: both(is_known, terms.equal(term, terms.linear(n))) for n in numbers}
                return guards if is_known is TRUE else {**guards, None: negate(is_known)}
    raise CannotLower("a part of it can take too many values")


def _tabled_cases(value: Tabled, distinct: Sequence[Value]) -> dict[Value, Formula]:
    flags = {case: bytearray((value.choice.size + 7) // 8) for case in distinct}
    for place, case in enumerate(value.values):
        flags[case][place >> 3] |= 1 << (place & 7)
    return {c: among(value.choice, int.from_bytes(bits, "little")) for c, bits in flags.items()}


def _possible(term: Term, limit: int) -> list[Exact] | None:
    """Every value of the term, and perhaps more. `None` if they are too many."""
    limit = min(limit, 10 * MAX_CASES // max(len(term.parts), 1))  # Each case repeats the term.
    step = terms.denominator(term)
    whole, low, high = terms.scale(term, step).extent
    if term.pseudo_boolean:
        sums = {term.offset}
        for _, weight in term.parts:
            sums |= {total + weight for total in sums}
            if len(sums) > limit:
                return None
        return [terms.simplest(total) for total in sorted(sums)]
    if not whole or low is None or high is None or high - low >= limit:
        return None
    return [terms.simplest(Fraction(n, step)) for n in range(math.ceil(low), math.floor(high) + 1)]


def as_numeric(value: Symbolic) -> Numeric:
    if isinstance(value, Numeric):
        return value
    if isinstance(value, Tabled) and len(set(value.values)) > _FEW_VALUES:
        return Numeric(_in_binary(value), known(value))
    cases = {n: guard for n, guard in as_cases(value).items() if n is not None}
    low = min(cases, default=0)  # As the offset, it keeps the term's lower bound tight.
    return Numeric(terms.linear(low, ((g, n - low) for n, g in cases.items())), known(value))


def _in_binary(value: Tabled) -> Term:
    """A term with one part for each binary digit, rather than one for each value."""
    numbers = [number or 0 for number in value.values]
    low, unit = min(numbers), math.lcm(*{number.denominator for number in numbers})
    steps = [int((number - low) * unit) for number in numbers]
    parts = [
        (
            among(value.choice, pack([step >> place & 1 for step in steps])),
            Fraction(1 << place, unit),
        )
        for place in range(max(steps).bit_length())
    ]
    return terms.linear(low, parts)


def sole_choice(values: Iterable[Symbolic]) -> Choice | None:
    """The one choice on which all these plainly depend, if there is one."""
    choices = set()
    for value in values:
        match value:
            case Tabled(choice):
                choices.add(choice)
            case Condition(true, false):
                for formula in {true, false} - {TRUE, FALSE}:
                    if not isinstance(formula, Among):
                        return None
                    choices.add(formula.choice)
            case CaseSplit() | Numeric() | Text() | Collection():
                return None
    return choices.pop() if len(choices) == 1 else None


def column(value: Symbolic, choice: Choice) -> Sequence[Value]:
    """The value for each value of its `sole_choice`."""
    if isinstance(value, Tabled):
        return value.values
    if isinstance(value, Fixed):
        return [value.value] * choice.size
    condition = as_condition(value)
    true, false = (
        unpack(f.mask, choice.size).tolist() if isinstance(f, Among) else [f is TRUE] * choice.size
        for f in (condition.true, condition.false)
    )
    return [yes if yes or no else None for yes, no in zip(true, false, strict=True)]


def apply(
    function: Callable[..., Value], arguments: Sequence[Symbolic], limit: int = MAX_CASES
) -> Symbolic:
    """A strict function, applied to each combination of its arguments' values."""

    def strictly(values: Sequence[Value]) -> Value:
        return None if None in values else function(*values)

    choice = sole_choice(arguments)
    if choice is not None:
        rows = zip(*(column(argument, choice) for argument in arguments), strict=True)
        return Tabled(choice, [strictly(row) for row in rows])
    cases = []
    for argument in arguments:
        cases.append(as_cases(argument, limit).items())
        limit //= max(len(cases[-1]), 1)
        if not limit:
            raise CannotLower("its parts can take too many values together")
    return gather(
        (strictly([value for value, _ in row]), conjoin(guard for _, guard in row))
        for row in itertools.product(*cases)
    )
