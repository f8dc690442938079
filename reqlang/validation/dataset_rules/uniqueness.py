"""`unique`, in eight bytes for each row: only keys whose hashes repeat are kept and compared."""

from __future__ import annotations

import numpy as np

from reqlang.data import forks
from reqlang.data.columns import Array, Column, Mask, Texts
from reqlang.evaluate import distinct
from reqlang.evaluate.columns import Frame
from reqlang.evaluate.hashing import ABSENT, GOLDEN_RATIO, Groups
from reqlang.language.types import BOOL, INT, TEXT, Storage
from reqlang.validation.dataset_rules.plan import UniqueKey
from reqlang.validation.dataset_rules.summaries import compacted, grouped, stacked

_BLOCK = 2**16


class DuplicateFinder:
    """Call `hash` for each part, and then `compare` for each part if there are `collisions`."""

    def __init__(self, key: UniqueKey, size: int) -> None:
        self._key = key
        self._hashes = np.zeros(size, dtype=np.uint64)
        self._known = np.ones(size, dtype=bool)
        self._collisions: Mask | None = None
        self._found: list[list[Column]] = []

    def hash(self, frame: Frame, rows: slice) -> None:
        hashes = self._hashes[rows]
        for node in self._key.keys:
            column = frame.in_each_row(node)
            hashes *= GOLDEN_RATIO
            hashes += _hashes(column)
            if column.known is not None:
                self._known[rows] &= column.known

    def collisions(self) -> Mask:
        """The rows whose hash is also another's."""
        if self._collisions is None:
            ordered = self._hashes[self._known]
            ordered.sort()
            repeated = ordered[1:][ordered[1:] == ordered[:-1]]
            self._collisions = np.zeros(len(self._known), dtype=bool)
            if len(repeated):
                table = Groups([Column(INT, repeated.view(np.int64))], np.arange(len(repeated)))
                for start in range(0, len(self._known), _BLOCK):
                    rows = slice(start, start + _BLOCK)
                    found = table.find([Column(INT, self._hashes[rows].view(np.int64))])
                    self._collisions[rows] = self._known[rows] & (found != ABSENT)
            self._hashes = repeated[:0].copy()
        return self._collisions

    def compare(self, frame: Frame, rows: slice) -> None:
        chosen = frame.bind({}, np.flatnonzero(self.collisions()[rows]))
        self._found.append([compacted(chosen.in_each_row(node)) for node in self._key.keys])

    def is_unique(self) -> Column:
        unique, rows = np.ones(len(self._known), dtype=bool), np.flatnonzero(self.collisions())
        if len(rows):
            order, lengths = grouped(
                [
                    stacked(node.type, [part[at] for part in self._found])
                    for at, node in enumerate(self._key.keys)
                ]
            )
            unique[rows[order]] = np.repeat(lengths == 1, lengths)
        return Column(BOOL, unique & self._known, None if self._known.all() else self._known)


def _hashes(column: Column) -> Array:
    """The same for equal values, in whichever form a part holds them."""
    values = column.values
    if isinstance(values, Texts):
        return _text_hashes(values)
    assert isinstance(values, np.ndarray)
    if column.type.storage is Storage.NUMBER and not column.type.extent.whole:
        bounded = np.clip(values, -1e300, 1e300) if values.dtype == object else values
        hashes: Array = (np.clip(bounded.astype(np.float64), -1e299, 1e299) + 0.0).view(np.uint64)
        hashes ^= hashes >> np.uint64(32)
        return hashes
    return np.asarray(values % 2**64 if values.dtype == object else values).astype(np.uint64)


def _text_hashes(texts: Texts) -> Array:
    forks.require_polars("A key of text")
    import polars as pl

    if (series := texts.series()) is not None:
        return series.cast(pl.Binary).hash().to_numpy()
    codes, used = distinct.coded(Column(TEXT, texts))
    encoded = [string.encode(errors="surrogatepass") for string in used]
    return pl.Series(encoded, dtype=pl.Binary).hash().to_numpy().take(codes)
