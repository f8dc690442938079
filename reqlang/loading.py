"""The ways to make a `Verifier`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from reqlang.core import arguments
from reqlang.core.results import Result
from reqlang.data.foreign import plain, untensor
from reqlang.data.values import items_of
from reqlang.engines.problem import EngineName, Problem
from reqlang.errors import DataError
from reqlang.evaluate.function import PythonFunction
from reqlang.evaluate.rule_file import RuleFile
from reqlang.io.rule_files import compile_program, read_bytes, read_program, table_files
from reqlang.language.program import Program
from reqlang.verifier import Verifier
from reqlang.wording import given
from reqlang_grammar import Source
from reqlang_grammar.source import digest

_TIMEOUT = 10.0


def load(
    path: str | os.PathLike[str],
    *,
    tables: Mapping[str, object] | None = None,
    timeout: float | None = _TIMEOUT,
    engine: EngineName = "auto",
    dataset_rules: bool = True,
) -> Verifier:
    """Compile a rule file.

    Parameters
    ----------
    path : str or path-like
        A `.req` file. An `include`, or a table's `from`, is relative to the file that holds it.
    tables : mapping, optional
        Each table's rows by its name: a path, or anything that a batch X may be. They are copied.
    timeout : float or None, default 10
        Seconds of solver time for one x. `None` is no limit.
    engine : {"auto", "enumerate", "diagram", "milp", "sat", "z3"}, default "auto"
        How repairs are searched for. All give the same answers, or raise `UnsupportedError`.
    dataset_rules : bool, default True
        `False` leaves out the rules about a whole data set, so that rows can be verified apart.

    Returns
    -------
    Verifier

    Raises
    ------
    RuleError
        If the rules have errors, or are past a limit.
    DataError
        If a file, a table or an argument cannot be used.

    Examples
    --------
    >>> import reqlang
    >>> reqlang.load("examples/loan.req").labels
    ('deny', 'review', 'approve')
    """
    settings = _settings(engine, timeout)
    program = read_program(path, {} if tables is None else tables)
    return _verifier(program, settings, dataset_rules)


def loads(
    text: str,
    *,
    tables: Mapping[str, object] | None = None,
    timeout: float | None = _TIMEOUT,
    engine: EngineName = "auto",
    dataset_rules: bool = True,
) -> Verifier:
    """Compile rules given as text. No table's `from` is read, and an `include` is an error.

    Parameters
    ----------
    text : str
        The rules.
    tables : mapping, optional
        Each table's rows by its name: a path, or anything that a batch X may be. They are copied.
    timeout : float or None, default 10
        Seconds of solver time for one x. `None` is no limit.
    engine : {"auto", "enumerate", "diagram", "milp", "sat", "z3"}, default "auto"
        How repairs are searched for. All give the same answers, or raise `UnsupportedError`.
    dataset_rules : bool, default True
        `False` leaves out the rules about a whole data set, so that rows can be verified apart.

    Returns
    -------
    Verifier

    Raises
    ------
    RuleError
        If the rules have errors, or are past a limit.
    DataError
        If a file, a table or an argument cannot be used.

    Examples
    --------
    >>> import reqlang
    >>> reqlang.loads("output n: int in 0..9  rule odd: n % 2 == 1").count(None)
    5
    """
    if not isinstance(text, str):
        raise DataError(f"expected rules as text, got {given(text)}; `load` takes a path")
    settings = _settings(engine, timeout)
    program = compile_program(Source("<rules>", text), {} if tables is None else tables)
    return _verifier(program, settings, dataset_rules)


def from_function(c: Callable[[Any, Any], object], labels: Iterable[Any]) -> Verifier:
    """Make a verifier whose one rule is a Python function.

    Parameters
    ----------
    c : callable
        `c(x, y)` returns whether y is feasible, or `None` for unknown. x reaches it untouched, and
        a frame's row as a `dict`.
    labels : iterable
        The K hashable labels, smallest first.

    Returns
    -------
    Verifier

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.from_function(lambda x, y: y <= x, [1, 2, 3])
    >>> rules.verify(2, scores=[0.1, 0.3, 0.6]).y
    2
    """
    if not callable(c):
        raise DataError(f"`c` must be a callable of x and y, got {given(c)}")
    items = items_of(untensor(labels), ordered=True)
    if items is None:
        raise DataError(f"`labels` must list the labels in order, got {given(labels)}")
    listed = list(items) if isinstance(labels, list | tuple) else list(map(plain, items))
    return Verifier(Problem(PythonFunction(c, listed)))


def verify(
    rules: Verifier | str | os.PathLike[str], x: object, y: object = None, **options: Any
) -> Result:
    """Call `Verifier.verify` on a verifier or a path.

    Parameters
    ----------
    rules : Verifier, str or path-like
        A path is compiled once, and again when it, a file that it includes or a table changes.
    x, y, **options
        As `Verifier.verify` takes them.

    Returns
    -------
    Result

    Examples
    --------
    >>> import reqlang
    >>> x = {"age": 41, "income": 30_000, "debt": 15_000, "history": "good"}
    >>> reqlang.verify("examples/loan.req", x, probs=[0.1, 0.2, 0.7]).y
    'review'
    """
    return verifier_of(rules).verify(x, y, **options)


def verifier_of(rules: Verifier | str | os.PathLike[str]) -> Verifier:
    """What every argument named `rules` may be: a verifier, or the path of a rule file."""
    if isinstance(rules, Verifier):
        return rules
    if not isinstance(rules, str | os.PathLike):
        raise DataError(f"`rules` is a Verifier or the path of a rule file, got {given(rules)}")
    return _cached_verifier(rules)


def row_verifier_of(rules: Verifier | str | os.PathLike[str], what: str) -> Verifier:
    """`verifier_of` for `what`, whose answer for a row depends on no other row."""
    verifier = verifier_of(rules)
    verifier.problem.refuse_dataset_rules(what)
    return verifier


def _settings(engine: EngineName, timeout: object) -> tuple[EngineName, float | None]:
    arguments.choice("engine", engine, get_args(EngineName))
    return engine, arguments.seconds(timeout)


def _verifier(
    program: Program, settings: tuple[EngineName, float | None], dataset_rules: object
) -> Verifier:
    if not isinstance(dataset_rules, bool):
        raise DataError(f"`dataset_rules` is True or False, got {given(dataset_rules)}")
    kept = program if dataset_rules else program.without_dataset_rules()
    return Verifier(Problem(RuleFile(kept), *settings))


class _CacheEntry:
    """The latest verifier of one path."""

    latest: tuple[bytes, list[object], Verifier] | None = None


@lru_cache(maxsize=32)
def _cache_entry(path: str, as_named: str) -> _CacheEntry:
    """A program names its files as the caller did, so each spelling of a path has its own."""
    return _CacheEntry()


def _cached_verifier(path: str | os.PathLike[str]) -> Verifier:
    # The bytes are compared, since an edit may leave a file's size and time as they were.
    data = read_bytes(path)
    entry = _cache_entry(os.path.abspath(path), os.fspath(path))
    latest = entry.latest
    if latest is None or latest[0] != data or not _is_unchanged(latest[2].program, latest[1]):
        verifier = load(path)
        latest = entry.latest = data, _file_stats(verifier.program), verifier
    return latest[2]


def _is_unchanged(program: Program, stats: list[object]) -> bool:
    """Whether the included files and the tables are as they were loaded."""
    if _file_stats(program) != stats:
        return False
    try:
        return all(digest(read_bytes(f.name)) == f.sha256 for f in program.sources.files[1:])
    except DataError:
        return False


def _file_stats(program: Program) -> list[object]:
    """The time, size and inode of each included file and table.

    Each `include` is followed as it is written, since a symbolic link on its way may have changed.
    """
    links = program.sources.links
    paths = [Path(home).parent / written for home, written in links] + table_files(program)
    stats: list[object] = []
    for path in paths:
        try:
            status = os.stat(path)
            stats.append((status.st_mtime_ns, status.st_size, status.st_ino))
        except OSError:
            stats.append(None)
    return stats
