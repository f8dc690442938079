"""Whether a condition's form alone shows that it is known for every valid pair, of any size."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cache

from reqlang.analysis.abstraction import runs_along
from reqlang.language import functions, text
from reqlang.language import program as nodes
from reqlang.language.limits import MAX_RANGE
from reqlang.language.program import Call, Constant, Fold, Node, Reduction, Variable
from reqlang.language.shapes import always_held
from reqlang.language.types import SeqType

_NEED_AN_ITEM = (Reduction.MIN, Reduction.MAX, Reduction.QUANTILE)
_MOST_STEPS = 20_000


def is_always_known(condition: Node) -> bool:
    """`False` is no proof that it can be unknown."""
    positions: set[Variable] = set()

    @cache
    def known(node: Node, given: frozenset[Hashable]) -> bool:
        """`given` holds the nodes that are known here, each (sequence, position inside it), and
        each set of sequences of one length.
        """
        if node in given:
            return True
        if known.cache_info().misses > _MOST_STEPS:
            return False
        match node:
            case Constant():
                return node.value is not None
            case Variable():
                return not node.optional
            case nodes.Missing():
                return True
            case nodes.Default():
                return known(node.fallback, given) or known(node.value, given)
            case nodes.Chain():
                # The rest matter only where no operand that is known decides it.
                sure = {operand for operand in node.operands if known(operand, given)}
                value = isinstance(node, nodes.And)
                given = given.union(*(_follows(operand, value) for operand in sure))
                return all(operand in sure or known(operand, given) for operand in node.operands)
            case nodes.If(condition=nodes.Missing(operand=tested)) if known(tested, given):
                return known(node.otherwise, given)
            case nodes.If():
                return known(node.condition, given) and all(
                    known(branch, given.union(_follows(node.condition, value)))
                    for branch, value in ((node.then, True), (node.otherwise, False))
                )
            case nodes.Lookup() if any(cell is None for cell in node.cells):
                return False
            case nodes.Range() if not (_is_short(node) or runs_along(node, positions)):
                return False
            case Call() if node.function.partial and not _is_defined(node, given):
                return False
            case Fold():
                return known_loop(node, given)
        return all(known(child, given) for child in node.children)

    def known_loop(fold: Fold, given: frozenset[Hashable]) -> bool:
        if fold.reduction in _NEED_AN_ITEM or not known(fold.items, given):
            return False
        if runs_along(fold.items, positions):
            positions.add(fold.variable)
        if (sequence := _indexed_by(fold.items)) is not None:
            pairs = (each for each in given if isinstance(each, frozenset) and sequence in each)
            given |= {(each, fold.variable) for each in {sequence}.union(*pairs)}
        if fold.where is None:
            return known(fold.body, given)
        return known(fold.where, given) and known(
            fold.body, given.union(_follows(fold.where, True))
        )

    return known(condition, frozenset())


def _follows(condition: Node, value: bool) -> Iterator[Hashable]:
    """What is given where the condition has this truth value."""
    match condition:
        case nodes.Not():
            yield from _follows(condition.operand, not value)
        case nodes.Chain() if isinstance(condition, nodes.And) == value:
            for operand in condition.operands:
                yield from _follows(operand, value)
        case nodes.Missing() if not value:
            yield condition.operand
        case Call(function=functions.INSIDE) if value:
            yield condition.arguments
        case nodes.Compare(
            left=Call(function=functions.LENGTH) as left,
            right=Call(function=functions.LENGTH) as right,
        ) if condition.relation is (nodes.Relation.EQ if value else nodes.Relation.NE):
            yield frozenset(left.arguments + right.arguments)


def _is_defined(call: Call, given: frozenset[Hashable]) -> bool:
    """Whether a partial function has a value here if its arguments have."""
    first, *others = call.arguments
    values = [other.value if isinstance(other, Constant) else None for other in others]
    if call.function in (functions.DIVIDE, functions.MODULO, text.SPLIT):
        return bool(values[0])
    if call.function is text.SUBSTRING:
        return all(value is not None and value >= 0 for value in values)
    if call.function is not functions.ITEM:
        return False
    if call.arguments in given:
        return True
    if not isinstance(first, Variable) or not isinstance(first.type, SeqType):
        return False
    return always_held(first) or (values[0] is not None and 0 <= values[0] < first.type.bounds[0])


def _is_short(span: nodes.Range) -> bool:
    match span.children:
        case Constant(value=int(low)), Constant(value=int(high)):
            return high - low < MAX_RANGE
    return False


def _indexed_by(items: Node) -> Node | None:
    """The sequence of which these are the positions."""
    match items:
        case nodes.Range(
            low=Constant(value=0),
            high=nodes.Sum(
                added=(Call(function=functions.LENGTH) as size, Constant(value=-1)), subtracted=()
            ),
        ):
            return size.arguments[0]
    return None
