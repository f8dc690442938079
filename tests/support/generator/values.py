"""The forms that give numbers, text and dates, and those that give a value of any type."""

import math
import operator
import unicodedata
from fractions import Fraction

from tests.support.generator.kinds import DATE, INT, REAL, TEXT, fits, seq_of
from tests.support.generator.scope import column_of, form
from tests.support.generator.terms import (
    ATOM,
    IFF,
    NOT,
    OUTSIDE,
    POWER,
    PRODUCT,
    SIGN,
    SUM,
    Term,
    call,
    literal,
    number_literal,
    strict,
)

FORMS = []
NUMBERS = ("int", "real")
ANY = ("bool", *NUMBERS, "text", "date", "enum", "row", "set", "seq")
OPERATORS = {
    "+": (SUM, operator.add),
    "-": (SUM, operator.sub),
    "*": (PRODUCT, operator.mul),
    "/": (PRODUCT, lambda a, b: Fraction(a) / b if b else None),
    "//": (PRODUCT, lambda a, b: a // b if b else None),
    "%": (PRODUCT, lambda a, b: a % b if b else None),
}
DISTANCES = {
    "euclidean": (lambda total, gap: total + gap * gap, math.sqrt),
    "manhattan": (operator.add, float),
    "chebyshev": (max, float),
}


def binary(left, symbol, right, kind):
    level, function = OPERATORS[symbol]
    text = f"{left.at(level)} {symbol} {right.at(level + 1)}"
    return Term(text, kind, strict(function, left, right), level)


def small(scope):
    """A whole number near zero, to serve as a position, a number of days or an end of a range."""
    leaf = scope.leaf(lambda kind: kind.tag == "int" and None not in (kind.low, kind.high))
    if leaf is None or scope.chance(0.3):
        if scope.chance(0.7):
            return number_literal(scope.rng.randint(-1, 3))
        return binary(scope.make(INT), "%", number_literal(scope.pick([3, 4])), INT)
    if scope.chance(0.4):
        return binary(leaf, scope.pick("+-"), number_literal(1), INT)
    return leaf


def wording(scope):
    """What a text function takes: text, or an enum of words."""
    word = scope.leaf(lambda kind: kind.tag == "enum" and not kind.whole)
    return word if word and scope.chance(0.3) else scope.make(TEXT)


@form(FORMS, 12, *NUMBERS)
def arithmetic(scope, kind):
    symbol = scope.pick(["+", "+", "-", "-", "*", "*", "//", "%", *["/"] * 2 * (kind is REAL)])
    return binary(scope.make(kind), symbol, scope.make(kind), kind)


@form(FORMS, 1, *NUMBERS)
def negative(scope, kind):
    operand = scope.make(kind)
    return Term(f"-{operand.at(SIGN)}", kind, strict(operator.neg, operand), SIGN)


@form(FORMS, 1, *NUMBERS)
def power(scope, kind):
    base, exponent = scope.make(kind), scope.pick([0, 1, 2, 2, 3])
    return Term(f"{base.at(ATOM)} ** {exponent}", kind, strict(lambda a: a**exponent, base), POWER)


@form(FORMS, 1, *NUMBERS)
def absolute(scope, kind):
    return call("abs", kind, abs, scope.make(kind))


@form(FORMS, 1.5, *NUMBERS)
def rounded(scope, kind):
    function = scope.pick([math.floor, math.ceil])
    number = scope.make(REAL)
    if scope.chance(0.6):
        return call(function.__name__, INT, function, number)
    if kind.tag == "int":
        return call("round", INT, half_away, number)
    return call("round", REAL, half_away, number, number_literal(scope.pick([1, 2])))


def half_away(number, places=0):
    steps, rest = divmod(abs(number) * 10**places, 1)
    size = steps + (2 * rest >= 1)
    return (-1 if number < 0 else 1) * (Fraction(size, 10**places) if places else size)


@form(FORMS, 1.5, *NUMBERS, "date")
def extreme(scope, kind):
    function = scope.pick([min, max])
    arguments = [scope.make(kind) for _ in range(scope.pick([2, 2, 3]))]
    return call(function.__name__, kind, function, *arguments)


@form(FORMS, 1.5, *NUMBERS)
def tally(scope, kind):
    conditions = [scope.condition() for _ in range(scope.pick([2, 2, 3]))]
    return call("count", INT, lambda *truths: sum(truths), *conditions)


@form(FORMS, 1.5, *NUMBERS)
def length(scope, kind):
    operand = scope.some(lambda other: other.tag in ("set", "seq", "text"))
    return operand and call("len", INT, len, operand)


@form(FORMS, 2, *NUMBERS)
def whole_sequence(scope, kind):
    items = scope.some(lambda other: other.tag == "seq" and fits(other.item, kind))
    function = scope.pick([sum, min, max])

    def reduce(values):
        return function(values) if values or function is sum else None

    return items and call(function.__name__, kind, reduce, items)


@form(FORMS, 12, "real")
def distance(scope, kind):
    points = [scope.leaf(lambda other: other.tag == "seq" and other.item is REAL) for _ in range(2)]
    name = scope.pick(DISTANCES)
    step, finish = DISTANCES[name]

    def measure(first, second):
        if len(first) != len(second):
            return None
        total = 0.0
        for a, b in zip(first, second, strict=True):
            total = step(total, abs(float(a) - float(b)))
        return Fraction(repr(finish(total))) if math.isfinite(total) else None

    return call(name, REAL, measure, *points) if all(points) else None


@form(FORMS, 0.7, *NUMBERS)
def days_between(scope, kind):
    return binary(scope.make(DATE), "-", scope.make(DATE), INT)


@form(FORMS, 4, "date")
def days_later(scope, kind):
    return binary(scope.make(DATE), scope.pick("+-"), small(scope), DATE)


@form(FORMS, 4, "text")
def lower_case(scope, kind):
    return call("lower", TEXT, lambda t: unicodedata.normalize("NFC", t.lower()), wording(scope))


@form(FORMS, 2, "text")
def upper_case(scope, kind):
    return call("upper", TEXT, lambda t: unicodedata.normalize("NFC", t.upper()), wording(scope))


@form(FORMS, 2, "text")
def trimmed(scope, kind):
    return call("trim", TEXT, str.strip, wording(scope))


@form(FORMS, 3, "text")
def substring(scope, kind):
    def cut(text, start, length):
        return None if min(start, length) < 0 else text[start:][:length]

    return call("substring", TEXT, cut, wording(scope), small(scope), small(scope))


@form(FORMS, 2, "text", "int")
def parts(scope, kind):
    separator = literal(scope.rng, TEXT, scope.pick([" ", "a", "-", "at"]))
    split = call(
        "split", seq_of(TEXT), lambda t, s: (*t.split(s),) if t else (), wording(scope), separator
    )
    return item_of(scope, split) if kind is TEXT else call("len", INT, len, split)


def item_of(scope, sequence):
    position = small(scope) if scope.chance(0.9) else scope.make(INT)
    meaning = strict(lambda s, i: s[i] if 0 <= i < len(s) else OUTSIDE, sequence, position)
    return Term(f"{sequence.at(ATOM)}[{position.text}]", sequence.kind.item, meaning)


@form(FORMS, 4, *ANY)
def item(scope, kind):
    sequence = scope.some(lambda other: other.tag == "seq" and fits(other.item, kind))
    return sequence and item_of(scope, sequence)


@form(FORMS, 2, *ANY)
def column(scope, kind):
    row = scope.leaf(lambda other: other.tag == "row")
    chosen = row and scope.pick(c for c in row.kind.table.columns if fits(c.kind, kind))
    return chosen and column_of(scope.make(row.kind), chosen)


def _alternatives(scope, kind):
    first = scope.make(kind)
    if kind.tag == "bool":
        return first, scope.condition()
    return first, first and scope.counterpart(first, kind)


@form(FORMS, 2, *ANY)
def choice(scope, kind):
    then, otherwise = _alternatives(scope, kind)
    if then is None:
        return None
    if scope.chance(0.5):
        then, otherwise = otherwise, then
    test = scope.condition()

    def meaning(values):
        truth = test(values)
        return None if truth is None else (then if truth else otherwise)(values)

    text = f"if {test.at(IFF)} then {then.at(IFF)} else {otherwise.text}"
    return Term(text, kind, meaning, NOT, greedy=True)


@form(FORMS, 2, *ANY)
def default(scope, kind):
    first, second = _alternatives(scope, kind)

    def meaning(values):
        value = first(values)
        return second(values) if value is None else value

    return first and Term(f"default({first.text}, {second.text})", kind, meaning)


@form(FORMS, 4, *ANY)
def named(scope, kind):
    let = scope.pick(let for let in scope.lets if fits(let.body.kind, kind))
    if let is None:
        return None
    arguments = {
        name: scope.constant(wanted, quoted=True) if word else scope.make(wanted)
        for name, wanted, word in let.parameters
    }
    if not all(arguments.values()):
        return None

    def meaning(values):
        # A `let` is expanded, so a position outside a sequence passes in and out of it as such.
        passed = {name: argument.meaning(values) for name, argument in arguments.items()}
        return let.body.meaning({**values, **passed})

    listed = ", ".join(argument.text for argument in arguments.values())
    return Term(f"{let.name}({listed})" if arguments else let.name, let.body.kind, meaning)
