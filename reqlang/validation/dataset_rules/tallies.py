"""The tally of a data set rule, with its examples and the values that it measured."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from reqlang.data.columns import Mask
from reqlang.data.values import show
from reqlang.evaluate import folds
from reqlang.evaluate.columns import Frame
from reqlang.evaluate.explanations import involved, message_in
from reqlang.language.program import Node
from reqlang.language.types import BOOL
from reqlang.validation.counting import first_rows
from reqlang.validation.dataset_rules.plan import (
    DatasetPlan,
    MeasuredLoop,
    Measurement,
    PlannedRule,
)
from reqlang.validation.dataset_rules.spool import SpooledPart
from reqlang.validation.tally import MAX_EXAMPLES, VERDICTS, Example, RuleTally, identified
from reqlang_grammar import printable, quote_name
from reqlang_solvers.arrays import joined_ranges

_FEW_GROUPS = 8  # Up to this many are all shown. Of more, the first few that are not true.


def of_whole(planned: PlannedRule, frame: Frame) -> RuleTally:
    """For a rule that has one verdict for all the data."""
    rule = planned.rewritten
    passed, failed = int(frame.holds(rule.condition)[0]), int(frame.fails(rule.condition)[0])
    return replace(
        RuleTally.of(planned.written),
        message=message_in(rule, frame),
        passed=passed,
        failed=failed,
        unknown=1 - passed - failed,
        applied=None if rule.premise is None else bool(failed or frame.holds(rule.premise)[0]),
        measured=dict(_measured(planned.measures, frame)),
    )


def of_rows(
    plan: DatasetPlan,
    planned: PlannedRule,
    part: SpooledPart,
    frame: Frame,
    holds: Mask,
    fails: Mask,
    so_far: RuleTally,
) -> RuleTally:
    """The tally of one part, without what `so_far` already has enough of."""
    rule, applied = planned.rewritten, so_far.applied
    passed, failed = int(np.count_nonzero(holds)), int(np.count_nonzero(fails))
    if applied is False and rule.premise is not None:
        applied = failed > 0 or bool(frame.holds(rule.premise).any())
    examples = []
    for verdict, mask in zip(VERDICTS, (fails, ~(holds | fails)), strict=True):
        wanted = MAX_EXAMPLES - len(so_far.examples_of(verdict)) if passed < part.size else 0
        for row in first_rows(mask)[:wanted] if wanted else ():
            one = frame.bind({}, np.array([row]))
            values = {
                v: part.columns[v.name][row] for v in plan.kept or () if v.name in part.columns
            }
            said = " and ".join(f"{t} = {value}" for t, value in _measured(planned.measures, one))
            message = message_in(rule, one) if rule.template else None
            cause = printable(": ".join(filter(None, [said, message])))
            read = involved(planned.written, values, only=planned.shown)
            examples.append(Example(row, part.place(row), verdict, read, cause))
    counts = passed, failed, part.size - passed - failed
    return RuleTally(rule.kind, rule.message, *counts, identified(examples, part.ids), applied)


def _measured(
    measures: Sequence[Measurement | MeasuredLoop], frame: Frame
) -> Iterator[tuple[str, str]]:
    """The text and the value of each measurement, in a frame of one row."""
    for measure in measures:
        if isinstance(measure, Measurement):
            yield measure.text, show(measure.node.type, frame.evaluate(measure.node)[0])
            continue
        variable, items = measure.fold.variable, folds.items_of(frame, measure.fold)
        size = int(items.lengths[0])
        if not size:
            continue
        bound = items.at(joined_ranges(items.starts, items.lengths))
        each = frame.child({variable: bound}, np.zeros(1, dtype=np.intp), size)
        chosen = (
            list(range(size)) if size <= _FEW_GROUPS else _first_failing(each, measure.fold.body)
        )
        for at in chosen:
            one = each.bind({}, np.array([at]))
            name, item = quote_name(variable.name), show(variable.type, one.evaluate(variable)[0])
            found = list(_measured(measure.measures, one))
            if not found and not one.holds(measure.fold.body)[0]:
                found = [("its condition", show(BOOL, one.evaluate(measure.fold.body)[0]))]
            yield from ((f"for {name} = {item}, {text}", value) for text, value in found)


def _first_failing(frame: Frame, condition: Node) -> list[int]:
    fails = frame.fails(condition)
    return first_rows(fails if fails.any() else ~frame.holds(condition))
