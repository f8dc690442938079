"""The types that a column might have, from how its cells look. `fitting.py` then tries them."""

from __future__ import annotations

import datetime
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from decimal import Decimal
from functools import cache
from typing import TYPE_CHECKING, Any

from reqlang.data.flatten import is_absent
from reqlang.data.values import BadValue, composed
from reqlang.drafting.printing import Drafted, DraftedRecord, NoType, is_declarable
from reqlang.io.cell_text import MISSING_WORDS, python_list
from reqlang.language.limits import MAX_LEVELS, MAX_PARTS
from reqlang.language.types import (
    BOOL,
    DATE,
    DURATION,
    INT,
    REAL,
    SCALARS,
    TEXT,
    TIMESTAMP,
    EnumType,
    SeqType,
    SetType,
    Type,
)
from reqlang.wording import named

if TYPE_CHECKING:
    import polars as pl

_INPUT_MEMBERS = 20
_OUTPUT_MEMBERS = 1000  # An output is of little use as text, so it may have more.
_MEMBER_LENGTH = 80
_MOST_FIELDS = 1000  # An object with more is a map, whose keys are data.
_SHORT = 2000  # Rows. For so few, starting a query takes longer than running it.
_HALF_A_CHARACTER = re.compile(r"[\ud800-\udfff]")  # JSON can spell one; a rule file cannot.
# Rows often repeat a few people, whose names and ids then look like an enum's members.
_OPEN_ENDED = re.compile(r"(?i:(^|[\W_])(id|name)s?)$|[a-z](Id|ID|Name)s?$")
_INTEGER = r"^[+-]?[0-9]+$"
_CENTS = r"[.,][0-9]{2}[^0-9.,]*$"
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
class DistinctStrings:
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
class ListProfile:
    """What the cells that are lists hold."""

    count: int = 0
    words: DistinctStrings = field(default_factory=DistinctStrings)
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
class NestedProfile:
    """The values at one path of a column. `paths` counts those of the whole column."""

    level: int = 0
    paths: list[int] = field(default_factory=lambda: [1])
    count: int = 0  # Of those that are not missing.
    forms: set[type] = field(default_factory=set)
    times: list[Type] = field(default_factory=lambda: [DATE, TIMESTAMP])  # That take every value.
    words: DistinctStrings = field(default_factory=DistinctStrings)
    fields: dict[str, NestedProfile] = field(default_factory=dict)
    item: NestedProfile | None = None
    refusal: str | None = None

    def add(self, value: object) -> None:
        if is_absent(value):
            return
        self.count += 1
        self.forms.add(type(value))
        self.times = [kind for kind in self.times if _takes(kind, value)]
        if isinstance(value, str):
            self.words.add([value], 1)
        elif not isinstance(value, dict | list) or self.refusal:
            return
        elif self.level == MAX_LEVELS:
            self.refusal = f"it is nested more than {MAX_LEVELS} deep"
        elif isinstance(value, list):
            self.item = self.item or self._inner()
            for item in value:
                self.item.add(item)
            if any(map(is_absent, value)):
                self.refusal = "some of its items are missing"
        else:
            self._add_record(value)

    def _add_record(self, record: dict[str, object]) -> None:
        for name, value in record.items():
            if name not in self.fields:
                if len(self.fields) == _MOST_FIELDS or self.paths[0] >= MAX_PARTS // 2:
                    self.refusal = "it has too many different keys"
                    return
                self.fields[name] = self._inner()
            self.fields[name].add(value)

    def _inner(self) -> NestedProfile:
        self.paths[0] += 1
        return NestedProfile(self.level + 1, self.paths)

    def settled(self, name: str = "") -> Type:
        """The one type that holds all the values. Raises `NoType`."""
        forms = self.forms
        if self.refusal:
            raise NoType(self.refusal)
        if forms == {dict}:
            return self._record()
        if forms == {list} and self.item is not None:
            return SeqType(self.item.settled(name))
        if forms and self.times:
            return self.times[0]
        if forms == {datetime.timedelta}:
            return DURATION
        if forms <= {str}:
            # Not as for an output's column: nested names and ids would all become members.
            enums = self.words.enums(output=False)
            return enums[-1] if enums and not _OPEN_ENDED.search(name) else TEXT
        if forms == {bool} or forms == {int}:
            return BOOL if forms == {bool} else INT
        if forms <= {int, float, Decimal}:
            return REAL
        raise NoType("no one type holds its values")

    def _record(self) -> Type:
        fields, left_out = [], []
        for name, part in self.fields.items():
            try:
                if not (isinstance(name, str) and is_declarable(name)):
                    raise NoType("a rule file cannot write its name")
                kind = part.settled(name)
            except NoType as error:
                left_out.append(f"{named(str(name))} is left out, since {error}.")
                continue
            empty = not part.count or (part.item is not None and not part.item.count)
            remarks = ["no values to tell the type from"] * empty
            fields.append(Drafted(name, kind, part.count < self.count, remarks=remarks))
        if not fields:
            raise NoType("none of its fields can be declared")
        return DraftedRecord(tuple(fields), left_out)


def _takes(kind: Type, value: object) -> bool:
    with suppress(BadValue):
        return kind.read(value) is not None
    return False


@cache
def _aggregates() -> list[pl.Expr]:
    """All the statistics of a column's text, as one query, since a file may have thousands."""
    import polars as pl

    cell = pl.col("cell")
    filled = cell != ""
    marker = cell.str.contains(f"(?i)^({'|'.join(map(pl.escape_regex, MISSING_WORDS))})$")
    value, numeric = filled & ~marker, cell.cast(pl.Float64, strict=False).is_finite()
    return [
        cell.filter(filled).unique().head(_OUTPUT_MEMBERS + 1).implode().alias("distinct"),
        filled.sum().alias("count"),
        cell.filter(cell.str.contains(r"^[\[{]")).implode().alias("lists"),
        cell.filter(marker).unique().implode().alias("markers"),
        numeric.sum().alias("numbers"),
        cell.filter(value & ~numeric.fill_null(False)).first().alias("first_other"),
        (value & ~cell.str.contains("[0-9]")).any().alias("worded"),
        (value & cell.str.contains(_NOT_A_NUMBER)).any().alias("lettered"),
        cell.str.contains(_PADDED).any().alias("padded"),
        cell.str.contains(_CENTS).any().alias("cents"),
        (~value | cell.str.contains(_INTEGER)).all().alias("integers"),
    ]


@dataclass
class ColumnProfile:
    """What all of a column's cells look like, in bounded memory."""

    words: DistinctStrings = field(default_factory=DistinctStrings)
    lists: ListProfile = field(default_factory=ListProfile)
    nested: NestedProfile = field(default_factory=NestedProfile)
    worded: bool = False  # Some cell has no digit, and is not missing.
    lettered: bool = False  # Some cell has a letter that no number has, and is not missing.
    padded: bool = False  # Some cell starts as 007 does.
    integers: bool = True
    cents: bool = False  # Some cell ends as 1.00 does, so the column is real even if all are whole.
    markers: set[str] = field(default_factory=set)  # Its spellings of a missing cell.
    numbers: int = 0
    first_other: str | None = None  # The first cell that is neither a number nor missing.

    def add(self, seen: Mapping[str, Any]) -> None:
        """Add the results of `_aggregates` for one piece."""
        self.words.add(seen["distinct"], seen["count"])
        for text in seen["lists"]:
            with suppress(ValueError, RecursionError):
                self.add_value((text[0] == "[" and python_list(text)) or json.loads(text))
        self.markers.update(seen["markers"])
        self.numbers += seen["numbers"]
        self.first_other = self.first_other or seen["first_other"]
        self.worded |= seen["worded"]
        self.lettered |= seen["lettered"]
        self.padded |= seen["padded"]
        self.cents |= seen["cents"]
        self.integers &= seen["integers"]

    def add_value(self, value: object) -> None:
        """A cell that is a list or a record."""
        if isinstance(value, list):
            self.lists.add(value)
        if not isinstance(value, list) or self.lists.kinds & {dict, list}:
            self.nested.add(value)

    @property
    def stray(self) -> str | None:
        """A cell that spoils what is nearly a column of numbers."""
        nearly = self.numbers >= 0.9 * self.words.count and not self.padded
        return self.first_other if nearly else None

    @property
    def placeholder(self) -> str | None:
        """A cell of signs alone, such as `-`, that may stand for a missing number."""
        others = [word for word in self.words.distinct or () if not is_missing(word)]
        others = [word for word in others if not any(map(str.isdigit, word))]
        mark = self.stray or (self.first_other if others == [self.first_other] else None)
        return mark if self.numbers and mark and not any(map(str.isalnum, mark)) else None

    @property
    def empty(self) -> bool:
        distinct = self.words.distinct
        compound = self.lists.count or self.nested.count
        return not compound and distinct is not None and all(map(is_missing, distinct))

    def types(self, *, output: bool) -> list[Type]:
        """The types to try, the likeliest first."""
        if self.empty:
            return [TEXT]
        if self.nested.count:
            with suppress(NoType):
                return [self.nested.settled(), TEXT]
        types = self.lists.types(output=output) if self.lists.count else []
        words = [word for word in self.words.distinct or () if not is_missing(word)]
        if _may_be_truths(words) and not self.padded:
            types.append(BOOL)
        if not (self.worded or self.lettered or self.padded):
            types += [INT] if self.integers else [REAL]
        if not self.worded:
            # A bare 09:30:00 is more likely a time of day.
            types += [kind for kind in _with_digits() if kind != DURATION or self.lettered]
        codes = all(word.isdecimal() for word in words)
        if not self.lists.count and (output or not codes):
            types += self.words.enums(output=output)
        return [*types, TEXT]


def add_to_profiles(columns: Sequence[tuple[ColumnProfile, pl.Series]]) -> None:
    """Add each column of a piece to its profile. Short columns share one query."""
    import polars as pl

    texts = []
    for profile, cells in columns:
        if cells.dtype in (pl.List, pl.Array, pl.Struct):
            for part in range(0, len(cells), 1000):
                for value in cells.slice(part, 1000).drop_nulls().to_list():
                    profile.add_value(value)
        elif cells.dtype == pl.Duration:
            texts.append((profile, cells.dt.to_string("iso")))
        elif not cells.dtype.is_nested():
            with suppress(pl.exceptions.PolarsError):  # No type takes what has no text.
                texts.append(
                    (profile, cells if cells.dtype == pl.String else cells.cast(pl.String))
                )
    bare = pl.col("cell").str.strip_chars()
    if texts and (rows := len(texts[0][1])) <= _SHORT:
        stacked = pl.concat([cells for _, cells in texts], rechunk=True).to_frame("cell")
        stacked = stacked.select(bare, column=pl.int_range(pl.len()) // max(rows, 1)).drop_nulls()
        for seen in stacked.group_by("column").agg(_aggregates()).iter_rows(named=True):
            texts[seen["column"]][0].add(seen)
        return
    for profile, cells in texts:
        frame = cells.to_frame("cell").drop_nulls().select(bare)
        profile.add(frame.select(_aggregates()).row(0, named=True))
