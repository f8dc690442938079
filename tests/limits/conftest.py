"""`make limits` runs this folder. The files' names keep them out of `make test`."""

import resource
import subprocess
import sys

import pytest


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (2 * 2**30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.fixture
def capped(tmp_path):
    """Runs Python in a fresh folder, with 2 GB of memory and 30 seconds of processor time."""

    def run(*arguments, stdin=None):
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, stdin=stdin, capture_output=True, text=True, cwd=tmp_path, preexec_fn=cap
        )

    yield run
    for path in tmp_path.iterdir():  # pytest would keep gigabytes.
        path.unlink()
