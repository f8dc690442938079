"""Checks the arguments that several calls share."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, cast

from reqlang.engines.problem import Problem
from reqlang.errors import DataError
from reqlang.language.program import Variable
from reqlang.language.types import Field, SeqType
from reqlang.scores.headings import listed_labels
from reqlang.scores.reading import ScoreArguments, ScoreColumn
from reqlang.scores.tables import as_double
from reqlang.wording import given, listed, named, quoted
from reqlang_solvers.solver import Budget

MAX_REQUESTS = 64  # The service's default. `reqlang --help` shows it without loading the service.
_FOR_EVER = 4e6  # Seconds. Z3 counts milliseconds in 32 bits.


def choice(name: str, value: object, choices: Sequence[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise DataError(f"`{name}` is one of {listed(map(quoted, choices))}, got {given(value)}")


def policy(strategy: object, on_reject: object) -> None:
    choice("strategy", strategy, ("best", "minimum"))
    choice("on_reject", on_reject, ("raise", "mark"))


def score_arguments(
    problem: Problem,
    scores: object,
    probs: object,
    score_column: object = None,
    labels: object = None,
    transitions: object = None,
    factors: object = None,
    discounts: object = None,
    allow_nan: bool = False,
    lengths: object = None,
) -> ScoreArguments | None:
    """Check that a call's arguments about scores go together. `None` if it has no scores."""
    if score_column is not None:
        scores = _score_column(problem, score_column, scores, probs)
    if scores is not None and probs is not None:
        raise DataError("give `scores` or `probs`, not both")
    if labels is not None:
        labels = listed_labels(labels)
    if scores is not None or probs is not None or factors is not None:
        values, what = (scores, "scores") if probs is None else (probs, "probs")
        fields = values, what, labels, transitions, lengths, factors, allow_nan, discounts
        return tuple.__new__(ScoreArguments, fields)  # Three times as quick as the constructor.
    if discounts is not None:
        raise DataError("`discounts` needs `scores` or `probs`")
    if labels is not None or transitions is not None or lengths is not None:
        raise DataError("`labels`, `transitions` and `lengths` need `scores` or `probs`")
    return None


def _score_column(problem: Problem, name: object, scores: object, probs: object) -> ScoreColumn:
    if not isinstance(name, str):
        raise DataError(f"`score_column` is the name of a column, got {given(name)}")
    if scores is not None or probs is not None:
        raise DataError("`score_column` gives the scores: leave out `scores` and `probs`")
    _ = problem.scored_table  # It raises unless the one output names rows of an input table.
    return ScoreColumn(name)


def candidates(answers: object, scores: ScoreArguments | None) -> Iterator[object]:
    if scores is not None:
        what = "factors" if scores.scores is None else scores.what
        raise DataError(f"`candidates` are tried in their own order: leave out `{what}`")
    if isinstance(answers, str | bytes | Mapping) or not isinstance(answers, Iterable):
        raise DataError(f"`candidates` must be a list or an iterator of y, got {given(answers)}")
    return iter(answers)


def rereadable(argument: object) -> object:
    """The argument with each iterator made a list, so that it can be read more than once."""
    if type(argument) is dict:
        return {name: rereadable(part) for name, part in argument.items()}
    return list(cast(Any, argument)) if hasattr(argument, "__next__") else argument


def count(name: str, value: object, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < least:
        raise DataError(f"`{name}` is a whole number, {least} or more, got {given(value)}")
    return int(value)


def optional_count(name: str, value: object) -> int | None:
    """A whole number, 0 or more, or `None`."""
    return None if value is None else count(name, value, 0)


def sequence_lengths(outputs: Sequence[Field | Variable], length: int | None) -> tuple[int, ...]:
    """The length of each sequence among the outputs, given the caller's `length`."""
    kinds = {output: output.type.length for output in outputs if isinstance(output.type, SeqType)}
    lengths = []
    for output, declared in kinds.items():
        size = length if declared is None else declared
        if size is None:
            raise DataError(f"{named(output.name)} is a sequence of any length, so pass `length`")
        if length not in (None, size) and None not in kinds.values():
            raise DataError(f"{named(output.name)} has {declared} items, but `length` is {length}")
        if isinstance(output.type, SeqType) and not output.type.admits(size):
            raise DataError(
                f"{named(output.name)} has {output.type.expected}, but `length` is {size}"
            )
        lengths.append(size)
    return tuple(lengths)


def double(value: object) -> float:
    """A real number as a double, which may be infinite. Anything else is NaN, and in no range."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real | Decimal):
        return math.nan
    return as_double(value)


def budget(timeout: object) -> Budget | None:
    """The budget for a call's `timeout`, or `None` if it was left out."""
    return None if timeout is ... else Budget(seconds(timeout), firm=True)


def seconds(timeout: object) -> float | None:
    """A timeout as a number, or `None` for no limit."""
    if timeout is None or double(timeout) > _FOR_EVER:
        return None
    if not double(timeout) > 0:
        raise DataError(f"`timeout` is a number of seconds above 0, or None, got {given(timeout)}")
    return double(timeout)
