"""The text of a file's cells, as values of the declared type.

Text that spells no such value stays text, which the type then refuses with its own message.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from reqlang.data.cells import Cells, Coded, Packed, Patched, Strings, not_null
from reqlang.data.codes import encode_strings
from reqlang.data.column_sources import marked_numbers
from reqlang.data.json_output import dump_json
from reqlang.data.json_text import HALF_A_CHARACTER, has_half_a_character
from reqlang.data.series import cells_of, from_list
from reqlang.data.timestamps import read_timestamps
from reqlang.data.values import BadValue, composed, folded
from reqlang.io.dates import iso_times, split_times, written_date
from reqlang.io.notation import Notation, texts_of
from reqlang.io.numbers import marks_shown, plain_numerals, split_units
from reqlang.io.options import OptionError, advice
from reqlang.io.sheet_xml import SheetError
from reqlang.io.sources import FileInfo, RawColumn
from reqlang.language.types import (
    DATE,
    REAL,
    EnumType,
    Labels,
    NumberType,
    SeqType,
    SetType,
    Storage,
    TimestampType,
    Type,
    is_real,
)
from reqlang.wording import named, quoted

if TYPE_CHECKING:
    import polars as pl

MISSING_WORDS = {"na", "n/a", "null", "nan", "?", "#n/a", "<na>", "nat", "\\n"}
_SHORT = 15  # Characters. A double holds any such numeral in its range.
_SAMPLE = 256  # So many cells nearly always show a decimal point, if there is one.
_PLAIN_DECIMAL = re.compile(r"-?(0\.[0-9]+|[0-9]+\.([0-9]{1,2}|[0-9]{4,}))")  # Never thousands.
_TO_NARROW = {code + 0xFEE0: code for code in range(0x21, 0x7F)}  # From full-width forms.
_NARROW = {chr(wide): chr(code) for wide, code in _TO_NARROW.items()}
_ITEM = "|".join(
    [rf"{q}(?>[^{q}\\\n]|\\[\\'nrtxuU])*+{q}" for q in "'\""]
    + ["True", "False", "None", "-?[0-9.]+"]
)
# Python would also take ['a' 'b'], as NumPy prints it, for one string.
_PYTHON_LIST = re.compile(rf"[\[{{](?:{_ITEM})(?>, ?(?:{_ITEM}))*+[\]}}]")


def python_list(text: str) -> list[object] | set[object] | None:
    """A list or a set as pandas writes one, such as ['a', 'b']."""
    with suppress(SyntaxError, ValueError):
        return ast.literal_eval(text) if _PYTHON_LIST.fullmatch(text) else None
    return None


def without_marks(raw: RawColumn, marks: Sequence[str]) -> RawColumn:
    """The cells that the user's marks spell become missing. -999 is also the number -999.0."""
    import polars as pl

    if not marks:
        return raw
    numbers = marked_numbers(marks)
    if isinstance(raw, list):

        def marked(cell: object) -> bool:
            if type(cell) in (int, float):
                return cell in numbers
            return (as_text(cell) or "").strip() in marks

        return [None if marked(cell) else cell for cell in raw]
    if (texts := texts_of(raw)) is not None:
        hit = texts.str.strip_chars().is_in(marks)
    elif raw.dtype.is_numeric():
        hit = raw.cast(pl.Float64).is_in(numbers)
    else:
        return raw
    return pl.select(pl.when(~hit).then(raw)).to_series()


def is_double(kind: Type) -> bool:
    """Whether a file's numerals of this type go through doubles. A `decimal` is read exactly."""
    return is_real(kind) and kind.places is None


def parse_cell(text: str, kind: Type) -> object:
    """One cell in the plain notation, as a Python value for `values.reader`."""
    return kind.read_cell(text) if text or kind.textual else None


def as_text(cell: object) -> str | None:
    """A typed cell as a CSV file would hold it."""
    if isinstance(cell, SheetError):
        return str(cell.args[1])
    if isinstance(cell, bool | list | dict):
        return dump_json(cell)
    if isinstance(cell, bytes):  # Some programs store their text as bytes.
        text = cell.decode(errors="surrogateescape")
        return text if text.isprintable() else "0x" + cell.hex()
    return None if cell is None else str(cell)


@dataclass(frozen=True, eq=False)
class ColumnReader:
    """Parses one column of a file for its declared type, and notes what it assumes."""

    info: FileInfo
    header: str
    kind: Type
    choose: Callable[[], Notation]  # May read the whole file, so it is asked only when it matters.
    chosen: str | None  # The notation, if it is known already.
    add_note: Callable[[str], None]

    def read(self, raw: RawColumn) -> Cells:
        texts = texts_of(raw)
        if not isinstance(raw, list):
            cells = cells_of(raw) if texts is None else self._texts(texts)
            assert cells is not None
            return cells
        if texts is None:
            return from_list(list(map(self._typed, raw)))
        parsed = self._texts(texts)
        if texts.null_count() == raw.count(None):
            return parsed
        return from_list(
            [parsed[row] if isinstance(c, str) else self._typed(c) for row, c in enumerate(raw)]
        )

    @property
    def _in_grid(self) -> bool:
        return self.info.line is not None

    def _note(self, what: str) -> None:
        self.add_note(f"column {named(self.header.strip())}: {what}")

    def _typed(self, cell: Any) -> object:
        kind = self.kind
        if isinstance(kind, SetType | SeqType):
            return self._items(cell, kind.item)
        if isinstance(cell, Decimal) and is_double(kind):
            return float(cell)
        if kind.textual and self._in_grid and not (cell is None or isinstance(cell, BadValue)):
            self._note("cells that are not text were read as text, without their formatting")
            return as_text(cell)
        return cell

    def _items(self, cell: object, item: Type) -> object:
        if not isinstance(cell, list):
            return cell
        if is_double(item):
            return [float(each) if isinstance(each, Decimal) else each for each in cell]
        if isinstance(item, EnumType) and item.textual:
            return [(self._member(e, item) or e) if isinstance(e, str) else e for e in cell]
        return cell

    def _texts(self, texts: pl.Series) -> Cells:
        kind = self.kind
        if kind.storage is Storage.TEXT:
            return Strings(self._trimmed(texts) if self._in_grid else texts)
        if kind.cell_option == "decimal":
            return self._numbers(texts)
        if isinstance(own := kind.written_as, TimestampType):
            return self._timestamps(texts, own)
        if isinstance(kind, EnumType) and kind.textual and "" not in kind.codes:
            return _by_distinct(texts, self._cell, kind.members)
        return _by_distinct(texts, self._cell)

    def _trimmed(self, texts: pl.Series) -> pl.Series:
        trimmed = texts.str.strip_chars()
        lengths = trimmed.str.len_bytes()
        if lengths.sum() != texts.str.len_bytes().sum():
            self._note("spaces round the text were left out")
        return trimmed.replace("", None) if lengths.min() == 0 else trimmed

    def _cell(self, text: str) -> object:
        kind, bare = self.kind, text.strip()
        if isinstance(kind, Labels) and kind.textual:
            if (text or not self._in_grid) and (member := self._member(text, kind)) is not None:
                return member
            if not (bare or self._in_grid):
                return text
        if bare.lower() in MISSING_WORDS:
            self._note(f"{quoted(bare)} was read as missing")
            return None
        if not bare:
            return None
        if isinstance(kind, Labels) and kind.textual and self.info.options.strict:
            return bare if self._in_grid else text
        if kind.written_as == DATE:
            return self._date(bare)
        value = kind.read_cell(bare)
        if not isinstance(kind, SetType | SeqType):
            return value
        items = None if isinstance(value, list) else python_list(bare)
        if isinstance(items, list) or (items and isinstance(kind, SetType)):
            value = list(items)
        if isinstance(value, list) and has_half_a_character(bare, value):
            return BadValue(HALF_A_CHARACTER)
        return self._items(value, kind.item)

    def _member(self, text: str, kind: Labels) -> str | None:
        strict = self.info.options.strict
        for spelling in [text] if strict and not self._in_grid else [text, text.strip()]:
            if (exact := str(composed(spelling))) in kind.codes and (exact or not self._in_grid):
                return exact
        if strict or not isinstance(kind, EnumType):  # A table's keys are data, and must match.
            return None
        if (member := _loose_members(kind).get(_loose(text))) is not None:
            self._note("members were matched whatever their case, spaces, dots and underscores")
        return member

    def _date(self, text: str) -> object:
        if (found := written_date(text)) is None:
            return text
        order = None if None in found.parts else self.chosen or self.choose().value
        years_from = self.info.options.years_from
        if found.short and years_from is None:
            if found.disputed(order):
                raise OptionError(
                    f"{self.info.name}, column {named(self.header)}: the century of "
                    f"{quoted(text)} is ambiguous; to give the earliest year that two digits can "
                    f"mean, {advice('years_from', 1930, 1970)}"
                )
            self._note("years of two digits were read as 1969 to 2029")
        day = found.day(order, years_from)
        if day is None and order is not None:
            return BadValue(f"expected a date in the order {order}, got {quoted(text)}")
        return text if day is None else day.isoformat()

    def _timestamps(self, texts: pl.Series, kind: TimestampType) -> Cells:
        """Read the usual layouts of digits quickly, and the other cells by their spelling."""
        order = self.chosen if self.chosen in ("dmy", "mdy") else "ymd"
        return read_timestamps(texts, kind, lambda others: self._spelt_out(others, kind), order)

    def _spelt_out(self, texts: pl.Series, kind: TimestampType) -> Cells:
        """Timestamps in any spelling. Their dates are few, so each is read as a date is."""
        import polars as pl

        dates, times = split_times(texts)
        read = {text: self._date(text) for text in dates.drop_nulls().unique(maintain_order=True)}
        days = {
            text: day for text, day in read.items() if isinstance(day, str) and written_date(day)
        }
        iso = dates.replace_strict(days, default=None, return_dtype=pl.String) + iso_times(times)
        faults = {text: fault for text, fault in read.items() if isinstance(fault, BadValue)}
        # A date that is wrong for the column's order stands for its cell, and says what is wrong.
        unread = dates.zip_with(dates.is_in(list(faults)).fill_null(False), texts)
        return read_timestamps(
            iso.fill_null(unread),
            kind,
            lambda others: _by_distinct(others, lambda text: faults.get(text) or self._cell(text)),
        )

    def _numbers(self, texts: pl.Series) -> Cells:
        import polars as pl

        dtype = pl.Float64 if is_real(self.kind) else pl.Int64
        numbers = texts.cast(dtype, strict=False)
        clean = numbers.null_count() == texts.null_count()
        if clean and dtype == pl.Int64:
            return Packed(numbers.fill_null(0).to_numpy(), not_null(numbers))
        written = texts if clean else texts.str.strip_chars().str.replace_many(_NARROW)
        bare, percent = (written, None) if clean else self._without_units(written)
        proved = clean and any(map(_PLAIN_DECIMAL.fullmatch, filter(None, texts.head(8))))
        mark = self.chosen or ("." if proved else self._mark(bare))
        plain = bare
        if mark == "," or not clean:
            plain = plain_numerals(bare, mark)
            if (plain.str.len_chars() < bare.str.len_chars()).any():
                self._note("thousands separators were left out")
            if percent is not None:
                plain = (plain + "e-2").zip_with(percent, plain)
            whole = plain.str.replace(r"\.0*$", "") if dtype == pl.Int64 else plain
            numbers = whole.cast(dtype, strict=False)
        if dtype == pl.Float64 and not is_double(self.kind):
            numbers = numbers.set((plain.str.len_bytes() > _SHORT).fill_null(False), None)
        base = Packed(numbers.fill_null(0).to_numpy(), not_null(numbers))
        if numbers.null_count() == texts.null_count():
            return base
        odd = numbers.is_null() & texts.is_not_null()
        # The first character tells a numeral that was too much for Polars from other text.
        tagged = ("+" + plain.filter(odd)).zip_with(
            plain.filter(odd).is_not_null(), "-" + written.filter(odd)
        )
        patch = _by_distinct(tagged, lambda text: self._odd_number(text[1:], text[0] == "+", mark))
        return Patched(base, np.flatnonzero(odd.to_numpy()), patch)

    def _without_units(self, texts: pl.Series) -> tuple[pl.Series, pl.Series | None]:
        """The numerals in amounts such as $5, (5) and 5%, and which of them are percentages."""
        numerals, units = split_units(texts)
        if units is None:
            return texts, None
        if (numerals.str.starts_with("-") & texts.str.contains("(", literal=True)).any():
            self._note("numbers in brackets were read as negative")
        if units.null_count() == len(units):
            return numerals, None
        unit, *others = self.choose().units
        kind = self.kind
        assert isinstance(kind, NumberType)
        if others:
            self._note(f"cells with a sign are invalid, as it has both {unit} and {others[0]}")
        elif unit != "%":
            self._note(f"the currency {unit} was left out")
            return numerals, None
        elif kind.whole or kind.high == 100 or self.info.options.strict:
            self._note("cells with % are invalid, since 12% may be meant as 12 or as 0.12")
        else:
            self._note("percentages were read as fractions, so 12% is 0.12")
            return numerals, units.is_not_null()
        return numerals.zip_with(units.is_null(), texts), None

    def _odd_number(self, text: str, numeral: bool, mark: str) -> object:
        if not numeral and "." in text and isinstance(REAL.read_cell(text), float):
            return BadValue(f"expected {quoted(mark)} as the decimal mark, got {quoted(text)}")
        return self._cell(text)

    def _mark(self, texts: pl.Series) -> str:
        if texts.str.contains(",", literal=True).any():
            return self.choose().value
        if not texts.str.contains(".", literal=True).any():
            return "."
        for cells in (texts.head(_SAMPLE), texts):
            if marks_shown(cells)["."].any():
                return "."  # Should the rest of the file disagree, its reading is refused.
        return self.choose().value


@lru_cache(maxsize=256)
def _loose_members(kind: EnumType) -> dict[str, str | None]:
    """Each member by its loose spelling, with `None` for a spelling that two of them share."""
    members: dict[str, str | None] = {}
    for member in filter(None, map(str, kind.members)):
        members[_loose(member)] = None if _loose(member) in members else member
    return members


def _loose(text: str) -> str:
    return folded(text.translate(_TO_NARROW))


def _by_distinct(
    texts: pl.Series, parse: Callable[[str], object], members: Sequence[Any] = ()
) -> Coded:
    coded = encode_strings(Strings(texts), members)
    if coded.distinct is members:
        return coded
    assert isinstance(coded.distinct, list | tuple)
    return replace(coded, distinct=from_list(list(map(parse, coded.distinct))))
