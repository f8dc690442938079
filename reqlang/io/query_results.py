"""A query's rows as a source. They stream to a scratch file, since a source is read many times."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reqlang.io.databases import Database
from reqlang.io.options import ReadOptions
from reqlang.io.sources import FileInfo, RawRows
from reqlang.io.streams import Stream


@dataclass(frozen=True)
class QueryBlock:
    stream: Stream
    start: int
    size: int
    rows: range

    def load(self) -> RawRows:
        columns = pickle.loads(self.stream.span(self.start, self.start + self.size))
        return RawRows.of(np.arange(self.rows.start, self.rows.stop) + 1, columns)


@dataclass(frozen=True)
class QueryResult:
    info: FileInfo
    pieces: tuple[QueryBlock, ...]

    def blocks(self, size: int) -> Iterator[QueryBlock]:
        return iter(self.pieces)


def run_query(database: Database, options: ReadOptions, folder: Path) -> QueryResult:
    """`folder` must be private to this user, since what is written there is unpickled."""
    assert options.query is not None
    notes = () if database.doubt is None else (options.doubt(database.name, database.doubt),)
    path, spans, rows = folder / "rows", [], range(0)
    with path.open("wb") as file, database.query(options.query) as (names, pieces):
        for columns in pieces:
            rows = range(rows.stop, rows.stop + len(columns[0]))
            spans.append((file.tell(), file.write(pickle.dumps(columns)), rows))
        if not spans:
            spans.append((0, file.write(pickle.dumps([[] for _ in names])), rows))
    stream = Stream.of(path, database.name)
    info = FileInfo(stream, options, database.name, names, "row", notes=notes)
    return QueryResult(info, tuple(QueryBlock(stream, *span) for span in spans))
