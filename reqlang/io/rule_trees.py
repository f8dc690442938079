"""The rule files of a folder, and which of them include which."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from reqlang.errors import DataError, ReqlangError
from reqlang.io.rule_files import identity, included_path, read_source
from reqlang.language.problems import syntax_errors
from reqlang_grammar import parse, printable, tree


def rule_files_in(paths: Iterable[Path]) -> list[Path]:
    """Each file once. A folder stands for the `.req` files under it."""
    files: dict[object, Path] = {}
    for path in paths:
        found = list(_under(path)) if os.path.isdir(path) else [path]
        if not found:
            raise DataError(f"{printable(str(path))} holds no `.req` file")
        for file in found:
            files.setdefault(identity(file), file)
    return list(files.values())


def _under(folder: Path) -> Iterator[Path]:
    """At any depth, in order of name, but for what is hidden or is no regular file."""
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.suffix == ".req" and os.path.isfile(path))


class IncludeGraph:
    """Files are known by their `identity`. One that cannot be parsed includes nothing."""

    def __init__(self) -> None:
        self._direct: dict[object, list[str]] = {}

    def below(self, path: Path) -> set[object]:
        """The files that it includes, directly or not."""
        found: set[object] = set()
        pending = list(self._included(os.fspath(path)))
        while pending:
            if (key := identity(name := pending.pop())) not in found:
                found.add(key)
                pending += self._included(name)
        return found

    def including(self, paths: Iterable[Path], folder: Path) -> list[Path]:
        """The files of a folder that include any of these."""
        wanted = set(map(identity, paths))
        return [path for path in _under(folder) if wanted & self.below(path)]

    def _included(self, name: str) -> list[str]:
        if (key := identity(name)) not in self._direct:
            self._direct[key] = list(_includes_of(name))
        return self._direct[key]


def _includes_of(name: str) -> Iterator[str]:
    if not os.path.isfile(name):  # A pipe can be read only once.
        return
    with contextlib.suppress(ReqlangError), syntax_errors():
        source = read_source(name)
        for statement in parse(source).statements if "include" in source.text else ():
            if isinstance(statement, tree.Include):
                with contextlib.suppress(ReqlangError):
                    yield included_path(name, statement.path.text)
