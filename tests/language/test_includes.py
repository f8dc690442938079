"""`include` and `override`, from loading to pickles, reports and the commands."""

import hashlib
import json
import os
import pickle
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

import reqlang
from reqlang.cli import main
from reqlang.learn import SequenceTagger

BASE = """input n: int in 0..9
output y: int in 0..9
let cap = 3
rule capped f"At most {cap}, not {y + 0}": y <= cap
rule modest: y <= n
"""
INCLUDE = 'include "base.req"\n'


def write(**files):
    for name, text in files.items():
        path = Path(name.replace("__", "/") + ".req")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(base=BASE, us__ca='include "../base.req"\noverride let cap = 5')


def most(rules):
    return reqlang.verify(rules, {"n": 9}, 9).y


def failure(text):
    write(top=text)
    with pytest.raises(reqlang.RuleError) as caught:
        reqlang.load("top.req")
    return caught.value


def run(line, status):
    done = CliRunner().invoke(main, shlex.split(line), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def findings(line, status):
    found = json.loads(run(f"lint --json {line}", status).stdout)["findings"]
    return [(each["kind"], each["file"], each["line"], each.get("included_by")) for each in found]


def test_an_override_reaches_the_included_rules_and_their_messages():
    rules = reqlang.load("us/ca.req")
    assert (most("base.req"), most(rules)) == (3, 5)
    assert "At most 5, not 7" in str(rules.check({"n": 9}, 7))
    assert rules.prove("y <= cap").holds
    assert rules.prove("y <= 4").counterexample["y"] == 5


def test_an_overridden_rule_keeps_its_place():
    write(top=f"override rule capped: y <= 1\n{INCLUDE}rule last: y != 7")
    assert reqlang.load("top.req").check({"n": 0}, 7).violated == ("capped", "modest", "last")


def test_the_outermost_override_wins_and_siblings_must_be_settled():
    write(ny=INCLUDE + "override let cap = 6", city='include "ny.req" override let cap = 7')
    write(either='include "ny.req" include "city.req"')
    assert most("city.req") == most("either.req") == 7
    both = 'include "us/ca.req" include "ny.req"'
    [found] = failure(both).diagnostics
    assert (found.message, found.place.file) == ("`cap` is overridden by two files", "ny.req")
    assert "line 2 of us/ca.req" in found.help
    write(top=f"{both} override let cap = 8")
    assert most("top.req") == 8


def test_a_file_is_read_once_however_it_is_reached():
    os.symlink("us/ca.req", "link.req")
    os.link("base.req", "hard.req")
    write(top='include "link.req" include "us/../us/ca.req" include "hard.req"')
    rules = reqlang.load("top.req")
    assert (most(rules), len(rules.program.sources.files)) == (5, 3)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('include "none.req"', "top.req:1:9: error: none.req cannot be read"),
        ('include "base.txt"', "a relative path that ends in `.req`"),
        ('include "/base.req"', "a relative path that ends in `.req`"),
        ('include "a\\u0000.req"', "cannot be read"),
        ('include "pipe.req"', "pipe.req is not a regular file"),
        ('include "notes.req"', "a link to a file that does not end in `.req`"),
        ('include "empty.req"', "empty.req:1:1: error: this rule file is empty"),
        ('include "loop.req"', "cycle: top.req -> loop.req -> top.req"),
        ('include "typo.req"', "typo.req:2:11: error: "),
        (INCLUDE + "override let cab = 1", "did you mean `cap`?"),
        (INCLUDE + "override warn capped: true", "declared with `rule` on line 4 of base.req"),
        (INCLUDE + "override let cap = 1 override let cap = 2", "`cap` is overridden twice"),
        ("let cap = 1\n" + INCLUDE, "line 3 of base.req; write `override let`"),
        (INCLUDE + "rule modest: true", "line 5 of base.req; write `override rule`"),
        (INCLUDE + "input n: int", "the first is on line 1 of base.req"),
        ("let a = 1 override let a = 2", "no included file has a `let` named `a`"),
        (INCLUDE + 'include "sibling.req"', "sibling.req:1:14: error: no included file has"),
        ('include "paris.req" zone "UTC"', "the one on line 1 of paris.req"),
    ],
)
def test_errors(text, said):
    write(empty="", loop='include "top.req"', typo="\nrule r: 1 = 1", paris='zone "Europe/Paris"')
    write(sibling="override let cap = 1")
    os.mkfifo("pipe.req")
    Path("notes.txt").write_text("private")
    os.symlink("notes.txt", "notes.req")
    assert said in str(failure(text))


def test_an_error_carries_each_place():
    write(part="\n\nrule a: lost")
    error = pickle.loads(pickle.dumps(failure('include "part.req"\nrule b: 1 < gone')))
    places = [(d.place.file, d.place.line, d.place.column, d.place.span) for d in error.diagnostics]
    assert places == [("top.req", 2, 13, (31, 35)), ("part.req", 3, 9, (10, 14))]


def test_an_included_files_examples_are_left_out():
    write(base=BASE + "example low: {n: 9, y: 4} breaks capped")
    write(top=INCLUDE + "override let cap = 5 example low: {n: 9, y: 4} passes")
    assert most("top.req") == 5
    run("test base.req top.req", 0)


def test_text_includes_nothing():
    with pytest.raises(reqlang.RuleError, match="rules given as text include no file"):
        reqlang.loads(INCLUDE)


def test_the_limits_hold_for_all_the_files():
    write(a="#" + "a" * 6 * 2**20, b="#" + "b" * 6 * 2**20)
    assert "limit of 10 MB" in str(failure('include "a.req" include "b.req"'))
    write(**{f"f{n}": f'include "f{n + 1}.req"' for n in range(60)})
    assert "deeper than the limit of 50" in str(failure('include "f0.req"'))


def test_a_table_belongs_to_the_folder_of_its_file():
    table = 'table t from "{}" {{k: int}} output y: int in 0..9 rule r: exists e in t: e.k == y'
    write(us__table=table.format("t.csv"), top='include "us/table.req"')
    Path("t.csv").write_text("k\n1\n")
    Path("us/t.csv").write_text("k\n2\n")
    assert most("top.req") == 2
    Path("us/t.csv").write_text("k\n4\n0\n")
    assert most("top.req") == 4
    write(us__table=table.format("../t.csv"))
    with pytest.raises(reqlang.DataError, match="stay inside"):
        most("top.req")


def test_a_path_is_loaded_again_only_when_a_file_changes():
    first = reqlang.loading.verifier_of("us/ca.req")
    assert reqlang.loading.verifier_of("us/ca.req") is first
    before = os.stat("base.req")
    write(base=BASE.replace("y <= n", "y <= 1"))
    os.utime("base.req", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert most("us/ca.req") == 1
    write(v1=BASE, v2=BASE.replace("y <= n", "y <= 2"))
    for target, expected in [("v1.req", 5), ("v2.req", 2)]:
        os.remove("base.req")
        os.symlink(target, "base.req")
        assert most("us/ca.req") == expected


def test_pickles_and_taggers_need_no_files():
    write(tags="output y: seq of {O, B} rule r: true")
    write(top='include "tags.req" override rule r: forall t in y: t == O')
    SequenceTagger("top.req").fit([[["a"]]], [["O"]]).save("tagger.npz")
    rules = reqlang.load("us/ca.req")
    data = pickle.dumps(rules)
    for path in Path().rglob("*.req"):
        path.unlink()
    again = pickle.loads(data)
    assert (most(again), again.program.sha256) == (5, rules.program.sha256)
    assert again.prove("y <= cap").holds
    assert not SequenceTagger.load("tagger.npz").verifier_.check({}, ["B"])


def test_a_report_lists_each_file_with_its_hash():
    files = [
        (f, hashlib.sha256(Path(f).read_bytes()).hexdigest()) for f in ("us/ca.req", "base.req")
    ]
    report = reqlang.load("us/ca.req").validate([{"n": 1, "y": 1}])
    whole = hashlib.sha256("".join(f"{sha}\n" for _, sha in files).encode()).hexdigest()
    assert (report.run.sha256, list(report.run.files)) == (whole, files)
    assert report.run.to_dict()["files"][1] == {"file": "base.req", "sha256": files[1][1]}
    Path("d.csv").write_text("n,y\n1,1\n")
    assert f"{files[1][1]}  base.req" in run("validate us/ca.req d.csv", 0).stdout
    run("validate us/ca.req d.csv --html base.req", 2)
    assert Path("base.req").read_text() == BASE


def test_lint_judges_fragments_through_their_includers():
    write(
        t__names="input a, b, spare: int\noutput ok: bool",
        t__part="rule big: ok implies a > limit",
        t__one='include "names.req" include "part.req" let limit = 1',
        t__two='include "names.req" rule small: ok implies b < 1',
    )
    [found] = json.loads(run("lint --json t", 0).stdout)["findings"]
    assert (found["kind"], found["name"], found["file"]) == ("unused", "spare", "t/names.req")
    assert findings("t/names.req t/one.req", 0) != findings("t/one.req", 0) == []
    assert findings("t/names.req", 0) == findings("t/part.req --includers .", 0) == []
    assert findings("t/part.req", 1) == [("load_error", "t/part.req", 1, None)]


def test_lint_shows_a_shared_finding_once():
    write(base=BASE + "rule idle: n >= 0", ny=INCLUDE)
    assert findings(".", 0) == [("vacuous", "base.req", 6, None)]
    write(base=BASE + "rule idle: lost")
    assert findings(".", 1) == [("load_error", "base.req", 6, None)]


def test_lint_finds_what_a_base_breaks_in_its_includers():
    write(base=BASE + "rule floor: cap > 4 implies y >= 1")
    assert ("gap", "base.req", 5, "us/ca.req") not in findings("base.req", 0)
    assert ("gap", "base.req", 5, "us/ca.req") in findings("base.req --includers .", 1)
    assert "reqlang check us/ca.req n=0" in run("lint us/ca.req", 1).stdout
    assert "    as included by us/ca.req" in run("lint us/ca.req", 1).stdout.splitlines()
    write(base=BASE.replace("cap ", "top ").replace("cap}", "top}").replace("cap\n", "top\n"))
    assert findings("base.req --includers .", 1) == [("load_error", "us/ca.req", 2, None)]


def test_a_folder_with_a_fragment_can_be_tested():
    part, example = "rule big: a > limit\n", "example low: {a: 1} breaks big"
    write(t__part=part, t__top='include "part.req" input a: int let limit = 1\n' + example)
    assert "t/top.req: 1 example passed" in run("test t", 0).stdout
    run("test t/part.req", 2)
    write(t__part=part + example)  # Which would never run.
    assert "t/part.req:1:" in run("test t", 2).stderr


@pytest.mark.parametrize("fault", ['rule r: a > "x"', "rule r: a > 1 example e: {a: 1} breaks s"])
def test_a_file_that_lacks_no_name_is_no_fragment(fault):
    top = 'include "part.req" let k = 1 override rule r: a > k'
    write(t__part=f"input a: int {fault}", t__top=top)
    assert findings("t", 1) == [("load_error", "t/part.req", 1, None)]


def test_a_comment_that_only_an_includer_needs_is_not_idle():
    part = "input a: int output y: bool\nrule r: a > 5 implies y  # lint: ignore gap"
    write(t__part=part, t__top='include "part.req" rule s: a > 7 implies not y')
    assert findings("t", 0) == []
    write(t__top='include "part.req"')
    assert findings("t", 0) == [("unused_ignore", "t/part.req", 2, None)]
