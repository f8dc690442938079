"""From text to a syntax tree."""

from __future__ import annotations

from collections import deque
from dataclasses import fields
from functools import cache
from importlib.resources import files
from types import SimpleNamespace
from typing import Any, cast

import lark

from reqlang_grammar import tree, tree_builder
from reqlang_grammar.diagnostics import Mistake, SyntaxFault
from reqlang_grammar.error_context import ErrorContext
from reqlang_grammar.hints import explain
from reqlang_grammar.lexer import END, Token, check_counts, scan, split_template
from reqlang_grammar.limits import MAX_BYTES, MAX_NESTING, too_deep, too_large
from reqlang_grammar.source import Source

# No level of nesting leaves this many symbols waiting. The exact count is made as forms close,
# which for a million `not`s would be too late.
_MAX_STACK = 64 * MAX_NESTING


def parse(source: Source, start: int = 0) -> tree.File:
    """Parse a rule file, or raise `SyntaxFault` at its first mistake.

    The tree's spans count from `start`. That of a fault is always within the source.
    """
    return cast(tree.File, _shifted(_parse(source, "file"), start))


def parse_expression(source: Source, start: int = 0) -> tree.Expr:
    """As `parse`, for one expression."""
    return cast(tree.Expr, _shifted(tree_builder.finish(_parse(source, "expression")), start))


def _shifted(root: tree.Located, by: int) -> tree.Located:
    """Add to every span. The tree is changed in place, as nothing else holds it yet."""
    pending: list[object] = [root] if by else []
    seen: set[int] = set()
    while pending:
        item = pending.pop()
        if isinstance(item, tuple):
            pending += item
        elif isinstance(item, tree.Located) and id(item) not in seen:
            seen.add(id(item))
            object.__setattr__(item, "span", tree.Span(item.span.start + by, item.span.end + by))
            pending += (getattr(item, f.name) for f in fields(item) if f.name != "span")
    return root


@cache
def _grammar() -> tuple[lark.Lark, dict[str, str]]:
    """The parser, and its terminal for each sign and keyword. Threads share both, unchanged."""
    builders = {name: each for name, each in vars(tree_builder).items() if name[0] != "_"}
    parser = lark.Lark(
        files(__package__).joinpath("req.lark").read_text(encoding="utf-8"),
        parser="lalr",
        lexer="basic",
        start=["file", "expression"],
        keep_all_tokens=True,
        transformer=SimpleNamespace(**builders),
    )
    return parser, {terminal.pattern.value: terminal.name for terminal in parser.terminals}


def _parse(source: Source, start: str) -> Any:
    try:
        _check_text(source.text)
        return _feed(source, start)
    except Mistake as mistake:
        diagnostic = mistake.diagnostic
    raise SyntaxFault(source, diagnostic)


def _check_text(text: str) -> None:
    try:
        if len(text) > MAX_BYTES or len(text.encode()) > MAX_BYTES:
            raise too_large()
    except UnicodeEncodeError as error:
        span = tree.Span(error.start, error.end)
        raise Mistake("this is not valid Unicode", span, "save the file as UTF-8") from None
    check_counts(text)


def _template(source: Source, string: Token) -> tree.Template:
    texts, spans = split_template(source.text, string.span)
    parts = (tree_builder.finish(_feed(source, "expression", *span)) for span in spans)
    return tree.Template(tuple(texts), tuple(parts), string.text, span=string.span)


def _feed(source: Source, start: str, *part: int) -> Any:
    """Parse by the grammar's rule `start`. `part` is the start and end of an f-string's field."""
    grammar, terminals = _grammar()
    # Lark reads only a token's `type`, so it can be fed ours, which carry their values.
    parser: Any = grammar.parse_interactive("", start)
    stack = parser.parser_state.value_stack
    recent: deque[Token] = deque(maxlen=32)
    for token in scan(source.text, *part):
        keyword = terminals.get(token.text)
        # A word that is not reserved stays a name, unless the grammar can use it as a keyword here.
        if keyword and (not token.type or keyword in parser.choices()):
            token.type = keyword
        elif token.type == "STRING" and recent and recent[-1].type == terminals["f"]:
            touches = recent[-1].span.end == token.span.start and token.text[0] != "r"
            token.node = _template(source, token) if touches else token.node
        try:
            result = parser.feed_token(token)
        except lark.UnexpectedToken:
            spellings = {name: text for text, name in terminals.items()}
            wanted = frozenset(spellings.get(name, name) for name in parser.accepts())
            pending = tuple(item for item in stack if isinstance(item, Token))
            raise explain(ErrorContext(source, token, tuple(recent), pending, wanted)) from None
        if token.type == END:
            return result
        if len(stack) > _MAX_STACK:
            raise too_deep(token.span)
        recent.append(token)
    raise AssertionError("the tokens always finish with END")
