"""Which files some paths stand for, and which format each is in."""

from __future__ import annotations

import os
import re
import shutil
import stat
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO, NamedTuple
from urllib.parse import unquote
from zipfile import ZipFile

from reqlang.data.forks import require_polars
from reqlang.data.values import folded
from reqlang.errors import DataError
from reqlang.io.cell_text import as_text
from reqlang.io.databases import database_at, database_file, refuse_database
from reqlang.io.delimited import open_delimited
from reqlang.io.json_rows import open_json
from reqlang.io.options import OptionError, ReadOptions, advice
from reqlang.io.parquet import PARQUET_SUFFIXES, open_parquet
from reqlang.io.query_results import run_query
from reqlang.io.scratch import scratch_folder
from reqlang.io.sources import DataSource, FileInfo, RawBlock, RawColumn, RawRows
from reqlang.io.streams import Stream, read_errors
from reqlang.io.urls import is_url
from reqlang.io.workbook import open_workbook
from reqlang.language.types import REAL, Type
from reqlang.wording import counted, escaped, listed, named, quoted

_SUFFIXES = {
    **dict.fromkeys((".csv", ".psv"), "csv"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys(PARQUET_SUFFIXES, "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    ".xls": "xls",
    ".ods": "ods",
}
_UNREAD = {
    b"[(]\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
    b"%PDF-": "a PDF",
    b"ARROW1\0": "an Arrow file",
    b"Obj\x01": "an Avro file",
    b"\x93NUMPY": "a NumPy array",
}
_NO_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_JSON_START = re.compile(rb'\s*(\[\s*(\{|\]\s*$)|\{\s*["}])')


class File(NamedTuple):
    path: Path
    name: str  # For messages.
    given: Path = Path()  # The folder that the user named, or that holds the file they named.
    below: Path = Path()  # The folders from there to the file.
    result: DataSource | None = None  # Of the query, where this is a database.


def data_files(
    path: str | os.PathLike[str], options: ReadOptions, stack: ExitStack, notes: list[str]
) -> list[File]:
    """The files that a path stands for. A pipe and a query's rows go to a scratch file first."""
    if options.query is None:
        if is_url(path):
            raise OptionError(
                "DATA is no file, but a URL, which is not shown since it may hold a password; "
                f"to read a database, {advice('query', 'SQL')}"
            )
        return _files_at(path, options, stack, notes)
    if is_url(path):
        database = database_at(os.fspath(path))
    elif os.path.isdir(path):
        raise DataError(f"{escaped(os.fspath(path))}: this is a folder, and --query needs a file")
    else:
        (file,) = _files_at(path, options, stack, notes)
        database = database_file(file.path, file.name)
    require_polars(database.name)
    result = run_query(database, options, stack.enter_context(scratch_folder()))
    return [File(database.path or result.info.stream.path, database.name, result=result)]


def _files_at(
    path: str | os.PathLike[str], options: ReadOptions, stack: ExitStack, notes: list[str]
) -> list[File]:
    if os.fspath(path) == "-":
        with read_errors(name := "standard input"):
            if getattr(sys.stdin, "buffer", None) is None:
                raise DataError(f"{name} is not open")
            return [File(_spooled(sys.stdin.buffer, stack), name)]
    with read_errors(name := escaped(os.fspath(path))):
        mode = os.stat(path).st_mode
        if stat.S_ISFIFO(mode):
            with open(path, "rb") as pipe:
                return [File(_spooled(pipe, stack), name)]
        if stat.S_ISREG(mode):
            return [File(Path(path).absolute(), name, Path(path).parent)]
        if not stat.S_ISDIR(mode):
            raise DataError(f"{name}: this is neither a file nor a folder")
        found = list(_walk(Path(path), set()))
    usable = [each for each in found if _suffix(each) in _SUFFIXES]
    usable = usable or [each for each in found if _suffix(each) == ".txt"]
    if not usable:
        raise DataError(f"{name}: the folder has no CSV, TSV, JSON, Parquet or workbook file")
    if others := sorted(set(found) - set(usable)):
        left = listed(named(each.relative_to(path)) for each in others)
        note = f"left out for their suffixes: {left}"
        options.doubt(name, f"{note}; name the files to read")
        notes.append(f"{name}: {note}")
    return [
        File(each.absolute(), escaped(str(each)), Path(path), each.parent.relative_to(path))
        for each in usable
    ]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for entry in sorted(folder.iterdir(), key=_in_counting_order):
        if entry.name.startswith((".", "_", "~$")) and not (entry.is_dir() and "=" in entry.name):
            continue
        if not entry.is_dir():
            if entry.is_file() or not entry.exists():  # A broken link is reported, not passed.
                yield entry
        elif entry.resolve() not in seen:
            yield from _walk(entry, seen)


def _in_counting_order(path: Path) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path.name), path.name


def _spooled(file: BinaryIO, stack: ExitStack) -> Path:
    path = stack.enter_context(scratch_folder()) / "input"
    with path.open("wb") as copy:
        shutil.copyfileobj(file, copy)
    return path


def _suffix(path: Path) -> str:
    return Path(re.sub(r"\.(gz|zip)$", "", path.name.lower())).suffix


def open_source(
    file: File, options: ReadOptions, declared: Sequence[str], most_rows: int | None = None
) -> DataSource:
    """Recognise the file's format, and read as far as its first row."""
    if file.result is not None:
        return file.result
    require_polars(file.name)
    refuse_database(file.path, file.name)
    stream, form = _recognised(Stream.of(file.path, file.name), options.format)
    source: DataSource
    if form in ("parquet", "xlsx", "xls", "ods"):
        if stream.packed:
            raise DataError(f"{file.name}: only text is read through gzip or zip; unpack it first")
        source = (
            open_parquet(stream, options)
            if form == "parquet"
            else open_workbook(stream, options, declared, form)
        )
    else:
        stream = stream.as_text(options.encoding)
        if form in ("json", "jsonl") or (form is None and _JSON_START.match(stream.head(4096))):
            source = open_json(stream, options, declared, most_rows)
        else:
            source = open_delimited(stream, options, declared, "\t" if form == "tsv" else ",")
    values, names = _partitions(file, declared), source.info.names
    if not (values and names):
        return source
    own, asked = {folded(name): at for at, name in enumerate(names)}, set(map(folded, declared))
    added = {key: value for key, value in values.items() if folded(key) not in own}
    twice = [
        (own[k], value) for key, value in values.items() if (k := folded(key)) in asked and k in own
    ]
    info = replace(source.info, names=[*names, *added])
    return _Partition(info, source, tuple(added.values()), tuple(twice))


def _recognised(stream: Stream, told: str | None) -> tuple[Stream, str | None]:
    """What to read, and its format. That is `None` for text whose suffix says nothing."""
    suffix = _suffix(stream.path)
    if stream.head(4) == b"PK\x03\x04" and not stream.gzipped:
        with read_errors(stream.name), ZipFile(stream.path) as archive:
            parts = [
                part
                for part in archive.namelist()
                if not re.search(r"/$|(^|/)(\.|__MACOSX/)", part)
            ]
        lowered = set(map(str.lower, parts))
        if "xl/workbook.xml" in lowered:
            return stream, "xlsx"
        if "content.xml" in lowered and lowered.isdisjoint(
            ["xl/workbook.bin", "[content_types].xml"]
        ):
            return stream, "ods"
        if len(parts) != 1:
            raise DataError(
                f"{stream.name}: this is no xlsx or ods workbook, but an archive of "
                f"{counted(len(parts), 'file')}; unpack it, or save it as CSV or xlsx"
            )
        stream, suffix = replace(stream, member=parts[0]), _suffix(Path(parts[0]))
    if told is not None:
        return stream, told
    head = stream.head(64)
    for signature, what in _UNREAD.items():
        if re.match(signature, head, re.S):
            raise DataError(f"{stream.name}: the file is {what}; save it as CSV, Parquet or xlsx")
    for start, form in {
        b"PK\x03\x04": "xlsx",
        b"\xd0\xcf\x11\xe0": "xls",
        b"PAR1\x15": "parquet",
    }.items():
        if head.startswith(start):
            return stream, form
    # Many programs export text under the name .xls.
    return stream, None if suffix == ".xls" else _SUFFIXES.get(suffix)


def _partitions(file: File, declared: Sequence[str]) -> dict[str, str | None]:
    """The columns that folders such as `year=2024` add. In the given path, only if declared."""
    asked = set(map(folded, declared))
    values = {}
    for at, folder in enumerate([*file.given.parts, *file.below.parts]):
        key, sign, value = map(unquote, folder.partition("="))
        wanted = at >= len(file.given.parts) or folded(key) in asked
        if key and sign and wanted:
            values[key] = None if value == _NO_PARTITION else value
    return values


@dataclass(frozen=True)
class _Partition:
    """A file whose last columns have one value each, from the names of its folders."""

    info: FileInfo
    source: DataSource
    values: tuple[str | None, ...]
    twice: tuple[tuple[int, str | None], ...]  # The declared ones that the file has as well.

    def blocks(self, size: int) -> Iterator[RawBlock]:
        for block in self.source.blocks(size):
            yield _PartitionBlock(block, block.size, self.source.info, self.values, self.twice)


@dataclass(frozen=True)
class _PartitionBlock:
    block: RawBlock
    size: int
    info: FileInfo  # Of the file itself.
    values: tuple[str | None, ...]
    twice: tuple[tuple[int, str | None], ...]

    def load(self) -> RawRows:
        import polars as pl

        rows, width = self.block.load(), len(self.info.names)

        def fetch(wanted: Mapping[int, Type | None]) -> list[RawColumn]:
            own = {at: kind for at, kind in wanted.items() if at < width}
            found = dict(zip(own, rows.fetch(own), strict=True))
            for at in wanted.keys() - own.keys():
                value = self.values[at - width]
                found[at] = pl.repeat(value, len(rows.lines), dtype=pl.String, eager=True)
            return [found[at] for at in wanted]

        return replace(rows, fetch=fetch, notes=[*rows.notes, *self._conflicts(rows)])

    def _conflicts(self, rows: RawRows) -> Iterator[str]:
        for at, value in self.twice:
            (raw,) = rows.fetch({at: None})
            cells = raw if isinstance(raw, list) else raw.unique().to_list()
            if any(_compared(text) != _compared(value) for text in set(map(as_text, cells))):
                yield self.info.doubt(
                    f"the column {named(self.info.names[at])} was read from the file, although "
                    f"its folder gives another value, {quoted(value or '')}"
                )


def _compared(text: str | None) -> object:
    """A value as a folder's name and a cell are compared: 01 is 1.0, and a date is its midnight."""
    text = (text or "").strip().casefold().removesuffix(" 00:00:00")
    return number if isinstance(number := REAL.read_cell(text), float) else text
