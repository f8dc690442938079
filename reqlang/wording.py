"""Users' values as they appear in messages: short, and with nothing that a terminal acts on."""

from __future__ import annotations

import datetime
import json
from collections.abc import Iterable, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction
from itertools import islice

import numpy as np

from reqlang_grammar import shorten

_WIDTH = 60
_ITEMS = 8


def escaped(text: str) -> str:
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def quoted(text: str) -> str:
    return escaped(json.dumps(shorten(text, _WIDTH), ensure_ascii=False))


def named(name: object) -> str:
    return f"`{escaped(shorten(str(name), _WIDTH))}`"


def listed(items: Iterable[str]) -> str:
    first = list(islice(items, _ITEMS + 1))
    return ", ".join(first if len(first) <= _ITEMS else [*first[:_ITEMS], "…"]) if first else "none"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def aligned(table: Sequence[Sequence[str]]) -> list[str]:
    """A table's lines: names on the left, and the other cells to the right."""
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return [
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
    ]


def numeral(number: int | Fraction) -> str:
    """A decimal where one is exact, otherwise a fraction. Very long ones are rounded."""
    top, bottom = number.numerator, number.denominator
    context = Context(prec=40, Emax=MAX_EMAX, Emin=MIN_EMIN)
    decimal = context.divide(Decimal(top), Decimal(bottom))
    if decimal.as_integer_ratio() == (top, bottom):
        usual = -7 < decimal.adjusted() < 40
        return f"{decimal:f}" if usual else f"{context.normalize(decimal):e}"
    return f"{top}/{bottom}" if max(abs(top), bottom) < 10**25 else f"about {decimal:.12e}"


def given(value: object) -> str:
    """A value of any Python type, as the cause of a complaint."""
    match value:
        case None:
            return "nothing"
        case bool():
            return str(value).lower()
        case str():
            return quoted(value)
        case int() | Fraction():
            return numeral(value)
        case float() | Decimal() | datetime.date() | datetime.timedelta() | np.generic():
            return escaped(shorten(str(value), _WIDTH))
    return f"a value of type {escaped(type(value).__name__)}"
