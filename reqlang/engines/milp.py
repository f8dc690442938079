"""Linear rules over choices, whole numbers and reals together, as one sparse program."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import suppress
from copy import copy
from functools import lru_cache, partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from reqlang.data.columns import Array, Column
from reqlang.engines import conflicts
from reqlang.engines.engine import Engine, Proposal, Proposals, Rows
from reqlang.engines.milp_goals import LoweredModel, costs_of, gains_of, start_of, y_of
from reqlang.engines.nearest import Nearest
from reqlang.engines.problem import Goal, Instance, Problem, Task
from reqlang.evaluate.columns import Frame
from reqlang.evaluate.constraint import Y
from reqlang.evaluate.rule_file import RuleBlock
from reqlang.language import functions
from reqlang.language import program as nodes
from reqlang.language.build import Builder
from reqlang.language.limits import PastLimit
from reqlang.language.program import Node, Relation, Rule, Variable, walk
from reqlang.language.types import COUNT, SeqType, SetType, is_int, item_of
from reqlang.lowering.milp.cells import Cells, Reads, row_by_row
from reqlang.lowering.milp.conditions import ConditionLowering, NonlinearRule
from reqlang.lowering.milp.indexing import Indexer
from reqlang.scores.layout import MAX_CHOICE
from reqlang_solvers.arrays import dot
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.milp.model import Milp, Model, NeedsBounds, NotLinear, NumberTooLarge
from reqlang_solvers.solver import Budget, GaveUp

if TYPE_CHECKING:
    from reqlang_solvers.milp.highs import Solution

_KEPT_SHAPES, _KEPT_STRUCTURES = 64, 4096
_FEW_VALUES = 128  # An int with no more may be a choice, where its rules need that.
_WIDEST = 1e6  # A condition on a number with a wider range is solved near the model's answer.
_SMALL = 48  # Columns. What is in doubt about a program this small goes on to an exact solver.
_MANY_MEMBERS = 512
_FEW_ITEMS = 64


class Structure(NamedTuple):
    """What `select` needs to know of the program for some lengths."""

    states: float  # About how many a diagram needs for the sums. 0 if there are only clauses.
    reads_x: bool  # Whether x changes the sums.
    is_cut: bool  # Many members and only implications, which are more than a tree of them.


class _Shape:
    """The outputs at some lengths, with the rows of the rules that read no x."""

    def __init__(self, engine: MilpEngine, lengths: tuple[int, ...], choice_limit: int) -> None:
        self._engine, self._choice_limit = engine, choice_limit
        outputs, remaining = engine.problem.program.outputs, iter(lengths)
        self._counts = {o: next(remaining) if isinstance(o.type, SeqType) else 1 for o in outputs}
        self._reads = Reads(outputs, [output for output, n in self._counts.items() if not n])
        self._common: LoweredModel | None = None
        self.needs_bounds = False
        self.obstacle: NotLinear | None = None

    def blank(self, rows: int = 1, widest: float = _WIDEST) -> LoweredModel:
        choice_limit = self._choice_limit
        model = Model(math.inf if choice_limit == MAX_CHOICE else widest)
        cells = {o: Cells.declare(model, o, n, rows, choice_limit) for o, n in self._counts.items()}
        if len(owners := self._engine.problem.owners) > 1:
            cells = row_by_row(model, cells, owners)
        return LoweredModel(model, cells)

    def lower(
        self, start: LoweredModel, conditions: Iterable[Node], frame: Frame, budget: Budget
    ) -> LoweredModel:
        model = start.model.copy()
        lowering = ConditionLowering(self._reads, start.cells, model, budget)
        for condition in conditions:
            try:
                lowering.add(condition, frame)
            except NotLinear as obstacle:
                obstacle.culprit = condition
                raise
            if model.impossible:  # Its bounds may cross, and no later row could be trusted.
                break
        return LoweredModel(model, start.cells, start.restricted or lowering.restricted)

    def without_bounds(self, frame: Frame, budget: Budget) -> LoweredModel:
        """Leaves out each condition that needs bounds, and so allows more than the rules do."""
        lowered = self.blank()
        for condition in chain(*self._engine.conjuncts):
            with suppress(NeedsBounds):
                if not lowered.model.impossible:
                    lowered = self.lower(lowered, [condition], frame, budget)
        return lowered

    def for_x(self, frame: Frame, budget: Budget) -> LoweredModel:
        common, own = self._engine.conjuncts
        if self._common is None:
            self._common = self.lower(self.blank(), common, frame, budget)
            self._common.model.program(np.zeros(0))
        if not own or self._common.model.impossible:
            return self._common
        return self.lower(self._common, own, frame, budget)


class MilpEngine(Engine):
    """It passes an x on if its rules are not linear, or if the evaluator refuses its best point."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self._shape = lru_cache(_KEPT_SHAPES)(lambda *key: _Shape(self, *key))
        self._structures: dict[tuple[int, ...], Structure | None] = {}

    def accepts(self, task: Task) -> bool:
        problem = self.problem
        if task == "list" or not problem.outputs:
            return False
        return task in ("nearest", "cheapest", "scored") or problem.widest_int <= MAX_CHOICE

    @cached_property
    def conditions(self) -> dict[Rule, tuple[Node, ...]]:
        """The conjuncts of each rule, with loops over positions and members."""
        program = self.problem.program
        indexed = Indexer(program.outputs, Builder(walk(rule.condition for rule in program.rules)))
        try:
            whole = {rule: indexed.rewrite(rule.condition) for rule in program.rules}
        except PastLimit as limit:
            raise NotLinear(str(limit)) from None
        return {
            r: node.operands if isinstance(node, nodes.And) else (node,)
            for r, node in whole.items()
        }

    @cached_property
    def conjuncts(self) -> tuple[list[Node], list[Node]]:
        """Those that read no x, and the others."""
        every = [node for own in self.conditions.values() for node in own]
        # A plain total goes first, since it may bound the numbers that a condition reads.
        every.sort(key=lambda node: not isinstance(node, nodes.Compare))
        inputs = self.problem.program.inputs
        reads_x = {node: not node.free.isdisjoint(inputs) for node in every}
        return [n for n in every if not reads_x[n]], [n for n in every if reads_x[n]]

    def structure(self, instance: Instance) -> Structure | None:
        """As the first x of these lengths shows it. `None` if the rules are not linear."""
        with suppress(KeyError):
            return self._structures[instance.lengths]
        found = None
        try:
            with instance.budget.running():
                found = self._measure(instance)
        except NumberTooLarge:  # That is the fault of this x alone.
            return None
        except NotLinear:
            pass
        if len(self._structures) > _KEPT_STRUCTURES:
            self._structures.clear()
        self._structures[instance.lengths] = found
        return found

    def _measure(self, instance: Instance) -> Structure:
        problem = self.problem
        sums = [rule for rule in problem.program.rules if self._has_sums(rule)]
        if not sums and problem.layout(instance.lengths, ()).count < _MANY_MEMBERS:
            return Structure(0, False, False)
        shape = self._shape(instance.lengths, MAX_CHOICE)
        lowered = shape.for_x(self._frame(instance), instance.budget)
        program = lowered.model.program(np.zeros(0))
        tails = program.rows.columns[program.rows.weights > 0]
        is_cut = not sums and program.is_closure and len(np.unique(tails)) < len(tails)
        # Where this x has no answer, too few rows may have been made to tell.
        states = max(
            _states(program, lowered.cells), 1e9 * (lowered.model.impossible and bool(sums))
        )
        return Structure(
            states,
            any(not r.condition.free.isdisjoint(problem.program.inputs) for r in sums),
            is_cut,
        )

    def _has_sums(self, rule: Rule) -> bool:
        """Whether it adds up outputs, or compares many with each other."""
        outputs = self.problem.program.outputs
        for node in walk([rule.condition]):
            match node:
                case nodes.Sum() | nodes.Fold(reduction=nodes.Reduction.SUM):
                    if self._plain_reads.parts(node):
                        return True
                case nodes.Fold() if node.reduction.finds_repeats and self._plain_reads.parts(node):
                    return True
                case nodes.Call(function=functions.LENGTH, arguments=(Variable() as items,)):
                    if items in outputs and isinstance(items.type, SetType):
                        return True
                case nodes.Compare(relation=Relation.EQ | Relation.NE):
                    if not any(side.free.isdisjoint(outputs) for side in node.children):
                        return True
        return False

    @cached_property
    def _plain_reads(self) -> Reads:
        return Reads(self.problem.program.outputs)

    @cached_property
    def _loops_over_x(self) -> bool:
        """Whether some loop reads no output, and every such loop is as short as x is."""
        program = self.problem.program
        loops = [
            node
            for node in walk(rule.condition for rule in program.rules)
            if isinstance(node, nodes.Fold) and node.free.isdisjoint(program.outputs)
        ]
        ranges = (loop.items for loop in loops if isinstance(loop.items, nodes.Range))
        return bool(loops) and all(any(item_of(v.type) == COUNT for v in r.free) for r in ranges)

    def _frame(self, instance: Instance) -> Frame:
        problem, x = self.problem, instance.inputs
        if self._loops_over_x and all(len(v) <= _FEW_ITEMS for v in x if isinstance(v, Sized)):
            return problem.rule_file().column_evaluator.row_frame(
                partial(problem.input_parts.value, x=x)
            )
        pairs = zip(problem.program.inputs, x, strict=True)
        columns = {variable: Column.of(variable.type, [value]) for variable, value in pairs}
        return self.problem.rule_file().column_evaluator.frame(1, columns)

    def propose(self, instance: Instance, goal: Goal) -> Proposal | None:
        from reqlang_solvers.milp.highs import HighsFailed

        scores = goal.scores if isinstance(goal, Nearest) else goal
        if scores and scores.layout and (scores.layout.chained or scores.layout.joint):
            return None
        obstacle = None
        for choice_limit in self._choice_limits(goal):
            shape = self._shape(instance.lengths, choice_limit)
            try:
                if (obstacle := shape.obstacle) is None:
                    with instance.budget.running():
                        return self._solve(instance, goal, shape)
            except (HighsFailed, NumberTooLarge):
                return None
            except NotLinear as reason:
                obstacle = copy(reason)  # Without the frames, and all that they hold.
                shape.obstacle = None if self.problem.program.inputs else obstacle
        if self.problem.engine == "milp":
            culprit = obstacle and obstacle.culprit
            rules = self.conditions.items() if culprit else ()
            name = next((rule.name for rule, own in rules if culprit in own), None)
            message = f'engine="milp" takes only linear rules, and {obstacle}'
            raise NonlinearRule(message, name, str(obstacle))
        return None

    def _choice_limits(self, goal: Goal) -> tuple[int, ...]:
        """Up to how many values an int is a choice, in the order to try."""
        if not isinstance(goal, Nearest):
            return (MAX_CHOICE,)
        if any(is_int(item_of(self.problem.outputs[at].type)) for at in goal.scored):
            return (MAX_CHOICE,)
        return (_FEW_VALUES, 0) if self._sets_ints_apart else (0, _FEW_VALUES)

    @cached_property
    def _sets_ints_apart(self) -> bool:
        """Whether a rule equates items of y, whose `!=` is weak between plain numbers."""
        reads = self._plain_reads
        return any(
            (
                isinstance(node, nodes.Compare)
                and node.relation in (Relation.EQ, Relation.NE)
                and all(reads.sole(side) is side for side in node.children)
            )
            or (isinstance(node, nodes.Fold) and node.reduction.finds_repeats and reads.parts(node))
            for node in walk(rule.condition for rule in self.problem.program.rules)
        )

    def _solve(self, instance: Instance, goal: Goal, shape: _Shape) -> Proposal | None:
        frame, budget = self._frame(instance), instance.budget
        if not shape.needs_bounds:
            try:
                lowered = shape.for_x(frame, budget)
            except NeedsBounds:
                shape.needs_bounds = True
            else:
                found, _ = self._best(instance, goal, lowered)
                if found is not None and found.y is None:
                    return self._infeasible(instance, shape, lowered, frame)
                return found
        if not isinstance(goal, Nearest):
            raise NotLinear("a condition reads a number that has no bounds")
        if goal.prices is not None:  # The rules that need no bounds are often all that bind.
            found, _ = self._best(instance, goal, shape.without_bounds(frame, budget))
            if found is not None and found.y is not None:
                return found
        try:
            return None if goal.scores else self._near_the_answer(instance, goal, shape, frame)
        except NeedsBounds:
            if goal.prices is None:
                raise
            return None

    def _near_the_answer(
        self, instance: Instance, goal: Nearest, shape: _Shape, frame: Frame
    ) -> Proposal | None:
        """Give the numbers bounds around the answer, and widen those until they hide no better y.

        A y that costs at most `reach` moves no number outside them.
        """
        blank, budget = shape.blank(widest=math.inf), instance.budget
        costs = None if goal.prices is None else costs_of(blank, goal)
        start = start_of(blank, goal.y)[0] if costs is None else costs.start
        numbers, found = ~np.isnan(start), None
        start = start.clip(blank.model.lower, blank.model.upper)[numbers]
        size = 4 * np.abs(start).clip(25)
        if costs is not None:
            size *= costs.absolute[numbers] + costs.squared[numbers] * size
        reach = float(size.max(initial=0)) or 100
        for _ in range(4):
            near = LoweredModel(blank.model.copy(), blank.cells)
            radius = reach if costs is None else costs.radius(reach)[numbers]
            lower, upper = near.model.lower, near.model.upper
            lower[numbers] = np.maximum(lower[numbers], np.floor(start - radius))
            upper[numbers] = np.minimum(upper[numbers], np.ceil(start + radius))
            lowered = shape.lower(near, chain(*self.conjuncts), frame, budget)
            found, cost = self._best(instance, goal, lowered)
            if found is None or cost <= reach:
                return found
            if found.y is not None:
                instance.add_incumbent(found.y)
                if not found.optimal:
                    return found._replace(gap=None)
            reach = 300 * reach if found.y is None else cost
        return None

    def _best(
        self, instance: Instance, goal: Goal, lowered: LoweredModel
    ) -> tuple[Proposal | None, float]:
        """The best y that the evaluator allows, unless another engine must tell, and its cost."""
        from reqlang_solvers.milp import cheapest, integers, mixed

        model, budget, base = lowered.model, instance.budget, 0.0
        if model.impossible:
            return Proposal(None), math.inf
        ys: dict[bytes, Y] = {}

        def allowed(point: Array) -> bool:
            if not (np.abs(point) < 2.0**52).all():
                raise NumberTooLarge("a number is too large for a double")
            y = ys[point.tobytes()] = y_of(lowered, point, goal)
            return all(instance.verdicts(instance.whole(y)))

        found: Solution | None
        gain: Callable[[Array], float]
        if isinstance(goal, Nearest) and goal.prices is not None:
            costs = costs_of(lowered, goal)
            found = cheapest.cheapest(model.program(np.zeros(0)), costs, budget, allowed)
            gain = costs.gain
        elif isinstance(goal, Nearest):
            start, gains, base = start_of(lowered, goal.y)
            changes = mixed.Changes(model.program(gains), start)
            found, gain = mixed.nearest(changes, base, budget, allowed), changes.gain
        else:
            program = model.program(gains_of(lowered, instance.weights(goal)[1]))
            found, gain = integers.solve(program, budget), partial(dot, program.gains)
            found = found if found.point is None or allowed(found.point) else None
        if found is None or found.point is None:
            return found and Proposal(None), math.inf
        y, reached = ys[found.point.tobytes()], gain(found.point)
        jumps = isinstance(goal, Nearest) and any(p.measure == "changed" for p in goal.prices or ())
        # `near` may allow a branch that `==` does not, or let a number stay.
        if lowered.restricted and (model.whole.any() or jumps):
            found = found._replace(bound=math.inf, proved=False)
        proved = found.proved
        if not proved and len(model.lower) <= _SMALL:
            instance.add_incumbent(y)
            return None, math.inf
        gap = 0.0 if proved else found.bound - reached if found.bound < math.inf else None
        return Proposal(y, proved, gap=gap), base - reached

    def _infeasible(
        self, instance: Instance, shape: _Shape, lowered: LoweredModel, frame: Frame
    ) -> Proposal | None:
        from reqlang_solvers.milp import integers

        small = len(lowered.model.lower) <= _SMALL
        if lowered.restricted or (small and not lowered.model.whole.all()):
            return None
        if small or (self.problem.fixed and not self.problem.costs):
            return Proposal(None)

        def can_hold(rules: Sequence[Rule]) -> bool | None:
            with suppress(GaveUp, NotLinear):
                conditions = (node for rule in rules for node in self.conditions[rule])
                model = shape.lower(shape.blank(), conditions, frame, instance.budget).model
                if model.impossible:
                    return False
                program = model.program(np.zeros(0, dtype=np.int64))
                return integers.solve(program, instance.budget, ties=False).point is not None
            return None

        needed = conflicts.minimal(self.problem.program.rules, can_hold)
        return Proposal(None, conflict=tuple(rule.name for rule in needed))

    def propose_rows(self, rows: Rows) -> Iterator[Proposals]:
        """Whole numbers whose rules only bound them are clipped, all rows at once."""
        problem = self.problem
        if rows.task != "nearest" or not all(is_int(output.type) for output in problem.outputs):
            return
        assert isinstance(rows.block, RuleBlock)
        shape, frame = self._shape((), 0), rows.block.select(rows.index)
        given = np.array([column.values for column in rows.answers])
        try:
            blank = shape.blank(len(rows))
            lowering = ConditionLowering(self._plain_reads, blank.cells, blank.model, Budget())
            for condition in chain(*self.conjuncts):
                lowering.add(condition, frame)
        except NotLinear:
            return
        model = blank.model
        if given.dtype == object or lowering.restricted or len(model.lower) > given.size:
            return
        lower, upper = model.lower.reshape(given.shape), model.upper.reshape(given.shape)
        best = given.clip(lower, upper)
        # The nearest within the bounds is the nearest of all, if the other rows allow it.
        settled = ((lower <= upper) & (np.abs(best) < 2**44)).all(axis=0)
        others = model.program(np.zeros(0)).rows
        settled[others.columns[~others.allow(best.ravel())[others.at]] % len(rows)] = False
        found = best[:, settled].astype(np.int64)
        columns = [Column(own.type, line) for own, line in zip(rows.answers, found, strict=True)]
        yield Proposals(np.flatnonzero(settled), columns)


def _states(program: Milp, cells: dict[Variable, Cells]) -> float:
    """For each choice, the product of the partial sums of the rows that it is in, added up."""
    rows, sizes = program.rows, np.abs(program.rows.weights)
    firsts = rows.offsets()[:-1]
    owner = np.arange(len(program))
    for own in cells.values():
        owner[own.span] -= (owner[own.span] - own.first) % own.width
    if not len(rows):
        return 0
    distinct = np.diff(owner[rows.columns], prepend=-1) != 0
    distinct[firsts] = True
    least, most = rows.sums(np.minimum(rows.weights, 0)), rows.sums(np.maximum(rows.weights, 0))
    step = np.minimum.reduceat(sizes, firsts)
    is_clause = (most - step <= rows.ceiling) & (rows.floor <= least)
    values = np.minimum(rows.ceiling - least, most - np.maximum(rows.floor, least)) + 1
    values = np.where(rows.sums(sizes % 1) > 0, np.inf, values.clip(2))
    choices = rows.sums(distinct)
    bits = np.minimum(np.log2(values), choices) * (~is_clause & (choices > 2))
    totals = np.bincount(owner[rows.columns], bits[rows.at] * distinct)
    return float(np.exp2(totals[totals > 0].clip(max=60)).sum())
