"""`verify_batch` enforces data set rules, and whatever cannot says so."""

import pickle

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import LinearConstraint, linear_sum_assignment, milp

import reqlang
from reqlang import Rejected, UnsupportedError

LOANS = """
input age: int in 0..
output ok: bool
rule adult: ok implies age >= 18
dataset rule two f"{count(r.ok for r in rows)} are too many": count(r.ok for r in rows) <= 2
"""
AGES = {"age": [30, 16, 40, 50, -1]}
SCORES = [[0, 3], [0, 9], [0, 1], [0, 2], [0, 9]]
BUDGET = "output pay: real in 0..  dataset rule budget: sum(r.pay for r in rows) <= 10\n"


def test_a_row_says_which_rule_it_was_changed_for():
    answers = reqlang.loads(LOANS).verify_batch(AGES, scores=SCORES, on_reject="mark")
    assert answers.y.tolist() == [True, False, False, True, None]
    assert answers.status.tolist() == ["kept", "repaired", "repaired", "kept", "rejected"]
    assert answers.violated_names() == [(), ("adult",), ("two",), (), ()]
    for result in answers[2], pickle.loads(pickle.dumps(answers))[2]:
        assert str(result) == (
            "repaired True to False\n"
            "  data set rule `two` does not hold for the rows together: 3 are too many"
        )
        assert [(f.rule, f.message) for f in result.failures] == [("two", "3 are too many")]


def test_an_enum_of_integers_is_put_in_order():
    rules = reqlang.loads("output y: {1, 2, 5}  dataset rule up: default(previous(y) <= y, true)")
    assert rules.verify_batch(None, scores=[[0, 1, 3], [2, 4, 0]]).y.tolist() == [2, 2]


def test_a_batch_that_meets_the_rules_takes_no_search():
    answers = reqlang.loads(LOANS).verify_batch({"age": [30, 40, 50]}, [True, False, True])
    assert (answers.status.tolist(), answers.queries, answers.solver_calls) == (["kept"] * 3, 3, 0)


def test_an_empty_batch_has_no_row_to_reject():
    assert len(reqlang.loads(LOANS).verify_batch({"age": []}, [])) == 0


def test_warnings_and_rules_that_read_no_output_are_not_enforced():
    rules = reqlang.loads(
        "input id: int  output ok: bool  dataset rule key: unique(id)\n"
        "dataset warn few: count(r.ok for r in rows) <= 1"
    )
    assert rules.verify_batch({"id": [1, 1]}, [True, True]).status.tolist() == ["kept"] * 2
    assert rules.verify({"id": 1}, True).status == "kept"


@pytest.mark.parametrize("size", [3, 300])
def test_without_a_joint_answer_every_row_is_rejected(size):
    rules = reqlang.loads(LOANS + "dataset rule some: count(r.ok for r in rows) >= 2")
    X, Y = {"age": [30] + [10] * (size - 1)}, [False] * size
    answers = rules.verify_batch(X, Y, on_reject="mark")
    assert answers.y.tolist() == [None] * size
    assert {(result.reason, result.conflict) for result in answers} == {
        ("infeasible", ("adult", "some"))
    }
    with pytest.raises(Rejected, match="nothing satisfies `adult`, `some` together"):
        rules.verify_batch(X, Y)


def test_a_search_that_runs_out_of_time_rejects_every_row():
    answers = reqlang.loads(LOANS).verify_batch(
        {"age": [30] * 3}, [True] * 3, timeout=1e-9, on_reject="mark"
    )
    assert answers.reasons.tolist() == ["undecided"] * 3
    assert not answers.optimal.any()


@pytest.mark.parametrize(
    ("rule", "name"),
    [
        ("dataset rule spread: sum(r.pay * r.pay for r in rows) <= 50", "spread"),
        ("dataset rule middle: median(r.pay for r in rows) <= 1", "middle"),
        ("rule own: pay * pay <= 100", "own"),
    ],
)
def test_a_rule_that_is_not_linear_is_named(rule, name):
    with pytest.raises(UnsupportedError, match=f"linear program, but in rule `{name}`"):
        reqlang.loads(BUDGET + rule).verify_batch(None, [8.0, 9.0])


def test_any_rule_about_one_label_is_linear():
    rules = reqlang.loads(
        "input n: int  output y: {1..6}  rule divides: n % (y * y) == 0\n"
        "dataset rule apart: unique(y)"
    )
    assert rules.verify_batch({"n": [36, 4, 9]}, [2, 2, 1]).y.tolist() == [3, 2, 1]


@pytest.mark.parametrize(
    ("statement", "expected"),
    [("repair pay weight w", [8, 0, 2]), ("repair pay by squared", [5, 2, 3])],
)
def test_reals_share_a_budget(statement, expected):
    rules = reqlang.loads("input w: real\n" + BUDGET + statement)
    answers = rules.verify_batch({"w": [3, 1, 2]}, [8.0, 5.0, 6.0])
    assert answers.y.tolist() == pytest.approx(expected, abs=1e-5)
    assert answers.optimal.all()


def test_the_fewest_rows_change_and_a_gap_is_filled_for_nothing():
    rules = reqlang.loads(
        "output id: text  output n: int in 0..  repair n by changed\n"
        "dataset rule all: sum(r.n for r in rows) == 10"
    )
    for middle in 9, None:
        answers = rules.verify_batch(None, {"id": list("abc"), "n": [4, middle, 3]})
        assert answers.y["n"].tolist() == [4, 3, 3]


def test_a_kept_row_with_a_bad_weight_or_score_stays():
    rules = reqlang.loads("input w: real\n" + BUDGET + "repair pay weight w")
    assert rules.verify_batch({"w": [0, 1]}, [8.0, 5.0]).y.tolist() == [8, 2]
    answers = rules.verify_batch({"w": [0, 1]}, [11.0, 5.0], on_reject="mark")
    assert answers.reasons.tolist() == ["no_candidate"] * 2
    scores = [[np.nan, 0], [0, 5], [0, 4]]
    answers = reqlang.loads(LOANS).verify_batch(
        {"age": [30] * 3}, [True] * 3, scores=scores, on_reject="mark"
    )
    assert answers.y.tolist() == [True, True, False]


def test_sequences_keep_their_lengths_and_text_stays():
    rules = reqlang.loads(
        "output note: text  output y: seq of int in 0..9  repair y weight i + 1 for i\n"
        'dataset rule all: sum(sum(r.y) for r in rows where r.note != "free") <= 9'
    )
    answers = rules.verify_batch(
        None, {"note": ["a", "free", "b", "c"], "y": [[1, 4], [9], [], [2, 5]]}
    )
    assert list(answers.y["y"]) == [[0, 4], [9], [], [0, 5]]
    assert answers.status.tolist() == ["repaired", "kept", "kept", "repaired"]


@pytest.mark.parametrize("kind", ["int in 0..", "int in 0..1"])
def test_the_smallest_answers_go_row_by_row(kind):
    rules = reqlang.loads(f"output a, b: {kind}  dataset rule one: rows[0].b + rows[1].a == 1")
    answers = rules.verify_batch(None, {"a": [0, 0], "b": [0, 0]}, strategy="minimum")
    assert [result.y for result in answers] == [{"a": 0, "b": 0}, {"a": 1, "b": 0}]


def test_probabilities_multiply():
    rules = reqlang.loads("output y: {a, b, c}  dataset rule apart: unique(y)")
    probs = [[0.6, 0.39, 0.01], [0.04, 0.001, 0.002]]
    assert rules.verify_batch(None, probs=probs).y.tolist() == ["b", "a"]
    assert rules.verify_batch(None, scores=probs).y.tolist() == ["a", "c"]


def test_scores_keep_their_sizes_where_a_label_has_none():
    rules = reqlang.loads("output y: {a, b, c}  dataset rule apart: unique(y)")
    assert rules.verify_batch(None, scores=[[9, 2], [1, -9]], labels=["a", "b"]).y[1] == "a"
    assert rules.verify_batch(None, scores=[[90, 2], [1, -9]], labels=["a", "b"]).y[0] == "a"


def test_an_assignment_matches_scipy():
    scores = np.random.default_rng(0).normal(size=(60, 70))
    rules = reqlang.loads("output seat: int in 0..69  dataset rule apart: unique(seat)")
    best = linear_sum_assignment(scores, maximize=True)[1]
    assert rules.verify_batch(None, scores=scores).y.tolist() == best.tolist()


@pytest.mark.parametrize("size", [300, 1100])
def test_capacities_and_a_budget_match_milp(size):
    random = np.random.default_rng(size)
    scores, cost = random.normal(size=(size, 4)), random.integers(1, 9, size)
    rules = reqlang.loads(
        "input cost: int  output site: int in 0..3  rule small: site == 3 implies cost < 7\n"
        "rule dear: cost == 8 implies site == 0\n"
        "dataset rule room: forall s in 1..3: count(r.site == s for r in rows) <= 50\n"
        "dataset rule budget: sum(r.cost for r in rows where r.site > 0) <= 500"
    )
    answers = rules.verify_batch({"cost": cost}, scores=scores)
    rows = [
        LinearConstraint(sparse.kron(sparse.eye(size), np.ones((1, 4))), 1, 1),
        LinearConstraint(np.tile(np.eye(4)[1:], size), 0, 50),
        LinearConstraint(np.outer(cost, [0, 1, 1, 1]).ravel(), 0, 500),
        LinearConstraint(np.outer(cost >= 7, [0, 0, 0, 1]).ravel(), 0, 0),
        LinearConstraint(np.outer(cost == 8, [0, 1, 1, 1]).ravel(), 0, 0),
    ]
    options = {"mip_rel_gap": 0}
    best = milp(-scores.ravel(), constraints=rows, integrality=1, bounds=(0, 1), options=options)
    assert answers.optimal.all()
    assert scores[np.arange(size), answers.y].sum() == pytest.approx(-best.fun, rel=1e-9)


@pytest.mark.parametrize("labels", [2, 3])
@pytest.mark.parametrize("scored", [True, False])
def test_quotas_match_sorting(labels, scored):
    random, size = np.random.default_rng(1), 5000
    groups, scores = random.integers(0, 40, size), random.normal(size=(size, labels))
    rules = reqlang.loads(
        f"input g: int  output y: {{1..{labels}}}\n"
        "dataset rule quota: count(r.y == 1 for r in rows where r.g == g)"
        " <= count(r.g == g for r in rows) / 5"
    )
    y = scores.argmax(axis=1) + 1
    answers = rules.verify_batch({"g": groups}, y, scores=scores if scored else None)
    gains = scores[:, 0] - scores[:, 1:].max(axis=1) if scored else (y == 1) * 1.0
    for group in range(40):
        order = np.flatnonzero(groups == group)
        late = order[np.argsort(-gains[order], kind="stable")][len(order) // 5 :]
        late = late[y[late] == 1]
        y[late] = scores[late, 1:].argmax(axis=1) + 2 if scored else 2
    assert answers.optimal.all()
    assert answers.y.tolist() == y.tolist()


def test_an_audit_measures_the_joint_answer():
    rules, truth = reqlang.loads(LOANS), [True, False, False, True]
    audit = rules.audit({"age": AGES["age"][:4]}, truth, scores=SCORES[:4])
    assert (audit.wrong_before, audit.wrong_after) == (2, 0)


def test_scores_for_neighbours_are_refused():
    rules = reqlang.loads(
        "output y: seq of bool  dataset rule one: count(r.y[0] for r in rows) < 1"
    )
    with pytest.raises(UnsupportedError, match="`transitions` or `factors`"):
        rules.verify_batch(None, scores=[[[0, 1]]], transitions=np.zeros((2, 2)))


def _adapter(module, name):
    return getattr(pytest.importorskip(f"reqlang.{module}", exc_type=ImportError), name)


def _dask(rules):
    frame = pytest.importorskip("dask.dataframe").from_dict({"age": [30], "ok": [True]}, 1)
    return _adapter("dask", "verify")(rules, frame)


ONE_AT_A_TIME = {
    "verify": lambda rules: rules.verify({"age": 30}, True),
    "candidates": lambda rules: rules.verify({"age": 30}, candidates=[True]),
    "wrap": lambda rules: rules.wrap(bool),
    "alternatives": lambda rules: rules.alternatives({"age": 30}, 2, True),
    "minimum": lambda rules: rules.minimum({"age": 30}),
    "feasible": lambda rules: rules.feasible({"age": 30}),
    "count": lambda rules: rules.count({"age": 30}),
    "select": lambda rules: _adapter("learn", "select")(rules, [lambda X: [True]], [[30]], [True]),
    "dask": _dask,
    "sklearn": lambda rules: _adapter("sklearn", "VerifiedClassifier")(
        pytest.importorskip("sklearn.dummy").DummyClassifier(), rules
    ).fit([[30]], [True]),
    "head": lambda rules: _adapter("torch", "VerifiedHead")(rules),
}


@pytest.mark.parametrize("name", ONE_AT_A_TIME)
def test_what_answers_some_rows_at_a_time_says_how_to_leave_the_rules_out(name):
    with pytest.raises(UnsupportedError, match=r"`two`.*dataset_rules=False.*--no-dataset-rules"):
        ONE_AT_A_TIME[name](reqlang.loads(LOANS))
    assert ONE_AT_A_TIME[name](reqlang.loads(LOANS, dataset_rules=False)) is not None


def test_a_nested_output_is_refused():
    rules = reqlang.loads("output y: {n: int}  dataset rule few: sum(r.y.n for r in rows) <= 1")
    with pytest.raises(UnsupportedError, match=r"nested.*dataset_rules=False"):
        rules.verify_batch(None, [{"n": 1}])
