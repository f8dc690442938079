"""What the rules do to a model's 0-1 error. It holds counts, so parts add up exactly."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np

from reqlang.core.arguments import double
from reqlang.core.batch_results import BatchResult
from reqlang.data.answers import Answers
from reqlang.data.columns import Column, Mask, Ragged, joined
from reqlang.errors import DataError, UnsupportedError
from reqlang.evaluate.constraint import Constraint
from reqlang.evaluate.rule_file import NOT_FOR_NESTED, RuleFile
from reqlang.language.types import SeqType
from reqlang.validation.intervals import exact_interval
from reqlang.wording import aligned, counted, escaped, given
from reqlang_solvers.arrays import joined_ranges

_SHARES = ("error_before", "error_after", "error_floor")
_INTERVALS = ("interval_before", "interval_after", "interval_floor")


@dataclass(frozen=True)
class Errors:
    """Counts among some of the rows, and their shares of all `rows`."""

    rows: int
    wrong_before: int
    wrong_after: int
    inconsistent: int  # The true output is not feasible.
    fixed: int
    broken: int
    rejected: int
    confidence: float

    @property
    def error_before(self) -> float:
        return self.wrong_before / max(self.rows, 1)

    @property
    def error_after(self) -> float:
        return self.wrong_after / max(self.rows, 1)

    @property
    def error_floor(self) -> float:
        return self.inconsistent / max(self.rows, 1)

    @property
    def interval_before(self) -> tuple[float, float]:
        return exact_interval(self.wrong_before, self.rows, self.confidence)

    @property
    def interval_after(self) -> tuple[float, float]:
        return exact_interval(self.wrong_after, self.rows, self.confidence)

    @property
    def interval_floor(self) -> tuple[float, float]:
        return exact_interval(self.inconsistent, self.rows, self.confidence)

    def to_dict(self) -> dict[str, Any]:
        """Give it as plain values that JSON can hold."""
        names = [*(field.name for field in fields(Errors)), *_SHARES]
        intervals = {name: list(getattr(self, name)) for name in _INTERVALS}
        return {name: getattr(self, name) for name in names} | intervals

    def _plus(self, later: Errors) -> Self:
        counts = (field.name for field in fields(Errors) if field.name != "confidence")
        return replace(self, **{n: getattr(self, n) + getattr(later, n) for n in counts})


@dataclass(frozen=True)
class Audit(Errors):
    """A model's error before and after verification. `str()` is a table.

    Attributes
    ----------
    rows, wrong_before, wrong_after, fixed, broken, rejected : int
    inconsistent : int
        The rows whose true output is not feasible.
    error_before, error_after, error_floor : float
        The shares of `wrong_before`, `wrong_after` and `inconsistent`.
    interval_before, interval_after, interval_floor : tuple of float
        Their exact binomial intervals, at `confidence`.
    rules : mapping
        The same counts for the rows in which the answer or the true output breaks each rule.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
    >>> audit = rules.audit({"n": [1, 3]}, [0, 2], [2, 2])
    >>> audit.error_before, audit.error_after
    (0.5, 0.0)
    """

    invalid_truth: int  # True outputs that are missing or do not fit their declaration.
    rules: Mapping[str, Errors]

    def followed_by(self, later: Audit) -> Audit:
        """Add up the audits of two parts, which gives that of the whole.

        Parameters
        ----------
        later : Audit
            That of the next part.

        Returns
        -------
        Audit

        Raises
        ------
        DataError
            If its rules or its confidence differ.
        """
        if not (
            isinstance(later, Audit)
            and (list(later.rules), later.confidence) == (list(self.rules), self.confidence)
        ):
            raise DataError("only audits with the same rules and confidence add up")
        return replace(
            self._plus(later),
            invalid_truth=self.invalid_truth + later.invalid_truth,
            rules={name: own._plus(later.rules[name]) for name, own in self.rules.items()},
        )

    def to_dict(self) -> dict[str, Any]:
        """Give it as plain values that JSON can hold."""
        rules = {name: errors.to_dict() for name, errors in self.rules.items()}
        return super().to_dict() | {"invalid_truth": self.invalid_truth, "rules": rules}

    def __str__(self) -> str:
        if not self.rows:
            return "No rows to audit."
        table = [("error", "rows", "share", f"{100 * self.confidence:.10g}% interval")]
        digits = max(1, (len(str(self.rows)) - 1) // 2)  # Intervals narrow as the root of m.
        for name, count, (low, high) in [
            ("before", self.wrong_before, self.interval_before),
            ("after", self.wrong_after, self.interval_after),
            ("floor", self.inconsistent, self.interval_floor),
        ]:
            span = f"{_percent(low, digits)} to {_percent(high, digits)}"
            table.append((name, f"{count:,}", _percent(count / self.rows, digits), span))
        lines = [
            f"Of {counted(self.rows, 'row')}, verifying fixed {self.fixed:,} "
            f"and broke {self.broken:,}.",
            "",
            *aligned(table),
        ]
        by_rule = [
            (escaped(name), *(f"{count:,}" for count in counts))
            for name, e in self.rules.items()
            if any(counts := (e.wrong_before, e.wrong_after, e.inconsistent, e.fixed, e.broken))
        ]
        if by_rule:
            heading = ("rows by rule", "before", "after", "floor", "fixed", "broken")
            lines += ["", *aligned([heading, *by_rule])]
        if self.rejected or self.invalid_truth:
            lines.append("")
        if self.rejected:
            lines.append(f"Rejected, and so wrong after: {counted(self.rejected, 'row')}.")
        if self.invalid_truth:
            lines.append(
                "The true output is missing or does not fit its declaration, and so is part of "
                f"the floor: {counted(self.invalid_truth, 'row')}."
            )
        return "\n".join(lines)


def _percent(share: float, least_digits: int) -> str:
    """It is 0% or 100% only if it is exactly so."""
    for digits in range(least_digits, 13):
        if share in (0, 1) or 0 < round(100 * share, digits) < 100:
            break
    return f"{share:.{digits}%}"


class _TruthMasks(NamedTuple):
    right_before: Mask
    right_after: Mask
    well_formed: Mask  # The true output fits its declaration.
    asked: Mask  # Where it is neither the model's answer nor the verified one, and can be checked.
    breaks: list[Mask]  # For each rule, among the rows that were asked.


def check_arguments(constraint: Constraint, truth: object, confidence: object) -> None:
    if not constraint.outputs:
        raise UnsupportedError("`audit` needs an output, and the rules declare none")
    if isinstance(constraint, RuleFile) and constraint.nested_outputs is not None:
        raise UnsupportedError(f"`audit` {NOT_FOR_NESTED}")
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
    masks = _TruthMasks(before, after, well_formed, asked, breaks)
    return _tally(constraint.names, answers, masks, confidence)


def _tally(
    names: Sequence[str], answers: BatchResult, masks: _TruthMasks, confidence: float
) -> Audit:
    before, after = masks.right_before, masks.right_after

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
    consistent = after | masks.asked
    for rule, (name, breaks) in enumerate(zip(names, masks.breaks, strict=True)):
        violated = answers.outcomes.violated.flags(rule)
        rules[name] = errors(violated | breaks, breaks | (violated & before))
        consistent &= ~breaks
    whole = errors(np.ones(len(answers), dtype=bool), ~consistent)
    return Audit(**asdict(whole), invalid_truth=_count(~masks.well_formed), rules=rules)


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
        items = (each.items.take(joined_ranges(each.starts, lengths)) for each in (left, right))
        same[rows[~equal(*items)]] = False
        return same
    return np.fromiter(map(operator.eq, one, other), dtype=bool, count=len(one))
