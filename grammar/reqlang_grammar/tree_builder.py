"""Builds the tree as the parser goes: one function for each form in req.lark.

Each takes the form's tokens and parts in the order written. Nothing here recurses.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, get_args

from reqlang_grammar import tree
from reqlang_grammar.diagnostics import Mistake, shorten
from reqlang_grammar.lexer import Token
from reqlang_grammar.limits import MAX_NESTING, allow_depth, too_deep
from reqlang_grammar.tree import Precedence, Span, precedence

Children: TypeAlias = list[Any]  # The tokens and finished parts of one form, from Lark.


@dataclass(slots=True)
class ParsedExpr:
    """An expression, with what the parser must know of how it was written."""

    node: tree.Expr
    span: Span
    """Unlike the node's own span, this includes any parentheses round it."""
    precedence: Precedence = Precedence.ATOM
    nesting: int = 0
    """Levels as a reader counts them: brackets, and forms such as `not` within their own kind."""
    height: int = 1
    """Levels of the tree, which is how deep a walk of it recurses."""
    bare_if: Span | None = None
    """The first `if` in it that no brackets enclose."""


def _span(items: Children) -> Span:
    return tuple.__new__(Span, (items[0].span[0], items[-1].span[1]))


def _join(
    node: tree.Expr, bare: Sequence[ParsedExpr], bracketed: Sequence[ParsedExpr] = ()
) -> ParsedExpr:
    """Work out the nesting of a new node from its operands, with and without brackets."""
    binding, nesting, height, bare_if = precedence(node), 0, 0, None
    for part in bare:
        # An operand that binds tighter, as in `a + b * c`, is not a further level.
        own = (part.nesting or 1) + 1 if part.precedence <= binding else part.nesting
        if own > nesting:
            nesting = own
        if part.height > height:
            height = part.height
        bare_if = bare_if or part.bare_if
    for part in bracketed:
        nesting, height = max(nesting, part.nesting + 1), max(height, part.height)
    if nesting > MAX_NESTING:
        raise too_deep(node.span)
    return ParsedExpr(node, node.span, binding, nesting, height + 1, bare_if)


def _parts(items: Children) -> list[ParsedExpr]:
    return [item for item in items if isinstance(item, ParsedExpr)]


def _nodes(parts: Sequence[ParsedExpr]) -> tuple[tree.Expr, ...]:
    return tuple([part.node for part in parts])


def _signs(items: Children) -> tuple[Any, ...]:
    return tuple([token.text for token in items[1::2]])


def _loop(items: Children, body: ParsedExpr, span: Span) -> tree.Loop:
    variable, _, collection, *where = items
    condition = where[1].node if where else None
    return tree.Loop(variable.name, collection.node, condition, body.node, span=span)


# Expressions


def _connective(items: Children) -> ParsedExpr:
    parts = items[::2]
    return _join(tree.Connective(items[1].text, _nodes(parts), span=_span(items)), parts)


implication = disjunction = conjunction = _connective


def expression(items: Children) -> ParsedExpr:
    if len(items) > 3:
        raise Mistake(
            "`iff` does not chain",
            items[3].span,
            "to say that all three agree, write `(a iff b) and (b iff c)`",
        )
    return _connective(items)


def logical_not(items: Children) -> ParsedExpr:
    return _join(tree.Not(items[1].node, span=_span(items)), items[1:])


def quantifier(items: Children) -> ParsedExpr:
    word, *head, _, body = items
    loop = _loop(head, body, _span(items[1:]))
    return _join(tree.Quantifier(word.text, loop, span=_span(items)), _parts(items))


def conditional(items: Children) -> ParsedExpr:
    condition, then, *otherwise = parts = items[1::2]
    if then.bare_if:
        raise Mistake(
            "an `if` inside a `then` branch needs parentheses",
            then.bare_if,
            "write `if a then (if b then c) else d` or `if a then (if b then c else d)`, "
            "so that it is plain which `if` an `else` belongs to",
        )
    last = otherwise[0].node if otherwise else None
    whole = _join(tree.If(condition.node, then.node, last, span=_span(items)), parts)
    whole.bare_if = items[0].span
    return whole


def comparison(items: Children) -> ParsedExpr:
    parts = items[::2]
    return _join(tree.Comparison(_signs(items), _nodes(parts), span=_span(items)), parts)


def membership(items: Children) -> ParsedExpr:
    item, *words, collection = items
    node = tree.Membership(item.node, collection.node, len(words) == 2, span=_span(items))
    return _join(node, (item, collection))


def is_missing(items: Children) -> ParsedExpr:
    return _join(tree.IsMissing(items[0].node, len(items) == 4, span=_span(items)), items[:1])


def interval(items: Children) -> ParsedExpr:
    return _join(tree.Range(items[0].node, items[2].node, span=_span(items)), items[::2])


def addition(items: Children) -> ParsedExpr:
    parts = items[::2]
    return _join(tree.Addition(_signs(items), _nodes(parts), span=_span(items)), parts)


def arithmetic(items: Children) -> ParsedExpr:
    left, sign, right = items
    node = tree.Arithmetic(sign.text, left.node, right.node, span=_span(items))
    return _join(node, (left, right))


def negation(items: Children) -> ParsedExpr:
    return _join(tree.Negation(items[1].node, span=_span(items)), items[1:])


def leaf(items: Children) -> ParsedExpr:
    return ParsedExpr(items[0].node, items[0].span)


def parentheses(items: Children) -> ParsedExpr:
    inner = items[1]
    if inner.nesting >= MAX_NESTING:
        raise too_deep(_span(items))
    return ParsedExpr(inner.node, _span(items), Precedence.ATOM, inner.nesting + 1, inner.height)


def braces(items: Children) -> ParsedExpr:
    parts = _parts(items)
    return _join(tree.Braces(_nodes(parts), span=_span(items)), (), parts)


def index(items: Children) -> ParsedExpr:
    sequence, _, position, _ = items
    node = tree.Index(sequence.node, position.node, span=_span(items))
    return _join(node, (sequence,), (position,))


def attribute(items: Children) -> ParsedExpr:
    return _join(tree.Attribute(items[0].node, items[2].name, span=_span(items)), items[:1])


def call(items: Children) -> ParsedExpr:
    parts = _parts(items)
    return _join(tree.Call(items[0].name, _nodes(parts), span=_span(items)), (), parts)


def aggregate(items: Children) -> ParsedExpr:
    function, _, body, _, *rest = items
    signs = (at for at in range(3, len(rest), 2) if rest[at].text in (",", ")"))
    head = rest[: next(signs)]
    loop = _loop(head, body, _span([body, *head]))
    arguments = _nodes(rest[len(head) + 1 :: 2])
    node = tree.Aggregate(function.name, loop, arguments, span=_span(items))
    return _join(node, (), _parts(items))


# Statements and types


def finish(part: ParsedExpr) -> tree.Expr:
    """A whole expression, which is safe to walk from now on."""
    allow_depth(part.height)
    return part.node


def _names(items: Children) -> tuple[tree.Name, ...]:
    return tuple(token.name for token in items if token.type == "NAME")


def _built(items: Children) -> tuple[Any, ...]:
    """The items without the signs between them."""
    return tuple(item for item in items if not isinstance(item, Token))


def _item_type(item: tree.TypeExpr) -> tree.TypeExpr:
    levels, level = 0, [item]
    while level:
        levels += 1
        level = [
            *(each.item for each in level if isinstance(each, tree.SetType | tree.SeqType)),
            *(f.type for each in level if isinstance(each, tree.RecordType) for f in each.fields),
        ]
    if levels > MAX_NESTING:
        raise too_deep(item.span)
    allow_depth(levels)
    return item


def file(items: Children) -> tree.File:
    return tree.File(tuple(items), span=_span(items) if items else tree.NOWHERE)


def declaration(items: Children) -> tree.Declaration:
    role, *names, _, optional, kind = items
    return tree.Declaration(role.text, _names(names), kind, bool(optional), span=_span(items))


def type_alias(items: Children) -> tree.TypeAliasStatement:
    return tree.TypeAliasStatement(items[1].name, items[3], span=_span(items))


def table(items: Children) -> tree.Table:
    _, name, _, path, *rest = items
    columns = tuple(item for item in rest if isinstance(item, tree.FieldDeclaration))
    return tree.Table(name.name, path and path.node, columns, span=_span(items))


def column(items: Children) -> tree.FieldDeclaration:
    name, _, optional, kind = items
    return tree.FieldDeclaration(name.name, kind, bool(optional), span=_span(items))


def let(items: Children) -> tree.Let:
    override, word, name, *parameters, _, body = items
    span = _span([override or word, body])
    return tree.Let(name.name, _names(parameters), finish(body), bool(override), span=span)


def rule(items: Children) -> tree.Rule:
    override, dataset, word, name, tolerated, prefix, message, _, body = items
    if prefix and not (message and isinstance(message.node, tree.Template)):
        help = 'write `f"…"` with no space, or leave the `f` out'
        raise Mistake("this `f` touches no message", prefix.span, help)
    text = message and message.node
    span = _span([override or dataset or word, body])
    if dataset and word.text == "assume":
        help = "write `dataset rule` or `dataset warn`"
        raise Mistake("an assumption is about one x, not a data set", word.span, help)
    return tree.Rule(
        word.text,
        name.name,
        text,
        finish(body),
        tolerated,
        bool(dataset),
        bool(override),
        span=span,
    )


def tolerance(items: Children) -> tree.Tolerance:
    word, amount, percent = items
    return tree.Tolerance(amount.node, bool(percent), span=_span([word, percent or amount]))


def zone(items: Children) -> tree.Zone:
    return tree.Zone(items[1].node, span=_span(items))


def include(items: Children) -> tree.Include:
    return tree.Include(items[1].node, span=_span(items))


def example(items: Children) -> tree.Example:
    _, name, _, base, _, values, word, *rest = items
    expected = _names(rest) if word.text == "breaks" else _built(rest)
    return tree.Example(
        name.name, base and base.name, values, word.text, expected, span=_span(items)
    )


def plain_value(items: Children) -> object:
    return items[0].node


def duration_value(items: Children) -> tree.Call:
    return tree.Call(items[0].name, (items[2],), span=_span(items))


def missing_value(items: Children) -> tree.MissingValue:
    return tree.MissingValue(span=items[0].span)


def list_value(items: Children) -> tree.ListValue:
    return tree.ListValue(_built(items), span=_span(items))


def record_value(items: Children) -> tree.RecordValue:
    return tree.RecordValue(_built(items), span=_span(items))


def field_value(items: Children) -> tree.FieldValue:
    return tree.FieldValue(items[0].name, items[2], span=_span(items))


def repair(items: Children) -> tree.Repair:
    *head, _, measure, _, weight, loop, position = items
    if measure and measure.text not in get_args(tree.Measure):
        raise Mistake(
            f"a repair cannot be by `{shorten(measure.name.text)}`",
            measure.span,
            "write `by absolute`, `by squared` or `by changed`",
        )
    if loop and not weight:
        raise Mistake("`for` belongs to a weight", loop.span, "write `weight w[i] for i`")
    return tree.Repair(
        tuple(head[1::2]),
        measure and measure.text,
        weight and finish(weight),
        position and position.name,
        span=_span([item for item in items if item]),
    )


def path(items: Children) -> tree.Expr:
    whole = leaf(items)
    for name in items[2::2]:
        whole = attribute([whole, None, name])
    return finish(whole)


def named_type(items: Children) -> tree.NamedType:
    low = high = None
    if len(items) > 4:
        low, high = (None if isinstance(end, Token) else end for end in (items[5], items[-1]))
    span = _span([item for item in items if item])
    return tree.NamedType(items[0].name, low, high, items[2] and items[2].node, span=span)


def enum_type(items: Children) -> tree.EnumType:
    return tree.EnumType(_built(items), span=_span(items))


def row_type(items: Children) -> tree.RowType:
    return tree.RowType(items[2].name, span=_span(items))


def set_type(items: Children) -> tree.SetType:
    return tree.SetType(_item_type(items[2]), span=_span(items))


def seq_type(items: Children) -> tree.SeqType:
    item, size = _item_type(items[-1]), items[2:-3]
    if len(size) < 2:
        return tree.SeqType(item, size[0].node if size else None, span=_span(items))
    least, most = (end.node if end.type == "NUMBER" else None for end in (size[0], size[-1]))
    return tree.SeqType(item, None, least, most, span=_span(items))


def record_type(items: Children) -> tree.RecordType:
    fields = tuple(item for item in items if isinstance(item, tree.FieldDeclaration))
    for field in fields:
        _item_type(field.type)
    return tree.RecordType(fields, bool(items[0]), span=_span(items[items[0] is None :]))


def ranking_type(items: Children) -> tree.RankingType:
    _, _, length, _, _, item = items
    return tree.RankingType(_item_type(item), length.node, span=_span(items))


def member(items: Children) -> object:
    if len(items) == 3:
        return tree.Range(items[0], items[2], span=_span(items))
    return items[0].node if isinstance(items[0], Token) else items[0]


def bound(items: Children) -> tree.Number:
    value = items[-1].node.value
    return tree.Number(-value if len(items) == 2 else value, span=_span(items))
