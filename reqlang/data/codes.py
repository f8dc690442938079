"""Dictionary encoding of text: the distinct strings, and each row's position among them.

This takes most of the time of reading a frame, so it is left to the frame's own library.
A long column of keys or prose would gain nothing from codes, so it stays in Polars.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from reqlang.data import forks
from reqlang.data.cells import Coded, Strings, listed_cells, not_null
from reqlang.data.columns import FEW_TEXTS, Array, Mask, Texts
from reqlang.data.foreign import is_a
from reqlang_grammar import compose

if TYPE_CHECKING:
    import polars as pl

T = TypeVar("T", bound=Hashable)

_MANY_ROWS = 4096
_SAMPLE = 1024
_FEW_MEMBERS = 16
_FEW_SAME_LENGTH = 2  # Each member with the length of an earlier one costs a comparison.


def encode(values: Sequence[T]) -> tuple[Array, list[T]]:
    """The codes of Python values, and the distinct values in the order of their first rows."""
    index = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return np.fromiter(map(index.__getitem__, values), np.int64, len(values)), list(index)


def encode_strings(strings: Strings, members: Sequence[Any] = ()) -> Coded:
    """Encode a column whose strings are likely to be `members`, which then get the first codes.

    If no row has another string, `distinct` may be `members` itself, and needs no further reading.
    """
    column = strings.column
    # Neither library can hold a lone surrogate, which Python's strings can.
    if len(members) > len(column) or not all(map(str.isprintable, members)):
        members = ()
    by_library = _from_polars if is_a(column, "polars", "Series") else _from_arrow
    codes, others, present = by_library(column, members)
    return Coded(codes, [*members, *others] if others else members, present)


def varied_texts(strings: Strings) -> tuple[Texts, Mask | None] | None:
    """The texts and the rows that have one, if the column is long and its cells mostly differ."""
    column = strings.column
    if len(column) < _MANY_ROWS:
        return None
    middle = len(column) // 2
    sample = listed_cells(Strings(column[middle : middle + _SAMPLE]))
    if 2 * len(set(sample)) <= len(sample) - sample.count(None) or not forks.polars_can_query():
        return None
    import polars as pl

    series = pl.Series(column).rechunk()
    filled = series.fill_null("")
    return Texts.of_series(redo_beyond_latin(filled, filled, compose)), not_null(series)


def redo_beyond_latin(
    texts: pl.Series, results: pl.Series, function: Callable[[str], object]
) -> pl.Series:
    """`results`, computed again by `function` for each text that has a character past U+017F.

    Up to there all text is in NFC, and all versions of Unicode agree on case and category.
    """
    import polars as pl

    rows = (texts.str.len_bytes() != texts.str.len_chars()).arg_true()
    rows = rows.filter(texts.gather(rows).str.contains(r"[^\x00-\x{17f}]"))
    if not len(rows):
        return results
    codes, distinct = encode(texts.gather(rows).to_list())
    redone = pl.Series(list(map(function, distinct)), dtype=results.dtype)
    return results.clone().scatter(rows, redone.gather(codes))


def series_codes(series: pl.Series) -> Array:
    """The codes that `encode` would give."""
    import polars as pl

    numbered = series.to_frame("text").with_row_index("row")
    rows = numbered.select(pl.col("row").first().over("text")).to_series().to_numpy()
    codes: Array = (np.cumsum(rows == np.arange(len(rows))) - 1).take(rows)
    return codes


def _from_arrow(column: Any, members: Sequence[str]) -> tuple[Array, list[str], Mask | None]:
    import pyarrow as pa

    column = pa.chunked_array([column]) if isinstance(column, pa.Array) else column
    # Codes follow the order of first rows, so the members go first.
    chunks = [pa.array(members, pa.large_string()), *column.cast(pa.large_string()).chunks]
    encoded = pa.chunked_array(chunks).dictionary_encode()
    dictionary = encoded.chunks[-1].dictionary
    rows = pa.chunked_array([chunk.indices for chunk in encoded.chunks]).slice(len(members))
    present = rows.is_valid().to_numpy() if rows.null_count else None
    codes = (rows if present is None else rows.fill_null(0)).to_numpy()
    codes = codes.astype(np.uint8) if len(dictionary) <= 256 else codes
    return codes, dictionary.slice(len(members)).to_pylist(), present


def _from_polars(column: pl.Series, members: Sequence[str]) -> tuple[Array, list[str], Mask | None]:
    import polars as pl

    present = not_null(column)
    if len(column) <= FEW_TEXTS:
        codes, texts = encode([*members, *column.drop_nulls().to_list()])
        placed = np.zeros(len(column), dtype=codes.dtype)
        placed[slice(None) if present is None else present] = codes[len(members) :]
        return placed, texts[len(members) :], present
    if not members:
        distinct = column.drop_nulls().unique(maintain_order=True)
        return _filled(column.cast(pl.Enum(distinct)).to_physical()), distinct.to_list(), present
    codes, found = _match(column, members)
    non_members = found.not_().fill_null(False) & column.is_not_null()
    if not non_members.any():
        return codes if present is None else codes * present, [], present
    later, others, _ = _from_polars(column.filter(non_members), ())
    codes = codes.astype(np.intp)
    codes[non_members.to_numpy()] = later.astype(np.intp) + len(members)
    return codes if present is None else codes * present, others, present


def _match(column: pl.Series, members: Sequence[str]) -> tuple[Array, pl.Series]:
    """The codes of the rows that are members, and which rows those are.

    A cast to `Enum` hashes every cell. Where nearly all members differ in length, it is faster to
    ask only whether a cell is a member, and to tell which one by its length.
    """
    import polars as pl

    lengths = [len(member.encode()) % 256 for member in members[:_FEW_MEMBERS]]
    same_length = [code for code, length in enumerate(lengths) if length in lengths[:code]]
    if len(members) > _FEW_MEMBERS or len(same_length) > _FEW_SAME_LENGTH:
        physical = column.cast(pl.Enum(members), strict=False).to_physical()
        return _filled(physical), physical.is_not_null()
    cell = pl.first()
    answers = column.to_frame().select(
        found=(cell == members[0]) | (cell == members[-1])
        if len(members) < 3
        else cell.is_in(members),
        length=cell.str.len_bytes().cast(pl.UInt8, wrap_numerical=True),
        **{str(code): cell == members[code] for code in same_length},
    )
    seen, codes = _filled(answers["length"]), np.zeros(len(column), dtype=np.uint8)
    for code in range(1, len(members)):  # Of members of one length, the later ones win.
        hit = _filled(answers[str(code)]) if code in same_length else seen == lengths[code]
        np.maximum(codes, hit.view(np.uint8) * np.uint8(code), out=codes)
    return codes, answers["found"]


def _filled(series: pl.Series) -> Array:
    return (series.fill_null(strategy="zero") if series.null_count() else series).to_numpy()
