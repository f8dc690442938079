"""Data files: comma-separated UTF-8, and Parquet."""

from __future__ import annotations

import codecs
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from reqlang.data.adapters import cells_of
from reqlang.data.batches import Batch, Sheet, read_sheet
from reqlang.data.cells import Cells
from reqlang.data.columns import Array
from reqlang.data.csv_layout import Unclean, survey
from reqlang.data.text_cells import parse_column
from reqlang.data.wording import escaped
from reqlang.errors import DataError
from reqlang.language.types import Field, Type

if TYPE_CHECKING:
    import polars as pl

PARQUET_SUFFIXES = (".parquet", ".pq")
# A frame's names must differ, so a repeated one gets this and a number. Writing takes them off.
REPEAT_MARK = "\x1f"


@dataclass(frozen=True, eq=False)
class DataFile:
    name: str
    names: list[str]
    cells: pl.DataFrame  # As they came.
    _lines: Array | None = None  # Of the header and then each row, in a text file.

    def read(self, fields: Sequence[Field]) -> Batch:
        return read_sheet(self.sheet, fields)

    def place(self, row: int) -> str:
        if self._lines is None:
            return f"{self.name}, row {row + 1}"
        return f"{self.name}, line {self._lines[row + 1]}"

    @property
    def sheet(self) -> Sheet:
        title = self.name if self._lines is None else f"{self.place(-1)}: the header"
        return Sheet(self.names, self._column, self.cells.height, title)

    def _column(self, position: int, kind: Type) -> Cells:
        import polars as pl

        series = self.cells.to_series(position)
        if series.dtype not in (pl.String, pl.Categorical, pl.Enum):
            cells = cells_of(series)
            assert cells is not None
            return cells
        series = series.cast(pl.String)
        if self._lines is not None and (series == "").any():  # An empty cell in quotes.
            series = series.replace("", None)
        return parse_column(series, kind)


def open_data(path: str | os.PathLike[str]) -> DataFile:
    name, path = escaped(os.fspath(path)), Path(path)
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise DataError(f"{name}: there is no such file") from None
    except IsADirectoryError:
        raise DataError(f"{name}: this is a folder; name a CSV or Parquet file in it") from None
    except (OSError, ValueError) as error:
        raise DataError(f"{name}: cannot be read: {cause_of(error)}") from None
    if path.suffix.lower() in PARQUET_SUFFIXES or data[:4] == data[-4:] == b"PAR1":
        return _open_parquet(name, data)
    return _open_csv(name, data.removeprefix(codecs.BOM_UTF8))


def cause_of(error: BaseException) -> str:
    return escaped(getattr(error, "strerror", None) or str(error).partition("\n")[0])


def _open_parquet(name: str, data: bytes) -> DataFile:
    import polars as pl

    try:
        frame = pl.read_parquet(data)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise DataError(f"{name}: cannot be read as Parquet: {cause_of(error)}") from None
    return DataFile(name, frame.columns, frame)


def _open_csv(name: str, data: bytes) -> DataFile:
    import polars as pl

    try:
        layout = survey(data)
    except Unclean as fault:
        raise DataError(f"{name}, line {fault.line}: {fault}") from None
    # Under a header of ours, Polars neither renames the real one nor takes `x^` for zlib's mark.
    header = ",".join(map(str, range(layout.width))).encode() + b"\n"
    try:
        body = memoryview(data)[layout.start : layout.stop]
        frame = pl.read_csv(header + body, infer_schema=False)
    except pl.exceptions.PolarsError as error:
        raise DataError(f"{name}: cannot be read as CSV: {cause_of(error)}") from None
    if frame.height != len(layout.kept):
        raise DataError(f"{name}: cannot be read as CSV: its rows cannot be told apart")
    if not layout.kept.all():
        frame = frame.filter(layout.kept)
    names = [cell or "" for cell in frame.row(0)]
    frame = frame.slice(1)
    frame.columns = _distinct(names)
    return DataFile(name, names, frame, layout.lines)


def _distinct(names: list[str]) -> list[str]:
    seen: Counter[str] = Counter()
    distinct = []
    for name in names:
        seen[name] += 1
        first = seen[name] == 1 and REPEAT_MARK not in name
        distinct.append(name if first else f"{name}{REPEAT_MARK}{seen[name]}")
    return distinct
