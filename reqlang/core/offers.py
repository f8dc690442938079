"""A caller's scores, checked against the outputs and put in declared order."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from reqlang.core import label_scores
from reqlang.data.columns import Array
from reqlang.data.headings import headings_of, labels_of
from reqlang.data.labels import LabelSpace
from reqlang.data.scores import check_scores, score_array
from reqlang.data.values import items_of
from reqlang.errors import DataError
from reqlang.language.program import Variable
from reqlang.language.types import BOOL, SeqType, SetType, describe
from reqlang.search.layout import item_space
from reqlang.search.weights import Term
from reqlang.wording import counted, given, listed, named


class Offer(NamedTuple):
    """The caller's scores, and the arguments that go with them."""

    scores: Any
    what: str  # "scores" or "probs"
    labels: Any = None
    transitions: Any = None
    lengths: Any = None
    factors: Any = None  # With these, `scores` may be `None`.


@dataclass(frozen=True, eq=False)
class Piece:
    """The scores of one output, or of all the bools, as they came but in declared order."""

    values: Array  # A line for each row, or for each position of each sequence.
    flags: bool = False  # One logit for each yes or no.
    paired: bool = False  # A bool's (false, true).
    lengths: Array | None = None
    starts: Array | None = None
    transitions: Array | None = None
    columns: list[int] | None = None  # The label of each of a sequence's columns, as they came.

    def __len__(self) -> int:
        return len(self.values if self.lengths is None else self.lengths)

    def terms(self, rows: slice | Array, probs: bool) -> list[Term]:
        if self.lengths is None or self.starts is None:
            scores = np.array(self.values[rows].T, dtype=np.float64, order="C")
            shape = (-1, 1) if self.flags or self.paired else (1, -1)
            scores = scores.reshape(*shape, scores.shape[1])
        else:
            places = self.starts[rows] + np.arange(self.lengths[rows][0])[:, None]
            scores = np.array(self.values[places].swapaxes(1, 2), dtype=np.float64, order="C")
        if probs:
            with np.errstate(divide="ignore"):
                scores = np.log(scores) - np.log(1 - scores) if self.flags else np.log(scores)
        if self.transitions is None:
            return [Term(scores)]
        links = np.repeat(self.transitions.reshape(1, -1, 1), scores.shape[2], axis=2)
        return [Term(scores), Term(links, max(len(scores) - 1, 0))]


def read_pieces(outputs: Sequence[Variable], offer: Offer, batch: bool) -> list[Piece]:
    names = [output.name for output in outputs]
    sequences = [output.name for output in outputs if isinstance(output.type, SeqType)]
    scores = offer.scores
    if not outputs:
        raise DataError(f"`{offer.what}` has nothing to score, since the rules declare no output")
    for output in outputs:
        if item_space(output) is None:
            raise DataError(
                f"{named(output.name)} is a {describe(output.type)}, which takes no {offer.what}, "
                "so these rules take none; pass the model's answer as `y` or as `candidates`"
            )
    if batch and isinstance(scores, list | tuple) and scores and _by_name(scores[0], names):
        scores = {name: [_entry(row, name, offer.what) for row in scores] for name in names}
    lengths = lengths_by_name(offer.lengths, sequences)
    if len(outputs) == 1 and not _by_name(scores, names):
        scores = {names[0]: scores}
    elif not isinstance(scores, Mapping):
        return [_bools(outputs, offer, batch)]
    labels = for_each(offer.labels, names, "labels")
    transitions = for_each(offer.transitions, sequences, "transitions")
    return [
        _piece(
            output,
            Offer(
                _entry(scores, name, offer.what),
                offer.what,
                labels.get(name),
                transitions.get(name),
                lengths.get(name),
            ),
            batch,
        )
        for output, name in zip(outputs, names, strict=True)
    ]


def _by_name(scores: object, names: Sequence[str]) -> bool:
    return isinstance(scores, Mapping) and (len(names) > 1 or list(scores) == names)


def _entry(scores: Any, name: str, what: str) -> Any:
    if not isinstance(scores, Mapping) or name not in scores:
        raise DataError(f"`{what}` has no entry for the output {named(name)}")
    return scores[name]


def for_each(argument: Any, names: Sequence[str], what: str) -> Mapping[str, Any]:
    """An argument that is about one output, or a mapping by the outputs' names."""
    if argument is None:
        return {}
    if len(names) == 1 and not isinstance(argument, Mapping):
        return {names[0]: argument}
    if not names:
        raise DataError(f"`{what}` is for the scores of a sequence, and no output is one")
    if not isinstance(argument, Mapping) or not argument.keys() <= set(names):
        raise DataError(f"`{what}` must be a mapping from some of {listed(map(named, names))}")
    return argument


def lengths_by_name(lengths: Any, sequences: Sequence[str]) -> Mapping[str, Any]:
    """`lengths=` serves every sequence, unless it is a mapping."""
    if lengths is None or isinstance(lengths, Mapping) or not sequences:
        return for_each(lengths, sequences, "lengths")
    return dict.fromkeys(sequences, lengths)


def _bools(outputs: Sequence[Variable], offer: Offer, batch: bool) -> Piece:
    """One vector for several bools, which is like a set of their names."""
    names = [output.name for output in outputs]
    if any(output.type != BOOL for output in outputs):
        raise DataError(
            f"`{offer.what}` must be a mapping from each of {listed(map(named, names))} to its "
            "scores; one vector serves only where every output is a bool"
        )
    for_each(offer.transitions, [], "transitions")
    return Piece(_lines(LabelSpace.of_names("the outputs", names), offer, batch), flags=True)


def _piece(output: Variable, offer: Offer, batch: bool) -> Piece:
    space, kind = item_space(output), output.type
    assert space is not None
    if isinstance(kind, SeqType):
        return _sequences(space, kind.length, offer, batch)
    values = _lines(space, offer, batch)
    logits = isinstance(kind, SetType) or (kind == BOOL and values.shape[1] == 1)
    return Piece(values, flags=logits, paired=kind == BOOL and not logits)


def _lines(space: LabelSpace, offer: Offer, batch: bool) -> Array:
    if batch:
        return label_scores.batch(space, offer.scores, offer.what, offer.labels, None, added=True)
    return label_scores.one_line(space, offer.scores, offer.what, offer.labels, added=True)


def _sequences(space: LabelSpace, declared: int | None, offer: Offer, batch: bool) -> Piece:
    what, labels = offer.what, offer.labels
    if labels is None and (headings := headings_of(offer.scores)) is not None:
        labels = labels_of(headings, space.members, what)
    positions = None if labels is None else label_scores.positions_of(space, labels, "labels")
    width = space.size if positions is None else len(positions)
    if not batch:
        values, lengths = _listed([offer.scores], width, what, batch)
    elif offer.lengths is not None or getattr(offer.scores, "ndim", 0) == 3:
        values, lengths = _padded(score_array(offer.scores, what), offer.lengths, width, what)
    else:
        values, lengths = _listed(items_of(offer.scores, ordered=True), width, what, batch)
    if declared is not None and (lengths != declared).any():
        row = int((lengths != declared).argmax())
        raise DataError(
            f"`{what}` has {counted(int(lengths[row]), 'position')}{f' in row {row}' * batch}: "
            f"{named(space.name)} has {declared:,}"
        )
    ends = np.cumsum(lengths)
    check_scores(
        values, what, (lambda line: int(np.searchsorted(ends, line, "right"))) if batch else None
    )
    values = label_scores.arranged(values, positions, space.size, label_scores.LEAST[what])
    transitions = None
    if offer.transitions is not None:
        transitions = score_array(offer.transitions, "transitions").astype(np.float64)
        if transitions.shape != (width, width):
            raise DataError(
                f"`transitions` has the shape {transitions.shape}: expected {(width, width)}"
            )
        check_scores(transitions, "transitions", int)
        for _ in range(2):
            transitions = label_scores.arranged(transitions, positions, space.size, 0.0).T
    return Piece(
        values, lengths=lengths, starts=ends - lengths, transitions=transitions, columns=positions
    )


def _listed(rows: Any, width: int, what: str, batch: bool) -> tuple[Array, Array]:
    if rows is None:
        raise DataError(f"`{what}` must be a list of (L, {width}) arrays, or one (n, L, {width})")
    if type(rows) is list and set(map(type, rows)) == {np.ndarray}:
        with suppress(ValueError, TypeError):  # The loop below says which row is at fault.
            lines = np.concatenate(rows)
            if lines.shape[1:] == (width,) and lines.dtype.kind == "f":
                return lines, np.fromiter(map(len, rows), np.int64, len(rows))
    arrays = [score_array(row, what) for row in rows]
    for row, array in enumerate(arrays):
        if array.shape[1:] != (width,):
            if array.shape != (0,):
                raise DataError(
                    f"`{what}` has the shape {array.shape}{f' in row {row}' * batch}: "
                    f"expected (L, {width}), a line for each position"
                )
            arrays[row] = array.reshape(0, width)
    lengths = np.fromiter(map(len, arrays), np.int64, len(arrays))
    return np.concatenate(arrays or [np.zeros((0, width))]), lengths


def _padded(array: Array, stated: Any, width: int, what: str) -> tuple[Array, Array]:
    if array.ndim != 3 or array.shape[2] != width:
        raise DataError(f"`{what}` has the shape {array.shape}: expected (n, L, {width})")
    lengths = padded_lengths(stated, *array.shape[:2])
    return array[np.arange(array.shape[1]) < lengths[:, None]], lengths


def padded_lengths(stated: Any, rows: int, longest: int) -> Array:
    lengths = np.full(rows, longest) if stated is None else score_array(stated, "lengths")
    if lengths.shape != (rows,):
        raise DataError(
            f"`lengths` has the shape {lengths.shape}: expected {counted(rows, 'number')}"
        )
    wrong = ~((lengths >= 0) & (lengths <= longest) & (lengths == np.floor(lengths)))
    if wrong.any():
        row = int(wrong.argmax())
        raise DataError(
            f"`lengths` has {given(lengths[row])} in row {row}: "
            f"expected a whole number from 0 to {longest:,}"
        )
    return lengths.astype(np.int64)
