"""Checks an expression's syntax tree: resolves its names, expands its `let`s, and types it."""

from __future__ import annotations

import contextlib
import dataclasses
import itertools
from collections.abc import Hashable, Mapping, Sequence
from typing import NoReturn, TypeAlias, cast

from reqlang.language.build import checked_size
from reqlang.language.checker import arithmetic, parts, relations, times
from reqlang.language.checker.builtins import BUILTINS, negate
from reqlang.language.checker.conversions import Conversions
from reqlang.language.checker.loops import Visit, loop
from reqlang.language.checker.rows import DATA_ROW
from reqlang.language.checker.terms import (
    BraceList,
    Interval,
    Nested,
    Placeholder,
    Term,
    Typed,
    TypeName,
    Word,
    path_of,
)
from reqlang.language.error_log import Refused, check_each
from reqlang.language.limits import TERMS_PER_MEMBER, PastLimit
from reqlang.language.program import And, Constant, Node, Not, Origins, Reduction, Relation
from reqlang.language.shapes import Record
from reqlang.language.types import BOOL, DATE, INT, REAL, EnumType, RowType
from reqlang_grammar import Span, as_code, quote_name, tree

Scope: TypeAlias = Mapping[str, Term]

_RELATIONS = {relation.value: relation for relation in Relation}
_PASS_THROUGH = ("default", "previous")  # Their truth value is that of an argument.
# What to write for the functions of other languages.
_FOREIGN_FUNCTIONS = {
    "all": "write `forall v in C: …`",
    "any": "write `exists v in C: …`",
    **dict.fromkeys(["now", "today"], "declare it, as in `input now: timestamp`"),
    "pow": "write `a ** n`",
    "sqrt": "square the other side instead",
    **dict.fromkeys(["isna", "isnull", "isnan"], "write `a is missing`"),
}


class ExpressionChecker:
    """Checks the expressions of one file. A scope holds the parameters and loop variables."""

    def __init__(self, conversions: Conversions) -> None:
        self.c = conversions
        self.build = conversions.build
        self.errors = conversions.errors
        self.declarations = conversions.declarations
        self.bare_words: dict[Span, Word] = {}
        self._expanded: dict[Hashable, Term | None] = {}
        # The current rule's conditions, which its premise needs again. Holding each tree keeps its
        # `id` from being reused.
        self._conditions: dict[int, tuple[tree.Expr, Node]] = {}

    def condition(self, expr: tree.Expr, scope: Scope) -> Node:
        if scope:
            return self.c.condition(self.term(expr, scope))
        if id(expr) not in self._conditions:
            self._conditions[id(expr)] = expr, self.c.condition(self.term(expr, scope))
        return self._conditions[id(expr)][1]

    def next_rule(self) -> None:
        self._conditions.clear()

    def check_let(self, let: tree.Let) -> None:
        """Report the errors that a `let` has whatever its arguments."""
        names: dict[str, tree.Name] = {}
        for parameter in let.parameters:
            self.errors.declare(parameter, names)
        with contextlib.suppress(Refused):
            self._expand(let, [Placeholder(parameter.span) for parameter in let.parameters])

    def term(self, expr: tree.Expr, scope: Scope) -> Term:
        self.c.loop_sizes.terms_checked += 1
        try:
            checked = self._check(expr, scope)
        except PastLimit as limit:
            self.errors.stop(str(limit), expr.span)
        return Typed(expr.span, checked) if isinstance(checked, Node) else checked

    def _terms(self, exprs: Sequence[tree.Expr], scope: Scope) -> list[Term]:
        return check_each(lambda expr: self.term(expr, scope), exprs)

    def _check(self, expr: tree.Expr, scope: Scope) -> Node | Term:
        c, build = self.c, self.build
        match expr:
            case tree.Name():
                return self._name(expr, scope)
            case tree.Comparison():
                return self._compare(expr.signs, self._terms(expr.operands, scope))
            case tree.String(text):
                return Word(expr.span, text, bare=False)
            case tree.Number(value):
                return build.constant(INT if isinstance(value, int) else REAL, value)
            case tree.Date(day):
                return build.constant(DATE, day.toordinal())
            case tree.Timestamp():
                return times.literal(c, expr)
            case tree.Boolean(truth):
                return build.constant(BOOL, truth)
            case tree.Range(low, high):
                first, last = self._terms([low, high], scope)
                return Interval(expr.span, first, last)
            case tree.Braces(items):
                return self._brace_list(expr.span, self._terms(items, scope))
            case tree.Not(operand):
                return build.not_(self.condition(operand, scope))
            case tree.Connective(word, operands):
                return self._connect(word, check_each(lambda e: self.condition(e, scope), operands))
            case tree.Membership(item, collection, negated):
                terms = self._terms([item, collection], scope)
                found = self._record_origin(relations.member(c, *terms), terms)
                return build.not_(found) if negated else found
            case tree.IsMissing(operand, negated):
                tested = self.term(operand, scope)
                missing = self._record_origin(relations.is_missing(c, tested), [tested])
                return build.not_(missing) if negated else missing
            case tree.Addition(plus_or_minus, operands):
                return arithmetic.add(c, plus_or_minus, self._terms(operands, scope))
            case tree.Arithmetic(sign, left, right):
                return arithmetic.combine(c, sign, *self._terms([left, right], scope))
            case tree.Negation(operand):
                return negate(c, c.quantity(self.term(operand, scope)))
            case tree.Index(sequence, position):
                held = relations.item_at(c, *self._terms([sequence, position], scope))
                return dataclasses.replace(held, span=expr.span)
            case tree.Attribute(row, column):
                whole = self.term(row, scope)
                held = relations.in_each_branch(c, whole, lambda one: self._field(one, column))
                return dataclasses.replace(held, span=expr.span)
            case tree.Call():
                return self._call(expr, scope)
            case tree.Aggregate():
                return self._aggregate(expr, scope)
            case tree.Quantifier(word, head):
                return loop(c, Reduction(word), *self._loop_parts(head, scope))
            case tree.If(condition, then, None):
                return build.implies(
                    *check_each(lambda e: self.condition(e, scope), [condition, then])
                )
            case tree.If(condition, then, otherwise):
                assert otherwise is not None
                test, *branches = self._terms([condition, then, otherwise], scope)
                return relations.branch(c, expr.span, c.condition(test), *branches)

    def _compare(self, signs: Sequence[str], terms: Sequence[Term]) -> Node:
        if len(signs) == 1:
            return self._record_origin(
                relations.compare(self.c, _RELATIONS[signs[0]], *terms), terms
            )
        links = zip(signs, itertools.pairwise(terms), strict=True)
        return self.build.and_(check_each(lambda link: self._compare(link[:1], link[1]), links))

    def _record_origin(self, test: Node, terms: Sequence[Term]) -> Node:
        """Record how the sides of a test were written, so that a failure can quote them."""
        sides = [
            (term.span, term.node if isinstance(term, Typed) else term.text)
            for term in terms
            if isinstance(term, Typed | Word)
        ]
        node = test.operand if isinstance(test, Not) else test
        # `s[i] == v` is a chain that ends in the comparison, and may be merged into another.
        for part in (node, *node.operands[-1:]) if isinstance(node, And) else (node,):
            self.c.origins.sides.setdefault(Origins.key(part), sides)
        return test

    def _name(self, name: tree.Name, scope: Scope) -> Term:
        text, span = name.text, name.span
        if text in scope:
            found = scope[text]
        elif text in self.declarations.nested:
            found = parts.part(self.build, self.declarations.nested[text].shape, None, span)
        elif text in self.declarations.variables and text in self.declarations.names:
            found = Typed(span, self.declarations.variables[text])
        elif text in self.declarations.lets:
            found = self._call_let(self.declarations.lets[text], span, [])
        elif text in self.declarations.tables:
            found = TypeName(span, self.declarations.tables[text].row_type)
        elif isinstance(kind := self.declarations.types.get(text), EnumType | RowType):
            found = TypeName(span, kind)
        elif text in self.declarations.types:
            self.errors.refuse(f"{as_code(text)} is a type, where a value is needed", span)
        elif text in self.declarations.names:
            raise Refused
        elif self.c.other_rows.are_named(text):
            found = self.c.other_rows.whole(span)
        else:
            word = self.bare_words[span] = Word(span, text, True, scope)
            return word
        if not isinstance(found, Typed | Nested):
            return found
        path = path_of(found) if text in scope else found.path
        if isinstance(found, Typed):
            return Typed(span, found.node, text, found.inside, path)
        return dataclasses.replace(found, span=span, path=path)

    def _brace_list(self, span: Span, terms: Sequence[Term]) -> BraceList:
        ranges = {term: self._members(term) for term in terms if isinstance(term, Interval)}
        spelt_out = sum(max(members.stop - members.start, 0) for members in ranges.values())
        checked_size(TERMS_PER_MEMBER * spelt_out)
        self.c.loop_sizes.terms_checked += spelt_out
        items: dict[Hashable, Term] = {}
        for term in terms:
            listed: Sequence[Term] = [term]
            if isinstance(term, Interval):
                listed = [Typed(term.span, self.build.constant(INT, n)) for n in ranges[term]]
            for item in listed:
                key: Hashable = len(items)
                if isinstance(item, Word):
                    key = item.text
                elif isinstance(item, Typed) and isinstance(item.node, Constant):
                    key = (item.node.type in (INT, REAL) or item.node.type, item.node.value)
                items.setdefault(key, item)
        return BraceList(span, tuple(items.values()))

    def _members(self, interval: Interval) -> range:
        ends = [self.c.whole_number(end) for end in (interval.low, interval.high)]
        values = [end.value for end in ends if isinstance(end, Constant) and end.value is not None]
        if len(values) < 2:
            self.errors.refuse(
                "a range within braces needs fixed ends", interval.span, "write it without braces"
            )
        return range(values[0], values[1] + 1)

    def _connect(self, word: str, operands: list[Node]) -> Node:
        if word == "implies":
            return self.build.implies(*operands)
        if word == "iff":
            return self.build.compare(Relation.EQ, *operands)
        return self.build.and_(operands) if word == "and" else self.build.or_(operands)

    def _field(self, whole: Term, name: tree.Name) -> Term:
        if isinstance(whole, Typed) and whole.node.type == DATA_ROW:
            return self.c.other_rows.field(whole, name)
        inside = whole.inside if isinstance(whole, Nested) else None
        path = (*path_of(whole), ".", name.span)
        whole = self.c.as_record(whole)
        if isinstance(whole, Nested) and isinstance(whole.shape, Record):
            field = relations.field_of(self.c, whole, name.text, name.span)
            return dataclasses.replace(field, inside=inside, path=path)
        return Typed(whole.span, self._column(whole, name), path=path)

    def _column(self, row: Term, column: tree.Name) -> Node:
        if isinstance(row, TypeName) and isinstance(row.labels, RowType):
            table_name, name = quote_name(row.labels.name), quote_name(column.text)
            self.errors.refuse(
                f"{as_code(row.labels.name)} is a whole table, and only its rows have columns",
                row.span,
                f"to look a value up, write `exists r in {table_name}: r.{name} == value`",
            )
        node = self.c.to_node(row, self.c.only_enum([row]) if isinstance(row, Word) else None)
        if not isinstance(node.type, RowType):
            function, help = BUILTINS.get(column.text), None
            if function is not None and function.fewest == 1:
                call = f"{column.text}({self.errors.sources.text(row.span)})"
                help = f"{as_code(column.text)} is a function, so write {as_code(call)}"
            self.c.mismatch(row, node, "a row of a table", help)
        table = node.type.table
        field = next((field for field in table.fields if field.name == column.text), None)
        if field is None and self.c.columns_known:
            self.errors.refuse(
                f"{as_code(table.name)} has no column {as_code(column.text)}",
                column.span,
                self.errors.did_you_mean(column.text, [field.name for field in table.fields]),
            )
        if field is None:
            raise Refused
        return self.build.lookup(field.type, node, table.cells.get(field.name, ()))

    def _call(self, call: tree.Call, scope: Scope) -> Node | Term:
        name = self._function_name(call.function)
        arguments = self._terms(call.arguments, scope)
        if name in self.declarations.lets:
            found = self._call_let(self.declarations.lets[name], call.span, arguments)
            return dataclasses.replace(found, span=call.span) if isinstance(found, Typed) else found
        builtin = BUILTINS[name]
        if not builtin.fewest <= len(arguments) <= (builtin.most or len(arguments)):
            self._wrong_count(name, len(arguments), call.span, builtin.usage)
        checked = builtin.check(self.c, *arguments)
        is_test = isinstance(checked, Node) and checked.type == BOOL and name not in _PASS_THROUGH
        return self._record_origin(cast(Node, checked), arguments) if is_test else checked

    def _call_let(self, let: tree.Let, span: Span, arguments: Sequence[Term]) -> Term:
        if len(arguments) != len(let.parameters):
            names = ", ".join(parameter.text for parameter in let.parameters)
            usage = f"{let.name.text}({names})" if names else let.name.text
            self._wrong_count(let.name.text, len(arguments), span, [usage])
        return self._expand(let, arguments)

    def _expand(self, let: tree.Let, arguments: Sequence[Term]) -> Term:
        key = (let.name.text, *map(_identity, arguments))
        if key not in self._expanded:
            self._expanded[key] = None  # It stays so if the body is refused.
            scope = dict(zip((p.text for p in let.parameters), arguments, strict=True))
            self._expanded[key] = self.term(let.body, scope)
        found = self._expanded[key]
        if found is None:
            raise Refused
        return found

    def _aggregate(self, call: tree.Aggregate, scope: Scope) -> Node:
        name = self._function_name(call.function)
        if name in self.declarations.lets or (over := BUILTINS[name].over) is None:
            takers = ", ".join(f"`{other}`" for other, each in BUILTINS.items() if each.over)
            self.errors.refuse(
                f"{as_code(name)} takes no `for`", call.function.span, f"these do: {takers}"
            )
        if (given := 1 + len(call.arguments)) != BUILTINS[name].fewest:
            usage = BUILTINS[name].usage if BUILTINS[name].fewest > 1 else [f"{name}(E for v in C)"]
            self._wrong_count(name, given, call.span, usage)
        return over(
            self.c, *self._loop_parts(call.loop, scope), *self._terms(call.arguments, scope)
        )

    def _loop_parts(self, head: tree.Loop, scope: Scope) -> tuple[Term, str, Visit]:
        try:
            collection = self.term(head.collection, scope)
        except Refused:
            collection = Placeholder(head.collection.span)
        return collection, head.variable.text, self._visit(head, scope)

    def _visit(self, head: tree.Loop, scope: Scope) -> Visit:
        def visit(item: Term) -> tuple[Node | None, Term]:
            inner = {**scope, head.variable.text: item}
            if head.where is None:
                return None, self.term(head.body, inner)
            where, body = self._terms([head.where, head.body], inner)
            return self.c.condition(where), body

        return visit

    def _function_name(self, name: tree.Name) -> str:
        """Refuses a name that is neither a `let` nor a built-in function."""
        if name.text in self.declarations.lets or name.text in BUILTINS:
            return name.text
        functions = [*BUILTINS, *(n for n, let in self.declarations.lets.items() if let.parameters)]
        help = _FOREIGN_FUNCTIONS.get(name.text.lower()) or self.errors.did_you_mean(
            name.text, functions
        )
        self.errors.refuse(f"there is no function {as_code(name.text)}", name.span, help)

    def _wrong_count(self, name: str, given: int, span: Span, usage: Sequence[str]) -> NoReturn:
        arguments = "1 argument" if given == 1 else f"{given or 'no'} arguments"
        forms = " or ".join(f"`{form}`" for form in usage)
        self.errors.refuse(f"{as_code(name)} is given {arguments}", span, f"write {forms}")


def _identity(argument: Term) -> Hashable:
    """Calls with the same arguments share one expansion."""
    if isinstance(argument, Typed):
        return argument.node, argument.inside
    if isinstance(argument, Nested):
        return argument.shape, argument.at, argument.inside
    return None if isinstance(argument, Placeholder) else argument
