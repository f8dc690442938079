"""Records what a release answers. Never run it to make a failing test pass.

With this checkout in NOW and the release's in OLD, whose generators and examples are used:

    cd OLD
    PYTHONPATH=.:grammar:solvers:NOW python -m tests.released.record answers commands pickles

The records in NOW/tests/released are those of 693165d.
"""

import itertools
import json
import sys
import time
from pathlib import Path

import reqlang
from tests.released.answers import FOLDER, ask, changes, run, verifier_of
from tests.released.record import commands, generated, written
from tests.released.values import encode

SLOW = 0.25  # Seconds. A call that takes an engine longer is left out, to keep the replay quick.


def _timed(verifier, call, numbers):
    start = time.process_time()
    found = ask(verifier, call, numbers)
    text = json.dumps(found)
    gave_up = '"reason": "undecided"' in text or '"optimal": false' in text
    return None if gave_up or time.process_time() - start > SLOW else found


def _with_answers(case):
    """The first engine's answer to each call, and how each other engine's differs."""
    case = encode(case)
    first, *others = verifiers = [verifier_of(case, engine) for engine in case["engines"]]
    for verifier in verifiers:  # Libraries load on first use, which must not count as slow.
        for call in case["calls"][:3]:
            ask(verifier, call, case.get("numbers"))
    calls = []
    for call in case["calls"]:
        if (usual := _timed(first, call, case.get("numbers"))) is None:
            print(f"{case['name']}: left out {call['call']}")
            continue
        engines = {}
        for engine, verifier in zip(case["engines"][1:], others, strict=True):
            own = _timed(verifier, call, case.get("numbers"))
            if own is None or changes({"answer": usual["answer"]}, own):
                engines[engine] = own
            elif own.get("queries") != usual.get("queries"):
                engines[engine] = {"queries": own["queries"]}
        calls.append(call | usual | ({"engines": engines} if engines else {}))
    return case | {"calls": calls}


def _answers():
    return map(_with_answers, itertools.chain(written.cases(), generated.cases()))


def _commands():
    for case in commands.cases():
        yield case | {"calls": [call | run(case, call) for call in case["calls"]]}


if Path(reqlang.__file__).is_relative_to(FOLDER.parents[1]):
    sys.exit(__doc__)
for part in sys.argv[1:]:
    cases = {"answers": _answers, "commands": _commands}[part]()
    lines = [json.dumps(case, separators=(",", ":")) + "\n" for case in cases]
    (FOLDER / f"{part}.jsonl").write_text("".join(lines), "utf-8")
