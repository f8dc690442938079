"""Requests a second of `reqlang serve`, against a FastAPI `def` route that echoes the same body.

    python benchmarks/service.py

Both run as one uvicorn worker on the loopback address, with no access log. The client keeps a few
connections busy, and does as little as it can. Then the service answers 100,000 different requests,
with a reload after each tenth, while its memory is watched. It needs the extra `serve`.
"""

from __future__ import annotations

import argparse
import json
import random
import re
import selectors
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psutil
from fastapi import FastAPI
from fastapi.responses import JSONResponse

HERE = Path(__file__).parent
RULES = HERE.parent / "examples" / "loan.req"
SHARE_TARGET, GROWTH_TARGET = 0.8, 2  # Of the peer's rate. Megabytes after the first tenth.
CONNECTIONS = 8

echo = FastAPI()


@echo.post("/verify")
def same(body: dict):
    return JSONResponse(body)  # Quicker than having FastAPI check and encode the reply.


def requests(count, seed):
    """Loans with random probabilities, of which about a third need a repair."""
    rng, made = random.Random(seed), []
    for _ in range(count):
        income = rng.randint(20_000, 90_000)
        x = {"age": rng.randint(18, 80), "income": income, "debt": rng.randint(0, income)}
        x["history"] = rng.choice(["good", "good", "poor"])
        body = json.dumps({"x": x, "probs": [round(rng.random(), 4) for _ in range(3)]})
        head = f"Host: here\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
        made.append(f"POST /verify HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
    return made


def rate(port, waiting):
    """Requests a second. Each must get status 200."""
    left, waiting, count = len(waiting), iter(waiting), len(waiting)
    with ExitStack() as stack, selectors.DefaultSelector() as selector:
        started = time.perf_counter()
        for _ in range(CONNECTIONS):
            caller = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            selector.register(caller, selectors.EVENT_READ, bytearray())
            caller.sendall(next(waiting))
        while left:
            for key, _ in selector.select():
                reply, received = key.data, key.fileobj.recv(65536)
                assert received, "a connection was closed"
                reply += received
                head, _, body = reply.partition(b"\r\n\r\n")
                if body and len(body) == int(re.search(rb"content-length: (\d+)", head)[1]):
                    assert head.startswith(b"HTTP/1.1 200"), reply
                    reply.clear()
                    left -= 1
                    key.fileobj.sendall(next(waiting, b""))
        return count / (time.perf_counter() - started)


@contextmanager
def server(*words):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", *map(str, words), "--port", str(port)]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while not listens(port):
                assert process.poll() is None, command
                time.sleep(0.1)
            rate(port, requests(1000, 0))
            yield process, port
        finally:
            process.terminate()


def listens(port):
    with socket.socket() as caller:
        return caller.connect_ex(("127.0.0.1", port)) == 0


def megabytes(process):
    parent = psutil.Process(process.pid)
    return sum(each.memory_info().rss for each in [parent, *parent.children()]) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--requests", type=int, default=100_000)
    options = parser.parse_args()
    quiet = "--no-access-log", "--no-server-header", "--no-proxy-headers"
    with (
        server("reqlang", "serve", RULES) as (process, ours),
        server("uvicorn", "service:echo", "--app-dir", HERE, *quiet) as (_, peer),
    ):
        asked = requests(3000, 1)
        runs = [(rate(ours, asked), rate(peer, asked)) for _ in range(options.repeats)]
        own, theirs = map(max, zip(*runs, strict=True))
        print(f"One label: {own:,.0f} requests a second, and the echo {theirs:,.0f}.")
        print(f"That is {own / theirs:.0%} (target: at least {SHARE_TARGET:.0%}).", flush=True)
        sizes = []
        for tenth in range(10):
            asked = requests(options.requests // 10, 2 + tenth)
            process.send_signal(signal.SIGHUP)
            rate(ours, asked)
            sizes.append(megabytes(process))
    print(f"All {options.requests:,} requests were answered, across 10 reloads.")
    print("Memory after each tenth, in MB:", ", ".join(f"{size:.1f}" for size in sizes))
    sys.exit(own < SHARE_TARGET * theirs or sizes[-1] - sizes[0] > GROWTH_TARGET)


if __name__ == "__main__":
    main()
