"""Union-find, for splitting a problem into parts that share nothing."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T")


class Partition:
    """Disjoint sets of numbers."""

    def __init__(self) -> None:
        self._parent: dict[int, int] = {}

    def find(self, item: int) -> int:
        parent = self._parent
        while item in parent:
            above = parent[item]
            parent[item] = item = parent.get(above, above)
        return item

    def join(self, a: int, b: int) -> bool:
        """Whether they were apart."""
        a, b = self.find(a), self.find(b)
        if a != b:
            self._parent[max(a, b)] = min(a, b)
        return a != b


def linked(items: Iterable[T], keys: Callable[[T], Iterable[Hashable]]) -> list[list[T]]:
    """The items in groups that share no key, each in its first order. No key is a key too."""
    partition = Partition()
    numbers: dict[Hashable, int] = {}
    firsts = []
    for item in items:
        first, *rest = [numbers.setdefault(key, len(numbers)) for key in keys(item)] or [-1]
        for other in rest:
            partition.join(first, other)
        firsts.append((item, first))
    groups = defaultdict(list)
    for item, first in firsts:
        groups[partition.find(first)].append(item)
    return list(groups.values())
