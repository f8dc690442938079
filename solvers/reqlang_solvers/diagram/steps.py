"""A chain as a straight list of steps, each `max(result[skip], result[take] + gain)`.

An edge that weighs nothing needs no step, and equal steps are shared. So this suits one row in
plain Python, and also thousands of rows with one array for each result.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from reqlang_solvers.diagram.layers import DEAD, NO_SLOT, Array, Chain, Layer, Mask
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.masks import width

_NOTHING, _END = 0, 1  # The first two results: minus infinity, and zero.
_FIRST = 2


class Steps:
    """The chain's choices must have a column for each value.

    A step's gain is one of `sources`: a slot, nothing, or a test that some evidence passes.
    """

    def __init__(self, chain: Chain) -> None:
        self.chain = chain
        self._slots: dict[int, int] = {}
        self._tests: dict[tuple[Layer, int], int] = {}
        self._numbers: dict[tuple[int, int, Any, int, int], int] = {}
        results = [_END, _NOTHING]
        for layer in reversed(chain.layers):
            results = [*self._add(layer, results), _NOTHING]
        self.root = results[0]
        # Gains are laid out as the slots, then the tests, then one zero.
        place: dict[Any, int] = {key: i for i, key in enumerate([*self._slots, *self._tests, None])}
        self.slots, self.tests = list(self._slots), list(self._tests)
        self.steps = [(skip, take, place[gain]) for skip, take, gain, _, _ in self._numbers]
        self.marks = [(position, value) for *_, position, value in self._numbers]
        del self._slots, self._tests, self._numbers

    def _add(self, layer: Layer, below: Sequence[int]) -> list[int]:
        columns = range(layer.children.shape[1])
        own = [[s for f in layer.own if (s := f.slot(v)) is not None] for v in columns]
        joint = [slots.tolist() for slots in layer.slots]
        results = []
        for node, children in enumerate(layer.children.tolist()):
            if layer.given and len(set(children)) == 1:
                results.append(below[children[0]])
                continue
            result = _NOTHING
            for value, child in enumerate(children):
                if child == DEAD:
                    continue
                take = below[child]
                if layer.given:
                    self._tests[layer, value] = 0
                    result = self._step(result, take, (layer, value), 0, 0)
                    continue
                slots = own[value] + [s for it in joint if (s := it[node][value]) != NO_SLOT]
                self._slots.update(dict.fromkeys(slots, 0))
                for slot in slots[1:]:
                    take = self._step(_NOTHING, take, slot, 0, 0)
                if value or slots:
                    gain = slots[0] if slots else None
                    result = self._step(result, take, gain, layer.position, value)
                else:
                    result = take
            results.append(result)
        return results

    def _step(self, skip: int, take: int, gain: Any, position: int, value: int) -> int:
        """Taking it sets the position to the value, unless that is 0."""
        key = (skip, take, gain, position, value)
        return self._numbers.setdefault(key, _FIRST + len(self._numbers))

    @cached_property
    def _ranks(self) -> tuple[int, list[int]]:
        """Binary digits below the weights, and what each step costs there: the declared order."""
        shifts, digits = {}, 0
        for layer in reversed(self.chain.chosen):
            shifts[layer.position] = digits
            digits += width(layer.size)
        costs = {mark: mark[1] and mark[1] << shifts[mark[0]] for mark in set(self.marks)}
        return digits, [costs[mark] for mark in self.marks]

    def one(self, weights: Sequence[float] | None, given: Sequence[int], values: list[int]) -> bool:
        """Fill in the chain's values, which start at 0. Says whether the row is feasible."""
        gains: list[Any] = [weights[s] for s in self.slots] if weights else [0.0] * len(self.slots)
        steps = self.steps
        if self.chain.reordered:  # Python's integers have room for the ties too.
            digits, costs = self._ranks
            floor: float = -1 << (digits + 64)
            gains = [int(gain) << digits for gain in gains]
            zero: float = 0
        else:
            floor, zero = -math.inf, 0.0
        for layer, column in self.tests:
            gains.append(zero if layer.column(given[layer.position]) == column else floor)
        gains.append(zero)
        results = [floor, zero]
        push = results.append
        if self.chain.reordered:
            for (skip, take, gain), cost in zip(steps, costs, strict=True):
                old, new = results[skip], results[take] + gains[gain] - cost
                push(new if new > old else old)
            floor = int(floor) >> 1
        else:
            for skip, take, gain in steps:
                old, new = results[skip], results[take] + gains[gain]
                push(new if new > old else old)
        at = self.root
        if results[at] <= floor:
            return False
        while at != _END:
            skip, take, _ = steps[at - _FIRST]
            if results[at] == results[skip]:
                at = skip
            else:
                position, value = self.marks[at - _FIRST]
                if value:
                    values[position] = value
                at = take
        return True

    @cached_property
    def _registers(self) -> list[int]:
        """Where each result is kept. One that is no longer needed gives its place to another."""
        last_use = {used: i for i, (*pair, _) in enumerate(self.steps) for used in pair}
        registers, count = [_NOTHING, _END], _FIRST
        free: list[int] = []
        for index, (*pair, _) in enumerate(self.steps):
            free += [registers[it] for it in set(pair) if it >= _FIRST and last_use[it] == index]
            if not free:
                free, count = [count], count + 1
            registers.append(free.pop())
        return registers

    def many(self, weights: Array | None, given: Array, values: Array) -> tuple[Mask, Mask]:
        """Fill in the chain's rows of `values`, which start at 0.

        Says which rows are feasible, and which have ties that the declared order must settle.
        """
        rows = values.shape[1]
        registers = self._registers
        space = list(np.empty((max(registers) + 2, rows)))
        space[_NOTHING][:], space[_END][:] = -np.inf, 0
        zero, spare = space[_END], space[-1]
        gains = [zero if weights is None else weights[slot] for slot in self.slots]
        for layer, column in self.tests:
            gains.append(np.where(layer.column(given[layer.position]) == column, 0, -np.inf))
        gains.append(zero)
        results = [space[register] for register in registers]
        forks = sum(skip != _NOTHING for skip, _, _ in self.steps)
        reordered = self.chain.reordered
        flags = np.empty((forks * (1 + reordered), rows), dtype=bool)
        unused = iter(flags)
        for (skip, take, gain), result in zip(self.steps, results[_FIRST:], strict=True):
            if skip == _NOTHING:
                np.add(results[take], gains[gain], result)
                continue
            np.add(results[take], gains[gain], spare)
            np.greater(spare, results[skip], next(unused))
            if reordered:
                np.equal(spare, results[skip], next(unused))
            np.maximum(spare, results[skip], out=result)
        feasible = results[self.root] > -np.inf
        return feasible, feasible & self._trace(flags, values)

    def _trace(self, flags: Mask, values: Array) -> Mask:
        """Walk back from the root with sets of rows, held as the bits of integers."""
        rows = values.shape[1]
        packed = np.packbits(flags, axis=1, bitorder="little")
        sets = [int.from_bytes(row, "little") for row in packed]
        reach = [0] * (_FIRST + len(self.steps))
        reach[self.root] = (1 << rows) - 1
        reordered, tied = self.chain.reordered, 0
        marked: dict[tuple[int, int], int] = {}
        for (skip, take, _), mark in zip(self.steps[::-1], self.marks[::-1], strict=True):
            taken = here = reach.pop()
            if skip != _NOTHING:
                if reordered:
                    tied |= here & sets.pop()
                taken = here & sets.pop()
                reach[skip] |= here ^ taken
            reach[take] |= taken
            if mark[1]:
                marked[mark] = marked.get(mark, 0) | taken
        size = (rows + 7) // 8
        data = b"".join(it.to_bytes(size, "little") for it in (*marked.values(), tied))
        packed = np.frombuffer(data, dtype=np.uint8).reshape(-1, size)
        bits = np.unpackbits(packed, axis=1, count=rows, bitorder="little")
        for (position, value), chosen in zip(marked, bits.view(np.int8), strict=False):
            values[position] += chosen if value == 1 else chosen * values.dtype.type(value)
        found: Mask = bits[-1].view(bool)
        return found
