"""The engine "enumerate" for sets, sequences and several outputs: it asks about every y."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

import numpy as np

from reqlang.core.blocks import Block
from reqlang.core.oracle import Verdicts, Y
from reqlang.data.columns import Array, Column, Mask
from reqlang.errors import UnsupportedError
from reqlang.language.program import Variable
from reqlang.search.goals import Undecided
from reqlang.search.layout import Layout
from reqlang_solvers.solver import Budget

_MAX_OUTPUTS = 1 << 20
_MAX_VERDICTS = 1 << 28
_FIRST_STEP = 1 << 8  # Steps grow, so that slow rules do not run far past the timeout.
_MAX_STEP = 1 << 15


def every_y(layout: Layout, rules: int) -> Array:
    """The values of all y, ascending."""
    sizes = [choice.size for choice in layout.choices]
    total = math.prod(sizes)
    if total > min(_MAX_OUTPUTS, _MAX_VERDICTS // max(rules, 1)):
        raise UnsupportedError(
            f'there are too many outputs for engine="enumerate", which lists at most '
            f'{_MAX_OUTPUTS:,}; use engine="auto"'
        )
    values, rest = np.empty((len(sizes), total), dtype=np.int32), np.arange(total)
    for at in reversed(range(len(sizes))):
        rest, values[at] = np.divmod(rest, sizes[at])
    return values


def verdicts(
    block: Block,
    layout: Layout,
    values: Array,
    known: Mapping[Y, Verdicts],
    fixed: Mapping[Variable, Column],
    seconds: float | None,
) -> Mask:
    """(rule, y) for the block's one row. `known` is by the outputs that are not `fixed`."""
    outputs = [output for output in block.oracle.program.outputs if output not in fixed]
    holds = np.zeros((len(block.oracle.names), values.shape[1]), dtype=bool)
    fresh = np.ones(values.shape[1], dtype=bool)
    for y, found in known.items():
        place = (values == layout.write(y)).all(axis=0).argmax()
        holds[:, place], fresh[place] = np.array(found, dtype=bool), False
    places = np.flatnonzero(fresh)
    for part in _steps(places, Budget(seconds)):
        y_columns = dict(zip(outputs, layout.decode(values[:, part]), strict=True))
        for rule, found_here in enumerate(
            block.ask(block.frame, {**fixed, **y_columns}, slice(None))
        ):
            holds[rule, part] = found_here
    return holds


def _steps(places: Array, budget: Budget) -> Iterator[Array]:
    start = 0
    with budget.running():
        while start < len(places):
            if start and (left := budget.left()) is not None and left <= 0:
                raise Undecided("the time ran out before every output was tried")
            end = start + min(max(start, _FIRST_STEP), _MAX_STEP)
            yield places[start:end]
            start = end
