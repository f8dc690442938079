"""Finds the records of delimited text, and counts their cells.

Polars silently pads a short row, accepts a long one, and does not take a lone CR for a line end.
So the bytes are checked here first, with bitmaps of 64 bytes to a word, as simdjson does.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np

from reqlang.data.columns import Array, Mask
from reqlang_solvers.lazy import cached_property

_LF, _CR, _QUOTE, _SPACE = b'\n\r" '
_CACHED = 1 << 19  # Bytes at a time, so that their comparisons stay in the cache.
_ONE, _LAST = np.uint64(1), np.uint64(63)


@dataclass(frozen=True)
class Patterns:
    """Quoting as people write it: spaces may surround quotes, and `5" pipe` needs none."""

    cell: re.Pattern[bytes]
    record: re.Pattern[bytes]
    records: re.Pattern[bytes]
    quoting: re.Pattern[bytes]


@cache
def patterns_for(separator: str) -> Patterns:
    """Possessive repeats keep the patterns linear in time, and constant in memory.

    A group that is repeated so must be atomic, as in `(?>...)*+`. Before Python 3.11.5, the match
    otherwise goes on from wherever the group's last, failed try stopped (CPython's gh-106052).
    """
    mark = re.escape(separator)
    pad = "" if separator == " " else " *+"
    quoted, rest = '"(?>[^"]++|"")*+"', rf"[^{mark}\r\n]*+"
    cell = f'(?:{pad}{quoted}{pad}|(?!{pad}"){rest})'
    record = rf"{cell}(?>{mark}{cell})*+(?:\r\n|\r|\n)"
    start = rf"(?<![^{mark}\r\n])"
    patterns = (
        f"{start}(?:{pad}({quoted}){pad}|({rest}))",
        record,
        f"(?>{record})*+",
        rf'{start}(?:{pad}({quoted}){pad}|([^{mark}\r\n"]++"{rest}))',
    )
    return Patterns(*(re.compile(pattern.encode()) for pattern in patterns))


def split_record(record: bytes, separator: str, most: int) -> list[bytes]:
    cells = islice(patterns_for(separator).cell.finditer(record.rstrip(b"\r\n")), most)
    return [cell[1][1:-1].replace(b'""', b'"') if cell[1] else cell[2] for cell in cells]


def requoted(data: bytes, separator: str) -> bytes:
    """The same cells on the same lines, in the strict quoting that Polars needs."""
    return patterns_for(separator).quoting.sub(
        lambda cell: cell[1] or b'"' + cell[2].replace(b'"', b'""') + b'"', data
    )


class CsvScan:
    """The records of some text that starts at the start of a record."""

    def __init__(self, data: bytes, separator: str) -> None:
        self._data, self._separator = data, separator
        self.text = np.frombuffer(data, dtype=np.uint8)
        self._quoted = _QUOTE in data

    def whole_records(self) -> int:
        """The length of the well-formed records at the start."""
        if not self.strict:
            match = patterns_for(self._separator).records.match(self._data)
            return match.end() if match else 0
        if not self._quoted:
            last = self._data.rfind(b"\n")
            return max(last, self._data.rfind(b"\r", last + 1)) + 1
        return int(self.ends[-1]) + 1 if len(self.ends) else 0

    @cached_property
    def strict(self) -> bool:
        """Whether quotes stand only round whole cells. A doubled one closes and opens again."""
        if not self._quoted:
            return True
        edges = self._quotes | self._marks | self._breaks | self._returns
        after_edge = _later(edges)
        after_edge[0] |= _ONE
        opening, closing = self._quotes & self._inside, self._quotes & ~self._inside
        return not ((opening & ~after_edge).any() or (closing & ~_earlier(edges)).any())

    @cached_property
    def ends(self) -> Array:
        """The last byte of each record."""
        ends = self._breaks & ~self._inside if self._quoted else self._breaks
        octets = np.flatnonzero(ends.view(np.uint8) != 0)  # Most are empty, and stay packed.
        bits = np.flatnonzero(
            np.unpackbits(ends.view(np.uint8)[octets], bitorder="little").view(bool)
        )
        places: Array = octets[bits >> 3] * 8 + (bits & 7)
        return places

    def lines_before(self, stop: int) -> int:
        words = self._breaks[: stop // 64 + 1]
        beyond = words[-1] >> np.uint64(stop % 64)
        return int(np.bitwise_count(words).sum()) - int(beyond).bit_count()

    def lines(self) -> Array:
        """Where each record starts, counting from 0."""
        if not self._quoted:
            return np.arange(len(self.ends))
        return np.append(0, _before(self._breaks, self.ends[:-1]) + 1)

    def widths(self) -> Array:
        """The number of cells in each record."""
        marks = self._marks & ~self._inside if self._quoted else self._marks
        return np.diff(_before(marks, self.ends), prepend=0) + 1

    def quoted_rows(self, width: int) -> Array:
        """The records over several lines that would be whole rows, but for their quotes."""
        if not self._quoted or width == 1 or not (self._breaks & self._inside).any():
            return np.arange(0)
        lines = np.diff(_before(self._breaks, self.ends) + 1, prepend=0)
        marks = np.diff(_before(self._marks, self.ends), prepend=0)
        return np.flatnonzero(
            (lines > 1) & (marks >= lines * (width - 1)) & (marks < lines * width)
        )

    def filled(self) -> Mask:
        """The records with more than spaces in some cell."""
        first = self.text[np.append(0, self.ends[:-1] + 1)]
        plainly: Mask = (first > _SPACE) & (first != _QUOTE) & (first != ord(self._separator))
        if plainly.all():
            return plainly
        syntax = self._marks
        if self._quoted:
            doubled = self._inside & _later(self._quotes & ~self._inside)
            syntax = syntax & ~self._inside | self._quotes & ~doubled
        return np.diff(_before(_bits(self.text > _SPACE) & ~syntax, self.ends), prepend=0) > 0

    def record(self, at: int) -> bytes:
        return self._data[self.ends[at - 1] + 1 if at else 0 : self.ends[at] + 1]

    def only(self, kept: Mask) -> bytes:
        """The text of some records, each ending in LF or CRLF."""
        text = self.text
        if _CR in self._data and (text[self.ends] == _CR).any():
            text = text.copy()
            text[self.ends] = _LF
        if not kept.all():
            text = text[np.repeat(kept, np.diff(self.ends, prepend=-1))]
        return self._data if text is self.text else text.tobytes()

    def _find(self, byte: int) -> Array:
        """One bit for each byte of the text, which is set where it is this byte."""
        words = np.zeros(len(self.text) // 64 + 1, dtype="<u8")
        for start in range(0, len(self.text), _CACHED) if byte in self._data else ():
            packed = np.packbits(self.text[start : start + _CACHED] == byte, bitorder="little")
            words.view(np.uint8)[start // 8 : start // 8 + len(packed)] = packed
        return words

    @cached_property
    def _quotes(self) -> Array:
        return self._find(_QUOTE)

    @cached_property
    def _marks(self) -> Array:
        return self._find(ord(self._separator))

    @cached_property
    def _returns(self) -> Array:
        return self._find(_CR)

    @cached_property
    def _breaks(self) -> Array:
        feeds = self._find(_LF)
        return feeds | self._returns & ~_earlier(feeds) if _CR in self._data else feeds

    @cached_property
    def _inside(self) -> Array:
        """The bytes with an odd number of quotes up to and including them."""
        odd = self._quotes.copy()
        for shift in (1, 2, 4, 8, 16, 32):
            odd ^= odd << np.uint64(shift)
        carried = np.bitwise_xor.accumulate(odd >> _LAST)
        odd[1:] ^= -carried[:-1]
        return odd


def _bits(mask: Mask) -> Array:
    words = np.zeros(len(mask) // 64 + 1, dtype="<u8")
    packed = np.packbits(mask, bitorder="little")
    words.view(np.uint8)[: len(packed)] = packed
    return words


def _later(words: Array) -> Array:
    """The bitmap, moved one byte towards the end of the text."""
    moved: Array = words << _ONE
    moved[1:] |= words[:-1] >> _LAST
    return moved


def _earlier(words: Array) -> Array:
    """The bitmap, moved one byte towards the start of the text."""
    moved: Array = words >> _ONE
    moved[:-1] |= words[1:] << _LAST
    return moved


def _before(words: Array, offsets: Array) -> Array:
    """How many bits are set before each offset."""
    totals = np.cumsum(np.bitwise_count(words), dtype=np.int64)
    at = offsets >> 6
    counts: Array = totals[at] - np.bitwise_count(words[at] >> (offsets & 63).view(np.uint64))
    return counts
