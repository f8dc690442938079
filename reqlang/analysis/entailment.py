"""The search behind `prove` and `diff`: for an accepted pair that misses some goal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reqlang.analysis import unbounded
from reqlang.analysis.assertions import Assertion, all_pass, passes
from reqlang.analysis.results import Origin
from reqlang.analysis.space import UNCONFIRMED, Space
from reqlang.core import row
from reqlang.core.results import Check
from reqlang.data.nested import answer_in
from reqlang.errors import UnsupportedError
from reqlang.evaluate.rule_file import RuleFile
from reqlang.language.build import Builder
from reqlang.language.program import Program, Rule, Variable, walk
from reqlang.language.shapes import declared_fields
from reqlang.language.types import Labels, item_of
from reqlang.wording import named
from reqlang_solvers.formula import FALSE, TRUE, Formula, conjoin, negate
from reqlang_solvers.solver import Budget, GaveUp


class Requirement(NamedTuple):
    title: str  # As a message names it.
    assertion: Assertion


def requirement_of(rule: Rule) -> Requirement:
    return Requirement(f"the {rule.kind} {named(rule.name)}", passes(rule))


def requirements_of(program: Program) -> list[Requirement]:
    return [*map(requirement_of, program.assumptions + program.rules)]


@dataclass(frozen=True)
class Counterexample:
    """`exists` is `None` when it is undecided, and `limits` then say why."""

    exists: bool | None
    values: dict[str, Any] | None = None
    limits: tuple[str, ...] = ()


@dataclass
class _Lowered:
    """Requirements as formulas, with those that cover every case, and why the others do not."""

    formulas: list[Formula] = field(default_factory=list)
    exact: list[Formula] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)


def _lower(space: Space, requirements: Sequence[Requirement], budget: Budget) -> _Lowered:
    lowered = _Lowered()
    for title, assertion in requirements:
        budget.check()
        try:
            formula = space.formula(assertion)
        except UnsupportedError as reason:
            lowered.unsupported.append(f"{title} cannot be analysed: {reason}")
            continue
        lowered.formulas.append(formula)
        if space.is_exact(assertion.node):
            lowered.exact.append(formula)
        else:
            lowered.limits += space.limits_of(assertion.node)
    return lowered


def find_counterexample(
    space: Space,
    program: Program,
    goals: Sequence[Requirement],
    confirm: Callable[[dict[str, Any]], bool],
    budget: Budget,
    fitting: Formula = TRUE,
    within: Formula = TRUE,
) -> Counterexample:
    """Seek a pair that the program accepts, that misses a goal, and that `confirm` accepts.

    `fitting` is a further goal: the declarations of another program. Only the pairs `within` count.
    """
    if not goals and fitting is TRUE and not space.limits_of_declarations:
        return Counterexample(False)
    try:
        with budget.running():
            given = _lower(space, requirements_of(program), budget)
            wanted = _lower(space, goals, budget)
            own = space.fits(program.inputs + program.outputs)
            declared = conjoin([own, within])
            missed = negate(conjoin([fitting, *wanted.formulas]))
            doubts = [*wanted.unsupported, *wanted.limits, *space.limits_of_declarations]
            limits = tuple(dict.fromkeys([*given.unsupported, *doubts, *given.limits]))

            witness = space.witness([declared, *given.formulas, missed], budget)
            if witness is None and wanted.unsupported:  # Any pair at all may miss such a goal.
                witness = space.witness([declared, *given.formulas], budget)
            if witness is not None and confirm(witness.values):
                return Counterexample(True, witness.values)
            if not limits:
                return (
                    Counterexample(None, limits=(UNCONFIRMED,))
                    if witness
                    else Counterexample(False)
                )
            # Premises that were covered only in part do no harm if the rest are enough.
            if (witness is None and not doubts) and (
                not given.limits
                or space.solver(budget).solve(declared, *given.exact, missed) is None
            ):
                return Counterexample(False)
            # Only the rules are followed to greater lengths, so the declarations must agree.
            agree = within if fitting is FALSE else conjoin([within, fitting])
            differs = space.solver(budget).solve(own, *given.exact, negate(agree)) is not None
            if not differs and not space.limits_of_declarations:
                with suppress(GaveUp, UnsupportedError):
                    misses = (
                        [[]]
                        if fitting is FALSE
                        else [[_missed(g.assertion, program)] for g in goals]
                    )
                    if found := _at_any_length(program, misses, confirm, space.max_length, budget):
                        return found
            return Counterexample(None, limits=limits)
    except GaveUp as reason:
        return Counterexample(None, limits=(str(reason),))


def _at_any_length(
    program: Program,
    cases: Iterable[Sequence[Assertion]],
    confirm: Callable[[dict[str, Any]], bool],
    max_length: int,
    budget: Budget,
) -> Counterexample | None:
    """An accepted pair in one of the cases, or the proof that there is none."""
    proved = True
    for case in cases:
        assertions = [*case, *all_pass(program.rules)]
        if unbounded.is_impossible(program, assertions, budget):
            continue
        proved = False
        witness = unbounded.longer_example(program, assertions, max_length, budget)
        if witness and confirm(witness.values):
            return Counterexample(True, witness.values)
    return Counterexample(False) if proved else None


def _missed(goal: Assertion, program: Program) -> Assertion:
    """That the goal is missed, over the program's own variables."""
    own = {variable.name: variable for variable in program.inputs + program.outputs}
    counterparts = {v: own.get(v.name) for v in goal.node.free if v not in own.values()}
    changes = {v: same for v, same in counterparts.items() if same and _are_alike(v, same)}
    if len(changes) < len(counterparts):
        raise UnsupportedError("the files store a value differently")
    node = Builder(walk([goal.node])).substituted(goal.node, changes)
    return goal._replace(node=node).negated


def _are_alike(one: Variable, other: Variable) -> bool:
    """Whether a value has the same form in both."""
    first, second = item_of(one.type), item_of(other.type)
    if one.owner or other.owner:
        return False
    if isinstance(first, Labels) and isinstance(second, Labels):
        return list(first.members) == list(second.members)
    return first == second


def check_pair(rules: RuleFile, values: dict[str, Any]) -> Check:
    return row.check(rules, values, answer_in(values, rules.program.outputs))


def origin_of(program: Program) -> Origin:
    fields = declared_fields(program.inputs + program.outputs)
    return Origin(program.source.name, tuple(field.name for field in fields))
