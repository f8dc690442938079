import sys

from click.testing import CliRunner

from reqlang.cli import main


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygls.exceptions", None)
    result = CliRunner().invoke(main, ["lsp"])
    assert (result.exit_code, result.stdout) == (2, "")
    assert 'pip install "reqlang[lsp]"' in result.stderr
