"""The commands at the limits on a rule file's text and terms."""

import json

import pytest

from tests.support.limits import LEVELS, NESTS, PAST_A_LIMIT, WITHIN_THE_LIMITS, joined


@pytest.fixture
def reqlang(capped):
    def run(line, status):
        done = capped("-m", "reqlang", *line.split())
        assert done.returncode == status, done.stderr[-2000:]
        return done.stderr if status == 2 else json.loads(done.stdout)

    return run


REFUSED = PAST_A_LIMIT | {
    "rules": (joined("rule r{n}: true", 100_001), "100,000 rules"),
    "written terms": ("input a: int  rule r: 0 < a" + "+a" * 5_100_000, "5,000,000 words"),
    "brackets": ("rule r: " + "(" * 4_900_000, LEVELS),
    "a literal": ("rule r: 0 < " + "1" * 10**7, "400 digits"),
    "misspellings among many names": (
        f"input {joined('column_{n}', 50_000, ',')}: int\n"
        + joined("rule r{n}: colunm_{n} > 0", 200),
        "did you mean `column_1`?",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_loading_stops_with_the_cause_named(reqlang, tmp_path, case):
    text, cause = REFUSED[case]
    (tmp_path / "r.req").write_text(text)
    assert cause in reqlang("check r.req", 2)


@pytest.mark.parametrize("line", ["check r.req", "verify r.req d.csv", "validate r.req d.csv"])
def test_a_line_of_a_gigabyte(reqlang, tmp_path, line):
    (tmp_path / "d.csv").write_text("x\n1\n")
    with open(tmp_path / "r.req", "w") as file:
        file.write("rule r: ")
        file.truncate(2**30)
    assert "limit of 10 MB" in reqlang(line, 2)


RUN = WITHIN_THE_LIMITS | {
    "10,000 rules": "input x: int\n" + joined("rule r{n}: if x < {n} then x > 0", 10_000),
    "10 MB": "input x: int  rule r: x > 0  #".ljust(10 * 2**20 - 100, "x"),
    "4.9 million terms": "input x: int  rule r: "
    "forall a in 1..840: forall b in 1..840: a + b > 2 - x",
    "many variables of a long enum": f"input {joined('v{n}', 500, ',')}: optional {{0..199999}}\n"
    "input x: int  rule r: x > 0 or " + joined("v{n} == {n}", 500, " or "),
}


@pytest.mark.parametrize("case", RUN)
def test_just_under_a_limit_every_command_works(reqlang, tmp_path, case):
    (tmp_path / "r.req").write_text(RUN[case] + "\noutput y: {a, b}  rule last: y == b")
    (tmp_path / "d.csv").write_text("x,y\n1,b\n1,a\n0,b\n")
    assert reqlang("check r.req x=1 y=a --json", 1)["violated"] == ["last"]
    summary = reqlang("verify r.req d.csv -o out.csv --json", 1)
    assert [summary[status] for status in ("kept", "repaired", "rejected")] == [1, 1, 1]
    assert reqlang("validate r.req d.csv --json", 1)["failed_rows"] == 2


@pytest.mark.parametrize("n", [20_000, 4_000_000])
@pytest.mark.parametrize("nest", NESTS)
def test_nested_ranges_from_data_are_unknown_past_their_limit(reqlang, tmp_path, nest, n):
    (tmp_path / "r.req").write_text(f"input n: int  rule r: {nest}")
    (tmp_path / "d.csv").write_text(f"n\n{n}\n3\n")
    assert reqlang(f"check r.req n={n} --json", 1)["unknown"] == ["r"]
    assert reqlang("validate r.req d.csv --json", 1)["failed_rows"] == 1
