"""`verify` writes JSON lines, and answers a stream of them."""

import csv
import datetime
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

import polars as pl
import pytest
from click.testing import CliRunner

from reqlang.cli import main

RULES = """
input cap: int
input note: optional text
output call: {parts: seq of decimal(2), total: decimal(2), day: optional date}
rule `adds;up`: call.total == sum(p for p in call.parts)
rule capped: len(call.parts) <= cap
repair call.total
"""
LONG = "12345678901234567890.25"
LINES = [
    f'{{"cap": 2, "call": {{"parts": [{LONG}], "total": {LONG}, "é": [1e400, {{}}]}}, "n": null}}',
    f'{{"id": {10**30}, "call": {{"why": "a\\nb", "parts": [{LONG}, 0.1], "total": 1}}, "cap": 2}}',
    '{"cap": 0, "call": {"parts": [1], "total": 1}}',
    '{"cap": 1, "call": {"parts": ["x"], "total": 1}}',
    '{"call": {"parts": [1], "total": 1}}',
    '{"cap": 1}',
]


@pytest.fixture(autouse=True)
def rules(beside_the_examples):
    Path("r.req").write_text(RULES)


def exact(text):
    return [json.loads(line, parse_float=Decimal) for line in text.split("\n")[:-1]]


def written(run, line, status):
    run(f"verify {line} -o out.jsonl", status=status)
    return exact(Path("out.jsonl").read_text(encoding="utf-8"))


def streamed(line, text, status):
    done = CliRunner().invoke(main, ["verify", *line.split(), "--stream"], input=text)
    assert done.exit_code == status, done.output
    return exact(done.stdout)


def test_rows_come_back_nested_and_exact(run):
    Path("d.jsonl").write_text(text := "\n".join(LINES) + "\n", encoding="utf-8")
    rows = written(run, "r.req d.jsonl", 1)
    for row, given in zip(rows, exact(text), strict=True):
        assert [item for item in row.items() if "verified" not in item[0]] == list(given.items())
    assert [(row["verified_status"], row["verified_reason"]) for row in rows] == [
        ("kept", None),
        ("repaired", None),
        ("rejected", "no_candidate"),
        ("rejected", "invalid_output"),
        ("rejected", "invalid_input"),
        ("rejected", "invalid_output"),
    ]
    kept, repaired, rejected, malformed = rows[:4]
    assert kept["verified_call"] == kept["call"]
    assert repaired["verified_call"] == repaired["call"] | {"total": Decimal(LONG) + Decimal("0.1")}
    assert repaired["verified_rules"] == ["adds;up"]
    assert repaired["verified_changed"] == ["call.total"]
    assert rejected["verified_call"] is None
    assert "call.parts" in malformed["verified_explanation"]
    assert streamed("r.req", text, 1) == rows


def test_parquet_stays_nested(run):
    call = {"parts": [Decimal("0.10")], "total": Decimal("0.30"), "day": datetime.date(2024, 2, 1)}
    pl.DataFrame([{"cap": 1, "call": call}]).write_parquet("d.parquet")
    (row,) = written(run, "r.req d.parquet", 0)
    assert row["call"] == call | {"day": "2024-02-01"}
    assert row["verified_call"] == row["call"] | {"total": Decimal("0.1")}


def test_scores_give_the_same_answers_in_every_form(run):
    run("verify loan.req loans.csv --probs p_ -o out.csv", status=0)
    rows = written(run, "loan.req loans.csv --probs p_", 0)
    decisions = pl.read_csv("out.csv")["verified_decision"].to_list()
    assert [row["verified_decision"] for row in rows] == decisions
    assert rows[0]["id"] == "101"
    text = pl.read_csv("loans.csv").write_ndjson()
    answers = streamed("loan.req --probs p_", text + '{"age": 30}\n', 1)
    assert [row["verified_decision"] for row in answers] == [*decisions, None]


def test_flat_outputs_keep_their_json_types(run):
    Path("f.req").write_text("output s: set of {a, b} output n: int output t: text output d: date")
    given = {"s": ["a"], "n": 10**30, "t": "[1]", "d": "2024-01-01"}
    Path("d.jsonl").write_text(json.dumps(given))
    (row,) = written(run, "f.req d.jsonl", 0)
    assert {name: row[f"verified_{name}"] for name in given} == given


def test_each_line_is_answered_before_the_next_is_sent():
    bad = [
        (b"{", "not valid JSON"),
        (b"", "not valid JSON"),
        (b"[1]", "expected an object"),
        (b"{} {}", "follows it"),
        (b'{"cap": 1, "cap": 2}', "twice"),
        (b'{"a": "\xff"}', "not UTF-8"),
        (b'{"a": "\\ud800"}', "half of a character"),
        (b'{"a": ' + b"9" * 5000 + b"}", "digits"),
        (b'{"a":' * 50_000, "nested more than"),
        (b'{"verified_status": "kept"}', "already has"),
        (b'{"a": "' + b"x" * (17 << 20) + b'"}', "16 MB"),
    ]
    command = [sys.executable, "-m", "reqlang", "verify", "r.req", "--stream"]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen(command, **pipes) as child, ThreadPoolExecutor(1) as reader:

        def ask(line):
            child.stdin.write(line + b"\n")
            child.stdin.flush()
            return json.loads(reader.submit(child.stdout.readline).result(120))

        try:
            for line, complaint in bad:
                answer, after = ask(line), ask(LINES[1].encode())
                assert answer["verified_status"] == "rejected"
                assert complaint in answer["verified_explanation"]
                assert after["verified_status"] == "repaired"
                assert list(answer) == [name for name in after if name.startswith("verified_")]
            rest, summary = child.communicate(timeout=120)
        finally:
            child.kill()
    assert (rest, child.returncode) == (b"", 1)
    assert b"22 rows: 0 kept, 11 repaired, 11 rejected" in summary
    assert b"standard input, line 3" in summary


def test_mistaken_flags_are_refused_before_any_line(run):
    assert streamed("r.req", "", 0) == []
    assert "takes no" in run("verify r.req loans.csv --stream", status=2).stderr
    assert "not both" in run("verify loan.req --stream --probs p --scores p", status=2).stderr
    assert "DATA" in run("verify r.req", status=2).stderr
    Path("d.jsonl").write_text(LINES[0], encoding="utf-8")
    assert "also an input" in run("verify r.req d.jsonl -o d.jsonl", status=2).stderr


def as_csv(run, line, status=0):
    return list(csv.DictReader(run(f"verify {line}", status=status).stdout.splitlines()))


@pytest.mark.parametrize(
    ("kind", "good", "bad"),
    [
        ("{t: text}", r'{"t": "\ud83d\ude00"}', r'{"t": "\ud800"}'),
        ("{t: text}", r'{"t": "\\ud800"}', r'{"t": "a", "\udc00": 1}'),
        ("{t: text}", '{"t": "a"}', r'{"\ud800": 1, "\ud800": 2}'),
        ("{r: {t: text}}", '{"r": {"t": "a"}}', json.dumps({"r": r'{"t": "\ud800"}'})),
        ("seq of text", '["a"]', r'["\ud800"]'),
        ("seq of text", "['a']", r"['\U0000d800']"),
    ],
)
def test_half_a_character_spoils_only_its_row(run, kind, good, bad):
    Path("h.req").write_text(f"output o: {kind}")
    text = "".join(json.dumps({"o": o}) + "\n" for o in (good, bad, good))
    Path("d.jsonl").write_text(text)
    rows = streamed("h.req", text, 1)
    assert [row["verified_reason"] for row in rows] == [None, "invalid_output", None]
    assert written(run, "h.req d.jsonl", 1) == rows
    statuses = [row["verified_status"] for row in as_csv(run, "h.req d.jsonl", 1)]
    assert statuses == ["kept", "rejected", "kept"]


def test_a_line_that_the_engine_cannot_take_is_undecided():
    Path("e.req").write_text("output y: real rule r: y * y <= 4")
    rows = streamed("e.req --engine milp", '{"y": 1}\n{"y": 3}\n{"y": 2}\n', 1)
    assert [row["verified_reason"] for row in rows] == [None, "undecided", None]
    assert "milp" in rows[1]["verified_explanation"]


def test_the_summary_gives_each_place_once():
    text = '{"verified_status": 1}\n{"verified_reason": 1}\n{"cap": 1, "Note": "a", "NOTE": "b"}\n'
    done = CliRunner().invoke(main, ["verify", "r.req", "--stream"], input=text)
    lines = [line for line in done.stderr.splitlines() if line.startswith("standard input")]
    assert [line.count("standard input") for line in lines] == [1, 1, 1]
    assert lines[0].startswith("standard input, line 1: the line already has")


def test_undeclared_fields_of_a_struct_are_written_as_in_its_column(run):
    Path("s.req").write_text("output o: {n: int in 0..5, l: seq of {k: int in 0..5}}")
    more = {"by": b"\xff", "at": datetime.datetime(2020, 1, 1, 3), "f": float("nan")}
    rows = [{"o": {"n": n, **more, "l": [{"k": n, **more}]}} for n in (1, 9)]
    pl.DataFrame(rows).write_parquet("d.parquet")
    for row in as_csv(run, "s.req d.parquet"):
        assert row["verified_o"] == row["o"].replace(": 9", ": 5")
        assert row["verified_o"].count('"0xff"') == row["verified_o"].count("NaN") == 2
    for row in written(run, "s.req d.parquet", 0):
        assert json.dumps(row["verified_o"]) == json.dumps(row["o"]).replace(": 9", ": 5")


@pytest.mark.parametrize("other", ["int in 0..5", "optional int in 0..5"])
@pytest.mark.parametrize("kind", ["real", "decimal(2)"])
def test_a_long_number_is_written_as_it_came(run, kind, other):
    Path("n.req").write_text(f"output y: {kind} output s: seq[2] of {kind} output n: {other}")
    text = f'{{"y": {LONG}, "s": [0.5, {LONG}], "n": 1}}\n{{"y": 0.5, "s": [1, 2], "n": 9}}\n'
    Path("d.jsonl").write_text(text)
    for rows in (written(run, "n.req d.jsonl", 0), streamed("n.req", text, 0)):
        assert [row["verified_status"] for row in rows] == ["kept", "repaired"]
        assert all(row[f"verified_{name}"] == row[name] for row in rows for name in "ys")
    assert as_csv(run, "n.req d.jsonl")[0]["verified_y"] == LONG


@pytest.mark.parametrize("name", ["d.jsonl", "d.csv"])
def test_a_decimal_is_read_exactly(run, name):
    Path("n.req").write_text(f"output y: decimal(2) rule r: y <= {LONG}")
    numbers = [LONG, LONG.replace(".25", ".26"), "0.5", "null"]
    Path("d.jsonl").write_text("".join(f'{{"y": {number}}}\n' for number in numbers))
    Path("d.csv").write_text("\n".join(["y", *numbers]))
    rows = as_csv(run, f"n.req {name}", 1)
    assert [row["verified_status"] for row in rows] == ["kept", "repaired", "kept", "rejected"]
    assert [Decimal(row["verified_y"]) for row in rows[:3]] == [Decimal(LONG), Decimal(LONG), 0.5]


def test_an_output_keeps_its_value_whatever_it_is_named():
    Path("n.req").write_text("output reason, explanation, changed: int in 0..9  rule r: reason < 3")
    good, bad = streamed("n.req", '{"reason": 5, "explanation": 6, "changed": 7}\nnot json\n', 1)
    names = ["verified_output_reason", "verified_output_explanation", "verified_changed"]
    assert [good[name] for name in names] == [2, 6, 7]
    assert [bad[name] for name in names] == [None, None, None]
    assert (good["verified_reason"], bad["verified_reason"]) == (None, "invalid_input")


def test_erase_takes_optional_outputs(run):
    Path("e.req").write_text(
        "output a: optional int in 0..5 output b: int output s: seq[2] of real in 0..1"
    )
    text = '{"a": 9, "b": 1, "s": [1, 1]}\n{"a": 2, "b": 1, "s": [0.5, 3]}\n'
    rows = streamed("e.req --erase", text, 0)
    assert [[row[f"verified_{name}"] for name in "abs"] for row in rows] == [
        [None, 1, [1, 1]],
        [2, 1, [0.5, None]],
    ]
    Path("e.req").write_text("output a: optional int in 0..5")
    rows = streamed("e.req --erase", '{"a": 9}\n{"a": 2}\n', 0)
    assert [row["verified_a"] for row in rows] == [None, 2]
    assert "no nested" in run("verify r.req --stream --erase", status=2).stderr
