"""A case that a solver found, and the command that shows it."""

from __future__ import annotations

import datetime
import json
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from reqlang.language.program import Program, Variable
    from reqlang.language.types import Value
    from reqlang_solvers.terms import Point


@dataclass(frozen=True)
class Witness:
    """`x` and `y` give `None` for a value that the program's declaration does not admit."""

    values: dict[str, Any]  # By name, as users write them.
    point: Point
    internal: Mapping[Variable, Value]

    def x(self, program: Program) -> list[Value]:
        return [self.internal[variable] for variable in program.inputs]

    def y(self, program: Program) -> tuple[Value, ...]:
        return tuple([self.internal[variable] for variable in program.outputs])


def as_json(value: Any) -> Any:
    """A witness's values, or one of them, in JSON's types."""
    if isinstance(value, Mapping):
        return {name: as_json(each) for name, each in value.items()}
    if isinstance(value, frozenset | list):
        return [*map(as_json, sorted(value) if isinstance(value, frozenset) else value)]
    return value.isoformat() if isinstance(value, datetime.date) else value


def check_command(
    rules_path: str | os.PathLike[str], values: Mapping[str, object], flags: Sequence[str] = ()
) -> str:
    """The shell line that asks about these values. `flags` are further words, such as `--table`."""
    empty = [word for name, value in values.items() if value == "" for word in ("--empty", name)]
    pairs = [f"{name}={_cell(value)}" for name, value in values.items() if value != ""]
    words = [os.fspath(rules_path), *pairs]
    if any(word.startswith("-") for word in words):
        words = [*flags, *empty, "--", *words]
    else:
        words += [*empty, *flags]
    return " ".join(["reqlang check", *map(_shell_word, words)])


def _cell(value: object) -> str:
    plain = as_json(value)
    if plain is None or isinstance(plain, str):
        return plain or ""
    return json.dumps(plain, ensure_ascii=False, separators=(",", ":")).removesuffix(".0")


def _shell_word(word: str) -> str:
    if word.isprintable():
        return shlex.quote(word)
    data = word.encode(errors="surrogateescape")
    spelt = (chr(b) if 32 <= b < 127 and b not in b"'\\" else f"\\x{b:02x}" for b in data)
    return f"$'{''.join(spelt)}'"
