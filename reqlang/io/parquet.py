"""Parquet, a run of rows at a time, and only the columns that are asked for.

Polars reads a column where it keeps the values, since it is the faster and can start at any row.
PyArrow reads the footer and the other columns. A type that Polars lacks travels in a frame as an
extension type, from which `write_restored` and the CSV writer get it back.
"""

from __future__ import annotations

import base64
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO
from zoneinfo import ZoneInfo

import numpy as np

from reqlang.data.tabular import stored_index
from reqlang.errors import DataError
from reqlang.io.options import ReadOptions
from reqlang.io.sources import FileInfo, RawRows
from reqlang.io.streams import Stream
from reqlang.language.types import Type
from reqlang.wording import cause_of

if TYPE_CHECKING:
    import polars as pl

PARQUET_SUFFIXES = (".parquet", ".pq")
CARRIED = "reqlang.arrow"
_NAME, _METADATA = b"ARROW:extension:name", b"ARROW:extension:metadata"
_BATCH = 1 << 14
_NANOSECOND_RANGE = 2**63 // 1000  # In microseconds: the years 1677 to 2262.


@contextmanager
def _reading(stream: Stream) -> Iterator[None]:
    import polars as pl
    import pyarrow as pa

    damage = pl.exceptions.PolarsError, pl.exceptions.PanicException, pa.ArrowException
    try:
        yield
    except (*damage, OSError, ValueError) as error:
        raise DataError(f"{stream.name}: cannot be read as Parquet: {cause_of(error)}") from None


@dataclass(frozen=True)
class Parquet:
    info: FileInfo
    height: int
    by_arrow: frozenset[int] = frozenset()
    int96: frozenset[int] = frozenset()
    intervals: frozenset[int] = frozenset()
    # pandas stores an index of evenly spaced numbers only in the footer. It is the last column.
    index: range | None = field(default=None, hash=False)

    def blocks(self, size: int) -> Iterator[ParquetBlock]:
        stream = self.info.stream
        row_size = max(3 * len(self.info.names), 16, stream.size // max(self.height, 1))
        step, total = size // row_size + 1, stream.size
        if not self.height:
            yield ParquetBlock(self, 0, 0, total)
        for start in range(0, self.height, step):
            stop = min(start + step, self.height)
            share = total * stop // self.height - total * start // self.height
            yield ParquetBlock(self, start, stop, share)


@dataclass(frozen=True)
class ParquetBlock:
    file: Parquet
    start: int
    stop: int
    size: int

    def load(self) -> RawRows:
        return RawRows(np.arange(self.start, self.stop) + 1, self._fetch)

    def _fetch(self, wanted: Mapping[int, Type | None]) -> list[pl.Series]:
        import polars as pl

        file, stream, names = self.file, self.file.info.stream, self.file.info.names
        found = {}
        if file.index is not None:
            run = file.index[self.start : self.stop]
            found[len(names) - 1] = pl.int_range(run.start, run.stop, run.step, eager=True)
        with _reading(stream):
            if plain := [at for at in wanted if at not in file.by_arrow and at not in found]:
                frame = pl.scan_parquet(stream.path, glob=False, hive_partitioning=False)
                rows = frame.slice(self.start, self.stop - self.start).select(pl.nth(plain))
                found.update(zip(plain, rows.collect(), strict=True))
            for at in file.by_arrow.intersection(wanted):
                unit = _int96_unit(stream, names[at]) if at in file.int96 else None
                found[at] = self._from_arrow(names[at], unit)
                if at in file.intervals and found[at].dtype == pl.Binary:
                    found[at] = pl.Series(list(map(_interval_text, found[at])), dtype=pl.String)
            if any(len(column) != self.stop - self.start for column in found.values()):
                raise ValueError("it does not hold the rows that its footer states")
        return [found[at] if kind is None else _uncarried(found[at]) for at, kind in wanted.items()]

    def _from_arrow(self, name: str, unit: str | None) -> pl.Series:
        import polars as pl
        import pyarrow as pa

        with _open(self.file.info.stream.path, unit) as file:
            ends = np.cumsum([0, *_group_sizes(file)])
            groups = np.flatnonzero((ends[1:] > self.start) & (ends[:-1] < self.stop)).tolist()
            row, parts = int(ends[groups[0]]) if groups else 0, []
            for batch in file.iter_batches(_BATCH, groups, [name]):
                if row + len(batch) > self.start:
                    parts.append(batch[name][max(self.start - row, 0) : self.stop - row])
                if (row := row + len(batch)) >= self.stop:
                    break
            own = file.schema_arrow.field(name)
        carrier = _mapped(own, _carrier)
        column = pa.chunked_array(parts, own.type).cast(carrier.type)
        return pl.DataFrame(pa.Table.from_arrays([column], schema=pa.schema([carrier]))).to_series()


def open_parquet(stream: Stream, options: ReadOptions) -> Parquet:
    import polars as pl
    import pyarrow as pa

    with _reading(stream):
        with suppress(pa.ArrowNotImplementedError):  # Only Polars knows its own Int128.
            return _from_footer(stream, options)
        frame = pl.scan_parquet(stream.path, glob=False, hive_partitioning=False)
        info = FileInfo(stream, options, stream.name, frame.collect_schema().names(), "row")
        return Parquet(info, frame.select(pl.len()).collect().item())


def _from_footer(stream: Stream, options: ReadOptions) -> Parquet:
    with _open(stream.path) as file:
        schema, height = file.schema_arrow, sum(_group_sizes(file))
        if len(set(schema.names)) < len(schema):
            raise ValueError("two of its columns have the same name")
        parts = list(map(file.schema.column, range(len(file.schema))))

        def holding(paths: Iterable[str]) -> frozenset[int]:
            tops = {top for path in paths for top in (path, path.partition(".")[0])}
            return frozenset(at for at, name in enumerate(schema.names) if name in tops)

        int96 = holding(part.path for part in parts if part.physical_type == "INT96")
        intervals = holding(part.path for part in parts if part.converted_type == "INTERVAL")
        leaves = [_leaves(each) for each in schema]
        odd = {at for at, own in enumerate(leaves) if any(map(_stand_in, own))}
        # Polars believes the footer's total, and opens no file with an interval or an odd zone.
        zoned = any(_has_odd_zone(kind) for own in leaves for kind in own)
        if zoned or intervals or height != file.metadata.num_rows:
            odd = set(range(len(schema)))
    names, index = list(schema.names), None
    if (stored := stored_index(schema)) is not None and len(stored[1]) == height:
        names, index = [*names, stored[0]], stored[1]
    return Parquet(
        FileInfo(stream, options, stream.name, names, "row"),
        height,
        int96 | odd,
        int96,
        intervals,
        index,
    )


def _open(path: Path, int96_unit: str | None = None) -> Any:
    import pyarrow.parquet as pq

    return pq.ParquetFile(
        path, coerce_int96_timestamp_unit=int96_unit, arrow_extensions_enabled=True
    )


def _group_sizes(file: Any) -> list[int]:
    return [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]


@lru_cache(maxsize=64)
def _int96_unit(stream: Stream, name: str) -> str:
    """Microseconds hold any year. Nanoseconds are for a column that has them, and fits them."""
    import pyarrow as pa

    def moments(file: Any) -> Iterator[Any]:
        for batch in file.iter_batches(columns=[name]):
            yield batch[name].drop_null().cast(pa.int64()).to_numpy()

    with _open(stream.path, "us") as coarse, _open(stream.path, "ns") as fine:
        if pa.types.is_nested(coarse.schema_arrow.field(name).type):
            return "us"
        fits = all((np.abs(some) < _NANOSECOND_RANGE).all() for some in moments(coarse))
        return "ns" if fits and any((some % 1000).any() for some in moments(fine)) else "us"


def _interval_text(cell: bytes | None) -> str | None:
    """Neither library can write Parquet's intervals, so they are text, in ISO 8601."""
    if cell is None:
        return None
    months, days, milliseconds = struct.unpack("<3I", cell)
    return f"P{months}M{days}DT{milliseconds // 1000}.{milliseconds % 1000:03}S"


def _has_odd_zone(kind: Any) -> bool:
    """An offset such as +05:30, or a name that is not known."""
    try:
        ZoneInfo(getattr(kind, "tz", None) or "UTC")
    except (LookupError, ValueError, OSError):
        return True
    return False


def _stand_in(kind: Any) -> Any:
    """For a type that Polars lacks, one that it has and that keeps the values. Otherwise `None`."""
    import pyarrow as pa

    if _has_odd_zone(kind):
        return pa.timestamp(kind.unit, "UTC")
    if pa.types.is_decimal256(kind) or isinstance(kind, pa.JsonType):
        return pa.large_string()
    return pa.large_binary() if kind == pa.uuid() else None


def _mapped(own: Any, change: Callable[[Any], Any]) -> Any:
    """An Arrow field, with each innermost field changed."""
    import pyarrow as pa

    kind = own.type
    if not pa.types.is_nested(kind):
        return change(own)
    inner = [_mapped(kind.field(at), change) for at in range(kind.num_fields)]
    if pa.types.is_struct(kind):
        return own.with_type(pa.struct(inner))
    if pa.types.is_map(kind):
        return own.with_type(pa.map_(*inner[0].type))
    if pa.types.is_fixed_size_list(kind):
        return own.with_type(pa.list_(inner[0], kind.list_size))
    return own.with_type(pa.large_list(inner[0]))


def _leaves(own: Any) -> list[Any]:
    kinds = []

    def collect(leaf: Any) -> Any:
        kinds.append(leaf.type)
        return leaf

    _mapped(own, collect)
    return kinds


def _carrier(own: Any) -> Any:
    import pyarrow as pa

    if (kind := _stand_in(own.type)) is None:
        return own
    original = base64.b64encode(pa.schema([("", own.type)]).serialize())
    return own.with_type(kind).with_metadata({_NAME: CARRIED, _METADATA: original})


def carried_type(metadata: str | bytes) -> Any:
    """The Arrow type that a `CARRIED` extension stands for."""
    import pyarrow as pa

    return pa.ipc.read_schema(pa.py_buffer(base64.b64decode(metadata))).field(0).type


def _restored(own: Any) -> Any:
    if (own.metadata or {}).get(_NAME) != CARRIED.encode():
        return own
    return own.with_type(carried_type(own.metadata[_METADATA])).remove_metadata()


def _uncarried(column: pl.Series) -> pl.Series:
    """For rules to read: a UUID, JSON or a long decimal is its text."""
    import polars as pl

    if not isinstance(kind := column.dtype, pl.BaseExtension) or kind.ext_name() != CARRIED:
        return column
    return uuid_texts(stored) if (stored := column.ext.storage()).dtype == pl.Binary else stored


def uuid_texts(column: pl.Series) -> pl.Series:
    return column.bin.encode("hex").str.replace("(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def write_restored(frames: Iterator[pl.DataFrame], target: BinaryIO) -> None:
    """Write at least one frame, giving `CARRIED` columns their own types again."""
    import pyarrow as pa
    import pyarrow.parquet as pq

    first = next(frames)
    schema = pa.schema(_mapped(own, _restored) for own in first.to_arrow().schema)
    with pq.ParquetWriter(target, schema, compression="zstd") as writer:
        for frame in chain([first], frames):
            writer.write_table(frame.to_arrow().cast(schema))
