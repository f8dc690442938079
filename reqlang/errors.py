"""Every error that reqlang raises on purpose."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


class ReqlangError(Exception):
    """The root of all reqlang's errors."""


class RuleError(ReqlangError):
    """A rule file has a syntax or type error, or is past a limit.

    The message reports every error found. `line` and `column` count from 1, and locate the first.
    """

    def __init__(self, message: str, line: int = 1, column: int = 1) -> None:
        super().__init__(message)
        self.line = line
        self.column = column


class DataError(ReqlangError, ValueError):
    """An argument or a file cannot be used."""


class UnsupportedError(ReqlangError):
    """The question has no answer for these rules, or the chosen engine cannot take them."""


class Rejected(ReqlangError):
    """No output can be returned. `result` is the `Result`, and `row` its place in a batch."""

    def __init__(self, message: str, result: Any = None, row: int | None = None) -> None:
        super().__init__(message)
        self.result = result
        self.row = row


class MissingExtraError(ReqlangError, ImportError):
    """An optional library is not installed. The message gives the command that installs it."""


@contextmanager
def needing_extra(extra: str, library: str) -> Iterator[None]:
    """Round the import of an optional library."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f'this needs {library}; install it with: pip install "reqlang[{extra}]" ({error})'
        ) from None
