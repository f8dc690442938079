"""Any value as JSON, with no number rounded."""

from __future__ import annotations

import datetime
import json
import math
from collections.abc import Mapping, Set
from contextlib import suppress
from dataclasses import fields, is_dataclass
from decimal import Context, Decimal, Inexact
from enum import Enum
from fractions import Fraction
from typing import Any

import numpy as np

from reqlang.data.foreign import plain
from reqlang.data.json_text import MAX_DEPTH
from reqlang.data.tabular import is_keyed
from reqlang.language.floats import as_printed
from reqlang.language.types.times import iso_duration
from reqlang_grammar import MAX_DIGITS

MAX_EXACT = 2**53  # JavaScript rounds a longer whole number as it reads it.
_EXACTLY = Context(prec=2 * MAX_DIGITS, traps=[Inexact])
_LONGEST_INT = 14_000  # In bits. `json` neither writes nor reads more than 4,300 digits.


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


_ENCODER = json.JSONEncoder(ensure_ascii=False, default=str)


def dump_json(cell: object) -> str:
    """`json.dumps` would round a long number."""
    cell = sorted(cell) if isinstance(cell, frozenset) else cell
    if isinstance(cell, list | tuple | np.ndarray):
        return f"[{', '.join(map(dump_json, cell))}]"
    if isinstance(cell, dict):
        return "{" + ", ".join(f"{dump_json(k)}: {dump_json(v)}" for k, v in cell.items()) + "}"
    cell = plain(cell) if isinstance(cell, np.generic) else cell
    return str(cell) if isinstance(cell, Decimal) else _ENCODER.encode(cell)
