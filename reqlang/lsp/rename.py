"""Renaming in every file that shares the name, if the rules then mean the same."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from lsprotocol import types

from reqlang.errors import ReqlangError
from reqlang.lsp.diagnostics import errors
from reqlang.lsp.documents import Document, Files
from reqlang.lsp.symbols import Symbol, Symbols, Use
from reqlang_grammar import Span, as_code, compose, quote_name, tree


class CannotRename(ReqlangError):
    """The editor shows the message."""


def renamable(files: Files, document: Document, offset: int) -> Use:
    _require_syntax([document])
    use = Symbols(files.tree_of(document)).at(document, offset)
    if use is None or not use.symbols:
        raise CannotRename("there is no declared name here")
    symbol = use.symbols[0]
    if symbol.kind == "member":
        raise CannotRename("a member is a value in the data, so another would mean something else")
    home, _, node = symbol.definitions[0]
    for table in home.statements:
        if isinstance(table, tree.Table) and table.path and any(c is node for c in table.columns):
            raise CannotRename(f"this column is read by its name from {as_code(table.path.text)}")
    return use


def rename(files: Files, document: Document, offset: int, new: str) -> types.WorkspaceEdit:
    """The edits of every file that has the name. Raises `CannotRename`."""
    symbol = renamable(files, document, offset).symbols[0]
    if len(new) > 1 and new[0] == new[-1] == "`":
        new = new[1:-1].replace("``", "`")
    if not new.strip():
        raise CannotRename("the new name is empty")
    roots, folders = [document, *files.possible_includers(document)], files.folders.paths
    trees = {root: files.tree_of(root) for root in roots}
    spans = _spans(symbol, list(trees.values()))
    for each in spans:
        inside = each.path is None or any(map(each.path.is_relative_to, folders))
        if folders and not inside and each not in files.open:
            raise CannotRename(f"the name is also in {each.source.name}, outside the workspace")

    # A word such as `optional` is a name only in backticks, where the grammar has a use for it.
    spelt = quote_name(compose(new))
    if not all(each.edited(spans[each], spelt).parsed for each in spans) and spelt[0] != "`":
        spelt = f"`{spelt}`"
    edited = {each: each.edited(spans[each], spelt) for each in spans}
    if not all(each.parsed for each in edited.values()):
        raise CannotRename(f"{as_code(new)} cannot be written everywhere that this name is")
    for documents in trees.values():
        if not edited.keys().isdisjoint(documents):
            _require_same_meaning(files, documents, edited, new)
    return types.WorkspaceEdit(
        changes={
            each.uri: [types.TextEdit(each.range(span), spelt) for span in sorted(spans[each])]
            for each in spans
        }
    )


def _spans(symbol: Symbol, trees: Sequence[Sequence[Document]]) -> dict[Document, set[Span]]:
    home, name, _ = symbol.definitions[0]
    spans: dict[Document, set[Span]] = {}
    for documents in trees:
        for use in Symbols(documents).uses.values() if home in documents else ():
            places = {each.place for each in use.symbols}
            unsure = symbol.kind == use.role == "field" and use.name == name and not places
            if unsure or (symbol.place in places and len(places) > 1):
                line, _ = use.document.source.position(use.name.span.start)
                place = f"{use.document.source.name}:{line}"
                raise CannotRename(f"{as_code(name.text)} at {place} may be another record's field")
            if symbol.place in places:
                spans.setdefault(use.document, set()).add(use.name.span)
    return spans


def _require_syntax(documents: Sequence[Document]) -> None:
    for each in documents:
        if each.parsed is None:
            raise CannotRename(f"first correct the syntax of {each.source.name}")


def _require_same_meaning(
    files: Files, before: Sequence[Document], edited: Mapping[Document, Document], new: str
) -> None:
    _require_syntax(before)
    after = [edited.get(each, each) for each in before]
    if _bindings(before) != _bindings(after):
        raise CannotRename(f"{as_code(new)} would clash with a name in {before[-1].source.name}")
    known = errors(files, before[-1])
    found = errors(files.having(edited.values()), after[-1])
    if len(found) > len(known):
        messages = {each.message for each in known}
        cause = min(found, key=lambda each: each.message in messages).message
        raise CannotRename(f"this would make an error in {before[-1].source.name}: {cause}")


def _bindings(documents: Sequence[Document]) -> list[set[int]]:
    """For each name, which others declare it. No spelling or offset is in this."""
    uses = Symbols(documents).uses
    numbers = {key: number for number, key in enumerate(uses)}
    return [
        {numbers[id(symbol.definitions[0].name)] for symbol in use.symbols} for use in uses.values()
    ]
