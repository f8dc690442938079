"""Counts with a few examples. Those of consecutive parts of the data add up exactly."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

MAX_EXAMPLES = 3  # Of each verdict for a rule, and of bad cells for a column.

Verdict: TypeAlias = Literal["failed", "unknown"]
VERDICTS: tuple[Verdict, ...] = ("failed", "unknown")


@dataclass(frozen=True)
class Example:
    """A row on which a rule is not true."""

    row: int  # Counted from 0, through all the data.
    place: str  # Such as "loans.csv, line 12".
    verdict: Verdict
    values: Mapping[str, str]  # What the rule read, as a rule file would write it.


@dataclass(frozen=True)
class RuleTally:
    """How one rule or assumption fared."""

    kind: Literal["rule", "assumption"]
    message: str | None
    passed: int = 0
    failed: int = 0
    unknown: int = 0
    examples: tuple[Example, ...] = ()

    def examples_of(self, verdict: Verdict) -> tuple[Example, ...]:
        return tuple(example for example in self.examples if example.verdict == verdict)

    def followed_by(self, later: RuleTally, offset: int = 0) -> RuleTally:
        """The tally of both parts, where `later` counts its rows from `offset`."""
        examples: list[Example] = []
        for verdict in VERDICTS:
            moved = [replace(found, row=found.row + offset) for found in later.examples_of(verdict)]
            examples += [*self.examples_of(verdict), *moved][:MAX_EXAMPLES]
        return RuleTally(
            self.kind,
            self.message,
            self.passed + later.passed,
            self.failed + later.failed,
            self.unknown + later.unknown,
            tuple(examples),
        )


@dataclass(frozen=True)
class BadCell:
    row: int
    place: str
    problem: str


@dataclass(frozen=True)
class CellTally:
    """The cells of one column that do not fit its declaration."""

    count: int = 0
    examples: tuple[BadCell, ...] = ()

    def followed_by(self, later: CellTally, offset: int = 0) -> CellTally:
        moved = [replace(cell, row=cell.row + offset) for cell in later.examples]
        return CellTally(self.count + later.count, (*self.examples, *moved)[:MAX_EXAMPLES])
