"""`reqlang prove`: a proof, or a pair that shows there is none."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import click

from reqlang.cli.options import FILE, table_flags, with_solver_options
from reqlang.cli.terminal import conclude
from reqlang.loading import load


# A claim may start with a minus sign.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("rules", type=FILE)
@click.argument("claim")
@with_solver_options
def prove(
    rules: Path, claim: str, as_json: bool, tables: dict[str, Path], max_length: int, timeout: float
) -> None:
    """Prove that CLAIM is true for every pair that the rules accept.

    Exits 1 if there is a counterexample, or the question is undecided.
    """
    proof = load(rules, tables=tables, timeout=timeout).prove(claim, max_length=max_length)
    origin = replace(proof.origin, flags=table_flags(tables))
    conclude(replace(proof, origin=origin), as_json=as_json)
