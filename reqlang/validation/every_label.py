"""Tries labels on many rows until each has a feasible one. No pair is asked about twice.

A repair tabulates every verdict. This does so only for the rows that turn out to have no label,
which keeps data that nearly all fails about as quick as clean data.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from reqlang.core import conflicts
from reqlang.core.blocks import Block, all_hold
from reqlang.core.enumeration import Tried
from reqlang.data.columns import Array, Mask
from reqlang.data.labels import LabelSpace

_CELLS = 1 << 24  # Verdicts held at a time.


def without_label(block: Block, tried: Tried, space: LabelSpace) -> Iterator[tuple[Array, Mask]]:
    """Parts of the rows that have no feasible label, and their conflicts as (rule, row)."""
    step = max(1, _CELLS // (max(space.size, 1) * (len(tried.holds) + 8)))
    for start in range(0, len(tried.rows), step):
        yield _search(block, tried.take(slice(start, start + step)), space)


def _search(block: Block, tried: Tried, space: LabelSpace) -> tuple[Array, Mask]:
    (output,) = block.oracle.program.outputs
    pending = np.ones(len(tried.rows), dtype=bool)
    verdicts = {}
    for label in range(space.size):
        asked = np.flatnonzero(pending & (tried.label != label))
        if len(asked):
            rows, y = tried.rows[asked], space.column(np.full(len(asked), label))
            found = block.ask(block.select(rows), {output: y}, rows)
            pending[asked] = ~all_hold(found, len(asked))
            verdicts[label] = asked, found

    lost = tried.take(np.flatnonzero(pending))
    holds = np.repeat(lost.holds[:, None, :], space.size, axis=1)  # Right for their own labels.
    for label, (asked, found) in verdicts.items():
        kept, others = pending[asked], lost.label != label
        for rule, verdict in enumerate(found):
            holds[rule, label][others] = verdict[kept]
    return lost.rows, conflicts.from_verdicts(holds.transpose(0, 2, 1))
