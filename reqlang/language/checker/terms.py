"""What an expression is while it is being checked.

Most are `Typed` at once. Others, such as a word or a list in braces, get their type from their use.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from reqlang.language.program import Node, ValuePath
from reqlang.language.shapes import Items, Record
from reqlang.language.types import EnumType, RowType
from reqlang_grammar import Span


@dataclass(slots=True, unsafe_hash=True)  # Never changed, but a frozen one is slow to make.
class Typed:
    """An expression that has its node."""

    span: Span
    node: Node
    word: str | None = None  # The bare name that it was written as, which may also be a member.
    inside: Node | None = None  # For `s[i]`: whether the position is inside the sequence.
    path: ValuePath = field(default=(), compare=False)  # Unless its own text serves as one.


@dataclass(frozen=True, slots=True)
class Nested:
    """A record, or a sequence whose items are not in one variable."""

    span: Span
    shape: Record | Items
    at: Node | None  # Its position among the values of its shape, unless it is the only one.
    inside: Node | None = None
    path: ValuePath = field(default=(), compare=False)


@dataclass(frozen=True, slots=True)
class Word:
    """A string, or a bare word that is no declared name."""

    span: Span
    text: str
    bare: bool
    local_names: Collection[str] = field(default=(), compare=False)


@dataclass(frozen=True, slots=True)
class BraceList:
    """`{a, b}`, with any ranges in it written out."""

    span: Span
    items: tuple[Term, ...]


@dataclass(frozen=True, slots=True)
class Interval:
    """`low..high`."""

    span: Span
    low: Term
    high: Term
    size: int | None = None  # Where it is fixed although the ends are not constants.


@dataclass(frozen=True, slots=True)
class TypeName:
    """The name of a table or of an enum type."""

    span: Span
    labels: EnumType | RowType


@dataclass(frozen=True, slots=True, eq=False)
class Branch:
    """An `if` whose branches have no type yet."""

    span: Span
    condition: Node
    then: Term
    otherwise: Term


@dataclass(frozen=True, slots=True)
class Placeholder:
    """A value of unknown type, such as a parameter when its `let` is checked by itself."""

    span: Span


Term: TypeAlias = Typed | Nested | Word | BraceList | Interval | TypeName | Branch | Placeholder


def noun_of(term: Term) -> str:
    """What kind of thing a term is, in a sentence."""
    match term:
        case Typed(_, node):
            return node.type.noun
        case Nested(_, shape):
            return shape.type.noun
    return {BraceList: "a list", Interval: "a range"}.get(type(term), "a table or a type")


def leaves(term: Term) -> Iterator[Term]:
    """The terms that a tree of branches ends in, from left to right. Shared ones come once."""
    seen: set[Branch] = set()
    pending = [term]
    while pending:
        term = pending.pop()
        if not isinstance(term, Branch):
            yield term
        elif term not in seen:
            seen.add(term)
            pending += [term.otherwise, term.then]


def path_of(term: Term) -> ValuePath:
    """How a failure names the term, when a loop runs over it."""
    return (term.path if isinstance(term, Typed | Nested) else ()) or (term.span,)
