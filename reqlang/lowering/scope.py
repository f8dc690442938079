"""The typed program as formulas. Any input or output may be a constant or depend on variables."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TypeAlias, cast

from reqlang.errors import UnsupportedError
from reqlang.evaluate.joins import table_join
from reqlang.evaluate.row import compile_node, table_index
from reqlang.language import functions
from reqlang.language import program as nodes
from reqlang.language.limits import MAX_RANGE
from reqlang.language.program import Node, Reduction, Relation, Rule, Variable
from reqlang.language.types import INT, RowType, Type, Value
from reqlang.lowering import operations
from reqlang.lowering.loop_bodies import BodyCache
from reqlang.lowering.operations import all_of, any_of, choose, compare
from reqlang.lowering.symbolic import (
    UNKNOWN,
    CannotLower,
    Collection,
    Condition,
    Fixed,
    Numeric,
    RangeTooWide,
    Symbolic,
    apply,
    as_cases,
    as_condition,
    known,
)
from reqlang.wording import named
from reqlang_solvers.formula import FALSE, TRUE, Formula, both, conjoin, disjoin, either, negate

# How many numbers a range may span when its ends depend on a variable.
MAX_OPEN_RANGE = 2_000
_LONG_LOOP = 3
_LONG_JOIN = 2_000  # Rows. With more, one formula for every x costs more than it saves.

Compiled: TypeAlias = dict[Node, tuple[list[Variable], Callable[[Sequence[Value]], Value]]]
StandIn: TypeAlias = Callable[[Node, "Scope"], Symbolic | None]


def refusal(rule: Rule, reason: object) -> UnsupportedError:
    return UnsupportedError(f"rule {named(rule.name)} cannot go to this solver: {reason}")


class Scope:
    """Values for some variables, and what the nodes that read them have become.

    `compiled` keeps the evaluator's functions, and may be shared by all scopes of a program.
    `check` is called at each step, and raises when the time is up.
    `stand_in` may give a node's value itself. An input that it always covers needs no value.
    """

    def __init__(
        self,
        values: Mapping[Variable, Symbolic],
        compiled: Compiled,
        check: Callable[[], object],
        stand_in: StandIn | None = None,
    ) -> None:
        self._values = values
        self._compiled = compiled
        self._check = check
        self._stand_in = stand_in
        self._outer: Scope | None = None
        self._done: dict[Node, Symbolic] = {}

    def inner(self, values: Mapping[Variable, Symbolic]) -> Scope:
        """A scope within this one, with more values."""
        self._check()
        scope = Scope(values, self._compiled, self._check, self._stand_in)
        scope._outer = self
        return scope

    def rule(self, rule: Rule) -> Condition:
        try:
            return self.condition(rule.condition)
        except CannotLower as reason:
            raise refusal(rule, reason) from None

    def condition(self, node: Node) -> Condition:
        return as_condition(self.lower(node))

    def lower(self, node: Node) -> Symbolic:
        scope = self
        while scope._outer is not None and node.free.isdisjoint(scope._values):
            scope = scope._outer  # What a loop's variable does not affect is lowered once.
        if node not in scope._done:
            self._check()
            given = None if scope._stand_in is None else scope._stand_in(node, scope)
            scope._done[node] = given or scope._evaluate(node) or scope._translate(node)
        return scope._done[node]

    def _evaluate(self, node: Node) -> Symbolic | None:
        """The value of a leaf, or of a node that reads only constants."""
        if isinstance(node, nodes.Constant):
            return Fixed(node.value)
        if isinstance(node, Variable):
            return self._values[node] if self._outer is None else self._value(node)
        constants = {}
        for variable in node.free:
            value = self._value(variable)
            if not isinstance(value, Fixed):
                return None
            constants[variable] = value.value
        if isinstance(node, nodes.Range):
            return None
        if node not in self._compiled:
            self._compiled[node] = (list(constants), compile_node(node, list(constants)))
        variables, evaluate = self._compiled[node]
        return Fixed(evaluate([constants[variable] for variable in variables]))

    def _value(self, variable: Variable) -> Symbolic | None:
        if variable in self._values or self._outer is None:
            return self._values.get(variable)
        return self._outer._value(variable)

    def _translate(self, node: Node) -> Symbolic:
        lower = self.lower
        match node:
            case nodes.Not():
                return self.condition(node.operand).negated
            case nodes.And():
                return all_of(map(self.condition, node.operands))
            case nodes.Or():
                return any_of(map(self.condition, node.operands))
            case nodes.Compare():
                return compare(node.relation, lower(node.left), lower(node.right), node.left.type)
            case nodes.Sum():
                return operations.total([*map(lower, node.added)], [*map(lower, node.subtracted)])
            case nodes.Call():
                arguments = [*map(lower, node.arguments)]
                return operations.call(node.function, arguments, node.arguments[0].type, node.type)
            case nodes.Lookup():
                cells = node.cells
                # A term's cases may include codes that it never takes.
                return apply(lambda code: functions.ITEM.apply(cells, code), [lower(node.code)])
            case nodes.If():
                condition = self.condition(node.condition)
                then = UNKNOWN if condition.true is FALSE else lower(node.then)
                otherwise = UNKNOWN if condition.false is FALSE else lower(node.otherwise)
                return choose(condition, then, otherwise, node.type)
            case nodes.Default():
                value = lower(node.value)
                return choose(Condition.of(known(value)), value, lower(node.fallback), node.type)
            case nodes.Missing():
                return Condition.of(negate(known(lower(node.operand))))
            case nodes.Range():
                return _between(lower(node.low), lower(node.high))
            case nodes.Fold():
                return self._fold(node)
        raise CannotLower(f"a {type(node).__name__} has no formula")

    def _items(self, fold: nodes.Fold) -> Symbolic:
        """What a loop runs over, without the rows of a table that constant keys rule out."""
        if join := table_join(fold):
            read = [self._value(variable) for key in join.sought for variable in key.free]
            is_long = cast(RowType, fold.variable.type).size >= _LONG_JOIN
            if is_long and any(value is None for value in read):
                raise CannotLower("it looks rows up by an input, so each x is lowered by itself")
            if all(isinstance(value, Fixed) for value in read):
                sought = [cast(Fixed, self._evaluate(key)).value for key in join.sought]
                return Fixed(tuple(table_index(fold).candidates(sought, math.inf) or ()))
        return self.lower(fold.items)

    def _fold(self, fold: nodes.Fold) -> Symbolic:
        entries, count, is_known = _entries(self._items(fold), fold.items.type)
        visits = (
            (there, self.inner({fold.variable: item}))
            for there, item in entries
            if there is not FALSE
        )
        result: Symbolic
        sure = [is_known]
        if fold.reduction in (Reduction.ALL, Reduction.ANY):
            cache = BodyCache(fold) if count >= _LONG_LOOP else None
            bodies = (
                (there, cache.condition(scope.lower) if cache else scope.condition(fold.body))
                for there, scope in visits
            )
            if fold.reduction is Reduction.ALL:
                result = all_of(
                    b if t is TRUE else any_of([Condition.of(negate(t)), b]) for t, b in bodies
                )
            else:
                result = any_of(b if t is TRUE else all_of([Condition.of(t), b]) for t, b in bodies)
        else:
            taken = []
            for there, scope in visits:
                passes = Condition.of(TRUE) if fold.where is None else scope.condition(fold.where)
                sure.append(either(negate(there), known(passes)))
                if (counts := both(there, passes.true)) is not FALSE:
                    taken.append((counts, scope.lower(fold.body)))
            result = _reduce(fold, taken)
        if isinstance(result, Collection):
            return replace(result, known=conjoin([*sure, result.known]))
        return choose(Condition.of(conjoin(sure)), result, UNKNOWN, fold.type)


def _entries(
    items: Symbolic, kind: Type
) -> tuple[Iterable[tuple[Formula, Symbolic]], int, Formula]:
    """A loop's entries, their number, and whether they are known. A range is not made a list."""
    if isinstance(items, Fixed) and items.value is not None:
        return ((TRUE, Fixed(item)) for item in items.value), len(items.value), TRUE
    listed = operations.as_collection(items, kind)
    return listed.entries, len(listed.entries), listed.known


def _reduce(fold: nodes.Fold, taken: Sequence[tuple[Formula, Symbolic]]) -> Symbolic:
    """The aggregate of those values whose formula holds."""
    kind = fold.type
    if fold.reduction is Reduction.SUM:
        return operations.total([choose(Condition.of(f), v, Fixed(0), kind) for f, v in taken])
    if fold.reduction is Reduction.QUANTILE:
        return operations.quantile(taken, fold.level)
    if fold.reduction.finds_repeats:
        repeats = operations.repeats(taken, fold.body.type)
        sure = operations.all_known(taken)
        if fold.reduction is Reduction.DIFFERENT:
            return Condition.of(negate(disjoin(repeats)), sure)
        firsts = [(both(f, negate(r)), v) for (f, v), r in zip(taken, repeats, strict=True)]
        return Collection(firsts, sure, gaps=True)
    function = functions.MIN if fold.reduction is Reduction.MIN else functions.MAX
    best: Symbolic = UNKNOWN
    started = FALSE
    for counts, value in taken:
        if started is not FALSE:
            better = operations.extreme(function, best, value, kind)
            value = choose(Condition.of(started), better, value, kind)
        best = choose(Condition.of(counts), value, best, kind)
        started = either(started, counts)
    return best


def _between(low: Symbolic, high: Symbolic) -> Symbolic:
    if isinstance(low, Fixed) and isinstance(high, Fixed):
        if low.value is None or high.value is None or high.value - low.value >= MAX_RANGE:
            return UNKNOWN
        return Fixed(range(low.value, high.value + 1))
    is_known = both(known(low), known(high))
    if is_known is FALSE:
        return UNKNOWN
    first, last = _bounds(low)[0], _bounds(high)[1]
    if first is None or last is None or last - first >= MAX_OPEN_RANGE:
        raise RangeTooWide(MAX_OPEN_RANGE)
    entries = []
    for number in map(Fixed, range(math.ceil(first), math.floor(last) + 1)):
        sides = (compare(Relation.LE, low, number, INT), compare(Relation.GE, high, number, INT))
        entries.append((all_of(sides).true, number))
    return Collection(entries, is_known)


def _bounds(number: Symbolic) -> tuple[Value, Value]:
    """Bounds on a number's known values. `None` is no bound."""
    if isinstance(number, Numeric):
        return number.term.extent[1:]
    values = [value for value in as_cases(number) if value is not None]
    return min(values, default=0), max(values, default=0)
