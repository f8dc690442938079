"""The lengths of a sequence output. A repair keeps the model's length, so each may have a gap."""

from __future__ import annotations

from collections.abc import Sequence

from reqlang.analysis.lint.review import Review
from reqlang.language import functions
from reqlang.language.build import Builder
from reqlang.language.program import And, Call, Node, Relation, Rule, Variable, walk
from reqlang.language.types import INT, SeqType
from reqlang_solvers.formula import Formula, conjoin


def is_open(output: Variable) -> bool:
    return isinstance(output.type, SeqType) and output.type.length is None


def having(review: Review, sequences: Sequence[Variable], length: int) -> Formula:
    build = Builder(sequences)
    sizes = [build.call(INT, functions.LENGTH, sequence) for sequence in sequences]
    same = build.and_(build.compare(Relation.EQ, s, build.constant(INT, length)) for s in sizes)
    return review.space.condition(same, review.program).true


def allowed(review: Review, rules: Sequence[Rule]) -> Formula:
    """What the rules say of lengths alone, such as `len(tags) == len(words)`."""
    wholes = [rule.condition for rule in rules]
    parts = [
        part for node in wholes for part in (node.operands if isinstance(node, And) else [node])
    ]
    return conjoin(
        review.space.condition(part, review.program).true for part in parts if _is_on_length(part)
    )


def _is_on_length(condition: Node) -> bool:
    outputs = {variable for variable in condition.free if variable.role == "output"}
    return (
        bool(outputs)
        and all(map(is_open, outputs))
        and all(_measures(node) or outputs.isdisjoint(node.children) for node in walk([condition]))
    )


def _measures(node: Node) -> bool:
    return isinstance(node, Call) and node.function in (functions.LENGTH, functions.INSIDE)
