"""Conditions over sequences and sets of any size, rewritten to read only finitely many values.

A length, an item, a loop's result, a distance and a look inside text each become a fresh variable,
and `facts` say some of what is known of them. Every real pair gives these variables values for
which no fact is false and each condition keeps its truth. So what is impossible here is impossible
at every length. The converse does not hold: a model of the abstraction is no example.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from reqlang.analysis.representatives import MAX_COMPLETE, all_values, is_open_set
from reqlang.errors import UnsupportedError
from reqlang.language import functions
from reqlang.language import program as nodes
from reqlang.language.build import Builder
from reqlang.language.limits import MAX_RANGE
from reqlang.language.program import Call, Constant, Fold, Node, Reduction, Relation, Variable, walk
from reqlang.language.types import (
    BOOL,
    COUNT,
    INT,
    TEXT,
    Labels,
    NumberType,
    SeqType,
    SetType,
    Type,
    Value,
    has_any_length,
    item_of,
)

_MOST_KEYS = 10  # Of one kind, at which each loop is instantiated.
_MOST_INSTANCES = 150
_SMALL_OFFSET = 1000
_ACCESSORS = (
    functions.LENGTH,
    functions.ITEM,
    functions.INSIDE,
    functions.HAS,
    functions.ASCENDING,
)


@dataclass(frozen=True, eq=False)
class AbstractItems:
    """A collection. Its keys are the positions of a sequence, or the members of a set or range."""

    size: Node  # Unknown just where the collection is.
    has: Callable[[Node], Node]
    at: Callable[[Node], Node]
    key_type: Type = INT


Bindings: TypeAlias = Mapping[Variable, "Node | AbstractItems"]


class _ReadsLoopVariable(Exception):
    """One fresh variable cannot stand for a value that changes within a loop."""


class Abstraction:
    """Rewrite every condition first, and then ask for the `facts`."""

    def __init__(self, check: Callable[[], object], instances: bool = True) -> None:
        """Without `instances`, facts cover only the items that decide a loop's result."""
        self._most_instances = _MOST_INSTANCES if instances else 0
        self.build = Builder()
        self.inputs: list[Variable] = []
        self.outputs: list[Variable] = []
        self.hides_outputs = False  # Whether a fresh input stands for something that reads one.
        self._check = check
        self._facts: list[Node] = []
        self._done: dict[tuple[object, ...], Node | AbstractItems] = {}
        self._loops: list[tuple[Type, Callable[[Node], Node]]] = []  # Each gives a fact for a key.
        self._keys: dict[Type, dict[Node, None]] = {INT: {self._number(0): None}}
        self._positions: set[Variable] = set()  # Those of loops along a sequence.

    def condition(self, node: Node, bindings: Bindings | None = None) -> Node:
        """The condition over fresh variables. `bindings` give the values of some of its own."""
        return self._scalar(node, bindings or {})

    def assume(self, condition: Node) -> None:
        """Take it that a rewritten condition is not false."""
        self._facts.append(condition)

    def facts(self) -> list[Node]:
        keys = {kind: list(each)[:_MOST_KEYS] for kind, each in self._keys.items()}
        # An instance may hold further loops, which join the list while it is read.
        instances = ((fact, key) for kind, fact in self._loops for key in keys.get(kind, ()))
        for _, (fact, key) in zip(range(self._most_instances), instances, strict=False):
            self._facts.append(fact(key))
        return self._facts

    def fresh(self, kind: Type, optional: bool = False, output: bool = False) -> Variable:
        name = f"v{len(self.inputs) + len(self.outputs)}"
        made = self.build.variable(kind, name, "output" if output else "input", optional)
        (self.outputs if output else self.inputs).append(made)
        return made

    def repeated(self, kind: Type, value: Value, size: Node) -> AbstractItems:
        """The sequence that has one value throughout."""
        return self._sequence(size, lambda _: self.build.constant(kind, value))

    def _scalar(self, node: Node, bindings: Bindings) -> Node:
        found = self._visit(node, bindings)
        assert isinstance(found, Node)
        return found

    def _visit(self, node: Node, bindings: Bindings) -> Node | AbstractItems:
        key = node, frozenset((v, bindings[v]) for v in node.free if v in bindings)
        if key not in self._done:
            self._check()
            self._done[key] = self._rewrite(self.build.adopt(node), bindings)
        return self._done[key]

    def _rewrite(self, node: Node, bindings: Bindings) -> Node | AbstractItems:
        if not node.free:
            for part in walk([node]):
                self.build.adopt(part)
            return node
        if isinstance(node, Variable):
            return bindings[node] if node in bindings else self._variable(node)
        if isinstance(node, Fold):
            return self._fold(node, bindings)
        parts = [self._visit(child, bindings) for child in node.children]
        # Equal operations on equal operands get one result, in whichever rule they stand.
        key = type(node), node.type, _operation(node), *parts
        if key not in self._done:
            self._done[key] = self._apply(node, parts)
        return self._done[key]

    def _variable(self, variable: Variable) -> Node | AbstractItems:
        kind = variable.type
        if variable.role == "bound":
            return variable
        is_open = is_open_set(kind) and not all_values([kind], MAX_COMPLETE)
        if not (variable.owner or has_any_length(kind) or is_open):
            return self.fresh(kind, variable.optional, variable.role == "output")
        self._hide(variable)
        if variable.owner:
            value = self._unknown(kind, optional=True, partial=True)
            if isinstance(kind, SeqType) and kind.length is not None:
                self.assume(self._compare(self._items(value).size, "==", self._number(kind.length)))
            return value
        return self._collection(kind, item_of(kind), variable.optional)

    def _hide(self, node: Node) -> None:
        self.hides_outputs |= any(variable.role == "output" for variable in node.free)

    def _apply(self, node: Node, parts: Sequence[Node | AbstractItems]) -> Node | AbstractItems:
        plain = [part for part in parts if isinstance(part, Node)]
        if len(plain) == len(parts) and not _lacks_formula(node, plain):
            return self.build.rebuilt(node, plain)
        _refuse_loop_variables(plain)
        self._hide(node)
        build, sizes = self.build, [p.size if isinstance(p, AbstractItems) else p for p in parts]
        match node:
            case nodes.Missing():
                return build.missing(sizes[0])
            case nodes.If():
                return self._either(plain[0], parts[1], parts[2], node.type)
            case nodes.Default():
                return self._either(build.missing(sizes[0]), parts[1], parts[0], node.type)
            case Call(function=function) if function in _ACCESSORS and isinstance(
                parts[0], AbstractItems
            ):
                return self._read(node, parts[0], plain)
        partial = not isinstance(node, nodes.Compare) and (
            not isinstance(node, Call) or node.function.partial or node.arguments[0].type != TEXT
        )
        is_length = isinstance(node, Call) and node.function is functions.LENGTH
        value = self.fresh(NumberType(True, 0)) if is_length else self._unknown(node.type, partial)
        if isinstance(node, Call) and node.function in functions.DISTANCES:
            assert isinstance(value, Node)
            self._facts.append(self._compare(value, ">=", self._number(0)))
        if isinstance(value, AbstractItems):
            return AbstractItems(
                self._strict(value.size, *sizes), value.has, value.at, value.key_type
            )
        return self._strict(value, *sizes)

    def _read(self, call: Call, items: AbstractItems, keys: Sequence[Node]) -> Node | AbstractItems:
        if not keys:
            return items.size if call.function is functions.LENGTH else items
        (key,) = keys
        self._keys.setdefault(items.key_type, {})[key] = None
        there = self._strict(items.has(key), items.size, key)
        if call.function is not functions.ITEM:
            return there
        return self.build.if_(call.type, there, items.at(key), self.build.constant(call.type, None))

    def _unknown(self, kind: Type, optional: bool, partial: bool = False) -> Node | AbstractItems:
        """Any value that a node of this type may have. `partial` lets its items be unknown."""
        if isinstance(kind, SeqType | SetType):
            bare = SeqType(kind.item) if isinstance(kind, SeqType) else kind
            return self._collection(bare, _widened(kind.item), optional, partial)
        return self.fresh(_widened(kind), optional)

    def _collection(
        self, kind: Type, item: Type, optional: bool, partial: bool = False
    ) -> AbstractItems:
        if isinstance(item, SeqType | SetType):
            raise UnsupportedError("a collection of collections has no abstraction")
        if isinstance(kind, SeqType):
            size = self.fresh(NumberType(True, kind.bounds[0], kind.most), optional)
            return self._sequence(size, self._function(item, partial))
        size, has = self.fresh(NumberType(True, 0), optional), self._function(BOOL, False)
        filled, member = self._compare(size, ">", self._number(0)), self._key(item)
        self._facts.append(self.build.implies(filled, has(member)))
        self._loops.append((_key_type(item), lambda key: self.build.implies(has(key), filled)))
        return AbstractItems(size, has, lambda key: key, _key_type(item))

    def _function(self, kind: Type, optional: bool) -> Callable[[Node], Node]:
        """A function of which only this is known: equal keys give equal values."""
        values: dict[Node, Node] = {}

        def at(key: Node) -> Node:
            if key not in values:
                value = self.fresh(kind, optional)
                for other, known in values.items():
                    same = self._is(self._compare(key, "==", other))
                    self._facts.append(self.build.implies(same, self._compare(value, "==", known)))
                values[key] = value
            return values[key]

        return at

    def _sequence(self, size: Node, at: Callable[[Node], Node]) -> AbstractItems:
        def has(key: Node) -> Node:
            sides = self._compare(key, ">=", self._number(0)), self._compare(key, "<", size)
            return self.build.and_(sides)

        return AbstractItems(size, has, at)

    def _items(self, value: Node | AbstractItems) -> AbstractItems:
        if isinstance(value, AbstractItems):
            return value
        build, item = self.build, item_of(value.type)
        size = build.call(INT, functions.LENGTH, value)
        if isinstance(value.type, SeqType):
            return self._sequence(size, lambda key: build.call(item, functions.ITEM, value, key))
        return AbstractItems(
            size, lambda k: build.call(BOOL, functions.HAS, value, k), lambda k: k, _key_type(item)
        )

    def _either(
        self, test: Node, then: Node | AbstractItems, otherwise: Node | AbstractItems, kind: Type
    ) -> AbstractItems:
        one, other, if_ = self._items(then), self._items(otherwise), self.build.if_
        return AbstractItems(
            if_(INT, test, one.size, other.size),
            lambda key: if_(BOOL, test, one.has(key), other.has(key)),
            lambda key: if_(item_of(kind), test, one.at(key), other.at(key)),
            one.key_type,
        )

    def _fold(self, fold: Fold, bindings: Bindings) -> Node | AbstractItems:
        if runs_along(fold.items, self._positions):
            self._positions.add(fold.variable)
        outside = {v: value for v, value in bindings.items() if v is not fold.variable}
        items = self._visit(fold.items, bindings)
        is_range = isinstance(items, nodes.Range)
        if isinstance(items, Node) and not (is_range and items.free) and fold.type != TEXT:
            try:
                rest = [self._scalar(part, outside) for part in fold.children[1:]]
                return self.build.rebuilt(fold, [items, *rest])
            except _ReadsLoopVariable:
                pass
        if any(v.role == "bound" and v not in bindings for v in fold.free):
            raise _ReadsLoopVariable
        self._hide(fold)
        if isinstance(items, nodes.Range):
            items = self._range(items, fold)
        elif isinstance(items, Call) and items.function is functions.ASCENDING:
            items = items.arguments[0]
        collection = self._items(items)

        def visit(key: Node) -> tuple[Node, Node, Node]:
            """Whether the loop takes this key, its body there, and whether either is unknown."""
            inner = {**bindings, fold.variable: collection.at(key)}
            build, body = self.build, self._scalar(fold.body, inner)
            there = self._is(self._strict(collection.has(key), collection.size))
            where = self._scalar(fold.where, inner) if fold.where else build.constant(BOOL, True)
            taken = build.and_([there, self._is(where)])
            unknown = [(there, build.missing(where)), (taken, build.missing(body))]
            return taken, body, build.or_(map(build.and_, unknown))

        summarise = self._quantifier if fold.is_quantifier else self._aggregate
        value = self._strict(summarise(fold, collection, visit), collection.size)
        if fold.reduction is not Reduction.DISTINCT:
            return value
        return self._sequence(value, self._function(_widened(item_of(fold.type)), False))

    def _range(self, span: nodes.Range, fold: Fold) -> AbstractItems:
        build, low, high = self.build, span.low, span.high
        size = build.sum(INT, [high, self._number(1)], [low])
        size = build.call(INT, functions.MAX, size, self._number(0))
        if fold.variable not in self._positions:
            fits = self._compare(size, "<=", self._number(MAX_RANGE))
            size = build.if_(INT, fits, size, build.constant(INT, None))
        kind = _key_type(fold.variable.type)
        if kind == INT:
            self._keys[INT].setdefault(low)
        return AbstractItems(
            size,
            lambda k: build.and_([self._compare(k, ">=", low), self._compare(k, "<=", high)]),
            lambda k: k,
            kind,
        )

    def _quantifier(
        self, fold: Fold, items: AbstractItems, visit: Callable[[Node], tuple[Node, Node, Node]]
    ) -> Node:
        """`exists` is taken as the negation of a `forall`."""
        build, every, is_ = self.build, self.fresh(BOOL, True), self._is
        sign = (lambda node: node) if fold.reduction is Reduction.ALL else build.not_

        def instance(key: Node) -> Node:
            taken, body, _ = visit(key)
            passes = build.implies(is_(every), is_(sign(body)))
            fails = build.implies(is_(build.not_(sign(body))), is_(build.not_(every)))
            return build.implies(taken, build.and_([passes, fails]))

        taken, body, unknown = visit(self._key(items.key_type))  # A counterexample, if any.
        failing = build.and_([taken, is_(build.not_(sign(body)))])
        self._facts.append(build.implies(is_(build.not_(every)), failing))
        self._facts.append(build.implies(build.missing(every), unknown))
        self._loops.append((items.key_type, instance))
        return sign(every)

    def _aggregate(
        self, fold: Fold, items: AbstractItems, visit: Callable[[Node], tuple[Node, Node, Node]]
    ) -> Node:
        """For DISTINCT, the number of items."""
        build, reduction, zero = self.build, fold.reduction, self._number(0)
        kind = NumberType(True, 0) if reduction is Reduction.DISTINCT else _widened(fold.type)
        value, is_sum = self.fresh(kind, True), reduction is Reduction.SUM
        needs_items = not is_sum and not reduction.finds_repeats
        is_ordered = needs_items and kind != TEXT
        empty = self.fresh(BOOL) if needs_items else build.constant(BOOL, False)

        def holds(left: Node, relation: str, right: Node) -> Node:
            return self._is(self._compare(left, relation, right))

        def fact(premise: Node, *conclusions: Node) -> None:
            self._facts.append(build.implies(premise, build.and_(conclusions)))

        # The keys of the least and the greatest body, or of a repeat, or of an unknown.
        first, second = self._key(items.key_type), self._key(items.key_type)
        (has_least, least, unknown), (has_most, most, _) = visit(first), visit(second)
        fact(build.missing(value), build.or_([unknown, empty]))
        if is_sum:
            fact(holds(value, "<", zero), has_least, holds(least, "<", zero))
            fact(holds(value, ">", zero), has_most, holds(most, ">", zero))
        elif reduction is Reduction.DIFFERENT:
            repeat = holds(first, "!=", second), holds(least, "==", most)
            fact(self._is(build.not_(value)), has_least, has_most, *repeat)
        elif is_ordered:
            between = holds(least, "<=", value), holds(value, "<=", most)
            fact(build.not_(build.missing(value)), has_least, has_most, *between)
        if (is_sum and _is_zero_or_one(fold.body)) or reduction is Reduction.DISTINCT:
            self._facts.append(self._compare(value, "<=", items.size))

        def instance(key: Node) -> Node:
            taken, body, is_unknown = visit(key)
            follows = [build.not_(empty)]
            if is_sum:
                offset = build.and_([has_least, holds(least, "<", zero)])
                follows.append(build.implies(holds(body, ">", value), offset))
            elif reduction is Reduction.DISTINCT:
                follows.append(build.not_(holds(value, "==", zero)))
            elif is_ordered and reduction is not Reduction.QUANTILE:
                beats = holds(body, "<" if reduction is Reduction.MIN else ">", value)
                follows.append(build.not_(beats))
            unknown_follows = build.implies(is_unknown, build.missing(value))
            return build.and_([unknown_follows, build.implies(taken, build.and_(follows))])

        self._loops.append((items.key_type, instance))
        return value

    def _key(self, kind: Type) -> Node:
        key = self.fresh(kind)
        self._keys.setdefault(_key_type(kind), {})[key] = None
        return key

    def _number(self, value: int) -> Node:
        return self.build.constant(INT, value)

    def _compare(self, left: Node, relation: str, right: Node) -> Node:
        return self.build.compare(Relation(relation), left, right)

    def _is(self, condition: Node) -> Node:
        """False in place of unknown."""
        return self.build.default(BOOL, condition, self.build.constant(BOOL, False))

    def _strict(self, value: Node, *operands: Node) -> Node:
        """The value, but unknown wherever an operand is."""
        build = self.build
        unknown = build.or_(map(build.missing, operands))
        return build.if_(value.type, unknown, build.constant(value.type, None), value)


def _operation(node: Node) -> Hashable:
    match node:
        case Call():
            return node.function
        case nodes.Compare():
            return node.relation
        case nodes.Sum():
            return len(node.added)
        case nodes.Lookup():
            return id(node.cells)
    return None


def _lacks_formula(node: Node, parts: Sequence[Node]) -> bool:
    """Whether it measures a distance, or looks inside text that is not one of a few."""
    if isinstance(node, Call) and isinstance(node.arguments[0].type, SeqType):
        return node.function not in _ACCESSORS and any(part.free for part in parts)
    is_order = isinstance(node, nodes.Compare) and node.relation not in (Relation.EQ, Relation.NE)
    if not (is_order or isinstance(node, Call)) or node.children[0].type != TEXT:
        return False
    return any(item_of(variable.type) == TEXT for part in parts for variable in part.free)


def _is_zero_or_one(term: Node) -> bool:
    if isinstance(term, nodes.If):
        return _is_zero_or_one(term.then) and _is_zero_or_one(term.otherwise)
    return isinstance(term, Constant) and term.value in (0, 1)


def _refuse_loop_variables(parts: Sequence[Node]) -> None:
    if any(variable.role == "bound" for part in parts for variable in part.free):
        raise _ReadsLoopVariable


def runs_along(items: Node, positions: set[Variable]) -> bool:
    """Whether this is a range whose ends are near a sequence's, so that it is never too long."""

    def is_near(node: Node) -> bool:
        if isinstance(node, Constant):
            return isinstance(node.value, int) and abs(node.value) <= _SMALL_OFFSET
        is_length = isinstance(node, Call) and node.function is functions.LENGTH
        is_sequence = isinstance(node, Variable) and isinstance(node.type, SeqType)
        is_count = isinstance(node, Variable) and node.type == COUNT  # Of a nested sequence.
        is_size = is_length or is_sequence or is_count
        return is_size or isinstance(node, nodes.Sum) or node in positions

    return isinstance(items, nodes.Range) and all(map(is_near, walk(items.children)))


def _widened(kind: Type) -> Type:
    """A computed value need not keep to the range of its type."""
    if kind in (BOOL, TEXT) or (isinstance(kind, Labels) and len(kind.members)):
        return kind
    if isinstance(kind, Labels):  # The rows of a table without keys are known only by position.
        return NumberType(True, 0, max(kind.size - 1, 0))
    return NumberType(kind.extent.whole)


def _key_type(kind: Type) -> Type:
    return INT if (wide := _widened(kind)) == NumberType(True) else wide
