"""What a finite formula implies in simple forms: linear rows, and tables of allowed values."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from reqlang_solvers.formula import Among, And, Choice, Formula, Node, Not, bottom_up, conjuncts
from reqlang_solvers.masks import unpack
from reqlang_solvers.maxsat.costs import Scope
from reqlang_solvers.terms import Comparison

_MAX_PAIR = 1024  # The most combinations of two choices that get a table without a factor.


class Row(NamedTuple):
    """The weights of the parts that hold sum to at most `limit`, or to exactly that."""

    parts: Sequence[tuple[Among, int]]
    limit: int
    equal: bool = False


class Implied(NamedTuple):
    rows: list[Row]
    allowed: dict[Scope, NDArray[np.bool_]]  # With an axis for each choice of the scope.


def as_row(rule: Formula) -> Row | None:
    """An equivalent row, for a clause or a comparison whose parts each read one choice."""
    parts: Sequence[tuple[object, int]]
    equal = False
    match rule:
        case Not(And(operands)):
            parts, limit = [(operand, 1) for operand in operands], len(operands) - 1
        case Comparison(term, equal):
            parts, limit = [(part, int(w)) for part, w in term.parts], -int(term.offset)
        case Not(Comparison(term, False)):
            parts, limit = [(part, -int(w)) for part, w in term.parts], int(term.offset) - 1
        case _:
            return None
    simple = [(part, weight) for part, weight in parts if isinstance(part, Among)]
    return Row(simple, limit, equal) if len(simple) == len(parts) else None


def implied_by(
    formula: Formula, choices: Sequence[Choice], scopes: Iterable[Scope], check: Callable[[], None]
) -> Implied:
    """Every choice and scope gets a table. Rules that fit neither form are left out."""
    allowed = {scope: _everything(scope) for scope in (*((c,) for c in choices), *scopes)}
    homes = {frozenset(scope): scope for scope in allowed if len(set(scope)) == len(scope)}
    rows = []
    for rule in conjuncts(formula):
        check()
        row = as_row(rule)
        nodes = list(bottom_up(rule))
        read = frozenset(node.choice for node in nodes if isinstance(node, Among))
        plain = all(isinstance(node, Among | And | Not) for node in nodes)
        if plain and row is None and len(read) == 2 and read not in homes:
            first, second = sorted(read, key=lambda choice: choice.index)
            if first.size * second.size <= _MAX_PAIR:
                homes[read] = (first, second)
                allowed[first, second] = _everything((first, second))
        if plain and read in homes:
            allowed[homes[read]] &= _tabulate(nodes, homes[read])
        elif row is not None:
            rows.append(row)
    return Implied(rows, allowed)


def _everything(scope: Scope) -> NDArray[np.bool_]:
    return np.ones([choice.size for choice in scope], dtype=bool)


def _tabulate(nodes: Sequence[Node], scope: Scope) -> NDArray[np.bool_]:
    """Where the last of the nodes holds. Each comes after its children."""
    holds: dict[Node, NDArray[np.bool_]] = {}
    for node in nodes:
        match node:
            case Among(choice, mask):
                shape = [choice.size if other == choice else 1 for other in scope]
                holds[node] = unpack(mask, choice.size).reshape(shape)
            case Not(operand):
                holds[node] = ~holds[operand]
            case And(operands):
                holds[node] = reduce(np.logical_and, (holds[o] for o in operands), np.array(True))
    return holds[nodes[-1]]
