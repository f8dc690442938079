"""How tightly each form of expression holds together."""

from __future__ import annotations

from enum import IntEnum, auto

from reqlang_grammar import tree


class Binding(IntEnum):
    """From the loosest to the tightest, as in req.lark."""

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


_BY_FORM: dict[type, Binding] = {
    tree.If: Binding.OPEN,
    tree.Quantifier: Binding.OPEN,
    tree.Not: Binding.NOT,
    tree.Comparison: Binding.COMPARISON,
    tree.Membership: Binding.COMPARISON,
    tree.IsMissing: Binding.COMPARISON,
    tree.Range: Binding.RANGE,
    tree.Addition: Binding.ADDITION,
    tree.Negation: Binding.NEGATION,
    tree.Index: Binding.SUFFIX,
    tree.Attribute: Binding.SUFFIX,
}
_BY_WORD = {"iff": Binding.IFF, "implies": Binding.IMPLIES, "or": Binding.OR, "and": Binding.AND}


def binding(node: tree.Expr) -> Binding:
    if isinstance(node, tree.Connective):
        return _BY_WORD[node.word]
    if isinstance(node, tree.Arithmetic):
        return Binding.POWER if node.sign == "**" else Binding.PRODUCT
    return _BY_FORM.get(type(node), Binding.ATOM)
