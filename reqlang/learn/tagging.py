"""The tags of a whole batch, before the evaluator has judged them."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from reqlang.core.trellises import free_trellises
from reqlang.data.columns import Array
from reqlang.errors import Rejected
from reqlang.learn.decoders import decode
from reqlang.learn.features import Words
from reqlang.learn.tag_rules import TagRules
from reqlang_solvers.automaton import Automaton

_SWEPT_CELLS = 1 << 18  # Moves × sentences in one sweep.


def propose(
    words: Words,
    scores: Array,
    transitions: Array,
    rules: TagRules | None,
    decoders: list[str],
    advance: Callable[[int], None],
) -> Array:
    """Each word's tag, by each sentence's decoder. Where none is feasible they are arbitrary."""
    tags, count = np.zeros(len(scores), dtype=np.intp), len(transitions)
    exact = np.array([name == "viterbi" for name in decoders], dtype=bool)
    pending = np.ones(len(decoders), dtype=bool)
    automaton = Automaton.free(count) if rules is None else rules.automaton
    if automaton is not None:
        pending = ~exact
        rows = np.flatnonzero(exact)
        rows = rows[np.argsort(words.lengths[rows], kind="stable")]
        step = max(1, _SWEPT_CELLS // automaton.moves.size)
        for start in range(0, len(rows), step):
            _sweep(automaton, words, part := rows[start : start + step], scores, transitions, tags)
            advance(len(part))
    if not pending.any():
        return tags
    tables, paths = words.split(scores), words.split(tags)
    if rules is not None and exact.all() and rules.tangled:
        for row, table in enumerate(tables):
            with suppress(Rejected):
                paths[row][:] = rules.searched(row, table, transitions)
            advance(1)
        return tags
    trellises = free_trellises(count, words.lengths) if rules is None else rules.trellises
    for row in np.flatnonzero(pending).tolist():
        if (trellis := trellises[row]) is not None:
            paths[row][:] = decode(decoders[row], tables[row], transitions, trellis)
        advance(1)
    return tags


def _sweep(
    automaton: Automaton, words: Words, rows: Array, scores: Array, transitions: Array, tags: Array
) -> None:
    """Viterbi for sentences in order of length, written into `tags`."""
    places = [
        np.arange(words.lengths[alike[0]])[:, None] + words.firsts[alike]
        for alike in np.split(rows, np.flatnonzero(np.diff(words.lengths[rows])) + 1)
    ]
    groups = [
        (scores[own].swapaxes(1, 2), transitions[:, :, None].repeat(own.shape[1], axis=2))
        for own in places
    ]
    for own, (values, _) in zip(places, automaton._best(groups), strict=True):
        tags[own] = values
