"""Set a verified batch beside the true outputs."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from reqlang.core.arguments import double
from reqlang.core.batch_results import BatchResult
from reqlang.data.answers import Answers
from reqlang.data.columns import Column, Mask, Ragged, flatten
from reqlang.data.editing import joined
from reqlang.errors import DataError, UnsupportedError
from reqlang.evaluate.constraint import Constraint
from reqlang.language.types import SeqType
from reqlang.validation.audit import Audit, Errors
from reqlang.wording import counted, given


class _Marks(NamedTuple):
    right_before: Mask
    right_after: Mask
    well_formed: Mask  # The true output fits its declaration.
    asked: Mask  # Where it is neither the model's answer nor the verified one, and can be judged.
    breaks: list[Mask]  # For each rule, among the rows that were asked.


def check_arguments(constraint: Constraint, truth: object, confidence: object) -> None:
    if not constraint.outputs:
        raise UnsupportedError("`audit` needs an output, and the rules declare none")
    if truth is None:
        raise DataError("`truth` must hold the true output of each row, got nothing")
    if not 0 < double(confidence) < 1:
        raise DataError(f"`confidence` is a number between 0 and 1, got {given(confidence)}")


def read_truth(constraint: Constraint, truth: object) -> Answers:
    try:
        return constraint.read_answers(truth)
    except DataError as error:
        raise DataError(f"`truth` is read as a Y: {error}") from None


def audit(answers: BatchResult, truth: Answers, confidence: float) -> Audit:
    rows = answers.rows
    assert rows is not None
    constraint = rows.constraint
    if truth.size != len(answers):
        raise DataError(
            f"`truth` has {counted(truth.size, 'row')}, but there are {len(answers):,} answers"
        )
    before = _all_equal(rows.answers.columns, truth.columns)
    after = _all_equal(rows.verified, truth.columns)
    well_formed = np.ones(truth.size, dtype=bool) if truth.fits is None else truth.fits
    asked = well_formed & ~before & ~after
    breaks = [np.zeros(truth.size, dtype=bool) for _ in constraint.names]
    new = asked.copy()
    if not constraint.vectorised:  # Its one rule has refused every label of an infeasible x.
        breaks[0] = asked & (answers.reasons == "infeasible")
        new &= ~breaks[0]
    for block in constraint.blocks(rows.inputs):
        asked[block.rows] &= block.valid
        _, holds = block.check(truth.take(block.rows), new[block.rows])
        for flags, verdicts in zip(breaks, holds, strict=True):
            flags[block.rows] |= ~verdicts
    marks = _Marks(before, after, well_formed, asked, breaks)
    return _tally(constraint.names, answers, marks, confidence)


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
        violated = answers.outcomes.violated.flags(rule)
        rules[name] = errors(violated | breaks, breaks | (violated & before))
        consistent &= ~breaks
    whole = errors(np.ones(len(answers), dtype=bool), ~consistent)
    return Audit(**asdict(whole), invalid_truth=_count(~marks.well_formed), rules=rules)


def _count(flags: Mask) -> int:
    return int(np.count_nonzero(flags))


def _all_equal(ones: Iterable[Column], others: Iterable[Column]) -> Mask:
    return np.asarray(np.all([equal(*pair) for pair in zip(ones, others, strict=True)], axis=0))


def equal(one: Column, other: Column) -> Mask:
    """An unknown value equals nothing."""
    same = _same_values(Column(one.type, one.values), Column(other.type, other.values))
    for known in (one.known, other.known):
        if known is not None:
            same &= known
    return same


def _same_values(one: Column, other: Column) -> Mask:
    left, right = one.values, other.values
    if isinstance(left, np.ndarray) and isinstance(right, np.ndarray):
        if left.dtype != right.dtype:  # NumPy's own promotion would round.
            left, right = np.split(np.asarray(joined([one, other]).values), 2)
        same = np.asarray(left == right, dtype=bool)
        return same if same.ndim == 1 else np.asarray(same.all(axis=1))
    if isinstance(one.type, SeqType) and isinstance(left, Ragged) and isinstance(right, Ragged):
        same = np.asarray(left.lengths == right.lengths)
        lengths = np.where(same, left.lengths, 0).astype(np.intp)
        rows = np.repeat(np.arange(len(same)), lengths)
        items = (each.items.take(flatten(each.starts, lengths)) for each in (left, right))
        same[rows[~equal(*items)]] = False
        return same
    return np.fromiter(map(operator.eq, one, other), dtype=bool, count=len(one))
