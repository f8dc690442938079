"""What each name in a tree of files refers to.

The checker expands `let`s, needs a whole file, and keeps no names. This reads any statements, and
follows types only as far as fields and members need.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, TypeAlias

from reqlang.lsp.documents import Document
from reqlang_grammar import Span, children, tree

Kind: TypeAlias = Literal[
    "variable", "type", "table", "let", "rule", "example", "field", "member", "local"
]
Role: TypeAlias = Literal["declaration", "value", "function", "type", "field", "other"]
Written: TypeAlias = tree.TypeExpr | None  # None where the type is not known.
Names: TypeAlias = Mapping[str, "Symbol"]

_SAME_TYPE = ("default", "previous")  # They give the type of their first argument.


class Definition(NamedTuple):
    document: Document
    name: tree.Name
    node: tree.Located  # The statement or the field. For a member, its enum.


@dataclass(eq=False)
class Symbol:
    """A declared thing, which any number of `Use`s refer to."""

    kind: Kind
    definitions: list[Definition]  # The first, and then each override.
    type: Written = None

    @property
    def place(self) -> tuple[str, Span]:
        """The same in every tree that holds the file."""
        document, name, _ = self.definitions[0]
        return document.uri, name.span


@dataclass(eq=False)
class Use:
    """A name where it is written, declarations too."""

    document: Document
    name: tree.Name
    role: Role
    choices: Names  # All that could stand here.
    # A field of a parameter can be another one in each call.
    symbols: list[Symbol] = field(default_factory=list)


class Symbols:
    """Every use of a name in these documents, of which each comes after those that it includes."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.uses: dict[int, Use] = {}
        self._document = documents[-1]
        self._names: dict[str, Symbol] = {}
        self._rules: dict[str, Symbol] = {}
        self._examples: dict[str, Symbol] = {}
        self._members: dict[str, Symbol] = {}
        self._parts: dict[int, dict[str, Symbol]] = {}  # A record's fields, or an enum's members.
        self._calls: dict[tuple[int, ...], Written] = {}
        self._records: dict[int, tree.RecordType] = {}

        statements = [(document, each) for document in documents for each in document.statements]
        for self._document, statement in sorted(statements, key=lambda s: _overrides(s[1])):
            self._declare(statement)
        self._types = self._only("type")
        self._lets = self._only("let")
        self._variables = self._only("variable")
        self._tables = self._only("table") | {
            name: symbol
            for name, symbol in self._variables.items()
            if isinstance(symbol.type, tree.RecordType) and symbol.type.table
        }
        self._rows = tree.RecordType((), table=True)
        self._parts[id(self._rows)] = self._variables
        for self._document, statement in statements:
            self._statement(statement)

    def at(self, document: Document, offset: int) -> Use | None:
        for use in self.uses.values():
            if use.document is document and use.name.span.start <= offset <= use.name.span.end:
                return use
        return None

    def _only(self, kind: Kind) -> dict[str, Symbol]:
        return {name: symbol for name, symbol in self._names.items() if symbol.kind == kind}

    def _use(self, name: tree.Name, role: Role, choices: Names) -> Symbol | None:
        use = self.uses.setdefault(id(name), Use(self._document, name, role, choices))
        if choices:
            use.choices = choices
        symbol = choices.get(name.text)
        if symbol is not None:
            others = (each for each in use.symbols if each.place != symbol.place)
            use.symbols = [symbol, *others]
        return symbol

    def _define(
        self,
        names: dict[str, Symbol],
        kind: Kind,
        name: tree.Name,
        node: tree.Located,
        written: Written = None,
    ) -> None:
        definition = Definition(self._document, name, node)
        if _overrides(node):
            included = {
                text: symbol
                for text, symbol in names.items()
                if symbol.kind == kind and symbol.definitions[0].document is not self._document
            }
            if symbol := self._use(name, "other", included):
                symbol.definitions.append(definition)
        else:
            names.setdefault(name.text, Symbol(kind, [definition], written))
            self._use(name, "declaration", names)

    def _declare(self, statement: tree.Statement) -> None:
        match statement:
            case tree.Declaration(_, names, written):
                for name in names:
                    self._define(self._names, "variable", name, statement, written)
                self._declare_parts(written)
            case tree.TypeAliasStatement(name, written):
                self._define(self._names, "type", name, statement, written)
                self._declare_parts(written)
            case tree.Table(name, _, columns):
                rows = tree.RecordType(columns, table=True)
                self._records[id(statement)] = rows
                self._define(self._names, "table", name, statement, rows)
                self._declare_parts(rows)
            case tree.Let(name):
                self._define(self._names, "let", name, statement)
            case tree.Rule(_, name):
                self._define(self._rules, "rule", name, statement)
            case tree.Example(name):
                self._define(self._examples, "example", name, statement)

    def _declare_parts(self, written: tree.TypeExpr) -> None:
        parts: dict[str, Symbol] = self._parts.setdefault(id(written), {})
        match written:
            case tree.SetType(item) | tree.SeqType(item):
                self._declare_parts(item)
            case tree.RecordType(fields):
                for each in fields:
                    self._define(parts, "field", each.name, each, each.type)
                    self._declare_parts(each.type)
            case tree.EnumType(members):
                for member in members:
                    if isinstance(member, tree.String):
                        member = tree.Name(member.text, span=member.span)
                    if isinstance(member, tree.Name):
                        self._define(parts, "member", member, written)
                self._members.update({t: s for t, s in parts.items() if t not in self._members})

    def _statement(self, statement: tree.Statement) -> None:
        match statement:
            case tree.Declaration(type=written) | tree.TypeAliasStatement(type=written):
                self._type(written)
            case tree.Table():
                self._type(self._records[id(statement)])
            case tree.Let(parameters=parameters):
                self._expand(self._document, statement, [None] * len(parameters))
            case tree.Rule():
                self._all(statement.expressions, {})
            case tree.Repair(paths, _, weight, position):
                for path in paths:
                    self._path(path)
                scope: dict[str, Symbol] = {}
                if position is not None:
                    self._define(scope, "local", position, statement)
                self._all([weight], scope)
            case tree.Example(_, base, values, word, expected):
                if base is not None:
                    self._use(base, "other", self._examples)
                self._value(values, self._rows)
                for value in expected:
                    if word == "breaks" and isinstance(value, tree.Name):
                        self._use(value, "other", self._rules)
                    else:
                        self._value(value, next((s.type for s in self._outputs().values()), None))

    def _outputs(self) -> Names:
        return {
            name: symbol
            for name, symbol in self._variables.items()
            if isinstance(node := symbol.definitions[0].node, tree.Declaration)
            and node.role == "output"
        }

    def _type(self, written: tree.TypeExpr) -> None:
        match written:
            case tree.NamedType(name):
                self._use(name, "type", self._types)
            case tree.RowType(name):
                self._use(name, "other", self._tables)
            case tree.SetType(item) | tree.SeqType(item):
                self._type(item)
            case tree.RecordType(fields):
                for each in fields:
                    self._type(each.type)

    def _path(self, path: tree.Expr) -> Written:
        if isinstance(path, tree.Attribute):
            return self._field(path.column, self._innermost(self._path(path.row)))
        assert isinstance(path, tree.Name)
        return _type_of(self._use(path, "other", self._outputs()))

    def _value(self, value: tree.Value, written: Written) -> None:
        match value:
            case tree.Name():
                self._use(value, "other", self._members_of(written))
            case tree.ListValue(items):
                for item in items:
                    self._value(item, written)
            case tree.RecordValue(fields):
                for each in fields:
                    self._value(each.value, self._field(each.name, self._innermost(written)))

    def _field(self, name: tree.Name, whole: Written) -> Written:
        record = self._unaliased(whole)
        fields = self._parts[id(record)] if isinstance(record, tree.RecordType) else {}
        return _type_of(self._use(name, "field", fields))

    def _all(self, exprs: Iterable[tree.Expr | None], scope: Names) -> list[Written]:
        return [self._expression(expr, scope) for expr in exprs if expr is not None]

    def _expression(self, expr: tree.Expr, scope: Names, expected: Written = None) -> Written:
        match expr:
            case tree.Name():
                members = self._members_of(expected) or self._members
                symbol = self._use(expr, "value", _chain(scope, self._names, members))
                if symbol is None and expr.text == "rows":
                    return self._rows
                return self._call(symbol, [])
            case tree.Attribute(row, column):
                return self._field(column, self._expression(row, scope))
            case tree.Index(sequence, position):
                return self._item(self._all([sequence, position], scope)[0])
            case tree.Call(function, arguments):
                types = self._all(arguments, scope)
                symbol = self._use(function, "function", self._lets)
                if symbol is None and function.text in _SAME_TYPE:
                    return next(iter(types), None)
                return self._call(symbol, types)
            case tree.Aggregate(function, loop, arguments):
                self._use(function, "function", self._lets)
                self._loop(loop, scope)
                self._all(arguments, scope)
            case tree.Quantifier(_, loop):
                self._loop(loop, scope)
            case tree.Comparison() | tree.Membership():
                left, *rest = children(expr)
                met = self._expression(left, scope)
                for right in rest:
                    self._expression(right, scope, met)
            case tree.Braces(items):
                return (
                    tree.SetType(item) if (item := self._either(items, scope, expected)) else None
                )
            case tree.If(condition, then, otherwise):
                self._expression(condition, scope)
                return self._either(filter(None, [then, otherwise]), scope, expected)
            case _:
                self._all(children(expr), scope)
        return None

    def _either(self, exprs: Iterable[tree.Expr], scope: Names, expected: Written) -> Written:
        """The type that all of them have."""
        types = [self._unaliased(self._expression(expr, scope, expected)) for expr in exprs]
        return types[0] if len(set(map(id, types))) == 1 else None

    def _loop(self, loop: tree.Loop, scope: Names) -> None:
        item = self._item(self._expression(loop.collection, scope))
        own: dict[str, Symbol] = {}
        self._define(own, "local", loop.variable, loop, item)
        self._all([loop.where, loop.body], {**scope, **own})

    def _call(self, symbol: Symbol | None, arguments: Sequence[Written]) -> Written:
        if symbol is None or symbol.kind != "let":
            return _type_of(symbol)
        # Those that were overridden are still written, so their fields are followed too.
        return [
            self._expand(document, let, arguments)
            for document, _, let in symbol.definitions
            if isinstance(let, tree.Let)
        ][-1]

    def _expand(self, document: Document, let: tree.Let, arguments: Sequence[Written]) -> Written:
        key = (id(let), *(id(self._innermost(each)) for each in arguments))
        if key not in self._calls and len(arguments) == len(let.parameters):
            self._calls[key] = None  # A `let` may be written in terms of itself.
            caller, self._document = self._document, document
            scope: dict[str, Symbol] = {}
            for parameter, written in zip(let.parameters, arguments, strict=True):
                self._define(scope, "local", parameter, parameter, written)
            self._calls[key] = self._expression(let.body, scope)
            self._document = caller
        return self._calls.get(key)

    def _unaliased(self, written: Written) -> Written:
        for _ in range(len(self._types) + 1):  # Aliases may form a cycle.
            if isinstance(written, tree.NamedType) and written.name.text in self._types:
                written = self._types[written.name.text].type
        if isinstance(written, tree.RowType):
            return _type_of(self._tables.get(written.table.text))
        return written

    def _item(self, collection: Written) -> Written:
        """A table stands for its rows too, and an enum for its members."""
        written = self._unaliased(collection)
        return written.item if isinstance(written, tree.SetType | tree.SeqType) else collection

    def _innermost(self, written: Written) -> Written:
        seen = set()
        while id(written) not in seen:
            seen.add(id(written))
            written = self._item(written)
        return self._unaliased(written)

    def _members_of(self, written: Written) -> Names:
        enum = self._innermost(written)
        return self._parts[id(enum)] if isinstance(enum, tree.EnumType) else {}

    def alias_in(self, written: Written) -> Symbol | None:
        """The `type` that this names, or that its items have."""
        while isinstance(written, tree.SetType | tree.SeqType):
            written = written.item
        return self._types.get(written.name.text) if isinstance(written, tree.NamedType) else None


def _overrides(node: tree.Located) -> bool:
    return isinstance(node, tree.Let | tree.Rule) and node.override


def _type_of(symbol: Symbol | None) -> Written:
    return None if symbol is None else symbol.type


def _chain(*names: Names) -> Names:
    return ChainMap(*names)  # type: ignore[arg-type]  # Nothing writes to it.
