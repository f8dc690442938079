"""Counts with a few examples. Those of consecutive parts of the data add up exactly."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias, TypeVar

from reqlang.language.program import Rule, RuleKind, Tolerance

MAX_EXAMPLES = 3  # Of each verdict for a rule, of bad cells for a column, and of infeasible rows.
MAX_PAIRED = 100  # Pairs are counted among the first so many rules that are ever not true.
MAX_SOLVED = 200  # Rows that need a search of their own: only the first so many get one.

Verdict: TypeAlias = Literal["failed", "unknown"]
VERDICTS: tuple[Verdict, ...] = ("failed", "unknown")
Conflict: TypeAlias = tuple[str, ...]


@dataclass(frozen=True)
class Located:
    row: int  # Counted from 0, through all the data.
    place: str  # Such as "loans.csv, line 12", or "row 11" for data in memory.
    id: str | None = field(default=None, kw_only=True)  # Its cell in the column that names rows.


_Located = TypeVar("_Located", bound=Located)


def place_in_memory(row: int) -> str:
    return f"row {row}"


Ids: TypeAlias = Callable[[int], str | None]


def identified(found: Sequence[_Located], ids: Ids | None) -> tuple[_Located, ...]:
    return tuple(found if ids is None else (replace(each, id=ids(each.row)) for each in found))


def _joined(
    early: Sequence[_Located], late: Sequence[_Located], offset: int, most: int = MAX_EXAMPLES
) -> tuple[_Located, ...]:
    """The first of both, where `late` counts its rows from `offset`."""
    joined = list(early)
    for found in late[: most - len(early)]:
        row = found.row + offset
        numbered = found.place == place_in_memory(found.row)
        joined.append(
            replace(found, row=row, place=place_in_memory(row) if numbered else found.place)
        )
    return tuple(joined)


@dataclass(frozen=True)
class Example(Located):
    """A row on which a rule is not true."""

    verdict: Verdict
    values: Mapping[str, str]  # What the rule read, as a rule file would write it.
    cause: str = ""  # The item and the sums that are to blame, and a message that holds values.


@dataclass(frozen=True)
class RuleTally:
    """How one rule, warning or assumption fared."""

    kind: RuleKind
    message: str | None
    passed: int = 0
    failed: int = 0
    unknown: int = 0
    examples: tuple[Example, ...] = ()
    applied: bool | None = None  # Whether its condition was ever true. `None` if it has none.
    text: str = ""  # The condition, as it was written.
    tolerance: Tolerance | None = None
    dataset: bool = False  # Whether it reads other rows, so that reports of parts do not add up.
    # Only a rule with one verdict for all the data has this: from source text to its value.
    measured: Mapping[str, str] | None = None

    @classmethod
    def of(cls, rule: Rule) -> RuleTally:
        """Before any row is counted."""
        applied = None if rule.premise is None else False
        return cls(
            rule.kind, rule.message, applied=applied, text=rule.text, tolerance=rule.tolerance
        )

    @property
    def by_row(self) -> bool:
        """If not, `passed`, `failed` and `unknown` sum to 1."""
        return self.measured is None

    @property
    def broken(self) -> int:
        """The verdicts that count against it. An unknown assumption excludes nothing."""
        return self.failed + (0 if self.kind == "assumption" else self.unknown)

    @property
    def allowed(self) -> int:
        """How many of those its tolerance allows."""
        rows = self.passed + self.failed + self.unknown
        return 0 if self.tolerance is None else self.tolerance.allowed(rows)

    def examples_of(self, verdict: Verdict) -> tuple[Example, ...]:
        return tuple(example for example in self.examples if example.verdict == verdict)

    def followed_by(self, later: RuleTally, offset: int = 0) -> RuleTally:
        """The tally of both parts, where `later` counts its rows from `offset`."""
        examples = self.examples
        if later.examples:
            failed, unknown = (
                _joined(self.examples_of(each), later.examples_of(each), offset)
                for each in VERDICTS
            )
            examples = failed + unknown
        return replace(
            self,
            passed=self.passed + later.passed,
            failed=self.failed + later.failed,
            unknown=self.unknown + later.unknown,
            examples=examples,
            applied=self.applied or later.applied,
        )


@dataclass(frozen=True)
class BadCell(Located):
    problem: str


@dataclass(frozen=True)
class CellTally:
    """The cells of one column that do not fit its declaration."""

    count: int = 0
    examples: tuple[BadCell, ...] = ()

    def followed_by(self, later: CellTally, offset: int = 0) -> CellTally:
        return CellTally(self.count + later.count, _joined(self.examples, later.examples, offset))


@dataclass(frozen=True)
class LabelTally:
    """The rows whose own outputs are feasible (S₁), and the rest (S₀)."""

    consistent: int
    inconsistent: int

    @property
    def error_floor(self) -> float:
        """The share of rows that every verified model gets wrong."""
        return self.inconsistent / max(self.consistent + self.inconsistent, 1)


@dataclass(frozen=True)
class InfeasibleRow(Located):
    """A row with no feasible output."""

    conflict: Conflict
    values: Mapping[str, str]  # The inputs that those rules read.


@dataclass(frozen=True)
class Infeasible:
    """The rows whose inputs are valid, but for which no output meets the rules."""

    rows: int
    undecided: int  # The solver gave up on these.
    unsearched: int  # These needed a search of their own, and came too late to get one.
    conflicts: Mapping[Conflict, int]  # The commonest first.
    examples: tuple[InfeasibleRow, ...]


@dataclass(frozen=True)
class Solved(Located):
    """What one row's own search found."""

    outcome: Literal["feasible", "infeasible", "undecided"]
    conflict: Conflict = ()
    values: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class SearchTally:
    """Rows searched singly are kept apart, so that the cap on them is the same for any split."""

    conflicts: Mapping[Conflict, int] = field(default_factory=dict)  # Found for many rows at once.
    examples: tuple[InfeasibleRow, ...] = ()
    hard: int = 0  # The rows that need a search of their own,
    solved: tuple[Solved, ...] = ()  # and the first of them.

    @property
    def searches_left(self) -> int:
        """How many more rows may be searched singly. None may, once the solver has given up."""
        gave_up = bool(self.solved) and self.solved[-1].outcome == "undecided"
        return 0 if gave_up else MAX_SOLVED - len(self.solved)

    def followed_by(self, later: SearchTally, offset: int = 0) -> SearchTally:
        return SearchTally(
            Counter(self.conflicts) + Counter(later.conflicts),
            _joined(self.examples, later.examples, offset),
            self.hard + later.hard,
            _joined(self.solved, later.solved, offset, len(self.solved) + self.searches_left),
        )

    def identified(self, ids: Ids | None) -> SearchTally:
        examples, solved = identified(self.examples, ids), identified(self.solved, ids)
        return replace(self, examples=examples, solved=solved)

    def summary(self) -> Infeasible:
        infeasible = [found for found in self.solved if found.outcome == "infeasible"]
        conflicts = Counter(self.conflicts) + Counter(found.conflict for found in infeasible)
        examples = [
            *self.examples,
            *(InfeasibleRow(f.row, f.place, f.conflict, f.values, id=f.id) for f in infeasible),
        ]
        return Infeasible(
            conflicts.total(),
            sum(found.outcome == "undecided" for found in self.solved),
            self.hard - len(self.solved),
            dict(sorted(conflicts.items(), key=lambda item: (-item[1], item[0]))),
            tuple(sorted(examples, key=lambda found: found.row)[:MAX_EXAMPLES]),
        )
