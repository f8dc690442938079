"""`cluster_mapper`, on two real worker processes."""

import os
import signal
import subprocess
import sys
import threading
from functools import partial

import pytest
from distributed import Client

import reqlang
from reqlang.dask import cluster_mapper

RULES = "input n: int  output y: {low, high}  rule top: y == high implies n > 10"


def test_results_come_in_order_and_each_worker_compiles_once(cluster, tmp_path):
    rules, log = reqlang.loads(RULES), tmp_path / "log"

    def note():
        with log.open("a") as file:
            print(os.getpid(), file=file)

    class Arrival:
        def __reduce__(self):
            return note, ()

    def work(_arrival, n):
        return os.getpid(), rules.verify({"n": n}, "high").y

    with cluster_mapper(cluster.scheduler_address) as mapper:
        processes, answers = zip(*mapper(partial(work, Arrival()), range(40)), strict=True)
    assert answers == ("low",) * 11 + ("high",) * 29
    assert len(set(processes) - {os.getpid()}) == 2
    assert sorted(map(int, log.read_text().split())) == sorted(set(processes))


def test_few_items_are_taken_ahead_and_nothing_is_left_behind(cluster):
    items = iter(range(1000))
    with cluster_mapper(cluster.scheduler_address) as mapper:
        results = mapper(abs, items)
        assert [next(results), next(results)] == [0, 1]
    assert next(items) <= 2 + 4
    with Client(cluster, set_as_default=False) as client:
        plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not [name for names in plugins.values() for name in names if "reqlang" in name]


def test_an_error_comes_back_as_itself(cluster):
    with pytest.raises(reqlang.RuleError) as here:
        reqlang.loads("\nrule r: nothing")
    with (
        cluster_mapper(cluster.scheduler_address) as mapper,
        pytest.raises(reqlang.RuleError) as there,
    ):
        list(mapper(reqlang.loads, [RULES, "\nrule r: nothing", "rule"]))
    assert (str(there.value), there.value.line) == (str(here.value), 2)


def test_the_work_of_a_killed_worker_is_done_again(cluster, tmp_path):
    def work(n):
        if n == 7 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return n * n

    with cluster_mapper(cluster.scheduler_address) as mapper:
        assert list(mapper(work, range(20))) == [n * n for n in range(20)]
    assert (tmp_path / "killed").exists()


@pytest.mark.parametrize("address", ["", " ", "tcp://127.0.0.1:port", "pigeon://127.0.0.1"])
def test_what_is_no_address_is_refused(address):
    before = set(threading.enumerate())
    with pytest.raises(reqlang.DataError, match="scheduler's address"):
        cluster_mapper(address, timeout=0.5).__enter__()
    assert "IO loop" not in [thread.name for thread in set(threading.enumerate()) - before]


def test_a_cluster_without_workers_is_not_awaited_for_ever(cluster_without_workers):
    with (
        cluster_mapper(cluster_without_workers.scheduler_address, patience=0.1) as mapper,
        pytest.raises(reqlang.ReqlangError, match="has had no worker"),
    ):
        list(mapper(abs, [1]))


def test_a_lost_scheduler_is_named(cluster_without_workers):
    def items():
        yield 1
        cluster_without_workers.close()
        yield 2

    with (
        cluster_mapper(cluster_without_workers.scheduler_address, timeout=1) as mapper,
        pytest.raises(reqlang.ReqlangError, match=r"connection to .* was lost"),
    ):
        list(mapper(abs, items()))


def test_without_the_extra_the_error_names_the_command():
    script = (
        "import sys, reqlang; sys.modules['distributed'] = None\n"
        "try: import reqlang.dask\n"
        "except reqlang.ReqlangError as error: print(error)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert 'pip install "reqlang[dask]"' in done.stdout
