"""One sheet of an xlsx, xls or ods workbook, with its typed cells and its own row numbers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import Any
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

import numpy as np

from reqlang.errors import DataError
from reqlang.io.cell_text import as_text
from reqlang.io.delimited import BLANK_ROWS
from reqlang.io.options import OptionError, ReadOptions, advice
from reqlang.io.sheet_xml import MOST_CELLS, XlsxInspector, check_repeats, check_size
from reqlang.io.sources import FileInfo, RawRows
from reqlang.io.streams import Stream, read_errors
from reqlang.io.titles import (
    FOOTER_ROWS,
    SAMPLE_ROWS,
    GridRow,
    declared_header,
    find_header,
    footer_note,
    nearby,
    skipped_note,
    title_notes,
)
from reqlang.wording import cause_of, listed, named

_HIDDEN = {
    "xls": "in an xls file, a cell that holds an error reads as empty",
    "ods": "in an ods file, a cell that holds an error, or is under a merged one, reads as empty",
}


@dataclass(frozen=True, eq=False)
class Workbook:
    info: FileInfo
    lines: list[int]
    rows: list[list[Any]]

    @property
    def size(self) -> int:
        return self.info.stream.size

    def blocks(self, size: int) -> Iterator[Workbook]:
        yield self  # A sheet is in memory whole, so parts of it would save nothing.

    def load(self) -> RawRows:
        columns = [[_typed(row[at]) for row in self.rows] for at in range(len(self.info.names))]
        return RawRows.of(np.array(self.lines, dtype=np.int64), columns)


def _typed(cell: object) -> object:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 2**53:
        return int(cell)
    return None if cell == "" else cell


@contextmanager
def _as_workbook(name: str, form: str) -> Iterator[None]:
    from python_calamine import CalamineError

    try:
        with read_errors(name):
            yield
    except BaseException as error:
        damage = CalamineError | BadZipFile | ParseError | RuntimeError | OverflowError
        # Each Rust extension has a class of its own for a panic, which cannot be imported.
        if not (
            isinstance(error, damage | LookupError) or type(error).__name__ == "PanicException"
        ):
            raise
        raise DataError(
            f"{name}: cannot be read as an {form} workbook: {cause_of(error)}"
        ) from None


@dataclass(frozen=True)
class _Sheet:
    title: str
    grid: list[list[Any]]
    merged: list[tuple[tuple[int, int], tuple[int, int]]]  # Corners, by row and column from 0.
    totals: set[int]  # Rows, from 1.


def open_workbook(
    stream: Stream, options: ReadOptions, declared: Sequence[str], form: str
) -> Workbook:
    if not stream.size:
        raise DataError(f"{stream.name}: the file is empty; expected a workbook")
    with _as_workbook(stream.name, form), ExitStack() as stack:
        inspector = None
        if form != "xls":
            check_size(
                stream.name, stream.size, archive := stack.enter_context(ZipFile(stream.path))
            )
            if form == "ods":
                check_repeats(stream.name, archive)
            else:
                inspector = XlsxInspector(archive)
        sheet, notes = _chosen_sheet(stream, inspector, options)
    if inspector is None:
        notes.append(_HIDDEN[form])
    name, grid = f"{stream.name}, sheet {named(sheet.title)}", sheet.grid

    def records(lines: list[int]) -> list[GridRow]:
        texts = ([as_text(_typed(cell)) or "" for cell in grid[line - 1]] for line in lines)
        return [GridRow(line, cells, line + 1) for line, cells in zip(lines, texts, strict=True)]

    top = records(_filled_lines(grid, options.header_line or 1)[:SAMPLE_ROWS])
    header = find_header(top, name, options)
    if options.no_header:
        names, first = declared_header(len(header.cells), options, declared), header.line
    else:
        names, first = list(header.cells), header.line + 1
        notes += title_notes(top, header, "row", name, options)
    if _spread_merged(sheet, first, name):
        notes.append("a merged cell gave its value to each cell that it covers")
    lines = _filled_lines(grid, first)
    end = lines[-1] if lines else 0
    if len(names) == 1:
        lines = list(range(first, end + 1))
    if lines and end - first >= len(lines):
        notes.append(BLANK_ROWS)
    if totals := sheet.totals.intersection(lines):
        notes.append(f"row {min(totals)} is marked as a table's totals, and was left out")
    lines = [line for line in lines if line <= end - options.skip_footer and line not in totals]
    notes += skipped_note(options, "row")
    info = FileInfo(stream, options, name, names, "row", header.line, nearby=nearby(top, header))
    if footer := footer_note(records(lines[-FOOTER_ROWS:]), end, "row"):
        notes.append(info.doubt(footer))
    return Workbook(replace(info, notes=tuple(notes)), lines, [grid[line - 1] for line in lines])


def _spread_merged(sheet: _Sheet, first: int, name: str) -> bool:
    """Copy each merged cell's value to the cells that it covers. Returns whether there was any.

    It starts at the line `first`, since a merged title would come to look like a header.
    """
    spread = 0
    for (top, left), (bottom, right) in sheet.merged:
        for row in sheet.grid[top : bottom + 1] if top + 1 >= first else []:
            covered = len(row[left : right + 1])
            row[left : right + 1] = sheet.grid[top][left : left + 1] * covered
            if (spread := spread + max(covered, 1)) > MOST_CELLS:
                raise DataError(f"{name}: its merged cells cover over {MOST_CELLS:,} cells")
    return spread > 0


def _filled_lines(grid: list[list[Any]], first: int) -> list[int]:
    return [line for line, row in enumerate(grid, 1) if line >= first and _is_filled(row)]


def _is_filled(row: list[Any]) -> bool:
    return any(not isinstance(cell, str) or cell.strip() for cell in row)


def _chosen_sheet(
    stream: Stream, inspector: XlsxInspector | None, options: ReadOptions
) -> tuple[_Sheet, list[str]]:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with stream.path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:

        def read(title: str) -> _Sheet:
            name = f"{stream.name}, sheet {named(title)}"
            faults = inspector.hidden_faults(title, name) if inspector else {}
            sheet = book.get_sheet_by_name(title)
            last_row, last_column = sheet.end or (0, 0)
            if (last_row + 1) * (last_column + 1) > MOST_CELLS:
                raise DataError(f"{name}: the sheet spans over {MOST_CELLS:,} cells")
            grid: list[list[Any]] = sheet.to_python(skip_empty_area=False)
            for (row, column), fault in faults.items():
                grid.extend([] for _ in range(row + 1 - len(grid)))
                grid[row] += [""] * (column + 1 - len(grid[row]))
                grid[row][column] = fault
            width = max(map(len, grid), default=0)
            for short in grid:
                short += [""] * (width - len(short))
            totals = inspector.totals_rows(title, name) if inspector else set()
            return _Sheet(title, grid, sheet.merged_cell_ranges or [], totals)

        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        titles = [each.name for each in sheets]
        if options.sheet is not None:
            return read(_named_sheet(stream.name, titles, options.sheet)), []
        found: dict[str, tuple[bool, _Sheet]] = {}
        for title in (each.name for each in sheets if each.visible == SheetVisibleEnum.Visible):
            if any(map(_is_filled, (sheet := read(title)).grid)):
                found[title] = (any(len(row) - row.count("") > 1 for row in sheet.grid), sheet)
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
    if hidden := [named(each.name) for each in sheets if each.visible != SheetVisibleEnum.Visible]:
        way = advice("sheet", meant[0])
        options.doubt(stream.name, f"hidden sheets were left out: {listed(hidden)}; {way}")
    notes = ["this is the only sheet that shows a table"] if len(titles) > 1 else []
    return found[meant[0]][1], notes


def _named_sheet(name: str, titles: list[str], asked: str | int) -> str:
    alike = [t for t in titles if t.strip().casefold() == str(asked).strip().casefold()]
    if isinstance(asked, str) and (asked in titles or len(alike) == 1):
        return asked if asked in titles else alike[0]
    if numbered := {str(at): title for at, title in enumerate(titles, 1)}.get(str(asked)):
        return numbered
    raise DataError(
        f"{name} has no sheet {named(asked)}; for --sheet it has {listed(map(named, titles))}"
    )
