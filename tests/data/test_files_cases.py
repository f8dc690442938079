import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from reqlang.cli import main

CASES = Path(__file__).parent / "cases"
COUNTS = {"cap": [3, 2, 0], "recent": [3, 2, 0], "cover": [3, 1, 1], "local": [4, 1, 0]}
SAME = ["clean", "excel-german", "excel-report", "pandas", "r", "typed-by-hand"]


def validate(name, *flags, **keywords):
    data = name if name == "-" else str(CASES / name)
    return CliRunner().invoke(
        main, ["validate", str(CASES / "loans.req"), data, *flags], **keywords
    )


@pytest.mark.parametrize("name", [*(f"same-{each}.csv" for each in SAME), "same-excel-unicode.txt"])
def test_every_spelling_of_the_loans_gives_the_same_counts(name):
    piped = validate("-", "--json", input=(CASES / name).read_bytes())
    for result in (validate(name, "--json"), piped):
        report = json.loads(result.stdout)
        found = {
            rule: [tally["passed"], tally["failed"], tally["unknown"]]
            for rule, tally in report["rules"].items()
        }
        assert (report["rows"], found, report["invalid"]) == (5, COUNTS, {})


@pytest.mark.parametrize(
    ("name", "place", "way_out"),
    [
        ("column-twice", "`term`", "--column term=3"),
        ("day-or-month", "`signed`", "--dates dmy"),
        ("thousands-or-decimals", "`loan_amount`", "--decimal"),
        ("ragged", "line 4", "in quotes"),
    ],
)
def test_a_refusal_names_the_place_and_the_way_out(name, place, way_out):
    result = validate(f"refuse-{name}.csv")
    assert result.exit_code == 2
    assert place in result.stderr
    assert way_out in result.stderr


@pytest.mark.parametrize(
    ("name", "flags", "rule", "failed"),
    [
        ("column-twice", ["--column", "term=3"], "cover", 1),
        ("column-twice", ["--column", "term=8"], "cover", 0),
        ("day-or-month", ["--dates", "dmy"], "recent", 1),
        ("day-or-month", ["--dates", "mdy"], "recent", 2),
    ],
)
def test_a_flag_settles_it(name, flags, rule, failed):
    report = json.loads(validate(f"refuse-{name}.csv", "--json", *flags).stdout)
    assert report["rules"][rule]["failed"] == failed


def test_a_header_alone_is_no_pass():
    result = validate("empty-header-only.csv", "--json")
    assert (result.exit_code, json.loads(result.stdout)["rows"]) == (1, 0)
