"""Writing DIMACS CNF, with exactly one model for each pair that the rules accept."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from reqlang.analysis.formats.exported import Exported, code_table, comments, is_flag
from reqlang.errors import UnsupportedError
from reqlang.wording import escaped
from reqlang_solvers.formula import Choice, Formula, bottom_up
from reqlang_solvers.points import in_order, variables_in
from reqlang_solvers.sat import Encoder, can_encode
from reqlang_solvers.strings import Applied, Length, Position, String
from reqlang_solvers.terms import Number

_TRUE = 1  # The encoder's constant. It is left out, so every other variable moves down by one.


def dimacs_lines(exported: Exported) -> list[str]:
    _refuse_what_is_not_finite(exported)
    sections = {"unused parts are 0": exported.space.unused_are_zero(), **exported.requirements}
    made: list[list[int]] = []
    encoder = Encoder(exported.space.meanings, made.append)
    named = encoder.top - 1
    body: list[str] = []
    count = 0
    for title, formula in sections.items():
        encoder.require(formula)
        clauses = [_clause(literals) for literals in made if _TRUE not in literals]
        made.clear()
        count += len(clauses)
        if clauses:
            body += [*comments("c", [title]), *clauses]
    header = [*exported.preamble, *_legend(exported, encoder.digits)]
    if encoder.top - 1 > named:
        header.append(f"Variables from {named + 1} on are auxiliary, and determined by the others.")
    return [*comments("c", header), f"p cnf {encoder.top - 1} {count}", *body]


def _clause(literals: list[int]) -> str:
    shifted = (n - 1 if n > 0 else n + 1 for n in literals if n != -_TRUE)
    return " ".join(map(str, [*shifted, 0]))


def _legend(exported: Exported, digits: Mapping[Choice, list[int]]) -> Iterator[str]:
    meanings = exported.space.meanings
    if not all(map(is_flag, meanings.values())):
        yield "A value with a list of codes is its code in binary, lowest digit first."
    for choice, values in meanings.items():
        numbers = " ".join(str(digit - 1) for digit in digits[choice]) or "none"
        codes = "" if is_flag(values) else f"; {code_table(values)}"
        yield f"{numbers}: {exported.space.names[choice]}{codes}"


def _refuse_what_is_not_finite(exported: Exported) -> None:
    def refuse(what: str, cause: str) -> UnsupportedError:
        return UnsupportedError(escaped(f"DIMACS cannot hold {what}: {cause}; use `--to smtlib`"))

    names = exported.space.names
    sizes = {number: _size(number) for number in names if isinstance(number, Number)}
    # Small ranges are left unlisted beside a large one, so only the largest are to blame.
    most = max(sizes.values(), default=0)
    causes = {n: f"{names[n]} has too many values to list" for n in sizes if sizes[n] == most}
    causes |= {n: f"it looks inside text, in {names[n]}" for n in sizes if isinstance(n, String)}
    _, *rules = exported.requirements.items()
    # One rule that looks inside a text makes it a string for all, even those that only compare it.
    rules.sort(key=lambda rule: not _looks_inside_text(rule[1]))
    for title, formula in rules:
        for variable in in_order(variables_in(formula)) if causes else ():
            if isinstance(variable, Number) and variable in causes:
                raise refuse(title, causes[variable])
        if not causes and not can_encode(formula):
            raise refuse(title, "its arithmetic has too many cases for clauses")
    if causes:
        raise refuse("the declarations", next(iter(causes.values())))


def _looks_inside_text(formula: Formula) -> bool:
    return any(
        isinstance(node, Length | Position)
        or (isinstance(node, Applied) and node.function not in ("=", "ite"))
        for node in bottom_up(formula)
    )


def _size(number: Number) -> float:
    whole, low, high = number.extent
    return int(high - low) if whole and low is not None and high is not None else math.inf
