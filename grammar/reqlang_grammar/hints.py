"""Saying what is wrong with a token that the grammar cannot take."""

from reqlang_grammar.faults import Mistake
from reqlang_grammar.source import Source
from reqlang_grammar.tokens import Token


def explain(source: Source, before: list[Token], token: Token, wanted: set[str]) -> Mistake:
    return Mistake(f"unexpected `{token.text}`" if token.text else "unexpected end", token.span)
