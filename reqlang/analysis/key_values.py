"""The few values of a witness that decide some conditions, for a reader to see first."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from reqlang.data.records import RecordReader
from reqlang.evaluate.explanations import equations
from reqlang.evaluate.row import compile_node
from reqlang.language.program import Chain, Fold, If, Node, Or, Variable
from reqlang.language.types import Value

_MAX_TERMS = 2000  # Each part is compiled by itself, which a larger condition does not repay.


def key_values(
    conditions: Iterable[Node], variables: Sequence[Variable], witness: Mapping[str, object]
) -> tuple[str, ...]:
    """Each as `name = value`. `variables` are those to which the witness gives a value."""
    values = dict(zip(variables, RecordReader(variables).read(witness)[0], strict=True))
    needed: set[Variable] = set()
    pending = list(conditions)
    seen = set(pending)
    while pending:
        node = pending.pop()
        if isinstance(node, Variable | Fold) or node.size > _MAX_TERMS:
            needed |= node.free
        else:
            parts = set(_deciding_parts(node, values)) - seen
            seen |= parts
            pending += parts
    return tuple(equations(frozenset(needed & values.keys()), values))


def _deciding_parts(node: Node, values: Mapping[Variable, Value]) -> Sequence[Node]:
    """One true side decides an `or`, one false side an `and`, and one branch an `if`."""

    def truth(part: Node) -> Value:
        if not part.free <= values.keys():
            return None
        read = list(part.free)
        return compile_node(part, read)([values[variable] for variable in read])

    if isinstance(node, Chain):
        for operand in sorted(node.operands, key=lambda operand: len(operand.free)):
            if truth(operand) == isinstance(node, Or):
                return [operand]
    if isinstance(node, If) and (taken := truth(node.condition)) is not None:
        return [node.condition, node.then if taken else node.otherwise]
    return node.children
