"""Rules that only look at a sequence's neighbours, as one automaton for every length.

A state is the last few items. The evaluator fills in the moves, from all the short sequences.

A clause that reads only so many items `before` and `after` a position has the same truth there as
in that window cut out of the sequence. So short sequences settle it for every length.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from reqlang.data.columns import Column, Mask, Ragged
from reqlang.data.labels import LabelSpace
from reqlang.evaluate.columns import ColumnEvaluator
from reqlang.language.functions import INSIDE, ITEM, LENGTH
from reqlang.language.program import (
    And,
    Call,
    Compare,
    Constant,
    Fold,
    Node,
    Program,
    Range,
    Reduction,
    Relation,
    Sum,
    Variable,
)
from reqlang.language.types import SeqType
from reqlang.scores.layout import item_space
from reqlang_solvers.layered.automaton import Automaton
from reqlang_solvers.layered.graph import DEAD

_MOST_MOVES = 16_384  # Past this a diagram is quicker, since it merges states that are alike.
_LONGEST_WINDOW = 12
_MOST_TERMS = 50_000  # No timeout covers this work.


def window_automaton(program: Program, columns: Callable[[], ColumnEvaluator]) -> Automaton | None:
    """`None` unless the one output is a sequence, and the rules read only short windows of it."""
    output, *others = program.outputs
    space = item_space(output)
    if others or space is None or not isinstance(output.type, SeqType):
        return None
    if output.type.length is not None or not space.size:
        return None
    if sum(rule.condition.size for rule in program.rules) > _MOST_TERMS:
        return None
    try:
        parts = [clause for rule in program.rules for clause in _clauses(rule.condition, output)]
    except NotLocal:
        return None
    after = max((part.after for part in parts), default=0)
    memory = max([1, *(max(part.before + after, part.head, part.tail) for part in parts)])
    if memory >= _LONGEST_WINDOW or space.size ** (memory + 1) > _MOST_MOVES:
        return None

    moves, accepts, last = [], [], []
    evaluator = columns()
    here, first = _Sequences(evaluator, output, space, 0), 0
    for length in range(memory + 1):
        onward = _Sequences(evaluator, output, space, length + 1)
        allowed = onward.hold(parts, [length - after], head=length + 1 == memory, tail=False)
        first += here.count * (length < memory)
        targets = first + np.arange(onward.count) % space.size**memory
        moves.append(np.where(allowed, targets, DEAD).reshape(here.count, space.size))
        accepts.append(here.hold(parts, range(length - after, length), length < memory, tail=True))
        last.append(np.arange(here.count) % space.size)
        here = onward
    return Automaton(*map(np.concatenate, (moves, accepts, last))).trimmed()


class _Sequences:
    """All the sequences of one length, ascending."""

    def __init__(
        self, evaluator: ColumnEvaluator, output: Variable, space: LabelSpace, length: int
    ) -> None:
        self._output, self._space, self._length = output, space, length
        self.count: int = space.size**length
        powers = space.size ** np.arange(length)[::-1]
        self._values = np.arange(self.count)[:, None] // powers % space.size
        items = Ragged.packed(np.full(self.count, length), space.column(self._values.ravel()))
        self._frame = evaluator.frame(self.count, {output: Column(output.type, items)})

    def hold(
        self, parts: Sequence[_LocalClause], places: Sequence[int], head: bool, tail: bool
    ) -> Mask:
        """Where the loops hold at these places, and the clauses about the ends that are asked."""
        holds = np.ones(self.count, dtype=bool)
        for part in parts:
            if part.loop is None:
                if (head and part.head) or (tail and part.tail):
                    holds &= self._frame.holds(part.body)
                continue
            variable = part.loop.variable
            for place in places:
                if part.skipped[0] <= place < self._length - part.skipped[1]:
                    if part.loop.items is self._output:
                        value = self._space.column(self._values[:, place])
                    else:
                        value = Column.of(variable.type, [place])
                    holds &= self._frame.bind({variable: value}).holds(part.body)
        return holds


class NotLocal(Exception):
    """A rule reads more of the sequence than a fixed window."""


@dataclass(frozen=True)
class _LocalClause:
    """It holds at each position but the `skipped` first and last, or once if it has no `loop`."""

    body: Node
    loop: Fold | None = None
    skipped: tuple[int, int] = (0, 0)
    before: int = 0
    after: int = 0
    head: int = 0  # With no loop, it reads so many positions at the start,
    tail: int = 0  # or so many at the end.


class _Affine(NamedTuple):
    """position·i + length·len(y) + constant"""

    position: int
    length: int
    constant: int


def _clauses(condition: Node, output: Variable) -> Iterator[_LocalClause]:
    """The parts that must all hold. Raises `NotLocal`."""
    if not condition.free <= {output}:
        raise NotLocal
    match condition:
        case And():
            for operand in condition.operands:
                yield from _clauses(operand, output)
        case Fold(reduction=Reduction.ALL, items=Range() as span) if output in span.free:
            low, high = (_affine(end, output, None) for end in span.children)
            if low is None or high is None or (low.length, high.length) != (0, 1):
                raise NotLocal
            first, last = skipped = low.constant, -1 - high.constant
            reach = _reach(condition.body, output, condition.variable)
            if min(skipped) < 0 or not reach.keys() <= {"before", "after"}:
                raise NotLocal
            before, after = max(reach["before"], first), max(reach["after"], last)
            yield _LocalClause(condition.body, condition, skipped, before, after)
        case Fold(reduction=Reduction.ALL) if condition.items is output:
            if output in condition.body.free:
                raise NotLocal
            yield _LocalClause(condition.body, condition)
        case _:
            reach = _reach(condition, output, None)
            if {"head", "tail"} <= reach.keys():
                raise NotLocal
            end = "tail" if "tail" in reach else "head"
            size = max(reach[end], reach["length"], 1)
            yield (
                _LocalClause(condition, tail=size)
                if end == "tail"
                else _LocalClause(condition, head=size)
            )


def _reach(body: Node, output: Variable, index: Variable | None) -> defaultdict[str, int]:
    """How far the body reads: "before" or "after" `index`, at the "head" or "tail", or "length"."""
    reach: defaultdict[str, int] = defaultdict(int)
    seen: set[Node] = set()
    pending = [body]
    while pending:
        node = pending.pop()
        if node in seen or (output not in node.free and index not in node.free):
            continue
        seen.add(node)
        if (need := _need(node, output, index)) is not None:
            reach[need[0]] = max(reach[need[0]], need[1])
        elif isinstance(node, Variable):
            raise NotLocal
        else:
            pending.extend(node.children)
    return reach


def _need(node: Node, output: Variable, index: Variable | None) -> tuple[str, int] | None:
    """What a look at one item, or a comparison of positions, must see."""
    if isinstance(node, Call) and node.function in (INSIDE, ITEM) and node.arguments[0] is output:
        match _affine(node.arguments[1], output, index):
            case (1, 0, offset):
                return ("before", -offset) if offset < 0 else ("after", offset)
            case (0, 0, offset):
                return "head", offset + 1
            case (0, 1, offset):
                return "tail", -offset
    if isinstance(node, Compare):
        difference = _total((node.left,), (node.right,), output, index)
        strict = node.relation in (Relation.LT, Relation.GE)
        mirrored = node.relation in (Relation.GT, Relation.LE)
        # A count that is cut off at some cap compares as before with a number below the cap.
        # With `<` or `>=`, the cap itself will do.
        match difference:
            case (1, 0, constant):
                return "before", -constant + (not strict)
            case (-1, 0, constant):
                return "before", constant + (not mirrored)
            case (-1, 1, constant):
                return "after", -constant - strict
            case (1, -1, constant):
                return "after", constant - mirrored
            case (0, 1, constant):
                return "length", -constant + (not strict)
    return None


def _affine(node: Node, output: Variable, index: Variable | None) -> _Affine | None:
    if node is index:
        return _Affine(1, 0, 0)
    if isinstance(node, Call) and node.function is LENGTH and node.arguments[0] is output:
        return _Affine(0, 1, 0)
    if isinstance(node, Constant) and type(node.value) is int:
        return _Affine(0, 0, node.value)
    return _total(node.added, node.subtracted, output, index) if isinstance(node, Sum) else None


def _total(
    added: tuple[Node, ...], subtracted: tuple[Node, ...], output: Variable, index: Variable | None
) -> _Affine | None:
    total = _Affine(0, 0, 0)
    for sign, terms in ((1, added), (-1, subtracted)):
        for term in terms:
            if (own := _affine(term, output, index)) is None:
                return None
            total = _Affine(*(old + sign * new for old, new in zip(total, own, strict=True)))
    return total
