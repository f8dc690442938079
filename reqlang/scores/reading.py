"""Shares a call's scores out among the outputs, and checks each one's shape and values."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from reqlang.data.columns import Array, Mask
from reqlang.data.labels import LabelSpace
from reqlang.data.values import items_of
from reqlang.errors import DataError
from reqlang.language.types import (
    BOOL,
    COUNT,
    Field,
    RankingType,
    RowType,
    SeqType,
    SetType,
    item_of,
)
from reqlang.scores.headings import positions_of
from reqlang.scores.layout import item_space
from reqlang.scores.rankings import read_discounts
from reqlang.scores.tables import (
    ScoreTable,
    WrongShape,
    check_scores,
    names_labels,
    read_joint,
    read_line,
    read_table,
    score_array,
    stacked,
)
from reqlang.wording import counted, given, listed, named

LEAST = {"scores": -np.inf, "probs": 0.0}  # What a label gets if it has no score.


class ScoreColumn(NamedTuple):
    """Stands for the scores that a column of an input table's data holds."""

    name: str


class ScoreArguments(NamedTuple):
    """A call's `scores` or `probs`, and the arguments that go with them, as they came."""

    scores: Any
    what: str  # "scores" or "probs"
    labels: Any = None
    transitions: Any = None
    lengths: Any = None
    factors: Any = None  # With these, `scores` may be `None`.
    allow_nan: bool = False  # Whether NaN rejects its row, and not the whole call.
    discounts: Any = None


@dataclass(frozen=True, eq=False)
class OutputScores:
    """One output's scores, with labels in declared order."""

    values: Array  # A line for each row, or for each position of each sequence.
    probs: bool = False
    unusable: Mask | None = None  # The rows that held NaN.
    lengths: Array | None = None
    starts: Array | None = None
    transitions: Array | None = None
    order: list[int] | None = None  # The label of each of a sequence's columns, as they came.
    discounts: Array | None = None  # Of a ranking, whose `values` have one line for each row.
    ranks: Array | None = None  # Of one label's scores, with the labels that have none last.

    @property
    def compared(self) -> Array:
        """For an output of one label: the numbers by which its labels are ordered."""
        return self.values if self.ranks is None else self.ranks

    def __len__(self) -> int:
        return len(self.values if self.lengths is None else self.lengths)


def read_label(
    space: LabelSpace, arguments: ScoreArguments, rows: int | None, batch: bool
) -> OutputScores:
    """The scores of an output of one label. They are only compared, so they are not rounded."""
    if arguments.factors is not None:
        raise DataError("`factors` is for a sequence, and the output is a label")
    if arguments.transitions is not None or arguments.lengths is not None:
        raise DataError("`transitions` and `lengths` are for a sequence, and the output is a label")
    scores = arguments.scores
    if _is_named(scores, space):
        scores = scores[space.name]
    elif batch and isinstance(scores, list | tuple) and scores and _is_named(scores[0], space):
        scores = [_entry(row, space.name, arguments.what) for row in scores]
    arguments = arguments._replace(scores=scores)
    (values, absent, _), unusable = _lines(space, arguments, rows, batch)
    if values.shape[1] < space.size:  # A bool's one score, against even odds.
        even = np.full((len(values), 1), 0.5 if arguments.what == "probs" else 0.0)
        values = np.hstack([even, values])
    probs, ranks = arguments.what == "probs", None
    if absent is not None:
        ranks = values
        if values.dtype.kind != "f" or np.isneginf(values).any():  # Absent labels rank lower still.
            ranks = np.unique(values, return_inverse=True)[1].reshape(values.shape)
        ranks = np.where(absent, -np.inf, ranks)
        values = np.where(absent, 0 if probs else -np.inf, values)
    return OutputScores(values, probs, unusable, ranks=ranks)


def read_outputs(
    outputs: Sequence[Field], arguments: ScoreArguments, batch: bool
) -> list[OutputScores]:
    """The scores of a set, a sequence or several outputs, which add up."""
    scores, what = arguments.scores, arguments.what
    names = [output.name for output in outputs]
    sequences = [output.name for output in outputs if isinstance(output.type, SeqType)]
    spaces = scored_spaces(outputs, what)
    stated = arguments.labels
    if batch and isinstance(scores, list | tuple) and scores and _by_name(scores[0], names):
        scores = {name: [_entry(row, name, what) for row in scores] for name in names}
    elif len(names) > 1 and _has_table_each(scores, len(names)):
        scores = dict(zip(names, scores, strict=True))
        if isinstance(stated, list | tuple) and len(stated) == len(names):
            stated = dict(zip(names, stated, strict=True))
    lengths = lengths_by_name(arguments.lengths, sequences)
    if len(outputs) == 1 and not _by_name(scores, names):
        scores = {names[0]: scores}
    elif not isinstance(scores, Mapping):
        return _bools(outputs, arguments, batch)
    labels = for_each(stated, names, "labels")
    transitions = for_each(arguments.transitions, sequences, "transitions")
    rankings = [output.name for output in outputs if isinstance(output.type, RankingType)]
    discounts = for_each(arguments.discounts, rankings, "discounts")
    found = []
    for output, space, name in zip(outputs, spaces, names, strict=True):
        own = arguments._replace(
            scores=_entry(scores, name, what),
            labels=labels.get(name),
            transitions=transitions.get(name),
            lengths=lengths.get(name),
        )
        if isinstance(output.type, RankingType):
            factors = read_discounts(discounts.get(name), name, output.type.length or 0)
            found.append(_ranking(space, factors, own, batch))
            continue
        if isinstance(output.type, SeqType):
            found.append(_sequences(space, output.type, own, batch))
            continue
        if isinstance(output.type, SetType):
            own = _members(space, own)
        table, unusable = _lines(space, own, None, batch)
        values = _filled(table, what)
        if values.shape[1] < space.size:
            found.append(_from_logit(values[:, 0], what, unusable))
        else:
            found.append(OutputScores(values, what == "probs", unusable))
    return found


def scored_spaces(outputs: Sequence[Field], what: str) -> list[LabelSpace]:
    """The labels of each output, all of which must be able to take scores."""
    if not outputs:
        raise DataError(f"`{what}` has nothing to score, since the rules declare no output")
    spaces = []
    for output in outputs:
        if item_of(output.type) == COUNT:  # It holds a part of the shape, and has no user's name.
            raise DataError(
                f"`{what}` cannot tell an optional part or the length of a nested sequence; "
                "pass the model's answer as `y` or as `candidates`"
            )
        if (space := item_space(output)) is None:
            raise DataError(
                f"{named(output.name)} is {output.type.spelling}, which takes no {what}, "
                "so these rules take none; pass the model's answer as `y` or as `candidates`"
            )
        spaces.append(space)
    return spaces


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


def width_of(space: LabelSpace, labels: object) -> int:
    """How many columns scores without headings must have."""
    return space.size if labels is None else len(positions_of(space, labels, "labels"))


def log_odds(probs: Array) -> Array:
    with np.errstate(divide="ignore"):
        odds: Array = np.log(probs) - np.log(1 - probs)
    return odds


def _is_named(scores: object, space: LabelSpace) -> bool:
    """Whether it maps the output's name, and not a label of that name, to its scores."""
    return _by_name(scores, [space.name]) and list(space.members[:2]) != [space.name]


def _by_name(scores: object, names: Sequence[str]) -> bool:
    return isinstance(scores, Mapping) and (len(names) > 1 or list(scores) == names)


def _entry(scores: Any, name: str, what: str) -> Any:
    if not isinstance(scores, Mapping) or name not in scores:
        raise DataError(f"`{what}` has no entry for the output {named(name)}")
    return scores[name]


def _has_table_each(scores: Any, count: int) -> bool:
    """Whether it is a list of so many 2-D arrays, as a multi-output `predict_proba` returns."""
    if not isinstance(scores, list | tuple) or len(scores) != count:
        return False
    return all(isinstance(table, np.ndarray) and table.ndim == 2 for table in scores)


def _members(space: LabelSpace, arguments: ScoreArguments) -> ScoreArguments:
    """A set's scores with one column for each member, if they came as (no, yes) for each."""
    tables, what = arguments.scores, arguments.what
    if not isinstance(tables, list | tuple) or not tables or getattr(tables[0], "ndim", 0) != 2:
        return arguments
    if not _has_table_each(tables, width_of(space, arguments.labels)):
        return arguments
    if {table.shape for table in tables} != {(len(tables[0]), 2)}:
        raise DataError(f"`{what}` has a table for each member, so each must have two columns")
    yes = [table[:, 1] if what == "probs" else table[:, 1] - table[:, 0] for table in tables]
    return arguments._replace(scores=np.column_stack(yes))


def _bools(outputs: Sequence[Field], arguments: ScoreArguments, batch: bool) -> list[OutputScores]:
    """One vector for several bools, whose labels are their names."""
    names, what = [output.name for output in outputs], arguments.what
    if any(output.type != BOOL for output in outputs):
        raise DataError(
            f"`{what}` must be a mapping from each of {listed(map(named, names))} to its "
            "scores; one vector serves only where every output is a bool"
        )
    for_each(arguments.transitions, [], "transitions")
    table, unusable = _lines(LabelSpace.of_names("the outputs", names), arguments, None, batch)
    return [_from_logit(column, what, unusable) for column in _filled(table, what).T]


def _from_logit(scores: Array, what: str, unusable: Mask | None) -> OutputScores:
    pairs = np.zeros((len(scores), 2))
    pairs[:, 1] = log_odds(scores.astype(np.float64)) if what == "probs" else scores
    return OutputScores(pairs, unusable=unusable)


def _filled(table: ScoreTable, what: str) -> Array:
    if table.absent is None:
        return table.values
    return np.where(table.absent, LEAST[what], table.values)


def _checked(
    table: ScoreTable, arguments: ScoreArguments, row_of: Callable[[int], int] | None
) -> tuple[ScoreTable, Mask | None]:
    """The table with 0 in the lines that held NaN, and those lines."""
    nan = check_scores(table.values, arguments.what, row_of, arguments.allow_nan)
    if nan is not None:
        table = table._replace(values=np.where(nan[:, None], 0, table.values))
    return table, nan


def _lines(
    space: LabelSpace, arguments: ScoreArguments, rows: int | None, batch: bool
) -> tuple[ScoreTable, Mask | None]:
    """A line for each row. `rows` is how many a batch must have, where the inputs tell it."""
    scores, what, labels = arguments[:3]
    try:
        table = (read_table if batch else read_line)(space, scores, labels, what)
        if batch and rows not in (None, len(table.values)):
            raise WrongShape((len(table.values), len(table.order or table.values.T)))
    except WrongShape as wrong:
        source = f"label of {named(space.name)}" if labels is None else "entry of `labels`"
        if is_given := isinstance(space.type, RowType) and space.type.table.given:
            source = f"row of {named(space.type.name)}" if labels is None else source
        expected = f"{counted(width_of(space, labels), 'number')}, one for each {source}"
        if batch:
            expected = f"{'rows' if rows is None else counted(rows, 'row')} of {expected}"
        hint = ". If the model knows other labels, pass `labels=`" * (
            labels is None and not is_given
        )
        if not batch and len(wrong.shape) == 2 and min(wrong.shape) > 1:
            hint = ". For several rows, use `verify_batch`"
        raise DataError(
            f"`{what}` has the shape {wrong.shape}: expected {expected}{hint}"
        ) from None
    return _checked(table, arguments, int if batch else None)


def _ranking(
    space: LabelSpace, discounts: Array, arguments: ScoreArguments, batch: bool
) -> OutputScores:
    if arguments.transitions is not None:
        raise DataError(f"`transitions` is for a `seq`, and {named(space.name)} is a ranking")
    table, unusable = _lines(space, arguments, None, batch)
    values, probs = _filled(table, arguments.what), arguments.what == "probs"
    lengths = np.full(len(values), len(discounts))
    return OutputScores(values, probs, unusable, lengths, discounts=discounts)


def _sequences(
    space: LabelSpace, kind: SeqType, arguments: ScoreArguments, batch: bool
) -> OutputScores:
    scores, what, labels = arguments[:3]
    if batch and (arguments.lengths is not None or getattr(scores, "ndim", 0) == 3):
        table, lengths = _padded(space, arguments)
    else:
        rows = items_of(scores, ordered=True) if batch else [scores]
        table, lengths = _listed(space, rows, labels, what, batch)
    if not (fits := kind.admits(lengths)).all():
        row, declared = (
            int(fits.argmin()),
            kind.expected if kind.length is None else f"{kind.length:,}",
        )
        raise DataError(
            f"`{what}` has {counted(int(lengths[row]), 'position')}{f' in row {row}' * batch}: "
            f"{named(space.name)} has {declared}"
        )
    ends = np.cumsum(lengths)
    row_of = (lambda line: int(np.searchsorted(ends, line, "right"))) if batch else None
    table, nan = _checked(table, arguments, row_of)
    unusable = transitions = None
    if nan is not None:
        unusable = np.zeros(len(lengths), dtype=bool)
        unusable[np.searchsorted(ends, np.flatnonzero(nan), "right")] = True
    if arguments.transitions is not None:
        transitions = read_joint(space, arguments.transitions, 2, table.order, "transitions")
    values = _filled(table, what)
    return OutputScores(
        values, what == "probs", unusable, lengths, ends - lengths, transitions, table.order
    )


def _positions(space: LabelSpace, scores: Any, labels: object, what: str) -> ScoreTable:
    """A line for each position. Even a bool needs both its columns here."""
    table = read_table(space, scores, labels, what)
    if table.values.shape[1] == space.size:
        return table
    if len(table.values):
        raise WrongShape(score_array(scores, what).shape)
    return read_table(space, np.zeros((0, width_of(space, labels))), labels, what)


def _listed(
    space: LabelSpace, rows: Any, labels: object, what: str, batch: bool
) -> tuple[ScoreTable, Array]:
    width = width_of(space, labels)
    if rows is None:
        raise DataError(f"`{what}` must be a list of (L, {width}) arrays, or one (n, L, {width})")
    rows = list(rows)
    if set(map(type, rows)) == {np.ndarray}:
        with suppress(ValueError, TypeError, WrongShape):  # The loop says which row is at fault.
            lines = np.concatenate(rows)
            if lines.dtype.kind == "f":
                lengths = np.fromiter(map(len, rows), np.int64, len(rows))
                return _positions(space, lines, labels, what), lengths
    tables = []
    for row, scores in enumerate(rows):
        try:
            tables.append(_positions(space, scores, labels, what))
        except WrongShape as wrong:
            raise DataError(
                f"`{what}` has the shape {wrong.shape}{f' in row {row}' * batch}: "
                f"expected (L, {width}), a line for each position"
            ) from None
    lengths = np.array([len(table.values) for table in tables], dtype=np.int64)
    filled = [table for table in tables if len(table.values)] or tables[:1]
    return stacked(filled or [_positions(space, [], labels, what)]), lengths


def _padded(space: LabelSpace, arguments: ScoreArguments) -> tuple[ScoreTable, Array]:
    scores, what, labels = arguments[:3]
    width = width_of(space, labels)
    if isinstance(scores, list | tuple) and names_labels(scores):
        table, sizes = _listed(space, scores, labels, what, True)
        array = table.values.reshape(len(sizes), -1, space.size) if np.ptp(sizes) == 0 else None
    else:
        array, table = score_array(scores, what), None
    if array is None or array.ndim != 3 or (table is None and array.shape[2] != width):
        found = "rows of different lengths" if array is None else f"the shape {array.shape}"
        raise DataError(f"`{what}` has {found}: expected (n, L, {width})")
    lengths = padded_lengths(arguments.lengths, *array.shape[:2])
    kept = np.arange(array.shape[1]) < lengths[:, None]
    if table is None:
        return _positions(space, array[kept], labels, what), lengths
    return ScoreTable(_filled(table, what)[kept.ravel()], None, table.order), lengths
