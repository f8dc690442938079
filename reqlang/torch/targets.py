"""True outputs as PyTorch users hold them: labels, or the numbers of their columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from reqlang.data.columns import Array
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
            if row is not None or label != IGNORED:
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


def as_members(output: Variable, labels: Any, lengths: Array | None) -> Any:
    """One output's true values as the verifier reads them, with any padding cut off."""
    space = item_space(output)
    assert space is not None
    if isinstance(output.type, SetType):
        return labels
    if lengths is None:
        return [None if at < 0 else space.members[at] for at in positions(space, labels).tolist()]
    labels = untensor(labels)
    padded = isinstance(labels, np.ndarray) and labels.ndim == 2
    items = labels if padded else items_of(labels, ordered=True)
    rows = [] if items is None else list(items)
    if len(rows) != len(lengths):
        raise DataError(f"`logits` has {counted(len(lengths), 'row')}, but Y has {len(rows):,}")
    sequences = []
    for row, (own, length) in enumerate(zip(rows, lengths.tolist(), strict=True)):
        found = positions(space, labels[row, :length] if padded else own, row)
        if len(found) != length:
            raise DataError(
                f"row {row} of `Y` has {counted(len(found), 'position')}, "
                f"but its logits have {length:,}"
            )
        sequences.append([space.members[at] for at in found.tolist()])
    return sequences
