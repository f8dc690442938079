"""The constraint that a rule file defines, for one pair and for a block of rows."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import repeat
from typing import Any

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
from reqlang.evaluate.constraint import Block, Holds, Queries, Verdicts, Y
from reqlang.evaluate.explanations import rows_involved, why_not
from reqlang.evaluate.row import RowEvaluator
from reqlang.language.program import Program, Rule, Variable
from reqlang.language.shapes import declared_fields
from reqlang.language.types import Field, SeqType, Value, is_real, item_of
from reqlang.wording import named
from reqlang_solvers.lazy import cached_property

NOT_FOR_NESTED = (
    "takes no output that is a record, is optional, or names rows of an input table; "
    "use `verify` or `verify_batch`"
)

# A table of clauses repays its cost when there are many rules, and not very many rows for each.
_MANY_RULES, _ROWS_PER_RULE = 128, 4
_SAMPLE_ROWS = 64  # The rows that tell whether a batch holds `Decimal`s.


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
