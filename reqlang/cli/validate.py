"""`reqlang validate`: count the rows that break each rule."""

from __future__ import annotations

from pathlib import Path

import click

from reqlang.cli.options import FILE, with_rules
from reqlang.cli.terminal import conclude
from reqlang.data.writing import write_text
from reqlang.verifier import Verifier


@click.command()
@with_rules
@click.argument("data", nargs=-1, required=True, type=FILE)
@click.option("--html", type=FILE, metavar="FILE", help="Also write the report as a web page.")
def validate(
    rules: Verifier, sources: list[Path], data: tuple[Path, ...], html: Path | None, as_json: bool
) -> None:
    """Count the rows of DATA that break each rule.

    Several files count as one data set. Exits 1 if a row does not pass, or there are no rows.
    """
    report = rules.validate(list(data))
    if html is not None:
        write_text(report.to_html(), html, inputs=[*sources, *data])
    conclude(report, as_json=as_json)
