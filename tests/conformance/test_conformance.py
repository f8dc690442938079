"""Runs the cases of the TOML files in this folder. README.md describes their keys."""

import re
import tomllib
from decimal import Decimal
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import reqlang
from tests.support.generator.batches import FORMS
from tests.support.generator.files import ENGINES

TRUTHS = {"true": True, "false": False, "unknown": None}
ANSWERS = {*TRUTHS, "violated", "invalid", "feasible", "result", "error"}
KEYS = ANSWERS | {"rules", "tables", "x", "y", "length", "verify", "line"}
SPECIAL = {
    "missing": lambda _: None,
    "float32": np.float32,
    "decimal": Decimal,
    "fraction": Fraction,
    "integer": lambda digits: int(Decimal(digits)),
    "set": frozenset,
}


def decode(data):
    if isinstance(data, list):
        return [decode(item) for item in data]
    if not isinstance(data, dict):
        return data
    if len(data) == 1 and (key := next(iter(data))) in SPECIAL:
        return SPECIAL[key](data[key])
    return {key: decode(value) for key, value in data.items()}


def read_cases():
    for path in sorted(Path(__file__).parent.glob("*.toml")):
        for name, group in decode(tomllib.loads(path.read_text(encoding="utf-8"))).items():
            for index, case in enumerate(group.pop("cases", [{}])):
                yield f"{path.stem}.{name}.{index}", group | case


CASES = dict(read_cases())


def has_one_label(case):
    outputs = re.findall(
        r"\boutput (\w+)(,|: (?:bool|row|[A-Z{]|int in -?\d+\.\.-?\d)|:)", case["rules"]
    )
    return len(outputs) == 1 and outputs[0][1] not in (",", ":")


def cases_with(*keys, one_label=False):
    chosen = {
        name: case
        for name, case in CASES.items()
        if case.keys() & set(keys) and (has_one_label(case) or not one_label)
    }
    return pytest.mark.parametrize("case", chosen.values(), ids=list(chosen))


def load(case, more="", engine="auto"):
    return reqlang.loads(f"{case['rules']}\n{more}", tables=case.get("tables"), engine=engine)


def truths(case):
    return {text: truth for key, truth in TRUTHS.items() for text in case.get(key, [])}


def load_as_rules(case):
    """A verifier with one more rule for each expression, and those expressions by rule name."""
    texts = {f"e{index}": text for index, text in enumerate(truths(case))}
    return load(case, "\n".join(f"rule {name}: {text}" for name, text in texts.items())), texts


def batches(case, verifier):
    """X and Y with the pair three times, and both together, in each form."""
    inputs, outputs = verifier.program.inputs, verifier.program.outputs
    x = {variable.name: case.get("x", {}).get(variable.name) for variable in inputs}
    y = {outputs[0].name: case["y"]} if len(outputs) == 1 else case.get("y", {})
    for form in FORMS.values():
        yield form([x] * 3) if x else None, FORMS["lists"]([y] * 3) or None, form([x | y] * 3)


def test_every_case_has_an_answer_and_no_misspelt_key():
    assert [name for name, case in CASES.items() if case.keys() - KEYS] == []
    assert [name for name, case in CASES.items() if not case.keys() & ANSWERS] == []


@cases_with(*TRUTHS)
def test_truth_for_one_row(case):
    verifier, texts = load_as_rules(case)
    check = verifier.check(case.get("x"), case.get("y"))
    assert not check.invalid
    found = {
        text: None if name in check.unknown else name not in check.violated
        for name, text in texts.items()
    }
    assert found == truths(case)


@cases_with(*TRUTHS)
def test_truth_in_a_batch(case):
    verifier, texts = load_as_rules(case)
    counts = {(3, 0, 0): True, (0, 3, 0): False, (0, 0, 3): None}
    for _, _, data in batches(case, verifier):
        rules = verifier.validate(data).rules
        found = {
            text: counts[rules[name].passed, rules[name].failed, rules[name].unknown]
            for name, text in texts.items()
        }
        assert found == truths(case)


@pytest.mark.parametrize("engine", ["diagram", "sat", "z3"])
@cases_with(*TRUTHS, one_label=True)
def test_truth_in_a_solver(case, engine):
    # One more input selects an expression or its negation. If y satisfies neither, it is unknown.
    texts = list(truths(case))
    claims = [claim for text in texts for claim in (f"({text})", f"not ({text})")]
    rules = [f"rule c{index}: claim == {index} implies {c}" for index, c in enumerate(claims)]
    declarations = re.split(r"\brule \w+:", case["rules"])[0]
    verifier = load(case | {"rules": declarations}, "\n".join(["input claim: int", *rules]), engine)
    enumerator = load(case | {"rules": verifier.program.source.text}, engine="enumerate")
    holds = []
    for index, claim in enumerate(claims):
        x = case.get("x", {}) | {"claim": index}
        feasible = verifier.feasible(x)
        assert feasible == enumerator.feasible(x), claim
        assert verifier.count(x) == len(feasible), claim
        holds.append(case["y"] in feasible)
    meaning = {(True, False): True, (False, True): False, (False, False): None}
    found = [meaning[pair] for pair in zip(holds[::2], holds[1::2], strict=True)]
    assert dict(zip(texts, found, strict=True)) == truths(case)


@cases_with("violated", "invalid")
def test_a_pair(case):
    violated, invalid = case.get("violated", []), case.get("invalid", [])
    holds = not violated and not invalid
    verifier = load(case)
    check = verifier.check(case.get("x"), case.get("y"))
    assert (bool(check), list(check.violated), list(check.invalid)) == (holds, violated, invalid)
    for xs, ys, data in batches(case, verifier):
        assert list(verifier.check_batch(xs, ys)) == [holds] * 3
        report = verifier.validate(data)
        assert list(report.passed) == [holds] * 3
        bad = {name for name, count in report.invalid.items() if count}
        assert bad == set(invalid) - set(report.rules)


@pytest.mark.parametrize("engine", ENGINES)
@cases_with("violated", "invalid", one_label=True)
def test_only_a_feasible_pair_is_kept(case, engine):
    verifier, x = load(case, engine=engine), case.get("x")
    result = verifier.verify(x, case["y"], on_reject="mark")
    assert (result.status == "kept") == (not case.get("violated") and not case.get("invalid"))
    assert list(result.violated) == case.get("violated", [])
    assert (result.reason == "invalid_input") == bool(set(case.get("invalid", [])) - {"y"})
    assert result.status == "rejected" or verifier.check(x, result.y)


@pytest.mark.parametrize("engine", ENGINES)
@cases_with("feasible")
def test_the_feasible_outputs(case, engine):
    verifier, x, length = load(case, engine=engine), case.get("x"), case.get("length")
    assert verifier.feasible(x, length=length) == case["feasible"]
    assert verifier.count(x, length=length) == len(case["feasible"])
    if case["feasible"]:
        assert verifier.minimum(x, length=length) == case["feasible"][0]
    else:
        with pytest.raises(reqlang.Rejected):
            verifier.minimum(x, length=length)


@pytest.mark.parametrize("engine", ENGINES)
@cases_with("result")
def test_verify(case, engine):
    verifier, x, y = load(case, engine=engine), case.get("x"), case.get("y")
    options = case["verify"] | {"on_reject": "mark"}
    stacked = {
        key: [value] * 2 if key in ("scores", "probs") else value for key, value in options.items()
    }
    batch = verifier.verify_batch(x and [x] * 2, None if y is None else [y] * 2, **stacked)
    for result in (verifier.verify(x, y, **options), batch[0], batch[1]):
        found = {name: getattr(result, name) for name in case["result"]}
        found = {name: list(v) if isinstance(v, tuple) else v for name, v in found.items()}
        assert found == case["result"]


@cases_with("error")
def test_an_error_at_load(case):
    with pytest.raises(reqlang.RuleError) as error:
        load(case)
    assert error.value.line == case["line"]
    # The message quotes the faulty line, which must not be what supplies the words.
    lines = [line for line in str(error.value).splitlines() if "error:" in line or "help:" in line]
    assert [text for text in case["error"] if text not in "\n".join(lines)] == []
