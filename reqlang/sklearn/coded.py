"""Outputs of mixed types, which scikit-learn cannot sort, reach the model as codes."""

from __future__ import annotations

from typing import Any

import numpy as np

from reqlang.data.columns import Array
from reqlang.data.labels import LabelSpace
from reqlang.sklearn.common import Classes
from reqlang.sklearn.masked_inputs import label_positions


def encoded(table: Array, spaces: list[LabelSpace]) -> Array:
    """Each label's place among its column's sorted labels."""
    pairs = zip(spaces, table.T, strict=True)
    return np.column_stack([Classes.of(s).places[label_positions(s, own)] for s, own in pairs])


def decoded(codes: Array, spaces: list[LabelSpace]) -> Array:
    table = np.empty(codes.shape, dtype=object)
    for at, space in enumerate(spaces):
        table[:, at] = labels_at(codes[:, at], space)
    return table


def labels_at(codes: Any, space: LabelSpace) -> Array:
    return Classes.of(space).labels.take(np.asarray(codes, dtype=np.intp))
