"""The `jsonschema` library judges the schemas, and must agree with `check`."""

import json
import random

import pytest
from jsonschema import Draft202012Validator

import reqlang

X = {"cards": [{"id": "visa"}, {"id": "gift"}]}
HEAD = "input cards: table {id: text}  table days {day: date}"
TABLES = {"days": [{"day": "2024-02-29"}, {"day": "2024-03-01"}]}
# Each type, with values at and round its edges.
LEAVES = {
    "bool": [True, False, "true", 2],
    "int": [0, -7, 3.0, 10**30, 2.5, True],
    "int in -1..3": [-2, -1, 0, 3, 4],
    "real in 0.1..2.5": [0.09, 0.1, 1, 2.5, 2.51],
    "real in ..0": [-1e300, 0, 0.0, 1e-9],
    "decimal(0) in 1..": [0, 1, 1.5, 2.0],
    "decimal(2) in 0..": [-0.01, 0, 0.07, 19.99],
    "text": ["", "a", "é", 5],
    "date": ["2024-02-29", "2024-12-31", "2023-02-29", "20240229"],
    '{low, "very high"}': ["low", "very high", "Low"],
    "{2, 4}": [2, 4, 4.0, 3, "2"],
    "row of cards": ["visa", "gift", "cash"],
    "row of days": ["2024-02-29", "2024-03-01", "2024-03-02"],
    "set of {a, b}": [[], ["a"], ["b", "a"], ["a", "a"], ["c"], "a"],
}


def random_type(rng, depth):
    """A type as it is written, and a maker of values that often fit it."""
    form = rng.choice(["leaf", "seq", "record"]) if depth else "leaf"
    if form == "leaf":
        text = rng.choice(list(LEAVES))
        return text, lambda: rng.choice(LEAVES[text])
    if form == "record":
        return random_record(rng, depth)
    text, make = random_type(rng, depth - 1)
    size = rng.choice(["", "[2]", "[1..]", "[..1]", "[1..2]"])
    return f"seq{size} of {text}", lambda: [spoilt(rng, make) for _ in range(rng.randrange(4))]


def random_record(rng, depth):
    fields = {name: random_type(rng, depth - 1) for name in "pq"[: rng.randint(1, 2)]}
    written = (f"{n}: {rng.choice(['', 'optional '])}{text}" for n, (text, _) in fields.items())

    def make():
        record = {n: spoilt(rng, own) for n, (_, own) in fields.items() if rng.random() < 0.9}
        return record | {"other": 1} if rng.random() < 0.1 else record

    return "{" + ", ".join(written) + "}", make


def spoilt(rng, make):
    return rng.choice([None, [], {}, "x", 7]) if rng.random() < 0.08 else make()


def validator(schema):
    Draft202012Validator.check_schema(schema)
    assert json.loads(json.dumps(schema, allow_nan=False)) == schema
    return Draft202012Validator(schema, format_checker=Draft202012Validator.FORMAT_CHECKER)


def test_the_schema_accepts_exactly_what_fits_the_declarations():
    rng, verdicts = random.Random(0), []
    for _ in range(80):
        text, make = random_record(rng, 3)
        rules = reqlang.loads(f"{HEAD}  output y: {text}", tables=TABLES)
        exact, strict = (validator(rules.json_schema(X, strict=s)) for s in (False, True))
        for y in (make() for _ in range(25)):
            fits = bool(rules.check(X, y))
            assert exact.is_valid(y) == fits, (text, y)
            assert fits or not strict.is_valid(y), (text, y)
            verdicts.append((fits, strict.is_valid(y)))
    assert min(map(verdicts.count, [(True, True), (True, False), (False, False)])) > 100


@pytest.mark.parametrize(
    ("kind", "values"), [*LEAVES.items(), ("ranking[2] of {a, b}", [["b", "a"], ["a", "a"], ["a"]])]
)
def test_the_only_output_is_y_itself(kind, values):
    rules = reqlang.loads(f"{HEAD}  output y: {kind}", tables=TABLES)
    schema = validator(rules.json_schema(X))
    assert [schema.is_valid(y) for y in values] == [bool(rules.check(X, y)) for y in values]


def test_several_outputs_are_an_object_with_every_key_and_no_other():
    rules = reqlang.loads(f"{HEAD} output c: row of cards output n: optional int", tables=TABLES)
    assert rules.json_schema() == {
        "type": "object",
        "properties": {
            "c": {"type": "string"},
            "n": {"anyOf": [{"type": "integer"}, {"type": "null"}]},
        },
        "required": ["c", "n"],
        "additionalProperties": False,
    }
    assert rules.json_schema(X)["properties"]["c"]["enum"] == ["visa", "gift"]
    assert not validator(rules.json_schema({"cards": []})).is_valid({"c": "visa", "n": None})
    with pytest.raises(reqlang.Rejected, match="cards"):
        rules.json_schema({"cards": [{"id": "a"}, {"id": "a"}]})


def test_there_must_be_an_output():
    with pytest.raises(reqlang.UnsupportedError, match="no output"):
        reqlang.loads("input n: int").json_schema()
