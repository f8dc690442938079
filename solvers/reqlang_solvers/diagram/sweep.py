"""Max-sum over a chain, a whole layer at a time. Arrays end in an axis over the batch's rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from reqlang_solvers.diagram.layers import NO_SLOT, Array, Chain, Layer, Mask
from reqlang_solvers.masks import width
from reqlang_solvers.objective import Factor

_EXACT_BITS = 53
_BARRED = 2.0**60
_KEPT_CELLS = 1 << 27  # One byte each, from the way up until the way down.
_LAYER_CELLS = 1 << 17  # Doubles, few enough to stay in the cache.

# The weight of each value (size, rows), and of each edge (nodes, columns, rows). `None` is zero.
Gains = Callable[[Layer], tuple[Array | None, Array | None]]


class _Tight(NamedTuple):
    """Which edges of a layer are the best from their node, and which values best in their class."""

    edges: Mask
    values: Mask | None


def own_gain(factors: Sequence[Factor], size: int, weights: Array) -> Array | None:
    total = None
    for factor in factors:
        gain = weights[factor.start : factor.start + max(size - factor.skipped, 0)]
        if factor.skipped:
            gain = np.concatenate([np.zeros((size - len(gain), weights.shape[1])), gain])
        total = gain if total is None else total + gain
    return total


def chunks(rows: int, most: int) -> Iterator[slice]:
    """Even slices, so that the last is not a short one."""
    count = -(-rows // max(most, 1))
    return (slice(rows * part // count, rows * (part + 1) // count) for part in range(count))


def by_layers(chain: Chain, weights: Array | None, given: Array, values: Array) -> Mask:
    """Fill in the chain's rows of `values`, and say which of the batch's rows are feasible."""
    cells = [layer.children.size + layer.size for layer in chain.layers]
    most = min(_KEPT_CELLS // sum(cells), max(_LAYER_CELLS * len(cells) // sum(cells), 16))
    feasible = np.empty(values.shape[1], dtype=bool)
    for part in chunks(len(feasible), min(most, _KEPT_CELLS // 32 // max(cells))):
        some = None if weights is None else weights[:, part]
        feasible[part] = _solve(chain, some, given[:, part], values[:, part])
    return feasible


def _solve(chain: Chain, weights: Array | None, given: Array, values: Array) -> Mask:
    def scores(layer: Layer) -> tuple[Array | None, Array | None]:
        if weights is None:
            return None, None
        joint = None
        for slots in layer.slots:
            gain = weights[slots]
            gain[slots == NO_SLOT] = 0
            joint = gain if joint is None else joint + gain
        return own_gain(layer.own, layer.size, weights), joint

    tight: list[_Tight | None] = [None] * len(chain.layers)
    feasible = _up(chain, scores, given, tight)
    tied = np.flatnonzero(_down(chain, tight, given, values) & feasible)
    if len(tied):
        tight = [it and _only(it, tied) for it in tight]
        given, settled = given[:, tied], values[:, tied]
        for gains in _preferences(chain):
            _up(chain, gains, given, tight)
        _down(chain, tight, given, settled)
        values[:, tied] = settled
    return feasible


def _only(tight: _Tight, rows: Array) -> _Tight:
    values = None if tight.values is None else tight.values.take(rows, axis=-1)
    return _Tight(tight.edges.take(rows, axis=-1), values)


def _preferences(chain: Chain) -> Iterator[Gains]:
    """Gains that favour small values, for as many choices at a time as a double can rank."""
    blocks: list[dict[Layer, Array]] = []
    left = 0
    for layer in chain.chosen:
        if width(layer.size) > left or not blocks:
            blocks.append({})
            left = _EXACT_BITS
        left -= width(layer.size)
        blocks[-1][layer] = np.arange(layer.size)[:, None] * -(2.0**left)
    for block in blocks:
        yield lambda layer, block=block: (block.get(layer), None)  # type: ignore[misc]


def _up(chain: Chain, gains: Gains, given: Array, tight: list[_Tight | None]) -> Mask:
    """From the last layer to the first, narrow `tight` to the best of the edges that it holds."""
    rows = given.shape[1]
    everyone = np.arange(rows)
    best = np.zeros((2, rows))
    best[-1] = -np.inf
    for level in reversed(range(len(chain.layers))):
        layer, before = chain.layers[level], tight[level]
        below, best = best, np.empty((len(layer.children) + 1, rows))
        best[-1] = -np.inf
        if layer.given:
            best[:-1] = below[layer.children[:, layer.column(given[layer.position])], everyone]
            continue
        gain, joint = gains(layer)
        best_values = before and before.values
        if layer.classes is not None and gain is not None:
            if best_values is not None:
                gain = np.where(best_values, gain, -np.inf)
            each, gain = (
                gain,
                np.maximum.reduceat(gain[layer.classes.members], layer.classes.starts),
            )
            best_values = each == gain[layer.classes.of]
        totals = below.take(layer.children, axis=0)
        if gain is not None:
            totals += gain
        if joint is not None:
            totals += joint
        if before:
            totals -= ~before.edges * _BARRED  # Far quicker than `np.where` on a random mask.
        np.maximum.reduce(totals, axis=1, out=best[:-1])
        tight[level] = _Tight(totals == best[:-1, None], best_values)
    feasible: Mask = best[0] > -np.inf
    return feasible


def _down(chain: Chain, tight: Sequence[_Tight | None], given: Array, values: Array) -> Mask:
    """Follow the smallest tight values. Says in which rows the declared order may want others."""
    rows = given.shape[1]
    everyone = np.arange(rows)
    node = np.zeros(rows, dtype=np.intp)
    tied = np.zeros(rows, dtype=bool)
    for layer, best in zip(chain.layers, tight, strict=True):
        if best is None:
            value = given[layer.position]
        else:
            options = best.edges[node, :, everyone]
            if layer.classes is not None:
                options = options[:, layer.classes.of]
                if best.values is not None:
                    options &= best.values.T
            values[layer.position] = value = options.argmax(axis=1)
            if chain.reordered:
                options[everyone, value] = False
                tied |= options.any(axis=1)
        node = layer.children[node, layer.column(value)]  # An infeasible row wanders harmlessly.
    return tied
