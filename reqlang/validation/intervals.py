"""Exact confidence intervals for a binomial share."""

from __future__ import annotations

import math

import numpy as np

_SMALL = 1000  # Up to here a coefficient is computed exactly, since lgammas would cancel.


def exact_interval(count: int, rows: int, confidence: float) -> tuple[float, float]:
    """The Clopper-Pearson interval for a share. Each end leaves out half of 1 - `confidence`."""
    tail = (1 - confidence) / 2
    return _lower_end(count, rows, tail), 1 - _lower_end(rows - count, rows, tail)


def _lower_end(count: int, rows: int, tail: float) -> float:
    """The p at which `count` or more successes have the probability `tail`."""
    if count == 0:
        return 0.0
    # Below count / rows the terms only fall, and ten standard deviations hold all that matters.
    reach = 50 + 10 * math.isqrt(min(count, rows - count))
    successes = np.arange(count, min(rows, count + reach), dtype=np.float64)
    steps = (rows - successes) / (successes + 1)
    target = math.log(tail) - _log_choices(rows, count)
    low, high = 0.0, count / rows
    while low < (p := (low + high) / 2) < high:
        later = float(np.cumprod(steps * (p / (1 - p))).sum())
        if count * math.log(p) + (rows - count) * math.log1p(-p) + math.log1p(later) < target:
            low = p
        else:
            high = p
    return low


def _log_choices(rows: int, count: int) -> float:
    if min(count, rows - count) <= _SMALL:
        return math.log(math.comb(rows, count))
    return math.lgamma(rows + 1) - math.lgamma(count + 1) - math.lgamma(rows - count + 1)
