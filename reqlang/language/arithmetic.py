"""Checks `+ - * / // % **`, on numbers and on dates."""

from __future__ import annotations

from collections.abc import Sequence

from reqlang.language import functions
from reqlang.language.conversions import Conversions, number_type
from reqlang.language.problems import each
from reqlang.language.program import Constant, Node
from reqlang.language.terms import Term, Typed
from reqlang.language.types import DATE, INT, REAL


def add(c: Conversions, signs: Sequence[str], terms: Sequence[Term]) -> Node:
    def number_or_date(term: Term) -> Node:
        node = c.settle(term)
        return node if node.type == DATE else c.number(Typed(term.span, node))

    nodes = each(number_or_date, terms)
    kind = DATE if nodes[0].type == DATE else number_type(nodes[:1])
    added = [nodes[0]]
    subtracted: list[Node] = []
    for sign, term, node in zip(signs, terms[1:], nodes[1:], strict=True):
        (added if sign == "+" else subtracted).append(node)
        if node.type != DATE and kind != DATE:
            kind = number_type([node]) if kind == INT else REAL
        elif node.type != DATE:
            c.whole_number(term)
        elif (kind, sign) in ((DATE, "-"), (INT, "+")):
            kind = INT if sign == "-" else DATE
        else:
            help = "a date minus a date is days, and a date plus or minus an int is a date"
            c.mismatch(term, node, "a number", help)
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
