"""`reqlang verify` under data set rules: all the files and their pieces are one batch."""

import json
import socket
from pathlib import Path

import polars as pl
import pytest

from reqlang.io import dataset

RULES = """
input region: text
input age: int
output ok: bool
rule adult: ok implies age >= 18
dataset rule one: count(r.ok for r in rows where r.region == region) <= 1
"""


@pytest.fixture(autouse=True)
def files(beside_the_examples):
    Path("rules.req").write_text(RULES)
    Path("a.csv").write_text("region,age,p_true\nn,30,0.6\ns,16,0.9\nn,x,0.99\n")
    Path("b.jsonl").write_text(
        '{"region": "s", "age": 20, "p_true": 0.7}\n{"region": "n", "age": 40, "p_true": 0.8}\n'
    )


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_several_files_are_one_batch(run, name):
    done = run(f"verify rules.req a.csv b.jsonl --probs p_ -o {name}", status=1)
    assert "5 rows: 2 kept, 2 repaired, 1 rejected" in done.stdout
    assert "Repaired for the data set rule `one`: 1 row." in done.stdout
    if name == "out.csv":
        rows = pl.read_csv(name)
    else:
        lines = map(json.loads, Path(name).read_text().splitlines())
        rows = pl.DataFrame(
            {
                "verified_ok": row["verified_ok"],
                "verified_rules": ";".join(row["verified_rules"]) or None,
            }
            for row in lines
        )
    assert rows["verified_ok"].to_list() == [False, False, None, True, True]
    assert rows["verified_rules"].to_list() == ["one", "adult", None, None, None]


def test_the_pieces_of_a_file_are_one_batch(run, monkeypatch):
    monkeypatch.setattr(dataset, "BLOCK_SIZE", 256)
    lines = (f"r{row % 3},30,{0.6 + row % 101 / 1000 + row / 1e6:.6f}\n" for row in range(300))
    Path("long.csv").write_text("region,age,p_true\n" + "".join(lines))
    done = run("verify rules.req long.csv --probs p_ -o out.csv --json", status=0)
    assert json.loads(done.stdout)["dataset_repairs"] == {"one": 297}
    best = pl.col("p_true") == pl.col("p_true").max().over("region")
    assert pl.read_csv("out.csv").select((pl.col("verified_ok") == best).all()).item()


def test_one_case_is_checked_without_them(run):
    done = run("check rules.req region=n age=30 --json", status=0)
    assert json.loads(done.stdout)["feasible"] == [False, True]


def test_the_rules_can_be_left_out(run):
    done = run("verify rules.req a.csv b.jsonl --probs p_ --no-dataset-rules", status=1)
    assert "5 rows: 3 kept, 1 repaired, 1 rejected" in done.stderr
    assert "Data set rules not checked: `one`." in done.stderr


def test_the_summary_names_what_is_left_to_validate(run):
    Path("rules.req").write_text(RULES + "dataset rule key: unique(region)  dataset warn w: ok")
    done = run("verify rules.req b.jsonl b.jsonl --probs p_ -o out.csv --json", status=0)
    assert json.loads(done.stdout)["left_out"] == ["key", "w"]


@pytest.mark.parametrize(
    "line",
    [
        "verify rules.req --stream",
        "verify rules.req a.csv --scheduler tcp://127.0.0.1:{}",
        "cost rules.req a.csv",
    ],
)
def test_what_answers_some_rows_at_a_time_is_refused(run, line):
    with socket.create_server(("127.0.0.1", 0)) as server:
        done = run(f"{line.format(server.getsockname()[1])} --probs p_", status=2)
    assert "cannot enforce the data set rule `one`" in done.stderr
    assert "--no-dataset-rules" in done.stderr
