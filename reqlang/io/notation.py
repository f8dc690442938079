"""A column's notation: its decimal mark, or its order of day and month.

It is chosen once for the whole column, from what all of its cells show.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from reqlang.data.columns import Array
from reqlang.errors import DataError
from reqlang.io.dates import orders_shown, split_times
from reqlang.io.numbers import marks_shown, split_units
from reqlang.io.options import OptionError, advice
from reqlang.io.sources import FileInfo, RawColumn, RawRows
from reqlang.language.types import TimestampType, Type, is_int
from reqlang.wording import named, quoted

if TYPE_CHECKING:
    import polars as pl

_OVERWHELMING = 20  # With so many cells for each one against, a notation settles ambiguous cells.
_MEANINGS = {
    ".": "a decimal point",
    ",": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
}


@dataclass(frozen=True)
class Notation:
    value: str
    note: str | None = None
    contested: bool = False  # Some cells allow only the other reading.
    units: tuple[str, ...] = ()  # The currencies and percent signs in a column of numbers.


def texts_of(raw: RawColumn) -> pl.Series | None:
    """A column's cells that are text, with null for the rest."""
    import polars as pl

    if isinstance(raw, list):
        texts = [cell if isinstance(cell, str) else None for cell in raw]
        return pl.Series(texts, dtype=pl.String) if texts.count(None) < len(texts) else None
    return raw.cast(pl.String) if raw.dtype in (pl.String, pl.Categorical, pl.Enum) else None


@dataclass
class NotationCounts:
    """How many cells of a column show each notation, and the first that does.

    The keys are those of `numbers.marks_shown` and `dates.orders_shown`.
    """

    counts: Counter[str] = field(default_factory=Counter)
    first: dict[str, tuple[int, str]] = field(default_factory=dict)  # The line and the text.
    units: set[str] = field(default_factory=set)
    unmarked: bool = False  # Some number has neither a point nor a comma.
    uneven: bool = False  # Some number such as 1,234 would not be whole with a decimal mark.

    def add(self, kind: Type, raw: RawColumn, lines: Array) -> None:
        if (texts := texts_of(raw)) is None:
            return
        texts = texts.str.strip_chars()
        if kind.cell_option == "decimal":
            numerals, units = split_units(texts)
            shown = marks_shown(numerals)
            self.units.update(() if units is None else units.drop_nulls().unique())
            self.unmarked |= numerals.str.contains("^[-+−]?[0-9]+$").any()
            self.uneven |= (
                (shown["1,234"] | shown["1.234"]) & ~numerals.str.ends_with("000")
            ).any()
            for sign, cells in shown.items():
                if len(rows := cells.arg_true()):
                    self._count(sign, len(rows), int(lines[rows[0]]), texts[rows[0]])
            return
        import polars as pl

        dates = split_times(texts)[0] if isinstance(kind.written_as, TimestampType) else texts
        frame = dates.to_frame("text").with_row_index().drop_nulls()
        groups = frame.group_by("text", maintain_order=True).agg(pl.first("index"), pl.len())
        for text, row, count in groups.iter_rows():
            for sign in orders_shown(text):
                self._count(sign, count, int(lines[row]), texts[row])

    def _count(self, sign: str, count: int, line: int, text: str) -> None:
        self.counts[sign] += count
        self.first.setdefault(sign, (line, text))

    def example(self, sign: str, unit: str) -> str:
        line, text = self.first[sign]
        return f"{quoted(text)} at {unit} {line}"


def survey(parts: Iterable[RawRows], kinds: Mapping[int, Type]) -> dict[int, NotationCounts]:
    """Count the notations in the columns at these positions, over all the parts of a file."""
    found = {position: NotationCounts() for position in kinds}
    for rows in parts:
        for position, raw in zip(kinds, rows.fetch(dict.fromkeys(kinds)), strict=True):
            found[position].add(kinds[position], raw, rows.lines)
    return found


def decide(
    info: FileInfo, position: int, kind: Type, evidence: NotationCounts, *, commas: bool
) -> Notation:
    """The notation that the user gave, or that the cells show. An ambiguous column is refused.

    `commas` is whether other columns of the file have decimal commas.
    """
    told = getattr(info.options, str(kind.cell_option))
    notation = Notation(told) if told else _weigh(info, position, kind, evidence, commas=commas)
    return replace(notation, units=tuple(sorted(evidence.units)))


def _weigh(
    info: FileInfo, position: int, kind: Type, evidence: NotationCounts, *, commas: bool
) -> Notation:
    counts, unit, subject = evidence.counts, info.unit, str(kind.cell_option)
    column = f"column {named(info.names[position].strip())}"
    readings = (".", ",") if subject == "decimal" else ("dmy", "mdy")
    doubts = [sign for sign in ("1,234", "1.234", "either") if counts[sign]]

    def refusal(cause: str, *values: str) -> DataError:
        return OptionError(f"{info.name}, {column}: {cause}; {advice(subject, *values)}")

    if _may_start_with_years(counts):
        cause = f"{evidence.example('ymd', unit)} may start with its year, or end with it"
        raise refusal(cause, "ymd", *readings)
    more, fewer = sorted(readings, key=lambda reading: -counts[reading])
    if counts[fewer] and counts[more] <= counts[fewer] * (_OVERWHELMING if doubts else 1):
        has = (f"{evidence.example(each, unit)} has {_MEANINGS[each]}" for each in readings)
        raise refusal(", but ".join(has), *readings)
    if counts[more]:
        note = f"{column} was read with {_MEANINGS[more]}, as {evidence.example(more, unit)} shows"
        usual = more == "." and not (counts["1,234"] or counts[fewer])
        return Notation(more, None if usual else note, bool(counts[fewer]))
    if not doubts:
        return Notation(more)
    example = evidence.example(doubts[0], unit)
    continental, whole = info.separator == ";" or commas, is_int(kind)
    if doubts == ["1.234"] and not continental:
        # This is how any program writes three decimals, but not a price, nor only some integers.
        if not (evidence.units - {"%"} or (whole and evidence.unmarked)):
            return Notation(".", f"{column} was read with a decimal point, as in {example}")
    elif len(doubts) == 1 and whole and evidence.uneven and not info.options.strict:
        mark = "." if doubts == ["1,234"] else ","
        return Notation(mark, f"{column} holds whole numbers, so {example} was read as thousands")
    doubt = "the day or the month first" if subject == "dates" else "decimals or thousands"
    raise refusal(
        f"{example} is ambiguous: it may have {doubt}, and no cell shows which", *readings
    )


def _may_start_with_years(counts: Counter[str]) -> bool:
    """Whether all of a column's dates fit 24/03/01, and their last parts vary as days would."""
    dated = sum(counts[sign] for sign in ("dmy", "mdy", "either", "alike"))
    firsts, lasts = (sum(sign.startswith(end) for sign in counts) for end in ("first", "last"))
    return counts["ymd"] >= max(dated, 1) and firsts <= lasts
