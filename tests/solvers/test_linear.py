"""The linear route on its own, with no Z3 behind it to hide a row that it leaves."""

import itertools
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog

from reqlang_solvers import doubles
from reqlang_solvers.formula import both, conjoin, either, negate
from reqlang_solvers.lattice import Lattice
from reqlang_solvers.linear.branches import LinearConstraint, NotPiecewiseLinear, branches
from reqlang_solvers.linear.highs import Clock
from reqlang_solvers.linear.matrix import Matrix
from reqlang_solvers.linear.problem import LinearProblem
from reqlang_solvers.solver import Budget, GaveUp
from reqlang_solvers.terms import Extent, Number, at_most, equal, linear, multiply, pick, scale
from tests.support.linear import TESTS, assert_least, exact

REALS = [Number(index, Extent(False)) for index in range(60)]
ZERO = linear(0)


def total(weights, offset=0):
    return linear(offset, zip(REALS, map(int, weights), strict=False))


def solve(formula, start, budget=None):
    points = np.array(start, dtype=float)
    problem = LinearProblem(formula, REALS[: len(points)])
    return problem.nearest(points, {}, Clock(budget or Budget(), None)), points


@pytest.mark.parametrize(("size", "count", "equalities"), [(3, 3, 0), (8, 6, 1), (50, 40, 2)])
def test_every_row_is_solved_exactly_and_silently(size, count, equalities, capfd):
    random = np.random.default_rng(size)
    weights = random.integers(-3, 4, (count, size)) * (random.random((count, size)) < 0.7)
    weights[np.arange(count), np.arange(count)] = 1
    offsets = random.integers(-9, 9, count)
    formula = conjoin(
        (equal if at < equalities else at_most)(ZERO, total(weights[at], int(offsets[at])))
        for at in range(count)
    )
    start = random.normal(10, 10, (size, 60))
    solved, points = solve(formula, start)
    assert solved.all()
    gaps = weights.astype(object) @ np.vectorize(exact)(points) + offsets[:, None]
    assert (gaps[:equalities] == 0).all()
    assert (gaps >= 0).all()
    moves = np.hstack([-weights, weights])
    for before, after in zip(start.T[::4], points.T[::4], strict=True):
        slack = weights @ before + offsets
        best = linprog(np.ones(2 * size), moves, slack, moves[:equalities], slack[:equalities])
        assert_least(np.abs(after - before).sum(), best.fun)
    assert capfd.readouterr() == ("", "")


def test_parts_that_look_alike_are_each_solved_as_they_would_be_alone():
    """Parts may share their bases, but a sense, a sign or a bound sets each of these apart."""

    def part(at, compare, sign, bound):
        before = [0, 0] * at
        return both(
            compare(ZERO, total([*before, 1, 2], bound)), at_most(ZERO, total([*before, 3, sign]))
        )

    kinds = list(itertools.product((equal, at_most), (1, -1), (-5, 2)))
    start = np.random.default_rng(0).normal(0, 8, (2, 40))
    least = sum(np.abs(solve(part(0, *kind), start)[1] - start).sum(axis=0) for kind in kinds)
    together = np.tile(start, (len(kinds), 1))
    for order in (kinds, kinds[::-1]):
        solved, points = solve(conjoin(part(at, *kind) for at, kind in enumerate(order)), together)
        assert solved.all()
        np.testing.assert_allclose(np.abs(points - together).sum(axis=0), least, rtol=1e-6)


def test_rows_that_share_a_basis_or_a_ray_share_a_solve():
    ordered = both(at_most(total([1, -1]), ZERO), at_most(total([0, 1, -1]), ZERO))
    impossible = both(ordered, at_most(total([-1, 0, 1], 1), ZERO))
    budget = Budget()
    start = np.random.default_rng(0).normal(size=(3, 5000))
    solved, points = solve(either(impossible, ordered), start, budget)
    assert solved.all()
    assert (np.diff(points, axis=0) >= 0).all()
    assert budget.calls < 50


@pytest.mark.parametrize("excess", [Fraction(1, 10**8), Fraction(1, 10**13)])
def test_a_system_that_is_barely_infeasible_gets_no_answer(excess):
    sums = [total([1, 1], -2), total([-1], 1), total([0, -1], 1 + excess)]
    solved, _ = solve(conjoin(at_most(term, ZERO) for term in sums), [[5.0], [5.0]])
    assert not solved.any()


def test_a_spent_budget_stops_the_solver():
    with pytest.raises(GaveUp):
        solve(at_most(total([1]), ZERO), [[5.0]], Budget(0))


@pytest.mark.parametrize("sense", TESTS)
@pytest.mark.parametrize("weights", [(1, 1, -1), (3, -7, 10), (10**20, 1, -(10**20))])
@pytest.mark.parametrize("offset", [0, Fraction(1, 10), Fraction(-1, 3 * 10**17)])
def test_the_check_of_many_points_equals_fractions(sense, weights, offset):
    random = np.random.default_rng(0)
    a, b = random.normal(size=(2, 200)) * 10.0 ** random.integers(-12, 18, 200)
    a[:100], b[:100] = random.normal(size=(2, 100)).round(3)
    c = -(float(weights[0]) * a + weights[1] * b + float(offset)) / float(weights[2])
    c[:70] = c[:70].round(5)
    points = np.hstack([[a, b, c], [[1.7e308], [1.7e308], [1.7e308]], [[5e-324], [0], [0]]])
    matrix = Matrix(
        [LinearConstraint(tuple(zip(REALS, weights, strict=False)), offset, sense)], REALS[:3], 3
    )
    with np.errstate(all="ignore"):
        holds = matrix.holds(points, None)[0]
    sums = np.array(weights, dtype=object) @ np.vectorize(exact)(points) + offset
    assert holds.tolist() == [TESTS[sense](value) for value in sums]


def test_a_convex_absolute_value_needs_no_branches():
    gap = total([1, -1])
    within = at_most(pick(at_most(ZERO, gap), gap, scale(gap, -1)), linear(1))
    assert [len(branch) for branch in branches(within, {})] == [2]
    assert len(branches(negate(within), {})) == 2


def test_products_and_many_branches_are_refused():
    product = at_most(multiply(total([1]), total([0, 1])), linear(1))
    many = conjoin(negate(equal(total([1]), linear(value))) for value in range(40))
    for formula in (product, many):
        with pytest.raises(NotPiecewiseLinear):
            branches(formula, {})
    assert len(branches(product, {REALS[0]: 2})) == 1


@pytest.mark.parametrize(
    "value", [Fraction(1, 3), Fraction(-2, 3), Fraction(1, 10**400), 10**23 + 1]
)
def test_a_value_lies_between_neighbouring_doubles(value):
    low, high = sorted(doubles.around(value))
    assert low < value < high
    assert np.nextafter(float(low), np.inf) == float(high)
    assert doubles.ranked(doubles.rank(value)) == high


@pytest.mark.parametrize("seed", range(20))
def test_a_lattice_has_a_solution_just_where_brute_force_finds_one(seed):
    random = np.random.default_rng(seed)
    weights, totals = random.integers(-3, 4, (2, 3)), random.integers(-3, 4, 2)
    lattice = Lattice([dict(enumerate(row)) for row in weights.tolist()], range(3))
    found = lattice.solution(totals.tolist())
    box = np.mgrid[-25:26, -25:26, -25:26].reshape(3, -1)
    assert (found is not None) == (weights @ box == totals[:, None]).all(axis=0).any()
    if found is not None:
        assert (weights @ [found.get(place, 0) for place in range(3)] == totals).all()
