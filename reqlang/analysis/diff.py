"""`diff`: the pairs that only one of two rule files accepts."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any

from reqlang.analysis.entailment import (
    Counterexample,
    Requirement,
    check_pair,
    find_counterexample,
    origin_of,
    requirements_of,
)
from reqlang.analysis.results import Diff
from reqlang.analysis.space import Space
from reqlang.evaluate.constraint import RuleFile
from reqlang.language import program as nodes
from reqlang.language.types import Labels, item_of
from reqlang_solvers.solver import Budget


def diff(old: RuleFile, new: RuleFile, max_length: int, timeout: float | None) -> Diff:
    budget = Budget(timeout)
    with budget.running():
        space = Space([old.program, new.program], max_length=max_length, check=budget.check)
        left = budget.left()
        first = Budget(None if left is None else left / 2)  # So that both directions get a turn.
        lost, why_lost = _only(space, old, new, first)
        gained, why_gained = _only(space, new, old, budget)
    old.queries.add(solver=first.calls + budget.calls)
    return Diff(
        lost.exists,
        gained.exists,
        lost.values,
        gained.values,
        tuple(dict.fromkeys(lost.limits + gained.limits)),
        origin_of(old.program),
        origin_of(new.program),
        (why_lost, why_gained),
        tuple(dict.fromkeys(old.program.dataset_names + new.program.dataset_names)),
    )


def _only(
    space: Space, accepting: RuleFile, refusing: RuleFile, budget: Budget
) -> tuple[Counterexample, str]:
    """A pair that only the first accepts, and what the second says of it."""
    program, other = accepting.program, refusing.program
    why = ""

    def separates(values: dict[str, Any]) -> bool:
        nonlocal why
        refusal = check_pair(refusing, values)
        why = str(refusal)
        return not refusal and bool(check_pair(accepting, values))

    # A rule that both have holds already, even if no solver could take it.
    kept = set(map(_fingerprint, requirements_of(program)))
    goals = [
        requirement
        for requirement in requirements_of(other)
        if _fingerprint(requirement) not in kept
    ]
    fitting = space.fits(other.inputs + other.outputs)
    found = find_counterexample(space, program, goals, separates, budget, fitting)
    return found, why


def _fingerprint(requirement: Requirement) -> Hashable:
    """Equal for conditions of the same form over the same names, in whichever program."""
    places = {node: place for place, node in enumerate(nodes.walk([requirement.node]))}
    forms = (
        (type(node), _own_part(node, places), *[places[child] for child in node.children])
        for node in places
    )
    return requirement.lenient, *forms


def _own_part(node: nodes.Node, places: dict[nodes.Node, int]) -> Hashable:
    match node:
        case nodes.Variable(kind, name, role) if role != "bound":
            item = item_of(kind)
            return name, tuple(item.members) if isinstance(item, Labels) else None
        case nodes.Constant():
            return (node.value,)
        case nodes.Compare():
            return node.relation
        case nodes.Sum():
            return len(node.added)
        case nodes.Call():
            return node.function
        case nodes.Lookup():
            return tuple(node.cells)
        case nodes.Fold():
            return node.reduction, node.level, places.get(node.variable)
    return None
