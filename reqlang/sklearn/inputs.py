"""Checks what an estimator is given, and shows X to the rules."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from reqlang.core.arguments import double
from reqlang.data.columns import Array
from reqlang.data.frames import has_columns
from reqlang.errors import DataError, ReqlangError
from reqlang.loading import row_verifier_of
from reqlang.verifier import Verifier
from reqlang.wording import counted, given

Rules: TypeAlias = Verifier | str | os.PathLike[str] | None

LARGEST_DECISION = 1e9  # It stands for ∞, which scikit-learn's metrics refuse.


def rules_of(estimator: Any) -> Verifier | None:
    """The verifier that an estimator's `rules` parameter names."""
    if estimator.rules is None:
        return None
    return row_verifier_of(estimator.rules, f"`{type(estimator).__name__}`")


def for_rules(verifier: Verifier, X: Any, names: Array | None) -> Any:
    """X as the rules read it. `names` are the columns of the frame that `fit` was given."""
    inputs = verifier.constraint.inputs
    if inputs == ():
        return np.empty((X.shape[0] if sparse.issparse(X) else _length(X), 0))
    if sparse.issparse(X):
        if inputs is None:
            return list(X.tocsr())
        if X.shape[1] not in (len(inputs), None if names is None else len(names)):
            raise DataError(
                f"the rules read {counted(len(inputs), 'input')}, and the sparse X has "
                f"{counted(X.shape[1], 'column')}: pass the raw columns, and encode them in the "
                "estimator's own pipeline or `features`"
            )
        X = X.toarray()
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


@contextmanager
def reading(what: str) -> Iterator[None]:
    """Raise scikit-learn's `ValueError` as a `DataError`, with `what` before its message."""
    try:
        yield
    except ValueError as error:
        if isinstance(error, ReqlangError):
            raise
        raise DataError(f"{what}: {error}") from error


def positive(name: str, value: Any) -> float:
    if not 0 < double(value) < math.inf:
        raise DataError(f"`{name}` is a number above 0, got {given(value)}")
    return float(value)


def label_column(y: Any) -> Array:
    if y is None:
        raise DataError("the classifier requires y to be passed, but the target y is None")
    with reading("y must hold one label for each row"):
        labels: Array = column_or_1d(y, warn=True)
    # NumPy would make text of the 1 in [1, "other"].
    mixed = isinstance(y, list | tuple) and labels.dtype.kind == "U" and len(set(map(type, y))) > 1
    return np.array(y, dtype=object).ravel() if mixed else labels


def seen_classes(labels: Array) -> tuple[Array, Array]:
    """Where no rules declare the labels: those that occur, and each row's place among them."""
    with reading("y must hold labels"):
        check_array(labels, ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(labels)
    return np.unique(labels, return_inverse=True)


def row_weights(sample_weight: Any, rows: int) -> Array:
    if sample_weight is None:
        return np.ones(rows)
    with reading("`sample_weight` must be numbers"):
        weights = np.asarray(sample_weight, dtype=float)
    if weights.shape not in ((), (rows,)):
        raise DataError(f"`sample_weight` has the shape {weights.shape} for {counted(rows, 'row')}")
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise DataError("`sample_weight` must be finite, and 0 or more")
    if not weights.any():
        raise DataError("every `sample_weight` is zero")
    return np.broadcast_to(weights, rows)


def with_constant(matrix: Any) -> Any:
    ones = np.ones((matrix.shape[0], 1))
    if sparse.issparse(matrix):
        return sparse.hstack([matrix, ones], format="csr")
    return np.hstack([matrix, ones])


def transformed(features: Any, X: Any, fit_to: Array | None) -> Any:
    if fit_to is None:
        return features.transform(X)
    if hasattr(features, "fit_transform"):
        return features.fit_transform(X, fit_to)
    return features.fit(X, fit_to).transform(X)


def same_rows(matrix: Any, labels: Array) -> None:
    if matrix.shape[0] != len(labels):
        raise DataError(f"X has {counted(matrix.shape[0], 'row')}, but y has {len(labels):,}")
