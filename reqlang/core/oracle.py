"""c(x, y), from a rule file or from a Python function. Every evaluation is counted here."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import repeat
from typing import Any, Protocol, TypeAlias

import numpy as np

from reqlang.core.anchors import rows_involved
from reqlang.core.answers import Answer, Answers
from reqlang.core.explain import why_not
from reqlang.core.queries import Queries
from reqlang.core.results import Repair
from reqlang.data.foreign import plain
from reqlang.data.labels import LabelSpace
from reqlang.data.records import RecordReader
from reqlang.data.values import BadValue
from reqlang.errors import DataError
from reqlang.evaluate.columns import ColumnEvaluator
from reqlang.evaluate.row import RowEvaluator
from reqlang.language.program import Program
from reqlang.language.types import (
    EnumType,
    Type,
    Value,
    is_real,
    item_of,
)
from reqlang.search.searcher import Engine, Searcher
from reqlang.wording import given, listed, named
from reqlang_solvers.lazy import cached_property

Y: TypeAlias = tuple[Value, ...]
Verdicts: TypeAlias = Sequence[bool | None]

_QUICK_TO_LIST = 65_536  # Past this many ints, a solver is quicker than evaluating them all.


class Judge(Protocol):
    """What one call of `check` or `verify` needs of c."""

    names: tuple[str, ...]
    labels: LabelSpace | None
    queries: Queries

    def lists(self, scored: bool = False) -> bool:
        """Whether the labels are tried one by one, rather than given to a solver."""

    def admit(self, x: object) -> tuple[Any, dict[str, str]]:
        """x as `ask` takes it, and what makes it invalid."""

    def read(self, raw: object) -> Answer: ...

    def public(self, y: Y, raw: object = None) -> Any: ...

    def ask(self, x: Any, y: Y) -> Verdicts:
        """One oracle query: each rule's verdict."""

    def explain(
        self, x: Any, y: Y | None, verdicts: Verdicts, outcome: Repair | None = None
    ) -> str:
        """Why y breaks the rules that it does, and what more can be said of a rejection."""


class Oracle:
    """The judge of a rule file."""

    def __init__(self, program: Program, engine: Engine, timeout: float | None) -> None:
        self.program = program
        self.engine = engine
        self.timeout = timeout
        self.queries = Queries()
        self.names = tuple(rule.name for rule in program.rules)
        self.inputs = RecordReader([variable.field for variable in program.inputs])
        self.answers = Answers([variable.field for variable in program.outputs])
        self.unalterable = [at for at, o in enumerate(program.outputs) if _is_unalterable(o.type)]
        self.labels = None
        if len(program.outputs) == 1:
            self.labels = LabelSpace.of(program.outputs[0].name, program.outputs[0].type)

    def lists(self, scored: bool = False) -> bool:
        space = self.labels
        if space is None or self.engine != "auto":
            return space is not None and self.engine == "enumerate"
        return scored or not space.is_number or space.size <= _QUICK_TO_LIST

    @cached_property
    def rows(self) -> RowEvaluator:
        return RowEvaluator(self.program, lambda: self.columns)

    @cached_property
    def columns(self) -> ColumnEvaluator:
        return ColumnEvaluator(self.program)

    @cached_property
    def searcher(self) -> Searcher:
        """It takes the outputs that are never altered as further inputs."""
        program = self.program
        inputs = program.inputs + tuple(program.outputs[at] for at in self.unalterable)
        outputs = tuple(output for output in program.outputs if output not in inputs)
        searched = replace(program, inputs=inputs, outputs=outputs)
        return Searcher(searched, self.engine, self.timeout, lambda: self.columns)

    @cached_property
    def in_order(self) -> Searcher:
        """Its diagrams keep the declared order, however wide that makes them."""
        program = self.searcher.program
        return Searcher(program, "auto", self.timeout, lambda: self.columns, in_order=True)

    @cached_property
    def unruled(self) -> Searcher:
        """It knows no rules, and finds the model's own answer where that takes a search."""
        program = replace(self.searcher.program, inputs=(), rules=(), assumptions=())
        return Searcher(program, "auto", self.timeout)

    def admit(self, x: object) -> tuple[list[Value], dict[str, str]]:
        values, invalid = self.inputs.read(x)
        if self.program.assumptions:
            invalid = self.broken_assumptions(values, invalid)
        return values, invalid

    def broken_assumptions(self, x: Sequence[Value], invalid: dict[str, str]) -> dict[str, str]:
        """`invalid`, with an entry added for each assumption that is false."""
        for assumption, verdict in zip(
            self.program.assumptions, self.rows.assumptions(x), strict=True
        ):
            if verdict is False:
                why = why_not(assumption, False, dict(zip(self.program.inputs, x, strict=True)))
                invalid.setdefault(assumption.name, f"the assumption {why}")
        return invalid

    def read(self, raw: object) -> Answer:
        return self.answers.read(raw)

    def public(self, y: Y, raw: object = None) -> Any:
        if self.labels is not None and not self.labels.is_number:
            return self.labels.members[y[0]]
        return self.answers.public(y, raw)

    def ask(self, x: Sequence[Value], y: Y) -> Verdicts:
        self.queries.add(1)
        return self.rows.verdicts(x, y)

    def explain(
        self, x: Sequence[Value], y: Y | None, verdicts: Verdicts, outcome: Repair | None = None
    ) -> str:
        program = self.program
        inputs = dict(zip(program.inputs, x, strict=True))
        values = inputs | dict(zip(program.outputs, y or (), strict=False))
        lines = []
        for rule, verdict in zip(program.rules, verdicts or repeat(True), strict=False):
            if not verdict:
                lines.append(f"rule {named(rule.name)} {why_not(rule, verdict, values)}")
            if program.tables and (not verdict or (outcome and rule.name in outcome.conflict)):
                lines += rows_involved(self.columns, rule, inputs)
        if (
            outcome
            and outcome.reason == "undecided"
            and any(is_real(item_of(o.type)) for o in program.outputs)
        ):
            lines.append(
                "if a rule asks for a number that no double is, as `3 * y == 1` does, use `near`"
            )
        return "\n".join(lines)


def _is_unalterable(kind: Type) -> bool:
    return not item_of(kind).repairable


class FunctionOracle:
    """The judge that calls a user's `c(x, y)`."""

    def __init__(self, function: Callable[[Any, Any], object], labels: Sequence[Any]) -> None:
        self.function = function
        self.queries = Queries()
        self.names: tuple[str, ...] = (getattr(function, "__name__", type(function).__name__),)
        self._members = tuple(labels)
        try:
            self._codes = {label: code for code, label in enumerate(self._members)}
        except TypeError:
            raise DataError(
                "`labels` must be hashable, as strings, numbers and tuples are"
            ) from None
        if not labels or len(self._codes) < len(labels):
            raise DataError("`labels` must list at least one label, and none twice")
        kind = EnumType(self._members, "y")
        self.space = LabelSpace("y", kind, len(labels), self._members, self._code)
        self.labels: LabelSpace | None = self.space

    def lists(self, scored: bool = False) -> bool:
        return True

    def _code(self, label: object) -> int:
        try:
            return self._codes[label] if label in self._codes else self._codes[plain(label)]
        except (KeyError, TypeError):
            expected = listed(map(given, self._members))
            raise BadValue(f"expected one of {expected}, got {given(label)}") from None

    def admit(self, x: object) -> tuple[object, dict[str, str]]:
        return x, {}

    def read(self, raw: object) -> Answer:
        try:
            return Answer((self._code(raw),), {})
        except BadValue as error:
            return Answer(None, {"y": str(error)})

    def public(self, y: Y, raw: object = None) -> Any:
        return self._members[y[0]]

    def ask(self, x: object, y: Y) -> Verdicts:
        self.queries.add(1)
        answer = self.function(x, self.public(y))
        verdict = plain(
            answer.item() if isinstance(answer, np.ndarray) and answer.size == 1 else answer
        )
        if verdict is None:
            return [None]
        if isinstance(verdict, int | float) and verdict in (0, 1):
            return [bool(verdict)]
        # Any text is true to Python, "no" included.
        raise DataError(f"{named(self.names[0])} must return a bool, got {given(answer)}")

    def explain(
        self, x: object, y: Y | None, verdicts: Verdicts, outcome: Repair | None = None
    ) -> str:
        if y is None or not verdicts:
            return ""
        verdict = "is unknown" if verdicts[0] is None else "does not hold"
        return f"rule {named(self.names[0])} {verdict} for y = {given(self.public(y))}"
