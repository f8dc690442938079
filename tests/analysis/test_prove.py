import datetime
import itertools
import os
import pickle
import random
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import reqlang
from reqlang.analysis import entailment

CUBES = "input a, b, c: int in 1..  rule r: a ** 3 + b ** 3 == c ** 3"


def prove(rules, claim, **options):
    return reqlang.loads(rules).prove(claim, **options)


@pytest.mark.parametrize(
    ("rules", "claim"),
    [
        ("input a: int  rule r: a == 7", "a // -2 == -4 and a % -2 == -1"),
        ("input a, b: real  rule r: a / b > 1", "b != 0"),
        (
            "input a: optional int  output ok: bool  rule r: a < 5 implies not ok",
            "ok implies a >= 5",
        ),
        ("input d: date", "0001-01-01 <= d <= 9999-12-31"),
        ("input a: real  let twice(v) = 2 * v  rule r: twice(a) > 0.2", "twice(a) + 0.1 > 0.3"),
        ('input t, u: text  rule r: t == u and u in {"a", "b"}', 't != "c"'),
        ("input s: set of text  input t, u: text  rule r: t in s and u not in s", "t != u"),
        ("input s: set of int  rule r: 7 in s", "7 in s or 8 in s"),
        ("input s: seq[3] of int in 0..5", "sum(s) <= 15"),
        ("input a: int  assume positive: a > 0", "a >= 1"),
        ('input a: int  input t: text  rule r: a > 1  rule s: contains(t, "x")', "a > 0"),
        (
            "input a: int  input s: seq[2] of real  rule r: a > 1  rule d: euclidean(s, s) < a",
            "a > 0",
        ),
    ],
)
def test_a_true_claim_is_proved(rules, claim):
    proof = prove(rules, claim)
    assert (proof.holds, proof.counterexample, proof.limits) == (True, None, ())
    assert str(proof).endswith("that the rules accept.")


@pytest.mark.parametrize(
    ("rules", "claim", "expected"),
    [
        ("input a: int", "a < 1234", {"a": 2000}),
        ("input a: real in 0..1", "a <= 0.41 or a >= 0.43", {"a": 0.42}),
        ("input a: int in 18..120  input b: optional bool", "a < 65", {"a": 70, "b": False}),
        ("input a: optional int  assume positive: a > 0", "a > 0", {"a": None}),
        ("input a: real", "1 / a != 0", {"a": 0.0}),
        ("input a, b: real  rule r: a == 3 * b", "a <= 0", {"a": 3.0, "b": 1.0}),
        ("input d: date", "d < 2030-05-05", {"d": datetime.date(2031, 1, 1)}),
        ("input s: seq of int in 0..5", "sum(s) < 10", {"s": [5, 5]}),
        ("input s: optional set of {a, b, c}", "not (b in s)", {"s": frozenset("b")}),
        ("input s: set of int", "len(s) < 1 or 3 not in s", {"s": frozenset([3])}),
        ("input t, u, v: text", "t == u or u == v or t == v", {"t": "a", "u": "b", "v": "c"}),
        ("input t: text", "len(t) > 0", {"t": ""}),
        ("input t: text", 'lower(t) != "no" or t == "no"', {"t": "NO"}),
    ],
)
def test_a_counterexample_is_one_that_a_person_would_type(rules, claim, expected):
    proof = prove(rules, claim)
    assert (proof.holds, proof.counterexample) == (False, expected)


@pytest.mark.parametrize(
    ("rules", "claim", "reason"),
    [
        ("input s: seq of bool", "len(s) < 5000", "up to 4 items"),
        ("input s: seq of bool  input n: int  rule r: n == len(s)", "n < 50", "up to 4 items"),
        ("input t: text", 'len(split(t, ",")) < 9', "at most 4 parts"),
        ("input t: text", "len(t) != 2 * 40000", "over 10,000 characters"),
        ("input s: set of text", "len(s) < 50", "some strings"),
        ("input s: set of int  input n: int  rule r: n in s", "n * 7 != 7007", "some numbers"),
        ("input s: seq[2] of real", "euclidean(s, s) == 0", "`euclidean`"),
        ("input a: real", "3 * a != 1", "no double"),
        ("input a: real", "a * a != 2", "no double"),
    ],
)
def test_what_is_covered_in_part_is_never_a_proof(rules, claim, reason):
    proof = prove(rules, claim)
    assert (proof.holds, proof.counterexample, bool(proof)) == (None, None, False)
    assert reason in str(proof)


def test_a_longer_sequence_can_be_asked_for():
    proof = prove("input s: seq of bool", "len(s) < 5", max_length=6)
    assert proof.counterexample == {"s": [False] * 5}
    counted = "input s: seq of bool  input n: int  rule r: n == len(s)"
    assert prove(counted, "n < 15").holds is None
    assert prove(counted, "n < 15", max_length=15).counterexample["n"] == 15


@pytest.mark.parametrize("extra", ["", "input unused: real"], ids=["sat", "z3"])
@pytest.mark.parametrize("sign", ["//", "%", "/"])
def test_division_means_what_it_does_in_python(sign, extra):
    rules = reqlang.loads(f"input a, b: int in -9..9  {extra}")
    for a, b in itertools.product([-7, 0, 7], [-2, 0, 2]):
        value = f"== {eval(f'{a} {sign} {b}')}" if b else "is missing"
        assert rules.prove(f"a == {a} and b == {b} implies a {sign} b {value}").holds is True
    assert rules.prove(f"a {sign} b < 100").counterexample["b"] == 0


def test_a_claim_reads_tables():
    text = "table t {k: text, n: int}  input age: int  output o: row of t  rule r: age >= o.n"
    rules = reqlang.loads(text, tables={"t": {"k": ["x", "y"], "n": [12, 18]}})
    assert rules.prove("o == y implies age > 17").holds is True
    assert rules.prove("forall r in t: age >= r.n").counterexample["o"] == "x"
    assert len(rules.program.tables[0].fields) == 2


def test_a_proof_from_contradictory_rules_says_so():
    assert "no pair at all" in str(prove("input a: int  rule r: a > a", "a == 5"))


@pytest.mark.parametrize(
    ("claim", "column", "words"),
    [("a > 1 and aa > 1", 11, "`aa`"), ("a >", 4, "expected"), ("f(true) > 1", 1, "on line 2")],
)
def test_an_error_is_placed_in_the_claim(claim, column, words):
    with pytest.raises(reqlang.RuleError, match=words) as caught:
        prove("input a: int\nlet f(v) = v + a", claim)
    assert (caught.value.line, caught.value.column) == (1, column)


@pytest.mark.parametrize(
    "options", [{"max_length": -1}, {"max_length": None}, {"timeout": 0}, {"claim": 1}]
)
def test_bad_arguments_are_refused(options):
    with pytest.raises(reqlang.DataError, match=next(iter(options))):
        reqlang.loads("input a: int").prove(**{"claim": "a > 0", **options})


def test_a_case_that_the_evaluator_denies_is_no_answer(monkeypatch):
    monkeypatch.setattr(entailment, "requirements_of", lambda program: [])
    proof = prove("input a: int  rule r: a > 5", "a > 0")
    assert proof.holds is None
    assert "did not confirm" in str(proof)


def test_a_timeout_is_undecided():
    proof = prove(CUBES, "false", timeout=0.2)
    assert proof.holds is None
    assert proof.limits


def test_ctrl_c_is_raised():
    prove("input a: real", "a > 0")
    timer = threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        with pytest.raises(KeyboardInterrupt):
            prove(CUBES, "false", timeout=20)
    finally:
        timer.cancel()


def test_a_proof_pickles_and_needs_no_solver_to_import():
    proof = prove("input d: date", "d < 2024-01-01")
    assert pickle.loads(pickle.dumps(proof)) == proof
    assert proof.to_dict()["counterexample"] == {"d": "2024-01-01"}
    code = (
        "import sys; from reqlang import Diff, Proof; assert not {'z3', 'pysat'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


ATOMS = [
    "t == u", 't == "a"', 'u in {"a", "b"}', "t in s", "u in s", '"a" in s', "t is missing",
    "q[0] == t", "q[n] == u", "u in q", 'default(t, "b") == u', "n > 0", "1 // n == 1",
    "(if n == 0 then t else u) in s", "(forall v in q: v in s)", "q[0] == q[1]",
]  # fmt: skip


def test_random_claims_about_text_agree_with_brute_force():
    start = "input t: optional text  input u: text  input s: set of text  input q: seq[2] of text "
    start += "input n: optional int in 0..2"
    words = "abxyzw"
    sets = [[*chosen] for size in range(7) for chosen in itertools.combinations(words, size)]
    # Up to renaming, the first unmentioned word is x, the next is y, and so on.
    cases = itertools.product([None, *"abx"], "abxy", sets, "abxyz", words, [None, 0, 1, 2])
    rows = [
        {"t": t, "u": u, "s": s, "q": [v, w], "n": n}
        for t, u, s, v, w, n in cases
        if {*s} <= {"a", t, u, v, w}
        and "xyzw".startswith("".join(dict.fromkeys(c for c in (t or "a", u, v, w) if c > "b")))
    ]
    truths = {
        text: reqlang.loads(f"{start}  rule r: {text}").check_batch(rows)
        for atom in ATOMS
        for text in (f"({atom})", f"not ({atom})")
    }
    draw, answers = random.Random(5), set()
    for _ in range(80):
        given, wanted = draw.sample([*truths], 4), draw.sample([*truths], 3)
        accepted = np.all([truths[text] for text in given], axis=0)
        expected = bool(np.any([truths[text] for text in wanted], axis=0)[accepted].all())
        proof = prove(f"{start}  rule r: {' and '.join(given)}", " or ".join(wanted))
        assert proof.holds is expected, (given, wanted)
        answers.add(expected)
    assert answers == {True, False}


def test_a_row_is_looked_up_in_a_long_set():
    text = (
        "table t {k: int}  input seen: set of row of t  output o: row of t  rule r: o not in seen"
    )
    rules = reqlang.loads(text, tables={"t": {"k": range(3000)}})
    assert rules.prove("7 in seen implies o != 7").holds is True
    assert rules.prove("o != 1234").counterexample == {"seen": frozenset(), "o": 1234}


def test_lowering_stops_at_the_timeout():
    claim = "forall i in 0..999: forall j in 0..499: a * i != j + b"
    assert prove("input a, b: int", claim, timeout=0.2).limits == ("the solver ran out of time",)
