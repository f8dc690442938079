"""For sets, sequences and several outputs, every engine gives the answers of brute force."""

import functools
import math
from collections import Counter
from dataclasses import replace

import pytest

import reqlang
from tests.support.generator import questions as ask
from tests.support.generator.declarations import STRUCTURED
from tests.support.generator.files import ENGINES, generate, seeds
from tests.support.generator.repairs import (
    Answer,
    cheapest,
    choices,
    feasible,
    merit,
    random_costs,
    repair_statements,
    right_answer,
    well_formed,
)
from tests.support.tally import compared

ROWS = 4
FILES = [(shape, seed) for shape in STRUCTURED for seed in seeds(2)]
each_file = pytest.mark.parametrize(("shape", "seed"), FILES)
each_engine = pytest.mark.parametrize("engine", ENGINES)


@functools.lru_cache(maxsize=len(ENGINES))
def load(shape, seed, engine):
    file = generate(seed, shape)
    return reqlang.loads(file.text, tables=file.tables, engine=engine, timeout=None)


def batches_of_questions(file):
    rng = file.rng()
    rows = ask.situations(file, rng, ROWS)
    answered = functools.partial(ask.with_answers, file, rng)
    scored = functools.partial(ask.with_scores, file, rng)
    yield answered(rows, misspelt=0.15)
    least = [replace(row, strategy="minimum") for row in rows]
    if not ask.takes_scores(file):
        yield answered(least)
        return
    yield answered(least, misspelt=0.3) if rng.random() < 0.5 else scored(least, ask.TIED)
    yield scored(rows, ask.TIED, transitions=True)
    yield scored(answered(rows), ask.TIED, transitions=rng.random() < 0.3)
    certain = rng.choice([[], [0.0, 1.0], [0.0, 1.0, 0.5] * 9])
    yield scored(rows, ask.PROBABILITIES + certain, probabilities=True)
    extremes = list(ask.EXACT_EXTREMES.values())
    # Each row has a grid of its own, so neighbours of another magnitude change nothing.
    pairs = rng.random() < 0.3
    yield [scored([row], rng.choice(extremes), pairs=pairs)[0] for row in rows]
    yield scored(rows, rng.choice(extremes), transitions=True)


@functools.cache
def examination(shape, seed):
    file = generate(seed, shape)
    return [(rows, [right_answer(file, r) for r in rows]) for rows in batches_of_questions(file)]


def typed(y):
    """A y that differs from one with 1 for True, a tuple for a list, or NumPy's scalars."""
    match y:
        case dict():
            return [(name, typed(part)) for name, part in y.items()]
        case list():
            return [typed(item) for item in y]
        case frozenset():
            return {typed(member) for member in y}
    return type(y), y


def assert_column(kind, column, values):
    """One output's part of a batch's `.y`. A value is None where the row was rejected."""
    if kind.tag == "seq":
        assert typed(column) == typed(values)
    elif kind.tag == "set":
        assert column.dtype == bool
        assert column.tolist() == [[m in (v or ()) for m in choices(kind)] for v in values]
    else:
        assert column.shape == (len(values),)
        cells = [None if isinstance(c, float) and math.isnan(c) else c for c in column.tolist()]
        assert cells == values


def assert_batch(file, results, expected):
    assert results.status.tolist() == [answer.status for answer in expected]
    assert results.ok.tolist() == [answer.reason is None for answer in expected]
    if len(file.outputs) == 1:
        assert_column(file.outputs[0].kind, results.y, [answer.y for answer in expected])
        return
    assert list(results.y) == [output.name for output in file.outputs]
    for output in file.outputs:
        values = [answer.y and answer.y[output.name] for answer in expected]
        assert_column(output.kind, results.y[output.name], values)


def assert_result(result, expected, where):
    assert Answer.of(result) == expected, where
    assert typed(result.y) == typed(expected.y), where
    assert result.optimal, where
    if expected.status == "kept":
        assert result.queries == 1, where
    elif expected.reason in ("invalid_input", "invalid_output"):
        assert result.queries == 0, where


@each_engine
@each_file
def test_verify_alone_and_in_a_batch(shape, seed, engine):
    file, verifier = generate(seed, shape), load(shape, seed, engine)
    rng = file.rng()
    for rows, expected in examination(shape, seed):
        given = ask.batch_arguments(file, rng, rows)
        results = verifier.verify_batch(**given)
        assert len(results) == len(rows)
        for index, answer in enumerate(expected):
            assert_result(results[index], answer, file.describe(row=index, **given))
        assert_batch(file, results, expected)
        compared(f"verify_batch: {engine}", file.text, [row.x for row in rows])
        for index in rng.sample(range(len(rows)), 2):
            given = ask.arguments(file, rng, rows[index])
            assert_result(verifier.verify(**given), expected[index], file.describe(**given))
            compared(f"verify: {engine}", file.text, [rows[index].x])


@each_file
def test_a_long_batch_of_repeated_rows(shape, seed):
    """Rows that share work, or are sorted by length, still get their own answers."""
    file, verifier = generate(seed, shape), load(shape, seed, "auto")
    rng = file.rng()
    rows, expected = rng.choice(examination(shape, seed))
    order = rng.choices(range(len(rows)), k=150)
    given = ask.batch_arguments(file, rng, [rows[index] for index in order])
    assert_batch(file, verifier.verify_batch(**given), [expected[index] for index in order])
    rejected = [row for row, index in enumerate(order) if expected[index].reason]
    if rejected:
        with pytest.raises(reqlang.Rejected) as rejection:
            verifier.verify_batch(**given | {"on_reject": "raise"})
        assert rejection.value.row == rejected[0]
        assert Answer.of(rejection.value.result) == expected[order[rejected[0]]]
    compared("verify_batch: auto", file.text, [rows[index].x for index in set(order)])


@pytest.mark.parametrize("engine", ["diagram", "z3", "auto"])
@pytest.mark.parametrize("seed", seeds(3))
def test_the_nearest_answer_with_a_wide_int(seed, engine):
    file, verifier = generate(seed, "wide_int"), load("wide_int", seed, engine)
    rng = file.rng()
    rows = ask.with_answers(file, rng, ask.situations(file, rng, 3) * 2)
    given = ask.batch_arguments(file, rng, rows)
    results = verifier.verify_batch(**given)
    for index, row in enumerate(rows):
        assert_result(results[index], right_answer(file, row), file.describe(row=index, **given))
    compared(f"verify_batch: {engine}", file.text, [row.x for row in rows])
    for row in (rows[0], replace(rows[1], strategy="minimum")):
        given = ask.arguments(file, rng, row)
        assert_result(verifier.verify(**given), right_answer(file, row), file.describe(**given))
        compared(f"verify: {engine}", file.text, [row.x])


@each_engine
def test_a_tie_beside_a_wide_int_goes_to_the_first_label_however_far_it_is(engine):
    text = """
        input first: int
        output y: {0..19}
        output n: int in 0..200
        rule r: y > first and y + n != 100
    """
    verifier = reqlang.loads(text, engine=engine, timeout=None)
    for first in range(6):
        assert verifier.verify({"first": first}, {"y": 19, "n": 81}).y == {"y": first + 1, "n": 81}


def test_two_ints_of_hundreds_of_values_are_counted_without_a_solver():
    verifier = reqlang.loads("output a, b: int in 0..300  rule r: a + b == 200 and a % 7 != 0")
    expected = [{"a": a, "b": 200 - a} for a in range(201) if a % 7]
    assert (verifier.count(None), verifier.feasible(None)) == (len(expected), expected)
    assert verifier.queries.solver == 0


@each_engine
@each_file
def test_minimum_feasible_and_count(shape, seed, engine):
    file, verifier = generate(seed, shape), load(shape, seed, engine)
    rows = ask.situations(file, file.rng(), ROWS)
    for row in (row for row in (rows[0], rows[-1]) if file.accepts_input(row.x)):
        allowed, conflict = feasible(file, row.x, row.length)
        expected = [file.public(y) for y in allowed]
        given = {"x": row.x, "length": row.length}
        where = file.describe(**given)
        assert verifier.count(**given) == len(expected), where
        assert typed(verifier.feasible(**given)) == typed(expected), where
        assert verifier.feasible(**given, limit=2) == expected[:2], where
        if expected:
            assert typed(verifier.minimum(**given)) == typed(expected[0]), where
        else:
            with pytest.raises(reqlang.Rejected) as rejection:
                verifier.minimum(**given)
            result = rejection.value.result
            assert (result.reason, result.conflict) == ("infeasible", conflict), where
        compared(f"minimum, feasible, count: {engine}", file.text, [row.x])


@pytest.mark.parametrize(
    ("shape", "seed"), [(s, n) for s, n in FILES if ask.takes_scores(generate(n, s))]
)
def test_scores_that_need_rounding_give_one_answer_everywhere(shape, seed):
    file = generate(seed, shape)
    rng = file.rng()
    rows = ask.situations(file, rng, ROWS)
    rows = ask.with_scores(file, rng, rows, ask.MIXED_MAGNITUDES, transitions=True)
    found = [
        Answer.of(load(shape, seed, "auto").verify(**ask.arguments(file, rng, row))) for row in rows
    ]
    for engine in ENGINES:
        given = ask.batch_arguments(file, rng, rows)
        try:
            results = load(shape, seed, engine).verify_batch(**given)
        except reqlang.UnsupportedError:
            if engine != "milp":  # It alone takes only linear rules.
                raise
            continue
        answers = [Answer.of(results[index]) for index in range(len(rows))]
        assert answers == found, file.describe(engine=engine, **given)
    for row, answer in zip(rows, found, strict=True):
        allowed = feasible(file, row.x, row.length)[0]
        assert bool(allowed) == (answer.reason is None)
        if allowed:
            y = next(y for y in allowed if file.public(y) == answer.y)
            shortfall = max(merit(file, row, other) for other in allowed) - merit(file, row, y)
            assert shortfall < 1e-2, file.describe(row=row)  # A few steps of the coarsest grid.
        compared("verify, rounded scores", file.text, [row.x])


def test_the_questions_need_repairs_and_ties_decide_some():
    outcomes = Counter()
    for shape, seed in FILES:
        file = generate(seed, shape)
        for rows, expected in examination(shape, seed):
            for row, answer in zip(rows, expected, strict=True):
                outcomes[answer.reason or answer.status] += 1
                if answer.status == "repaired" and row.scores and row.strategy == "best":
                    merits = [merit(file, row, y) for y in feasible(file, row.x, row.length)[0]]
                    outcomes["tied"] += merits.count(max(merits)) > 1
    assert outcomes["repaired"] > 0.2 * outcomes.total()
    assert min(outcomes[name] for name in ("kept", "tied", "infeasible")) > 0.02 * outcomes.total()


@pytest.mark.parametrize("engine", ["auto", "z3"])
@each_file
def test_repair_statements(shape, seed, engine):
    file = generate(seed, shape)
    costs = random_costs(file, rng := file.rng())
    text = file.text + repair_statements(costs)
    verifier = reqlang.loads(text, tables=file.tables, engine=engine, timeout=None)
    rows = ask.with_answers(file, rng, ask.situations(file, rng, 2 * ROWS))
    rows = [row for row in rows if file.accepts_input(row.x) and well_formed(file, row.y)]
    xs, ys = [row.x for row in rows], [file.public(row.y) for row in rows]
    batch = verifier.verify_batch(xs, ys, on_reject="mark") if rows else []
    for row, y, in_batch in zip(rows, ys, batch, strict=True):
        expected, where = cheapest(file, costs, row), file.describe(costs=costs, row=row)
        assert verifier.verify(row.x, y, on_reject="mark").y == in_batch.y == expected, where
    compared("repair statements", text, xs)
