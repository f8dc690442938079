"""`reqlang verify` on data as people have it, and in many pieces."""

import csv
import gzip
import io
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from reqlang.io import dataset

GRADES = """
input n: int in 0..
output grade: {low, mid, high}
rule top: grade == high implies n > 10
rule lucky: n != 13
"""
CAPPED = "input cap: real  output y: real  rule capped: y <= cap"


@pytest.fixture
def table():
    Path("r.req").write_text(GRADES)
    random = np.random.default_rng(0)
    table = pl.DataFrame(random.normal(size=(900, 3)), ["s_low", "s_mid", "s_high"], orient="row")
    return table.with_columns(n=np.r_[np.full(100, 20), random.integers(-1, 60, 800)])


def by_hand(table):
    for *scores, n in table.iter_rows():
        allowed = scores if n > 10 else scores[:2]
        yield "" if n in (-1, 13) else ["low", "mid", "high"][np.argmax(allowed)]


def column(text, name):
    return [row[name] for row in csv.DictReader(io.StringIO(text))]


SAVERS = {
    "d.csv": pl.DataFrame.write_csv,
    "d.tsv": lambda table, name: table.write_csv(name, separator="\t"),
    "d.csv.gz": lambda t, name: Path(name).write_bytes(gzip.compress(t.write_csv().encode())),
    "d.txt": lambda table, name: table.write_csv(name, separator=";", decimal_comma=True),
    "d.jsonl": pl.DataFrame.write_ndjson,
    "d.json": pl.DataFrame.write_json,
    "d.parquet": lambda table, name: table.write_parquet(name, row_group_size=100),
}


@pytest.mark.parametrize("name", SAVERS)
def test_pieces_of_any_format_give_the_answers_of_the_whole(run, table, name, monkeypatch):
    SAVERS[name](table, name)
    whole = run(f"verify r.req {name} --scores s_ --json", status=1)
    assert column(whole.stdout, "verified_grade") == list(by_hand(table))
    monkeypatch.setattr(dataset, "BLOCK_SIZE", 2000)
    with dataset.open_dataset([name]) as data:
        assert len(list(data.pieces([]))) > 3
    pieces = run(f"verify r.req {name} --scores s_ --json", status=1)
    assert pieces.stdout == whole.stdout
    assert json.loads(pieces.stderr) == json.loads(whole.stderr)


@pytest.mark.parametrize("data", ["parts", "parts/a.csv parts/b.parquet"])
def test_several_files_are_one_data_set(run, table, data):
    Path("parts").mkdir()
    table[:100].write_csv("parts/a.csv")
    table[100:].select(pl.lit("x").alias("extra"), *table.columns[::-1]).write_parquet(
        "parts/b.parquet"
    )
    done = run(f"verify r.req {data} --scores s_ --json", status=1)
    expected = list(by_hand(table))
    assert column(done.stdout, "verified_grade") == expected
    assert column(done.stdout, "n") == list(map(str, table["n"]))
    assert column(done.stdout, "extra") == [""] * 100 + ["x"] * 800
    first = json.loads(done.stderr)["examples"][0]
    assert first["row"] == expected.index("")
    assert first["place"] == f"parts/b.parquet, row {first['row'] - 99}"
    refused = run(f"verify r.req {data} --scores s_ -o parts/a.csv", status=2)
    assert "also an input" in refused.stderr


def test_a_fault_in_a_late_piece_leaves_no_output(run, table, monkeypatch):
    monkeypatch.setattr(dataset, "BLOCK_SIZE", 2000)
    Path("d.csv").write_text(table.write_csv() + "1,x,1,1\n")
    Path("out.csv").write_text("precious")
    done = run("verify r.req d.csv --scores s_ -o out.csv", status=2)
    assert "line 902, column `s_mid`" in done.stderr
    assert Path("out.csv").read_text() == "precious"


def test_an_integer_that_outgrows_its_type_in_a_late_piece_is_kept(run, monkeypatch):
    monkeypatch.setattr(dataset, "BLOCK_SIZE", 200)
    Path("r.req").write_text("output y: int")
    cells = [*map(str, range(500)), str(10**30)]
    Path("d.csv").write_text("\n".join(["y", *cells]))
    run("verify r.req d.csv -o out.parquet", status=0)
    assert pl.read_parquet("out.parquet")["verified_y"].to_list() == cells


def test_an_export_keeps_its_cells_and_tells_what_was_assumed(run, table):
    Path("d.csv").write_bytes("N;Pred;Note\r\n 5 ;HIGH;café\r\n".encode("cp1252"))
    done = run("verify r.req d.csv --column grade=Pred", status=0)
    assert done.stdout.splitlines()[1] == " 5 ,HIGH,café,low,repaired,top"
    assert "the column `N` was taken for `n`" in done.stderr


@pytest.mark.parametrize(
    ("data", "flags", "written"),
    [
        ("cap;y\n1,234;7,5\n2,5;1,125\n", "", ["1,2340", "1,1250"]),
        ("cap;y\n1,234;7,000\n", "--decimal ,", ["1,2340"]),
        ("cap;y\n1.234;7.000\n", "--decimal ,", ["1234,0"]),
        ("cap;y\n1.234;7.5\n2.5;0.125\n", "", ["1.2340", "0.125"]),
    ],
)
def test_verified_reals_read_back_beside_the_users_own(run, data, flags, written):
    Path("r.req").write_text(CAPPED)
    Path("d.csv").write_text(data)
    run(f"verify r.req d.csv -o out.csv {flags}", status=0)
    assert column(Path("out.csv").read_text(), "verified_y") == written
    Path("back.req").write_text("input cap, y, verified_y: real  rule r: verified_y == min(cap, y)")
    run(f"validate back.req out.csv {flags}", status=0)


def test_a_score_with_a_decimal_comma_may_stand_beside_the_log_of_zero(run, table):
    Path("d.csv").write_text("n;s_low;s_mid;s_high\n1;-Inf;-0,5;1,5\n1;-0,25;-0,5;1,5\n")
    done = run("verify r.req d.csv --scores s_", status=0)
    assert column(done.stdout, "verified_grade") == ["mid", "low"]


def test_json_holds_a_sequences_scores_as_lists(run):
    Path("r.req").write_text("output y: seq of {a, b}  rule r: y[0] == a")
    Path("d.jsonl").write_text('{"s_y": [[0.1, 0.9], [0.25, 1]]}\n')
    done = run("verify r.req d.jsonl --scores s_", status=0)
    assert column(done.stdout, "verified_y") == ['["a", "b"]']


@pytest.mark.parametrize(("flag", "guard"), [("", ""), ("--spreadsheet", "'")])
def test_formulas_are_guarded_only_on_request(run, flag, guard):
    Path("r.req").write_text("output y: text  output r: real")
    Path("d.csv").write_text("y,r\n=1+1,-2.5\n")
    done = run(f"verify r.req d.csv {flag}", status=0)
    assert done.stdout.splitlines()[1] == f"{guard}=1+1,-2.5,{guard}=1+1,-2.5,kept,"


def test_standard_input_is_read_and_a_terminal_gets_a_bar(table):
    data = table[:100].with_columns(padding=pl.lit("x" * 100_000)).write_csv()
    screen, terminal = pty.openpty()
    words = ["-m", "reqlang", "verify", "r.req", "-", "--scores", "s_"]
    done = subprocess.run(
        [sys.executable, *words],
        input=data,
        stdout=subprocess.PIPE,
        stderr=terminal,
        text=True,
        env=os.environ | {"TERM": "xterm"},
    )
    shown = os.read(screen, 2**16)
    os.close(screen)
    os.close(terminal)
    assert column(done.stdout, "verified_grade") == list(by_hand(table[:100]))
    assert b"Verifying" in shown
