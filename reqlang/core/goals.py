"""What a repair aims at: the outputs that it scores, keeps as they are, or fills in."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import numpy as np

from reqlang.engines.problem import Goal, Instance, Problem
from reqlang.errors import UnsupportedError
from reqlang.evaluate.constraint import Y
from reqlang.language.types import Field
from reqlang.scores.reading import ScoreArguments
from reqlang.scores.weights import Highest

_INDEX = re.compile(r"\[[0-9]+\]")  # A variable is named by its path without these.


def with_gaps(problem: Problem, raw: object) -> Y | None:
    """A malformed answer, if all that it lacks are numbers that a `repair` names."""
    if not problem.costs:
        return None
    names = {cost.output.name for cost in problem.costs}
    return problem.rule_file().answer_reader.with_gaps(raw, names)


def fixes_a_bad_value(problem: Problem, invalid: Mapping[str, str]) -> bool:
    """Whether a number outside its type is among those that may not change."""
    paths = {_INDEX.sub("", path) for path in invalid}
    return any(_INDEX.sub("", problem.constraint.outputs[at].name) in paths for at in problem.fixed)


def scored_outputs(problem: Problem, arguments: ScoreArguments, batch: bool) -> tuple[Field, ...]:
    """The outputs that scores are given for, where the model's answer gives the others."""
    scores, outputs = arguments.scores, problem.constraint.outputs
    if batch and isinstance(scores, list | tuple) and scores:
        scores = scores[0]
    if len(outputs) > 1 and isinstance(scores, Mapping):
        named = tuple(output for output in outputs if output.name in scores)
        outputs = named if len(named) == len(scores) > 0 else outputs
    if arguments.factors is not None and (outputs != problem.constraint.outputs or problem.fixed):
        raise UnsupportedError("`factors` needs scores for every output, and none may be fixed")
    return outputs


def goal_of(instance: Instance, scores: Highest | None, scored: Sequence[Field]) -> Goal:
    """The highest score of the outputs `scored`, and then the least cost. Raises `BadWeight`."""
    problem = instance.problem
    if scores is None or list(scored) == problem.outputs:
        return scores or instance.nearest()
    assert scores.layout is not None
    free = [
        (o, p) for o, p in zip(scored, scores.layout.parts, strict=True) if o in problem.outputs
    ]
    if not free:
        return instance.nearest()
    outputs, weights = tuple(output for output, _ in free), np.asarray(scores.weights)
    lengths = tuple(part.count for _, part in free if part.is_sequence)
    chained = tuple(at for at, (_, part) in enumerate(free) if part.transitions is not None)
    slots = [weights[own] for _, part in free for own in (part.slots, part.transitions) if own]
    layout = problem.score_reader(outputs).layout(lengths, chained)
    scores = Highest(np.concatenate(slots), layout, scores.unit)
    if len(outputs) == len(problem.outputs):
        return scores
    goal, places = instance.nearest(), tuple(map(problem.outputs.index, outputs))
    prices = tuple(map(goal.price, range(len(goal.y))))
    return goal._replace(prices=prices, scores=scores, scored=places)
