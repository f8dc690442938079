"""Strings and regular expressions, under the names of SMT-LIB's theory of strings.

That theory's alphabet ends at U+2FFFF. Its characters from `STAND_INS` on are unassigned in
Unicode, so they stand for all later ones too, and no formula may tell them apart by name.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

from reqlang_solvers import terms
from reqlang_solvers.formula import FALSE, TRUE, Formula, Node, shared, truth
from reqlang_solvers.terms import Exact, Extent, Number, Operation, Term

STAND_INS, LAST = 0x2FA20, 0x2FFFF

Ranges: TypeAlias = tuple[tuple[int, int], ...]  # Of code points, with both ends.


@dataclass(frozen=True)
class String(Number):
    """A variable that takes every string in NFC. A point holds its value as `numbered` gives it."""

    extent: Extent = Extent(True)  # noqa: RUF009


def numbered(text: str) -> int:
    return int.from_bytes(b"\1" + text.encode(errors="surrogatepass"), "big")


def spelt(number: Exact) -> str:
    size = (int(number).bit_length() + 7) // 8
    return int(number).to_bytes(size, "big")[1:].decode(errors="surrogatepass")


@dataclass(frozen=True, eq=False, repr=False)
class Read(Node):
    variable: String


@dataclass(frozen=True, eq=False, repr=False)
class StringLiteral(Node):
    text: str


@dataclass(frozen=True, eq=False, repr=False)
class Characters(Node):
    """The regular expression of any one of them."""

    ranges: Ranges


@dataclass(frozen=True, eq=False, repr=False)
class Applied(Node):
    """A function of the theory, or a Python function, whose values a solver learns as it goes."""

    function: str | Callable[..., str | bool]
    operands: tuple[Node, ...]

    @property
    def children(self) -> tuple[Node, ...]:
        return self.operands


class Test(Applied, Formula):
    """One that gives a truth value."""


class Regex(Applied):
    """One that gives a regular expression."""


@dataclass(frozen=True, eq=False, repr=False)
class Repeat(Regex):
    least: int
    most: int | None


class Length(Operation):
    """(string,)."""


class Position(Operation):
    """(string, part): where the part first occurs, or -1."""


def read(variable: String) -> Node:
    return shared(Read, variable)


def literal(text: str) -> Node:
    return shared(StringLiteral, text)


def applied(function: str | Callable[..., str], *operands: Node) -> Node:
    return shared(Applied, function, operands)


def holds(function: str | Callable[..., bool], *operands: Node) -> Formula:
    return shared(Test, function, operands)


def equal(a: Node, b: Node) -> Formula:
    if a is b or (isinstance(a, StringLiteral) and isinstance(b, StringLiteral)):
        return truth(a is b or a.text == b.text)  # type: ignore[attr-defined]
    return holds("=", a, b)


def pick(condition: Formula, a: Node, b: Node) -> Node:
    if condition is TRUE or a is b:
        return a
    return b if condition is FALSE else applied("ite", condition, a, b)


def length(string: Node) -> Term:
    return terms.term_of(shared(Length, (string,), Extent(True, 0)))


def position(string: Node, part: Node) -> Term:
    return terms.term_of(shared(Position, (string, part), Extent(True, -1)))


def characters(ranges: Iterable[tuple[int, int]]) -> Node:
    merged: list[tuple[int, int]] = []
    for low, high in sorted(ranges):
        if merged and low <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(high, merged[-1][1])
        elif low <= LAST:
            merged.append((low, high))
    return shared(Characters, tuple([(low, min(high, LAST)) for low, high in merged]))


def any_in(codes: Iterable[int]) -> Node:
    return characters((code, code) for code in codes)


def any_but(codes: Iterable[int]) -> Node:
    ends = sorted(codes)
    gaps = zip([-1, *ends], [*ends, LAST + 1], strict=True)
    return characters((a + 1, b - 1) for a, b in gaps if b - a > 1)


def exactly(text: str) -> Node:
    return shared(Regex, "str.to_re", (literal(text),))


def concatenation(*parts: Node) -> Node:
    return _joined("re.++", parts) if parts else exactly("")


def union(*parts: Node) -> Node:
    return _joined("re.union", parts) if parts else characters([])


def intersection(*parts: Node) -> Node:
    return _joined("re.inter", parts)


def _joined(function: str, parts: tuple[Node, ...]) -> Node:
    return parts[0] if len(parts) == 1 else shared(Regex, function, parts)


def repeat(part: Node, least: int = 0, most: int | None = None) -> Node:
    return exactly("") if most == 0 else shared(Repeat, "re.loop", (part,), least, most)


def matches(string: Node, regex: Node) -> Formula:
    return holds("str.in_re", string, regex)


ANYTHING = repeat(any_but([]))
