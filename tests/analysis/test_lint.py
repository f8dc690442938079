"""Each kind of finding, on files whose answers are plain to see."""

import datetime
import json
import pickle
import signal
import subprocess
import sys
import threading

import pytest

import reqlang

DECISION = "input age: int in 0..120  output d: {deny, review, approve}\n"
TAGS = "input words: seq of text  output tags: seq of {O, B}\n"
ANCHORS = {"anchors": [{"point": [0.0, 1.0]}]}
DISTANCE = "table anchors {point: seq[2] of real}  input p: seq[2] of real\n"
NEAR = "exists a in anchors: euclidean(p, a.point) <= 1"


def lint(text, tables=None, **options):
    return reqlang.loads(text, tables=tables).lint(**options)


def summary(text, **options):
    return [(f.kind, *f.rules) for f in lint(text, **options) if f.kind != "unused"]


def test_a_contradiction_is_the_only_finding_and_drops_later_rules_first():
    rules = "rule a: d == deny  rule t: true  rule b: d != deny  rule c: d == review"
    assert [(f.kind, f.severity, f.rules) for f in lint(DECISION + rules)] == [
        ("contradiction", "error", ("a", "b"))
    ]


def test_assumptions_that_leave_no_input_are_named():
    text = DECISION + "assume a: age > 5  assume b: age < 99  assume c: age < 3  rule r: d == deny"
    assert summary(text) == [("contradiction", "a", "c")]


def test_a_gap_has_a_round_witness_and_the_conflict_of_verify():
    text = DECISION + "rule old: age > 63 implies d == deny  rule adult: age > 17 implies d != deny"
    (gap,) = lint(text)
    assert (gap.kind, gap.witness, gap.line, gap.column) == ("gap", {"age": 70}, 2, 1)
    result = reqlang.loads(text).verify(gap.witness, "deny", on_reject="mark")
    assert gap.rules == result.conflict == ("old", "adult")
    assert lint(text + "  assume young: age < 60")[0].kind == "vacuous"


def test_checks_on_data_have_no_gap():
    assert summary("input n: int  rule r: n > 0") == []
    assert summary("input n: int  output ok: bool  rule r: n > 0") == [("gap", "r")]


REGRESSION = """input cost: real in 0..  output price, discount: real in 0..
rule margin: price - discount >= 1.1 * cost  rule small: discount <= 0.2 * price\n"""
MEMBERS = "{" + ", ".join(f"m{n}" for n in range(30)) + "}"
COPY = f"type M = {MEMBERS}  input a: set of M  output b: set of M  rule same: a == b\n"


@pytest.mark.parametrize(
    ("text", "more"),
    [
        (REGRESSION, "rule cap: price <= 1234.5"),
        ("input n: int  output m: int  rule above: m > n\n", "rule cap: m < 4321"),
        ("input n: int  output m: int  rule half: 2 * m in n..n + 1\n", "rule r: m != 777"),
        ("input x: real  output y: real  rule same: y == x + 0.5\n", "rule r: y != 77.25"),
        (COPY, "rule few: len(b) <= 20"),
    ],
)
def test_gaps_are_decided_where_no_few_outputs_serve_all_inputs(text, more):
    assert summary(text) == []
    (gap,) = lint(text + more)
    assert gap.kind == "gap"
    with pytest.raises(reqlang.Rejected) as raised:
        reqlang.loads(text + more).minimum(gap.witness)
    assert raised.value.result.conflict == gap.rules


def test_a_gap_over_the_reals_is_round():
    assert lint(REGRESSION + "rule cap: price <= 1234.5")[0].witness == {"cost": 2000}


def test_a_length_that_the_rules_forbid_is_no_gap():
    text = TAGS + "rule n: len(tags) == len(words) or len(tags) > 2  rule r: len(tags) != 1"
    assert "gap" not in [f.kind for f in lint(text)]
    assert "gap" not in [f.kind for f in lint(TAGS + "rule some: B in tags and len(words) >= 0")]


@pytest.mark.parametrize(
    ("rules", "witness"),
    [
        ("input n: int in 0..3  rule r: len(y) == n  rule q: len(y) >= 1", {"n": 0}),
        ("input n: int in 0..9  rule r: len(y) == n  rule q: len(y) <= 8", {"n": 9}),
        ("input w: seq of bool  rule r: len(y) == len(w)  rule q: y[0] == a", {"w": []}),
        ("input n: int in 0..9  rule r: len(y) == n  rule q: len(y) <= 9", None),
    ],
)
def test_an_input_that_rules_out_every_length_is_a_gap(rules, witness):
    gaps = [f for f in lint(f"output y: seq of {{a, b}}  {rules}") if f.kind == "gap"]
    assert [(gap.witness, gap.rules) for gap in gaps] == [(witness, ("r", "q"))] * bool(witness)


def test_a_gap_at_one_length():
    text = "input n: int in 0..2  output tags: seq of {O, B}\n"
    text += "rule same: len(tags) >= n  rule b: n == 2 implies count(t == B for t in tags) == 3"
    gap = lint(text)[0]
    assert (gap.kind, gap.witness, gap.length, gap.rules) == ("gap", {"n": 2}, 2, ("b",))
    assert gap.command.endswith("n=2 --length 2")
    assert reqlang.loads(text).count(gap.witness, length=2) == 0


@pytest.mark.parametrize(
    "rules",
    [
        "rule r: len(tags) <= 4000",
        "rule r: len(tags) > 4000",
        "rule r: tags[60] == B",
        "input n: int  assume a: n == len(words)  rule r: n < 50",
        "input n: int  assume a: n == len(words)  rule r: n > 50",
        "assume a: len(words) > 4  rule r: B in tags",
        "output ok: bool  rule r: ok implies len(tags) > 4000",
    ],
)
def test_what_holds_only_of_short_sequences_is_undecided(rules):
    notes = [f for f in lint(TAGS + rules) if f.kind not in ("unused", "gap")]
    assert {note.kind for note in notes} == {"undecided"}
    assert all("up to 4 items" in note.message for note in notes)


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ("rule r: len(tags) <= 4", []),
        ("rule r: len(tags) > 4", []),
        ("rule r: tags[6] == B", []),
        (
            "rule r: len(tags) != 2  rule s: len(tags) not in {2, 9}  rule t: len(tags) != 9",
            [("redundant", "r", "s"), ("redundant", "s", "r", "t"), ("redundant", "t", "s")],
        ),
        ("input n: int  assume a: n == len(words)  rule r: n < 5", [("gap", "r")]),
        ("input n: int  assume a: n == len(words)  rule r: n > 5", [("gap", "r")]),
        ("output ok: bool  rule r: ok implies len(tags) > 4", []),
    ],
)
def test_a_longer_sequence_settles_a_question(rules, expected):
    assert summary(TAGS + rules) == expected


def test_a_sequence_does_not_weaken_what_is_proved_without_it():
    text = TAGS + "output ok: bool  rule long: len(tags) > 4  rule a: ok  rule b: not ok"
    assert summary(text) == [("contradiction", "a", "b")]
    text = TAGS + "output ok: bool  rule long: ok or len(tags) > 4  rule a: ok  rule b: ok"
    assert {("redundant", "a", "b"), ("dead_label", "a")} <= set(summary(text))


def test_a_vacuous_rule_is_not_also_redundant():
    assert summary(DECISION + "rule r: age <= 120  rule s: d != deny or age > 3") == [
        ("vacuous", "r")
    ]


def test_each_redundant_rule_names_what_it_follows_from():
    text = "input a, b, c, d: real  rule ab: a < b  rule bc: b < c  rule cd: c < d  rule ac: a < c"
    assert summary(text) == [("redundant", "ac", "ab", "bc")]
    assert summary("input a: int  rule r: a > 0  rule s: a > 0") == [
        ("redundant", "r", "s"),
        ("redundant", "s", "r"),
    ]


@pytest.mark.parametrize(
    ("kind", "rule", "label"),
    [
        ("{a, b, c}", "y != b", "b"),
        ("{1, 2, 5}", "y < 3", 5),
        ("bool", "y", False),
        ("row of t", "y.n > 1", "k"),
        ("set of {a, b, c}", "b not in y", "b"),
        ("seq[2] of {a, b, c}", "y[0] == a and y[1] != b", "b"),
    ],
)
def test_dead_labels(kind, rule, label):
    rows = {"t": [{"key": "k", "n": 1}, {"key": "l", "n": 2}]}
    found = lint(f"table t {{key: text, n: int}}\noutput y: {kind}  rule r: {rule}", rows)
    dead = [(f.name, f.label, f.rules, f.line, f.column) for f in found if f.kind == "dead_label"]
    assert dead == [("y", label, ("r",), 2, 8)]


def test_the_dead_labels_of_a_long_table_are_bounded():
    rows = {"t": [{"key": n} for n in range(300)]}
    *dead, note = lint("table t {key: int}  output y: row of t  rule r: y.key >= 250", rows)
    assert [finding.label for finding in dead] == list(range(100))
    assert note.kind == "undecided"
    assert "150 more labels" in note.message


def test_one_dead_label_is_found_in_a_long_table():
    rows = {"t": {"key": range(5000), "least": [200 if n == 4321 else n % 19 for n in range(5000)]}}
    text = "table t {key: int, least: int}  input age: int in 0..99  output y: row of t\n"
    found = lint(text + "rule r: age >= y.least", rows)
    assert [(finding.kind, finding.label) for finding in found] == [("dead_label", 4321)]


def test_unknown_shows_a_missing_value_only_where_it_matters():
    text = "input a, b: optional int  rule r: a > 0  rule s: default(b, 1) > 0"
    (finding,) = lint(text)
    assert (finding.kind, finding.witness) == ("unknown", {"a": None, "b": 0})
    (finding,) = lint("input a, b: int  rule r: a // (b - 30) > 0")
    assert finding.witness == {"a": 0, "b": 30}


def test_unused_declarations():
    text = """type Used = int  type Idle = {p, q}  type Looped = {u, v}
    table t {key: text, n: Used}  table idle {key: text}
    input count, hidden, assumed, viaLet: int  input row: row of t  output y: bool
    let f(hidden) = hidden + viaLet  let g = count  let h = g
    assume a: assumed > 0
    rule r: count(f(1) > row.n, exists w in Looped: w == u) > 1"""
    rows = {"t": [{"key": "k", "n": 1}], "idle": [{"key": "k"}]}
    unused = [f for f in lint(text, rows) if f.kind == "unused"]
    assert [f.name for f in unused] == ["Idle", "idle", "count", "hidden", "y", "g", "h"]
    assert str(unused[0]) == "<rules>:1:23: note: no rule reads the type `Idle` [unused]"


def test_a_rule_with_no_formula_does_not_stop_the_rest():
    text = "input n: int  output ok: bool  rule far: exists i in 0..n: i == 5\n"
    assert summary(text + "rule a: ok  rule b: ok or n > 0") == [
        ("redundant", "b", "a"),
        ("dead_label", "a"),
        ("undecided", "far"),
    ]


def test_an_assumption_with_no_formula_still_judges_witnesses():
    text = f"{DISTANCE}output ok: bool  assume close: {NEAR}  rule r: p[0] < 50"
    assert {kind for kind, *_ in summary(text, tables=ANCHORS)} == {"undecided"}


def test_no_time_is_a_few_notes_and_never_silence():
    rules = "\n".join(f"rule r{n}: age != {n} or d == deny" for n in range(100))
    found = lint(DECISION + rules, timeout=1e-9)
    assert {finding.kind for finding in found} == {"undecided"}
    assert len(found) < 10
    assert len({name for finding in found for name in finding.rules}) == 100


def test_a_hard_question_leaves_time_for_the_others():
    text = "input a, b, c: int in 1..  rule cubes: a ** 3 + b ** 3 != c ** 3  rule r: a > 0"
    found = summary(text, timeout=2)
    assert ("vacuous", "r") in found
    assert ("undecided", "cubes") in found


def test_ctrl_c_ends_a_question_that_has_no_timeout():
    def interrupt_soon(done, total):
        if done == 2:
            threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()

    text = "input a, b, c: int in 1..  rule cubes: a ** 3 + b ** 3 != c ** 3"
    with pytest.raises(KeyboardInterrupt):
        lint(text, timeout=None, progress=interrupt_soon)


def test_progress_rises_to_its_total():
    calls = []
    lint(DECISION + "rule r: d != deny or age > 3", progress=lambda *call: calls.append(call))
    assert calls == sorted(calls)
    assert (calls[0][0], calls[-1][0]) == (0, calls[-1][1])


def test_findings_pickle_and_become_json():
    text = "input day: date  input s: set of {a, b}  output y: bool\n"
    found = lint(text + "rule r: day != 2024-03-01 or len(s) < 2")
    assert found[0].witness == {"day": datetime.date(2024, 3, 1), "s": {"a", "b"}}
    assert pickle.loads(pickle.dumps(found)) == found
    plain = json.loads(json.dumps(found[0].to_dict()))
    assert (plain["rules"], plain["witness"]) == (["r"], {"day": "2024-03-01", "s": ["a", "b"]})


@pytest.mark.parametrize(
    "options", [{"max_length": -1}, {"max_length": None}, {"timeout": 0}, {"progress": 3}]
)
def test_bad_arguments(options):
    with pytest.raises(reqlang.DataError, match=next(iter(options))):
        lint(DECISION, **options)


def test_a_python_function_cannot_be_linted():
    with pytest.raises(reqlang.UnsupportedError, match="needs a rule file"):
        reqlang.from_function(lambda x, y: True, [0]).lint()


def test_finding_is_exported_without_a_solver():
    code = "import sys; from reqlang import Finding; print({'z3', 'pysat'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


def test_a_word_of_a_script_without_spaces_is_pointed_out():
    rules = reqlang.loads(
        'input s: text  rule city: contains_word(s, "東京")  rule town: contains_word(s, "Köln")'
    )
    assert not rules.check({"s": "私は東京に住む Köln"})
    assert [f.rules for f in rules.lint() if f.kind == "unspaced_word"] == [("city",)]


MIX = "input songs: table {id: text, artist: text, explicit: bool}  output mix: "
APART = "rule apart: forall i in indices(mix): mix[i].artist != mix[i-1].artist\n"
CLEAN = "rule clean: not mix[0].explicit\n"


def test_a_ranking_of_input_rows_has_its_length_in_a_proof():
    start = MIX + "ranking[2] of row of songs\n"
    assert summary(start + CLEAN + APART) == summary(start + APART) == [("contradiction", "apart")]
    mended = lint(start + APART.replace("):", ") where i > 0:"))
    assert all(finding.severity == "note" for finding in mended)
    assert any("an output that picks rows of an input table" in f.message for f in mended)


def test_a_gap_is_shown_where_rules_clash_and_failing_that_where_one_is_unknown():
    start = "input income, debt: real in 0..  input good: bool  output ok: bool\n"
    text = start + "rule cap: debt / income > 0.4 implies not ok  rule loyal: good implies ok"
    x = lint(text)[0].witness
    assert x["good"]
    assert x["debt"] > 0.4 * x["income"] > 0
    gap = lint(start + "rule cap: ok == (debt / income < 0.4)")[0]
    assert (gap.kind, gap.witness["income"]) == ("gap", 0)
