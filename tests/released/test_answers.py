"""Today's code answers as the release did. `record/__main__.py` makes the records."""

import json

import pytest

from tests.released.answers import ask, calls_for, changes, records, run, verifier_of

CASES = {case["name"]: case for case in records("answers.jsonl")}
COMMANDS = {case["name"]: case for case in records("commands.jsonl")}


@pytest.mark.parametrize(
    ("name", "engine"), [(name, engine) for name in CASES for engine in CASES[name]["engines"]]
)
def test_the_api(name, engine):
    case, faults = CASES[name], []
    verifier = verifier_of(case, engine)
    for call in calls_for(case, engine):
        own = call.get("engines", {}).get(engine, {})  # What differs from the answer of "auto".
        recorded = own if "answer" in own else call | own
        if lines := changes(recorded, ask(verifier, call, case.get("numbers"))):
            faults += [f"{call['call']} with {json.dumps(call['with']):.1500}", *lines[:5], ""]
    assert not faults, "\n".join([case.get("rules", ""), *faults])


@pytest.mark.parametrize("name", COMMANDS)
def test_the_commands(name):
    case, faults = COMMANDS[name], []
    for call in case["calls"]:
        if lines := changes(call, run(case, call)):
            faults += [" ".join(["reqlang", *call["command"]]), *lines[:5], ""]
    assert not faults, "\n".join(faults)
