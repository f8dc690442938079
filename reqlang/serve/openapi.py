"""The OpenAPI document of one set of rules."""

from __future__ import annotations

import math
from typing import Any, get_args

from reqlang.core.results import Reason, Status
from reqlang.data.json_output import MAX_EXACT, as_json
from reqlang.data.schemas import Schemas
from reqlang.language.shapes import declared_fields
from reqlang.serve.calls import MAX_BYTES, MAX_ROWS, Json
from reqlang.verifier import Verifier

HASH_HEADER = "Reqlang-Rules-SHA256"

_TEXT, _TRUTH, _COUNT = {"type": "string"}, {"type": "boolean"}, {"type": "integer"}
_NAMES = {"type": "array", "items": _TEXT}
_REFUSALS = {
    "408": "The request did not arrive in time.",
    "413": f"The request has over {MAX_BYTES:,} bytes, or over {MAX_ROWS:,} rows.",
    "422": "The request is malformed, or asks what these rules cannot answer.",
    "503": "Too many requests are in hand.",
}


def openapi(rules: Verifier, shadow: bool, needs_token: bool) -> Json:
    refusals = _REFUSALS | ({"401": "The token is missing or wrong."} if needs_token else {})
    security: Json = {"security": [{"token": []}]} if needs_token else {}

    def post(name: str, summary: str, request: Json, reply: Json) -> Json:
        refused = {code: _response(why, _ref("Error")) for code, why in refusals.items()}
        operation = {
            "operationId": name,
            "summary": summary,
            "requestBody": {"required": True, "content": {"application/json": {"schema": request}}},
            "responses": {
                "200": _response("The answer, also if it is a refusal.", reply),
                **refused,
            },
        }
        return {f"/{name}": {"post": operation | security}}

    result = _ref("ShadowResult" if shadow else "Result")
    rows = {"type": "array", "items": _ref("Request"), "maxItems": MAX_ROWS}
    batch = _request({"rows": rows} | _options(), "rows")
    results = _object(results={"type": "array", "items": result})
    health = _response("It is running.", _object(status={"const": "ok"}, sha256=_TEXT))
    return {
        "openapi": "3.1.0",
        "info": {"title": "reqlang", "version": rules.program.sha256},
        "paths": {
            **post("verify", "Keep, repair or reject a model's answer", _ref("Request"), result),
            **post("check", "Say whether a pair is feasible", _pair(rules, {}), _ref("Check")),
            **post("verify_batch", "Verify many answers", batch, results),
            "/healthz": {"get": {"operationId": "healthz", "responses": {"200": health}}},
        },
        "components": {
            "schemas": _schemas(rules),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
        },
    }


def _schemas(rules: Verifier) -> Json:
    declared, outputs = Schemas({}, strict=False), rules.constraint.declared_outputs
    y = declared.of_outputs(outputs) if outputs else {"type": "null"}
    scores = {"type": ["array", "object", "number"], "description": "As `verify` takes them."}
    answer = dict.fromkeys(["scores", "probs"], scores) | {
        "factors": {"type": ["array", "object"]},
        "candidates": {"type": "array", "items": _ref("Y")},
        "fallback": _ref("Y"),
    }
    findings: Json = {
        "ok": _TRUTH,
        "violated": _NAMES,
        "warnings": _NAMES,
        "invalid": {"type": "object", "additionalProperties": _TEXT},
        "failures": {"type": "array", "items": _ref("Failure")},
    }
    optional_text = {"type": ["string", "null"]}
    return {
        "X": declared.of_record(declared_fields(rules.program.inputs)),
        "Y": y,
        "Request": _pair(rules, answer | _options()),
        "Check": _object(unknown=_NAMES, **findings),
        "Result": _object(
            y={"anyOf": [_with_long_numbers(y), {"type": "null"}]},
            status={"enum": list(get_args(Status))},
            proposed={"description": "The model's answer, which may be malformed."},
            changed={"type": "object", "additionalProperties": {"type": "array"}},
            reason={"enum": [*get_args(Reason), None]},
            conflict=_NAMES,
            optimal=_TRUTH,
            gap={"type": ["number", "null"]},
            queries=_COUNT,
            solver_calls=_COUNT,
            **findings,
        ),
        "ShadowResult": _object(y={}, status={"const": "shadow"}, ok=_TRUTH, would=_ref("Result")),
        "Failure": _object(
            rule=optional_text,
            message=optional_text,
            verdict={"enum": ["false", "unknown", "invalid"]},
            path=optional_text,
            values={"type": "object"},
            severity={"enum": ["error", "warning"]},
        ),
        "Error": _object(message=_TEXT),
    }


def _options() -> Json:
    return {
        "labels": {"type": ["array", "object"], "description": "The label of each score."},
        "transitions": {"type": ["array", "object"]},
        "discounts": {"type": ["array", "object"]},
        "score_column": _TEXT,
        "strategy": {"enum": ["best", "minimum"]},
        "timeout": {"type": "number", "exclusiveMinimum": 0, "description": "Seconds."},
    }


def _pair(rules: Verifier, others: Json) -> Json:
    needed = ["x"] if rules.program.inputs else []
    return _request({"x": _ref("X"), "y": _ref("Y")} | others, *needed)


def _request(properties: Json, *required: str) -> Json:
    return _object(**properties) | {"required": list(required), "additionalProperties": False}


def _with_long_numbers(schema: Any) -> Any:
    """In a reply, a number that no double holds is text."""
    if isinstance(schema, list):
        return list(map(_with_long_numbers, schema))
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    if isinstance(members := schema.get("enum"), list):
        sent = as_json(members, MAX_EXACT)
        return schema if sent == members else {"enum": sent}
    if kind in ("number", "integer"):
        ends = (schema.get(end, math.inf) for end in ("minimum", "maximum"))
        is_short = kind == "integer" and max(map(abs, ends)) <= MAX_EXACT
        return schema if is_short else schema | {"type": [kind, "string"]}
    return {key: _with_long_numbers(value) for key, value in schema.items()}


def _object(**properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties)}


def _ref(name: str) -> Json:
    return {"$ref": f"#/components/schemas/{name}"}


def _response(description: str, schema: Json) -> Json:
    return {
        "description": description,
        "headers": {HASH_HEADER: {"required": True, "schema": _TEXT}},
        "content": {"application/json": {"schema": schema}},
    }
