"""Write rules in a small logic language, and make any model's output obey them.

>>> import reqlang
>>> rules = reqlang.loads("input age: int  output ok: bool  rule adult: ok implies age >= 18")
>>> rules.verify({"age": 16}, True).y
False
"""

import os
import signal
import sys

# The command's own code runs only after these imports, and till then Ctrl-C must end it quietly.
if (
    "reqlang" in map(os.path.basename, sys.argv[:1]) or sys.orig_argv[1:3] == ["-m", "reqlang"]
) and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, signal.SIG_DFL)

from reqlang._released import keep_old_names
from reqlang.analysis.results import Diff, Finding, Proof
from reqlang.core.batch_results import BatchResult
from reqlang.core.results import Check, Result, Sample
from reqlang.errors import DataError, Rejected, ReqlangError, RuleError, UnsupportedError
from reqlang.loading import from_function, load, loads, verify
from reqlang.validation.audit import Audit
from reqlang.validation.report import Report
from reqlang.verifier import Verifier

__all__ = [
    "Audit",
    "BatchResult",
    "Check",
    "DataError",
    "Diff",
    "Finding",
    "Proof",
    "Rejected",
    "Report",
    "ReqlangError",
    "Result",
    "RuleError",
    "Sample",
    "UnsupportedError",
    "Verifier",
    "from_function",
    "load",
    "loads",
    "verify",
]

keep_old_names(__name__)
