"""The k best outputs, against brute force."""

import itertools

import numpy as np
import pytest

import reqlang
from tests.support.generator.files import ENGINES, seeds


def subsets(size):
    return [
        frozenset(np.flatnonzero(held).tolist()) for held in itertools.product([0, 1], repeat=size)
    ]


def changes(old, new):
    return sum(a != b for a, b in zip(old, new, strict=True))


# The rules, every feasible y in ascending order for n = 4, the scores' shape, a y's score and cost.
CASES = {
    "label": (
        "output y: {0..5}  rule r: y != n",
        [0, 1, 2, 3, 5],
        6,
        lambda scores, y: scores[y],
        lambda old, new: old != new,
    ),
    "int": (
        "output y: int in 0..7  rule r: y != n",
        [0, 1, 2, 3, 5, 6, 7],
        8,
        lambda scores, y: scores[y],
        lambda old, new: abs(old - new),
    ),
    "set": (
        "output y: set of {0..3}  rule r: sum(m for m in y) <= n",
        [y for y in subsets(4) if sum(y) <= 4],
        4,
        lambda scores, y: scores[list(y)].sum(),
        lambda old, new: len(old ^ new),
    ),
    "seq": (
        "output y: seq[3] of {0..2}  rule r: sum(v for v in y) < n and y[0] != y[1]",
        [list(y) for y in itertools.product(range(3), repeat=3) if sum(y) < 4 and y[0] != y[1]],
        (3, 3),
        lambda scores, y: scores[range(3), y].sum(),
        changes,
    ),
    "ranking": (
        "output y: ranking[2] of {0..3}  rule r: sum(v for v in y) <= n",
        [list(y) for y in itertools.permutations(range(4), 2) if sum(y) <= 4],
        4,
        lambda scores, y: scores[y] @ (1 / np.log2([2, 3])),
        changes,
    ),
}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("seed", seeds(1))
def test_the_order_is_that_of_brute_force_ties_included(seed, case, engine):
    text, feasible, shape, score, cost = CASES[case]
    rules, x = reqlang.loads(f"input n: int  {text}", engine=engine), {"n": 4}
    random = np.random.default_rng(seed)
    scores, y = random.integers(-1, 3, shape) * 1.0, feasible[random.integers(len(feasible))]
    by_score = sorted(feasible, key=lambda other: -score(scores, other))
    assert rules.alternatives(x, 100, scores=scores) == by_score
    assert rules.alternatives(x, 3, y, scores=scores) == by_score[:3]
    assert rules.alternatives(x, 6, y) == sorted(feasible, key=lambda other: cost(y, other))[:6]


def test_transitions_count_and_text_stays():
    tags = reqlang.loads("output y: seq of {a, b}")
    found = tags.alternatives(None, 2, scores=[[1, 0], [1, 0]], transitions=[[-5, 0], [0, 0]])
    assert found == [["a", "b"], ["b", "a"]]
    noted = reqlang.loads("output note: text  output ok: bool")
    found = noted.alternatives(None, 5, {"note": "x", "ok": True})
    assert found == [{"note": "x", "ok": True}, {"note": "x", "ok": False}]


def test_a_function_is_asked_about_no_label_twice():
    asked = []
    rules = reqlang.from_function(lambda x, y: asked.append(y) or y != "c", labels=list("abcde"))
    assert rules.alternatives(None, 2, scores=[1, 1, 5, 0, 3]) == ["e", "a"]
    assert asked == ["c", "e", "a"]
    assert rules.alternatives(None, 3, "d") == ["d", "a", "b"]


def test_the_list_is_empty_where_nothing_is_feasible():
    rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
    assert rules.alternatives({"n": 1}, 3) == [0, 1]
    for x, k in [({"n": -1}, 3), ({"n": "many"}, 3), ({"n": 3}, 0)]:
        assert rules.alternatives(x, k, 2) == rules.alternatives(x, k) == []


def test_what_cannot_be_ranked_says_why():
    rules = reqlang.loads("output y: set of {a, b}  rule r: len(y) < 2", engine="sat")
    with pytest.raises(reqlang.Rejected, match="invalid_output"):
        rules.alternatives(None, 2, ["c"])
    with pytest.raises(reqlang.Rejected, match="undecided"):
        rules.alternatives(None, 2, ["a"], timeout=1e-9)
    for k in (-1, 1.5, None):
        with pytest.raises(reqlang.DataError, match="`k` is a whole number"):
            rules.alternatives(None, k, ["a"])
    with pytest.raises(reqlang.UnsupportedError, match="needs finite outputs, and `y` is real"):
        reqlang.loads("output y: real").alternatives(None, 2, 1.5)


@pytest.mark.parametrize("engine", ENGINES)
def test_costs_and_fixed_parts_hold(engine):
    rules = reqlang.loads(
        """
        input w: int  output a, b, kept: int in 0..4  output on: bool
        rule r: a + b + kept + count(on) >= 6
        repair a by squared weight w  repair b  repair on weight 3
        """,
        engine=engine,
    )
    y, x = {"a": 1, "b": 1, "kept": 2, "on": False}, {"w": 2}
    every = itertools.product(range(5), range(5), [2], [False, True])
    feasible = [dict(zip(y, values, strict=True)) for values in every if sum(values) >= 6]

    def cost(other):
        return 2 * (other["a"] - 1) ** 2 + abs(other["b"] - 1) + 3 * other["on"]

    assert rules.alternatives(x, 9, y) == sorted(feasible, key=cost)[:9]
    scored = sorted(feasible, key=lambda other: (not other["on"], cost(other)))
    if engine in ("auto", "milp", "z3"):  # The others need scores for all that may change.
        assert rules.alternatives(x, 5, y, scores={"on": [0, 1]}) == scored[:5]
    with pytest.raises(reqlang.Rejected, match="invalid_input"):
        rules.alternatives({"w": 0}, 2, y)


def test_one_label_may_change_beside_a_fixed_real_or_nothing_may():
    rules = reqlang.loads("output r: real  output y: {a, b, c}  rule x: y != b or r > 2  repair y")
    for options, order in [({}, "ca"), ({"scores": {"y": [2, 3, 1]}}, "ac")]:
        found = rules.alternatives(None, 3, {"r": 1.5, "y": "c"}, **options)
        assert found == [{"r": 1.5, "y": label} for label in order]
    assert reqlang.loads("output t: text").alternatives(None, 3, "as is") == ["as is"]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_rows_of_an_input_table_are_ranked_by_their_keys(engine):
    rules = reqlang.loads(
        """
        input items: table {id: text, brand: text}  output slate: ranking[2] of row of items
        rule varied: all_different(i.brand for i in slate)
        """,
        engine=engine,
    )
    items = {"id": list("wxyz"), "brand": list("aabc"), "s": [4.0, 3.0, 1.0, 1.0]}
    brand, score = (dict(zip(items["id"], items[name], strict=True)) for name in ("brand", "s"))
    slates = [[a, b] for a, b in itertools.permutations(brand, 2) if brand[a] != brand[b]]
    slates.sort(key=lambda y: -2 * score[y[0]] - score[y[1]])
    assert rules.alternatives({"items": items}, 20, score_column="s", discounts=[2, 1]) == slates
    for size in (0, 1):
        x = {"items": {name: cells[:size] for name, cells in items.items()}}
        assert rules.alternatives(x, 2, score_column="s") == []
        result = rules.verify(x, score_column="s", on_reject="mark")
        assert result.reason == "infeasible"
    assert result.conflict == ("all_different(slate)",)


def test_records_come_back_whole():
    rules = reqlang.loads("output r: {n: int in 0..3, tag: text}  rule odd: r.n != 2")
    found = rules.alternatives(None, 3, {"n": 2, "tag": "t", "more": 1})
    assert found == [{"n": n, "tag": "t", "more": 1} for n in (1, 3, 0)]
