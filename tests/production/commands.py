"""Runs the real command in a folder, and signals it."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

from tests.production.workloads import PATIENCE

COMMAND = [sys.executable, "-m", "reqlang"]
EXAMPLES = Path(__file__).parents[2] / "examples"


@contextmanager
def started(command, folder, prepare=lambda: None, stdin=subprocess.DEVNULL):
    def in_the_foreground():
        for each in (signal.SIGINT, signal.SIGHUP):
            signal.signal(each, signal.SIG_DFL)
        prepare()

    with subprocess.Popen(
        command,
        cwd=folder,
        env=os.environ | {"TMPDIR": str(folder)},
        stdin=stdin,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=in_the_foreground,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(condition, process):
    end = time.monotonic() + PATIENCE
    while not condition():
        assert process.poll() is None, process.stderr.read()
        assert time.monotonic() < end
        time.sleep(0.002)


def outcome(process):
    complaint = process.communicate(timeout=PATIENCE)[1]
    return process.returncode, complaint


def contents(folder):
    """Hidden files too."""
    return {path.name: path.is_file() and path.read_bytes() for path in folder.iterdir()}
