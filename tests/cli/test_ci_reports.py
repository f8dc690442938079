"""Each format is read back by a parser that is not ours, and agrees with the exit status."""

import re
from pathlib import Path
from urllib.parse import unquote

import pytest
from junitparser import Failure, JUnitXml, Skipped
from sarif_pydantic import Sarif

ODD = "a, b%0A <é>.req"
RULES = """input n: int
output ok: bool
rule small "<b>&\\n::error::[x](y) {0} 100% \\u0000": n < 10
rule mostly_even tolerate 1: n % 2 == 0
warn positive: n > 0
rule odd_ones: ok implies n != 5
"""


def from_junit(text):
    cases = [case for suite in JUnitXml.fromstring(text.encode()) for case in suite]
    return [
        (case.classname, int(case._elem.get("line")), result.text)
        for case in cases
        for result in case.result
        if isinstance(result, Failure)
    ]


def from_sarif(text):
    (run,) = Sarif.model_validate_json(text).runs
    assert {result.rule_id for result in run.results} == {rule.id for rule in run.tool.driver.rules}
    return [
        (
            unquote(place.artifact_location.uri),
            place.region.start_line,
            re.sub(r"\\(.)|\{(\{)|\}(\})", r"\1\2\3", result.message.text),
        )
        for result in run.results
        for place in [result.locations[0].physical_location]
        if result.level.value == "error"
    ]


def from_github(text):
    """As GitHub's runner reads a workflow command."""
    errors = []
    for line in text.splitlines():
        word, properties, message = re.fullmatch(r"::(\w+) ([^:]*)::(.*)", line).groups()
        place = dict(pair.split("=", 1) for pair in properties.split(","))
        assert list(place) == ["file", "line", "col", "title"]
        if word == "error":
            errors.append((unquote(place["file"]), int(place["line"]), unquote(message)))
    return errors


@pytest.fixture(params=[from_junit, from_sarif, from_github])
def errors(request, run):
    """Run a command on the rules, and give the line and the text of each error in its report."""

    def errors(command, rules, *words, status):
        Path(ODD).write_text(rules, encoding="utf-8")
        name = request.param.__name__.removeprefix("from_")
        found = request.param(run(command, ODD, *words, "--report", name, status=status).stdout)
        assert {file for file, _, _ in found} == ({ODD} if status else set())
        return [(line, text) for _, line, text in found]

    return errors


@pytest.mark.parametrize(
    ("cells", "flags", "lines"),
    [
        ("2 4", (), []),
        ("0 3", (), []),  # A warning, and a failure that is tolerated.
        ("1 3", (), [1, 4]),
        ("2 12", (), [1, 3]),
        ("2 12", ("--max-failed", "1"), []),
        ("1 13", ("--max-failed", "1"), [1, 4]),
        ("", (), [1]),
    ],
)
def test_validate(errors, cells, flags, lines):
    Path("d.csv").write_text("\n".join(["n", *cells.split()]))
    found = errors("validate", RULES, "d.csv", *flags, status=int(bool(lines)))
    assert [line for line, _ in found] == lines
    assert all(text.startswith("FAILED") for _, text in found[:1])


def test_users_text_stays_text(errors):
    Path("d.csv").write_text("n\n12\nx\n")
    _, (_, rule), (line, column) = errors("validate", RULES, "d.csv", status=1)
    assert r"small: <b>&\n::error::[x](y) {0} 100% \u0000" in rule
    assert "d.csv, line 2: n = 12" in rule
    assert (line, column.split("\n")[0]) == (1, "column n: 1 invalid cell")


def test_lint(errors):
    ((line, text),) = errors("lint", RULES.replace("rule mostly", "# "), status=1)
    assert line == 3
    assert "reqlang check" in text
    vacuous = "input n: int in 0..\n\nrule r: n >= 0"
    assert errors("lint", vacuous, status=0) == []
    assert [line for line, _ in errors("lint", vacuous, "--strict", status=1)] == [3]
    assert [line for line, _ in errors("lint", "\nrule r: n >", status=1)] == [2]
    assert len(errors("lint", "table t {a: int}", status=2)) == 1


def test_examples(errors):
    good = RULES + "example fine: {n: 2, ok: true} passes\n"
    assert errors("test", good, status=0) == []
    ((line, text),) = errors("test", good + "example big: fine with {n: 12} passes", status=1)
    assert line == 8
    assert "small" in text
    assert [line for line, _ in errors("test", good + "example", status=2)] == [8]


def test_junit_lists_what_passed_and_what_was_skipped(run):
    Path("r.req").write_text(RULES)
    Path("d.csv").write_text("n\n2\n")
    (suite,) = JUnitXml.fromstring(run("validate r.req d.csv --report junit", status=0).stdout)
    assert (suite.tests, suite.failures, suite.skipped) == (5, 0, 1)
    skipped = [case.name for case in suite if any(isinstance(r, Skipped) for r in case.result)]
    assert skipped == ["odd_ones"]


def test_two_formats_are_refused(run):
    assert "either" in run("lint loan.req --json --report sarif", status=2).stderr


def test_junit_passes_no_file_whose_include_does_not_load(run):
    Path("base.req").write_text("rule r: n >")
    Path("top.req").write_text('include "base.req"')
    (suite,) = JUnitXml.fromstring(run("lint base.req top.req --report junit", status=1).stdout)
    assert (suite.tests, suite.failures) == (1, 1)


@pytest.mark.parametrize("command", ["lint", "test", "fmt --check"])
def test_a_folder_passes_only_if_all_its_rule_files_were_read(run, command):
    Path("node_modules").mkdir()
    Path("node_modules/other.req").write_text("rule")
    Path("good.req").write_text("input n: int\nrule r: n > 0\n")
    run(f"{command} .", status=0)
    Path("moved.req").symlink_to("gone.req")
    assert "moved.req cannot be read" in run(f"{command} .", status=2).stderr
