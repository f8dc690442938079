"""What is known at the moment when the grammar cannot take a token."""

from __future__ import annotations

from dataclasses import dataclass

from reqlang_grammar.diagnostics import shorten
from reqlang_grammar.lexer import BRACKETS, END, Token
from reqlang_grammar.source import Source
from reqlang_grammar.tree import Span

_NOTHING = Token("", "", Span(0, 0))
_DESCRIPTIONS = {"NAME": "a name", "NUMBER": "a number", "STRING": "text in quotes"}
_WORTH_NAMING = ("then", "in", "of", "missing", ":", "=", "..", "{", ",", ")", "]", "}")


@dataclass(frozen=True)
class ErrorContext:
    """The unexpected `token`, and what surrounds it. Hints are functions of this."""

    source: Source
    token: Token
    recent: tuple[Token, ...]
    """The last few tokens before it."""
    pending: tuple[Token, ...]
    """The tokens of the forms that are not finished, from the statement's first word on."""
    wanted: frozenset[str]
    """What could have come instead: signs and keywords as written, and terminals such as NAME."""

    def back(self, steps: int = 1) -> Token:
        """The token so many steps before, or an empty one."""
        return self.recent[-steps] if steps <= len(self.recent) else _NOTHING

    def same_line(self, other: Token) -> bool:
        return self.source.line_span(self.token.span.start).start <= other.span.start

    @property
    def ahead(self) -> str:
        """Some of the text after the token."""
        return self.source.text[self.token.span.end : self.token.span.end + 200]

    @property
    def statement(self) -> str:
        return self.pending[0].text if self.pending else ""

    @property
    def open_bracket(self) -> Token | None:
        opened = []
        for token in self.pending:
            if token.text in BRACKETS:
                opened.append(token)
            elif token.text in BRACKETS.values():
                opened.pop()
        return opened[-1] if opened else None

    @property
    def wants_value(self) -> bool:
        return "DATE" in self.wanted

    @property
    def wants_type(self) -> bool:
        return "seq" in self.wanted

    @property
    def wants_statement(self) -> bool:
        return "rule" in self.wanted

    @property
    def after_value(self) -> bool:
        return "+" in self.wanted or "and" in self.wanted

    @property
    def in_head(self) -> bool:
        """Whether the statement has yet to reach its `:` or `=`."""
        return not any(token.text in (":", "=") for token in self.pending)

    @property
    def found(self) -> str:
        return "the end of the text" if self.token.type == END else shown(self.token)

    @property
    def expected(self) -> str:
        """What was wanted, in a few of the user's words."""
        if self.wants_value:
            return "a value"
        if self.wants_type:
            return "a type"
        choices = [words for name, words in _DESCRIPTIONS.items() if name in self.wanted]
        if self.after_value:
            choices.append("an operator")
            choices += [f"`{s}`" for s in ("then", ":", ",", ")", "]", "}") if s in self.wanted]
        elif not self.wants_statement:
            choices += [f"`{sign}`" for sign in _WORTH_NAMING if sign in self.wanted]
        if self.wants_statement:
            choices.append("a new statement" if self.recent else "a statement")
        *first, last = choices or ["the end of the expression"]
        return f"{', '.join(first)} or {last}" if first else last


def shown(token: Token) -> str:
    text = shorten(token.text)
    return text if text.startswith("`") else f"`{text}`"
