"""A ranking's scores: one for each member, discounted by position to those of a sequence."""

from __future__ import annotations

from collections import Counter, defaultdict

import numpy as np

from reqlang.data.columns import Array
from reqlang.errors import DataError
from reqlang.scores.tables import score_array
from reqlang.scores.weights import INFINITE
from reqlang.wording import counted, given, named


def read_discounts(stated: object, name: str, positions: int) -> Array:
    if stated is None:
        return 1 / np.log2(np.arange(positions) + 2)
    discounts = np.array(score_array(stated, "discounts"), dtype=np.float64)
    if discounts.shape != (positions,):
        raise DataError(
            f"`discounts` has the shape {discounts.shape}: expected "
            f"{counted(positions, 'number')}, one for each position of {named(name)}"
        )
    if (wrong := ~((discounts >= 0) & (discounts < INFINITE))).any():
        at = int(wrong.argmax())
        raise DataError(
            f"`discounts` has {given(discounts[at])} at position {at}: "
            "expected a finite number, 0 or more"
        )
    return discounts


def discounted(scores: Array, discounts: Array) -> Array:
    """From a line for each row to one for each of its positions. Infinite scores stay so."""
    scores = scores.clip(-INFINITE, INFINITE)[:, None]
    factors = np.where(np.abs(scores) < INFINITE, discounts[:, None], discounts[:, None] > 0)
    lines: Array = (scores * factors).reshape(len(scores) * len(discounts), scores.shape[2])
    return lines


def top(scores: Array, discounts: Array) -> Array:
    """Each row's highest members, with the highest where the discount is. Too few repeat."""
    rows, size = scores.shape
    if size < len(discounts):
        return np.tile(np.arange(len(discounts)) % max(size, 1), (rows, 1))
    best = np.argsort(-scores, axis=1, kind="stable")[:, : len(discounts)]
    if not (np.diff(discounts, append=0) < 0).all():
        for line, members in zip(scores, best, strict=True):
            members[:] = _smallest(line.tolist(), line[members].tolist(), discounts.tolist())
    return best


def _smallest(scores: list[float], highest: list[float], discounts: list[float]) -> list[int]:
    """The smallest of the best rankings, where positions with one discount can swap members."""
    due: dict[float, Counter[float]] = defaultdict(Counter)
    due[0] = Counter(scores)  # Where nothing counts, any member will do that is not due elsewhere.
    for discount, score in zip(sorted(discounts, reverse=True), highest, strict=True):
        due[discount][score] += 1
        due[0][score] -= 1
    left, ranking = dict(enumerate(scores)), []
    for discount in discounts:
        ranking.append(next(member for member, score in left.items() if due[discount][score]))
        due[discount][left.pop(ranking[-1])] -= 1
    return ranking
