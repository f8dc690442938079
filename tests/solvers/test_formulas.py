import gc
import itertools
import math
import random
import weakref
from fractions import Fraction

import pytest

from reqlang_solvers import listing, terms
from reqlang_solvers.descent import fixed
from reqlang_solvers.formula import FALSE, TRUE, Choice, among, both, branch, either, negate
from reqlang_solvers.sat import SatSolver
from reqlang_solvers.smt.solver import Z3Solver
from reqlang_solvers.solver import Budget
from reqlang_solvers.terms import Extent, Number, linear, term_of

BITS = [Choice(index, 2) for index in range(5)]
P, Q, R, *_ = FLAGS = [among(bit, 0b10) for bit in BITS]
solvers = pytest.mark.parametrize("make", [Z3Solver, SatSolver])


def ladder(rungs):
    formula = P
    for rung in range(rungs):
        formula = branch(FLAGS[1 + rung % 2], formula, negate(formula))
    return formula


def test_constructors_simplify():
    assert both(P, negate(P)) is FALSE
    assert either(both(P, Q), negate(both(P, Q)), TRUE) is TRUE
    assert both(both(P, Q), R) is both(P, both(Q, R, TRUE))
    colour = Choice(0, 4)
    assert either(among(colour, 0b0001), among(colour, 0b0100)) is among(colour, 0b0101)


def test_equal_formulas_are_one_key_and_are_freed():
    formula = ladder(3000)
    assert {formula: "cached"}[ladder(3000)] == "cached"
    reference = weakref.ref(formula)
    del formula
    gc.collect()
    assert reference() is None


@solvers
def test_a_deep_graph_with_sharing(make):
    # Each of the two flags has an even number of rungs, so the flips cancel.
    given = [ladder(1200), negate(Q), R]
    solver = make(BITS, Budget())
    assert solver.solve(*given)[BITS[0]] == 1
    assert solver.solve(*given, negate(P)) is None


@solvers
@pytest.mark.parametrize("size", [1, 2, 3, 8, 13])
def test_a_mask_holds_just_its_values(make, size):
    choice = Choice(0, size)
    solver = make([choice], Budget())
    for mask in random.Random(size).choices(range(1 << size), k=6):
        holds = [solver.solve(among(choice, mask), fixed(choice, v)) for v in range(size)]
        assert holds == [{choice: v} if mask >> v & 1 else None for v in range(size)]


@solvers
@pytest.mark.parametrize("seed", range(12))
def test_weighted_sums(make, seed):
    rng = random.Random(seed)
    weights = rng.choices([1, 1, -1, 3, -6, Fraction(1, 10), 10**25], k=len(BITS))
    bound = sum(rng.sample(weights, 2))
    total = linear(0, zip(FLAGS, weights, strict=True))
    rows = list(itertools.product([0, 1], repeat=len(BITS)))
    sums = {row: sum(itertools.compress(weights, row)) for row in rows}
    solver = make(BITS, Budget())
    for formula, expected in [
        (terms.at_most(total, linear(bound)), [row for row in rows if sums[row] <= bound]),
        (negate(terms.equal(total, linear(bound))), [row for row in rows if sums[row] != bound]),
    ]:
        assert list(listing.ascending(solver, BITS, formula)) == expected


@pytest.mark.parametrize("whole", [True, False])
@pytest.mark.parametrize(("a", "b"), list(itertools.product([7, -7, 0], [2, -2, 0])))
def test_z3_divides_as_python_does(a, b, whole):
    numbers = [Number(index, Extent(whole)) for index in range(2)]
    top, bottom = map(term_of, numbers)
    given = both(terms.equal(top, linear(a)), terms.equal(bottom, linear(b)))
    quotient = Fraction(a, b) if b else 0
    solver = Z3Solver(numbers, Budget())
    for term, expected in [
        (terms.divide(top, bottom), quotient),
        (terms.floor(terms.divide(top, bottom)), math.floor(quotient)),
        (terms.modulo(top, bottom), a % b if b else a),
        (terms.modulo(top, linear(b)), a % b if b else a),
    ]:
        right = terms.equal(term, linear(expected))
        assert solver.solve(given, right) is not None
        assert solver.solve(given, negate(right)) is None


@solvers
def test_a_variable_that_nothing_reads_has_a_value(make):
    choices = [Choice(index, 4) for index in range(3)]
    assert set(make(choices, Budget()).solve(TRUE)) == set(choices)
