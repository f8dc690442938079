"""Ctrl-C ends every command soon, with one line, and leaves the folder as it was."""

import random
import signal
import sys
import time
from pathlib import Path

import pytest

from reqlang.cli import main
from tests.production.commands import COMMAND, contents, outcome, started, wait_until
from tests.production.workloads import FULL

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="watches processes in /proc")

INTERRUPTED = 2, "error: interrupted\n"
ENDLESS = {
    "validate": "validate slow.req rows.csv --html old.html --failures old.parquet",
    "verify": "verify easy.req rows.csv --engine z3 -o old.csv",
    "cost": "cost slow.req rows.csv",
    "init": "init" + " rows.csv" * 3000 + " -o new.req",
    "check": "check apart.req",
    "export": "export apart.req --to dimacs",
    "lint": "lint cubes.req",
    "prove": "prove cubes.req a!=a --timeout 600",
    "diff": "diff cubes.req never.req --timeout 600",
    "import": "import clauses.cnf",
    "test": "test unlike.req --suggest --timeout 600",
    "fmt": "fmt --check long.req",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    rows = "input n: int  output y: {0..9}  rule r: "
    cubes = "output a, b, c: int  rule r: "
    clauses = (
        f"{at % 997 + 1} -{at % 991 + 1} {at % 983 + 1} " * 6 + "0\n" for at in range(90_000)
    )
    files = {
        "easy.req": rows + "(y + n) % 7 == 3",
        "slow.req": rows + "forall i in 0..90000: (n * i + y) % 1000003 != 1000003 + n",
        "apart.req": "output y: seq[200] of {0..198}  rule r: forall i in indices(y): "
        "forall j in indices(y) where i < j: y[i] != y[j]",
        "cubes.req": cubes + "a * a * a + b * b * b + c * c * c == 114",
        "long.req": "".join(f"rule r{n}: a + {n} > b or c\n" for n in range(90_000)),
        "unlike.req": cubes + "a * a * a + b * b * b + c * c * c != 114",
        "never.req": cubes + "a != a",
        "rows.csv": "n,y\n" + "".join(f"{n},0\n" for n in range(100_000)),
        "clauses.cnf": "p cnf 997 90000\n" + "".join(clauses),
        **dict.fromkeys(["old.html", "old.parquet", "old.csv"], "older"),
    }
    folder = tmp_path_factory.mktemp("endless")
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def processor_seconds(process):
    """Unlike the clock, this does not depend on what else the machine is doing."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / 100


def has_loaded(process, library):
    return library in Path(f"/proc/{process.pid}/maps").read_text()


def is_running_a_command(process):
    caught = Path(f"/proc/{process.pid}/status").read_text().partition("SigCgt:")[2].split()[0]
    return int(caught, 16) >> (signal.SIGTERM - 1) & 1


def test_no_command_is_left_out():
    assert {*ENDLESS, "lsp", "serve"} == set(main.commands)  # Their own tests stop those two.


@pytest.mark.parametrize("command", ENDLESS if FULL else ["verify", "lint"])
@pytest.mark.parametrize("seed", range(4 if FULL else 1))
def test_ctrl_c_in_the_thick_of_the_work(folder, command, seed):
    before = contents(folder)
    with started([*COMMAND, *ENDLESS[command].split()], folder) as process:
        wait_until(lambda: is_running_a_command(process), process)
        moment = processor_seconds(process) + random.Random(seed).uniform(0, 2 if FULL else 0.7)
        wait_until(lambda: processor_seconds(process) >= moment, process)
        pressed = time.monotonic()
        for _ in range(3):  # People press it more than once.
            process.send_signal(signal.SIGINT)
            time.sleep(0.002)
        assert outcome(process) == INTERRUPTED
        assert not FULL or time.monotonic() - pressed < 2
    assert contents(folder) == before


def test_ctrl_c_while_the_libraries_load(folder):
    with started([*COMMAND, *ENDLESS["lint"].split()], folder) as process:
        wait_until(lambda: has_loaded(process, "numpy"), process)
        process.send_signal(signal.SIGINT)
        assert outcome(process) in [(-signal.SIGINT, ""), INTERRUPTED]


DEAF = """
import hashlib, pathlib, time
from reqlang.cli import main
from reqlang.io.writing import open_output

class Slow:
    def __del__(self):
        pathlib.Path("ready").touch()
        time.sleep(600)

@main.command()
def destructor():
    with open_output("out", inputs=[]):
        Slow()
        time.sleep(600)

@main.command()
def library():
    with open_output("out", inputs=[]):
        pathlib.Path("ready").touch()
        hashlib.pbkdf2_hmac("sha512", b"", b"", 2**31 - 1)

main()
"""


@pytest.mark.parametrize("place", ["destructor", "library"])
def test_ctrl_c_where_python_cannot_raise_it(tmp_path, place):
    with started([sys.executable, "-c", DEAF, place], tmp_path) as process:
        wait_until((tmp_path / "ready").exists, process)
        time.sleep(0.1)
        process.send_signal(signal.SIGINT)
        assert outcome(process) == INTERRUPTED
    assert list(contents(tmp_path)) == ["ready"]
