"""Whole-number weights, as a (slots, m) array: from scores, and from the y to stay near."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from reqlang.data.columns import Array
from reqlang.search.layout import Layout, Part

INFINITE = 1e9
_ROOM = 1 + 2**-28  # For the error of the bound itself, and for what rounding adds to a sum.


class Term(NamedTuple):
    """(count, size, m) scores, of which a y takes one from each `size`, `repeats` times."""

    scores: Array
    repeats: int = 1


def round_to_grid(terms: Sequence[Term]) -> None:
    """Scale each row's scores in place to the largest whole numbers whose sums are all exact.

    An infinite score becomes one weight, which is more than all finite ones can make up.
    """
    terms = [term for term in terms if term.scores.size]
    if not terms:
        return
    sizes = [np.abs(term.scores) for term in terms]
    signs: dict[int, Array] = {}
    for at, (term, size) in enumerate(zip(terms, sizes, strict=True)):
        if size.max() >= INFINITE:
            endless = size >= INFINITE
            signs[at] = np.sign(term.scores) * endless
            size[endless] = term.scores[endless] = 0
    bound = sum(_total(size) * term.repeats for term, size in zip(terms, sizes, strict=True))
    exponent = np.frexp(bound * _ROOM)[1]
    if signs:
        large = np.ldexp(2.0, exponent)
        count = sum(_total(np.abs(sign)) * terms[at].repeats for at, sign in signs.items())
        exponent = np.frexp((bound + count * large) * _ROOM)[1]
    shift = 53 - exponent
    for at, (scores, repeats) in enumerate(terms):
        if at in signs:
            scores += signs[at] * large
        if not repeats:
            scores[...] = 0
        elif shift.max() < 1000:
            scores *= np.ldexp(1.0, shift)
        else:
            np.ldexp(scores, shift, out=scores)
        np.rint(scores, out=scores)


def round_logits(logits: Array) -> Array | None:
    """`round_to_grid` for one row of doubles, or `None` unless their sizes are ordinary."""
    bound = np.minimum(np.abs(logits), INFINITE).cumsum().item(-1)
    if not 1e-200 < bound < INFINITE:
        return None
    rounded: Array = np.rint(logits * 2.0 ** (53 - math.frexp(bound * _ROOM)[1]))
    return rounded


def _total(sizes: Array) -> Array:
    """Added in order, so that a row's grid does not depend on the rows beside it."""
    largest = sizes[:, 0] if sizes.shape[1] == 1 else sizes.max(axis=1)
    total: Array = largest.cumsum(axis=0)[-1] if largest.shape[1] == 1 else largest.sum(axis=0)
    return total


def clear_winners(scores: Array, longest: int) -> tuple[Array, Array]:
    """The highest in each column, and where another might win once they are rounded.

    `longest` is the most columns that one row has.
    """
    top = scores.max(axis=0, initial=-np.inf)
    lowest = scores.min(initial=0)
    if lowest <= -INFINITE:
        lowest = scores.min(initial=0, where=scores > -INFINITE)
    largest = max(top.max(initial=1), -lowest)
    coarsest_grid = min(largest, INFINITE) * longest * (1 + 4 * longest) * 2.0**-50
    close = scores >= top - coarsest_grid
    labels = np.arange(len(scores), dtype=np.min_scalar_type(len(scores)))
    winners = (close * labels[:, None]).max(axis=0).astype(np.intp)
    rivals = close.sum(axis=0, dtype=labels.dtype)
    return winners, (rivals > 1) | (np.abs(top) >= INFINITE)


def near(layout: Layout, values: Array) -> Array:
    """Weights under which the highest y is the one that changes these values least."""
    weights = np.empty((layout.slots, values.shape[1]))
    for part in layout.parts:
        own = values[part.choices]
        if part.flags:
            weights[part.slots] = 2 * own - 1
        else:
            gaps = np.abs(np.arange(part.size)[:, None] - own[:, None])
            costs = gaps if part.space.is_number else gaps > 0
            weights[part.slots] = -1.0 * costs.reshape(-1, values.shape[1])
    return weights


def ranks(scores: Array) -> Array:
    """Weights that order one label as its scores do, whatever their size."""
    return np.unique(scores, return_inverse=True)[1].astype(np.float64)


def highest(layout: Layout, weights: Array) -> Array:
    """The values with the highest weight when there are no rules."""
    rows = weights.shape[1]
    values = np.empty(
        (layout.count, rows), dtype=np.int8 if all(p.size < 128 for p in layout.parts) else np.int32
    )
    for part in layout.parts:
        own = weights[part.slots]
        if part.flags:
            values[part.choices] = own > 0
        elif part.links is None or part.count < 2:
            values[part.choices] = own.reshape(part.count, part.size, rows).argmax(axis=1)
        else:
            values[part.choices] = _viterbi(part, own, weights[part.links])
    return values


def _viterbi(part: Part, weights: Array, links: Array) -> Array:
    """From the end backwards, so that the walk from the start breaks ties towards the smallest."""
    own = weights.reshape(part.count, part.size, -1)
    links = links.reshape(part.size, part.size, -1)
    onward, steps = own[-1], []
    for position in reversed(range(part.count - 1)):
        options = links + onward
        steps.append(options.argmax(axis=1))
        onward = own[position] + options.max(axis=1)
    path, rows = [onward.argmax(axis=0)], np.arange(own.shape[2])
    for step in reversed(steps):
        path.append(step[path[-1], rows])
    return np.array(path)


def totals(layout: Layout, weights: Array, values: Array) -> Array:
    """The weight of each column of values, under one row's weights."""
    total: Array = np.append(weights, 0)[layout.slots_of(values)].sum(axis=0)
    return total
