"""A rule file is parsed and checked, and evaluates one pair, alone and as a batch.

Whatever follows a zero byte is the file `base.req`, which it may include.
"""

import datetime
import re
from functools import cache
from pathlib import Path

import reqlang
from reqlang.io.rule_files import own_tables
from reqlang.language import types
from reqlang.language.shapes import declared_fields
from tests.conformance.test_conformance import CASES, truths

ROOT = Path(__file__).parents[2]
_INCLUDING = """include "base.req"  override let most = 3  override rule low: n <= most
example one: {n: 1, y: a} passes  example two: one with {n: 4} breaks low\0input n: int
output y: {a, b}  let most = 2  rule low tolerate 5% "Too many": n < most  warn odd: n != 1
dataset rule once: unique(n)  repair y"""


def seeds():
    texts = [path.read_text(encoding="utf-8") for path in sorted(ROOT.glob("examples/*.req"))]
    for page in sorted(ROOT.glob("docs/*.md")):
        texts += re.findall(r"```req\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)
    for case in CASES.values():
        # Short seeds run faster, and more of their mutations still load.
        texts += [f"{case['rules']}\nrule seed: {text}" for text in list(truths(case))[::4]]
        texts.append(case["rules"])
    return [text.encode() for text in dict.fromkeys([*texts, _INCLUDING])]


@cache
def _tables():
    return {name: rows for case in CASES.values() for name, rows in case.get("tables", {}).items()}


def run(data, folder):
    path = folder / "rules.req"
    own, _, included = data.partition(b"\0")
    path.write_bytes(own)
    (folder / "base.req").write_bytes(included)
    verifier = reqlang.load(path, tables=own_tables(path, _tables()) if b"table" in data else {})
    x, y = (
        {
            variable.name: _value(variable.type, len(data) + at)
            for at, variable in enumerate(declared_fields(side))
        }
        for side in (verifier.program.inputs, verifier.program.outputs)
    )
    if b"example" in data:
        str(verifier.test())
    xs, ys = ({name: [value] for name, value in side.items()} or None for side in (x, y))
    if xs or ys:
        str(verifier.validate((xs or {}) | (ys or {})))
    alone = verifier.check(x, next(iter(y.values())) if len(y) == 1 else y or None)
    if xs or ys:
        assert list(verifier.check_batch(xs, ys)) == [bool(alone)]


def _value(kind, turn):
    match kind:
        case types.SetType(item) | types.SeqType(item):
            length = getattr(kind, "length", None) or turn % 4
            return [_value(item, turn + at) for at in range(min(length, 20))]
        case types.RecordType(fields):
            return {field.name: _value(field.type, turn + at) for at, field in enumerate(fields)}
        case types.GivenRow():
            return _value(kind.key, turn)
        case types.NumberType(whole, low, high):
            usual = [0, 1, -3, 2**63] if whole else [0, 0.1, -2.5, 1e300]
            choices = [end for end in (low, high) if end is not None] or usual
        case types.Labels():
            choices = kind.members[:5] or [None]
        case types.BoolType():
            choices = [False, True]
        case types.DateType():
            choices = [datetime.date.min, datetime.date(2024, 2, 29), datetime.date.max]
        case types.TimestampType():
            choices = ["0001-01-02T00:00:00Z", "2024-11-03T01:30:00", "9999-12-30T23:59:59.999999Z"]
        case types.DurationType():
            choices = [datetime.timedelta(days, 0, 1) for days in (0, -1, 10**7)]
        case types.TextType():
            choices = ["", "a", "Größe 12"]
    return choices[turn % len(choices)]
