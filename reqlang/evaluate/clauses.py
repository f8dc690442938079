"""Many clauses over a few tests, for one row: each test runs once, and each rule is a bit."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from reqlang.language.types import Value

Test: TypeAlias = Callable[[Value, Value], Value]
# A slot, how it is set against a constant, that constant, and the outcome that settles a clause.
Literal: TypeAlias = tuple[int, Test, Value, bool]


class Clauses:
    """`clauses` are by the place of their rule, among `size` rules."""

    def __init__(self, clauses: Mapping[int, Sequence[Literal]], size: int) -> None:
        settled: defaultdict[tuple[int, Test, Value], list[int]] = defaultdict(lambda: [0, 0])
        for place, literals in clauses.items():
            for slot, test, constant, outcome in literals:
                settled[slot, test, constant][outcome] |= 1 << place
        self._tests = [(*test, if_false, if_true) for test, (if_false, if_true) in settled.items()]
        self._all = sum(1 << place for place in clauses)
        self._size = size

    def verdicts(self, slots: Sequence[Value]) -> list[bool | None]:
        """One for each rule. Those of the rules that are no clauses are true."""
        true = unknown = 0
        for slot, test, constant, if_false, if_true in self._tests:
            value = slots[slot]
            if value is None:
                unknown |= if_false | if_true
            else:
                true |= if_true if test(value, constant) else if_false
        verdicts: list[bool | None] = [True] * self._size
        broken = self._all & ~true
        while broken:
            place = broken.bit_length() - 1
            verdicts[place] = None if unknown >> place & 1 else False
            broken ^= 1 << place
        return verdicts
