"""The harnesses of `make fuzz` still run, and their seeds get past the first refusal."""

from contextlib import suppress
from importlib import import_module
from pathlib import Path

import pytest

from reqlang import ReqlangError

HARNESSES = sorted(path.stem for path in Path(__file__).parent.glob("[!_]*.py"))
HARNESSES.remove("test_seeds")


@pytest.mark.parametrize("name", HARNESSES)
def test_most_seeds_run_to_the_end(name, tmp_path):
    harness = import_module(f"tests.fuzz.{name}")
    seeds, finished = harness.seeds(), 0
    seeds = seeds[:: len(seeds) // 40 + 1]
    for seed in seeds:
        with suppress(ReqlangError):
            harness.run(seed, tmp_path)
            finished += 1
    assert finished > 0.7 * len(seeds)
