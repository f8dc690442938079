"""The page on which the rules' owner tries a case: its form, and what it shows of a result.

Values travel as text both ways, since JavaScript would round a long number.
"""

from __future__ import annotations

import base64
import datetime
import hashlib
import json
import re
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path

from reqlang.core.failures import Failure
from reqlang.core.results import Check, Result, why_rejected
from reqlang.data.json_output import as_json
from reqlang.data.values import BadValue
from reqlang.errors import DataError
from reqlang.language.shapes import declared_fields
from reqlang.language.types import (
    BOOL,
    Field,
    Labels,
    NumberType,
    RecordType,
    SeqType,
    SetType,
    Type,
)
from reqlang.serve.calls import Json, with_keys
from reqlang.verifier import Verifier
from reqlang.wording import named, numeral
from reqlang_grammar import printable

_MOST_CHOICES = 200  # Any more are typed in.


@cache
def html() -> tuple[bytes, str]:
    """The page, and a policy that lets nothing run or load but its own script and style."""
    text = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    own = (
        f"{tag}-src 'sha256-{base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()}'"
        for tag, code in re.findall(r"<(script|style)>(.*?)</\1>", text, re.DOTALL)
    )
    others = "default-src 'none'", "connect-src 'self'", "img-src data:", "frame-ancestors 'none'"
    return text.encode(), "; ".join([*others, *own])


def form(rules: Verifier, shadow: bool) -> Json:
    inputs, outputs = _fields(rules)
    return {
        "name": printable(Path(rules.program.source.name).name),
        "sha256": rules.program.sha256,
        "shadow": shadow,
        "inputs": list(map(_control, inputs)),
        "outputs": list(map(_control, outputs)),
    }


def tried(rules: Verifier, request: object) -> Json:
    """The real result, also in shadow mode. It is left out of the metrics."""
    cells = with_keys(request, ("cells",)).get("cells")
    if not isinstance(cells, dict) or not all(isinstance(text, str) for text in cells.values()):
        raise DataError("`cells` is an object of texts, by name")
    x, y = ({f.name: _value(f, cells.get(f.name, "")) for f in side} for side in _fields(rules))
    answer = next(iter(y.values())) if len(y) == 1 else y
    found: Check | Result
    if y:
        found = rules.verify(x, answer, on_reject="mark")
        doubt = "" if found.optimal else "it may not be the best repair"
        shown = {
            "status": found.status,
            "why": doubt if found.ok else why_rejected(found),
            "y": _shown(found.y, indent=2) if found.ok else None,
            "changed": [[path, *map(_shown, pair)] for path, pair in found.changed.items()],
            "conflict": [_rule(rules, name) for name in found.conflict],
        }
    else:
        found = rules.check(x)
        shown = {"status": "passed" if found else "failed", "changed": [], "conflict": []}
    return shown | {"failures": [_failure(rules, failure, cells) for failure in found.failures]}


def _fields(rules: Verifier) -> tuple[list[Field], list[Field]]:
    return list(declared_fields(rules.program.inputs)), list(rules.constraint.declared_outputs)


def _control(field: Field) -> Json:
    kind, choices = field.type, None
    if kind == BOOL:
        choices = ["false", "true"]
    elif isinstance(kind, Labels) and kind.size <= _MOST_CHOICES:
        choices = [str(as_json(member)) for member in kind.members]
    return {
        "name": field.name,
        "type": "optional " * field.optional + _with_range(kind),
        "choices": choices,
        "template": _template(kind) if _is_json(kind) else None,
    }


def _is_json(kind: Type) -> bool:
    return isinstance(kind, RecordType | SeqType | SetType)


def _with_range(kind: Type) -> str:
    ends = (kind.low, kind.high) if isinstance(kind, NumberType) else (None, None)
    span = "..".join("" if end is None else numeral(end) for end in ends)
    return kind.spelling + f" in {span}" * (span != "..")


def _template(kind: Type) -> str:
    """The shape of a value, with each type's name in its place, quoted if the value would be."""
    if isinstance(kind, RecordType):
        parts = (f"{_shown(field.name)}: {_template(field.type)}" for field in kind.fields)
        return f"{{{', '.join(parts)}}}"
    if isinstance(kind, SeqType | SetType):
        return f"[{_template(kind.item)}, …]"
    return f'"{kind.spelling}"' if kind.written_as.textual else _with_range(kind)


def _value(field: Field, text: str) -> object:
    """Typed text, read as a file's cell is. The verifier says what is wrong with a bad value."""
    if not text.strip():
        return None
    value = field.type.read_cell(text if field.type.written_as.textual else text.strip())
    if isinstance(value, BadValue):
        raise DataError(f"{named(field.name)}: {value}")
    return value


def _as_typed(field: Field, text: str) -> str:
    if not text.strip():
        return _shown(None)
    return _shown(text) if field.type.written_as.textual else printable(text.strip())


def _shown(value: object, indent: int | None = None) -> str:
    if isinstance(value, datetime.timedelta):
        return "-" * (value.days < 0) + str(abs(value))
    text = (
        "missing"
        if value is None
        else json.dumps(as_json(value), ensure_ascii=False, indent=indent)
    )
    return "\n".join(map(printable, text.split("\n")))


def _rule(rules: Verifier, name: str) -> Json:
    written = (rule.text for rule in rules.program.all_rules if rule.name == name)
    return {"name": printable(name), "text": next(written, "")}


def _failure(rules: Verifier, failure: Failure, cells: Mapping[str, str]) -> Json:
    """A failure as the page shows it. A false assumption has its name in `path`, not in `rule`."""
    inputs, _ = _fields(rules)
    broken = (rule for rule in rules.program.all_rules if rule.name == failure.rule)
    read = {variable.name for rule in broken for variable in rule.condition.free}
    values = {
        field.name: _as_typed(field, cells.get(field.name, ""))
        for field in inputs
        if field.name in read and not _is_json(field.type)
    }
    for side, value in failure.values.items():
        if side in read or side not in (value, _shown(value)):  # A constant would repeat itself.
            values[side] = _shown(value)
    return _rule(rules, failure.rule or failure.path or "") | {
        "verdict": "warning" if failure.severity == "warning" else failure.verdict,
        "message": printable(failure.message or ""),
        "path": failure.path if failure.rule else None,
        "values": list(values.items()),
    }
