"""c(x, y) for one row: rules are compiled to Python functions of the variables' values.

`None` is unknown. A small node is written into the function that reads it. A large one, and every
loop, is a function of its own, so no function is long or deep, however the rules nest and share.
"""

from __future__ import annotations

import ast
import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from typing import TypeAlias

from reqlang.data.columns import Column
from reqlang.evaluate import joins
from reqlang.evaluate.clauses import Clauses, literals, simple_tests
from reqlang.evaluate.columns import ColumnEvaluator
from reqlang.evaluate.syntax import Compiled, FunctionWriter, Slots, Syntax, either, form
from reqlang.language import functions, limits
from reqlang.language.joins import Join
from reqlang.language.program import (
    And,
    Call,
    Chain,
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
    Relation,
    Sum,
    Variable,
    walk,
)
from reqlang.language.types import RowType, Value, is_real

# Gets the evaluator that takes over a long loop.
GetColumnEvaluator: TypeAlias = Callable[[], ColumnEvaluator] | None

_FEWEST_CLAUSES, _MOST_CLAUSES = 16, 2048  # Each test of a clause keeps a bit for every rule.
_LONG_TABLE, _LONG_LOOP = 100, 500  # Items, from which a loop is evaluated in columns.
_LONG_JOIN = 64  # The same for a loop that holds a join with a table of x: only columns index that.
_LISTED_CELLS = 2_000  # A list is quicker to read than a column, but slow to make.
_MAX_INLINED = 32  # Terms.
_MAX_WRITTEN_OUT = 16  # Operands or rules. More are looped over.

_ONE = form("1")
_RELATIONS = {relation: f"_0 {relation.value} _1" for relation in Relation}
# Functions that Python has an operator for. Any other is called.
_OPERATORS = {
    functions.MULTIPLY: "_0 * _1",
    functions.HAS: "_1 in _0",
    functions.ITEM: "_0[_1] if 0 <= _1 < len(_0) else None",
}
_REDUCERS: dict[Reduction, Callable[[list[Value]], Value]] = {
    Reduction.SUM: lambda terms: sum(terms) if len(terms) < 8 else _total(terms),
    Reduction.MIN: partial(min, default=None),
    Reduction.MAX: partial(max, default=None),
    Reduction.DISTINCT: lambda terms: tuple(dict.fromkeys(terms)),
    Reduction.DIFFERENT: lambda terms: len(set(terms)) == len(terms),
}
# The items, the slot of the loop's variable, the body, and the truth value that decides.
_QUANTIFIER = """
if (items := _0) is None:
    return None
result = not _3
for slots[_1] in items:
    if (truth := _2) is _3:
        return truth
    if truth is None:
        result = None
return result
"""
# The items, the slot of the loop's variable, the body, the filter, and what reduces the terms.
_AGGREGATE = """
if (items := _0) is None:
    return None
terms = []
for slots[_1] in items:
    if (chosen := _3) is not False:
        if chosen is None or (term := _2) is None:
            return None
        terms.append(term)
return _4(terms)
"""


class RowEvaluator:
    """Gives the verdict of each rule or assumption for one row."""

    def __init__(self, program: Program, columns: GetColumnEvaluator = None) -> None:
        compiler = _Compiler(program.inputs + program.outputs, columns)
        self._rules = compiler.conditions([rule.condition for rule in program.rules])
        self._assumptions = compiler.conditions([rule.condition for rule in program.assumptions])
        self._spare = compiler.spare_slots()
        self._no_y = [None] * len(program.outputs)

    def verdicts(self, x: Sequence[Value], y: Sequence[Value]) -> list[bool | None]:
        return self._rules([*x, *y, *self._spare])

    def assumptions(self, x: Sequence[Value]) -> list[bool | None]:
        return self._assumptions([*x, *self._no_y, *self._spare])


def compile_node(
    node: Node, variables: Sequence[Variable], columns: GetColumnEvaluator = None
) -> Callable[[Sequence[Value]], Value]:
    """A function from the values of `variables` to the node's."""
    compiler = _Compiler(variables, columns)
    compiled = compiler.compile(node)
    spare = compiler.spare_slots()
    return lambda values: compiled([*values, *spare])


class _Compiler:
    def __init__(self, variables: Sequence[Variable], columns: GetColumnEvaluator) -> None:
        self._columns = columns
        self._slots: dict[object, int] = {variable: at for at, variable in enumerate(variables)}
        self._given = frozenset(variables)
        self._compiled: dict[Node, Compiled] = {}

    def spare_slots(self) -> Slots:
        """Slots for the variables of loops, and for what is computed only once."""
        return [None] * (len(self._slots) - len(self._given))

    def conditions(self, nodes: Sequence[Node]) -> Callable[[Slots], list[bool | None]]:
        """A function that gives the value of each."""
        if len(nodes) > _MOST_CLAUSES:
            starts = range(0, len(nodes), _MOST_CLAUSES)
            groups = [self.conditions(nodes[start : start + _MOST_CLAUSES]) for start in starts]
            return lambda slots: [verdict for group in groups for verdict in group(slots)]
        if len(nodes) < _MAX_WRITTEN_OUT:
            f = FunctionWriter()
            return f.compile("return _0", form("[*_]", *[self._read(f, node) for node in nodes]))
        tests = {at: simple_tests(node, self._slots) for at, node in enumerate(nodes)}
        clauses = {at: own for at, own in tests.items() if own is not None}
        if len(clauses) < _FEWEST_CLAUSES:
            clauses = {}
        others = [(at, self.compile(node)) for at, node in enumerate(nodes) if at not in clauses]
        return Clauses(clauses, others).verdicts

    def compile(self, node: Node) -> Compiled:
        if node not in self._compiled:
            f = FunctionWriter()
            if isinstance(node, Fold):
                self._compiled[node] = self._fold(f, node)
            else:
                self._compiled[node] = f.compile("return _0", self._write(f, node))
        return self._compiled[node]

    def _slot(self, owner: object) -> int:
        return self._slots.setdefault(owner, len(self._slots))

    def _read(self, f: FunctionWriter, node: Node) -> Syntax:
        if node.size > _MAX_INLINED or isinstance(node, Fold):
            return form("_0(slots)", f.refer(self.compile(node)))
        return self._write(f, node)

    def _write(self, f: FunctionWriter, node: Node) -> Syntax:
        match node:
            case Variable():
                return form("slots[_0]", f.refer(self._slots[node]))
            case Constant():
                return f.refer(node.value)
            case Compare():
                return self._compare(f, node)
            case And() | Or():
                return self._chain(f, node)
            case Not():
                return self._strict(f, node.children, partial(form, "not _0"))
            case Sum():
                return self._sum(f, node)
            case Call(function=function) if function in _OPERATORS:
                return self._strict(f, node.arguments, partial(form, _OPERATORS[function]))
            case Call():
                return self._call(f, node.function.apply, node.arguments)
            case Lookup():
                cells = list(node.cells) if len(node.cells) <= _LISTED_CELLS else node.cells
                return self._strict(f, node.children, partial(form, "_0[_1]", f.refer(cells)))
            case Range():
                return self._call(f, _range, node.children)
            case If():
                branches = self._read(f, node.then), self._read(f, node.otherwise)
                return self._strict(
                    f, [node.condition], partial(form, "_0 if _2 else _1", *branches)
                )
            case Default():
                first, value = f.keep(self._read(f, node.value))
                return form("_2 if _0 is None else _1", first, value, self._read(f, node.fallback))
            case Missing():
                return form("_0 is None", self._read(f, node.operand))
        raise AssertionError(f"no code for {type(node).__name__}")

    def _strict(
        self, f: FunctionWriter, nodes: Sequence[Node], write: Callable[..., Syntax]
    ) -> Syntax:
        """Unknown if any node is, and otherwise what `write` makes of their values."""
        unknown, values = [], []
        for node in nodes:
            value = self._read(f, node)
            if not isinstance(node, Constant) or node.value is None:
                first, value = f.keep(value)
                unknown.append(form("_0 is None", first))
            values.append(value)
        known = write(*values)
        return form("None if _0 else _1", either(*unknown), known) if unknown else known

    def _call(
        self, f: FunctionWriter, apply: Callable[..., Value], nodes: Sequence[Node]
    ) -> Syntax:
        if len(nodes) > _MAX_WRITTEN_OUT:
            return self._loop_over(f, nodes, _AGGREGATE, True, lambda values: apply(*values))
        arguments = ", ".join(f"_{at + 1}" for at in range(len(nodes)))
        return self._strict(f, nodes, partial(form, f"_0({arguments})", f.refer(apply)))

    def _loop_over(
        self, f: FunctionWriter, nodes: Sequence[Node], loop: str, *rest: object
    ) -> Syntax:
        """Too many operands to write out: their functions are the items of a loop."""
        inner = FunctionWriter()
        items = inner.refer([self.compile(node) for node in nodes])
        slot = inner.refer(self._slot(object()))
        body = form("slots[_0](slots)", slot)
        compiled = inner.compile(loop, items, slot, body, *map(inner.refer, rest))
        return form("_0(slots)", f.refer(compiled))

    def _chain(self, f: FunctionWriter, node: Chain) -> Syntax:
        decisive = isinstance(node, Or)
        if len(node.operands) > _MAX_WRITTEN_OUT:
            return self._loop_over(f, node.operands, _QUANTIFIER, decisive)
        deciding, unknown = [], []
        for operand, truth in literals(node, decisive, _MAX_INLINED):
            first, value = f.keep(self._read(f, operand))
            deciding.append(first if truth else form("_0 is False", first))
            unknown.append(form("_0 is None", value))
        template = f"{decisive} if _0 else None if _1 else {not decisive}"
        return form(template, either(*deciding), either(*unknown))

    def _sum(self, f: FunctionWriter, node: Sum) -> Syntax:
        added = len(node.added)
        if len(node.children) > _MAX_WRITTEN_OUT:
            return self._call(f, lambda *t: sum(t[:added]) - sum(t[added:]), node.children)
        signs = ["+"] * added + ["-"] * len(node.subtracted)
        total = " ".join(f"{sign} _{at}" for at, sign in enumerate(signs)).removeprefix("+ ")
        return self._strict(f, node.children, partial(form, total))

    def _compare(self, f: FunctionWriter, node: Compare) -> Syntax:
        relate = partial(form, _RELATIONS[node.relation])
        if not any(is_real(side.type) for side in node.children):
            return self._strict(f, node.children, relate)
        ratios = _Ratios(f, partial(self._read, f))
        (a, b), (c, d) = map(ratios.of, node.children)
        return form(
            "None if _0 else _1", either(*ratios.unknown), relate(_times(a, d), _times(c, b))
        )

    def _fold(self, f: FunctionWriter, node: Fold) -> Compiled:
        if join := joins.table_join(node):
            compiled = self._join(f, node, join)
        elif self._columns and any(map(_scans_a_long_table, walk([node]))):
            compiled = self._in_columns(node)
        else:
            compiled = self._loop(f, node)
        return _once(compiled, self._slot(node)) if node.free <= self._given else compiled

    def _join(self, f: FunctionWriter, node: Fold, join: Join) -> Compiled:
        sought = f.compile("return _0", form("[*_]", *[self._read(f, key) for key in join.sought]))
        if join.by_group:
            return lambda slots: table_index(node).result(sought(slots))
        inner, slot = FunctionWriter(), self._slot(object())
        loop = self._visit(inner, node, form("slots[_0]", inner.refer(slot)))
        scans = any(map(_scans_a_long_table, walk(node.children)))
        most = math.inf if not self._columns else 0 if scans else _LONG_TABLE
        in_columns = self._in_columns(node) if self._columns else loop

        def joined(slots: Slots) -> Value:
            slots[slot] = table_index(node).candidates(sought(slots), most)
            return (in_columns if slots[slot] is None else loop)(slots)

        return joined

    def _loop(self, f: FunctionWriter, node: Fold) -> Compiled:
        loop = self._visit(f, node, self._read(f, node.items))
        if not self._columns:
            return loop
        inner = (each for each in walk(node.children) if isinstance(each, Fold))
        joins_x = any(each.items.free and joins.join_of(each) for each in inner)
        long = _LONG_JOIN if joins_x else _LONG_LOOP
        items, in_columns = self.compile(node.items), self._in_columns(node)
        return lambda slots: (loop if len(items(slots) or ()) < long else in_columns)(slots)

    def _visit(self, f: FunctionWriter, node: Fold, items: Syntax) -> Compiled:
        parts = [items, f.refer(self._slot(node.variable)), self._read(f, node.body)]
        if not node.is_quantifier:
            where = form("True") if node.where is None else self._read(f, node.where)
            reduce = _REDUCERS.get(node.reduction, partial(functions.quantile, level=node.level))
            return f.compile(_AGGREGATE, *parts, where, f.refer(reduce))
        return f.compile(_QUANTIFIER, *parts, f.refer(node.reduction is Reduction.ANY))

    def _in_columns(self, node: Node) -> Compiled:
        evaluator = self._columns
        assert evaluator is not None
        readers = {variable: self._column(variable) for variable in node.free}

        def in_columns(slots: Slots) -> Value:
            columns = {variable: read(slots) for variable, read in readers.items()}
            return evaluator().frame(1, columns).evaluate(node)[0]

        return in_columns

    def _column(self, variable: Variable) -> Compiled:
        slot = self._slots[variable]

        def read(slots: Slots) -> Column:
            return Column.of(variable.type, [slots[slot]])

        return _once(read, self._slot((variable, Column))) if variable in self._given else read


def table_index(node: Fold) -> joins.JoinIndex:
    """For a loop that has a `joins.table_join`."""
    return joins.table_index(node, lambda: ColumnEvaluator().constants)


def _scans_a_long_table(node: Node) -> bool:
    if not isinstance(node, Fold) or not isinstance(node.items, Range):
        return False
    is_long = isinstance(kind := node.variable.type, RowType) and kind.size >= _LONG_TABLE
    return is_long and not joins.table_join(node)


def _once(compiled: Compiled, slot: int) -> Compiled:
    """Computes the value once for a row, and keeps it in `slot`. It reads no loop's variable."""

    def remembered(slots: Slots) -> Value:
        if slots[slot] is None:
            slots[slot] = (compiled(slots),)
        return slots[slot][0]

    return remembered


class _Ratios:
    """Writes numbers as a numerator and a positive denominator, since `Fraction`s are slow."""

    def __init__(self, f: FunctionWriter, read: Callable[[Node], Syntax]) -> None:
        self._f, self._read = f, read
        self.unknown: list[Syntax] = []  # To be tested in order, which also computes the names.

    def of(self, node: Node) -> tuple[Syntax, Syntax]:
        match node if is_real(node.type) and node.size <= _MAX_INLINED else None:
            case Constant(value=value) if value is not None:
                top, bottom = value.as_integer_ratio()
                return self._f.refer(top), _ONE if bottom == 1 else self._f.refer(bottom)
            case Sum(added=added, subtracted=subtracted):
                a, b = self.of(added[0]) if added else (form("0"), _ONE)
                for template, terms in (("_0 + _1", added[1:]), ("_0 - _1", subtracted)):
                    for c, d in map(self.of, terms):
                        a, b = form(template, _times(a, d), _times(c, b)), _times(b, d)
                        a, b = self._named(a), self._named(b)
                return a, b
            case Call(function=functions.MULTIPLY, arguments=pair):
                (a, b), (c, d) = map(self.of, pair)
                return _times(a, c), self._named(_times(b, d))
            case Call(function=functions.DIVIDE, arguments=pair):
                (a, b), (c, d) = map(self.of, pair)
                c = self._named(c)
                self.unknown.append(form("not _0", c))
                top = _times(_times(a, d), form("1 if _0 > 0 else -1", c))
                return top, self._named(_times(b, form("_0 if _0 > 0 else -_0", c)))
        value = self._named(self._read(node), known=False)
        if not is_real(node.type):
            return value, _ONE
        return form("_0.numerator", value), self._named(form("_0.denominator", value))

    def _named(self, expression: Syntax, known: bool = True) -> Syntax:
        """A name for what is read twice, so that the code does not double at each level."""
        if known and (expression is _ONE or isinstance(expression, ast.Name)):
            return expression
        first, name = self._f.keep(expression)
        self.unknown.append(form("_0 is None", first))
        return name


def _times(a: Syntax, b: Syntax) -> Syntax:
    return a if b is _ONE else b if a is _ONE else form("_0 * _1", a, b)


def _total(terms: list[Value]) -> Value:
    """Over one denominator, since adding `Fraction`s one by one is slow."""
    if Fraction not in set(map(type, terms)):
        return sum(terms)
    pairs = [term.as_integer_ratio() for term in terms]
    unit = math.lcm(*{bottom for _, bottom in pairs})
    return Fraction(sum([top * (unit // bottom) for top, bottom in pairs]), unit)


def _range(low: int, high: int) -> range | None:
    return range(int(low), int(high) + 1) if high - low < limits.MAX_RANGE else None
