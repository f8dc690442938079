import datetime
import json
import pickle
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import polars as pl
import pytest

import reqlang

RULES = """
input a: int in 0..9
input b: optional int
output y: {no, yes}
assume small: b < 8
rule ordered "b is above a": y == yes implies a < b
rule odd: a % 2 == 1 or a / b > 1
"""


def counts(report):
    return {name: (rule.passed, rule.failed, rule.unknown) for name, rule in report.rules.items()}


def by_hand(row):
    """Each verdict of RULES in plain Python, and the columns whose cell is bad."""
    a = row["a"] if row["a"] in range(10) else None
    y = row["y"] if row["y"] in ("no", "yes") else None
    b = row["b"]

    def either(*sides):
        return True if True in sides else None if None in sides else False

    verdicts = {
        "small": None if b is None else b < 8,
        "ordered": either(y and y == "no", None if None in (a, b) else a < b),
        "odd": None if a is None else either(a % 2 == 1, Fraction(a, b) > 1 if b else None),
    }
    return verdicts, [name for name, value in (("a", a), ("y", y)) if value is None]


def random_rows(count):
    draw = random.Random(count).choice
    a, b, y = [*range(11), None], [*range(10), None], ["no", "yes"] * 5 + ["maybe", None]
    return [{"a": draw(a), "b": draw(b), "y": draw(y)} for _ in range(count)]


def as_columns(rows):
    return {name: [row[name] for row in rows] for name in rows[0]}


@pytest.mark.parametrize("form", [list, as_columns, pl.DataFrame, pd.DataFrame])
def test_the_report_matches_plain_python(form):
    rows = random_rows(400)
    verdicts, bad = zip(*map(by_hand, rows), strict=True)
    rules = reqlang.loads(RULES)

    report = rules.validate(form(rows))

    assert report.rows == rules.queries.oracle == 400
    assert report.invalid == {name: sum(name in cells for cells in bad) for name in "ay"}
    assert report.passed.tolist() == [
        not cells and row["small"] is not False and row["ordered"] is row["odd"] is True
        for row, cells in zip(verdicts, bad, strict=True)
    ]
    assert report.passed.tolist() == [bool(rules.check(row, row["y"])) for row in rows]
    assert list(report.rules) == ["small", "ordered", "odd"]
    for name, rule in report.rules.items():
        column = [row[name] for row in verdicts]
        assert counts(report)[name] == tuple(map(column.count, (True, False, None)))
        for verdict, value in (("failed", False), ("unknown", None)):
            first = [i for i, found in enumerate(column) if found is value][:3]
            assert [found.row for found in rule.examples if found.verdict == verdict] == first


def test_many_blocks_keep_exact_counts_and_few_examples():
    a = np.arange(600_000)
    rules = reqlang.loads("input a: int  rule few: a < 2  rule rare: a % 250000 != 249999")
    report = rules.validate({"a": a})
    assert counts(report) == {"few": (2, 599_998, 0), "rare": (599_998, 2, 0)}
    assert np.array_equal(report.passed, a < 2)
    assert [found.row for found in report.rules["few"].examples] == [2, 3, 4]
    assert [(found.place, found.values) for found in report.rules["rare"].examples] == [
        ("row 249999", {"a": "249999"}),
        ("row 499999", {"a": "499999"}),
    ]
    assert rules.queries.oracle == 600_000


def test_several_files_are_one_data_set(tmp_path):
    frame = pl.DataFrame(random_rows(60))
    frame[:2].write_csv(tmp_path / "a.csv")
    frame[:0].write_csv(tmp_path / "empty.csv")
    frame[2:].write_parquet(tmp_path / "b.parquet")
    rules = reqlang.loads(RULES)

    parts = rules.validate(
        [tmp_path / "a.csv", tmp_path / "empty.csv", str(tmp_path / "b.parquet")]
    )

    whole = rules.validate(frame)
    assert (counts(parts), parts.invalid) == (counts(whole), whole.invalid)
    assert np.array_equal(parts.passed, whole.passed)
    for split, one in [(parts.rules, whole.rules), (parts.bad_cells, whole.bad_cells)]:
        for name, tally in split.items():
            assert [found.row for found in tally.examples] == [e.row for e in one[name].examples]
            for found in tally.examples:
                assert ("a.csv" if found.row < 2 else "b.parquet") in found.place


def test_files_must_agree_on_whether_they_hold_the_outputs(tmp_path):
    (tmp_path / "with.csv").write_text("a,b,y\n1,2,no\n")
    (tmp_path / "without.csv").write_text("a,b\n1,2\n")
    for names in (["with.csv", "without.csv"], ["without.csv", "with.csv"]):
        with pytest.raises(reqlang.DataError, match=r"without\.csv.*`y`.*with\.csv"):
            reqlang.loads(RULES).validate([tmp_path / name for name in names])


def test_an_unknown_assumption_excludes_nothing_but_a_false_one_does():
    rules = reqlang.loads("input b: optional int  assume small: b < 8")
    report = rules.validate({"b": [1, None, 9]})
    assert counts(report) == {"small": (1, 1, 1)}
    assert report.passed.tolist() == [True, True, False]
    assert rules.validate({"b": [1, None]}).ok


def test_a_bad_cell_fails_its_row_even_where_every_rule_holds():
    rules = reqlang.loads("input day: optional date  input n: int  rule r: n > 0")
    report = rules.validate({"day": [datetime.date(2020, 3, 1), "2020-13-45", None], "n": [1] * 3})
    assert counts(report) == {"r": (3, 0, 0)}
    assert report.passed.tolist() == [True, False, True]
    assert report.invalid == {"day": 1}
    [cell] = report.bad_cells["day"].examples
    assert (cell.row, "2020-13-45" in cell.problem) == (1, True)


@pytest.mark.parametrize(
    "data", [{"a": [1, 3], "b": [0, 2]}, [{"a": 1}, {"a": 3}], np.array([[1, 0], [3, 2]])]
)
def test_rules_that_need_an_absent_output_are_skipped(data):
    report = reqlang.loads(RULES).validate(data)
    assert (report.ok, report.skipped, list(report.rules)) == (True, ("ordered",), ["small", "odd"])
    assert "no column for y, so these were skipped: ordered" in str(report)


def test_an_array_may_hold_the_outputs_after_the_inputs():
    rules = reqlang.loads("input a: int  output y: int  rule r: y > a")
    assert rules.validate(np.array([[1, 2], [3, 3]])).passed.tolist() == [True, False]


def test_a_set_spread_over_columns_is_not_absent(tmp_path):
    (tmp_path / "seen.csv").write_text("seen_red,seen_green\n1,0\n1,1\n")
    rules = reqlang.loads("output seen: set of {red, green}  rule one: len(seen) <= 1")
    assert counts(rules.validate(tmp_path / "seen.csv")) == {"one": (1, 1, 0)}


@pytest.mark.parametrize(
    ("data", "lacking"), [({"p": [1], "q": [1]}, "a"), ({"a": [1], "p": [1]}, "q")]
)
def test_any_other_absent_column_is_an_error(data, lacking):
    with pytest.raises(reqlang.DataError, match=f"`{lacking}`"):
        reqlang.loads("input a: int  output p, q: int").validate(data)


@pytest.mark.parametrize("data", [[], {"a": [], "b": [], "y": []}, np.zeros((0, 2))])
def test_no_rows_is_not_a_pass(data):
    report = reqlang.loads(RULES).validate(data)
    assert (report.rows, report.ok) == (0, False)
    assert "no rows" in str(report)


def test_a_report_survives_json_and_pickle():
    report = reqlang.loads(RULES).validate(random_rows(50))
    plain = report.to_dict()
    assert json.loads(json.dumps(plain)) == plain == pickle.loads(pickle.dumps(report)).to_dict()
    assert (plain["rows"], plain["ok"], plain["invalid"]) == (50, False, report.invalid)
    assert counts(report) == {
        name: (rule["passed"], rule["failed"], rule["unknown"])
        for name, rule in plain["rules"].items()
    }
