"""Each `reqlang check` line that a review prints can be run, and shows its case."""

import json
import re
import shlex
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import pytest
from click.testing import CliRunner

from reqlang.cli import main
from tests.support.generator.declarations import SHAPES
from tests.support.generator.files import generate, seeds
from tests.support.generator.findings import with_rules

LIMITS = ["--max-length", "2", "--timeout", "0.5"]
pytestmark = [pytest.mark.parametrize("seed", seeds(1)), pytest.mark.parametrize("shape", SHAPES)]


def cell(value):
    if isinstance(value, Fraction | Decimal):
        return float(value)
    if isinstance(value, set):
        return sorted(value)
    return value.isoformat() if hasattr(value, "isoformat") else float(str(value))


@pytest.fixture
def file(shape, seed, tmp_path, monkeypatch):
    """A file with rows in both tables, which are written out. Their names need quoting."""
    monkeypatch.chdir(tmp_path)
    others = (generate(1000 * (seed + 1) + step, shape) for step in range(1000))
    file = next(each for each in others if all(each.tables.values()))
    for name, rows in file.tables.items():
        present = [{k: None if v != v else v for k, v in row.items()} for row in rows]
        lines = [json.dumps(row, default=cell) + "\n" for row in present]
        Path(f"the {name}.jsonl").write_text("".join(lines))
    return file


def run(*words):
    done = CliRunner().invoke(main, words, catch_exceptions=False)
    assert done.exit_code in (0, 1), f"{shlex.join(words)}\n{done.output}"
    return done.stdout


def review(file, *words):
    tables = [f"--table={name}=the {name}.jsonl" for name in file.tables]
    output = run(words[0], *tables, *LIMITS, "--", *words[1:])
    print(file.describe(), output, sep="\n")
    return output


def saved(file, name):
    Path(name).write_text(file.text, encoding="utf-8")
    return name


def commands(output):
    return [shlex.split(line)[2:] for line in re.findall(r"reqlang check .*", output)]


def shown(words):
    return json.loads(run("check", "--json", *words))


def test_lint(file):
    output = review(file, "lint", saved(file, "Ann's rules.req"))
    for text in re.split(r"(?m)^(?=Ann's rules.req:)", output):
        assert len(commands(text)) == len(re.findall(r"(?m) \[(gap|unknown)\]$", text))
        for words in commands(text):
            case = shown(words)
            assert not case["ok"]
            assert not case["invalid"]
            names = case["conflict"] if ": error: " in text else case["unknown"]
            named = set(re.findall(r"\br\d\b", text))
            if ": error: " not in text:
                assert named & set(names)
            elif named != set(names):
                # Other rules may conflict too at the length shown, and a timeout leaves extra ones.
                assert names
                assert "--length" in words or "the time ran out" in output
                fewer = saved(with_rules(file, sorted(named)), "fewer.req")
                assert shown([fewer, *words[1:]])["conflict"]


def test_prove(file):
    first, *others = file.rules
    path = saved(with_rules(file, others), "fewer.req")
    saved(file, "all.req")
    output = review(file, "prove", path, file.rules[first].text)
    assert len(commands(output)) == (0 if output.startswith(("Proved", "Undecided")) else 1)
    for words in commands(output):
        assert shown(words)["ok"]
        assert shown(["all.req" if word == path else word for word in words])["violated"] == [first]


def test_diff(file):
    names = list(file.rules)
    paths = (
        saved(with_rules(file, names[1:]), "a.req"),
        saved(with_rules(file, names[:-1]), "b.req"),
    )
    by_rule, _, of_files = review(file, "diff", *paths).partition("\nOnly the ")
    for words in commands(by_rule):  # A rule is judged alone, so others may refuse its case too.
        assert not shown(words)["ok"]
    for words in commands(of_files):
        cases = [shown([path if word in paths else word for word in words]) for path in paths]
        assert sorted(case["ok"] for case in cases) == [False, True]
