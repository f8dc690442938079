"""c(x, y) as the rest of reqlang uses it, one pair or a block at a time. Each query is counted."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from threading import get_ident
from typing import Any, Protocol, TypeAlias

import numpy as np

from reqlang.data.answers import Answer, Answers
from reqlang.data.columns import Array, Column, Mask
from reqlang.data.labels import LabelSpace
from reqlang.language.types import Field, Value

Y: TypeAlias = tuple[Value, ...]
Verdicts: TypeAlias = Sequence[bool | None]  # For each rule. `None` is unknown.
Holds: TypeAlias = Sequence[Mask] | Mask  # Where each rule holds, as (rule, row).


class Queries:
    """`oracle` counts the pairs (x, y) that were evaluated, and `solver` the calls of a solver."""

    def __init__(self) -> None:
        # Each thread adds to its own pair, so there is no lock for a fork to catch held.
        self._by_thread: dict[int, list[int]] = {}

    @property
    def oracle(self) -> int:
        return sum(counts[0] for counts in self._by_thread.copy().values())

    @property
    def solver(self) -> int:
        return sum(counts[1] for counts in self._by_thread.copy().values())

    def of_this_thread(self) -> tuple[int, int]:
        """The oracle queries and the solver calls, without those of other threads."""
        oracle, solver = self._by_thread.get(get_ident(), (0, 0))
        return oracle, solver

    def add(self, oracle: int = 0, solver: int = 0) -> None:
        counts = self._by_thread.get(get_ident())
        if counts is None:
            counts = self._by_thread[get_ident()] = [0, 0]
        counts[0] += oracle
        counts[1] += solver

    def reset(self) -> None:
        self._by_thread = {}

    def __repr__(self) -> str:
        return f"Queries(oracle={self.oracle}, solver={self.solver})"


class Inputs(Protocol):
    """A batch X, in the form that its constraint read it into."""

    @property
    def size(self) -> int: ...

    @property
    def bad(self) -> Mapping[str, Mask]:
        """Where each input that has any bad cell has one."""


class Constraint(Protocol):
    """c(x, y). A rule file meets this, and so does a Python function."""

    names: tuple[str, ...]  # Of the rules.
    warns: bool  # Whether it has a `warn`.
    inputs: tuple[Field, ...] | None  # `None` if x is passed on untouched.
    outputs: tuple[Field, ...]  # With one for each variable of a nested output.
    declared_outputs: tuple[Field, ...]
    labels: LabelSpace | None  # If the output is one label.
    queries: Queries
    vectorised: bool  # Whether many pairs at once cost much less than one by one.

    def read_x(self, x: object) -> tuple[Any, dict[str, str]]:
        """x as `ask` takes it, and what makes it invalid."""

    def given(self, x: Any) -> Constraint:
        """The constraint that reads and hands back the answers to this x."""

    def read_y(self, raw: object) -> Answer: ...

    def public(self, y: Y, raw: object = None) -> Any:
        """y as users get it. `raw` is the answer that it came from."""

    def ask(self, x: Any, y: Y) -> Verdicts:
        """One oracle query."""

    def explain(self, x: Any, y: Y | None, verdicts: Verdicts, conflict: Sequence[str]) -> str:
        """Why y breaks the rules that it does."""

    def read_inputs(self, X: object, size: int | None = None) -> Inputs:
        """`size` is the number of rows, where X cannot tell."""

    def read_answers(self, Y: object) -> Answers: ...

    def blocks(self, inputs: Any, most_rows: int | None = None) -> Iterator[Block]: ...

    def row(self, inputs: Any, row: int) -> tuple[Any, dict[str, str]]:
        """As `read_x`, for one row of a batch."""

    def recall(self, inputs: Any, row: int, y: Y) -> Verdicts:
        """The verdicts on a pair that a block found infeasible. It is no new query."""

    def public_batch(self, column: Column, answers: Answers, at: int) -> Any:
        """The output `at` of a batch as users get it. It came from `answers`."""


class Block(ABC):
    """Consecutive rows of X, to be asked about many y. They are numbered from the block's start."""

    def __init__(self, constraint: Constraint, start: int, size: int) -> None:
        self.constraint = constraint
        self.size = size
        self.rows = slice(start, start + size)
        self.valid = np.ones(size, dtype=bool)
        self.queries = np.zeros(size, dtype=np.int32)

    @abstractmethod
    def x(self, row: int) -> Any: ...

    @abstractmethod
    def _evaluate(self, rows: Array | None, y: Sequence[Column]) -> Holds: ...

    def ask(self, rows: Array | None, y: Sequence[Column]) -> Holds:
        """Where each rule holds, for a y in each of some rows, or for many y in one row."""
        count = self.size if rows is None else len(rows)
        each = len(y[0]) if count == 1 and y else 1
        self.queries[slice(None) if rows is None else rows] += each
        self.constraint.queries.add(count * each)
        return self._evaluate(rows, y)

    def check(self, answers: Answers, chosen: Mask | None = None) -> tuple[Mask, Holds]:
        """c(x, y) for each row, and each rule's verdict.

        A row that is invalid or not chosen is not asked about. It fails, but breaks no rule.
        """
        asked = all_hold(
            [m for m in (self.valid, answers.fits, chosen) if m is not None], self.size
        )
        if asked.all():
            holds = self.ask(None, answers.columns)
            return all_hold(holds, self.size), holds
        rows = np.flatnonzero(asked)
        spread = np.ones((len(self.constraint.names), self.size), dtype=bool)
        if len(rows):
            for whole, part in zip(spread, self.ask(rows, answers.take(rows).columns), strict=True):
                whole[rows] = part
        return asked & spread.all(axis=0), spread


def all_hold(holds: Holds, size: int) -> Mask:
    if isinstance(holds, np.ndarray):
        return np.asarray(holds.all(axis=0))
    return reduce(np.logical_and, holds) if holds else np.ones(size, dtype=bool)


def of_rows(holds: Holds, rows: Array) -> Mask:
    """The verdicts in some of the rows, which ascend. Not to be written to."""
    if isinstance(holds, np.ndarray):
        return holds if len(rows) == holds.shape[1] else holds[:, rows]
    return np.array([verdicts[rows] for verdicts in holds], dtype=bool).reshape(
        len(holds), len(rows)
    )
