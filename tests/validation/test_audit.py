"""`audit` against a row-by-row count, and its intervals against SciPy."""

import json
import pickle
import random
from fractions import Fraction

import numpy as np
import pytest
from scipy.stats import beta

import reqlang
from reqlang.validation.intervals import exact_interval

TAGS = ["a", "b", "c"]
KINDS = {
    "label": (
        "output y: {a, b, c}  rule p: y != a or n > 1  rule q: y == a or n % 3 != 0",
        lambda r: r.choice([*TAGS, *TAGS, "typo", None]),
    ),
    "int": ("output y: int in 1..4  rule p: y >= n  rule q: y != 2", lambda r: r.randint(0, 5)),
    "real": (
        "output y: real in 0..3  rule p: y >= n  rule q: y <= 2.5",
        lambda r: r.choice([0.1, 1, 2.0, 2.5, 3, 4]),
    ),
    "bool": ("output y: bool  rule p: y implies n > 2", lambda r: r.random() < 0.5),
    "set": (
        "output y: set of {a, b, c}  rule p: a in y implies b in y  rule q: c in y implies n > 2",
        lambda r: frozenset(r.sample(TAGS, r.randint(0, 3))),
    ),
    "seq": (
        "output y: seq of {a, b, c}  rule p: a in y implies n > 2  rule q: not (b in y and c in y)",
        lambda r: r.choices(TAGS, k=r.randint(0, 2)),
    ),
    "text": ('output y: text  rule p: y != "a" or n > 2', lambda r: r.choice(TAGS)),
    "several": (
        "output u: bool  output v: {a, b, c}  rule p: u implies v == b  rule q: u or n > 1",
        lambda r: {"u": r.random() < 0.5, "v": r.choice(TAGS)},
    ),
}


def by_hand(rules, X, truth, results, name=None):
    counts = np.zeros(6, dtype=int)
    for x, true, result in zip(X, truth, results, strict=True):
        check = rules.check(x, true)
        if name is None or name in result.violated + check.violated:
            before = true not in ("typo", None) and result.proposed == true
            after = result.ok and result.y == true
            floor = not check if name is None else name in check.violated
            counts += [not before, not after, floor, after > before, before > after, not result.ok]
    return counts.tolist()


def counts_of(e):
    return [e.wrong_before, e.wrong_after, e.inconsistent, e.fixed, e.broken, e.rejected]


def assert_agrees(rules, X, truth, **model):
    audit = rules.audit(X, truth, **model)
    results = list(rules.verify_batch(X, **model, on_reject="mark"))
    assert counts_of(audit) == by_hand(rules, X, truth, results)
    for name, errors in audit.rules.items():
        assert counts_of(errors) == by_hand(rules, X, truth, results, name)
    return audit


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_output_is_counted_as_by_hand_and_parts_add_up(kind):
    text, draw = KINDS[kind]
    rules, r = reqlang.loads(f"input n: int in 0..4  {text}"), random.Random(kind)
    X = [{"n": r.randint(0, 5)} for _ in range(400)]
    truth = [draw(r) for _ in X]
    Y = [true if r.random() < 0.3 else draw(r) for true in truth]
    whole = assert_agrees(rules, X, truth, Y=Y)
    assert whole.broken
    assert whole.fixed or kind == "text"
    first, rest = (rules.audit(X[s], truth[s], Y[s]) for s in (slice(37), slice(37, None)))
    assert first.followed_by(rest) == whole == pickle.loads(pickle.dumps(whole))
    assert rules.audit([], [], []).followed_by(whole) == whole


def test_scores_labels_lengths_transitions_and_strategy_reach_the_repair():
    r, numbers = random.Random(0), np.random.default_rng(0)
    X = [{"n": r.randint(0, 4)} for _ in range(100)]
    sequences = {
        "scores": numbers.normal(size=(100, 2, 3)),
        "lengths": numbers.integers(1, 3, 100),
        "transitions": numbers.normal(size=(3, 3)),
    }
    for kind, model in [
        ("label", {"probs": numbers.random((100, 2)), "labels": ["c", "a"]}),
        ("int", {"scores": numbers.random((100, 4)), "strategy": "minimum"}),
        ("set", {"scores": numbers.normal(size=(100, 3))}),
        ("seq", sequences),
    ]:
        text, draw = KINDS[kind]
        assert_agrees(reqlang.loads(f"input n: int  {text}"), X, [draw(r) for _ in X], **model)


def test_numbers_are_compared_exactly():
    rules = reqlang.loads("output y: real  rule p: y > 0")
    assert rules.audit(None, [2**53 + 1, 3], [2.0**53, 3.0]).wrong_before == 1
    assert rules.audit(None, [Fraction(1, 10), Fraction(1, 3)], [0.1, 1 / 3]).wrong_after == 1


def test_a_function_is_audited_for_at_most_one_more_call_a_row():
    calls = []

    def allowed(x, y):
        calls.append(x)
        return x % 7 != 0 and (x + TAGS.index(y)) % 3 != 0

    rules, r = reqlang.from_function(allowed, TAGS), random.Random(0)
    X = list(range(200))
    truth, Y = ([KINDS["label"][1](r) for _ in X] for _ in range(2))
    audit = assert_agrees(rules, X, truth, Y=Y)
    assert audit.invalid_truth == truth.count("typo") + truth.count(None)
    calls.clear()
    assert rules.audit(iter(X), iter(truth), iter(Y)) == audit
    assert max(map(calls.count, X)) <= len(TAGS) + 1


@pytest.mark.parametrize("seed", range(30))
def test_theorem_5_1_holds_on_both_sides(seed):
    numbers = np.random.default_rng(seed)
    size = int(numbers.integers(2, 7))
    table = numbers.random((60, size)) < numbers.random()
    truth = numbers.integers(size, size=60)
    scores = numbers.normal(size=(60, size)) + 4 * numbers.random() * np.eye(size)[truth]
    rules = reqlang.from_function(lambda x, y: table[x, y], range(size))
    audit = rules.audit(list(range(60)), truth, scores=scores)
    assert audit.inconsistent == np.sum(~table[np.arange(60), truth])
    assert audit.wrong_before == np.sum(scores.argmax(axis=1) != truth)
    assert audit.inconsistent <= audit.wrong_after <= audit.inconsistent + audit.wrong_before


@pytest.mark.parametrize("rows", [1, 2, 10, 137, 5000, 10**6, 10**8])
@pytest.mark.parametrize("confidence", [0.01, 0.95, 0.999999])
def test_intervals_are_those_of_scipy(rows, confidence):
    tail = (1 - confidence) / 2
    for count in {0, 1, rows // 100, rows // 3, rows - 1, rows}:
        low = beta.ppf(tail, count, rows - count + 1) if count else 0
        high = beta.isf(tail, count + 1, rows - count) if count < rows else 1
        assert exact_interval(count, rows, confidence) == pytest.approx((low, high), 1e-7, 1e-15)


def test_text_and_plain_values():
    rules = reqlang.loads("output y: {a, b, c}  rule p: y != c")
    audit = rules.audit(None, ["a", "c", "b", "?"], ["c", "c", "b", "?"], confidence=0.9)
    plain = json.loads(json.dumps(audit.to_dict()))
    assert [plain[f"error_{each}"] for each in ("before", "after", "floor")] == [0.5, 0.5, 0.5]
    assert plain["interval_after"] == pytest.approx([beta.ppf(0.05, 2, 3), beta.isf(0.05, 3, 2)])
    assert plain["rules"]["p"]["error_floor"] == 0.25
    for words in (
        "fixed 1 and broke 1",
        "90% interval",
        "9.8% to 90.2%",
        "Rejected",
        "floor: 1 row",
    ):
        assert words in str(audit)
    many = rules.audit(None, np.tile(["a", "b"], 5000), np.full(10_000, "a"))
    assert "49.02% to 50.98%" in str(many)


@pytest.mark.parametrize("kind", ["file", "function"])
def test_bad_arguments_are_named(kind):
    rules = reqlang.loads("output y: {a, b, c}")
    rules = rules if kind == "file" else reqlang.from_function(lambda x, y: True, TAGS)
    for truth in (None, 5, ["a"]):
        with pytest.raises(reqlang.DataError, match="`truth`"):
            rules.audit(None, truth, TAGS)
    for confidence in (0, 1, 95, "0.9", float("nan")):
        with pytest.raises(reqlang.DataError, match="`confidence`"):
            rules.audit(None, TAGS, TAGS, confidence=confidence)
    with pytest.raises(reqlang.DataError, match="same rules and confidence"):
        rules.audit(None, TAGS, TAGS).followed_by(rules.audit(None, TAGS, TAGS, confidence=0.5))
    with pytest.raises(reqlang.UnsupportedError, match="declare none"):
        reqlang.loads("input n: int").audit([{"n": 1}], [1])
