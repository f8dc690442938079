"""A rule file in the standard layout.

The printer says where spaces and line breaks go. The tokens themselves are copied from the source,
so literals, parentheses and comments stay as they were written.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import groupby

from reqlang_grammar import tree
from reqlang_grammar.diagnostics import Diagnostic, SyntaxFault
from reqlang_grammar.lexer import BRACKETS, comments, scan
from reqlang_grammar.page import Break, Page
from reqlang_grammar.parser import parse
from reqlang_grammar.printing import (
    BEFORE_SIGN,
    SPACE,
    CommaList,
    Gap,
    Group,
    Operand,
    Part,
    layout,
)
from reqlang_grammar.source import Source


def format_source(source: Source) -> str:
    r"""Lay a rule file out in the standard way.

    Parameters
    ----------
    source : Source
        Whole statements. Only their syntax has to be right.

    Returns
    -------
    str
        Text that has been checked to have the same tree and the same comments.

    Raises
    ------
    SyntaxFault
        If the syntax is wrong, or the result fails that check.

    Examples
    --------
    >>> format_source(Source("cap.req", "rule cap:price<=1_000 # euros"))
    'rule cap: price <= 1_000  # euros\n'
    """
    file = parse(source)
    result = Source(source.name, _Formatter(source).file(file))
    try:
        if parse(result) == file and list(_comments(result)) == list(_comments(source)):
            return result.text
        cause = "its meaning or its comments would change, a fault in reqlang worth reporting"
    except SyntaxFault as fault:  # It may have grown past a limit.
        cause = f"once formatted, {fault.diagnostic.message}"
    raise SyntaxFault(source, Diagnostic(f"this file cannot be formatted: {cause}", tree.NOWHERE))


def _comments(source: Source) -> Iterator[str]:
    return (source.text[start:end].strip() for start, end in comments(source.text))


class _Formatter:
    """Walks the tree's layout and the source's tokens in step, and writes them to a `Page`."""

    def __init__(self, source: Source) -> None:
        self._source, self._page = source, Page()
        self._tokens = tokens = list(scan(source.text))
        self._at = 0
        ends = [0, *(token.span.end for token in tokens[:-1])]
        starts = [*(token.span.start for token in tokens[:-1]), len(source.text)]
        # What stands before each token and is not yet on the page.
        self._gaps = [[(end, start)] for end, start in zip(ends, starts, strict=True)]
        self._trailing_commas: set[int] = set()  # Brackets whose last item has a comma.
        opened = []
        for at, token in enumerate(tokens):
            if token.text == ",":
                self._gaps[at + 1][:0], self._gaps[at] = self._gaps[at], []
            elif token.text in BRACKETS:
                opened.append(at)
            elif token.text in BRACKETS.values():
                opener = opened.pop()
                if tokens[at - 1].text == ",":
                    self._trailing_commas.add(opener)

    def file(self, file: tree.File) -> str:
        for statement in file.statements:
            self._break(Break(), blank_lines=True)
            self._page.open(0)
            self._part(statement)
            self._page.close()
        self._break(Break(), blank_lines=True)
        text = self._page.text().strip("\n")
        return text and text + "\n"

    def _part(self, part: Part) -> None:
        match part:
            case str():
                if part:
                    self._copy()
            case Gap():
                self._gap(part)
            case list():
                for each in part:
                    self._part(each)
            case tree.Located():
                self._node(part)
            case Operand(node):
                self._node(node, part)
            case Group(parts, indent):
                self._page.open(indent)
                self._part(parts)
                self._page.close()
            case CommaList():
                self._items(part)

    def _node(self, node: tree.Located, operand: Operand | None = None) -> None:
        parentheses = 0
        while self._next() == "(" and self._tokens[self._at].span.start < node.span.start:
            parentheses += 1
            self._open()
        if isinstance(node, tree.Number) and self._next() == "-":
            self._copy()
        parts = layout(node)
        if operand and not parentheses and isinstance(parts, Group):
            parts = parts.parts if operand.continues else Group(parts.parts, 1)
        self._part(parts)
        for _ in range(parentheses):
            self._close()

    def _items(self, part: CommaList) -> None:
        if not part.items:
            self._part([*part.brackets])
            return
        trailing_comma = bool(part.brackets) and self._at in self._trailing_commas
        filled = part.filled and not trailing_comma
        if part.brackets:
            self._open(trailing_comma)
        else:
            self._page.open(1)
        self._part(part.items[0])
        for item in part.items[1:]:
            self._copy()
            if filled:
                self._page.open(None)
            self._break(Break(" "), blank_lines=True)
            self._part(item)
            if filled:
                self._page.close()
        if part.brackets:
            self._at += trailing_comma
            self._close("" if filled else ",")
        else:
            self._page.close()

    def _open(self, broken: bool = False) -> None:
        self._copy()
        self._page.open(1, broken)
        self._break(Break())

    def _close(self, comma: str = "") -> None:
        self._break(Break(ending=comma, closing=True))
        self._copy()
        self._page.close()

    def _next(self) -> str:
        return self._tokens[self._at].text

    def _copy(self) -> None:
        """Put the next token on the page. A comment before it ends the line wherever it stands."""
        text, before = self._next(), self._tokens[self._at - 1]
        if any("#" in self._source.text[start:end] for start, end in self._gaps[self._at]):
            self._break(Break(hanging=True))
        elif before.type == "NUMBER" and (text == "." or (text, before.text[-1]) == ("..", ".")):
            self._page.write(" ")  # The dots would run together.
        self._page.write(text)
        self._at += 1

    def _gap(self, gap: Gap) -> None:
        if gap is SPACE:
            if self._next() == "(" and self._tokens[self._at + 1].text == ")":  # `let a() = 1`
                self._part(["(", ")"])
            self._page.write(" ")
            return
        if gap is BEFORE_SIGN:  # The sign starts a line, so comments after it move before it.
            self._gaps[self._at] += self._gaps[self._at + 1]
            self._gaps[self._at + 1] = []
        self._break(Break(" "))

    def _break(self, place: Break, blank_lines: bool = False) -> None:
        """Allow a break before the next token, and give it the comments that stand there."""
        text, lines = self._source.text, list[str]()
        same_line = self._at > 0
        for start, end in self._gaps[self._at]:
            first, *rest = text[start:end].split("\n")
            if comment := first.strip():
                if not same_line:
                    lines.append(comment)
                else:
                    place.comment, spaces = comment, first.index("#")
                    if spaces > 2:  # The writer has lined it up with others.
                        place.column = self._source.position(start + spaces)[1] - 1
            lines += map(str.strip, rest)
            if rest and not lines[-1]:  # That is the token's own line.
                lines.pop()
            same_line = same_line and not rest
        self._gaps[self._at] = []
        if lines:
            lines = [each for line, run in groupby(lines) for each in (run if line else [""])]
            kept = "\n".join(lines).strip("\n")
            place.lines = lines if blank_lines else kept.split("\n") if kept else ()
        self._page.allow(place)
