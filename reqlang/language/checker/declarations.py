"""Turns the `input`, `output`, `type` and `table` statements into types and variables."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction

from reqlang.language import limits
from reqlang.language.build import Builder
from reqlang.language.error_log import ErrorLog, Refused, check_each
from reqlang.language.program import Variable
from reqlang.language.shapes import Leaf, NestedField, needs_shape, nested_field, shapes_in
from reqlang.language.types import (
    SCALARS,
    TIMESTAMP,
    DecimalType,
    EnumType,
    Field,
    GivenRow,
    Labels,
    Member,
    NumberType,
    RankingType,
    RecordType,
    RowType,
    SeqType,
    SetType,
    Table,
    TextType,
    TimestampType,
    Type,
    depth_and_size,
    is_int,
    is_nested,
    item_of,
)
from reqlang.language.zones import zone_named, zone_names
from reqlang_grammar import MAX_NESTING, Span, as_code, tree
from reqlang_solvers.terms import simplest

# A file may give any other built-in type's name to a `type` of its own, which then wins.
_RESERVED_TYPES = ("bool", "int", "real", "text", "date")
_MOST_PLACES = 18


class Declarations:
    """What each name of a file stands for. If its declaration has an error, it is only in `names`.

    `filled` are the tables of an earlier check of the same file, which are used as they are.
    """

    def __init__(
        self, file: tree.File, build: Builder, errors: ErrorLog, filled: Sequence[Table] = ()
    ) -> None:
        self._filled = {table.name: table for table in filled}
        self._errors = errors
        self.timestamp = _timestamp_type(file, errors)
        self._built_in = {kind.spelling: kind for kind in (*SCALARS, self.timestamp)}
        self._aliases: dict[str, tree.TypeAliasStatement] = {}
        self._resolving: list[str] = []
        self._refused: set[str] = set()
        self._members = 0
        self.names: dict[str, tree.Name] = {}
        self._parts = 0
        self._given: dict[str, GivenRow] = {}
        self.variables: dict[str, Variable] = {}  # Those that hold the parts of `nested` too.
        self.nested: dict[str, NestedField] = {}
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
            if isinstance(statement, tree.Table) and not errors.found:
                self._check_key(self.tables[statement.name.text], statement.columns[0].span)
        for rows in self._given.values():
            if not errors.found:
                self._check_key(rows.table, self.names[rows.name].span)

    def adopt(self, variables: Iterable[Variable]) -> None:
        """Use those of an earlier check of the same file."""
        self.variables = {variable.name: variable for variable in variables}
        owners = (variable.owner for variable in self.variables.values())
        self.nested = {owner.name: owner for owner in owners if isinstance(owner, NestedField)}

    def _name(self, statement: tree.Statement) -> None:
        match statement:
            case tree.Declaration(names=names):
                for name in names:
                    if self._errors.declare(name, self.names) and _is_input_table(statement):
                        table = Table(name.text, None, given=True)
                        self._given[name.text] = GivenRow(name.text, table)
            case tree.TypeAliasStatement(name) if name.text in _RESERVED_TYPES:
                self._errors.report(f"{as_code(name.text)} is a built-in type", name.span)
            case tree.TypeAliasStatement(name) if self._errors.declare(name, self.names):
                self._aliases[name.text] = statement
            case tree.Table(name, path) if self._errors.declare(name, self.names):
                source, _ = self._errors.sources.local(name.span)
                table = Table(name.text, None if path is None else path.text, home=source.name)
                self.tables[name.text] = self._filled.get(name.text, table)
            case tree.Let(name) if self._errors.declare(name, self.names):
                self.lets[name.text] = statement

    def _variables(self, statement: tree.Declaration, build: Builder) -> None:
        written = statement.type
        if isinstance(written, tree.RecordType) and _is_input_table(statement):
            written = replace(written, table=False)
        kind = self._resolve(written, statement.names[0].text)
        listed = isinstance(item_of(kind), Labels | GivenRow)
        if statement.role == "output" and isinstance(kind, SetType) and not listed:
            self._errors.refuse(
                f"only an input can be a {kind.spelling}",
                written.span,
                "list the members, as in `set of {a, b}`, or use `set of row of` a table",
            )
        for name in statement.names:
            if self.names[name.text] is not name:
                continue
            if isinstance(written, tree.EnumType) and isinstance(kind, EnumType):
                kind = kind.renamed(name.text)
            field = Field(name.text, kind, statement.optional)
            if name.text in self._given and isinstance(kind, RecordType):
                self._given[name.text].table.fields += kind.fields
                field = Field(name.text, SeqType(kind, rows=self._given[name.text]))
            if needs_shape(field, statement.role):
                self._nest(field, statement, build)
            else:
                made = build.variable(kind, name.text, statement.role, statement.optional)
                self.variables[name.text] = made

    def _nest(self, field: Field, statement: tree.Declaration, build: Builder) -> None:
        self._parts += depth_and_size(field.type)[1]
        if self._parts > limits.MAX_PARTS:
            self._errors.stop(
                f"nested values are past the limit of {limits.MAX_PARTS:,} parts", statement.span
            )
        nested = nested_field(field, statement.role, build)
        for shape in shapes_in(nested.shape):
            if isinstance(shape.type, RankingType) and (not isinstance(shape, Leaf) or shape.many):
                message = "a ranking cannot be optional, or be inside a sequence"
                self._errors.refuse(message, statement.type.span, "use a `seq` here")
            if (
                statement.role == "output"
                and isinstance(shape.type, SetType)
                and is_int(shape.type.item)
            ):
                message = f"only an input can hold a {shape.type.spelling}"
                self._errors.refuse(message, statement.type.span, "use `set of {0..9}` or a `seq`")
        for variable in nested.variables:
            if variable.name != field.name and variable.name in self.names:
                self._errors.refuse(
                    f"{as_code(variable.name)} is also a part of {as_code(field.name)}",
                    self.names[variable.name].span,
                    "rename one of them",
                )
        self.nested[field.name] = nested
        self.variables |= {variable.name: variable for variable in nested.variables}

    def _columns(self, statement: tree.Table) -> None:
        table = self.tables[statement.name.text]
        if not statement.columns:
            self._errors.refuse("a table needs at least one column", statement.span)
        names: dict[str, tree.Name] = {}
        for column in statement.columns:
            with contextlib.suppress(Refused):
                kind = self._resolve(column.type, column.name.text)
                if isinstance(kind, RankingType):
                    message = "only an input or an output can be a ranking"
                    self._errors.refuse(message, column.type.span, "use a `seq` here")
                if is_nested(kind):
                    self._errors.refuse(
                        f"only an input or an output can be a {kind.spelling}", column.type.span
                    )
                if self._errors.declare(column.name, names) and table.name not in self._filled:
                    table.fields.append(Field(column.name.text, kind, column.optional))

    def _check_key(self, table: Table, span: Span) -> None:
        key = table.fields[0]
        if table.keyed and (key.optional or not key.type.can_be_key or key.type == table.row_type):
            self._errors.report(
                f"{as_code(key.name)} cannot be the key of {as_code(table.name)}",
                span,
                "`row of` knows a row by its first column: "
                "put a required text, int, date, timestamp or enum column first",
            )

    def _resolve(self, written: tree.TypeExpr, owner: str) -> Type:
        kind = self._type(written, owner)
        if depth_and_size(kind)[0] > limits.MAX_LEVELS:
            self._errors.stop(
                f"this type is past the limit of {limits.MAX_LEVELS} levels", written.span
            )
        return kind

    def _type(self, written: tree.TypeExpr, owner: str) -> Type:
        match written:
            case tree.RecordType(table=True):
                self._errors.refuse(
                    "only a required input can be a `table {…}`",
                    written.span,
                    "write `seq of {…}` for a list of records",
                )
            case tree.RecordType(fields):
                names: dict[str, tree.Name] = {}
                own = [field for field in fields if self._errors.declare(field.name, names)]
                return RecordType(tuple(check_each(self._field, own)))
            case tree.RowType(name) if name.text in self._given:
                self._given[name.text].table.keyed = True
                return self._given[name.text]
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
                    self._errors.refuse(
                        f"there is no table {as_code(name.text)}",
                        name.span,
                        self._errors.did_you_mean(name.text, [*self.tables, *self._given]),
                    )
                table = self.tables[name.text]
                table.keyed = True
                self.enums[table.row_type] = None
                return table.row_type
            case tree.RankingType(item, length):
                return self._ranking(self._resolve(item, owner), length, written.span)
            case tree.SetType(item):
                kind = self._resolve(item, owner)
                if not isinstance(kind, Labels | GivenRow | TextType) and not is_int(kind):
                    self._errors.refuse(
                        f"there is no set of {kind.spelling}",
                        written.span,
                        "a set holds an enum's members, a table's rows, text or ints",
                    )
                return SetType(kind)
            case tree.SeqType(item, length, least, most):
                kind = self._resolve(item, owner)
                ends = (length or least, length or most)
                fewest, longest = (None if end is None else self._length(end) for end in ends)
                if longest is not None and (fewest or 0) > longest:
                    self._errors.refuse("this range is empty", written.span)
                if fewest == longest:
                    return SeqType(kind, fewest)
                return SeqType(kind, None, fewest or 0, longest)

    def _field(self, written: tree.FieldDeclaration) -> Field:
        name = written.name.text
        return Field(name, self._resolve(written.type, name), written.optional)

    def _ranking(self, item: Type, length: tree.Number | None, span: Span) -> RankingType:
        if not isinstance(item, Labels | GivenRow):
            help = "a ranking holds an enum's members or a table's rows"
            self._errors.refuse(f"there is no ranking of {item.spelling}", span, help)
        if length is None or not self._length(length):
            self._errors.refuse("a ranking has at least one position", span)
        return RankingType(item, self._length(length))

    def _alias(self, name: tree.Name) -> Type:
        if name.text in self.types:
            return self.types[name.text]
        if name.text not in self._aliases:
            if name.text in self.tables or name.text in self._given:
                help: str | None = f"write `row of {name.text}`"
            else:
                alike = (t.spelling for t in SCALARS if name.text.lower() in t.other_spellings)
                names = [*self._built_in, *self._aliases]
                help = self._errors.did_you_mean(next(alike, name.text), names)
            self._errors.refuse(f"there is no type {as_code(name.text)}", name.span, help)
        if name.text in self._refused:
            raise Refused
        if name.text in self._resolving:
            self._errors.refuse(f"the type {as_code(name.text)} is defined by itself", name.span)
        if len(self._resolving) >= MAX_NESTING:
            self._errors.stop(f"types are past the limit of {MAX_NESTING} levels", name.span)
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
            message = f"{as_code(written.name.text)} takes no number of places"
            self._errors.refuse(message, written.span, "only the built-in `decimal(2)` does")
        if written.places is None or self._whole(written.places) > _MOST_PLACES:
            self._errors.refuse(
                f"a decimal needs its number of places, from 0 to {_MOST_PLACES}",
                written.span,
                "write `decimal(2)` for cents, or `real` for any number",
            )
        return DecimalType(whole=False, digits=self._whole(written.places))

    def _bounded(self, kind: Type, written: tree.NamedType) -> Type:
        if not isinstance(kind, NumberType):
            self._errors.refuse(
                f"only int and real take a range, not {kind.spelling}", written.span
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
            self._errors.refuse("this range is empty", written.span, "put the lower end first")
        return replace(kind, low=low, high=high)

    def _enum_members(self, written: tree.EnumType) -> tuple[Member, ...]:
        members: dict[Member, None] = {}
        for member, span in self._listed_members(written):
            if member in members:
                self._errors.refuse(f"{as_code(str(member))} is listed twice", span)
            if type(member) is not type(next(iter(members), member)):
                self._errors.refuse(
                    "an enum's members are all words or all integers",
                    span,
                    'put quotes round an integer to make it a word, as in `"1"`',
                )
            members[member] = None
        if not members:
            self._errors.refuse("an enum needs at least one member", written.span)
        return tuple(members)

    def _listed_members(self, written: tree.EnumType) -> Iterator[tuple[Member, Span]]:
        for item in written.members:
            match item:
                case tree.Name(text) | tree.String(text):
                    yield text, item.span
                case tree.Number():
                    yield self._whole(item), item.span
                case tree.Range(tree.Number() as low, tree.Number() as high):
                    first, last = self._whole(low), self._whole(high)
                    if first > last:
                        self._errors.refuse("this range is empty", item.span)
                    self._members += last - first + 1
                    if self._members > limits.MAX_TERMS:
                        self._errors.stop(
                            f"enums are past the limit of {limits.MAX_TERMS:,} terms",
                            item.span,
                            f"write `int in {first}..{last}`, which lists nothing",
                        )
                    yield from ((member, item.span) for member in range(first, last + 1))

    def _length(self, number: tree.Number) -> int:
        if not 0 <= self._whole(number) <= limits.MAX_TERMS:
            self._errors.refuse(
                f"a length is from 0 to the limit of {limits.MAX_TERMS:,} terms", number.span
            )
        return self._whole(number)

    def _whole(self, number: tree.Number) -> int:
        if number.value.denominator != 1:
            self._errors.refuse(
                f"{self._errors.quote(number.span)} is not a whole number", number.span
            )
        return number.value.numerator


def _timestamp_type(file: tree.File, errors: ErrorLog) -> TimestampType:
    """That of the file's zone."""
    names = [statement.name for statement in file.statements if isinstance(statement, tree.Zone)]
    if not names:
        return TIMESTAMP
    first = names[0]
    for other in names:
        if other.text != first.text:
            message = f"the zone is {as_code(first.text)} already"
            where = errors.where(first.span, other.span)
            help: str | None = f"rules have one zone, so remove this or the one on {where}"
            errors.report(message, other.span, help)
    try:
        return TimestampType(zone_named(first.text))
    except KeyError:
        known, city = sorted(zone_names()), first.text.lower().replace(" ", "_")
        meant = next((name for name in known if name.lower().endswith(f"/{city}")), first.text)
        help = errors.did_you_mean(meant, known) or 'write its IANA name, such as "Europe/Paris"'
        errors.report(f"there is no time zone {as_code(first.text)}", first.span, help)
        return TIMESTAMP


def _is_input_table(statement: tree.Declaration) -> bool:
    table = isinstance(statement.type, tree.RecordType) and statement.type.table
    return table and statement.role == "input" and not statement.optional
