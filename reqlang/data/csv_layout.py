"""Where a CSV file's records are, and whether it is clean.

Polars pads a short row, reads CR-only lines as no rows and detects no separator, all in silence.
So the bytes are checked here first, which also gives each record its line.
"""

from __future__ import annotations

import codecs
import re
from dataclasses import dataclass

import numpy as np

from reqlang.data.columns import Array, Mask
from reqlang.data.wording import counted

_LF, _CR, _QUOTE, _COMMA = b'\n\r",'
_SEPARATORS = {b";": "semicolons", b"\t": "tabs", b"|": "vertical bars"}
_SIGNATURES = {
    codecs.BOM_UTF16_LE: "UTF-16 text",
    codecs.BOM_UTF16_BE: "UTF-16 text",
    b"\x1f\x8b": "compressed with gzip",
    b"PK\x03\x04": "a workbook or a zip archive",
}
_BLOCK = 1 << 22


class Unclean(Exception):
    def __init__(self, data: bytes, offset: int, cause: str) -> None:
        super().__init__(cause)
        self.line = data.count(b"\n", 0, offset) + 1


@dataclass(frozen=True, eq=False)
class Layout:
    """Of the records in `data[start:stop]`, the header first."""

    start: int
    stop: int
    width: int
    kept: Mask  # Not a blank line.
    lines: Array  # Where each kept record starts.


def survey(data: bytes) -> Layout:
    """Check data that has no BOM. Raises `Unclean`."""
    _check_encoding(data)
    first = re.search(rb"[^\r\n]+", data)
    if first is None:
        raise Unclean(data, 0, "the file is empty; expected a header that names the columns")
    _check_separator(data, first)
    text = np.frombuffer(data, dtype=np.uint8)
    quotes = _find(data, _QUOTE)
    _check_quotes(data, text, quotes)
    returns = _outside(_find(data, _CR), quotes)
    if len(lone := returns[text.take(returns + 1, mode="clip") != _LF]):
        cause = "a line ends in CR alone; save the file with LF or CRLF line endings"
        raise Unclean(data, int(lone[0]), cause)

    breaks = _find(data, _LF)
    ends = np.append(_outside(breaks, quotes), len(data))
    starts = np.append(0, ends[:-1] + 1)
    kept = ends - starts > (text[ends - 1] == _CR)
    filled = np.flatnonzero(kept)
    span = slice(filled[0], filled[-1] + 1)
    starts, ends, kept = starts[span], ends[span], kept[span]
    widths = np.diff(_commas_before(text, ends, quotes), prepend=0) + 1
    width = int(widths[0])
    if width == 1:
        kept[:] = True  # This is how an empty cell looks when there is one column.
    if len(ragged := np.flatnonzero(kept & (widths != width))):
        count = int(widths[ragged[0]])
        fix = "put a cell that holds a comma in quotes" if count > width else "add the empty cells"
        cause = f"the row has {counted(count, 'cell')}, but the header has {width:,}; {fix}"
        raise Unclean(data, int(starts[ragged[0]]), cause)
    lines = np.searchsorted(breaks, starts[kept]) + 1
    return Layout(int(starts[0]), int(ends[-1]) + 1, width, kept, lines)


def _check_encoding(data: bytes) -> None:
    advice = "save it as CSV in UTF-8"
    for signature, what in _SIGNATURES.items():
        if data.startswith(signature):
            raise Unclean(data, 0, f"the file is {what}; {advice}")
    if (offset := data.find(0)) >= 0:
        raise Unclean(data, offset, f"a zero byte shows that this is not UTF-8 text; {advice}")
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        cause = f"the byte 0x{data[error.start]:02X} is not UTF-8; {advice}"
        raise Unclean(data, error.start, cause) from None


def _check_separator(data: bytes, header: re.Match[bytes]) -> None:
    bare = b"".join(header[0].split(b'"')[::2])
    for separator, name in _SEPARATORS.items():
        if separator in bare and b"," not in bare:
            cause = f"the columns are separated by {name}; save the file with commas"
            raise Unclean(data, header.start(), cause)


def _check_quotes(data: bytes, text: Array, quotes: Array) -> None:
    """A doubled quote counts as a closing one and an opening one."""
    opening, closing = quotes[::2], quotes[1::2]
    before = text.take(opening - 1, mode="clip")
    after = text.take(closing + 1, mode="clip")
    stray = np.concatenate(
        [
            opening[~np.isin(before, [_COMMA, _LF, _CR, _QUOTE])][:1],
            opening[: len(closing)][~np.isin(after, [_COMMA, _LF, _CR, _QUOTE])][:1],
        ]
    )
    if len(stray):
        cause = 'a quote stands inside a cell; put the whole cell in quotes, and write " as ""'
        raise Unclean(data, int(stray.min()), cause)
    if len(opening) > len(closing):
        raise Unclean(data, int(opening[-1]), "a quote opens here and is never closed")


def _find(data: bytes, byte: int) -> Array:
    if byte not in data:
        return np.zeros(0, dtype=np.intp)
    return np.flatnonzero(np.frombuffer(data, dtype=np.uint8) == byte)


def _outside(offsets: Array, quotes: Array) -> Array:
    return offsets[np.searchsorted(quotes, offsets) % 2 == 0] if len(quotes) else offsets


def _commas_before(text: Array, offsets: Array, quotes: Array) -> Array:
    """How many separators precede each offset. By blocks, as their positions would fill memory."""
    counts = np.zeros(len(offsets), dtype=np.int64)
    total = 0
    for start in range(0, len(text) + 1, _BLOCK):
        commas = _outside(np.flatnonzero(text[start : start + _BLOCK] == _COMMA) + start, quotes)
        inside = slice(*np.searchsorted(offsets, [start, start + _BLOCK]))
        counts[inside] = total + np.searchsorted(commas, offsets[inside])
        total += len(commas)
    return counts
