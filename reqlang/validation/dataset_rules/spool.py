"""Keeps the few columns that a later pass reads, so that no source is read twice."""

from __future__ import annotations

import pickle
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import Any

from reqlang.data.columns import Column, SeriesStrings
from reqlang.errors import DataError
from reqlang.validation.tally import Ids
from reqlang.wording import cause_of

_ROWS_IN_MEMORY = 2**20
_BYTES_IN_MEMORY = 2**26


@dataclass(frozen=True)
class SpooledPart:
    """The columns of one part that later passes read. It holds on to no other cells."""

    size: int
    columns: dict[str, Column]
    place: Callable[[int], str]
    ids: Ids | None
    immutable: bool


class _Pickler(pickle.Pickler):
    def reducer_override(self, thing: object) -> Any:
        if isinstance(thing, SeriesStrings):  # Python's own strings would take far longer.
            return SeriesStrings, (thing.series,)
        return NotImplemented


class Spool:
    """The first parts stay as they are, and the rest go to a temporary file that has no name."""

    def __init__(self) -> None:
        self._first: list[SpooledPart] = []
        self._rows = self._written = 0
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115

    def close(self) -> None:
        with suppress(OSError):  # What could not be written is no longer needed.
            self._file.close()

    def add(self, part: SpooledPart) -> None:
        if part.immutable and self._rows < _ROWS_IN_MEMORY and not self._written:
            self._first.append(part)
            self._rows += part.size
            return
        try:
            _Pickler(self._file, pickle.HIGHEST_PROTOCOL).dump(part)
            self._file.flush()
        except OSError as error:
            raise DataError(
                "the columns that the data set rules read cannot be kept in the temporary folder: "
                f"{cause_of(error)}; set TMPDIR to one with more space"
            ) from None
        self._written += 1

    def __iter__(self) -> Iterator[SpooledPart]:
        yield from self._first
        self._file.seek(0)
        for _ in range(self._written):
            yield pickle.load(self._file)
