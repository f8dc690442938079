"""Scores in any container become an array with a column for each label, in declared order."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence, ValuesView
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np

from reqlang.data.columns import Array, Mask
from reqlang.data.foreign import is_a, plain, untensor
from reqlang.data.labels import LabelSpace
from reqlang.data.tabular import is_frame, open_frame
from reqlang.errors import DataError
from reqlang.language.types import BOOL
from reqlang.scores.headings import (
    column_positions,
    headings_of,
    labels_of,
    match,
    names_false,
    positions_of,
)
from reqlang.wording import given, listed, named


class ScoreTable(NamedTuple):
    """A line for each row, or for each position of a sequence."""

    values: Array  # (lines, K). A bool may have one column instead, which is for `true`.
    absent: Mask | None = None  # The labels that have no score, in every line or in each.
    order: list[int] | None = None  # The label of each column as it came, unless as declared.


class WrongShape(Exception):
    """The caller knows which shape was expected, and words the error."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape


def read_table(space: LabelSpace, scores: Any, labels: object, what: str) -> ScoreTable:
    """From a 2-D array, a frame, a mapping of columns, or a list of lines."""
    name, scores = getattr(scores, "name", None), _unpacked(scores)
    if isinstance(scores, list | tuple) and names_labels(scores):
        return stacked([read_line(space, line, labels, what) for line in scores])
    if isinstance(scores, Mapping):
        order = _mapped_positions(space, scores, labels, what)
        array = score_array(list(scores.values()), what).T
        return _in_declared_order(space, array, order)
    array, headings = _with_headings(scores, what)
    if array.ndim == 1 and space.type == BOOL:  # A Series' index names rows, and not labels.
        return _by_headings(space, array[:, None], [name], labels, what)
    return _by_headings(space, array, headings, labels, what)


def read_line(space: LabelSpace, scores: Any, labels: object, what: str) -> ScoreTable:
    """From a vector, a mapping, a pandas row, a frame of one row, or a pipeline's answer."""
    if _is_pipeline_answer(scores):
        return _from_pipeline(space, scores, labels, what)
    if isinstance(scores, Mapping):
        order = _mapped_positions(space, scores, labels, what)
        return _in_declared_order(space, score_array(list(scores.values()), what)[None], order)
    array, headings = _with_headings(scores, what)
    try:
        if array.ndim < 2 or array.shape[:-1] == (1,):
            return _by_headings(space, array.reshape(1, -1), headings, labels, what)
    except WrongShape:
        pass
    raise WrongShape(array.shape)


def _unpacked(scores: Any) -> Any:
    """A list of the rows, if they came in another container, where NumPy would drop their names."""
    if isinstance(scores, list | tuple | Mapping | str | bytes) or is_frame(scores):
        return scores
    if is_a(scores, "polars", "Series"):
        return scores.to_list() if scores.dtype.is_nested() else scores
    if is_a(scores, "pandas", "Series") or is_a(scores, "pyarrow", "Array", "ChunkedArray"):
        return scores if (array := np.asarray(scores)).dtype != object else list(array)
    if isinstance(scores, np.ndarray):
        return list(scores) if scores.dtype == object and scores.ndim == 1 else scores
    return list(scores) if isinstance(scores, Sequence | Iterator | ValuesView) else scores


def names_labels(items: Sequence[Any]) -> bool:
    """Whether any item of a list says which label each of its scores is for."""
    samples = dict(zip(map(type, items), items, strict=True)).values()
    return any(
        isinstance(item, Mapping) or _is_pipeline_answer(item) or headings_of(item) is not None
        for item in samples
    )


def stacked(tables: Sequence[ScoreTable]) -> ScoreTable:
    """One table after another. It has an `order` only if they all have the same."""
    if len({table.values.shape[1] for table in tables}) > 1:
        raise DataError("some rows have one score for a bool, and others have two")
    values = np.concatenate([table.values for table in tables])
    absent = None
    if any(table.absent is not None for table in tables):
        marks = [(False if t.absent is None else t.absent, t.values.shape) for t in tables]
        absent = np.concatenate([np.broadcast_to(*mark) for mark in marks])
    same = all(table.order == tables[0].order for table in tables)
    return ScoreTable(values, absent, tables[0].order if same else [])


def read_joint(
    space: LabelSpace, table: Any, axes: int, order: list[int] | None, name: str
) -> Array:
    """Scores with an axis of K for each of some positions, as transitions and factors have.

    An axis goes by its headings or its index. Without those it is in `order`, that of the columns
    of the scores. A label that it leaves out scores 0.
    """
    frame = open_frame(table)
    array, headings = _with_headings(table if frame is None else frame, name)
    orders = [column_positions(space, headings, None, name) or order] * axes
    if axes == 2 and frame is not None and frame.index is not None:
        orders[0] = column_positions(space, list(frame.index), None, name) or orders[0]
    if [] in orders:
        raise DataError(
            f"the rows of the scores order their labels differently, so `{name}` needs headings"
        )
    places = [range(space.size) if own is None else own for own in orders]
    if array.shape != (shape := tuple(map(len, places))):
        raise DataError(f"`{name}` has the shape {array.shape}: expected {shape}")
    check_scores(array, name, None)
    whole = np.zeros((space.size,) * axes)
    whole[np.ix_(*places)] = array
    return whole


def arranged(array: Array, positions: list[int] | None, size: int, absent: float) -> Array:
    """The columns moved to their positions, and `absent` in the rest."""
    if positions is None or (len(positions) == size and positions == sorted(positions)):
        return array
    if len(positions) == size:
        return array[:, np.argsort(positions)]
    full = np.full((len(array), size), absent, dtype=np.result_type(array, absent))
    full[:, positions] = array
    return full


def _with_headings(scores: Any, what: str) -> tuple[Array, list[Any] | None]:
    """The numbers and their headings. They come together, since a stream is read only once."""
    if is_a(scores, "pandas", "DataFrame", "Series") or (frame := open_frame(scores)) is None:
        return score_array(scores, what), headings_of(scores)
    columns = (score_array(frame.column(at), what) for at in range(len(frame.headings)))
    return np.array(list(columns)).T, list(frame.headings)


def _by_headings(
    space: LabelSpace, array: Array, headings: list[Any] | None, labels: object, what: str
) -> ScoreTable:
    if space.type == BOOL and array.shape[1:] == (1,):
        if labels is None or len(positions_of(space, labels, "labels")) == 2:
            if headings and names_false(headings[0]):
                check_scores(array, what, None, allow_nan=True)
                array = (what == "probs") - array.astype(np.float64)
            return ScoreTable(array)
        headings = None
    return _in_declared_order(space, array, column_positions(space, headings, labels, what))


def _in_declared_order(space: LabelSpace, array: Array, order: list[int] | None) -> ScoreTable:
    width = space.size if order is None else len(order)
    if array.shape == (0,):
        array = array.reshape(0, width)
    if (space.size and not width) or array.shape[1:] != (width,):
        raise WrongShape(array.shape)
    absent = None if width == space.size else ~np.isin(np.arange(space.size), order or [])
    return ScoreTable(arranged(array, order, space.size, 0), absent, order)


def _mapped_positions(
    space: LabelSpace, scores: Mapping[Any, Any], labels: object, what: str
) -> list[int]:
    if labels is not None:
        raise DataError(f"`{what}` is a mapping, which names its labels: leave out `labels`")
    keys = list(scores)
    worded = set(map(type, keys)) == {str} and set(keys) != set(space.members[: len(keys)])
    order = positions_of(space, (worded and match(keys, space.members)) or keys, what)
    if len(order) < space.size:
        found = set(order)
        absent = (given(label) for at, label in enumerate(space.members) if at not in found)
        raise DataError(f"`{what}` has no entry for {listed(absent)}")
    return order


def _is_pipeline_answer(scores: Any) -> bool:
    """Whether it is `{"label": …, "score": …}`, or a list of such, as transformers returns."""
    first = scores[0] if type(scores) is list and scores else scores
    return type(first) is dict and "score" in first and isinstance(first.get("label"), str)


def _from_pipeline(space: LabelSpace, answer: Any, labels: object, what: str) -> ScoreTable:
    """A pipeline sorts its entries by score, so they never count by position."""
    entries = answer if isinstance(answer, list) else [answer]
    if labels is not None:
        raise DataError(f"`{what}` names its labels: leave out `labels`")
    if not all(type(entry) is dict and _is_pipeline_answer(entry) for entry in entries):
        raise DataError(f"`{what}` must have a `label` and a `score` in every entry")
    names = [entry["label"] for entry in entries]
    meant = labels_of(names, space.members, what)
    if meant is None:
        raise DataError(
            f"`{what}` has the labels {listed(map(given, names))}, which {named(space.name)} lacks"
        )
    values = score_array([[entry["score"] for entry in entries]], what)
    return _in_declared_order(space, values, positions_of(space, meant, what))


def score_array(scores: Any, what: str) -> Array:
    """Floats or integers as they came. `what` is the argument's name."""
    scores = untensor(scores)
    if isinstance(scores, list | tuple) and scores and untensor(scores[0]) is not scores[0]:
        scores = [untensor(row) for row in scores]
    if isinstance(scores, np.void) and scores.dtype.names:
        scores = list(scores.item())
    if isinstance(scores, np.ma.MaskedArray):
        scores = np.ma.filled(scores.astype(float), np.nan)
    try:
        array = np.asarray(scores)
    except ValueError:
        raise DataError(f"`{what}` has rows of different lengths{_odd_row(scores)}") from None
    if array.dtype.kind in "fiu":
        return array
    if array.dtype.kind == "b":
        return array.astype(np.int8)
    cells = [plain(cell) for cell in np.asarray(scores, dtype=object).ravel()]
    for cell in cells:
        if cell is not None and not isinstance(cell, numbers.Real | Decimal):
            raise DataError(f"`{what}` must hold numbers, got {given(cell)}")
    return np.array([as_double(cell) for cell in cells]).reshape(array.shape)


def check_scores(
    array: Array, what: str, row_of: Callable[[int], int] | None, allow_nan: bool = False
) -> Mask | None:
    """Refuse NaN, and for `probs` anything outside [0, 1]. `row_of` tells a line's row.

    With `allow_nan`, it returns which lines hold NaN, if any do.
    """
    if not array.size:
        return None
    low = (array.astype(np.float32) if array.dtype == np.float16 else array).min()  # NaN if any is.
    if low == low and (what != "probs" or (low >= 0 and array.max() <= 1)):
        return None
    nan = array != array
    bad = (nan & (not allow_nan)) | (((array < 0) | (array > 1)) & (what == "probs"))
    if not bad.any():
        return np.asarray(nan.any(axis=1))
    first = np.unravel_index(np.argmax(bad), array.shape)
    place = "" if row_of is None else f" in row {row_of(int(first[0]))}"
    expected = "probabilities from 0 to 1" if what == "probs" else "numbers"
    raise DataError(
        f"`{what}` has {'NaN' if nan[first] else array[first]}{place}: expected {expected}"
    )


def as_double(number: Any) -> float:
    """A real number as a double. One that is too large is infinite, and `None` is NaN."""
    try:
        return np.nan if number is None else float(number)
    except ValueError:  # A signalling NaN.
        return np.nan
    except OverflowError:
        return np.inf if number > 0 else -np.inf


def _odd_row(rows: Any) -> str:
    lengths = [len(row) if hasattr(row, "__len__") else 1 for row in rows]
    odd = next((row for row, length in enumerate(lengths) if length != lengths[0]), None)
    return "" if odd is None else f": row {odd} has {lengths[odd]}, and row 0 has {lengths[0]}"
