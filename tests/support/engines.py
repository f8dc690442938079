"""Verifiers that search with one engine, so that no other can answer in its place."""

from typing import get_args

import reqlang
from reqlang.engines.problem import Task
from tests.support.tally import SOAK, compared

SCALE = 10 if SOAK else 1  # A soak asks each rule file more, so that loading it pays.


def with_only(kind, text, **options):
    verifier = reqlang.loads(text, timeout=None, **options)
    problem = verifier.problem.repairing
    engine = problem.engine_of(kind)
    problem.selected.update({task: [engine] * engine.accepts(task) for task in get_args(Task)})
    return verifier


def attempt(verifier, *arguments, **options):
    """The result of `verify`, or `None` where the engine leaves the case to the next one."""
    try:
        return verifier.verify(*arguments, **options | {"on_reject": "mark"})
    except reqlang.UnsupportedError:
        return None


def searched(kind, text, case):
    """Note that the engine was right about an x with an answer or scores that broke a rule."""
    compared(f"{kind.__name__} alone", text, [{"case": repr(case)}])
