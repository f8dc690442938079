"""The one place that says which engines are tried, and in which order."""

from __future__ import annotations

from reqlang.engines.automaton import AutomatonEngine
from reqlang.engines.bisection import BisectionEngine
from reqlang.engines.diagram import DiagramEngine
from reqlang.engines.enumeration import EnumerationEngine
from reqlang.engines.labels import LabelEngine
from reqlang.engines.linear import LinearEngine
from reqlang.engines.maxsat import MaxSatEngine
from reqlang.engines.problem import Engine, EngineName, Problem, Task
from reqlang.engines.smt import SmtEngine
from reqlang.errors import UnsupportedError
from reqlang.scores.layout import MAX_CHOICE

# Quickest first. Each is asked only if it accepts the problem, and may still pass an x on.
_ORDER: dict[EngineName, tuple[type[Engine], ...]] = {
    "auto": (
        LabelEngine,
        EnumerationEngine,
        BisectionEngine,
        AutomatonEngine,
        DiagramEngine,
        MaxSatEngine,
        LinearEngine,
        SmtEngine,
    ),
    "enumerate": (LabelEngine, EnumerationEngine),
    "diagram": (EnumerationEngine, DiagramEngine),
    "sat": (EnumerationEngine, BisectionEngine, MaxSatEngine),
    "z3": (EnumerationEngine, BisectionEngine, MaxSatEngine, SmtEngine),
}


def select(problem: Problem, task: Task) -> list[Engine]:
    """The engines to try for a task, in order."""
    selected = problem.selected.get(task)
    if selected is None:
        engines = map(problem.engine_of, _ORDER[problem.engine])
        if not problem.constraint.vectorised:  # No solver can see into a Python function.
            engines = map(problem.engine_of, [LabelEngine])
        selected = problem.selected[task] = [each for each in engines if each.accepts(task)]
    if not selected:
        raise UnsupportedError(
            f'engine="{problem.engine}" takes no reals, and at most {MAX_CHOICE:,} values for one '
            'int; use engine="auto" or engine="z3"'
        )
    return selected
