"""A half-typed rule file is formatted, and the language server is asked about a place in it."""

import zlib
from contextlib import suppress

from pygls.workspace import PositionCodec

from reqlang.lsp import diagnostics, lookup, rename
from reqlang.lsp.documents import Document, Files, Folders
from reqlang_grammar import unparse
from tests.grammar.test_formatting import TIDY, assert_kept
from tests.support.syntax import real_rule_texts, statements


def seeds():
    return [text.encode() for text in [*real_rule_texts(), *TIDY.split("\nrule ")[::3]]]


def run(data, folder):
    uri = (folder.resolve() / "rules.req").as_uri()
    document = Document(uri, data.decode(errors="replace"), PositionCodec(), 1)
    text, files = document.source.text, Files([document], document.codec, Folders([folder]))
    if document.parsed:
        assert_kept(text)
        assert statements(unparse(document.parsed)) == document.parsed.statements
    errors = diagnostics.errors(files, document)
    assert errors or document.parsed
    lookup.outline(document)
    at = zlib.crc32(data) % (len(text) + 1)
    for ask in (lookup.hover, lookup.definition, lookup.completions):
        ask(files, document, at)
    with suppress(rename.CannotRename):
        rename.rename(files, document, at, "new name")
