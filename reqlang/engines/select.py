"""The one place that says which engines are tried, and in which order."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from reqlang.engines.automaton import AutomatonEngine
from reqlang.engines.bisection import BisectionEngine
from reqlang.engines.diagram import DiagramEngine
from reqlang.engines.engine import Engine
from reqlang.engines.enumeration import EnumerationEngine
from reqlang.engines.labels import LabelEngine
from reqlang.engines.linear import LinearEngine
from reqlang.engines.maxsat import MaxSatEngine
from reqlang.engines.milp import MilpEngine, Structure
from reqlang.engines.problem import EngineName, Instance, Problem, Task
from reqlang.engines.smt import SmtEngine
from reqlang.engines.total import TotalEngine
from reqlang.errors import UnsupportedError
from reqlang.scores.layout import MAX_CHOICE

# Quickest first. Each is asked only if it accepts the problem, and may still pass an x on.
_ORDER: dict[EngineName, tuple[type[Engine], ...]] = {
    "auto": (
        LabelEngine,
        EnumerationEngine,
        AutomatonEngine,
        DiagramEngine,
        LinearEngine,
        TotalEngine,
        MilpEngine,
        BisectionEngine,
        MaxSatEngine,
        SmtEngine,
    ),
    "enumerate": (LabelEngine, EnumerationEngine),
    "diagram": (EnumerationEngine, DiagramEngine),
    "milp": (EnumerationEngine, MilpEngine, BisectionEngine, MaxSatEngine, SmtEngine),
    "sat": (EnumerationEngine, BisectionEngine, MaxSatEngine),
    "z3": (EnumerationEngine, BisectionEngine, MaxSatEngine, SmtEngine),
}
_MAX_STATES = 300_000  # A diagram with more would take seconds to compile.
_STATES_FOR_A_ROW = 256  # Compiling so many takes as long as a linear program for one x.


def select(
    instance: Instance, task: Task, rows: Callable[[], float] = lambda: 1
) -> Iterator[Engine]:
    """The engines to try, in order. `rows` tells how many x of a batch would share a diagram."""
    problem = instance.problem
    for engine in problem.selected.get(task) or _accepting(problem, task):
        if type(engine) in (DiagramEngine, MilpEngine) and _depends_on_sums(problem, task):
            sums = problem.engine_of(MilpEngine).structure(instance)
            if type(engine) is DiagramEngine:
                wanted = sums is None or _suits_a_diagram(sums, rows)
            else:  # Clauses alone are better left to SAT.
                wanted = sums is not None and (sums.states > 0 or sums.is_cut)
            if not wanted:
                continue
        yield engine


def _depends_on_sums(problem: Problem, task: Task) -> bool:
    return problem.engine == "auto" and task not in ("list", "scored") and problem.is_finite(task)


def _suits_a_diagram(sums: Structure, rows: Callable[[], float]) -> bool:
    if sums.is_cut or sums.states > _MAX_STATES:
        return False
    return not sums.reads_x or sums.states <= _STATES_FOR_A_ROW * rows()


def _accepting(problem: Problem, task: Task) -> list[Engine]:
    selected = problem.selected.get(task)
    if selected is None:
        engines = [problem.engine_of(kind) for kind in _ORDER[problem.engine]]
        if not problem.constraint.vectorised:  # No solver can see into a Python function.
            engines = [problem.engine_of(LabelEngine)]
        if task == "scored":  # Only these can put scores before costs.
            engines = [each for each in engines if isinstance(each, MilpEngine | SmtEngine)]
        selected = problem.selected[task] = [each for each in engines if each.accepts(task)]
    if not selected and task == "scored":
        raise UnsupportedError(
            f'engine="{problem.engine}" needs scores for every output that may change; use "auto"'
        )
    if not selected:
        raise UnsupportedError(
            f'engine="{problem.engine}" takes no reals, and at most {MAX_CHOICE:,} values for one '
            'int; use engine="auto" or engine="z3"'
        )
    return selected
