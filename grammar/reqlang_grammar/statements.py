"""Building statements and types as the parser recognises them, in the manner of expressions.py."""

from __future__ import annotations

from reqlang_grammar import tree
from reqlang_grammar.expressions import Items, Part, extent
from reqlang_grammar.limits import MAX_NESTING, allow_depth, too_deep
from reqlang_grammar.tokens import Token


def finish(part: Part) -> tree.Expr:
    """A whole expression, which is safe to walk from now on."""
    allow_depth(part.height)
    return part.node


def _names(items: Items) -> tuple[tree.Name, ...]:
    return tuple(token.name for token in items if token.type == "NAME")


def _item_type(item: tree.TypeExpr) -> tree.TypeExpr:
    levels, inner = 1, item
    while isinstance(inner, tree.SetType | tree.SeqType):
        levels, inner = levels + 1, inner.item
    if levels > MAX_NESTING:
        raise too_deep(item.span)
    allow_depth(levels)
    return item


def file(items: Items) -> tree.File:
    return tree.File(tuple(items), span=extent(items) if items else tree.NOWHERE)


def declaration(items: Items) -> tree.Declaration:
    role, *names, _, optional, kind = items
    return tree.Declaration(role.text, _names(names), kind, bool(optional), span=extent(items))


def type_alias(items: Items) -> tree.TypeAliasStatement:
    return tree.TypeAliasStatement(items[1].name, items[3], span=extent(items))


def table(items: Items) -> tree.Table:
    _, name, _, path, *rest = items
    columns = tuple(item for item in rest if isinstance(item, tree.TableColumn))
    return tree.Table(name.name, path and path.node, columns, span=extent(items))


def column(items: Items) -> tree.TableColumn:
    name, _, optional, kind = items
    return tree.TableColumn(name.name, kind, bool(optional), span=extent(items))


def let(items: Items) -> tree.Let:
    _, name, *parameters, _, body = items
    return tree.Let(name.name, _names(parameters), finish(body), span=extent(items))


def rule(items: Items) -> tree.Rule:
    word, name, message, _, body = items
    text = message and message.node
    return tree.Rule(word.text, name.name, text, finish(body), span=extent(items))


def named_type(items: Items) -> tree.NamedType:
    low = high = None
    if len(items) > 1:
        low, high = (None if isinstance(end, Token) else end for end in (items[2], items[-1]))
    return tree.NamedType(items[0].name, low, high, span=extent(items))


def enum_type(items: Items) -> tree.EnumType:
    members = tuple(item for item in items if not isinstance(item, Token))
    return tree.EnumType(members, span=extent(items))


def row_type(items: Items) -> tree.RowType:
    return tree.RowType(items[2].name, span=extent(items))


def set_type(items: Items) -> tree.SetType:
    return tree.SetType(_item_type(items[2]), span=extent(items))


def seq_type(items: Items) -> tree.SeqType:
    _, _, length, _, _, item = items
    return tree.SeqType(_item_type(item), length and length.node, span=extent(items))


def member(items: Items) -> object:
    if len(items) == 3:
        return tree.Range(items[0], items[2], span=extent(items))
    return items[0].node if isinstance(items[0], Token) else items[0]


def bound(items: Items) -> tree.Number:
    value = items[-1].node.value
    return tree.Number(-value if len(items) == 2 else value, span=extent(items))
