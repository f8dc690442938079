"""Conditions on one sequence that have a fixed window, decided for every length by automata."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from reqlang.analysis.assertions import Assertion
from reqlang.evaluate.rule_file import RuleFile
from reqlang.language import functions
from reqlang.language.build import Builder
from reqlang.language.program import (
    And,
    Call,
    Chain,
    Compare,
    Constant,
    Fold,
    Node,
    Not,
    Program,
    Reduction,
    Rule,
    Variable,
    walk,
)
from reqlang.language.types import BOOL, SeqType, has_any_length
from reqlang.lowering.windows import NotLocal, window_automaton
from reqlang.scores.layout import item_space
from reqlang_grammar.tree import NOWHERE
from reqlang_solvers.layered.graph import DEAD

_MOST_MOVES = 500_000  # Of the product.
_LONGEST_COUNT = 1000


class _State(NamedTuple):
    length: int  # It stops at a number past which no test tells lengths apart.
    places: tuple[int, ...]  # In each automaton.


Test: TypeAlias = Callable[[_State], bool]


def sequences_in(assertions: Iterable[Assertion]) -> list[Variable]:
    """The sequences of labels that some of these read alone."""
    alone = (
        v for assertion in assertions if len(assertion.node.free) == 1 for v in assertion.node.free
    )
    return [
        variable
        for variable in dict.fromkeys(alone)
        if has_any_length(variable.type) and not variable.optional and not variable.owner
        if item_space(variable) is not None
    ]


class ProductAutomaton:
    """The automata of the assertions that read only short windows of a sequence, run together."""

    def __init__(
        self,
        program: Program,
        sequence: Variable,
        assertions: Sequence[Assertion],
        check: Callable[[], object],
    ) -> None:
        kind, space = sequence.type, item_space(sequence)
        assert isinstance(kind, SeqType)
        assert space is not None
        self._sequence, self._labels, self._check = sequence, space.size, check
        self._program = replace(
            program, inputs=(), outputs=(sequence,), assumptions=(), costs=(), warnings=()
        )
        self._automata: list[tuple[list[list[int]], list[bool]]] = []
        self._length_cap = 0
        self._tests: list[Test] = []
        if max(kind.least, kind.most or 0) <= _LONGEST_COUNT:
            self._length_cap = max(kind.least, kind.most or 0) + 1
            self._tests.append(lambda state: bool(kind.admits(state.length)))
        for node, value, holds in assertions:
            for part in node.operands if isinstance(node, And) and value and holds else [node]:
                self._add(Assertion(part, value, holds))

    def shortest(self) -> int | None:
        """The least length at which the assertions hold, if any. Raises `NotLocal` if too large."""
        seen = {self._start}
        layer, length = set(seen), 0
        while layer:
            if any(map(self._accepts, layer)):
                return length
            layer, length = self._after(layer) - seen, length + 1
            seen |= layer
            if len(seen) * self._labels > _MOST_MOVES:
                raise NotLocal
        return None

    @property
    def _start(self) -> _State:
        return _State(0, (0,) * len(self._automata))

    def _accepts(self, state: _State) -> bool:
        return all(test(state) for test in self._tests)

    def _after(self, layer: Iterable[_State]) -> set[_State]:
        reached = set()
        for length, places in layer:
            self._check()
            rows = [moves[place] for (moves, _), place in zip(self._automata, places, strict=True)]
            for onward in zip(*rows, strict=True) if rows else [()]:
                reached.add(_State(min(length + 1, self._length_cap), onward))
        return reached

    def _add(self, assertion: Assertion) -> None:
        before = len(self._automata)
        try:
            test = self._test(assertion.node, assertion.value)
            self._tests.append(lambda state: test(state) == assertion.holds)
        except NotLocal:
            del self._automata[before:]

    def _test(self, node: Node, value: bool) -> Test:
        """Whether the node has this truth value."""
        if not node.free <= {self._sequence}:
            raise NotLocal
        build = Builder(walk([node]))
        match node:
            case Not():
                return self._test(node.operand, not value)
            case Chain():
                tests = [self._test(operand, value) for operand in node.operands]
                combine = all if isinstance(node, And) == value else any
                return lambda state: combine(test(state) for test in tests)
            case Compare(
                left=Call(function=functions.LENGTH, arguments=(self._sequence,)),
                right=Constant(value=int(size)),
            ) if size <= _LONGEST_COUNT:
                self._length_cap, relation = max(self._length_cap, size + 1), node.relation
                return lambda state: bool(relation.test(state.length, size) == value)
            case Fold() if node.is_quantifier:
                is_all = node.reduction is Reduction.ALL
                body = node.body if is_all else build.not_(node.body)
                if is_all != value:  # One item decides it, so ask whether none does.
                    body = build.default(BOOL, body, build.constant(BOOL, True))
                loop = build.fold(BOOL, Reduction.ALL, node.variable, node.items, None, body, 1)
                every = self._automaton(loop)
                return every if is_all == value else lambda state: not every(state)
        return self._automaton(node if value else build.not_(node))

    def _automaton(self, node: Node) -> Test:
        self._check()
        program = replace(self._program, rules=(Rule("", None, node, NOWHERE),))
        automaton = window_automaton(program, lambda: RuleFile(program).column_evaluator)
        if automaton is None:
            raise NotLocal
        # DEAD is the index of one more state, which nothing leaves.
        accepts, at = [*automaton.accepts.tolist(), False], len(self._automata)
        self._automata.append(([*automaton.moves.tolist(), [DEAD] * self._labels], accepts))
        return lambda state: accepts[state.places[at]]
