"""A catalogue and a set of anchors of realistic size, against NumPy."""

import re

import numpy as np
import pytest

import reqlang
from tests.support.generator.files import seeds
from tests.support.tally import compared

RECOMMENDER = """
table films {id: int, min_age: int, price: real}
input age: int
input budget: real
input watched: set of row of films
output pick: row of films
rule age_limit: age >= pick.min_age
rule affordable: pick.price <= budget
rule fresh: pick not in watched
"""
ROBUSTNESS = """
type Digit = {0..9}
table anchors {id: text, point: seq[16] of real, label: Digit}
input pixels: seq[16] of real
output digit: Digit
rule stable: forall a in anchors where euclidean(pixels, a.point) <= 3: digit == a.label
"""


@pytest.mark.parametrize("seed", seeds(1))
def test_a_recommender_over_100_000_films(seed):
    rng, size, users = np.random.default_rng(seed), 100_000, 12
    ids, min_age = rng.permutation(size) * 3, rng.choice([6, 12, 18], size)
    price = rng.integers(1, 2000, size) / 100
    films = {"id": ids, "min_age": min_age, "price": price}
    verifier = reqlang.loads(RECOMMENDER, tables={"films": films})
    scores = rng.integers(0, 5000, (users, size)).astype(np.float32)  # About 20 tie at the top.
    xs, masks = [], []
    for user in range(users):
        seen = np.flatnonzero(scores[user] >= 4999)[: user % 4 * 10]
        age, budget = [5, 6, 17, 30, 30, 30][user % 6], float(rng.choice([0.29, 4.35, 19.99]))
        xs.append({"age": age, "budget": budget, "watched": ids[seen].tolist()})
        masks.append((min_age <= age) & (price <= budget) & ~np.isin(ids, ids[seen]))

    best = np.where(masks, scores, -1).argmax(axis=1)
    expected = [ids[film] if mask.any() else None for film, mask in zip(best, masks, strict=True)]
    assert verifier.verify_batch(xs, scores=scores, on_reject="mark").y.tolist() == expected
    for x, row, mask, pick in zip(xs, scores, masks, expected, strict=True):
        result = verifier.verify(x, scores=row, on_reject="mark")
        assert (result.y, result.proposed) == (pick, ids[row.argmax()])
        assert result.conflict == (() if mask.any() else ("age_limit",))
        assert result.queries <= size
        assert verifier.count(x) == mask.sum()
        assert verifier.feasible(x, limit=5) == ids[mask][:5].tolist()
    compared("large tables", RECOMMENDER, xs)


@pytest.mark.parametrize("seed", seeds(1))
def test_robustness_round_10_000_anchors(seed):
    rng, size = np.random.default_rng(seed), 10_000
    points, labels = rng.integers(0, 17, (size, 16)).astype(float), rng.integers(0, 10, size)
    first, second = 4321, 9876
    points[second], labels[second] = points[first] + np.eye(16)[0] * 2, (labels[first] + 1) % 10
    anchors = {"id": [f"sample-{row}" for row in range(size)], "point": points, "label": labels}
    verifier = reqlang.loads(ROBUSTNESS, tables={"anchors": anchors})
    # Whole coordinates make the distances exact, and some lie right on the radius.
    pixels = points[rng.choice(size, 40)] + rng.choice([-1, 0, 1], (40, 16), p=[0.28, 0.44, 0.28])
    pixels[0] = points[first]
    scores = rng.integers(0, 4, (40, 10))

    expected = []
    for point, row in zip(pixels, scores, strict=True):
        near = set(labels[((points - point) ** 2).sum(axis=1) <= 9].tolist())
        expected.append(None if len(near) > 1 else near.pop() if near else row.argmax())
    results = verifier.verify_batch({"pixels": pixels}, scores=scores, on_reject="mark")
    assert results.y.tolist() == expected
    assert set(results.status) == {"kept", "repaired", "rejected"}
    for point, row, digit in zip(pixels[1:8], scores[1:], expected[1:], strict=False):
        assert verifier.verify({"pixels": point}, scores=row, on_reject="mark").y == digit

    with pytest.raises(reqlang.Rejected) as rejection:
        verifier.verify({"pixels": pixels[0]}, scores=scores[0])
    assert rejection.value.result.conflict == ("stable",)
    for text in (str(rejection.value), str(results[0])):
        assert set(re.findall(r"sample-(\d+)", text)) == {str(first), str(second)}
