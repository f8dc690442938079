"""Things that travel as bytes, so that a process compiles their rules once for all its tasks."""

from __future__ import annotations

import pickle
import threading
from functools import lru_cache
from typing import Any

_unpacking = threading.Lock()
_unpickled = lru_cache(maxsize=8)(pickle.loads)


def pack(thing: object) -> bytes:
    import cloudpickle

    parcel: bytes = cloudpickle.dumps(thing)
    return parcel


def unpack(parcel: bytes) -> Any:
    with _unpacking:  # A worker's threads all start at once.
        return _unpickled(parcel)
