"""Ends a command promptly on Ctrl-C, or on a request to terminate.

A `KeyboardInterrupt` lets it unwind. That alone is not enough: none is raised during a long call
into a library, and one that is raised in a destructor is lost.
"""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import NoReturn

from reqlang.io.scratch import remove_all_scratch

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]
_SECONDS_TO_UNWIND = 1.0
_CLEAR_THE_BAR = b"\r\x1b[2K\x1b[?25h"  # And show the cursor, which a progress bar hides.

_requested = False
_ending = threading.Lock()


@contextmanager
def stoppable(status: int) -> Iterator[None]:
    """A signal within the block ends the process with this status."""
    with ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            _listen(stack, status)
        try:
            yield
        finally:
            end_if_requested(status)


def leave_signals_to_caller() -> None:
    """For a command that sets its own handlers, and may take its time to stop."""
    signal.set_wakeup_fd(-1)


def end_if_requested(status: int) -> None:
    if _requested:
        _end(status)


def _listen(stack: ExitStack, status: int) -> None:
    """Set the handlers, and start a thread that ends the process if unwinding takes too long."""
    receiver, sender = socket.socketpair()
    stack.enter_context(sender).setblocking(False)
    threading.Thread(target=_watch, args=(receiver, status), daemon=True).start()
    stack.callback(signal.set_wakeup_fd, signal.set_wakeup_fd(sender.fileno()))
    for each in _SIGNALS:
        if signal.getsignal(each) not in (signal.SIG_IGN, None):  # As `nohup` asks.
            stack.callback(signal.signal, each, signal.signal(each, _interrupt))


def _interrupt(*_: object) -> None:
    global _requested
    if not _requested:  # A second signal must not cut the unwinding short.
        _requested = True
        sys.unraisablehook = lambda _: None  # It would show a destructor's traceback.
        raise KeyboardInterrupt


def _watch(receiver: socket.socket, status: int) -> None:
    with receiver:
        while numbers := receiver.recv(1):
            if numbers[0] in _SIGNALS:
                time.sleep(_SECONDS_TO_UNWIND)
                _end(status)


def _end(status: int) -> NoReturn:
    with _ending:
        remove_all_scratch()
        with suppress(OSError):  # The other thread may hold the lock of `sys.stderr`.
            os.write(2, _CLEAR_THE_BAR * os.isatty(2) + b"error: interrupted\n")
        os._exit(status)
