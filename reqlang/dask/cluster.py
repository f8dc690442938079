"""An ordered `map` that runs on a Dask cluster."""

from __future__ import annotations

import contextlib
import itertools
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

import distributed

from reqlang.errors import DataError, ReqlangError
from reqlang.io.workers import pickled, unpickle_once
from reqlang.wording import escaped, quoted

_TASKS_FOR_A_THREAD = 2  # One runs while the other's result travels.
_POLL_SECONDS = 1.0


@contextlib.contextmanager
def cluster_mapper(
    address: str, *, timeout: float = 5.0, patience: float = 60.0
) -> Iterator[Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]]:
    """Connect to a Dask cluster, and give a function like `map` that runs on it.

    Parameters
    ----------
    address : str
        The scheduler's address, as `tcp://HOST:PORT`.
    timeout : float, default 5
        Seconds allowed for connecting.
    patience : float, default 60
        Seconds for which the cluster may have no worker at all.

    Yields
    ------
    callable
        It takes a function and items, and gives the results in order. The function is sent to
        each worker once, and at most two items for each worker thread are in flight.

    Raises
    ------
    DataError
        If `address` is not an address, or no scheduler answers there.
    ReqlangError
        While mapping, if the scheduler is lost, no worker comes, or an item keeps killing workers.

    Examples
    --------
    >>> from distributed import LocalCluster
    >>> from reqlang.dask import cluster_mapper
    >>> with LocalCluster(n_workers=1, host="127.0.0.1", dashboard_address=None) as cluster:
    ...     with cluster_mapper(cluster.scheduler_address) as mapper:
    ...         list(mapper(abs, [-1, 2, -3]))
    [1, 2, 3]
    """
    with contextlib.ExitStack() as stack:
        client = stack.enter_context(_connect(address, timeout))
        cluster = _Cluster(client, f"the Dask scheduler at {escaped(address)}", patience)
        yield lambda work, items: stack.enter_context(contextlib.closing(cluster.map(work, items)))


class _Client(distributed.Client):
    """Closes itself if it cannot connect.

    Left to the garbage collector, it could be closed while another client starts, and deadlock.
    """

    def start(self, **options: Any) -> None:
        try:
            super().start(**options)  # type: ignore[no-untyped-call]
        except Exception:
            self.close()  # type: ignore[no-untyped-call]
            raise


def _connect(address: str, timeout: float) -> distributed.Client:
    if not isinstance(address, str) or not address.strip():  # Dask would pick a cluster itself.
        raise DataError("expected a Dask scheduler's address, as tcp://HOST:PORT")
    try:
        return _Client(address, timeout=timeout, set_as_default=False)  # type: ignore[no-untyped-call]
    except OSError:
        raise DataError(
            f"no Dask scheduler answered at {escaped(address)} within {timeout:g} seconds; "
            "check the address, and that the scheduler is running"
        ) from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise DataError(
            f"{quoted(address)} cannot be used as a Dask scheduler's address: {escaped(str(error))}"
        ) from None


class _WorkPlugin(distributed.WorkerPlugin):
    """The scheduler hands a plugin to each worker once, also to one that replaces a lost one."""

    def __init__(self, work: bytes) -> None:
        self.work = work


def _run(name: str, item: object) -> object:
    plugin: Any = distributed.get_worker().plugins[name]
    return unpickle_once(plugin.work)(item)


@dataclass(frozen=True)
class _Cluster:
    client: distributed.Client
    title: str
    patience: float

    def map(self, work: Callable[[Any], Any], items: Iterable[Any]) -> Generator[Any, None, None]:
        """Each item gives one result, however many times a lost worker's task was run."""
        name, waiting = f"reqlang-{uuid.uuid4().hex}", iter(items)
        running: deque[distributed.Future[Any]] = deque()
        self._install(_WorkPlugin(pickled(work)), name)
        try:
            while True:
                free = _TASKS_FOR_A_THREAD * max(self._threads(), 1) - len(running)
                for item in itertools.islice(waiting, max(free, 0)):
                    key = f"reqlang-{uuid.uuid4().hex}"
                    running.append(self.client.submit(_run, name, item, key=key))
                if not running:
                    return
                yield self._result(running.popleft())
        finally:
            with contextlib.suppress(Exception):  # A lost scheduler must not hide the first error.
                if self.client.status == "running":
                    self.client.cancel(list(running))
                    self.client.unregister_worker_plugin(name)

    def _install(self, plugin: _WorkPlugin, name: str) -> None:
        try:
            with self._connected():
                self.client.register_plugin(plugin, name=name)
        except ImportError as error:
            raise ReqlangError(
                f"{self.title} and its workers each need reqlang installed: {escaped(str(error))}"
            ) from None

    def _threads(self) -> int:
        with self._connected():
            return sum(self.client.nthreads().values())

    def _result(self, future: distributed.Future[Any]) -> Any:
        last_worker_seen = time.monotonic()
        while not self._finishes(future):
            if self._threads():
                last_worker_seen = time.monotonic()
            elif time.monotonic() - last_worker_seen > self.patience:
                raise ReqlangError(f"{self.title} has had no worker for {self.patience:g} seconds")
        try:
            return future.result()
        except distributed.KilledWorker:
            raise ReqlangError(
                f"each worker of {self.title} died on the same piece of the data; "
                "see their logs, and whether they have enough memory"
            ) from None
        except CancelledError:
            raise self._lost() from None

    def _finishes(self, future: distributed.Future[Any]) -> bool:
        with self._connected(), contextlib.suppress(TimeoutError):
            future.exception(timeout=_POLL_SECONDS)  # Waits, and fetches no result.
        return bool(future.done())

    @contextlib.contextmanager
    def _connected(self) -> Iterator[None]:
        if self.client.status != "running":
            raise self._lost()
        try:
            yield
        except (OSError, CancelledError):
            raise self._lost() from None

    def _lost(self) -> ReqlangError:
        return ReqlangError(f"the connection to {self.title} was lost")
