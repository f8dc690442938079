"""One x: check a pair, or keep, repair or reject a model's answer."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

from reqlang.core import label_scores
from reqlang.core.answers import Answer
from reqlang.core.enumeration import listable
from reqlang.core.explain import Explanation
from reqlang.core.inquiry import Inquiry, Repair
from reqlang.core.oracle import Judge, Oracle, Verdicts, Y
from reqlang.core.results import Check, Result, Status
from reqlang.data.wording import given
from reqlang.errors import DataError
from reqlang.language.types import DateType, SeqType, TextType
from reqlang.search.goals import Goal, Highest, Minimum, Nearest


def check(judge: Judge, x: object, raw: object) -> Check:
    values, invalid = judge.admit(x)
    y, problems = judge.read(raw)
    if invalid or problems or y is None:
        return Check(invalid=invalid | problems)
    verdicts = judge.ask(values, y)
    if all(verdicts):
        return Check()
    unknown = [name for name, v in zip(judge.names, verdicts, strict=True) if v is None]
    why = Explanation(judge.explain, values, y, verdicts)
    return Check(_violated(judge, verdicts), tuple(unknown), {}, why)


def verify(
    judge: Judge,
    x: object,
    raw: object,
    scores: object,
    what: str,
    labels: object,
    minimum: bool,
) -> Result:
    """`what` says whether `scores` are "scores" or "probs"."""
    ranking = None
    if scores is not None:
        space = listable(judge.labels, f"`{what}`")
        ranking = label_scores.one_row(space, scores, what, labels)
    y: Y | None
    problems: dict[str, str]
    if raw is None and ranking is not None:
        y, problems = (space.value(label_scores.highest(ranking)),), {}
    else:
        y, problems = judge.read(raw)

    values, invalid = judge.admit(x)
    if invalid:
        return _invalid_input(judge, Answer(y, problems), raw, invalid)
    verdicts = None if y is None or problems else judge.ask(values, y)
    if y is not None and verdicts is not None and all(verdicts):
        kept = judge.public(y, raw)
        return Result(kept, "kept", kept, (), 1)

    inquiry = Inquiry(judge, values)
    if y is not None and verdicts is not None:
        inquiry.known[y], inquiry.queries = verdicts, 1
    goal: Goal | None = None
    if minimum:
        goal = Minimum()
    elif y is not None:
        goal = Nearest(y) if ranking is None else Highest((ranking,))  # type: ignore[arg-type]
    return _result(inquiry, Answer(y, problems), raw, repair(inquiry, goal, y))


def verify_candidates(
    judge: Judge, x: object, raw: object, candidates: object, minimum: bool
) -> Result:
    if isinstance(candidates, str | bytes | Mapping) or not isinstance(candidates, Iterable):
        raise DataError(f"`candidates` must be a list or an iterator of y, got {given(candidates)}")
    values, invalid = judge.admit(x)
    if invalid:
        return _invalid_input(judge, judge.read(raw), raw, invalid)
    offered: Iterator[object] = iter(candidates) if raw is None else chain([raw], candidates)
    inquiry = Inquiry(judge, values)
    first, first_raw = Answer(None, {}), None
    for place, candidate in enumerate(offered):
        answer = judge.read(candidate)
        if place == 0:
            first, first_raw = answer, candidate
        if answer.y is not None and not answer.problems and inquiry.holds(answer.y):
            found = judge.public(answer.y, candidate)
            if place == 0:
                return Result(found, "kept", found, (), inquiry.queries)
            result = _result(inquiry, first, first_raw, Repair(answer.y))
            result.y = found
            return result
        if minimum:
            break
    outcome = repair(inquiry, Minimum(), first.y) if minimum else Repair(None, "no_candidate")
    return _result(inquiry, first, first_raw, outcome)


def repair(inquiry: Inquiry, goal: Goal | None, y: Y | None) -> Repair:
    """What becomes of an answer that is not feasible. A malformed one has no `goal`."""
    if goal is None:
        return Repair(None, "invalid_output")
    judge = inquiry.judge
    length = None
    if isinstance(judge, Oracle) and judge.labels is None:
        kinds = [output.type for output in judge.program.outputs]
        if (
            isinstance(goal, Nearest)
            and kinds
            and all(isinstance(k, TextType | DateType) for k in kinds)
        ):
            return Repair(None, "no_candidate")
        lengths = [len(v) for k, v in zip(kinds, y or (), strict=False) if isinstance(k, SeqType)]
        length = next(iter(lengths), None)
    return inquiry.repair(goal, length)


def _violated(judge: Judge, verdicts: Verdicts) -> tuple[str, ...]:
    return tuple([name for name, verdict in zip(judge.names, verdicts, strict=True) if not verdict])


def _proposed(judge: Judge, answer: Answer, raw: object) -> Any:
    return raw if answer.y is None else judge.public(answer.y, raw)


def _invalid_input(judge: Judge, answer: Answer, raw: object, invalid: dict[str, str]) -> Result:
    proposed = _proposed(judge, answer, raw)
    return Result(None, "rejected", proposed, reason="invalid_input", invalid=invalid)


def outline(inquiry: Inquiry, outcome: Repair) -> Result:
    """The result of a repair, without its values."""
    status: Status = "rejected" if outcome.y is None else "repaired"
    counts = inquiry.queries, inquiry.solver_calls
    return Result(
        None, status, None, (), *counts, outcome.optimal, outcome.reason, outcome.conflict
    )


def _result(inquiry: Inquiry, answer: Answer, raw: object, outcome: Repair) -> Result:
    judge, result = inquiry.judge, outline(inquiry, outcome)
    result.y = None if outcome.y is None else judge.public(outcome.y)
    result.proposed, result.invalid = _proposed(judge, answer, raw), answer.problems
    if answer.y is not None and not answer.problems:
        verdicts = inquiry.known[answer.y]
        result.violated = _violated(judge, verdicts)
        result._why = Explanation(judge.explain, inquiry.x, answer.y, verdicts)
    return result
