"""`distinct` and `all_different`, against the same rules written in Python."""

import itertools

import numpy as np
import pytest

import reqlang
from reqlang.engines import milp

ITEMS = {"id": range(5), "brand": ["b", "a", "b", "c", "a"], "size": [1, 2, None, 2, 3]}
TABLE = "table items {id: int, brand: text, size: optional int}\n"


def brands(y):
    return list(dict.fromkeys(ITEMS["brand"][i] for i in y))


def sizes_differ(y):
    sizes = [ITEMS["size"][i] for i in y]
    return None if None in sizes else len(set(sizes)) == len(sizes)


# The rule, its meaning for the items of y in order, and whether it is linear.
RULES = [
    ("all_different(i.brand for i in y)", lambda y: len(brands(y)) == len(y), True),
    ("not all_different(i.brand for i in y)", lambda y: len(brands(y)) < len(y), True),
    ("all_different(i.size for i in y)", sizes_differ, True),
    ("not all_different(i.size for i in y)", lambda y: sizes_differ(y) is False, True),
    (
        "all_different(i.size for i in y where i.brand != 'b')",
        lambda y: sizes_differ([i for i in y if ITEMS["brand"][i] != "b"]),
        True,
    ),
    ("all_different(i.size for i in y) or 2 in y", lambda y: sizes_differ(y) or 2 in y, True),
    ("len(distinct(i.brand for i in y)) >= 3", lambda y: len(brands(y)) >= 3, True),
    ("len(distinct(i.brand for i in y)) <= 1", lambda y: len(brands(y)) <= 1, True),
    ("len(distinct(i.brand for i in y)) == 2", lambda y: len(brands(y)) == 2, True),
    ("distinct(i.brand for i in y)[1] == 'a'", lambda y: brands(y)[1:2] == ["a"], False),
    (
        "forall b in distinct(i.brand for i in y): count(i.brand == b for i in y) == 1",
        lambda y: len(brands(y)) == len(y),
        False,
    ),
]


@pytest.mark.parametrize("engine", ["enumerate", "diagram", "milp", "sat", "z3"])
@pytest.mark.parametrize("kind", ["set", "seq[3]"])
def test_engines_find_the_best_that_python_does(kind, engine, monkeypatch):
    monkeypatch.setattr(milp, "_SMALL", 0)
    random = np.random.default_rng(0)
    if kind == "set":
        ys = [np.flatnonzero(held).tolist() for held in itertools.product([0, 1], repeat=5)]
    else:
        ys = list(map(list, itertools.product(range(5), repeat=3)))
    for rule, meaning, linear in RULES:
        if engine == "milp" and not linear:
            continue
        text = f"{TABLE}output y: {kind} of row of items\nrule r: {rule}"
        rules = reqlang.loads(text, tables={"items": ITEMS}, engine=engine)
        assert rules.check_batch(None, ys).tolist() == [bool(meaning(y)) for y in ys], rule
        for _ in range(3):
            scores = random.integers(-2, 3, 5 if kind == "set" else (3, 5)) * 1.0
            totals = [(scores[y] if kind == "set" else scores[range(3), y]).sum() for y in ys]
            best = max((at for at, y in enumerate(ys) if meaning(y)), key=totals.__getitem__)
            found = rules.verify(None, scores=scores)
            assert (sorted(found.y) if kind == "set" else found.y) == ys[best], rule
            assert found.optimal


@pytest.mark.parametrize("engine", ["auto", "milp", "z3"])
@pytest.mark.parametrize(
    ("rule", "y", "nearest"),
    [
        ("all_different(v for v in {a, b, c})", [5, 5, 4], [5, 6, 4]),
        ("all_different(v for v in {a, b, c} where v > 0)", [0, 1, 1], [0, 0, 1]),
        ("not all_different(v for v in {a, b, c})", [1, 7, 9], [1, 7, 7]),
        ("not all_different(v for v in {a, b, c} where v > 1)", [1, 1, 9], [2, 2, 9]),
    ],
)
def test_wide_numbers_are_set_apart_at_the_least_cost(rule, y, nearest, engine):
    rules = reqlang.loads(f"output a, b, c: int in 0..1000 rule r: {rule}", engine=engine)
    assert list(rules.verify(None, dict(zip("abc", y, strict=True))).y.values()) == nearest


def test_a_set_is_read_in_ascending_order():
    rules = reqlang.loads("input s: set of text  output y: text  rule r: y == distinct(s)[0]")
    xs = [{"s": list(order)} for order in itertools.permutations("dcab")]
    assert all(rules.check(x, "a") for x in xs)
    assert rules.check_batch(xs, ["a"] * len(xs)).all()


def test_a_long_sequence_is_not_compared_pair_by_pair():
    rules = reqlang.loads("input s: seq of int  rule r: all_different(s)")
    values = list(range(300_000))
    assert rules.check({"s": values})
    assert not rules.check({"s": [*values, 7]})


def test_terms_are_single_values():
    with pytest.raises(reqlang.RuleError, match="where a single value is needed"):
        reqlang.loads("input s: set of int  rule r: all_different(s for i in 1..2)")


def test_a_failure_names_the_value_and_not_its_place():
    rule = "forall v in distinct(s): count(w == v for w in s) == 1"
    rules = reqlang.loads(
        f"input s: seq of int  rule once: {rule}  rule twice: not all_different(s)"
    )
    assert "v = 7" in str(rules.check({"s": [3, 7, 7]}))
    assert "`twice`" in str(rules.check({"s": [3, 7]}))
