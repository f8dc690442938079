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
from reqlang.torch.one_label import OneLabel
from reqlang.verifier import OnReject, Verifier
from reqlang.wording import named


class VerifiedHead(torch.nn.Module):
    """Reads logits as P(y | x) ∝ exp(score of y), and conditions that on the rules.

    It has no weights of its own. Calling it gives `marginals`.

    Parameters
    ----------
    rules : Verifier, str or path
        A verifier, or the path of a rule file.

    Raises
    ------
    UnsupportedError
        If the rules declare no output.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
    >>> import torch
    >>> from reqlang.torch import VerifiedHead
    >>> head, logits = VerifiedHead(rules), torch.zeros(1, 4)
    >>> head(logits, {"n": [1]})
    tensor([[0.5000, 0.5000, 0.0000, 0.0000]])
    >>> head.loss(logits, {"n": [1]}, [0])
    tensor(0.6931)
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
        """Compute −log P(y | x, c = 1) over the rows whose true output is feasible.

        Parameters
        ----------
        logits : Tensor, list of Tensor, or a mapping of these by output
            (n, K) for a label or a set, and (n, L, K) for a sequence, in declared order.
        X : frame, mapping of columns or list of records, optional
            The inputs of each row.
        Y : Tensor, array-like or mapping
            The true outputs, as labels or as the numbers of their columns.
        mask : array-like of bool, optional
            For one label, rows of a `Sample.mask`, in place of X.
        lengths : array-like of int, optional
            Those of padded sequences.
        transitions : Tensor of shape (K, K), optional
            Scores for each pair of neighbours in a sequence, from row to column.
        reduction : {"mean", "sum", "none"}, default "mean"
            With "none", a row that is left out has 0.

        Returns
        -------
        Tensor

        Raises
        ------
        DataError
            If the shapes disagree, or `Y` holds something other than labels.
        UnsupportedError
            If the rules are too large for a decision diagram.
        """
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
        """Compute each label's probability under the rules.

        Parameters
        ----------
        logits : Tensor, list of Tensor, or a mapping of these by output
            (n, K) for a label or a set, and (n, L, K) for a sequence, in declared order.
        X : frame, mapping of columns or list of records, optional
            The inputs of each row.
        mask : array-like of bool, optional
            For one label, rows of a `Sample.mask`, in place of X.
        lengths : array-like of int, optional
            Those of padded sequences.
        transitions : Tensor of shape (K, K), optional
            Scores for each pair of neighbours in a sequence, from row to column.

        Returns
        -------
        Tensor, list or dict
            In the form of the logits. Padding, and a row with no feasible output, hold zeros.

        Raises
        ------
        UnsupportedError
            If the rules are too large for a decision diagram.
        """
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
        """Find the most probable feasible outputs.

        Parameters
        ----------
        logits : Tensor, list of Tensor, or a mapping of these by output
            (n, K) for a label or a set, and (n, L, K) for a sequence, in declared order.
        X : frame, mapping of columns or list of records, optional
            The inputs of each row.
        mask : array-like of bool, optional
            For one label, rows of a `Sample.mask`, in place of X.
        lengths : array-like of int, optional
            Those of padded sequences.
        transitions : Tensor of shape (K, K), optional
            Scores for each pair of neighbours in a sequence, from row to column.
        on_reject : {"raise", "mark"}, default "raise"
            Whether a row with no feasible output raises `Rejected`, or is marked.

        Returns
        -------
        ndarray, list or dict
            As `verify_batch` returns them.

        Raises
        ------
        Rejected
            If a row has no feasible output, unless `on_reject` is "mark".
        """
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
        """Describe the rules, for `repr`."""
        return repr(self.rules)

    def _one_label(
        self, logits: Any, X: Any, mask: Any, lengths: Any, transitions: Any
    ) -> OneLabel | None:
        _refuse_transposed(self.rules, X, logits)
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


def _refuse_transposed(rules: Verifier, X: object, logits: object) -> None:
    """`default_collate` turns rows of lists into a list of positions, which may pass for rows."""
    if not isinstance(X, Mapping):
        return
    rows = _rows(logits)
    for field in rules.constraint.inputs or ():
        column = X.get(field.name)
        if isinstance(column, list) and column and all(_spans(item, rows) for item in column):
            raise DataError(
                f"{named(field.name)} is a list of tensors or tuples as long as the batch, which "
                "is how `default_collate` transposes lists. Give a list for each row, with a "
                "`collate_fn` that leaves them alone, or one tensor of the shape (n, L)"
            )


def _rows(logits: object) -> int | None:
    if isinstance(logits, Mapping):
        return _rows(next(iter(logits.values()), None))
    if isinstance(logits, Tensor):
        return len(logits) if logits.ndim else None
    return len(logits) if isinstance(logits, list | tuple) else None


def _spans(item: object, rows: int | None) -> bool:
    if isinstance(item, Tensor):
        return item.shape[:1] == (rows,)
    return isinstance(item, tuple) and len(item) == rows
