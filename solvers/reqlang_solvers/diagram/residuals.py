"""What is left of a formula once its first variables have values.

A residual is a number: equal ones share it, and its negative is its negation. A long conjunction
or sum is a linked list in the order of the layers, so a step touches only the parts that read this
layer's variable, and the rest stays one shared tail.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeAlias

from reqlang_solvers.diagram.groups import Group
from reqlang_solvers.diagram.limits import Meter
from reqlang_solvers.formula import Among, And, Node, Not
from reqlang_solvers.terms import Comparison

YES, NO = 1, -1
_EMPTY_SUM = 2
_MAX_LOOSE = 48  # More parts than this are linked into a list again.

# The kinds of residual, with their fields.
_LEAF = 0  # level, mask
_ALL = 1  # members
_LIST = 2  # members: as _ALL, but never spread into a conjunction that holds it
_SUM = 3  # (residual, weight) pairs, and another sum
_BOUND = 4  # sum, limit, whether it must be met exactly

Parts: TypeAlias = Iterable[tuple[int, int]]


def _settled(parts: Parts) -> tuple[int, list[tuple[int, int]]]:
    """The weight of the parts that hold, and the parts that are still open."""
    weights: dict[int, int] = defaultdict(int)
    for part, weight in parts:
        weights[part] += weight
    gain = weights.pop(YES, 0)
    return gain, [(part, weight) for part, weight in weights.items() if weight and part != NO]


class Residuals:
    def __init__(self, group: Group, levels: Mapping[int, int], meter: Meter) -> None:
        self._meter = meter
        self._numbers: dict[tuple[Any, ...], int] = {}
        self._fields: list[tuple[Any, ...]] = [(), (_ALL, frozenset()), (_SUM, (), _EMPTY_SUM)]
        self._level = [len(levels)] * 3  # Of the first variable that each reads.
        self._range = {_EMPTY_SUM: (0, 0)}
        self._outcomes: dict[int, Sequence[Any]] = {}
        self._now = 0
        self.due: dict[int, set[int]] = defaultdict(set)  # The residuals of each level.
        self.leaves: dict[int, dict[int, int]] = defaultdict(dict)  # Those by their masks.
        self.root = self._translate(group, levels)

    def _translate(self, group: Group, levels: Mapping[int, int]) -> int:
        made: dict[Node, int] = {}
        for node, children in group.nodes.items():
            if not len(made) % 1024:
                self._meter.check()
            match node:
                case Among(choice, mask):
                    sign, mask = (NO, choice.everything ^ mask) if mask & 1 else (YES, mask)
                    level = levels[group.leaves[node]]
                    self.leaves[level][mask] = leaf = self._number((_LEAF, level, mask), level)
                    made[node] = sign * leaf
                case Not(operand):
                    made[node] = -made[operand]
                case And():
                    made[node] = self._listed({made[child] for child in children})
                case Comparison(term, equal):
                    pairs = zip(group.nodes[term], term.parts, strict=True)
                    gain, parts = _settled((made[part], int(w)) for part, (_, w) in pairs)
                    limit = -int(term.offset) - gain
                    made[node] = self._bound(self._listed_sum(parts), limit, equal)
        return self._listed({made[rule] for rule in group.rules})

    def _number(self, fields: tuple[Any, ...], level: int) -> int:
        number = self._numbers.get(fields)
        if number is None:
            number = self._numbers[fields] = len(self._fields)
            self._fields.append(fields)
            self._level.append(level)
            self.due[level].update((number, -number))
        return number

    def _first(self, residual: int) -> int:
        return self._level[abs(residual)]

    def _listed(self, members: set[int]) -> int:
        if NO in members:
            return NO
        tail = YES
        backwards = sorted(members - {YES}, key=self._first, reverse=True)
        for level, heads in itertools.groupby(backwards, self._first):
            cell = frozenset([*heads, tail]) - {YES}
            tail = min(cell) if len(cell) == 1 else self._number((_LIST, cell), level)
        return tail

    def _sum(self, parts: Collection[tuple[int, int]], tail: int) -> int:
        if not parts:
            return tail
        level = min(self._level[tail], *(self._first(part) for part, _ in parts))
        number = self._number((_SUM, tuple(sorted(parts)), tail), level)
        if number not in self._range:
            low, high = self._range[tail]
            low += sum(weight for _, weight in parts if weight < 0)
            self._range[number] = low, high + sum(weight for _, weight in parts if weight > 0)
        return number

    def _listed_sum(self, parts: Parts) -> int:
        by_level = defaultdict(list)
        for part, weight in parts:
            by_level[self._first(part)].append((part, weight))
        tail = _EMPTY_SUM
        for level in sorted(by_level, reverse=True):
            tail = self._sum(by_level[level], tail)
        return tail

    def _bound(self, total: int, limit: int, equal: bool) -> int:
        low, high = self._range[total]
        if limit < low or (equal and limit > high):
            return NO
        if limit >= high and (not equal or low == high):
            return YES
        return self._number((_BOUND, total, limit, equal), self._level[total])

    def members(self, residual: int) -> Collection[int]:
        """The residuals whose conjunction this is."""
        if residual > 0 and self._fields[residual][0] == _ALL:
            found: frozenset[int] = self._fields[residual][1]
            return found
        return (residual,)

    def begin(self, level: int, leaves: Mapping[int, Sequence[int]]) -> None:
        """Move to a level, given YES or NO for each of its leaves and each class of values."""
        for passed in self.due.pop(level - 1, ()):
            if passed > 0:
                del self._numbers[self._fields[passed]]
                self._fields[passed] = ()
        self._now, self._outcomes = level, dict(leaves)

    def outcomes(self, residual: int) -> Sequence[int]:
        """What a residual of this level becomes, for each class of values."""
        known, levels, now = self._outcomes, self._level, self._now
        fields = self._fields[abs(residual)]
        if fields[0] == _BOUND and fields[1] in known:  # A count has many of these in each layer.
            known[abs(residual)] = self._step_bound(*fields[1:])
            return self._signed(residual)
        pending = [abs(residual)]
        while pending:
            number = pending.pop()
            if number in known:
                continue
            kind, fields = self._fields[number][0], self._fields[number][1:]
            if kind == _BOUND:
                below = [fields[0]]
            elif kind == _SUM:
                below = [*(abs(part) for part, _ in fields[0]), fields[1]]
            else:
                below = [abs(member) for member in fields[0]]
            missing = [it for it in below if levels[it] == now and it not in known]
            if missing:
                pending += (number, *missing)
            elif kind == _BOUND:
                known[number] = self._step_bound(*fields)
            else:
                known[number] = self._step_sum(*fields) if kind == _SUM else self._step_all(*fields)
        return self._signed(residual)

    def _signed(self, residual: int) -> Sequence[int]:
        if residual not in self._outcomes:
            self._outcomes[residual] = [-outcome for outcome in self._outcomes[-residual]]
        return self._outcomes[residual]

    def _step_bound(self, total: int, limit: int, equal: bool) -> list[int]:
        steps = self._outcomes[total]
        self._meter.spend(2 + 2 * len(steps))
        return [self._bound(rest, limit - gain, equal) for gain, rest in steps]

    def _step_all(self, members: frozenset[int]) -> list[int]:
        due = members & self.due[self._now]
        later = members - due
        columns = list(zip(*map(self._signed, due), strict=True))
        self._meter.spend(8 + len(columns) * (4 + len(due)) // 16)
        results = {column: self._conjoin(column, later) for column in dict.fromkeys(columns)}
        return [results[column] for column in columns]

    def _conjoin(self, changed: Sequence[int], later: frozenset[int]) -> int:
        if NO in changed:
            return NO
        fresh = set(changed) - {YES}
        if not later and len(fresh) <= 1:
            return min(fresh, default=YES)
        fresh = set().union(*map(self.members, fresh))
        self._meter.spend(4 + (len(fresh) + len(later)) // 3)
        if any(-member in fresh or -member in later for member in fresh):
            return NO
        members = later.union([self._listed(fresh)] if len(fresh) > _MAX_LOOSE else fresh)
        if len(members) <= 1:
            return min(members, default=YES)
        return self._number((_ALL, members), min(map(self._first, members)))

    def _step_sum(self, parts: Parts, tail: int) -> list[tuple[int, int]]:
        """For each class, the amount that is now certain and the sum that remains."""
        parts = list(parts)
        while self._level[tail] == self._now:
            _, more, tail = self._fields[tail]
            parts += more
        due = [(part, weight) for part, weight in parts if self._first(part) == self._now]
        later = [(part, weight) for part, weight in parts if self._first(part) != self._now]
        results = []
        for column in zip(*(self._signed(part) for part, _ in due), strict=True):
            self._meter.spend(3 + len(parts) // 3)
            gain, rest = _settled([*later, *zip(column, (w for _, w in due), strict=True)])
            if len(rest) - len(later) > _MAX_LOOSE:
                results.append((gain, self._listed_sum([*rest, *self._unlisted(tail)])))
            else:
                results.append((gain, self._sum(rest, tail)))
        return results

    def _unlisted(self, total: int) -> list[tuple[int, int]]:
        parts: list[tuple[int, int]] = []
        while total != _EMPTY_SUM:
            _, more, total = self._fields[total]
            parts += more
        self._meter.spend(3 * len(parts))
        return parts
