"""What both writers start from: c(x, y) as titled formulas, and the words that explain them."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence

from reqlang.analysis.assertions import passes
from reqlang.analysis.representatives import is_open_set
from reqlang.analysis.space import Space
from reqlang.errors import UnsupportedError
from reqlang.language.program import Program, Rule, Variable
from reqlang.language.types import TEXT, Value, item_of
from reqlang.wording import counted, escaped
from reqlang_grammar import quote_name
from reqlang_solvers.formula import Formula


class Exported:
    """c(x, y) = 1 exactly where all the `requirements` hold."""

    def __init__(self, program: Program, max_length: int) -> None:
        self.space = Space([program], max_length=max_length)
        self.declared = program.inputs + program.outputs
        self.preamble = [
            f"c(x, y) of {program.source.name}, exported by reqlang.",
            *(f"The data set rule {quote_name(n)} is left out." for n in program.dataset_names),
            *(
                f"Limit: {name} has at most {counted(max_length, 'item')} here."
                for name in self.space.length_limits(self.declared)
            ),
            *(note for variable in self.declared for note in _notes(variable, self.space)),
        ]
        self.requirements = {"the declarations": self.space.fits(self.declared)}
        for rule in program.assumptions + program.rules:
            title = f"{rule.kind} {quote_name(rule.name)}"
            try:
                self.requirements[title] = self._formula(rule)
            except UnsupportedError as error:
                raise UnsupportedError(f"{escaped(title)} cannot be exported: {error}") from None

    def _formula(self, rule: Rule) -> Formula:
        node = rule.condition
        # A bound on a sequence's length is stated. Any other limit would change the rule's meaning.
        stated = self.space.length_limits(node.free)
        if not self.space.is_exact(node) and len(self.space.limits_of(node)) > len(stated):
            raise UnsupportedError("it splits text, or looks inside a set with no listed members")
        return self.space.formula(passes(rule))


def _notes(variable: Variable, space: Space) -> Iterator[str]:
    name = variable.name if variable.owner else quote_name(variable.name)
    item = item_of(variable.type)
    if variable.name in space.strings:
        members = " It has at most the members listed." * is_open_set(variable.type)
        yield f"Limit: text in {name} must also be in NFC, and ends at U+2FFFF here.{members}"
    elif item == TEXT or is_open_set(variable.type):
        yield (
            f"Limit: {name} takes only the values listed. "
            "Those that no rule mentions stand for any others."
        )
    if item.storage_note:
        yield item.storage_note.format(name=name)


def is_flag(values: Sequence[Value]) -> bool:
    return len(values) == 2 and values[0] is False and values[1] is True


def first_of_run(values: Sequence[Value]) -> int | None:
    """The first value, if they are consecutive integers. The last may be missing instead."""
    present = values[:-1] if values[-1] is None else values
    if not present or not all(type(value) is int for value in present):
        return None
    first: int = present[0]
    return first if all(value == first + at for at, value in enumerate(present)) else None


def code_table(values: Sequence[Value], first: int = 0) -> str:
    """The value for which each code stands."""
    return ", ".join(f"{code} = {_shown(value)}" for code, value in enumerate(values, first))


def _shown(value: Value) -> str:
    return "missing" if value is None else json.dumps(value, ensure_ascii=False, default=str)


def comments(mark: str, lines: Iterable[str]) -> list[str]:
    """Line breaks are escaped, so no name can end its comment."""
    return [f"{mark} {escaped(line)}" for line in lines]
