"""Building expressions as the parser recognises them: one function for each form in req.lark.

Each takes the form's tokens and parts in the order written. Nothing here recurses.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from reqlang_grammar import tree
from reqlang_grammar.binding import Binding, binding
from reqlang_grammar.faults import Mistake
from reqlang_grammar.limits import MAX_NESTING, too_deep
from reqlang_grammar.tree import Span

Items: TypeAlias = list[Any]


@dataclass(slots=True)
class Part:
    """An expression, with what the parser must know of how it was written."""

    node: tree.Expr
    span: Span
    """Unlike the node's own span, this includes any parentheses round it."""
    binding: Binding = Binding.ATOM
    nesting: int = 0
    """Levels as a reader counts them: brackets, and forms such as `not` within their own kind."""
    height: int = 1
    bare_if: Span | None = None
    """The first `if` in it that no brackets enclose."""


def extent(items: Items) -> Span:
    return Span(items[0].span.start, items[-1].span.end)


def _join(node: tree.Expr, bare: Sequence[Part], bracketed: Sequence[Part] = ()) -> Part:
    whole = Part(node, node.span, binding(node))
    for part in bare:
        # An operand that binds tighter, as in `a + b * c`, is not a further level.
        nesting = part.nesting
        if part.binding <= whole.binding:
            nesting = max(nesting, 1) + 1
        whole.nesting = max(whole.nesting, nesting)
        whole.height = max(whole.height, part.height + 1)
        whole.bare_if = whole.bare_if or part.bare_if
    for part in bracketed:
        whole.nesting = max(whole.nesting, part.nesting + 1)
        whole.height = max(whole.height, part.height + 1)
    if whole.nesting > MAX_NESTING:
        raise too_deep(whole.span)
    return whole


def _parts(items: Items) -> list[Part]:
    return [item for item in items if isinstance(item, Part)]


def _nodes(parts: Sequence[Part]) -> tuple[tree.Expr, ...]:
    return tuple([part.node for part in parts])


def _signs(items: Items) -> tuple[Any, ...]:
    return tuple([token.text for token in items[1::2]])


def _loop(items: Items, body: Part, span: Span) -> tree.Loop:
    variable, _, collection, *where = items
    condition = where[1].node if where else None
    return tree.Loop(variable.name, collection.node, condition, body.node, span=span)


def _connective(items: Items) -> Part:
    parts = items[::2]
    return _join(tree.Connective(items[1].text, _nodes(parts), span=extent(items)), parts)


implication = disjunction = conjunction = _connective


def expression(items: Items) -> Part:
    if len(items) > 3:
        raise Mistake(
            "`iff` does not chain",
            items[3].span,
            "to say that all three agree, write `(a iff b) and (b iff c)`",
        )
    return _connective(items)


def logical_not(items: Items) -> Part:
    return _join(tree.Not(items[1].node, span=extent(items)), items[1:])


def quantifier(items: Items) -> Part:
    word, *head, _, body = items
    loop = _loop(head, body, extent(items[1:]))
    return _join(tree.Quantifier(word.text, loop, span=extent(items)), _parts(items))


def conditional(items: Items) -> Part:
    condition, then, *otherwise = parts = items[1::2]
    if then.bare_if:
        raise Mistake(
            "an `if` inside a `then` branch needs parentheses",
            then.bare_if,
            "write `if a then (if b then c) else d` or `if a then (if b then c else d)`, "
            "so that it is plain which `if` an `else` belongs to",
        )
    last = otherwise[0].node if otherwise else None
    whole = _join(tree.If(condition.node, then.node, last, span=extent(items)), parts)
    whole.bare_if = items[0].span
    return whole


def comparison(items: Items) -> Part:
    parts = items[::2]
    return _join(tree.Comparison(_signs(items), _nodes(parts), span=extent(items)), parts)


def membership(items: Items) -> Part:
    item, *words, collection = items
    node = tree.Membership(item.node, collection.node, len(words) == 2, span=extent(items))
    return _join(node, (item, collection))


def is_missing(items: Items) -> Part:
    return _join(tree.IsMissing(items[0].node, len(items) == 4, span=extent(items)), items[:1])


def interval(items: Items) -> Part:
    return _join(tree.Range(items[0].node, items[2].node, span=extent(items)), items[::2])


def addition(items: Items) -> Part:
    parts = items[::2]
    return _join(tree.Addition(_signs(items), _nodes(parts), span=extent(items)), parts)


def arithmetic(items: Items) -> Part:
    left, sign, right = items
    node = tree.Arithmetic(sign.text, left.node, right.node, span=extent(items))
    return _join(node, (left, right))


def negation(items: Items) -> Part:
    return _join(tree.Negation(items[1].node, span=extent(items)), items[1:])


def leaf(items: Items) -> Part:
    return Part(items[0].node, items[0].span)


def parentheses(items: Items) -> Part:
    inner = items[1]
    if inner.nesting >= MAX_NESTING:
        raise too_deep(extent(items))
    return Part(inner.node, extent(items), Binding.ATOM, inner.nesting + 1, inner.height)


def braces(items: Items) -> Part:
    parts = _parts(items)
    return _join(tree.Braces(_nodes(parts), span=extent(items)), (), parts)


def index(items: Items) -> Part:
    sequence, _, position, _ = items
    node = tree.Index(sequence.node, position.node, span=extent(items))
    return _join(node, (sequence,), (position,))


def attribute(items: Items) -> Part:
    return _join(tree.Attribute(items[0].node, items[2].name, span=extent(items)), items[:1])


def call(items: Items) -> Part:
    parts = _parts(items)
    return _join(tree.Call(items[0].name, _nodes(parts), span=extent(items)), (), parts)


def aggregate(items: Items) -> Part:
    function, _, body, _, *head, _ = items
    loop = _loop(head, body, extent(items[2:-1]))
    return _join(tree.Aggregate(function.name, loop, span=extent(items)), (), _parts(items))
