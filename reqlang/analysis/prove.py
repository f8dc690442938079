"""`prove`: whether a claim is true for every pair that the rules accept."""

from __future__ import annotations

from typing import Any

from reqlang.analysis.assertions import Assertion
from reqlang.analysis.entailment import Requirement, check_pair, find_counterexample, origin_of
from reqlang.analysis.key_values import key_values
from reqlang.analysis.results import Proof
from reqlang.analysis.space import Space
from reqlang.analysis.unbounded import covering_length
from reqlang.data.records import RecordReader
from reqlang.errors import DataError
from reqlang.evaluate.row import compile_node
from reqlang.evaluate.rule_file import RuleFile
from reqlang.language.checker import check_claim
from reqlang.wording import given
from reqlang_solvers.formula import FALSE
from reqlang_solvers.solver import Budget

_VACUITY_SECONDS = 1.0  # For asking whether the rules accept any pair at all.


def prove(rules: RuleFile, claim: str, max_length: int, timeout: float | None) -> Proof:
    if not isinstance(claim, str):
        raise DataError(f"`claim` is an expression as text, got {given(claim)}")
    program = rules.program
    node = check_claim(program, claim)
    variables = program.inputs + program.outputs
    evaluate = compile_node(node, variables)

    def verdict(values: dict[str, Any]) -> object:
        return evaluate(RecordReader(variables).read(values)[0])

    def refutes(values: dict[str, Any]) -> bool:
        return bool(check_pair(rules, values)) and not verdict(values)

    budget, max_length = Budget(timeout), covering_length([program], max_length)
    with budget.running():
        space = Space([program], max_length=max_length, claims=[node], check=budget.check)
        goal = Requirement("the claim", Assertion(node))
        found = find_counterexample(space, program, [goal], refutes, budget)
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
