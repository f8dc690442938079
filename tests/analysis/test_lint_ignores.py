import itertools
import json
import random
from pathlib import Path

import pytest
from click.testing import CliRunner

import reqlang
from reqlang.cli.commands import main
from tests.support.generator.files import seeds

START = "input n: int in 0..9\noutput y: int in 0..9\nrule low: y <= n\n"


def lint(text):
    return [(f.kind, *f.rules[:1]) for f in reqlang.loads(text).lint()]


@pytest.mark.parametrize(
    "rule",
    [
        "# lint: ignore redundant\nrule again: y <= n + 1",
        "# lint: ignore redundant: the law\n# More words.\nrule again: y <= n + 1",
        "rule again: y <= n + 1  #lint:ignore redundant, on purpose\n",
        "rule again:  # lint: ignore redundant\n  y <= n + 1",
        "rule again:\n  # lint: ignore redundant\n  y <= n + 1",
    ],
)
def test_where_the_comment_may_stand(rule):
    assert lint(f"{START}{rule}\nrule more: y <= n + 2 or n == 0") == [("redundant", "more")]


@pytest.mark.parametrize(
    ("rule", "note"),
    [
        ('rule again "# lint: ignore redundant": y <= n + 1', None),
        ("# So # lint: ignore redundant\nrule again: y <= n + 1", None),
        ("# lint: ignore redundant\n\nrule again: y <= n + 1", "no statement follows"),
        ("rule again: y <= n + 1\n# lint: ignore redundant", "no statement follows"),
        ("rule again: y <= n + 1  # lint: ignore vacuous", "no `vacuous` finding"),
        ("rule again: y <= n + 1  # lint: ignore redundent", "did you mean `redundant`?"),
        ("rule again: y <= n + 1  # lint: ignore", "name the kind"),
        ("rule again: y <= n + 1  # lint: ignore load_error", "cannot be silenced"),
    ],
)
def test_what_silences_nothing(rule, note):
    first, *notes = reqlang.loads(START + rule).lint()
    assert first.kind == "redundant"
    assert [(n.kind, note in n.message) for n in notes] == [("unused_ignore", True)] * bool(note)


def test_a_premise_does_not_silence_what_follows_from_it():
    text = START.replace("<= n", "<= n  # lint: ignore redundant") + "rule again: y <= n + 1"
    assert lint(text) == [("redundant", "again"), ("unused_ignore",)]


def test_a_comment_is_not_called_idle_if_the_search_ends_before_its_gap():
    text = """input n: int  output y: bool
        rule p: n == 1 implies y  rule q: n == 1 implies not y
        rule r: n == 2 implies y  rule s: n == 2 implies not y  # lint: ignore gap"""
    assert lint(text) == [("gap", "p")]


def test_a_comment_is_not_called_idle_if_its_question_is_undecided():
    text = "input n: int  rule r: forall i in 0..n: i >= 0  # lint: ignore vacuous"
    assert lint(text) == [("undecided", "r")]


def test_each_kind():
    text = """input spare: int  # lint: ignore unused
        input m: optional int
        output o: {a, b, c}  # lint: ignore dead_label
        rule no_c: o != c
        rule maybe: o == a or m > 0  # lint: ignore unknown
        warn never: o == o  # lint: ignore vacuous"""
    found = reqlang.loads(text).lint(silenced=True)
    assert [f.kind for f in found if f.silenced] == ["vacuous", "dead_label", "unknown", "unused"]
    assert lint(text) == []


def test_a_contradiction_stays():
    assert lint(f"{START}rule no: y > n  # lint: ignore contradiction") == [
        ("contradiction", "low")
    ]


def test_a_gap_of_every_length_is_silenced():
    text = "input n: int in -1..2  output s: seq of bool  rule sized: len(s) == n"
    assert ("gap", "sized") in lint(text)
    assert not {"gap", "unused_ignore"} & {f[0] for f in lint(text + "  # lint: ignore gap")}


@pytest.mark.parametrize("seed", seeds(12))
def test_a_silenced_gap_hides_no_other(seed):
    """Two rules conflict if they ask opposite things of one output, for some n."""
    rng = random.Random(seed)
    rules = [(rng.randint(1, 4), rng.choice("ppq"), rng.random() < 0.5) for _ in range(5)]
    comments = [at for at in range(5) if rng.random() < 0.6]
    text = "input n: int in 0..4  output p, q: bool\n" + "".join(
        f"rule r{at}: n >= {least} implies {'not ' * flip}{output}"
        + "  # lint: ignore gap" * (at in comments)
        + "\n"
        for at, (least, output, flip) in enumerate(rules)
    )
    conflicts = [
        (a, b)
        for a, b in itertools.combinations(range(5), 2)
        if rules[a][1] == rules[b][1] and rules[a][2] != rules[b][2]
    ]
    covered = any(
        len(set(chosen)) == len(conflicts) and set(chosen) <= set(comments)
        for chosen in itertools.product(*conflicts)
    )
    gaps = [f for f in reqlang.loads(text).lint(silenced=True) if f.kind == "gap"]
    assert all(gap.silenced for gap in gaps) == covered, text
    found, every = {gap.rules for gap in gaps}, {(f"r{a}", f"r{b}") for a, b in conflicts}
    assert found == every if covered else found <= every


def test_the_command_counts_what_included_files_silence(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ignored = "rule {}: y <= n + {}  # lint: ignore redundant\n".format
    Path("base.req").write_text(START + ignored("again", 1) + ignored("replaced", 2))
    Path("top.req").write_text('include "base.req"\noverride rule replaced: y != 3')
    done = CliRunner().invoke(main, ["lint", "--strict", "top.req"])
    assert (done.exit_code, done.stdout) == (0, "")
    assert "1 file: 0 errors, 0 warnings, 0 notes, 1 silenced" in done.stderr
    (finding,) = json.loads(CliRunner().invoke(main, "lint --json top.req").stdout)["silenced"]
    assert (finding["file"], finding["rules"][0]) == ("base.req", "again")
    Path("top.req").write_text("rule r: nowhere  # lint: ignore load_error")
    assert CliRunner().invoke(main, "lint top.req").exit_code == 1
