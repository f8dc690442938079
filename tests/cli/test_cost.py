"""`reqlang cost` prints what was counted, and fails a verifier that asks too much."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from reqlang import Verifier
from reqlang.cli import cost
from reqlang.io import dataset


@pytest.mark.parametrize("scored", [False, True])
def test_the_counts_are_those_of_brute_force(run, monkeypatch, scored):
    monkeypatch.setattr(dataset, "BLOCK_SIZE", 3000)
    monkeypatch.setattr(cost, "_MASK_CELLS", 100)
    random = np.random.default_rng(0)
    n, truth = random.integers(5, size=400), random.integers(5, size=400)  # 4 is no label.
    scores = random.normal(size=(400, 4))
    table = pl.DataFrame(scores, [f"s{k}" for k in range(4)], orient="row")
    table.with_columns(n=n, gold=truth, y=scores.argmax(axis=1)).write_csv("d.csv")
    Path("r.req").write_text("input n: int  output y: {0..3}  rule p: y >= n")
    line = f"cost r.req d.csv --truth gold --json {'--scores s' * scored}"
    found = json.loads(run(line, status=0).stdout)

    asked = []
    for least, row in zip(n, scores, strict=True):
        order = np.argsort(-row) if scored else dict.fromkeys([row.argmax(), *range(4)])
        asked.append(next((at + 1 for at, y in enumerate(order) if y >= least), 4))
    bound = sum(1 if count == 1 else 4 for count in asked)
    assert list(found["inference"].values()) == [True, sum(asked), bound, 4]
    consistent = int(np.sum((truth >= n) & (truth < 4)))
    errors = [np.mean((np.where(k >= n, k, n) != truth) | (n == 4)) for k in range(4)]
    assert found["learning"] == {
        "ok": True,
        "queries": 3 * consistent + np.sum(truth < 4),
        "bound": 3 * consistent + 400,
        "consistent": consistent,
        "inconsistent": 400 - consistent,
        "hypotheses": 4,
        "selected": np.argmin(errors),
        "error": min(errors),
    }


@pytest.mark.parametrize(
    ("method", "part"), [("verify_batch", "inference"), ("sample", "learning")]
)
def test_a_verifier_that_asks_too_much_is_caught(run, monkeypatch, method, part):
    honest = getattr(Verifier, method)

    def wasteful(self, X, *args, **options):
        self.mask(X)
        return honest(self, X, *args, **options)

    within = json.loads(run("cost loan.req loans.csv --json", status=0).stdout)
    monkeypatch.setattr(Verifier, method, wasteful)
    found = json.loads(run("cost loan.req loans.csv --json", status=1).stdout)
    assert found[part]["queries"] == within[part]["queries"] + 8 * 3
    assert [name for name in ("inference", "learning") if not found[name]["ok"]] == [part]
    assert f"{part.title()}: EXCEEDS" in run("cost loan.req loans.csv", status=1).stdout


def test_scores_alone_run_no_learning_and_a_verified_file_is_taken(run):
    pl.read_csv("loans.csv").drop("decision").write_csv("d.csv")
    run("verify loan.req d.csv --probs p_ -o v.csv", status=0)
    assert "Learning: not run" in run("cost loan.req v.csv --probs p_", status=0).stdout
    done = run("cost loan.req v.csv --probs p_ --truth verified_decision", status=0)
    assert "3*8 + 0 = 24" in done.stdout
    assert "--scores or --probs" in run("cost loan.req d.csv", status=2).stderr


def test_what_cannot_be_counted_is_refused(run):
    Path("d.csv").write_text(Path("loans.csv").read_text().splitlines()[0])
    assert "no rows" in run("cost loan.req d.csv", status=2).stderr
    Path("r.req").write_text("output debt: real")
    assert "`cost` needs one output" in run("cost r.req loans.csv", status=2).stderr


def test_a_run_that_checked_nothing_does_not_pass(run):
    pl.read_csv("loans.csv").with_columns(code=1).write_csv("d.csv")
    said = run("cost loan.req d.csv --truth code", status=1).stdout
    assert "Learning: NOT CHECKED" in said
    assert "is invalid in 8 rows" in said
