"""`prove`: whether a claim follows from the rules."""

from __future__ import annotations

from typing import Any

from reqlang.analysis.answers import Origin, Proof
from reqlang.analysis.entailment import Demand, find_exception
from reqlang.analysis.slots import fit
from reqlang.analysis.space import Space
from reqlang.core import single
from reqlang.core.oracle import Oracle
from reqlang.errors import DataError
from reqlang.evaluate.row import compile_node
from reqlang.language.checker import check_claim
from reqlang.language.program import Program
from reqlang.wording import given
from reqlang_solvers.formula import FALSE
from reqlang_solvers.solver import Budget

_GLANCE = 1.0  # Seconds for asking whether a proof is an empty one.


def origin_of(program: Program) -> Origin:
    return Origin(program.source.name, tuple(v.name for v in program.inputs + program.outputs))


def prove(oracle: Oracle, claim: str, max_length: int, timeout: float | None) -> Proof:
    if not isinstance(claim, str):
        raise DataError(f"`claim` is an expression as text, got {given(claim)}")
    program = oracle.program
    node = check_claim(program, claim)
    variables = program.inputs + program.outputs
    evaluate = compile_node(node, variables)

    def verdict(values: dict[str, Any]) -> object:
        return evaluate([fit(variable.type, values[variable.name]) for variable in variables])

    def refutes(values: dict[str, Any]) -> bool:
        return bool(single.check(oracle, values, values)) and not verdict(values)

    budget = Budget(timeout)
    with budget.running():
        space = Space([program], max_length=max_length, claims=[node], check=budget.check)
        found = find_exception(space, program, [Demand("the claim", node)], refutes, budget)
    remark = ""
    if found.values is not None:
        unknown = verdict(found.values) is None
        remark = f"the claim is {'unknown' if unknown else 'false'} for it."
    elif found.exists is False:
        budget.seconds = _GLANCE if budget.seconds is None else min(_GLANCE, budget.seconds)
        if find_exception(space, program, [], refutes, budget, FALSE).exists is False:
            remark = "But they accept no pair at all."
    oracle.queries.add(solver=budget.calls)
    holds = None if found.exists is None else not found.exists
    return Proof(claim, holds, found.values, found.limits, origin_of(program), remark)
