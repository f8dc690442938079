"""Checks a workbook's XML for what calamine, the library that reads it, gets wrong.

Calamine gives an error cell, and a formula that was never calculated, as an empty cell or as 0.
It also fills the whole rectangle round the cells, and copies a shared text into each cell that
shows it, so a small file can make it abort the process.
"""

from __future__ import annotations

import posixpath
import re
from array import array
from collections.abc import Iterator
from copy import copy
from functools import cache, reduce
from itertools import chain, product
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser, fromstring
from zipfile import BadZipFile, ZipFile

from reqlang.data.values import BadValue
from reqlang.errors import DataError
from reqlang.io.options import OptionError, advice
from reqlang.io.streams import MAX_GROWTH, MAX_UNPACKED, STEP, open_member
from reqlang.wording import quoted

MOST_CELLS = 10_000_000
_MOST_ROWS = 1 << 20  # The format's own limit.
_MOST_INDEX_BYTES = 16 << 20
_SMALL_WORKBOOK = 8 << 20
_AS_CSV = "save the sheet as CSV, which is read in parts"
_ADDRESS = re.compile(r"([A-Za-z]{1,3})([0-9]{1,9})")


class SheetError(BadValue):
    """A cell that is bad whatever its type. Its arguments are the cause and what the cell shows."""

    def __str__(self) -> str:
        return str(self.args[0])


_UNCALCULATED = SheetError(
    "the cell's formula was never calculated; open the workbook and save it", ""
)


def check_size(name: str, packed: int, archive: ZipFile) -> None:
    """Refuse an archive that unpacks to too much. The sizes that it states are not trusted."""
    unpacked = 0
    for part in map(copy, archive.infolist()):
        part.file_size = 2 * MAX_UNPACKED  # Python would stop at the stated size. Calamine goes on.
        with open_member(archive, part) as file:
            while chunk := file.read(STEP):
                unpacked += len(chunk)
                if unpacked > min(MAX_UNPACKED, max(_SMALL_WORKBOOK, MAX_GROWTH * packed)):
                    limit = f"{MAX_GROWTH} times its size"
                    limit = f"{MAX_UNPACKED >> 20} MB" if unpacked > MAX_UNPACKED else limit
                    raise DataError(f"{name}: the workbook unpacks to more than {limit}; {_AS_CSV}")


def check_repeats(name: str, archive: ZipFile) -> None:
    """An ods file may ask for a cell or a row to be repeated, which calamine does in memory."""
    row = column = height = width = cells = 0
    text = row_text = cell_text = 0
    last = Element("none")
    parts = (part for part in archive.namelist() if part.lower() == "content.xml")
    for tag, element in chain.from_iterable(_elements(archive, part) for part in parts):
        given = {key.rpartition("}")[2]: value for key, value in element.items()}
        cell_text += len(element.text or "") + len(last.tail or "") + int(given.get("c", 0))
        last = element
        if tag.endswith("table-cell"):
            times = int(given.get("number-columns-repeated", 1))
            column += times
            if cell_text or given.keys() & {"value-type", "value", "formula"}:
                size = 1 + cell_text + len(given.get("string-value", given.get("date-value", "")))
                width, row_text = max(width, column), row_text + times * size
            cell_text = 0
        elif tag == "table-row":
            times = int(given.get("number-rows-repeated", 1))
            row, text = row + times, text + times * row_text
            height, column, row_text = row if row_text else height, 0, 0
        elif tag == "table":
            cells, row, height, width = cells + height * width, 0, 0, 0
        if cells + height * width > MOST_CELLS or text > MAX_UNPACKED:
            limit = f"{MOST_CELLS:,} cells or {MAX_UNPACKED >> 20} MB of text"
            raise DataError(f"{name}: the workbook holds over {limit}; {_AS_CSV}")


class XlsxInspector:
    """Finds the error cells and the rows of totals in an xlsx file, and limits its size."""

    def __init__(self, archive: ZipFile) -> None:
        self._archive = archive
        self._names = {name.lower(): name for name in archive.namelist()}
        if len(self._names) < len(set(archive.namelist())):
            raise BadZipFile("two of its parts have names that differ only in case")
        book, links = self._index("xl/workbook.xml"), self._links("xl/workbook.xml")
        self._sheets = {
            sheet.get("name", ""): links[link]
            for sheet in book.iterfind("{*}sheets/{*}sheet")
            for key, link in sheet.items()
            if key.endswith("}id")
        }
        if len(set(self._sheets.values())) < len(self._sheets):  # Each would unpack it again.
            raise BadZipFile("two of its sheets are stored as one")
        # XlsxWriter stores 0 for a formula, and asks the spreadsheet to calculate it on opening.
        stale = any(c.get("fullCalcOnLoad") in ("1", "true") for c in book.iterfind("{*}calcPr"))
        self._no_results = ("", "0") if stale else ("",)
        self._cells = self._text = 0  # Of the sheets so far, which may all be in memory at once.
        self._shared, size = array("q"), 0  # The size of each text that cells may share.
        for part in (part for part in self._names if part.endswith("sharedstrings.xml")):
            for tag, element in _elements(archive, self._names[part]):
                size += len((element.text or "").encode())
                if tag == "si":
                    self._shared.append(size)
                    size = 0

    def hidden_faults(self, title: str, name: str) -> dict[tuple[int, int], object]:
        """What to put in place of some cells, by row and column from 0."""
        faults: dict[tuple[int, int], object] = {}
        inside: dict[str, Element] = {}
        row = column = -1
        height = width = 0
        for tag, element in _elements(self._archive, self._names[self._sheets[title]]):
            if tag == "row":
                row, column = int(element.get("r", row + 2)) - 1, -1
                if row >= _MOST_ROWS:
                    raise DataError(f"{name}: a sheet may have at most {_MOST_ROWS:,} rows")
            elif tag in ("v", "f", "is"):
                inside[tag] = element
            elif tag == "c":
                address = element.get("r")
                row, column = (row, column + 1) if address is None else _place(address, name)
                if not inside:
                    continue
                kind, formula = element.get("t"), inside.get("f")
                value = (inside["v"].text or "").strip() if "v" in inside else ""
                inside, fault, (bottom, right) = {}, None, (row, column)
                if kind == "s" and value.isdecimal():
                    self._text += sum(self._shared[int(value) : int(value) + 1])
                elif kind == "e":
                    error = SheetError(f"the cell holds the error {quoted(value)}", value[:60])
                    fault = value if value == "#N/A" else error
                elif formula is not None and value in self._no_results and kind != "str":
                    fault = _UNCALCULATED
                    if formula.get("t") == "array" and ":" in formula.get("ref", ""):
                        bottom, right = _place(formula.attrib["ref"].partition(":")[2], name)
                        self._cells += max(bottom - row, 0) * max(right - column + 1, 0)
                height, width = max(height, row + 1, bottom + 1), max(width, column + 1, right + 1)
                if height * width + self._cells > MOST_CELLS or self._text > MAX_UNPACKED:
                    raise self._too_large(f"{name}, row {row + 1}")
                if fault is not None:
                    places = product(range(row, bottom + 1), range(column, right + 1))
                    faults.update(dict.fromkeys(places, fault))
        self._cells += height * width
        return faults

    def totals_rows(self, title: str, name: str) -> set[int]:
        """The rows, from 1, that the sheet's tables mark as their totals."""
        parts = {part for part in self._links(self._sheets[title]).values() if "/tables/" in part}
        tables = (table for table in map(self._index, parts) if table.get("totalsRowCount") == "1")
        return {_place(table.attrib["ref"].rpartition(":")[2], name)[0] + 1 for table in tables}

    def _too_large(self, place: str) -> DataError:
        limit, fix = f"spans over {MOST_CELLS:,} cells", "remove any stray cell, "
        if self._text > MAX_UNPACKED:
            limit, fix = f"holds over {MAX_UNPACKED >> 20} MB of text", ""
        if not self._cells:
            return DataError(f"{place}: the sheet {limit}; {fix and fix + 'or '}{_AS_CSV}")
        fix = f"{advice('sheet', 'NAME')}, {fix}or {_AS_CSV}"
        return OptionError(f"{place}: the sheet {limit} with those before it; {fix}")

    def _index(self, part: str) -> Element:
        if self._archive.getinfo(self._names[part]).file_size > _MOST_INDEX_BYTES:
            raise BadZipFile(f"its list of sheets is larger than {_MOST_INDEX_BYTES >> 20} MB")
        return fromstring(self._archive.read(self._names[part]))

    def _links(self, part: str) -> dict[str | None, str]:
        """The parts that this one refers to, by their ids."""
        folder, file = posixpath.split(part)
        index = f"{folder}/_rels/{file}.rels"
        links = self._index(index) if index in self._names else Element("none")
        paths = {to.get("Id"): posixpath.join("/", folder, to.get("Target", "")) for to in links}
        return {key: posixpath.normpath(path).lstrip("/").lower() for key, path in paths.items()}


def _elements(archive: ZipFile, part: str) -> Iterator[tuple[str, Element]]:
    """A row as it starts, and any other element as it ends. None is kept in its parent."""
    parser: Any = XMLPullParser(("start", "end"))
    parents = [Element("none")]
    with archive.open(part) as file:
        while chunk := file.read(STEP):  # `iterparse` is quadratic in a long tag.
            parser.feed(chunk)
            for event, element in parser.read_events():
                if event == "start":
                    parents.append(element)
                else:
                    parents.pop()
                    del parents[-1][:]
                if ((tag := element.tag.rpartition("}")[2]) == "row") == (event == "start"):
                    yield tag, element
            if len(parents) > 100:
                raise ParseError("its XML is nested more than 100 deep")
    parser.close()


def _place(address: str, name: str) -> tuple[int, int]:
    if (found := _ADDRESS.fullmatch(address)) is None:
        raise DataError(f"{name}: {quoted(address)} is no cell's address")
    return int(found[2]) - 1, _column(found[1])


@cache
def _column(letters: str) -> int:
    return reduce(lambda total, letter: total * 26 + ord(letter) - 64, letters.upper(), 0) - 1
