"""Quantifiers and aggregates, and the collections that they run over."""

import itertools
import statistics
from dataclasses import dataclass, replace
from fractions import Fraction

from tests.support.generator.conditions import connect
from tests.support.generator.kinds import BOOL, INT, REAL, TEXT, bounded, fits
from tests.support.generator.scope import form
from tests.support.generator.terms import (
    COMPARISON,
    IFF,
    NOT,
    OUTSIDE,
    SUM,
    Term,
    all_of,
    any_of,
    call,
    implies,
    strict,
    variable,
)
from tests.support.generator.values import small

FORMS = []
POSITION = bounded("int", -2, 9)  # Roughly. It marks a variable as small enough to be a position.


@dataclass(frozen=True)
class Loop:
    head: str  # `v in C where P`
    scope: object  # The scope of its body.
    variable: Term
    items: Term
    where: Term | None

    def steps(self, values, body):
        """The filter and the body for each item, or None if the collection is unknown."""
        items = self.items(values)
        if items is None:
            return None
        if isinstance(items, frozenset):
            items = sorted(
                items, key=self.items.kind.members.index if self.items.kind.members else None
            )
        inner = [{**values, self.variable.text: item} for item in items]
        return [(self.where(each) if self.where else True, body(each)) for each in inner]

    def terms(self, values, body):
        """The bodies that pass the filter, or None if anything about them is unknown."""
        steps = self.steps(values, body)
        if steps is None or any(kept is None for kept, _ in steps):
            return None
        terms = [term for kept, term in steps if kept]
        return None if any(term is None for term in terms) else terms


def _value(scope):
    items = scope.some(lambda kind: kind.tag in ("set", "seq"))
    return items and Term(items.at(SUM), items.kind.item, items.meaning)


def _indices(scope):
    sequence = scope.some(lambda kind: kind.tag == "seq")
    return sequence and call("indices", POSITION, lambda items: range(len(items)), sequence)


def _domain(scope):
    name, kind = scope.pick(scope.domains)
    return Term(name, kind, lambda _: kind.members)


def _range(scope):
    low, high = small(scope), small(scope)
    meaning = strict(lambda first, last: range(first, last + 1), low, high)
    return Term(f"{low.at(SUM)}..{high.at(SUM)}", POSITION, meaning)


def _listed(kind, items):
    text = "{" + ", ".join(item.text for item in items) + "}"
    return Term(text, kind, lambda values: [item(values) for item in items])


def _distinct_constants(scope, kind):
    constants = (scope.constant(kind) for _ in range(scope.rng.randint(1, 3)))
    return list({constant({}): constant for constant in constants}.values())


def _display(scope):
    kind = scope.pick([INT, REAL, TEXT])
    names = [name for name in scope.names if fits(name.kind, kind) and scope.chance(0.5)]
    return _listed(kind, names[:2] + _distinct_constants(scope, kind))


def _terms(scope):
    """What `distinct` takes, as a term of the items' kind whose value is the list of them."""
    if scope.chance(0.25) and (items := scope.some(lambda kind: kind.tag == "seq")):
        return Term(items.text, items.kind.item, items.meaning)
    loop = _loop(scope)
    if loop is None:
        return None
    leaf = loop.scope.leaf(lambda kind: kind.tag not in ("set", "seq"))
    body = leaf if scope.chance(0.6) else loop.scope.make(scope.pick([BOOL, INT, INT, REAL, TEXT]))
    text = f"{body.at(IFF)} for {loop.head}"
    return Term(text, body.kind, lambda values: loop.terms(values, body))


def _distinct(scope):
    def firsts(terms):
        return [term for place, term in enumerate(terms) if term not in terms[:place]]

    terms = _terms(replace(scope, loops=scope.loops + 1))
    return terms and call("distinct", terms.kind, firsts, terms)


def _word_set(kind):
    return kind.tag == "set" and kind.item.labelled and not kind.item.whole


def _loop(scope, words_of=None):
    if scope.loops >= 2:
        return None
    if words_of:
        items = _listed(words_of, _distinct_constants(scope, words_of))
    else:
        sources = [_value, _value, _indices, _domain, _domain, _range, _display, _distinct]
        items = scope.pick(sources)(scope)
    if items is None:
        return None
    name = f"v{scope.loops}"  # Rules and lets use the same names, which must not be confused.
    inner = replace(scope, loops=scope.loops + 1).bind(
        name, items.kind, lambda values: sorted(items(values) or (), key=repr), word=bool(words_of)
    )
    where = inner.condition() if scope.chance(0.4) else None
    head = f"{name} in {items.text}" + (f" where {where.at(IFF)}" if where else "")
    return Loop(head, inner, variable(name, items.kind), items, where)


@form(FORMS, 10, "bool")
def quantifier(scope, _):
    members = scope.leaf(_word_set) if scope.chance(0.3) else None
    loop = _loop(scope, members and members.kind.item)
    if loop is None:
        return None
    body, universal = loop.scope.condition(), scope.chance(0.5)
    if members:  # Bare words must meet their enum somewhere.
        held = strict(lambda word, words: word in words, loop.variable, members)
        test = Term(f"{loop.variable.text} in {members.text}", BOOL, held, COMPARISON)
        body = connect(test, scope.pick(["and", "or", "implies"]), body)

    def meaning(values):
        steps = loop.steps(values, body)
        if steps is None:
            return None
        if universal:
            return all_of(implies(*step) for step in steps)
        return any_of(all_of(step) for step in steps)

    text = f"{'forall' if universal else 'exists'} {loop.head}: {body.text}"
    return Term(text, BOOL, meaning, NOT, greedy=True)


@form(FORMS, 6, "int", "real")
def aggregate(scope, kind):
    loop = _loop(scope)
    if loop is None:
        return None
    name = scope.pick(["count", "sum", "sum", "min", "max"])
    body = loop.scope.condition() if name == "count" else loop.scope.make(kind)

    def meaning(values):
        terms = loop.terms(values, body)
        if terms is None:
            return None
        if name in ("count", "sum"):
            return sum(terms)
        return (min if name == "min" else max)(terms, default=None)

    return Term(f"{name}({body.at(IFF)} for {loop.head})", kind, meaning)


def quantile(terms, level):
    """The level is a multiple of 1/20."""
    if level in (0, 1) or len(terms) < 2:
        return (max if level else min)(terms, default=None)
    return statistics.quantiles(terms, n=20, method="inclusive")[int(level * 20) - 1]


def statistic(rng):
    """A call with a place for its items, and its meaning on a list of them."""
    level = rng.choice(["0", "0.05", "0.25", "0.5", "0.7", "0.95", "1"])
    text, fewest, function = rng.choice(
        [
            ("mean({})", 1, statistics.mean),
            ("variance({})", 2, statistics.variance),
            ("median({})", 1, statistics.median),
            (f"quantile({{}}, {level})", 1, lambda terms: quantile(terms, Fraction(level))),
        ]
    )
    return text, lambda terms: function([*map(Fraction, terms)]) if len(terms) >= fewest else None


@form(FORMS, 3, "real")
def of_statistic(scope, _):
    text, function = statistic(scope.rng)
    items = scope.some(lambda kind: kind.tag in ("set", "seq") and kind.item.tag in ("int", "real"))
    if items and scope.chance(0.3):
        return Term(text.format(items.text), REAL, strict(function, items))
    loop = _loop(scope)
    if loop is None:
        return None
    body = loop.scope.make(scope.pick([INT, REAL]))
    meaning = strict(function, lambda values: loop.terms(values, body))
    return Term(text.format(f"{body.at(IFF)} for {loop.head}"), REAL, meaning)


@form(FORMS, 2.5, "bool")
def all_different(scope, _):
    def differ(terms):
        return all(a != b for a, b in itertools.combinations(terms, 2))

    terms = _terms(scope)
    return terms and call("all_different", BOOL, differ, terms)


@form(FORMS, 1.5, "int", "real")
def of_distinct(scope, kind):
    values = _distinct(scope)
    if values is None or not fits(values.kind, kind) or scope.chance(0.4):
        return values and call("len", INT, len, values)
    place = scope.rng.randint(0, 2)
    meaning = strict(lambda items: items[place] if place < len(items) else OUTSIDE, values)
    return Term(f"{values.text}[{place}]", kind, meaning)
