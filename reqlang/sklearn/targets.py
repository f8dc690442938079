"""scikit-learn's y is a table. This tells which of its columns hold which output."""

from __future__ import annotations

from collections.abc import Sequence, Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from reqlang.data.batches import flag_names, set_labels
from reqlang.data.columns import Array
from reqlang.data.labels import LabelSpace
from reqlang.data.outputs import read_outputs
from reqlang.errors import DataError
from reqlang.language.types import Field, SeqType
from reqlang.scores.headings import headings_of, labels_of
from reqlang.sklearn.common import declared_positions
from reqlang.wording import counted, listed, named


@dataclass(frozen=True)
class Target:
    """`columns` has an int for a single value, and a list for a set's members or a sequence."""

    columns: dict[str, int | list[int]]
    width: int
    coded: bool = False  # Whether the model knows codes, and not the labels.

    @classmethod
    def of(cls, fields: Sequence[Field], y: object) -> Target:
        """By the headings of y where they name the outputs, and otherwise in declared order."""
        names = [_names(field) for field in fields]
        flat = [name for own in names for name in own]
        places = iter(_places(fields, flat, headings_of(y)))
        columns: dict[str, int | list[int]] = {}
        for field, own in zip(fields, names, strict=True):
            columns[field.name] = (
                next(places) if own == [field.name] else [next(places) for _ in own]
            )
        return cls(columns, len(flat))

    def table(self, values: object, what: str) -> Array:
        table = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        table = table[:, None] if table.ndim == 1 else table
        if table.shape[1:] != (self.width,):
            raise DataError(
                f"{what} has the shape {np.shape(table)}: expected {counted(self.width, 'column')} "
                f"for {listed(map(named, self.columns))}"
            )
        return table

    def split(self, table: Array) -> dict[str, Array]:
        return {name: table[:, at] for name, at in self.columns.items()}

    def joined(self, parts: dict[str, Array], dtype: Any) -> Array:
        table = np.empty((len(next(iter(parts.values()))), self.width), dtype=dtype)
        for name, at in self.columns.items():
            table[:, at] = parts[name]
        return table

    def by_name(self, y: Any) -> dict[str, Any]:
        """A batch's `.y`, which for one output is bare."""
        return y if len(self.columns) > 1 else dict.fromkeys(self.columns, y)


def check_declared(space: LabelSpace, labels: Array) -> None:
    try:
        declared_positions(space, labels, "y")
    except DataError as error:
        if list(labels) != list(range(len(labels))):
            raise
        # To guess which label each code stands for could apply a rule to the wrong one.
        raise DataError(
            f"{error}. Give the labels themselves, and not their codes, as `cross_val_predict` "
            "does for probabilities, and voting and stacking do"
        ) from None


def indicators(fields: Sequence[Field], y: Any) -> Any:
    """A list of sets becomes the table of 0 and 1 that classifiers take."""
    if len(fields) > 1 or set_labels(fields[0].type) is None or y is None:
        return y
    if getattr(y, "ndim", 1) != 1 or not isinstance(next(iter(y), None), Set):
        return y
    name = fields[0].name
    batch = read_outputs(list(y), fields)
    if batch.bad:
        row = int(batch.bad[name].argmax())
        raise DataError(f"row {row} of `y`: {batch.problem(name, row)}")
    return np.asarray(batch.columns[name].values).astype(np.int64)


def _names(field: Field) -> list[str]:
    if isinstance(field.type, SeqType):
        return [f"{field.name}_{at}" for at in range(field.type.length or 0)]
    return flag_names(field) or [field.name]


def _places(fields: Sequence[Field], names: list[str], headings: list[Any] | None) -> list[int]:
    if headings is None or len(names) == 1 or len(headings) != len(names):
        return list(range(len(names)))
    if set(headings) == set(names):
        return [headings.index(name) for name in names]
    labels = set_labels(fields[0].type) if len(fields) == 1 else None
    if labels and (members := labels_of(headings, labels.members, "y")):
        return [members.index(member) for member in labels.members]
    if set(headings) & set(names):
        absent = listed(named(name) for name in names if name not in headings)
        raise DataError(f"`y` has columns that are named as outputs, but none for {absent}")
    return list(range(len(names)))
