"""A settled batch, as users get it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reqlang.core.answers import unchanged
from reqlang.core.batch_results import REPAIRED, BatchResult, Columns, Ledger
from reqlang.core.explain import Explanation
from reqlang.core.pairs import Pairs
from reqlang.core.results import Repair, Result
from reqlang.data.batches import Batch
from reqlang.data.columns import Array, Column, Ragged, Texts
from reqlang.data.editing import prints_exactly, replace_rows
from reqlang.data.outputs import public_batch
from reqlang.language.types import SeqType, is_real


def publish(
    pairs: Pairs, answers: Batch, repairs: Sequence[tuple[Array, list[Column]]], ledger: Ledger
) -> BatchResult:
    ok = ledger.outcomes <= REPAIRED
    known = None if ok.all() else ok
    verified = {}
    for at, output in enumerate(pairs.oracle.program.outputs):
        changes = [(rows, columns[at]) for rows, columns in repairs if len(rows)]
        values = replace_rows(answers.columns[output.name], changes).values
        verified[output.name] = Column(output.type, values, known)
    rows = _Rows(pairs, answers, verified, ledger)
    y = _bare({name: rows.batch(name) for name in verified})
    proposed = [answers.columns[name] for name in verified]
    columns = Columns(pairs.inputs, proposed, list(verified.values()))
    return BatchResult(y, ledger, rows.result, columns)


def _bare(y: dict[str, Any]) -> Any:
    return y.popitem()[1] if len(y) == 1 else y


@dataclass(frozen=True, eq=False)
class _Rows:
    pairs: Pairs
    answers: Batch
    verified: dict[str, Column]
    ledger: Ledger

    def batch(self, name: str) -> object:
        """Row by row where the usual array would alter text, or a number that no double holds."""
        column = self.verified[name]
        scalars = column.values.items if isinstance(column.values, Ragged) else column
        values = scalars.values
        real = is_real(scalars.type)
        if not isinstance(values, Texts) and not (real and not prints_exactly(np.asarray(values))):
            return public_batch(column)
        rows = [self._value(name, column, row) for row in range(len(column))]
        return rows if isinstance(column.type, SeqType) else np.array(rows, dtype=object)

    def _value(self, name: str, column: Column, row: int) -> object:
        value = column[row]
        return (
            None if value is None else unchanged(column.type, value, self.answers.cell(name, row))
        )

    def _y(self, columns: dict[str, Column], row: int) -> Any:
        y = {name: self._value(name, column, row) for name, column in columns.items()}
        return _bare(
            {name: self.answers.cell(name, row) if v is None else v for name, v in y.items()}
        )

    def result(self, row: int) -> Result:
        pairs, oracle, result = self.pairs, self.pairs.oracle, self.ledger.result(row)
        result.proposed = self._y(self.answers.columns, row)
        if result.ok:
            result.y = self._y(self.verified, row)
        faulty = pairs.inputs if result.reason == "invalid_input" else pairs.outputs
        result.invalid = {n: faulty.problem(n, row) for n, bad in faulty.bad.items() if bad[row]}
        if faulty is pairs.inputs:
            oracle.broken_assumptions(pairs.x(row), result.invalid)
        elif result.status != "kept":
            verdicts = [name not in result.violated for name in oracle.names]
            y = pairs.values(self.answers, row)
            outcome = Repair(None, result.reason, result.conflict)
            result._why = Explanation(oracle.explain, pairs.x(row), y, verdicts, outcome)
        return result
