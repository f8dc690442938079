"""A `warn` is reported like a rule, and is no part of c."""

import json
import pickle
import random

import dask.dataframe as dd
import pytest
from click.testing import CliRunner

import reqlang
import reqlang.dask
from reqlang.cli.commands import main
from tests.support.generator.files import seeds

RULES = "input cap: optional int in 0..9  output n: int in 0..9  rule least: n >= 3\n"
WARNINGS = 'warn even f"{n} is odd": n % 2 == 0  warn capped: n <= cap\n'


def raised(cap, n):
    return ("even",) * (n % 2) + ("capped",) * (cap is None or n > cap)


@pytest.mark.parametrize("seed", seeds(3))
def test_warnings_change_no_answer_and_match_plain_python(seed):
    draw = random.Random(seed)
    plain, rules = reqlang.loads(RULES), reqlang.loads(RULES + WARNINGS)
    caps = [draw.choice([None, 77, *range(10)]) for _ in range(40)]
    ns = [draw.randrange(10) for _ in caps]
    batch = rules.verify_batch({"cap": caps}, ns, on_reject="mark")
    assert batch.queries == plain.verify_batch({"cap": caps}, ns, on_reject="mark").queries
    restored, before = pickle.loads(pickle.dumps(batch)), rules.queries.oracle
    expected = [
        () if cap == 77 else raised(cap, max(n, 3)) for cap, n in zip(caps, ns, strict=True)
    ]
    assert batch.warning_names() == restored.warning_names() == expected
    assert [row.warnings for row in batch] == expected
    assert rules.queries.oracle == before
    for at, (cap, n) in enumerate(zip(caps, ns, strict=True)):
        result, check = (
            rules.verify({"cap": cap}, n, on_reject="mark"),
            rules.check({"cap": cap}, n),
        )
        assert result == plain.verify({"cap": cap}, n, on_reject="mark")
        assert check == plain.check({"cap": cap}, n)
        assert result.warnings == pickle.loads(pickle.dumps(result)).warnings == expected[at]
        if cap != 77:
            assert check.warnings == raised(cap, n)
            failures = [("least", "error")] * (n < 3) + [(w, "warning") for w in raised(cap, n)]
            for found in (check, result, batch[at], restored[at]):
                assert [(each.rule, each.severity) for each in found.failures] == failures
            assert result.to_dict()["warnings"] == list(expected[at])


def test_what_a_model_and_a_person_are_told():
    rules = reqlang.loads(RULES + WARNINGS)
    assert rules.check({"cap": 9}, 4).feedback() == ""
    assert rules.check({"cap": 9}, 5).feedback().splitlines()[0] == (
        "The answer has 1 warning. It is accepted as it is."
    )
    assert rules.check({"cap": None}, 1).feedback().splitlines() == [
        "The answer has 1 problem and 2 warnings. Correct it, and answer again.",
        "- Rule `least` is broken (n = 1)",
        "- Warning `even` is raised: 1 is odd (n % 2 = 1)",
        "- Warning `capped` cannot be decided (n = 1 and cap = missing)",
    ]
    assert str(rules.verify({"cap": 9}, 2)).splitlines() == [
        "repaired 2 to 3",
        "  rule `least` does not hold for n = 2",
        "  warning `even` does not hold for n = 3: 3 is odd",
    ]


def test_a_bad_value_hides_only_the_warnings_that_it_leaves_unknown():
    rules = reqlang.loads("output a, b: int  warn of_a: a > 0  warn of_b: b > 0")
    check = rules.check(None, {"a": "x", "b": 0})
    assert [(each.rule, each.verdict) for each in check.failures] == [
        (None, "invalid"),
        ("of_b", "false"),
    ]


def test_a_file_with_nothing_but_a_warning():
    rules = reqlang.loads("input cap: optional int  output n: int  warn capped: n <= cap")
    for found in (rules.check({}, 1), rules.verify({}, 1), rules.verify_batch([{}], [1])[0]):
        assert found.ok
        assert [each.verdict for each in found.failures] == ["unknown"]


def test_warnings_about_the_rows_of_an_input_table():
    rules = reqlang.loads(
        "input items: table {id: text, price: int}  output pick: row of items\n"
        "rule paid: pick.price > 0  warn cheap: pick.price < 5"
    )
    x = {"items": [{"id": "a", "price": 0}, {"id": "b", "price": 7}]}
    batch = rules.verify_batch([x, x], ["a", "b"])
    assert batch.warning_names() == [("cheap",), ("cheap",)]
    assert [[each.rule for each in row.failures] for row in batch] == [["paid"], ["cheap"]]
    assert rules.check(x, "b").failures[0].values["pick.price"] == 7


def test_the_commands_and_dask(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "w.req").write_text(RULES + WARNINGS)
    (tmp_path / "plain.req").write_text(RULES)
    (tmp_path / "d.csv").write_text("cap,n\n9,4\n2,1\n")

    def run(*words):
        done = CliRunner().invoke(main, words)
        assert done.exit_code == 0, done.output
        return done.stdout

    assert json.loads(run("check", "w.req", "cap=9", "n=5", "--json"))["warnings"] == ["even"]
    assert "verified_warnings" not in run("verify", "plain.req", "d.csv")
    assert run("verify", "w.req", "d.csv").splitlines() == [
        "cap,n,verified_n,verified_status,verified_rules,verified_warnings",
        "9,4,4,kept,,",
        "2,1,3,repaired,least,even;capped",
    ]
    assert "Warning `even`: 1 row." in run("verify", "w.req", "d.csv", "-o", "out.jsonl")
    lines = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
    assert [line["verified_warnings"] for line in lines] == [[], ["even", "capped"]]
    exported = run("export", "w.req", "--to", "smtlib")
    assert "least" in exported
    assert "capped" not in exported
    frame = dd.from_dict({"cap": [9, 2], "n": [5, 1]}, npartitions=2)
    verified = reqlang.dask.verify("w.req", frame).compute(scheduler="sync")
    assert verified["verified_warnings"].tolist() == ["even", "even;capped"]


def test_lint_reads_warnings_and_the_other_analyses_leave_them_out():
    plain, rules = reqlang.loads(RULES), reqlang.loads(RULES + WARNINGS)
    assert [each.kind for each in plain.lint()] == ["unused"]
    assert rules.lint() == []
    idle = reqlang.loads(RULES + "warn never: n < 10 or cap > 0  warn always: n > 9")
    assert [each.message for each in idle.lint()] == [
        "warning `never` is always true, so it is never raised",
        "warning `always` is never true, so it is always raised",
    ]
    assert rules.diff(plain).equivalent
    assert not rules.prove("n % 2 == 0")


def test_the_warnings_of_a_result_are_evaluated_once(monkeypatch):
    rules, calls = reqlang.loads(RULES + WARNINGS), []
    evaluate = rules.constraint.warnings
    monkeypatch.setattr(rules.constraint, "warnings", lambda *it: calls.append(it) or evaluate(*it))
    result = rules.verify({"cap": 9}, 5)
    assert result.to_dict()["warnings"] == list(result.warnings) == ["even"]
    assert "`even`" in str(result)
    assert len(calls) == 1
