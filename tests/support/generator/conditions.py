"""The forms that give true, false or unknown, apart from quantifiers."""

import itertools
import operator
import re
import unicodedata
from dataclasses import replace
from fractions import Fraction

from tests.support.generator.kinds import BOOL, DATE, INT, REAL, TEXT
from tests.support.generator.scope import form, plain
from tests.support.generator.terms import (
    AND,
    COMPARISON,
    IFF,
    IMPLIES,
    NOT,
    OR,
    OUTSIDE,
    RELATIONS,
    SUM,
    Term,
    all_of,
    any_of,
    call,
    implies,
    literal,
    negate,
    relate,
    strict,
)
from tests.support.generator.values import item_of, wording

FORMS = []


def _contains_word(text, word):
    def breaks(position):
        if not 0 <= position < len(text):
            return True
        return unicodedata.category(text[position])[0] not in "LNM"

    return any(
        text.startswith(word, start) and breaks(start - 1) and breaks(start + len(word))
        for start in range(len(text) + 1)
    )


TEXT_TESTS = {
    "contains": operator.contains,
    "contains_word": _contains_word,
    "starts_with": str.startswith,
    "ends_with": str.endswith,
}
# These mean the same to Python's `re`, if its classes are ASCII.
PATTERNS = [r"\w+", r"[a-c]*", r"a.*", r".", r"[^a]+", r"(?s).*\bcat\b.*", r"(a|b|\W)*", r"\S?\d?"]
# For each connective: its level, those of its two sides, and its truth table.
CONNECTIVES = {
    "and": (AND, AND, NOT, lambda a, b: all_of([a, b])),
    "or": (OR, OR, AND, lambda a, b: any_of([a, b])),
    "implies": (IMPLIES, OR, IMPLIES, implies),
    "iff": (IFF, IMPLIES, IMPLIES, lambda a, b: all_of([implies(a, b), implies(b, a)])),
}


def _deeper(scope):
    """A comparison costs little depth, so that its sides have something to compute."""
    return replace(scope, depth=scope.depth + 0.5)


def _subject(scope):
    """A scalar to compare, and the kind of whatever it is compared with."""
    leaf = scope.leaf(lambda kind: kind.labelled or kind.tag not in ("row", "set"))
    if leaf is None or (scope.depth > 0 and scope.chance(0.35)):
        kind = scope.pick([INT, INT, REAL, REAL, REAL, TEXT, DATE])
        return scope.make(kind), kind
    if leaf.kind.tag == "seq":
        leaf = item_of(scope, leaf)
    kind = plain(leaf.kind)
    if kind.whole and scope.chance(0.4):
        kind = scope.pick([INT, REAL])
    return leaf if scope.chance(0.55) else scope.make(kind) or leaf, kind


def _membership(scope, left, right, test):
    """`left in right` or its negation. `test` takes the values of names and of the left side."""
    negated = scope.chance(0.35)

    def meaning(values):
        value = left.meaning(values)
        truth = False if value is OUTSIDE else test(values, value)
        return negate(truth) if negated else truth

    return Term(f"{left.at(SUM)} {'not ' * negated}in {right}", BOOL, meaning, COMPARISON)


def connect(left, word, right):
    level, left_level, right_level, table = CONNECTIVES[word]
    last = right.at(right_level, last=True)
    text = f"{left.at(left_level)} {word} {last}"
    greedy = right.greedy and last == right.text
    return Term(text, BOOL, lambda values: table(left(values), right(values)), level, greedy)


@form(FORMS, 16, "bool")
def connective(scope, kind):
    word = scope.pick(["and", "or", "or", "implies", "implies", "iff"])
    return connect(scope.condition(), word, scope.condition())


@form(FORMS, 3, "bool")
def negation(scope, kind):
    operand = scope.condition()
    last = operand.at(NOT, last=True)
    greedy = operand.greedy and last == operand.text
    return Term(f"not {last}", BOOL, lambda values: negate(operand(values)), NOT, greedy)


@form(FORMS, 3, "bool")
def if_then(scope, kind):
    test, then = scope.condition(), scope.condition()
    text = f"if {test.at(IFF)} then {then.at(IFF, last='if ' not in then.text)}"
    return Term(text, BOOL, lambda values: implies(test(values), then(values)), NOT, greedy=True)


@form(FORMS, 26, "bool", "test")
def comparison(scope, _):
    scope = _deeper(scope)
    subject, kind = _subject(scope)
    sides = [scope.counterpart(subject, kind), subject, scope.counterpart(subject, kind)]
    sides = scope.pick([sides[1:]] * 5 + [sides[:2]] * 2 + [sides])
    symbols = [scope.pick(["==", "!="] if kind is BOOL else RELATIONS) for _ in sides[1:]]

    def meaning(values):
        pairs = itertools.pairwise(side.meaning(values) for side in sides)
        return all_of(relate(s, kind, *pair) for s, pair in zip(symbols, pairs, strict=True))

    rest = (f" {symbol} {side.at(SUM)}" for symbol, side in zip(symbols, sides[1:], strict=True))
    return Term(sides[0].at(SUM) + "".join(rest), BOOL, meaning, COMPARISON)


@form(FORMS, 4, "bool", "test")
def among(scope, _):
    subject, kind = _subject(scope)
    options = [scope.counterpart(subject, kind) for _ in range(scope.pick([0, 1, 2, 2, 3, 5, 7]))]

    def test(values, value):
        return any_of(relate("==", kind, value, option.meaning(values)) for option in options)

    return _membership(scope, subject, "{" + ", ".join(o.text for o in options) + "}", test)


@form(FORMS, 4, "bool", "test")
def between(scope, _):
    subject, kind = _subject(scope)
    if not (kind.whole or kind in (REAL, DATE)):
        return None
    low, high = (scope.counterpart(subject, kind) for _ in range(2))

    def test(values, value):
        above = relate("<=", kind, low(values), value)
        return all_of([above, relate("<=", kind, value, high(values))])

    return _membership(scope, subject, f"{low.at(SUM)}..{high.at(SUM)}", test)


@form(FORMS, 8, "bool", "test")
def contained(scope, _):
    items = scope.some(lambda kind: kind.tag in ("set", "seq"))
    if items is None:
        return None
    kind = REAL if items.kind.item.whole and scope.chance(0.2) else items.kind.item
    first = Term("", kind, strict(lambda values: min(values, default=None), items))
    subject = scope.counterpart(first, kind)
    if subject is first:
        subject = scope.constant(kind)

    def test(values, value):
        collection = items(values)
        return None if value is None or collection is None else value in collection

    return _membership(scope, subject, items.at(SUM), test)


@form(FORMS, 2, "bool", "test")
def same_collection(scope, _):
    left = scope.some(lambda kind: kind.tag in ("set", "seq"))
    if left is None:
        return None
    right, symbol = scope.make(left.kind), scope.pick(["==", "!="])
    if left.kind.tag == "set" and scope.chance(0.5):
        members = [scope.constant(left.kind.item) for _ in range(scope.rng.randrange(3))]
        text = "{" + ", ".join(member.text for member in members) + "}"
        right = Term(text, left.kind, lambda values: frozenset(m(values) for m in members))
    text = f"{left.at(SUM)} {symbol} {right.at(SUM)}"
    return Term(text, BOOL, strict(RELATIONS[symbol], left, right), COMPARISON)


@form(FORMS, 3, "bool", "test")
def missing(scope, _):
    operand = scope.some(lambda kind: True) if scope.chance(0.4) else _subject(_deeper(scope))[0]
    negated = scope.chance(0.5)
    text = f"{operand.at(SUM)} is {'not ' * negated}missing"
    return Term(text, BOOL, lambda values: (operand(values) is None) != negated, COMPARISON)


@form(FORMS, 2.5, "bool", "test")
def near(scope, _):
    first = _deeper(scope).make(REAL)
    second = scope.counterpart(first, REAL)
    if scope.chance(0.5):
        return call("near", BOOL, lambda a, b, d: abs(a - b) <= d, first, second, scope.make(REAL))

    def close(a, b):
        return abs(a - b) <= Fraction(1, 10**9) * max(1, abs(a), abs(b))

    return call("near", BOOL, close, first, second)


@form(FORMS, 4, "bool", "test")
def text_test(scope, _):
    name, text = scope.pick(TEXT_TESTS), wording(scope)
    part = scope.counterpart(text, TEXT) if scope.chance(0.6) else wording(scope)
    return call(name, BOOL, TEXT_TESTS[name], text, part)


@form(FORMS, 1.5, "bool", "test")
def pattern_test(scope, _):
    def matches(text, pattern):
        return re.fullmatch(pattern, text, re.ASCII) is not None

    pattern = literal(scope.rng, TEXT, scope.pick(PATTERNS))
    return call("matches", BOOL, matches, wording(scope), pattern)
