"""What every solver offers, and the time limits and Ctrl-C handling that they share."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Protocol, TypeAlias, TypeVar

from reqlang_solvers.forks import delaying_forks
from reqlang_solvers.formula import Formula
from reqlang_solvers.terms import Term, Variable

T = TypeVar("T")
Model: TypeAlias = dict[Variable, int]  # Of the choices and the whole numbers.


class GaveUp(Exception):
    """The time ran out, or the solver cannot decide the question."""


_one_offs = [0.0]  # Their seconds so far.


def _now() -> float:
    return time.monotonic() - _one_offs[0]


@contextmanager
def one_off() -> Iterator[None]:
    """Leave out of every budget the work that only a first call does."""
    start = _now()
    try:
        yield
    finally:
        _one_offs[0] += max(_now() - start, 0)


class Solver(Protocol):
    """Answers many questions about one list of variables. One thread at a time may use it."""

    def solve(self, *formulas: Formula) -> Model | None:
        """Values for which all the formulas hold, or `None` if there are none."""

    def core(self, formulas: Sequence[Formula]) -> list[Formula] | None:
        """Some of the formulas that cannot all hold, or `None` if they all can."""

    def bounded_below(self, term: Term, formulas: Sequence[Formula]) -> bool:
        """Whether the term has a lower bound where all the formulas hold."""


@dataclass
class Budget:
    """The seconds that some solver calls may take together, and how many have been made."""

    seconds: float | None = None
    calls: int = 0
    firm: bool = False  # No work may take longer, even if it would serve later calls.
    _since: float | None = None
    _stopping: bool = False

    @contextmanager
    def running(self) -> Iterator[None]:
        """Charge for the whole block, and so also for the work between its calls."""
        if self._since is not None:
            yield
            return
        self._since = _now()
        try:
            yield
        finally:
            self.seconds, self._since = self.left(), None

    def left(self) -> float | None:
        if self.seconds is None or self._since is None:
            return self.seconds
        return self.seconds - (_now() - self._since)

    def check(self) -> None:
        """Raise if the work should stop."""
        left = self.left()
        if self._stopping or (left is not None and left <= 0):
            raise GaveUp("the solver ran out of time")

    def call(self, work: Callable[[], T], interrupt: Callable[[], object]) -> T:
        """Make one solver call, which `interrupt` ends on a timeout or on Ctrl-C.

        It runs in another thread, because in the main one both libraries take over SIGINT, and
        Z3's Python layer loses a `KeyboardInterrupt` in its destructors.
        """
        outcome: Future[T] = Future()
        finished = threading.Event()

        def run() -> None:
            if outcome.set_running_or_notify_cancel():
                try:
                    with delaying_forks():
                        result = work()
                    outcome.set_result(result)
                except BaseException as error:
                    outcome.set_exception(error)
                finished.set()

        with self.running():
            self.check()
            self.calls += 1
            try:
                threading.Thread(target=run, name="reqlang solver", daemon=True).start()
                while not finished.wait(0.01):
                    self.check()
            finally:
                # The solver must be idle before anyone touches it, and may miss an early request.
                while not (outcome.cancel() or outcome.done()):
                    with suppress(KeyboardInterrupt):
                        self._stopping = True
                        interrupt()
                        finished.wait(0.005)
                self._stopping = False
        return outcome.result()


class Agenda(Budget):
    """One deadline for many questions, of which none may take all the time.

    Its clock runs from the moment that it is made.
    """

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
