"""Imported rules as the text of a rule file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from reqlang.analysis.formats.imported import Inequality, LabelRules, LinearRules, Literal
from reqlang_grammar import quote_name, tree, unparse

_OUTPUT = "y"
_WIDTH = 100
_INDENT = "    "


def label_lines(imported: LabelRules, names: Mapping[int, str]) -> Iterator[str]:
    members = {column: _member(name) for column, name in names.items()}

    def chain(literals: tuple[Literal, ...], connective: str) -> Iterator[str]:
        for place, literal in enumerate(literals):
            test = f"{members[literal.column]} {'in' if literal.holds else 'not in'} {_OUTPUT}"
            yield f"{connective} {test}" if place else test

    if members:
        yield from _wrapped(_listing(f"output {_OUTPUT}: set of {{", members.values(), "}"))
        yield ""
    for name, clause in imported.rules.items():
        first, *others = [*chain(clause.conclusions, "or")] or ["false"]
        if clause.premises:
            first = f"implies {first}"
        yield from _wrapped([f"rule {name}:", *chain(clause.premises, "and"), first, *others])


def linear_lines(imported: LinearRules, names: Mapping[int, str]) -> Iterator[str]:
    outputs = {column: quote_name(name) for column, name in names.items()}
    if outputs:
        yield from _wrapped(_listing("output ", outputs.values(), ": real"))
        yield ""
    for name, choices in imported.rules.items():
        pieces = [f"rule {name}:"]
        for place, choice in enumerate(choices):
            first, *others = _inequality(choice, outputs)
            pieces += [f"or {first}" if place else first, *others]
        yield from _wrapped(pieces)


def _inequality(inequality: Inequality, outputs: Mapping[int, str]) -> Iterator[str]:
    for place, term in enumerate(inequality.terms):
        plus, minus = ("+ ", "- ") if place else ("", "-")
        factor = f"{term.factor} * " if term.factor else ""
        yield f"{minus if term.negative else plus}{factor}{outputs[term.column]}"
    yield f"{inequality.relation} {inequality.bound}"


def _member(name: str) -> str:
    bare = name != _OUTPUT and quote_name(name) == name
    return name if bare else unparse(tree.String(name))


def _listing(opening: str, items: Iterable[str], closing: str) -> list[str]:
    pieces = [f"{item}," for item in items]
    pieces[0] = opening + pieces[0]
    pieces[-1] = pieces[-1].removesuffix(",") + closing
    return pieces


def _wrapped(pieces: list[str]) -> Iterator[str]:
    """Lines break only between pieces, since a space within one may be part of a name."""
    line = pieces[0]
    for piece in pieces[1:]:
        if len(line) + len(piece) < _WIDTH:
            line += f" {piece}"
        else:
            yield line
            line = _INDENT + piece
    yield line
