"""Makes a recorded call, and keeps the part of its answer that every release must give.

Recording and replaying both come through here. Left out are solver calls, wording, a solver's
choice of witness, and which of several equally near reals it returns.
"""

import contextlib
import hashlib
import json
import operator
import pickle
import tempfile
import warnings
from pathlib import Path

import polars as pl
from click.testing import CliRunner

import reqlang
from reqlang.cli import main
from reqlang.learn import SequenceTagger
from tests.released.values import decode, differences, encode, near

FOLDER = Path(__file__).parent
ERRORS = [reqlang.Rejected, reqlang.RuleError, reqlang.DataError, reqlang.UnsupportedError]
REAL_TOLERANCE = 1e-6  # That of docs/repair.md.
LONGEST = 1500  # A longer value is recorded by its checksum.

# Keys of JSON reports.
WORDING = {"message", "notes", "problem", "explanation", "command", "solver_calls"}
WITNESSES = {"witness", "counterexample", "only_old", "only_new"}
BY_NAME = {"rules", "invalid", "invalid_examples", "reasons", "values"}


def records(name):
    return [json.loads(line) for line in (FOLDER / name).read_text("utf-8").splitlines()]


def verifier_of(case, engine):
    if "function" in case:
        return reqlang.from_function(getattr(operator, case["function"]), decode(case["labels"]))
    tables = decode(case.get("tables"))
    return reqlang.loads(case["rules"], tables=tables, engine=engine, timeout=None)


def calls_for(case, engine):
    """A slow engine takes only every second or third call."""
    return case["calls"][:: case["engines"][engine]]


def value(given):
    data = encode(given)
    text = json.dumps(data, sort_keys=True)
    return data if len(text) <= LONGEST else {"$sha256": hashlib.sha256(text.encode()).hexdigest()}


def report(data, key=None):
    """A JSON report. Mappings by name become lists, so that a name too many is noticed."""
    match data:
        case dict() if key in WITNESSES:
            return sorted(data)
        case dict() if key == "invalid" and all(isinstance(why, str) for why in data.values()):
            return sorted(data)
        case dict() if key in BY_NAME:
            pairs = data.items() if key == "rules" else sorted(data.items())
            return [[name, report(item)] for name, item in pairs]
        case dict():
            return {name: report(item, name) for name, item in data.items() if name not in WORDING}
        case list() if key in ("limits", "unreadable"):
            return bool(data)
        case list() if key and key.startswith("interval_"):
            return [near(end, 1e-9) for end in data]
        case list():
            return [report(item) for item in data]
    return data


def _distance(before, after, numbers, name=None):
    if isinstance(after, dict):
        return sum(_distance(before[key], after[key], numbers, key) for key in after)
    if isinstance(after, list):
        return sum(_distance(*pair, numbers, name) for pair in zip(before, after, strict=True))
    if isinstance(after, frozenset):
        return len(before ^ after)
    return abs(float(before) - float(after)) if name in (None, *numbers) else before != after


def result(found, numbers=None):
    """`numbers` names the int and real outputs, if one of them is a real."""
    fields = {
        "y": value(found.y),
        "violated": list(found.violated),
        "reason": found.reason,
        "conflict": list(found.conflict),
        "invalid": sorted(found.invalid),
    }
    if found.reason not in ("invalid_input", "invalid_output") and found.status != "kept":
        fields["proposed"] = value(found.proposed)
    if numbers and found.status == "repaired":
        fields["y"] = near(_distance(found.proposed, found.y, numbers), REAL_TOLERANCE)
    assert found.ok == (found.status != "rejected")
    filled = {name: field for name, field in fields.items() if field not in (None, [])}
    return {"status": found.status} | filled | ({} if found.optimal else {"optimal": False})


def _batch(found, numbers):
    rows = list(found)
    assert found.status.tolist() == [row.status for row in rows]
    assert found.ok.tolist() == [row.ok for row in rows]
    assert found.optimal.tolist() == [row.optimal for row in rows]
    assert found.reasons.tolist() == [row.reason for row in rows]
    assert found.violated_names() == [row.violated for row in rows]
    answer = {"rows": [result(row, numbers) for row in rows]}
    return answer if numbers else answer | {"y": value(found.y)}


def _error(error):
    answer = {"error": next(kind.__name__ for kind in ERRORS if isinstance(error, kind))}
    if isinstance(error, reqlang.RuleError):
        return answer | {"line": error.line, "column": error.column}
    if isinstance(error, reqlang.Rejected):
        return answer | {"row": error.row, "result": result(error.result)}
    return answer


def describe(found, numbers=None):
    """What is pinned of anything that the API returns or raises."""
    match found:
        case reqlang.ReqlangError():
            return _error(found)
        case reqlang.Result():
            return result(found, numbers)
        case reqlang.BatchResult():
            return _batch(found, numbers)
        case reqlang.Check():
            return [bool(found), list(found.violated), list(found.unknown), sorted(found.invalid)]
        case reqlang.Sample():
            return value([found.consistent, found.mask, found.bound, found.error_floor])
        case reqlang.Report():
            return {"report": report(found.to_dict()), "passed": value(found.passed)}
        case reqlang.Audit() | reqlang.Finding() | reqlang.Proof() | reqlang.Diff():
            return {"report": report(found.to_dict())}
    return value(found)


def _stated_queries(found):
    if isinstance(found, reqlang.BatchResult):
        return [found.queries, [row.queries for row in found]]
    return [found.queries] if isinstance(found, reqlang.Result | reqlang.Sample) else []


def _check_repairs(verifier, arguments, found):
    """A repaired real is pinned only by its cost, so it must be shown to be feasible."""
    if isinstance(found, reqlang.Result) and found.ok:
        assert verifier.check(arguments["x"], found.y)
    if isinstance(found, reqlang.BatchResult):
        assert verifier.check_batch(arguments["X"], found.y).tolist() == found.ok.tolist()


def ask(verifier, call, numbers=None):
    """The answer, and the queries: the rise in the verifier's total, then those that it states."""
    arguments, before = decode(call["with"]), verifier.queries.oracle
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            target = reqlang if call["call"] == "loads" else verifier
            found = getattr(target, call["call"])(**arguments)
    except reqlang.ReqlangError as error:
        return {"answer": describe(error)}
    counted = verifier.queries.oracle - before
    answer = {"answer": describe(found, numbers)}
    if numbers and call["call"].startswith("verify"):
        _check_repairs(verifier, arguments, found)
        return answer  # How many doubles are tried depends on the solver's point.
    return answer | {"queries": [counted, *_stated_queries(found)]}


def _nearly(found):
    """Floats that a library computed, whose last digits may depend on the processor."""
    if isinstance(found, list):
        return [_nearly(item) for item in found]
    if hasattr(found, "tolist"):
        return _nearly(found.tolist())
    return near(found, 1e-6) if isinstance(found, float) else value(found)


def stored(case):
    path = FOLDER / "pickles" / case["name"]
    return SequenceTagger.load(path) if path.suffix == ".npz" else pickle.loads(path.read_bytes())


def use(thing, call):
    """What a loaded object answers. A call may name an attribute, or nothing for the object."""
    found = operator.attrgetter(call["call"])(thing) if call["call"] else thing
    if "with" in call:
        try:
            found = found(**decode(call["with"]))
        except reqlang.ReqlangError as error:
            found = error
    computed = isinstance(found, list) or hasattr(found, "tolist")
    return {"answer": _nearly(found) if computed else describe(found)}


def _written(path):
    if path.suffix != ".parquet":
        return path.read_bytes().decode()
    frame = pl.read_parquet(path)
    return [[column.name, encode(column.to_list())] for column in frame]


def run(case, call):
    """A command's exit status, its JSON, and the file that it writes."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name, text in case["files"].items():
            Path(name).write_bytes(text.encode())
        done = CliRunner().invoke(main, call["command"], catch_exceptions=False)
        assert "a fault in reqlang" not in done.stderr, done.stderr
        written = {path.name: _written(path) for path in sorted(Path().glob("out.*"))}
    answer = {"status": done.exit_code, "written": list(map(list, written.items()))}
    if done.exit_code != 2:
        answer["report"] = report(json.loads(done.stdout))
    return {"answer": answer}


def changes(recorded, found):
    """How an answer and its queries differ from their record. A report may have gained keys."""
    has_report = isinstance(recorded["answer"], dict) and "report" in recorded["answer"]
    lines = list(differences(recorded["answer"], found["answer"], "answer", new_keys=has_report))
    if "queries" in recorded and not lines:
        lines += differences(recorded["queries"], found.get("queries"), "queries")
    return lines
