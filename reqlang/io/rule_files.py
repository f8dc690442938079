"""A rule file, those that it includes, and the files of their tables become a typed program."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from pathlib import Path

from reqlang.data.examples import read_examples
from reqlang.errors import DataError, RuleError
from reqlang.io.tables import fill_tables
from reqlang.io.urls import without_passwords
from reqlang.language.checker import check
from reqlang.language.error_log import rule_error
from reqlang.language.includes import Resolver, decode_source, parse_files
from reqlang.language.program import Program
from reqlang.wording import cause_of, given
from reqlang_grammar import MAX_BYTES, Diagnostic, Source, Sources, printable, tree


class UnreadableRules(DataError):
    """The rule file itself cannot be opened. The message names it."""


def read_source(path: str | os.PathLike[str]) -> Source:
    source = decode_source(read_bytes(path), os.fspath(path))
    if not source.text.strip():  # A failed copy must not become rules that pass everything.
        raise rule_error(Sources(source), [Diagnostic("this rule file is empty", tree.NOWHERE)])
    return source


def read_program(path: str | os.PathLike[str], tables: Mapping[str, object]) -> Program:
    return compile_file(read_source(path), tables)


def compile_file(
    source: Source, tables: Mapping[str, object], read: Callable[[str], Source] = read_source
) -> Program:
    """The source's name is its path. `read` gives an included file, named by the path it gets."""
    return _compile(source, tables, True, resolver(source, read))


def compile_program(
    source: Source, tables: Mapping[str, object], resolve: Resolver | None = None
) -> Program:
    """Compile rules that were given as text. No file that they name is read."""
    return _compile(source, tables, False, resolve)


def _compile(
    source: Source, tables: Mapping[str, object], from_files: bool, resolve: Resolver | None
) -> Program:
    program = check(source, lambda declared: fill_tables(declared, tables, from_files), resolve)
    read_examples(program, program.examples)
    return program


def resolver(root: Source, read: Callable[[str], Source] = read_source) -> Resolver:
    """Finds what one root includes, and reads each file once, however it is reached."""
    known: dict[object, Source] = {}

    def resolve(source: Source, written: str) -> Source:
        if not known:
            known[identity(root.name)] = root
        path = included_path(source.name, written)
        if (key := identity(path)) not in known:
            known[key] = read(path)
        return known[key]

    return resolve


def identity(path: str | os.PathLike[str]) -> object:
    """A key that is equal for all the paths of one file."""
    try:
        status = os.stat(path)
    except OSError:
        return os.path.realpath(path)
    except ValueError:  # No file has such a name.
        return path
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def included_path(including: str, written: str) -> str:
    """A path whose folder really holds the file, so that its own paths have one meaning."""
    path = os.path.join(os.path.dirname(including), written)
    short = os.path.normpath(path)
    try:
        real = os.path.realpath(path, strict=os.path.exists(path))
    except (OSError, ValueError) as error:
        raise DataError(f"{short} cannot be read: {cause_of(error)}") from None
    if not real.endswith(".req"):  # An error would quote a line of it.
        raise DataError(f"{short} is a link to a file that does not end in `.req`")
    if os.path.exists(real) and not os.path.isfile(real):  # Opening a pipe would wait.
        raise DataError(f"{short} is not a regular file")
    return short if not os.path.islink(short) and os.path.realpath(short) == real else real


def files_of(program: Program) -> list[Path]:
    """The rule files, and those that their tables name."""
    return [*(Path(source.name) for source in program.sources.files), *table_files(program)]


def table_files(program: Program) -> list[Path]:
    return [Path(table.home).parent / table.path for table in program.tables if table.path]


def statements_of(path: str | os.PathLike[str]) -> list[tree.Statement]:
    """The statements of a file and all that it includes, or none if they cannot be parsed."""
    try:
        source = read_source(path)
        return [statement for _, statement in parse_files(source, resolver(source)).statements]
    except RuleError:
        return []


def own_tables(path: Path, tables: Mapping[str, Path]) -> dict[str, Path]:
    """The tables that this rule file declares, out of those that were given for several."""
    statements = statements_of(path) if tables else ()
    declared = {each.name.text for each in statements if isinstance(each, tree.Table)}
    return {name: file for name, file in tables.items() if name in declared}


def read_bytes(path: str | os.PathLike[str]) -> bytes:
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
        shown = printable(without_passwords(name))  # It may be a misplaced URL of a database.
        raise UnreadableRules(f"{shown} cannot be read: {cause_of(error)}") from None
