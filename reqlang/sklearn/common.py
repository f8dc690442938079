"""What every estimator needs: X as the rules read it, and `classes_` in sorted order."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from reqlang.data.columns import Array
from reqlang.data.frames import has_columns
from reqlang.data.labels import LabelSpace
from reqlang.data.outputs import label_array
from reqlang.errors import DataError
from reqlang.scores.headings import positions_of
from reqlang.verifier import Verifier
from reqlang.wording import counted

Rules: TypeAlias = Verifier | str | os.PathLike[str] | None


def for_rules(verifier: Verifier, X: Any, names: Array | None) -> Any:
    """X as the rules read it. `names` are the columns of the frame that `fit` was given."""
    inputs = verifier.constraint.inputs
    if inputs == ():
        return np.empty((X.shape[0] if sparse.issparse(X) else _length(X), 0))
    if sparse.issparse(X):
        if inputs is not None and len(inputs) != X.shape[1]:
            raise DataError(
                f"the rules read {counted(len(inputs), 'input')}, and the sparse X has "
                f"{counted(X.shape[1], 'column')}: pass the raw columns, and encode them in the "
                "estimator's own pipeline or `features`"
            )
        return list(X.tocsr()) if inputs is None else X.toarray()
    if has_columns(X):
        return X
    if inputs is not None and len(inputs) == 1 and isinstance(next(iter(X), None), str):
        return {inputs[0].name: X}  # Documents, as a vectorizer takes them.
    if names is not None:  # The model takes bare columns for those, so the rules must too.
        table = X if isinstance(X, np.ndarray) else np.array(X, dtype=object)
        if table.shape[1:] == (len(names),):
            return dict(zip(names, table.T, strict=True))
    return X


def _length(X: Any) -> int:
    return len(next(iter(X.values()), ())) if isinstance(X, Mapping) else len(X)


@dataclass(frozen=True, eq=False)
class Classes:
    """Every declared label, sorted as scikit-learn's metrics expect.

    For a table in declared order, `table[:, order]` is in the order of `labels`.
    """

    labels: Array  # `classes_`
    order: Array  # The declared position of each of `labels`.

    @classmethod
    def of(cls, space: LabelSpace) -> Classes:
        declared = label_array(list(space.members))
        order = np.arange(space.size)
        with suppress(TypeError):  # A function's labels need not be comparable.
            order = np.argsort(declared, kind="stable")
        return cls(declared[order], order)

    @property
    def places(self) -> Array:
        """Where each declared label stands in `labels`."""
        return np.argsort(self.order)


def declared_positions(space: LabelSpace, labels: Sequence[Any] | Array, what: str) -> Array:
    """The declared position of each of some distinct labels. One not declared is a `DataError`."""
    return np.array(positions_of(space, labels, what), dtype=np.intp)
