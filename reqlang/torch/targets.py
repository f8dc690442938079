"""True outputs as PyTorch users hold them: labels, or the numbers of their columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence, Sized
from typing import Any

import numpy as np

from reqlang.data.columns import Array, Mask
from reqlang.data.foreign import plain, untensor
from reqlang.data.labels import LabelSpace
from reqlang.data.values import BadValue, items_of
from reqlang.errors import DataError
from reqlang.language.program import Variable
from reqlang.language.types import SetType
from reqlang.scores.headings import headings_of
from reqlang.scores.layout import item_space
from reqlang.wording import counted, given, named

IGNORED = -100  # As in `cross_entropy`.


def positions(space: LabelSpace, labels: object, row: int | None = None) -> Array:
    """Each label's column, or −1 for one to ignore. `row` is that of a sequence."""
    items = items_of(untensor(labels), ordered=True)
    if items is None:
        where = "one label for each row" if row is None else f"a list of labels in row {row}"
        raise DataError(f"`Y` must hold {where}, got {given(labels)}")
    numbered = not any(isinstance(member, int) for member in space.members)
    found = []
    for at, label in enumerate(map(plain, items)):
        try:
            if numbered and type(label) is int and 0 <= label < space.size:
                found.append(label)
                continue
            value = space.read(label)
            if value is None or not 0 <= value - space.first < space.size:
                raise BadValue(f"got {given(label)}")
            found.append(int(value - space.first))
        except BadValue as error:
            if label != IGNORED:
                place = f"row {at}" if row is None else f"row {row}, position {at},"
                raise DataError(
                    f"{place} of `Y` is no label of {named(space.name)}: {error}"
                ) from None
            found.append(-1)
    return np.array(found, dtype=np.int64)


def by_name(outputs: Sequence[Variable], Y: Any) -> Mapping[str, Any]:
    Y, names = untensor(Y), [output.name for output in outputs]
    if Y is None:
        raise DataError("`Y` is needed: the true output of each row")
    held = Y.keys() if isinstance(Y, Mapping) else headings_of(Y) or ()
    if set(names) <= set(held):
        return {name: Y[name] for name in names}
    if len(names) == 1:
        return {names[0]: Y}
    if isinstance(Y, np.ndarray) and Y.shape[1:] == (len(names),):
        return dict(zip(names, Y.T, strict=True))
    raise DataError(f"`Y` must map each output's name to its true values, got {given(Y)}")


def implied_lengths(labels: object) -> list[int] | None:
    """Those of a list of sequences. An array is padded, and so does not tell."""
    if isinstance(labels, list | tuple) and all(hasattr(row, "__len__") for row in labels):
        return list(map(len, labels))
    return None


def as_members(output: Variable, labels: Any) -> Any:
    """The true values of a label or a set, as the verifier reads them."""
    space = item_space(output)
    assert space is not None
    if isinstance(output.type, SetType):
        return labels
    return [None if at < 0 else space.members[at] for at in positions(space, labels).tolist()]


def tags(space: LabelSpace, labels: Any, kept: Mask, masked: bool) -> tuple[list[list[Any]], Mask]:
    """The true sequences, and those of the `kept` positions that do not hold −100.

    A row has a tag for each kept position. An array is padded, and so with a mask may a list be.
    """
    labels = untensor(labels)
    is_table = isinstance(labels, np.ndarray) and labels.ndim == 2
    items = labels if is_table else items_of(labels, ordered=True)
    rows: list[Any] = [] if items is None else list(items)
    if len(rows) != len(kept):
        raise DataError(f"`logits` has {counted(len(kept), 'row')}, but Y has {len(rows):,}")
    sequences, tagged = [], kept.copy()
    for row, own in enumerate(rows):
        places = np.flatnonzero(kept[row])
        if masked and isinstance(own, Sized) and len(own) == kept.shape[1]:
            pairs = zip(untensor(own), kept[row], strict=True)
            own = [tag for tag, keep in pairs if keep]
        elif is_table and not masked:
            own = own[: len(places)]
        found = positions(space, own, row)
        if len(found) != len(places):
            raise DataError(
                f"row {row} of `Y` has {counted(len(found), 'position')}, "
                f"but its logits have {len(places):,}"
            )
        tagged[row, places[found < 0]] = False
        sequences.append([space.members[at] for at in found.tolist() if at >= 0])
    return sequences, tagged
