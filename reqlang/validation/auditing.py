"""Set a verified batch beside the true outputs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from reqlang.core.batch_results import BatchResult
from reqlang.core.blocks import blocks
from reqlang.core.comparing import all_equal, equal, read_labels
from reqlang.core.options import double
from reqlang.core.oracle import FunctionOracle, Oracle
from reqlang.core.pairs import good_rows
from reqlang.data.columns import Mask
from reqlang.data.editing import beyond_ranges
from reqlang.data.frames import records
from reqlang.data.outputs import read_outputs
from reqlang.errors import DataError, UnsupportedError
from reqlang.language.types import Field
from reqlang.validation.audit import Audit, Errors
from reqlang.wording import counted, given


class _Marks(NamedTuple):
    right_before: Mask
    right_after: Mask
    well_formed: Mask  # The true output fits its declaration.
    asked: Mask  # Where it is neither the model's answer nor the verified one, and can be judged.
    breaks: list[Mask]  # For each rule, among the rows that were asked.


def check_arguments(judge: Oracle | FunctionOracle, truth: object, confidence: object) -> None:
    if isinstance(judge, Oracle) and not judge.program.outputs:
        raise UnsupportedError("`audit` needs an output, and the rules declare none")
    if truth is None:
        raise DataError("`truth` must hold the true output of each row, got nothing")
    if not 0 < double(confidence) < 1:
        raise DataError(f"`confidence` is a number between 0 and 1, got {given(confidence)}")


def audit_rules(
    oracle: Oracle,
    answers: BatchResult,
    truth: object,
    confidence: float,
    fields: Sequence[Field] | None = None,
) -> Audit:
    """`fields` are the outputs under the names that they have in `truth`."""
    assert answers._columns is not None
    inputs, proposed, verified = answers._columns
    fields = fields or oracle.answers.fields
    try:
        read = read_outputs(list(truth) if isinstance(truth, Iterator) else truth, fields)
    except DataError as error:
        raise DataError(f"`truth` is read as a Y: {error}") from None
    _check_size(answers, read.size)
    wide = beyond_ranges(read, fields)
    true = [wide.columns[field.name] for field in fields]
    before, after = all_equal(proposed, true), all_equal(verified, true)
    well_formed = good_rows(read, slice(0, read.size))
    asked = well_formed & ~before & ~after
    breaks = [np.zeros(read.size, dtype=bool) for _ in oracle.names]
    for block in blocks(oracle, inputs):
        asked[block.rows] &= block.valid
        named = zip(oracle.program.outputs, fields, strict=True)
        y = {output: read.columns[field.name].take(block.rows) for output, field in named}
        for flags, holds in zip(breaks, block.ask_where(asked[block.rows], y)[1], strict=True):
            flags[block.rows] = ~holds
    marks = _Marks(before, after, well_formed, asked, breaks)
    return _tally(oracle.names, answers, marks, confidence)


def audit_function(
    oracle: FunctionOracle, answers: BatchResult, X: object, truth: object, confidence: float
) -> Audit:
    try:
        true = read_labels(oracle, truth)
    except DataError as error:
        raise DataError(f"`truth`: {error}") from None
    _check_size(answers, len(true))
    before = equal(read_labels(oracle, [result.proposed for result in answers]), true)
    after = equal(read_labels(oracle, [result.y for result in answers]), true) & answers.ok
    well_formed = np.ones(len(true), dtype=bool) if true.known is None else true.known
    asked = well_formed & ~before & ~after
    breaks = asked.copy()
    xs = [None] * len(true) if X is None else records(X)
    # An infeasible x has had every label refused already.
    for row in np.flatnonzero(asked & (answers.reasons != "infeasible")).tolist():
        breaks[row] = not all(oracle.ask(xs[row], (true[row],)))
    marks = _Marks(before, after, well_formed, asked, [breaks])
    return _tally(oracle.names, answers, marks, confidence)


def _check_size(answers: BatchResult, size: int) -> None:
    if size != len(answers):
        raise DataError(
            f"`truth` has {counted(size, 'row')}, but there are {len(answers):,} answers"
        )


def _tally(names: Sequence[str], answers: BatchResult, marks: _Marks, confidence: float) -> Audit:
    before, after = marks.right_before, marks.right_after

    def errors(among: Mask, inconsistent: Mask) -> Errors:
        rows = np.flatnonzero(among)
        was, now = before[rows], after[rows]
        return Errors(
            rows=len(answers),
            wrong_before=_count(~was),
            wrong_after=_count(~now),
            inconsistent=_count(inconsistent),
            fixed=_count(now & ~was),
            broken=_count(was & ~now),
            rejected=_count(~answers.ok[rows]),
            confidence=float(confidence),
        )

    rules = {}
    consistent = after | marks.asked
    for rule, (name, breaks) in enumerate(zip(names, marks.breaks, strict=True)):
        violated = answers._ledger.violated.flags(rule)
        rules[name] = errors(violated | breaks, breaks | (violated & before))
        consistent &= ~breaks
    whole = errors(np.ones(len(answers), dtype=bool), ~consistent)
    return Audit(**asdict(whole), invalid_truth=_count(~marks.well_formed), rules=rules)


def _count(flags: Mask) -> int:
    return int(np.count_nonzero(flags))
