"""One sheet of an xlsx workbook, with its typed cells and its own row numbers."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import numpy as np

from reqlang.errors import DataError
from reqlang.io.delimited import BLANK_ROWS
from reqlang.io.options import OptionError, ReadOptions, advice
from reqlang.io.sheet_xml import Inspector, check_size
from reqlang.io.sources import Heading, Rows, shares
from reqlang.io.streams import Stream, blaming, cause_of
from reqlang.io.text import as_text
from reqlang.io.titles import SAMPLE_ROWS, Record, find_header, nearby, title_notes
from reqlang.wording import listed, named


@dataclass(frozen=True, eq=False)
class Workbook:
    heading: Heading
    lines: list[int]
    rows: list[list[Any]]

    def blocks(self, size: int) -> Iterator[SheetBlock]:
        # A sheet is in memory whole, so parts of it would save nothing.
        for start, stop, share in shares(self.heading.stream.size, len(self.rows), 1 << 21):
            width = len(self.heading.names)
            yield SheetBlock(self.lines[start:stop], self.rows[start:stop], width, share)


@dataclass(frozen=True)
class SheetBlock:
    lines: list[int]
    rows: list[list[Any]]
    width: int
    size: int

    def load(self) -> Rows:
        columns = [[_typed(row[at]) for row in self.rows] for at in range(self.width)]
        return Rows.of(np.array(self.lines, dtype=np.int64), columns)


def _typed(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 2**53:
        return int(cell)
    return None if cell == "" else cell


@contextmanager
def _as_workbook(name: str) -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        with blaming(name):
            yield
    except BaseException as error:
        damage = CalamineError | BadZipFile | ParseError | RuntimeError | OverflowError
        # Each Rust extension has a class of its own for a panic, which cannot be imported.
        if not (
            isinstance(error, damage | LookupError) or type(error).__name__ == "PanicException"
        ):
            raise
        raise DataError(f"{name}: cannot be read as an xlsx workbook: {cause_of(error)}") from None


def open_workbook(stream: Stream, options: ReadOptions) -> Workbook:
    if not stream.size:
        raise DataError(f"{stream.name}: the file is empty; expected a workbook")
    with _as_workbook(stream.name), ZipFile(stream.path) as archive:
        title, grid, notes = _chosen_sheet(stream, archive, options.sheet)
    name, first = f"{stream.name}, sheet {named(title)}", options.header_line or 1
    filled = [line for line, row in enumerate(grid, 1) if line >= first and _is_filled(row)]
    records = [
        Record(line, [as_text(_typed(cell)) or "" for cell in grid[line - 1]], line, line + 1)
        for line in filled[:SAMPLE_ROWS]
    ]
    header = find_header(records, name, options.header_line)
    notes += title_notes(records, header, "row")
    lines = [line for line in filled if line > header.line]
    if lines and len(header.cells) == 1:
        lines = list(range(header.line + 1, lines[-1] + 1))
    if lines and lines[-1] - header.line > len(lines):
        notes.append(BLANK_ROWS)
    names, others = list(header.cells), nearby(records, header)
    heading = Heading(stream, options, name, names, "row", header.line, None, tuple(notes), others)
    return Workbook(heading, lines, [grid[line - 1] for line in lines])


def _is_filled(row: list[Any]) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in row)


def _chosen_sheet(
    stream: Stream, archive: ZipFile, asked: str | int | None
) -> tuple[str, list[list[Any]], list[str]]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    check_size(stream.name, stream.size, archive)
    inspector = Inspector(archive)
    with stream.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:

        def cells(title: str) -> list[list[Any]]:
            faults = inspector.hidden_faults(title, f"{stream.name}, sheet {named(title)}")
            grid: list[list[Any]] = book.get_sheet_by_name(title).to_python(skip_empty_area=False)
            for (row, column), fault in faults.items():
                grid.extend([] for _ in range(row + 1 - len(grid)))
                grid[row] += [""] * (column + 1 - len(grid[row]))
                grid[row][column] = fault
            width = max(map(len, grid), default=0)
            for short in grid:
                short += [""] * (width - len(short))
            return grid

        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        titles = [each.name for each in sheets]
        if asked is not None:
            title = _named_sheet(stream.name, titles, asked)
            return title, cells(title), []
        found: dict[str, tuple[bool, list[list[Any]]]] = {}
        for title in (each.name for each in sheets if each.visible == SheetVisibleEnum.Visible):
            if any(map(_is_filled, grid := cells(title))):
                found[title] = (any(len(row) - row.count("") > 1 for row in grid), grid)
            if sum(wide for wide, _ in found.values()) > 1:
                break
    # A sheet with one cell to a row, beside one with a table, holds remarks.
    meant = [title for title, (wide, _) in found.items() if wide] or list(found)
    if not meant:
        raise DataError(f"{stream.name}: the workbook is empty; expected a sheet with a header")
    if len(meant) > 1:
        raise OptionError(
            f"{stream.name} has the sheets {listed(map(named, titles))}; "
            f"to choose one, {advice('sheet', meant[0])}"
        )
    notes = ["this is the only sheet that shows a table"] if len(titles) > 1 else []
    return meant[0], found[meant[0]][1], notes


def _named_sheet(name: str, titles: list[str], asked: str | int) -> str:
    alike = [t for t in titles if t.strip().casefold() == str(asked).strip().casefold()]
    if isinstance(asked, str) and (asked in titles or len(alike) == 1):
        return asked if asked in titles else alike[0]
    if numbered := {str(at): title for at, title in enumerate(titles, 1)}.get(str(asked)):
        return numbered
    raise DataError(
        f"{name} has no sheet {named(asked)}; for --sheet it has {listed(map(named, titles))}"
    )
