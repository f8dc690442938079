"""Factor graphs: each row's scores and factors as one goal, and its best y under no rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from reqlang.core import label_scores
from reqlang.core.factors import Tables
from reqlang.core.offers import Offer, for_each, lengths_by_name, padded_lengths
from reqlang.core.oracle import Oracle, Y
from reqlang.core.scoring import Scores
from reqlang.errors import DataError
from reqlang.language.program import Variable
from reqlang.language.types import SeqType
from reqlang.search import weights
from reqlang.search.goals import Weighted
from reqlang.search.layout import item_space
from reqlang.wording import counted

_LONGEST_UNSTATED = 1_000_000  # So that a wrong position cannot ask for all the memory.


class Peak(NamedTuple):
    """The y with the highest score whatever the rules, and what finding it took."""

    y: Y
    proved: bool = True
    seconds: float = 0.0
    solver_calls: int = 0


class Graphs:
    """`told` has, for each row, the lengths of the sequences in its answer, where it has any."""

    def __init__(
        self,
        oracle: Oracle,
        offer: Offer,
        tables: Sequence[Tables],
        told: Sequence[tuple[int, ...] | None],
        batch: bool,
    ) -> None:
        self._oracle = oracle
        if offer.scores is None:
            oracle.searcher.is_finite(scored=True)
            offer = _zeros(oracle.program.outputs, offer, tables, told, batch)
        self.scores = Scores(oracle.program.outputs, offer, len(tables), batch)
        oracle.searcher.is_finite(scored=True)
        self.goals = [self._goal(row, own) for row, own in enumerate(tables)]

    def lengths(self, row: int) -> tuple[int, ...]:
        return tuple(int(own[row]) for own in self.scores.lengths)

    def peak(self, row: int) -> Peak:
        """It takes half the timeout at most, so that a repair has the rest."""
        oracle, goal, lengths = self._oracle, self.goals[row], self.lengths(row)
        seconds, calls = 0.0, 0
        if goal.scopes:
            half = (oracle.timeout or 0) / 2
            question = oracle.unruled.about((), lengths, spent=half)
            proposal = question.best(goal)
            seconds, calls = half - (question.seconds_left or 0), question.solver_calls
            oracle.queries.add(solver=calls)
            if proposal.y is not None:
                return Peak(proposal.y, proposal.optimal, seconds, calls)
        # Without joint factors this is exact. With them, it is the guess of a search out of time.
        layout = oracle.searcher.layout(lengths, goal.chained)
        values = weights.highest(layout, goal.weights[:, None])
        return Peak(layout.read(values[:, 0].tolist()), not goal.scopes, seconds, calls)

    def _goal(self, row: int, tables: Tables) -> Weighted:
        layout = self._oracle.searcher.layout(self.lengths(row), self.scores.chained)
        fitted = []
        for at, output in enumerate(self._oracle.program.outputs):
            part = layout.parts[at]
            for table in tables.get(output.name, ()):
                scope, scores = table.fitted(part.count, part.size, self.scores.columns(at))
                fitted.append((part, scope, scores.ravel()))
        terms = [weights.Term(scores[None, :, None]) for _, _, scores in fitted]
        merits = self.scores.weights(layout, slice(row, row + 1), terms)[:, 0]
        # Now that the tables are on the grid, those of one scope add up exactly.
        joint: dict[tuple[int, ...], Any] = {}
        for part, scope, scores in fitted:
            if len(scope) == 1:
                merits[part.slots].reshape(part.count, part.size)[scope[0]] += scores
            else:
                choices = tuple(part.choices.start + position for position in scope)
                joint[choices] = joint.get(choices, 0) + scores
        scopes = tuple(sorted(joint))
        merits = np.concatenate([merits, *(joint[scope] for scope in scopes)])
        return Weighted(merits, self.scores.chained, scopes)


def _zeros(
    outputs: Sequence[Variable],
    offer: Offer,
    tables: Sequence[Tables],
    told: Sequence[tuple[int, ...] | None],
    batch: bool,
) -> Offer:
    """The offer with a score of 0 for everything, where factors came alone."""
    labels = for_each(offer.labels, [output.name for output in outputs], "labels")
    stated = lengths_by_name(
        offer.lengths, [o.name for o in outputs if isinstance(o.type, SeqType)]
    )
    scores: dict[str, Any] = {}
    sequences = 0
    for output in outputs:
        name, space = output.name, item_space(output)
        if space is None:
            continue  # `Scores` refuses it.
        width = space.size
        if labels.get(name) is not None:
            width = len(label_scores.positions_of(space, labels[name], "labels"))
        if not isinstance(output.type, SeqType):
            scores[name] = np.zeros((len(tables), width))
            continue
        if stated.get(name) is not None:
            lengths = padded_lengths(stated[name], len(tables), _LONGEST_UNSTATED).tolist()
        elif output.type.length is not None:
            lengths = [output.type.length] * len(tables)
        else:
            pairs = zip(tables, told, strict=True)
            lengths = [own[sequences] if own else _reach(row, name) for row, own in pairs]
        scores[name] = [np.zeros((length, width)) for length in lengths]
        sequences += 1
    if not batch:
        scores = {name: rows[0] for name, rows in scores.items()}
    return offer._replace(scores=scores, lengths=None)


def _reach(tables: Tables, name: str) -> int:
    """The length of the shortest sequence that has every position named."""
    length = 0
    for table in tables.get(name, ()):
        length = max(length, max(table.positions) + 1)
        if length > _LONGEST_UNSTATED:
            raise DataError(
                f"{table.name} needs {counted(length, 'position')}; "
                "if the sequence is that long, give its `scores` too"
            )
    return length
