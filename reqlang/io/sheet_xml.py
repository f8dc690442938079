"""What calamine does not tell of a sheet.

It gives an error cell, and a formula that was never calculated, as an empty cell. It also fills
the whole rectangle round the cells, and copies a shared text into each cell that shows it, and so
a small file can make it abort the process.
"""

from __future__ import annotations

import posixpath
import re
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, reduce
from xml.etree import ElementTree
from xml.parsers import expat
from zipfile import BadZipFile, ZipFile

from reqlang.data.values import BadValue
from reqlang.errors import DataError
from reqlang.io.options import advice
from reqlang.io.packing import AS_CSV, MAX_UNPACKED
from reqlang.wording import quoted

_MOST_CELLS = 10_000_000
_MOST_INDEX_BYTES = 16 << 20
_STEP = 4 << 20
_REFERENCE = re.compile(r"([A-Za-z]{1,3})([0-9]{1,9})")


def _index(archive: ZipFile, part: str) -> ElementTree.Element:
    if archive.getinfo(part).file_size > _MOST_INDEX_BYTES:
        raise BadZipFile(f"its list of sheets is larger than {_MOST_INDEX_BYTES >> 20} MB")
    return ElementTree.fromstring(archive.read(part))


def _sheet_parts(archive: ZipFile) -> dict[str, str]:
    """Each sheet's file in the archive."""
    links = _index(archive, "xl/_rels/workbook.xml.rels")
    targets = {link.get("Id"): link.get("Target", "") for link in links}
    book = _index(archive, "xl/workbook.xml")
    parts = {
        sheet.get("name", ""): posixpath.normpath(posixpath.join("/xl", targets[link])).lstrip("/")
        for sheet in book.iterfind("{*}sheets/{*}sheet")
        for key, link in sheet.items()
        if key.endswith("}id")
    }
    if len(set(parts.values())) < len(parts):  # It would be unpacked again for each.
        raise BadZipFile("two of its sheets are stored as one")
    return parts


@cache
def _column(letters: str) -> int:
    return reduce(lambda total, letter: total * 26 + ord(letter) - 64, letters.upper(), 0) - 1


@dataclass
class _Spent:
    """By the sheets so far, which may all be in memory at once."""

    cells: int = 0
    text: int = 0


class Inspector:
    def __init__(self, archive: ZipFile) -> None:
        self._archive, self._parts, self._spent = archive, _sheet_parts(archive), _Spent()
        self._strings = _Strings()
        for part in archive.namelist():
            if part.lower().endswith("sharedstrings.xml"):
                self._walk(part, self._strings)

    def hidden_faults(self, title: str, name: str) -> dict[tuple[int, int], object]:
        """What to put in place of some cells, by row and column from 0."""
        walk = _Walk(name, self._strings.sizes, self._spent)
        try:
            self._walk(self._parts[title], walk)
        except expat.ExpatError as error:
            raise DataError(f"{name}: cannot be read: {error}") from None
        self._spent.cells += walk.height * walk.width
        return walk.faults

    def _walk(self, part: str, walk: _Strings | _Walk) -> None:
        parser = expat.ParserCreate()
        parser.StartElementHandler, parser.EndElementHandler = walk.start, walk.end
        parser.CharacterDataHandler = walk.text
        with self._archive.open(part) as file:
            while chunk := file.read(_STEP):  # `ParseFile` is quadratic in a long tag.
                parser.Parse(chunk)
        parser.Parse(b"", True)


class _Strings:
    """The size of each text that cells may share."""

    def __init__(self) -> None:
        self.sizes = array("q")
        self._size = 0

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if tag.rpartition(":")[2] == "si":
            self._size = 0

    def text(self, text: str) -> None:
        self._size += len(text.encode())

    def end(self, tag: str) -> None:
        if tag.rpartition(":")[2] == "si":
            self.sizes.append(self._size)


class _Walk:
    def __init__(self, name: str, shared: Sequence[int], spent: _Spent) -> None:
        self.faults: dict[tuple[int, int], object] = {}
        self._name, self._shared, self._spent = name, shared, spent
        self._row = self._column = -1
        self.height = self.width = 0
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
            elif "r" in attributes:
                raise DataError(f"{self._name}: {quoted(attributes['r'])} is no cell's address")
            self._type, self._value, self._children = attributes.get("t", "n"), "", set()
        else:
            self._children.add(tag)

    def text(self, text: str) -> None:
        if self._tag == "v" and len(self._value) < 60:
            self._value += text.strip()

    def end(self, tag: str) -> None:
        if tag.rpartition(":")[2] != "c" or not self._children:
            return
        self.height = max(self.height, self._row + 1)
        self.width = max(self.width, self._column + 1)
        if self.height * self.width + self._spent.cells > _MOST_CELLS:
            raise self._past(f"spans over {_MOST_CELLS:,} cells", "remove any stray cell, or ")
        place = self._row, self._column
        if self._type == "s" and self._value.isdecimal():
            self._spent.text += sum(self._shared[(at := int(self._value)) : at + 1])
            if self._spent.text > MAX_UNPACKED:
                raise self._past(f"holds over {MAX_UNPACKED >> 20} MB of text")
        elif self._type == "e":
            error = SheetError(f"the cell holds the error {quoted(self._value)}", self._value)
            self.faults[place] = self._value if self._value == "#N/A" else error
        elif "f" in self._children and not self._value and self._type != "str":
            cause = "the cell's formula was never calculated; open the workbook and save it"
            self.faults[place] = SheetError(cause, "")

    def _past(self, limit: str, fix: str = "") -> DataError:
        if self._spent.cells:
            limit, fix = (
                f"{limit} with those before it",
                f"{advice('sheet', 'NAME')}, {fix or 'or '}",
            )
        return DataError(f"{self._name}, row {self._row + 1}: the sheet {limit}; {fix}{AS_CSV}")


class SheetError(BadValue):
    """A cell that is bad whatever its type. Its arguments are the cause and what the cell shows."""

    def __str__(self) -> str:
        return str(self.args[0])
