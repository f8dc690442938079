"""`reqlang check`: explain one case, or list the feasible outputs of an input."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import click

from reqlang.cli.options import with_rules
from reqlang.cli.terminal import conclude
from reqlang.core import arguments, listing
from reqlang.data.nested import answer_in
from reqlang.data.values import BadValue, composed, public, reader, show
from reqlang.errors import DataError, Rejected, UnsupportedError
from reqlang.io.cell_text import parse_cell
from reqlang.language.shapes import declared_fields
from reqlang.language.types import Field, SetType, Type, Value, has_any_length
from reqlang.verifier import Verifier
from reqlang.wording import counted, named, quoted, suggestion
from reqlang_grammar import quote_name

_MAX_LISTED = 100


@click.command()
@with_rules
@click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
@click.option(
    "--length", type=click.IntRange(0), metavar="N", help="List the sequences of this length."
)
@click.option("--empty", multiple=True, metavar="NAME", help='Give NAME the empty text, "".')
def check(
    rules: Verifier,
    _sources: list[Path],
    pairs: tuple[str, ...],
    length: int | None,
    empty: tuple[str, ...],
    as_json: bool,
) -> None:
    """Explain whether one case meets the rules.

    With no output given, lists the feasible ones. Exits 1 if the case does not pass, or no output
    is feasible.
    """
    conclude(_ask(rules, pairs, length, empty), as_json=as_json)


@dataclass(frozen=True)
class Reply:
    ok: bool
    text: str
    facts: Mapping[str, object]

    def to_dict(self) -> dict[str, object]:
        return {"ok": self.ok, **self.facts}

    def __str__(self) -> str:
        return self.text


def _ask(
    rules: Verifier, words: Sequence[str], length: int | None, empty: Sequence[str] = ()
) -> Reply:
    """`empty` are the names whose value is the empty text, since `name=` is missing."""
    inputs, outputs = map(declared_fields, (rules.program.inputs, rules.program.outputs))
    values = _parse([*words, *(f"{name}=" for name in empty)], inputs + outputs)
    blank = set(map(composed, empty))
    values |= {name: "" for name in values if composed(name) in blank}
    unparsed = {name: str(value) for name, value in values.items() if isinstance(value, BadValue)}
    if not outputs or any(output.name in values for output in outputs):
        if length is not None:
            raise DataError("--length is for listing feasible sequences: give it without an output")
        check = rules.check(values, answer_in(values, rules.program.outputs))
        check.invalid.update(unparsed)
        facts = {"violated": check.violated, "unknown": check.unknown, "invalid": check.invalid}
        return Reply(bool(check), str(check), facts | {"warnings": check.warnings})
    try:
        feasible = _first_feasible(rules, values, length)
    except Rejected as rejection:
        result = rejection.result
        if result is None or result.reason == "undecided":
            raise
        result.invalid.update(unparsed)
        return Reply(False, str(result), _facts([], True, result.conflict, result.invalid))
    except (DataError, UnsupportedError) as error:
        wanted = " ".join(f"{quote_name(output.name)}=VALUE" for output in outputs)
        raise UnsupportedError(
            f"the feasible outputs cannot be listed ({error})\nhelp: check one, with {wanted}"
        ) from None
    return _listing(feasible, outputs)


def _first_feasible(rules: Verifier, x: Mapping[str, object], length: int | None) -> list[Any]:
    for output in declared_fields(rules.program.outputs):
        if length is None and has_any_length(output.type):
            raise DataError(f"{named(output.name)} may have any length: choose one with --length")
    # Like the check of a pair, this is about c(x, y) alone, whatever the data set rules.
    problem, length = rules.problem, arguments.optional_count("length", length)
    try:
        feasible = listing.feasible(problem, x, length, _MAX_LISTED + 1)
    except UnsupportedError:
        with suppress(UnsupportedError):  # Reals cannot be listed, but there may be none.
            listing.minimum(problem, x, length)
        raise
    return feasible or [listing.minimum(problem, x, length)]  # With none, that raises the reason.


def _parse(words: Sequence[str], variables: Sequence[Field]) -> dict[str, object]:
    """Each value as it would be read from a cell of a CSV file."""
    declared = {composed(variable.name): variable for variable in variables}
    values: dict[str, object] = {}
    for word in words:
        signs = [at for at, character in enumerate(word) if character == "="]
        if not signs:
            raise DataError(f"expected NAME=VALUE, got {quoted(word)}")
        # A name may hold `=` too, so the longest declared one wins.
        sign = max((at for at in signs if composed(word[:at]) in declared), default=None)
        if sign is None:
            raise _undeclared(word[: signs[0]], [variable.name for variable in variables])
        variable, text = declared[composed(word[:sign])], word[sign + 1 :]
        if variable.name in values:
            raise DataError(f"{named(variable.name)} is given twice")
        values[variable.name] = parse_cell(text, variable.type) if text else None
    return values


def _undeclared(name: str, names: Sequence[str]) -> DataError:
    hint = suggestion(name, names, "the rules declare")
    return DataError(f"{named(name)} is not an input or an output; {hint}")


def _listing(feasible: Sequence[Any], outputs: Sequence[Field]) -> Reply:
    complete = len(feasible) <= _MAX_LISTED
    several = len(outputs) > 1
    count = counted(min(len(feasible), _MAX_LISTED), "feasible output")
    lines = [f"{count}:" if complete else f"The first {count}:"]
    plain = []
    for y in feasible[:_MAX_LISTED]:
        parts = {each: reader(each.type)(y[each.name] if several else y) for each in outputs}
        shown = (f"{quote_name(each.name)} = {show(each.type, v)}" for each, v in parts.items())
        lines.append(f"  {', '.join(shown)}")
        by_name = {each.name: _as_json(each.type, value) for each, value in parts.items()}
        plain.append(by_name if several else by_name[outputs[0].name])
    return Reply(True, "\n".join(lines), _facts(plain, complete, (), {}))


def _as_json(kind: Type, value: Value) -> object:
    if isinstance(kind, SetType):
        return [public(kind.item, member) for member in sorted(value)]
    return public(kind, value)


def _facts(
    feasible: Sequence[object], complete: bool, conflict: Sequence[str], invalid: Mapping[str, str]
) -> dict[str, object]:
    return {"feasible": feasible, "complete": complete, "conflict": conflict, "invalid": invalid}
