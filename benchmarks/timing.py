"""Time reqlang against a peer in one run, and print the ratios as a Markdown table."""

from __future__ import annotations

import gc
import math
import os
import platform
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from reqlang import Rejected

Work = Callable[[], object]


@dataclass(frozen=True)
class Race:
    """The same job, done by reqlang and by each form of a peer. The fastest form counts."""

    name: str
    ours: Work
    peers: Mapping[str, Work]
    at_most: float | None = None  # The target is this many times the peer's time,
    as_fast: float | None = None  # or else this many times as fast. Some races have neither.
    calls: int = 1  # How many calls one run makes. Times are shown for one.
    peer_calls: int | None = None  # The same for the peer, if it is timed on a sample.
    # Asserts that two answers, ours and a peer's, agree.
    compare: Callable[[object, object], None] = np.testing.assert_equal


def best_times(works: Iterable[Work], repeats: int) -> list[float]:
    """Each work's best time. They take turns, so that a busy moment harms all alike."""
    best = dict.fromkeys(works, math.inf)
    for _ in range(repeats):
        for work in best:
            gc.collect()
            start = time.perf_counter()
            work()
            best[work] = min(best[work], time.perf_counter() - start)
    return list(best.values())


def fastest(forms: Mapping[str, Work], repeats: int = 2) -> str:
    """The name of the quickest form, where there are too many to race in full."""
    return min(zip(best_times(forms.values(), repeats), forms, strict=True))[1]


def run(races: Iterable[Race], repeats: int, *, every_form: bool = False) -> bool:
    """Print a row for each race, and return whether all met their targets."""
    print(f"Best of {repeats}; Python {platform.python_version()}, {os.cpu_count()} cores.\n")
    print("| Work | reqlang | Peer | Peer's time | Ratio | Target | |")
    print("| --- | ---: | --- | ---: | --- | --- | --- |")
    all_met = True
    for race in races:
        try:
            answer = race.ours()  # These first runs also warm the caches.
        except Rejected as rejection:
            print(f"| {race.name} | {rejection.result.reason} | | | | | missed |", flush=True)
            all_met = False
            continue
        for peer in race.peers.values():
            race.compare(answer, peer())
        ours, *theirs = best_times([race.ours, *race.peers.values()], repeats)
        ranking = sorted(zip(theirs, race.peers, strict=True))
        for seconds, form in ranking if every_form else ranking[:1]:
            our_call, their_call = ours / race.calls, seconds / (race.peer_calls or race.calls)
            ratio, target, met = _verdict(race, our_call / their_call)
            cells = [race.name, _duration(our_call), form, _duration(their_call), ratio, target]
            verdict = target and ("met" if met else "missed")
            print(f"| {' | '.join(cells)} | {verdict} |", flush=True)
            all_met &= met
    return all_met


def _verdict(race: Race, ratio: float) -> tuple[str, str, bool]:
    if race.as_fast is not None:
        return f"{1 / ratio:.1f}× as fast", f"at least {race.as_fast:g}", 1 / ratio >= race.as_fast
    if race.at_most is None:
        return f"{1 / ratio:.2f}× as fast", "", True
    return f"{ratio:.2f}× the time", f"at most {race.at_most:g}", ratio <= race.at_most


def _duration(seconds: float) -> str:
    return f"{seconds * 1e3:,.1f} ms" if seconds >= 1e-3 else f"{seconds * 1e6:.1f} µs"
