"""Declarations are drafted from a JSON Schema. They load, and take a value that the schema takes.

The value follows the schema, after a zero byte.
"""

import json
from contextlib import suppress

from jsonschema import Draft202012Validator as Validator
from referencing import Registry

import reqlang
from reqlang.drafting import draft_from_schema

_FIELDS = [
    ({"type": "integer", "minimum": -1, "exclusiveMaximum": 9.5, "multipleOf": 2}, 4),
    ({"type": ["number", "null"], "exclusiveMinimum": 0, "multipleOf": 0.25}, 1.5),
    ({"enum": ["low", "very high", None], "description": "a\nb", "title": "if"}, "low"),
    ({"type": "array", "items": {"enum": [1, 2]}, "uniqueItems": True, "maxItems": 2}, [2]),
    ({"type": "array", "items": {"$ref": "#/$defs/n"}, "minItems": 1}, [3]),
    ({"anyOf": [{"type": "string", "pattern": "a", "maxLength": 3}, {"type": "null"}]}, "a"),
    ({"allOf": [{"$ref": "#/$defs/n"}, {"maximum": 5}], "const": 3}, 3),
    ({"oneOf": [{"type": "boolean"}, {"$ref": "#"}], "default": True}, False),
    ({"type": "object", "properties": {"d": {"type": "string", "format": "date"}}}, {}),
]


def seeds():
    def seed(field, value):
        fields = {"properties": {"a b": field, "k": {"type": "boolean"}}, "required": ["a b"]}
        schema = {"type": "object", **fields, "$defs": {"n": {"type": "integer", "minimum": 1}}}
        return f"{json.dumps(schema)}\0{json.dumps({'a b': value})}".encode()

    tool = {"name": "f", "input_schema": {"properties": {"n": {"type": "integer"}}}}
    return [*(seed(*pair) for pair in _FIELDS), json.dumps([{"function": tool}]).encode()]


def run(data, folder):
    schema, _, value = data.partition(b"\0")
    (folder / "schema.json").write_bytes(schema)
    text = draft_from_schema(folder / "schema.json", None)
    try:
        rules = reqlang.loads(text)
    except reqlang.ReqlangError as error:
        raise AssertionError(f"the draft does not load:\n{text}") from error
    fits = False
    with suppress(Exception):  # The library has errors of its own for a bad schema.
        schema, value = json.loads(schema), json.loads(value)
        Validator.check_schema(schema)
        # An empty registry fetches no `$ref`.
        judge = Validator(schema, registry=Registry(), format_checker=Validator.FORMAT_CHECKER)
        fits = schema["type"] == "object" and judge.is_valid(value)
    assert not fits or rules.check({}, value), text
