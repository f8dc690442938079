"""Users' values as they appear in messages: short, and with nothing that a terminal acts on."""

from __future__ import annotations

import datetime
import json
from collections.abc import Collection, Iterable, Sequence
from decimal import MAX_EMAX, MIN_EMIN, Context, Decimal
from fractions import Fraction
from itertools import islice

import numpy as np

from reqlang_grammar import did_you_mean, shorten

_WIDTH = 60
_ITEMS = 8


def escaped(text: str) -> str:
    """With an escape for each character that cannot be printed."""
    return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)


def quoted(text: str) -> str:
    """Text in double quotes, cut short if it is long."""
    return escaped(json.dumps(shorten(text, _WIDTH), ensure_ascii=False))


def named(name: object) -> str:
    """A name in backticks, cut short if it is long."""
    return f"`{escaped(shorten(str(name), _WIDTH))}`"


def listed(items: Iterable[str], most: int = _ITEMS) -> str:
    """The first few items, with commas between them."""
    first = list(islice(items, most + 1))
    return ", ".join(first if len(first) <= most else [*first[:most], "…"]) if first else "none"


def suggestion(name: object, choices: Collection[str], lead: str, most: int = _ITEMS) -> str:
    """For an unknown name: the choice that was likely meant, or else `lead` and the choices."""
    return did_you_mean(str(name), choices, named) or f"{lead} {listed(map(named, choices), most)}"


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
    """A value of any Python type, as a message shows it after "got"."""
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


def cause_of(error: BaseException) -> str:
    """The first line of what another library, or the system, says went wrong."""
    return escaped(getattr(error, "strerror", None) or str(error).strip().partition("\n")[0])
