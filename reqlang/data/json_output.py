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
from reqlang.language.types.times import iso_duration
from reqlang_grammar import MAX_DIGITS
from reqlang_solvers.doubles import as_printed

MAX_EXACT = 2**53  # JavaScript rounds a longer whole number as it reads it.
_EXACTLY = Context(prec=2 * MAX_DIGITS, traps=[Inexact])
_LARGEST_INT = 2**14_000 - 1  # `json` neither writes nor reads more than 4,300 digits.


def as_json(value: Any, largest: int = _LARGEST_INT, depth: int = 0) -> Any:
    """Any value in JSON's types. What has none, such as a date or a third, becomes text.

    So does a whole number beyond ±`largest`. Pass `MAX_EXACT` for a reader that has only doubles.
    """
    if type(value) is int:
        return value if abs(value) <= largest else f"{Decimal(value):f}"
    if value is None or type(value) in (str, bool):
        return value
    if depth > 2 * MAX_DEPTH:  # A malformed answer may be anything, and even hold itself.
        return "…"
    if type(value) not in (tuple, list):
        if isinstance(value, Enum):
            return as_json(value.value, largest, depth + 1)
        if (held := record_fields(value)) is not None:
            return {str(name): as_json(each, largest, depth + 1) for name, each in held.items()}
        if isinstance(value := plain(value), Set):
            value = sorted((as_json(each, depth=depth + 1) for each in value), key=_numbers_first)
        elif value is None or isinstance(value, str | int):
            return as_json(value, largest)
        elif not isinstance(value, list | tuple | np.ndarray):
            return _scalar_as_json(value)
    return [as_json(each, largest, depth + 1) for each in value]


def _numbers_first(member: object) -> tuple[bool, int, str]:
    return type(member) is str, member if type(member) is int else 0, str(member)


def _scalar_as_json(value: object) -> float | str:
    if isinstance(value, float | Decimal | Fraction):
        with suppress(OverflowError, ValueError):
            double = float(value)
            if math.isfinite(double) and (isinstance(value, float) or as_printed(double) == value):
                return double
    if isinstance(value, Fraction):  # As a decimal, if it is one.
        with suppress(Inexact):
            return str(_EXACTLY.divide(value.numerator, value.denominator))
    if isinstance(value, datetime.datetime) and value.tzinfo:
        return value.isoformat()
    return iso_duration(value) if isinstance(value, datetime.timedelta) else str(value)


def record_fields(value: Any) -> Mapping[Any, Any] | None:
    """The fields of a record of any class, or `None` if it is no record."""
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
    """A cell as JSON text. Unlike `json.dumps`, it writes a `Decimal` as a number."""
    cell = sorted(cell) if isinstance(cell, frozenset) else cell
    if isinstance(cell, list | tuple | np.ndarray):
        return f"[{', '.join(map(dump_json, cell))}]"
    if isinstance(cell, dict):
        return "{" + ", ".join(f"{dump_json(k)}: {dump_json(v)}" for k, v in cell.items()) + "}"
    cell = plain(cell) if isinstance(cell, np.generic) else cell
    return str(cell) if isinstance(cell, Decimal) else _ENCODER.encode(cell)
