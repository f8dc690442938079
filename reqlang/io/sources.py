"""The interface of every file format: a source is cut into blocks, and a block loads as rows."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

from reqlang.data.columns import Array
from reqlang.io.options import ReadOptions
from reqlang.io.streams import Stream
from reqlang.language.types import Type

if TYPE_CHECKING:
    import polars as pl

# A list holds cells that each have their own type, as in JSON or a workbook.
RawColumn: TypeAlias = "pl.Series | list[Any]"
# The columns at some positions. A declared type is a hint that may save reading one as text.
Fetch: TypeAlias = "Callable[[Mapping[int, Type | None]], Sequence[RawColumn]]"


@dataclass(frozen=True, eq=False)
class RawRows:
    """The rows of one block, not yet read as any type. `lines` has the number of each."""

    lines: Array
    fetch: Fetch
    notes: Sequence[str] = ()
    records: list[dict[str, Any]] | None = None  # The rows themselves, if they are JSON objects.

    @classmethod
    def of(cls, lines: Array, columns: Sequence[RawColumn]) -> RawRows:
        return cls(lines, lambda wanted: [columns[position] for position in wanted])


class RawBlock(Protocol):
    @property
    def size(self) -> int: ...

    def load(self) -> RawRows: ...


@dataclass(frozen=True)
class FileInfo:
    """All that is known of a file before its rows."""

    stream: Stream
    options: ReadOptions
    name: str
    names: list[str] = field(hash=False)
    unit: str  # What the number of a row counts: "line" or "row".
    line: int | None = None  # Of the header, in a grid of cells that people may have typed.
    separator: str | None = None
    notes: tuple[str, ...] = ()
    nearby: tuple[tuple[int, tuple[str, ...]], ...] = ()  # Other rows that may be the header.

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def doubt(self, note: str) -> str:
        return self.options.doubt(self.name, note)

    @property
    def title(self) -> str:
        if self.line is None or self.options.no_header:
            return self.name
        return f"{self.place(self.line)}: the header"


class DataSource(Hashable, Protocol):
    @property
    def info(self) -> FileInfo: ...

    def blocks(self, size: int) -> Iterator[RawBlock]:
        """At least one, each of about `size` bytes of text or the equivalent."""
