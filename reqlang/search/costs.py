"""A goal for one label or int, as a cost to minimise, before ties go to the smallest y."""

from __future__ import annotations

import numpy as np

from reqlang.data.columns import Array
from reqlang.errors import UnsupportedError
from reqlang.language.types import NumberType, Type
from reqlang.search.goals import Goal, Highest, Minimum, Nearest
from reqlang.search.unknowns import MAX_LISTED, Unknowns
from reqlang_solvers.descent import Cost, at_least, ends, fixed, up_to
from reqlang_solvers.formula import TRUE, Among, Choice, Formula, among, both, conjuncts
from reqlang_solvers.masks import pack, unpack
from reqlang_solvers.terms import Variable


def cost_of(goal: Goal, unknowns: Unknowns, formula: Formula) -> Cost | None:
    """`None` when the order of outputs alone decides."""
    if isinstance(goal, Minimum):
        return None
    [output], [variable] = unknowns.values, unknowns.variables
    match goal:
        case Nearest((y,)):
            return _distance(variable, output.type, y)
        case Highest((scores,)) if isinstance(variable, Choice):
            return _rank(variable, scores, formula)
    raise UnsupportedError(
        f"a solver takes scores for at most {MAX_LISTED:,} values, "
        f"and {unknowns.name(variable)} has more"
    )


def _distance(variable: Variable, kind: Type, y: int) -> Cost:
    if not isinstance(kind, NumberType):
        same = fixed(variable, int(y))
        return Cost(lambda model: int(model[variable] != y), lambda k: TRUE if k else same, 0)
    target = y - int(kind.low or 0) if isinstance(variable, Choice) else y
    # From outside the range, the order of distances is the same as from its nearer end.
    low, high = ends(variable)
    target = target if low is None else max(target, low)
    target = target if high is None else min(target, high)
    return Cost(
        lambda model: abs(model[variable] - target),
        lambda k: both(at_least(variable, target - k), up_to(variable, target + k)),
        0,
    )


def _rank(choice: Choice, scores: Array, formula: Formula) -> Cost:
    """How many distinct scores are higher. Ranks keep any scores exactly as they compare."""
    allowed = choice.everything
    for part in conjuncts(formula):
        if isinstance(part, Among):
            allowed &= part.mask  # Leaving out the rest keeps each probe's mask small.
    contenders = unpack(allowed, choice.size)
    distinct, places = np.unique(np.asarray(scores)[contenders], return_inverse=True)
    ranks = np.full(choice.size, len(distinct))
    ranks[contenders] = len(distinct) - 1 - places
    return Cost(
        lambda model: int(ranks[model[choice]]),
        lambda k: among(choice, pack(ranks <= k)),
        0,
        likely_low=True,
    )
