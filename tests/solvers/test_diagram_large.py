"""Diagrams that are too large for brute force: other engines, known sizes, and the budget."""

import itertools
import math
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from pysat.examples.rc2 import RC2
from pysat.formula import WCNF
from pysat.solvers import Solver

from reqlang_solvers import terms
from reqlang_solvers.diagram import TooLarge, compile_diagram
from reqlang_solvers.formula import TRUE, Choice, among, conjoin, disjoin, either, negate
from reqlang_solvers.objective import Factor


def flags(count):
    choices = [Choice(index, 2) for index in range(count)]
    return choices, [Factor((choice,), choice.index, skipped=1) for choice in choices]


def from_clauses(clauses, count):
    choices, factors = flags(count)
    formula = conjoin(
        disjoin(among(choices[abs(it) - 1], 2 if it > 0 else 1) for it in clause)
        for clause in clauses
    )
    return formula, choices, factors


def shuffled_tree(rng, count):
    labels = rng.sample(range(1, count + 1), count)
    return [[-labels[child], labels[rng.randrange(child)]] for child in range(1, count)]


def shuffled_band(rng, count):
    labels = rng.sample(range(1, count + 1), count)
    return [
        [rng.choice([-1, 1]) * label for label in rng.sample(labels[start : start + 5], 3)]
        for start in range(count - 4)
        for _ in range(2)
    ]


def total(choices, mask, prices=None):
    parts = [among(choice, mask) for choice in choices]
    return terms.linear(0, zip(parts, prices or [1] * len(parts), strict=True))


def by_rc2(clauses, weights):
    """Each weight gets low digits that put the ties in the declared order."""
    problem = WCNF()
    problem.extend(clauses)
    for label, weight in enumerate(weights, 1):
        exact = (int(weight) << len(weights)) - (1 << (len(weights) - label))
        problem.append([label if exact > 0 else -label], weight=abs(exact))
    with RC2(problem) as solver:
        return [int(literal > 0) for literal in solver.compute()]


def smallest_by_sat(clauses, count):
    with Solver(bootstrap_with=clauses) as solver:
        fixed = []
        for label in range(1, count + 1):
            fixed.append(-label if solver.solve([*fixed, -label]) else label)
    return [int(literal > 0) for literal in fixed]


@pytest.mark.parametrize("seed", range(3))
def test_a_shuffled_tree_equals_rc2_with_its_ties(seed):
    clauses = shuffled_tree(random.Random(seed), 130)
    diagram = compile_diagram(*from_clauses(clauses, 130))
    assert [part.reordered for part in diagram.parts] == [True]
    weights = np.random.default_rng(seed).choice([-1.0, 1.0], (130, 450))
    weights[:, ::2] *= np.random.default_rng(seed).integers(1, 10**9, (130, 225))
    values, feasible = diagram.best(weights.T.copy(), None, 450)
    assert feasible.all()
    for row in range(0, 450, 75):
        expected = by_rc2(clauses, weights[:, row])
        assert values[:, row].tolist() == expected
        assert diagram.best_one(weights[:, row], []).tolist() == expected


@pytest.mark.parametrize("seed", range(3))
def test_the_minimum_of_a_shuffled_band_equals_a_sat_solver(seed):
    clauses = shuffled_band(random.Random(seed), 200)
    diagram = compile_diagram(*from_clauses(clauses, 200))
    expected = smallest_by_sat(clauses, 200)
    assert diagram.best(None, None, 2)[0].T.tolist() == [expected] * 2
    assert diagram.best_one(None, []).tolist() == next(diagram.ascending([])) == expected


def test_a_shuffled_tree_stays_small_beside_a_count():
    formula, choices, factors = from_clauses(shuffled_tree(random.Random(0), 500), 500)
    assert compile_diagram(formula, choices, factors).nodes < 2500
    few = terms.at_most(total(choices, 2), terms.linear(5))
    assert compile_diagram(conjoin([few, formula]), choices, factors).nodes < 6 * 2500


def test_a_slate_is_the_top_items():
    choices, factors = flags(2000)
    diagram = compile_diagram(terms.equal(total(choices, 2), terms.linear(5)), choices, factors)
    assert diagram.count([]) == math.comb(2000, 5)
    weights = np.random.default_rng(0).integers(-300, 300, (2000, 8)).astype(float)
    values, _ = diagram.best(weights.T.copy(), None, 8)
    for row in range(8):  # Among equals, a later item makes the smaller set.
        top = np.argsort(weights[:, row], kind="stable")[-5:]
        assert np.flatnonzero(values[:, row]).tolist() == sorted(top)


def test_a_budget_equals_the_knapsack_recurrence():
    rng = random.Random(0)
    choices, factors = flags(60)
    prices, gains = ([rng.randint(1, 50) for _ in choices] for _ in range(2))
    formula = terms.at_most(total(choices, 2, prices), terms.linear(200))
    best = [0] * 201
    for price, gain in zip(prices, gains, strict=True):
        best = [max(b, best[n - price] + gain) if n >= price else b for n, b in enumerate(best)]
    values = compile_diagram(formula, choices, factors).best_one(np.array(gains, float), [])
    assert np.dot(values, prices) <= 200
    assert np.dot(values, gains) == best[200]


def test_a_choice_among_many_values_has_few_columns():
    item, wrapped, member = Choice(0, 100_000), Choice(1, 2), Choice(2, 2)
    cheap = among(item, (1 << 70_000) - 1)
    formula = either(cheap, conjoin([among(wrapped, 2), among(member, 2)]))
    diagram = compile_diagram(formula, [item, wrapped], [Factor((item,), 0)], [member])
    assert max(layer.children.size for layer in diagram.parts[0].layers) <= 4
    weights = np.zeros((100_000, 2))
    weights[[50_000, 60_000]], weights[[80_000, 90_000]] = 1, 2
    values, _ = diagram.best(weights.T.copy(), np.array([[0], [1]], np.int8), 2)
    assert values.T.tolist() == [[50_000, 0], [80_000, 1]]
    assert diagram.count([1]) == 2 * 70_000 + 30_000


def tagging(length):
    """Neighbours, evidence at each position, a count, far-apart tags, and a flag over them all."""
    tags = [Choice(index, 3) for index in range(length)]
    *words, flag = (Choice(2 * length - index, 2) for index in range(length + 1))
    rules = [either(among(b, 0b011), among(a, 0b110)) for a, b in itertools.pairwise(tags)]
    rules += [either(among(w, 1), among(tag, 0b001)) for w, tag in zip(words, tags, strict=True)]
    rules += [either(among(flag, 1), among(tag, 0b011)) for tag in tags]
    rules += [terms.at_most(total(tags, 0b010), terms.linear(2))]
    rules += [either(among(tags[0], 0b001), among(tags[-1], 0b001))]
    factors = [Factor((tag,), 9 + 3 * tag.index) for tag in tags]
    factors += [Factor(pair, 0) for pair in itertools.pairwise(tags)]
    return conjoin(rules), tags, factors, [*words, flag]


def test_the_work_is_linear_in_the_length_of_a_sequence():
    sizes, checks = [], []
    for length in (200, 2000):
        counter = itertools.count()
        diagram = compile_diagram(*tagging(length), check=counter.__next__)
        sizes.append(diagram.nodes)
        checks.append(next(counter))
    assert sizes[1] < 11 * sizes[0]
    assert checks[1] < 11 * checks[0]
    weights = np.zeros((9 + 3 * 2000, 2))
    weights[9 + 2 :: 3] = 1  # Every position wants tag 2, which must follow a 1 or a 2.
    given = np.zeros((2001, 2), dtype=np.int8)
    given[[0, 500, 1000, 1200], 0] = given[2000, 1] = 1
    values, feasible = diagram.best(weights.T.copy(), given.T.copy(), 2)
    assert feasible.all()
    assert values[:, 0].tolist() == [*[0] * 501, 1, *[2] * 498, *[0] * 201, 1, *[2] * 798]
    assert not values[:, 1].any()


def test_deep_nesting_needs_no_recursion():
    choices, _ = flags(3000)
    formula = TRUE
    for choice in reversed(choices):
        formula = negate(conjoin([among(choice, 2), formula]))
    expected = 1
    for done in range(3000):
        expected = 2 ** (done + 1) - expected
    assert compile_diagram(formula, choices).count([]) == expected


def test_many_conditions_on_one_choice_do_not_multiply():
    label = Choice(0, 60)
    conditions = [Choice(1 + value, 2) for value in range(60)]
    formula = conjoin(
        either(among(c, 2), among(label, ~(1 << v))) for v, c in enumerate(conditions)
    )
    diagram = compile_diagram(formula, [label], evidence=conditions)
    values, feasible = diagram.best(None, np.eye(61, 60, dtype=np.int8), 61)
    assert values[0, :60].tolist() == list(range(60))
    assert feasible.tolist() == [True] * 60 + [False]


def hopeless():
    rng = random.Random(0)
    clauses = [
        [rng.choice([-1, 1]) * label for label in rng.sample(range(1, 1861), 3)]
        for _ in range(5455)
    ]
    return from_clauses(clauses, 1860)


def test_random_clauses_are_too_large():
    with pytest.raises(TooLarge, match="too large"):
        compile_diagram(*hopeless())


def test_a_huge_slate_is_too_large():
    choices, factors = flags(61_000)
    with pytest.raises(TooLarge, match="choices together"):
        compile_diagram(terms.equal(total(choices, 2), terms.linear(10)), choices, factors)


def test_factors_between_all_pairs_are_too_large():
    choices, _ = flags(40)
    with pytest.raises(TooLarge):
        compile_diagram(TRUE, choices, [Factor(p, 0) for p in itertools.combinations(choices, 2)])


def test_arithmetic_that_is_not_a_weighted_count_is_refused():
    choices, _ = flags(5)
    odd = terms.equal(
        terms.floor(terms.divide(terms.linear(7), total(choices, 2))), terms.linear(1)
    )
    with pytest.raises(TooLarge, match="arithmetic"):
        compile_diagram(odd, choices)


@pytest.mark.parametrize("calls", [0, 10, 60, 150])
def test_check_stops_a_compilation(calls):
    counter = itertools.count()

    def check():
        if next(counter) == calls:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        compile_diagram(*hopeless(), check=check, patient=True)


def test_threads_share_a_diagram():
    problem = from_clauses(shuffled_tree(random.Random(0), 60), 60)
    batches = np.random.default_rng(0).integers(-2, 3, (8, 500, 60)).astype(float)
    alone, shared = compile_diagram(*problem), compile_diagram(*problem)
    with ThreadPoolExecutor(4) as pool:
        found = list(pool.map(lambda weights: shared.best(weights, None, 500)[0], batches))
    assert np.array_equal(found, [alone.best(weights, None, 500)[0] for weights in batches])


def test_wide_clauses_keep_the_declared_order_while_it_is_small():
    """Each label excludes those of other blocks: a dense graph, but a narrow diagram."""
    pairs = itertools.combinations(range(1, 31), 2)
    clauses = [[-a, -b] for a, b in pairs if (a - 1) // 10 != (b - 1) // 10]
    diagram = compile_diagram(*from_clauses(clauses, 30))
    assert [part.reordered for part in diagram.parts] == [False]
    assert diagram.count([]) == 3 * (2**10 - 1) + 1
