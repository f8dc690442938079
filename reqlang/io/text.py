"""The text of a file's cells, as values of the declared type.

Text that spells no such value stays text, which the type then refuses in its own words.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from reqlang.data.batches import composed, folded
from reqlang.data.cells import Cells, Coded, Packed, Patched, Strings, not_null
from reqlang.data.series import cells_of, from_list
from reqlang.data.values import BadValue
from reqlang.data.words import encode_words, has_words
from reqlang.errors import DataError
from reqlang.io.choices import texts_of, topic
from reqlang.io.dates import spelled
from reqlang.io.numbers import marks_shown, plain_numerals
from reqlang.io.options import advice
from reqlang.io.sheet_xml import SheetError
from reqlang.io.sources import Heading, Raw
from reqlang.language.types import (
    BoolType,
    EnumType,
    Labels,
    SeqType,
    SetType,
    TextType,
    Type,
    is_real,
)
from reqlang.wording import named, quoted

if TYPE_CHECKING:
    import polars as pl

_NUMBER = re.compile(
    r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|nan|inf|infinity)", re.I | re.A
)
_MIDNIGHT = re.compile(r"([0-9]{4}-[0-9]{2}-[0-9]{2})[T ]00:00(:00(\.0+)?)?")
_BIT = re.compile(r"([01])([.,]0{1,2})?")
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "wahr", "vrai", "verdadero"), True),
    **dict.fromkeys(("false", "f", "no", "n", "falsch", "faux", "falso"), False),
}
MISSING_WORDS = {"na", "n/a", "null", "nan", "?", "#n/a", "<na>", "nat", "\\n"}
_GLANCE = 256  # So many cells nearly always show a decimal point, if there is one.


def parse_cell(text: str, kind: Type) -> object:
    """One cell that needs no choice, as a Python value for `values.reader`."""
    if isinstance(kind, TextType) or has_words(kind):
        return text
    if not text:
        return None
    if isinstance(kind, BoolType):
        return bit[1] == "1" if (bit := _BIT.fullmatch(text)) else _TRUTHS.get(text.lower(), text)
    if isinstance(kind, SetType | SeqType):
        return _parse_list(text, kind.item)
    if topic(kind) == "decimal":
        if _NUMBER.fullmatch(text):
            with suppress(InvalidOperation):
                return float(text) if is_real(kind) else Decimal(text)
        return text
    return midnight[1] if (midnight := _MIDNIGHT.fullmatch(text)) else text


def _parse_list(text: str, item: Type) -> object:
    with suppress(ValueError, RecursionError, InvalidOperation):
        real = is_real(item)
        items = json.loads(text, parse_int=float) if real else json.loads(text, parse_float=Decimal)
        if isinstance(items, list):
            return items
    return BadValue(f'expected a JSON list, such as [1, 2] or ["a"], got {quoted(text)}')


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
        worded = isinstance(kind, TextType) or has_words(kind)
        if worded and self._in_grid and not (cell is None or isinstance(cell, BadValue)):
            self._note("cells that are not text were read as text, without their formatting")
            return as_text(cell)
        return cell

    def _items(self, cell: object, item: Type) -> object:
        if not isinstance(cell, list):
            return cell
        if is_real(item):
            return [float(each) if isinstance(each, Decimal) else each for each in cell]
        if isinstance(item, EnumType) and has_words(item):
            return [(self._member(e, item) or e) if isinstance(e, str) else e for e in cell]
        return cell

    def _texts(self, texts: pl.Series) -> Cells:
        kind = self.kind
        if isinstance(kind, TextType):
            return Strings(self._trimmed(texts) if self._in_grid else texts)
        if isinstance(kind, EnumType) and has_words(kind) and "" not in kind.codes:
            [(codes, found)] = encode_words([(texts.rechunk(), kind)])
            if found is None or np.count_nonzero(~found) == texts.null_count():
                return Coded(codes if found is None else codes * found, list(kind.members), found)
        if topic(kind) == "decimal":
            return self._numbers(texts)
        return _by_distinct(texts, self._cell)

    def _trimmed(self, texts: pl.Series) -> pl.Series:
        trimmed = texts.str.strip_chars()
        lengths = trimmed.str.len_bytes()
        if lengths.sum() != texts.str.len_bytes().sum():
            self._note("spaces round the text were left out")
        return trimmed.replace("", None) if lengths.min() == 0 else trimmed

    def _cell(self, text: str) -> object:
        kind, bare = self.kind, text.strip()
        if isinstance(kind, Labels) and has_words(kind):
            if (text or not self._in_grid) and (member := self._member(text, kind)) is not None:
                return member
            if not (bare or self._in_grid):
                return text
        if bare.lower() in MISSING_WORDS:
            self._note(f"{quoted(bare)} was read as missing")
            return None
        if not bare:
            return None
        if topic(kind) == "dates":
            return self._date(bare)
        value = parse_cell(bare, kind)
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
                raise DataError(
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
        if not numeral and "." in text and _NUMBER.fullmatch(text):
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


def _by_distinct(texts: pl.Series, parse: Callable[[str], object]) -> Coded:
    import polars as pl

    distinct = texts.drop_nulls().unique(maintain_order=True)
    codes = texts.cast(pl.Enum(distinct)).to_physical().fill_null(0).to_numpy()
    return Coded(codes, from_list(list(map(parse, distinct.to_list()))), not_null(texts))
