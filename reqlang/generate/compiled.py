"""A condition over a scanner's bits: whether a text meets it, and how far off it is."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from reqlang.generate.conditions import (
    AtLeast,
    Contains,
    LongerThan,
    TextCondition,
    at_length,
    leaves,
)
from reqlang.generate.scanner import Scan, Scanner


def each_bit(bits: int) -> Iterator[int]:
    while bits:
        yield bits & -bits
        bits &= bits - 1


@dataclass(frozen=True, eq=False)
class Gate:
    """At least `count` of: the patterns `present`, the lack of those `absent`, other gates."""

    count: int
    present: int
    absent: int
    gates: tuple[Gate, ...]

    def _lacking(self, bits: int) -> int:
        return self.count - (self.present & bits | self.absent & ~bits).bit_count()

    def holds(self, bits: int) -> bool:
        return self._lacking(bits) <= sum(gate.holds(bits) for gate in self.gates)

    def cost(self, found: int, closing: int, price: Callable[[int], float]) -> float:
        """What the cheapest patterns cost that would make it hold. Undoing one costs 1."""
        lacking = self._lacking(found | closing)
        if lacking <= 0:
            return 0
        costs = [price(bit) for bit in each_bit(self.present & ~(found | closing))]
        costs += [1] * (self.absent & closing & ~found).bit_count()
        costs += [gate.cost(found, closing, price) for gate in self.gates]
        return sum(sorted(costs)[:lacking]) if lacking <= len(costs) else math.inf

    def wanted(self, found: int) -> int:
        """The patterns that would still help."""
        if self._lacking(found) <= 0:
            return 0
        wanted = self.present & ~found
        for gate in self.gates:
            wanted |= gate.wanted(found)
        return wanted


class LengthCase(NamedTuple):
    """What is asked of a text of `shortest` to `longest` characters."""

    shortest: int
    longest: float
    gate: Gate


class CompiledCondition:
    """A condition as a scanner for its patterns, and a gate for each range of lengths."""

    def __init__(self, condition: TextCondition) -> None:
        self.scanner = Scanner(condition)
        steps = sorted(
            {leaf.than + 1 for leaf in leaves(condition) if isinstance(leaf, LongerThan)}
        )
        self.length_cap = max(steps, default=0)  # All lengths from here on are alike.
        self.cases = [
            LengthCase(shortest, beyond - 1, self._gate(rest))
            for shortest, beyond in zip([0, *steps], [*steps, math.inf], strict=True)
            if (rest := at_length(condition, shortest)) is not False
        ]

    def holds(self, scan: Scan, found: int, length: int) -> bool:
        for shortest, longest, gate in self.cases:
            if shortest <= length <= longest:
                return gate.holds(found | self.scanner.closing(scan))
        return False

    def cost(
        self, case: LengthCase, scan: Scan, found: int, price: Callable[[int], float]
    ) -> float:
        """Infinite only if no text will do. An ending that is there costs nothing either way."""
        closing = self.scanner.closing(scan)
        endings = closing & self.scanner.ends["end"]
        return case.gate.cost(found, closing ^ endings, lambda b: 0 if b & endings else price(b))

    def letters(self, case: LengthCase, scan: Scan, found: int) -> float:
        """The cost in characters."""
        rests = self.scanner.rests
        return self.cost(
            case, scan, found, lambda bit: min(map(len, rests(scan, bit)), default=math.inf)
        )

    def _gate(self, condition: TextCondition) -> Gate:
        if condition is True:
            return Gate(0, 0, 0, ())
        whole = condition if isinstance(condition, AtLeast) else AtLeast(1, (condition,))
        bits, gates = [0, 0], []
        for part in whole.parts:
            # A pattern that is counted twice needs a gate of its own.
            if (
                isinstance(part, Contains)
                and not bits[part.wanted] & self.scanner.bits[part.pattern]
            ):
                bits[part.wanted] |= self.scanner.bits[part.pattern]
            else:
                gates.append(self._gate(part))
        return Gate(whole.count, bits[True], bits[False], tuple(gates))
