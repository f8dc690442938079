"""One x: check a pair, or keep, repair or reject a model's answer."""

from __future__ import annotations

import operator
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, compress
from typing import Any

from reqlang.core import factors, label_scores
from reqlang.core.answers import Answer
from reqlang.core.enumeration import MAX_LISTED, listable
from reqlang.core.explain import Explanation
from reqlang.core.graphs import Graphs, Peak
from reqlang.core.inquiry import Inquiry
from reqlang.core.offers import Offer
from reqlang.core.options import lasting
from reqlang.core.oracle import Judge, Oracle, Verdicts, Y
from reqlang.core.results import Check, Repair, Result, Status
from reqlang.core.scoring import Scores, plain_logits
from reqlang.data.labels import LabelSpace
from reqlang.errors import DataError
from reqlang.language.types import SeqType
from reqlang.search import weights
from reqlang.search.goals import Goal, Highest, Minimum, Nearest, Weighted
from reqlang.wording import given, listed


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


def verify(judge: Judge, x: object, raw: object, offer: Offer | None, minimum: bool) -> Result:
    space = judge.labels
    ranking = weighted = lengths = peak = None
    y: Y | None
    problems: dict[str, str] = {}
    if offer is not None and space is not None:
        check_label_offer(space, offer)
        ranking = label_scores.one_row(space, offer.scores, offer.what, offer.labels)
        y = (space.value(label_scores.highest(ranking)),)
    elif offer is not None:
        assert isinstance(judge, Oracle)
        if offer.factors is None:
            weighted, lengths, y = _weigh(judge, offer)
        else:
            raw = lasting(raw)
            graphs = _graph(judge, raw, offer)
            weighted, lengths = graphs.goals[0], graphs.lengths(0)
            if raw is None:
                peak = graphs.peak(0)
                y = peak.y
    if offer is None or raw is not None:
        y, problems = judge.read(raw)
        if lengths and y is not None and lengths_in(judge, y) != lengths:
            own, scored = (
                listed(map(str, sizes or ())) for sizes in (lengths_in(judge, y), lengths)
            )
            raise DataError(f"`y` has {own} positions, but its scores have {scored}")

    values, invalid = judge.admit(x)
    if invalid:
        return _after(peak, _invalid_input(judge, Answer(y, problems), raw, invalid))
    verdicts = None if y is None or problems else judge.ask(values, y)
    if y is not None and verdicts is not None and all(verdicts):
        kept = judge.public(y, raw)
        made = Result(kept, "kept", kept, (), 1)
        return made if peak is None else _after(peak, made)

    inquiry = Inquiry(judge, values, 0 if peak is None else peak.seconds)
    if y is not None and verdicts is not None:
        inquiry.known[y], inquiry.queries = verdicts, 1
    goal: Goal | None = None
    if minimum:
        goal = Minimum()
    elif y is not None:
        goal = weighted or (Nearest(y) if ranking is None else Highest((ranking,)))  # type: ignore[arg-type]
    made = result(inquiry, Answer(y, problems), raw, repair(inquiry, goal, y, raw, lengths))
    return made if peak is None else _after(peak, made)


def _graph(oracle: Oracle, raw: object, offer: Offer) -> Graphs:
    tables = factors.read_row(oracle.program.outputs, offer.factors)
    told = None if raw is None else lengths_in(oracle, oracle.read(raw).y, raw)
    return Graphs(oracle, offer, [tables], [told], batch=False)


def _after(peak: Peak | None, made: Result) -> Result:
    """The result, with what the search for the model's answer cost and left unproved."""
    if peak is not None:
        made.solver_calls += peak.solver_calls
        made.optimal &= peak.proved
    return made


def check_label_offer(space: LabelSpace, offer: Offer) -> None:
    if offer.factors is not None:
        raise DataError("`factors` is for a sequence, and the output is a label")
    if offer.transitions is not None or offer.lengths is not None:
        raise DataError("`transitions` and `lengths` are for a sequence, and the output is a label")
    if space.size > MAX_LISTED:
        listable(space, f"`{offer.what}`")


def _weigh(oracle: Oracle, offer: Offer) -> tuple[Weighted, tuple[int, ...], Y]:
    """The goal, the lengths of the sequences, and the y with the highest score."""
    if (logits := plain_logits(oracle.program.outputs, offer)) is not None:
        return Weighted(logits), (), (frozenset((logits > 0).nonzero()[0].tolist()),)
    scores = Scores(oracle.program.outputs, offer, None, batch=False)
    oracle.searcher.is_finite(scored=True)
    lengths = tuple([int(own[0]) for own in scores.lengths])
    layout = oracle.searcher.layout(lengths, scores.chained)
    merits = scores.weights(layout, slice(None))
    y = layout.read(weights.highest(layout, merits)[:, 0].tolist())
    return Weighted(merits[:, 0], scores.chained), lengths, y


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
            return replace(result(inquiry, first, first_raw, Repair(answer.y)), y=found)
        if minimum:
            break
    outcome = (
        repair(inquiry, Minimum(), first.y, first_raw) if minimum else Repair(None, "no_candidate")
    )
    return result(inquiry, first, first_raw, outcome)


def repair(
    inquiry: Inquiry,
    goal: Goal | None,
    y: Y | None,
    raw: object = None,
    lengths: tuple[int, ...] | None = None,
) -> Repair:
    """What becomes of an answer that is not feasible. A malformed one has no `y`."""
    judge = inquiry.judge
    if lengths is None:
        lengths = lengths_in(judge, y, raw)
    unalterable = isinstance(judge, Oracle) and judge.unalterable
    if goal is None or lengths is None or (y is None and unalterable):
        return Repair(None, "invalid_output")
    return inquiry.repair(goal, lengths, y)


def lengths_in(judge: Judge, y: Y | None, raw: object = None) -> tuple[int, ...] | None:
    """The lengths of the sequences to search, or `None` if a malformed answer does not tell."""
    if judge.labels is not None or not isinstance(judge, Oracle):
        return ()
    lengths = []
    for at, output in enumerate(judge.program.outputs):
        if isinstance(output.type, SeqType) and at not in judge.unalterable:
            length = output.type.length
            if length is None:
                length = judge.answers.length(raw, at) if y is None else len(y[at])
            if length is None:
                return None
            lengths.append(length)
    return tuple(lengths)


def _violated(judge: Judge, verdicts: Verdicts) -> tuple[str, ...]:
    return tuple(compress(judge.names, map(operator.not_, verdicts)))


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


def result(inquiry: Inquiry, answer: Answer, raw: object, outcome: Repair) -> Result:
    judge, made = inquiry.judge, outline(inquiry, outcome)
    if outcome.y is not None:
        made.y = judge.public(outcome.y, None if answer.y is None else raw)
    made.proposed, made.invalid = _proposed(judge, answer, raw), answer.problems
    verdicts: Verdicts = ()
    if answer.y is not None and not answer.problems:
        verdicts = inquiry.known[answer.y]
        made.violated = _violated(judge, verdicts)
    made._why = Explanation(judge.explain, inquiry.x, answer.y, verdicts, outcome)
    return made
