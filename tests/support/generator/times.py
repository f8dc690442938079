"""Random rules about time, each with its meaning in `datetime`, `zoneinfo` and `dateutil`.

A timestamp is a `datetime` in UTC, and a duration is a `Fraction` of seconds.
"""

import math
import operator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from fractions import Fraction
from random import Random
from zoneinfo import ZoneInfo

from dateutil.relativedelta import relativedelta

MICROSECOND = timedelta(microseconds=1)
# For each zone, instants at which its clocks change.
CHANGES = {
    "UTC": [],
    "America/New_York": ["2024-03-10T07", "2024-11-03T06", "1883-11-18T17", "9000-03-09T07"],
    "Australia/Lord_Howe": ["2024-04-06T15", "2024-10-05T15:30", "2600-10-04T15:30"],
    "Pacific/Apia": ["2011-12-30T10"],  # It skipped a whole day.
    "America/Sao_Paulo": ["2017-10-15T03", "2018-02-18T02"],  # At midnight.
    "Europe/Dublin": ["2023-10-29T01", "1916-05-21T02:25:21"],
    "Asia/Kathmandu": ["1985-12-31T18:30"],
}
CALENDAR = ["2024-02-29", "2000-03-01", "1900-03-01", "2023-01-31", "1970-01-01", "2025-01-01"]
ENDS = ["0001-01-02", "9999-12-31"]
STEPS = [0, 1, 10**6, 1800 * 10**6, 3600 * 10**6 - 1, 3600 * 10**6, 86_399 * 10**6]
UNITS = {"seconds": 1, "minutes": 60, "hours": 3600, "days": 86_400}
INPUTS = "input a, b: timestamp  input d: date  input e: duration"


def moments(zone, anchors=(*CALENDAR, *ENDS)):
    """Instants round the zone's clock changes, leap days and the calendar's ends."""
    starts = [datetime.fromisoformat(a).replace(tzinfo=UTC) for a in (*CHANGES[zone], *anchors)]
    return [at + sign * step * MICROSECOND for at in starts for step in STEPS for sign in (1, -1)]


def seconds(length):
    return Fraction(length // MICROSECOND, 10**6)


def add_months(day, count):
    return day + relativedelta(months=count)


def years_between(first, second):
    guess = second.year - first.year
    return guess if add_months(first, 12 * guess) <= second else guess - 1


def _later(moment, length):
    return moment + math.floor(length * 10**6) * MICROSECOND


@dataclass
class Times:
    """Makes (text, meaning) pairs. A meaning raises where Python's years run out."""

    rng: Random
    zone: str

    def row(self):
        pool = moments(self.zone)
        at = self.rng.randrange(len(pool))
        near = pool[at - self.rng.randrange(6)]
        length = self.rng.choice([1, -1]) * self.rng.choice(STEPS) * MICROSECOND
        return {"a": pool[at], "b": near, "d": self.rng.choice(pool).date(), "e": length}

    def make(self, kind, depth):
        """An expression of the inputs and of `n`, a small whole number."""
        if depth <= 0:
            return self.rng.choice(self._leaves()[kind])
        template, function, *kinds = self.rng.choice(self._forms()[kind])
        texts, meanings = zip(*(self.make(each, depth - 1) for each in kinds), strict=True)
        return f"({template.format(*texts)})", lambda row: function(*(m(row) for m in meanings))

    def _leaves(self):
        moment = self.rng.choice(moments(self.zone, CALENDAR))
        unit, amount = self.rng.choice(list(UNITS)), self.rng.choice(["1", "0.5", "-2", "1/7"])
        named = {name: (name, operator.itemgetter(name)) for name in "abdn"}
        return {
            "timestamp": [named["a"], named["b"], (moment.isoformat(), lambda _: moment)],
            "date": [named["d"]],
            "int": [named["n"]],
            "duration": [
                ("e", lambda row: seconds(row["e"])),
                (f"{unit}({amount})", lambda _: Fraction(amount) * UNITS[unit]),
                (f"{unit}(n)", lambda row: Fraction(row["n"] * UNITS[unit])),
            ],
        }

    def _forms(self):
        def local(moment):
            return moment.astimezone(ZoneInfo(self.zone))

        t, length = "timestamp", "duration"
        return {
            t: [
                ("{} + {}", _later, t, length),
                ("{1} + {0}", _later, t, length),
                ("{} - {}", lambda a, e: _later(a, -e), t, length),
                ("max({}, {})", max, t, t),
            ],
            length: [
                ("{} - {}", lambda a, b: seconds(a - b), t, t),
                ("{} + {}", operator.add, length, length),
                ("-{}", operator.neg, length),
                ("abs({})", abs, length),
                ("{} * 1.5", lambda e: e * Fraction(3, 2), length),
                ("{} / 3", lambda e: e / 3, length),
                ("{} % hours(1)", lambda e: e % 3600, length),
                ("min({}, {})", min, length, length),
                ("sum(v for v in {{e, {}}}) - e", lambda e: e, length),
            ],
            "date": [
                ("date({})", lambda a: local(a).date(), t),
                ("add_months({}, {} % 50 - 13)", lambda d, n: add_months(d, n % 50 - 13),
                 "date", "int"),
            ],
            "int": [
                *((f"{name}({{}})", lambda a, name=name: getattr(local(a), name), t)
                  for name in ("year", "month", "day", "hour", "minute", "hour")),
                *((f"{name}({{}})", operator.attrgetter(name), "date")
                  for name in ("year", "month", "day")),
                ("weekday({})", lambda a: local(a).isoweekday(), t),
                ("weekday({})", lambda d: d.isoweekday(), "date"),
                ("years_between({}, {})", years_between, "date", "date"),
                ("floor({} / minutes(7))", lambda e: e // 420, length),
            ],
        }  # fmt: skip
