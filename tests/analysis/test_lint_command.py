"""`reqlang lint`: its lines, its exit status, and the commands that it prints."""

import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from reqlang.cli import main

FILES = {
    "clean.req": "input n: int\noutput ok: bool\nrule r: ok implies n > 0",
    "warns.req": "input n: int in 1..\n  rule r: n > 0",
    "broken.req": "input n: int\nrule r: n = 0",
    "table.req": "table t {key: text, least: int}\ninput age: int in 0..\noutput pick: row of t\n"
    "rule r: age >= pick.least",
    "t.csv": "key,least\na,12\nb,18\n",
}


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text)


def run(line, status):
    done = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def test_a_clean_file_prints_no_finding():
    done = run("lint clean.req --strict", 0)
    assert (done.stdout, done.stderr) == ("", "1 file: 0 errors, 0 warnings, 0 notes\n")


def test_a_warning_fails_only_when_strict():
    assert run("lint warns.req", 0).stdout.startswith("warns.req:2:3: warning: rule `r` is always")
    run("lint --strict warns.req", 1)


def test_it_goes_on_after_a_load_error():
    out = run("lint broken.req warns.req", 1).stdout
    assert out.startswith("broken.req:2:11: error: ")
    assert "\nwarns.req:2:3: warning: " in out


def test_it_goes_on_after_a_file_that_cannot_be_read():
    done = run("lint absent.req table.req warns.req", 2)
    assert "absent.req cannot be read" in done.stderr
    assert "table.req: table `t`: no rows were supplied" in done.stderr
    assert done.stdout.startswith("warns.req:2:3: ")


def test_the_printed_command_shows_the_gap():
    _, lead, command = run("lint clean.req table.req --table t=t.csv", 1).stdout.splitlines()
    assert lead == "    for age = 0"
    assert command == "    reqlang check table.req age=0 --table t=t.csv"
    assert "`r`" in run(command.removeprefix("    reqlang "), 1).stdout


def test_the_printed_command_shows_a_gap_over_the_reals():
    Path("r.req").write_text("input x: real  output y: real  rule a: y > x  rule b: y < 5")
    _, lead, command = run("lint r.req", 1).stdout.splitlines()
    assert lead == "    for x = 5"
    shown = run(command.removeprefix("    reqlang ") + " --json", 1)
    assert json.loads(shown.stdout)["conflict"] == ["a", "b"]


def test_json():
    report = json.loads(run("lint --json broken.req warns.req absent.req", 2).stdout)
    assert report["ok"] is False
    assert [(f["file"], f["line"], f["kind"], f["severity"]) for f in report["findings"]] == [
        ("broken.req", 2, "load_error", "error"),
        ("warns.req", 2, "vacuous", "warning"),
    ]
    assert [each["file"] for each in report["unreadable"]] == ["absent.req"]


def test_max_length_is_stated():
    Path("s.req").write_text("output s: seq of bool  rule r: count(b for b in s) != 50")
    assert "only up to 2 items" in run("lint s.req --max-length 2", 0).stdout
