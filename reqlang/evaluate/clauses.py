"""Many rules as clauses over fewer tests, so that each test runs once, in a row or in columns."""

from __future__ import annotations

import operator
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from reqlang.data.columns import Mask
from reqlang.evaluate.syntax import Compiled, Slots
from reqlang.language.functions import Function
from reqlang.language.program import And, Call, Compare, Constant, Node, Not, Or, Variable
from reqlang.language.types import Value

if TYPE_CHECKING:
    from reqlang.evaluate.columns import Frame

# A node, and the truth value with which it settles a clause.
Literal: TypeAlias = tuple[Node, bool]
Relate: TypeAlias = Callable[[Value, Value], Value]
# A slot, how it is set against a constant, that constant, and the outcome that settles a clause.
Test: TypeAlias = tuple[int, Relate, Value, bool]

_MAX_OPENED = 64  # Terms. A larger part stays whole, since other rules may share it.


def literals(node: Node, deciding: bool, largest: int = _MAX_OPENED) -> Iterator[Literal]:
    """The parts that settle a node as `deciding`, each with the value that does so."""
    if isinstance(node, Not):
        yield from literals(node.operand, not deciding, largest)
    elif isinstance(node, Or if deciding else And) and len(node.children) <= largest:
        for operand in node.children:
            if operand.size <= largest:
                yield from literals(operand, deciding, largest)
            else:
                yield operand, deciding
    else:
        yield node, deciding


def simple_tests(condition: Node, slots: Mapping[object, int]) -> list[Test] | None:
    """The literals of a clause, if each sets a variable against a constant."""
    tests: list[Test] = []
    for node, deciding in literals(condition, True):
        match node:
            case Compare(left=Variable() as variable, right=Constant(value=value)):
                tests.append((slots[variable], node.relation.test, value, deciding))
            case Variable():
                tests.append((slots[node], operator.is_, True, deciding))
            case Call(
                function=Function(partial=False),
                arguments=(Variable() as variable, Constant(value=value)),
            ):
                tests.append((slots[variable], node.function.apply, value, deciding))
            case _:
                return None
    return tests


class Clauses:
    """For one row, where each rule is a bit. `clauses` and `others` are by their rule's place."""

    def __init__(
        self, clauses: Mapping[int, Sequence[Test]], others: Sequence[tuple[int, Compiled]]
    ) -> None:
        settled: defaultdict[tuple[int, Relate, Value], list[int]] = defaultdict(lambda: [0, 0])
        for place, tests in clauses.items():
            for slot, relate, constant, outcome in tests:
                settled[slot, relate, constant][outcome] |= 1 << place
        self._tests = [(*test, if_false, if_true) for test, (if_false, if_true) in settled.items()]
        self._all = sum(1 << place for place in clauses)
        self._others = others
        self._size = len(clauses) + len(others)

    def verdicts(self, slots: Slots) -> list[bool | None]:
        true = unknown = 0
        for slot, relate, constant, if_false, if_true in self._tests:
            value = slots[slot]
            if value is None:
                unknown |= if_false | if_true
            else:
                true |= if_true if relate(value, constant) else if_false
        verdicts: list[bool | None] = [True] * self._size
        broken = self._all & ~true
        while broken:
            place = broken.bit_length() - 1
            verdicts[place] = None if unknown >> place & 1 else False
            broken ^= 1 << place
        for place, rule in self._others:
            verdicts[place] = rule(slots)
        return verdicts


class ClauseTable:
    """For columns. NumPy works along the clauses, so its calls do not grow with their number."""

    def __init__(self, clauses: Sequence[Sequence[Literal]]) -> None:
        numbers: dict[Literal, int] = {}
        distinct: dict[tuple[int, ...], int] = {}
        numbered = (tuple(numbers.setdefault(one, len(numbers)) for one in c) for c in clauses)
        self._which = np.array([distinct.setdefault(c, len(distinct)) for c in numbered], np.intp)
        self._literals = list(numbers)
        by_width = defaultdict(list)
        for place, clause in enumerate(distinct):
            by_width[len(clause)].append((place, *clause))
        self._by_width = [np.array(group).T for group in by_width.values()]
        self._distinct = len(distinct)

    def holds(self, frame: Frame) -> Mask:
        """Where some literal settles each clause, as (row, clause)."""
        settles = np.empty((len(self._literals), frame.size), dtype=bool)
        for at, (node, deciding) in enumerate(self._literals):
            settles[at] = frame.holds(node) if deciding else frame.fails(node)
        if not 0 < len(settles) < 64:
            return self._combine(settles)
        # Rows that agree on every literal agree on every clause.
        keys = (1 << np.arange(len(settles), dtype=np.int64)) @ settles
        _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
        return self._combine(settles[:, first]).take(kinds, axis=0)

    def _combine(self, settles: Mask) -> Mask:
        bits = np.packbits(settles, axis=1)
        holds = np.empty((self._distinct, bits.shape[1]), dtype=np.uint8)
        for group in self._by_width:
            holds[group[0]] = np.bitwise_or.reduce(bits[group[1:]], axis=0)
        # Eight rows are turned at a time, since turning bools one by one is slow.
        turned = holds.T.take(self._which, axis=1)
        unpacked = turned[:, None] & np.array([128, 64, 32, 16, 8, 4, 2, 1], np.uint8)[:, None]
        table: Mask = unpacked.reshape(-1, len(self._which))[: settles.shape[1]] != 0
        return table
