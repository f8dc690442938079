"""Diagrams against brute force, on small random problems that are full of ties."""

import itertools
import random

import numpy as np
import pytest

from reqlang_solvers import terms
from reqlang_solvers.diagram import build, compile_diagram, residuals
from reqlang_solvers.formula import (
    FALSE,
    TRUE,
    Among,
    And,
    Choice,
    Not,
    among,
    conjoin,
    disjoin,
    negate,
)
from reqlang_solvers.objective import Factor


def random_formula(rng, variables, depth):
    if not depth or rng.random() < 0.15:
        choice = rng.choice(variables)
        return among(choice, rng.randrange(1, max(choice.everything, 2)))
    parts = [random_formula(rng, variables, depth - 1) for _ in range(rng.randint(2, 4))]
    if rng.random() < 0.6:
        return rng.choice([conjoin, disjoin, disjoin])(parts)
    total = terms.linear(0, [(part, rng.randint(-3, 4)) for part in parts])
    compared = rng.choice([terms.at_most, terms.equal])(total, terms.linear(rng.randint(0, 3)))
    return negate(compared) if rng.random() < 0.4 else compared


def holds(formula, columns):
    match formula:
        case Among(choice, mask):
            return np.array([mask >> value & 1 for value in range(choice.size)], bool)[
                columns[choice]
            ]
        case Not(operand):
            return ~holds(operand, columns)
        case And(operands):
            return np.all([holds(operand, columns) for operand in operands], axis=0)
    total = formula.term.offset + sum(w * holds(part, columns) for part, w in formula.term.parts)
    return total == 0 if formula.equal else total <= 0


def random_problem(rng):
    sizes = [rng.choice([1, 2, 2, 2, 3, 4]) for _ in range(rng.randint(2, 7))]
    if rng.random() < 0.25:
        sizes[rng.randrange(len(sizes))] = 40
    choices = [Choice(index, size) for index, size in enumerate(sizes)]
    evidence = [Choice(10 + i, rng.choice([2, 2, 3, 40])) for i in range(rng.randint(0, 2))]
    rng.shuffle(choices)
    variables = choices + evidence
    rules = [
        random_formula(rng, rng.choices(variables, k=rng.randint(3, 9)), rng.randint(1, 3))
        for _ in range(rng.randint(0, 3))
    ]
    scopes = [(choice,) for choice in choices for _ in range(rng.choice([0, 1, 1, 1, 2]))]
    scopes += [
        tuple(rng.choices(choices, k=rng.randint(2, 3))) for _ in range(rng.choice([0, 0, 1, 3]))
    ]
    factors, slots = [], 0
    for scope in scopes:
        if Factor(scope, 0).combinations <= 200:
            factor = Factor(scope, rng.choice([slots, slots, 0]), rng.choice([0, 0, 1]))
            slots = max(slots, factor.start + factor.combinations - factor.skipped)
            factors.append(factor)
    return conjoin(rules), choices, factors, evidence, slots


def listed(values):
    return None if values is None else values.tolist()


def compare_with_brute_force(seed):
    rng, numbers = random.Random(seed), np.random.default_rng(seed)
    formula, choices, factors, evidence, slots = random_problem(rng)
    diagram = compile_diagram(formula, choices, factors, evidence)
    every = np.array(list(itertools.product(*(range(choice.size) for choice in choices))))
    columns = dict(zip(choices, every.T, strict=True))
    rows = 6
    weights = numbers.integers(-1, 2, (slots, rows)) * rng.choice([1.0, 2.0**48])
    given = np.array([numbers.integers(e.size, size=rows) for e in evidence], int).reshape(-1, rows)
    scores = np.zeros((len(every), rows))
    for factor in factors:
        codes = np.ravel_multi_index(
            [columns[c] for c in factor.choices], [c.size for c in factor.choices]
        )
        table = np.vstack([np.zeros((factor.skipped, rows)), weights[factor.start :]])
        scores += table[codes]
    allowed = []
    for row in range(rows):
        fixed = {e: np.full(len(every), v) for e, v in zip(evidence, given[:, row], strict=True)}
        allowed.append(np.broadcast_to(holds(formula, columns | fixed), len(every)))
    for matrix in (weights, None):
        expected = [
            every[np.where(ok, 0 if matrix is None else scores[:, row], -np.inf).argmax()].tolist()
            if ok.any()
            else None
            for row, ok in enumerate(allowed)
        ]
        for copies in (1, 70):  # Many rows take several sweeps.
            tiled = None if matrix is None else np.tile(matrix, copies).T.copy()
            facts = np.tile(given, copies).T.astype(np.int8, order="C")
            values, feasible = diagram.best(tiled, facts, rows * copies)
            found = [v if ok else None for v, ok in zip(values.T.tolist(), feasible, strict=True)]
            assert found == expected * copies, seed
        for row in range(rows):
            column = None if matrix is None else matrix[:, row]
            assert listed(diagram.best_one(column, given[:, row].tolist())) == expected[row], seed
    facts = given[:, 0].tolist()
    assert diagram.count(facts) == allowed[0].sum(), seed
    first = list(itertools.islice(diagram.ascending(facts), 150))
    assert first == every[allowed[0]][:150].tolist(), seed
    return diagram


def test_the_declared_order_equals_brute_force():
    diagrams = [compare_with_brute_force(seed) for seed in range(500)]
    assert sum(diagram.nodes > 5 for diagram in diagrams) > 60


def test_any_order_equals_brute_force(monkeypatch):
    """The limits are lowered so that small problems take the routes of large ones."""
    rng = random.Random(0)
    monkeypatch.setattr(build, "better_order", lambda g: rng.sample(g.choices, len(g.choices)))
    monkeypatch.setattr(build, "_NARROW", 0)
    monkeypatch.setattr(residuals, "_MAX_LOOSE", 1)
    monkeypatch.setattr(build, "_FEW_VALUES", 2)
    diagrams = [compare_with_brute_force(seed) for seed in range(500, 1000)]
    assert sum(any(part.reordered for part in d.parts) for d in diagrams) > 60


@pytest.mark.parametrize("size", [2, 3, 5])
def test_ties_keep_the_declared_order_past_the_digits_of_a_double(size, monkeypatch):
    """One choice must step down from its top value. In row r, that costs r and r + 1 least."""
    monkeypatch.setattr(build, "better_order", lambda group: group.choices[::-1])
    monkeypatch.setattr(build, "_NARROW", 0)
    count, top = 120, size - 1
    choices = [Choice(index, size) for index in range(count)]
    formula = negate(conjoin(among(choice, 1 << top) for choice in choices))
    diagram = compile_diagram(formula, choices, [Factor((c,), size * c.index) for c in choices])
    assert [part.reordered for part in diagram.parts] == [True]
    first = np.eye(count, count - 1)
    slopes = 2 - first - np.roll(first, 1, axis=0)
    weights = (slopes[:, None] * np.arange(size)[:, None]).reshape(count * size, -1)
    expected = (top - first).T.tolist()
    assert diagram.best(weights.T.copy(), None, count - 1)[0].T.tolist() == expected
    assert [listed(diagram.best_one(row, [])) for row in weights.T] == expected


@pytest.mark.parametrize(
    ("formula", "sizes", "expected"),
    [(TRUE, [], [[]]), (FALSE, [], []), (FALSE, [2], []), (TRUE, [2, 0], []), (TRUE, [1], [[0]])],
)
def test_empty_problems(formula, sizes, expected):
    diagram = compile_diagram(formula, [Choice(i, size) for i, size in enumerate(sizes)])
    assert list(diagram.ascending([])) == expected
    assert diagram.count([]) == len(expected)
    assert listed(diagram.best_one(None, [])) == (expected[0] if expected else None)
    assert diagram.best(None, None, 3)[1].tolist() == [bool(expected)] * 3
    assert diagram.best(np.zeros((0, 0)), None, 0)[0].shape == (len(sizes), 0)
