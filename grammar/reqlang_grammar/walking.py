"""Going through a syntax tree."""

from __future__ import annotations

from reqlang_grammar import tree


def children(node: tree.Expr) -> tuple[tree.Expr, ...]:
    """The expressions directly inside one. A loop gives its collection, filter and body.

    The names of functions, columns and loop variables are not expressions.
    """
    match node:
        case tree.Name() | tree.String() | tree.Number() | tree.Date() | tree.Boolean():
            return ()
        case (
            tree.Connective(_, parts)
            | tree.Comparison(_, parts)
            | tree.Addition(_, parts)
            | tree.Call(_, parts)
            | tree.Braces(parts)
        ):
            return parts
        case tree.Not(part) | tree.Negation(part) | tree.IsMissing(part) | tree.Attribute(part):
            return (part,)
        case (
            tree.Range(left, right)
            | tree.Membership(left, right)
            | tree.Arithmetic(_, left, right)
            | tree.Index(left, right)
        ):
            return left, right
        case tree.Aggregate(_, loop) | tree.Quantifier(_, loop):
            return _present(loop.collection, loop.where, loop.body)
        case tree.If(condition, then, otherwise):
            return _present(condition, then, otherwise)


def _present(*parts: tree.Expr | None) -> tuple[tree.Expr, ...]:
    return tuple(part for part in parts if part is not None)
