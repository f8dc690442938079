"""Three-valued `and` and `or` on columns."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from reqlang.data.columns import Array, Mask, both
from reqlang.evaluate.vectors import Vector, stretch


def where_is(truth: bool, vector: Vector) -> Mask:
    """Where the vector is known, and has this truth value."""
    values: Mask = vector.values if truth else ~vector.values
    masked = both(values, vector.known)
    return values if masked is None else masked


def connect(operands: Iterable[Vector], decisive: bool) -> Vector:
    """`or` if one true operand decides, `and` if one false operand does."""
    gather = np.logical_or if decisive else np.logical_and
    result: Mask | None = None  # With each unknown operand taken as one that does not decide.
    known: Mask | None = None
    owned = False
    for operand in operands:
        values = operand.values
        if operand.known is not None:
            known = both(known, operand.known)
            values = where_is(True, operand) if decisive else ~where_is(False, operand)
        if len(values) == 1:
            if bool(values[0]) is decisive:
                return Vector(values)
        elif result is None:
            result = values
        else:
            result = gather(result, values, out=result if owned else None)
            owned = True
    if result is None:
        return Vector(np.array([not decisive]), known)
    if known is not None:
        known = stretch(known, len(result)) | (result if decisive else ~result)
    return Vector(result, known)


def any_in_segments(mask: Mask, lengths: Array) -> Mask:
    """Whether each of the consecutive segments, which may be empty, has a true item."""
    if len(mask) == 1:
        return (lengths > 0) & mask
    if len(lengths) == 1:
        return np.array([mask.any()])
    found = np.zeros(len(lengths), dtype=bool)
    if np.count_nonzero(mask) < len(lengths):  # As where few items break a rule.
        found[np.cumsum(lengths).searchsorted(mask.nonzero()[0], "right")] = True
        return found
    filled = lengths > 0
    found[filled] = np.logical_or.reduceat(mask, (np.cumsum(lengths) - lengths)[filled])
    return found


def connect_segments(operands: Vector, lengths: Array, decisive: bool) -> Vector:
    decided = any_in_segments(where_is(decisive, operands), lengths)
    values = decided if decisive else ~decided
    if operands.known is None:
        return Vector(values)
    return Vector(values, decided | ~any_in_segments(~operands.known, lengths))
