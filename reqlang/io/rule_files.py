"""A rule file's text, and the files of its tables, become a typed program."""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

from reqlang.errors import DataError, RuleError
from reqlang.io import cause_of
from reqlang.io.tables import fill_tables
from reqlang.io.urls import without_passwords
from reqlang.language.checker import check, decode_source
from reqlang.language.program import Program
from reqlang.wording import given
from reqlang_grammar import MAX_BYTES, Source, SyntaxFault, parse, printable, tree


class UnreadableRules(DataError):
    """The rule file itself cannot be opened. The message names it."""


def read_program(path: str | os.PathLike[str], tables: Mapping[str, object]) -> Program:
    source = decode_source(read_bytes(path), os.fspath(path))
    if not source.text.strip():  # A failed copy must not become rules that pass everything.
        raise RuleError(f"{printable(source.name)}:1:1: error: this rule file is empty")
    return compile_program(source, tables, Path(path).parent)


def compile_program(source: Source, tables: Mapping[str, object], folder: Path | None) -> Program:
    """With no `folder`, no table's `from` is read."""
    return check(source, lambda declared: fill_tables(declared, tables, folder))


def table_names(path: str | os.PathLike[str]) -> set[str]:
    """The tables that a rule file declares, or none if its syntax is wrong."""
    try:
        file = parse(decode_source(read_bytes(path), os.fspath(path)))
    except SyntaxFault:
        return set()
    return {each.name.text for each in file.statements if isinstance(each, tree.Table)}


def own_tables(path: Path, tables: Mapping[str, Path]) -> dict[str, Path]:
    """Of tables that are given for several rule files, those that this one declares."""
    declared = table_names(path) if tables else ()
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
