"""What the readers make of another tool's file. Variables are columns, counted from 0."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from reqlang.errors import DataError
from reqlang.wording import escaped, quoted
from reqlang_grammar import MAX_RULES, Source

# Both keep the rule file inside the limits on loading it.
MAX_COLUMNS = 500_000
MAX_MENTIONS = 1_000_000


@dataclass(frozen=True, slots=True)
class ColumnLiteral:
    column: int
    holds: bool

    def __invert__(self) -> ColumnLiteral:
        return ColumnLiteral(self.column, not self.holds)


@dataclass(frozen=True)
class Implication:
    """Where all the premises hold, one of the conclusions does."""

    premises: tuple[ColumnLiteral, ...]
    conclusions: tuple[ColumnLiteral, ...]


@dataclass(frozen=True, slots=True)
class Addend:
    negative: bool
    factor: str | None  # Numbers keep their spelling, so that none is rounded.
    column: int


@dataclass(frozen=True)
class Inequality:
    terms: tuple[Addend, ...]
    relation: str
    bound: str


@dataclass(frozen=True)
class LabelRules:
    size: int
    rules: dict[str, Implication]
    size_is_stated: bool  # Otherwise there may be more labels than the rules mention.


@dataclass(frozen=True)
class LinearRules:
    columns: frozenset[int]
    rules: dict[str, tuple[Inequality, ...]]  # Each rule is a choice among inequalities.


def clause_of(literals: list[ColumnLiteral]) -> Implication:
    """A disjunction, as an implication if it has a negated literal and one more."""
    denied = [literal for literal in literals if not literal.holds]
    affirmed = [literal for literal in literals if literal.holds]
    if denied and not affirmed:
        affirmed = [denied.pop()]
    return Implication(tuple(~literal for literal in denied), tuple(affirmed))


class Lines:
    """A file's lines that are not blank. It knows the place, and counts towards the limits."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.number = 1
        self._mentions = 0

    def __iter__(self) -> Iterator[str]:
        for number, line in enumerate(self.source.text.split("\n"), 1):
            if text := line.strip():
                self.number = number
                yield text

    def error(self, cause: str, number: int | None = None) -> DataError:
        return DataError(f"{escaped(self.source.name)}, line {number or self.number}: {cause}")

    def unexpected(self, wanted: str, found: str) -> DataError:
        return self.error(f"expected {wanted}, got {quoted(found) if found else 'nothing'}")

    def column(self, digits: str, first: int = 0) -> int:
        """The column of the variable so numbered, in a format that counts from `first`."""
        column = whole(digits) - first
        if column >= MAX_COLUMNS:
            raise self.error(f"{quoted(digits)} is past the limit of {MAX_COLUMNS:,} variables")
        self._mentions += 1
        if self._mentions > MAX_MENTIONS:
            raise self.error(f"the rules are past the limit of {MAX_MENTIONS:,} terms")
        return column

    def allow_rules(self, count: int) -> None:
        if count > MAX_RULES:
            raise self.error(f"this is past the limit of {MAX_RULES:,} rules")


def whole(digits: str) -> int:
    """Digits as a number. A very long one is cut to a length that is still past every limit."""
    return int(digits.lstrip("0")[:18] or "0")
