"""What reaches the terminal: escaped text, an exit status, and never a traceback."""

from __future__ import annotations

import contextlib
import gc
import io
import json
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from typing import Any, NoReturn, Protocol, TextIO

import click

from reqlang.cli.stopping import end_if_requested, stoppable
from reqlang.errors import ReqlangError, RuleError
from reqlang.io.urls import without_passwords
from reqlang.validation import progress
from reqlang_grammar import printable

ALL_WELL, FINDINGS, TROUBLE = 0, 1, 2
_SHOWN_FROM = 2**23  # Bytes. Less is done before a bar could be read.


class Outcome(Protocol):
    """What a command found. Its `str()` is for people."""

    @property
    def ok(self) -> bool: ...

    def to_dict(self) -> Mapping[str, Any]: ...


def conclude(outcome: Outcome, *, as_json: bool, err: bool = False) -> NoReturn:
    """Print the outcome, and exit with its status."""
    say(json.dumps(outcome.to_dict(), indent=2, default=str) if as_json else str(outcome), err=err)
    sys.exit(ALL_WELL if outcome.ok else FINDINGS)


def say(text: str, *, err: bool = False) -> None:
    """Print lines, with their control characters escaped."""
    click.echo(_escaped(text), err=err)


def _escaped(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


@contextlib.contextmanager
def escaped_on_a_terminal() -> Iterator[None]:
    """Data printed within reaches a file or a pipe as it is, and a terminal escaped."""
    if not sys.stdout.isatty():
        yield
        return
    with contextlib.redirect_stdout(_Escaping(sys.stdout)):
        yield


class _Escaping(io.StringIO):
    """Passes text on at once, so that a long output is never held in memory."""

    def __init__(self, terminal: TextIO) -> None:
        super().__init__()
        self._terminal = terminal

    def write(self, text: str) -> int:
        click.echo(_escaped(text), self._terminal, nl=False)
        return len(text)


class Commands(click.Group):
    """A group of commands for which every failure is a message and status 2."""

    def main(self, *args: Any, **options: Any) -> NoReturn:
        gc.freeze()  # What was imported lasts, and searching it for garbage delays start and exit.
        # Once glibc has freed a block this large, it reuses smaller ones instead of mapping each.
        bytes(31 << 20)
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        options["standalone_mode"] = False
        with stoppable(TROUBLE), _failures_explained():
            if sys.stdout is None:
                raise OSError("standard output is closed")
            sys.exit(super().main(*args, **options))

    # Click's own `main` would turn a closed pipe into status 1, which here means findings.
    def make_context(self, *args: Any, **options: Any) -> click.Context:
        with _failures_explained():
            return super().make_context(*args, **options)

    def invoke(self, ctx: click.Context) -> Any:
        with _failures_explained():
            return super().invoke(ctx)


@contextlib.contextmanager
def _failures_explained() -> Iterator[None]:
    try:
        yield
    except (SystemExit, click.exceptions.Exit):
        raise
    except BaseException as failure:  # A panic in Polars is no `Exception`.
        end_if_requested(TROUBLE)  # A library may have turned the interrupt into any error.
        with contextlib.suppress(OSError):
            if not isinstance(failure, BrokenPipeError):
                # A database's URL may have been typed in the place of any argument.
                say(without_passwords(_explanation(failure)), err=True)
        _drop_unwritable_output()
        sys.exit(TROUBLE)


def _explanation(failure: BaseException) -> str:
    match failure:
        case click.ClickException():
            shown = io.StringIO()
            failure.show(shown)
            return shown.getvalue().rstrip("\n")
        case RuleError():
            return str(failure)
        case ReqlangError() | OSError():
            return f"error: {failure}"
        case KeyboardInterrupt() | click.Abort():
            return "error: interrupted"
        case MemoryError():
            return "error: out of memory"
    return f"error: a fault in reqlang, which is worth reporting: {failure!r}"


def _drop_unwritable_output() -> None:
    """Python flushes both streams as it exits, and a failure then would change the status."""
    for stream in (sys.stdout, sys.stderr):
        try:
            if stream is not None:
                stream.flush()
        except OSError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def progress_bar(
    title: str, size: int, shown_from: int = _SHOWN_FROM
) -> AbstractContextManager[Callable[[int], None]]:
    """Gives a function to call with each further number of bytes done. For a terminal only."""
    return progress.progress_bar(title, size, None if size >= shown_from else False)
