"""The budget of a compilation. Work is counted, so the verdict does not depend on the machine."""

from __future__ import annotations

import time
from collections.abc import Callable

# A unit of work is about a microsecond.
_BURST = 1_200_000  # The most credit that can be saved up.
_EARNED = 2_500  # For each choice that is finished, so that a narrow chain never runs out.
_TOTAL = 25_000_000
_CHOICES = 60_000
_EDGES = 20_000_000
_SECONDS = 120  # Of this thread's processor time, in case some work is counted too low.
_PATIENCE = 10  # A patient meter's limits are so many times as high.
_BETWEEN_CHECKS = 2_000


class TooLarge(Exception):
    """No diagram within the budget says this. Its text is the reason."""


class Meter:
    """Counts work and edges, and raises `TooLarge` past their limits."""

    def __init__(self, check: Callable[[], None], patient: bool) -> None:
        self.check = check
        self._scale = _PATIENCE if patient else 1
        self._deadline = time.thread_time() + _SECONDS * self._scale
        self._allowed = _BURST * self._scale
        self._next_check = self._spent = self._edges = self._done = self._choices = 0

    def expect(self, choices: int) -> None:
        self._choices = choices
        if choices > _CHOICES * self._scale:
            raise TooLarge(f"the rules tie {choices:,} choices together")

    def trial(self, work: int) -> Meter:
        """A meter for an attempt that may be thrown away."""
        meter = Meter(self.check, patient=False)
        meter._allowed = work
        return meter

    def spend(self, work: int) -> None:
        self._spent += work
        if self._spent < self._next_check:
            return
        self._next_check = self._spent + _BETWEEN_CHECKS
        self.check()
        foreseen = self._spent * self._choices // max(min(self._done, self._choices), 1)
        too_long = self._spent > _BURST * self._scale and foreseen > _TOTAL * self._scale
        if self._spent > self._allowed or too_long or time.thread_time() > self._deadline:
            raise TooLarge("the rules need too large a decision diagram")

    def finish_choice(self) -> None:
        self._done += 1
        if self._choices:
            earned = self._allowed + _EARNED * self._scale
            self._allowed = min(earned, self._spent + _BURST * self._scale)

    def keep_edges(self, edges: int) -> None:
        self._edges += edges
        if self._edges > _EDGES * self._scale:
            raise TooLarge("the decision diagram needs too many edges")
