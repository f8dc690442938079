"""Records and nested sequences, against the same rules written in Python."""

import copy
import dataclasses
import datetime
import enum
import itertools
import json
import random
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import reqlang
from reqlang_grammar import Source, parse, unparse

REFUND = """
type Line = {sku: text, quantity: int in 1..3, parts: seq of int in 0..9, tax: optional int in 0..5}
input order: {id: text, lines: seq of {sku: text, most: int}, cap: optional {total: int}}
output refund: {lines: seq[1..3] of Line, total: int in 0..40, note: optional text,}

rule known: forall l in refund.lines:
    exists o in order.lines: o.sku == l.sku and l.quantity <= o.most
rule adds_up: refund.total == sum(sum(l.parts) + default(l.tax, 0) for l in refund.lines)
rule capped: order.cap is missing or refund.total <= order.cap.total
rule first: len(refund.lines[0].parts) >= 1
    and (len(refund.lines) < 2 or refund.lines[1].parts[0] != 7)
"""
ORDER = {"order": {"id": "o", "lines": [{"sku": "a", "most": 2}]}}
GOOD = {"lines": [{"sku": "a", "quantity": 1, "parts": [3, 4], "more": [1]}], "total": 7}


def holds(order, refund):
    lines = refund["lines"]
    total = sum(sum(line["parts"]) + (line.get("tax") or 0) for line in lines)
    return (
        1 <= len(lines) <= 3
        and all(1 <= line["quantity"] <= 3 for line in lines)
        and all(
            any(o["sku"] == line["sku"] and line["quantity"] <= o["most"] for o in order["lines"])
            for line in lines
        )
        and refund["total"] == total <= 40
        and (order["cap"] is None or total <= order["cap"]["total"])
        and bool(lines[0]["parts"])
        and (len(lines) < 2 or lines[1]["parts"][:1] != [7])
    )


def some_row(rng):
    order = {
        "id": "o",
        "lines": [{"sku": sku, "most": rng.randint(1, 4)} for sku in rng.choice(["ab", "ba", ""])],
        "cap": rng.choice([None, {"total": rng.randrange(30)}]),
    }
    lines = [
        {
            "sku": rng.choice("ab"),
            "quantity": rng.choice([1, 1, 1, 1, 2, 4]),
            "parts": [rng.randrange(10) for _ in range(rng.choice([0, 1, 1, 1, 2]))],
            "tax": rng.choice([None, 2]),
        }
        for _ in range(rng.choice([0, 1, 1, 2, 2, 3, 4]))
    ]
    total = sum(sum(line["parts"]) + (line["tax"] or 0) for line in lines) + (rng.random() < 0.2)
    return {"order": order, "refund": {"lines": lines, "total": total, "note": None}}


def test_every_container_gives_the_verdicts_of_plain_python(tmp_path):
    rng, rules = random.Random(0), reqlang.loads(REFUND)
    rows = [some_row(rng) for _ in range(400)]
    expected = [holds(**row) for row in rows]
    assert 30 < sum(expected) < 300
    assert [bool(rules.check(row, row["refund"])) for row in rows] == expected
    assert rules.check_batch(rows, [json.dumps(row["refund"]) for row in rows]).tolist() == expected
    table = pa.Table.from_pylist(rows)
    frame = pl.from_arrow(table)
    frame.write_parquet(tmp_path / "a.parquet")
    frame.write_ndjson(tmp_path / "a.jsonl")
    dotted = pd.json_normalize(rows, max_level=1)
    dotted.map(lambda c: json.dumps(c) if isinstance(c, dict | list) else c).to_csv(
        tmp_path / "a.csv"
    )
    chunked = pa.concat_tables([table.slice(0, 7), table.slice(7)])
    files = [tmp_path / f"a.{suffix}" for suffix in ("parquet", "jsonl", "csv")]
    counts = rules.validate(rows).to_dict()["rules"]
    for data in (rows, chunked, frame, pd.DataFrame(rows), dotted, *files):
        assert rules.validate(data).passed.tolist() == expected
    assert rules.validate(frame).to_dict()["rules"] == counts
    for Y in (frame, frame["refund"], frame["refund"].struct.unnest()):
        assert rules.check_batch(frame, Y).tolist() == expected


def test_a_repair_is_the_least_change_to_the_named_parts():
    rules = reqlang.loads(REFUND + "repair refund.lines.tax, refund.total")
    rng, repaired = random.Random(1), 0
    for row in (some_row(rng) for _ in range(150)):
        old, before = row["refund"], copy.deepcopy(row)
        taxed = [at for at, line in enumerate(old["lines"]) if line["tax"] is not None]

        def cost(new, old=old, taxed=taxed):
            return abs(new["total"] - old["total"]) + sum(
                abs(new["lines"][at]["tax"] - 2) for at in taxed
            )

        costs = []
        for taxes in itertools.product(range(6), repeat=len(taxed)):
            new = copy.deepcopy(old)
            for at, tax in zip(taxed, taxes, strict=True):
                new["lines"][at]["tax"] = tax
            new["total"] = sum(sum(own["parts"]) + (own["tax"] or 0) for own in new["lines"])
            costs += [cost(new)] * holds(row["order"], new)
        result = rules.verify(row, old, on_reject="mark")
        assert row == before
        assert result.ok == bool(costs)
        if result.ok:
            assert holds(row["order"], result.y)
            assert cost(result.y) == min(costs)
            repaired += result.status == "repaired"
    assert repaired > 5


def test_weights_gaps_and_changes_go_by_path():
    rules = reqlang.loads("""
        output r: {groups: seq of {parts: seq of {n: optional int}}, total: decimal(2)}
        rule adds_up: sum(sum(default(p.n, 0) for p in g.parts) for g in r.groups) == r.total
        repair r.groups.parts.n weight 5 - i for i
        repair r.total weight 10
    """)
    groups = [{"parts": [{"n": 1}, {"n": 1}]}, {"parts": [{"n": 1}, {}, {"n": 1}]}]
    assert rules.verify(None, {"groups": groups, "total": 6}).changed == {
        "r.groups[1].parts[2].n": (1, 3)
    }
    assert rules.verify(None, {"groups": groups}).changed == {"r.total": (None, 4)}
    assert rules.verify(None, {"total": 4}, on_reject="mark").reason == "invalid_output"


class Size(enum.Enum):
    SMALL = "s"
    LARGE = "l"


@dataclasses.dataclass(frozen=True)
class Box:
    size: Size
    weights: tuple
    label: str = "untouched"


def test_a_record_comes_back_as_the_class_that_it_came_in():
    pydantic = pytest.importorskip("pydantic")

    class Parcel(pydantic.BaseModel):
        boxes: list[Box]
        to: str

    rules = reqlang.loads("""
        output parcel: {boxes: seq of {size: {s, l}, weights: seq of int}}
        rule light: forall b in parcel.boxes: b.size == s and (forall w in b.weights: w <= 5)
    """)
    given = Parcel(boxes=[Box(Size.LARGE, (9, 1), "fragile"), Box(Size.SMALL, ())], to="Oslo")
    expected = Parcel(boxes=[Box(Size.SMALL, (5, 1), "fragile"), Box(Size.SMALL, ())], to="Oslo")
    assert rules.verify(None, given).y == expected
    assert given.boxes[0].size is Size.LARGE
    for text in (given.model_dump_json(), expected.model_dump_json()):
        assert rules.verify(None, text).y == json.loads(expected.model_dump_json())
    assert rules.verify(None, {"parcel": expected}).y == expected


@pytest.mark.parametrize(
    ("old", "new", "path", "cause"),
    [
        ("7}", "7", "refund", "not valid JSON"),
        ("7}", "NaN}", "refund", "no number"),
        ("[3, 4]", '[3, "4"]', "refund.lines[0].parts[1]", "expected a whole number"),
        ("[3, 4]", "[3, 4.0000000000000000001]", "refund.lines[0].parts[1]", "whole number"),
        ("[3, 4]", "3", "refund.lines[0].parts", "expected a list"),
        ('"sku": "a"', '"sku": "a", "sku": "a"', "refund.lines[0].sku", "given twice"),
        ('"sku": "a", ', "", "refund.lines[0].sku", "required"),
        ('"total"', '"Note ": "x", "total"', "refund.`Note `", "meant to be `note`"),
        ("[{", "[5, {", "refund.lines[0]", "expected a record"),
        ("[1]", "[" * 101 + "]" * 101, "refund", "100 deep"),
        ("[1]", "[" * 100_000 + "]" * 100_000, "refund", "100 deep"),
        ("[1]", " " * 16_000_000 + "1", "refund", "16,000,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_answer_is_invalid_with_its_path(old, new, path, cause):
    text = json.dumps(GOOD).replace(old, new)
    result = reqlang.loads(REFUND).verify(ORDER, text, on_reject="mark")
    assert (result.reason, list(result.invalid)) == ("invalid_output", [path])
    assert cause in result.invalid[path]


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table])
def test_a_struct_keeps_its_undeclared_fields_as_they_are(frame):
    others = {"fees": [Decimal("1.10")], "seen": [datetime.datetime(2024, 1, 1)], "by": {"id": 7}}
    rules = reqlang.loads("output r: {n: int in 0..5}")
    assert rules.verify_batch(None, frame({"r": [{"n": 9} | others]})).y == [{"n": 5} | others]


def test_a_change_inside_an_array_has_its_position():
    rules = reqlang.loads("output r: {v: seq of real in 0..}")
    assert rules.verify(None, {"v": np.array([2.0, -1.0])}).changed == {"r.v[1]": (-1, 0)}


def test_a_value_that_repeats_itself_is_refused_by_its_size():
    rules = reqlang.loads("input cube: seq of seq of seq of int")
    assert "1,000,000 items" in str(rules.check({"cube": [[[0] * 900] * 900] * 900}))


def test_an_optional_output_stays_missing_or_present():
    rules = reqlang.loads("""
        output low: optional int  output high: int  output grid: seq[2] of seq[2] of bool
        rule ordered: default(low, 0) < high and default(low, 5) >= 5 and grid[0] == grid[1]
    """)
    grid = [[True, False]] * 2
    assert rules.verify(None, {"high": 0, "grid": grid}).y == {"low": None, "high": 1, "grid": grid}
    assert rules.verify(None, {"low": 1, "high": 9, "grid": grid}).y["low"] == 5


def test_a_bounded_length_holds_however_the_answer_comes():
    rules = reqlang.loads("output tags: seq[1..2] of {a, b}")
    assert rules.check_batch(None, [[], ["a"], ["a"] * 3]).tolist() == [False, True, False]
    assert not rules.verify(None, ["a"] * 3, strategy="minimum", on_reject="mark").ok
    for call in (
        lambda: rules.verify(None, scores=[[0, 1]] * 3),
        lambda: rules.count(None, length=3),
    ):
        with pytest.raises(reqlang.DataError, match="1 to 2 items"):
            call()


@pytest.mark.parametrize(
    ("condition", "verdict"),
    [
        ("a == b", False),
        ("a == all[0] and b in all and a != all[5]", True),
        ("(if a.n > 0 then a else b).n == 1", True),
        ("default(c, b).s[0] == 4 and c is missing and all[2] is missing", True),
        ("c.n == 1", None),
        ("len(all) == 2 and max(r.n for r in all) == 2 and 4 in all[1].s", True),
    ],
)
def test_records_are_values(condition, verdict):
    rules = reqlang.loads(f"""
        type R = {{n: int, s: seq of int}}
        input a, b: R  input c: optional R  input all: seq of R  rule r: {condition}
    """)
    a, b = {"n": 1, "s": [3]}, {"n": 2, "s": [4]}
    x = {"a": a, "b": b, "all": [a, b]}
    check = rules.check(x)
    assert (None if check.unknown else bool(check)) is verdict
    assert rules.check_batch(pl.DataFrame([x])).tolist() == [bool(verdict)]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("input a: {b: int}  rule r: a.c > 0", "`a` has no field `c`"),
        ("input a: {b: int}  rule r: a > 0", "is a record"),
        ("input a: {b: int, b: int}", "declared twice"),
        ("input a: {b: int}  input `a.b`: int", "also a part"),
        ("input a: seq[3..2] of int", "empty"),
        ("input a: " + "seq of " * 33 + "int", "32 levels"),
        ("output a: {b: text}  repair a.b", "never alters"),
        ("output a: {b: int}  repair a.c", "has no field `c`"),
        ("output a: {b: int}  repair a, a.b", "named twice"),
        ("output a: seq of {b: ranking[1] of {x}}", "a ranking cannot"),
        ("type T0 = int " + "".join(f"type T{n + 1} = {{a: T{n}, b: T{n}}} " for n in range(30))
         + "input a: T30", "10,000 parts"),
    ],
    ids=lambda value: value[:30],
)  # fmt: skip
def test_a_mistake_is_explained(text, cause):
    with pytest.raises(reqlang.RuleError, match=cause):
        reqlang.loads(text)


def test_new_forms_are_printed_as_they_parse():
    file = parse(Source("a", REFUND + "input t: table {a: seq[..2] of seq[1..] of table}"))
    assert parse(Source("b", unparse(file))) == file


def test_a_proof_covers_records_and_a_counterexample_is_a_real_one():
    rules = reqlang.loads(REFUND)
    assert rules.prove("refund.lines[0].quantity <= 3").holds
    refuted = rules.prove(
        "refund.lines[0].tax is missing or len(refund.lines) < 2", max_length=2, timeout=120
    )
    case = refuted.counterexample
    assert holds(case["order"], case["refund"])
    assert case["refund"]["lines"][0]["tax"] is not None
    longer = rules.prove("len(order.lines) < 5", max_length=2, timeout=120)  # It takes seconds.
    assert len(longer.counterexample["order"]["lines"]) > 4


def test_a_diff_sees_declarations_and_rules():
    text = (
        "output r: {{a: seq[..2] of {{n: int in 0..{}}}, b: {} int}}  rule s: default(r.b, 0) >= {}"
    )
    old = reqlang.loads(text.format(5, "", 0))
    for changes, relation in [
        ((5, "", 0), "neither"),
        ((4, "", 0), "stricter"),
        ((5, "optional", 0), "looser"),
        ((5, "", 1), "stricter"),
    ]:
        assert old.diff(reqlang.loads(text.format(*changes))).relation == relation


def test_an_export_states_its_limit_and_keeps_the_meaning(tmp_path):
    import z3
    from click.testing import CliRunner

    from reqlang.cli import main

    for most, verdict in ((4, z3.sat), (5, z3.unsat)):
        path = tmp_path / "a.req"
        path.write_text(
            f"output r: seq of {{n: int in 0..2}}  rule s: sum(l.n for l in r) >= {most}"
        )
        text = (
            CliRunner().invoke(main, ["export", str(path), "--to=smtlib", "--max-length=2"]).output
        )
        assert "Limit: r has at most 2 items here." in text
        solver = z3.Solver()
        solver.from_string(text)
        assert solver.check() == verdict


def test_an_adapter_refuses_a_nested_output():
    from sklearn.dummy import DummyClassifier

    from reqlang.sklearn import VerifiedClassifier

    rules = reqlang.loads("input a: int  output r: {k: {x, y}}")
    with pytest.raises(reqlang.UnsupportedError, match="takes no output that is a record"):
        VerifiedClassifier(DummyClassifier(), rules).fit([[1]], ["x"])


def test_lint_finds_faults_in_records():
    rules = reqlang.loads("""
        input a: {n: int in 0..9, m: optional int}  output r: {k: {x, y}, n: int in 0..5}
        rule same: r.n == a.n  rule no_y: r.k != y  rule idle: r.n < 7  rule unsure: a.m > 0
    """)
    assert {"gap", "dead_label", "vacuous", "unknown"} <= {each.kind for each in rules.lint()}


def test_a_struct_or_a_pandas_row_names_the_field_that_changed():
    rules = reqlang.loads("output r: {a: int, b: int}  rule same: r.a == r.b  repair r.a")
    struct = np.array([(1, 2)], dtype=[("a", int), ("b", int)])[0]
    for answer in (struct, pd.Series({"a": 1, "b": 2})):
        result = rules.verify(None, answer)
        assert result.changed == {"r.a": (1, 2)}
        assert result.to_dict()["proposed"] == {"a": 1, "b": 2}


@pytest.mark.parametrize("other", ["input other: optional int", "input other: optional {a: int}"])
def test_a_nested_input_does_not_change_how_the_other_names_are_found(other):
    rules = reqlang.loads(f"input größe, discount: optional int  {other}  output y: bool")
    assert list(rules.check({"gro\u0308ße": "large"}, True).invalid) == ["größe"]
    with pytest.warns(UserWarning, match="is `discont` meant to be `discount`"):
        assert rules.check({"discont": 3}, True)
