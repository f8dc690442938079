import json
from pathlib import Path

RULES = "input n: int\nrule low: n < 5\nrule high: n > 0\nexample one: {n: 1} passes\n"


def test_a_failure_has_its_place_and_values(run):
    Path("a.req").write_text(RULES + "example nine: one with {n: 9} breaks high\n")
    assert run("test a.req", status=1).stdout == (
        "a.req:5:1: example `nine` failed: expected it to break `high`, but it breaks `low`\n"
        "  Rule `low` is broken (n = 9)\n"
        "  Rule `high` is not broken (n = 9)\n"
        "a.req: 1 of 2 examples failed\n"
        "  no example breaks `low`, `high`\n"
    )
    report = json.loads(run("test a.req --json", status=1).stdout)
    assert not report["ok"]
    assert [(e["line"], e["passed"]) for e in report["files"][0]["examples"]] == [
        (4, True),
        (5, False),
    ]


def test_a_folder_with_tables_and_a_file_that_does_not_load(run):
    Path("rules/.old").mkdir(parents=True)
    assert "holds no `.req` file" in run("test rules", status=2).stderr
    Path("rules/.old/a.req").write_text("not rules")
    Path("rules/a.req").write_text(RULES)
    Path("rules/b.req").write_text("table t {id: int} output y: row of t example e: {} allows {7}")
    Path("t.csv").write_text("id\n7\n")
    assert run("test rules --table t=t.csv", status=0).stdout.count("1 example passed") == 2
    done = run("test rules", status=2)
    assert "1 example passed" in done.stdout
    assert "no rows were supplied" in done.stderr


def test_what_is_suggested_can_be_pasted(run):
    summary, examples = run("test loan.req --suggest", status=0).stdout.split("\n\n")
    assert summary.startswith("loan.req: no examples\n")
    with Path("loan.req").open("a") as file:
        file.write(examples)
    assert run("test loan.req", status=0).stdout == "loan.req: 3 examples passed\n"


def test_the_examples_of_an_included_file_are_not_run(run):
    Path("base.req").write_text(RULES)
    Path("a.req").write_text(
        'include "base.req"\noverride rule high: n > 1\nexample one: {n: 1} breaks high'
    )
    assert run("test a.req", status=0).stdout.startswith("a.req: 1 example passed\n")
