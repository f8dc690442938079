"""The functions of text over columns that Polars holds, with the answers of `language/text.py`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import TYPE_CHECKING

import numpy as np

from reqlang.data.codes import redo_beyond_latin
from reqlang.data.columns import Array, Column, Ragged, Texts
from reqlang.evaluate import distinct
from reqlang.evaluate.patterns import literal, translate
from reqlang.language import text
from reqlang.language.functions import Function
from reqlang.language.types import TEXT, Type

if TYPE_CHECKING:
    import polars as pl

_LONGEST = 2**31  # Polars takes positions of fixed width.


def apply(function: Function, arguments: Sequence[Column], kind: Type) -> Column:
    """By Polars where only the first argument varies, and otherwise by the definition."""
    subject, *others = arguments
    assert isinstance(subject.values, Texts)
    if all(map(_is_one_plain_value, others)) and (series := subject.values.series()) is not None:
        results = FORMS[function](series, *(other[0] for other in others))
        if results is not None:
            return Column(kind, _values(results), subject.known)
    return distinct.apply(function.apply, arguments, kind)


def _is_one_plain_value(column: Column) -> bool:
    if len(column) != 1 or (value := column[0]) is None:
        return False
    if isinstance(value, str):  # Polars cannot hold half a character.
        return bool(value) and not any("\ud800" <= character <= "\udfff" for character in value)
    return bool(0 <= value < _LONGEST)


def _values(results: pl.Series) -> Array | Texts | Ragged:
    import polars as pl

    if results.dtype == pl.Boolean:
        return results.to_numpy()
    if results.dtype == pl.String:
        return Texts.of_series(results)
    lengths = results.list.len().to_numpy().astype(np.int64)
    items = Texts.of_series(results.explode(empty_as_null=False))
    # Polars splits the empty text into one empty part, where the language has none.
    starts = np.cumsum(lengths) - lengths
    empty = (lengths == 1) & (results.list.first() == "").to_numpy()
    return Ragged(starts, lengths * ~empty, Column(TEXT, items))


@cache
def _whitespace() -> str:
    """Python's, which has four control characters more than Polars'."""
    return "".join(filter(str.isspace, map(chr, range(0x10000))))


def _search(series: pl.Series, pattern: str) -> pl.Series | None:
    import polars as pl

    try:
        return series.str.contains(pattern)
    except pl.exceptions.ComputeError:  # Its limits on size and depth are not RE2's.
        return None


def _matches(series: pl.Series, pattern: str) -> pl.Series | None:
    if (translated := translate(pattern)) is None:
        return None
    results = _search(series, translated.pattern)
    if results is None or not translated.reads_unicode_tables:
        return results
    return redo_beyond_latin(series, results, lambda one: text.MATCHES.apply(one, pattern))


def _contains_word(series: pl.Series, word: str) -> pl.Series | None:
    edge = r"[^\pL\pN\pM]"
    results = _search(series, f"(?:^|{edge}){literal(word)}(?:{edge}|$)")
    if results is None:
        return None
    return redo_beyond_latin(series, results, lambda one: text.CONTAINS_WORD.apply(one, word))


def _recased(function: Function, method: str, series: pl.Series) -> pl.Series:
    return redo_beyond_latin(series, getattr(series.str, method)(), function.apply)


# Each takes the texts and the other arguments' values. `None` leaves it to the definition.
FORMS: dict[Function, Callable[..., pl.Series | None]] = {
    text.LOWER: partial(_recased, text.LOWER, "to_lowercase"),
    text.UPPER: partial(_recased, text.UPPER, "to_uppercase"),
    text.TRIM: lambda series: series.str.strip_chars(_whitespace()),
    text.SUBSTRING: lambda series, start, length: series.str.slice(start, length),
    text.SPLIT: lambda series, separator: series.str.split(separator),
    text.MATCHES: _matches,
    text.CONTAINS: lambda series, part: series.str.contains(part, literal=True),
    text.CONTAINS_WORD: _contains_word,
    text.STARTS_WITH: lambda series, part: series.str.starts_with(part),
    text.ENDS_WITH: lambda series, part: series.str.ends_with(part),
}
