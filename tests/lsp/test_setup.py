import sys

import pytest
from click.testing import CliRunner
from pygls.workspace import PositionCodec

from reqlang.cli import main
from reqlang.lsp.documents import Document
from reqlang_grammar import Span


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.delitem(sys.modules, "reqlang.lsp")
    monkeypatch.delitem(sys.modules, "reqlang.lsp.server")
    monkeypatch.setitem(sys.modules, "pygls.exceptions", None)
    result = CliRunner().invoke(main, ["lsp"])
    assert (result.exit_code, result.stdout) == (2, "")
    assert 'pip install "reqlang[lsp]"' in result.stderr


@pytest.mark.parametrize(("encoding", "column"), [("utf-8", 9), ("utf-16", 4), ("utf-32", 3)])
def test_columns_follow_the_agreed_encoding(encoding, column):
    document = Document("untitled:a", "\ufeffé😀x", PositionCodec(encoding))
    position = document.range(Span(2, 3)).start
    assert (position.character, document.offset(position)) == (column, 2)
