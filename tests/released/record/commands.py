"""Command lines, with the files that they read. What one writes is named `out.*`."""

import json
import shlex

from tests.released.record.generated import ENGINES
from tests.released.record.written import example

REFUND = """input days: int in 0..
input faulty: optional bool
input spare: optional text
output refund: bool
assume recent: days < 1000
rule too_late: days > 30 implies not refund
rule guarantee: default(faulty, false) implies refund
"""
FLAWED = """input n: int in 0..9
input share: optional real
output size: {small, medium, large}
rule always: n >= 0
rule never_large: size != large
rule again: size != large or n > 3
rule shared: size == medium implies share > 0
"""
TAGS = """input names: int
output tags: seq of {O, B, I}
rule continues: forall i in indices(tags): tags[i] == I implies tags[i - 1] in {B, I}
rule total: count(t == B for t in tags) <= names
"""
SEVERAL = """input load: int
output mode: {off, eco, full}
output loud: bool
rule running: load > 0 implies mode != off
rule noise: loud iff mode == full
"""
NUMBERS = """input low: real
input from_day: date
output n: int
output y: real
output due: date
rule sevens: n > low and n % 7 == 0
rule above: y >= low
rule later: due > from_day
"""


def case(name, files, *lines):
    calls = [{"command": [*shlex.split(line), "--json"]} for line in lines]
    return {"name": name, "files": files, "calls": calls}


def _lines(*rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def _loan():
    rules, applicant = example("loan.req"), "age=41 income=30000 debt=15000 history=good"
    files = {
        "r.req": rules,
        "d.csv": example("loans.csv"),
        "loose.req": rules.replace("0.4", "0.6"),
    }
    files["other.req"] = files["loose.req"] + "rule adult: age < 25 implies decision == deny\n"
    return case(
        "loan",
        files,
        "validate r.req d.csv --failures out.csv",
        "validate r.req d.csv d.csv --max-failed 50%",
        "validate r.req absent.csv",
        "verify r.req d.csv -o out.csv",
        "verify r.req d.csv --probs p_ --truth decision -o out.parquet",
        "verify r.req d.csv --scores p_ --strategy minimum -o out.csv",
        *(f"verify r.req d.csv --probs p_ --engine {engine} -o out.csv" for engine in ENGINES),
        "verify r.req d.csv --probs nonesuch_ -o out.csv",
        "cost r.req d.csv --probs p_",
        "cost r.req d.csv",
        f"check r.req {applicant} decision=approve",
        f"check r.req {applicant} decision=review",
        f"check r.req {applicant}",
        "check r.req age=7 income=0 debt=0 history=good decision=deny",
        "check r.req age=20 income=0 debt=0 history=good decision=approve",
        "lint r.req",
        "prove r.req 'history == poor and guarantor is missing implies decision == deny'",
        "prove r.req 'history == poor implies decision == deny'",
        "prove r.req 'age >'",
        "diff r.req r.req",
        "diff r.req loose.req --data d.csv",
        "diff loose.req r.req",
        "diff r.req other.req",
    )


def cases():
    yield _loan()
    rows = "days,faulty,refund,p_true\n40,true,true,0.9\n40,false,true,0.8\n3,,false,0.1\n"
    yield case(
        "refund",
        {
            "r.req": REFUND,
            "d.csv": rows + "3,true,false,0.5\n2000,true,true,0.5\n",
            "bad.csv": "days,faulty,refund\nsoon,true,true\n5,true,perhaps\n5,true,true\n",
            "inputs.tsv": "days\tfaulty\n40\ttrue\n1\tfalse\n",
            "cells.req": "input days: int\ninput refund: bool\n",
            "empty.csv": "days,faulty,refund\n",
        },
        "validate r.req d.csv",
        "validate r.req inputs.tsv",
        "validate cells.req bad.csv",
        "validate r.req empty.csv",
        "verify r.req d.csv --probs p_ --truth refund -o out.csv",
        "verify r.req bad.csv -o out.csv",
        "cost r.req d.csv --probs p_",
        "check r.req days=40 faulty=true",
        "lint r.req",
    )
    yield case(
        "lint",
        {
            "flawed.req": FLAWED,
            "never.req": "output y: int in 0..9\nrule a: y > 5\nrule b: y != 7\nrule c: y < 3\n",
            "broken.req": "input a: int\nrule r: a > b\n",
        },
        "lint flawed.req",
        "lint flawed.req --strict",
        "lint never.req broken.req",
        "validate broken.req absent.csv",
    )
    topics = [line.split(",")[0] for line in example("topics.csv").splitlines()[1:]]
    scored = [["words", *(f"p_{topic}" for topic in topics)]]
    scored += [[n, *((n + 5 * k) % 7 - 3 for k in range(len(topics)))] for n in (100, 900, 901)]
    yield case(
        "sets",
        {
            "r.req": example("multilabel.req"),
            "topics.csv": example("topics.csv"),
            "d.csv": 'words,about\n100,"[""optics""]"\n900,"[""science""]"\n900,[]\n',
            "s.csv": "".join(",".join(map(str, row)) + "\n" for row in scored),
        },
        "validate r.req d.csv",
        "verify r.req d.csv -o out.csv",
        "verify r.req d.csv -o out.parquet",
        "verify r.req s.csv --scores p_ -o out.csv",
        "verify r.req s.csv --scores p_ --engine sat -o out.csv",
        "check r.req words=5",
        "cost r.req d.csv",
        "prove r.req 'len(about) > 0'",
    )
    yield case(
        "sequences",
        {
            "r.req": TAGS,
            "d.jsonl": _lines(
                {"names": 1, "tags": ["I", "O", "B"], "p_tags": [[0, 1, 2], [1, 0, 0], [0, 2, 3]]},
                {"names": 2, "tags": ["B", "I"], "p_tags": [[0, 1, 0], [0, 0, 1]]},
                {"names": -1, "tags": ["O"], "p_tags": [[1, 0, 0]]},
            ),
            "steps.csv": "from,O,B,I\nO,0,1,-1\nB,-2,0,2\nI,0,0,0.5\n",
        },
        "validate r.req d.jsonl",
        "verify r.req d.jsonl -o out.csv",
        "verify r.req d.jsonl --scores p_ --transitions steps.csv --truth tags -o out.parquet",
        "check r.req names=1 --length 2",
    )
    rows = "load,mode,loud,p_mode_off,p_mode_eco,p_mode_full,p_loud\n"
    yield case(
        "several outputs",
        {
            "r.req": SEVERAL,
            "d.csv": rows + "5,off,true,0.5,0.3,0.2,0.9\n0,off,false,0.8,0.1,0.1,0\n",
        },
        "validate r.req d.csv",
        "verify r.req d.csv -o out.csv",
        "verify r.req d.csv --probs p_ -o out.csv",
        "check r.req load=1",
    )
    rows = "low,from_day,n,y,due\n2.5,2024-02-28,3,2.75,2024-03-01\n1,2024-02-28,7,1,2024-02-29\n"
    yield case(
        "numbers and dates",
        {"r.req": NUMBERS, "d.csv": rows + "1,2024-02-28,7,1.5,2024-01-01\n"},
        "validate r.req d.csv",
        "verify r.req d.csv -o out.csv",
        "check r.req low=1 from_day=2024-02-28",
    )
    yield case(
        "a table by flag",
        {
            "r.req": example("recommender.req"),
            "films.csv": "id,min_age,price\n10,18,3.5\n11,6,9.99\n12,0,4\n",
            "d.json": json.dumps(
                [{"age": 9, "budget": 5, "watched": seen, "pick": 10} for seen in ([], [12])]
            ),
        },
        "validate r.req d.json --table films=films.csv",
        "verify r.req d.json --table films=films.csv -o out.csv",
        "cost r.req d.json --table films=films.csv",
        "validate r.req d.json",
    )
