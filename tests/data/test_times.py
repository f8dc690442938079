"""Timestamps and durations, from every library and file, and on their way back."""

import json
import pickle
import shlex
from datetime import UTC, date, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import reqlang
from reqlang.data.cells import Strings
from reqlang.data.convert import read_all
from reqlang.data.values import BadValue, reader
from reqlang.language.types import TimestampType
from reqlang.language.zones import zone_named
from tests.support import workbooks

BEFORE_1970 = "1969-12-31T23:59:58.999999"  # What is left of 1,000,000,001 ns before.
NANOSECONDS = np.array([-1_000_000_001, "NaT"], dtype="M8[ns]")


def equal_to(literal, kind="timestamp", zone="Asia/Tokyo"):
    return reqlang.loads(f'zone "{zone}"  input t: {kind}  rule r: t == {literal}')


def forms(arrow):
    """A column with one value and one gap, in each library that has its type."""
    series = [arrow.to_pandas(), arrow.to_pandas(types_mapper=pd.ArrowDtype), pl.Series(arrow)]
    return [arrow, arrow.dictionary_encode(), *series]


@pytest.mark.parametrize(
    ("arrow", "kind", "literal"),
    [
        (pa.array(NANOSECONDS), "timestamp", BEFORE_1970),
        (pa.array(NANOSECONDS, pa.timestamp("ns", "Europe/Paris")), "timestamp", BEFORE_1970 + "Z"),
        (pa.array([1, None], pa.timestamp("s", "UTC")), "timestamp", "1970-01-01T09:00:01"),
        (pa.array([-1, None], pa.timestamp("ms")), "timestamp", "1969-12-31T14:59:59.999Z"),
        (pa.array([date(2024, 2, 29), None]), "timestamp", "2024-02-29T00:00"),
        (pa.array(["2024-02-29 10:00+0530", None]), "timestamp", "2024-02-29T04:30Z"),
        (pa.array([1999, None], pa.duration("ns")), "duration", "seconds(1e-6)"),
        (pa.array([-1999, None], pa.duration("ns")), "duration", "seconds(-2e-6)"),
        (pa.array([5400, None], pa.duration("s")), "duration", "hours(1.5)"),
    ],
)
def test_columns_and_their_values(arrow, kind, literal):
    rules = equal_to(literal, kind)
    for column in [*forms(arrow), list(arrow), list(arrow.to_pandas())]:
        assert rules.check_batch({"t": column}).tolist() == [True, False]
    assert rules.check({"t": arrow[0]})
    assert rules.check({"t": arrow.to_pandas()[0]})
    listed = pa.ListArray.from_arrays([0, 1], arrow)
    nested = reqlang.loads(f'zone "Asia/Tokyo"  input t: seq of {kind}  rule r: t[0] == {literal}')
    assert nested.check_batch({"t": pl.Series(listed)}).all()
    assert nested.check({"t": pl.Series(arrow[:1])})


@pytest.mark.parametrize("unit", ["Y", "M", "D", "h", "10s", "ns"])
def test_numpy_units(unit):
    values = np.array(["2024-01-01", "NaT"], dtype=f"M8[{unit}]")
    rules = equal_to("2024-01-01T00:00")
    assert rules.check_batch({"t": values}).tolist() == [True, False]
    assert rules.check({"t": values[0]})


@pytest.mark.parametrize("kind", ["timestamp", "duration"])
def test_seconds_that_would_wrap_round_as_microseconds(kind):
    values = np.array([2**58], dtype="M8[s]" if kind == "timestamp" else "m8[s]")
    rules = reqlang.loads(f"input t: {kind}")
    assert not rules.check_batch({"t": values}).any()
    assert "years" in rules.check({"t": values[0]}).invalid["t"]


def test_a_date_still_takes_only_midnight_with_no_zone():
    rules = equal_to("2024-01-01", "date")
    naive = pl.Series("t", [datetime(2024, 1, 1), datetime(2024, 1, 1, 9)])
    assert rules.check_batch({"t": naive}).tolist() == [True, False]
    assert not rules.check_batch({"t": naive.dt.replace_time_zone("UTC")}).any()


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_a_column_of_damaged_text_is_read_as_its_values_are(zone):
    rng, kind = np.random.default_rng(0), TimestampType(zone_named(zone))
    for whole in [
        *("2024-02-29T23:59:59", "1900-02-28 00:00", "2024-11-03T01:30:00.123Z"),
        *("1969-12-31 23:59:59.999999999-04:30", "9999-12-31T20:00:00.000001+0100"),
        *("0001-01-01T01:00:00+01", "2024-03-10 01:59:59.5"),
    ]:
        texts = [whole] * 3 + [
            whole[:at] + rng.choice([*"0123456789 -:+TZ.é", ""]) + whole[at + 1 :]
            for at in rng.integers(0, len(whole) + 1, 200)
        ]
        expected = []
        for text in texts:
            try:
                expected.append(reader(kind)(text))
            except BadValue:
                expected.append(None)
        for size in (3, len(texts)):
            (read,) = read_all([(Strings(pl.Series(texts[:size])), kind)])
            assert list(read.column) == expected[:size]


def validate_cells(tmp_path, rules, cells, **options):
    pl.DataFrame({"t": cells, "other": 1}).write_csv(tmp_path / "d.csv")
    return rules.validate(tmp_path / "d.csv", **options)


def test_spellings_in_a_file(tmp_path):
    good = [
        *(
            "2024-05-13T15:04:00",
            " 2024-05-13 15:04 ",
            "2024/5/13 3:04 PM",
            "13.05.2024 15:04:00,0",
        ),
        *("13/05/24 15:04", "May 13, 2024 at 3:04pm", "Mon, 13 May 2024 06:04:00 GMT"),
        *("13/May/2024:08:04:00 +0200", "20240513T060400Z", "2024-05-13 06:04:00 UTC"),
        *("2024-05-13 08:04:00+02", "2024-05-13t06:04:00.0000009z", "13-May-2024 12:04 AM -06:00"),
    ]
    bad = ["2024-05-13 15:04 JST", "2024-05-13 15:04 PM", "15:04", "1715580240", "2024-05-13 15"]
    report = validate_cells(tmp_path, equal_to("2024-05-13T15:04"), [*good, *bad, "NA", None])
    assert report.passed.tolist() == [True] * len(good) + [False] * (len(bad) + 2)


def test_the_order_of_day_and_month(tmp_path):
    rules, doubtful = equal_to("2024-02-01T09:00"), "01/02/2024 9:00"
    with pytest.raises(reqlang.DataError, match="ambiguous"):
        validate_cells(tmp_path, rules, [doubtful])
    assert validate_cells(tmp_path, rules, [doubtful], dates="dmy").ok
    assert validate_cells(tmp_path, rules, [doubtful, "13/02/2024 9:00"]).passed[0]
    assert not validate_cells(tmp_path, rules, [doubtful, "02/13/2024 9:00"]).passed[0]
    slip = validate_cells(tmp_path, rules, ["02/13/2024 9:00"], dates="dmy")
    assert "in the order dmy" in str(slip)


def test_a_file_says_why_a_local_time_is_invalid(tmp_path):
    rules = equal_to("2024-01-01T00:00", zone="Europe/Paris")
    assert "occurs twice" in str(validate_cells(tmp_path, rules, ["27.10.2024 02:30"]))
    assert "does not exist" in str(validate_cells(tmp_path, rules, ["2024-03-31T02:30:00"]))


def test_spellings_of_a_duration(tmp_path):
    length = -timedelta(hours=25, seconds=0.5)
    good = [str(length), str(pd.Timedelta(length)), "-P1DT1H0.5S", "-25:00:00.5", "-PT90000,5S"]
    bad = ["-90000.5", "P", "-P1DT", "25:00", "-P1Y"]
    rules = equal_to("-hours(25) - seconds(0.5)", "duration")
    assert validate_cells(tmp_path, rules, good + bad).passed.tolist() == [True] * 5 + [False] * 5


def test_workbook_parquet_and_json(tmp_path):
    rules = reqlang.loads("""
        zone "Asia/Tokyo"  input a: timestamp  input b: duration
        rule r: a + b == 2024-01-02T12:00
    """)
    cells = '<row><c t="s"><v>0</v></c><c t="s"><v>1</v></c></row>' + "".join(
        f'<row><c s="1"><v>{day}</v></c><c s="2"><v>{length}</v></c></row>'
        for day, length in [(45292.75, 0.75), (45292, 1.5)]
    )
    workbooks.pack(tmp_path / "d.xlsx", workbooks.parts(cells))
    moment = datetime(2024, 1, 1, 8, 30, tzinfo=timezone(timedelta(hours=5.5)))
    pd.DataFrame({"a": [moment], "b": [timedelta(1)]}).to_parquet(tmp_path / "d.parquet")
    (tmp_path / "d.json").write_text(json.dumps([{"a": moment.isoformat(), "b": "P1D"}]))
    for name in ("d.xlsx", "d.parquet", "d.json"):
        assert rules.validate(tmp_path / name).ok, name


@pytest.mark.parametrize(
    ("kind", "key", "cell"),
    [("timestamp", "2024-05-13T15:00", "13/5/2024 15:00"), ("date", "2024-05-13", "13/5/2024")],
)
def test_a_key_of_a_table(tmp_path, kind, key, cell):
    rules = reqlang.loads(
        f'zone "Asia/Tokyo"  table slots {{at: {kind}}}  input t: row of slots  rule r: t == {key}',
        tables={"slots": [{"at": "2020-01-01"}, {"at": key}]},
    )
    assert rules.check({"t": key})
    assert validate_cells(tmp_path, rules, [cell, key, "2020-01-01"]).passed.tolist() == [1, 1, 0]


def test_a_repair_keeps_times_and_they_read_back():
    rules = reqlang.loads("""
        zone "America/New_York"
        output y: {at: timestamp, took: duration, late: bool}
        rule r f"It ends at {y.at + y.took}, after {y.took}": y.late iff hour(y.at + y.took) >= 17
    """)
    rules = pickle.loads(pickle.dumps(rules))
    result = rules.verify({}, {"at": "2024-05-13T15:30:00", "took": "PT90M", "late": False})
    assert (
        result.failures[0].message
        == "It ends at 2024-05-13T17:00:00-04:00, after hours(1) + minutes(30)"
    )
    assert result.y["late"] is True
    assert rules.check({}, json.loads(json.dumps(result.to_dict()["y"])))
    assert rules.json_schema()["properties"]["at"] == {"type": "string", "format": "date-time"}

    flat = reqlang.loads('zone "Asia/Tokyo"  output at: timestamp  output took: duration')
    y = {"at": "2024-01-01T09:00", "took": "-1:00:00.25"}
    result = flat.verify({}, y)
    assert result.y == {"at": datetime(2024, 1, 1, tzinfo=UTC), "took": -timedelta(seconds=3600.25)}
    assert result.to_dict()["y"] == {"at": "2024-01-01T00:00:00+00:00", "took": "-PT1H0M0.25S"}
    batch = flat.verify_batch([{}], [y]).y
    assert {name: column.tolist()[0] for name, column in batch.items()} == result.y


def test_analysis():
    rules = reqlang.loads("""
        input a, b: timestamp  input e: duration  output ok: bool
        rule r: ok iff b - a <= e and hour(a) in 9..16 and weekday(a) <= 5
    """)
    assert rules.prove("ok implies a + e >= b and weekday(a + days(7)) != 7").holds
    proof = rules.prove("ok implies hour(a) != 16")
    pair = dict(word.split("=") for word in shlex.split(str(proof).splitlines()[-1])[3:])
    assert datetime.fromisoformat(pair["a"]).hour == 16
    assert rules.check(pair, True)


def test_a_zone_means_the_same_in_a_frame():
    """Polars' own database has no summer time after 2099."""
    moments = pl.Series([datetime(2200, 7, 1, 12, tzinfo=UTC)])
    moments = moments.dt.convert_time_zone("America/New_York")
    rules = reqlang.loads("""
        zone "America/New_York"
        input t: timestamp  input s: seq of timestamp  input o: {at: timestamp}
        output y: {at: timestamp, ok: bool}
        rule r: y.ok and hour(t) == 8 and s[0] == t and o.at == t and y.at == t
    """)
    frame = pl.DataFrame({"t": moments}).with_columns(s=pl.concat_list("t"), o=pl.struct(at="t"))
    answers = frame.select(y=pl.struct(at="t", ok=False))
    assert rules.verify_batch(frame, answers).ok.all()
    x = {"t": "2200-07-01T08:00", "s": moments, "o": {"at": "2200-07-01T12:00Z"}}
    assert rules.check(x, {"at": x["t"], "ok": True})
    assert rules.check(frame, {"at": x["t"], "ok": True})


def test_diff_needs_one_zone():
    local, same = equal_to("2024-01-01T09:00"), equal_to("2024-01-01T00:00Z")
    assert local.diff(same).equivalent
    with pytest.raises(reqlang.UnsupportedError, match="Asia/Tokyo and UTC"):
        local.diff(equal_to("2024-01-01T00:00Z", zone="UTC"))


@pytest.mark.parametrize(
    ("length", "shown"),
    [
        (135_061.5, "days(1) + hours(13) + minutes(31) + seconds(1.5)"),
        (-5400, "-hours(1) - minutes(30)"),
        (0, "seconds(0)"),
    ],
)
def test_a_duration_is_shown_as_a_rule_would_write_it(length, shown):
    x = {"d": np.timedelta64(int(length * 1000), "ms")}
    assert f"d = {shown}" in str(reqlang.loads("input d: duration  rule r: d > days(9)").check(x))
    assert reqlang.loads(f"input d: duration  rule r: d == {shown}").check(x)
