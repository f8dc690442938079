"""A batch of nested answers. Each has a shape, or labels, of its own, and is verified alone."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from reqlang.core import row
from reqlang.core.batch_results import BatchResult, Outcomes
from reqlang.core.results import Result
from reqlang.data.frames import rows_as_given
from reqlang.data.values import items_of
from reqlang.engines.problem import Problem
from reqlang.errors import DataError
from reqlang.scores.reading import ScoreArguments, ScoreColumn
from reqlang.wording import counted, named
from reqlang_solvers.solver import Budget


def verify_batch(
    problem: Problem,
    X: object,
    Y: object,
    scores: ScoreArguments | None,
    minimum: bool,
    budget: Budget | None = None,
) -> BatchResult:
    """Each output's verified values are a list, with `None` for a rejected row."""
    rules = problem.rule_file()
    assert rules.nested_outputs is not None
    outputs = rules.nested_outputs.declared
    if Y is None and scores is None and not minimum:
        raise DataError("there is nothing to verify: give `Y`, `scores` or `probs`")
    answers = None if Y is None else rules.nested_outputs.rows(Y)
    xs = rows_as_given(X, rules.inputs or (), 1 if answers is None else len(answers))
    if answers is not None and len(answers) != len(xs):
        raise DataError(f"X has {counted(len(xs), 'row')}, but Y has {len(answers):,}")
    each_scores = [None] * len(xs) if scores is None else _by_row(scores, len(xs))

    results: list[Result] = []
    outcomes = Outcomes.undecided(rules.names, len(xs))
    for at, (x, scored) in enumerate(zip(xs, each_scores, strict=True)):
        y = None if answers is None else answers[at]
        try:
            result = row.verify(problem, x, y, scored, None, minimum, budget and replace(budget))
        except DataError as error:
            raise DataError(f"row {at}: {error}") from None
        outcomes.add_result(at, result)
        results.append(result)
    verified: Any = [result.y for result in results]
    if len(outputs) > 1:
        verified = {o.name: [y and y[o.name] for y in verified] for o in outputs}
    return BatchResult(verified, outcomes, results.__getitem__)


def _by_row(arguments: ScoreArguments, size: int) -> Sequence[ScoreArguments | None]:
    if arguments.lengths is not None:
        raise DataError("`lengths` is for padded scores; give a list with an entry for each x")
    if isinstance(arguments.scores, ScoreColumn):
        return [arguments] * size
    scores = _entries(arguments.scores, arguments.what, size)
    factors = _entries(arguments.factors, "factors", size)
    return [arguments._replace(scores=s, factors=f) for s, f in zip(scores, factors, strict=True)]


def _entries(argument: Any, what: str, size: int) -> list[Any]:
    if argument is None:
        return [None] * size
    if isinstance(argument, Mapping):
        columns = {name: _entries(own, what, size) for name, own in argument.items()}
        return [{name: own[at] for name, own in columns.items()} for at in range(size)]
    found = argument if getattr(argument, "ndim", 0) > 1 else items_of(argument, ordered=True)
    entries = None if found is None or hasattr(found, "columns") else list(found)
    if entries is None or len(entries) != size:
        got = "" if entries is None else f", but it has {len(entries):,}"
        raise DataError(f"{named(what)} must be a list with an entry for each of {size:,} x{got}")
    return entries
