"""Runs the random tests on fresh seeds for a chosen time. See docs/testing.md."""

import itertools
import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click
import pytest

from tests.soak.totals import Totals

TESTS = [
    "tests/properties",
    "tests/core/test_alternatives.py",
    "tests/core/test_failures.py",
    "tests/core/test_rankings.py",
    "tests/core/test_warnings.py",
    "tests/engines/test_milp.py",
    "tests/engines/test_numeric_random.py",
    "tests/engines/test_total.py",
    "tests/engines/test_windows.py",
    "tests/evaluate/test_texts.py",
    "tests/nested/test_input_tables.py",
    "tests/nested/test_random_files.py",
    "tests/validation/test_verdict.py",
]
SEEDS_IN_A_ROUND = 100  # No test takes more.
PATIENCE = 300  # Seconds for one test. It only turns a hang into a failure.
PYTEST = [sys.executable, "-m", "pytest"]
ENDINGS = pytest.ExitCode.OK, pytest.ExitCode.INTERRUPTED  # The second is the time running out.


def settings(seed):
    return {"REQLANG_SOAK": str(seed), "REQLANG_SEEDS": "1", "PYTHONHASHSEED": str(seed)}


def run_round(seed, until, tests):
    """Pytest's exit status and the log. A process for each round keeps the caches small."""
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.jsonl")
        log.touch()
        options = ["-qq", "--tb=short", "-p", "no:cacheprovider", "-p", "tests.soak.plugin"]
        options += [f"--soak-log={log}", f"--soak-until={until}"]
        options += [f"-ofaulthandler_timeout={PATIENCE}", "-ofaulthandler_exit_on_timeout=true"]
        done = subprocess.run([*PYTEST, *options, *tests], env=os.environ | settings(seed))
        return done.returncode, [json.loads(line) for line in log.read_text().splitlines()]


def command(seed, tests):
    return shlex.join([*map("=".join, settings(seed).items()), *PYTEST, *tests])


@click.command()
@click.option("--minutes", type=click.FloatRange(0, min_open=True), default=10)
@click.option("--seed", type=click.IntRange(0, 2**31), default=lambda: random.randrange(10**9))
@click.argument("tests", nargs=-1)
def main(minutes, seed, tests):
    """Run the seeded tests among TESTS, or all the random rule-file tests."""
    until, tests = time.time() + 60 * minutes, tests or TESTS
    totals, failures = Totals(), []
    for first in itertools.count(seed, SEEDS_IN_A_ROUND):
        print(f"Seeds from {first}", flush=True)
        status, entries = run_round(first, until, tests)
        unpassed = totals.add(entries)
        failures += [command(first, [test]) for test in unpassed]
        if not entries or not (unpassed or status in ENDINGS):
            failures.append(command(first, tests))  # Pytest itself failed, or found no test.
            break
        print(f"\n{len(totals.whole.cases):,} distinct cases, {len(failures)} failures so far")
        if time.time() > until:
            break
    print(f"\n{totals}\n\nSeeds {seed} to {first + SEEDS_IN_A_ROUND - 1}.", end=" ")
    print(f"{totals.passed:,} tests passed or were skipped, {len(failures)} failed.")
    if failures:
        print("To reproduce:", *failures, sep="\n")
        sys.exit(1)


if __name__ == "__main__":
    main()
