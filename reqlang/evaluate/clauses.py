"""Evaluates many rules as clauses (disjunctions), so that a test that they share runs once.

A literal *settles* a clause if it makes the clause true whatever the other literals are.
"""

from __future__ import annotations

import operator
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from fractions import Fraction
from itertools import chain
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from reqlang.data.columns import Array, Column, Mask
from reqlang.evaluate.estimates import nearest_double
from reqlang.evaluate.syntax import Compiled, Slots
from reqlang.language.functions import Function
from reqlang.language.program import And, Call, Compare, Constant, Node, Not, Or, Program, Variable
from reqlang.language.types import Value

if TYPE_CHECKING:
    from reqlang.evaluate.columns import Frame

# A node, and the truth value with which it settles a clause.
Literal: TypeAlias = tuple[Node, bool]
Relate: TypeAlias = Callable[[Value, Value], Value]
# A slot, how it is compared with a constant, that constant, and the outcome that settles a clause.
SimpleTest: TypeAlias = tuple[int, Relate, Value, bool]

_MAX_FLATTENED = 64  # Terms. A larger part stays whole, since other rules may share it.
_FEWEST = 8  # A value that is compared with this many constants is ranked among them.


def literals(node: Node, deciding: bool, largest: int = _MAX_FLATTENED) -> Iterator[Literal]:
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


def simple_tests(condition: Node, slots: Mapping[object, int]) -> list[SimpleTest] | None:
    """The literals of a clause, if each compares a variable with a constant."""
    tests: list[SimpleTest] = []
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
        self, clauses: Mapping[int, Sequence[SimpleTest]], others: Sequence[tuple[int, Compiled]]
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
        by_subject: defaultdict[Node, dict[int, Literal]] = defaultdict(dict)
        for at, (node, deciding) in enumerate(numbers):
            match node:
                case Compare(left=subject, right=Constant(value=int() | Fraction())):
                    by_subject[subject][at] = node, deciding
        self._thresholds = [
            _Thresholds(subject, own) for subject, own in by_subject.items() if len(own) >= _FEWEST
        ]
        ranked = {at for thresholds in self._thresholds for at in thresholds.places}
        self._others = [at for at in range(len(numbers)) if at not in ranked]
        by_width = defaultdict(list)
        for place, clause in enumerate(distinct):
            by_width[len(clause)].append((place, *clause))
        self._by_width = [np.array(group).T for group in by_width.values()]
        self._distinct = len(distinct)

    def bits(self, frame: Frame) -> Array:
        """Where some literal settles each clause, as (row, clause), eight clauses to a byte."""
        settles = np.empty((len(self._literals), frame.size), dtype=bool)
        left = [own.places for own in self._thresholds if not own.fill(frame, settles)]
        for at in chain(self._others, *left):
            node, deciding = self._literals[at]
            settles[at] = frame.holds(node) if deciding else frame.fails(node)
        if not 0 < len(settles) < 64:
            return self._combine(settles)
        # Rows that agree on every literal agree on every clause.
        keys = (1 << np.arange(len(settles), dtype=np.int64)) @ settles
        _, first, kinds = np.unique(keys, return_index=True, return_inverse=True)
        return self._combine(settles[:, first]).take(kinds, axis=0)

    def _combine(self, settles: Mask) -> Array:
        bits = np.packbits(settles, axis=1)
        holds = np.empty((self._distinct, bits.shape[1]), dtype=np.uint8)
        for group in self._by_width:
            holds[group[0]] = np.bitwise_or.reduce(bits[group[1:]], axis=0)
        # Eight rows are transposed at a time, since transposing bools one by one is slow.
        transposed = holds.T.take(self._which, axis=1)
        unpacked = transposed[:, None] & np.array([128, 64, 32, 16, 8, 4, 2, 1], np.uint8)[:, None]
        return np.packbits(unpacked.reshape(-1, len(self._which))[: settles.shape[1]], axis=1)


class _Thresholds:
    """Literals that compare one value with constants. Its rank among those decides them all."""

    def __init__(self, subject: Node, own: Mapping[int, tuple[Any, bool]]) -> None:
        self._subject, self.places = subject, list(own)
        self._constants = sorted({node.right.value for node, _ in own.values()})
        self._doubles = np.array([nearest_double(*c.as_integer_ratio()) for c in self._constants])
        self._dtype = np.min_scalar_type(2 * len(self._constants))
        groups = defaultdict(list)
        for at, (node, deciding) in own.items():
            groups[node.relation.test, deciding].append((at, self._rank(node.right.value)))
        self._groups = {key: np.array(pairs).T for key, pairs in groups.items()}

    def _rank(self, value: Value) -> int:
        """Odd for a constant, and even for what lies between two."""
        below = bisect_left(self._constants, value)
        return 2 * below + (below < len(self._constants) and self._constants[below] == value)

    def fill(self, frame: Frame, settles: Mask) -> bool:
        """Write the literals' rows, unless the values are fractions or very large."""
        column = frame.evaluate(self._subject)
        values = np.asarray(column.values)
        if values.dtype == object:
            return False
        # Rounding keeps the order, so only a value that ties with a constant needs a closer look.
        below, above = (self._doubles.searchsorted(values, side) for side in ("left", "right"))
        ties = np.flatnonzero(below != above)
        distinct, which = np.unique(values[ties], return_inverse=True)
        ranks = (2 * below).astype(self._dtype)
        ranks[ties] = np.array(list(map(self._rank, Column(column.type, distinct))), int)[which]
        for (test, deciding), (places, constants) in self._groups.items():
            truths = test(ranks, constants.astype(self._dtype)[:, None])
            truths = truths if deciding else ~truths
            settles[places] = truths if column.known is None else truths & column.known
        return True


def split_clauses(program: Program) -> tuple[ClauseTable, ClauseTable]:
    """Each rule's literals that read x alone, and its others. It holds where either table does."""
    outputs = frozenset(program.outputs)
    clauses = [list(literals(rule.condition, True)) for rule in program.rules]
    of_x = [[one for one in clause if one[0].free.isdisjoint(outputs)] for clause in clauses]
    of_y = [[one for one in clause if not one[0].free.isdisjoint(outputs)] for clause in clauses]
    return ClauseTable(of_x), ClauseTable(of_y)
