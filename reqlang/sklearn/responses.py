"""A classifier's probabilities or decision values, in the forms that the verifier takes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from reqlang.data.columns import Array
from reqlang.data.labels import LabelSpace
from reqlang.errors import DataError, UnsupportedError
from reqlang.evaluate.constraint import Constraint
from reqlang.language.types import BOOL
from reqlang.scores.headings import positions_of
from reqlang.scores.layout import item_space
from reqlang.scores.reading import LEAST, ScoreArguments
from reqlang.scores.tables import arranged
from reqlang.sklearn.targets import Target, labels_at

METHODS = {"probs": "predict_proba", "scores": "decision_function"}
# Where a meta-estimator keeps the model whose decision values it hands on.
_INNER = "estimator_", "best_estimator_", "final_estimator_"


def column_spaces(constraint: Constraint, target: Target) -> list[LabelSpace]:
    """The labels of each column of y. A set's member is a bool."""
    if constraint.labels is not None:
        return [constraint.labels]
    spaces: dict[int, Any] = {}
    for output in constraint.outputs:
        if isinstance(at := target.columns[output.name], list):
            spaces |= dict.fromkeys(at, LabelSpace.of(output.name, BOOL))
        else:
            spaces[at] = item_space(output)
    return [spaces[at] for at in range(target.width)]


def known_labels(model: Any, width: int) -> list[Any]:
    """For each column of y, the labels that the model scores."""
    classes = model.classes_
    if isinstance(classes, list) and all(isinstance(own, np.ndarray) for own in classes):
        if len(classes) != width:
            raise DataError(f"the estimator predicts {len(classes)} columns: expected {width}")
        return classes
    return [classes] if width == 1 else [np.arange(2)] * width


def label_scores(model: Any, X: Any, what: str) -> ScoreArguments:
    """For one label. It has only the labels that the model knows."""
    ((table, labels),) = _tables(model, X, what, 1)
    return ScoreArguments(table, what, labels)


def model_scores(
    model: Any, X: Any, what: str, constraint: Constraint, target: Target
) -> ScoreArguments:
    if constraint.labels is not None:
        return label_scores(model, X, what)
    full = [
        arranged(table, _positions(space, labels, target), space.size, LEAST[what])
        for (table, labels), space in zip(
            _tables(model, X, what, target.width), column_spaces(constraint, target), strict=True
        )
    ]
    scores = {
        name: full[at] if isinstance(at, int) else _members([full[each] for each in at], what)
        for name, at in target.columns.items()
    }
    return ScoreArguments(scores, what)


def _positions(space: LabelSpace, known: Any, target: Target) -> Any:
    return positions_of(space, labels_at(known, space) if target.coded else known, "classes_")


def _members(pairs: Sequence[Array], what: str) -> Array:
    return np.column_stack([p[:, 1] if what == "probs" else p[:, 1] - p[:, 0] for p in pairs])


def _tables(model: Any, X: Any, what: str, width: int) -> list[tuple[Array, Any]]:
    """For each column of y: a table with a column for each known label, and those labels."""
    labels = known_labels(model, width)
    if what == "scores" and len(labels[0]) > 2 and _scores_pairs(model):
        raise UnsupportedError(
            'the estimator scores pairs of labels: set its `decision_function_shape` to "ovr"'
        )
    response = getattr(model, METHODS[what])(X)
    if not isinstance(response, list):
        response = [response] if width == 1 else list(np.asarray(response).T)
    tables = [_table(np.asarray(own, dtype=np.float64), what) for own in response]
    found, expected = [table.shape[1] for table in tables], list(map(len, labels))
    if found != expected:
        raise DataError(
            f"the estimator's `{METHODS[what]}` scores {found} labels, "
            f"but its `classes_` has {expected}"
        )
    return list(zip(tables, labels, strict=True))


def _table(values: Array, what: str) -> Array:
    if what == "probs":  # A sum of votes may pass 1 by a rounding error.
        values = np.where((values > 1) & (values < 1 + 1e-6), 1.0, values)
    if values.ndim == 2:
        return values
    return np.column_stack([1 - values if what == "probs" else np.zeros(len(values)), values])


def _scores_pairs(model: Any) -> bool:
    """Looks through meta-estimators, since for three labels the shape cannot tell."""
    if getattr(model, "decision_function_shape", None) == "ovo":
        return True
    if hasattr(model, "steps"):
        return _scores_pairs(model.steps[-1][1])
    if hasattr(model, "staged_decision_function"):  # Boosting makes decision values of its own.
        return False
    return any(_scores_pairs(getattr(model, name)) for name in _INNER if hasattr(model, name))
