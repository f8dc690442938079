"""`--scheduler` gives what one process gives, also when a worker is killed."""

import json
import os
import signal
import socket
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner
from distributed import Client, WorkerPlugin

from reqlang.cli import main
from reqlang.io import dataset

RULES = """
input n: int in 0..
output grade: {low, mid, high}
rule top: grade == high implies n > 10
rule lucky: n != 13
"""
COMMANDS = ["verify r.req d.csv --scores s_ -o out.csv", "validate r.req d.csv --failures out.csv"]


@pytest.fixture(autouse=True)
def many_pieces(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # Which is not the workers' folder.
    monkeypatch.setattr(dataset, "BLOCK_SIZE", 8000)
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(2000, 3)), ["s_low", "s_mid", "s_high"], orient="row")
    grades = random.choice(["low", "Mid", "high"], 2000)
    table = table.with_columns(N=random.integers(-1, 30, 2000), grade=grades)
    table.write_csv("d.csv", separator=";", decimal_comma=True)
    Path("r.req").write_text(RULES)


def run(line, status):
    done = CliRunner().invoke(main, line.split())
    assert done.exit_code == status, done.output
    return done


def outcome(line):
    Path("out.csv").unlink(missing_ok=True)
    summary = json.loads(run(f"{line} --json", 1).stdout)
    return summary | {"notes": sorted(summary["notes"])}, Path("out.csv").read_text()


def killer(flag):
    class Killer(WorkerPlugin):
        """The first worker to start a fourth piece dies in it."""

        started = 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing"
            if self.started == 4:
                try:
                    flag.touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    return Killer()


@pytest.mark.parametrize("line", COMMANDS)
def test_a_killed_worker_changes_no_count_and_no_row(line, cluster, tmp_path):
    with Client(cluster, set_as_default=False) as client:
        client.register_plugin(killer(tmp_path / "killed"), name="killer")
        try:
            there = outcome(f"{line} --scheduler {cluster.scheduler_address}")
        finally:
            cluster.wait_for_workers(2, timeout=60)
            client.unregister_worker_plugin("killer")
    assert (tmp_path / "killed").exists()
    assert there == outcome(line)
    assert there[0]["rows"] == 2000
    assert there[0]["notes"]


def test_an_audit_on_the_cluster_equals_the_one_here(cluster):
    line = f"{COMMANDS[0]} --truth grade"
    there = outcome(f"{line} --scheduler {cluster.scheduler_address}")
    assert there == outcome(line)
    assert there[0]["audit"]["rows"] == 2000
    assert there[0]["audit"]["fixed"]


def test_a_fault_on_a_worker_reads_as_it_does_here(cluster):
    with open("d.csv", "a") as file:
        file.write("1;x;1;1;low\n")
    here = run(COMMANDS[0], 2).stderr
    assert "d.csv, line 2002, column `s_mid`" in here
    assert here in run(f"{COMMANDS[0]} --scheduler {cluster.scheduler_address}", 2).stderr
    assert not Path("out.csv").exists()


def test_an_absent_scheduler_is_named():
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
    done = run(f"{COMMANDS[0]} --scheduler {address}", 2)
    assert f"error: no Dask scheduler answered at {address}" in done.stderr


def test_rules_about_the_data_set_give_what_one_process_gives(cluster):
    Path("r.req").write_text(f"""{RULES}
        input s_low: real
        dataset rule key: unique(n, round(s_low, 1))
        dataset rule common: count(r.grade == grade for r in rows where r.n is not missing) > 650
        dataset rule centred: abs(mean(r.s_low for r in rows)) < 0.001""")
    there = outcome(f"{COMMANDS[1]} --scheduler {cluster.scheduler_address}")
    assert there == outcome(COMMANDS[1])
    assert all(
        0 < there[0]["rules"][name]["failed"] < 2000 for name in ("key", "common", "centred")
    )
