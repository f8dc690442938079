"""What a service does with a verifier. Each scenario runs in a process of its own.

So a crash or a deadlock fails one test, and the solvers are first imported while threads race.
"""

import platform
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.production.workloads import FULL, PATIENCE

ROOT = Path(__file__).parents[2]
linux = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs Linux and glibc")


def play(module, *scenarios):
    code = f"from tests.production.{module} import *; " + "; ".join(f"{s}()" for s in scenarios)
    command = [sys.executable, "-X", "faulthandler", "-c", code]
    assert subprocess.run(command, cwd=ROOT, timeout=None if FULL else 5 * PATIENCE).returncode == 0


def test_threads_and_spawned_processes_get_the_serial_answers_and_exact_totals():
    play("sharing", "eight_threads", "spawned_processes")


@linux
def test_children_forked_among_busy_threads_get_the_serial_answers():
    play("forking", "among_threads", "during_a_solver_call")


@linux
def test_a_child_waits_neither_for_an_import_nor_for_polars():
    play("forking", "with_everything_imported", "after_polars")


@linux
def test_memory_is_flat():
    play("memory", "ever_different_inputs", "names_in_z3")


def test_no_cached_property_has_a_lock_for_a_fork_to_catch():
    locking = re.compile(r"from functools import .*cached_property|functools\.cached_property")
    files = [f for top in ("reqlang", "grammar", "solvers") for f in (ROOT / top).rglob("*.py")]
    assert [file.name for file in files if locking.search(file.read_text("utf-8"))] == ["lazy.py"]
