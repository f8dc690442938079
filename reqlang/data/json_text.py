"""JSON text, read strictly: numbers stay exact, and no object has a key twice."""

from __future__ import annotations

import json
import math
import re
from collections import Counter
from decimal import Decimal
from typing import Any, NoReturn

from reqlang.language.types.base import BadValue
from reqlang.language.types.scalars import MAX_EXPONENT
from reqlang.wording import named, quoted
from reqlang_grammar import MAX_DIGITS, quote_name

MAX_DEPTH = 100
MAX_CHARACTERS = 16_000_000
MAX_ZEROS = 10_000  # Exact arithmetic writes them out, and 1e99999 is only seven bytes.
HALF_A_CHARACTER = "an escape stands for half of a character"
_MAY_BE_FAR = re.compile(r"[eE][+-]?[0-9]{3}|\.[0-9]{300}")  # Other text has no far exponent.
_SURROGATE = re.compile(r"\\(?:u|U0000)[dD][89a-fA-F]")


class BadJson(BadValue):
    """`below` leads from the whole text to the fault, as `.lines[0].id` does."""

    def __init__(self, message: str, below: str = "") -> None:
        super().__init__(message)
        self.below = below


class FarExponents(BadJson):
    """A short text stands for numbers with a great many digits."""


class _RepeatedKey(ValueError):
    pass


def number(text: str) -> float | Decimal:
    """A numeral as a double where that prints as the same number, and otherwise as a `Decimal`."""
    if len(text) > 16:
        return Decimal(text)
    double = float(text)
    return double if 1e-307 < abs(double) < math.inf or not Decimal(text) else Decimal(text)


def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        raise _RepeatedKey(f"the key {named(_repeated(pairs))} stands twice in one object")
    return record


def _repeated(pairs: Any) -> str:
    key: str = Counter(key for key, _ in pairs).most_common(1)[0][0]
    return key


def _no_constant(word: str) -> NoReturn:
    raise ValueError(f"{word} is no number")


_DECODER = json.JSONDecoder(
    parse_float=number, parse_constant=_no_constant, object_pairs_hook=without_repeats
)
_TOO_DEEP = f"the JSON is nested more than {MAX_DEPTH} deep"


def is_too_deep(text: str, value: Any) -> bool:
    """Whether `value`, which was parsed from `text`, is nested past the limit."""
    level = [value] if text.count("[") + text.count("{") > MAX_DEPTH else []
    for _ in range(MAX_DEPTH + 1):
        if not (level := [each for each in level if isinstance(each, dict | list)]):
            return False
        level = [i for each in level for i in (each.values() if isinstance(each, dict) else each)]
    return True


def has_half_a_character(text: str, value: Any) -> bool:
    """Whether `value`, parsed from `text`, has a lone surrogate, which no file can hold."""
    if _SURROGATE.search(text):
        try:
            json.dumps(value, ensure_ascii=False, default=str).encode()
        except UnicodeEncodeError:
            return True
    return False


def parsed(text: str) -> Any:
    """The value that the text stands for. Raises `BadJson`."""
    if len(text) > MAX_CHARACTERS:
        raise BadJson(f"the JSON is past the limit of {MAX_CHARACTERS:,} characters")
    try:
        try:
            value = _DECODER.decode(text)
        except _RepeatedKey:
            below = _repeat_in(json.loads(text, object_pairs_hook=tuple))
            raise BadJson("this key is given twice", below or "") from None
    except json.JSONDecodeError as error:
        found = quoted(text[error.pos : error.pos + 20]) if error.pos < len(text) else "the end"
        place = f"line {error.lineno}, column {error.colno}"
        raise BadJson(f"this is not valid JSON: {error.msg} ({place}), found {found}") from None
    except RecursionError:
        raise BadJson(_TOO_DEEP) from None
    except ArithmeticError:
        raise BadJson("the exponent of a number is too long") from None
    except ValueError as error:
        raise BadJson(f"this is not valid JSON: {str(error).partition(';')[0]}") from None
    if is_too_deep(text, value):
        raise BadJson(_TOO_DEEP)
    if _MAY_BE_FAR.search(text) and _zeros(value) > MAX_ZEROS:
        raise FarExponents(f"the exponents beyond ±{MAX_DIGITS} add up to more than {MAX_ZEROS:,}")
    return value


def _zeros(value: object) -> int:
    """What the far exponents stand for. One past `MAX_EXPONENT` is never written out."""
    if isinstance(value, dict | list):
        return sum(map(_zeros, value.values() if isinstance(value, dict) else value))
    exponent = abs(int(value.as_tuple().exponent)) if isinstance(value, Decimal) else 0
    return exponent if MAX_DIGITS < exponent <= MAX_EXPONENT else 0


def parsed_answer(text: str) -> Any:
    """A model's answer that must be JSON. Raises `BadJson`, in words that the model can act on."""
    start = text.lstrip()[:3]
    if start[:1] in ("{", "["):
        if has_half_a_character(text, value := parsed(text)):
            raise BadJson(HALF_A_CHARACTER)
        return value
    if start == "```":
        raise BadJson("expected a JSON object alone, with no code fence round it")
    raise BadJson(f"expected a JSON object, got {quoted(text) if start else 'an empty text'}")


def _repeat_in(value: Any) -> str | None:
    """The path to a key that is given twice. An object is a tuple of its pairs here."""
    if isinstance(value, tuple) and len(dict(value)) < len(value):
        return f".{quote_name(_repeated(value))}"
    steps = value if isinstance(value, tuple) else enumerate(value)
    for step, part in steps:
        if isinstance(part, tuple | list) and (below := _repeat_in(part)) is not None:
            return (f"[{step}]" if isinstance(step, int) else f".{quote_name(step)}") + below
    return None
