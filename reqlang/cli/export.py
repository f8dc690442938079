"""`reqlang export`: the rules, for another solver."""

from __future__ import annotations

from pathlib import Path

import click

from reqlang.cli.options import FILE, max_length_option, table_option
from reqlang.loading import load


@click.command()
@click.argument("rules", type=FILE)
@click.option(
    "--to",
    "dialect",
    type=click.Choice(["smtlib", "dimacs"], case_sensitive=False),
    required=True,
    help="The format to write.",
)
@max_length_option
@table_option
def export(rules: Path, dialect: str, max_length: int, tables: dict[str, Path]) -> None:
    """Write c(x, y) as SMT-LIB 2 or DIMACS CNF, on standard output.

    Comments give each variable's name and say how its values are encoded.
    """
    from reqlang.analysis.formats.exporting import export_rules

    text = export_rules(load(rules, tables=tables).program, dialect, max_length)
    click.echo(text.encode(), nl=False)  # UTF-8 in any locale.
