"""Mistakes in a rule file, and how a terminal shows them."""

from __future__ import annotations

import unicodedata
from dataclasses import dataclass

from reqlang_grammar.source import Place, Source
from reqlang_grammar.tree import Span

_WINDOW = 160  # The most characters of a line that are shown.
_LEAD_IN = 60
_SHORT_ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t"}
_JOINERS = "\u200c\u200d"  # Invisible, but part of ordinary spelling in Persian and Indic scripts.


@dataclass(frozen=True)
class Diagnostic:
    message: str
    span: Span
    help: str | None = None


@dataclass(frozen=True)
class PlacedDiagnostic:
    """A diagnostic that can be read without the sources."""

    message: str
    place: Place
    help: str | None = None


class SyntaxFault(Exception):
    """The first mistake in a source. `str()` shows it with its line and carets."""

    def __init__(self, source: Source, diagnostic: Diagnostic) -> None:
        super().__init__(source, diagnostic)
        self.source = source
        self.diagnostic = diagnostic

    def __str__(self) -> str:
        return render(self.source, self.diagnostic)


class Mistake(Exception):
    """Raised by the steps of parsing that do not know the source. It never leaves the package."""

    def __init__(self, message: str, span: Span, help: str | None = None) -> None:
        super().__init__(message)
        self.diagnostic = Diagnostic(message, span, help)


def printable(text: str) -> str:
    """Escape whatever a terminal would act on or hide, such as control and direction characters."""
    return text if text.isprintable() else "".join(map(_visible, text))


def shorten(text: str, width: int = 40) -> str:
    """The text, cut to a length that suits a message."""
    return text if len(text) <= width else text[: width - 1] + "…"


def as_code(text: str) -> str:
    """A piece of a rule file as a message shows it: short, printable and in backticks."""
    return f"`{printable(shorten(text))}`"


def render(source: Source, diagnostic: Diagnostic) -> str:
    """The place and the cause, the source line with carets under the span, and any help."""
    start = min(diagnostic.span.start, len(source.text))
    line, column = source.position(start)
    lines = [
        printable(f"{source.name}:{line}:{column}: error: {diagnostic.message}"),
        *_excerpt(source, start, diagnostic.span.end),
    ]
    if diagnostic.help:
        lines.append(printable(f"help: {diagnostic.help}"))
    return "\n".join(lines)


def _visible(character: str) -> str:
    if character.isprintable() or character in _JOINERS or unicodedata.category(character) == "Zs":
        return character
    code = ord(character)
    return _SHORT_ESCAPES.get(character) or (f"\\u{code:04x}" if code < 2**16 else f"\\U{code:08x}")


def _excerpt(source: Source, start: int, end: int) -> list[str]:
    line = source.line_span(start)
    if line.start == line.end:
        return []
    left = max(line.start, min(start - _LEAD_IN, line.end - _WINDOW))
    right = min(line.end, left + _WINDOW)
    end = max(start, min(end, right))
    before, marked, after = (
        printable(source.text[low:high].replace("\t", "    "))
        for low, high in ((left, start), (start, end), (end, right))
    )
    if left > line.start:
        before = "..." + before
    if right < line.end:
        after += "..."
    return [before + marked + after, " " * _width(before) + "^" * max(1, _width(marked))]


def _width(text: str) -> int:
    """How many cells of a terminal the text fills."""
    return sum(
        2 if unicodedata.east_asian_width(character) in ("W", "F") else 1
        for character in text
        if unicodedata.category(character) not in ("Mn", "Me", "Cf")
    )
