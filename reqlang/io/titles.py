"""The rows round the data of a CSV file or a sheet: titles, the header, and a footer."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from reqlang.errors import DataError
from reqlang.io.options import ReadOptions, advice
from reqlang.wording import counted, quoted
from reqlang_solvers.lazy import cached_property

SAMPLE_ROWS = 100
_MOST_TITLES = 40
_VALUE = re.compile(r"[-+]?[0-9][-0-9.,/: ]*")
_YEAR = re.compile(r"(19|20)[0-9]{2}")
FOOTER_ROWS = 5
_FOOTER = re.compile(
    r"(grand |sub-?)?totals?( général| general)?:?|sum:?|summe:?|gesamt(summe|ergebnis)?:?"
    r"|(sources?|notes?|quelle):.*|\(?[0-9,]+ rows?( affected)?\)?",
    re.I,
)


@dataclass(frozen=True)
class GridRow:
    line: int
    cells: Sequence[str]
    next_line: int = 0
    start: int = 0  # In the bytes of a text file.
    stop: int = 0

    @cached_property
    def filled(self) -> list[str]:
        return [cell.strip() for cell in self.cells if cell.strip()]

    @cached_property
    def has_values(self) -> bool:
        """Whether it holds numbers, as data does. A year after the first cell may be a name."""
        return any(
            _VALUE.fullmatch(cell) and not (at and _YEAR.fullmatch(cell))
            for at, cell in enumerate(self.filled)
        )


def find_header(records: Sequence[GridRow], name: str, options: ReadOptions) -> GridRow:
    """The row that names the columns, or the first filled row if there is no header."""
    filled = [record for record in records if record.filled]
    if filled and options.no_header:
        return filled[0]
    if (line := options.header_line) is not None:
        if chosen := [record for record in filled if record.line == line]:
            return chosen[0]
        raise DataError(
            f"{name}: the header cannot be at line {line}, as no filled row starts there"
        )
    if not filled:
        # So many records may be only the start of the file.
        blank = (
            f"starts with over {SAMPLE_ROWS} blank rows" if records[SAMPLE_ROWS:] else "is empty"
        )
        raise DataError(
            f"{name}, line 1: the file {blank}; expected a header that names the columns"
        )
    widths = Counter(len(record.cells) for record in filled[len(filled) // 2 :])
    width = max(widths, key=lambda each: (widths[each], each))
    for at, record in enumerate(filled[:_MOST_TITLES]):
        if at and (len(record.cells) != width or record.has_values):
            continue
        if at and all(_is_title(above, record) for above in filled[:at]):
            return record
    return filled[0]


def _is_title(record: GridRow, header: GridRow) -> bool:
    count, names = len(record.filled), len(header.filled)
    if len(record.cells) == len(header.cells):
        if all(cell.strip() for cell in record.cells[1:]):
            return False  # At most the column of row names has no name.
    elif record.filled[0].startswith("#") or header.line > record.next_line:
        return len(header.cells) > 1 or record.filled[0].startswith("#")
    labelled = record.has_values or record.filled[0].endswith(":")
    return count * 2 <= names or (labelled and count < names)


def title_notes(
    records: Sequence[GridRow], header: GridRow, unit: str, name: str, options: ReadOptions
) -> list[str]:
    """A note if a title or the header may really be data, unless the user gave its line."""
    if options.header_line is not None:
        return []
    if header.has_values:
        note = f"{unit} {header.line} was taken as the header, although it holds numbers"
    elif any(record.filled and record.line < header.line for record in records):
        note = (
            f"the header was taken from {unit} {header.line}, and the rows above it were left out"
        )
    else:
        return []
    options.doubt(name, f"{note}; if that is right, {advice('header_line', header.line)}")
    return [note]


def declared_header(width: int, options: ReadOptions, declared: Sequence[str]) -> list[str]:
    """For a file with no header: the declared names in order, round any that have a position."""
    placed = {name[7:]: name for name in declared if re.fullmatch("column_[0-9]+", name)}
    placed |= {str(at): name for name, at in (options.columns or {}).items()}
    rest = (name for name in declared if name not in placed.values())
    return [placed.get(str(at)) or next(rest, f"column_{at}") for at in range(1, width + 1)]


def footer_note(last_rows: Iterable[GridRow], end: int, unit: str) -> str | None:
    """A note on the first of these rows that looks like a footer. `end` is the last line."""
    for record in last_rows:
        if record.filled and len(record.cells) > 1 and _FOOTER.fullmatch(record.filled[0]):
            return (
                f"{unit} {record.line} starts with {quoted(record.filled[0])}, and was read as "
                f"data; if it is a footer, {advice('skip_footer', end - record.line + 1)}"
            )
    return None


def skipped_note(options: ReadOptions, unit: str) -> list[str]:
    count = options.skip_footer
    return [f"the footer of {counted(count, unit)} was left out"] if count else []


def nearby(records: Sequence[GridRow], header: GridRow) -> tuple[tuple[int, tuple[str, ...]], ...]:
    """The rows in which to look for a column that the header lacks."""
    others = (record for record in records[:_MOST_TITLES] if record is not header)
    return tuple(
        (record.line, tuple(cell[:60] for cell in record.filled[:20]))
        for record in others
        if not record.has_values
    )


def header_advice(line: int) -> str:
    return f"if the header is at line {line}, {advice('header_line', line)}"
