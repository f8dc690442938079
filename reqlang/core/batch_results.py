"""What `verify_batch` answers: arrays for the whole, and a `Result` for any row on request."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, get_args

import numpy as np

from reqlang.core.results import Reason, Result
from reqlang.data.batches import Batch
from reqlang.data.columns import Array, Column, Mask
from reqlang_solvers.lazy import cached_property

# A row's outcome is its place here.
OUTCOMES: tuple[str, ...] = ("kept", "repaired", *get_args(Reason))
REPAIRED = OUTCOMES.index("repaired")


class RuleFlags:
    """A bit for each rule and row. A rule with none set takes no room."""

    def __init__(self, names: Sequence[str], size: int) -> None:
        self._names = names
        self._size = size
        self._bits: dict[int, Array] = {}

    def add(self, rule: int, start: int, flags: Mask) -> None:
        """Flag a rule in the rows from `start` on."""
        if flags.any():
            packed = np.packbits(np.concatenate([np.zeros(start % 8, dtype=bool), flags]))
            self._of(rule)[start // 8 : start // 8 + len(packed)] |= packed

    def add_names(self, row: int, names: Sequence[str]) -> None:
        for name in names:
            self._of(self._names.index(name))[row // 8] |= 128 >> row % 8

    def _of(self, rule: int) -> Array:
        if rule not in self._bits:
            self._bits[rule] = np.zeros(self._size // 8 + 1, dtype=np.uint8)
        return self._bits[rule]

    def flags(self, rule: int) -> Mask:
        if rule not in self._bits:
            return np.zeros(self._size, dtype=bool)
        return np.unpackbits(self._bits[rule], count=self._size).view(bool)

    def names(self, row: int) -> tuple[str, ...]:
        byte, bit = row // 8, 128 >> row % 8
        return tuple(self._names[r] for r in sorted(self._bits) if self._bits[r][byte] & bit)

    def all_names(self) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = [()] * self._size
        for rule in sorted(self._bits):
            for row in np.flatnonzero(np.unpackbits(self._bits[rule])).tolist():
                rows[row] += (self._names[rule],)
        return rows


@dataclass
class Ledger:
    """What happened to each row."""

    outcomes: Array
    queries: Array
    violated: RuleFlags
    conflicts: RuleFlags
    solver_calls: dict[int, int] = field(default_factory=dict)
    shared_solver_calls: int = 0  # Those that served several rows.
    not_optimal: set[int] = field(default_factory=set)

    @classmethod
    def blank(cls, names: Sequence[str], size: int) -> Ledger:
        # Until a row is settled, it counts as rejected.
        outcomes = np.full(size, OUTCOMES.index("undecided"), dtype=np.int8)
        queries = np.zeros(size, dtype=np.int32)
        return cls(outcomes, queries, RuleFlags(names, size), RuleFlags(names, size))

    def enter(self, row: int, result: Result) -> None:
        self.outcomes[row] = OUTCOMES.index(result.reason or result.status)
        self.queries[row] += result.queries
        self.violated.add_names(row, result.violated)
        self.conflicts.add_names(row, result.conflict)
        if result.solver_calls:
            self.solver_calls[row] = self.solver_calls.get(row, 0) + result.solver_calls
        if not result.optimal:
            self.not_optimal.add(row)

    def result(self, row: int) -> Result:
        """The row's result, without its values."""
        outcome: Any = OUTCOMES[self.outcomes[row]]
        rejected = self.outcomes[row] > REPAIRED
        return Result(
            None,
            "rejected" if rejected else outcome,
            None,
            self.violated.names(row),
            int(self.queries[row]),
            self.solver_calls.get(row, 0),
            row not in self.not_optimal,
            outcome if rejected else None,
            self.conflicts.names(row),
        )


class Columns(NamedTuple):
    """A rule file's batch in reqlang's own form, with a column for each output."""

    inputs: Batch
    proposed: list[Column]
    verified: list[Column]


class BatchResult:
    """`y` holds the verified outputs, and `[i]` is row i's `Result`."""

    def __init__(
        self,
        y: Any,
        ledger: Ledger,
        result: Callable[[int], Result],
        columns: Columns | None = None,
    ) -> None:
        self.y = y
        self._ledger = ledger
        self._result = result
        self._columns = columns

    @classmethod
    def of_results(cls, y: Any, names: Sequence[str], results: list[Result]) -> BatchResult:
        ledger = Ledger.blank(names, len(results))
        for row, result in enumerate(results):
            ledger.enter(row, result)
        return cls(y, ledger, results.__getitem__)

    @cached_property
    def status(self) -> Array:
        words = np.array(["kept", "repaired", "rejected"])
        return words.take(self._ledger.outcomes, mode="clip")

    @cached_property
    def ok(self) -> Mask:
        ok: Mask = self._ledger.outcomes <= REPAIRED
        return ok

    @cached_property
    def optimal(self) -> Mask:
        """False where a solver ran out of time."""
        optimal = np.ones(len(self), dtype=bool)
        optimal[list(self._ledger.not_optimal)] = False
        return optimal

    @cached_property
    def reasons(self) -> Array:
        """Why each row was rejected, or `None`."""
        return np.array([None, None, *OUTCOMES[2:]], dtype=object).take(self._ledger.outcomes)

    @property
    def queries(self) -> int:
        return int(self._ledger.queries.sum(dtype=np.int64))

    @property
    def solver_calls(self) -> int:
        return self._ledger.shared_solver_calls + sum(self._ledger.solver_calls.values())

    def violated_names(self) -> list[tuple[str, ...]]:
        """For each row, the rules that the model's answer broke."""
        return self._ledger.violated.all_names()

    def __len__(self) -> int:
        return len(self._ledger.outcomes)

    def __getitem__(self, row: int) -> Result:
        if not -len(self) <= operator.index(row) < len(self):
            raise IndexError(f"there is no row {row} in a batch of {len(self):,}")
        return self._result(int(row) % len(self))

    def __iter__(self) -> Iterator[Result]:
        return map(self._result, range(len(self)))

    def __repr__(self) -> str:
        kept, repaired, *rejected = np.bincount(self._ledger.outcomes, minlength=3).tolist()
        return (
            f"BatchResult({len(self):,} rows: {kept:,} kept, {repaired:,} repaired, "
            f"{sum(rejected):,} rejected; {self.queries:,} queries)"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Rows are explained from the caller's data and the rules, which need not travel.
        return BatchResult, (self.y, self._ledger, list(self).__getitem__)
