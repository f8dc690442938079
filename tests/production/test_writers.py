"""A full disk or a kill leaves no half-written output, and an older file stays whole."""

import random
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner

from reqlang import DataError
from reqlang.cli import main
from reqlang.learn import SequenceTagger
from tests.production.commands import COMMAND, EXAMPLES, contents, outcome, started, wait_until
from tests.production.workloads import FULL

resource = pytest.importorskip("resource")

WRITERS = [
    "verify loan.req loans.csv -o out.csv",
    "verify loan.req loans.csv -o out.parquet",
    "verify loan.req loans.csv loans.csv -o out.csv",
    "validate loan.req loans.csv --html out.html",
    "validate loan.req loans.csv --failures out.csv",
    "validate loan.req loans.csv --failures out.parquet",
    "init loans.csv -o new.req",
]
SAVE = """
from reqlang.learn import SequenceTagger
SequenceTagger().fit([[{"a": 1}, {"b": 1}]], [["x", "y"]]).save("out.npz")
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    for name in ("loan.req", "loans.csv"):
        shutil.copy(EXAMPLES / name, tmp_path)
    for suffix in ("csv", "parquet", "html", "npz"):
        (tmp_path / f"out.{suffix}").write_text("older")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@contextmanager
def room_for(size):
    """Past this size a write fails, as it does on a full disk."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def too_little(write, output):
    """Sizes short of the output's, which is left as it was."""
    older = output.exists() and output.read_bytes()
    write()
    size = output.stat().st_size
    output.write_bytes(older) if older else output.unlink()
    return [0, size - 1, *random.Random(0).sample(range(size), 60 if FULL else 2)]


@pytest.mark.parametrize("line", WRITERS)
def test_a_full_disk_under_a_command(folder, line):
    before, words = contents(folder), line.split()
    for size in too_little(lambda: CliRunner().invoke(main, words), Path(words[-1])):
        with room_for(size):
            done = CliRunner().invoke(main, words)
        assert done.exit_code == 2
        assert done.stderr.startswith(f"error: {words[-1]}: cannot be written: ")
        assert contents(folder) == before


def test_a_full_disk_under_a_tagger(folder):
    before = contents(folder)
    tagger = SequenceTagger().fit([[{"a": 1}, {"b": 1}]], [["x", "y"]])
    for size in too_little(lambda: tagger.save("out.npz"), Path("out.npz")):
        with pytest.raises(DataError, match=r"out\.npz: cannot be written"), room_for(size):
            tagger.save("out.npz")
        assert contents(folder) == before


@pytest.mark.parametrize("line", [*WRITERS, None] if FULL else [WRITERS[0], None])
def test_a_kill_in_the_middle_of_a_write(folder, line):
    """The system kills a process that writes past its limit, unless Python ignores that."""
    before = contents(folder)
    code = SAVE if line is None else f"from reqlang.cli import main; main({line.split()})"
    code = f"import signal; signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n{code}"

    def limit():
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

    with started([sys.executable, "-B", "-c", code], folder, limit) as process:
        assert outcome(process) == (-signal.SIGXFSZ, "")
    after = contents(folder)
    drafts = [name for name in after if name.startswith(".reqlang-")]
    assert drafts
    assert {name: after[name] for name in after.keys() - drafts} == before


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"] if FULL else ["SIGTERM"])
def test_a_request_to_terminate_leaves_nothing(folder, name):
    Path("slow.req").write_text(
        "input n: int  output y: bool  rule r: forall i in 0..90000: n * i % 1000003 != -n or y"
    )
    before = contents(folder)
    command = [*COMMAND, "verify", "slow.req", "-", "-o", "out.parquet"]
    with started(command, folder, stdin=subprocess.PIPE) as process:
        process.stdin.write("n,y\n" + "".join(f"{n},0\n" for n in range(100_000)))
        process.stdin.close()
        process.stdin = None
        # A copy of the input, the draft, and the folder of its parts.
        wait_until(lambda: len([*folder.iterdir()]) == len(before) + 3, process)
        process.send_signal(signal.Signals[name])
        assert outcome(process) == (2, "error: interrupted\n")
    assert contents(folder) == before
