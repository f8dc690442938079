"""Problems past brute force, against sorting and dynamic programming."""

import itertools
import random

import pytest

from reqlang_solvers.formula import Choice, among, both, conjoin, either, negate
from reqlang_solvers.maxsat import rc2, with_z3
from reqlang_solvers.objective import Factor, Optimum
from reqlang_solvers.solver import Budget
from reqlang_solvers.terms import at_most, equal, linear
from tests.support.finite_problems import WEIGHTS, count_of, members

pytestmark = pytest.mark.parametrize("kind", ["real", "tied"])


def weights_of(kind, count):
    rng = random.Random(count)
    return [WEIGHTS[kind](rng) >> (12 if kind == "real" else 0) for _ in range(count)]


def flags(chosen, count):
    return [int(index in chosen) for index in range(count)]


@pytest.mark.parametrize("solver", [rc2, with_z3], ids=["maxsat", "z3"])
def test_a_slate_from_a_catalogue_with_barred_items(kind, solver):
    choices, held, factors = members(5000)
    weights = weights_of(kind, len(choices))
    formula = conjoin([equal(count_of(held), linear(10)), *map(negate, held[::3])])
    ranked = sorted((i for i in range(len(held)) if i % 3), key=lambda i: (weights[i], i))
    found = solver.maximise(formula, choices, factors, weights, Budget(120))
    assert found == Optimum(flags(ranked[-10:], len(held)))


@pytest.mark.parametrize(("solver", "size"), [(rc2, 2000), (with_z3, 200)])
def test_a_slate_with_at_most_one_of_each_pair(kind, solver, size):
    choices, held, factors = members(size)
    weights = weights_of(kind, size)
    apart = [negate(both(a, b)) for a, b in zip(held[::2], held[1::2], strict=True)]
    formula = conjoin([equal(count_of(held), linear(10)), *apart])
    keys = [(weight, index) for index, weight in enumerate(weights)]
    ranked = sorted(map(max, keys[::2], keys[1::2]))
    found = solver.maximise(formula, choices, factors, weights, Budget(120))
    assert found == Optimum(flags([index for _, index in ranked[-10:]], size))


@pytest.mark.parametrize(("solver", "size"), [(rc2, 1500), (with_z3, 200)])
def test_a_tree_of_labels(kind, solver, size):
    choices, held, factors = members(size)
    weights, rng = weights_of(kind, size), random.Random(0)
    parents = {child: rng.randrange(child) for child in range(1, size)}
    formula = conjoin(either(negate(held[c]), held[p]) for c, p in parents.items())
    worth = list(weights)
    for child in reversed(parents):
        worth[parents[child]] += max(worth[child], 0)
    expected = [int(worth[0] > 0)]
    for child, parent in parents.items():
        expected.append(int(expected[parent] and worth[child] > 0))
    assert solver.maximise(formula, choices, factors, weights, Budget(120)) == Optimum(expected)


@pytest.mark.parametrize(("solver", "length"), [(rc2, 150), (with_z3, 25)])
def test_tags_with_transitions_and_at_most_three_spans(kind, solver, length):
    outside, begin, inside, other = range(4)
    tags = [Choice(index, 4) for index in range(length)]
    weights = weights_of(kind, 16 + 4 * length)
    factors = [Factor((tag,), 16 + 4 * tag.index) for tag in tags]
    factors += [Factor(pair, 0) for pair in itertools.pairwise(tags)]
    rules = [
        negate(both(among(a, 1 << outside | 1 << other), among(b, 1 << inside)))
        for a, b in itertools.pairwise(tags)
    ]
    rules.append(at_most(count_of(among(tag, 1 << begin) for tag in tags), linear(3)))

    paths = {(tag, int(tag == begin)): (-weights[16 + tag], [tag]) for tag in range(4)}
    for place in range(1, length):
        longer = {}
        for ((last, spans), (cost, path)), tag in itertools.product(paths.items(), range(4)):
            state = (tag, spans + (tag == begin))
            if state[1] <= 3 and (tag != inside or last in (begin, inside)):
                step = cost - weights[4 * last + tag] - weights[16 + 4 * place + tag], [*path, tag]
                longer[state] = min(longer.get(state, step), step)
        paths = longer
    found = solver.maximise(conjoin(rules), tags, factors, weights, Budget(120))
    assert found == Optimum(min(paths.values())[1])
