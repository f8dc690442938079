"""Random rules over every finite shape of output: each engine must equal the row evaluator."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pytest

from reqlang.engines.problem import Nearest
from reqlang.evaluate.row import RowEvaluator
from reqlang.language.types import BoolType, NumberType, SeqType, SetType
from reqlang.scores.weights import Highest
from tests.support.searching import Search

HEADER = """
type Colour = {red, green, blue}
table items {id: int, price: optional real, name: text, tags: set of Colour, sizes: seq of int}
input n: optional int
input r: optional real
input flag: optional bool
input counts: seq of int
input liked: optional set of Colour
input base: Colour
"""
ITEMS = {
    "id": [10, 20, 30, 40],
    "price": [0.1, None, -2.5, 3.0],
    "name": ["ab", "b", "", "ab"],
    "tags": [["red"], [], ["red", "blue"], ["green"]],
    "sizes": [[1, 2], [], [0], [3, -1, 2]],
}
# Each declaration, with the expressions that it offers by sort.
OUTPUTS = {
    "y: int in -4..5": {"int": ["y"]},
    "z: int in 0..3": {"int": ["z"]},
    "wide: int in -9..12": {"int": ["wide"]},
    "digit: {5, -1, 2}": {"int": ["(digit + 0)"], "bool": ["digit == 2"]},
    "ok: bool": {"bool": ["ok"]},
    "c: Colour": {"colour": ["c"]},
    "pick: row of items": {
        "int": ["len(pick.name)"],
        "real": ["pick.price"],
        "text": ["pick.name"],
        "set": ["pick.tags"],
        "seq": ["pick.sizes"],
    },
    "other: row of items": {"real": ["other.price"], "text": ["other.name"]},
    "seen: set of Colour": {"set": ["seen"]},
    "basket: set of row of items": {
        "int": ["len(basket)"],
        "real": ["sum(i.price for i in basket)", "max(i.price for i in basket)"],
    },
    "path: seq[2] of Colour": {"colour": ["path[0]", "path[<int>]"], "bool": ["<colour> in path"]},
    "steps: seq[2] of int in -1..2": {"seq": ["steps"], "int": ["steps[1]"]},
}
LEAVES = {
    "bool": ["flag"],
    "int": ["n", "0", "1", "2", "3", "(-2)"],
    "real": ["r", "0.5", "(-1.5)", "0.1"],
    "colour": ["base"],
    "text": ['"ab"', '"b"'],
    "set": ["liked"],
    "seq": ["counts"],
}
FORMS = {
    "bool": [
        *(f"<bool> {word} <bool>" for word in ("and", "or", "implies", "iff")),
        *(
            f"<{s}> {op} <int>"
            for op in ("==", "!=", "<", "<=", ">", ">=")
            for s in ("int", "real")
        ),
        *(f"<{s}> is missing" for s in ("int", "real", "bool", "set")),
        *(f"<{s}> {op} <{s}>" for s in ("colour", "text", "set", "seq") for op in ("==", "!=")),
        "not <bool>",
        "<colour> < <colour>",
        "<colour> in <set>",
        "<int> in <seq>",
        "<int> in <int>..<int>",
        "<seq>[<int>] != <int>",
        "contains(<text>, <text>)",
        "forall @ in <seq>: @ <= <int>",
        "exists @ in <set> where <bool>: @ == <colour>",
        "exists @ in (<int> % 3)..min(<int>, 4): @ * <int> == <int>",
    ],
    "int": [
        *(f"<int> {op} <int>" for op in ("+", "-", "*", "//", "%")),
        *(f"{f}(<int>, <int>)" for f in ("min", "max")),
        *(f"{f}(<seq>)" for f in ("min", "max", "sum", "len")),
        "abs(<int>)",
        "<int> ** 2",
        "floor(<real>)",
        "ceil(<real>)",
        "count(<bool>, <bool>, <bool>)",
        "len(<set>)",
        "<seq>[<int>]",
        "sum(@ * <int> for @ in <seq> where <bool>)",
        "min(@ + <int> for @ in 0..2 where @ > <int>)",
    ],
    "real": ["<int> / <int>", *(f"<real> {op} <{s}>" for op in "+*/%" for s in ("int", "real"))],
}
SCORES = [0.0, -0.0, 1.0, 5e-324, 1e308, 1 + 2**-52, np.inf, -np.inf]


def expression(rng, sort, depth, offered, names):
    if depth <= 0 or rng.random() < 0.15:
        pool = offered.get(sort) if rng.random() < 0.65 else None
        form = rng.choice(pool or LEAVES[sort])
    else:
        branches = [f"if <bool> then <{sort}> else <{sort}>", f"default(<{sort}>, <{sort}>)"]
        form = rng.choice(FORMS.get(sort, []) + branches)
    form = form.replace("@", f"v{next(names)}")
    for part in LEAVES:
        while f"<{part}>" in form:
            form = form.replace(f"<{part}>", expression(rng, part, depth - 1, offered, names), 1)
    return f"({form})"


def values_of(kind):
    match kind:
        case BoolType():
            return [False, True]
        case NumberType(_, low, high):
            return range(low, high + 1)
        case SetType(item):
            answers = itertools.product([False, True], repeat=item.size)
            return [frozenset(itertools.compress(range(item.size), row)) for row in answers]
        case SeqType(item, length):
            return list(itertools.product(values_of(item), repeat=length))
    return range(kind.size)


def random_case(seed, program_of, outputs):
    rng = random.Random(seed)
    offered = {}
    declarations = rng.sample(sorted(OUTPUTS), outputs)
    for declaration in declarations:
        for sort, forms in OUTPUTS[declaration].items():
            offered.setdefault(sort, []).extend(forms)
    lines = [HEADER, *(f"output {d}" for d in declarations)]
    program = program_of("\n".join(lines), items=ITEMS)
    ys = list(itertools.product(*(values_of(output.type) for output in program.outputs)))
    x = [
        rng.choice([None, 0, 1, -3, 2, 2]),
        rng.choice([None, 0, Fraction(3, 10), Fraction(-5, 2), 2]),
        rng.choice([None, True, False, True, False]),
        tuple(rng.choices(range(-1, 4), k=rng.randrange(4))),
        rng.choice([None, frozenset(), frozenset({0}), frozenset({0, 2}), frozenset({1})]),
        rng.randrange(3),
    ]
    names = itertools.count()
    rules = []
    while len(rules) < 2:  # Most random rules ignore y, and would test little.
        rule = f"rule r{len(rules)}: {expression(rng, 'bool', rng.randint(1, 3), offered, names)}"
        evaluator = RowEvaluator(program_of("\n".join([*lines, rule]), items=ITEMS))
        if len({evaluator.verdicts(x, y)[0] is True for y in ys}) == 2:
            rules.append(rule)
    text = "\n".join(lines + rules)
    print(text, x)
    program = program_of(text, items=ITEMS)
    evaluator = RowEvaluator(program)
    return rng, program, x, {y: evaluator.verdicts(x, y) for y in ys}


@pytest.mark.parametrize("seed", range(90))
def test_listing_counting_and_the_minimum(seed, program_of, monkeypatch):
    if seed % 2:  # Take the paths of outputs that are too large for brute force.
        monkeypatch.setattr("reqlang.lowering.operations._FEW_CASES", 1)
        monkeypatch.setattr("reqlang.lowering.symbolic._FEW_VALUES", 1)
    _, program, x, verdicts = random_case(seed, program_of, outputs=1 + (seed % 3 > 0))
    feasible = [y for y, row in verdicts.items() if all(row)]
    for engine in ("z3", "sat"):
        question = Search(program, engine, x)
        assert question.feasible(1000) == feasible
        assert question.feasible(2) == feasible[:2]
        assert question.count() == len(feasible)
        proposal = question.best()
        assert proposal.y == (feasible[0] if feasible else None)
        assert proposal.reason == (None if feasible else "infeasible")
        assert question.satisfiable(program.rules) is bool(feasible)
        assert question.satisfiable(program.rules[1:]) is True


@pytest.mark.parametrize("seed", range(1000, 1050))
def test_goals_for_one_label(seed, program_of):
    rng, program, x, verdicts = random_case(seed, program_of, outputs=1)
    while isinstance(program.outputs[0].type, SetType | SeqType):
        rng, program, x, verdicts = random_case(rng.random(), program_of, outputs=1)
    feasible = [y for y, row in verdicts.items() if all(row)]
    scores = {y: rng.choice(SCORES) for y in verdicts}
    highest = max(feasible, key=scores.get, default=None)
    if isinstance(program.outputs[0].type, NumberType):
        start = rng.choice([rng.randint(-12, 14), 10**30, -(10**30)])
        nearest = min(feasible, key=lambda y: abs(y[0] - start), default=None)
    else:
        (start,) = rng.choice(list(verdicts))
        nearest = min(feasible, key=lambda y: y[0] != start, default=None)
    for engine in ("z3", "sat"):
        question = Search(program, engine, x)
        assert question.best(Nearest((start,))).y == nearest
        assert question.best(Highest(np.array(list(scores.values())))).y == highest


# Collections and keys that depend on an output, and are unknown for only some of its values.
HALF_KNOWN = {
    "basket: set of row of items": [
        "sum(1 for i in basket where i.price > 0) > 0",
        "max(len(i.name) for i in basket where i.price < 1) == 2",
        "sum(i.price for i in basket where len(i.name) > 0) > 1",
        "forall i in basket: i.price > 0",
        "exists i in basket: i.price > 1",
    ],
    "z: int in 0..3": [
        "sum(1 for v in 0..z where 1 / (v - 2) < 0) == 2",
        "max(1 / (2 - v) for v in 0..z) < 1",
        "exists v in z..3: 1 / (v - 1) > 0.5",
    ],
    "z: int in 0..3  output seen: set of {1, 2, 4}": [
        "4 // z in seen",
        "4 in (if 1 / z < 1 then seen else seen)",
        "len(if 1 / z < 1 then seen else seen) > 1",
    ],
    "z: int in 0..3  output bits: seq[2] of int in 0..1": [
        "bits[2 // z] == 1",
        "bits[2 // z] != 1",
        "1 // z in bits",
        "z % (2 * bits[0]) == 0",
        "sum(1 for b in bits where b / z > 0) == 1",
    ],
}


@pytest.mark.parametrize(
    ("outputs", "condition"), [(o, c) for o, conditions in HALF_KNOWN.items() for c in conditions]
)
def test_a_condition_is_true_false_and_unknown_for_the_same_y(outputs, condition, program_of):
    x = [None, None, None, (), None, 0]
    for rule in (condition, f"not ({condition})"):
        program = program_of(f"{HEADER} output {outputs} rule r: {rule}", items=ITEMS)
        evaluator = RowEvaluator(program)
        ys = itertools.product(*(values_of(output.type) for output in program.outputs))
        feasible = [y for y in ys if all(evaluator.verdicts(x, y))]
        assert feasible
        for engine in ("diagram", "z3"):
            question = Search(program, engine, x)
            assert question.feasible(1000) == feasible, (engine, rule)
