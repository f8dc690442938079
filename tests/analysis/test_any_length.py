"""Questions about sequences that are longer than `max_length`."""

import pytest

import reqlang

BIO = """output tags: seq of {O, B, I}
rule bio: forall i in indices(tags) where tags[i] == I: tags[i - 1] in {B, I}
"""


def kinds(text):
    return [finding.kind for finding in reqlang.loads(text).lint()]


@pytest.mark.parametrize(
    "claim", ["tags[0] != I", "(exists t in tags: t == I) implies (exists t in tags: t == B)"]
)
def test_the_bio_rule_proves(claim):
    assert reqlang.loads(BIO).prove(claim).holds is True


def test_a_long_counterexample_is_found():
    rules = reqlang.loads(BIO)
    tags = rules.prove("len(tags) < 30 or tags[1] != I").counterexample["tags"]
    assert (len(tags), tags[:2]) == (30, ["B", "I"])
    assert rules.check({}, tags)


@pytest.mark.parametrize(
    ("claim", "holds"),
    [
        ("sum(p for p in prices) >= 0", True),
        ("forall p in prices: p <= sum(q for q in prices)", True),
        ("len(prices) > 0 implies max(p for p in prices) <= 9", True),
        ("count(p > 3 for p in prices) <= len(prices)", True),
        ("sum(p for p in prices) <= 50", False),
        ("sum(p for p in prices) <= 5000", None),
    ],
)
def test_claims_about_numbers(claim, holds):
    rules = reqlang.loads("input prices: seq of real  rule r: forall p in prices: 0 <= p <= 9")
    assert rules.prove(claim).holds is holds


def test_a_bounded_sequence_is_covered_whole():
    rules = reqlang.loads("input s: seq[1..20] of int in 0..1")
    assert rules.prove("sum(n for n in s) <= 20").holds is True
    assert rules.prove("sum(n for n in s) <= 19").counterexample == {"s": [1] * 20}


def test_diff_reads_labels_by_value():
    old = reqlang.loads("output y: seq of {A, B}  rule r: len(y) > 50 implies y[0] == A")
    new = reqlang.loads("output y: seq of {B, A}  rule r: len(y) > 50 implies y[0] == B")
    assert old.diff(new).equivalent is not True


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("ok implies sum(n for n in s) < 9", []),
        ("ok and len(s) < 9", ["gap", "dead_label"]),
        ("ok or 1 / (len(s) - 9) < 0", ["unknown"]),
        ("ok or (forall n in s: n >= 0)", ["vacuous"]),
        ("ok and len(s) < 900", ["dead_label", "undecided"]),
    ],
)
def test_lint_of_a_long_input(rule, expected):
    found = kinds(f"input s: seq of int in 0..5  output ok: bool  rule r: {rule}")
    assert set(found) == set(expected)


def test_a_repeated_label_rules_out_a_gap():
    same = "input words: seq of text  rule same: len(tags) == len(words)"
    assert kinds(f"{BIO}{same}") == []


def test_a_loop_over_a_table_without_keys():
    text = "table t {n: int}  input s: seq of int  rule r: forall row in t: row.n in s"
    rules = reqlang.loads(text, tables={"t": {"n": [1, 2]}})
    assert rules.prove("len(s) > 0").holds is True


def test_a_gap_at_a_greater_length_is_found():
    rules = reqlang.loads(
        "input strict: bool  output y: seq of {A, B}\n"
        "rule r: strict implies count(t == A for t in y) <= 3 and count(t == B for t in y) <= 3"
    )
    assert [(f.kind, f.length, f.witness) for f in rules.lint()] == [("gap", 7, {"strict": True})]
