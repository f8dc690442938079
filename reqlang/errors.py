"""Every error that reqlang raises on purpose."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reqlang_grammar import PlacedDiagnostic


class ReqlangError(Exception):
    """The root of all reqlang's errors.

    Examples
    --------
    >>> import reqlang
    >>> try:
    ...     reqlang.loads("rule")
    ... except reqlang.ReqlangError as error:
    ...     print(type(error).__name__)
    RuleError
    """


class RuleError(ReqlangError):
    """A rule file has a syntax or type error, or is past a limit.

    Parameters
    ----------
    message : str
        Reports every error found.
    line, column : int, default 1
        The place of the first, counted from 1. Both are attributes too.
    diagnostics : tuple, optional
        Each error, with its `message`, its `help` and its `place`: the `file`, the `span` of
        characters in it, `line`, `column`, `end_line` and `end_column`. An attribute too.

    Examples
    --------
    >>> import reqlang
    >>> try:
    ...     reqlang.loads("rule adult: age >= 18")
    ... except reqlang.RuleError as error:
    ...     print(error.line, error.column)
    1 13
    """

    def __init__(
        self,
        message: str,
        line: int = 1,
        column: int = 1,
        diagnostics: tuple[PlacedDiagnostic, ...] = (),
    ) -> None:
        super().__init__(message)
        self.line = line
        self.column = column
        self.diagnostics = diagnostics


class DataError(ReqlangError, ValueError):
    """An argument or a file cannot be used. It is a `ValueError` too.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
    >>> try:
    ...     rules.verify({"n": 1}, scores=[0.5, 0.5])
    ... except reqlang.DataError as error:
    ...     print(isinstance(error, ValueError))
    True
    """


class UnsupportedError(ReqlangError):
    """The question has no answer for these rules, or the chosen engine cannot take them.

    Examples
    --------
    >>> import reqlang
    >>> try:
    ...     reqlang.loads("output reply: text").mask([{}])
    ... except reqlang.UnsupportedError as error:
    ...     print(type(error).__name__)
    UnsupportedError
    """


class Rejected(ReqlangError):
    """No output can be returned.

    Parameters
    ----------
    message : str
        Says why.
    result : Result, optional
        The rejection, with its `reason` and `conflict`. It is an attribute too.
    row : int, optional
        Its place in a batch. It is an attribute too.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
    >>> try:
    ...     rules.verify({"n": -1}, 2)
    ... except reqlang.Rejected as error:
    ...     print(error.result.reason, error.result.conflict)
    infeasible ('cap',)
    """

    def __init__(self, message: str, result: Any = None, row: int | None = None) -> None:
        super().__init__(message)
        self.result = result
        self.row = row


class MissingExtraError(ReqlangError, ImportError):
    """An optional library is not installed. The message gives the command that installs it."""


def warn(message: str) -> None:
    """A `UserWarning` about doubtful input, placed at the caller's own line."""
    from inspect import currentframe  # It is slow to load.

    level, frame = 1, currentframe()
    while frame is not None and frame.f_globals.get("__name__", "").startswith("reqlang."):
        level, frame = level + 1, frame.f_back
    warnings.warn(message, UserWarning, stacklevel=level)


@contextmanager
def needing_extra(extra: str, library: str) -> Iterator[None]:
    """Turn a failed import of an optional library into advice on how to install it."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(
            f'this needs {library}; install it with: pip install "reqlang[{extra}]" ({error})'
        ) from None
