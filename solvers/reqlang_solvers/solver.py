"""What every solver offers, and the clock and Ctrl-C handling that they share."""

from __future__ import annotations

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
