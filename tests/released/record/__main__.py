"""Records what a release answers. Never run it to make a failing test pass.

With this checkout in NOW and the release's in OLD, whose generators and examples are used:

    cd OLD
    PYTHONPATH=.:grammar:solvers:NOW python -m tests.released.record answers commands pickles

The records in NOW/tests/released are those of 693165d.
"""

import itertools
import json
import pickle
import sys
from pathlib import Path

import reqlang
from tests.released.answers import FOLDER, ask, calls_for, changes, run, stored, use, verifier_of
from tests.released.record import commands, generated, pickles, written
from tests.released.values import encode

STEPS = {"enumerate": 2, "sat": 3, "z3": 3}  # These take every nth call, to keep the replay quick.


def _gave_up(found):
    text = json.dumps(found)
    return '"reason": "undecided"' in text or '"optimal": false' in text


def _with_answers(case):
    """The answer of "auto" to each call, and how each other engine's differs."""
    case, numbers = encode(case), case.get("numbers")
    case["engines"] = {engine: STEPS.get(engine, 1) for engine in case["engines"]}
    auto = verifier_of(case, "auto")
    answered = (call | ask(auto, call, numbers) for call in case.pop("calls"))
    case["calls"] = [call for call in answered if not _gave_up(call)]
    for engine in list(case["engines"])[1:]:
        verifier = verifier_of(case, engine)
        for call in calls_for(case, engine):
            own = ask(verifier, call, numbers)
            assert not _gave_up(own), (case["name"], engine, call)
            if changes({"answer": call["answer"]}, own):
                call.setdefault("engines", {})[engine] = own
            elif own.get("queries") != call.get("queries"):
                call.setdefault("engines", {})[engine] = {"queries": own["queries"]}
    return case


def _answers():
    return map(_with_answers, itertools.chain(written.cases(), generated.cases()))


def _commands():
    for case in commands.cases():
        yield case | {"calls": [call | run(case, call) for call in case["calls"]]}


def _pickles():
    (FOLDER / "pickles").mkdir(exist_ok=True)
    for name, thing, calls in pickles.cases():
        # It is used first, so that whatever it caches is stored too.
        calls = [call | use(thing, call) for call in encode(calls)]
        case = {"name": name if name.endswith(".npz") else f"{name}.pickle"}
        if name.endswith(".npz"):
            thing.save(FOLDER / "pickles" / name)
        else:
            (FOLDER / "pickles" / case["name"]).write_bytes(pickle.dumps(thing))
        assert not [line for call in calls for line in changes(call, use(stored(case), call))], name
        yield case | {"calls": calls}


if Path(reqlang.__file__).is_relative_to(FOLDER.parents[1]):
    sys.exit(__doc__)
for part in sys.argv[1:]:
    cases = {"answers": _answers, "commands": _commands, "pickles": _pickles}[part]()
    lines = [json.dumps(case, separators=(",", ":")) + "\n" for case in cases]
    (FOLDER / f"{part}.jsonl").write_text("".join(lines), "utf-8")
