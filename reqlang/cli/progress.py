"""A command's progress bar, on a terminal only."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager

from reqlang.validation import progress

_SHOWN_FROM = 2**23  # Bytes. Less is done before a bar could be read.


def progress_bar(
    title: str, size: int, shown_from: int = _SHOWN_FROM
) -> AbstractContextManager[Callable[[int], None]]:
    """Gives a function to call with each further number of bytes done."""
    return progress.progress_bar(title, size, None if size >= shown_from else False)
