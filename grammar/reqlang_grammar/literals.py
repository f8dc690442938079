"""The values of numbers, dates and strings."""

from __future__ import annotations

import datetime
import json
import re
from fractions import Fraction

from reqlang_grammar.faults import Mistake
from reqlang_grammar.limits import MAX_DIGITS
from reqlang_grammar.tree import Date, Number, Span, String
from reqlang_grammar.words import compose, shorten

_ESCAPE = re.compile(
    r"""\\(?: (?P<json> u[dD][89abAB][0-9a-fA-F]{2} \\u[dD][c-fC-F][0-9a-fA-F]{2}
                      | u(?![dD][89a-fA-F])[0-9a-fA-F]{4}
                      | ["\\/bfnrt] )
            | (?P<apostrophe> ' )
            | (?P<surrogate> u[0-9a-fA-F]{4} )
            | . )""",
    re.VERBOSE,
)


def read_number(text: str, span: Span) -> Number:
    mantissa, _, exponent = text.replace("_", "").lower().partition("e")
    whole, point, decimals = mantissa.partition(".")
    decimals = decimals.rstrip("0")
    digits = (whole + decimals).lstrip("0") or "0"
    # Twenty digits of an exponent are enough to tell that it is too large.
    power = int(exponent.lstrip("+-0")[:20] or "0")
    shift = (-power if exponent.startswith("-") else power) - len(decimals)
    if max(len(digits), len(digits) + shift, -shift) > MAX_DIGITS:
        raise Mistake(f"this number is longer than the limit of {MAX_DIGITS} digits", span)
    if point or exponent:
        return Number(Fraction(int(digits) * 10 ** max(shift, 0), 10 ** max(-shift, 0)), span=span)
    if whole.startswith("0") and digits != "0":
        raise Mistake(
            "a whole number cannot start with 0",
            span,
            f'write `{shorten(digits)}` for a number, `"{shorten(text)}"` for text, '
            "or a date as `2024-01-31`",
        )
    return Number(int(digits), span=span)


def read_date(text: str, span: Span) -> Date:
    try:
        return Date(datetime.date.fromisoformat(text), span=span)
    except ValueError:
        raise Mistake(
            f"there is no such date as `{text}`",
            span,
            "a date is year-month-day; to subtract numbers, put spaces round each `-`",
        ) from None


def read_string(text: str, span: Span) -> String:
    def unescape(match: re.Match[str]) -> str:
        if match["json"]:
            return str(json.loads(f'"{match[0]}"'))
        if match["apostrophe"]:
            return "'"
        place = Span(span.start + 1 + match.start(), span.start + 1 + match.end())
        if match["surrogate"]:
            raise Mistake(
                f"`{match[0]}` is only half of a character", place, "write the character itself"
            )
        raise Mistake(
            f"`{match[0]}` is not an escape",
            place,
            r"write `\\` for a backslash; the escapes are JSON's, such as `\n` and `\u00e9`",
        )

    return String(compose(_ESCAPE.sub(unescape, text[1:-1])), span=span)
