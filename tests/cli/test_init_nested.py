"""`init` on nested data, and on the schemas of real Pydantic models."""

import datetime
import enum
import json
import random
import re
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl
import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field, ValidationError

import reqlang


class Reason(enum.StrEnum):
    damaged = "damaged"
    late = "too late"


class Line(BaseModel):
    quantity: int = Field(gt=0, lt=10)
    amount: float = Field(ge=0.5, le=99.5, multiple_of=0.01)


class RefundCall(BaseModel):
    """Refund some lines."""

    reason: Reason = Field(description="Why it came back")
    lines: list[Line] = Field(min_length=1, max_length=2)
    best: Line | None = None
    level: Literal[1, 3] | None
    tags: set[Literal["a", "b"]]
    pair: tuple[int, int]
    day: datetime.date
    urgent: bool


class Loose(BaseModel):
    code: str = Field(pattern="^[A-Z]+$", max_length=3)
    rate: float = Field(gt=0)
    price: Annotated[Decimal, Field(ge=0)]
    anything: Any
    counts: dict[str, int]
    either: int | list[int]
    holes: list[int | None]
    children: list["Loose"] = []
    size: int = 5


@pytest.fixture
def drafted(run):
    def drafted(schema, *flags):
        Path("s.json").write_text(json.dumps(schema))
        text = run("init --schema s.json", *flags, status=0).stdout
        return text, reqlang.loads(text)

    return drafted


def code(text):
    return " ".join(re.sub("#.*", "", text).split())


def test_a_model_is_declared_and_accepts_what_pydantic_does(drafted):
    text, rules = drafted(RefundCall.model_json_schema())
    line = "{ quantity: int in 1..9, amount: decimal(2) in 0.5..99.5, }"
    assert code(text) == (
        f'output refund_call: {{ reason: {{damaged, "too late"}}, lines: seq[1..2] of {line}, '
        f"best: optional {line}, level: optional {{1, 3}}, tags: set of {{a, b}}, "
        "pair: seq[2] of int, day: date, urgent: bool, }"
    )
    assert "# Why it came back" in text
    rng, verdicts = random.Random(0), []

    def pick(good, bad):
        return rng.choice(bad if rng.random() < 0.08 else good)

    def line():
        return {"quantity": pick([1, 9], [0, 10, 1.5]), "amount": pick([0.5, 99.5], [0.49, 1.005])}

    for _ in range(300):
        y = {
            "reason": pick(["damaged", "too late"], ["late", None]),
            "lines": [line() for _ in range(pick([1, 2], [0, 3]))],
            "best": rng.choice([None, line()]),
            "level": pick([None, 1, 3], [2]),
            "tags": pick([[], ["b", "a"]], [["c"]]),
            "pair": pick([[1, 2]], [[1], [1, 2, 3]]),
            "day": pick(["2024-02-29"], ["2023-02-29"]),
            "urgent": pick([True, False], [None]),
        }
        try:
            verdicts.append(bool(RefundCall.model_validate(y)))
        except ValidationError:
            verdicts.append(False)
        assert bool(rules.check(None, y)) == verdicts[-1], y
    assert 50 < sum(verdicts) < 250


def test_what_cannot_be_carried_over_is_a_comment(drafted):
    text, _ = drafted(Loose.model_json_schema(), "--output=call")
    assert code(text) == (
        "output call: { code: text, rate: real in 0.., price: real in 0.., size: optional int, }"
    )
    for said in ("maxLength: 3", '"^[A-Z]+$"', "exclusiveMinimum: 0", "default: 5"):
        assert said in text
    assert re.findall(r"`(\w+)` is left out", text) == [
        *("anything", "counts", "either", "holes", "children")
    ]
    assert "since it contains itself" in text


@pytest.mark.parametrize(
    "wrap",
    [
        lambda s: {"name": "refund", "parameters": s},
        lambda s: {"name": "refund", "description": "Pays.", "input_schema": s},
        lambda s: [{"type": "function", "function": {"name": "refund", "parameters": s}}],
        lambda s: {"type": "json_schema", "json_schema": {"name": "refund", "schema": s}},
    ],
)
def test_a_tool_is_unwrapped(drafted, wrap):
    schema = RefundCall.model_json_schema()
    assert code(drafted(wrap(schema))[0]) == code(drafted(schema, "--output=refund")[0])


def test_our_own_schema_comes_back_as_it_was(drafted):
    schema = reqlang.loads(
        "output y: {a: optional seq[..3] of seq of real in -0.5.., b: {c: {x, y}, d: date}}"
    ).json_schema()
    assert drafted(schema)[1].json_schema() == schema


def test_all_of_merges_and_null_has_many_spellings(drafted):
    first = {"properties": {"a": {"type": ["integer", "null"]}}, "required": ["a"]}
    second = {
        "properties": {
            "b": {"type": "string", "nullable": True},
            "c": {"oneOf": [{"const": "x"}, {"const": "y"}]},
        },
        "required": ["b", "c"],
    }
    schema = {"allOf": [{"$ref": "#/definitions/a~1b"}, second], "definitions": {"a/b": first}}
    Draft202012Validator.check_schema(schema)
    fields = drafted(schema)[1].json_schema(strict=False)
    assert (set(fields["properties"]), fields["required"]) == ({"a", "b", "c"}, ["c"])


def test_names_and_descriptions_stay_text(drafted):
    odd = ["}\nrule r: false", "a\rrule r: false", "x\u2028y", "\x1b[2J", "`: int} #", "if", '"\\']
    schema = {
        "title": odd[0],
        "description": odd[1],
        "properties": {w: {"enum": odd, "description": w, w: w} for w in [*odd, "", "\ud800"]},
    }
    text, rules = drafted({"name": odd[0], "description": odd[0], "parameters": schema})
    assert not rules.program.rules
    assert all(line.isprintable() for line in text.split("\n"))
    fields = rules.json_schema()["properties"]
    assert list(fields) == odd[-3:]
    assert fields["if"]["anyOf"][0]["enum"] == odd


def test_references_that_lead_nowhere_are_left_out(drafted):
    Path("other.json").write_text('{"type": "integer"}')
    refs = {"a": "other.json", "b": "#/nothing", "c": "#", "d": "#/properties/d"}
    properties = {name: {"$ref": ref} for name, ref in refs.items()} | {"e": {"type": "boolean"}}
    text, _ = drafted({"properties": properties})
    assert code(text) == "output answer: { e: optional bool, }"
    assert "nothing is fetched" in text


def doubling(twice):
    defs = {str(n): twice({"$ref": f"#/$defs/{n + 1}"}) for n in range(25)}
    return json.dumps({"$ref": "#/$defs/0", "$defs": defs | {"25": {"type": "integer"}}})


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (doubling(lambda ref: {"properties": {"a": ref, "b": ref}}), "too large"),
        (doubling(lambda ref: {"anyOf": [ref, ref]}), "too deep|too large"),
        (json.dumps({"enum": list(range(300_000))}), "too large"),
        ('{"items":' * 5000, "nested more than"),
        ("{", "not valid JSON"),
        ("[{}, {}]", "one JSON Schema or one tool"),
        ('{"type": "object"}', "no named fields"),
        ('{"$ref": "#"}', "contains itself"),
    ],
    ids=range(8),
)
def test_a_schema_that_cannot_be_used_is_refused(run, text, complaint):
    Path("s.json").write_text(text)
    assert re.search(complaint, run("init --schema s.json", status=2).stderr)


def test_keywords_of_the_wrong_form_never_crash(run):
    rng = random.Random(0)
    words = [
        "type",
        "enum",
        "const",
        "items",
        "prefixItems",
        "properties",
        "required",
        "anyOf",
        "allOf",
        "$ref",
        "minimum",
    ]
    words += ["exclusiveMaximum", "multipleOf", "minItems", "maxItems", "description"]
    atoms = [None, True, -1, 0, 2, 0.1, 1e300, "#", "array", "object", "number", "integer", "null"]

    def value(depth):
        if not depth or rng.random() < 0.5:
            return rng.choice(atoms)
        return schema(depth - 1) if rng.random() < 0.6 else [value(depth - 1), value(depth - 1)]

    def schema(depth):
        return {"type": rng.choice(atoms[-5:])} | {w: value(depth) for w in rng.sample(words, 3)}

    for _ in range(100):
        fields = {name: schema(3) for name in "abcde"} | {"z": {"type": "string"}}
        Path("s.json").write_text(json.dumps({"properties": fields}))
        assert "z: optional text" in run("init --schema s.json", status=0).stdout


def test_a_schema_takes_no_data(run):
    assert "no DATA" in run("init loans.csv --schema s.json", status=2).stderr
    assert "DATA" in run("init", status=2).stderr
    assert "s.json" in run("init --schema s.json", status=2).stderr


ROWS = [
    {
        "order": {
            "id": f"A{n}",
            "day": datetime.date(2024, 1, n + 1),
            "to": {"zip code": n, "rush": n > 1} if n else None,
            "lines": [{"kind": "ab"[k % 2], "amount": k + 0.5} for k in range(n)],
        },
        "grid": [[1, 2], [n]] if n != 2 else None,
        "call": {"total": n},
    }
    for n in range(4)
]
WRITERS = {
    "d.jsonl": lambda p: p.write_text("\n".join(json.dumps(r, default=str) for r in ROWS)),
    "d.json": lambda p: p.write_text(json.dumps(ROWS, default=str, indent=1)),
    "d.parquet": lambda p: pl.DataFrame(ROWS).write_parquet(p),
}


@pytest.mark.parametrize("name", WRITERS)
def test_nested_data_passes_its_declarations(run, name):
    WRITERS[name](Path(name))
    run(f"init {name} --output call -o first.req", status=0)
    assert code(Path("first.req").read_text()) == (
        "input order: { id: text, day: date, to: optional { `zip code`: int, rush: bool, }, "
        "lines: seq of { kind: {a, b}, amount: real, }, } "
        "input grid: optional seq of seq of int output call: { total: int, }"
    )
    run(f"validate first.req {name}", status=0)


def test_a_field_of_no_one_type_is_left_out(run):
    rows = [{"a": 1, "b": 1, "c": [None], "d\n": 1, "e": []}, {"a": 2, "b": "x", "f": None}]
    Path("d.jsonl").write_text("\n".join(json.dumps({"r": row}) for row in rows))
    run("init d.jsonl -o first.req", status=0)
    text = Path("first.req").read_text()
    assert code(text) == "input r: { a: int, e: optional seq of text, f: optional text, }"
    assert text.count("is left out") == 3
    run("validate first.req d.jsonl", status=0)


def test_one_line_of_records_is_a_row(run):
    Path("d.jsonl").write_text('{"order": {"id": 1}, "call": {"total": 2}}')
    run("init d.jsonl -o first.req", status=0)
    assert "1 row" in run("validate first.req d.jsonl", status=0).stdout


SMALL = {"$ref": "#/$defs/small"}
ONE, TWO, THREE = ({"const": n} for n in (1, 2, 3))


@pytest.mark.parametrize(
    "field",
    [
        SMALL | {"maximum": 9, "minimum": -5},
        SMALL | {"maximum": 2, "type": ["number", "null"]},
        {"allOf": [SMALL, {"exclusiveMinimum": 1}, {"exclusiveMinimum": 0}]},
        {"allOf": [{"allOf": [{"type": "integer"}, {"maximum": 2}]}, {"minimum": 1}]},
        {"allOf": [{"enum": [1, 2]}, {"enum": [2, 3]}]},
        {"allOf": [{"anyOf": [ONE, TWO]}], "anyOf": [TWO, THREE]},
        {"type": ["integer", "null"], "enum": [1, 2]},
        {"type": ["integer", "null"], "enum": [1, None]},
        {"type": "integer", "enum": [1, None, "a"]},
        {"allOf": [{"items": SMALL, "maxItems": 1}], "items": {"minimum": 2}, "maxItems": 5}
        | {"type": "array"},
        {"type": "object", "required": ["a"], "properties": {"a": {"minimum": 2}}}
        | {"allOf": [{"properties": {"a": SMALL}}]},
    ],
)
def test_a_keyword_given_twice_counts_twice(drafted, field):
    small = {"type": "integer", "minimum": 0, "maximum": 3}
    schema = {"properties": {"f": field}, "required": ["f"], "$defs": {"small": small}}
    rules, judge = drafted(schema)[1], Draft202012Validator(schema)
    scalars = [None, "a", 1.5, *range(-1, 6)]
    for value in [*scalars, *([s] for s in scalars), [2, 2], *({"a": s} for s in scalars)]:
        assert bool(rules.check(None, {"f": value})) == judge.is_valid({"f": value}), value


def test_nothing_is_loosened_without_a_comment(drafted):
    twice = {"type": "string", "allOf": [{"pattern": "^a"}, {"pattern": "z$"}]}
    text, _ = drafted({"properties": {"t": twice}, "required": ["zz"]})
    for said in ('"^a"', '"z$"', "`zz` is left out, since it is required"):
        assert said in text


def test_names_and_ids_that_repeat_stay_text(run):
    rows = [dict.fromkeys(["first_name", "userId", "paid"], word) for word in ["x", "z"] * 5]
    Path("d.jsonl").write_text("\n".join(json.dumps({"r": row}) for row in rows))
    text = run("init d.jsonl", status=0).stdout
    assert code(text) == "input r: { first_name: text, userId: text, paid: {x, z}, }"
