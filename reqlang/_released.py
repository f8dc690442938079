"""Lets the pickles of earlier releases find what has since moved.

A pickle names each class and function by its module. If you move or rename one that
`tests/released` pins, add a line to `MOVED`. If its fields change too, point the line at a class
or function that takes the old ones.
"""

from __future__ import annotations

import importlib
import sys
from functools import partial
from types import ModuleType

# From the name in a pickle to today's.
MOVED = {
    "reqlang.analysis.answers.Diff": "reqlang.Diff",
    "reqlang.analysis.answers.Origin": "reqlang.analysis.results.Origin",
    "reqlang.analysis.answers.Proof": "reqlang.Proof",
    "reqlang.analysis.finding.Finding": "reqlang.Finding",
    "reqlang.core.batch_results.Ledger": "reqlang.core.batch_results.Outcomes",
    "reqlang.data.tables.TableRows": "reqlang.data.columns.TableRows",
    "reqlang.language.tolerance.Tolerance": "reqlang.language.program.Tolerance",
    "reqlang.learn.measuring_bounds.TaggerBounds": "reqlang.learn.TaggerBounds",
    "reqlang.learn.measuring_norms.Norms": "reqlang.learn.measuring.Norms",
    "reqlang.report.audit.Audit": "reqlang.Audit",
    "reqlang.report.audit.Errors": "reqlang.validation.audit.Errors",
    "reqlang.report.report.Report": "reqlang.Report",
    "reqlang.report.tally.BadCell": "reqlang.validation.tally.BadCell",
    "reqlang.report.tally.CellTally": "reqlang.validation.tally.CellTally",
    "reqlang.report.tally.DeadEnd": "reqlang.validation.tally.InfeasibleRow",
    "reqlang.report.tally.Example": "reqlang.validation.tally.Example",
    "reqlang.report.tally.Infeasible": "reqlang.validation.tally.Infeasible",
    "reqlang.report.tally.RuleTally": "reqlang.validation.tally.RuleTally",
    "reqlang.report.tally.SearchTally": "reqlang.validation.tally.SearchTally",
    "reqlang.report.tally.Solved": "reqlang.validation.tally.Solved",
    "reqlang.sklearn.common.Classes": "reqlang.sklearn.targets.Classes",
    "reqlang.theory.bound.Bound": "reqlang.theory.Bound",
    "reqlang.validation.run.Run": "reqlang.validation.report.Run",
}

# `import reqlang` must not load these, so each calls `keep_old_names` for itself.
_LOADED_LATER = (
    "reqlang.core",
    "reqlang.learn",
    "reqlang.sklearn",
    "reqlang.theory",
    "reqlang.torch",
)


def keep_old_names(package: str) -> None:
    """Make the old names within a package resolve. Call it as the package's import ends."""
    for module in {old.rpartition(".")[0] for old in MOVED}:
        if package == next(filter(module.startswith, _LOADED_LATER), "reqlang"):
            vars(_real_or_empty(module))["__getattr__"] = partial(_moved, module)


def _real_or_empty(module: str) -> ModuleType:
    parent = module.rpartition(".")[0]
    if parent not in sys.modules:
        _real_or_empty(parent)
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        return sys.modules.setdefault(module, ModuleType(module))


def _moved(module: str, name: str) -> object:
    if (today := MOVED.get(f"{module}.{name}")) is None:
        raise AttributeError(f"module {module!r} has no attribute {name!r}")
    home, _, name = today.rpartition(".")
    return getattr(importlib.import_module(home), name)
