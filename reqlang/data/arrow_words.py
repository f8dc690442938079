"""Arrow text, which is also pandas', becomes enum codes without hashing any cell.

Each cell's member is guessed from its length and at most one byte. The guess is right for a whole
block if the guessed members, laid end to end, are the block's bytes.
"""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from reqlang.data.columns import Array

_FEW_MEMBERS = 16
_BLOCK = 1 << 18
_PHRASES = 8192  # Several rows are written out at a time, from a table of at most this many runs.


@dataclass(frozen=True, eq=False)
class _Guide:
    words: list[bytes]
    tells: dict[int, int]  # For a code with an earlier one's length, a byte that sets it apart.
    run: int
    phrases: Any

    def guess(self, offsets: Array, data: Array) -> Array | None:
        """`None` if some cell has no member's length."""
        lengths = np.diff(offsets.astype(np.uint8))
        codes = np.zeros(len(lengths), dtype=np.uint8)
        fitting = 0
        for code, word in enumerate(self.words):
            hit = lengths == len(word)
            if code in self.tells:
                at = self.tells[code]
                hit &= data[at:].take(offsets[:-1], mode="clip") == word[at]
            else:
                fitting += int(np.count_nonzero(hit))
            if code:
                np.maximum(codes, hit.view(np.uint8) * np.uint8(code), out=codes)
        return codes if fitting == len(lengths) else None

    def spells(self, codes: Array, data: Array) -> bool:
        """Whether these members make up the bytes. Equal totals rule out a length that wrapped."""
        whole = len(codes) - len(codes) % self.run
        phrase, base = codes[:whole], len(self.words)
        for _ in range(self.run.bit_length() - 1):  # Each turn makes one number of two neighbours.
            pairs = phrase.astype(np.uint8, copy=False).view("<u2")
            phrase, base = (pairs & 255) * np.uint16(base) + (pairs >> 8), base * base
        offsets, written = _buffers(self.phrases.take(phrase))
        size = int(offsets[-1])
        tail = b"".join(self.words[code] for code in codes[whole:])
        if size + len(tail) != len(data) or data[size:].tobytes() != tail:
            return False
        import pyarrow as pa

        return bool(pa.py_buffer(written[:size]).equals(pa.py_buffer(data[:size])))


def match_members(columns: Sequence[tuple[Any, Sequence[str]]]) -> list[Array | None]:
    """Each Arrow column's codes, or `None` unless every cell is exactly one of a few members."""
    if len(columns) < 2:
        return [_match(*column) for column in columns]
    import pyarrow as pa

    with ThreadPoolExecutor(min(len(columns), pa.cpu_count())) as pool:
        return list(pool.map(lambda column: _match(*column), columns))


def _match(column: Any, members: Sequence[str]) -> Array | None:
    import pyarrow as pa

    guide = _guide(tuple(members)) if 1 < len(members) <= _FEW_MEMBERS else None
    if guide is None or column.null_count or pa.types.is_string_view(column.type):
        return None
    parts = []
    for chunk in getattr(column, "chunks", [column]):
        for start in range(0, len(chunk), _BLOCK):
            offsets, data = _buffers(chunk.slice(start, _BLOCK))
            codes = (
                guide.guess(offsets, data)
                if len(data) > max(guide.tells.values(), default=0)
                else None
            )
            if codes is None or not guide.spells(codes, data[offsets[0] : offsets[-1]]):
                return None
            parts.append(codes)
    return np.concatenate(parts)


def _buffers(array: Any) -> tuple[Array, Array]:
    import pyarrow as pa

    _, offsets, data = array.buffers()
    dtype = np.int64 if pa.types.is_large_string(array.type) else np.int32
    ends = np.frombuffer(offsets, dtype, array.offset + len(array) + 1)[array.offset :]
    return ends, np.frombuffer(data or b"", np.uint8)


@lru_cache(maxsize=256)
def _guide(members: tuple[str, ...]) -> _Guide | None:
    import pyarrow as pa

    words = [member.encode(errors="surrogatepass") for member in members]
    tells = {}
    for code, word in enumerate(words):
        twins = [other for other in words[:code] if len(other) == len(word)]
        telling = [at for at, byte in enumerate(word) if all(byte != t[at] for t in twins)]
        if len(word) > 255 or (twins and not telling):
            return None
        if twins:
            tells[code] = telling[0]
    run = next(run for run in (8, 4, 2) if len(words) ** run <= _PHRASES)
    phrases = [b"".join(phrase) for phrase in itertools.product(words, repeat=run)]
    return _Guide(words, tells, run, pa.array(phrases, pa.binary()))
