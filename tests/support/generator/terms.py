"""An expression as text with the fewest parentheses, together with its meaning."""

import datetime
import json
import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from decimal import Context, Decimal
from fractions import Fraction

from tests.support.generator.kinds import BOOL, DATE, INT, REAL, TEXT, Kind, exact

IFF, IMPLIES, OR, AND, NOT, COMPARISON, SUM, PRODUCT, SIGN, POWER, ATOM = range(11)
OUTSIDE = object()  # What a position outside a sequence gives, until something uses it.


@dataclass(frozen=True)
class Term:
    text: str
    kind: Kind
    meaning: Callable[[dict], object]  # From the values of names. It may give OUTSIDE.
    level: int = ATOM
    greedy: bool = False  # It ends in an `if` or a quantifier, which would swallow what follows.

    def __call__(self, values):
        value = self.meaning(values)
        return None if value is OUTSIDE else value

    def at(self, level, *, last=False):
        """Its text as an operand that must bind at least this tightly."""
        bare = self.level >= level and (last or not self.greedy)
        return self.text if bare else f"({self.text})"


def all_of(truths):
    truths = set(truths)
    return False if False in truths else None if None in truths else True


def any_of(truths):
    return negate(all_of(map(negate, truths)))


def negate(truth):
    return None if truth is None else not truth


def implies(first, second):
    return any_of([negate(first), second])


def strict(function, *terms):
    """The meaning of a function that is unknown when any argument is."""

    def meaning(values):
        arguments = [term(values) for term in terms]
        return None if any(argument is None for argument in arguments) else function(*arguments)

    return meaning


RELATIONS = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


def relate(symbol, kind, left, right):
    """Compare two results of `Term.meaning`."""
    if left is OUTSIDE or right is OUTSIDE:
        return {"==": False, "!=": True}.get(symbol)
    if left is None or right is None:
        return None
    if kind.labelled and not kind.whole:
        left, right = kind.members.index(left), kind.members.index(right)
    return RELATIONS[symbol](left, right)


def spell(name):
    return name if name.isidentifier() else f"`{name}`"


def variable(name, kind):
    return Term(spell(name), kind, lambda values: values[name])


def call(name, kind, function, *arguments):
    text = f"{name}({', '.join(argument.text for argument in arguments)})"
    return Term(text, kind, strict(function, *arguments))


def bracket(term):
    return replace(term, text=f"({term.text})", level=ATOM, greedy=False)


def number_literal(number):
    """A decimal where there is one, and otherwise a quotient."""
    number = Fraction(number)
    decimal = Context(prec=60).divide(Decimal(number.numerator), Decimal(number.denominator))
    level = SIGN if number < 0 else ATOM
    if number.denominator == 1:
        return Term(str(number), INT, lambda _: int(number), level)
    if Fraction(decimal) == number:
        return Term(str(decimal).lower(), REAL, lambda _: number, level)
    return Term(f"{number.numerator} / {number.denominator}", REAL, lambda _: number, PRODUCT)


def literal(rng, kind, value, *, quoted=False):
    """An exact value as a rule file writes it. Text may be in any normal form."""
    if kind is BOOL:
        return Term(str(value).lower(), kind, lambda _: value)
    if kind is DATE:
        return Term(str(datetime.date.fromordinal(value)), kind, lambda _: value)
    if not isinstance(value, str):
        return number_literal(value)
    if kind.labelled and value.isidentifier() and not quoted and rng.random() < 0.7:
        return Term(value, kind, lambda _: value)
    text = json.dumps(value, ensure_ascii=rng.random() < 0.5)
    if '"' not in value and rng.random() < 0.3:
        text = f"'{text[1:-1]}'"
    normal = exact(TEXT, value)
    return Term(text, kind, lambda _: normal)
