"""Sets, sequences and several outputs by brute force: the evaluator is asked about every y."""

from __future__ import annotations

import math
from itertools import compress

import numpy as np

from reqlang.data.columns import Array, Column, Mask
from reqlang.engines import conflicts
from reqlang.engines.engine import Engine, Proposal
from reqlang.engines.problem import Goal, Instance, Task
from reqlang.errors import UnsupportedError
from reqlang.evaluate.constraint import Y
from reqlang.evaluate.rule_file import RuleBlock
from reqlang.scores.layout import Layout

_MAX_OUTPUTS = 1 << 20
_MAX_VERDICTS = 1 << 28
_FIRST_STEP = 1 << 8  # Steps grow, so that slow rules do not run far past the timeout.
_MAX_STEP = 1 << 15


class EnumerationEngine(Engine):
    def accepts(self, task: Task) -> bool:
        problem = self.problem
        return not problem.outputs or (problem.engine == "enumerate" and problem.is_finite(task))

    def propose(self, instance: Instance, goal: Goal) -> Proposal:
        layout, weights = instance.weights(goal)
        values, holds = self._ask_all(instance, layout)
        values = values[:, holds.all(axis=0)]
        if not values.shape[1]:
            needed = conflicts.from_verdicts(holds[:, None, :])[:, 0]
            return Proposal(None, conflict=tuple(compress(self.problem.constraint.names, needed)))
        best = 0
        if weights is not None and layout.count:
            best = np.append(weights, 0)[layout.slots_of(values)].sum(axis=0).argmax()
        return Proposal(_evaluated(instance, layout.read(values[:, best].tolist())))

    def count(self, instance: Instance) -> int:
        _, holds = self._ask_all(instance, self.problem.layout(instance.lengths, ()))
        return int(np.count_nonzero(holds.all(axis=0)))

    def ascending(self, instance: Instance, limit: int) -> list[Y]:
        layout = self.problem.layout(instance.lengths, ())
        values, holds = self._ask_all(instance, layout)
        feasible = values[:, holds.all(axis=0)][:, :limit]
        return [_evaluated(instance, layout.read(y)) for y in feasible.T.tolist()]

    def _ask_all(self, instance: Instance, layout: Layout) -> tuple[Array, Mask]:
        """The values of every y, ascending, and where each rule holds, as (rule, y)."""
        rules = self.problem.rule_file()
        fixed = zip(self.problem.fixed, instance.fixed, strict=True)
        constants = {at: Column.of(rules.outputs[at].type, [value]) for at, value in fixed}
        values = _every_y(layout, len(rules.names))
        holds = np.zeros((len(rules.names), values.shape[1]), dtype=bool)
        fresh = np.ones(values.shape[1], dtype=bool)
        for y, found in instance.known.items():
            place = (values == layout.write(instance.searched(y))).all(axis=0).argmax()
            holds[:, place], fresh[place] = np.array(found, dtype=bool), False
        places, start = np.flatnonzero(fresh), 0
        block = RuleBlock.of_one(rules, instance.x)
        with instance.budget.running():
            while start < len(places):
                if start:
                    instance.budget.check()
                part = places[start : start + min(max(start, _FIRST_STEP), _MAX_STEP)]
                searched = iter(layout.decode(values[:, part]))
                columns = [
                    constants[at].take(np.zeros_like(part)) if at in constants else next(searched)
                    for at in range(len(rules.outputs))
                ]
                for rule, verdicts in enumerate(block.ask(None, columns)):
                    holds[rule, part] = verdicts
                instance.queries += len(part)
                start += len(part)
        return values, holds


def _evaluated(instance: Instance, y: Y) -> Y:
    instance.known.setdefault(instance.whole(y), ())  # No rule objects.
    return y


def _every_y(layout: Layout, rules: int) -> Array:
    sizes = [choice.size for choice in layout.choices]
    total = math.prod(sizes)
    if total > min(_MAX_OUTPUTS, _MAX_VERDICTS // max(rules, 1)):
        raise UnsupportedError(
            f'there are too many outputs for engine="enumerate", which lists at most '
            f'{_MAX_OUTPUTS:,}; use engine="auto"'
        )
    values, rest = np.empty((len(sizes), total), dtype=np.int32), np.arange(total)
    for at in reversed(range(len(sizes))):
        rest, values[at] = np.divmod(rest, sizes[at])
    return values
