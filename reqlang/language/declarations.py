"""Turns the `input`, `output`, `type` and `table` statements into types and variables."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from reqlang.language import limits
from reqlang.language.build import Builder
from reqlang.language.problems import Problems, Refused, quoted
from reqlang.language.program import Variable
from reqlang.language.types import (
    SCALARS,
    DecimalType,
    EnumType,
    Field,
    Labels,
    Member,
    NumberType,
    RankingType,
    RowType,
    SeqType,
    SetType,
    Table,
    TextType,
    Type,
    describe,
    is_int,
)
from reqlang_grammar import MAX_NESTING, Span, tree
from reqlang_solvers.terms import simplest

# A file may give any other built-in type's name to a `type` of its own, which then wins.
_RESERVED = ("bool", "int", "real", "text", "date")
_MOST_PLACES = 18


class Declarations:
    """Every name of a file. One whose declaration is in error is in `names` and nowhere else.

    `filled` are the tables of an earlier check of the same file, which are used as they are.
    """

    def __init__(
        self, file: tree.File, build: Builder, problems: Problems, filled: Sequence[Table] = ()
    ) -> None:
        self._filled = {table.name: table for table in filled}
        self._problems = problems
        self._built_in = {kind.spelling: kind for kind in SCALARS}
        self._aliases: dict[str, tree.TypeAliasStatement] = {}
        self._resolving: list[str] = []
        self._refused: set[str] = set()
        self._members = 0
        self.names: dict[str, tree.Name] = {}
        self.variables: dict[str, Variable] = {}
        self.types: dict[str, Type] = {}
        self.tables: dict[str, Table] = {}
        self.lets: dict[str, tree.Let] = {}
        self.enums: dict[EnumType | RowType, None] = {}

        for statement in file.statements:
            self._name(statement)
        for statement in file.statements:
            with contextlib.suppress(Refused):
                match statement:
                    case tree.TypeAliasStatement(name) if name.text in self._aliases:
                        self._alias(name)
                    case tree.Table(name) if self.names[name.text] is name:
                        self._columns(statement)
                    case tree.Declaration():
                        self._variables(statement, build)
        for statement in file.statements:
            if isinstance(statement, tree.Table) and not problems.found:
                self._check_key(statement)

    def _name(self, statement: tree.Statement) -> None:
        match statement:
            case tree.Declaration(names=names):
                for name in names:
                    claim(name, self.names, self._problems)
            case tree.TypeAliasStatement(name) if name.text in _RESERVED:
                self._problems.report(f"{quoted(name.text)} is a built-in type", name.span)
            case tree.TypeAliasStatement(name) if claim(name, self.names, self._problems):
                self._aliases[name.text] = statement
            case tree.Table(name, path) if claim(name, self.names, self._problems):
                table = Table(name.text, None if path is None else path.text)
                self.tables[name.text] = self._filled.get(name.text, table)
            case tree.Let(name) if claim(name, self.names, self._problems):
                self.lets[name.text] = statement

    def _variables(self, statement: tree.Declaration, build: Builder) -> None:
        kind = self._resolve(statement.type, statement.names[0].text)
        if statement.role == "output":
            if statement.optional:
                self._problems.refuse(
                    "an output cannot be optional",
                    statement.span,
                    "give it a member that stands for no answer, such as `none`",
                )
            if isinstance(kind, SetType) and not isinstance(kind.item, Labels):
                self._problems.refuse(
                    f"only an input can be a {describe(kind)}",
                    statement.type.span,
                    "list the members, as in `set of {a, b}`, or use `set of row of` a table",
                )
        for name in statement.names:
            if self.names[name.text] is name:
                if isinstance(statement.type, tree.EnumType) and isinstance(kind, EnumType):
                    kind = kind.renamed(name.text)
                self.variables[name.text] = build.variable(
                    kind, name.text, statement.role, statement.optional
                )

    def _columns(self, statement: tree.Table) -> None:
        table = self.tables[statement.name.text]
        if not statement.columns:
            self._problems.refuse("a table needs at least one column", statement.span)
        names: dict[str, tree.Name] = {}
        for column in statement.columns:
            with contextlib.suppress(Refused):
                kind = self._resolve(column.type, column.name.text)
                if isinstance(kind, RankingType):
                    message = "only an input or an output can be a ranking"
                    self._problems.refuse(message, column.type.span, "use a `seq` here")
                if claim(column.name, names, self._problems) and table.name not in self._filled:
                    table.fields.append(Field(column.name.text, kind, column.optional))

    def _check_key(self, statement: tree.Table) -> None:
        table = self.tables[statement.name.text]
        key = table.fields[0]
        if table.keyed and (key.optional or not key.type.can_be_key or key.type == table.row_type):
            self._problems.report(
                f"{quoted(key.name)} cannot be the key of {quoted(table.name)}",
                statement.columns[0].span,
                "`row of` knows a row by its first column: "
                "put a required text, int, date or enum column first",
            )

    def _resolve(self, written: tree.TypeExpr, owner: str) -> Type:
        match written:
            case tree.NamedType(name, low, high):
                built_in = None if name.text in self._aliases else self._built_in.get(name.text)
                is_decimal = name.text == "decimal" and name.text not in self._aliases
                if is_decimal or written.places:
                    built_in = self._decimal(written, is_decimal)
                kind = built_in or self._alias(name)
                return kind if low is None and high is None else self._bounded(kind, written)
            case tree.EnumType():
                enum = EnumType(self._enum_members(written), owner)
                self.enums[enum] = None
                return enum
            case tree.RowType(name):
                if name.text not in self.tables:
                    self._problems.refuse(
                        f"there is no table {quoted(name.text)}",
                        name.span,
                        self._problems.did_you_mean(name.text, self.tables),
                    )
                table = self.tables[name.text]
                table.keyed = True
                self.enums[table.row_type] = None
                return table.row_type
            case tree.RankingType(item, length):
                return self._ranking(self._resolve(item, owner), length, written.span)
            case tree.SetType(item):
                kind = self._resolve(item, owner)
                if not isinstance(kind, Labels | TextType) and not is_int(kind):
                    self._problems.refuse(
                        f"there is no set of {describe(kind)}",
                        written.span,
                        "a set holds an enum's members, a table's rows, text or ints",
                    )
                return SetType(kind)
            case tree.SeqType(item, length):
                kind = self._resolve(item, owner)
                if isinstance(kind, SetType | SeqType):
                    self._problems.refuse(
                        f"a sequence holds single values, not a {describe(kind)}", item.span
                    )
                return SeqType(kind, None if length is None else self._length(length))

    def _ranking(self, item: Type, length: tree.Number | None, span: Span) -> RankingType:
        if not isinstance(item, Labels):
            help = "a ranking holds an enum's members or a table's rows"
            self._problems.refuse(f"there is no ranking of {describe(item)}", span, help)
        if length is None or not self._length(length):
            self._problems.refuse("a ranking has at least one position", span)
        return RankingType(item, self._length(length))

    def _alias(self, name: tree.Name) -> Type:
        if name.text in self.types:
            return self.types[name.text]
        if name.text not in self._aliases:
            if name.text in self.tables:
                help: str | None = f"write `row of {name.text}`"
            else:
                alike = (t.spelling for t in SCALARS if name.text.lower() in t.other_spellings)
                names = [*self._built_in, *self._aliases]
                help = self._problems.did_you_mean(next(alike, name.text), names)
            self._problems.refuse(f"there is no type {quoted(name.text)}", name.span, help)
        if name.text in self._refused:
            raise Refused
        if name.text in self._resolving:
            self._problems.refuse(f"the type {quoted(name.text)} is defined by itself", name.span)
        if len(self._resolving) >= MAX_NESTING:
            self._problems.stop(f"types are past the limit of {MAX_NESTING} levels", name.span)
        self._resolving.append(name.text)
        try:
            kind = self.types[name.text] = self._resolve(self._aliases[name.text].type, name.text)
        except Refused:
            self._refused.add(name.text)
            raise
        finally:
            self._resolving.pop()
        return kind

    def _decimal(self, written: tree.NamedType, is_decimal: bool) -> Type:
        if not is_decimal:
            message = f"{quoted(written.name.text)} takes no number of places"
            self._problems.refuse(message, written.span, "only the built-in `decimal(2)` does")
        if written.places is None or self._whole(written.places) > _MOST_PLACES:
            self._problems.refuse(
                f"a decimal needs its number of places, from 0 to {_MOST_PLACES}",
                written.span,
                "write `decimal(2)` for cents, or `real` for any number",
            )
        return DecimalType(whole=False, digits=self._whole(written.places))

    def _bounded(self, kind: Type, written: tree.NamedType) -> Type:
        if not isinstance(kind, NumberType):
            self._problems.refuse(
                f"only int and real take a range, not {describe(kind)}", written.span
            )
        read = self._whole if kind.whole else lambda end: end.value
        lows = [read(written.low)] if written.low else []
        highs = [read(written.high)] if written.high else []
        low = max(lows + ([] if kind.low is None else [kind.low]), default=None)
        high = min(highs + ([] if kind.high is None else [kind.high]), default=None)
        if kind.places is not None:
            low = low and simplest(Fraction(math.ceil(low * kind.scale), kind.scale))
            high = high and simplest(Fraction(math.floor(high * kind.scale), kind.scale))
        if low is not None and high is not None and low > high:
            self._problems.refuse("this range is empty", written.span, "put the lower end first")
        return replace(kind, low=low, high=high)

    def _enum_members(self, written: tree.EnumType) -> tuple[Member, ...]:
        members: dict[Member, None] = {}
        for member, span in self._spell_out(written):
            if member in members:
                self._problems.refuse(f"{quoted(str(member))} is listed twice", span)
            if type(member) is not type(next(iter(members), member)):
                self._problems.refuse(
                    "an enum's members are all words or all integers",
                    span,
                    'put quotes round an integer to make it a word, as in `"1"`',
                )
            members[member] = None
        if not members:
            self._problems.refuse("an enum needs at least one member", written.span)
        return tuple(members)

    def _spell_out(self, written: tree.EnumType) -> Iterator[tuple[Member, Span]]:
        for item in written.members:
            match item:
                case tree.Name(text) | tree.String(text):
                    yield text, item.span
                case tree.Number():
                    yield self._whole(item), item.span
                case tree.Range(tree.Number() as low, tree.Number() as high):
                    first, last = self._whole(low), self._whole(high)
                    if first > last:
                        self._problems.refuse("this range is empty", item.span)
                    self._members += last - first + 1
                    if self._members > limits.MAX_TERMS:
                        self._problems.stop(
                            f"enums are past the limit of {limits.MAX_TERMS:,} terms",
                            item.span,
                            f"write `int in {first}..{last}`, which lists nothing",
                        )
                    yield from ((member, item.span) for member in range(first, last + 1))

    def _length(self, number: tree.Number) -> int:
        if not 0 <= self._whole(number) <= limits.MAX_TERMS:
            self._problems.refuse(
                f"a length is from 0 to the limit of {limits.MAX_TERMS:,} terms", number.span
            )
        return self._whole(number)

    def _whole(self, number: tree.Number) -> int:
        if number.value.denominator != 1:
            self._problems.refuse(
                f"{self._problems.quote(number.span)} is not a whole number", number.span
            )
        return number.value.numerator


def claim(name: tree.Name, taken: dict[str, tree.Name], problems: Problems) -> bool:
    """Add a name to those taken, or report that it is there already."""
    first = taken.setdefault(name.text, name)
    if first is not name:
        line, _ = problems.source.position(first.span.start)
        problems.report(
            f"{quoted(name.text)} is declared twice", name.span, f"the first is on line {line}"
        )
    return first is name
