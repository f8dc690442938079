"""Kernels compile once, when first called, and a cache never serves stale or unchecked code."""

import os
import subprocess
import sys

import pytest

INNER = """
from reqlang_solvers.kernels import Floats, kernel

@kernel
def pick(numbers: Floats, at: int) -> float:
    return numbers[at] * {factor}
"""
OUTER = """
from inner import pick
from reqlang_solvers.kernels import Floats, kernel

@kernel
def total(numbers: Floats, count: int) -> float:
    result = 0.0
    for at in range(count):
        result += pick(numbers, at)
    return result
"""
CORNERS = """
from typing import Annotated
from reqlang_solvers.kernels import Array, kernel

@kernel
def corners(
    a: Annotated[Array, "const float64[:, :]"],
    b: Annotated[Array, "const int8[:, :]"],
    c: Annotated[Array, "const uint32[::1]"],
) -> float:
    return a[0, 0] + b[0, 0] + c[0]
"""
START = """
import os, sys, threading, time
import numpy as np
from outer import total
from reqlang_solvers.kernels import compiled
assert "numba" not in sys.modules
"""
SUM = "print(total(np.ones(3), 3), len(compiled(total).stats.cache_hits))"


@pytest.fixture
def run(tmp_path):
    (tmp_path / "inner.py").write_text(INNER.format(factor=1))
    (tmp_path / "outer.py").write_text(OUTER)
    plain = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}

    def run(code, **settings):
        command = [sys.executable, "-B", "-c", START + code]
        done = subprocess.run(
            command, cwd=tmp_path, env=plain | settings, capture_output=True, text=True, timeout=120
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.split()

    return run


def test_the_cache_serves_until_a_called_kernel_or_the_bounds_setting_changes(run, tmp_path):
    assert run(SUM) == ["3.0", "0"]
    assert run(SUM) == ["3.0", "1"]
    beyond = "try: total(np.ones(3), 4)\nexcept IndexError: print('caught')"
    assert run(beyond, NUMBA_BOUNDSCHECK="1") == ["caught"]
    (tmp_path / "inner.py").write_text(INNER.format(factor=2))
    assert run(SUM) == ["6.0", "0"]
    for entry in (tmp_path / "__pycache__").glob("*.nbi"):
        entry.write_bytes(b"")
    assert run(SUM) == ["6.0", "0"]


def test_a_kernel_has_one_signature_and_needs_no_cache(run, tmp_path):
    (tmp_path / "__pycache__").write_text("A file, so that no folder can be made here.")
    code = """
fixed = np.ones(3)
fixed.flags.writeable = False
print(total(fixed, np.int32(2)), total(np.ones(3), 3), len(compiled(total).signatures))
for wrong in np.ones(6)[::2], np.ones(3, np.float32):
    try: total(wrong, 3)
    except TypeError: print("refused")
"""
    found = run(code, XDG_CACHE_HOME=str(tmp_path / "__pycache__"))
    assert found == ["2.0", "3.0", "1", "refused", "refused"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_that_make_a_first_call_together_all_get_their_answer(run, tmp_path):
    (tmp_path / "corners.py").write_text(CORNERS)
    code = """
from corners import corners
compiled(corners)
def call():
    arrays = np.ones((4, 4))[::2, ::2], np.ones((2, 2), np.int8), np.ones(2, np.uint32)
    together.wait()
    answers.append(corners(*arrays))
for _ in range(8):  # Each child makes a first call.
    if not os.fork():
        threading.setprofile(lambda *event: time.sleep(1e-6))  # Threads switch at every call.
        together, answers = threading.Barrier(4), []
        threads = [threading.Thread(target=call) for _ in range(4)]
        for thread in threads: thread.start()
        for thread in threads: thread.join()
        os._exit(answers.count(3))
    print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(code) == ["4"] * 8


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_child_forked_during_a_compilation_can_call_the_kernel(run):
    code = """
threading.Thread(target=compiled, args=[total]).start()
while "numba" not in sys.modules:
    time.sleep(0.001)
if not os.fork():
    import signal
    signal.alarm(60)
    os._exit(int(total(np.ones(7), 7)))
print(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    assert run(code) == ["7"]
