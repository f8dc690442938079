"""Verifying a finished model: Theorems 5.1 and 5.2."""

import numpy as np

import reqlang
from reqlang import theory
from reqlang.learn import select

from .tables import show

POINTS = 100


def random_instance(random):
    """Made-up rules and scores. The inputs are all there are, so the errors are true errors."""
    k = int(random.integers(2, 11))
    points, truth = np.arange(POINTS), random.integers(k, size=POINTS)
    allowed = random.random((POINTS, k)) < random.random()
    allowed[points, truth] = random.random(POINTS) > random.uniform(0, 0.4)
    scores = random.normal(size=(POINTS, k))
    scores[points, truth] += random.uniform(0, 4)
    rules = reqlang.from_function(lambda x, y: bool(allowed[x, y]), range(k))
    audit = rules.audit(points.tolist(), truth, scores=scores)
    bound = theory.inference_bound(allowed[points, truth], scores.argmax(axis=1) != truth)
    return bound.lower, audit.error_before, audit.error_after, bound.value


def interval(instances):
    random = np.random.default_rng(0)
    figures = np.array([random_instance(random) for _ in range(instances)])
    lower, before, after, upper = np.rint(figures.T * POINTS)  # Rows, to compare exactly.
    cases = {
        "Inside the interval": (lower <= after) & (after <= upper),
        "At its lower end": after == lower,
        "At its upper end": after == upper,
        "Better for the rules": after < before,
        "Worse for the rules": after > before,
    }
    show(
        "Theorem 5.1: v ≤ L(h_c) ≤ v + L(h), on random instances",
        ["Instances", *cases],
        [[instances, *(case.sum() for case in cases.values())]],
    )
    return {"before": before / POINTS, "above floor": (after - lower) / POINTS}


def selection(samples):
    rules = reqlang.loads("""
        input x: {a, b}
        output y: int in 0..1
        rule never_one_at_a: if x == a then y != 1
    """)
    hypotheses = [
        lambda X: np.where(X["x"] == "a", 0, 1),
        lambda X: np.where(X["x"] == "a", 1, 0),
    ]

    def choose(xs, when):
        return select(rules, hypotheses, {"x": xs}, np.zeros(len(xs), int), when=when)

    population = np.array(["a", "a", "b"])
    true_errors = np.array(choose(population, "learning").errors)
    drawn = np.random.default_rng(0).choice(population, (samples, 30))
    rows = []
    for when in ("inference", "learning"):
        exact = choose(population, when)
        picks = [choose(xs, when).index for xs in drawn]
        rows.append(
            [
                when,
                ", ".join(f"{error:.3f}" for error in exact.errors),
                f"h{exact.index + 1}",
                f"{true_errors[exact.index]:.3f}",
                f"{true_errors[picks].mean():.3f}",
            ]
        )
    headings = ["when", "Errors seen", "Picks", "Verified error", f"Over {samples} samples of 30"]
    show("Theorem 5.2: choosing between two wrong hypotheses", headings, rows)
