"""A time zone's offsets from UTC, for one instant, for an array and for a solver.

Times are microseconds since 1970. Every offset comes from `zoneinfo`, and none from the database
of a frame's library, which may be of another year.
"""

from __future__ import annotations

import datetime
import zoneinfo
from bisect import bisect_left
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

SECOND = 10**6
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR
MICROSECOND = datetime.timedelta(microseconds=1)
UNIX_EPOCH = datetime.datetime(1970, 1, 1)

# No clock changed before 1800. From 2100 on every zone follows a yearly rule, and the calendar
# repeats itself after 400 years. So the years from 1800 to 2500 tell every offset.
EARLIEST = (datetime.datetime(1800, 1, 1) - UNIX_EPOCH) // MICROSECOND
REGULAR = (datetime.datetime(2100, 1, 1) - UNIX_EPOCH) // MICROSECOND
CYCLE = 146_097 * DAY
_STRETCH = 1024 * DAY  # Clock changes are looked for in so much time at once.


@cache
def zone_names() -> frozenset[str]:
    """`localtime` would give a file another meaning on each machine."""
    return frozenset(zoneinfo.available_timezones() - {"localtime"})


@cache
def zone_named(name: str) -> Zone:
    """Only a listed name is opened, so none leads to another file. Raises `KeyError`."""
    if name != "UTC" and name not in zone_names():
        raise KeyError(name)
    return Zone(name)


class Zone:
    def __init__(self, name: str) -> None:
        self.name = name
        self.is_utc = name == "UTC"
        self._info = datetime.UTC if self.is_utc else zoneinfo.ZoneInfo(name)
        self._stretches: dict[int, list[tuple[int, int]]] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return zone_named, (self.name,)

    def offset(self, instant: int) -> int:
        """What the zone's clocks are ahead of UTC."""
        if instant >= REGULAR + CYCLE:
            instant = REGULAR + (instant - REGULAR) % CYCLE
        moment = UNIX_EPOCH.replace(tzinfo=self._info) + max(instant, EARLIEST) * MICROSECOND
        ahead = self._info.fromutc(moment).utcoffset()
        assert ahead is not None
        return ahead // MICROSECOND

    def offsets(self, instants: NDArray[np.int64]) -> NDArray[np.int64]:
        """`offset` for an array that is not empty. It may give one value for all."""
        if instants.max() >= REGULAR + CYCLE:
            instants = np.where(
                instants < REGULAR, instants, REGULAR + (instants - REGULAR) % CYCLE
            )
        low, high = int(instants.min()), int(instants.max())
        changes = self.changes(low, high)
        offsets = np.array([self.offset(low), *(offset for _, offset in changes)])
        if not changes:
            return offsets
        return offsets.take(np.searchsorted([at for at, _ in changes], instants, side="right"))

    def instants(self, local: int) -> list[int]:
        """When the clocks show this time: once, never, or twice."""
        near = {self.offset(local - DAY), self.offset(local + DAY)}
        return sorted(local - each for each in near if self.offset(local - each) == each)

    def only_instants(
        self, local: NDArray[np.int64]
    ) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
        """`instants` for an array that is not empty, and where there is just one."""
        early, late = (local - self.offsets(local + step) for step in (-DAY, DAY))
        once = early == late
        if len(rows := np.flatnonzero(~once)):
            first, second = (
                each + self.offsets(each) == local[rows] for each in (early[rows], late[rows])
            )
            once[rows] = first != second
            early[rows[second]] = late[rows[second]]
        return early, once

    def changes(self, low: int, high: int) -> list[tuple[int, int]]:
        """Each instant after `low` and up to `high` with a new offset, and that offset."""
        stretches = range(max(low, EARLIEST) // _STRETCH, high // _STRETCH + 1)
        return [each for n in stretches for each in self._changes_in(n) if low < each[0] <= high]

    def _changes_in(self, stretch: int) -> list[tuple[int, int]]:
        """`zoneinfo` does not list them. No two are within two days of each other."""
        if stretch not in self._stretches:
            found, start = [], stretch * _STRETCH
            before = self.offset(start)
            for end in range(start + 2 * DAY, start + _STRETCH + 1, 2 * DAY):
                if (after := self.offset(end)) != before:
                    seconds = range(end - 2 * DAY, end + 1, SECOND)
                    first = bisect_left(seconds, True, key=lambda t: self.offset(t) == after)
                    found.append((seconds[first], after))
                    before = after
            self._stretches[stretch] = found
        return self._stretches[stretch]
