"""Reading DIMACS CNF."""

from __future__ import annotations

import re
from collections.abc import Iterator

from reqlang.analysis.formats.imported import (
    MAX_COLUMNS,
    ColumnLiteral,
    Implication,
    LabelRules,
    Lines,
    clause_of,
    whole,
)
from reqlang.errors import DataError
from reqlang.wording import counted, escaped

_HEADER = re.compile(r"p\s+cnf\s+([0-9]+)\s+([0-9]+)")
_LITERAL = re.compile(r"(?:(-)(?!0+$)|\+)?([0-9]+)")


def read_dimacs(lines: Lines) -> LabelRules:
    content = (line for line in lines if not line.startswith("c"))
    size, promised = _header(next(content, None), lines)
    header_line = lines.number
    rules: dict[str, Implication] = {}
    for clause in _clauses(content, size, lines):
        if len(rules) == promised:
            raise lines.error(f"the header promises only {counted(promised, 'clause')}")
        rules[f"clause_{len(rules) + 1}"] = clause
    if len(rules) < promised:
        raise lines.error(
            f"the header promises {counted(promised, 'clause')}, but the file has {len(rules):,}",
            header_line,
        )
    return LabelRules(size, rules, size_is_stated=True)


def _header(line: str | None, lines: Lines) -> tuple[int, int]:
    if line is None:
        raise DataError(f"{escaped(lines.source.name)} has no `p cnf VARIABLES CLAUSES` line")
    header = _HEADER.fullmatch(line)
    if not header:
        raise lines.unexpected("the header `p cnf VARIABLES CLAUSES`", line)
    size, promised = map(whole, header.groups())
    if size > MAX_COLUMNS:
        raise lines.error(f"this is past the limit of {MAX_COLUMNS:,} variables")
    lines.allow_rules(promised)
    return size, promised


def _clauses(content: Iterator[str], size: int, lines: Lines) -> Iterator[Implication]:
    literals: list[ColumnLiteral] = []
    last_line = 0
    for line in content:
        if line == "%":
            _expect_the_end(content, lines)
            break
        last_line = lines.number
        for word in line.split():
            literal = _LITERAL.fullmatch(word)
            if not literal:
                raise lines.unexpected("a literal such as `3` or `-3`, or the closing `0`", word)
            number = whole(literal[2])
            if number > size:
                raise lines.unexpected(f"one of the header's {counted(size, 'variable')}", word)
            if number:
                literals.append(ColumnLiteral(lines.column(literal[2], first=1), not literal[1]))
            else:
                yield clause_of(literals)
                literals = []
    if literals:
        raise lines.error("the last clause has no closing `0`; is the file cut short?", last_line)


def _expect_the_end(content: Iterator[str], lines: Lines) -> None:
    """SATLIB's files end with a `%` and then a `0`, which is no empty clause."""
    for line in content:
        if line != "0":
            raise lines.unexpected("nothing after the closing `%`", line)
