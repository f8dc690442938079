"""One row, columns and the solvers agree with Python's own calendar and time zones."""

from contextlib import suppress
from datetime import UTC, date, datetime, timedelta
from random import Random
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest

import reqlang
from reqlang.language.zones import DAY, REGULAR, zone_named, zone_names
from tests.support.generator import times
from tests.support.generator.files import seeds
from tests.support.tally import compared

COUNTS = range(-3, 4)


@pytest.mark.parametrize("seed", seeds(21))
def test_random_rules(seed):
    rng = Random(seed)
    maker = times.Times(rng, list(times.CHANGES)[seed % len(times.CHANGES)])
    text, meaning = maker.make("int", rng.randint(1, 4))
    rows = []
    for x in (maker.row() for _ in range(30)):
        with suppress(OverflowError, ValueError):
            rows.append((x, {n: meaning(x | {"n": n}) for n in COUNTS}))
    source = f"""
        zone "{maker.zone}"  {times.INPUTS}  input wanted: int
        output n: int in -3..3  rule r: {text} == wanted
    """
    rules = reqlang.loads(source)
    cases = [(x | {"wanted": values[rng.choice(COUNTS)] + rng.choice([0, 0, 1])}, values)
             for x, values in rows]  # fmt: skip
    X, Y = [x for x, _ in cases], [rng.choice(COUNTS) for _ in cases]
    expected = [values[n] == x["wanted"] for (x, values), n in zip(cases, Y, strict=True)]
    assert [bool(rules.check(x, n)) for x, n in zip(X, Y, strict=True)] == expected
    assert rules.check_batch(pl.DataFrame(X), Y).tolist() == expected
    compared("times and zones", source, X)

    # So wide a number is a term to the solver, and no list of cases.
    wide = reqlang.loads(source.replace("-3..3", "-3..300") + "rule few: n <= 3", engine="z3")
    for x, values in cases[:2]:
        least = min((n for n in COUNTS if values[n] == x["wanted"]), default=None)
        assert wide.verify(x, 300, strategy="minimum", on_reject="mark").y == least


@pytest.mark.parametrize("zone", times.CHANGES)
def test_local_times_round_clock_changes(zone):
    info = ZoneInfo(zone)
    clocks = {
        (moment.astimezone(info).replace(tzinfo=None) + timedelta(minutes=shift))
        for moment in times.moments(zone, times.CALENDAR[:1])
        for shift in (-30, 0, 30)
    }
    rows, faults = [], []
    for clock in sorted(clocks):
        first, second = (clock.replace(tzinfo=info, fold=fold).astimezone(UTC) for fold in (0, 1))
        rows.append({"local": clock, "utc": first})
        faults.append("twice" if first < second else "does not exist" if first > second else None)
    rules = reqlang.loads(f'zone "{zone}"  input local, utc: timestamp  rule same: local == utc')
    for row, fault in zip(rows, faults, strict=True):
        assert fault in rules.check(row).invalid["local"] if fault else rules.check(row)
    assert any(faults) == (zone != "UTC")
    frame = pl.DataFrame(rows)
    for data in (frame, frame.with_columns(pl.all().dt.to_string("iso"))):
        assert rules.validate(data).passed.tolist() == [fault is None for fault in faults]


@pytest.mark.parametrize("seed", seeds(2))
def test_an_array_has_the_offsets_of_zoneinfo(seed):
    rng = np.random.default_rng(seed)
    name = str(rng.choice(sorted(zone_names())))
    zone, info = zone_named(name), ZoneInfo(name)
    changes = [at + step for at, _ in zone.changes(-REGULAR, REGULAR) for step in (-1, 0)]
    instants = np.array([*changes, *rng.integers(-719_000 * DAY, 2_932_000 * DAY, 1000)])
    moments = [each.replace(tzinfo=UTC) for each in instants.view("M8[us]").tolist()]
    expected = [each.astimezone(info).utcoffset() // times.MICROSECOND for each in moments]
    assert (zone.offsets(instants) == expected).all()


def test_the_calendar_in_columns():
    years = [1, 2, 1899, 1900, 2000, 2023, 2024, 2100, 9998]
    days = [date(year, 1, 1) + timedelta(n) for year in years for n in range(366)]
    counts = np.random.default_rng(0).integers(0, 12, len(days))
    day = pl.col("d").dt
    frame = pl.DataFrame({"d": days, "n": counts}).with_columns(
        y=day.year(), m=day.month(), dd=day.day(), w=day.weekday(),
        later=day.offset_by(pl.format("{}mo", "n")),
    )  # fmt: skip
    rules = reqlang.loads("""
        input d, later: date  input n, y, m, dd, w: int
        rule parts: year(d) == y and month(d) == m and day(d) == dd and weekday(d) == w
        rule months: add_months(d, n) == later
        rule age: years_between(d, add_months(d, 12 * n)) == n
        rule younger: years_between(d, add_months(d, 12 * n) - 1) == n - 1
    """)
    assert rules.validate(frame).passed.all()


@pytest.mark.parametrize("zone", ["America/New_York", "Australia/Lord_Howe"])
def test_a_solver_finds_the_next_opening_across_a_clock_change(zone):
    rules = reqlang.loads(f"""
        zone "{zone}"  input t: timestamp  output wait: int in 0..5000
        rule opens: hour(t + minutes(wait)) == 9 and minute(t + minutes(wait)) == 10
    """, engine="z3")  # fmt: skip
    for change in times.CHANGES[zone]:
        start = datetime.fromisoformat(change).replace(tzinfo=UTC) - timedelta(hours=1)
        clocks = ((start + timedelta(minutes=n)).astimezone(ZoneInfo(zone)) for n in range(5000))
        wait = next(n for n, clock in enumerate(clocks) if (clock.hour, clock.minute) == (9, 10))
        assert rules.verify({"t": start}, 0).y == wait


@pytest.mark.parametrize("day", ["0001-01-01", "1900-02-28", "2000-02-29", "9998-12-31"])
def test_a_proof_has_the_same_calendar(day):
    rules, day = reqlang.loads(f"input d: date  assume a: d == {day}"), date.fromisoformat(day)
    assert rules.prove(f"""
        year(d) == {day.year} and month(d) == {day.month} and day(d) == {day.day}
        and weekday(d) == {day.isoweekday()} and add_months(d, 12) == {times.add_months(day, 12)}
        and years_between(d, 2024-02-28) == {times.years_between(day, date(2024, 2, 28))}
    """).holds
