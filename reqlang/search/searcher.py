"""Picks an engine for each question about the feasible outputs. It only proposes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache, partial
from itertools import islice
from typing import TYPE_CHECKING, Literal, TypeAlias

import numpy as np

from reqlang.data.columns import Array
from reqlang.errors import UnsupportedError
from reqlang.evaluate.columns import ColumnEvaluator, Frame
from reqlang.language.program import Program, Rule
from reqlang.language.types import NumberType, SeqType, SetType, Value
from reqlang.search import weights
from reqlang.search.diagrams import Diagrams
from reqlang.search.goals import Goal, Highest, Minimum, Nearest, Proposal, Undecided, Weighted
from reqlang.search.knowns import Knowns
from reqlang.search.layout import Layout, item_space
from reqlang.search.residual import Residual
from reqlang.search.templates import Template
from reqlang.search.unknowns import MAX_LISTED
from reqlang.search.windows import best_paths, window_automaton
from reqlang_solvers.automaton import Automaton
from reqlang_solvers.diagram import Diagram
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.solver import Budget, GaveUp

if TYPE_CHECKING:
    from reqlang.search.numeric import NumericSearch

Engine: TypeAlias = Literal["auto", "enumerate", "diagram", "sat", "z3"]

_MAX_REMEMBERED = 2048
_FEW_NUMBERS = 128  # An int with more values is better left to arithmetic, unless it has scores.
_FEW_TO_COUNT = 1024  # A solver counts and lists slowly, so there a diagram is worth more cases.


class Searcher:
    """Holds no solver, so threads and forked processes may share it."""

    def __init__(
        self,
        program: Program,
        engine: Engine,
        timeout: float | None,
        columns: Callable[[], ColumnEvaluator] | None = None,
        in_order: bool = False,
    ) -> None:
        self.program = program
        self.engine = engine
        self.timeout = timeout
        self._columns = columns
        self.knowns = Knowns(program, columns)
        self.diagrams = Diagrams(self.knowns, engine == "diagram", in_order)
        # Apart, so that a stream of new factor graphs does not push out the diagrams that last.
        self.graph_diagrams = Diagrams(self.knowns, engine == "diagram", in_order)
        # Which rules can hold together, so that like rows find their conflict without a solver.
        self.satisfiable: dict[Hashable, bool] = {}
        self.layout = lru_cache(maxsize=1024)(partial(Layout, program.outputs))
        spaces = [item_space(output) for output in program.outputs]
        numbers = [s.size for s in spaces if s is not None and s.is_number]
        self._most_numbers = max(numbers, default=0) if None not in spaces else None
        match [output.type for output in program.outputs]:
            case [SetType() | SeqType() | NumberType(whole=False)]:
                self.one_label = False
            case kinds:
                self.one_label = len(kinds) == 1

    def about(
        self, x: Sequence[Value], lengths: tuple[int, ...] = (), spent: float = 0
    ) -> Question:
        """`lengths` are those of the sequences among the outputs. `spent` is off the timeout."""
        return Question(self, x, lengths, spent)

    def layout_for(self, goal: Goal | None, lengths: tuple[int, ...]) -> Layout:
        if not isinstance(goal, Weighted):
            return self.layout(lengths, ())
        if goal.scopes:  # Every call may have others, so these are not kept.
            return Layout(self.program.outputs, lengths, goal.chained, goal.scopes)
        return self.layout(lengths, goal.chained)

    def is_finite(self, scored: bool = False) -> bool:
        """Whether the outputs are searched as choices, rather than as numbers."""
        insisted = scored or self.engine in ("enumerate", "diagram", "sat")
        most = self._most_numbers
        if most is not None and most <= (MAX_LISTED if insisted else _FEW_NUMBERS):
            return True
        if insisted:
            asker = "a search by scores" if scored else f'engine="{self.engine}"'
            raise UnsupportedError(
                f"{asker} takes no reals, and at most {MAX_LISTED:,} values for one int"
                + ("" if scored else '; use engine="auto" or engine="z3"')
            )
        return False

    @property
    def is_quick_to_list(self) -> bool:
        return self._most_numbers is not None and self._most_numbers <= _FEW_TO_COUNT

    @property
    def draws_diagrams(self) -> bool:
        return self.engine == "diagram" or (self.engine == "auto" and not self.one_label)

    @cached_property
    def automaton(self) -> Automaton | None:
        if self.engine != "auto" or not self.program.outputs:
            return None
        columns = self._columns or partial(ColumnEvaluator, self.program)
        return window_automaton(self.program, columns)

    @cached_property
    def numeric(self) -> NumericSearch:
        from reqlang.search.numeric import NumericSearch

        return NumericSearch(self.program, "z3" if self.engine == "z3" else "auto", self.timeout)

    def best_rows(
        self,
        layout: Layout,
        frame: Frame,
        x: Callable[[int], Sequence[Value]],
        rows: Array,
        merits: Array | None,
    ) -> Iterator[tuple[Array, Array]]:
        """Parts of some rows of a frame, each with its best values. A row may be left out."""
        for parameters, places in self._alike(frame, rows).items():
            try:
                template = self.diagrams.shared(layout, parameters, Budget(self.timeout))
            except GaveUp:
                template = None
            if template is None:
                return
            own = rows[places]
            given = template.given_rows(self.knowns, frame, x, own)
            values, found = template.diagram.best(
                None if merits is None else np.ascontiguousarray(merits.T[places]),
                None if given is None else np.ascontiguousarray(given.T, dtype=np.int8),
                len(own),
            )
            yield (own, values) if found.all() else (own[found], values[:, found])

    def every_diagram(
        self, layout: Layout, frame: Frame, x: Callable[[int], Sequence[Value]], rows: Array
    ) -> Iterator[tuple[Array, Diagram, Array | None]]:
        """All the rows in parts, each with its diagram and evidence, for what no solver can do.

        Raises `TooLarge` or `GaveUp`.
        """
        for parameters, places in self._alike(frame, rows).items():
            own = rows[places]
            template = self.diagrams.shared(layout, parameters, Budget(self.timeout))
            if template is not None:
                yield own, template.diagram, template.given_rows(self.knowns, frame, x, own)
                continue
            alike = defaultdict(list)
            for row in own.tolist():
                budget = Budget(self.timeout)
                residual = Residual(self.knowns, x(row), layout.lengths, None, budget)
                alike[self.diagrams.at_all_costs(layout, residual, budget)].append(row)
            for template, some in alike.items():
                yield np.array(some), template.diagram, None

    def _alike(self, frame: Frame, rows: Array) -> dict[tuple[Value, ...], slice | list[int]]:
        """The places in `rows` that share their parameters."""
        if not self.knowns.split.parameters:
            return {(): slice(None)}
        chosen = frame.bind({}, rows)
        columns = [list(chosen.evaluate(node)) for node in self.knowns.split.parameters]
        groups = defaultdict(list)
        for place, key in enumerate(
            zip(*(c * (len(rows) // len(c)) for c in columns), strict=True)
        ):
            groups[key].append(place)
        return dict(groups)


class Question:
    """One x, and one time budget for all that is asked about it. For one thread at a time."""

    def __init__(
        self, searcher: Searcher, x: Sequence[Value], lengths: tuple[int, ...], spent: float
    ) -> None:
        self._searcher = searcher
        self._x = x
        self._lengths = lengths
        self._budget = Budget(searcher.timeout and searcher.timeout - spent)
        self._situation: Hashable = None  # The same for every x that leaves the same rules.

    @property
    def solver_calls(self) -> int:
        return self._budget.calls

    @property
    def seconds_left(self) -> float | None:
        return self._budget.left()

    @cached_property
    def _residual(self) -> Residual:
        searcher = self._searcher
        solver: Literal["sat", "z3"] | None = None
        if searcher.engine == "sat" or searcher.engine == "z3":
            solver = searcher.engine
        elif not searcher.is_finite():
            solver = "z3"
        return Residual(searcher.knowns, self._x, self._lengths, solver, self._budget)

    def best(self, goal: Goal) -> Proposal:
        searcher = self._searcher
        try:
            if searcher.one_label and searcher.engine != "diagram":
                return self._residual.least(goal)
            if searcher.is_finite(scored=isinstance(goal, Weighted | Highest)):
                return self._best_choices(goal)
            assert isinstance(goal, Minimum | Nearest)
            return searcher.numeric.best(self._x, self._lengths, goal, self._budget)
        except (GaveUp, Undecided):
            return Proposal(None, "undecided", optimal=False)

    def feasible(self, limit: int) -> list[tuple[Value, ...]]:
        """The smallest `limit` feasible outputs, ascending."""
        with _deciding():
            if (found := self._diagram()) is None:
                return self._residual.feasible(limit)
        layout, template, given = found
        return [layout.read(values) for values in islice(template.diagram.ascending(given), limit)]

    def count(self) -> int:
        with _deciding():
            if (found := self._diagram()) is None:
                return self._residual.count()
        _, template, given = found
        return template.diagram.count(given)

    def satisfiable(self, rules: Sequence[Rule]) -> bool | None:
        """Whether some y makes these rules of the program true. `None` if undecided."""
        known = self._searcher.satisfiable
        key = self._situation and (self._situation, tuple(rules))
        try:
            if (verdict := known.get(key)) is None:
                verdict = self._residual.satisfiable(rules)
                if len(known) >= _MAX_REMEMBERED:
                    known.clear()
                if key and len(rules) <= _MAX_REMEMBERED:
                    known[key] = verdict
            return verdict
        except GaveUp:
            return None

    def _best_choices(self, goal: Goal) -> Proposal:
        layout = self._searcher.layout_for(goal, self._lengths)
        merits = goal_weights(goal, layout)
        if not layout.joint and (automaton := self._searcher.automaton) is not None:
            path, feasible = best_paths(automaton, layout, merits, 1)
            if not feasible[0]:
                self._situation = self._lengths, (), b""
                return Proposal(None, "infeasible")
            return Proposal(layout.read(path[:, 0].tolist()), "found", True)
        proved = True
        if (found := self._diagram(layout)) is not None:
            _, template, given = found
            best = template.diagram.best_one(merits, given)
            values = None if best is None else best.tolist()
        else:
            listed = None if merits is None else merits.tolist()
            optimum = self._residual.maximise(layout, listed and list(map(int, listed)))
            values, proved = optimum or (None, True)
        if values is None:
            return Proposal(None, "infeasible")
        return Proposal(layout.read(values), "found", proved)

    def _diagram(self, layout: Layout | None = None) -> tuple[Layout, Template, list[int]] | None:
        searcher = self._searcher
        if not searcher.draws_diagrams:
            return None
        linked = layout is not None and bool(layout.chained or layout.joint)
        if not (searcher.is_quick_to_list or searcher.is_finite(scored=linked)):
            return None
        layout, knowns = layout or searcher.layout(self._lengths, ()), searcher.knowns
        diagrams = searcher.graph_diagrams if layout.joint else searcher.diagrams
        parameters = knowns.parameters(self._x)
        template = diagrams.shared(layout, parameters, self._budget)
        if template is None:
            template = diagrams.own(layout, self._residual, self._budget)
            return None if template is None else (layout, template, [])
        given = template.given(knowns, self._x)
        self._situation = self._lengths, parameters, bytes(given)
        return layout, template, given


def goal_weights(goal: Goal, layout: Layout) -> Array | None:
    """One row's weights, or `None` where the order of outputs alone decides."""
    match goal:
        case Weighted():
            return goal.weights
        case Nearest(y):
            return weights.near(layout, layout.write(y))[:, 0]
        case Highest((scores,)):
            ranks = weights.ranks(np.asarray(scores))
            return np.diff(ranks) if layout.parts[0].flags else ranks
    return None


@contextmanager
def _deciding() -> Iterator[None]:
    try:
        yield
    except GaveUp as reason:
        raise Undecided(str(reason)) from None
