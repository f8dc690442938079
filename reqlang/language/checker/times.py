"""Checks a timestamp's literal, and the functions of dates, timestamps and durations."""

from __future__ import annotations

from reqlang.language import calendar, functions
from reqlang.language.checker.conversions import Conversions
from reqlang.language.checker.terms import Term
from reqlang.language.error_log import check_each
from reqlang.language.functions import Function
from reqlang.language.program import Constant, Node
from reqlang.language.types import DATE, DURATION, INT, DurationType, TimestampType, is_int
from reqlang.language.types.base import BadValue
from reqlang_grammar import tree


def literal(c: Conversions, written: tree.Timestamp) -> Node:
    kind = c.declarations.timestamp
    try:
        return c.build.constant(kind, kind.read(written.value))
    except BadValue as error:
        help = "give its offset, as in `2024-01-31T09:30:00+01:00`"
        c.errors.refuse(str(error), written.span, None if written.value.tzinfo else help)


def duration(unit: int, c: Conversions, term: Term) -> Node:
    return scaled(c, functions.MULTIPLY, c.build.constant(DURATION, unit), c.number(term))


def scaled(c: Conversions, function: Function, length: Node, number: Node) -> Node:
    """A duration times a number, or over one."""
    whole = function is functions.MULTIPLY and length.type == DURATION and is_int(number.type)
    node = c.build.call(DurationType(whole), function, length, number)
    if isinstance(node, Constant) and isinstance(node.value, int):
        return c.build.constant(DURATION, node.value)
    return node


def date_of(c: Conversions, term: Term) -> Node:
    node = c.to_node(term)
    if node.type == DATE:
        return node
    if not isinstance(node.type, TimestampType):
        c.mismatch(term, node, "a date or a timestamp", DATE.literal_help)
    return c.build.call(DATE, calendar.DATE_OF, _local(c, term))


def of_date(function: Function, c: Conversions, term: Term) -> Node:
    return c.build.call(INT, function, date_of(c, term))


def of_clock(function: Function, c: Conversions, term: Term) -> Node:
    return c.build.call(INT, function, _local(c, term))


def add_months(c: Conversions, day: Term, count: Term) -> Node:
    return c.build.call(DATE, calendar.ADD_MONTHS, _date(c, day), c.whole_number(count))


def years_between(c: Conversions, *days: Term) -> Node:
    return c.build.call(INT, calendar.YEARS_BETWEEN, *check_each(lambda day: _date(c, day), days))


def _date(c: Conversions, term: Term) -> Node:
    node = c.to_node(term)
    if node.type != DATE:
        c.mismatch(term, node, "a date", node.type.literal_help)
    return node


def _local(c: Conversions, term: Term) -> Node:
    """What the clocks of the file's zone show at a timestamp."""
    node = c.to_node(term)
    if not isinstance(node.type, TimestampType):
        c.mismatch(term, node, "a timestamp", node.type.literal_help)
    if node.type.zone.is_utc:
        return node
    return c.build.sum(INT, [node, c.build.call(INT, calendar.offset_in(node.type.zone), node)])
