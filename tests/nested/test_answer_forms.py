"""The forms in which a model's answer comes: none hides a value from the rules, or loses one."""

import collections
import dataclasses
import itertools
import json
import types

import pandas as pd
import polars as pl
import pydantic
import pytest

import reqlang

ONE = "input k: int  output o: {b: optional int}  rule r: default(o.b, 0) < 5"
TWO = "output a, b: optional int  rule r: default(a, 0) < 5"


def verify(source, y, x=None, **options):
    return reqlang.loads(source).verify(x, y, on_reject="mark", **options)


@pytest.mark.parametrize("form", [dict, json.dumps, lambda row: types.SimpleNamespace(**row)])
@pytest.mark.parametrize("b", [1, 9])
def test_a_record_is_found_under_its_name_among_other_keys(form, b):
    rules, row = reqlang.loads(ONE), {"k": 1, "o": {"b": b}}
    frame = pl.DataFrame([row])
    assert bool(rules.check(row, form(row))) == (b < 5)
    assert rules.check_batch([row], [form(row)])[0] == rules.check_batch(frame, frame)[0] == (b < 5)
    assert rules.verify(row, form(row)).y["b"] < 5


@pytest.mark.parametrize(
    ("source", "y"),
    [
        (ONE, {"o.b": 9}),
        (ONE, {"O": {"b": 9}}),
        (TWO, {"A": 9, "b": 1}),
        (TWO, '{"A": 9}'),
        (TWO, types.SimpleNamespace(A=9, b=1)),
        (TWO, None),
        ("output o: optional {b: int}  output n: int", {"o.b": 9, "n": 1}),
        ("output o: {p: optional {b: int}}", {"p.b": 9}),
        ("output o: {s: optional seq of int}", {"s": "[1]"}),
    ],
)
def test_what_was_not_read_does_not_pass(source, y):
    assert verify(source, y, {"k": 1}).reason == "invalid_output"
    assert not reqlang.loads(source).check_batch([{"k": 1}], [y])[0]


@pytest.mark.filterwarnings("ignore:there is no column")
@pytest.mark.parametrize("form", [pd.Series, *(lambda r, m=m: m.DataFrame([r]) for m in (pd, pl))])
def test_a_row_of_a_frame_hides_nothing_either(form):
    assert verify(TWO, form({"A": 9, "b": 1})).reason == "invalid_output"
    assert verify(TWO, form({"a": 1, "z": 1})).status == "kept"
    for row in ({"o.b": 9}, {"k": 1, "o": {"b": 9}}):
        assert verify(ONE, form(row), {"k": 1}).status != "kept"


def test_a_dotted_key_does_not_leave_an_optional_input_missing():
    rules = reqlang.loads("input o: optional {b: int}  rule r: default(o.b, 0) < 5")
    assert list(rules.check({"o.b": 9}).invalid) == ["o.b"]
    assert rules.check({})


@pytest.mark.parametrize("engine", ["auto", "enumerate", "diagram", "milp", "sat", "z3"])
@pytest.mark.parametrize("kind", ["", "ranking[2] of", "seq[2] of"])
def test_no_rule_is_to_blame_for_an_empty_table(engine, kind):
    source = f"input items: table {{id: text}}  output p: {kind} row of items  rule r: true"
    rules, x = reqlang.loads(source, engine=engine), {"items": []}
    for scores in ({"scores": []}, {"score_column": "score"}):
        result = rules.verify(x, on_reject="mark", **scores)
        assert (result.reason, result.conflict, result.invalid) == ("infeasible", (), {})
        assert json.dumps(result.to_dict())
    with pytest.raises(reqlang.Rejected, match="infeasible"):
        rules.minimum(x)


def test_a_missing_score_in_a_column_rejects_the_answer():
    x = {"items": [{"id": "a", "s": 1}, {"id": "b", "s": None}]}
    source = "input items: table {id: text}  output p: row of items"
    assert verify(source, None, x, score_column="s").reason == "invalid_output"
    with pytest.raises(reqlang.DataError, match="no column `t`"):
        verify(source, None, x, score_column="t")


class Call(pydantic.BaseModel):
    a: int
    b: int | None = None
    why: str


@pytest.mark.parametrize("a", [1, 0])
def test_several_outputs_keep_their_undeclared_keys_and_their_class(a):
    source = "output a: int  output b: optional int  rule r: a > 0"
    result = verify(source, Call(a=a, why="x"))
    assert result.y == Call(a=1, why="x")
    assert result.changed == ({} if a else {"a": (0, 1)})
    assert result.to_dict()["y"] == {"a": 1, "b": None, "why": "x"}
    text = json.dumps({"a": a, "b": 2, "why": "x"})
    assert verify(source, text).y == {"a": 1, "b": 2, "why": "x"}
    assert verify(source.replace("optional", ""), text).y == {"a": 1, "b": 2}


def test_a_gap_is_filled_beside_an_optional_output():
    source = "output s: seq of int  output n: optional int  rule r: sum(s) == 3  repair s"
    assert verify(source, {"s": [1, None]}).y == {"s": [1, 2], "n": None}


def test_a_batch_of_flat_outputs_takes_json_text():
    rules = reqlang.loads("output a, b: int  rule r: a < b")
    texts = ['{"a": 1, "b": 2}', '{"a": 2, "b": 2}', '{"a": 1', "null"]
    assert rules.check_batch(None, texts).tolist() == [True, False, False, False]
    statuses = rules.verify_batch(None, texts, on_reject="mark").status.tolist()
    assert statuses == ["kept", "repaired", "rejected", "rejected"]


@pytest.mark.parametrize("source", [ONE, TWO, "output a, b: int"])
@pytest.mark.parametrize(
    ("text", "says"),
    [('{"a": 1', "not valid JSON"), ("```json\n{}\n```", "fence"), ("", "empty"), ("null", "JSON")],
)
def test_bad_json_is_one_problem(source, text, says):
    [problem] = verify(source, text, {"k": 1}).invalid.values()
    assert says in problem


@dataclasses.dataclass
class Computed:
    b: int

    @property
    def a(self):
        return self.b


@pytest.mark.parametrize("outputs", ["o: {a: int, b: int}", "a: int  output b: optional int"])
@pytest.mark.parametrize(("name", "other"), [("a", "b"), ("b", "a")])
def test_a_repair_that_a_property_would_undo_comes_back_as_a_dict(outputs, name, other):
    path = ("o." if outputs[0] == "o" else "") + name
    result = verify(f"output {outputs}  rule r: {path} == 1", Computed(4))
    assert (result.y, result.changed) == ({name: 1, other: 4}, {path: (4, 1)})


def test_a_method_is_no_field():
    pair = collections.namedtuple("Pair", "a")(1)
    assert verify("output o: {a: int, count: optional int}", pair).y is pair
    assert verify("output a: int  output count: optional int", pair).y is pair
    assert verify("output o: {a: int, schema: optional text}", Call(a=1, why="")).status == "kept"
    assert reqlang.loads("input a: int  input count: optional int").check(pair)


@pytest.mark.parametrize("test", ["{0} != {1}", "{0} == {1}", "{1} not in {{1}}", "{1} < 2"])
def test_a_field_of_an_item_outside_a_sequence_is_as_an_item_outside(test):
    def rules(kind, field):
        body = test.format(f"s[i]{field}", f"s[i - 1]{field}")
        return reqlang.loads(f"output s: seq of {kind}  rule r: forall i in indices(s): {body}")

    flat, records, lists = (
        rules("int", ""),
        rules("{a: int}", ".a"),
        rules("{a: seq of int}", ".a[0]"),
    )
    for s in itertools.product([0, 1], repeat=3):
        checks = (
            flat.check(None, s),
            records.check(None, [{"a": a} for a in s]),
            lists.check(None, [{"a": [a]} for a in s]),
        )
        assert len({(check.violated, check.unknown) for check in checks}) == 1


def test_messages_use_the_declared_names_and_types():
    rules = reqlang.loads(
        "output o: seq of {p: optional int} rule r: forall l in o: l.p is not missing"
    )
    assert "l.p = missing" in rules.check(None, [{}]).feedback()
    assert "l.p = missing" in str(rules.check(None, [{}]))
    with pytest.raises(reqlang.UnsupportedError, match="`a` is real"):
        reqlang.loads("output a: optional real").alternatives(None, 2, 1.0)
