"""The solutions in integers of linear equalities.

Counted in a small decimal unit, they are the points at which equalities hold exactly in doubles.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from typing import TypeAlias

from reqlang_solvers.terms import Exact

Vector: TypeAlias = dict[int, int]
MAX_SIZE = 100  # The most unknowns that are worth the work.


def moved(vector: Vector, times: int, stride: Vector) -> Vector:
    return vector | {place: vector.get(place, 0) + times * x for place, x in stride.items()}


def _dot(weights: Mapping[int, int], vector: Vector) -> int:
    return sum(weight * vector.get(place, 0) for place, weight in weights.items())


class Lattice:
    """`sums` are the equalities' weights. Unknowns late in `order` make up for the earlier ones."""

    def __init__(self, sums: Sequence[Mapping[int, int]], order: Iterable[int]) -> None:
        places = list(order)
        self._left = [{place: 1} for place in places]
        self._sums = [(weights, self._isolate(weights)) for weights in sums]
        # Each keeps the equalities true, and leaves the unknowns before its own alone.
        self.strides = [(p, stride) for p in places if (stride := self._isolate({p: 1}))]

    def _isolate(self, weights: Mapping[int, int]) -> Vector | None:
        """Euclid's algorithm: takes out the only basis vector left that changes this sum."""
        changing = [(_dot(weights, vector), vector) for vector in self._left]
        self._left = []
        while True:
            self._left += [vector for change, vector in changing if not change]
            changing = sorted((pair for pair in changing if pair[0]), key=lambda pair: abs(pair[0]))
            if len(changing) <= 1:
                return changing[0][1] if changing else None
            least, shortest = changing[0]
            changing[1:] = [(c % least, moved(v, -(c // least), shortest)) for c, v in changing[1:]]

    def solution(self, totals: Sequence[Exact]) -> Vector | None:
        """Integers for which the sums have these totals, with each free one as near 0 as it can."""
        vector: Vector = {}
        for (weights, stride), total in zip(self._sums, totals, strict=True):
            if stride is not None:
                times = (total - _dot(weights, vector)) // _dot(weights, stride)
                vector = moved(vector, times, stride)
            if _dot(weights, vector) != total:
                return None
        for place, stride in self.strides:
            vector = moved(vector, round(Fraction(-vector.get(place, 0), stride[place])), stride)
        return vector
