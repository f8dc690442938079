"""Checks `+ - * / // % **`, on numbers and on dates."""

from __future__ import annotations

from collections.abc import Sequence

from reqlang.language import functions
from reqlang.language.conversions import Conversions, number_type
from reqlang.language.problems import each
from reqlang.language.program import Constant, Node
from reqlang.language.terms import Term, Typed
from reqlang.language.types import INT, REAL, NumberType


def add(c: Conversions, signs: Sequence[str], terms: Sequence[Term]) -> Node:
    def operand(term: Term) -> Node:
        node = c.settle(term)
        return node if node.type.sum_help else c.number(Typed(term.span, node))

    first, *others = each(operand, terms)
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
        kind = result
    return c.build.sum(kind, added, subtracted)


def combine(c: Conversions, sign: str, left: Term, right: Term) -> Node:
    a, b = each(c.number, [left, right])
    if sign == "**":
        if not isinstance(b, Constant) or not isinstance(b.value, int) or b.value < 0:
            c.problems.refuse(
                "an exponent must be a fixed whole number, 0 or more",
                right.span,
                "for a negative one, divide; for a root, raise the other side to the power",
            )
        return c.build.power(number_type([a]), a, b.value)
    if sign in ("*", "%"):
        function = functions.MULTIPLY if sign == "*" else functions.MODULO
        return c.build.call(number_type([a, b]), function, a, b)
    quotient = c.build.call(REAL, functions.DIVIDE, a, b)
    return quotient if sign == "/" else c.build.call(INT, functions.FLOOR, quotient)
