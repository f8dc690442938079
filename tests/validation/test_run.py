"""A report says which rules ran on which data and when, and names rows by their id."""

import datetime
import hashlib
import json
import pickle
import sqlite3
from contextlib import closing

import dask.dataframe as dd
import polars as pl
import pytest
from click.testing import CliRunner

import reqlang
from reqlang.cli import main
from reqlang.io import dataset

RULES = "input n: int in 0..9\r\noutput y: {0..3}\r\nrule cap: (y <= n) and\r\n     (y > 0)\r\n"
TABLE = {"ref": ["001", "<b>", None, "004"], "n": [3, 0, 0, 77], "y": [1, 1, 1, 1]}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_run_is_in_every_view(encoding, tmp_path):
    path, data = tmp_path / "r.req", tmp_path / "d.csv"
    path.write_bytes(RULES.encode(encoding))
    pl.DataFrame(TABLE).write_csv(data)
    digest, start = (
        hashlib.sha256(path.read_bytes()).hexdigest(),
        datetime.datetime.now(datetime.UTC),
    )
    report = pickle.loads(pickle.dumps(reqlang.load(path))).validate([data, data])

    run, time = report.to_dict()["run"], report.run.time
    assert report.to_dict() == reqlang.load(path).validate([data, data]).to_dict()
    assert start <= time <= datetime.datetime.now(datetime.UTC)
    assert run.pop("left_out") == []
    assert run == {"rules": str(path), "sha256": digest, "data": [str(data)] * 2}
    assert report.to_dict()["rules"]["cap"]["text"] == "(y <= n) and\n  (y > 0)"
    for view in (str(report), report.to_html()):
        assert all(part in view for part in (digest, str(path), f"{time:%Y-%m-%d %H:%M:%S} UTC"))
    assert digest not in str(report.without_run())


def test_the_run_of_two_reports():
    one, other = reqlang.loads(RULES).validate(TABLE), reqlang.loads(RULES + "#").validate(TABLE)
    assert one.followed_by(one).run.sha256 == hashlib.sha256(RULES.encode()).hexdigest()
    assert one.followed_by(other).run is None


@pytest.mark.parametrize(
    "form", ["csv", "parquet", "ndjson", "polars", "lazy", "pandas", "dicts", "dask", "cursor"]
)
def test_rows_are_named_by_an_undeclared_column(form, tmp_path, monkeypatch):
    monkeypatch.setattr(dataset, "BLOCK_SIZE", 16)
    frame, path = pl.DataFrame(TABLE), tmp_path / f"d.{form}"
    with closing(sqlite3.connect(":memory:")) as connection:
        connection.execute("create table t (ref, n, y)")
        connection.executemany("insert into t values (?, ?, ?)", frame.rows())
        data = {
            "polars": lambda: frame,
            "lazy": frame.lazy,
            "pandas": lambda: frame.to_pandas().set_index("ref"),
            "dicts": frame.to_dicts,
            "dask": lambda: dd.from_pandas(frame.to_pandas(), npartitions=3),
            "cursor": lambda: connection.execute("select * from t"),
        }.get(form, lambda: getattr(frame, f"write_{form}")(path) or path)()
        report = reqlang.loads(RULES).validate(data, id="ref")
    plain = report.to_dict()
    assert [row.get("id") for row in plain["rules"]["cap"]["examples"]] == ["<b>", None, "004"]
    assert [row.get("id") for row in plain["infeasible"]["examples"]] == ["<b>", None]
    assert plain["invalid_examples"]["n"][0]["id"] == "004"
    assert "(id <b>): n = 0, y = 1" in str(report)
    assert "(id &lt;b&gt;):" in report.to_html()


def test_the_id_may_be_declared_and_must_be_there(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rules = reqlang.loads(RULES)
    assert rules.validate(TABLE, id="n").bad_cells["n"].examples[0].id == "77"
    with pytest.raises(reqlang.DataError, match=r"no column `refs`.*did you mean `ref`"):
        rules.validate(TABLE, id="refs")
    (tmp_path / "r.req").write_text(RULES)
    pl.DataFrame(TABLE).write_csv("d.csv")
    done = CliRunner().invoke(main, ["validate", "r.req", "d.csv", "--id", "key"])
    assert done.exit_code == 2
    assert "has no column `key` to name the rows by; it has `ref`, `n`, `y`" in done.stderr
    done = CliRunner().invoke(main, ["validate", "r.req", "d.csv", "--id", "ref", "--json"])
    assert json.loads(done.stdout)["invalid_examples"]["n"][0]["id"] == "004"
