import itertools
import pickle

import pytest

import reqlang

NUMBERS = [None, -1, 0, 0.5, 1, 2, 3, 5000, 9000]
WORDS = [None, "a", "b", "c", "other"]
FAMILIES = [
    (
        [
            "int",
            "real",
            "int in 0..2",
            "real in 0..2",
            "optional int in 0..2",
            "{0, 2}",
            "{2, 1, 0}",
            "int in 0..5000",
            "optional real",
        ],
        NUMBERS,
    ),
    (["text", "optional text", "{a, b}", "{b, a}", "{b, c}", "optional {a}"], WORDS),
    (
        ["set of {a, b}", "set of {b, a}", "set of {b, c}", "set of text", "optional set of {a}"],
        [None, [], *([w] for w in WORDS[1:])],
    ),
    (
        ["seq[1] of int", "seq[2] of int", "seq[2] of real", "optional seq[2] of {0, 1}"],
        [None, [0], [0, 0], [0, 2], [0, 0.5]],
    ),
]
RELATIONS = {(0, 0): "neither", (1, 0): "stricter", (0, 1): "looser", (1, 1): "both"}


def diff(old, new, **options):
    return reqlang.loads(old).diff(reqlang.loads(new), **options)


@pytest.mark.parametrize(("types", "values"), FAMILIES)
def test_changed_declarations_agree_with_brute_force(types, values):
    files = [reqlang.loads(f"input v: {kind}") for kind in types]
    for old, new in itertools.product(files, repeat=2):
        before, after = ({str(v) for v in values if f.check({"v": v})} for f in (old, new))
        found = old.diff(new)
        assert (found.only_old is not None) == bool(before - after)
        assert (found.only_new is not None) == bool(after - before)
        assert found.relation == RELATIONS[bool(before - after), bool(after - before)]
        for pair, yes, no in ((found.only_old, old, new), (found.only_new, new, old)):
            assert pair is None or (yes.check(pair) and not no.check(pair))


@pytest.mark.parametrize(
    ("old", "new", "relation"),
    [
        ("rule r: a > 1", "rule other: a >= 2", "neither"),
        ("rule r: a > 1", "rule r: a > 2", "stricter"),
        ("rule r: a > 1", "rule r: a < 5", "both"),
        ("rule r: a > 1", "assume r: a > 1", "looser"),
        ("", "rule r: a == a", "stricter"),
        ("", "input b: bool", "stricter"),
        ("", "input b: optional bool", "neither"),
        ("output b: set of {x, y}", "", "looser"),
        ("output o: {x, y}  rule r: o == x", "output o: {y, x}  rule r: o == x", "neither"),
        ("output o: {x, y}  rule r: o == x", "output o: {y, x}  rule r: o == y", "both"),
        ("output o: {x, y}  rule r: o >= x", "output o: {y, x}  rule r: o >= x", "stricter"),
        ('input t: {x, y}  rule r: t != "x"', 'input t: text  rule r: t == "y"', "neither"),
        ("input n: {1, 5}  rule r: n > 2", "input n: real  rule r: n == 5", "neither"),
        (
            "rule r: forall i in 0..2: exists j in 0..3: j > i",
            "rule r: forall i in 0..2: exists j in 0..3: i > j",
            "stricter",
        ),
    ],
)
def test_the_relation(old, new, relation):
    found = diff(f"input a: optional int  {old}", f"input a: optional int  {new}")
    assert (found.relation, found.equivalent) == (relation, relation == "neither")
    assert pickle.loads(pickle.dumps(found)) == found


def test_rules_that_both_have_need_no_formula():
    shared = """input a: int  input s: seq of real  input t: text
        rule d: euclidean(s, s) < 1  rule w: contains(t, "x")  rule f: forall v in s: v > 0"""
    assert diff(shared, shared).equivalent is True
    assert diff(f"{shared} rule r: a > 1", f"{shared} rule r: a > 2").relation == "stricter"


def test_a_difference_past_the_longest_sequence_is_undecided():
    old, new = "input s: seq of bool", "input s: seq of bool  rule r: count(b for b in s) < 14"
    found = diff(old, new)
    assert (found.equivalent, found.relation) == (None, None)
    assert "up to 4 items" in str(found)
    assert diff(old, new, max_length=14).relation == "stricter"
    assert diff(old, "input s: seq[0] of bool", max_length=0).equivalent is None


def test_a_timeout_is_undecided():
    start = "input a, b, c: int in 1..  rule r: "
    assert (
        diff(f"{start} a ** 3 + b ** 3 == c ** 3", f"{start} false", timeout=0.3).equivalent is None
    )


def test_a_change_of_kind_is_named():
    with pytest.raises(reqlang.UnsupportedError, match="`v` changed from `int` to `text`"):
        diff("input v: int", "input v: text")


def test_the_new_rules_may_be_a_path(tmp_path):
    (tmp_path / "new.req").write_text("input a: int in 0..")
    assert reqlang.loads("input a: int").diff(tmp_path / "new.req").only_old == {"a": -1}
    with pytest.raises(reqlang.UnsupportedError, match="needs a rule file"):
        reqlang.loads("input a: int").diff(reqlang.from_function(max, [1]))


def test_a_pair_says_which_rules_refuse_it():
    old, new = (reqlang.loads(f"input n: int  rule r: n {sign} 0") for sign in "<>")
    text = str(old.diff(new))
    assert "old rules accept this pair:\n  Under the new rules it is not feasible\n" in text
    assert "new rules accept this pair:\n  Under the old rules it is not feasible\n" in text
