"""What `verify_batch` answers: arrays for the whole, and a `Result` for any row on request."""

from __future__ import annotations

import operator
from collections import Counter
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, get_args

import numpy as np

from reqlang.core.failures import Explanation, Failure, of_feasible
from reqlang.core.results import NAN_SCORES, Reason, Result, SearchResult, compared
from reqlang.data.answers import Answers
from reqlang.data.columns import Array, Column, Mask
from reqlang.evaluate.constraint import Constraint, Inputs, Y
from reqlang.evaluate.rule_file import RuleBlock, RuleFile
from reqlang_solvers.lazy import cached_property

# A row's outcome is its place here.
OUTCOMES: tuple[str, ...] = ("kept", "repaired", *get_args(Reason))
REPAIRED = OUTCOMES.index("repaired")


class RuleFlags:
    """A bit for each rule and row. A rule with none set takes no memory."""

    def __init__(self, names: Sequence[str], size: int) -> None:
        self._names = names
        self._size = size
        self._bits: dict[int, Array] = {}

    def add(self, start: int, rules: Array, flags: Mask) -> None:
        """Flag some rules in the rows from `start` on. `flags` are (rule, row)."""
        if start % 8:
            flags = np.hstack([np.zeros((len(rules), start % 8), dtype=bool), flags])
        packed = np.packbits(flags, axis=1)
        span = slice(start // 8, start // 8 + packed.shape[1])
        new = np.array([rule not in self._bits for rule in rules.tolist()], dtype=bool)
        bits = np.zeros((np.count_nonzero(new), self._size // 8 + 1), dtype=np.uint8)
        bits[:, span] = packed[new]
        self._bits.update(zip(rules[new].tolist(), bits, strict=True))
        for rule, own in zip(rules[~new].tolist(), packed[~new], strict=True):
            self._bits[rule][span] |= own

    def add_rows(self, rules: Sequence[int], rows: Array, flags: Mask | bool) -> None:
        """As `add`, for rows that need not be consecutive."""
        spread = np.zeros((len(rules), self._size), dtype=bool)
        spread[:, rows] = flags
        self.add(0, np.array(rules, dtype=np.intp), spread)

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

    def of(self, name: str) -> Mask:
        return self.flags(self._names.index(name))

    def names(self, row: int) -> tuple[str, ...]:
        byte, bit = row // 8, 128 >> row % 8
        return tuple(self._names[r] for r in sorted(self._bits) if self._bits[r][byte] & bit)

    def counts(self) -> dict[str, int]:
        """The number of rows of each rule that has any."""
        counts = ((rule, int(np.bitwise_count(bits).sum())) for rule, bits in self._bits.items())
        return {self._names[rule]: count for rule, count in counts if count}

    def all_names(self) -> list[tuple[str, ...]]:
        rows: list[tuple[str, ...]] = [()] * self._size
        for rule in sorted(self._bits):
            for row in np.flatnonzero(np.unpackbits(self._bits[rule])).tolist():
                rows[row] += (self._names[rule],)
        return rows


@dataclass
class Outcomes:
    """What happened to each row of a batch."""

    codes: Array  # Places in `OUTCOMES`.
    queries: Array
    violated: RuleFlags
    conflicts: RuleFlags
    solver_calls: dict[int, int] = field(default_factory=dict)
    shared_solver_calls: int = 0  # Those that served several rows.
    not_optimal: set[int] = field(default_factory=set)
    gaps: dict[int, float] = field(default_factory=dict)  # As `Result.gap`.
    bad_weights: dict[int, dict[str, str]] = field(default_factory=dict)
    # By name, the data set rules that the rows broke when each had been verified by itself.
    across_rows: Mapping[str, Failure] = field(default_factory=dict)

    @classmethod
    def undecided(cls, names: Sequence[str], size: int) -> Outcomes:
        """Every row counts as rejected until it is settled."""
        codes = np.full(size, OUTCOMES.index("undecided"), dtype=np.int8)
        queries = np.zeros(size, dtype=np.int32)
        return cls(codes, queries, RuleFlags(names, size), RuleFlags(names, size))

    @property
    def ok(self) -> Mask:
        """Where the row is not rejected."""
        ok: Mask = self.codes <= REPAIRED
        return ok

    def add_repair(self, row: int, repair: SearchResult, queries: int, solver_calls: int) -> None:
        self.codes[row] = OUTCOMES.index(repair.reason or "repaired")
        self.queries[row] += queries
        self.conflicts.add_names(row, repair.conflict)
        self.add_search(row, solver_calls, repair.optimal)
        if repair.gap:
            self.gaps[row] = repair.gap

    def add_result(self, row: int, result: Result) -> None:
        """For a row that `verify` settled by itself."""
        repair = SearchResult(None, result.reason, result.conflict, result.optimal, result.gap)
        self.add_repair(row, repair, result.queries, result.solver_calls)
        self.codes[row] = OUTCOMES.index(result.reason or result.status)
        self.violated.add_names(row, result.violated)

    def add_search(self, row: int, solver_calls: int, optimal: bool) -> None:
        if solver_calls:
            self.solver_calls[row] = self.solver_calls.get(row, 0) + solver_calls
        if not optimal:
            self.not_optimal.add(row)

    def set_optimal(self, rows: Sequence[int], optimal: bool, gap: float | None) -> None:
        """For rows that were searched together, whatever their own searches had shown."""
        (self.not_optimal.difference_update if optimal else self.not_optimal.update)(rows)
        for row in rows if self.gaps else ():
            self.gaps.pop(row, None)
        self.gaps |= dict.fromkeys(rows, gap) if gap else {}

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Pickles of the first release call the codes `outcomes`.
        self.gaps, self.bad_weights, self.across_rows = {}, {}, {}
        vars(self).update({"codes" if name == "outcomes" else name: v for name, v in state.items()})

    def result(self, row: int) -> Result:
        """The row's result, without its values."""
        outcome: Any = OUTCOMES[self.codes[row]]
        rejected = self.codes[row] > REPAIRED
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
            _gap=self.gaps.get(row),
        )


@dataclass(frozen=True, eq=False)
class VerifiedRows:
    """A batch in reqlang's own form, from which each row's `Result` is made on request."""

    constraint: Constraint
    inputs: Inputs
    answers: Answers
    verified: list[Column]  # For each output. A rejected row is unknown.
    outcomes: Outcomes
    unusable: Container[int] = ()  # The rows whose scores held NaN.
    with_gaps: Mapping[int, Y] = field(default_factory=dict)  # The answers that lack numbers.

    @property
    def y(self) -> Any:
        constraint = self.constraint
        columns = zip(constraint.outputs, self.verified, strict=True)
        y = {
            output.name: constraint.public_batch(column, self.answers, at)
            for at, (output, column) in enumerate(columns)
        }
        return y.popitem()[1] if len(y) == 1 else y

    def result(self, row: int) -> Result:
        constraint, answers, result = self.constraint, self.answers, self.outcomes.result(row)
        cells = answers.cells(row) if answers.cells else [None] * len(self.verified)
        raw = dict(zip((output.name for output in constraint.outputs), cells, strict=True))
        given = cells[0] if len(cells) == 1 else raw
        y = answers.y(row) or self.with_gaps.get(row)
        result.proposed = given if y is None else constraint.public(y, given)
        verified = None
        if result.ok:
            verified = tuple(column[row] for column in self.verified)
            result.y = constraint.public(verified, None if y is None else given)
        if result.status == "kept":
            if constraint.warns and verified is not None:
                result._why = of_feasible(constraint, constraint.row(self.inputs, row)[0], verified)
            return result
        result._compared = compared(constraint, None if y is None else result.proposed)
        x, invalid = constraint.row(self.inputs, row)
        result.invalid = invalid | self.outcomes.bad_weights.get(row, {})
        if result.reason != "invalid_input":
            result.invalid = answers.problems(row) | (NAN_SCORES if row in self.unusable else {})
        verdicts = (
            partial(constraint.recall, self.inputs, row, y)
            if y is not None and result.violated
            else ()
        )
        across_rows = self.outcomes.across_rows
        result._why = Explanation(
            constraint,
            x,
            y,
            verdicts,
            raw=given,
            reason=result.reason,
            conflict=result.conflict,
            final=verified,
            across_rows=tuple(across_rows[name] for name in result.violated if name in across_rows),
        )
        return result

    @cached_property
    def warnings(self) -> RuleFlags:
        """The `warn`s that each verified output raises."""
        rules = self.constraint
        if not (isinstance(rules, RuleFile) and rules.warns):
            return RuleFlags((), self.inputs.size)
        names = [rule.name for rule in rules.program.warnings]
        flags, ok = RuleFlags(names, self.inputs.size), self.outcomes.ok
        for block in self.constraint.blocks(self.inputs):
            assert isinstance(block, RuleBlock)
            warned = block.warned([column.take(block.rows) for column in self.verified])
            flags.add(block.rows.start, np.arange(len(names)), warned & ok[block.rows])
        return flags


class BatchResult:
    """What `verify_batch` answers: arrays for the whole batch, and `[i]` for row i's `Result`.

    Attributes
    ----------
    y
        The verified outputs. A rejected row holds `None`, NaN or no members.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input age: int  output ok: bool  rule adult: ok implies age >= 18")
    >>> answers = rules.verify_batch({"age": [16, 40]}, [True, True])
    >>> answers.y.tolist(), answers.status.tolist(), answers[0].violated
    ([False, True], ['repaired', 'kept'], ('adult',))
    """

    def __init__(
        self,
        y: Any,
        outcomes: Outcomes,
        result: Callable[[int], Result],
        rows: VerifiedRows | None = None,
    ) -> None:
        self.y = y
        self.outcomes = outcomes
        self.rows = rows
        self._result = result

    @cached_property
    def status(self) -> Array:
        """`"kept"`, `"repaired"` or `"rejected"`, for each row."""
        words = np.array(["kept", "repaired", "rejected"])
        return words.take(self.outcomes.codes, mode="clip")

    @cached_property
    def ok(self) -> Mask:
        """Where the row is not rejected."""
        return self.outcomes.ok

    @cached_property
    def optimal(self) -> Mask:
        """False where a solver ran out of time."""
        optimal = np.ones(len(self), dtype=bool)
        optimal[list(self.outcomes.not_optimal)] = False
        return optimal

    @cached_property
    def reasons(self) -> Array:
        """Why each row was rejected, or `None`."""
        return np.array([None, None, *OUTCOMES[2:]], dtype=object).take(self.outcomes.codes)

    @property
    def queries(self) -> int:
        """The oracle queries of all rows."""
        return int(self.outcomes.queries.sum(dtype=np.int64))

    @property
    def solver_calls(self) -> int:
        """The solver calls of all rows."""
        return self.outcomes.shared_solver_calls + sum(self.outcomes.solver_calls.values())

    def violated_names(self) -> list[tuple[str, ...]]:
        """List the rules that each row's answer broke.

        Returns
        -------
        list of tuple of str

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("output n: int in 0..9  rule even: n % 2 == 0")
        >>> rules.verify_batch(None, [3, 4]).violated_names()
        [('even',), ()]
        """
        return self.outcomes.violated.all_names()

    def warning_names(self) -> list[tuple[str, ...]]:
        """List the `warn`s that are not true of each row's verified output.

        Returns
        -------
        list of tuple of str
            A rejected row has none.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("output n: int in 0..9  warn even: n % 2 == 0")
        >>> rules.verify_batch(None, [3, 4]).warning_names()
        [('even',), ()]
        """
        if self.rows is None:
            return [result.warnings for result in self]
        return self.rows.warnings.all_names()

    def warning_counts(self) -> Mapping[str, int]:
        """Count the rows of each `warn` that is raised.

        Returns
        -------
        mapping of str to int

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("output n: int in 0..9  warn even: n % 2 == 0")
        >>> dict(rules.verify_batch(None, [3, 4, 5]).warning_counts())
        {'even': 2}
        """
        if self.rows is None:
            return Counter(name for result in self for name in result.warnings)
        return self.rows.warnings.counts()

    def __len__(self) -> int:
        return len(self.outcomes.codes)

    def __getitem__(self, row: int) -> Result:
        if not -len(self) <= operator.index(row) < len(self):
            raise IndexError(f"there is no row {row} in a batch of {len(self):,}")
        return self._result(int(row) % len(self))

    def __iter__(self) -> Iterator[Result]:
        return map(self._result, range(len(self)))

    def __repr__(self) -> str:
        kept, repaired, *rejected = np.bincount(self.outcomes.codes, minlength=3).tolist()
        return (
            f"BatchResult({len(self):,} rows: {kept:,} kept, {repaired:,} repaired, "
            f"{sum(rejected):,} rejected; {self.queries:,} queries)"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        # Rows are explained from the caller's data and the rules, which need not travel.
        return BatchResult, (self.y, self.outcomes, list(self).__getitem__)
