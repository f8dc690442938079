"""Pick the hypothesis with the least 0-1 error, with the verifier or without it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from reqlang.core import enumeration, label_scores, options
from reqlang.core.comparing import equal, read_labels
from reqlang.core.results import Sample
from reqlang.data.columns import Array, Column, Mask
from reqlang.data.labels import LabelSpace
from reqlang.errors import DataError
from reqlang.loading import verifier_of
from reqlang.verifier import Verifier
from reqlang.wording import counted, given


@dataclass(frozen=True, eq=False)
class Selection:
    """`errors` has each hypothesis's 0-1 error, and `index` is the first with the least."""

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
    """Pick from callables of X by the error of h_c (`"learning"`), or of h (`"inference"`).

    Learning asks at most K·|S₁| + |S₀| queries, however many hypotheses there are.
    """
    verifier = verifier_of(rules)
    options.choice("when", when, ("learning", "inference"))
    options.choice("output", output, ("label", "scores", "probs"))
    if labels is not None and output == "label":
        raise DataError('`labels` orders the columns of `output="scores"` or `"probs"`')
    enumeration.listable(verifier._judge.labels, "`select`")
    models = _callables(hypotheses)
    X, Y, labels = (list(each) if isinstance(each, Iterator) else each for each in (X, Y, labels))
    truth = read_labels(verifier._judge, Y)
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
    """For each model: behind the sample's masks, or with no sample as it is."""
    space = enumeration.listable(verifier._judge.labels, "`select`")
    wrong = np.zeros(len(models), dtype=np.int64)
    for index, model in enumerate(models):
        said, scores = model(X), None
        try:
            if output == "label":
                answers = read_labels(verifier._judge, said)
            else:
                scores = label_scores.batch(space, said, output, labels, len(truth))
                answers = space.column(label_scores.highest_in_rows(scores))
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
    merit = enumeration.Merit(scores, positions if space.is_number else None)
    positions[rows] = enumeration.highest_feasible(mask[rows], merit.of(rows, space.size))
    known = (positions >= 0) & (True if answers.known is None else answers.known)
    return Column(space.type, space.column(np.maximum(positions, 0)).values, known)


def _callables(hypotheses: object) -> list[Callable[[Any], object]]:
    models = list(hypotheses) if isinstance(hypotheses, Iterable) else []
    if not models:
        raise DataError("`hypotheses` must list at least one callable of X")
    for index, model in enumerate(models):
        if not callable(model):
            raise DataError(f"hypothesis {index} must be a callable of X, got {given(model)}")
    return models
