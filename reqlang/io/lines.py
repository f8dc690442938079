"""JSON lines that come one at a time. Each is a file of one row, so its faults are its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import BinaryIO

from reqlang.data.column_sources import misspelt_keys, part_names
from reqlang.errors import DataError
from reqlang.io.constants import in_the_data
from reqlang.io.datafile import DataFile
from reqlang.io.dataset import Piece
from reqlang.io.headers import Headers
from reqlang.io.json_rows import JsonBlock, only_object
from reqlang.io.options import ReadOptions
from reqlang.io.sources import FileInfo
from reqlang.io.streams import MAX_RECORD, Stream
from reqlang.language.types import Field

NAME = "standard input"
_STREAM = Stream(Path("-"), NAME, (0, 0), False)


@dataclass(frozen=True)
class Line:
    number: int
    data: bytes | None  # `None` if it is too long.
    options: ReadOptions

    @property
    def place(self) -> str:
        return f"{NAME}, line {self.number}"

    def read(self, declared: Sequence[Field], needed: Sequence[Field]) -> DataFile:
        """A needed key that the line lacks is a missing cell, as it is in a file."""
        if self.data is None:
            raise DataError(f"the line is past the limit of {MAX_RECORD >> 20} MB")
        try:
            text = self.data.decode("utf-8-sig").strip(" \t\r\n")
        except UnicodeDecodeError:
            raise DataError("the line is not UTF-8 text") from None
        record = only_object(text)
        names = frozenset(field.name for field in [*declared, *needed])
        asked = [key for key in (self.options.columns or {}).values() if isinstance(key, str)]
        keys = [*record, *(key for key in asked if key not in record and not key.isdecimal())]
        headers = Headers(FileInfo(_STREAM, self.options, NAME, keys, "line"), names)
        absent = [
            field.name
            for field in in_the_data(needed, self.options)
            if not any(map(headers.candidates, [field.name, *part_names(field)]))
        ]
        doubts = misspelt_keys(absent, (key for key in record if key not in names), [record])
        notes = tuple(map(headers.info.doubt, doubts))
        info = FileInfo(_STREAM, self.options, NAME, keys + absent, "line", notes=notes)
        block = JsonBlock(info.names, [text], [self.number], len(self.data))
        return Piece(info, block, None, {}, names).read()


def lines_of(stream: BinaryIO, options: ReadOptions) -> Iterator[Line]:
    for number in count(1):
        data = rest = stream.readline(MAX_RECORD + 1)
        if not data:
            return
        while len(rest) > MAX_RECORD and not rest.endswith(b"\n"):
            rest = stream.readline(MAX_RECORD + 1)
        yield Line(number, data if rest is data else None, options)
