"""The exceptions for text that cannot be parsed."""

from __future__ import annotations

from reqlang_grammar.rendering import render
from reqlang_grammar.source import Diagnostic, Source
from reqlang_grammar.tree import Span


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
