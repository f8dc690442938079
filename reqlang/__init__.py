"""Write rules in a small logic language, and make any model's output obey them.

>>> import reqlang
>>> rules = reqlang.loads("input age: int  output ok: bool  rule adult: ok implies age >= 18")
>>> rules.verify({"age": 16}, True).y
False
"""

from importlib import import_module
from typing import TYPE_CHECKING

from reqlang._released import keep_old_names
from reqlang.errors import DataError, Rejected, ReqlangError, RuleError, UnsupportedError

__all__ = [
    "Audit",
    "BatchResult",
    "Check",
    "DataError",
    "Diff",
    "ExampleResult",
    "ExampleResults",
    "Failure",
    "Finding",
    "Proof",
    "Rejected",
    "Report",
    "ReqlangError",
    "Result",
    "RuleError",
    "Sample",
    "Suggestion",
    "UnsupportedError",
    "Verifier",
    "from_function",
    "load",
    "loads",
    "verify",
]

# These load on first use, so that the command's entry point runs before any library has loaded.
_MODULES = {
    "reqlang.analysis.examples": ("ExampleResult", "ExampleResults", "Suggestion"),
    "reqlang.analysis.results": ("Diff", "Finding", "Proof"),
    "reqlang.core.batch_results": ("BatchResult",),
    "reqlang.core.failures": ("Failure",),
    "reqlang.core.results": ("Check", "Result", "Sample"),
    "reqlang.loading": ("from_function", "load", "loads", "verify"),
    "reqlang.validation.audit": ("Audit",),
    "reqlang.validation.report": ("Report",),
    "reqlang.verifier": ("Verifier",),
}

if TYPE_CHECKING:
    from reqlang.analysis.examples import ExampleResult, ExampleResults, Suggestion
    from reqlang.analysis.results import Diff, Finding, Proof
    from reqlang.core.batch_results import BatchResult
    from reqlang.core.failures import Failure
    from reqlang.core.results import Check, Result, Sample
    from reqlang.loading import from_function, load, loads, verify
    from reqlang.validation.audit import Audit
    from reqlang.validation.report import Report
    from reqlang.verifier import Verifier
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        # All load at once, so that no later fork can catch an import half done.
        for module, names in _MODULES.items():
            globals().update({each: getattr(import_module(module), each) for each in names})
        return globals()[name]

    def __dir__():
        return sorted({*globals(), *__all__})


keep_old_names(__name__)
