"""What the release stored still loads, and answers as it did.

If a name is not found, because you moved it, add a line to `reqlang/_released.py`.
"""

import pickle
import pkgutil
import subprocess
import sys

import pytest

from reqlang import _released
from tests.released.answers import FOLDER, changes, records, stored, use

CASES = {case["name"]: case for case in records("pickles.jsonl")}

# The pickles hold only simple models, which are expected to load in later versions.
pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")


@pytest.mark.parametrize("name", CASES)
def test_it_gives_the_recorded_answers_also_when_pickled_again(name):
    loaded = stored(CASES[name])
    for thing in (loaded, pickle.loads(pickle.dumps(loaded))):
        for call in CASES[name]["calls"]:
            assert not changes(call, use(thing, call)), call["call"]


@pytest.mark.parametrize(
    ("name", "word"),
    [
        ("result_repaired", "is_a"),
        ("result_rejected", "guarantee"),
        ("check", "too_late"),
        ("report", "too_late"),
        ("audit", "too_late"),
        ("finding_gap", "reqlang check"),
        ("proof", "reqlang check"),
        ("diff", "never"),
        ("rejected", "days"),
    ],
)
def test_a_stored_result_still_explains_itself(name, word):
    assert word in str(stored(CASES[f"{name}.pickle"]))


def test_stored_reports_and_audits_still_add_up():
    report, audit = stored(CASES["report.pickle"]), stored(CASES["audit.pickle"])
    assert report.followed_by(report).infeasible.rows == 2 * report.infeasible.rows == 2
    assert audit.followed_by(audit).rows == 2 * audit.rows == 10
    assert "too_late" in report.to_html()


@pytest.mark.parametrize("name", ["report", "verifier_with_every_column"])
def test_it_loads_in_a_process_that_has_not_imported_reqlang(name):
    code = "import pickle, sys; print(type(pickle.load(sys.stdin.buffer)).__name__)"
    content = (FOLDER / "pickles" / f"{name}.pickle").read_bytes()
    done = subprocess.run([sys.executable, "-c", code], input=content, capture_output=True)
    assert done.stdout.decode().strip().lower() == name.split("_")[0], done.stderr.decode()


def test_every_old_name_leads_to_its_line_in_the_table():
    for old, today in _released.MOVED.items():
        module, _, name = old.rpartition(".")
        assert pickle.loads(f"c{module}\n{name}\n.".encode()) is pkgutil.resolve_name(today), old


def test_a_name_may_leave_a_module_that_stays(monkeypatch):
    import reqlang.learn.tagger as module

    monkeypatch.setattr(_released, "MOVED", {"reqlang.learn.tagger.Old": "reqlang.Result"})
    monkeypatch.setitem(vars(module), "__getattr__", None)  # So that it is put back.
    _released.keep_old_names("reqlang.learn")
    assert pickle.loads(b"creqlang.learn.tagger\nOld\n.").__name__ == "Result"
    assert not hasattr(module, "Other")
