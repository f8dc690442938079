"""The text of a file's cells, as values of the declared type.

Text that spells no such value stays text, which the type then refuses in its own words.
"""

from __future__ import annotations

import json
import re
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from typing import TYPE_CHECKING

import numpy as np

from reqlang.data.adapters import from_list
from reqlang.data.cells import Cells, Coded, Packed, Patched, Strings, not_null
from reqlang.data.values import BadValue
from reqlang.data.wording import quoted
from reqlang.data.words import has_words
from reqlang.language.types import (
    BoolType,
    Labels,
    NumberType,
    SeqType,
    SetType,
    TextType,
    Type,
)

if TYPE_CHECKING:
    import polars as pl

_NUMBER = re.compile(
    r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|nan|inf|infinity)", re.I | re.A
)
_MIDNIGHT = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]00:00(:00(\.0+)?)?")
_TRUTHS = {"true": True, "false": False, "1": True, "0": False, "1.0": True, "0.0": False}


def parse_cell(text: str, kind: Type) -> object:
    """One cell, as a Python value for `values.reader`."""
    if isinstance(kind, TextType) or has_words(kind):
        return text
    if not text:
        return None
    if isinstance(kind, BoolType):
        return _TRUTHS.get(text.lower(), text)
    if isinstance(kind, SetType | SeqType):
        return _parse_list(text, kind.item)
    if isinstance(kind, NumberType) or (isinstance(kind, Labels) and kind.numeric):
        if _NUMBER.fullmatch(text):
            with suppress(InvalidOperation):
                return float(text) if _is_real(kind) else Decimal(text)
        return text
    return midnight[1] if (midnight := _MIDNIGHT.fullmatch(text)) else text


def _is_real(kind: Type) -> bool:
    return isinstance(kind, NumberType) and not kind.whole


def _parse_list(text: str, item: Type) -> object:
    with suppress(ValueError, RecursionError, InvalidOperation):
        real = _is_real(item)
        items = json.loads(text, parse_int=float) if real else json.loads(text, parse_float=Decimal)
        if isinstance(items, list):
            return items
    return BadValue(f'expected a JSON list, such as [1, 2] or ["a"], got {quoted(text)}')


def parse_column(series: pl.Series, kind: Type) -> Cells:
    """What `parse_cell` gives for each cell."""
    import polars as pl

    if isinstance(kind, TextType) or has_words(kind):
        return Strings(series)
    if not isinstance(kind, NumberType):
        return _parse_distinct(series, kind)
    numbers = series.cast(pl.Int64 if kind.whole else pl.Float64, strict=False)
    if kind.whole and numbers.null_count() > series.null_count():
        numbers = series.str.replace(r"\.0*$", "").cast(pl.Int64, strict=False)
    base = Packed(numbers.fill_null(0).to_numpy(), not_null(numbers))
    if numbers.null_count() == series.null_count():
        return base
    odd = numbers.is_null() & series.is_not_null()
    return Patched(base, np.flatnonzero(odd.to_numpy()), _parse_distinct(series.filter(odd), kind))


def _parse_distinct(series: pl.Series, kind: Type) -> Coded:
    coded = Strings(series).coded()
    assert isinstance(coded.distinct, list)
    parsed = [parse_cell(str(text), kind) for text in coded.distinct]
    return Coded(coded.codes, from_list(parsed), coded.present)
