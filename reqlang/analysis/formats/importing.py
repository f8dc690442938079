"""Another tool's file in, the text of a rule file out."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from pathlib import Path

from reqlang.analysis.formats.from_dimacs import read_dimacs
from reqlang.analysis.formats.from_pishield import read_pishield
from reqlang.analysis.formats.imported import (
    MAX_COLUMNS,
    ColumnLiteral,
    Inequality,
    LabelRules,
    LinearRules,
    Lines,
)
from reqlang.errors import DataError
from reqlang.wording import cause_of, counted, escaped, quoted
from reqlang_grammar import (
    MAX_BYTES,
    Source,
    SyntaxFault,
    compose,
    decode,
    format_source,
    printable,
    quote_name,
    tree,
    unparse,
)
from reqlang_grammar.page import WIDTH

READERS: dict[str, Callable[[Lines], LabelRules | LinearRules]] = {
    "dimacs": read_dimacs,
    "pishield": read_pishield,
}
# A comment, a header, or a clause whose header is missing. A Horn rule's tag may look like these.
_DIMACS_START = re.compile(r"c(?!\S*+\s++n?[0-9]++\s*+:-)|p\s(?!.*:-)|[-0-9\s]++$")
_SIZE_LIMIT = f"the limit of {MAX_BYTES // 2**20} MB for a rule file"
_OUTPUT = "y"
_MOST_FORMATTED = 500_000  # Characters. The formatter takes about ten seconds over so many.


def import_rules(path: Path, dialect: str | None = None, names: Path | None = None) -> str:
    """`dialect` is a key of `READERS`, or `None` to tell it from the file's first line."""
    lines = _lines(path)
    dialect = dialect or ("dimacs" if _DIMACS_START.match(next(iter(lines))) else "pishield")
    imported = READERS[dialect](lines)
    named = _default_names(imported) if names is None else _given_names(imported, _lines(names))
    body = (
        _label_text(imported, named)
        if isinstance(imported, LabelRules)
        else _linear_text(imported, named)
    )
    statements = _joined(chain([f"# Imported from {escaped(path.name)}.\n"], body), path)
    each = statements.rstrip().split("\n")
    if sum(len(line) for line in each if len(line) > WIDTH) > _MOST_FORMATTED:
        return statements
    return _joined((_formatted(line, path) for line in each), path)


def _lines(path: Path) -> Lines:
    shown = escaped(str(path))
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, ValueError) as error:
        raise DataError(f"{shown} cannot be read: {cause_of(error)}") from None
    if len(data) > MAX_BYTES:
        raise DataError(f"{shown} is larger than {_SIZE_LIMIT}")
    try:
        source = decode(data, str(path))
    except SyntaxFault as fault:
        line, _ = fault.source.position(fault.diagnostic.span.start)
        cause = f"{fault.diagnostic.message}; {fault.diagnostic.help}"
        raise Lines(fault.source).error(cause, line) from None
    text = source.text.removesuffix("\x1a")  # DOS's end-of-file mark.
    if not text.strip():
        raise DataError(f"{shown} is empty")
    return Lines(Source(source.name, text))


def _columns(imported: LabelRules | LinearRules) -> Iterable[int]:
    return range(imported.size) if isinstance(imported, LabelRules) else sorted(imported.columns)


def _default_names(imported: LabelRules | LinearRules) -> dict[int, str]:
    return {column: f"y_{column}" for column in _columns(imported)}


def _given_names(imported: LabelRules | LinearRules, lines: Lines) -> dict[int, str]:
    found: dict[str, int] = {}
    for name in map(compose, lines):
        if lines.number != len(found) + 1:  # Skipping it would shift every later name.
            raise lines.error("this line is blank; each line names one variable", len(found) + 1)
        if name in found:
            raise lines.error(f"{quoted(name)} is on line {found[name]} too")
        if len(found) == MAX_COLUMNS:
            raise lines.error(f"this is past the limit of {MAX_COLUMNS:,} variables")
        if isinstance(imported, LinearRules) and printable(name) != name:
            raise lines.unexpected("an output's name without control characters", name)
        found[name] = lines.number
    needed = max(_columns(imported), default=-1) + 1
    exact = isinstance(imported, LabelRules) and imported.size_is_stated
    if len(found) < needed or (exact and len(found) > needed):
        raise DataError(
            f"{escaped(lines.source.name)} has {counted(len(found), 'name')}, one to a line, "
            f"but the rules have {counted(needed, 'variable')}"
        )
    return dict(enumerate(found))


def _joined(pieces: Iterable[str], path: Path) -> str:
    text = bytearray()
    for piece in pieces:
        text += piece.encode()
        if len(text) > MAX_BYTES:
            raise DataError(f"the rules of {escaped(str(path))} come to more than {_SIZE_LIMIT}")
    return text.decode()


def _formatted(statement: str, path: Path) -> str:
    """One that fits a line is in the standard layout already, and the formatter is slow."""
    if len(statement) <= WIDTH:
        return f"{statement}\n"
    try:
        return format_source(Source(str(path), statement))
    except SyntaxFault as fault:
        raise DataError(f"{escaped(str(path))}: {fault.diagnostic.message}") from None


def _label_text(imported: LabelRules, names: Mapping[int, str]) -> Iterator[str]:
    """The pieces of a text that has each statement on one line."""
    members = {column: _member(name) for column, name in names.items()}

    def tests(literals: tuple[ColumnLiteral, ...], connective: str) -> Iterator[str]:
        for place, literal in enumerate(literals):
            test = f"{members[literal.column]} {'in' if literal.holds else 'not in'} {_OUTPUT}"
            yield f" {connective} {test}" if place else test

    if members:
        yield f"output {_OUTPUT}: set of {{{', '.join(members.values())}}}\n\n"
    for name, clause in imported.rules.items():
        yield f"rule {name}: "
        if clause.premises:
            yield from tests(clause.premises, "and")
            yield " implies "
        yield from tests(clause.conclusions, "or") if clause.conclusions else ["false"]
        yield "\n"


def _linear_text(imported: LinearRules, names: Mapping[int, str]) -> Iterator[str]:
    outputs = {column: quote_name(name) for column, name in names.items()}
    if outputs:
        yield f"output {', '.join(outputs.values())}: real\n\n"
    for name, choices in imported.rules.items():
        for place, choice in enumerate(choices):
            yield " or " if place else f"rule {name}: "
            yield from _inequality(choice, outputs)
        yield "\n"


def _inequality(inequality: Inequality, outputs: Mapping[int, str]) -> Iterator[str]:
    for place, term in enumerate(inequality.terms):
        plus, minus = (" + ", " - ") if place else ("", "-")
        factor = f"{term.factor} * " if term.factor else ""
        yield f"{minus if term.negative else plus}{factor}{outputs[term.column]}"
    yield f" {inequality.relation} {inequality.bound}"


def _member(name: str) -> str:
    bare = name != _OUTPUT and quote_name(name) == name
    return name if bare else unparse(tree.String(name))
