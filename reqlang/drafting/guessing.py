"""The types that a column might have, from the look of its cells. The reader has the last word."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from reqlang.data.batches import composed
from reqlang.io.text import MISSING_WORDS
from reqlang.language.types import (
    BOOL,
    INT,
    REAL,
    SCALARS,
    TEXT,
    EnumType,
    SeqType,
    SetType,
    Type,
)

if TYPE_CHECKING:
    import polars as pl

_INPUT_MEMBERS = 20
_OUTPUT_MEMBERS = 1000  # An output is of little use as text, so it may have more.
_MEMBER_LENGTH = 80
_MARKER_LENGTH = 6  # No marker of a missing value is longer.
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")  # JSON can spell one; a rule file cannot.
_INTEGER = r"^[+-]?[0-9]+$"
_PADDED = r"^[+-]?0[0-9]"
_NOT_A_NUMBER = r"[A-DF-Za-df-z]"


def is_missing(word: str) -> bool:
    return word.lower() in MISSING_WORDS


def _with_digits() -> list[Type]:
    """The types, such as dates, whose cells have digits but are no plain numbers."""
    return [kind for kind in SCALARS if kind not in (BOOL, INT, REAL, TEXT)]


def _may_be_truths(words: list[str]) -> bool:
    """A lone 1 is more likely a count, and F with N a code."""
    initials = {word[:1].lower() for word in words}
    spelt_out = any(word.isalpha() and len(word) > 1 for word in words)
    return spelt_out or initials in ({"0", "1"}, {"f", "t"}, {"n", "y"})


@dataclass
class Words:
    """The distinct strings, for as long as they could be an enum's members."""

    distinct: set[str] | None = field(default_factory=set)
    count: int = 0

    def add(self, distinct: Iterable[str], count: int) -> None:
        self.count += count
        if self.distinct is None:
            return
        for word in distinct:
            self.distinct.add(str(composed(word)))
            unwritable = len(word) > _MEMBER_LENGTH or _HALF_A_CHARACTER.search(word)
            if unwritable or len(self.distinct) > _OUTPUT_MEMBERS:
                self.distinct = None
                return

    def enums(self, *, output: bool, needed: bool = False) -> list[Type]:
        """An enum without the words that stand for a missing value, and then one with them."""
        words = sorted(self.distinct or (), key=lambda word: (word.casefold(), word))
        present = [word for word in words if not is_missing(word)]
        if output:
            likely = needed or len(words) < self.count or not any(" " in word for word in words)
        else:
            likely = 2 <= len(present) <= min(_INPUT_MEMBERS, self.count / 1.5)
        choices = (present, words) if likely else ()
        return [EnumType(members) for members in dict.fromkeys(map(tuple, choices)) if members]


@dataclass
class Lists:
    """What the cells that are lists hold."""

    count: int = 0
    words: Words = field(default_factory=Words)
    kinds: set[type] = field(default_factory=set)
    repeats: bool = False

    def add(self, items: list[object]) -> None:
        self.count += 1
        self.kinds.update(map(type, items))
        words = [item for item in items if isinstance(item, str)]
        distinct = set(words)
        self.words.add(distinct, len(words))
        self.repeats |= len(distinct) < len(words)

    def types(self, *, output: bool) -> list[Type]:
        if self.kinds - {str}:
            items = [BOOL] if self.kinds == {bool} else [INT] if self.kinds == {int} else []
            return [SeqType(item) for item in [*items, REAL, *_with_digits()]]
        others = map(SeqType, _with_digits() if self.kinds else [])
        enums = self.words.enums(output=output, needed=not self.repeats)
        sets = [] if self.repeats else enums if output else [*enums, TEXT]
        return [*others, *map(SetType, sets), *map(SeqType, [*enums, TEXT])]


@dataclass
class Looks:
    """What all of a column's cells look like, in bounded memory."""

    words: Words = field(default_factory=Words)
    lists: Lists = field(default_factory=Lists)
    worded: bool = False  # Some cell has no digit, and is not missing.
    lettered: bool = False  # Some cell has a letter that no number has, and is not missing.
    padded: bool = False  # Some cell starts as 007 does.
    integers: bool = True
    numbers: int = 0
    first_other: str | None = None  # The first cell that is neither a number nor missing.

    def add(self, cells: pl.Series) -> None:
        import polars as pl

        cells = cells.drop_nulls()
        if cells.dtype in (pl.List, pl.Array):
            for part in range(0, len(cells), 1000):
                for items in cells.slice(part, 1000).to_list():
                    self.lists.add(items)
        elif not cells.dtype.is_nested():
            with suppress(pl.exceptions.PolarsError):  # No type takes what has no text.
                self._add_text(cells.cast(pl.String).str.strip_chars())

    def _add_text(self, cells: pl.Series) -> None:
        import polars as pl

        cells = cells.filter(cells != "")
        distinct = cells.unique()
        self.words.add(distinct, len(cells))
        for text in cells.filter(cells.str.starts_with("[")):
            with suppress(ValueError, RecursionError):
                self.lists.add(json.loads(text))
        short = distinct.filter(distinct.str.len_chars() <= _MARKER_LENGTH)
        markers = [word for word in short.filter(~short.str.contains("[0-9]")) if is_missing(word)]
        values = distinct.filter(~distinct.is_in(markers)) if markers else distinct
        numeric = cells.cast(pl.Float64, strict=False).is_finite().fill_null(False)
        self.numbers += int(numeric.sum())
        if self.first_other is None:
            others = (cell for cell in cells.filter(~numeric) if not is_missing(cell))
            self.first_other = next(others, None)
        self.worded |= not values.str.contains("[0-9]").all()
        self.lettered |= values.str.contains(_NOT_A_NUMBER).any()
        self.padded |= values.str.contains(_PADDED).any()
        self.integers &= values.str.contains(_INTEGER).all()

    @property
    def stray(self) -> str | None:
        """A cell that spoils what is nearly a column of numbers."""
        nearly = self.numbers >= 0.9 * self.words.count and not self.padded
        return self.first_other if nearly else None

    @property
    def empty(self) -> bool:
        distinct = self.words.distinct
        return not self.lists.count and distinct is not None and all(map(is_missing, distinct))

    def types(self, *, output: bool) -> list[Type]:
        """The likeliest first."""
        if self.empty:
            return [TEXT]
        types = self.lists.types(output=output) if self.lists.count else []
        words = [word for word in self.words.distinct or () if not is_missing(word)]
        if _may_be_truths(words) and not self.padded:
            types.append(BOOL)
        if not (self.worded or self.lettered or self.padded):
            types += [INT] if self.integers else [REAL]
        if not self.worded:
            types += _with_digits()
        codes = all(word.isdecimal() for word in words)
        if not self.lists.count and (output or not codes):
            types += self.words.enums(output=output)
        return [*types, TEXT]
