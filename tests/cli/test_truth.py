"""`reqlang verify --truth` gives the audit of the whole, however the file is cut."""

import json
import random
from pathlib import Path

import polars as pl
import pytest

import reqlang
from reqlang.io import dataset

TAGS = ["a", "b", "c"]
KINDS = {
    "y: {a, b, c}  rule p: y != a or n > 1": lambda r: r.choice([*TAGS, "typo"]),
    "y: int in 1..4  rule p: y >= n": lambda r: r.randint(0, 5),
    "y: real  rule p: y >= n": lambda r: r.choice([0.5, 1.0, 2.0]),
    "y: set of {a, b, c}  rule p: a in y implies n > 2": lambda r: r.sample(TAGS, r.randint(0, 2)),
    "y: seq of {a, b, c}  rule p: a in y implies n > 2": lambda r: r.choices(TAGS, k=2),
}


def audit_of(run, line, status):
    return json.loads(run(f"verify r.req d.csv -o out.csv --json {line}", status=status).stdout)[
        "audit"
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_many_pieces_give_the_audit_of_the_whole(run, monkeypatch, kind):
    monkeypatch.setattr(dataset, "BLOCK_SIZE", 700)
    r = random.Random(0)
    X = {"n": [r.randint(0, 5) for _ in range(300)]}
    truth, Y = ([KINDS[kind](r) for _ in range(300)] for _ in range(2))
    cells = [[v if isinstance(v, str) else json.dumps(v) for v in each] for each in (truth, Y)]
    pl.DataFrame(X | {"gold": cells[0], "y": cells[1]}).write_csv("d.csv")
    Path("r.req").write_text(f"input n: int in 0..4  output {kind}")
    expected = reqlang.load("r.req").audit(X, truth, Y)
    assert expected.fixed
    assert audit_of(run, "--truth gold", 1) == expected.to_dict()
    audited = Path("out.csv").read_text()
    assert audit_of(run, "", 1) is None
    assert Path("out.csv").read_text() == audited


def test_several_outputs_take_a_prefix_and_a_set_may_be_spread(run):
    Path("r.req").write_text("output u: bool  output s: set of {a, b}  rule p: a in s implies u")
    rows = ["u,s_a,s_b,t_u,t_s_a,t_s_b", "0,1,0,0,0,0", "0,1,1,0,1,1", "1,1,0,1,1,1", "1,0,0,1,0,0"]
    Path("d.csv").write_text("\n".join(rows))
    audit = audit_of(run, "--truth t_", 0)
    counts = [audit[key] for key in ("wrong_before", "wrong_after", "inconsistent", "fixed")]
    assert counts == [2, 2, 1, 1]
    assert "`tu` for the true `u` (with" in run("verify r.req d.csv --truth t", status=2).stderr


def test_the_text_goes_with_the_summary(run):
    done = run("verify loan.req loans.csv --probs p_ --truth decision", status=0)
    assert "fixed 0 and broke 3" in done.stderr
    assert len(done.stdout.splitlines()) == 9


def test_an_absent_column_is_refused_before_any_row_is_written(run):
    done = run("verify loan.req loans.csv --truth gold", status=2)
    assert "no column `gold`" in done.stderr
    assert not done.stdout
