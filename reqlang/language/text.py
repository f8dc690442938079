"""The functions of text, each with its meaning on known values.

Text is always in NFC. Any part of such a text is too, so only a change of case composes again.
"""

from __future__ import annotations

import operator
import re
import unicodedata
from functools import lru_cache
from typing import Any

from reqlang.language.functions import Function
from reqlang_grammar import as_code, compose

# What other dialects have and RE2 lacks. Each is sought only in a pattern that RE2 has refused.
_HINTS = {
    r"\(\?<?[=!]": "RE2 has no look-ahead or look-behind; join two `matches` with `and` or "
    "`and not` instead",
    r"\\[1-9gk]|\(\?P=": "RE2 has no back-references; compare parts from `split` or `substring` "
    "instead",
    r"\(\?>|[*+?}]\+": "RE2 never backtracks, so write a plain group or repeat",
    r"\\[uU]": r"write the character itself, or its number as in `\x{e9}`",
    r"\\Z": "leave it out, since a pattern must match the whole text anyway",
    r"\{(?:\d*,)?\d{4}": "a repeat counts to at most 1000; use `len` for more",
}


class BadPattern(Exception):
    """Its text is a sentence on why RE2 refuses a pattern."""

    def __init__(self, message: str, help: str | None) -> None:
        super().__init__(message)
        self.help = help


@lru_cache(maxsize=1024)
def compile_pattern(pattern: str) -> Any:
    """RE2's form of a pattern, which takes UTF-8. Raises `BadPattern`."""
    import re2

    options = re2.Options()
    options.log_errors, options.never_capture = False, True
    try:
        return re2.compile(_utf8(pattern), options)
    except re2.error as error:
        reason, _, part = error.args[0].decode(errors="replace").partition(": ")
    hints = (hint for sign, hint in _HINTS.items() if re.search(sign, pattern))
    raise BadPattern(
        f"RE2 refuses this pattern: {reason}" + (f": {as_code(part)}" if part else ""),
        next(hints, None),
    )


def _utf8(text: str) -> bytes:
    return text.encode(errors="surrogatepass")  # RE2 then counts half a character as one.


def _matches(text: str, pattern: str) -> bool:
    return compile_pattern(pattern).fullmatch(_utf8(text)) is not None


def _substring(text: str, start: int, length: int) -> str | None:
    return text[start : start + length] if start >= 0 and length >= 0 else None


def _split(text: str, separator: str) -> tuple[str, ...] | None:
    if not separator:
        return None
    return tuple(text.split(separator)) if text else ()


def joins_word(character: str) -> bool:
    """Whether a character continues a word. Vowel signs and accents are parts of letters."""
    return character.isalnum() or unicodedata.category(character).startswith("M")


def _contains_word(text: str, word: str) -> bool:
    start = text.find(word)
    while start >= 0:
        end = start + len(word)
        neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
        if not any(map(joins_word, neighbours)):
            return True
        start = text.find(word, start + 1)
    return False


LOWER = Function("lower", lambda text: compose(text.lower()))
UPPER = Function("upper", lambda text: compose(text.upper()))
TRIM = Function("trim", str.strip)
SUBSTRING = Function("substring", _substring, partial=True)
SPLIT = Function("split", _split, partial=True)
MATCHES = Function("matches", _matches)  # The pattern is a constant that RE2 takes.
CONTAINS = Function("contains", operator.contains)
CONTAINS_WORD = Function("contains_word", _contains_word)
STARTS_WITH = Function("starts_with", str.startswith)
ENDS_WITH = Function("ends_with", str.endswith)
