"""Output files, written whole or not at all, and never over an input."""

from __future__ import annotations

import json
import os
import secrets
import shutil
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from reqlang.data.adapters import cells_of
from reqlang.data.files import PARQUET_SUFFIXES, REPEAT_MARK, cause_of
from reqlang.data.foreign import plain
from reqlang.data.wording import escaped
from reqlang.errors import DataError

if TYPE_CHECKING:
    import polars as pl

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".tsv", ".gz", ".zip", ".feather")
_STDOUT_ROWS = 50_000


def write_frame(frame: pl.DataFrame, path: Path | None, *, inputs: Sequence[Path]) -> None:
    """Parquet if the name says so, otherwise CSV, which goes to standard output with no path."""
    if path is None:
        _print_csv(frame)
        return
    suffix = Path(path).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise DataError(f"{escaped(str(path))}: cannot write {suffix}; use .csv or .parquet")
    write = _write_parquet if suffix in PARQUET_SUFFIXES else _write_csv
    _write_whole(Path(path), inputs, lambda file: write(frame, file))


def write_text(text: str, path: Path, *, inputs: Sequence[Path]) -> None:
    data = text.encode(errors="backslashreplace")
    _write_whole(Path(path), inputs, lambda file: file.write(data))


def _write_whole(path: Path, inputs: Sequence[Path], write: Callable[[BinaryIO], object]) -> None:
    name = escaped(str(path))
    try:
        if path.exists() and any(os.path.exists(i) and path.samefile(i) for i in inputs):
            raise DataError(f"{name} is also an input; choose another name for the output")
        if path.exists() and not path.is_file():  # A pipe or a device must not be replaced.
            with path.open("wb") as file:
                write(file)
        else:
            _replace(Path(os.path.realpath(path)), write)
    except FileNotFoundError:
        raise DataError(f"{name}: cannot be written: its folder does not exist") from None
    except OSError as error:
        raise DataError(f"{name}: cannot be written: {cause_of(error)}") from None


def _replace(target: Path, write: Callable[[BinaryIO], object]) -> None:
    draft = target.with_name(f".reqlang-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def _write_parquet(frame: pl.DataFrame, file: BinaryIO) -> None:
    import polars as pl

    try:
        frame.rename(lambda name: name.replace(REPEAT_MARK, " #")).write_parquet(file)
    except pl.exceptions.PolarsError as error:
        raise OSError(cause_of(error)) from None


def _write_csv(frame: pl.DataFrame, file: BinaryIO) -> None:
    for part in _csv_parts(frame):
        part.write_csv(file, include_header=False)


def _print_csv(frame: pl.DataFrame) -> None:
    sys.stdout.flush()
    binary = getattr(sys.stdout, "buffer", None)  # So that the file is UTF-8 in any locale.
    for part in _csv_parts(frame):
        for rows in part.iter_slices(_STDOUT_ROWS):
            text = rows.write_csv(include_header=False)
            if binary is None:
                sys.stdout.write(text)
            else:
                binary.write(text.encode())
    sys.stdout.flush()


def _csv_parts(frame: pl.DataFrame) -> list[pl.DataFrame]:
    """The header, as a row since its names may repeat, and then the cells."""
    import polars as pl

    names = [name.rsplit(REPEAT_MARK, 1)[0] or None for name in frame.columns]
    header = pl.DataFrame([pl.Series(str(at), [n], pl.String) for at, n in enumerate(names)])
    return [header, pl.DataFrame([_flat(s).alias(str(at)) for at, s in enumerate(frame)])]


def _flat(series: pl.Series) -> pl.Series:
    """A column that CSV can hold: lists as JSON, and what else Polars refuses as text."""
    import polars as pl

    if not (series.dtype.is_nested() or series.dtype in (pl.Binary, pl.Duration, pl.Object)):
        return series
    cells = cells_of(series)
    assert cells is not None
    write = _json if series.dtype.is_nested() else str
    values = (cells[row] for row in range(len(cells)))
    return pl.Series([None if value is None else write(value) for value in values], dtype=pl.String)


def _json(value: object) -> str:
    def simple(item: object) -> object:
        simpler = plain(item)
        return str(item) if simpler is item else simpler

    return json.dumps(value, ensure_ascii=False, default=simple)
