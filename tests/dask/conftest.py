import dask
import pytest
from distributed import LocalCluster


def start_cluster(workers):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        processes=True,
        host="127.0.0.1",
        scheduler_port=0,
        dashboard_address=None,
        memory_limit=0,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="session")
def two_processes():
    # By default a worker is given up if it is away 15 seconds after any of its deaths.
    patience = {"distributed.deploy.lost-worker-timeout": "1h"}
    with dask.config.set(patience), start_cluster(2) as cluster:
        yield cluster


@pytest.fixture
def cluster(two_processes):
    two_processes.wait_for_workers(2, timeout=60)  # A killed one is replaced.
    return two_processes


@pytest.fixture
def cluster_without_workers():
    with start_cluster(0) as cluster:
        yield cluster
