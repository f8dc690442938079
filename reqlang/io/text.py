"""The text of a file's cells, as values of the declared type.

Text that spells no such value stays text, which the type then refuses in its own words.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from reqlang.data.batches import composed, folded
from reqlang.data.cells import Cells, Coded, Packed, Patched, Strings, not_null
from reqlang.data.codes import encode_strings
from reqlang.data.series import cells_of, from_list
from reqlang.data.values import BadValue
from reqlang.io.choices import texts_of
from reqlang.io.dates import spelled
from reqlang.io.numbers import marks_shown, plain_numerals
from reqlang.io.options import OptionError, advice
from reqlang.io.sheet_xml import SheetError
from reqlang.io.sources import Heading, Raw
from reqlang.language.types import (
    REAL,
    EnumType,
    Labels,
    SeqType,
    SetType,
    Storage,
    Type,
    is_real,
)
from reqlang.wording import named, quoted

if TYPE_CHECKING:
    import polars as pl

MISSING_WORDS = {"na", "n/a", "null", "nan", "?", "#n/a", "<na>", "nat", "\\n"}
_GLANCE = 256  # So many cells nearly always show a decimal point, if there is one.


def parse_cell(text: str, kind: Type) -> object:
    """One cell that needs no choice, as a Python value for `values.reader`."""
    return kind.read_cell(text) if text or kind.textual else None


def as_text(cell: object) -> str | None:
    """A typed cell as a CSV file would hold it."""
    if isinstance(cell, SheetError):
        return str(cell.args[1])
    if isinstance(cell, bool | list | dict):
        return _as_json(cell)
    return None if cell is None else str(cell)


def _as_json(cell: object) -> str:
    """`json.dumps` would round a long number."""
    if isinstance(cell, list):
        return f"[{', '.join(map(_as_json, cell))}]"
    if isinstance(cell, dict):
        return "{" + ", ".join(f"{_as_json(k)}: {_as_json(v)}" for k, v in cell.items()) + "}"
    return str(cell) if isinstance(cell, Decimal) else json.dumps(cell, ensure_ascii=False)


@dataclass(frozen=True, eq=False)
class ColumnReader:
    heading: Heading
    header: str
    kind: Type
    choose: Callable[[], str]  # May read the whole file, so it is asked only when it matters.
    chosen: str | None  # The choice, if it is known already.
    remark: Callable[[str], None]

    def read(self, raw: Raw) -> Cells:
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
        return self.heading.line is not None

    def _note(self, what: str) -> None:
        self.remark(f"column {named(self.header.strip())}: {what}")

    def _typed(self, cell: Any) -> object:
        kind = self.kind
        if isinstance(kind, SetType | SeqType):
            return self._items(cell, kind.item)
        if isinstance(cell, Decimal) and is_real(kind):
            return float(cell)
        if kind.textual and self._in_grid and not (cell is None or isinstance(cell, BadValue)):
            self._note("cells that are not text were read as text, without their formatting")
            return as_text(cell)
        return cell

    def _items(self, cell: object, item: Type) -> object:
        if not isinstance(cell, list):
            return cell
        if is_real(item):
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
        if kind.cell_option == "dates":
            return self._date(bare)
        value = kind.read_cell(bare)
        return self._items(value, kind.item) if isinstance(kind, SetType | SeqType) else value

    def _member(self, text: str, kind: Labels) -> str | None:
        for spelling in (text, text.strip()):
            if (exact := str(composed(spelling))) in kind.codes and (exact or not self._in_grid):
                return exact
        if not isinstance(kind, EnumType):  # A table's keys are data, and must match.
            return None
        if (member := _loose_members(kind).get(folded(text))) is not None:
            self._note("members were matched whatever their case, spaces, dots and underscores")
        return member

    def _date(self, text: str) -> object:
        if (found := spelled(text)) is None:
            return text
        order = None if None in found.parts else self.choose()
        years_from = self.heading.options.years_from
        if found.short and years_from is None:
            if found.disputed(order):
                raise OptionError(
                    f"{self.heading.name}, column {named(self.header)}: the century of "
                    f"{quoted(text)} is ambiguous; to give the earliest year that two digits can "
                    f"mean, {advice('years_from', 1930, 1970)}"
                )
            self._note("years of two digits were read as 1969 to 2029")
        day = found.day(order, years_from)
        if day is None and order is not None:
            return BadValue(f"expected a date in the order {order}, got {quoted(text)}")
        return text if day is None else day.isoformat()

    def _numbers(self, texts: pl.Series) -> Cells:
        import polars as pl

        dtype = pl.Float64 if is_real(self.kind) else pl.Int64
        numbers = texts.cast(dtype, strict=False)
        clean = numbers.null_count() == texts.null_count()
        if clean and dtype == pl.Int64:
            return Packed(numbers.fill_null(0).to_numpy(), not_null(numbers))
        bare = texts if clean else texts.str.strip_chars()
        mark = self.chosen or self._mark(bare)
        plain = bare
        if mark == "," or not clean:
            plain = plain_numerals(bare, mark)
            if (plain.str.len_chars() < bare.str.len_chars()).any():
                self._note("thousands separators were left out")
            whole = plain.str.replace(r"\.0*$", "") if dtype == pl.Int64 else plain
            numbers = whole.cast(dtype, strict=False)
        base = Packed(numbers.fill_null(0).to_numpy(), not_null(numbers))
        odd = numbers.is_null() & texts.is_not_null()
        if not odd.any():
            return base
        # The first character tells a numeral that was too much for Polars from other text.
        tagged = ("+" + plain.filter(odd)).zip_with(
            plain.filter(odd).is_not_null(), "-" + bare.filter(odd)
        )
        patch = _by_distinct(tagged, lambda text: self._odd_number(text[1:], text[0] == "+", mark))
        return Patched(base, np.flatnonzero(odd.to_numpy()), patch)

    def _odd_number(self, text: str, numeral: bool, mark: str) -> object:
        if not numeral and "." in text and isinstance(REAL.read_cell(text), float):
            return BadValue(f"expected {quoted(mark)} as the decimal mark, got {quoted(text)}")
        return self._cell(text)

    def _mark(self, texts: pl.Series) -> str:
        if texts.str.contains(",", literal=True).any():
            return self.choose()
        if not texts.str.contains(".", literal=True).any():
            return "."
        for cells in (texts.head(_GLANCE), texts):
            if marks_shown(cells)["."].any():
                return "."  # Should the rest of the file disagree, its reading is refused.
        return self.choose()


@lru_cache(maxsize=256)
def _loose_members(kind: EnumType) -> dict[str, str | None]:
    """`None` where two members are alike."""
    members: dict[str, str | None] = {}
    for member in filter(None, map(str, kind.members)):
        members[folded(member)] = None if folded(member) in members else member
    return members


def _by_distinct(
    texts: pl.Series, parse: Callable[[str], object], members: Sequence[Any] = ()
) -> Coded:
    coded = encode_strings(Strings(texts), members)
    if coded.distinct is members:
        return coded
    assert isinstance(coded.distinct, list | tuple)
    return replace(coded, distinct=from_list(list(map(parse, coded.distinct))))
