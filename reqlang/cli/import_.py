"""`reqlang import`: another tool's rules, as a rule file."""

from __future__ import annotations

from pathlib import Path

import click

from reqlang.cli.options import FILE


@click.command("import")
@click.argument("file", type=FILE)
@click.option(
    "--from",
    "dialect",
    type=click.Choice(["dimacs", "pishield"], case_sensitive=False),
    help="The file's format. Detected by default.",
)
@click.option("--names", type=FILE, metavar="FILE", help="The variables' names, one to a line.")
def import_(file: Path, dialect: str | None, names: Path | None) -> None:
    """Turn DIMACS clauses or PiShield's rules into a rule file, on standard output.

    Variables are named by column, from y_0. Boolean ones become the members of one output y, and
    those of linear rules become real outputs.
    """
    from reqlang.analysis.formats.importing import import_rules

    click.echo(import_rules(file, dialect, names).encode(), nl=False)  # UTF-8 in any locale.
