"""A layer that moves real outputs to the nearest ones that the rules allow."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from reqlang.core.batch import verify_batch
from reqlang.core.results import rejection
from reqlang.data.columns import Array, Column, Ragged
from reqlang.engines.linear import LinearEngine
from reqlang.engines.problem import Problem
from reqlang.errors import DataError, UnsupportedError
from reqlang.evaluate.rule_file import RuleFile
from reqlang.language.build import Builder
from reqlang.language.program import Cost
from reqlang.language.types import BOOL, INT, SeqType, has_any_length, is_real, item_of
from reqlang.loading import row_verifier_of
from reqlang.verifier import Verifier
from reqlang.wording import counted, named
from reqlang_solvers.arrays import joined_ranges
from reqlang_solvers.lazy import cached_property


class Projection(nn.Module):
    """The nearest feasible reals, with the exact gradient, for linear rules.

    Nearest is by the rules' `repair … by squared` statements, or by unweighted squares if they
    have none. The search runs on the CPU, and the result is on the device of `y`.

    Parameters
    ----------
    rules : Verifier, str or path
        A verifier, or the path of a rule file. Each output is a real or a sequence of reals.

    Raises
    ------
    UnsupportedError
        If an output is of another type, or a `repair` is not `by squared`.

    Examples
    --------
    >>> import torch, reqlang.torch
    >>> rules = reqlang.loads("input total: real  output a, b: real  rule sum: a + b == total")
    >>> reqlang.torch.Projection(rules)(torch.tensor([[1.0, 2.0]]), {"total": [7]})
    tensor([[3., 4.]])
    """

    def __init__(self, rules: Verifier | str | os.PathLike[str]) -> None:
        super().__init__()
        self.rules = row_verifier_of(rules, "`Projection`")
        self.rules.problem.refuse_nested("`Projection`")
        program = self.rules.problem.rule_file("`Projection`").program
        for output in program.outputs:
            if not is_real(item := item_of(output.type)) or item.places is not None:
                raise UnsupportedError(
                    f"`Projection` needs reals, and {named(output.name)} is {output.type.spelling}"
                )
        if not program.outputs or sum(has_any_length(o.type) for o in program.outputs) > 1:
            raise UnsupportedError("`Projection` needs outputs, and at most one of any length")
        for cost in program.costs:
            if cost.measure != "squared":
                raise UnsupportedError(
                    f"`Projection` needs `by squared`, and {named(cost.output.name)} is repaired "
                    f"by {cost.measure}"
                )

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_problem"}

    @cached_property
    def _problem(self) -> Problem:
        problem, build = self.rules.problem, Builder()
        if (program := problem.rule_file().program).costs:
            return problem
        one, true = build.constant(INT, 1), build.constant(BOOL, True)
        costs = tuple(Cost(output, "squared", one, true) for output in program.outputs)
        return Problem(RuleFile(replace(program, costs=costs)), "auto", problem.timeout)

    def forward(self, y: Tensor, X: object = None) -> Tensor:
        """Project each row.

        Parameters
        ----------
        y : Tensor of shape (n, d)
            The outputs in declared order, with a column for each item of a sequence.
        X : frame, mapping of columns or list of rows, optional
            The inputs. They get no gradient.

        Returns
        -------
        Tensor of shape (n, d)
            In double precision it satisfies every rule exactly. A narrower dtype rounds it.

        Raises
        ------
        Rejected
            If a row has no feasible output, or its input is invalid.
        DataError
            If `y` has another shape, or is not finite.
        UnsupportedError
            If the rules are not linear.

        Examples
        --------
        >>> import torch, reqlang.torch
        >>> layer = reqlang.torch.Projection(reqlang.loads("output s: seq of real in 0.."))
        >>> y = torch.tensor([[-1.0, 2.0]], requires_grad=True)
        >>> layer(y).sum().backward()
        >>> y.grad
        tensor([[0., 1.]])
        """
        problem, counts = self._problem, self._counts(y)
        if not len(y):
            return y
        start, outputs = y.detach().cpu().double().numpy(), problem.constraint.outputs
        if not np.isfinite(start).all():
            raise DataError(f"row {np.isfinite(start).all(axis=1).argmin()} of `y` is not finite")
        parts = zip(outputs, np.split(start, np.cumsum(counts)[:-1], axis=1), strict=True)
        Y = {o.name: own if isinstance(o.type, SeqType) else own[:, 0] for o, own in parts}
        answers = verify_batch(problem, X, Y, None, minimum=False)
        if not answers.ok.all():
            raise rejection(answers[row := int(answers.ok.argmin())], row)
        assert answers.rows is not None
        best = np.hstack([_table(column) for column in answers.rows.verified])

        # Near this y the projection is linear: it keeps to the constraints that bind.
        binding, weights = self._binding(answers.rows.inputs, answers.rows.verified, counts, start)
        stretch = np.sqrt(weights.min(axis=1, keepdims=True) / weights)[:, None, :]
        back = stretch.transpose(0, 2, 1) * np.linalg.pinv(binding * stretch, rcond=1e-12)
        zero = (y - y.detach())[:, :, None]  # It carries the gradient, and changes no value.
        change = zero - y.new_tensor(back) @ (y.new_tensor(binding) @ zero)
        return torch.as_tensor(best, dtype=y.dtype, device=y.device) + change[:, :, 0]

    def _counts(self, y: Tensor) -> list[int]:
        """How many columns each output has."""
        if not isinstance(y, Tensor) or not y.is_floating_point() or y.ndim != 2:
            raise DataError("`y` must be a tensor of floats with the shape (n, d)")
        kinds = [output.type for output in self._problem.constraint.outputs]
        counts = [kind.length if isinstance(kind, SeqType) else 1 for kind in kinds]
        stated = sum(filter(None, counts))
        if y.shape[1] < stated or (y.shape[1] > stated and None not in counts):
            raise DataError(f"`y` has {counted(y.shape[1], 'column')}: expected {stated:,}")
        return [y.shape[1] - stated if count is None else count for count in counts]

    def _binding(
        self, inputs: Any, answers: list[Column], counts: list[int], start: Array
    ) -> tuple[Array, Array]:
        """The constraints that bind, as (n, k, d) with zeros to fill, and the (n, d) weights."""
        problem, found = self._problem, []
        rules, repairing = problem.rule_file(), problem.repairing
        fixed, pricing = repairing.fixed, repairing.pricing
        free = np.repeat([at not in fixed for at in range(len(counts))], counts)
        weights = np.full(start.shape, np.inf)
        lengths = tuple(
            n for n, own in zip(counts, answers, strict=True) if isinstance(own.type, SeqType)
        )
        for block in rules.blocks(inputs):
            own = [column.take(block.rows) for at, column in enumerate(answers) if at not in fixed]
            if not (usable := pricing.usable(block.frame, own)).all():
                raise DataError(
                    f"row {block.rows.start + usable.argmin()} has a weight that is not above 0"
                )
            weights[block.rows, free] = pricing.doubles(block.frame, own).T
            engine = problem.engine_of(LinearEngine)
            rows = engine.binding(block.frame, lengths, start[block.rows].T, weights[block.rows].T)
            if rows is None:
                raise UnsupportedError("`Projection` needs linear rules, with few cases of `or`")
            found += rows
        binding = np.zeros((len(found), max(map(len, found)), start.shape[1]))
        for table, rows_of_one in zip(binding, found, strict=True):
            table[: len(rows_of_one)] = rows_of_one
        return binding, weights


def _table(column: Column) -> Array:
    if not isinstance(held := column.values, Ragged):
        return np.asarray(held, dtype=np.float64)[:, None]
    items = np.asarray(held.items.values, dtype=np.float64)
    return items.take(joined_ranges(held.starts, held.lengths)).reshape(len(column), -1)
