"""Asks the engines in turn, and has the evaluator confirm whatever they propose."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from reqlang.core.results import UNDECIDED, SearchResult
from reqlang.data.columns import joined
from reqlang.engines import conflicts
from reqlang.engines.diagram import DiagramEngine
from reqlang.engines.engine import Engine, Proposal, Proposals, Rows
from reqlang.engines.nearest import Nearest, WeightsTooFarApart
from reqlang.engines.problem import Goal, Instance, Problem, Task
from reqlang.engines.residual import Residual
from reqlang.engines.select import select
from reqlang.errors import UnsupportedError
from reqlang.evaluate.constraint import Y, all_hold
from reqlang.evaluate.rule_file import RuleBlock
from reqlang.language.program import Rule
from reqlang.scores.weights import Highest, Weights
from reqlang.wording import named
from reqlang_solvers.solver import Budget, GaveUp

T = TypeVar("T")

_KEPT_CONFLICTS = 2048


def repair(instance: Instance, goal: Goal) -> SearchResult:
    """The best feasible y for one x, or why there is none. The goal is over what engines see."""
    if instance.problem.has_no_value:
        return SearchResult(None, "infeasible")
    task: Task = "minimum" if goal is None else "highest"
    if isinstance(goal, Nearest):
        task = "scored" if goal.scores else "nearest" if goal.prices is None else "cheapest"
    found = UNDECIDED
    try:
        proposal = _first(instance, task, lambda engine: engine.propose(instance, goal))
        if proposal.y is None:
            if not instance.incumbents:
                return infeasible(instance, proposal)
        elif all(instance.verdicts(y := instance.whole(proposal.y))):
            unit = goal.unit if isinstance(goal, Highest) else 1
            found = SearchResult(
                y, None, (), proposal.optimal, proposal.gap and proposal.gap * unit
            )
    except GaveUp:
        pass
    if found.optimal or not instance.incumbents:
        return found
    ys = instance.incumbents if found.y is None else [found.y, *instance.incumbents]
    best = min(ys, key=lambda y: _sort_key(instance, goal, instance.searched(y)))
    return SearchResult(best, optimal=False, gap=found.gap)


def _sort_key(instance: Instance, goal: Goal, y: Y) -> tuple[Any, ...]:
    """Lower is better."""
    cost: Any = 0
    if isinstance(goal, Nearest):
        scored = tuple(y[at] for at in goal.scored)
        cost = (
            goal.scores and _negated_score(instance, goal.scores, scored),
            goal.cost(instance.problem.outputs, y),
        )
    elif goal is not None:
        cost = _negated_score(instance, goal, y)
    return cost, *([-m for m in sorted(v)] if isinstance(v, frozenset) else v for v in y)


def _negated_score(instance: Instance, goal: Highest, y: Y) -> float:
    layout, weights = instance.weights(goal)
    assert weights is not None
    return -float(np.append(weights, 0)[layout.slots_of(layout.write(y))].sum())


def infeasible(instance: Instance, proposal: Proposal) -> SearchResult:
    """The rejection of an x for which an engine found that there is no y."""
    problem = instance.problem
    if problem.fixed and not problem.costs:  # Another text might have a feasible y.
        return SearchResult(None, "no_candidate")
    conflict = proposal.conflict
    if conflict is None and (conflict := problem.conflicts.get(proposal.key)) is None:
        verdicts: list[bool | None] = []

        def can_hold(rules: Sequence[Rule]) -> bool | None:
            verdicts.append(satisfiable(instance, rules))
            return verdicts[-1]

        conflict = tuple(rule.name for rule in conflicts.minimal(problem.program.rules, can_hold))
        if proposal.key is not None and None not in verdicts:
            if len(problem.conflicts) >= _KEPT_CONFLICTS:
                problem.conflicts.clear()
            problem.conflicts[proposal.key] = conflict
    return SearchResult(None, "no_candidate" if problem.fixed else "infeasible", conflict)


def satisfiable(instance: Instance, rules: Sequence[Rule]) -> bool | None:
    """Whether some y makes these rules of the program true. `None` if the solver cannot tell."""
    calls = instance.budget.calls
    try:
        return Residual.of(instance).satisfiable(rules)
    except GaveUp:
        return None
    finally:
        instance.problem.constraint.queries.add(solver=instance.budget.calls - calls)


def count(instance: Instance) -> int:
    """How many y are feasible. Raises `GaveUp`."""
    return _first(instance, "list", lambda engine: engine.count(instance))


def ascending(instance: Instance, limit: int) -> list[Y]:
    """The smallest `limit` feasible y. Raises `GaveUp`."""
    found = _first(instance, "list", lambda engine: engine.ascending(instance, limit))
    if not all(all(instance.verdicts(y)) for y in found):
        raise UnsupportedError("the solver listed an output that breaks the rules")
    return found


def argmax(problem: Problem, goal: Highest, budget: Budget) -> tuple[Y, bool]:
    """The y with the highest weight under no rules, and whether that is proved.

    With joint factors it takes a search, which gets half the budget so that a repair has the rest.
    """
    assert goal.layout is not None
    if not goal.layout.joint:
        return goal.argmax(), True
    half = (budget.seconds or 0) / 2
    share = Budget(half or None)
    found = repair(Instance(problem.without_rules, (), goal.layout.lengths, budget=share), goal)
    problem.constraint.queries.add(solver=share.calls)
    budget.calls += share.calls
    budget.seconds = budget.seconds and half + (share.left() or 0)
    # Out of time, the best y by the other weights stands in.
    return (goal.argmax(), False) if found.y is None else (found.y, found.optimal)


def repair_rows(problem: Problem, rows: Rows) -> Iterator[Proposals]:
    """What the engines can settle for many rows at once. Each y that it yields is feasible."""
    if problem.fixed and problem.costs and problem.outputs and rows.scores is None:
        yield from _repair_with_fixed_outputs(problem, rows)
    if problem.fixed or (isinstance(rows.scores, Weights) and rows.scores.factor_layouts):
        return  # Then each row is a problem of its own.
    left = np.arange(len(rows))
    for engine in _engines_for(problem, rows):
        own, settled = rows.take(left), np.zeros(len(left), dtype=bool)
        try:
            proposed = list(engine.propose_rows(own))
        except WeightsTooFarApart:
            continue
        for proposals in _confirmed(own, proposed):
            problem.constraint.queries.add(solver=proposals.solver_calls)
            settled[proposals.places] = settled[proposals.infeasible] = True
            places, infeasible_rows = left[proposals.places], left[proposals.infeasible]
            yield proposals._replace(places=places, infeasible=infeasible_rows)
        if not len(left := left[~settled]):
            return


def _repair_with_fixed_outputs(problem: Problem, rows: Rows) -> Iterator[Proposals]:
    """The fixed outputs become inputs. An infeasible row is left, to get its conflict alone."""
    assert isinstance(rows.block, RuleBlock)
    program, fixed = problem.rule_file().program, problem.fixed
    columns = rows.block.columns(rows.index) | {
        program.outputs[at]: rows.answers[at] for at in fixed
    }
    block = RuleBlock(problem.unfixed.rule_file(), columns, len(rows))
    answers = [column for at, column in enumerate(rows.answers) if at not in fixed]
    inner = Rows(block, np.arange(len(rows)), rows.task, rows.budget, answers, pricing=rows.pricing)
    for found in repair_rows(problem.unfixed, inner):
        whole = list(found.columns)
        for at in fixed if len(found.places) else ():
            whole.insert(at, rows.answers[at].take(found.places))
        yield Proposals(found.places, whole, solver_calls=found.solver_calls)
    rows.block.queries[rows.index] += block.queries


def _engines_for(problem: Problem, rows: Rows) -> Iterator[Engine]:
    """The engines that suit the row with the longest sequences."""
    if not len(rows):
        return
    place = int(np.argmax(sum(rows.lengths, np.zeros(1))))
    lengths = tuple(int(own[place]) for own in rows.lengths)
    x = rows.block.x(int(rows.index[place]))

    def sharing() -> float:
        assert isinstance(rows.block, RuleBlock)
        groups = problem.engine_of(DiagramEngine).alike(rows.block, rows.index)
        return len(rows) / sum(1 for _ in groups)

    with suppress(GaveUp):
        instance = Instance(problem, x, lengths, budget=replace(rows.budget))
        yield from select(instance, rows.task, sharing)


def _confirmed(rows: Rows, parts: list[Proposals]) -> list[Proposals]:
    """The proposals that break no rule. They are evaluated together, which is quicker."""
    if not parts or parts[0].evaluated:
        return parts
    places = np.concatenate([part.places for part in parts])
    columns = [joined(own) for own in zip(*(part.columns for part in parts), strict=True)]
    if len(places):
        feasible = all_hold(rows.block.ask(rows.index[places], columns), len(places))
        if not feasible.all():
            kept = np.flatnonzero(feasible)
            places, columns = places[kept], [column.take(kept) for column in columns]
    infeasible_rows = np.concatenate([part.infeasible for part in parts])
    keys = [key for part in parts for key in part.keys]
    calls = sum(part.solver_calls for part in parts)
    return [Proposals(places, columns, infeasible_rows, None, keys, True, calls)]


def _first(instance: Instance, task: Task, ask: Callable[[Engine], T | None]) -> T:
    """The answer of the first engine that has one. The last of those selected always does."""
    problem, calls = instance.problem, instance.budget.calls
    if problem.fixed and instance.answer is None:
        output = problem.constraint.outputs[problem.fixed[0]]
        raise UnsupportedError(
            f"there is no search for {named(output.name)}, which is {output.type.spelling}; "
            "pass `candidates` to `verify`"
        )
    try:
        for engine in select(instance, task):
            try:
                if (answer := ask(engine)) is not None:
                    return answer
            except WeightsTooFarApart:
                continue
    finally:
        if instance.budget.calls > calls:
            problem.constraint.queries.add(solver=instance.budget.calls - calls)
    raise UnsupportedError(f'engine="{problem.engine}" cannot take these rules; use "auto"')
