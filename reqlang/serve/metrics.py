"""Prometheus metrics. Labels come from the rules or from this code, never from a request."""

from __future__ import annotations

import os
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Histogram, generate_latest
from prometheus_client.multiprocess import MultiProcessCollector

from reqlang.core.results import Check, Reason, Result
from reqlang.verifier import Verifier

SHARED_FOLDER = "PROMETHEUS_MULTIPROC_DIR"  # Where it is set, workers keep their counts in files.
_SECONDS = (0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"reqlang_{name}", meaning, labels, registry=registry)

        self._answers = counter("answers", "Verified answers.", "status", "reason")
        self._failures = counter("rule_failures", "Answers that broke a rule.", "rule")
        self._warnings = counter("warnings", "Verified outputs that raised a warning.", "rule")
        self._checks = counter("checks", "Pairs that were only checked.", "feasible")
        self._queries = counter("oracle_queries", "Pairs (x, y) that were evaluated.")
        self._seconds = Histogram(
            "reqlang_request_seconds",
            "The time to answer a request.",
            ("route", "code"),
            buckets=_SECONDS,
            registry=registry,
        )
        self._seconds.labels("/verify", 200)  # Opens its file, while the folder is surely there.
        for status in ("kept", "repaired"):
            self._answers.labels(status, "")
        for reason in get_args(Reason):
            self._answers.labels("rejected", reason)

    def declare(self, rules: Verifier) -> None:
        """Start each rule's count at 0, so that its first failure shows as a rise."""
        stats = rules.stats()
        for name in stats["rules"]:
            self._failures.labels(name)
        for name in stats["warnings"]:
            self._warnings.labels(name)

    def add_result(self, result: Result) -> None:
        self._answers.labels(result.status, result.reason or "").inc()
        self._queries.inc(result.queries)
        for name in result.violated:
            self._failures.labels(name).inc()
        for name in result.warnings:
            self._warnings.labels(name).inc()

    def add_check(self, check: Check, queries: int) -> None:
        self._checks.labels("true" if check else "false").inc()
        self._queries.inc(queries)

    def add_request(self, route: str, code: int, seconds: float) -> None:
        self._seconds.labels(route, code).observe(seconds)

    def text(self) -> bytes:
        registry = self._registry
        if SHARED_FOLDER in os.environ:
            MultiProcessCollector(registry := CollectorRegistry())  # type: ignore[no-untyped-call]
        return generate_latest(registry)
