"""Says why a rule does not hold, with the values involved."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from reqlang.data.values import show
from reqlang.language.program import Rule, Variable
from reqlang.language.types import Value
from reqlang.wording import listed
from reqlang_grammar import printable, quote_name


def involved(rule: Rule, values: Mapping[Variable, Value]) -> dict[str, str]:
    """The inputs and then the outputs that a rule reads, each as a rule file would write it."""
    read = sorted(rule.condition.free, key=lambda variable: (variable.role, variable.name))
    return {variable.name: show(variable.type, values.get(variable)) for variable in read}


def why_not(rule: Rule, verdict: bool | None, values: Mapping[Variable, Value]) -> str:
    text = "is unknown" if verdict is None else "does not hold"
    shown = [f"{quote_name(name)} = {value}" for name, value in involved(rule, values).items()]
    if shown:
        text += f" for {listed(shown)}"
    return printable(f"{text}: {rule.message}" if rule.message else text)


class Explanation:
    """Text that is put together only if somebody reads it. It pickles as that text."""

    __slots__ = ("_arguments", "_write")

    def __init__(self, write: Callable[..., str], *arguments: object) -> None:
        self._write = write
        self._arguments = arguments

    def __str__(self) -> str:
        return self._write(*self._arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return str, (str(self),)
