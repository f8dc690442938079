"""Finite outputs by a decision diagram, which is compiled once for all the rows that it suits."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from reqlang.data.columns import Array
from reqlang.engines.engine import Engine, Proposal, Proposals, Rows
from reqlang.engines.problem import Goal, Instance, Problem, Task
from reqlang.engines.residual import Residual
from reqlang.errors import UnsupportedError
from reqlang.evaluate.constraint import Y
from reqlang.evaluate.rule_file import RuleBlock
from reqlang.language.types import Value
from reqlang.lowering.evidence import Fact, evidence_of, evidence_of_rows, lower_with_evidence
from reqlang.scores.layout import Layout
from reqlang_solvers.diagram import Diagram, TooLarge, compile_diagram
from reqlang_solvers.formula import Choice, Formula
from reqlang_solvers.sat import can_encode
from reqlang_solvers.solver import Budget, GaveUp

_MAX_ENTRIES = 1024
_MAX_NODES = 500_000
_MAX_FAILURES = 4096
_POSITIONS = 1000
_FEW_TO_COUNT = 1024  # A solver counts and lists slowly, so there a diagram is worth more cases.
_CELLS = 1 << 22  # Weights held at a time.


class _Compiled(NamedTuple):
    diagram: Diagram
    facts: Sequence[Fact] = ()  # What its evidence stands for.


class _Cache:
    """The diagrams that were made last, and the shapes whose diagram failed.

    Each step on these is atomic, so threads share them.
    """

    def __init__(self) -> None:
        self.diagrams: dict[Hashable, _Compiled] = {}
        # Trying again would be as slow. What failed under a call's own timeout is kept apart.
        self.failed: set[Hashable] = set()

    def put(self, key: Hashable, compiled: _Compiled) -> _Compiled:
        self.diagrams[key] = compiled
        nodes = sum(kept.diagram.nodes for kept in list(self.diagrams.values()))
        for old in list(self.diagrams)[:-1]:
            if len(self.diagrams) <= _MAX_ENTRIES and nodes <= _MAX_NODES:
                break
            dropped = self.diagrams.pop(old, None)
            nodes -= 0 if dropped is None else dropped.diagram.nodes
        return compiled

    def fail(self, *keys: Hashable) -> None:
        if len(self.failed) > _MAX_FAILURES:
            self.failed = set()
        self.failed.update(keys)


class DiagramEngine(Engine):
    in_order = False

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        # With no solver to take over, the budget is larger.
        self._forced = problem.engine == "diagram" and not self.in_order
        # Apart, so that a stream of new factor graphs does not push out the diagrams that last.
        self._caches = {False: _Cache(), True: _Cache()}

    def accepts(self, task: Task) -> bool:
        problem = self.problem
        if problem.is_one_value and not self._forced:
            return False
        return problem.is_finite(task) or (task == "list" and problem.widest_int <= _FEW_TO_COUNT)

    def propose(self, instance: Instance, goal: Goal) -> Proposal | None:
        layout, weights = instance.weights(goal)
        linked = layout.chained or layout.joint
        if not (self._forced or linked or self.problem.widest_int <= _FEW_TO_COUNT):
            return None
        if (found := self._for_one(instance, layout)) is None:
            return None
        diagram, given, key = found
        values = diagram.best_one(weights, given)
        return Proposal(None, key=key) if values is None else Proposal(layout.read(values.tolist()))

    def propose_rows(self, rows: Rows) -> Iterator[Proposals]:
        if self.problem.is_one_value:
            return
        block = rows.block
        assert isinstance(block, RuleBlock)
        for layout, places in rows.by_layout(self.problem, _CELLS):
            for parameters, alike in self.alike(block, rows.index[places]):
                try:
                    shared = self._shared(layout, parameters, replace(rows.budget))
                except GaveUp:
                    shared = None
                if shared is None:
                    break
                own = places[alike]
                parts = self.problem.input_parts
                given = evidence_of_rows(shared.facts, parts, block, rows.index[own])
                values, found = shared.diagram.best(rows.weights(layout, own), given, len(own))
                if found.all():
                    yield Proposals(own, layout.decode(values))
                    continue
                lost = np.flatnonzero(~found)
                facts = (b"" if given is None else given[at].tobytes() for at in lost)
                keys = [(layout.lengths, parameters, each) for each in facts]
                yield Proposals(own[found], layout.decode(values[:, found]), own[lost], keys=keys)

    def count(self, instance: Instance) -> int | None:
        found = self._for_one(instance, self.problem.layout(instance.lengths, ()))
        return found and found[0].count(found[1])

    def ascending(self, instance: Instance, limit: int) -> list[Y] | None:
        layout = self.problem.layout(instance.lengths, ())
        if (found := self._for_one(instance, layout)) is None:
            return None
        return [layout.read(values) for values in islice(found[0].ascending(found[1]), limit)]

    def fits(self, layout: Layout, x: Sequence[Value]) -> bool:
        """Whether this x's diagram is within the usual budget."""
        parameters = self.problem.input_parts.parameters(x)
        with suppress(GaveUp):
            return self._shared(layout, parameters, Budget(self.problem.timeout)) is not None
        return False

    def diagrams(
        self, layout: Layout, block: RuleBlock, rows: Array
    ) -> Iterator[tuple[Array, Diagram, Array | None]]:
        """All the rows in parts, each with its diagram and evidence, for what no solver can do.

        Raises `TooLarge` or `GaveUp`.
        """
        problem = self.problem
        for parameters, alike in self.alike(block, rows):
            own = rows[alike]
            if (shared := self._shared(layout, parameters, Budget(problem.timeout))) is not None:
                given = evidence_of_rows(shared.facts, problem.input_parts, block, own)
                yield own, shared.diagram, given
                continue
            groups = defaultdict(list)
            for row in own.tolist():
                diagram = None
                with suppress(UnsupportedError):
                    instance = Instance(problem, block.x(row), layout.lengths)
                    diagram = self._own(layout, instance, last_chance=True)
                if diagram is None:
                    raise TooLarge
                groups[diagram].append(row)
            for diagram, some in groups.items():
                yield np.array(some), diagram, None

    def alike(
        self, block: RuleBlock, rows: Array
    ) -> Iterator[tuple[tuple[Value, ...], slice | list[int]]]:
        """The places in `rows` that share their parameters."""
        nodes = self.problem.input_parts.split.parameters
        if not nodes:
            return iter([((), slice(None))])
        columns = [list(block.select(rows).evaluate(node)) for node in nodes]
        groups = defaultdict(list)
        keys = zip(*(own * (len(rows) // len(own)) for own in columns), strict=True)
        for place, key in enumerate(keys):
            groups[key].append(place)
        return iter(groups.items())

    def _for_one(
        self, instance: Instance, layout: Layout
    ) -> tuple[Diagram, list[int], Hashable] | None:
        """The diagram, its evidence, and a key for every x that leaves the same rules."""
        parts, x = self.problem.input_parts, instance.inputs
        parameters = parts.parameters(x)
        if (shared := self._shared(layout, parameters, instance.budget)) is not None:
            given = evidence_of(shared.facts, parts, x) if shared.facts else []
            return shared.diagram, given, (instance.lengths, parameters, bytes(given))
        cache = self._caches[bool(layout.joint)]
        if ("own", layout.shape, instance.budget.firm) not in cache.failed:
            if (diagram := self._own(layout, instance, self._forced)) is not None:
                return diagram, [], None
            cache.fail(("own", layout.shape, instance.budget.firm))
        return None

    def _shared(
        self, layout: Layout, parameters: tuple[Value, ...], budget: Budget
    ) -> _Compiled | None:
        """The diagram for every x with these parameters."""
        cache, shape = self._caches[bool(layout.joint)], layout.shape
        compiled = cache.diagrams.get((shape, parameters))
        if compiled is not None or ("shared", shape, budget.firm) in cache.failed:
            return compiled
        long = sum(layout.lengths) > _POSITIONS and not layout.joint
        if long and budget.seconds is not None and not budget.firm:
            # This work grows with the length alone, and serves every later x.
            budget = Budget(budget.seconds * sum(layout.lengths) / _POSITIONS)
        with budget.running():
            try:
                parts = self.problem.input_parts
                formula, evidence = lower_with_evidence(parts, layout, parameters, budget)
            except UnsupportedError:  # A known condition may cut off the part that has no formula.
                cache.fail(("shared", shape, budget.firm))
                return None
            last_chance = self._forced and not evidence
            diagram = self._compile(formula, layout, list(evidence.values()), budget, last_chance)
        if diagram is not None:
            return cache.put((shape, parameters), _Compiled(diagram, list(evidence)))
        cache.fail(
            ("shared", shape, budget.firm), ("shared" if evidence else "own", shape, budget.firm)
        )
        return None

    def _own(self, layout: Layout, instance: Instance, last_chance: bool) -> Diagram | None:
        """The diagram of what is left of the rules for one x."""
        cache = self._caches[bool(layout.joint)]
        formula = Residual.of(instance).over_choices().formula
        key = layout.shape, formula
        if (compiled := cache.diagrams.get(key)) is not None:
            return compiled.diagram
        with instance.budget.running():
            diagram = self._compile(formula, layout, (), instance.budget, last_chance)
        return diagram and cache.put(key, _Compiled(diagram)).diagram

    def _compile(
        self,
        formula: Formula,
        layout: Layout,
        evidence: Sequence[Choice],
        budget: Budget,
        last_chance: bool,
    ) -> Diagram | None:
        left = budget.left()
        share = Budget(left if left is None or last_chance else max(left / 3, left - 3))
        try:
            if not can_encode(formula):
                raise TooLarge
            with share.running():
                return compile_diagram(
                    formula,
                    layout.choices,
                    layout.factors,
                    evidence,
                    check=share.check,
                    patient=last_chance,
                    in_order=self.in_order,
                )
        except TooLarge:
            if last_chance:
                raise UnsupportedError(
                    'these rules are too large for engine="diagram"; use "auto", "sat" or "z3"'
                ) from None
        except GaveUp:
            if last_chance:
                raise
        return None


class InOrderDiagrams(DiagramEngine):
    """Its diagrams keep the declared order, however wide that makes them, as a trellis needs."""

    in_order = True
