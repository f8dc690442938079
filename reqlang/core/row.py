"""One x: check a pair, or keep, repair or reject a model's answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import chain, compress
from operator import not_
from typing import Any

import numpy as np

from reqlang.core import goals, search
from reqlang.core.arguments import rereadable
from reqlang.core.failures import Explanation, of_feasible
from reqlang.core.results import NAN_SCORES, Check, Reason, Result, SearchResult, compared
from reqlang.data.answers import Answer
from reqlang.data.values import public
from reqlang.engines.problem import Goal, Instance, Problem
from reqlang.errors import DataError
from reqlang.evaluate.constraint import Constraint, Verdicts, Y
from reqlang.evaluate.prices import BadWeight
from reqlang.language.types import Field, RowType, SetType, item_of
from reqlang.scores.reading import ScoreArguments, ScoreColumn
from reqlang.scores.weights import Highest
from reqlang.wording import listed, named
from reqlang_solvers.solver import Budget

_NO_CANDIDATE = object()


def check(constraint: Constraint, x: object, raw: object) -> Check:
    values, invalid = constraint.read_x(x)
    reader = constraint.given(values)
    y, problems = reader.read_y(raw)
    if invalid or problems or y is None:
        return Check((), (), invalid | problems, Explanation(reader, values, None, (), raw=raw))
    verdicts = constraint.ask(values, y)
    if all(verdicts):
        return Check(
            (), (), invalid, of_feasible(constraint, values, y) if constraint.warns else ""
        )
    names = constraint.names
    unknown = [names[at] for at, v in enumerate(verdicts) if v is None] if None in verdicts else ()
    why = Explanation(constraint, values, y, verdicts, final=y)
    return Check(_violated(constraint, verdicts), tuple(unknown), {}, why)


def verify(
    problem: Problem,
    x: object,
    raw: object,
    scores: ScoreArguments | None,
    candidates: Iterator[object] | None,
    minimum: bool,
    budget: Budget | None = None,
    fallback: object = None,
    best: Callable[[Instance, Goal], SearchResult] | None = None,
) -> Result:
    """Keep, repair or reject the model's answer: `raw`, its first candidate, or its argmax.

    `best` searches in place of `search.repair`, and does so also where the answer is feasible.
    """
    values, invalid = problem.constraint.read_x(x)
    nothing_to_score = False
    if problem.is_nested:
        scores = None if invalid else scores and _with_score_column(problem, x, scores)
        problem = problem.given(values)
        if scores is not None and any(map(_has_no_label, problem.constraint.outputs)):
            scores, minimum = None, True  # The search says why.
            nothing_to_score = True
    if scores is not None and scores.factors is not None:
        raw, budget = rereadable(raw), budget or Budget(problem.timeout)
    constraint = problem.constraint
    model = _ModelAnswer(problem, raw, scores, None if invalid else candidates, budget)
    if nothing_to_score and model.raw is None:
        model.problems = {}  # The model gave all that it could.
    y, calls = model.y, 0 if budget is None else budget.calls
    proposed = model.raw if y is None else constraint.public(y, model.raw)

    if invalid:
        return Result(
            None,
            "rejected",
            proposed,
            solver_calls=calls,
            optimal=model.proved,
            reason="invalid_input",
            invalid=invalid,
            _why=Explanation(constraint, values, None, (), raw=model.raw),
        )
    was_asked = y is not None and not model.problems
    verdicts = constraint.ask(values, y) if y is not None and was_asked else ()
    if was_asked and all(verdicts) and best is None:
        kept = Result(proposed, "kept", proposed, (), 1, calls, model.proved)
        if constraint.warns and y is not None:
            kept._why = of_feasible(constraint, values, y)
        return kept

    problem = problem.repairing
    if y is None and (y := goals.with_gaps(problem, model.raw)) is not None:
        model.y, proposed = y, constraint.public(y, model.raw)
    lengths = model.lengths(problem)
    instance = Instance(problem, values, lengths or (), y, budget)
    if y is not None and was_asked:
        instance.known[y], instance.queries = verdicts, 1
    note = "" if fallback is None else _take_fallback(instance, fallback)
    if model.problems and not note and scores is None and _looks_like_scores(constraint, raw):
        note = "if these numbers are the model's scores, pass them as `probs=` or `scores=`"
    source = None if y is None else model.raw
    if (reason := _beyond_repair(problem, model)) is not None:
        repair = SearchResult(None, reason)
    elif minimum:
        has_shape = lengths is not None and (y is not None or not problem.fixed)
        repair = (
            search.repair(instance, None) if has_shape else SearchResult(None, "invalid_output")
        )
    elif candidates is not None:
        last = [fallback] * len(instance.incumbents)
        repair, source = _next_feasible(instance, chain(candidates, last))
    else:
        repair = _best_repair(instance, model, best or search.repair)
    why = Explanation(
        constraint,
        values,
        y,
        verdicts,
        raw=model.raw,
        reason=repair.reason,
        conflict=repair.conflict,
        note=note,
        final=repair.y,
    )
    return Result(
        None if repair.y is None else constraint.public(repair.y, source),
        "rejected" if repair.y is None else "repaired",
        proposed,
        _violated(constraint, verdicts),
        instance.queries,
        instance.budget.calls,
        repair.optimal and model.proved,
        repair.reason,
        repair.conflict,
        model.problems | NAN_SCORES if model.has_nan else model.problems,
        why,
        repair.gap if model.proved else None,
        compared(constraint, None if y is None else proposed),
    )


class _ModelAnswer:
    """What the model said: `raw` itself, its first candidate, or the argmax of its scores."""

    __slots__ = ("goal", "has_nan", "problems", "proved", "raw", "scored", "y")

    def __init__(
        self,
        problem: Problem,
        raw: object,
        scores: ScoreArguments | None,
        candidates: Iterator[object] | None,
        budget: Budget | None,
    ) -> None:
        constraint = problem.constraint
        self.goal: Highest | None = None
        self.scored = constraint.outputs  # The outputs that the scores are for.
        self.proved = True  # False if the search for the argmax was cut short.
        answer: tuple[Y | None, dict[str, str]]
        if scores is None:
            raw = next(candidates, _NO_CANDIDATE) if raw is None and candidates is not None else raw
            answer = Answer(None, {}) if raw is _NO_CANDIDATE else constraint.read_y(raw)
        elif raw is None and (space := constraint.labels) is not None:
            self.goal = goal = problem.scores.row(scores)
            answer = None if goal is None else (space.value(_argmax(goal.weights)),), {}
        else:
            if raw is not None or problem.repairing.fixed:
                named_outputs = goals.scored_outputs(problem.repairing, scores, batch=False)
                self.scored = self.scored if raw is None else named_outputs
            if self.scored is constraint.outputs or self.scored == constraint.outputs:
                answer, self.goal, self.proved = _scored_answer(problem, raw, scores, budget)
            else:
                raw, self.goal = _with_argmax(problem, raw, scores, self.scored)
                answer = read = constraint.read_y(raw)
                _check_lengths(problem.lengths_of(read.y, raw, self.scored), self.goal, read)
        self.raw = None if raw is _NO_CANDIDATE else raw
        self.y: Y | None = answer[0]
        self.problems = answer[1]
        self.has_nan = scores is not None and self.goal is None

    def lengths(self, problem: Problem) -> tuple[int, ...] | None:
        """The lengths of the sequences to search, or `None` if a malformed answer does not tell."""
        if self.goal and self.goal.layout and list(self.scored) == problem.outputs:
            return self.goal.layout.lengths
        return problem.lengths_of(self.y, self.raw)


def _looks_like_scores(constraint: Constraint, raw: object) -> bool:
    """Whether an answer that should be one label has a float for each label."""
    items = raw.ravel().tolist() if isinstance(raw, np.ndarray) else raw
    if constraint.labels is None or not isinstance(items, list | tuple):
        return False
    return len(items) == constraint.labels.size and any(isinstance(v, float) for v in items)


def _argmax(scores: Any) -> int:
    return scores.index(max(scores)) if type(scores) is list else int(scores.argmax())


def _beyond_repair(problem: Problem, model: _ModelAnswer) -> Reason | None:
    """Why no y can keep the parts that a `repair` statement leaves fixed, if that is plain."""
    if not problem.costs:
        return None
    if model.y is None:
        return "invalid_output" if problem.fixed else None
    return "no_candidate" if goals.fixes_a_bad_value(problem, model.problems) else None


def _best_repair(
    instance: Instance, model: _ModelAnswer, find: Callable[[Instance, Goal], SearchResult]
) -> SearchResult:
    if model.y is None or model.has_nan:
        return SearchResult(None, "invalid_output")
    try:
        return find(instance, goals.goal_of(instance, model.goal, model.scored))
    except BadWeight as bad:
        model.problems = bad.invalid
        return SearchResult(None, "invalid_input")


def _has_no_label(output: Field) -> bool:
    rows = item_of(output.type)
    return isinstance(rows, RowType) and not rows.size and not isinstance(output.type, SetType)


def _with_score_column(problem: Problem, x: object, scores: ScoreArguments) -> ScoreArguments:
    if not isinstance(scores.scores, ScoreColumn):
        return scores
    column = problem.rule_file().table_column(x, problem.scored_table, scores.scores.name)
    return scores._replace(scores=column)


def _with_argmax(
    problem: Problem, raw: object, scores: ScoreArguments, scored: tuple[Field, ...]
) -> tuple[object, Highest | None]:
    """For scores of some outputs: the answer, with their argmax for those that it leaves out."""
    if (goal := problem.score_reader(scored).row(scores)) is None:
        return raw, None
    best = {o.name: public(o.type, v) for o, v in zip(scored, goal.argmax(), strict=True)}
    return problem.rule_file().answer_reader.completed(raw, best), goal


def _check_lengths(lengths: tuple[int, ...] | None, goal: Highest | None, answer: Answer) -> None:
    if goal and goal.layout and answer.y is not None and lengths != goal.layout.lengths:
        own, scored = (listed(map(str, n or ())) for n in (lengths, goal.layout.lengths))
        raise DataError(f"`y` has {own} positions, but its scores have {scored}")


def _scored_answer(
    problem: Problem, raw: object, scores: ScoreArguments, budget: Budget | None
) -> tuple[Answer, Highest | None, bool]:
    """The model's answer, the goal of a repair (`None` for NaN), and whether it is proved."""
    if raw is not None:
        answer = problem.constraint.read_y(raw)
        lengths = problem.lengths_of(answer.y, raw)
        goal = problem.scores.row(scores, lambda row: lengths)
        _check_lengths(lengths, goal, answer)
        return answer, goal, True
    if (goal := problem.scores.row(scores)) is None:
        return Answer(None, {}), None, True
    y, proved = (goal.argmax(), True) if budget is None else search.argmax(problem, goal, budget)
    return Answer(y, {}), goal, proved


def _take_fallback(instance: Instance, raw: object) -> str:
    """Keep the fallback for the search to fall back on, or return why it cannot serve."""
    problem, answer = instance.problem, instance.answer
    y, problems = problem.constraint.read_y(raw)
    if y is None or problems:
        why = "is not an output of the declared type"
    elif answer is None:
        why = "has no answer to stand in for"
    elif not instance.keeps_fixed_parts(y):
        why = "differs in a length, or in a part that is never altered"
    elif not all(verdicts := instance.verdicts(y)):
        why = f"breaks {listed(map(named, _violated(problem.constraint, verdicts)))}"
    else:
        instance.incumbents.append(y)
        return ""
    return f"the fallback was ignored, since it {why}"


def _next_feasible(instance: Instance, candidates: Iterator[object]) -> tuple[SearchResult, object]:
    """The first feasible candidate, as it was read and as it came. No more are read."""
    for candidate in candidates:
        y, problems = instance.problem.constraint.read_y(candidate)
        if y is None or problems:
            continue
        is_free = not instance.problem.costs or instance.answer is None
        keeps = is_free or instance.keeps_fixed_parts(y)
        if keeps and all(instance.verdicts(y)):
            return SearchResult(y), candidate
    return SearchResult(None, "no_candidate"), None


def _violated(constraint: Constraint, verdicts: Verdicts) -> tuple[str, ...]:
    return tuple(compress(constraint.names, map(not_, verdicts)))
