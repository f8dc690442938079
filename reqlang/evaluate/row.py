"""c(x, y) for one row: each node becomes a closure over a list of the variables' values."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterable, Iterator, Sequence
from fractions import Fraction
from typing import TypeAlias

from reqlang.data.columns import Column
from reqlang.evaluate import closures
from reqlang.evaluate.clauses import Clauses, Literal
from reqlang.evaluate.closures import Closure, Slots
from reqlang.evaluate.columns import ColumnEvaluator
from reqlang.language import functions, limits
from reqlang.language.program import (
    And,
    Call,
    Compare,
    Constant,
    Default,
    Fold,
    If,
    Lookup,
    Missing,
    Node,
    Not,
    Or,
    Program,
    Range,
    Reduction,
    Sum,
    Variable,
)
from reqlang.language.types import RowType, Storage, Value

# Gets the evaluator that takes over a loop through a long table.
Columns: TypeAlias = Callable[[], ColumnEvaluator] | None

_FEWEST_CLAUSES, _MOST_CLAUSES = 16, 8192  # Each test of a clause keeps a bit for every rule.
_LONG_TABLE = 100
_MAX_INLINED = 64  # Terms. A larger node keeps its own closure, which all its users share.
_REDUCERS: dict[Reduction, Callable[[list[Value]], Value]] = {
    Reduction.SUM: sum,
    Reduction.MIN: lambda terms: min(terms, default=None),
    Reduction.MAX: lambda terms: max(terms, default=None),
}


class RowEvaluator:
    def __init__(self, program: Program, columns: Columns = None) -> None:
        compiler = _Compiler(program.inputs + program.outputs, columns)
        clauses = {}
        for place, rule in enumerate(program.rules[:_MOST_CLAUSES]):
            tests, rest = compiler.literals([rule.condition], decisive=True)
            if not rest:
                clauses[place] = tests
        self._clauses = None
        if len(clauses) >= _FEWEST_CLAUSES:
            self._clauses = Clauses(clauses, len(program.rules))
        self._places = [
            p for p in range(len(program.rules)) if not self._clauses or p not in clauses
        ]
        self._rules = [compiler.compile(program.rules[place].condition) for place in self._places]
        self._assumptions = [compiler.compile(rule.condition) for rule in program.assumptions]
        self._spare = compiler.spare_slots()
        self._no_y = [None] * len(program.outputs)

    def verdicts(self, x: Sequence[Value], y: Sequence[Value]) -> list[bool | None]:
        slots = [*x, *y, *self._spare]
        if self._clauses is None:
            return [rule(slots) for rule in self._rules]
        verdicts = self._clauses.verdicts(slots)
        for place, rule in zip(self._places, self._rules, strict=True):
            verdicts[place] = rule(slots)
        return verdicts

    def assumptions(self, x: Sequence[Value]) -> list[bool | None]:
        slots = [*x, *self._no_y, *self._spare]
        return [assumption(slots) for assumption in self._assumptions]


def compile_node(
    node: Node, variables: Sequence[Variable], columns: Columns = None
) -> Callable[[Sequence[Value]], Value]:
    """A function from the values of `variables` to the node's."""
    compiler = _Compiler(variables, columns)
    closure = compiler.compile(node)
    spare = compiler.spare_slots()
    return lambda values: closure([*values, *spare])


class _Compiler:
    def __init__(self, variables: Sequence[Variable], columns: Columns) -> None:
        self._columns = columns
        self._slots = {variable: slot for slot, variable in enumerate(variables)}
        self._given = len(variables)
        self._closures: dict[Node, Closure] = {}

    def spare_slots(self) -> Slots:
        """Room for the variables of loops."""
        return [None] * (len(self._slots) - self._given)

    def compile(self, node: Node) -> Closure:
        if node not in self._closures:
            self._closures[node] = self._translate(node)
        return self._closures[node]

    def _all(self, nodes: Iterable[Node]) -> list[Closure]:
        return [self.compile(node) for node in nodes]

    def _translate(self, node: Node) -> Closure:
        match node:
            case Constant(value=value):
                return lambda slots: value
            case Variable():
                return operator.itemgetter(self._slots[node])
            case Not():
                return closures.strict(operator.not_, self._all(node.children))
            case And() | Or():
                decisive = isinstance(node, Or)
                return closures.connective(*self.literals(node.operands, decisive), decisive)
            case Compare(left=Variable() as variable, right=Constant(value=value)):
                return closures.against_constant(node.relation.test, self._slots[variable], value)
            case Compare():
                return self._compare(node)
            case Sum():
                return closures.signed_sum(self._all(node.added), self._all(node.subtracted))
            case Call():
                return closures.strict(node.function.apply, self._all(node.arguments))
            case Lookup():
                return closures.strict(node.cells.__getitem__, self._all(node.children))
            case If():
                return closures.branch(*self._all(node.children))
            case Default():
                first, fallback = self._all(node.children)
                return lambda slots: fallback(slots) if (found := first(slots)) is None else found
            case Missing():
                operand = self.compile(node.operand)
                return lambda slots: operand(slots) is None
            case Range():
                return closures.strict(_range, self._all(node.children))
            case Fold(variable=Variable(type=RowType(size=size)), items=Range()) if (
                self._columns and size >= _LONG_TABLE
            ):
                return _in_columns(self._columns, node, {v: self._slots[v] for v in node.free})
            case Fold():
                return self._fold(node)
        raise AssertionError(f"no closure for {type(node).__name__}")

    def literals(
        self, operands: Sequence[Node], decisive: bool
    ) -> tuple[list[Literal], list[tuple[Closure, bool]]]:
        """The parts of a chain that set a variable against a constant, and the rest."""
        tests: list[Literal] = []
        rest = []
        for operand, deciding in (pair for part in operands for pair in _literals(part, decisive)):
            match operand:
                case Variable():
                    tests.append((self._slots[operand], operator.is_, True, deciding))
                case Compare(left=Variable() as variable, right=Constant(value=value)):
                    tests.append((self._slots[variable], operand.relation.test, value, deciding))
                case Call(
                    function=functions.Function(partial=False),
                    arguments=(Variable() as variable, Constant(value=value)),
                ):
                    tests.append((self._slots[variable], operand.function.apply, value, deciding))
                case _:
                    rest.append((self.compile(operand), deciding))
        return tests, rest

    def _compare(self, node: Compare) -> Closure:
        """Constant fractions are multiplied out, so that whole numbers stay quick `int`s."""
        if node.left.type.storage is Storage.NUMBER:
            parts = [*_linear(node.left, Fraction(1)), *_linear(node.right, Fraction(-1))]
            if len(parts) > 2 or any(abs(factor) != 1 for _, factor in parts):
                offset = sum(n.value * factor for n, factor in parts if isinstance(n, Constant))
                parts = [(n, factor) for n, factor in parts if not isinstance(n, Constant)]
                scale = math.lcm(offset.denominator, *(factor.denominator for _, factor in parts))
                terms = [(self.compile(n), int(factor * scale)) for n, factor in parts]
                return closures.weighted_sum(node.relation.test, terms, int(-offset * scale))
        return closures.strict(node.relation.test, self._all(node.children))

    def _fold(self, node: Fold) -> Closure:
        slot = self._slots.setdefault(node.variable, len(self._slots))
        items, body = self.compile(node.items), self.compile(node.body)
        if node.reduction in _REDUCERS:
            where = None if node.where is None else self.compile(node.where)
            return closures.aggregated(_REDUCERS[node.reduction], slot, items, where, body)
        return closures.quantified(slot, items, body, decisive=node.reduction is Reduction.ANY)


def _in_columns(
    evaluator: Callable[[], ColumnEvaluator], node: Node, places: dict[Variable, int]
) -> Closure:
    def in_columns(slots: Slots) -> Value:
        columns = {v: Column.of(v.type, [slots[slot]]) for v, slot in places.items()}
        return evaluator().frame(1, columns).evaluate(node)[0]

    return in_columns


def _literals(node: Node, deciding: bool) -> Iterator[tuple[Node, bool]]:
    """The parts that settle a node as `deciding`, each with the value that does so."""
    if isinstance(node, Not):
        yield from _literals(node.operand, not deciding)
    elif isinstance(node, Or if deciding else And) and node.size <= _MAX_INLINED:
        for operand in node.operands:
            yield from _literals(operand, deciding)
    else:
        yield node, deciding


def _linear(node: Node, factor: Fraction) -> Iterator[tuple[Node, Fraction]]:
    """Terms and their factors, which add up to the node times `factor`."""
    match node:
        case Sum(added=added, subtracted=subtracted) if node.size <= _MAX_INLINED:
            for term in added:
                yield from _linear(term, factor)
            for term in subtracted:
                yield from _linear(term, -factor)
        case Call(function=functions.DIVIDE, arguments=(term, Constant(value=value))) if value:
            yield from _linear(term, factor / value)
        case Call(
            function=functions.MULTIPLY,
            arguments=(term, Constant(value=value)) | (Constant(value=value), term),
        ):
            yield from _linear(term, factor * value)
        case _:
            yield node, factor


def _range(low: int, high: int) -> range | None:
    return range(int(low), int(high) + 1) if high - low < limits.MAX_RANGE else None
