"""The condition under which a rule says anything at all."""

from __future__ import annotations

from dataclasses import replace

from reqlang.language.expressions import Expressions
from reqlang.language.program import Node
from reqlang_grammar import allow_depth, tree


def premise(expressions: Expressions, rule: tree.Expr) -> Node | None:
    """For a rule that has been checked. It is true wherever the rule is false."""
    written = _premise(rule)
    if written is None:
        return None
    node = expressions.condition(written, {})
    allow_depth(node.depth)
    return node


def _premise(rule: tree.Expr) -> tree.Expr | None:
    match rule:
        case tree.If(condition, then, None) | tree.Connective("implies", (condition, then)):
            inner = _premise(then)
            if inner is None:
                return condition
            return tree.Connective("and", (condition, inner), span=rule.span)
        case tree.Quantifier("forall", head):
            inner = _premise(head.body)
            if inner is None and head.where is None:
                return None
            body = tree.Boolean(True, span=rule.span) if inner is None else inner
            return tree.Quantifier("exists", replace(head, body=body), span=rule.span)
    return None
