"""Each other stated limit, just within and just past.

A case makes its files from a size. A command or a line of Python then reads them.
"""

import gzip
import json
import random

import pytest

from tests.support.limits import joined
from tests.support.workbooks import pack, parts

MB = 2**20
CHECK, VALIDATE = "reqlang check r.req a=1", "reqlang validate r.req d"
INT = "input a: int  rule r: a > 0"
HEADER = '<row><c t="s"><v>0</v></c><c t="s"><v>1</v></c></row>'
ROW = "<row><c><v>1</v></c><c><v>2</v></c></row>"
LOAD = "import reqlang; rules = reqlang.load('r.req'); body = open('d').read(); "
ANSWER = LOAD + "check = rules.check({}, body); assert check, check"
POST = LOAD + (
    "from fastapi.testclient import TestClient; from reqlang.serve import create_app; "
    "reply = TestClient(create_app(rules)).post('/verify_batch', content=body); "
    "assert reply.is_success, (reply.status_code, reply.text)"
)


def files(rules=INT, data=""):
    return {"r.req": rules, "d": data}


def includes(count, chained):
    """So many files beside the first."""
    others = {f"{n}.req": f"let c{n} = 1" for n in range(1, count + 1)}
    others |= {f"{n}.req": f'include "{n + 1}.req"' for n in range(1, count) if chained}
    return others | files(joined('include "{n}.req"', 1 if chained else count) + INT)


def nested(levels):
    return "[" * levels + "1" + "]" * levels


def noise(size):
    return random.Random(0).randbytes(size // 2).hex()


def packed(megabytes, growth):
    """Rows of about 4 kB, of which one part in `growth` does not pack."""
    text = noise(2 * megabytes * MB // growth)
    step = len(text) // (256 * megabytes)
    rows = (
        f"1,{text[at * step : (at + 1) * step]}".ljust(4095) + "\n" for at in range(256 * megabytes)
    )
    return files(data=gzip.compress(("a,b\n" + "".join(rows)).encode(), 6))


def book(rows, *strings):
    return files(
        "input a: optional int  rule r: default(a, 1) > 0",
        parts(HEADER + rows, ("a", "b", *strings)),
    )


def table(rows, columns):
    header, row = joined("c{n}", columns, ","), ",".join("1" * columns)
    rules = 'table t from "d" {c1: int}  input a: int  rule r: exists r in t: r.c1 == a'
    return files(rules, f"{header}\n" + f"{row}\n" * rows)


def schema(fields):
    properties = {f"f{n}": {"type": "integer"} for n in range(fields)}
    return files(data=json.dumps({"type": "object", "properties": properties}))


def dimacs(variables, clauses, length):
    clause = joined("{n}", length, " ") + " 0\n"
    return files(data=f"p cnf {variables} {clauses}\n" + clause * clauses)


def request(y="1", rows=1, kind="int"):
    return files(f"output y: {kind}", '{"rows": [' + ",".join([f'{{"y": {y}}}'] * rows) + "]}")


# The size within, the size past, the files, what runs, and part of the refusal.
CASES = {
    "included files": (999, 1000, lambda n: includes(n, False), CHECK, "1,000 files"),
    "levels of include": (50, 51, lambda n: includes(n, True), CHECK, "limit of 50"),
    "levels of a type": (
        32,
        33,
        lambda n: files(f"output y: {{s: {'seq of ' * (n - 1)}int}}", f'{{"s": {nested(n - 1)}}}'),
        ANSWER,
        "32 levels",
    ),
    "fields": (
        9999,
        10_001,
        lambda n: files(
            f"output y: {{{joined('f{n}: int', n, ',')}}}", "{" + joined('"f{n}": 1', n, ",") + "}"
        ),
        ANSWER,
        "10,000 parts",
    ),
    "decimal places": (18, 19, lambda n: files(f"input a: decimal({n})"), CHECK, "18"),
    "a pattern's repeats": (
        1000,
        1001,
        lambda n: files(f'input a: text  rule r: matches(a, "1{{1,{n}}}")'),
        CHECK,
        "at most 1000",
    ),
    "a range from data": (
        5_000_000,
        5_000_001,
        lambda n: files(f"input a: int  rule r: forall i in 1..a * {n}: i > 0"),
        CHECK,
        "5,000,000 members",
    ),
    "steps of nested ranges": (
        9990,
        10_001,
        lambda n: files(
            "input a: int  rule r: forall i in 1..a: forall j in 1..a: i + j > 0", f"a\n{n}\n"
        ),
        VALIDATE,
        "unknown",
    ),
    "terms of a median": (
        64,
        65,
        lambda n: files(f"output y: seq[{n}] of int in 0..1  rule r: median(v for v in y) >= 0"),
        LOAD + "rules.minimum({})",
        "64",
    ),
    "items of a value": (
        10**6,
        10**6 + 1,
        lambda n: files(
            "output y: {s: seq of {v: int}}  rule r: forall i in y.s: i.v > 0",
            json.dumps({"s": [{"v": 1}] * n}),
        ),
        ANSWER,
        "1,000,000 items",
    ),
    "characters of JSON": (
        16 * 10**6,
        16 * 10**6 + 1,
        lambda n: files(
            "output y: {v: int}", ('{"v": 1, "w": [' + "[]," * 5_000_000 + "1]}").ljust(n)
        ),
        ANSWER,
        "16,000,000 characters",
    ),
    "levels of JSON": (
        100,
        101,
        lambda n: files("output y: {v: int}", f'{{"v": 1, "w": {nested(n - 1)}}}'),
        ANSWER,
        "100 deep",
    ),
    "an exponent in JSON": (
        10_000,
        10_001,
        lambda n: files("output y: {v: real}  rule r: y.v > 0", f'{{"v": 1e{n}}}'),
        ANSWER,
        "exponent",
    ),
    "a row of CSV": (
        16 * MB - 9,
        25 * MB,
        lambda n: files(data=f"a,b\n1,{'x' * n}\n1,x\n"),
        VALIDATE,
        "16 MB",
    ),
    "an object of JSON": (
        16 * MB - 20,
        17 * MB,
        lambda n: files(data=f'{{"a": 1, "b": "{"x" * n}"}}\n{{"a": 1}}\n'),
        VALIDATE,
        "16 MB",
    ),
    "a line of a stream": (
        16 * MB - 20,
        16 * MB,
        lambda n: files("output a: int", f'{{"a": 1, "b": "{"x" * n}"}}\n'),
        "reqlang verify r.req --stream",
        "16 MB",
    ),
    "columns": (
        100_000,
        100_001,
        lambda n: files(data=f"a,{joined('c{n}', n - 1, ',')}\n" + ",".join("1" * n)),
        VALIDATE,
        "100,000 columns",
    ),
    "keys": (
        100_000,
        100_001,
        lambda n: files(data='{"a": 1,' + joined('"c{n}": 1', n - 1, ",") + "}"),
        VALIDATE,
        "100,000 different keys",
    ),
    "size of a packed file": (255, 257, lambda n: packed(n, 4000), VALIDATE, "200 times"),
    "growth of a packed file": (150, 4000, lambda n: packed(260, n), VALIDATE, "200 times"),
    "size of a workbook": (
        255,
        257,
        lambda n: book(ROW, noise(4 * MB), *["x" * MB] * (n - 4)),
        VALIDATE,
        "256 MB",
    ),
    "growth of a workbook": (7, 9, lambda n: book(ROW, "x" * n * MB), VALIDATE, "200 times"),
    "cells of a sheet": (
        384_615,
        384_616,
        lambda n: book(f'{ROW}<row r="{n}"><c r="Z{n}"><v>1</v></c></row>'),
        VALIDATE,
        "10,000,000 cells",
    ),
    "shared text": (
        255,
        257,
        lambda n: book('<row><c><v>1</v></c><c t="s"><v>2</v></c></row>' * n, noise(MB)),
        VALIDATE,
        "256 MB of text",
    ),
    "rows of a sheet": (
        2**20,
        2**20 + 1,
        lambda n: book(f'{ROW}<row r="{n}"><c><v>1</v></c></row>'),
        VALIDATE,
        "1,048,576 rows",
    ),
    "rows of a table": (2 * 10**6, 2 * 10**6 + 1, lambda n: table(n, 2), CHECK, "2,000,000 rows"),
    "cells of a table": (10**6, 10**6 + 1, lambda n: table(n, 100), CHECK, "100,000,000 cells"),
    "steps of a data set rule": (
        10_000,
        10_300,
        lambda n: files(
            "input a: int  dataset rule d: count(r.a * a < 0 for r in rows) == 0",
            "a\n" + joined("{n}", n),
        ),
        VALIDATE,
        "steps",
    ),
    "rows of a data set in memory": (
        5 * 10**6,
        5 * 10**6 + 1,
        lambda n: files(
            "input a: int  dataset rule d: forall i in 0..len(rows) - 1: rows[i].a > 0",
            "a\n" + "1\n" * n,
        ),
        VALIDATE,
        "5,000,000 rows",
    ),
    "parts of a schema": (9999, 10_001, schema, "reqlang init --schema d", "10,000 parts"),
    "imported variables": (
        500_000,
        500_001,
        lambda n: dimacs(n, 1, 2),
        "reqlang import d",
        "500,000 variables",
    ),
    "imported rules": (
        100_000,
        100_001,
        lambda n: dimacs(2, n, 2),
        "reqlang import d",
        "100,000 rules",
    ),
    "imported terms": (
        6000,
        10_001,
        lambda n: dimacs(100, n, 100),
        "reqlang import d",
        "1,000,000 terms",
    ),
    "an imported file": (
        10 * MB,
        10 * MB + 1,
        lambda n: files(data="p cnf 1 1\n1 0\nc ".ljust(n, "x")),
        "reqlang import d",
        "10 MB",
    ),
    "bytes of a request": (
        4_000_000,
        4_000_001,
        lambda n: request(f"[{'1,' * 10**6}1]".ljust(n - 19), kind="seq of int"),
        POST,
        "413",
    ),
    "rows of a request": (1000, 1001, lambda n: request(rows=n), POST, "413"),
    "exponents of a request": (10_000, 10_001, lambda n: request(f"1e{n}"), POST, "413"),
    "levels of a request": (100, 101, lambda n: request(nested(n - 3)), POST, "100 deep"),
    "positions of factors": (
        1000,
        1001,
        lambda n: request(f'null, "factors": [[[{n - 1}], [0, 1]]]', kind="seq of {a, b}"),
        POST,
        "past 1,000",
    ),
    "listed outputs": (
        1000,
        1001,
        lambda n: files(f"output y: int in 1..1000  output z: int in 1..{n}"),
        LOAD + "assert len(rules.feasible({})) == 10**6",
        "1,000,000 outputs",
    ),
    "enumerated outputs": (
        20,
        21,
        lambda n: files(f"output y: seq[{n}] of bool  rule r: y[0]"),
        "import reqlang; assert reqlang.load('r.req', engine='enumerate').count({}) == 2**19",
        "1,048,576",
    ),
    "values of a finite int": (
        2**17,
        2**17 + 1,
        lambda n: files(f"output y: int in 1..{n}  rule r: y > 9"),
        "import reqlang; assert reqlang.load('r.req', engine='sat').minimum({}) == 10",
        "131,072",
    ),
    "a range in analysis": (
        1999,
        2001,
        lambda n: files(f"input a: int in 1..{n}  rule r: forall i in 1..a: i < 9"),
        LOAD + "proof = rules.prove('a < 9'); assert proof.holds, proof.limits",
        "2,000",
    ),
}


@pytest.mark.parametrize("side", ["within", "past"])
@pytest.mark.parametrize("case", CASES)
def test_a_limit(capped, tmp_path, case, side):
    within, past, make, line, cause = CASES[case]
    for name, content in make(within if side == "within" else past).items():
        if isinstance(content, dict):
            pack(tmp_path / name, content)
        else:
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    with open(tmp_path / "d") as data:
        done = capped(
            *(["-m", *line.split()] if line.startswith("reqlang") else ["-c", line]), stdin=data
        )
    # Of a traceback, only the error itself.
    said = done.stdout + done.stderr.rpartition("\n  File ")[2]
    if side == "within":
        assert done.returncode == 0, said[-1000:]
    else:
        assert done.returncode in (1, 2), said[-1000:]
        assert cause in said, said[-1000:]
