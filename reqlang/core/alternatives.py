"""The k best feasible outputs of one x. Each search adds a rule that excludes the last answer."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from reqlang.core import row, search
from reqlang.core.results import UNDECIDED, SearchResult, rejection
from reqlang.engines.nearest import Nearest
from reqlang.engines.problem import Goal, Instance, Problem
from reqlang.errors import UnsupportedError
from reqlang.evaluate.constraint import Y
from reqlang.evaluate.rule_file import RuleFile
from reqlang.language import functions
from reqlang.language.build import Builder
from reqlang.language.program import Node, Reduction, Relation, Rule, Variable
from reqlang.language.shapes import NestedField, declared_fields, leaves_of
from reqlang.language.types import BOOL, INT, SeqType, SetType, Value
from reqlang.scores.layout import MAX_CHOICE, item_space
from reqlang.scores.reading import ScoreArguments
from reqlang.scores.weights import Highest
from reqlang.wording import named
from reqlang_grammar.tree import NOWHERE
from reqlang_solvers.solver import Budget, GaveUp


def alternatives(
    problem: Problem,
    x: object,
    k: int,
    raw: object,
    scores: ScoreArguments | None,
    budget: Budget | None,
) -> list[Any]:
    """They are ordered as `verify` ranks repairs. Raises `Rejected` unless that order is proved."""
    found: list[Any] = []

    def best(instance: Instance, goal: Goal) -> SearchResult:
        constraint = instance.problem.constraint
        ranked = _by_search if constraint.vectorised else _by_asking
        try:
            found.extend(constraint.public(y, raw) for y in islice(ranked(instance, goal), k))
        except GaveUp:
            return UNDECIDED
        return SearchResult(None, "infeasible")  # There is no more to find.

    result = row.verify(problem, x, raw, scores, None, False, budget, best=best)
    if result.reason in ("infeasible", "no_candidate") or problem.constraint.read_x(x)[1]:
        return found
    raise rejection(result)


def _by_asking(instance: Instance, goal: Goal) -> Iterator[Y]:
    """A Python function has few labels, and is asked about each at most once."""
    space = instance.problem.constraint.labels
    assert space is not None
    if isinstance(goal, Highest):
        order = sorted(range(space.size), key=goal.weights.__getitem__, reverse=True)
    else:
        order = sorted(range(space.size), key=lambda label: (label,) != instance.answer)
    return ((label,) for label in order if all(instance.verdicts((label,))))


def _by_search(instance: Instance, goal: Goal) -> Iterator[Y]:
    problem = instance.problem
    for output in problem.outputs:
        if (space := item_space(output)) is None or (space.is_number and space.size > MAX_CHOICE):
            declared = declared_fields(problem.program.outputs)
            leaves = (v for f in declared if isinstance(f, NestedField) for v in leaves_of(f.shape))
            kind = next((leaf.type for leaf in leaves if leaf.path == output.name), output.type)
            raise UnsupportedError(
                f"`alternatives` needs finite outputs, and {named(output.name)} is {kind.spelling}"
            )
    program, answer = problem.program, instance.answer and instance.searched(instance.answer)
    build, exclusions = Builder(program.outputs), list[Rule]()

    def best() -> Y | None:
        rules = RuleFile(replace(program, rules=(*program.rules, *exclusions)))
        rules.queries = problem.constraint.queries
        rest = Problem(rules, problem.engine, problem.timeout, problem.costs)
        own = Instance(rest, instance.inputs, instance.lengths, answer, instance.budget)
        repair = search.repair(own, goal)
        if repair.reason != "infeasible" and (repair.y is None or not repair.optimal):
            raise GaveUp("the solver ran out of time")
        return repair.y

    # Engines assume that the model's answer is infeasible, so a feasible one is listed here.
    is_feasible = any(all(verdicts) for verdicts in instance.known.values())
    y = answer if is_feasible and isinstance(goal, Nearest) and not goal.scores else best()
    while y is not None:
        yield instance.whole(y)
        other = _other_than(build, program.outputs, y)
        exclusions.append(Rule(f"alternative {len(exclusions)}", None, other, NOWHERE))
        y = best() if program.outputs else None


def _other_than(build: Builder, outputs: Sequence[Variable], y: Y) -> Node:
    pairs = zip(outputs, y, strict=True)
    return build.or_(change for pair in pairs for change in _changes(build, *pair))


def _changes(build: Builder, output: Variable, value: Value) -> Iterator[Node]:
    """The ways in which an output can differ from a value of the same length."""
    kind = output.type
    if isinstance(kind, SeqType):
        for at, own in enumerate(value):
            item = build.call(kind.item, functions.ITEM, output, build.constant(INT, at))
            yield build.compare(Relation.NE, item, build.constant(kind.item, own))
    elif isinstance(kind, SetType):
        for own in sorted(value):
            yield build.not_(
                build.call(BOOL, functions.HAS, output, build.constant(kind.item, own))
            )
        member, one = build.variable(kind.item, "member", "bound"), build.constant(INT, 1)
        is_new = build.not_(build.call(BOOL, functions.HAS, build.constant(kind, value), member))
        added = build.fold(INT, Reduction.SUM, member, output, is_new, one, 1)
        yield build.compare(Relation.GE, added, one)
    else:
        yield build.compare(Relation.NE, output, build.constant(kind, value))
