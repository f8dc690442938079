"""Seeded finite problems, and their answers by brute force."""

import itertools

from reqlang_solvers.formula import Among, And, Choice, Not, among, conjoin, disjoin, negate
from reqlang_solvers.objective import Factor
from reqlang_solvers.terms import at_most, equal, linear

WEIGHTS = {
    "none": None,
    "zero": lambda rng: 0,
    "tied": lambda rng: rng.choice((-1, 0, 1)),
    "small": lambda rng: rng.randint(-9, 9),
    "real": lambda rng: rng.randint(-(2**48), 2**48),
    "huge": lambda rng: rng.choice((-(2**52), 0, 2**52)) + rng.randint(-1, 1),
}


def holds(formula, values):
    match formula:
        case Among(choice, mask):
            return bool(mask >> values[choice] & 1)
        case Not(operand):
            return not holds(operand, values)
        case And(operands):
            return all(holds(operand, values) for operand in operands)
    total = formula.term.offset + sum(w * holds(part, values) for part, w in formula.term.parts)
    return total == 0 if formula.equal else total <= 0


def score(factors, weights, values):
    total = 0
    for factor in factors if weights is not None else ():
        combination = 0
        for choice in factor.choices:
            combination = combination * choice.size + values[choice]
        slot = factor.slot(combination)
        total += 0 if slot is None else weights[slot]
    return total


def brute_force(formula, choices, factors, weights):
    every = itertools.product(*(range(choice.size) for choice in choices))
    models = (dict(zip(choices, values, strict=True)) for values in every)
    feasible = (model for model in models if holds(formula, model))
    best = max(feasible, key=lambda model: score(factors, weights, model), default=None)
    return None if best is None else list(best.values())


def members(count):
    """The choices of a set, the formula for each member's being in it, and their factors."""
    choices = [Choice(index, 2) for index in range(count)]
    factors = [Factor((choice,), choice.index, 1) for choice in choices]
    return choices, [among(choice, 0b10) for choice in choices], factors


def count_of(formulas):
    return linear(0, [(formula, 1) for formula in formulas])


def random_formula(rng, choices, depth):
    if depth == 0:
        choice = rng.choice(choices)
        return among(choice, rng.randint(1, max(1, choice.everything - 1)))
    kind = rng.randrange(6)
    parts = [random_formula(rng, choices, rng.randrange(depth)) for _ in range(rng.randint(2, 5))]
    if kind < 3:
        return disjoin(parts[:3]) if kind or depth > 1 else negate(conjoin(parts))
    if kind == 3 and depth > 1:
        return disjoin([conjoin(parts[:2]), *parts[2:3]])
    sizes = rng.choice(((1,), (1,), (2, -2), (1, 2, 3, -4)))
    term = linear(0, [(part, rng.choice(sizes)) for part in parts])
    compared = rng.choice((at_most, at_most, equal))(term, linear(rng.randint(0, 3)))
    return negate(compared) if rng.random() < 0.3 else compared


def random_problem(rng, weigh):
    sizes = rng.choice(([2] * 8, [3, 4, 3, 5], [2, 1, 3, 2, 6, 2]))
    choices = [Choice(index, size) for index, size in enumerate(sizes)]
    rng.shuffle(choices)
    rules = [random_formula(rng, choices, rng.choice((1, 1, 2))) for _ in range(rng.randint(0, 5))]
    scopes = [(choice,) for choice in choices if rng.random() < 0.9]
    scopes += [tuple(rng.sample(choices, rng.randint(1, 3))) for _ in range(rng.randrange(4))]
    factors, slots = [], 0
    for scope in scopes:
        factor = Factor(scope, rng.choice((slots, slots, 0)), rng.randrange(2))
        factors.append(factor)
        slots = max(slots, factor.start + factor.combinations - factor.skipped)
    return conjoin(rules), choices, factors, weigh and [weigh(rng) for _ in range(slots)]
