"""JSON text, read strictly: numbers stay exact, and no object has a key twice."""

from __future__ import annotations

import datetime
import json
import math
import re
from collections import Counter
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import fields, is_dataclass
from decimal import Context, Decimal, Inexact
from enum import Enum
from fractions import Fraction
from typing import Any, NoReturn

import numpy as np

from reqlang.data.foreign import plain
from reqlang.data.tabular import is_keyed
from reqlang.language.floats import as_printed
from reqlang.language.types.base import BadValue
from reqlang.language.types.times import iso_duration
from reqlang.wording import named, quoted
from reqlang_grammar import MAX_DIGITS, quote_name

MAX_DEPTH = 100
MAX_CHARACTERS = 16_000_000
MAX_EXACT = 2**53  # JavaScript rounds a longer whole number as it reads it.
HALF_A_CHARACTER = "an escape stands for half of a character"
_EXACTLY = Context(prec=2 * MAX_DIGITS, traps=[Inexact])
_LONGEST_INT = 14_000  # In bits. `json` neither writes nor reads more than 4,300 digits.
_SURROGATE = re.compile(r"\\(?:u|U0000)[dD][89a-fA-F]")


class BadJson(BadValue):
    """`below` leads from the whole text to the fault, as `.lines[0].id` does."""

    def __init__(self, message: str, below: str = "") -> None:
        super().__init__(message)
        self.below = below


class _RepeatedKey(ValueError):
    pass


def number(text: str) -> float | Decimal:
    """A double holds any numeral this short and in its range, and prints as it."""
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
    """`value` is what the text stands for."""
    level = [value] if text.count("[") + text.count("{") > MAX_DEPTH else []
    for _ in range(MAX_DEPTH + 1):
        if not (level := [each for each in level if isinstance(each, dict | list)]):
            return False
        level = [i for each in level for i in (each.values() if isinstance(each, dict) else each)]
    return True


def has_half_a_character(text: str, value: Any) -> bool:
    """`value` is what the text stands for. No file can hold half of a surrogate pair."""
    if _SURROGATE.search(text):
        try:
            json.dumps(value, ensure_ascii=False, default=str).encode()
        except UnicodeEncodeError:
            return True
    return False


def parsed(text: str) -> Any:
    """Raises `BadJson`."""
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
    return value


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


def as_json(value: Any, depth: int = 0) -> Any:
    """Any value in JSON's types. What has none, such as a date or a third, becomes text."""
    if type(value) is int and value.bit_length() > _LONGEST_INT:
        return f"{Decimal(value):f}"
    if value is None or type(value) in (str, int, bool):
        return value
    if depth > 2 * MAX_DEPTH:  # A malformed answer may be anything, and even hold itself.
        return "…"
    if type(value) in (tuple, list):
        return [as_json(each, depth + 1) for each in value]
    if isinstance(value, Enum):
        return as_json(value.value, depth + 1)
    if (held := record_fields(value)) is not None:
        return {str(name): as_json(each, depth + 1) for name, each in held.items()}
    if (value := plain(value)) is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal | Fraction):
        with suppress(OverflowError, ValueError):
            double = float(value)
            if math.isfinite(double) and (isinstance(value, float) or as_printed(double) == value):
                return double
        if isinstance(value, Fraction):  # As a decimal, if it is one.
            with suppress(Inexact):
                return str(_EXACTLY.divide(value.numerator, value.denominator))
    elif isinstance(value, Set):
        return sorted(
            (as_json(each, depth + 1) for each in value),
            key=lambda v: (type(v) is str, v if type(v) is int else 0, str(v)),
        )
    elif isinstance(value, list | tuple | np.ndarray):
        return [as_json(each, depth + 1) for each in value]
    elif isinstance(value, datetime.datetime) and value.tzinfo:
        return value.isoformat()
    elif isinstance(value, datetime.timedelta):
        return iso_duration(value)
    return str(value)


def long_ints_as_text(value: Any) -> Any:
    """For a value in JSON's types, whose reader may have only doubles."""
    if type(value) is dict:
        return {key: long_ints_as_text(each) for key, each in value.items()}
    if type(value) is list:
        return list(map(long_ints_as_text, value))
    return str(value) if isinstance(value, int) and abs(value) > MAX_EXACT else value


def record_fields(value: Any) -> Mapping[Any, Any] | None:
    """Those of a record of any class."""
    if type(value) is dict or isinstance(value, Mapping):
        return value
    if isinstance(value, np.void) and value.dtype.names:
        return {name: value[name] for name in value.dtype.names}
    if is_keyed(value) and all(isinstance(key, str) for key in value.keys()):  # noqa: SIM118
        return dict(value)  # Such as a pandas row.
    if is_dataclass(value):
        return {each.name: getattr(value, each.name, None) for each in fields(value)}
    if hasattr(value, "model_extra"):
        return dict(value)
    return value._asdict() if hasattr(value, "_asdict") else None
