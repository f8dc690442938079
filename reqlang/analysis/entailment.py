"""`prove`, and the search that `diff` shares: for an accepted pair that misses some goal."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from reqlang.analysis import unbounded
from reqlang.analysis.key_values import key_values
from reqlang.analysis.regular import Literal, true_of
from reqlang.analysis.results import Origin, Proof
from reqlang.analysis.space import Space
from reqlang.core import row
from reqlang.core.results import Check
from reqlang.data.nested import NestedInputs, answer_in
from reqlang.errors import DataError, UnsupportedError
from reqlang.evaluate.constraint import RuleFile
from reqlang.evaluate.row import compile_node
from reqlang.language.build import Builder
from reqlang.language.checker import check_claim
from reqlang.language.program import Node, Program, Rule, Variable, walk
from reqlang.language.shapes import declared_fields
from reqlang.language.types import Labels, item_of
from reqlang.wording import given, named
from reqlang_solvers.formula import FALSE, TRUE, Formula, conjoin, negate
from reqlang_solvers.solver import Budget, GaveUp

_VACUITY_SECONDS = 1.0  # For asking whether the rules accept any pair at all.
UNCONFIRMED = "the evaluator did not confirm the case that the solver found"


class Requirement(NamedTuple):
    title: str
    node: Node
    lenient: bool = False  # Being unknown is enough, as it is for an assumption.


def requirement_of(rule: Rule) -> Requirement:
    title = f"the {rule.kind} {named(rule.name)}"
    return Requirement(title, rule.condition, rule.kind == "assumption")


def requirements_of(program: Program) -> list[Requirement]:
    return [*map(requirement_of, program.assumptions + program.rules)]


@dataclass(frozen=True)
class Counterexample:
    """`exists` is `None` when it is undecided, and `limits` then say why."""

    exists: bool | None
    values: dict[str, Any] | None = None
    limits: tuple[str, ...] = ()


_NONE = Counterexample(False)


@dataclass
class _Lowered:
    formulas: list[Formula] = field(default_factory=list)
    exact: list[Formula] = field(default_factory=list)
    limits: list[str] = field(default_factory=list)
    unsupported: list[str] = field(default_factory=list)


def _lower(space: Space, requirements: Sequence[Requirement], budget: Budget) -> _Lowered:
    lowered = _Lowered()
    for title, node, lenient in requirements:
        budget.check()
        try:
            condition = space.condition(node)
        except UnsupportedError as reason:
            lowered.unsupported.append(f"{title} cannot be analysed: {reason}")
            continue
        lowered.formulas.append(negate(condition.false) if lenient else condition.true)
        if space.is_exact(node):
            lowered.exact.append(lowered.formulas[-1])
        else:
            lowered.limits += space.limits_of(node)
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
    """`fitting` is a further goal: the declarations of another program.

    Only the pairs `within` count.
    """
    if not goals and fitting is TRUE and not space.limits_of_declarations:
        return Counterexample(False)
    try:
        with budget.running():
            given = _lower(space, requirements_of(program), budget)
            wanted = _lower(space, goals, budget)
            declared = conjoin([space.fits(program.inputs + program.outputs), within])
            missed = negate(conjoin([fitting, *wanted.formulas]))
            doubts = [*wanted.unsupported, *wanted.limits, *space.limits_of_declarations]
            limits = tuple(dict.fromkeys([*given.unsupported, *doubts, *given.limits]))

            witness = space.witness([declared, *given.formulas, missed], budget)
            if witness is None and wanted.unsupported:  # Any pair at all may miss such a goal.
                witness = space.witness([declared, *given.formulas], budget)
            if witness is not None and confirm(witness.values):
                return Counterexample(True, witness.values)
            if not limits:
                return Counterexample(None, limits=(UNCONFIRMED,)) if witness else _NONE
            # Premises that were covered only in part do no harm if the rest are enough.
            if (witness is None and not doubts) and (
                not given.limits
                or space.solver(budget).solve(declared, *given.exact, missed) is None
            ):
                return _NONE
            # Only the rules are followed to greater lengths, so the declarations must agree.
            agree = within if fitting is FALSE else conjoin([within, fitting])
            own = space.fits(program.inputs + program.outputs)
            differs = space.solver(budget).solve(own, *given.exact, negate(agree)) is not None
            if not differs and not space.limits_of_declarations:
                with suppress(GaveUp, UnsupportedError):
                    misses = [[]] if fitting is FALSE else [[_missing(g, program)] for g in goals]
                    if found := _at_any_length(program, misses, confirm, space.max_length, budget):
                        return found
            return Counterexample(None, limits=limits)
    except GaveUp as reason:
        return Counterexample(None, limits=(str(reason),))


def _at_any_length(
    program: Program,
    cases: Iterable[Sequence[Literal]],
    confirm: Callable[[dict[str, Any]], bool],
    max_length: int,
    budget: Budget,
) -> Counterexample | None:
    """An accepted pair in one of the cases, or the proof that there is none."""
    proved = True
    for case in cases:
        literals = [*case, *true_of(program.rules)]
        if unbounded.is_impossible(program, literals, budget):
            continue
        proved = False
        witness = unbounded.longer_example(program, literals, max_length, budget)
        if witness and confirm(witness.values):
            return Counterexample(True, witness.values)
    return _NONE if proved else None


def _missing(goal: Requirement, program: Program) -> Literal:
    """That the goal is missed, over the program's own variables."""
    own = {variable.name: variable for variable in program.inputs + program.outputs}
    twins = {v: own.get(v.name) for v in goal.node.free if v not in own.values()}
    changes = {v: twin for v, twin in twins.items() if twin and _are_alike(v, twin)}
    if len(changes) < len(twins):
        raise UnsupportedError("the files store a value differently")
    node = Builder(walk([goal.node])).substituted(goal.node, changes)
    return Literal(node, False) if goal.lenient else Literal(node, holds=False)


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


def prove(rules: RuleFile, claim: str, max_length: int, timeout: float | None) -> Proof:
    if not isinstance(claim, str):
        raise DataError(f"`claim` is an expression as text, got {given(claim)}")
    program = rules.program
    node = check_claim(program, claim)
    variables = program.inputs + program.outputs
    evaluate = compile_node(node, variables)

    def verdict(values: dict[str, Any]) -> object:
        return evaluate(NestedInputs(variables).read(values)[0])

    def refutes(values: dict[str, Any]) -> bool:
        return bool(check_pair(rules, values)) and not verdict(values)

    budget, max_length = Budget(timeout), unbounded.covering_length([program], max_length)
    with budget.running():
        space = Space([program], max_length=max_length, claims=[node], check=budget.check)
        found = find_counterexample(
            space, program, [Requirement("the claim", node)], refutes, budget
        )
    remark = ""
    if found.values is not None:
        unknown = verdict(found.values) is None
        remark = f"the claim is {'unknown' if unknown else 'false'} for it."
    elif found.exists is False:
        budget.seconds = (
            _VACUITY_SECONDS if budget.seconds is None else min(_VACUITY_SECONDS, budget.seconds)
        )
        if find_counterexample(space, program, [], refutes, budget, FALSE).exists is False:
            remark = "But they accept no pair at all."
    rules.queries.add(solver=budget.calls)
    holds = None if found.exists is None else not found.exists
    shown = () if found.values is None else key_values([node], variables, found.values)
    return Proof(claim, holds, found.values, found.limits, origin_of(program), remark, shown)
