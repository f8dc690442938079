"""Is there a pair that one program accepts, and that misses a goal?"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reqlang.analysis.space import Space
from reqlang.errors import UnsupportedError
from reqlang.language.program import Node, Program
from reqlang.wording import named
from reqlang_solvers.formula import TRUE, Formula, conjoin, negate
from reqlang_solvers.solver import Budget, GaveUp

_UNCONFIRMED = "the evaluator did not confirm the case that the solver found"


class Demand(NamedTuple):
    title: str
    node: Node
    lenient: bool = False  # Being unknown is enough, as it is for an assumption.


def demands_of(program: Program) -> list[Demand]:
    kinds = (("assumption", program.assumptions), ("rule", program.rules))
    return [
        Demand(f"the {kind} {named(rule.name)}", rule.condition, kind == "assumption")
        for kind, rules in kinds
        for rule in rules
    ]


@dataclass(frozen=True)
class Outcome:
    """`exists` is `None` when it is undecided, and `limits` then say why."""

    exists: bool | None
    values: dict[str, Any] | None = None
    limits: tuple[str, ...] = ()


@dataclass
class _Lowered:
    formulas: list[Formula] = field(default_factory=list)
    exact: list[Formula] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)


def _lower(space: Space, demands: Sequence[Demand], budget: Budget) -> _Lowered:
    lowered = _Lowered()
    for title, node, lenient in demands:
        budget.check()
        try:
            condition = space.condition(node)
        except UnsupportedError as reason:
            lowered.refusals.append(f"{title} cannot be analysed: {reason}")
            continue
        lowered.formulas.append(negate(condition.false) if lenient else condition.true)
        if space.is_exact(node):
            lowered.exact.append(lowered.formulas[-1])
        else:
            lowered.limits += space.limits_of(node)
    return lowered


def find_exception(
    space: Space,
    program: Program,
    goals: Sequence[Demand],
    confirm: Callable[[dict[str, Any]], bool],
    budget: Budget,
    fitting: Formula = TRUE,
) -> Outcome:
    """`fitting` is a further goal: the declarations of another program."""
    if not goals and fitting is TRUE and not space.limits_of_declarations:
        return Outcome(False)
    try:
        with budget.running():
            given = _lower(space, demands_of(program), budget)
            wanted = _lower(space, goals, budget)
            declared = space.fits(program.inputs + program.outputs)
            missed = negate(conjoin([fitting, *wanted.formulas]))
            doubts = [*wanted.refusals, *wanted.limits, *space.limits_of_declarations]
            limits = tuple(dict.fromkeys([*given.refusals, *doubts, *given.limits]))

            witness = space.witness([declared, *given.formulas, missed], budget)
            if witness is None and wanted.refusals:  # Any pair at all may miss such a goal.
                witness = space.witness([declared, *given.formulas], budget)
            if witness is not None:
                if confirm(witness.values):
                    return Outcome(True, witness.values)
                return Outcome(None, limits=limits or (_UNCONFIRMED,))
            if doubts:
                return Outcome(None, limits=limits)
            # Premises that were covered only in part do no harm if the rest are enough.
            if (
                given.limits
                and space.solver(budget).solve(declared, *given.exact, missed) is not None
            ):
                return Outcome(None, limits=limits)
            return Outcome(False)
    except GaveUp as reason:
        return Outcome(None, limits=(str(reason),))
