"""What verifying needs of its rows, whether they come from files or from a frame."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from reqlang.data.batches import Batch
from reqlang.data.column_sources import ColumnSource
from reqlang.io import DataSet
from reqlang.language.types import Field


@dataclass(frozen=True)
class Header:
    """The columns, as known before any row is read."""

    title: str
    names: Sequence[str]
    has: Callable[[str], bool]
    every_name: Sequence[str]  # With those that only later files have.
    doubt: Callable[[str], None]  # Reports doubtful input.

    @classmethod
    def of(cls, data: DataSet) -> Header:
        return cls(data.name, data.names, data.has, data.every_name, data.doubt)


class RowSource(Protocol):
    """A piece of a file, or a partition of a Dask frame."""

    @property
    def columns(self) -> ColumnSource: ...

    def read(self, fields: Sequence[Field]) -> Batch: ...

    def place(self, row: int) -> str: ...
