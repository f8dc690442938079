"""Each row's feasible sequences as a trellis, for decoders that the verifier does not have."""

from __future__ import annotations

from collections.abc import Hashable

import numpy as np

from reqlang.core.marginals import groups
from reqlang.data.batches import Batch
from reqlang.data.columns import Array
from reqlang.data.labels import LabelSpace
from reqlang.engines.automaton import AutomatonEngine
from reqlang.engines.diagram import InOrderDiagrams
from reqlang.engines.problem import Problem
from reqlang.errors import UnsupportedError
from reqlang.language.types import SeqType
from reqlang.scores.layout import item_space
from reqlang_solvers.diagram import TooLarge
from reqlang_solvers.layered.automaton import Automaton
from reqlang_solvers.layered.graph import Graph
from reqlang_solvers.layered.trellis import of_automaton, of_diagram
from reqlang_solvers.solver import GaveUp


def sequence_labels(problem: Problem) -> LabelSpace | None:
    """`None` unless the one output is a sequence of labels."""
    outputs = problem.constraint.outputs
    lone = len(outputs) == 1 and isinstance(outputs[0].type, SeqType)
    return item_space(outputs[0]) if lone else None


def free_trellises(tags: int, lengths: Array) -> list[Graph | None]:
    """The trellis of each length under no rules."""
    return of_automaton(Automaton.free(tags), lengths.tolist())


def looks_narrow(problem: Problem, inputs: Batch, lengths: Array) -> bool:
    """Whether the longest row's trellis is cheap. `trellises` spends a whole timeout to fail."""
    rules = problem.rule_file()
    declared = getattr(rules.outputs[0].type, "length", None)
    if problem.engine_of(AutomatonEngine).automaton is not None or not inputs.size:
        return True
    x, invalid = rules.row(inputs, int(lengths.argmax()))
    problem.scores.check_size("scores")
    layout = problem.layout((int(lengths.max()) if declared is None else declared,), (0,))
    return bool(invalid) or problem.engine_of(InOrderDiagrams).fits(layout, x)


def trellises(problem: Problem, inputs: Batch, lengths: Array) -> list[Graph | None]:
    """For rules whose one output is a sequence of labels. Rows that are alike share an object.

    `None` stands for a row whose x is invalid, or has no feasible sequence of that length.
    """
    found: list[Graph | None] = [None] * inputs.size
    made: dict[Hashable, Graph | None] = {}
    kind = problem.constraint.outputs[0].type
    assert isinstance(kind, SeqType)
    chosen = kind.admits(lengths)
    if (automaton := problem.engine_of(AutomatonEngine).automaton) is not None:
        for block in problem.rule_file().blocks(inputs):
            valid = (block.rows.start + np.flatnonzero(block.valid & chosen[block.rows])).tolist()
            own = of_automaton(automaton, lengths[valid].tolist())
            for row, trellis in zip(valid, own, strict=True):
                found[row] = trellis
        return found
    try:
        for rows, _, diagram, evidence in groups(problem, inputs, [lengths], (0,), chosen, True):
            for at, row in enumerate(rows.tolist()):
                facts = () if evidence is None else tuple(evidence[:, at].tolist())
                if (diagram, facts) not in made:
                    made[diagram, facts] = of_diagram(diagram, facts)
                found[row] = made[diagram, facts]
    except (TooLarge, GaveUp):
        raise UnsupportedError(
            "these rules tie too many positions together to be read from left to right; "
            "`verify` can still repair a sequence under them"
        ) from None
    return found
