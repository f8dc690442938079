"""`factors=`, against brute force and a plain dynamic program."""

import itertools

import numpy as np
import pytest

import reqlang
from reqlang import DataError

ENGINES = ["auto", "enumerate", "diagram", "sat", "z3"]
TAGS = ["O", "B", "I"]
BIO = """
output tags: seq of {O, B, I}
rule continues: forall i in indices(tags): tags[i] == I implies tags[i - 1] in {B, I}
"""
SHY = "input shy: bool\n" + BIO + "rule opens: shy implies tags[0] != B\n"
PAIR = np.eye(3)


def allowed(y, shy=False):
    return (0, 2) not in itertools.pairwise((0, *y)) and not (shy and y[0] == 1)


def named(y):
    return [TAGS[tag] for tag in y]


def merit(y, factors):
    """Infinite scores count first."""
    found = [table[tuple(y[p] for p in scope)] for scope, table in factors]
    return sum(np.sign(s) for s in found if np.isinf(s)), sum(s for s in found if np.isfinite(s))


def brute_force(length, factors, shy=False):
    every = itertools.product(range(3), repeat=length)
    ranked = sorted(every, key=lambda y: merit(y, factors), reverse=True)
    return named(ranked[0]), named(next(y for y in ranked if allowed(y, shy)))


def random_graph(rng, length):
    factors = []
    for _ in range(rng.integers(7)):
        scope = rng.integers(length, size=rng.integers(1, 4)).tolist()
        table = rng.integers(-2, 3, (3,) * len(scope)) / 4
        endless = rng.random(table.shape) < rng.choice([0, 0.2])
        factors.append((scope, np.where(endless, rng.choice([-np.inf, np.inf]), table)))
    return factors


def as_factors(scores, transitions):
    links = [((at - 1, at), transitions) for at in range(1, len(scores))]
    return [((at,), line) for at, line in enumerate(scores)] + links


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("text", [BIO, SHY], ids=["neighbours", "input"])
def test_random_graphs_in_one_row_and_in_a_batch(engine, text):
    rules, rng = reqlang.loads(text, engine=engine), np.random.default_rng(len(text))
    links = rng.integers(-1, 2, (3, 3)) / 2
    xs, scores, graphs, results = [], [], [], []
    for _ in range(20):
        length, shy = int(rng.integers(1, 6)), text == SHY and rng.random() < 0.5
        own, factors = rng.integers(-1, 2, (length, 3)) / 2, random_graph(rng, length)
        result = rules.verify({"shy": shy}, scores=own, transitions=links, factors=factors)
        expected = brute_force(length, factors + as_factors(own, links), shy)
        assert (result.proposed, result.y, result.optimal) == (*expected, True)
        repaired = rules.verify({"shy": shy}, ["I"] * length, factors=factors)
        assert repaired.y == brute_force(length, factors, shy)[1]
        xs.append({"shy": shy}), scores.append(own), graphs.append(factors), results.append(result)
    assert {result.status for result in results} == {"kept", "repaired"}
    assert list(rules.verify_batch(xs, scores=scores, transitions=links, factors=graphs)) == results
    Y = [["I"] * len(own) for own in scores]
    alone = [rules.verify(x, y, factors=f) for x, y, f in zip(xs, Y, graphs, strict=True)]
    assert list(rules.verify_batch(xs, Y, factors=graphs)) == alone


@pytest.mark.parametrize("seed", range(6))
def test_probs_and_labels(seed):
    rng, order = np.random.default_rng(seed), [2, 0, 1]
    probs = rng.dirichlet(np.ones(3), 4)
    factors = [(scope, rng.normal(size=(3,) * len(scope))) for scope in [(3, 0), (2, 0, 1), (1,)]]
    moved = [(scope, table[np.ix_(*[order] * table.ndim)]) for scope, table in factors]
    rules = reqlang.loads(BIO)
    result = rules.verify(None, probs=probs[:, order], labels=named(order), factors=moved)
    every = factors + as_factors(np.log(probs), 0 * PAIR)
    assert (result.proposed, result.y) == brute_force(4, every)
    assert rules.verify(None, labels=named(order), factors=moved).y == brute_force(4, factors)[1]


def test_factors_alone():
    rules, factors = reqlang.loads(BIO), [(2, [0, 0, 1])]
    assert reqlang.verify(rules, None, factors=factors).y == ["O", "B", "I"]
    assert rules.verify(None, ["B", "O", "O", "O"], factors=factors).status == "kept"
    assert rules.verify(None, factors=factors, strategy="minimum").y == ["O"] * 3
    assert (
        rules.verify(None, factors=[((1, 0), [[0, 0], [1, 0]])], labels=["I", "B"]).y == ["B"] * 2
    )
    batch = rules.verify_batch(None, factors=[factors, []], lengths=[4, 1])
    assert batch.y == [["O", "B", "I", "O"], ["O"]]
    assert len(rules.verify_batch(None, factors=[])) == 0


@pytest.mark.parametrize("engine", ENGINES)
def test_several_outputs(engine):
    rules = reqlang.loads(
        "type T = {p, q}\noutput on: bool\noutput a, b: seq[2] of T\n"
        "rule r: on implies a[0] == b[0]",
        engine=engine,
    )
    factors = {"a": [((1, 0), [[0, 3], [0, 0]])], "b": [((0, 1), [[0, 2], [0, 1]])]}
    scores = {"on": 5, "a": np.zeros((2, 2)), "b": np.zeros((2, 2))}
    result = rules.verify(None, scores=scores, factors=factors)
    assert result.y == {"on": True, "a": ["q", "p"], "b": ["q", "q"]}
    assert rules.verify_batch(None, scores=[scores], factors=[factors])[0] == result
    by_name = rules.verify_batch(None, factors={name: [own] for name, own in factors.items()})
    assert by_name[0].y == {"on": False, "a": ["q", "p"], "b": ["p", "q"]}


def test_tables_share_the_grid_of_the_scores():
    rules, slight = reqlang.loads(BIO), [((0, 1), np.diag([0, 1e-12, 0]))]
    assert rules.verify(None, scores=np.ones((2, 3)), factors=slight).y == ["B", "B"]
    assert rules.verify(None, scores=np.full((2, 3), 1e8), factors=slight).y == ["O", "O"]


def planted(rng, length, scopes):
    """Every factor likes one sequence best. It starts with I, and next best is B there."""
    y = [1, *rng.integers(2, size=length - 1)]
    factors = [((0,), np.array([0, 1, 2]))]
    for scope in scopes:
        table = rng.integers(3, size=(3, 3))
        table[y[scope[0]], y[scope[1]]] = 9
        if 0 in scope:
            lines = table if scope[0] == 0 else table.T
            lines[2] = lines[1]
        factors.append((scope, table))
    return named(y), factors


def test_a_wide_graph_goes_to_maxsat():
    y, factors = planted(np.random.default_rng(0), 24, itertools.combinations(range(24), 2))
    rules = reqlang.loads(BIO, timeout=None)
    result = rules.verify(None, factors=factors)
    assert (result.proposed, result.y, result.optimal) == (["I", *y[1:]], y, True)
    assert result.solver_calls == rules.queries.solver == 2


@pytest.mark.parametrize(
    "scopes",
    [
        [(at, (at + step) % 300) for at in range(300) for step in (1, 2)],
        [(at, 299) for at in range(299)],
        [(at, at + 150) for at in range(150)],
    ],
    ids=["ring", "hub", "ladder"],
)
def test_a_long_narrow_graph_needs_no_solver(scopes):
    y, factors = planted(np.random.default_rng(0), 300, scopes)
    result = reqlang.loads(BIO, timeout=None).verify(None, factors=factors)
    assert (result.proposed, result.y, result.solver_calls) == (["I", *y[1:]], y, 0)


@pytest.mark.parametrize("timeout", [1e-9, 0.5])
def test_an_answer_from_a_search_out_of_time_is_not_optimal(timeout):
    rng = np.random.default_rng(0)
    factors = [(scope, rng.normal(size=(3, 3))) for scope in itertools.combinations(range(50), 2)]
    rules = reqlang.loads("output tags: seq of {O, B, I}", timeout=timeout)
    for result in rules.verify(None, factors=factors), *rules.verify_batch(None, factors=[factors]):
        assert (result.status, result.optimal, len(result.y)) == ("kept", False, 50)


@pytest.mark.parametrize(
    ("factors", "message"),
    [
        (3, "must be a list of"),
        ([((0, 1), PAIR, 1)], "factor 0.* must be a pair"),
        ([((0, 1), PAIR), ((0, 2), PAIR)], "factor 1.* position 2, but the sequence has 2"),
        ([((0, -1), PAIR)], "position -1"),
        ([((0, 0.5), PAIR)], "position 0.5"),
        ([({0, 1}, PAIR)], "in order"),
        ([((), 1)], "one or more positions"),
        ([((0,), PAIR)], r"shape \(3, 3\): expected \(3,\)"),
        ([((0,), [0, np.nan, 0])], "NaN"),
        ([((0,), ["a", 0, 0])], "must hold numbers"),
    ],
)
def test_bad_factors(factors, message):
    rules, scores = reqlang.loads(BIO), np.zeros((2, 3))
    with pytest.raises(DataError, match=message):
        rules.verify(None, scores=scores, factors=factors)
    with pytest.raises(DataError, match="in row 1"):
        rules.verify_batch(None, scores=[scores] * 2, factors=[[], factors])


def test_factors_in_the_wrong_place():
    for rules in reqlang.loads("output y: set of {a, b}"), reqlang.from_function(max, [0, 1]):
        with pytest.raises(DataError, match="`factors` is for"):
            rules.verify(None, factors=[])
        with pytest.raises(DataError, match="`factors` is for"):
            rules.verify_batch(None, factors=[[]])
    rules = reqlang.loads(SHY)
    with pytest.raises(DataError, match="leave out `factors`"):
        rules.verify({"shy": True}, candidates=[["O"]], factors=[])
    with pytest.raises(DataError, match="`factors` has 2 rows: expected 1"):
        rules.verify_batch([{"shy": True}], factors=[[], []])
    with pytest.raises(DataError, match="give its `scores` too"):
        rules.verify({"shy": True}, factors=[(10**12, [0, 0, 0])])


@pytest.mark.parametrize("given", [iter, lambda items: {"tags": iter(items)}])
def test_an_answer_or_labels_may_come_as_an_iterator(given):
    rules, factors = reqlang.loads(BIO), [((0, 1), np.diag([1, 0, 0]))]
    kept = rules.verify({}, given("BI"), factors=factors)
    assert (kept.y, kept.status) == (["B", "I"], "kept")
    assert rules.verify({}, factors=factors, labels=given("BOI")).y == ["B", "B"]
