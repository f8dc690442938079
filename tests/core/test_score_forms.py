"""Scores and answers in the forms that models return them."""

import enum

import numpy as np
import pandas as pd
import polars as pl
import pytest

import reqlang

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

ONE = reqlang.loads("input n: optional int  output y: {a, b, c}  rule r: y == c implies n > 0")
YES = reqlang.loads("output y: bool")
X = {"n": [1, 0]}


@pytest.mark.parametrize(("name", "y"), [("p_false", False), ("False", False), ("p_true", True)])
def test_a_lone_column_is_for_the_truth_that_it_names(name, y):
    frame = pd.DataFrame({name: [0.9, 0.2]})
    for column in (frame, frame[name], pl.from_pandas(frame), pl.from_pandas(frame)[name]):
        assert YES.verify_batch(None, probs=column).y.tolist() == [y, not y]
    assert YES.verify(None, probs=frame.iloc[0]).y is y
    assert YES.verify(None, scores=frame[:1]).y is y


def test_headings_that_are_passed_over_warn():
    frame = pd.DataFrame({"p_c": [0.7], "p_b": [0.2], "rest": [0.1]})
    with pytest.warns(UserWarning, match='by position, and "p_c" is taken for "a"'):
        assert ONE.verify({"n": 1}, probs=frame).y == "a"
    frame = frame.rename(columns={"rest": "p_a"})
    with pytest.warns(UserWarning, match="`labels` is in another order"):
        assert ONE.verify({"n": 1}, probs=frame, labels=list("abc")).y == "a"
    assert ONE.verify({"n": 1}, probs=frame.set_axis(["x", "y", "z"], axis=1)).y == "a"


@pytest.mark.parametrize(
    ("declared", "shape"),
    [("{a, b}", (3, 2)), ("set of {a, b}", (3, 2)), ("seq of {a, b}", (3, 4, 2))],
)
def test_a_nan_rejects_only_its_row(declared, shape):
    rules, scores = reqlang.loads(f"output y: {declared}"), np.ones(shape)
    scores[1].flat[-1] = np.nan
    answers = rules.verify_batch(None, scores=scores, on_reject="mark")
    assert answers.reasons.tolist() == [None, "invalid_output", None]
    assert rules.verify(None, scores=scores[1], on_reject="mark").reason == "invalid_output"
    with pytest.raises(reqlang.DataError, match="NaN in row 1"):
        rules.verify_batch(None, scores=scores)


def test_a_pipelines_answer():
    answer = [{"label": k, "score": p} for k, p in [("c", 0.6), ("b", 0.3), ("a", 0.1)]]
    assert ONE.verify({"n": 0}, probs=answer).y == "b"
    assert ONE.verify_batch(X, probs=[answer, answer]).y.tolist() == ["c", "b"]
    assert ONE.verify_batch(X, probs=[answer[0], answer[1]]).y.tolist() == ["c", "b"]


@pytest.mark.parametrize("key", [int, str])
def test_labels_as_an_id2label(key):
    labels = {key(2): "a", key(0): "c", key(1): "b"}
    assert ONE.verify_batch(X, scores=[[3, 2, 1]] * 2, labels=labels).y.tolist() == ["c", "b"]


def test_a_multi_output_predict_proba():
    from sklearn.tree import DecisionTreeClassifier

    rules = reqlang.loads("output u: {b, a}  output v: {d, c}")
    model = DecisionTreeClassifier().fit([[0], [1]], [["a", "d"], ["b", "c"]])
    y = rules.verify_batch(None, probs=model.predict_proba([[0], [1]]), labels=model.classes_).y
    assert (y["u"].tolist(), y["v"].tolist()) == (["a", "b"], ["d", "c"])
    model.fit([[0], [1]], [[1, 0], [0, 1]])
    answers = reqlang.loads("output y: set of {a, b}").verify_batch(
        None, probs=model.predict_proba([[0], [1], [1]])
    )
    assert answers.y.tolist() == [[True, False], [False, True], [False, True]]


def test_an_audit_takes_factors():
    rules = reqlang.loads("output y: seq of {a, b}  rule r: y[0] == y[1]")
    factors = [[((0, 1), [[0, 5], [0, 1]])]]
    audit = rules.audit(None, [["b", "b"]], scores=np.zeros((1, 2, 2)), factors=factors)
    assert (audit.wrong_before, audit.wrong_after) == (1, 0)


def test_a_batch_explains_an_unknown_rule_as_one_row_does():
    said = str(ONE.verify_batch({"n": [None]}, ["c"])[0])
    assert "`r` is unknown for n = missing" in said
    assert said == str(ONE.verify({"n": None}, "c"))


@pytest.mark.parametrize(
    "kind",
    [
        enum.Enum("ByValue", {"A": "a", "B": "b", "C": "c"}),
        enum.Enum("ByName", "a b c"),
        enum.IntEnum("ByName", "a b c"),
        enum.Enum("ValueFirst", {"c": "a", "b": "b", "a": "c"}),
    ],
)
def test_a_python_enum_is_its_member(kind):
    a, b, c = kind
    assert ONE.check_batch(X, [c, c]).tolist() == [True, False]
    assert ONE.verify({"n": 0}, c).y == "a"
    assert ONE.verify({"n": 0}, scores={c: 3, b: 2, a: 1}).y == "b"
    assert reqlang.loads("input s: set of {a, b, c}  rule r: b in s").check({"s": {a, b}})
    assert ONE.check({"n": enum.Enum("Size", "small").small}, "c")


def test_indexes_in_different_orders_warn_and_are_paired_by_position():
    frame = pd.DataFrame(X, index=["ann", "bob"])
    Y = pd.Series(["c", "a"], index=["bob", "ann"])
    scores = pd.DataFrame([[0, 0, 1], [1, 0, 0]], Y.index, list("abc"))
    for call, name in [
        (lambda: ONE.check_batch(frame, Y).all(), "`X` and `Y`"),
        (lambda: ONE.sample(frame, {"y": Y}).consistent.all(), "`X` and `Y`"),
        (lambda: ONE.verify_batch(frame, scores=scores).y[0] == "c", "`X` and `scores`"),
        (lambda: ONE.audit(frame, Y, ["c", "a"]).wrong_before == 0, "`X` and `truth`"),
        (lambda: ONE.check_batch({"n": frame["n"], "m": Y}, list(Y)).all(), "the columns of `X`"),
    ]:
        with pytest.warns(UserWarning, match=f"{name} have the same index") as caught:
            assert call()
        assert [warning.filename for warning in caught] == [__file__]
    for one, other in [(["ann", "bob"],) * 2, ([0, 1], [1, 0]), (["ann", "bob"], [7, 8])]:
        assert ONE.check_batch(frame.set_axis(one), Y.set_axis(other)).all()


def test_scores_in_the_wrong_call_or_argument_get_a_hint():
    for scores in ([0.7, 0.2, 0.1], np.float32([[0.7, 0.2, 0.1]])):
        with pytest.raises(reqlang.Rejected, match="pass them as `probs=`"):
            ONE.verify({"n": 1}, scores)
    assert "probs" not in str(ONE.verify({"n": 1}, list("abc"), on_reject="mark"))
    with pytest.raises(reqlang.DataError, match=r"use `verify_batch`$"):
        ONE.verify(pd.DataFrame({"n": [1, 2]}), probs=np.full((2, 3), 1 / 3))
