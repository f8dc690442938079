"""Collects a file's errors, so that they are reported together."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn, TypeVar

from reqlang.errors import RuleError
from reqlang_grammar import (
    Diagnostic,
    PlacedDiagnostic,
    Sources,
    Span,
    SyntaxFault,
    as_code,
    render,
    tree,
)
from reqlang_grammar.suggestions import LETTERS_COMPARED, did_you_mean

T = TypeVar("T")
R = TypeVar("R")

_MAX_SHOWN = 100
_MAX_LETTERS_COMPARED = 20_000_000


class Refused(Exception):
    """Abandons something whose error is already recorded, so that no further errors follow."""


class ErrorLog:
    """The errors found so far. Only the first at each place is kept."""

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.found: dict[Span, Diagnostic] = {}
        self._letters_compared = 0

    def report(self, message: str, span: Span, help: str | None = None) -> None:
        """Record an error, and go on."""
        self.found.setdefault(span, Diagnostic(message, span, help))
        if len(self.found) > _MAX_SHOWN:
            self.raise_if_any()

    def refuse(self, message: str, span: Span, help: str | None = None) -> NoReturn:
        """Record an error, and give up on the expression or statement that holds it."""
        self.report(message, span, help)
        raise Refused

    def stop(self, message: str, span: Span, help: str | None = None) -> NoReturn:
        """Record an error after which checking cannot go on, and raise all that were found."""
        self.report(message, span, help)
        raise rule_error(self.sources, list(self.found.values()))

    def raise_if_any(self) -> None:
        if self.found:
            raise rule_error(self.sources, list(self.found.values()))

    def declare(self, name: tree.Name, taken: dict[str, tree.Name]) -> bool:
        """Add a name to those taken. If it is there already, report that and return false."""
        first = taken.setdefault(name.text, name)
        if first is not name:
            help = f"the first is on {self.where(first.span, name.span)}"
            self.report(f"{as_code(name.text)} is declared twice", name.span, help)
        return first is name

    def quote(self, span: Span) -> str:
        """The text at a span, as a message shows it."""
        return as_code(" ".join(self.sources.text(span).split()).strip("`"))

    def where(self, span: Span, seen_from: Span) -> str:
        """The line of a span, and its file if `seen_from` is in another."""
        place = self.sources.place(span)
        same = place.file == self.sources.place(seen_from).file
        return f"line {place.line}" if same else f"line {place.line} of {place.file}"

    def did_you_mean(self, word: str, choices: Iterable[str]) -> str | None:
        """In a file with very many names and errors, only the first errors get a suggestion."""
        affordable, letters = [], min(len(word), LETTERS_COMPARED)
        for choice in choices:
            if self._letters_compared > _MAX_LETTERS_COMPARED:
                return None
            affordable.append(choice)
            self._letters_compared += letters * min(len(choice), LETTERS_COMPARED)
        return did_you_mean(word, affordable, most=None)


def rule_error(sources: Sources, diagnostics: Sequence[Diagnostic]) -> RuleError:
    ordered = sorted(diagnostics, key=lambda diagnostic: diagnostic.span)
    texts = []
    for diagnostic in ordered[:_MAX_SHOWN]:
        source, span = sources.local(diagnostic.span)
        texts.append(render(source, Diagnostic(diagnostic.message, span, diagnostic.help)))
    if len(ordered) > _MAX_SHOWN:
        texts.append(f"There are more errors than these {_MAX_SHOWN}.")
    placed = tuple(PlacedDiagnostic(d.message, sources.place(d.span), d.help) for d in ordered)
    return RuleError("\n\n".join(texts), placed[0].place.line, placed[0].place.column, placed)


@contextmanager
def syntax_errors() -> Iterator[None]:
    """Raise the grammar's fault as a `RuleError`."""
    try:
        yield
    except SyntaxFault as fault:
        raise rule_error(Sources(fault.source), [fault.diagnostic]) from None


def check_each(check: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Check every item, also after one is refused."""
    results = []
    refused = False
    for item in items:
        try:
            results.append(check(item))
        except Refused:
            refused = True
    if refused:
        raise Refused
    return results
