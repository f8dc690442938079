"""The questions about a batch that repair nothing: which rows, and which labels, are feasible."""

from __future__ import annotations

from functools import cache, partial

import numpy as np

from reqlang.core.results import Sample
from reqlang.data.answers import Answers
from reqlang.data.columns import Mask
from reqlang.data.tabular import warn_of_reordered
from reqlang.engines.labels import Tried, feasible_labels
from reqlang.errors import DataError, warn
from reqlang.evaluate.constraint import Constraint, Inputs
from reqlang.evaluate.rule_file import RuleFile
from reqlang.scores.layout import listable
from reqlang.wording import counted, named


def read_pairs(constraint: Constraint, X: object, Y: object) -> tuple[Inputs, Answers]:
    if not constraint.outputs:
        inputs = constraint.read_inputs(X)
        return inputs, Answers(inputs.size, [])
    if Y is None:
        raise DataError("`Y` is needed, since the rules declare an output")
    if isinstance(constraint, RuleFile) and constraint.nested_outputs is not None:
        read = cache(partial(constraint.read_inputs, X))  # Answers may name its tables' rows.
        answers = constraint.nested_outputs.columns(Y, read)
        inputs = read(answers.size)
    else:
        answers = constraint.read_answers(Y)
        inputs = constraint.read_inputs(X, answers.size)
    if inputs.size != answers.size:
        raise DataError(f"X has {counted(inputs.size, 'row')}, but Y has {answers.size:,}")
    warn_of_reordered(X=X, Y=Y)
    return inputs, answers


def check_batch(constraint: Constraint, inputs: Inputs, answers: Answers) -> Mask:
    feasible = np.zeros(inputs.size, dtype=bool)
    for block in constraint.blocks(inputs):
        feasible[block.rows], _ = block.check(answers.take(block.rows))
    return feasible


def mask(constraint: Constraint, X: object) -> Mask:
    space = listable(constraint.labels, "`mask`")
    inputs = constraint.read_inputs(X, None if constraint.inputs is None else 1)
    table = np.zeros((inputs.size, space.size), dtype=bool)
    for block in constraint.blocks(inputs):
        rows = np.flatnonzero(block.valid)
        table[block.rows][rows] = feasible_labels(block, Tried.nothing(block, rows), space)
    return table


def sample(constraint: Constraint, X: object, Y: object) -> Sample:
    space = listable(constraint.labels, "`sample`")
    inputs, answers = read_pairs(constraint, X, Y)
    warn_of_mistyped(constraint, inputs, answers)
    consistent = np.zeros(inputs.size, dtype=bool)
    table = np.zeros((inputs.size, space.size), dtype=bool)
    queries = 0
    for block in constraint.blocks(inputs):
        truth = answers.take(block.rows)
        consistent[block.rows], _ = block.check(truth)
        rows = np.flatnonzero(consistent[block.rows])
        holds = np.ones((len(constraint.names), len(rows)), dtype=bool)
        tried = Tried(rows, space.positions(truth.columns[0].take(rows)), holds)
        table[block.rows][rows] = feasible_labels(block, tried, space)
        queries += int(block.queries.sum(dtype=np.int64))
    return Sample(consistent, table, queries)


def warn_of_mistyped(constraint: Constraint, inputs: Inputs, labels: Answers | None = None) -> None:
    """Warn of a column that is bad in every row. One row alone may just be a bad one."""
    if inputs.size < 2:
        return
    causes = {n: constraint.row(inputs, 0)[1][n] for n, bad in inputs.bad.items() if bad.all()}
    if labels is not None and labels.fits is not None and not labels.fits.any():
        causes |= labels.problems(0)
    for name, cause in causes.items():
        warn(f"{named(name)} is invalid in every row, so no row counts. Row 0: {cause}")
