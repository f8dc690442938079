"""Sets of a choice's values, held as the bits of an integer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

T = TypeVar("T")


def pack(flags: ArrayLike) -> int:
    """The mask whose bit i is `flags[i]`."""
    packed = np.packbits(np.asarray(flags, dtype=bool), bitorder="little")
    return int.from_bytes(packed.tobytes(), "little")


def unpack(mask: int, size: int) -> NDArray[np.bool_]:
    packed = np.frombuffer(mask.to_bytes((size + 7) // 8, "little"), dtype=np.uint8)
    return np.unpackbits(packed, count=size, bitorder="little").astype(bool)


def width(size: int) -> int:
    """How many binary digits a choice of this size needs."""
    return max(size - 1, 0).bit_length()


def circuit(mask: int, digits: Sequence[T], true: T, false: T, gate: Callable[[T, T, T], T]) -> T:
    """If-then-else gates for "the number with these digits, lowest first, is in the mask".

    A range takes a gate or two for each digit, and no mask takes more than about size / 10.
    """
    made: dict[tuple[int, int], T] = {}

    def build(mask: int, level: int) -> T:
        if mask == 0 or level == 0:
            return true if mask else false
        if (mask, level) not in made:
            half = 1 << (level - 1)
            upper, lower = mask >> half, mask & ((1 << half) - 1)
            result = build(lower, level - 1)
            if upper != lower:
                result = gate(digits[level - 1], build(upper, level - 1), result)
            made[mask, level] = result
        return made[mask, level]

    return build(mask, len(digits))
