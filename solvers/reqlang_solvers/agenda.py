"""One deadline for many questions, of which none may take all the time."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from reqlang_solvers.solver import Budget

T = TypeVar("T")


class Agenda(Budget):
    """A budget whose clock runs from the moment that it is made."""

    def __init__(self, seconds: float | None) -> None:
        super().__init__(seconds)
        self._end = math.inf if seconds is None else time.monotonic() + seconds
        self._together = False
        self._abandoned = False
        self._interrupt: Callable[[], object] | None = None  # Of the call under way.
        self._lock = threading.Lock()

    def left(self) -> float | None:
        if self._abandoned:
            return 0.0
        return None if self._end == math.inf else self._end - time.monotonic()

    @property
    def spent(self) -> bool:
        left = self.left()
        return left is not None and left <= 0

    @contextmanager
    def share(self, fraction: float, most: float = math.inf) -> Iterator[None]:
        """The block may take this much of the time that is left, up to `most` seconds."""
        end, now = self._end, time.monotonic()
        self._end = min(end, now + (end - now) * fraction, now + most)
        try:
            yield
        finally:
            self._end = end

    def together(self, work: Callable[[], T]) -> T:
        """Run work that makes many calls in one thread, since a thread costs more than a call."""
        self._together = True
        try:
            return _Watch(self).call(work, self._abandon)
        finally:
            self._together = False

    def call(self, work: Callable[[], T], interrupt: Callable[[], object]) -> T:
        if not self._together:
            return super().call(work, interrupt)
        self.check()
        self.calls += 1
        self._interrupt = interrupt
        try:
            return work()
        finally:
            with self._lock:  # So that a late interrupt never meets the next call.
                self._interrupt = None

    def stop_if_spent(self) -> None:
        with self._lock:
            if self._interrupt is not None and self.spent:
                self._interrupt()

    def _abandon(self) -> None:
        self._abandoned = True
        self.stop_if_spent()


class _Watch(Budget):
    """Waits for an agenda's thread. It ends a call that is overdue, and lets the work go on."""

    def __init__(self, agenda: Agenda) -> None:
        super().__init__()
        self._agenda = agenda

    def check(self) -> None:
        self._agenda.stop_if_spent()
