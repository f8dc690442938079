"""Ways to run work on the pieces of a data set, in threads or in other processes."""

from __future__ import annotations

import pickle
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeAlias, TypeVar

T = TypeVar("T")
# A function like `map`, whose results come in order.
Mapper: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_READERS = 2  # Threads that read the next pieces while this one is used.
_MANY_CELLS = 2**22  # A piece of short rows holds so many, and then one at a time is enough.

_unpickling = threading.Lock()
_unpickled = lru_cache(maxsize=8)(pickle.loads)


class Processed(NamedTuple, Generic[T]):
    """The result of the work on one piece."""

    result: T
    notes: list[str]
    size: int  # Bytes of the data set.
    cells: int  # About how many the result may hold on to.


def read_ahead(work: Callable[[Any], Processed[T]], items: Iterable[Any]) -> Iterator[Processed[T]]:
    """A `Mapper` whose threads work on the next pieces while the caller uses a result."""
    pending: deque[Future[Processed[T]]] = deque()
    ahead = 0
    with ThreadPoolExecutor(_READERS, "reqlang-reader") as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            while len(pending) > ahead:
                ahead = 0 if pending[0].result().cells > _MANY_CELLS else _READERS
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def pickled(thing: object) -> bytes:
    """The bytes for `unpickle_once`. It needs cloudpickle, which comes with Dask."""
    import cloudpickle

    data: bytes = cloudpickle.dumps(thing)
    return data


def unpickle_once(data: bytes) -> Any:
    """Unpickle with a cache, so that a worker compiles the rules once for all its tasks."""
    with _unpickling:  # A worker's threads all start at once.
        return _unpickled(data)
