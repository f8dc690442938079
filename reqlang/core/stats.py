"""Running counts of what became of a verifier's answers."""

from __future__ import annotations

from collections import Counter
from threading import get_ident
from typing import get_args

import numpy as np

from reqlang.core.batch_results import OUTCOMES, BatchResult
from reqlang.core.results import Reason, Result
from reqlang.evaluate.constraint import Constraint
from reqlang.evaluate.rule_file import RuleFile


class Stats:
    def __init__(self, constraint: Constraint) -> None:
        self._warns = constraint.warns
        self._rules = constraint.names
        self._warnings: tuple[str, ...] = ()
        if isinstance(constraint, RuleFile):
            self._rules += tuple(rule.name for rule in constraint.program.enforced)
            self._warnings = tuple(rule.name for rule in constraint.program.warnings)
        # Each thread has its own counts, so there is no lock for a fork to catch held.
        # They are by outcome, and by the name of a rule or a warning.
        self._by_thread: dict[int, tuple[Counter[str], Counter[str]]] = {}

    def _of_this_thread(self) -> tuple[Counter[str], Counter[str]]:
        return self._by_thread.setdefault(get_ident(), (Counter(), Counter()))

    def add(self, result: Result) -> None:
        outcomes, broken = self._by_thread.get(get_ident()) or self._of_this_thread()
        outcomes[result.reason or result.status] += 1
        for name in result.violated + result.warnings if self._warns else result.violated:
            broken[name] += 1

    def add_batch(self, results: BatchResult) -> None:
        (outcomes, broken), codes = self._of_this_thread(), results.outcomes.codes
        outcomes.update(
            {name: int(np.count_nonzero(codes == at)) for at, name in enumerate(OUTCOMES)}
        )
        broken.update(results.outcomes.violated.counts())
        if self._warns:
            broken.update(results.warning_counts())

    def to_dict(self) -> dict[str, dict[str, int]]:
        outcomes, broken = Counter[str](), Counter[str]()
        for own_outcomes, own_broken in self._by_thread.copy().values():
            outcomes.update(dict(own_outcomes))
            broken.update(dict(own_broken))
        reasons = {reason: outcomes[reason] for reason in get_args(Reason)}
        statuses = {status: outcomes[status] for status in ("kept", "repaired")}
        return {
            "status": statuses | {"rejected": sum(reasons.values())},
            "reasons": reasons,
            "rules": {name: broken[name] for name in self._rules},
            "warnings": {name: broken[name] for name in self._warnings},
        }
