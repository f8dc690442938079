"""c(x, y) as the rest of reqlang uses it, one pair or a block at a time. Each query is counted."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from functools import reduce
from itertools import repeat
from threading import get_ident
from typing import Any, Protocol, TypeAlias

import numpy as np

from reqlang.data.answers import Answer, AnswerReader, Answers, unchanged
from reqlang.data.batches import Batch
from reqlang.data.columns import Array, Column, Mask, Ragged, Texts, prints_exactly
from reqlang.data.flatten import Tables
from reqlang.data.frames import read_batch
from reqlang.data.labels import LabelSpace
from reqlang.data.nested import NestedAnswerReader, NestedOutputs
from reqlang.data.outputs import public_batch
from reqlang.data.records import RecordReader
from reqlang.data.values import MISSING
from reqlang.errors import UnsupportedError
from reqlang.evaluate.causes import Cause
from reqlang.evaluate.clauses import ClauseTable, split_clauses
from reqlang.evaluate.columns import ColumnEvaluator, Frame
from reqlang.evaluate.explanations import rows_involved, why_not
from reqlang.evaluate.row import RowEvaluator
from reqlang.language.program import Program, Rule, Variable
from reqlang.language.shapes import declared_fields
from reqlang.language.types import Field, SeqType, Value, is_real, item_of
from reqlang.wording import named
from reqlang_solvers.lazy import cached_property

Y: TypeAlias = tuple[Value, ...]
Verdicts: TypeAlias = Sequence[bool | None]  # For each rule. `None` is unknown.
Holds: TypeAlias = Sequence[Mask] | Mask  # Where each rule holds, as (rule, row).

NOT_FOR_NESTED = (
    "takes no output that is a record, is optional, or names rows of an input table; "
    "use `verify` or `verify_batch`"
)

# A table of clauses repays its cost when there are many rules, and not very many rows for each.
_MANY_RULES, _ROWS_PER_RULE = 128, 4
_SAMPLE_ROWS = 64  # The rows that tell whether a batch holds `Decimal`s.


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


class RuleBlock(Block):
    """It keeps what the rules compute from x alone, from one y to the next."""

    def __init__(
        self, rules: RuleFile, columns: Mapping[Variable, Column], size: int, start: int = 0
    ) -> None:
        super().__init__(rules, start, size)
        self._rules = rules
        self._program = rules.program
        self._columns = columns
        self.frame = rules.column_evaluator.frame(size, columns)
        self._selected: tuple[Array, Frame] | None = None

    @classmethod
    def of_one(cls, rules: RuleFile, x: Sequence[Value]) -> RuleBlock:
        pairs = zip(rules.program.inputs, x, strict=True)
        return cls(rules, {v: Column.of(v.type, [value]) for v, value in pairs}, 1)

    def x(self, row: int) -> list[Value]:
        return [self._columns[variable][row] for variable in self._program.inputs]

    def columns(self, rows: Array) -> dict[Variable, Column]:
        return {variable: column.take(rows) for variable, column in self._columns.items()}

    def select(self, rows: Array | None) -> Frame:
        if rows is None or (len(rows) == self.size and (np.diff(rows) == 1).all()):
            return self.frame
        if self._selected is None or self._selected[0] is not rows:
            self._selected = rows, self.frame.bind({}, rows)
        return self._selected[1]

    def warned(self, y: Sequence[Column]) -> Mask:
        """Where each `warn` is not true, as (warning, row). It is no query."""
        pairs = self.frame.bind(dict(zip(self._program.outputs, y, strict=True)))
        return ~np.array([pairs.holds(rule.condition) for rule in self._program.warnings])

    def _evaluate(self, rows: Array | None, y: Sequence[Column]) -> Holds:
        pairs = self.select(rows).bind(dict(zip(self._program.outputs, y, strict=True)))
        count = len(self._program.rules)
        if count < _MANY_RULES or self.size > _ROWS_PER_RULE * count:
            return [pairs.holds(rule.condition) for rule in self._program.rules]
        bits = self._rules.clause_tables[1].bits(pairs)
        bits |= self._settled_by_x if rows is None else self._settled_by_x[rows]
        return np.unpackbits(bits, axis=1, count=count).view(bool).T

    @cached_property
    def _settled_by_x(self) -> Array:
        return self._rules.clause_tables[0].bits(self.frame)


class RuleFile:
    """The constraint that a typed program defines."""

    vectorised = True

    def __init__(self, program: Program) -> None:
        self.program = program
        self.queries = Queries()
        self.names = tuple(rule.name for rule in program.rules)
        self.warns = bool(program.warnings)
        self._x = RecordReader(program.inputs)
        self.nested_outputs = None
        self.answer_reader: AnswerReader | NestedAnswerReader
        if any(variable.owner for variable in program.outputs):
            self.nested_outputs = NestedOutputs(program.outputs)
            self.answer_reader = self.nested_outputs.given({})
        else:
            self.answer_reader = AnswerReader([variable.field for variable in program.outputs])
        self.inputs: tuple[Field, ...] | None = self._x.fields
        self.outputs = self.answer_reader.fields
        self.declared_outputs = tuple(declared_fields(program.outputs))
        self.labels = None
        if len(program.outputs) == 1 and self.nested_outputs is None:
            self.labels = LabelSpace.of(program.outputs[0].name, program.outputs[0].type)

    @cached_property
    def row_evaluator(self) -> RowEvaluator:
        return RowEvaluator(self.program, lambda: self.column_evaluator)

    @cached_property
    def _warning_evaluator(self) -> RowEvaluator:
        warnings = replace(self.program, assumptions=(), rules=self.program.warnings)
        return RowEvaluator(warnings, lambda: self.column_evaluator)

    @cached_property
    def column_evaluator(self) -> ColumnEvaluator:
        return ColumnEvaluator(self.program)

    @cached_property
    def clause_tables(self) -> tuple[ClauseTable, ClauseTable]:
        return split_clauses(self.program)

    def read_x(self, x: object) -> tuple[list[Value], dict[str, str]]:
        values, invalid = self._x.read(x)
        if self.program.assumptions:
            invalid = self.broken_assumptions(values, invalid)
        return values, invalid

    def broken_assumptions(self, x: Sequence[Value], invalid: dict[str, str]) -> dict[str, str]:
        """`invalid`, with an entry added for each assumption that is false."""
        verdicts = self.row_evaluator.assumptions(x)
        for assumption, verdict in zip(self.program.assumptions, verdicts, strict=True):
            if verdict is False:
                values = dict(zip(self.program.inputs, x, strict=True))
                bad = [name for name, problem in invalid.items() if problem != MISSING]
                why = why_not(assumption, False, values, bad)
                invalid.setdefault(assumption.name, f"the assumption {why}")
        return invalid

    def tables(self, x: Sequence[Value]) -> Tables:
        return self._x.tables(x)

    def table_column(self, x: object, table: str, name: str) -> list[object]:
        return self._x.column(x, table, name)

    def given(self, x: Sequence[Value], searched: RuleFile | None = None) -> RuleFile:
        """`searched` has the same rules for tables of the sizes that x has."""
        if self.nested_outputs is None:
            return self
        return _RuleFileForX(searched or self, self, self.nested_outputs.given(self.tables(x)))

    def read_y(self, raw: object) -> Answer:
        return self.answer_reader.read(raw)

    def public(self, y: Y, raw: object = None) -> Any:
        if self.labels is not None and not self.labels.is_number:
            return self.labels.members[y[0]]
        return self.answer_reader.public(y, raw)

    def ask(self, x: Sequence[Value], y: Y) -> Verdicts:
        self.queries.add(1)
        return self.row_evaluator.verdicts(x, y)

    def explain(
        self, x: Sequence[Value], y: Y | None, verdicts: Verdicts, conflict: Sequence[str]
    ) -> str:
        program = self.program
        inputs = dict(zip(program.inputs, x, strict=True))
        values = inputs | dict(zip(program.outputs, y or (), strict=False))
        lines = []
        for rule, verdict in zip(program.rules, verdicts or repeat(True), strict=False):
            if not verdict:
                lines.append(f"rule {named(rule.name)} {why_not(rule, verdict, values)}")
            if program.tables and (not verdict or rule.name in conflict):
                lines += rows_involved(self.column_evaluator, rule, inputs)
        return "\n".join(lines)

    def causes(
        self, x: Sequence[Value], y: Y | None, verdicts: Verdicts, raw: object
    ) -> Iterator[tuple[bool | None, Cause]]:
        """The rules that are not true, each with its verdict.

        With no verdicts, some value is bad. The rules then see that as missing, and only those
        that are false all the same count.
        """
        program = self.program
        known = y if verdicts and y is not None else self.answer_reader.without_faults(raw)
        values = dict(zip(program.inputs + program.outputs, [*x, *known], strict=True))
        for at, rule in enumerate(program.rules):
            verdict = verdicts[at] if verdicts else Cause(rule, values).verdict
            if verdict is False or (verdict is None and verdicts):
                yield verdict, Cause.of(rule, values)

    def warnings(
        self, x: Sequence[Value], y: Y
    ) -> Iterator[tuple[Rule, bool | None, dict[Variable, Value]]]:
        """Each `warn` that is not true, with its verdict and the values. It is no query."""
        program = self.program
        values = dict(zip(program.inputs + program.outputs, [*x, *y], strict=True))
        verdicts = zip(program.warnings, self._warning_evaluator.verdicts(x, y), strict=True)
        return ((rule, verdict, values) for rule, verdict in verdicts if not verdict)

    def read_inputs(self, X: object, size: int | None = None) -> Batch:
        return read_batch(X, self._x.fields, size=size, lenient=True)

    def read_answers(self, Y: object) -> Answers:
        if self.nested_outputs is not None:
            raise UnsupportedError(f"this {NOT_FOR_NESTED}")
        return Answers.read(Y, self.outputs)

    def blocks(self, inputs: Batch, most_rows: int | None = None) -> Iterator[RuleBlock]:
        step = self.column_evaluator.block_rows
        step = min(step, most_rows or step)
        for start in range(0, inputs.size, step):
            rows = slice(start, min(start + step, inputs.size))
            columns = {v: inputs.columns[v.name].take(rows) for v in self.program.inputs}
            block = RuleBlock(self, columns, rows.stop - start, start)
            for bad in inputs.bad.values():
                block.valid &= ~bad[rows]
            for assumption in self.program.assumptions:
                block.valid &= ~block.frame.fails(assumption.condition)
            yield block

    def row(self, inputs: Batch, row: int) -> tuple[list[Value], dict[str, str]]:
        x = [inputs.columns[variable.name][row] for variable in self.program.inputs]
        invalid = {
            path: problem
            for name, bad in inputs.bad.items()
            if bad[row]
            for path, problem in inputs.problems(name, row).items()
        }
        return x, self.broken_assumptions(x, invalid) if self.program.assumptions else invalid

    def recall(self, inputs: Batch, row: int, y: Y) -> Verdicts:
        return self.row_evaluator.verdicts(self.row(inputs, row)[0], y)

    def public_batch(self, column: Column, answers: Answers, at: int) -> Any:
        scalars = column.values.items if isinstance(column.values, Ragged) else column
        inexact = is_real(scalars.type) and not prints_exactly(np.asarray(scalars.values))
        kind = self.outputs[at].type  # With bad rows, a column's type lacks a decimal's places.
        if item_of(kind).places is not None and answers.cells is not None:
            first = (answers.cells(row)[at] for row in range(min(len(column), _SAMPLE_ROWS)))
            items = (item for cell in first for item in (cell if type(cell) is list else [cell]))
            inexact = inexact or any(isinstance(item, Decimal) for item in items)
        if not inexact and not isinstance(scalars.values, Texts):
            return public_batch(column)
        # The usual array would alter text, or a number that no double holds.
        cells = (answers.cells(row)[at] if answers.cells else None for row in range(len(column)))
        pairs = zip(column, cells, strict=True)
        rows = [None if v is None else unchanged(kind, v, cell) for v, cell in pairs]
        return rows if isinstance(column.type, SeqType) else np.array(rows, dtype=object)


class _RuleFileForX(RuleFile):
    """A rule file whose outputs name rows of one x's tables.

    Its `__dict__` is that of `searched`, so the two share their caches. Only the slots differ.
    """

    __slots__ = ("_written", "answer_reader", "declared_outputs")

    def __init__(self, searched: RuleFile, written: RuleFile, reader: NestedAnswerReader) -> None:
        self.__dict__ = searched.__dict__
        self._written, self.answer_reader = written, reader
        self.declared_outputs = written.declared_outputs

    def public(self, y: Y, raw: object = None) -> Any:
        return self.answer_reader.public(y, raw)

    def explain(
        self, x: Sequence[Value], y: Y | None, verdicts: Verdicts, conflict: Sequence[str]
    ) -> str:
        return self._written.explain(x, y, verdicts, conflict)

    def causes(
        self, x: Sequence[Value], y: Y | None, verdicts: Verdicts, raw: object
    ) -> Iterator[tuple[bool | None, Cause]]:
        written = self._written
        return RuleFile.causes(written.given(x), x, y, verdicts, raw)

    def warnings(
        self, x: Sequence[Value], y: Y
    ) -> Iterator[tuple[Rule, bool | None, dict[Variable, Value]]]:
        return self._written.warnings(x, y)
