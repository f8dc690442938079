"""`VerifiedHead`, which checks its arguments and delegates."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any, Literal, TypeVar, cast

import torch
from torch import Tensor

from reqlang.core import arguments
from reqlang.errors import DataError, UnsupportedError
from reqlang.language.types import RankingType, SeqType
from reqlang.loading import row_verifier_of
from reqlang.torch import structures
from reqlang.torch.logits import Logits
from reqlang.torch.one_label import OneLabel
from reqlang.verifier import OnReject, Verifier
from reqlang.wording import named

_Method = TypeVar("_Method")


def _eager(method: _Method) -> _Method:
    """The rules run in NumPy and in solvers, which `torch.compile` cannot trace."""
    return cast("_Method", torch.compiler.disable(method))  # type: ignore[no-untyped-call]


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
        self.rules = row_verifier_of(rules, "a head")
        self.rules.problem.refuse_nested("a head")
        if not self.rules.constraint.outputs:
            raise UnsupportedError("a head needs an output, and these rules declare none")
        if any(isinstance(output.type, RankingType) for output in self.rules.constraint.outputs):
            raise UnsupportedError("a head takes no ranking; pass its scores to `verify_batch`")

    @_eager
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
            The true outputs, as labels or as the numbers of their columns. −100 leaves a row out,
            or a position of a sequence.
        mask : array-like of bool, optional
            For one label, rows of a `Sample.mask`, in place of X. For a sequence, (n, L): the
            positions that belong to it, such as an attention mask.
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
                self.rules.problem, logits, X, Y, mask, lengths, transitions
            )
        if reduction == "none":
            return losses
        return losses.sum() / (max(counted, 1) if reduction == "mean" else 1)

    @_eager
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
            For one label, rows of a `Sample.mask`, in place of X. For a sequence, (n, L): the
            positions that belong to it, such as an attention mask.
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
        return structures.marginals(self.rules.problem, logits, X, mask, lengths, transitions)

    forward = marginals

    @_eager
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
            For one label, rows of a `Sample.mask`, in place of X. For a sequence, (n, L): the
            positions that belong to it, such as an attention mask.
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
        if mask is not None:
            outputs = self.rules.program.outputs
            kept = Logits(outputs, logits, mask, lengths, None)
            logits = {
                output.name: table for output, table in zip(outputs, kept.tables, strict=True)
            }
            lengths = kept.lengths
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
            outputs = self.rules.constraint.outputs
            if mask is not None and not any(isinstance(each.type, SeqType) for each in outputs):
                raise DataError("`mask` is for an output of one label, or a sequence; pass X")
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
        if isinstance(column, list) and column and all(_has_length(item, rows) for item in column):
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


def _has_length(item: object, rows: int | None) -> bool:
    if isinstance(item, Tensor):
        return item.shape[:1] == (rows,)
    return isinstance(item, tuple) and len(item) == rows
