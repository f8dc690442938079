"""Extreme numbers in a request, and what the page is given to show."""

from decimal import Decimal
from fractions import Fraction

import jsonschema
import pytest
from fastapi.testclient import TestClient

import reqlang
from reqlang.serve import create_app


def client_of(text):
    return TestClient(create_app(reqlang.loads(text)))


@pytest.mark.parametrize("kind", ["int", "real", "decimal(2)"])
def test_a_number_of_thousands_of_digits_comes_back_exact(kind):
    reply = client_of(f"output n: {kind}").post("/verify", content='{"y": 1e5000}')
    assert (reply.status_code, Decimal(reply.json()["y"])) == (200, Decimal("1e5000"))


@pytest.mark.parametrize(
    ("value", "exact"),
    [
        (-3, Decimal("-3.00")),
        (Fraction(1, 8), Decimal("0.125")),
        (Fraction(-1, 5**4), Decimal("-0.0016")),
        (Fraction(1, 10**9999), Decimal("1e-9999")),
        (Fraction(1, 15), Fraction(1, 15)),
    ],
    ids=range(5),
)
def test_a_decimal_keeps_all_its_places(value, exact):
    [output] = reqlang.loads("output n: decimal(2)").program.outputs
    assert repr(output.type.exactly(value)) == repr(exact)


def test_a_short_request_cannot_stand_for_a_great_many_digits():
    client = client_of("output s: seq of int")
    assert client.post("/check", content='{"y": [1e4000, 1e4000]}').json()["ok"]
    assert client.post("/check", content='{"y": [1e4000, 1e4000, 1e-4000]}').status_code == 413


def test_an_answer_sent_as_json_text_has_the_same_limit_on_digits():
    client = client_of("output a, b: int")
    assert client.post("/check", json={"y": '{"a": 1e4000, "b": 1e6000}'}).json()["ok"]
    reply = client.post("/check", json={"y": '{"a": 1e4000, "b": 1e6001}'}).json()
    assert not reply["ok"]
    assert "add up to more than 10,000" in reply["invalid"]["y"]


def test_an_exponent_that_cannot_be_read_is_named():
    reply = client_of("output n: {a, b}").post("/check", content='{"y": 1e99999999999999999999}')
    assert (reply.status_code, "exponent" in reply.json()["message"]) == (422, True)


def test_a_reader_of_doubles_gets_whole_numbers_unrounded():
    client = client_of("output n: int")
    document = client.get("/openapi.json").json()
    content = document["paths"]["/verify"]["post"]["responses"]["200"]["content"]
    schema = content["application/json"]["schema"] | {"components": document["components"]}
    for n in (7, 2**53, 2**53 + 1, -(2**60)):
        reply = client.post("/verify", json={"y": n})
        assert int(reply.json(parse_int=float)["y"]) == n
        jsonschema.validate(reply.json(), schema)


def test_one_far_position_buys_no_long_sequence():
    client = client_of("output tags: seq of {a, b}")
    far = {"factors": [[[1999], [0, 1]]]}
    assert client.post("/verify", json=far).status_code == 422
    assert client.post("/verify", json=far | {"y": "malformed"}).status_code == 422
    assert client.post("/verify", json=far | {"y": ["a"] * 2000}).json()["status"] == "kept"


def test_the_page_shows_the_inputs_that_a_broken_rule_reads():
    client = client_of("""
        input debt, income, age: int in 0..
        input wait: duration
        output decision: {deny, approve}
        rule affordable: debt > income implies decision != approve
        rule soon: decision == approve implies wait < days(1)
    """)
    cells = {"debt": "2", "income": "1", "age": "30", "wait": "PT36H", "decision": "approve"}
    failures = client.post("/try", json={"cells": cells}).json()["failures"]
    assert [dict(failure["values"]) for failure in failures] == [
        {"debt": "2", "income": "1", "decision": '"approve"'},
        {"wait": "1 day, 12:00:00", "days(1)": "1 day, 0:00:00"},
    ]


def test_the_page_reads_values_as_the_check_command_does():
    client = client_of("""
        input ok: bool  input share: real  input tags: set of text  output n: int in 0..9
        rule least: ok implies n > share + len(tags)
    """)
    cells = {"ok": "Yes", "share": ".5", "tags": '["a"]', "n": " +01 "}
    shown = client.post("/try", json={"cells": cells}).json()
    assert (shown["y"], shown["changed"]) == ("2", [["n", "1", "2"]])
    shown = client.post("/try", json={"cells": cells | {"share": "half"}}).json()
    assert (shown["status"], shown["why"]) == ("rejected", "the input is invalid")
    refusal = client.post("/try", json={"cells": cells | {"tags": "a"}}).json()
    assert refusal["message"].startswith("`tags`: expected a JSON list")


def test_the_form_has_ranges_and_quotes_only_text():
    client = client_of("input age: int in 18..120  input o: {id: text, n: seq of real in 0..}")
    age, order = client.get("/form").json()["inputs"]
    assert age["type"] == "int in 18..120"
    assert order["template"] == '{"id": "text", "n": [real in 0.., …]}'
