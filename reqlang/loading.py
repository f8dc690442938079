"""The ways to make a `Verifier`."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, get_args

from reqlang.core import options
from reqlang.core.oracle import FunctionOracle
from reqlang.core.results import Result
from reqlang.data.foreign import plain, untensor
from reqlang.data.values import items_of
from reqlang.errors import DataError, RuleError
from reqlang.io import cause_of
from reqlang.language.checker import decode_source
from reqlang.search.searcher import Engine
from reqlang.verifier import Verifier, compile_rules
from reqlang.wording import given
from reqlang_grammar import MAX_BYTES, Source, SyntaxFault, parse, printable, tree

_TIMEOUT = 10.0


def load(
    path: str | os.PathLike[str],
    *,
    tables: Mapping[str, object] | None = None,
    timeout: float | None = _TIMEOUT,
    engine: Engine = "auto",
) -> Verifier:
    """Compile a rule file. `timeout` is seconds of solver time for one x."""
    source = decode_source(_read(path), os.fspath(path))
    if not source.text.strip():  # A failed copy must not become rules that pass everything.
        raise RuleError(f"{printable(source.name)}:1:1: error: this rule file is empty")
    return _compile(source, tables, Path(path).parent, timeout, engine)


def loads(
    text: str,
    *,
    tables: Mapping[str, object] | None = None,
    timeout: float | None = _TIMEOUT,
    engine: Engine = "auto",
) -> Verifier:
    """Compile rules given as text. No table's `from` is read."""
    if not isinstance(text, str):
        raise DataError(f"expected rules as text, got {given(text)}; `load` takes a path")
    return _compile(Source("<rules>", text), tables, None, timeout, engine)


def table_names(path: str | os.PathLike[str]) -> set[str]:
    """The tables that a rule file declares, or none if its syntax is wrong."""
    try:
        file = parse(decode_source(_read(path), os.fspath(path)))
    except SyntaxFault:
        return set()
    return {each.name.text for each in file.statements if isinstance(each, tree.Table)}


def from_function(c: Callable[[Any, Any], object], labels: Iterable[Any]) -> Verifier:
    """A verifier whose one rule is `c(x, y) -> bool`, over the labels in the order given."""
    if not callable(c):
        raise DataError(f"`c` must be a callable of x and y, got {given(c)}")
    items = items_of(untensor(labels), ordered=True)
    if items is None:
        raise DataError(f"`labels` must list the labels in order, got {given(labels)}")
    listed = list(items) if isinstance(labels, list | tuple) else list(map(plain, items))
    return Verifier(FunctionOracle(c, listed))


def verify(
    rules: Verifier | str | os.PathLike[str], x: object, y: object = None, **options: Any
) -> Result:
    """`Verifier.verify` in one call. A path is compiled once, and again when the file changes."""
    return verifier_of(rules).verify(x, y, **options)


def verifier_of(rules: Verifier | str | os.PathLike[str]) -> Verifier:
    """What every argument named `rules` may be: a verifier, or the path of a rule file."""
    if isinstance(rules, Verifier):
        return rules
    if not isinstance(rules, str | os.PathLike):
        raise DataError(f"`rules` is a Verifier or the path of a rule file, got {given(rules)}")
    return _current(rules)


def _compile(
    source: Source,
    tables: Mapping[str, object] | None,
    folder: Path | None,
    timeout: object,
    engine: Engine,
) -> Verifier:
    options.choice("engine", engine, get_args(Engine))
    seconds = options.seconds(timeout)
    return compile_rules(source, {} if tables is None else tables, folder, seconds, engine)


def _read(path: str | os.PathLike[str]) -> bytes:
    if not isinstance(path, str | os.PathLike):
        raise DataError(f"expected the path of a rule file, got {given(path)}")
    name = os.fspath(path)
    if "\n" in name:
        raise DataError("expected the path of a rule file; `loads` takes the rules as text")
    try:
        with open(name, "rb") as file:
            data = file.read(2**16)  # Asking for the limit at once would allocate that much.
            return data if len(data) < 2**16 else data + file.read(2 * MAX_BYTES)
    except (OSError, ValueError) as error:
        raise DataError(f"{printable(name)} cannot be read: {cause_of(error)}") from None


class _Compiled:
    """The latest verifier of one path."""

    latest: tuple[bytes, list[object], Verifier] | None = None


@lru_cache(maxsize=32)
def _slot(path: str) -> _Compiled:
    return _Compiled()


def _current(path: str | os.PathLike[str]) -> Verifier:
    # The bytes are compared, since an edit may leave a file's size and time as they were.
    data = _read(path)
    slot = _slot(os.path.abspath(path))
    latest = slot.latest
    if latest is None or latest[0] != data or latest[1] != _table_stamps(path, latest[2]):
        verifier = load(path)
        latest = slot.latest = data, _table_stamps(path, verifier), verifier
    return latest[2]


def _table_stamps(path: str | os.PathLike[str], verifier: Verifier) -> list[object]:
    stamps: list[object] = []
    for table in verifier.program.tables:
        try:
            status = os.stat(Path(path).parent / (table.path or ""))
            stamps.append((status.st_mtime_ns, status.st_size, status.st_ino))
        except OSError:
            stamps.append(None)
    return stamps
