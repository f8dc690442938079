"""Scores that add up over the parts of y: for sets, sequences and several outputs."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from reqlang.core.offers import Offer, read_pieces
from reqlang.data.columns import Array
from reqlang.errors import DataError
from reqlang.language.program import Variable
from reqlang.language.types import Labels, SetType
from reqlang.search.layout import Layout
from reqlang.search.weights import INFINITE, Term, clear_winners, round_logits, round_to_grid
from reqlang.wording import listed


class Scores:
    """The scores of n rows. `rows` is n where the inputs tell it, and unused for one x."""

    def __init__(
        self, outputs: Sequence[Variable], offer: Offer, rows: int | None, batch: bool
    ) -> None:
        self._probs = offer.what == "probs"
        self._pieces = read_pieces(outputs, offer, batch)
        sizes = {len(piece) for piece in self._pieces} | ({rows} - {None} if batch else set())
        if len(sizes) > 1:
            expected = "as many for each output" if rows is None else f"{rows:,}"
            found = listed(f"{size:,}" for size in sorted({len(p) for p in self._pieces}))
            raise DataError(f"`{offer.what}` has {found} rows: expected {expected}")
        self.size = len(self._pieces[0])
        self.lengths = [piece.lengths for piece in self._pieces if piece.lengths is not None]
        self.chained = tuple(at for at, p in enumerate(self._pieces) if p.transitions is not None)

    def plain_winners(self) -> tuple[Array, Array, Array] | None:
        """For one sequence with no transitions: each position's best label, and the lengths.

        Last come the rows in which rounding or an infinite score might choose another.
        """
        piece = self._pieces[0]
        if len(self._pieces) > 1 or piece.lengths is None or piece.starts is None or self.chained:
            return None
        scores = np.array(piece.values.T, dtype=np.float64, order="C")
        if self._probs:
            with np.errstate(divide="ignore"):
                np.log(scores, out=scores)
        winners, doubtful = clear_winners(scores, int(piece.lengths.max(initial=0)))
        rows = np.searchsorted(piece.starts + piece.lengths, np.flatnonzero(doubtful), "right")
        return winners, piece.lengths, np.unique(rows)

    def columns(self, output: int) -> list[int] | None:
        return self._pieces[output].columns

    def weights(self, layout: Layout, rows: slice | Array, more: Sequence[Term] = ()) -> Array:
        """(slots, rows), for rows of the layout's lengths. `more` is rounded too, in place."""
        groups = [piece.terms(rows, self._probs) for piece in self._pieces]
        round_to_grid([term for group in (*groups, more) for term in group])
        return self._slots(layout, groups)

    def logits(self, layout: Layout, rows: slice | Array) -> Array:
        """As `weights`, but at their own scale."""
        groups = [piece.terms(rows, self._probs) for piece in self._pieces]
        for scores, _ in (term for group in groups for term in group):
            scores.clip(-INFINITE, INFINITE, out=scores)
        return self._slots(layout, groups)

    def _slots(self, layout: Layout, groups: list[list[Term]]) -> Array:
        blocks = []
        for piece, group in zip(self._pieces, groups, strict=True):
            for scores, _ in group:
                count, size, width = scores.shape
                blocks.append(
                    scores[1] - scores[0] if piece.paired else scores.reshape(count * size, width)
                )
        weights = blocks[0] if len(blocks) == 1 else np.concatenate(blocks)
        assert len(weights) == layout.slots
        return weights


def plain_logits(outputs: Sequence[Variable], offer: Offer) -> Array | None:
    """One x's weights, if they are just a vector for one set, which needs none of `Scores`."""
    scores, what, labels, transitions, _, _ = offer
    kind = outputs[0].type if len(outputs) == 1 else None
    if (
        not isinstance(kind, SetType)
        or what != "scores"
        or labels is not None
        or transitions is not None
    ):
        return None
    if type(scores) is list and set(map(type, scores)) == {float}:
        scores = np.array(scores)
    if type(scores) is not np.ndarray or scores.dtype.kind != "f":
        return None
    fits = isinstance(kind.item, Labels) and scores.shape == (kind.item.size,)
    return round_logits(scores.astype(np.float64, copy=False)) if fits else None
