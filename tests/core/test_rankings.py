"""Rankings against brute force, and through each way in."""

import itertools
import json
import pickle
from fractions import Fraction

import numpy as np
import pytest

import reqlang
from tests.support.generator.files import ENGINES, seeds
from tests.support.tally import compared

RULES = """
table items {id: int, price: int, brand: text}
input budget: int
output slate: ranking[3] of row of items
rule affordable: sum(i.price for i in slate) <= budget
rule varied: forall b in distinct(i.brand for i in items): count(i.brand == b for i in slate) <= 2
rule apart: forall p in 1..2: slate[p].brand != slate[p - 1].brand
"""
LETTERS = "output y: ranking[2] of {a, b, c}\nrule second: y[0] != a"
DISCOUNTS = [None, [4, 2, 1], [1, 1, 1], [1, 3, 1], [0, 2, 0]]


def shop(random, engine):
    """A verifier, and a function that lists the feasible slates for a budget."""
    prices, brands = random.integers(1, 6, 6), random.choice(list("pqr"), 6)
    items = {"id": range(6), "price": prices, "brand": brands.tolist()}

    def feasible(budget):
        slates = map(list, itertools.permutations(range(6), 3))
        return [
            y for y in slates if prices[y].sum() <= budget and all(brands[y[1:]] != brands[y[:-1]])
        ]

    return reqlang.loads(RULES, tables={"items": items}, engine=engine), feasible


def total(scores, discounts, y):
    factors = 1 / np.log2([2, 3, 4]) if discounts is None else np.array(discounts)
    return sum(map(Fraction, (scores[y] * factors).tolist()))


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", seeds(3))
def test_the_best_ranking_is_that_of_brute_force_ties_included(seed, engine):
    random = np.random.default_rng(seed)
    rules, feasible = shop(random, engine)
    budgets = [2, 7, 9, 9, 15, 15]
    for discounts in DISCOUNTS:
        # Powers of two tie, or differ by far more than a step of the grid.
        scores = random.choice([-1.0, 0.0, 1.0, 1.0, 2.0], (len(budgets), 6))
        options = {"discounts": discounts, "on_reject": "mark"}
        batch = rules.verify_batch({"budget": budgets}, scores=scores, **options)
        for budget, own, row in zip(budgets, scores, batch, strict=True):
            every = list(map(list, itertools.permutations(range(6), 3)))
            worth = {tuple(y): total(own, discounts, y) for y in every}
            best = max(feasible(budget), key=lambda y: worth[tuple(y)], default=None)
            for result in (row, rules.verify({"budget": budget}, scores=own, **options)):
                assert result.proposed == list(max(worth, key=worth.get))
                assert (result.y, result.optimal) == (best, True)
            compared("rankings", f"shop {seed}", [{"case": (budget, own.tolist(), discounts)}])


@pytest.mark.parametrize("engine", ENGINES)
def test_a_repeat_is_repaired_with_the_fewest_changes(engine):
    rules, feasible = shop(np.random.default_rng(0), engine)
    answers = [[0, 0, 0], [5, 1, 5], [2, 4, 4]]
    batch = rules.verify_batch({"budget": [12] * 3}, answers)
    for y, row in zip(answers, batch, strict=True):
        best = min(feasible(12), key=lambda other: np.not_equal(y, other).sum())
        assert row.y == rules.verify({"budget": 12}, y).y == best
        assert row.violated[0] == "all_different(slate)"
    if engine != "milp":
        assert rules.feasible({"budget": 12}) == feasible(12)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("size", [1, 3])
def test_too_few_members_are_infeasible(size, engine):
    text = "table t {id: int}  output y: ranking[4] of row of t"
    rules = reqlang.loads(text, tables={"t": {"id": list(range(size))}}, engine=engine)
    one = rules.verify(None, scores=np.ones(size), on_reject="mark")
    [row] = rules.verify_batch(None, scores=np.ones((1, size)), on_reject="mark")
    for result in (one, row):
        assert (result.reason, result.conflict) == ("infeasible", ("all_different(y)",))


def test_scores_take_the_usual_forms():
    rules = reqlang.loads(LETTERS)
    assert rules.verify(None, probs=[0.5, 0.2, 0.3]).y == ["c", "a"]
    assert rules.verify(None, scores={"c": 1, "b": 2, "a": 3}).y == ["b", "a"]
    assert rules.verify(None, scores=[1, 2], labels=["b", "c"]).y == ["c", "b"]
    assert rules.verify(None, scores=[1e9, -np.inf, -5]).y == ["c", "a"]
    marked = rules.verify_batch(None, scores=[[0, np.nan, 1], [0, 2, 1]], on_reject="mark")
    assert [row.y for row in marked] == [None, ["b", "c"]]
    assert len(rules.verify_batch(None, scores=np.zeros((0, 3)))) == 0


def test_a_ranking_beside_another_output():
    rules = reqlang.loads(f"output sale: bool\n{LETTERS}\nrule r: b in y implies sale")
    scores = {"sale": [-1.0, -9.0], "y": [[3, 2, 0], [3, 2, 0]]}
    batch = rules.verify_batch(None, scores=scores, discounts={"y": [2, 1]})
    assert [row.y for row in batch] == [
        {"sale": True, "y": ["b", "a"]},
        {"sale": False, "y": ["c", "a"]},
    ]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": [1, 2]}, "expected 3 numbers"),
        ({"scores": np.ones((2, 3))}, "expected 3 numbers"),
        ({"scores": [1, 2, 3], "discounts": [1]}, "expected 2 numbers, one for each position"),
        ({"scores": [1, 2, 3], "discounts": [1, -1]}, "at position 1: expected a finite"),
        ({"scores": [1, 2, 3], "discounts": [np.nan, 1]}, "at position 0: expected a finite"),
        ({"y": ["a", "b"], "discounts": [1, 1]}, "needs `scores` or `probs`"),
        ({"scores": [1, 2, 3], "transitions": np.eye(3)}, "`y` is a ranking"),
        ({"factors": [((0, 1), np.eye(3))]}, "beside a ranking"),
    ],
)
def test_bad_scores_are_named(arguments, message):
    with pytest.raises(reqlang.DataError, match=message):
        reqlang.loads(LETTERS).verify(None, **arguments)


@pytest.mark.parametrize("kind", ["{a, b}", "set of {a, b}", "seq[1] of {a, b}"])
def test_discounts_need_a_ranking(kind):
    with pytest.raises(reqlang.DataError, match="for the scores of a ranking"):
        reqlang.loads(f"output y: {kind}").verify(None, scores=[1.0, 2.0], discounts=[1])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("output y: ranking[2] of text", "no ranking of text"),
        ("output y: ranking[0] of {a}", "at least one position"),
        ("output y: ranking of {a}", r"ranking\[10\] of T"),
        ("table t {r: ranking[1] of {a}}", "only an input or an output"),
    ],
)
def test_bad_declarations_are_named(text, message):
    with pytest.raises(reqlang.RuleError, match=message):
        reqlang.loads(text)


def test_the_word_is_not_reserved():
    rules = reqlang.loads("type ranking = {a, b}  output y: ranking  rule ranking: y == b")
    assert rules.minimum(None) == "b"


def test_an_input_with_a_repeat_is_invalid():
    rules = reqlang.loads("input old: ranking[2] of {a, b, c}  output y: bool")
    assert rules.check_batch({"old": [["a", "b"], ["a", "a"]]}, [1, 1]).tolist() == [True, False]


def test_analysis_and_pickles_know_that_members_differ():
    rules = pickle.loads(pickle.dumps(reqlang.loads(LETTERS)))
    assert rules.count(None) == 4
    assert rules.prove("y[0] != y[1]")
    assert rules.lint() == []
    assert reqlang.loads("output y: ranking[2] of {a, b}  rule r: y[0] < y[1]").lint() == []
    sequence = reqlang.loads(LETTERS.replace("ranking", "seq"))
    assert sequence.diff(rules).relation == "stricter"


def test_the_command_line_and_dask_take_a_column_for_each_member(tmp_path, monkeypatch):
    import dask.dataframe as dd
    import pandas as pd
    from click.testing import CliRunner
    from pysat.formula import CNF
    from pysat.solvers import Solver

    from reqlang.cli import main
    from reqlang.dask import verify

    def run(line):
        return CliRunner().invoke(main, line.split(), catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    (tmp_path / "r.req").write_text(LETTERS)
    frame = pd.DataFrame({"s_a": [3.0, 0.0], "s_b": [2.0, 1.0], "s_c": [0.0, 2.0]})
    frame.to_csv("d.csv", index=False)
    for discounts, best in [(None, [["b", "a"], ["c", "b"]]), ([1, 2], [["b", "a"], ["b", "c"]])]:
        run("verify r.req d.csv --scores s_ -o out.csv" + " --discounts 1,2" * bool(discounts))
        assert list(map(json.loads, pd.read_csv("out.csv")["verified_y"])) == best
        verified = verify("r.req", dd.from_pandas(frame, 2), scores="s_", discounts=discounts)
        assert list(map(list, verified.compute(scheduler="sync")["verified_y"])) == best
    assert "--discounts" in run("verify r.req d.csv --scores s_ --discounts 1,x").stderr

    with Solver(bootstrap_with=CNF(from_string=run("export r.req --to dimacs").stdout)) as sat:
        assert len(list(sat.enum_models())) == 4


def test_what_cannot_learn_a_ranking_says_so():
    from sklearn.dummy import DummyClassifier

    from reqlang.learn import SequenceTagger
    from reqlang.sklearn import VerifiedClassifier
    from reqlang.torch import VerifiedHead

    rules = reqlang.loads(LETTERS)
    with pytest.raises(reqlang.UnsupportedError, match="ranking"):
        VerifiedClassifier(DummyClassifier(), rules).fit([[0]], [["b", "a"]])
    with pytest.raises(reqlang.UnsupportedError, match="ranking"):
        SequenceTagger(rules).fit([[["one"], ["two"]]], [["b", "a"]])
    with pytest.raises(reqlang.UnsupportedError, match="ranking"):
        VerifiedHead(rules)
