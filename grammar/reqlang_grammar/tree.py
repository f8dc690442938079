"""The syntax tree of a rule file. Spans stay out of equality, so layout never matters."""

from __future__ import annotations

import datetime
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import IntEnum, auto
from fractions import Fraction
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeAlias


class Span(NamedTuple):
    """Character offsets into a `Source`, or a program's `Sources`. The end is excluded."""

    start: int
    end: int


NOWHERE = Span(0, 0)


@dataclass(frozen=True, slots=True)
class Located:
    """Any node of the tree."""

    span: Span = field(default=NOWHERE, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Name(Located):
    """A word, in NFC and without its backticks."""

    text: str


@dataclass(frozen=True, slots=True)
class String(Located):
    """Quoted text, unescaped and in NFC."""

    text: str
    raw: bool = field(default=False, compare=False)  # Written `r"…"`.


@dataclass(frozen=True, slots=True)
class Template(Located):
    """`f"…"`. Each of `fields` stands between two of `texts`."""

    texts: tuple[str, ...]
    fields: tuple[Expr, ...]
    written: str = field(compare=False)  # With its quotes.


@dataclass(frozen=True, slots=True)
class Number(Located):
    """An `int` when written as digits alone. It is negative only in a type or an example."""

    value: int | Fraction


@dataclass(frozen=True, slots=True)
class Date(Located):
    value: datetime.date


@dataclass(frozen=True, slots=True)
class Timestamp(Located):
    """One without an offset is in the file's zone."""

    value: datetime.datetime


@dataclass(frozen=True, slots=True)
class Boolean(Located):
    value: bool


@dataclass(frozen=True, slots=True)
class Range(Located):
    """`low..high`, both ends included."""

    low: Expr
    high: Expr


@dataclass(frozen=True, slots=True)
class Braces(Located):
    """`{a, b}`, which may be empty and may hold ranges."""

    items: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Not(Located):
    operand: Expr


@dataclass(frozen=True, slots=True)
class Connective(Located):
    """`and` and `or` are flat chains; `implies` and `iff` have two operands."""

    word: Literal["and", "or", "implies", "iff"]
    operands: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Comparison(Located):
    """`a < b <= c`, with one sign fewer than operands."""

    signs: tuple[Literal["==", "!=", "<", "<=", ">", ">="], ...]
    operands: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Membership(Located):
    item: Expr
    collection: Expr
    negated: bool


@dataclass(frozen=True, slots=True)
class IsMissing(Located):
    operand: Expr
    negated: bool


@dataclass(frozen=True, slots=True)
class Addition(Located):
    """A flat chain `a + b - c`, with one sign fewer than operands."""

    signs: tuple[Literal["+", "-"], ...]
    operands: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Arithmetic(Located):
    sign: Literal["*", "/", "//", "%", "**"]
    left: Expr
    right: Expr


@dataclass(frozen=True, slots=True)
class Negation(Located):
    operand: Expr


@dataclass(frozen=True, slots=True)
class Index(Located):
    sequence: Expr
    position: Expr


@dataclass(frozen=True, slots=True)
class Attribute(Located):
    row: Expr
    column: Name


@dataclass(frozen=True, slots=True)
class Call(Located):
    function: Name
    arguments: tuple[Expr, ...]


@dataclass(frozen=True, slots=True)
class Loop(Located):
    """`variable in collection where condition`, with the body that it governs."""

    variable: Name
    collection: Expr
    where: Expr | None
    body: Expr


@dataclass(frozen=True, slots=True)
class Aggregate(Located):
    """`function(body for variable in collection where condition, arguments)`."""

    function: Name
    loop: Loop
    arguments: tuple[Expr, ...] = ()


@dataclass(frozen=True, slots=True)
class Quantifier(Located):
    word: Literal["forall", "exists"]
    loop: Loop


@dataclass(frozen=True, slots=True)
class If(Located):
    condition: Expr
    then: Expr
    otherwise: Expr | None


Expr: TypeAlias = (
    Name
    | String
    | Number
    | Date
    | Timestamp
    | Boolean
    | Range
    | Braces
    | Not
    | Connective
    | Comparison
    | Membership
    | IsMissing
    | Addition
    | Arithmetic
    | Negation
    | Index
    | Attribute
    | Call
    | Aggregate
    | Quantifier
    | If
)


@dataclass(frozen=True, slots=True)
class NamedType(Located):
    """`bool`, `int`, `real`, `text`, `date` or a declared name, with any `in low..high`."""

    name: Name
    low: Number | None = None
    high: Number | None = None
    places: Number | None = None  # As in `decimal(2)`.


@dataclass(frozen=True, slots=True)
class EnumType(Located):
    """The ends of a range here are `Number`s."""

    members: tuple[Name | String | Number | Range, ...]


@dataclass(frozen=True, slots=True)
class RowType(Located):
    table: Name


@dataclass(frozen=True, slots=True)
class SetType(Located):
    item: TypeExpr


@dataclass(frozen=True, slots=True)
class SeqType(Located):
    """`seq[length]`, or else `seq[least..most]`."""

    item: TypeExpr
    length: Number | None
    least: Number | None = None
    most: Number | None = None


@dataclass(frozen=True, slots=True)
class RankingType(SeqType):
    """It always has a length."""


@dataclass(frozen=True, slots=True)
class RecordType(Located):
    """`{name: type, …}`. With `table` before it, it is the rows of a table."""

    fields: tuple[FieldDeclaration, ...]
    table: bool = False


TypeExpr: TypeAlias = NamedType | EnumType | RowType | SetType | SeqType | RecordType


@dataclass(frozen=True, slots=True)
class Declaration(Located):
    role: Literal["input", "output"]
    names: tuple[Name, ...]
    type: TypeExpr
    optional: bool


@dataclass(frozen=True, slots=True)
class TypeAliasStatement(Located):
    name: Name
    type: TypeExpr


@dataclass(frozen=True, slots=True)
class FieldDeclaration(Located):
    """A column of a table, or a field of a record type."""

    name: Name
    type: TypeExpr
    optional: bool


@dataclass(frozen=True, slots=True)
class Table(Located):
    name: Name
    path: String | None
    columns: tuple[FieldDeclaration, ...]


@dataclass(frozen=True, slots=True)
class Let(Located):
    name: Name
    parameters: tuple[Name, ...]
    body: Expr
    override: bool = False


@dataclass(frozen=True, slots=True)
class Tolerance(Located):
    """`tolerate 5`, or `tolerate 2%`."""

    amount: Number
    percent: bool


@dataclass(frozen=True, slots=True)
class Rule(Located):
    word: Literal["rule", "warn", "assume"]
    name: Name
    message: String | Template | None
    condition: Expr
    tolerance: Tolerance | None = None
    dataset: bool = False
    override: bool = False

    @property
    def expressions(self) -> tuple[Expr, ...]:
        """The condition, and those in the message."""
        fields = self.message.fields if isinstance(self.message, Template) else ()
        return (self.condition, *fields)


Measure: TypeAlias = Literal["absolute", "squared", "changed"]


@dataclass(frozen=True, slots=True)
class Repair(Located):
    paths: tuple[Name | Attribute, ...]
    measure: Measure | None
    weight: Expr | None
    position: Name | None


@dataclass(frozen=True, slots=True)
class Zone(Located):
    name: String


@dataclass(frozen=True, slots=True)
class Include(Located):
    path: String


@dataclass(frozen=True, slots=True)
class MissingValue(Located):
    pass


@dataclass(frozen=True, slots=True)
class ListValue(Located):
    items: tuple[Value, ...]


@dataclass(frozen=True, slots=True)
class FieldValue(Located):
    name: Name
    value: Value


@dataclass(frozen=True, slots=True)
class RecordValue(Located):
    fields: tuple[FieldValue, ...]


# What an example holds. A `Call` is a duration, such as `hours(3)`.
Value: TypeAlias = (
    Name
    | String
    | Number
    | Date
    | Timestamp
    | Boolean
    | Call
    | MissingValue
    | ListValue
    | RecordValue
)


@dataclass(frozen=True, slots=True)
class Example(Located):
    """`expected` are the rules after `breaks`, or the labels after `allows`."""

    name: Name
    base: Name | None
    values: RecordValue
    word: Literal["passes", "breaks", "allows"]
    expected: tuple[Value, ...]


Statement: TypeAlias = (
    Declaration | TypeAliasStatement | Table | Let | Rule | Repair | Zone | Include | Example
)


@dataclass(frozen=True, slots=True)
class File(Located):
    statements: tuple[Statement, ...]


def children(node: Expr) -> tuple[Expr, ...]:
    """The expressions directly inside one. A loop gives its collection, filter and body.

    The names of functions, columns and loop variables are not expressions.
    """
    return _CHILDREN[type(node)](node)


_CHILDREN: dict[type, Callable[[Any], tuple[Expr, ...]]] = {
    **dict.fromkeys([Name, String, Number, Date, Timestamp, Boolean], lambda node: ()),
    **dict.fromkeys([Connective, Comparison, Addition], attrgetter("operands")),
    **dict.fromkeys([Not, Negation, IsMissing], lambda node: (node.operand,)),
    Quantifier: lambda node: _present(node.loop.collection, node.loop.where, node.loop.body),
    Aggregate: lambda node: (*_CHILDREN[Quantifier](node), *node.arguments),
    Call: attrgetter("arguments"),
    Braces: attrgetter("items"),
    Attribute: lambda node: (node.row,),
    Range: attrgetter("low", "high"),
    Membership: attrgetter("item", "collection"),
    Arithmetic: attrgetter("left", "right"),
    Index: attrgetter("sequence", "position"),
    If: lambda node: _present(node.condition, node.then, node.otherwise),
}


def _present(*parts: Expr | None) -> tuple[Expr, ...]:
    return tuple(part for part in parts if part is not None)


class Precedence(IntEnum):
    """How tightly each form of expression binds, from the loosest, as in req.lark."""

    OPEN = auto()  # `if` and the quantifiers, which reach as far right as they can.
    IFF = auto()
    IMPLIES = auto()
    OR = auto()
    AND = auto()
    NOT = auto()
    COMPARISON = auto()
    RANGE = auto()
    ADDITION = auto()
    PRODUCT = auto()
    NEGATION = auto()
    POWER = auto()
    SUFFIX = auto()
    ATOM = auto()


_BY_FORM: dict[type, Precedence] = {
    If: Precedence.OPEN,
    Quantifier: Precedence.OPEN,
    Not: Precedence.NOT,
    Comparison: Precedence.COMPARISON,
    Membership: Precedence.COMPARISON,
    IsMissing: Precedence.COMPARISON,
    Range: Precedence.RANGE,
    Addition: Precedence.ADDITION,
    Negation: Precedence.NEGATION,
    Index: Precedence.SUFFIX,
    Attribute: Precedence.SUFFIX,
}


def precedence(node: Expr) -> Precedence:
    if type(node) in _BY_FORM:
        return _BY_FORM[type(node)]
    if isinstance(node, Connective):
        return Precedence[node.word.upper()]
    if isinstance(node, Arithmetic):
        return Precedence.POWER if node.sign == "**" else Precedence.PRODUCT
    return Precedence.ATOM
