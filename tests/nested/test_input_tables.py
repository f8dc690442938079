"""Tables that come with each x, against brute force and against the same table given at load."""

import gc
import itertools
import json
import pickle
import random
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from click.testing import CliRunner

import reqlang
from reqlang.cli import main
from tests.support.generator.files import seeds

COLUMNS = "{id: text, price: int, brand: {x, y, z}, ad: bool, stock: optional int}"
OUTPUTS = {
    "row of items": [
        "pick.price <= budget",
        "not pick.ad or pick.brand == x",
        "default(pick.stock, 1) > 0",
        "pick.stock > 0",
        "forall i in items where i.brand == pick.brand: pick.price <= i.price + 2",
        "count(i.price < pick.price for i in items) < len(items) - 1",
    ],
    "set of row of items": [
        "sum(i.price for i in pick) <= budget",
        "len(pick) in 1..2",
        "forall i in items where i.ad and i.price > 6: i not in pick",
        "forall b in distinct(i.brand for i in items): count(i.brand == b for i in pick) <= 1",
        "exists i in pick: i.stock is missing or i.stock > 1",
    ],
    "seq[2] of row of items": [
        "sum(i.price for i in pick) <= budget + 3",
        "pick[0] < pick[1]",
        "not pick[0].ad",
        "forall i in indices(pick): pick[i].brand != pick[0].brand or i == 0",
        "max(i.price for i in pick) >= min(i.price for i in items) + 1",
    ],
    "ranking[2] of row of items": [
        "sum(i.price for i in pick) <= budget + 3",
        "not pick[0].ad",
        "pick[0].brand != pick[1].brand",
    ],
}
SLATE = f"""
input items: table {COLUMNS}
input budget: int
output pick: set of row of items
rule affordable: sum(i.price for i in pick) <= budget
"""


def some_items(rng, count):
    return [
        {
            "id": f"k{key}",
            "price": rng.randrange(10),
            "brand": rng.choice("xyz"),
            "ad": rng.random() < 0.3,
            "stock": rng.choice([None, 0, 2]),
            "s": rng.randrange(-8, 24) / 8,
        }
        for key in rng.sample(range(100), count)
    ]


def some_answer(rng, output, keys):
    if output.startswith("row"):
        return rng.choice(keys)
    return (
        rng.sample(keys, rng.randint(0, len(keys))) if "set" in output else rng.choices(keys, k=2)
    )


@pytest.mark.parametrize("output", OUTPUTS)
@pytest.mark.parametrize("seed", seeds(4))
def test_an_input_table_answers_as_the_same_table_does_at_load(output, seed):
    rng = random.Random(seed)
    chosen = rng.sample(OUTPUTS[output], rng.randint(1, 3))
    rest = f"input budget: int  output pick: {output}\n"
    rest += "\n".join(f"rule r{at}: {rule}" for at, rule in enumerate(chosen))
    rules = reqlang.loads(f"input items: table {COLUMNS}\n{rest}")
    xs, ys, verdicts = [], [], []
    for _ in range(5):
        items, budget = some_items(rng, rng.randint(1, 5)), rng.randrange(14)
        static = reqlang.loads(f"table items {COLUMNS}\n{rest}", tables={"items": items})
        x = {"items": items, "budget": budget}
        y = some_answer(rng, output, [item["id"] for item in items])
        scores = [item["s"] for item in items]
        scores = [scores, scores[::-1]] if output.startswith("seq") else scores
        assert rules.feasible(x) == static.feasible(x)
        assert rules.check(x, y) == static.check(x, y)
        for model in ({"y": y}, {"scores": scores}):
            ours, theirs = (own.verify(x, **model, on_reject="mark") for own in (rules, static))
            assert (ours.y, ours.reason, ours.violated) == (
                theirs.y,
                theirs.reason,
                theirs.violated,
            )
        xs.append(x), ys.append(y), verdicts.append(bool(static.check(x, y)))
    for X in (xs, pl.DataFrame(xs), pa.Table.from_pylist(xs), pd.DataFrame(xs)):
        assert rules.check_batch(X, ys).tolist() == verdicts
    frame = pl.DataFrame([x | {"pick": y} for x, y in zip(xs, ys, strict=True)])
    assert rules.validate(frame).passed.tolist() == verdicts


def best_by_brute_force(x):
    sets = (s for n in range(len(x["items"]) + 1) for s in itertools.combinations(x["items"], n))
    return max(sum(i["s"] for i in s) for s in sets if sum(i["price"] for i in s) <= x["budget"])


def requests(count):
    rng = random.Random(1)
    return [{"items": some_items(rng, at % 7), "budget": rng.randrange(15)} for at in range(count)]


def test_each_request_gets_the_best_of_its_own_candidates():
    rules, xs = pickle.loads(pickle.dumps(reqlang.loads(SLATE))), requests(21)
    answers = rules.verify_batch(xs, scores=[[item["s"] for item in x["items"]] for x in xs])
    for x, y in zip(xs, answers.y, strict=True):
        assert sum(item["s"] for item in x["items"] if item["id"] in y) == best_by_brute_force(x)
    assert rules.verify_batch(pa.Table.from_pylist(xs), score_column="s").y == answers.y
    assert pickle.loads(pickle.dumps(answers))[5] == answers[5]


@pytest.mark.parametrize("form", [pd.DataFrame, pl.DataFrame, pa.Table.from_pylist, json.dumps])
def test_a_table_is_any_frame_or_its_json(form):
    rules, x = reqlang.loads(SLATE), requests(7)[-1]
    expected = rules.verify(x, scores={item["id"]: item["s"] for item in x["items"][::-1]}).y
    assert rules.verify(x | {"items": form(x["items"])}, score_column="s").y == expected


def test_a_repeated_key_and_a_stranger_are_invalid():
    rules, x = reqlang.loads(SLATE), requests(3)[-1]
    twice = x | {"items": x["items"] + x["items"][:1]}
    result = rules.verify(twice, score_column="s", on_reject="mark")
    assert (result.reason, list(result.invalid)) == ("invalid_input", ["items[2].id"])
    result = rules.verify(x, ["nobody"], on_reject="mark")
    assert (result.reason, list(result.invalid)) == ("invalid_output", ["pick"])
    frame = pl.DataFrame([twice | {"pick": []}, x | {"pick": ["nobody"]}, x | {"pick": []}])
    assert rules.validate(frame).passed.tolist() == [False, False, True]
    assert rules.check_batch(frame, frame).tolist() == [False, False, True]
    reasons = rules.verify_batch(frame, frame, on_reject="mark").reasons.tolist()
    assert reasons == ["invalid_input", "invalid_output", None]


def test_no_candidates_leave_no_row_to_pick():
    rules = reqlang.loads("input items: table {id: int}  output pick: ranking[1] of row of items")
    assert rules.verify({"items": []}, scores=[], on_reject="mark").reason == "infeasible"


def test_scores_that_do_not_follow_the_rows_are_refused():
    rules, xs = reqlang.loads(SLATE), requests(4)[2:]
    with pytest.raises(reqlang.DataError, match="expected 2 numbers, one for each row of `items`"):
        rules.verify(xs[0], scores=[1, 2, 3])
    with pytest.raises(reqlang.DataError, match=r"row 1: .* expected 3 numbers"):
        rules.verify_batch(xs, scores=[[1, 2], [1, 2]])
    with pytest.raises(reqlang.DataError, match="an entry for each of 2 x"):
        rules.verify_batch(xs, scores=[[1, 2]])
    with pytest.raises(reqlang.DataError, match="`items` has no column `t`"):
        rules.verify(xs[0], score_column="t")


def test_new_requests_compile_no_rules_and_leave_nothing_behind():
    rules, rng, blocks = reqlang.loads(SLATE), random.Random(2), []
    for _ in range(3):
        for _ in range(150):
            rules.verify({"items": some_items(rng, 30), "budget": 40}, score_column="s")
        gc.collect()
        blocks.append(sys.getallocatedblocks())
    assert rules.problem._sized.cache_info().misses == 1
    assert blocks[2] - blocks[1] < 150


def test_the_command_scores_by_a_column(tmp_path):
    xs, rules, data = requests(9), tmp_path / "slate.req", tmp_path / "requests.jsonl"
    rules.write_text(SLATE)
    data.write_text("".join(json.dumps(x) + "\n" for x in xs))
    out = tmp_path / "out.parquet"
    words = ["verify", str(rules), str(data), "--score-column", "s", "-o", str(out)]
    assert CliRunner().invoke(main, words).exit_code == 0
    expected = reqlang.loads(SLATE).verify_batch(xs, score_column="s").y
    assert list(map(set, pl.read_parquet(out)["verified_pick"].to_list())) == expected


def test_dask_scores_by_a_column():
    import dask.dataframe as dd

    import reqlang.dask

    rules, xs = reqlang.loads(SLATE), requests(9)
    table = pa.Table.from_pylist(xs).to_pandas(types_mapper=pd.ArrowDtype)
    verified = reqlang.dask.verify(rules, dd.from_pandas(table, 2), score_column="s").compute()
    expected = rules.verify_batch(xs, score_column="s").y
    assert list(map(set, verified["verified_pick"])) == expected


def test_a_classifier_obeys_rules_about_a_table():
    from sklearn.dummy import DummyClassifier

    from reqlang.sklearn import VerifiedClassifier

    rules = reqlang.loads(f"""
        input items: table {COLUMNS}  input budget: int  output ok: bool
        rule affordable: ok implies sum(i.price for i in items) <= budget
    """)
    xs = requests(14)
    model = VerifiedClassifier(DummyClassifier(), rules).fit(pd.DataFrame(xs), [1] * 13 + [0])
    expected = [sum(item["price"] for item in x["items"]) <= x["budget"] for x in xs]
    assert model.predict(pd.DataFrame(xs)).tolist() == expected


@pytest.mark.parametrize("bad", [-0.5, float("nan"), float("inf")])
def test_a_bad_number_in_a_long_table_is_named(bad):
    rules = reqlang.loads(
        "input items: table {id: int, price: real in 0..}"
        "  rule exact: sum(i.price for i in items) == 50"
    )
    items = {"id": range(500), "price": [0.1] * 500}
    assert rules.check({"items": items})
    items["price"][7] = bad
    assert "items[7].price" in str(rules.check({"items": items}))


@pytest.mark.parametrize("rule", ["", "rule cheap: pick.price < 5"])
def test_no_row_can_be_picked_from_an_empty_table(rule):
    rules = reqlang.loads(
        f"input items: table {{id: text, price: real}}  output pick: row of items  {rule}"
    )
    x = {"items": []}
    assert rules.verify(x, scores=[], on_reject="mark").reason == "infeasible"
    assert rules.verify_batch([x], scores=[[]], on_reject="mark")[0].reason == "infeasible"
    assert (rules.feasible(x), rules.count(x), rules.alternatives(x, 2, scores=[])) == ([], 0, [])


@pytest.mark.parametrize("rule", ['pick > "b"', '"a" <= pick', 'pick in "a".."b"', "pick < name"])
def test_rows_have_one_order_which_is_their_place(rule):
    head = "input items: table {id: text}  input name: text  output pick, other: row of items\n"
    with pytest.raises(reqlang.RuleError, match=r"(?s)no order against text.*read `\.id`"):
        reqlang.loads(f"{head} rule r: {rule}")
    x = {"items": [{"id": "b"}, {"id": "a"}], "name": ""}
    by_place, by_key = (f"{head} rule r: pick{part} < other{part}" for part in ("", ".id"))
    assert reqlang.loads(by_place).feasible(x) == [{"pick": "b", "other": "a"}]
    assert reqlang.loads(by_key).feasible(x) == [{"pick": "a", "other": "b"}]
