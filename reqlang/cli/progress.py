"""A progress bar, on a terminal only."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_SHOWN_FROM = 2**23  # Bytes. Less is done before a bar could be read.


@contextmanager
def progress_bar(
    title: str, size: int, shown_from: int = _SHOWN_FROM
) -> Iterator[Callable[[int], None] | None]:
    """Gives a function to call with each further number of bytes done, if there is a bar."""
    if size < shown_from or sys.stderr is None or not sys.stderr.isatty():
        yield None
        return
    from rich.console import Console
    from rich.progress import Progress

    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, redirect_stderr=False
    ) as bar:
        task = bar.add_task(title, total=size)
        yield lambda done: bar.advance(task, done)
