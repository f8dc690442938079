"""`reqlang lsp`: the language server."""

from __future__ import annotations

import sys

import click


@click.command()
@click.option("--stdio", is_flag=True, hidden=True, expose_value=False)  # Some editors add it.
def lsp() -> None:
    """Run a language server for an editor, on standard input and output.

    Exits 1 if the editor leaves without asking it to shut down.
    """
    from reqlang.lsp import serve

    sys.exit(0 if serve() else 1)
