"""The likelihood of one label, which is a softmax over the feasible ones."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from reqlang.core.masks import warn_of_mistyped
from reqlang.core.results import Result, Sample, rejection
from reqlang.data.columns import Array, Mask
from reqlang.data.foreign import untensor
from reqlang.data.labels import LabelSpace
from reqlang.data.outputs import label_array
from reqlang.engines.labels import highest_feasible
from reqlang.errors import DataError
from reqlang.language.types import BOOL
from reqlang.scores.tables import check_scores
from reqlang.torch import targets
from reqlang.torch.logits import label_logits, widened
from reqlang.verifier import Verifier
from reqlang.wording import counted
from reqlang_solvers.diagram.sums import BARRED


class OneLabel:
    def __init__(self, rules: Verifier, space: LabelSpace, logits: Any, X: Any, mask: Any) -> None:
        if X is not None and mask is not None:
            raise DataError("give X or `mask`, not both")
        self._rules, self._space, self._X = rules, space, X
        self._named = isinstance(logits, Mapping)
        self.logits = logits.get(space.name) if self._named else logits
        table = label_logits(self.logits, space.name, space.size, space.type == BOOL)
        self._dtype = torch.promote_types(table.dtype, torch.float32)
        self._table = widened(table)
        self._mask = None if mask is None else self._checked(mask, "`mask`")

    def losses(self, Y: object) -> tuple[Tensor, int]:
        """Each row's loss, which is 0 in S₀, and the size of S₁."""
        own = Y.get(self._space.name) if isinstance(Y, Mapping) else Y
        truth = targets.positions(self._space, own)
        self._same_rows("Y", len(truth))
        mask = self._mask
        if mask is None:
            labels = [None if at < 0 else self._space.members[at] for at in truth.tolist()]
            mask = self._rules.sample(self._X, labels).mask
        consistent = mask[np.arange(len(truth)), truth] & (truth >= 0)
        logs = self._masked(mask).log_softmax(1)
        picked = logs.gather(1, self._tensor(truth.clip(0))[:, None])[:, 0]
        losses = torch.where(self._tensor(consistent), -picked, 0)
        return losses.to(self._dtype), int(consistent.sum())

    def marginals(self) -> Any:
        mask = self._feasible()
        shares = (self._masked(mask).softmax(1) * self._tensor(mask)).to(self._dtype)
        if shares.shape != self.logits.shape:
            shares = shares[:, 1].reshape(self.logits.shape)
        return {self._space.name: shares} if self._named else shares

    def predict(self, on_reject: str) -> Array:
        """The best label of each row of the mask."""
        mask = self._feasible()
        logits = untensor(self.logits).astype(np.float64).reshape(len(mask), -1 if len(mask) else 1)
        check_scores(logits, "logits", int)
        if logits.shape != mask.shape:
            logits = np.hstack([np.zeros_like(logits), logits]).reshape(mask.shape)
        best = highest_feasible(mask, logits)
        labels: Array = label_array(self._space.members).take(best)
        if (rejected := ~mask.any(axis=1)).any():
            if on_reject == "raise":
                why = "its mask allows no label, as in a row of a sample whose label breaks a rule"
                result = Result(None, "rejected", None, reason="no_candidate", _why=why)
                raise rejection(result, int(rejected.argmax()))
            labels = labels.astype(object)
            labels[rejected] = None
        return labels

    def _feasible(self) -> Mask:
        if self._mask is not None:
            return self._mask
        X: Any = [{}] * len(self._table) if self._X is None else self._X
        X = self._rules.constraint.read_inputs(X, 1)
        warn_of_mistyped(self._rules.constraint, X)
        return self._checked(self._rules.mask(X), "X")

    def _checked(self, mask: object, what: str) -> Mask:
        table = np.asarray(mask.mask if isinstance(mask, Sample) else untensor(mask))
        if table.dtype != bool or table.shape[1:] != (self._space.size,):
            raise DataError(
                f"{what} holds {table.dtype} in the shape {table.shape}: "
                f"expected (n, {self._space.size}) booleans, which are rows of a `Sample.mask`"
            )
        self._same_rows(what, len(table))
        return table

    def _same_rows(self, what: str, rows: int) -> None:
        if rows != len(self._table):
            raise DataError(
                f"`logits` has {counted(len(self._table), 'row')}, but {what} has {rows:,}"
            )

    def _masked(self, mask: Mask) -> Tensor:
        return torch.where(self._tensor(mask), self._table, BARRED)

    def _tensor(self, array: Array) -> Tensor:
        return torch.tensor(np.ascontiguousarray(array), device=self._table.device)
