"""Comparison, branching and arithmetic on symbolic values, with their meaning at run time."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress

from reqlang.language import functions
from reqlang.language.calendar import CalendarFunction, ZoneOffset
from reqlang.language.functions import Function
from reqlang.language.program import Relation
from reqlang.language.types import (
    REAL,
    TEXT,
    Number,
    NumberType,
    SeqType,
    SetType,
    Storage,
    Type,
    Value,
)
from reqlang.lowering import texts
from reqlang.lowering.symbolic import (
    MAX_CASES,
    UNKNOWN,
    CannotLower,
    CaseSplit,
    Collection,
    Condition,
    Fixed,
    InexactDistance,
    Numeric,
    Symbolic,
    Tabled,
    Text,
    apply,
    as_cases,
    as_condition,
    as_numeric,
    column,
    gather,
    known,
    sole_choice,
)
from reqlang.lowering.times import absolute, time_term
from reqlang_solvers import strings, terms
from reqlang_solvers.formula import (
    FALSE,
    TRUE,
    Formula,
    both,
    branch,
    conjoin,
    disjoin,
    either,
    negate,
)
from reqlang_solvers.terms import Term

# Up to this many cases are easier for a solver than the arithmetic that they replace.
_FEW_CASES = 256
_MOST_SORTED = 64  # The formula grows with the square of this.

_RELATIONS: dict[Relation, Callable[[Term, Term], Formula]] = {
    Relation.EQ: terms.equal,
    Relation.NE: lambda a, b: negate(terms.equal(a, b)),
    Relation.LE: terms.at_most,
    Relation.GT: lambda a, b: negate(terms.at_most(a, b)),
    Relation.GE: lambda a, b: terms.at_most(b, a),
    Relation.LT: lambda a, b: negate(terms.at_most(b, a)),
}


def all_of(conditions: Iterable[Condition]) -> Condition:
    """Reads no further than a condition that is plainly false."""
    seen = []
    for condition in conditions:
        if condition.false is TRUE:
            return condition
        if condition.true is not TRUE:
            seen.append(condition)
    if len(seen) == 1:
        return seen[0]
    return Condition(conjoin(c.true for c in seen), disjoin(c.false for c in seen))


def any_of(conditions: Iterable[Condition]) -> Condition:
    return all_of(condition.negated for condition in conditions).negated


def _has_numeric(*values: Symbolic) -> bool:
    return any(isinstance(value, Numeric) for value in values)


def _has_text(*values: Symbolic) -> bool:
    return any(isinstance(value, Text) for value in values)


def compare(relation: Relation, left: Symbolic, right: Symbolic, kind: Type) -> Condition:
    if _has_text(left, right):
        return texts.compare(relation, left, right)
    if not _has_numeric(left, right):
        with suppress(CannotLower):
            return as_condition(apply(relation.test, [left, right], _FEW_CASES))
    is_known = both(known(left), known(right))
    if kind.storage is not Storage.TEXT:
        holds = _RELATIONS[relation](as_numeric(left).term, as_numeric(right).term)
        return Condition.of(holds, is_known)
    if relation not in (Relation.EQ, Relation.NE):
        return as_condition(apply(relation.test, [left, right]))
    others = as_cases(right)
    same = disjoin(both(guard, others.get(text, FALSE)) for text, guard in as_cases(left).items())
    return Condition.of(same if relation is Relation.EQ else negate(same), is_known)


def total(added: Sequence[Symbolic], subtracted: Sequence[Symbolic] = ()) -> Symbolic:
    operands = [*added, *subtracted]
    if sole_choice(operands) or all(isinstance(operand, Fixed) for operand in operands):
        split = len(added)
        return apply(lambda *numbers: sum(numbers[:split]) - sum(numbers[split:]), operands)
    plus, minus = (terms.add(as_numeric(v).term for v in side) for side in (added, subtracted))
    return Numeric(terms.subtract(plus, minus), conjoin(map(known, operands)))


def choose(condition: Condition, then: Symbolic, otherwise: Symbolic, kind: Type) -> Symbolic:
    """`then` where the condition is true, `otherwise` where it is false, and else unknown."""
    yes, no = condition.true, condition.false
    if yes is TRUE or no is TRUE:
        return then if yes is TRUE else otherwise
    if yes is FALSE and no is FALSE:
        return UNKNOWN
    choice = sole_choice([condition, then, otherwise])
    if choice is not None:
        rows = zip(*(column(value, choice) for value in (condition, then, otherwise)), strict=True)
        return Tabled(choice, [None if c is None else a if c else b for c, a, b in rows])
    is_known = both(known(condition), branch(yes, known(then), known(otherwise)))
    if kind.storage is Storage.TRUTH:
        holds = branch(yes, as_condition(then).true, as_condition(otherwise).true)
        return Condition.of(holds, is_known)
    if _has_text(then, otherwise):
        return Text(strings.pick(yes, texts.string_of(then), texts.string_of(otherwise)), is_known)
    if isinstance(kind, SetType | SeqType):
        if isinstance(then, Collection) or isinstance(otherwise, Collection):
            return Collection(_merge(yes, then, otherwise, kind), is_known)
    elif kind.storage is not Storage.TEXT:
        wide = any(isinstance(v, Tabled) and v.choice.size > _FEW_CASES for v in (then, otherwise))
        if _has_numeric(then, otherwise) or (wide and isinstance(kind, NumberType)):
            return Numeric(
                terms.pick(yes, as_numeric(then).term, as_numeric(otherwise).term), is_known
            )
    cases = [
        (value, both(side, guard))
        for side, taken in ((yes, then), (no, otherwise))
        for value, guard in as_cases(taken).items()
    ]
    return gather([*cases, (None, negate(known(condition)))])


def _merge(
    first: Formula, a: Symbolic, b: Symbolic, kind: SetType | SeqType
) -> list[tuple[Formula, Symbolic]]:
    """The entries of `a` where `first` holds, and those of `b` elsewhere."""
    entries = [_by_position(side, kind).entries for side in (a, b)]
    if isinstance(kind, SetType):
        if not all(Collection(side).is_listed for side in entries):
            sides = zip((first, negate(first)), entries, strict=True)
            return [(both(taken, there), item) for taken, side in sides for there, item in side]
        in_a, in_b = ({item: there for there, item in side} for side in entries)
        return [(branch(first, in_a.get(i, FALSE), in_b.get(i, FALSE)), i) for i in in_a | in_b]
    pairs = itertools.zip_longest(*entries, fillvalue=(FALSE, UNKNOWN))
    return [
        (branch(first, p, q), choose(Condition.of(first), u, v, kind.item))
        for (p, u), (q, v) in pairs
    ]


def as_collection(value: Symbolic, kind: Type) -> Collection:
    if isinstance(value, Collection):
        return value
    if isinstance(value, Fixed):
        return Collection([(TRUE, Fixed(item)) for item in value.value or ()], known(value))
    possible = list(value.values if isinstance(value, Tabled) else as_cases(value))

    def holds(function: Function, argument: Value) -> Formula:
        return as_condition(apply(function.apply, [value, Fixed(argument)])).true

    if isinstance(kind, SetType):
        members = sorted({item for items in possible for item in items or ()})
        return Collection([(holds(functions.HAS, m), Fixed(m)) for m in members], known(value))
    entries = [
        (holds(functions.INSIDE, place), apply(functions.ITEM.apply, [value, Fixed(place)]))
        for place in range(max((len(items or ()) for items in possible), default=0))
    ]
    return Collection(entries, known(value))


def _by_position(value: Symbolic, kind: SetType | SeqType) -> Collection:
    """The value as a collection without gaps."""
    items = as_collection(value, kind)
    if not items.gaps:
        return items
    entries: list[tuple[Formula, Symbolic]] = []
    for there, item in items.entries:
        fits = there  # The item is there, and all earlier positions are taken.
        entries.append((FALSE, UNKNOWN))
        for place, (taken, held) in enumerate(entries):
            entries[place] = either(taken, fits), choose(Condition.of(taken), held, item, kind.item)
            fits = both(there, taken)
    return Collection(entries, items.known)


def all_known(taken: Sequence[tuple[Formula, Symbolic]]) -> Formula:
    """That each value whose formula holds is known."""
    return conjoin(either(negate(counts), known(value)) for counts, value in taken)


def repeats(taken: Sequence[tuple[Formula, Symbolic]], kind: Type) -> list[Formula]:
    """For each value, that its formula holds, and so does that of an equal one before it."""
    if not _has_numeric(*(value for _, value in taken)):
        with suppress(CannotLower):  # Value by value is tighter than pair by pair.
            seen: dict[Value, Formula] = {}
            found = []
            for counts, value in taken:
                guards = {v: both(counts, guard) for v, guard in as_cases(value).items()}
                found.append(disjoin(both(g, seen[v]) for v, g in guards.items() if v in seen))
                seen |= {v: either(seen.get(v, FALSE), guard) for v, guard in guards.items()}
            return found
    return [
        disjoin(
            conjoin([counts, earlier, compare(Relation.EQ, value, other, kind).true])
            for earlier, other in taken[:place]
        )
        for place, (counts, value) in enumerate(taken)
    ]


def extreme(function: Function, a: Symbolic, b: Symbolic, kind: Type) -> Symbolic:
    """The minimum or the maximum of two values."""
    relation = Relation.LE if function is functions.MIN else Relation.GE
    return choose(compare(relation, a, b, kind), a, b, kind)


def _ascending(
    taken: Sequence[tuple[Formula, Symbolic]], kind: Type
) -> list[tuple[Formula, Symbolic]]:
    """Sorting by insertion, which moves the values whose formula does not hold to the end."""
    ordered: list[tuple[Formula, Symbolic]] = []
    for counts, value in taken:
        for at, (there, other) in enumerate(ordered):
            smaller = compare(Relation.LT, value, other, kind).true
            swap = Condition.of(both(counts, either(negate(there), smaller)))
            ordered[at] = either(there, counts), choose(swap, value, other, kind)
            counts, value = both(there, counts), choose(swap, other, value, kind)
        ordered.append((counts, value))
    return ordered


def quantile(taken: Sequence[tuple[Formula, Symbolic]], level: Number) -> Symbolic:
    """The quantile of those values whose formula holds."""
    if len(taken) > _MOST_SORTED:
        raise CannotLower(f"it takes a quantile of over {_MOST_SORTED} terms")
    ordered = _ascending(taken, REAL)
    result: Symbolic = UNKNOWN
    for last, (there, _) in enumerate(ordered):
        below, share = divmod(last * level, 1)
        between = ordered[int(below)][1]
        if share:
            shares = [(between, 1 - share), (ordered[int(below) + 1][1], share)]
            between = total([_calculate(functions.MULTIPLY, [v, Fixed(s)]) for v, s in shares])
        result = choose(Condition.of(there), between, result, REAL)
    return choose(Condition.of(all_known(taken)), result, UNKNOWN, REAL)


def _power(base: Term, exponent: Term) -> Term:
    result = terms.linear(1)
    for digit in f"{int(exponent.offset):b}":
        result = terms.multiply(result, result)
        if digit == "1":
            result = terms.multiply(result, base)
    return result


_ARITHMETIC: dict[Function, Callable[..., Term]] = {
    functions.MULTIPLY: terms.multiply,
    functions.DIVIDE: terms.divide,
    functions.MODULO: terms.modulo,
    functions.POWER: _power,
    functions.ABS: absolute,
    functions.FLOOR: terms.floor,
}


def _calculate(function: Function, arguments: Sequence[Symbolic]) -> Symbolic:
    if isinstance(function, CalendarFunction) or not _has_numeric(*arguments):
        with suppress(CannotLower):
            return apply(function.apply, arguments, _FEW_CASES)
    operands = [as_numeric(argument).term for argument in arguments]
    if isinstance(function, CalendarFunction | ZoneOffset):
        result = time_term(function, operands)
    else:
        result = _ARITHMETIC[function](*operands)
    if not result.pseudo_boolean and all(operand.pseudo_boolean for operand in operands):
        with suppress(CannotLower):  # Cases keep finite rules within reach of a SAT solver.
            return apply(function.apply, arguments, MAX_CASES)
    is_known = conjoin(map(known, arguments))
    if function.partial:
        is_known = both(is_known, negate(terms.equal(operands[1], terms.linear(0))))
    return Numeric(result, is_known)


def _read_collection(
    function: Function, kind: SetType | SeqType, arguments: Sequence[Symbolic]
) -> Symbolic:
    """The length of a collection, or what it holds at a position or of a value."""
    if function is functions.LENGTH:
        return as_collection(arguments[0], kind).length
    items, key = _by_position(arguments[0], kind), arguments[1]
    keyed = isinstance(kind, SetType)
    if keyed and not items.is_listed:
        same = (both(t, compare(Relation.EQ, key, i, kind.item).true) for t, i in items.entries)
        return Condition.of(disjoin(same), both(items.known, known(key)))
    places: Iterable[int] = range(len(items.entries))
    if isinstance(key, Fixed):  # A loop asks once for each entry, so this must not scan them.
        place = (items.members if keyed else items.positions).get(key.value)
        if items.known is TRUE:
            there, item = (FALSE, UNKNOWN) if place is None else items.entries[place]
            if function is not functions.ITEM:
                return Condition(there, negate(there))
            if there is TRUE:
                return item
        places = () if place is None else (place,)
    key_type = kind.item if keyed else NumberType(whole=True)
    guards = as_cases(key) if isinstance(key, Tabled) else None  # One pass, not one for each entry.
    hits = []
    for place in places:
        there, item = items.entries[place]
        if guards is not None:
            wanted = item.value if keyed and isinstance(item, Fixed) else place
            there = both(there, guards.get(wanted, FALSE))
        elif not isinstance(key, Fixed):
            equal = compare(Relation.EQ, key, item if keyed else Fixed(place), key_type)
            there = both(there, equal.true)
        hits.append((there, item))
    if function is not functions.ITEM:
        return Condition.of(either(*(hit for hit, _ in hits)), both(items.known, known(key)))
    found: Symbolic = UNKNOWN
    for hit, item in hits:
        found = choose(Condition.of(both(items.known, hit)), item, found, kind.item)
    return found


def call(function: Function, arguments: Sequence[Symbolic], first: Type, kind: Type) -> Symbolic:
    """`first` is the type of the first argument, and `kind` that of the result."""
    if any(isinstance(argument, Fixed) and argument.value is None for argument in arguments):
        return UNKNOWN
    if function in _ARITHMETIC or isinstance(function, CalendarFunction | ZoneOffset):
        return _calculate(function, arguments)
    if function in (functions.MIN, functions.MAX):
        return functools.reduce(lambda a, b: extreme(function, a, b, kind), arguments)
    if function is functions.ASCENDING and isinstance(members := arguments[0], Collection):
        if not members.is_listed:
            return Collection(_ascending(members.entries, TEXT), members.known)
        entries = [members.entries[place] for _, place in sorted(members.members.items())]
        return Collection(entries, members.known, gaps=True)
    reads_items = function in (functions.LENGTH, functions.ITEM, functions.INSIDE, functions.HAS)
    constants = all(isinstance(a, Fixed | Tabled | CaseSplit | Condition) for a in arguments)
    if reads_items and isinstance(first, SetType | SeqType) and not constants:
        return _read_collection(function, first, arguments)
    if _has_text(*arguments):
        return texts.call(function, arguments)
    if any(isinstance(argument, Collection) for argument in arguments):  # Only a distance is left.
        raise InexactDistance(function.name)
    return apply(function.apply, arguments)
