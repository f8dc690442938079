"""The constraint that a user's Python function `c(x, y)` defines."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from reqlang.data.answers import Answer, Answers
from reqlang.data.columns import Array, Column, Mask
from reqlang.data.foreign import plain, untensor
from reqlang.data.frames import records
from reqlang.data.labels import LabelSpace
from reqlang.data.outputs import label_array
from reqlang.data.values import BadValue, items_of
from reqlang.errors import DataError
from reqlang.evaluate.constraint import Block, Queries, Verdicts, Y
from reqlang.language.types import EnumType, Field
from reqlang.wording import given, listed, named


@dataclass(frozen=True, eq=False)
class Records:
    """A batch X, whose rows reach the function as they are."""

    rows: Sequence[object]
    unknown: set[tuple[int, int]] = field(default_factory=set)  # The pairs that gave `None`.
    bad: Mapping[str, Mask] = field(default_factory=dict)

    @property
    def size(self) -> int:
        return len(self.rows)


class PythonFunction:
    """Its one rule has the function's name, and its output is one of K hashable labels."""

    vectorised = False
    inputs: tuple[Field, ...] | None = None

    def __init__(self, function: Callable[[Any, Any], object], labels: Sequence[Any]) -> None:
        self.function = function
        self.queries = Queries()
        self.names: tuple[str, ...] = (getattr(function, "__name__", type(function).__name__),)
        self.warns = False
        self.members = tuple(labels)
        try:
            self._codes = {label: code for code, label in enumerate(self.members)}
        except TypeError:
            raise DataError(
                "`labels` must be hashable, as strings, numbers and tuples are"
            ) from None
        if not labels or len(self._codes) < len(labels):
            raise DataError("`labels` must list at least one label, and none twice")
        kind = EnumType(self.members, "y")
        self.outputs: tuple[Field, ...] = (Field("y", kind),)
        self.declared_outputs: tuple[Field, ...] = self.outputs
        self.labels: LabelSpace | None = LabelSpace("y", kind, kind.size, self.members, self._code)

    def _code(self, label: object) -> int:
        try:
            return self._codes[label] if label in self._codes else self._codes[plain(label)]
        except (KeyError, TypeError):
            expected = listed(map(given, self.members))
            raise BadValue(f"expected one of {expected}, got {given(label)}") from None

    def read_x(self, x: object) -> tuple[object, dict[str, str]]:
        return x, {}

    def given(self, x: Any) -> PythonFunction:
        return self

    def read_y(self, raw: object) -> Answer:
        try:
            return Answer((self._code(raw),), {})
        except BadValue as error:
            return Answer(None, {"y": str(error)})

    def public(self, y: Y, raw: object = None) -> Any:
        return self.members[y[0]]

    def ask(self, x: object, y: Y) -> Verdicts:
        self.queries.add(1)
        return [self.verdict(x, y[0])]

    def verdict(self, x: object, code: int) -> bool | None:
        answer = self.function(x, self.members[code])
        verdict = plain(
            answer.item() if isinstance(answer, np.ndarray) and answer.size == 1 else answer
        )
        if verdict is None:
            return None
        if isinstance(verdict, int | float) and verdict in (0, 1):
            return bool(verdict)
        # Any text is true to Python, "no" included.
        raise DataError(f"{named(self.names[0])} must return a bool, got {given(answer)}")

    def explain(self, x: object, y: Y | None, verdicts: Verdicts, conflict: Sequence[str]) -> str:
        if y is None or not verdicts:
            return ""
        verdict = "is unknown" if verdicts[0] is None else "does not hold"
        return f"rule {named(self.names[0])} {verdict} for y = {given(self.public(y))}"

    def read_inputs(self, X: object, size: int | None = None) -> Records:
        if isinstance(X, Records):
            return X
        return Records([None] * size if X is None and size is not None else records(X))

    def read_answers(self, Y: object) -> Answers:
        items = items_of(untensor(Y), ordered=True)
        if items is None:
            raise DataError(f"`Y` must hold one label for each row, got {given(Y)}")
        cells = list(items)
        codes = [y and y[0] for y, _ in map(self.read_y, cells)]
        column = Column.of(self.outputs[0].type, codes)
        return Answers(
            len(cells),
            [column],
            column.known,
            lambda row: [cells[row]],
            lambda row: self.read_y(cells[row]).problems,
        )

    def blocks(self, inputs: Records, most_rows: int | None = None) -> Iterator[Block]:
        if inputs.size:
            yield _FunctionBlock(self, inputs)

    def row(self, inputs: Records, row: int) -> tuple[object, dict[str, str]]:
        return inputs.rows[row], {}

    def recall(self, inputs: Records, row: int, y: Y) -> Verdicts:
        return [None if (row, y[0]) in inputs.unknown else False]

    def public_batch(self, column: Column, answers: Answers, at: int) -> Array:
        labels = [None if code is None else self.members[code] for code in column]
        dtype = label_array(self.members).dtype
        if dtype.kind in "OM" or any(label is None for label in labels):
            return np.fromiter(labels, dtype=object, count=len(labels))
        return np.array(labels, dtype=dtype)


class _FunctionBlock(Block):
    def __init__(self, function: PythonFunction, inputs: Records) -> None:
        super().__init__(function, 0, inputs.size)
        self._function, self._inputs = function, inputs

    def x(self, row: int) -> object:
        return self._inputs.rows[row]

    def _evaluate(self, rows: Array | None, y: Sequence[Column]) -> list[Mask]:
        pairs = np.broadcast_arrays(np.arange(self.size) if rows is None else rows, list(y[0]))
        holds = []
        for row, code in zip(*(own.tolist() for own in pairs), strict=True):
            holds.append(self._function.verdict(self.x(row), code))
            if holds[-1] is None:
                self._inputs.unknown.add((row, code))
        return [np.array(holds, dtype=bool)]
