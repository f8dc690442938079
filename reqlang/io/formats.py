"""Which files some paths stand for, and which format each is in."""

from __future__ import annotations

import os
import re
import shutil
import stat
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import BinaryIO

from reqlang.data.forks import require_polars
from reqlang.errors import DataError
from reqlang.io.delimited import open_delimited
from reqlang.io.json_rows import open_json
from reqlang.io.options import ReadOptions
from reqlang.io.parquet import open_parquet
from reqlang.io.scratch import scratch
from reqlang.io.sources import Source
from reqlang.io.streams import Stream, blaming
from reqlang.io.workbook import open_workbook
from reqlang.wording import escaped, listed, named

PARQUET_SUFFIXES = (".parquet", ".pq")
_SUFFIXES = {
    **dict.fromkeys((".csv", ".psv"), "csv"),
    **dict.fromkeys((".tsv", ".tab"), "tsv"),
    **dict.fromkeys((".json", ".jsonl", ".ndjson"), "json"),
    **dict.fromkeys(PARQUET_SUFFIXES, "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
}
_UNREAD = {
    b"\xd0\xcf\x11\xe0": "an old or encrypted workbook",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"\xfd7zXZ": "compressed with xz",
    b"BZh91AY": "compressed with bzip2",
    b"%PDF-": "a PDF",
    b"ARROW1\0": "an Arrow file",
    b"SQLite format 3\0": "a database",
}
_JSON_START = re.compile(rb'\s*(\[\s*(\{|\]\s*$)|\{\s*["}])')


def files_of(
    path: str | os.PathLike[str], stack: ExitStack, notes: list[str]
) -> list[tuple[Path, str]]:
    """Each file with its name for messages. What can be read only once is copied first."""
    if path == "-" or os.fspath(path) == "-":
        with blaming(name := "standard input"):
            if getattr(sys.stdin, "buffer", None) is None:
                raise DataError(f"{name} is not open")
            return [(_spooled(sys.stdin.buffer, stack), name)]
    with blaming(name := escaped(os.fspath(path))):
        mode = os.stat(path).st_mode
        if stat.S_ISFIFO(mode):
            with open(path, "rb") as pipe:
                return [(_spooled(pipe, stack), name)]
        if stat.S_ISREG(mode):
            return [(Path(path).absolute(), name)]
        if not stat.S_ISDIR(mode):
            raise DataError(f"{name}: this is neither a file nor a folder")
        found = list(_walk(Path(path), set()))
    usable = [each for each in found if _suffix(each) in _SUFFIXES]
    usable = usable or [each for each in found if _suffix(each) == ".txt"]
    if not usable:
        raise DataError(f"{name}: the folder has no CSV, TSV, JSON, Parquet or xlsx file")
    if others := sorted(set(found) - set(usable)):
        left = listed(named(each.relative_to(path)) for each in others)
        notes.append(f"{name}: left out for their suffixes: {left}")
    return [(each.absolute(), escaped(str(each))) for each in usable]


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    seen.add(folder.resolve())
    for entry in sorted(folder.iterdir(), key=_in_counting_order):
        if entry.name.startswith((".", "_", "~$")):
            continue
        if not entry.is_dir():
            if entry.is_file() or not entry.exists():  # A broken link is reported, not passed.
                yield entry
        elif entry.resolve() not in seen:
            yield from _walk(entry, seen)


def _in_counting_order(path: Path) -> tuple[str, str]:
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), path.name), path.name


def _spooled(file: BinaryIO, stack: ExitStack) -> Path:
    path = stack.enter_context(scratch(Path(tempfile.mkdtemp(prefix="reqlang-")))) / "input"
    with path.open("wb") as copy:
        shutil.copyfileobj(file, copy)
    return path


def _suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def open_source(path: Path, name: str, options: ReadOptions, declared: Sequence[str]) -> Source:
    require_polars(name)
    stream = Stream.of(path, name)
    form = options.format or _format(stream)
    if form in ("parquet", "xlsx"):
        if stream.packed:
            raise DataError(f"{name}: only text is read through gzip; unpack the file first")
        return (open_parquet if form == "parquet" else open_workbook)(stream, options)
    stream = stream.as_text(options.encoding)
    if form in ("json", "jsonl") or (form is None and _JSON_START.match(stream.head(4096))):
        return open_json(stream, options, declared)
    return open_delimited(stream, options, "\t" if form == "tsv" else ",")


def _format(stream: Stream) -> str | None:
    """`None` for text whose suffix says nothing."""
    head = stream.head(64)
    for signature, what in _UNREAD.items():
        if head.startswith(signature):
            raise DataError(f"{stream.name}: the file is {what}; save it as CSV, Parquet or xlsx")
    if head.startswith(b"PK\x03\x04"):
        return "xlsx"
    if head.startswith(b"PAR1\x15"):
        return "parquet"
    return _SUFFIXES.get(_suffix(stream.path))
