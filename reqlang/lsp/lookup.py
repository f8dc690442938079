"""Hover, go to definition, completion and the outline."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import product

from lsprotocol import types
from lsprotocol.types import CompletionItemKind as ItemKind
from lsprotocol.types import SymbolKind

from reqlang.language.checker.builtins import BUILTINS
from reqlang.language.types import SCALARS
from reqlang.lsp.documents import Document, Files, try_parse
from reqlang.lsp.symbols import Kind, Symbol, Symbols, Use
from reqlang_grammar import Span, compose, quote_name, tree, unparse
from reqlang_grammar.lexer import BRACKETS
from reqlang_grammar.names import RESERVED, STATEMENT_WORDS, name_length

_KINDS: dict[Kind, tuple[ItemKind, SymbolKind]] = {
    "variable": (ItemKind.Variable, SymbolKind.Variable),
    "local": (ItemKind.Variable, SymbolKind.Variable),
    "type": (ItemKind.Class, SymbolKind.Class),
    "table": (ItemKind.Struct, SymbolKind.Struct),
    "let": (ItemKind.Function, SymbolKind.Function),
    "rule": (ItemKind.Event, SymbolKind.Boolean),
    "example": (ItemKind.Value, SymbolKind.Object),
    "field": (ItemKind.Field, SymbolKind.Field),
    "member": (ItemKind.EnumMember, SymbolKind.EnumMember),
}
_TYPE_WORDS = {kind.spelling for kind in SCALARS} | {
    *("decimal", "optional", "ranking", "row of", "seq of", "set of", "table")
}
_WORDS_AFTER = {
    "": STATEMENT_WORDS,
    "override": ("let", "rule", "warn", "dataset"),
    "dataset": ("rule", "warn"),
    "override dataset": ("rule", "warn"),
}
# What may finish a half-typed statement. Within brackets, only the first three can.
_ENDINGS = ("", ": x", " then x", " passes", " = x")
_QUOTED_OR_BRACKET = re.compile(r"""\#.*|`[^`]*`|"(?:[^"\\\n]|\\.)*"|'[^'\n]*'|[][(){}]""")
_BACKTICKS = re.compile(r"(?:`[^`]*`)+|`\w*")
_MOST_SHOWN = 2000  # Characters of a declaration.


def hover(files: Files, document: Document, offset: int) -> types.Hover | None:
    symbols, use, span = _name_at(files, document, offset)
    if use is None:
        return None
    if use.symbols:
        symbol = use.symbols[0]
        shown = [symbol, *filter(None, [symbols.alias_in(symbol.type)])]
        text = "\n".join(map(_declaration, shown))
    elif use.role == "function" and use.name.text in BUILTINS:
        text = _usage(use.name.text)
    else:
        return None
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    markup = types.MarkupContent(types.MarkupKind.Markdown, f"{fence}req\n{text}\n{fence}")
    return types.Hover(markup, document.range(span))


def definition(files: Files, document: Document, offset: int) -> list[types.Location]:
    for each in document.statements:
        if isinstance(each, tree.Include) and each.span.start <= offset <= each.span.end:
            file = files.included(document, each)
            return [] if file is None else [types.Location(file.uri, file.range(Span(0, 0)))]
    _, use, _ = _name_at(files, document, offset)
    found = []
    for symbol in use.symbols if use else ():
        # A name leads to the override in force, and an override to what it replaces.
        names = [each.name for each in symbol.definitions]
        index = next((i for i, name in enumerate(names) if use and name is use.name), len(names))
        file, name, _ = symbol.definitions[max(index - 1, 0)]
        found.append(types.Location(file.uri, file.range(name.span)))
    return found


def completions(files: Files, document: Document, offset: int) -> list[types.CompletionItem]:
    word = _word_at(document, offset)
    before = document.source.text[document.source.line_span(offset).start : word.start]
    candidates = [
        (each, ItemKind.Keyword, "") for each in _WORDS_AFTER.get(" ".join(before.split()), ())
    ]
    _, use = _placeholder_at(files, document, word)
    if use is not None and use.role != "declaration":
        candidates += [
            (quote_name(name), _KINDS[symbol.kind][0], _declaration(symbol))
            for name, symbol in use.choices.items()
        ]
        if use.role in ("value", "function"):
            candidates += [
                (n, ItemKind.Function, _usage(n)) for n in BUILTINS if n not in use.choices
            ]
        words = {"value": RESERVED, "type": _TYPE_WORDS}.get(use.role, ())
        candidates += [(each, ItemKind.Keyword, "") for each in sorted(words)]
    replaced = document.range(word)
    in_backticks = document.source.text.startswith("`", word.start)
    return [
        types.CompletionItem(
            label,
            kind=kind,
            detail=detail.partition("\n")[0] or None,
            filter_text="`" * in_backticks + label.strip("`"),
            text_edit=types.TextEdit(replaced, label),
        )
        for label, kind, detail in candidates
    ]


def outline(document: Document) -> list[types.DocumentSymbol]:
    found = []
    for use in Symbols([document]).uses.values():
        for symbol in use.symbols if use.role == "declaration" else ():
            _, name, node = symbol.definitions[0]
            if name is use.name and isinstance(node, tree.Statement) and symbol.kind != "local":
                ranges = document.range(node.span), document.range(name.span)
                kind = _KINDS[symbol.kind][1]
                found.append(types.DocumentSymbol(quote_name(name.text), kind, *ranges))
    return found


def _declaration(symbol: Symbol) -> str:
    document, name, node = symbol.definitions[-1]
    spelt = quote_name(name.text)
    if isinstance(node, tree.Declaration):
        text = unparse(tree.Declaration(node.role, (name,), node.type, node.optional))
    elif symbol.kind == "local":
        text = spelt if symbol.type is None else f"{spelt}: {unparse(symbol.type)}"
    elif isinstance(node, tree.EnumType):
        text = f"{spelt} in {unparse(node)}"
    else:
        text = document.source.text[node.span.start : node.span.end]
    return text if len(text) <= _MOST_SHOWN else text[:_MOST_SHOWN] + "…"


def _usage(function: str) -> str:
    return " or ".join(BUILTINS[function].usage)


def _name_at(files: Files, document: Document, offset: int) -> tuple[Symbols, Use | None, Span]:
    symbols = Symbols(files.tree_of(document))
    if use := symbols.at(document, offset):
        return symbols, use, use.name.span
    word = _word_at(document, offset)
    if document.parsed is None and word.start < word.end:
        symbols, use = _placeholder_at(files, document, word)
    if use is not None:
        text = compose(document.source.text[word.start : word.end].strip("`"))
        named = [use.choices[text]] if text in use.choices else []
        use = Use(document, tree.Name(text), use.role, use.choices, named)
    return symbols, use, word


def _word_at(document: Document, offset: int) -> Span:
    """The name that touches an offset, which may be empty or lack its closing backtick."""
    text, line = document.source.text, document.source.line_span(offset)
    for match in _BACKTICKS.finditer(text, *line):
        if match.start() < offset <= match.end():
            return Span(*match.span())
    start = offset
    while start > line.start and name_length("_" + text[start - 1]) == 2:
        start -= 1
    return Span(start, offset + name_length("_" + text[offset : line.end]) - 1)


def _placeholder_at(files: Files, document: Document, word: Span) -> tuple[Symbols, Use | None]:
    """Put a name in the word's place, complete its statement, and say how that name is used."""
    text, completed = document.source.text, document
    piece = [piece for piece in document.pieces() if piece.start <= word.start][-1]
    before = text[piece.start : word.start]
    placeholder = "x" * max(word.end - word.start, 1)
    for after in _continuations(before, text[word.end : piece.end]):
        if try_parse(before + placeholder + after):
            # What follows stays on its own lines, so that definitions there keep their places.
            lines = text.count("\n", word.start, piece.end) - after.count("\n")
            completed = document.edited(
                [Span(word.start, piece.end)], placeholder + after + "\n" * lines
            )
            break
    symbols = Symbols(files.tree_of(completed))
    return symbols, None if completed is document else symbols.at(completed, word.start)


def _continuations(before: str, after: str) -> Iterator[str]:
    """Ways for a statement to go on. What is written comes first, since it may bind a name."""
    for kept in dict.fromkeys([after.rstrip(), after.partition("\n")[0], ""]):
        closers: list[str] = []
        for sign in _QUOTED_OR_BRACKET.findall(before + kept):
            if sign in BRACKETS:
                closers.append(BRACKETS[sign])
            elif closers and sign == closers[-1]:
                closers.pop()
        for inner, outer in product(_ENDINGS[:3] if closers else [""], _ENDINGS):
            yield kept + inner + "".join(reversed(closers)) + outer
