"""What calamine does not tell of a sheet.

It gives an error cell, and a formula that was never calculated, as an empty cell. It also fills
the whole rectangle round the cells, and so aborts the process on a stray one far away.
"""

from __future__ import annotations

import posixpath
import re
from functools import cache, reduce
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import ZipFile

from reqlang.data.values import BadValue
from reqlang.data.wording import quoted
from reqlang.errors import DataError

_MOST_CELLS = 10_000_000
_REFERENCE = re.compile(r"([A-Za-z]{1,3})([0-9]{1,9})")


def sheet_parts(archive: ZipFile) -> dict[str, str]:
    """Each sheet's file in the archive."""
    links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    book = ElementTree.fromstring(archive.read("xl/workbook.xml"))
    return {
        sheet.get("name", ""): posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/")
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id")
    }


@cache
def _column(letters: str) -> int:
    return reduce(lambda total, letter: total * 26 + ord(letter) - 64, letters.upper(), 0) - 1


def hidden_faults(archive: ZipFile, part: str, name: str) -> dict[tuple[int, int], object]:
    """What to put in place of some cells, by row and column from 0."""
    walk, parser = _Walk(name), expat.ParserCreate()
    parser.StartElementHandler, parser.EndElementHandler = walk.start, walk.end
    parser.CharacterDataHandler = walk.text
    try:
        with archive.open(part) as file:
            parser.ParseFile(file)
    except expat.ExpatError as error:
        raise DataError(f"{name}: cannot be read: {error}") from None
    return walk.faults


class _Walk:
    def __init__(self, name: str) -> None:
        self.faults: dict[tuple[int, int], object] = {}
        self._name = name
        self._row = self._column = -1
        self._height = self._width = 0
        self._tag = self._type = self._value = ""
        self._children: set[str] = set()

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self._tag = tag = tag.rpartition(":")[2]
        if tag == "row":
            self._row, self._column = int(attributes.get("r", self._row + 2)) - 1, -1
        elif tag == "c":
            self._column += 1
            if reference := _REFERENCE.fullmatch(attributes.get("r", "")):
                self._row, self._column = int(reference[2]) - 1, _column(reference[1])
            self._type, self._value, self._children = attributes.get("t", "n"), "", set()
        else:
            self._children.add(tag)

    def text(self, text: str) -> None:
        if self._tag == "v" and len(self._value) < 60:
            self._value += text.strip()

    def end(self, tag: str) -> None:
        if tag.rpartition(":")[2] != "c" or not self._children:
            return
        self._height = max(self._height, self._row + 1)
        self._width = max(self._width, self._column + 1)
        if self._height * self._width > _MOST_CELLS:
            raise DataError(
                f"{self._name}, row {self._row + 1}: the sheet spans over {_MOST_CELLS:,} cells; "
                "remove any stray cell, or save the sheet as CSV, which is read in parts"
            )
        place = self._row, self._column
        if self._type == "e":
            error = SheetError(f"the cell holds the error {quoted(self._value)}", self._value)
            self.faults[place] = self._value if self._value == "#N/A" else error
        elif "f" in self._children and not self._value and self._type != "str":
            cause = "the cell's formula was never calculated; open the workbook and save it"
            self.faults[place] = SheetError(cause, "")


class SheetError(BadValue):
    """A cell that is bad whatever its type. Its arguments are the cause and what the cell shows."""

    def __str__(self) -> str:
        return str(self.args[0])
