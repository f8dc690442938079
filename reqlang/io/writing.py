"""Output files, written whole or not at all, and never over an input."""

from __future__ import annotations

import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, BinaryIO, Protocol

from reqlang.errors import DataError
from reqlang.io.datafile import REPEAT_MARK
from reqlang.io.parquet import PARQUET_SUFFIXES, write_restored
from reqlang.io.scratch import scratch, scratch_folder
from reqlang.io.serializing import for_csv
from reqlang.wording import cause_of, escaped

if TYPE_CHECKING:
    import polars as pl

_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".jsonl", ".tsv", ".gz", ".zip", ".feather")
_ROWS_AT_A_TIME = 50_000
_FORMULA = r"^(?:[\t\r\n]|\s*[-=+@\uff0d\uff1d\uff0b\uff20])"  # The last four are full-width signs.
_PLAIN_NUMBER = r"^ *[-+][.,]?[0-9][0-9.,]*(?:[eE][-+]?[0-9]+)?%? *$"


class Writer(Protocol):
    def write(self, frame: pl.DataFrame) -> None: ...


@contextmanager
def open_writer(
    path: Path | None, *, inputs: Sequence[Path], spreadsheet: bool = False, uneven: bool = False
) -> Iterator[Writer]:
    """Parquet if the name says so, otherwise CSV, which goes to standard output with no path.

    `spreadsheet` keeps a CSV's cells from running as formulas. With `uneven` the frames may differ
    in their columns, and the file has them all.
    """
    suffix = "" if path is None else Path(path).suffix.lower()
    if suffix in _OTHER_FORMATS:
        raise DataError(f"{escaped(str(path))}: cannot write {suffix}; use .csv or .parquet")
    for source in inputs if path is None else ():
        if _is_behind(sys.stdout, source):
            raise DataError(f"{escaped(str(source))} is an input; send the output elsewhere")
    with ExitStack() as stack:
        file = None if path is None else stack.enter_context(open_output(path, inputs=inputs))
        csv = _Csv(print_data if file is None else file.write, spreadsheet)
        if suffix not in PARQUET_SUFFIXES and not uneven:
            yield csv
            return
        # Beside the output, since the system's temporary folder may be held in memory.
        with _explained(path):
            folder = stack.enter_context(scratch_folder(None if file is None else file.folder))
        spool = _Spool(folder, path)
        yield spool
        if file is not None and suffix in PARQUET_SUFFIXES:
            spool.to_parquet(file.stream)
        else:
            for frame in spool.frames():
                csv.write(frame)


def write_text(text: str, path: Path, *, inputs: Sequence[Path]) -> None:
    with open_output(path, inputs=inputs) as file:
        file.write(text)


class Output:
    """A file that is being written. A device or a pipe has no `folder`."""

    def __init__(self, path: Path, stream: BinaryIO, folder: Path | None) -> None:
        self.path, self.stream, self.folder = path, stream, folder

    def write(self, text: str | bytes) -> None:
        data = text.encode(errors="backslashreplace") if isinstance(text, str) else text
        with _explained(self.path):
            self.stream.write(data)


@contextmanager
def open_output(path: Path, *, inputs: Sequence[Path]) -> Iterator[Output]:
    """The file takes its name only if the block ends without an error."""
    path = Path(path)
    with ExitStack() as stack:
        with _explained(path):
            redirected = path.is_file() and _is_behind(sys.stdin, path)
            if redirected or (
                path.exists() and any(os.path.exists(i) and path.samefile(i) for i in inputs)
            ):
                raise DataError(
                    f"{escaped(str(path))} is also an input; choose another name for the output"
                )
            in_place = path.exists() and not path.is_file()  # A pipe or a device must stay one.
            target = Path(os.path.realpath(path))
            draft = target.with_name(f".reqlang-{secrets.token_hex(8)}.part")
            stack.enter_context(scratch(draft))
            stream = path.open("wb") if in_place else draft.open("xb")
            stack.callback(_abandon, stream)
            with suppress(FileNotFoundError):
                shutil.copymode(target, draft)
        yield Output(path, stream, None if in_place else target.parent)
        with _explained(path):
            stream.flush()
            if not in_place:
                os.fsync(stream.fileno())
                stream.close()
                draft.replace(target)


def _is_behind(stream: IO[str], path: Path) -> bool:
    """Whether the shell has redirected a standard stream to or from this file."""
    with suppress(AttributeError, OSError, ValueError):  # It may be closed, or be no file.
        return os.path.samestat(os.fstat(stream.fileno()), os.stat(path))
    return False


def _abandon(stream: BinaryIO) -> None:
    with suppress(OSError):  # Closing flushes, and would hide the first error behind its own.
        stream.close()


@contextmanager
def _explained(path: Path | None, *others: type[Exception]) -> Iterator[None]:
    name = "the output" if path is None else escaped(str(path))
    caught: tuple[type[Exception], ...] = (OSError, *others)
    try:
        yield
    except FileNotFoundError:
        raise DataError(f"{name}: cannot be written: its folder does not exist") from None
    except caught as error:
        raise DataError(f"{name}: cannot be written: {cause_of(error)}") from None


class _Spool:
    """Holds frames on disk until all their columns and types are known."""

    def __init__(self, folder: Path, path: Path | None) -> None:
        self._folder, self._path = folder, path
        self._parts: dict[Path, list[tuple[str, pl.DataType]]] = {}
        self._types: dict[str, pl.DataType] = {}

    def write(self, frame: pl.DataFrame) -> None:
        import polars as pl

        for name, kind in frame.schema.items():
            self._types[name] = _common_type(self._types.get(name, kind), kind)
        part = self._folder / str(len(self._parts))
        self._parts[part] = list(frame.schema.items())
        with _explained(self._path, pl.exceptions.PolarsError), part.open("wb") as file:
            frame.write_ipc(file, compression="lz4")

    def frames(self) -> Iterator[pl.DataFrame]:
        return map(self._read, self._parts)

    def _read(self, part: Path) -> pl.DataFrame:
        """With every column, in the type that it came in."""
        import polars as pl

        frame = pl.read_ipc(part.read_bytes())
        absent = [pl.lit(None).alias(name) for name in self._types if name not in frame.schema]
        return frame.with_columns(absent)[list(self._types)]

    def to_parquet(self, file: BinaryIO) -> None:
        import polars as pl

        names = {name: name.replace(REPEAT_MARK, " #") for name in self._types}
        with _explained(self._path, pl.exceptions.PolarsError):
            if any(map(_has_extension, self._types.values())):  # Polars cannot write all of them.
                write_restored(
                    (self._in_common_types(f).rename(names) for f in self.frames()), file
                )
                return
            for part, schema in self._parts.items():
                if schema != list(self._types.items()):
                    frame = self._in_common_types(self._read(part))
                    with part.open("wb") as again:
                        frame.write_ipc(again, compression="lz4")
            whole = pl.LazyFrame()
            if self._parts:
                whole = pl.scan_ipc(list(self._parts), glob=False, hive_partitioning=False)
            whole.rename(names).sink_parquet(file)

    def _in_common_types(self, frame: pl.DataFrame) -> pl.DataFrame:
        import polars as pl

        return pl.DataFrame({each.name: _converted(each, self._types[each.name]) for each in frame})


def _has_extension(kind: Any) -> bool:
    import polars as pl

    if isinstance(kind, pl.Struct):
        return any(_has_extension(each.dtype) for each in kind.fields)
    if isinstance(kind, pl.Map):
        return _has_extension(kind.key) or _has_extension(kind.value)
    if isinstance(kind, pl.List | pl.Array):
        return _has_extension(kind.inner)
    return isinstance(kind, pl.BaseExtension)


def _common_type(first: pl.DataType, second: pl.DataType) -> pl.DataType:
    """The type for a column whose frames differ in type. Text loses nothing."""
    import polars as pl

    if first == second or second == pl.Null:
        return first
    return second if first == pl.Null else pl.String()


def _converted(column: pl.Series, kind: pl.DataType) -> pl.Series:
    import polars as pl

    if column.dtype == pl.Null:
        return pl.Series(column.name, dtype=kind).clear(len(column))
    return column if column.dtype == kind else for_csv(column).cast(kind).alias(column.name)


class _Csv:
    def __init__(self, emit: Callable[[str], None], spreadsheet: bool) -> None:
        self._emit, self._spreadsheet = emit, spreadsheet
        self._names: list[str] | None = None

    def write(self, frame: pl.DataFrame) -> None:
        import polars as pl

        if self._names is None:
            self._names = frame.columns
            # The header goes as a row, since its names may repeat.
            names = [name.rsplit(REPEAT_MARK, 1)[0] or None for name in frame.columns]
            self._rows([pl.Series([name], dtype=pl.String) for name in names])
        elif frame.columns != self._names:
            raise DataError("the rows to be written do not all have the same columns")
        for rows in frame.iter_slices(_ROWS_AT_A_TIME):
            self._rows([for_csv(column) for column in rows])

    def _rows(self, columns: list[pl.Series]) -> None:
        import polars as pl

        if self._spreadsheet:
            columns = [_guarded(column) for column in columns]
        frame = pl.DataFrame([column.alias(str(at)) for at, column in enumerate(columns)])
        self._emit(frame.write_csv(include_header=False))


def print_data(text: str) -> None:
    sys.stdout.flush()
    binary = getattr(sys.stdout, "buffer", None)  # So that the file is UTF-8 in any locale.
    if binary is None:
        sys.stdout.write(text)
    else:
        binary.write(text.encode(errors="backslashreplace"))
    sys.stdout.flush()


def _guarded(column: pl.Series) -> pl.Series:
    """With an apostrophe before each cell that a spreadsheet would run."""
    import polars as pl

    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column
    text = column.cast(pl.String)
    runs = (text.str.contains(_FORMULA) & ~text.str.contains(_PLAIN_NUMBER)).fill_null(False)
    return ("'" + text).zip_with(runs, text) if runs.any() else text
