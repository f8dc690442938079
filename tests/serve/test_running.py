"""Signals, workers and load, on real processes."""

import hashlib
import os
import select
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import httpx2
from click.testing import CliRunner

from reqlang.cli import main
from tests.support.serving import serving, wait_until

CAPPED = "input n: int  output y: {0..9}  rule cap: y <= %d"
# A product of two primes of 16 digits, which no solver factors in time.
HARD = "input n: int  output a, b: int in 2..  rule factors: a * b == n"
SLOW = {"x": {"n": 1_000_000_000_000_037 * 1_000_000_000_000_091}, "y": {"a": 2, "b": 2}}
QUICK = {"x": {"n": 4}, "y": {"a": 2, "b": 2}}


def test_a_reload_loses_no_request_and_metrics_add_up_over_workers(tmp_path):
    path, texts, done = tmp_path / "r.req", [CAPPED % cap for cap in (3, 5)], Event()
    old, new = (hashlib.sha256(text.encode()).hexdigest() for text in texts)
    path.write_text(texts[0])
    seen = []

    def keep_asking(headers):
        with httpx2.Client(base_url=service.base_url, headers=headers, trust_env=False) as client:
            while not done.is_set():
                reply = client.post(
                    "/verify", json={"x": {"n": 0}, "scores": [*range(10)]}, timeout=60
                )
                seen.append((reply.headers["Reqlang-Rules-SHA256"], reply.json()["y"]))

    def only(answer):
        since = len(seen)
        wait_until(lambda: len(seen) > since + 100 and set(seen[-100:]) == {answer})

    with serving(path, "--workers", "2") as service, ThreadPoolExecutor() as pool:
        callers = [pool.submit(keep_asking, each) for each in ({}, {}, {"Connection": "close"})]
        try:
            only((old, 3))
            path.write_text(texts[1])
            service.process.send_signal(signal.SIGHUP)
            assert new in service.process.stderr.readline()
            only((new, 5))
            path.write_text(texts[1] + " +")
            service.process.send_signal(signal.SIGHUP)
            assert "r.req:1:" in service.process.stderr.readline()
            only((new, 5))
        finally:
            done.set()
        assert [caller.result() for caller in callers] == [None] * 3
        assert set(seen) == {(old, 3), (new, 5)}
        assert service.metrics()["reqlang_rule_failures_total", "cap"] == len(seen)


def test_slow_searches_overload_and_stopping(tmp_path):
    (path := tmp_path / "r.req").write_text(HARD)

    def in_hand(request):
        """The service asks for a body only once the request has its place."""
        body = httpx2.Request("POST", "/", json=request).content
        caller = socket.create_connection(("127.0.0.1", service.base_url.port), timeout=60)
        head = f"Host: here\r\nExpect: 100-continue\r\nContent-Length: {len(body)}\r\n\r\n"
        caller.sendall(f"POST /verify HTTP/1.1\r\n{head}".encode())
        assert b" 100 " in caller.recv(1000)
        return caller, body

    def is_closed():
        with socket.socket() as caller:
            return caller.connect_ex(("127.0.0.1", service.base_url.port)) != 0

    with serving(path, "--max-requests", "2", "--timeout", "2") as service:
        assert not service.post("/verify", json=SLOW | {"timeout": 1e-6}).json()["optimal"]
        assert service.post("/verify", json=QUICK).json()["status"] == "kept"
        slow, slow_body = in_hand(SLOW | {"timeout": 1000})  # It cannot raise the timeout.
        quick, quick_body = in_hand(QUICK)
        busy = service.post("/verify", json=QUICK)
        assert (busy.status_code, busy.headers["Retry-After"]) == (503, "1")  # Both are in hand.
        assert service.get("/healthz").status_code == 200
        assert service.get("/metrics").status_code == 200

        service.process.terminate()
        wait_until(is_closed)
        slow.sendall(slow_body)
        quick.sendall(quick_body)
        assert select.select([slow, quick], [], [], 60)[0] == [quick]
        for caller, said in ((quick, b'"kept"'), (slow, b'"undecided"')):
            with caller, caller.makefile("rb") as reply:
                assert said in reply.read()
        assert service.process.wait(60) == 0
        assert service.process.stderr.read() == ""


def test_a_closed_log_stops_nothing_and_a_killed_parent_leaves_nothing(tmp_path, monkeypatch):
    (path := tmp_path / "r.req").write_text(CAPPED % 1)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with serving(path) as service:
        service.process.stderr.close()
        for cap in (2, 3):
            path.write_text(CAPPED % cap)
            service.process.send_signal(signal.SIGHUP)
            request = {"x": {"n": 0}, "y": cap}
            wait_until(lambda r=request: service.post("/verify", json=r).json()["status"] == "kept")
        (folder,) = tmp_path.glob("reqlang-serve-*")
        service.process.kill()
        wait_until(lambda: not folder.exists())


def test_a_worker_that_cannot_start_ends_the_service(tmp_path, monkeypatch):
    (path := tmp_path / "r.req").write_text(CAPPED % 1)
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with serving(path) as service:
        (folder,) = tmp_path.glob("reqlang-serve-*")
        (counts,) = folder.glob("counter_*.db")  # Its name has the worker's process id.
        (folder / "rules.pickle").unlink()
        os.kill(int(counts.stem.removeprefix("counter_")), signal.SIGKILL)
        assert service.process.wait(60) == 2
        assert "a worker could not start" in service.process.stderr.read()
        assert not folder.exists()


def test_a_port_that_is_taken_is_named(tmp_path):
    (path := tmp_path / "r.req").write_text(CAPPED % 1)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = str(taken.getsockname()[1])
        done = CliRunner().invoke(main, ["serve", str(path), "--port", port])
    assert done.exit_code == 2
    assert f"cannot listen on 127.0.0.1, port {port}" in done.stderr
