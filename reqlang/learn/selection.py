"""Pick the hypothesis with the least 0-1 error, with the verifier or without it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from reqlang.core import arguments
from reqlang.core.results import Sample
from reqlang.data.columns import Array, Column, Mask
from reqlang.data.labels import LabelSpace
from reqlang.engines.labels import closeness, highest_feasible
from reqlang.errors import DataError
from reqlang.loading import row_verifier_of
from reqlang.scores.headings import listed_labels
from reqlang.scores.layout import listable
from reqlang.scores.reading import ScoreArguments, read_label
from reqlang.scores.scores import argmax_of_rows
from reqlang.validation.audit import equal
from reqlang.verifier import Verifier
from reqlang.wording import counted, given


@dataclass(frozen=True, eq=False)
class Selection:
    """What `select` picked.

    Attributes
    ----------
    index : int
        The first hypothesis with the least error.
    errors : array of float
        Each hypothesis's 0-1 error.
    queries : int
        How many the verifier was asked.

    Examples
    --------
    >>> import reqlang
    >>> from reqlang.learn import select
    >>> rules = reqlang.loads("input n: int  output y: {a, b}  rule r: n > 0 implies y == a")
    >>> models = [lambda X: ["a", "b"], lambda X: ["b", "a"]]
    >>> select(rules, models, {"n": [1, 0]}, ["a", "a"]).errors.tolist()
    [0.5, 0.0]
    """

    index: int
    errors: Array
    queries: int


def select(
    rules: Verifier | str | os.PathLike[str],
    hypotheses: Iterable[Callable[[Any], object]],
    X: object,
    Y: object,
    *,
    when: Literal["learning", "inference"] = "learning",
    output: Literal["label", "scores", "probs"] = "label",
    labels: object = None,
) -> Selection:
    """Pick the hypothesis with the least 0-1 error, behind the verifier or without it.

    Learning asks at most K·|S₁| + |S₀| queries, however many hypotheses there are.

    Parameters
    ----------
    rules : Verifier or path
        Their output is one label.
    hypotheses : iterable of callables
        Each takes X, and answers for all its rows.
    X, Y : batch
        The inputs, and the true labels.
    when : {"learning", "inference"}, default "learning"
        Whether the error is that of h_c, or that of h.
    output : {"label", "scores", "probs"}, default "label"
        What the hypotheses return.
    labels : sequence, optional
        The label of each column of scores or probabilities.

    Returns
    -------
    Selection

    Raises
    ------
    DataError
        If an argument or an answer cannot be used, or no row's true label is feasible.
    UnsupportedError
        If the output is not one of a list of labels.

    Examples
    --------
    >>> import reqlang
    >>> from reqlang.learn import select
    >>> rules = reqlang.loads("input n: int  output y: {a, b}  rule r: n > 0 implies y == a")
    >>> models = [lambda X: ["a", "b"], lambda X: ["b", "a"]]
    >>> select(rules, models, {"n": [1, 0]}, ["a", "a"]).index
    1
    """
    verifier = row_verifier_of(rules, "`select`")
    arguments.choice("when", when, ("learning", "inference"))
    arguments.choice("output", output, ("label", "scores", "probs"))
    if labels is not None and output == "label":
        raise DataError('`labels` orders the columns of `output="scores"` or `"probs"`')
    listable(verifier.constraint.labels, "`select`")
    models = _callables(hypotheses)
    X, Y, labels = (list(each) if isinstance(each, Iterator) else each for each in (X, Y, labels))
    truth = _read_labels(verifier, Y)
    if not len(truth):
        raise DataError("there are no rows to select by")
    sample = verifier.sample(X, Y) if when == "learning" else None
    if sample is not None and not sample.consistent.any():
        raise DataError(
            "there is nothing to select by: every row has an invalid input, or a true label that "
            "is invalid or breaks the rules. `rules.validate` says which"
        )
    wrong = count_mistakes(verifier, models, X, truth, sample, output, labels)
    return Selection(int(wrong.argmin()), wrong / len(truth), sample.queries if sample else 0)


def count_mistakes(
    verifier: Verifier,
    models: Sequence[Callable[[Any], object]],
    X: object,
    truth: Column,
    sample: Sample | None,
    output: str = "label",
    labels: object = None,
) -> Array:
    """Each model's mistakes: after repair by the sample's masks, or as it is with no sample."""
    space = listable(verifier.constraint.labels, "`select`")
    wrong = np.zeros(len(models), dtype=np.int64)
    for index, model in enumerate(models):
        returned, scores = model(X), None
        try:
            if output == "label":
                answers = _read_labels(verifier, returned)
            else:
                given_scores = ScoreArguments(returned, output, listed_labels(labels))
                scores = read_label(space, given_scores, len(truth), batch=True).compared
                answers = space.column(argmax_of_rows(scores))
            if len(answers) != len(truth):
                raise DataError(
                    f"it gave {counted(len(answers), 'label')}, but Y has {len(truth):,}"
                )
        except DataError as error:
            raise DataError(f"hypothesis {index}: {error}") from None
        if sample is not None:
            answers = _verified(space, answers, scores, sample.mask)
        wrong[index] = np.count_nonzero(~equal(answers, truth))
    return wrong


def _verified(space: LabelSpace, answers: Column, scores: Array | None, mask: Mask) -> Column:
    """What `verify_batch` gives in S₁. Rows of S₀, and rejected ones, are unknown."""
    positions = space.positions(answers).astype(np.int64)
    rows = np.flatnonzero(~mask[np.arange(len(mask)), positions])
    own = closeness(space, positions[rows]) if scores is None else scores[rows]
    positions[rows] = highest_feasible(mask[rows], own)
    known = (positions >= 0) & (True if answers.known is None else answers.known)
    return Column(space.type, space.column(np.maximum(positions, 0)).values, known)


def _read_labels(verifier: Verifier, labels: object) -> Column:
    """A malformed label is unknown, and a number outside its range is known."""
    if labels is None:
        raise DataError("expected one label for each row, got nothing")
    return verifier.constraint.read_answers(labels).columns[0]


def _callables(hypotheses: object) -> list[Callable[[Any], object]]:
    models = list(hypotheses) if isinstance(hypotheses, Iterable) else []
    if not models:
        raise DataError("`hypotheses` must list at least one callable of X")
    for index, model in enumerate(models):
        if not callable(model):
            raise DataError(f"hypothesis {index} must be a callable of X, got {given(model)}")
    return models
