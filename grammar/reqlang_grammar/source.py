"""A rule file's text, and places in it."""

from __future__ import annotations

from dataclasses import dataclass

from reqlang_grammar.tree import Span


@dataclass(frozen=True)
class Source:
    name: str
    text: str

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, both counted from 1."""
        return self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)


@dataclass(frozen=True)
class Diagnostic:
    message: str
    span: Span
    help: str | None = None
