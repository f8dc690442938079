"""Whatever goes wrong, users get a message and status 2, and their text stays text."""

import importlib.metadata
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from reqlang.cli import main

COMMAND = [sys.executable, "-m", "reqlang"]
CLEAR = "\x1b[2J"
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX pipes, signals and terminals")


def test_the_version(run):
    assert run("--version", status=0).stdout == f"reqlang {importlib.metadata.version('reqlang')}\n"


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("", "Usage"),
        ("valid", "No such command"),
        ("validate loan.req", "DATA"),
        ("validate none.req loans.csv", "none.req"),
        ("validate loan.req none.csv", "none.csv"),
        ("validate loans.csv loan.req", "the rule file comes first"),
        ("validate loan.req loans.csv --table t", "NAME=FILE"),
        ("validate loan.req loans.csv --table t=a --table t=b", "twice"),
        ("validate loan.req loans.csv --table t=loans.csv", "`t`"),
        ("validate loan.req loans.csv --timeout 0", "--timeout"),
        ("validate loan.req loans.csv --timeout nan", "timeout"),
        ("validate loan.req loans.csv --html no/folder.html", "no/folder.html"),
        ("verify loan.req loans.csv -o no/folder.csv", "no/folder.csv"),
    ],
)
def test_a_mistake_is_named(run, line, complaint):
    done = run(line, status=2)
    assert complaint in done.stderr
    assert not done.stdout


@pytest.mark.parametrize("failure", [ZeroDivisionError, BaseException])
def test_an_unexpected_failure_is_one_line(monkeypatch, failure):
    def fail(*_, **__):
        raise failure(f"two\nlines{CLEAR}")

    monkeypatch.setattr("reqlang.cli.validate.validate_dataset", fail)
    done = CliRunner().invoke(main, ["validate", "loan.req", "loans.csv"], color=True)
    assert done.exit_code == 2
    assert failure.__name__ in done.stderr
    assert done.stderr.removesuffix("\n").isprintable()


@pytest.mark.parametrize(
    ("line", "word", "status"),
    [
        ("validate loan.req", CLEAR, 2),
        ("verify loan.req loans.csv", CLEAR, 2),
        ("check loan.req", f"{CLEAR}=1", 2),
        ("check loan.req", f"history={CLEAR}", 1),
        ("check loud.req", "y=true", 1),
    ],
)
def test_users_text_cannot_act_on_the_terminal(run, line, word, status):
    Path("loud.req").write_text('output y: bool  rule r "\\u001b[2J": not y')
    output = run(line, word, status=status).output
    assert "[2J" in output
    assert "\x1b" not in output


@posix
def test_cells_are_escaped_on_a_terminal_and_nowhere_else():
    import pty

    Path("r.req").write_text("output y: bool")
    Path("d.csv").write_text(f"note,y\n{CLEAR},true\n")
    command = [*COMMAND, "verify", "r.req", "d.csv"]
    assert CLEAR.encode() in subprocess.run(command, capture_output=True, check=True).stdout
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as shown, open(terminal, "wb") as output:
        subprocess.run(command, stdout=output, check=True)
        assert b"[2J,true" in (text := shown.read(4096))
    assert b"\x1b" not in text


@posix
@pytest.mark.parametrize(
    "line", ["validate loan.req loans.csv", "verify loan.req loans.csv", "--help"]
)
def test_a_closed_pipe_ends_quietly(line):
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as pipe:
        done = subprocess.run([*COMMAND, *line.split()], stdout=pipe, stderr=subprocess.PIPE)
    assert (done.returncode, done.stderr) == (2, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize("command", ["validate", "verify"])
def test_a_full_disk_is_one_line(command):
    with open("/dev/full", "wb") as full:
        done = subprocess.run(
            [*COMMAND, command, "loan.req", "loans.csv"], stdout=full, stderr=subprocess.PIPE
        )
    assert done.returncode == 2
    [line] = done.stderr.splitlines()
    assert b"space" in line


@posix
def test_a_closed_standard_output_is_named():
    command = [*COMMAND, "verify", "loan.req", "loans.csv"]
    done = subprocess.run(command, stderr=subprocess.PIPE, preexec_fn=lambda: os.close(1))
    assert (done.returncode, done.stderr) == (2, b"error: standard output is closed\n")


@posix
def test_ctrl_c_is_one_line():
    os.mkfifo("slow.req")
    process = subprocess.Popen(
        [*COMMAND, "check", "slow.req"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # Background jobs ignore it.
    )
    with open("slow.req", "w"):  # This returns once the command has opened the other end.
        process.send_signal(signal.SIGINT)
    assert process.communicate(timeout=60)[1] == b"error: interrupted\n"
    assert process.returncode == 2


def test_an_ascii_terminal_gets_escapes():
    Path("r.req").write_text("output y: {東京}", encoding="utf-8")
    done = CliRunner(charset="latin-1").invoke(main, ["check", "r.req"])
    assert done.exit_code == 0
    assert "\\u6771\\u4eac" in done.stdout
