"""Each row's feasible sequences as a trellis, for decoders that the verifier does not have."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from reqlang.core.blocks import blocks
from reqlang.core.marginals import groups
from reqlang.core.oracle import Oracle
from reqlang.data.columns import Array
from reqlang.data.frames import Batch
from reqlang.data.labels import LabelSpace
from reqlang.errors import UnsupportedError
from reqlang.language.types import SeqType
from reqlang.search.layout import item_space
from reqlang_solvers.automaton import Automaton
from reqlang_solvers.diagram import TooLarge
from reqlang_solvers.solver import GaveUp
from reqlang_solvers.trellis import Trellis, of_automaton, of_diagram


def sequence_labels(oracle: Oracle) -> LabelSpace | None:
    """`None` unless the one output is a sequence of labels."""
    outputs = oracle.program.outputs
    lone = len(outputs) == 1 and isinstance(outputs[0].type, SeqType)
    return item_space(outputs[0]) if lone else None


def free_trellises(tags: int, lengths: Array) -> list[Trellis | None]:
    """With no rules."""
    automaton = Automaton.free(tags)
    made = {length: of_automaton(automaton, length) for length in set(lengths.tolist())}
    return [made[length] for length in lengths.tolist()]


def looks_narrow(oracle: Oracle, inputs: Batch, lengths: Array) -> bool:
    """Whether the longest row's trellis is cheap. `trellises` spends a whole timeout to fail."""
    searcher = oracle.in_order
    declared = getattr(oracle.program.outputs[0].type, "length", None)
    if searcher.automaton is not None or not inputs.size:
        return True
    longest = inputs.take(np.array([lengths.argmax()]))
    [block] = blocks(oracle, longest)
    if not block.valid[0]:
        return True
    searcher.is_finite(scored=True)
    layout = searcher.layout((int(lengths.max()) if declared is None else declared,), (0,))
    x = [longest.columns[variable.name][0] for variable in oracle.program.inputs]
    return any(searcher.best_rows(layout, block.frame, lambda _: x, np.arange(1), None))


def trellises(oracle: Oracle, inputs: Batch, lengths: Array) -> list[Trellis | None]:
    """For rules whose one output is a sequence of labels. Rows that are alike share an object.

    `None` stands for a row whose x is invalid, or has no feasible sequence of that length.
    """
    found: list[Trellis | None] = [None] * inputs.size
    made: dict[Hashable, Trellis | None] = {}
    declared = getattr(oracle.program.outputs[0].type, "length", None)
    chosen = np.ones(inputs.size, dtype=bool) if declared is None else lengths == declared
    if (automaton := oracle.in_order.automaton) is not None:
        for block in blocks(oracle, inputs):
            for row in (block.rows.start + np.flatnonzero(block.valid)).tolist():
                if (length := int(lengths[row])) not in made:
                    made[length] = of_automaton(automaton, length)
                found[row] = made[length]
        return found
    try:
        for rows, _, diagram, given in groups(oracle, inputs, [lengths], (0,), chosen, True):
            for at, row in enumerate(rows.tolist()):
                facts = () if given is None else tuple(given[:, at].tolist())
                if (diagram, facts) not in made:
                    made[diagram, facts] = of_diagram(diagram, facts)
                found[row] = made[diagram, facts]
    except (TooLarge, GaveUp):
        raise UnsupportedError(
            "these rules tie too many positions together to be read from left to right; "
            "`verify` can still repair a sequence under them"
        ) from None
    return found
