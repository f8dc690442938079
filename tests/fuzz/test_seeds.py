"""The harnesses of `make fuzz` still run, and their seeds get past the first refusal."""

from contextlib import suppress

import pytest

from reqlang import ReqlangError
from tests.fuzz import data_files, importers, rule_files, workbooks


@pytest.mark.parametrize("harness", [rule_files, importers, data_files, workbooks])
def test_most_seeds_run_to_the_end(harness, tmp_path):
    seeds, finished = harness.seeds(), 0
    for seed in seeds:
        with suppress(ReqlangError):
            harness.run(seed, tmp_path)
            finished += 1
    assert finished > 0.7 * len(seeds)
