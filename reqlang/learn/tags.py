"""The tags of a batch of sentences: the true ones, and those that the rules allow."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import numpy as np

from reqlang.core.results import Reason, Result, rejection
from reqlang.core.trellises import looks_narrow, sequence_labels, trellises
from reqlang.data.batches import Batch
from reqlang.data.columns import Array, Column, Mask, Ragged
from reqlang.data.foreign import plain
from reqlang.data.labels import LabelSpace
from reqlang.errors import DataError, Rejected, UnsupportedError
from reqlang.language.types import RankingType
from reqlang.learn.features import nested_lists
from reqlang.verifier import Verifier
from reqlang.wording import counted, given, listed, named
from reqlang_solvers.layered.graph import Graph
from reqlang_solvers.lazy import cached_property

_MOST_TAGS = 4096  # The transitions are a dense square.


def read_tags(tags: object, lengths: Array) -> list[Sequence[Any]]:
    """The tags as lists, checked to be one for each word."""
    rows = nested_lists("tags", tags, "tags")
    if len(rows) != len(lengths):
        sentences = counted(len(lengths), "sentence")
        raise DataError(f"`features` has {sentences}, but `tags` has {len(rows):,}")
    for at, (row, length) in enumerate(zip(rows, lengths.tolist(), strict=True)):
        if len(row) != length:
            words = counted(length, "word")
            raise DataError(f"`features[{at}]` has {words}, but `tags[{at}]` has {len(row):,}")
    if not lengths.any():
        raise DataError("`features` has no words")
    return rows


def found_classes(rows: list[Sequence[Any]]) -> list[Any]:
    """The distinct tags, sorted, where no rules declare them."""
    check_kind(rows, next(chain.from_iterable(rows)))
    classes: list[Any] = list(map(plain, set(chain.from_iterable(rows))))
    check_size(len(classes))
    return sorted(classes)


def check_kind(rows: list[Sequence[Any]], example: object) -> None:
    """All tags are strings if `example` is one, and otherwise integers."""
    kind = str if isinstance(example, str) else int
    for row, tags in enumerate(rows):
        for at, tag in enumerate(tags):
            if not isinstance(tag, kind) and not isinstance(plain(tag), kind):
                other = "" if tag is example else f", but another tag is {given(example)}"
                raise DataError(
                    f"`tags[{row}][{at}]` is {given(tag)}{other}; "
                    "tags are all strings or all integers"
                )


def tag_positions(classes: Sequence[Any], rows: list[Sequence[Any]]) -> Array:
    """The position of each word's tag among the classes, for all sentences in one array."""
    with suppress(KeyError, TypeError):
        return _positions(classes, list(chain.from_iterable(rows)))
    for row, tags in enumerate(rows):
        for at, tag in enumerate(tags):
            try:
                _positions(classes, [plain(tag)])
            except (KeyError, TypeError):
                raise DataError(
                    f"`tags[{row}][{at}]` is {given(tag)}, "
                    f"but the rules declare {listed(map(given, classes))}"
                ) from None
    return _positions(classes, list(map(plain, chain.from_iterable(rows))))


def tag_space(verifier: Verifier) -> LabelSpace:
    verifier.problem.rule_file("`SequenceTagger`")
    verifier.problem.refuse_nested("`SequenceTagger`")
    space = sequence_labels(verifier.problem)
    if space is None:
        raise UnsupportedError(
            "`SequenceTagger` needs rules whose one output is a sequence of labels, "
            "as in `output tags: seq of {O, B, I}`"
        )
    if isinstance(verifier.constraint.outputs[0].type, RankingType):
        raise UnsupportedError("`SequenceTagger` tags each word, and takes no ranking; use a `seq`")
    check_size(space.size)
    return space


def check_size(tags: int) -> None:
    if not 0 < tags <= _MOST_TAGS:
        raise UnsupportedError(f"`SequenceTagger` takes 1 to {_MOST_TAGS:,} tags, not {tags:,}")


class TagRules:
    """A verifier, with the x and the length of each sentence."""

    def __init__(self, verifier: Verifier, X: object, lengths: Array) -> None:
        self._verifier, self._lengths = verifier, lengths
        self._space = tag_space(verifier)
        self._problem, self._rules = verifier.problem, verifier.problem.rule_file()
        self._length: int | None = getattr(self._rules.program.outputs[0].type, "length", None)
        if X is None and (inputs := self._rules.program.inputs):
            names = listed(named(variable.name) for variable in inputs)
            raise DataError(f"the rules read {names}, so `X` is needed, with a row for a sentence")
        self._inputs = self._rules.read_inputs(X, len(lengths))
        if self._inputs.size != len(lengths):
            raise DataError(
                f"`X` has {counted(self._inputs.size, 'row')}, "
                f"but `features` has {counted(len(lengths), 'sentence')}"
            )

    @cached_property
    def trellises(self) -> list[Graph | None]:
        """Raises `UnsupportedError` if the rules tie too many positions together."""
        return trellises(self._problem, self._inputs, self._lengths)

    @cached_property
    def needs_search(self) -> bool:
        """Whether exact decoding is better left to the verifier's own search."""
        try:
            if not looks_narrow(self._problem, self._inputs, self._lengths):
                return True
            _ = self.trellises
        except UnsupportedError:
            return True
        return False

    def feasible(self, tags: Array) -> Mask:
        """The evaluator's verdict on each sentence, from the positions of all the words' tags."""
        [output] = self._rules.program.outputs
        column = Column(output.type, Ragged.packed(self._lengths, self._space.column(tags)))
        verdicts = self._verifier.check_batch(self._inputs, Batch.of({output.name: column}))
        return verdicts if self._length is None else verdicts & (self._lengths == self._length)

    def fault(self, row: int, tags: Array) -> str:
        """Why one sentence is not `feasible`."""
        own = tags[self._lengths[:row].sum() :][: self._lengths[row]]
        x = {name: self._inputs.cell(name, row) for name in self._inputs.columns}
        return str(self._verifier.check(x, [self._space.members[tag] for tag in own.tolist()]))

    def rejection(self, row: int) -> Rejected:
        """Why a sentence was given no feasible tags."""
        size = self._space.size
        try:
            self.searched(row, np.zeros((self._lengths[row], size)), np.zeros((size, size)))
        except Rejected as rejected:
            return rejected
        return _rejected(row, "undecided", "it has feasible tags, but the search found none")

    def searched(self, row: int, scores: Array, transitions: Array) -> Array:
        """The verifier's own best tags for one sentence. Raises `Rejected` if it has none."""
        if self._length not in (None, len(scores)):
            words = counted(len(scores), "word")
            raise _rejected(row, "infeasible", f"it has {words}; the rules declare {self._length}")
        inputs = self._inputs.take(np.array([row]))
        result = self._verifier.verify_batch(
            inputs, scores=[scores], transitions=transitions, on_reject="mark"
        )[0]
        if not result.ok:
            raise rejection(result, row)
        if not result.optimal:
            warnings.warn("a search timed out: its tags may not be the best", stacklevel=1)
        return _positions(self._space.members, result.y)


def _rejected(row: int, reason: Reason, why: str) -> Rejected:
    return rejection(Result(None, "rejected", None, reason=reason, _why=why), row)


def _positions(classes: Sequence[Any], tags: Sequence[Any]) -> Array:
    """Raises `KeyError` or `TypeError` for a tag that is none of the classes."""
    index = {tag: at for at, tag in enumerate(classes)}
    return np.fromiter(map(index.__getitem__, tags), np.intp, len(tags))
