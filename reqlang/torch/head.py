"""`VerifiedHead`, which checks its arguments and delegates."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Literal

import torch
from torch import Tensor

from reqlang.core import arguments
from reqlang.errors import DataError, UnsupportedError
from reqlang.loading import verifier_of
from reqlang.torch import structures
from reqlang.torch.inputs import refuse_transposed
from reqlang.torch.one_label import OneLabel
from reqlang.verifier import OnReject, Verifier


class VerifiedHead(torch.nn.Module):
    """Reads logits as P(y | x) ∝ exp(score of y), and conditions that on the rules.

    It has no parameters. The logits have the shapes of `verify_batch`'s scores, in declared order.
    """

    def __init__(self, rules: Verifier | str | os.PathLike[str]) -> None:
        super().__init__()
        self.rules = verifier_of(rules)
        if not self.rules.constraint.outputs:
            raise UnsupportedError("a head needs an output, and these rules declare none")

    def loss(
        self,
        logits: Any,
        X: Any = None,
        Y: Any = None,
        *,
        mask: Any = None,
        lengths: Any = None,
        transitions: Any = None,
        reduction: Literal["mean", "sum", "none"] = "mean",
    ) -> Tensor:
        """The mean of −log P(y | x, c = 1) over the rows whose true output is feasible."""
        arguments.choice("reduction", reduction, ("mean", "sum", "none"))
        if (label := self._one_label(logits, X, mask, lengths, transitions)) is not None:
            losses, counted = label.losses(Y)
        else:
            losses, counted = structures.losses(
                self.rules.problem, logits, X, Y, lengths, transitions
            )
        if reduction == "none":
            return losses
        return losses.sum() / (max(counted, 1) if reduction == "mean" else 1)

    def marginals(
        self,
        logits: Any,
        X: Any = None,
        *,
        mask: Any = None,
        lengths: Any = None,
        transitions: Any = None,
    ) -> Any:
        """Each label's probability under the rules, in the logits' form. An infeasible x has 0s."""
        if (label := self._one_label(logits, X, mask, lengths, transitions)) is not None:
            return label.marginals()
        return structures.marginals(self.rules.problem, logits, X, lengths, transitions)

    forward = marginals

    def predict(
        self,
        logits: Any,
        X: Any = None,
        *,
        mask: Any = None,
        lengths: Any = None,
        transitions: Any = None,
        on_reject: OnReject = "raise",
    ) -> Any:
        """The most probable feasible outputs, as `verify_batch` returns them."""
        arguments.policy("best", on_reject)
        label = self._one_label(logits, X, mask, lengths, transitions)
        if label is not None and mask is not None:
            return label.predict(on_reject)
        if label is not None and isinstance(logits, Mapping):
            logits = label.logits
        return self.rules.verify_batch(
            X, scores=logits, lengths=lengths, transitions=transitions, on_reject=on_reject
        ).y

    def extra_repr(self) -> str:
        return repr(self.rules)

    def _one_label(
        self, logits: Any, X: Any, mask: Any, lengths: Any, transitions: Any
    ) -> OneLabel | None:
        refuse_transposed(self.rules, X, logits)
        space = self.rules.constraint.labels
        if space is None:
            if mask is not None:
                raise DataError("`mask` is for an output of one label; pass X")
            return None
        if lengths is not None or transitions is not None:
            raise DataError(
                "`transitions` and `lengths` are for a sequence, and the output is a label"
            )
        return OneLabel(self.rules, space, logits, X, mask)
