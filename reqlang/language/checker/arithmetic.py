"""Checks `+ - * / // % **`, on numbers, dates, timestamps and durations."""

from __future__ import annotations

from collections.abc import Sequence

from reqlang.language import functions
from reqlang.language.checker import times
from reqlang.language.checker.conversions import Conversions, number_type
from reqlang.language.checker.terms import Term, Typed
from reqlang.language.error_log import check_each
from reqlang.language.program import Constant, Node
from reqlang.language.types import DURATION, INT, REAL, DurationType, NumberType, TimestampType


def add(c: Conversions, signs: Sequence[str], terms: Sequence[Term]) -> Node:
    def operand(term: Term) -> Node:
        node = c.to_node(term)
        return node if node.type.sum_help else c.number(Typed(term.span, node))

    first, *others = check_each(operand, terms)
    kind, added = first.type, [first]
    subtracted: list[Node] = []
    for sign, term, node in zip(signs, terms[1:], others, strict=True):
        (added if sign == "+" else subtracted).append(node)
        result = kind.plus(sign, node.type) or (node.type.plus(sign, kind) if sign == "+" else None)
        if result is None:
            if isinstance(node.type, NumberType) and kind.plus(sign, INT):
                c.whole_number(term)
            wanted = "a number" if node.type.sum_help else "another type"
            c.mismatch(term, node, wanted, node.type.sum_help or kind.sum_help)
        if isinstance(result, TimestampType) and not (kind.extent.whole and node.type.extent.whole):
            # A timestamp has no digits finer than a microsecond.
            exact = c.build.sum(DurationType(whole=False), added, subtracted)
            floor = c.build.call(DURATION, functions.FLOOR, exact)
            added, subtracted = [floor], []
        kind = result
    return c.build.sum(kind, added, subtracted)


def combine(c: Conversions, sign: str, left: Term, right: Term) -> Node:
    a, b = check_each(c.number if sign == "**" else c.quantity, [left, right])
    if isinstance(a.type, DurationType) or isinstance(b.type, DurationType):
        return _combine_durations(c, sign, left, right)
    if sign == "**":
        if not isinstance(b, Constant) or not isinstance(b.value, int) or b.value < 0:
            c.errors.refuse(
                "an exponent must be a fixed whole number, 0 or more",
                right.span,
                "for a negative one, divide; for a root, raise the other side to the power",
            )
        return c.build.power(number_type([a]), a, b.value)
    if sign in ("*", "%"):
        function = functions.MULTIPLY if sign == "*" else functions.MODULO
        return c.build.call(number_type([a, b]), function, a, b)
    return _quotient(c, sign, a, b)


def _combine_durations(c: Conversions, sign: str, left: Term, right: Term) -> Node:
    a, b = check_each(c.quantity, [left, right])
    if sign == "*":
        length, number = (a, right) if isinstance(a.type, DurationType) else (b, left)
        return times.scaled(c, functions.MULTIPLY, length, c.number(number))
    if sign == "/" and isinstance(b.type, NumberType):
        return times.scaled(c, functions.DIVIDE, a, b)
    kind, _ = c.unify([left, right])
    if sign == "%":
        return c.build.call(kind, functions.MODULO, a, b)
    return _quotient(c, sign, a, b)


def _quotient(c: Conversions, sign: str, a: Node, b: Node) -> Node:
    quotient = c.build.call(REAL, functions.DIVIDE, a, b)
    return quotient if sign == "/" else c.build.call(INT, functions.FLOOR, quotient)
