"""`reqlang check`: explain one case."""

from __future__ import annotations

from pathlib import Path

import click

from reqlang.cli.options import with_rules
from reqlang.cli.terminal import conclude
from reqlang.tasks.query import ask
from reqlang.verifier import Verifier


@click.command()
@with_rules
@click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
@click.option(
    "--length", type=click.IntRange(0), metavar="N", help="List the sequences of this length."
)
@click.option("--empty", multiple=True, metavar="NAME", help='Give NAME the empty text, "".')
def check(
    rules: Verifier,
    _sources: list[Path],
    pairs: tuple[str, ...],
    length: int | None,
    empty: tuple[str, ...],
    as_json: bool,
) -> None:
    """Explain whether one case meets the rules.

    With no output given, lists the feasible ones. Exits 1 if the case does not pass, or no output
    is feasible.
    """
    conclude(ask(rules, pairs, length, empty), as_json=as_json)
