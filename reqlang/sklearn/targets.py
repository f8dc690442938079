"""scikit-learn's y: which of its columns hold which output, and its labels in sorted order."""

from __future__ import annotations

from collections.abc import Sequence, Set
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from reqlang.data.column_sources import part_names, set_labels
from reqlang.data.columns import Array
from reqlang.data.labels import LabelSpace
from reqlang.data.outputs import label_array, read_outputs
from reqlang.errors import DataError
from reqlang.language.types import Field, SeqType
from reqlang.scores.headings import headings_of, labels_of, positions_of
from reqlang.wording import counted, listed, named


@dataclass(frozen=True)
class Target:
    """Each output's columns of y: one for a single value, and a list for a set or a sequence."""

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

    def table(self, values: Any, what: str) -> Array:
        table = np.asarray(values.toarray() if sparse.issparse(values) else values)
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
    """A list of sets, or a sparse matrix, becomes the table of 0 and 1 that classifiers take."""
    if sparse.issparse(y):
        return y.toarray()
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
    return part_names(field) or [field.name]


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


def label_positions(space: LabelSpace, labels: Array) -> Array:
    """Each row's declared position. A misspelt label is an error, and not a row of S₀."""
    if labels.dtype != object:
        distinct = np.unique(labels)
        return declared_positions(space, distinct, "y")[np.searchsorted(distinct, labels)]
    items = labels.tolist()
    try:
        position = {label: declared_positions(space, [label], "y")[0] for label in set(items)}
    except TypeError as error:
        raise DataError(f"y must hold one label for each row: {error}") from None
    return np.fromiter(map(position.__getitem__, items), np.intp, len(items))


def encoded(table: Array, spaces: list[LabelSpace]) -> Array:
    """Codes for outputs of mixed types, which scikit-learn cannot sort."""
    pairs = zip(spaces, table.T, strict=True)
    return np.column_stack([Classes.of(s).places[label_positions(s, own)] for s, own in pairs])


def decoded(codes: Array, spaces: list[LabelSpace]) -> Array:
    table = np.empty(codes.shape, dtype=object)
    for at, space in enumerate(spaces):
        table[:, at] = labels_at(codes[:, at], space)
    return table


def labels_at(codes: Any, space: LabelSpace) -> Array:
    return Classes.of(space).labels.take(np.asarray(codes, dtype=np.intp))
