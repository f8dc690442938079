"""The likelihood of a set, a sequence or several outputs, summed over the rules' diagram."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from reqlang.core.marginals import DiagramRows, by_output, groups, needing_diagrams
from reqlang.core.masks import check_batch, read_pairs, warn_of_mistyped
from reqlang.data.columns import Mask
from reqlang.engines.problem import Problem
from reqlang.errors import DataError
from reqlang.language.types import SeqType, SetType
from reqlang.torch import targets
from reqlang.torch.logits import Logits
from reqlang.torch.tensors import Tensors, log_total
from reqlang.wording import counted, named
from reqlang_solvers.diagram import Diagram
from reqlang_solvers.diagram.sums import Sums

_on_devices: WeakKeyDictionary[Diagram, dict[Tensors, Sums]] = WeakKeyDictionary()


def losses(
    problem: Problem,
    given_logits: object,
    X: object,
    Y: object,
    mask: object,
    lengths: object,
    transitions: object,
) -> tuple[Tensor, int]:
    """Each row's loss, which is 0 in S₀, and the size of S₁."""
    rules = problem.rule_file("a head")
    outputs = rules.program.outputs
    truth = targets.by_name(outputs, Y)
    if lengths is None and mask is None:
        sequences = (output.name for output in outputs if isinstance(output.type, SeqType))
        lengths = {name: targets.implied_lengths(truth[name]) for name in sequences} or None
    logits = Logits(outputs, given_logits, mask, lengths, transitions, truth)
    members = {
        o.name: logits.tags[o.name]
        if o.name in logits.tags
        else targets.as_members(o, truth[o.name])
        for o in outputs
    }
    inputs, answers = read_pairs(rules, X, members)
    for output, column in zip(outputs, answers.columns, strict=True):
        if isinstance(output.type, SetType) and column.known is not None:
            raise DataError(
                f"row {column.known.argmin()} of `Y` is no value of {named(output.name)}: "
                "expected a set of its members, or a 0 or a 1 for each"
            )
    consistent = check_batch(rules, inputs, answers)
    # Zeros that depend on every logit, so that a batch with no row in S₁ has a gradient too.
    found = torch.stack([table[:, :0].flatten(1).sum(1) for table in logits.tables]).sum(0)
    with needing_diagrams():
        for (rows, layout, _, given), sums in _sums(problem, logits, inputs, consistent):
            weights = logits.weights(layout, rows)
            y = answers.take(rows).columns
            slots = logits.tensors.indices(layout.slots_of(layout.encode(y, len(rows))))
            padded = torch.cat([weights, weights.new_zeros((1, len(rows)))])
            own = log_total(weights, sums, given) - padded.gather(0, slots).sum(0)
            found = found.index_add(0, logits.tensors.indices(rows), own)
    return found.to(logits.dtype), int(consistent.sum())


def marginals(
    problem: Problem,
    given_logits: object,
    X: object,
    mask: object,
    lengths: object,
    transitions: object,
) -> Any:
    logits = Logits(problem.program.outputs, given_logits, mask, lengths, transitions)
    found = [torch.zeros_like(table) for table in logits.tables]
    inputs = problem.rule_file().read_inputs(X, logits.size)
    with needing_diagrams():
        for (rows, layout, _, given), sums in _sums(problem, logits, inputs, None):
            shares = sums.marginals(logits.weights(layout, rows), given)
            for table, own in zip(found, by_output(layout, shares), strict=True):
                table[logits.tensors.indices(rows), : own.shape[1]] = own
    return logits.shaped(found)


def _sums(
    problem: Problem, logits: Logits, inputs: Any, chosen: Mask | None
) -> Iterator[tuple[DiagramRows, Sums]]:
    if inputs.size != logits.size:
        raise DataError(
            f"`logits` has {counted(logits.size, 'row')}, but the data has {inputs.size:,}"
        )
    warn_of_mistyped(problem.constraint, inputs)
    lengths = [np.asarray(own) for own in logits.lengths.values()]
    for group in groups(problem, inputs, lengths, logits.chained, chosen):
        placed = _on_devices.setdefault(group.diagram, {})
        if logits.tensors not in placed:
            placed[logits.tensors] = Sums(group.diagram, group.layout.slots, logits.tensors)
        yield group, placed[logits.tensors]
