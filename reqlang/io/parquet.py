"""Parquet, a run of rows at a time, and only the columns that are asked for."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from reqlang.errors import DataError
from reqlang.io.options import ReadOptions
from reqlang.io.sources import Heading, Rows, shares
from reqlang.io.streams import Stream, cause_of

if TYPE_CHECKING:
    import polars as pl


@contextmanager
def _scanning(stream: Stream) -> Iterator[pl.LazyFrame]:
    import polars as pl

    try:
        yield pl.scan_parquet(stream.path, glob=False, hive_partitioning=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError, ValueError) as error:
        raise DataError(f"{stream.name}: cannot be read as Parquet: {cause_of(error)}") from None


@dataclass(frozen=True)
class Parquet:
    heading: Heading
    height: int

    def blocks(self, size: int) -> Iterator[ParquetBlock]:
        stream = self.heading.stream
        row_size = max(3 * len(self.heading.names), 16, stream.size // max(self.height, 1))
        for share in shares(stream.size, self.height, size // row_size + 1):
            yield ParquetBlock(stream, *share)


@dataclass(frozen=True)
class ParquetBlock:
    stream: Stream
    start: int
    stop: int
    size: int

    def load(self) -> Rows:
        return Rows(np.arange(self.start, self.stop) + 1, self._fetch)

    def _fetch(self, wanted: Iterable[int]) -> list[pl.Series]:
        import polars as pl

        with _scanning(self.stream) as frame:
            rows = frame.slice(self.start, self.stop - self.start)
            return rows.select(pl.nth(list(wanted))).collect().get_columns()


def open_parquet(stream: Stream, options: ReadOptions) -> Parquet:
    import polars as pl

    with _scanning(stream) as frame:
        names, height = frame.collect_schema().names(), frame.select(pl.len()).collect().item()
    return Parquet(Heading(stream, options, stream.name, names, "row"), height)
