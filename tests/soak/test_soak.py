"""The soak counts only what passed, and names a command that repeats each failure."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.soak.totals import Totals

SEEDED = """
import os
import pytest
from tests.support.generator.files import seeds
from tests.support.tally import compared

@pytest.mark.parametrize("seed", seeds(1))
def test_seeded(seed):
    compared("twice", f"rules {seed}", [{"a": {0, 8}}, {"a": {8, 0}}, {"a": 1}])
    compared("whole", f"rules {seed}")
    if seed == 501:
        FAULT

def test_unseeded():
    assert False
"""


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parents[2]), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def test_counts_leave_out_repeats_and_failures():
    entries = [
        {"test": "a::one", "outcome": "started"},
        {"test": "a::one", "outcome": "passed", "seconds": 1, "notes": [("k", "r", ["x", "x"])]},
        {"test": "a::two", "outcome": "passed", "seconds": 1, "notes": [("j", "r", ["x", "z"])]},
        {"test": "b::bad", "outcome": "failed", "seconds": 1, "notes": [("k", "s", ["w"])]},
        {"test": "b::hung", "outcome": "started"},
    ]
    totals = Totals()
    assert totals.add(entries) == ["b::bad", "b::hung"]
    assert re.findall(r"(?m)^(\w+) +(\d+) +(\d+) +(\d+)$", str(totals)) == [
        ("j", "2", "2", "1"),
        ("k", "2", "1", "1"),
        ("All", "4", "2", "1"),
    ]


@pytest.mark.parametrize(
    ("fault", "status"), [("pass", 0), ("assert False", 1), ("os._exit(9)", 1)]
)
def test_a_failure_or_a_crash_comes_with_its_command(fault, status):
    Path("test_it.py").write_text(SEEDED.replace("FAULT", fault))
    # The time is up at once, so one test runs.
    words = ["-m", "tests.soak", "--seed=501", "--minutes=1e-9", "test_it.py"]
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    if status:
        again = subprocess.run(done.stdout.splitlines()[-1], shell=True, capture_output=True)
        assert again.returncode == (1 if "assert" in fault else 9)
    else:
        assert re.search(r"(?m)^All +4 +2 +1$", done.stdout)
