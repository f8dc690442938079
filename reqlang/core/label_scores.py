"""Scores with a column for each label, put in declared order.

One label's are only ever compared. With `added`, they will be summed with others.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reqlang.data.columns import Array
from reqlang.data.foreign import is_a, untensor
from reqlang.data.headings import headings_of, labels_of
from reqlang.data.labels import LabelSpace
from reqlang.data.scores import check_scores, score_array
from reqlang.data.values import BadValue, items_of
from reqlang.errors import DataError
from reqlang.language.types import BOOL
from reqlang.wording import counted, given, listed, named

LEAST = {"scores": -np.inf, "probs": 0.0}
_PLAIN = 64  # Up to this many scores, Python is quicker than NumPy.


def one_row(space: LabelSpace, scores: Any, what: str, labels: object) -> Sequence[Any] | Array:
    """K scores. `what` is the argument's name, `scores` or `probs`."""
    if labels is None and space.size <= _PLAIN:
        plain = scores.tolist() if type(scores) is np.ndarray else scores
        if type(plain) is list and len(plain) == space.size and _are_plain(plain, what):
            return plain
    ordered: Array = one_line(space, scores, what, labels)[0]
    return ordered


def one_line(
    space: LabelSpace, scores: Any, what: str, labels: object, added: bool = False
) -> Array:
    """A (1, K) array."""
    scores, labels = _unlabelled(space, scores, what, labels)
    array = score_array(scores, what)
    if array.ndim > 1 and array.shape[:-1] != (1,):
        raise _wrong_shape(space, what, array.shape, None, labels)
    return _ordered(space, array.reshape(1, -1), what, labels, array.shape, None, added)


def batch(
    space: LabelSpace, scores: Any, what: str, labels: object, rows: int | None, added: bool = False
) -> Array:
    """An (n, K) array. `rows` is n, where the inputs tell it."""
    if isinstance(scores, list | tuple) and scores and isinstance(scores[0], Mapping):
        scores, labels = [one_line(space, row, what, labels, added)[0] for row in scores], None
        what = what if added else "scores"
    by_label = isinstance(scores, Mapping)
    if by_label and _names_output(space, scores):
        return batch(space, scores[space.name], what, labels, rows, added)
    if is_a(scores, "pandas", "Series"):  # Its index names rows.
        scores = scores.to_numpy()
    scores, labels = _unlabelled(space, scores, what, labels)
    array = score_array(scores, what)
    array = array.T if by_label else array
    shape, rows = array.shape, (len(array) if array.ndim else 1) if rows is None else rows
    if array.ndim == 1 and (space.type == BOOL or rows == 0):
        array = array.reshape(len(array), 1 if space.type == BOOL else _width(space, labels))
    if array.ndim != 2 or len(array) != rows:
        raise _wrong_shape(space, what, shape, rows, labels)
    return _ordered(space, array, what, labels, shape, rows, added)


def highest(scores: Sequence[Any] | Array) -> int:
    return scores.index(max(scores)) if isinstance(scores, list) else int(np.argmax(scores))


def highest_in_rows(scores: Array) -> Array:
    if scores.shape[1] == 2:  # NumPy's argmax is slow on short rows.
        return np.asarray(scores[:, 1] > scores[:, 0]).view(np.int8)
    return np.asarray(scores.argmax(axis=1))


def _are_plain(scores: list[Any], what: str) -> bool:
    for score in scores:
        if (type(score) is not float and type(score) is not int) or score != score:
            return False
    return what == "scores" or (min(scores) >= 0 and max(scores) <= 1)


def _names_output(space: LabelSpace, scores: Mapping[Any, Any]) -> bool:
    return len(scores) == 1 and space.name in scores and list(space.members[:2]) != [space.name]


def _unlabelled(space: LabelSpace, scores: Any, what: str, labels: object) -> tuple[Any, object]:
    """The numbers apart from their labels."""
    if isinstance(scores, Mapping) and _names_output(space, scores):
        scores = scores[space.name]
    if isinstance(scores, Mapping):
        if labels is not None:
            raise DataError(f"`{what}` is a mapping, which names its labels: leave out `labels`")
        found = set(positions_of(space, list(scores), what))
        if len(found) < space.size:
            absent = (given(label) for at, label in enumerate(space.members) if at not in found)
            raise DataError(f"`{what}` has no entry for {listed(absent)}")
        return [untensor(score) for score in scores.values()], list(scores)
    headings = headings_of(scores)
    if headings is None or (space.type == BOOL and len(headings) == 1):
        return scores, labels
    if labels is None:
        return scores, labels_of(headings, space.members, what)
    positions = positions_of(space, labels, "labels")
    stated = [space.members[position] for position in positions]
    if (
        all(isinstance(h, str) for h in headings)
        and set(headings) == set(stated)
        and headings != stated
    ):
        raise DataError(f"`labels` is in another order than the headings of `{what}`")
    return scores, labels


def positions_of(space: LabelSpace, labels: object, what: str) -> list[int]:
    items = items_of(untensor(labels), ordered=True)
    if items is None:
        raise DataError(f"`labels` must list the labels of the columns, got {given(labels)}")
    positions: dict[int, None] = {}
    for label in items:
        try:
            value = space.read(label)
        except BadValue as error:
            raise DataError(
                f"`{what}` has a label that {named(space.name)} lacks: {error}"
            ) from None
        if value is None or value - space.first in positions:
            problem = "a missing label" if value is None else f"the label {given(label)} twice"
            raise DataError(f"`{what}` has {problem}")
        positions[value - space.first] = None
    return list(positions)


def _width(space: LabelSpace, labels: object) -> int:
    return space.size if labels is None else len(positions_of(space, labels, "labels"))


def _ordered(
    space: LabelSpace,
    array: Array,
    what: str,
    labels: object,
    shape: tuple[int, ...],
    rows: int | None,
    added: bool,
) -> Array:
    positions = None if labels is None else positions_of(space, labels, "labels")
    width = space.size if positions is None else len(positions)
    logit = space.type == BOOL and array.shape[1] == 1 and width == 2
    if not width or (array.shape[1] != width and not logit):
        raise _wrong_shape(space, what, shape, rows, labels)
    check_scores(array, what, None if rows is None else int)
    if logit:
        even = np.full((len(array), 1), 0.5 if what == "probs" else 0.0)
        return array if added else np.hstack([even, array])
    if added:
        return arranged(array, positions, space.size, LEAST[what])
    if width < space.size and (array.dtype.kind != "f" or np.isneginf(array).any()):
        # Absent labels must come lower still.
        array = np.unique(array, return_inverse=True)[1].reshape(array.shape)
    return arranged(array, positions, space.size, -np.inf)


def arranged(array: Array, positions: list[int] | None, size: int, absent: float) -> Array:
    """The columns moved to their positions, and `absent` in the rest."""
    if positions is None or (len(positions) == size and positions == sorted(positions)):
        return array
    if len(positions) == size:
        return array[:, np.argsort(positions)]
    full = np.full((len(array), size), absent)
    full[:, positions] = array
    return full


def _wrong_shape(
    space: LabelSpace, what: str, shape: tuple[int, ...], rows: int | None, labels: object
) -> DataError:
    source = f"label of {named(space.name)}" if labels is None else "entry of `labels`"
    expected = f"{counted(_width(space, labels), 'number')}, one for each {source}"
    if rows is not None:
        expected = f"{counted(rows, 'row')} of {expected}"
    hint = "" if labels is not None else ". If the model knows other labels, pass `labels=`"
    return DataError(f"`{what}` has the shape {shape}: expected {expected}{hint}")
