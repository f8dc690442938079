"""The rule files of a folder, and which of them include which."""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NoReturn

from reqlang.errors import DataError, ReqlangError
from reqlang.io.rule_files import identity, included_path, read_source, statements_of
from reqlang.language.error_log import syntax_errors
from reqlang.wording import cause_of
from reqlang_grammar import parse, printable, tree


def rule_files_in(paths: Iterable[Path]) -> list[Path]:
    """Each file once. A folder stands for the `.req` files under it."""
    files: dict[object, Path] = {}
    for path in paths:
        found = list(rule_files_under(path, strict=True)) if os.path.isdir(path) else [path]
        if not found:
            raise DataError(f"{printable(str(path))} holds no `.req` file")
        for file in found:
            files.setdefault(identity(file), file)
    return list(files.values())


def rule_files_under(folder: Path, *, strict: bool = False) -> Iterator[Path]:
    """At any depth, in order of name, but for what is hidden, installed or no regular file.

    With `strict`, a folder that cannot be listed is an error, and a broken link counts as a file.
    """
    for parent, folders, names in os.walk(folder, onerror=_refuse if strict else None):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "node_modules")
        for name in sorted(name for name in names if name[0] != "." and name.endswith(".req")):
            path = Path(parent, name)
            if os.path.isfile(path) or (strict and not os.path.exists(path)):
                yield path


def _refuse(error: OSError) -> NoReturn:
    raise DataError(f"{printable(str(error.filename))} cannot be read: {cause_of(error)}")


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
        return [path for path in rule_files_under(folder) if wanted & self.below(path)]

    def is_fragment(self, path: Path, paths: Sequence[Path]) -> bool:
        """Whether it can be loaded only as a part of the files among `paths` that include it."""
        above = [each for each in paths if identity(path) in self.below(each)]
        inner = set().union(*map(self.below, above))
        tops = [each for each in above if identity(each) not in inner]
        return bool(tops) and borrows_names(statements_of(path), map(statements_of, tops))

    def _included(self, name: str) -> list[str]:
        if (key := identity(name)) not in self._direct:
            self._direct[key] = list(_includes_of(name))
        return self._direct[key]


def borrows_names(
    statements: Sequence[tree.Statement], includers: Iterable[Iterable[tree.Statement]]
) -> bool:
    """Whether each includer declares a name that these statements use and do not declare."""
    if any(isinstance(each, tree.Example) for each in statements):
        return False  # Examples run only in a file that loads alone.
    lacking = _words(statements) - _declared(statements)
    return all(lacking & _declared(includer) for includer in includers)


def _declared(statements: Iterable[tree.Statement]) -> set[str]:
    names = set()
    for each in statements:
        if isinstance(each, tree.Declaration):
            names |= {name.text for name in each.names}
        elif isinstance(each, tree.Let | tree.TypeAliasStatement | tree.Table):
            names.add(each.name.text)
    return names


def _words(statements: Iterable[tree.Statement]) -> set[str]:
    words, pending = set(), list[object](statements)
    while pending:
        if isinstance(part := pending.pop(), tree.Name):
            words.add(part.text)
        elif isinstance(part, tuple):
            pending += part
        elif dataclasses.is_dataclass(part):
            pending += (getattr(part, field.name) for field in dataclasses.fields(part))
    return words


def _includes_of(name: str) -> Iterator[str]:
    if not os.path.isfile(name):  # A pipe can be read only once.
        return
    with contextlib.suppress(ReqlangError), syntax_errors():
        source = read_source(name)
        for statement in parse(source).statements if "include" in source.text else ():
            if isinstance(statement, tree.Include):
                with contextlib.suppress(ReqlangError):
                    yield included_path(name, statement.path.text)
