"""Tolerances, `--max-failed` and warnings: one verdict, in every view and for every split."""

import json
import random
from functools import reduce

import polars as pl
import pytest
from click.testing import CliRunner

import reqlang
from reqlang.cli import main
from reqlang.io import dataset
from tests.support.generator.files import seeds
from tests.support.tally import compared

LOANS = """
input hit: bool  input station: optional text  output approved: bool
rule sanctions {}: approved implies not hit
rule has_station tolerate 20%: station is not missing
warn declined "Look again": approved
"""


@pytest.fixture
def validate(tmp_path, monkeypatch):
    """The exit status, text, JSON and page, after a check that their verdicts agree."""
    monkeypatch.chdir(tmp_path)

    def validate(rules, table, *flags):
        (tmp_path / "r.req").write_text(rules)
        pl.DataFrame(table).write_csv("d.csv")
        line = ["validate", "r.req", "d.csv", *flags]
        text = CliRunner().invoke(main, [*line, "--html", "p.html"], catch_exceptions=False)
        plain = json.loads(CliRunner().invoke(main, [*line, "--json"]).stdout)
        word, page = ["OK", "FAILED"][text.exit_code], (tmp_path / "p.html").read_text()
        assert text.stdout.startswith(f"{word}: ")
        assert plain["verdict"] == word.lower()
        assert f"<h1>{word}: " in page
        assert ('"rq-verdict rq-ok"' in page) == (word == "OK")
        return text.exit_code, text.stdout, plain, page

    return validate


@pytest.mark.parametrize("seed", seeds(12))
def test_the_verdict_matches_plain_python(seed, validate, monkeypatch):
    draw = random.Random(seed)
    rows = draw.randint(1, 30)
    a = draw.choices([1, 0, None], [12, 1, 1], k=rows)
    b = draw.choices([1, 0, None], [12, 1, 1], k=rows)
    c = draw.choices([1, 0, 99], [40, 1, 1], k=rows)
    percent, count, limit = draw.choice([12.5, 25, 100]), draw.randrange(5), draw.randrange(3)
    text = (
        f"input a, b: optional int  input c: int in 0..9  rule a tolerate {percent}%: a > 0  "
        f"assume b tolerate {count}: b > 0  rule c: c > 0  warn w: a + b > 5"
    )
    within = (rows - a.count(1)) * 100 <= percent * rows and b.count(0) <= count
    others = rows - c.count(1)
    passed = [x == 1 and y != 0 and z == 1 for x, y, z in zip(a, b, c, strict=True)]

    rules, frame = reqlang.loads(text), pl.DataFrame({"a": a, "b": b, "c": c})
    whole = rules.validate(frame)
    parts = reduce(reqlang.Report.followed_by, map(rules.validate, frame.iter_slices(4)))
    assert (whole.ok, whole.passed.tolist()) == (within and not others, passed)
    assert parts.without_run().to_dict() == whole.without_run().to_dict()
    assert whole.warnings["w"].failed + whole.warnings["w"].unknown == rows

    monkeypatch.setattr(dataset, "BLOCK_SIZE", 64)
    status, _, plain, _ = validate(text, frame, "--max-failed", str(limit))
    assert (status == 0) == plain["max_failed"]["met"] == (within and others <= limit)
    assert (plain["ok"], plain["failed_rows"]) == (whole.ok, passed.count(False))
    compared("tolerances and warnings", text, [{"rows": (a, b, c)}])


def test_a_sanctions_hit_is_named_or_refused(validate):
    table = {
        "hit": [True] + [False] * 9,
        "station": ["a"] * 8 + [None] * 2,
        "approved": [True] * 9 + [False],
    }
    status, text, plain, page = validate(LOANS.format(""), table, "--max-failed", "20%")
    assert status == 0
    assert text.splitlines()[:4] == [
        "OK: 3 of 10 rows did not pass, which is within what is tolerated. Raised 1 warning.",
        "  Rule `has_station` is broken on 2 rows, within its tolerance of 20% (2 rows).",
        "  1 row did not pass for other reasons, which is within the 2 that "
        "--max-failed 20% allows.",
        "  --max-failed let through: sanctions (1 row).",
    ]
    assert "let through: sanctions (1 row)" in page
    assert plain["max_failed"]["let_through"] == ["sanctions"]
    assert plain["rules"]["has_station"]["tolerance"] == {"limit": "20%", "allowed": 2, "met": True}
    assert (list(plain["rules"]), list(plain["warnings"])) == (
        ["sanctions", "has_station"],
        ["declined"],
    )

    status, text, _, _ = validate(LOANS.format("tolerate 0"), table, "--max-failed", "100%")
    assert status == 1
    assert "`sanctions` is broken on 1 row, over its tolerance of 0 rows" in text


def test_a_data_set_rule_fails_the_data_whatever_the_limit(validate):
    rules = """
    input k: text  output n: int
    dataset rule size "Too <few>": len(rows) >= 5
    dataset rule key tolerate 2: unique(k)
    dataset warn total: sum(r.n for r in rows) < 6
    """
    table = {"ref": ["x", "y", "z"], "k": ["a", "b", "b"], "n": [1, 2, 4]}
    status, text, plain, page = validate(rules, table, "--max-failed", "100%", "--id", "ref")
    assert status == 1
    assert "Rule `size` does not hold for the data as a whole." in text.splitlines()[1]
    assert "  len(rows) = 3" in text.splitlines()
    assert "<code>sum(r.n for r in rows)</code> = " in page
    assert "Too &lt;few&gt;" in page
    assert plain["warnings"]["total"]["measured"] == {"sum(r.n for r in rows)": "7"}
    assert [row["id"] for row in plain["rules"]["key"]["examples"]] == ["y", "z"]
    assert plain["labels"]["inconsistent"] == 0  # A repeated key is no part of c.

    status, text, plain, _ = validate(rules.replace("5", "3"), table)
    assert (status, plain["failed_rows"]) == (0, 2)
    strict = rules.replace("5", "3").replace("tolerate 2", "")
    status, text, _, _ = validate(strict, table, "--max-failed", "100%")
    assert (status, text.splitlines()[1]) == (1, "  Rule `key` is broken on 2 rows.")
    status, text, _, _ = validate(rules, table | {"k": ["a", "b", "c"]})
    assert text.startswith("FAILED: 3 rows passed, but the data as a whole did not.")
    status, text, _, _ = validate(rules, table, "--no-dataset-rules")
    assert status == 0
    assert text.startswith("OK: 3 rows passed. Left out 3 data set rules.")
    assert "Without: size, key, total" in text


def test_a_warning_fails_no_row(validate, tmp_path):
    status, text, _, _ = validate("input n: int warn w: n > 5", {"n": [1]}, "--failures", "f.csv")
    assert (status, text.splitlines()[0]) == (0, "OK: 1 row passed. Raised 1 warning.")
    assert pl.read_csv(tmp_path / "f.csv").is_empty()


def test_a_bad_cell_is_never_tolerated_and_verify_still_enforces_the_rule():
    rules = reqlang.loads("output n: int in 0..9  rule big tolerate 100%: n > 5")
    assert rules.validate({"n": [1, 2]}).ok
    assert not rules.validate({"n": [1, "x"]}).ok
    assert rules.verify(None, 1).y == 6


@pytest.mark.parametrize(
    ("head", "complaint"),
    [
        ("warn w tolerate 1", "nothing to tolerate"),
        ("rule r tolerate 0.5", "digits alone"),
        ("rule r tolerate 100.1%", "no more than 100%"),
    ],
)
def test_a_tolerance_that_means_nothing(head, complaint):
    with pytest.raises(reqlang.RuleError, match=complaint) as caught:
        reqlang.loads(f"input n: int\n{head}: n > 0")
    assert (caught.value.line, caught.value.column) == (2, 8)


def test_the_report_says_what_a_limit_and_one_verdict_cannot_do(validate):
    rules = "input a: int  dataset rule key: unique(a)  dataset rule all: forall r in rows: r.a > 1"
    status, text, *_ = validate(rules, {"a": [1, 2, 2]}, "--max-failed", "100%")
    assert status == 1
    assert "--max-failed excuses no data set rule" in text
    assert "No rows are shown for all." in text
    assert "what was measured" not in text
