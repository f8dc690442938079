"""The feasible outputs of one x: the smallest, all of them, and how many."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from reqlang.core import search
from reqlang.core.arguments import sequence_lengths
from reqlang.core.failures import Explanation
from reqlang.core.results import UNDECIDED, Result, SearchResult, invalid_input, rejection
from reqlang.engines.labels import LabelEngine
from reqlang.engines.problem import Instance, Problem
from reqlang.errors import Rejected, UnsupportedError
from reqlang.evaluate.rule_file import RuleFile
from reqlang.language.types import COUNT, SeqType, item_of
from reqlang.wording import named
from reqlang_solvers.solver import Budget, GaveUp

MAX_FEASIBLE = 1_000_000


def minimum(problem: Problem, x: object, length: int | None) -> Any:
    values, invalid = problem.constraint.read_x(x)
    if invalid:
        raise invalid_input(invalid)
    if problem.fixed and not problem.is_nested:
        _reject_if_infeasible_without_text(problem, x, length)
    instance = _instance(problem, values, length)
    repair = search.repair(instance, None)
    if repair.y is None or not repair.optimal:  # A bare y cannot say that it may not be smallest.
        raise _rejection(instance, repair if repair.y is None else UNDECIDED)
    return instance.problem.constraint.public(repair.y)


def feasible(
    problem: Problem, x: object, length: int | None, limit: int | None, budget: Budget | None = None
) -> list[Any]:
    values, invalid = problem.constraint.read_x(x)
    if invalid:
        return []
    instance = _instance(problem, values, length)
    instance.budget = budget or instance.budget
    problem = instance.problem
    # Counting first saves listing a million in vain. With labels it would double the queries.
    counts_first = limit is None and not problem.engine_of(LabelEngine).accepts("list")
    with _rejecting_on_timeout(instance):
        if not counts_first or search.count(instance) <= MAX_FEASIBLE:
            found = search.ascending(instance, MAX_FEASIBLE + 1 if limit is None else limit)
            if limit is not None or len(found) <= MAX_FEASIBLE:
                return [problem.constraint.public(y) for y in found]
    raise UnsupportedError(
        f"more than {MAX_FEASIBLE:,} outputs are feasible; pass `limit`, or use `count`"
    )


def count(problem: Problem, x: object, length: int | None) -> int:
    values, invalid = problem.constraint.read_x(x)
    if invalid:
        return 0
    with _rejecting_on_timeout(instance := _instance(problem, values, length)):
        return search.count(instance)


def _instance(problem: Problem, x: Any, length: int | None) -> Instance:
    for output in problem.rule_file().program.outputs if problem.is_nested else ():
        if item_of(output.type) == COUNT and output.owner is not None:
            raise UnsupportedError(
                f"there is no search for {named(output.owner.name)} without an answer to give its "
                "lengths and optional parts; pass one to `verify`"
            )
    return Instance(problem.given(x), x, sequence_lengths(problem.constraint.outputs, length))


def _reject_if_infeasible_without_text(problem: Problem, x: object, length: int | None) -> None:
    """Text and date outputs cannot be searched, but the other outputs alone may be infeasible."""
    program, outputs = problem.rule_file().program, problem.program.outputs
    readable = {*program.inputs, *outputs}
    rules = tuple(rule for rule in program.rules if rule.condition.free <= readable)
    rest = RuleFile(replace(program, outputs=outputs, rules=rules))
    rest.queries = problem.constraint.queries
    sized = any(isinstance(output.type, SeqType) for output in outputs)
    with suppress(UnsupportedError):
        minimum(Problem(rest, problem.engine, problem.timeout), x, length if sized else None)


@contextmanager
def _rejecting_on_timeout(instance: Instance) -> Iterator[None]:
    try:
        yield
    except GaveUp:
        raise _rejection(instance, UNDECIDED) from None


def _rejection(instance: Instance, repair: SearchResult) -> Rejected:
    constraint, reason, conflict = instance.problem.constraint, repair.reason, repair.conflict
    result = Result(
        None,
        "rejected",
        None,
        queries=instance.queries,
        solver_calls=instance.budget.calls,
        optimal=repair.optimal,
        reason=reason,
        conflict=conflict,
        _why=str(Explanation(constraint, instance.x, None, (), reason=reason, conflict=conflict)),
    )
    return rejection(result)
