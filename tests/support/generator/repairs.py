"""What `verify` must answer for an output of several parts, by trying every y."""

import functools
import itertools
import math
from dataclasses import dataclass, replace
from fractions import Fraction

from tests.support.generator.kinds import INT, Unfit, exact

INFINITE = 1e9
OVERWHELMING = 10**30  # More than any sum of finite scores.


@dataclass(frozen=True)
class Question:
    """One row to verify. `y` and `scores` go by output, and scores are in declared order."""

    x: dict
    length: int | None = None
    y: dict | None = None
    scores: dict | None = None
    probabilities: bool = False  # Whether `scores` holds those.
    transitions: list | None = None
    strategy: str = "best"


@dataclass(frozen=True)
class Answer:
    """The fields of a `Result` that the rules decide."""

    status: str
    y: object = None
    reason: str | None = None
    conflict: tuple = ()
    proposed: object = None
    violated: tuple = ()

    @classmethod
    def of(cls, result):
        found = cls(result.status, result.y, result.reason, tuple(result.conflict))
        if result.reason in ("invalid_input", "invalid_output"):
            return found
        return replace(found, proposed=result.proposed, violated=tuple(result.violated))


def choices(kind):
    """The labels of a scalar, or those of a collection's items."""
    kind = kind.item or kind
    if kind.tag == "int":
        return tuple(range(int(kind.low), int(kind.high) + 1))
    return kind.members or (False, True)


@functools.cache
def weight(score):
    if abs(score) >= INFINITE:
        return OVERWHELMING if score > 0 else -OVERWHELMING
    return Fraction(score)


def log(probability):
    return math.log(probability) if probability else -math.inf


def log_odds(probability):
    return log(probability) - log(1 - probability)


def _terms(kind, value, scores, question):
    """The scores that one output's value collects."""
    labels = choices(kind)
    of_label, of_flag = (log, log_odds) if question.probabilities else (float, float)
    if kind.tag == "set":
        return [of_flag(scores[labels.index(member)]) for member in value]
    if kind.tag == "seq":
        path = [labels.index(item) for item in value]
        steps = itertools.pairwise(path) if question.transitions else ()
        own = [of_label(row[label]) for row, label in zip(scores, path, strict=True)]
        return own + [question.transitions[before][after] for before, after in steps]
    if isinstance(scores, list):
        return [of_label(scores[labels.index(value)])]
    return [of_flag(scores)] if value else []


def merit(file, question, y):
    return sum(
        weight(term)
        for output in file.outputs
        for term in _terms(output.kind, y[output.name], question.scores[output.name], question)
    )


def _change(kind, before, after):
    match kind.tag:
        case "int" | "real":
            return abs(before - after)
        case "set":
            return len(before ^ after)
        case "seq":
            return sum(_change(kind.item, *pair) for pair in zip(before, after, strict=True))
    return int(before != after)


def distance(file, before, after):
    return sum(_change(o.kind, before[o.name], after[o.name]) for o in file.outputs)


def _unbounded(kind):
    """An int outside its range is still an answer, with a nearest y."""
    if kind.tag == "seq":
        return replace(kind, item=_unbounded(kind.item))
    return INT if kind.tag == "int" else kind


def well_formed(file, y):
    try:
        for output in file.outputs:
            exact(_unbounded(output.kind), y.get(output.name))
    except Unfit:
        return False
    return True


_FEASIBLE = {}


def feasible(file, x, length):
    """`file.feasible`, worked out once for all engines."""
    key = repr((file, x, length))
    if key not in _FEASIBLE:
        ys = file.feasible(x, length)
        _FEASIBLE[key] = ys, () if ys else file.conflict(x, length)
    return _FEASIBLE[key]


def right_answer(file, question):
    """`min` and `max` return the first of equals, which is the smallest y."""
    if not file.accepts_input(question.x):
        return Answer("rejected", reason="invalid_input")
    score = functools.partial(merit, file, question)
    proposed = question.y or max(file.all_ys(question.length), key=score)
    if question.strategy == "best" and not well_formed(file, proposed):
        return Answer("rejected", reason="invalid_output")
    verdict = file.judge(question.x, proposed)
    answer = functools.partial(Answer, proposed=file.public(proposed), violated=verdict.violated)
    if verdict.holds:
        return answer("kept", file.public(proposed))
    allowed, conflict = feasible(file, question.x, question.length)
    if not allowed:
        return answer("rejected", reason="infeasible", conflict=conflict)

    away = functools.partial(distance, file, proposed)
    if question.strategy == "minimum":
        best = allowed[0]
    else:
        best = max(allowed, key=score) if question.scores else min(allowed, key=away)
    return answer("repaired", file.public(best))


def random_costs(file, rng):
    """For some outputs: a measure, a weight, and whether that grows with the position."""
    named = rng.sample(file.outputs, rng.randint(1, len(file.outputs)))
    measures = ["absolute", "squared", "changed"]
    return {
        output.name: (rng.choice(measures), rng.choice([1, 2, 7]), output.kind.tag == "seq")
        for output in named
    }


def repair_statements(costs):
    return "".join(
        f"repair {name} by {measure} weight {weight}{' / (at + 1) for at' * by_position}\n"
        for name, (measure, weight, by_position) in costs.items()
    )


def _price(file, costs, before, after):
    total = ties = 0
    for output in (output for output in file.outputs if output.name in costs):
        (measure, weight, by_position), kind = costs[output.name], output.kind
        old, new = before[output.name], after[output.name]
        for at, pair in enumerate(zip(old, new, strict=True) if by_position else [(old, new)]):
            change = _change(item := kind.item if by_position else kind, *pair)
            if item.tag == "int" and measure == "changed":
                change, ties = change > 0, ties + change
            power = 2 if item.tag == "int" and measure == "squared" else 1
            total += Fraction(weight, at + 1) * change**power
    return total, ties


def cheapest(file, costs, question):
    """The right y under `repair` statements, for a valid x and a well-formed y, or `None`."""
    given = question.y
    options = [
        y
        for y in feasible(file, question.x, question.length)[0]
        if all(y[name] == given[name] for name in y if name not in costs)
    ]
    best = min(options, key=functools.partial(_price, file, costs, given), default=None)
    return best and file.public(best)
