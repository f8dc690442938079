import itertools
import random
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest

import reqlang
from reqlang.scores.weights import round_to_grid

INF = float("inf")
TAGS = """
output tags: seq of {O, B, I}
rule bio: forall i in indices(tags): tags[i] == I implies tags[i - 1] in {B, I}
"""
SET = "output s: set of {a, b, c}  rule one: len(s) <= 1"
MIXED = "output s: set of {a, b}  output k: {lo, hi}  rule r: k == hi implies a in s"
ODD = [0.0, 1.0, -0.3, 1e-300, 5e-324, 1e-17, 1 + 2**-52, 9e8, 1e9, -1e9, INF, -INF]


@pytest.mark.parametrize("seed", range(40))
def test_the_grid_is_exact_fine_and_the_same_in_any_batch(seed):
    chance = random.Random(seed)
    scores = np.array(chance.choices(ODD[: 8 + 4 * (seed % 2)], k=3 * 2 * 5)).reshape(3, 2, 5)
    rounded, terms = scores.transpose(2, 0, 1).copy(), np.array([[3, 2, 1]])
    round_to_grid(rounded.reshape(-1), np.empty(5), terms)
    for row in range(5):
        alone, given = scores[:, :, row].copy(), scores[:, :, row]
        round_to_grid(alone.reshape(-1), np.empty(1), terms)
        weights = rounded[row]
        assert (alone == weights).all()
        assert (weights == np.rint(weights)).all()
        most = sum(Fraction(w) for w in np.abs(weights).max(axis=1))
        assert most <= 2**53
        assert most > 2**51 or not given.any()
        endless = np.abs(given) >= 1e9
        if endless.any():
            (large,) = set(np.abs(weights[endless]))
            assert large > 2 * np.where(endless, 0, np.abs(weights)).max(axis=1).sum()


@pytest.mark.parametrize("text", [TAGS, SET])
def test_a_batch_rounds_as_one_row_does(text):
    rules, chance = reqlang.loads(text), random.Random(0)
    rows = [[chance.choices(ODD, k=3) for _ in range(chance.randrange(4))] for _ in range(300)]
    rows = rows if text == TAGS else [line for row in rows for line in row]
    alone = [rules.verify(None, scores=row) for row in rows]
    assert list(rules.verify_batch(None, scores=rows)) == alone


@pytest.mark.parametrize(
    ("text", "options", "y"),
    [
        (SET, {"scores": [1, 3, 2], "labels": ["c", "a", "b"]}, {"a"}),
        (SET, {"scores": {"a": 1, "c": 3, "b": 2}}, {"c"}),
        (SET, {"scores": {"s": [1, 3, 2]}}, {"b"}),
        (SET, {"scores": pd.Series({"c": 3, "b": 1, "a": 2})}, {"c"}),
        (SET, {"probs": [0.9], "labels": ["b"]}, {"b"}),
        (TAGS, {"scores": [[5, 1], [5, 1]], "labels": ["I", "B"]}, ["B", "I"]),
        (
            TAGS,
            {"scores": [[0, 0], [0, 0]], "labels": ["B", "O"], "transitions": [[0, 1], [0, 0]]},
            ["B", "O"],
        ),
        (MIXED, {"scores": {"s": [-1, 1], "k": {"hi": 2, "lo": 0}}}, {"s": {"a", "b"}, "k": "hi"}),
        ("output a, b: bool  rule r: a != b", {"probs": [0.7, 0.8]}, {"a": False, "b": True}),
        (
            "output a, b: bool  rule r: a != b",
            {"scores": {"a": [1, 4], "b": 2}},
            {"a": True, "b": False},
        ),
    ],
)
def test_each_way_to_give_scores(text, options, y):
    rules = reqlang.loads(text)
    assert rules.verify(None, **options).y == y
    what = "probs" if "probs" in options else "scores"
    if not isinstance(options[what], pd.Series):
        assert rules.verify_batch(None, **options | {what: [options[what]]})[0].y == y


def padded(last):
    return np.array([[[0, 1, 0], [np.nan] * 3], [[0, 0, 1], last]])


def test_padding_is_never_read():
    answers = reqlang.loads(TAGS).verify_batch(None, scores=padded([0, 0, 9]), lengths=[1, 2])
    assert answers.y == [["B"], ["B", "I"]]


@pytest.mark.parametrize(
    ("text", "options", "said"),
    [
        (TAGS, {"scores": padded([0, np.nan, 0]), "lengths": [1, 2]}, "NaN in row 1"),
        (TAGS, {"scores": padded([0, 0, 0]), "lengths": [1, 3]}, "3 in row 1"),
        (TAGS, {"scores": [np.zeros((1, 3)), np.zeros((1, 2))]}, r"row 1: expected \(L, 3\)"),
        (TAGS, {"scores": [np.zeros((1, 3))], "transitions": np.zeros((2, 2))}, r"\(3, 3\)"),
        (TAGS, {"scores": [np.zeros((1, 3))], "Y": [["O", "O"]]}, "2 positions"),
        (SET, {"scores": np.zeros((2, 2))}, "3 numbers"),
        (SET, {"scores": np.zeros((2, 3)), "transitions": np.eye(3)}, "no output is one"),
        (MIXED, {"scores": np.zeros((2, 4))}, "must be a mapping"),
        (MIXED, {"scores": {"s": np.zeros((2, 2))}}, "no entry for the output `k`"),
        (MIXED, {"scores": {"s": np.zeros((2, 2)), "k": np.zeros((1, 2))}}, "as many"),
        ("output r: real", {"scores": [[1.0]]}, "takes no scores"),
    ],
)
def test_bad_scores_are_named(text, options, said):
    with pytest.raises(reqlang.DataError, match=said):
        reqlang.loads(text).verify_batch(None, **options)


@pytest.mark.parametrize("step", [1, 7, 4000, 10_000])
def test_many_labels_give_the_best_however_few_are_feasible(step):
    rules = reqlang.loads(f"output y: int in 1..5000  rule r: y % {step} == 0  rule s: y > 2")
    scores = np.random.default_rng(step).integers(0, 50, (4, 5000))
    allowed = [y for y in range(3, 5001) if y % step == 0]
    best = [max(allowed, key=lambda y, row=row: row[y - 1], default=None) for row in scores]
    batch = rules.verify_batch(None, scores=scores, on_reject="mark")
    assert batch.y.tolist() == best
    assert [rules.verify(None, scores=row, on_reject="mark") for row in scores] == list(batch)
    assert all(row.queries <= 5000 and row.conflict == ("r",) * (not allowed) for row in batch)


@pytest.mark.parametrize("engine", ["auto", "enumerate", "diagram", "sat", "z3"])
def test_text_beside_other_outputs_is_never_altered(engine):
    text = "output n: int in 0..4  output t: text  rule r: n == len(t)"
    answers = reqlang.loads(text, engine=engine).verify_batch(
        None, {"n": [0, 0], "t": ["e\u0301!", "too long"]}, on_reject="mark"
    )
    assert answers[0].y == {"n": 2, "t": "e\u0301!"}
    assert answers[1].reason == "no_candidate"


def test_many_clauses_keep_three_values():
    names = "abcd"
    signed = [(sign, name) for sign in ("", "not ") for name in names]
    clauses = list(itertools.combinations(signed, 2))
    text = "".join(f"rule r{at}: {s}{a} or {t}{b}\n" for at, ((s, a), (t, b)) in enumerate(clauses))
    rules = reqlang.loads(f"input a, b, c, d: optional bool\n{text}rule last: count(a, b) < 2")
    for values in itertools.product([True, False, None], repeat=4):
        x = dict(zip(names, values, strict=True))
        report, check = rules.validate([x]), rules.check(x)
        assert check.violated == tuple(name for name, r in report.rules.items() if not r.passed)
        assert check.unknown == tuple(name for name, r in report.rules.items() if r.unknown)


def test_rows_with_other_input_sets_share_their_work():
    text = """
    type Tag = {a, b, c, d}
    input banned: optional set of Tag  output tags: set of Tag
    rule allowed: forall t in banned: t not in tags  rule some: len(tags) >= 2
    """
    sets = [set(s) for size in range(5) for s in itertools.combinations("abcd", size)]
    X = {"banned": [*sets, None] * 30}
    scores = np.random.default_rng(0).normal(size=(len(X["banned"]), 4))
    fast, slow = (
        reqlang.loads(text, engine=engine).verify_batch(X, scores=scores, on_reject="mark")
        for engine in ("auto", "enumerate")
    )
    assert [(r.y, r.conflict) for r in fast] == [(r.y, r.conflict) for r in slow]
    assert 0 < fast.solver_calls < np.count_nonzero(~fast.ok)


@pytest.mark.parametrize("model", [{"scores": np.zeros((1, 3, 3))}, {"factors": [[]]}])
def test_lengths_under_a_misspelt_name_are_refused_and_not_taken_for_no_padding(model):
    rules = reqlang.loads(TAGS)
    assert rules.verify_batch(None, **model, lengths={"tags": [2]}).y == [["O", "O"]]
    with pytest.raises(reqlang.DataError, match="`lengths` must be a mapping from some of `tags`"):
        rules.verify_batch(None, **model, lengths={"tag": [2]})


def test_lengths_beside_one_vector_for_several_bools_are_refused():
    with pytest.raises(reqlang.DataError, match="`lengths` is for the scores of a sequence"):
        reqlang.loads("output a, b: bool").verify_batch(None, scores=[[1, 2]], lengths=[1])


def test_labels_from_an_iterator_serve_a_frame_and_every_call_of_a_wrapped_model():
    rules = reqlang.loads("output y: {p, q}")
    frame = pd.DataFrame([[1, 0], [0, 1]])
    assert rules.verify_batch(None, scores=frame, labels=iter("qp")).y.tolist() == ["q", "p"]
    model = rules.wrap(lambda x: [1, 0], output="scores", labels=iter("qp"))
    assert [model({}), model({})] == ["q", "q"]
