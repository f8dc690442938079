"""`Scores`: a model's scores for some rows, read once, and rounded once where they add up."""

from __future__ import annotations

import copy
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np

from reqlang.data.columns import Array, Mask
from reqlang.data.labels import LabelSpace
from reqlang.errors import DataError, UnsupportedError
from reqlang.language.types import Field, RankingType, SeqType, SetType, Type
from reqlang.scores import rankings, reading
from reqlang.scores.factors import (
    LONGEST_UNSTATED,
    Factors,
    least_length,
    read_factor_rows,
    read_factors,
)
from reqlang.scores.layout import MAX_CHOICE, MAX_LABELS, Layout, listable
from reqlang.scores.reading import OutputScores, ScoreArguments
from reqlang.scores.weights import INFINITE, Highest, Weights, round_set, round_to_grid
from reqlang.wording import counted, listed
from reqlang_solvers.arrays import joined_ranges

_FEW_LABELS = 64  # Up to this many scores, Python is quicker than NumPy.
_KEPT_LAYOUTS = 1024

# The lengths of the sequences in a row's own answer, if it has any.
AnswerLengths = Callable[[int], tuple[int, ...] | None]


class ScoreReader:
    """Reads the scores of some outputs. `labels` is given if they are just one label."""

    def __init__(self, outputs: Sequence[Field], labels: LabelSpace | None) -> None:
        self.outputs = outputs
        self.labels = labels
        self.layout = lru_cache(maxsize=_KEPT_LAYOUTS)(partial(Layout, outputs))
        self._one_set = len(outputs) == 1 and isinstance(outputs[0].type, SetType)

    def relabelled(self, kinds: Sequence[Type]) -> ScoreReader:
        """For outputs of these types, which have as many labels under other names."""
        reader = copy.copy(self)
        reader.outputs = [Field(o.name, kind) for o, kind in zip(self.outputs, kinds, strict=True)]
        reader.labels = self.labels and LabelSpace.of(self.labels.name, kinds[0])
        return reader

    def row(
        self, arguments: ScoreArguments, lengths: AnswerLengths | None = None
    ) -> Highest | None:
        """One x's goal, or `None` if its scores hold NaN and that is allowed."""
        scores, what, labels, transitions, _, factors, _, discounts = arguments
        if labels is None and transitions is None and factors is None and discounts is None:
            goal = self._plain_label(scores, what) if self.labels else self._plain_set(scores, what)
            if goal is not None:
                return goal
        read = self._read(arguments, None, False, lengths)
        if read.unusable is not None:
            return None
        weights = read.weights(slice(0, 1))
        return weights.goal(0) if isinstance(weights, Weights) else Highest(weights[0])

    def batch(
        self, arguments: ScoreArguments, rows: int | None, lengths: AnswerLengths | None = None
    ) -> Scores:
        """`rows` is how many there must be, where the inputs tell it."""
        return self._read(arguments, rows, True, lengths)

    def _plain_label(self, scores: Any, what: str) -> Highest | None:
        """The usual call, with K plain numbers, needs no reading."""
        assert self.labels is not None
        if self.labels.size > _FEW_LABELS:
            return None
        plain = scores.tolist() if type(scores) is np.ndarray else scores
        if type(plain) is not list or len(plain) != self.labels.size:
            return None
        for score in plain:
            if (type(score) is not float and type(score) is not int) or score != score:
                return None
        fits = what == "scores" or (min(plain) >= 0 and max(plain) <= 1)
        return tuple.__new__(Highest, (plain, None, 1.0)) if fits else None

    def _plain_set(self, scores: Any, what: str) -> Highest | None:
        if not self._one_set or what != "scores":
            return None
        if type(scores) is list and set(map(type, scores)) == {float}:
            scores = np.array(scores)
        if type(scores) is not np.ndarray or scores.dtype.kind != "f" or scores.ndim != 1:
            return None
        layout = self.layout((), ())
        weights = scores.astype(np.float64)
        if len(weights) != layout.slots or not (unit := round_set(weights)):
            return None
        return Highest(weights, layout, unit)

    def _read(
        self,
        arguments: ScoreArguments,
        rows: int | None,
        batch: bool,
        answer_lengths: AnswerLengths | None,
    ) -> Scores:
        ranked = any(isinstance(output.type, RankingType) for output in self.outputs)
        if arguments.discounts is not None and not ranked:
            raise DataError("`discounts` is for the scores of a ranking, and no output is one")
        if arguments.factors is not None and ranked:
            raise DataError("`factors` is for a `seq`, and cannot be used beside a ranking")
        if self.labels is not None:
            if self.labels.size > MAX_LABELS:
                listable(self.labels, f"`{arguments.what}`")
            return Scores(self, [reading.read_label(self.labels, arguments, rows, batch)])
        factors = None
        if arguments.factors is not None:
            if batch:
                factors = read_factor_rows(self.outputs, arguments.factors)
            else:
                factors = [read_factors(self.outputs, arguments.factors)]
            if rows not in (None, len(factors)):
                raise DataError(f"`factors` has {counted(len(factors), 'row')}: expected {rows:,}")
            rows = len(factors)
        self.check_size(arguments.what)
        if factors is not None and arguments.scores is None:
            arguments, batch = _zero_scores(self.outputs, arguments, factors, answer_lengths), True
        outputs = reading.read_outputs(self.outputs, arguments, batch)
        sizes = {len(own) for own in outputs}
        if len(sizes | {rows} - {None}) > 1:
            expected = "as many for each output" if rows is None else f"{rows:,}"
            found = listed(f"{size:,}" for size in sorted(sizes))
            raise DataError(f"`{arguments.what}` has {found} rows: expected {expected}")
        return Scores(self, outputs, factors)

    def check_size(self, what: str) -> None:
        """Refuse outputs that take no scores, or too many."""
        spaces = reading.scored_spaces(self.outputs, what)
        if any(space.is_number and space.size > MAX_CHOICE for space in spaces):
            raise UnsupportedError(
                f"a search by scores takes no reals, and at most {MAX_CHOICE:,} values for one int"
            )


class Scores:
    """The checked scores of a batch, with labels in declared order."""

    def __init__(
        self,
        reader: ScoreReader,
        outputs: list[OutputScores],
        factors: Sequence[Factors] | None = None,
    ) -> None:
        self._reader, self._outputs, self._factors = reader, outputs, factors
        self.size = len(outputs[0])
        self.lengths = [own.lengths for own in outputs if own.lengths is not None]
        self.chained = tuple(at for at, own in enumerate(outputs) if own.transitions is not None)
        marked = [own.unusable for own in outputs if own.unusable is not None]
        self.unusable: Mask | None = np.any(marked, axis=0) if marked else None

    @property
    def slots_for_a_row(self) -> int:
        """About how many weights a row has, so that a caller can bound how many it holds."""
        if self._reader.labels is not None:
            return 0
        transitions = sum(
            own.transitions.size for own in self._outputs if own.transitions is not None
        )
        sizes = (
            o.values.size * (1 if o.discounts is None else len(o.discounts)) for o in self._outputs
        )
        return transitions + sum(sizes) // max(self.size, 1)

    def weights(self, rows: slice | Array) -> Weights | Array:
        """Those rows' scores, rounded. One label's stay as they came, as an (n, K) array."""
        if self._reader.labels is not None:
            return self._outputs[0].compared[rows]
        if self._factors is not None:
            return self._with_factors(np.arange(self.size)[rows])
        weights, terms = self._gathered(rows)
        round_to_grid(weights.values, units := np.empty(len(weights)), terms)
        return replace(weights, units=units)

    def logits(self, rows: slice | Array) -> Weights:
        """As `weights`, but not rounded."""
        weights, _ = self._gathered(rows)
        weights.values.clip(-INFINITE, INFINITE, out=weights.values)
        return weights

    @property
    def has_joint_scores(self) -> bool:
        """Whether some scores are for several positions together."""
        return bool(self.chained) or self._factors is not None

    def tables(self, rows: Array) -> list[Array]:
        """For each output, its `logits` with a line for each row, or for each of its positions."""
        weights, terms = self._gathered(rows)
        tables, starts = [], weights.starts
        for at, own in enumerate(self._outputs):
            sizes = np.broadcast_to(terms[:, 3 * at] * terms[:, 3 * at + 1], len(rows))
            values = weights.values[joined_ranges(starts, sizes)].clip(-INFINITE, INFINITE)
            tables.append(values.reshape(-1, own.values.shape[1]))
            starts = starts + sizes
        return tables

    def _gathered(self, rows: slice | Array) -> tuple[Weights, Array]:
        """A copy with each row's scores in the order of its slots, and its terms for rounding."""
        tables: list[Array] = []  # Each has a line for each row, or for each of its positions.
        terms: list[tuple[Any, int, Any]] = []
        lengths, tops = [own[rows] for own in self.lengths], {}
        for field, own in zip(self._reader.outputs, self._outputs, strict=True):
            counts: Any = 1
            if own.lengths is None or own.starts is None:
                lines = own.values[rows]
            else:
                counts = own.lengths[rows]
                lines = own.values[_lines_of(own.starts[rows], counts)]
            is_set, size = isinstance(field.type, SetType), lines.shape[1]
            lines = np.array(lines, dtype=np.float64, order="C")
            if own.probs:
                with np.errstate(divide="ignore"):
                    lines = reading.log_odds(lines) if is_set else np.log(lines)
            if own.discounts is not None:
                tops[self._outputs.index(own)] = rankings.top(lines, own.discounts)
                lines, counts = rankings.discounted(lines, own.discounts), len(own.discounts)
            tables.append(lines)
            terms.append((size, 1, 1) if is_set else (counts, size, 1))
            if own.transitions is not None:
                tables.append(np.tile(own.transitions.ravel(), (len(counts), 1)))
                terms.append((1, size * size, np.maximum(counts - 1, 0)))

        count = len(lengths[0]) if lengths else len(tables[0])
        shapes = np.empty((count if lengths else 1, 3 * len(terms)), dtype=np.int64)
        for at, number in enumerate(number for term in terms for number in term):
            shapes[:, at] = number
        sizes = np.broadcast_to(shapes[:, 0::3] * shapes[:, 1::3], (count, len(terms)))
        totals = sizes.sum(axis=1)
        starts = np.cumsum(totals) - totals
        if len(tables) == 1:
            values = tables[0].reshape(-1)
        elif not lengths:
            values = np.hstack(tables).reshape(-1)
        else:
            values, offsets = np.empty(totals.sum()), starts
            for table, own_sizes in zip(tables, sizes.T, strict=True):
                values[joined_ranges(offsets, own_sizes)] = table.reshape(-1)
                offsets = offsets + own_sizes
        return Weights(values, starts, lengths, self._layout, tops=tops), shapes

    def _layout(self, lengths: tuple[int, ...]) -> Layout:
        return self._reader.layout(lengths, self.chained)

    def _with_factors(self, rows: Array) -> Weights:
        goals = [self._factor_graph(row) for row in rows.tolist()]
        layouts = [goal.layout for goal in goals if goal.layout is not None]
        sizes = np.array([layout.slots for layout in layouts], dtype=np.int64)
        values = np.concatenate([np.zeros(0), *(goal.weights for goal in goals)])
        lengths = [own[rows] for own in self.lengths]
        units = np.array([goal.unit for goal in goals])
        return Weights(values, np.cumsum(sizes) - sizes, lengths, self._layout, layouts, units)

    def _factor_graph(self, row: int) -> Highest:
        assert self._factors is not None
        weights, terms = self._gathered(slice(row, row + 1))
        layout, fitted = weights.goal(0).layout, []
        assert layout is not None
        for field, own, part in zip(self._reader.outputs, self._outputs, layout.parts, strict=True):
            for factor in self._factors[row].get(field.name, ()):
                scope, table = factor.fitted(part.space, part.count, own.order)
                fitted.append((part, scope, table.ravel()))
        values = np.concatenate([weights.values, *(table for _, _, table in fitted)])
        more = [number for _, _, table in fitted for number in (1, len(table), 1)]
        round_to_grid(values, units := np.empty(1), np.array([[*terms[0], *more]], dtype=np.int64))

        # Now that the tables are on the grid, those of one scope add up exactly.
        joint: dict[tuple[int, ...], Any] = {}
        start = layout.slots
        for part, scope, table in fitted:
            rounded, start = values[start : start + len(table)], start + len(table)
            if len(scope) == 1:
                values[part.slots].reshape(part.count, part.size)[scope[0]] += rounded
            else:
                choices = tuple(part.choices.start + position for position in scope)
                joint[choices] = joint.get(choices, 0) + rounded
        scopes = tuple(sorted(joint))
        values = np.concatenate([values[: layout.slots], *(joint[scope] for scope in scopes)])
        if scopes:  # Every call may have others, so these layouts are not kept.
            layout = Layout(self._reader.outputs, layout.lengths, self.chained, scopes)
        return Highest(values, layout, float(units[0]))


def argmax_of_rows(scores: Array) -> Array:
    """The first highest of each row of one label's scores."""
    if scores.shape[1] == 2:  # NumPy's argmax is slow on short rows.
        return np.asarray(scores[:, 1] > scores[:, 0]).view(np.int8)
    return np.asarray(scores.argmax(axis=1))


def _lines_of(starts: Array, lengths: Array) -> slice | Array:
    """The lines of some ascending rows, as a slice if none lie between them."""
    if len(starts) and starts[-1] + lengths[-1] - starts[0] == lengths.sum():
        return slice(starts[0], starts[-1] + lengths[-1])
    return joined_ranges(starts, lengths)


def _zero_scores(
    outputs: Sequence[Field],
    arguments: ScoreArguments,
    factors: Sequence[Factors],
    answer_lengths: AnswerLengths | None,
) -> ScoreArguments:
    """A batch with a score of 0 for everything, where factors came alone."""
    sequences = [output.name for output in outputs if isinstance(output.type, SeqType)]
    labels = reading.for_each(arguments.labels, [output.name for output in outputs], "labels")
    stated = reading.lengths_by_name(arguments.lengths, sequences)
    answers = [answer_lengths and answer_lengths(row) for row in range(len(factors))]
    scores: dict[str, Any] = {}
    for output, space in zip(outputs, reading.scored_spaces(outputs, "scores"), strict=True):
        name, width = output.name, reading.width_of(space, labels.get(output.name))
        if not isinstance(output.type, SeqType):
            scores[name] = np.zeros((len(factors), width))
            continue
        if stated.get(name) is not None:
            lengths = reading.padded_lengths(stated[name], len(factors), LONGEST_UNSTATED).tolist()
        elif output.type.length is not None:
            lengths = [output.type.length] * len(factors)
        else:
            pairs, at = zip(factors, answers, strict=True), sequences.index(name)
            lengths = [own[at] if own else least_length(row, name) for row, own in pairs]
        scores[name] = [np.zeros((length, width)) for length in lengths]
    return arguments._replace(scores=scores, lengths=None)
