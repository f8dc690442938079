"""The processes of `reqlang serve`: a parent that loads the rules, and workers that answer.

The parent alone reads the rule files, and hands them on as a pickle in a private folder. So all
workers, also one that replaces another, have the last rules that loaded without errors.
"""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import pickle
import shutil
import signal
import socket
import sys
import tempfile
import warnings
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from uvicorn.config import STARTUP_FAILURE
from uvicorn.supervisors import Multiprocess

from reqlang.errors import ReqlangError
from reqlang.serve.app import Service, log
from reqlang.serve.metrics import SHARED_FOLDER
from reqlang.verifier import Verifier

_POLL_SECONDS = 0.1
_SECONDS_TO_ANSWER_PARENT = 120  # A solver may hold the GIL for long in a healthy worker.


def listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    listener = socket.create_server((host, port), family=family, backlog=2048)
    # Connections inherit it. Without it, a reply's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def run(
    rules: Verifier,
    reload: Callable[[], Verifier],
    listener: socket.socket,
    say: Callable[[str], None],
    *,
    workers: int,
    shadow: bool,
    max_requests: int,
) -> bool:
    """Serve until a signal asks to stop, and return `False` if a worker could not start."""
    with tempfile.TemporaryDirectory(prefix="reqlang-serve-") as folder:
        os.environ[SHARED_FOLDER] = folder
        rules_file = Path(folder, "rules.pickle")
        _write_rules(rules, rules_file)

        class Parent(Multiprocess):
            asked_to_stop = False

            def handle_hup(self) -> None:
                """Reload the rules. The workers stay, and so do their connections."""
                try:
                    _write_rules(latest := reload(), rules_file)
                except Exception as error:  # Whatever it is, the old rules still serve.
                    cause = error if isinstance(error, ReqlangError | OSError) else repr(error)
                    message = (
                        f"{cause}\nThe rules were not reloaded, and the old ones stay in force."
                    )
                else:
                    message = f"Reloaded the rules, whose SHA-256 is now {latest.program.sha256}."
                with suppress(OSError):  # A terminal that closes sends this signal too.
                    say(message)

            def keep_subprocess_alive(self) -> None:
                # While this end is open here, a worker that dies within a health check is waited
                # for until the check times out, and no signal is handled.
                for worker in self.processes:
                    worker.child_conn.close()
                super().keep_subprocess_alive()

            def handle_term(self) -> None:
                self.asked_to_stop = True
                self.should_exit.set()
                listener.close()  # A new caller is then refused, and not left waiting.

            handle_int = handle_break = handle_term

        config = uvicorn.Config(
            partial(_worker_app, rules_file, rules_file.stat().st_uid, shadow, max_requests),
            factory=True,
            workers=workers,
            log_level="warning",
            access_log=False,
            server_header=False,
            proxy_headers=False,
            ws="none",
            timeout_worker_healthcheck=_SECONDS_TO_ANSWER_PARENT,
        )
        parent = Parent(config, [listener])
        host, port = listener.getsockname()[:2]
        say(f"Serving on http://{f'[{host}]' if ':' in host else host}:{port}")
        try:
            parent.run()
        except BaseException:  # Python would wait at exit for workers that nobody stops.
            parent.terminate_all()
            parent.join_all()
            raise
        return parent.asked_to_stop


def _write_rules(rules: Verifier, path: Path) -> None:
    draft = path.with_suffix(".draft")
    draft.write_bytes(pickle.dumps(rules))
    draft.replace(path)


def _read_rules(path: Path, owner: int) -> Verifier:
    """A pickle is code, and another user could make this folder again if it was cleaned away."""
    with path.open("rb") as file:
        if os.fstat(file.fileno()).st_uid != owner:
            raise PermissionError(f"{path} belongs to another user")
        rules: Verifier = pickle.load(file)
    return rules


def _worker_app(rules_file: Path, owner: int, shadow: bool, max_requests: int) -> FastAPI:
    if hasattr(signal, "SIGHUP"):  # It may be sent to the whole group.
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
    # Python would remember each warning's text, which a request can choose.
    warnings.simplefilter("always", UserWarning)
    try:
        seen = _stamp(rules_file)
        service = Service(_read_rules(rules_file, owner), shadow, max_requests)
    except Exception:
        log.exception("a worker could not start")
        sys.exit(STARTUP_FAILURE)  # After any other status it would be started again, for ever.
    parent = multiprocessing.parent_process()
    assert parent is not None

    async def follow() -> None:
        nonlocal seen
        while parent.is_alive():
            try:
                if (stamp := _stamp(rules_file)) not in (seen, None):
                    seen = stamp
                    await asyncio.to_thread(
                        lambda: service.use_rules(_read_rules(rules_file, owner))
                    )
            except Exception:
                log.exception("a worker could not take the new rules, and keeps the old ones")
            await asyncio.sleep(_POLL_SECONDS)
        signal.raise_signal(signal.SIGTERM)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        following = asyncio.create_task(follow())
        yield
        following.cancel()
        if not parent.is_alive():  # It was killed, and could not remove the rules and their tables.
            shutil.rmtree(rules_file.parent, ignore_errors=True)

    return service.app(lifespan=lifespan)


def _stamp(path: Path) -> tuple[int, int] | None:
    """`None` if the file is gone, for example because temporary folders were cleaned."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return None
    return status.st_ino, status.st_mtime_ns
