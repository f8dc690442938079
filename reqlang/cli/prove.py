"""`reqlang prove` and `reqlang diff`: a proof, or a pair that shows there is none."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click

from reqlang.analysis.results import Diff, Origin
from reqlang.cli.options import (
    FILE,
    json_option,
    max_length_option,
    table_flags,
    table_option,
    timeout_option,
)
from reqlang.cli.progress import progress_bar
from reqlang.cli.reading import with_read_options
from reqlang.cli.terminal import conclude
from reqlang.errors import DataError
from reqlang.io import ReadOptions, open_dataset
from reqlang.loading import load, table_names
from reqlang.tasks.changes import count_changes
from reqlang.wording import named


def _with_solver_options(command: Callable[..., None]) -> Callable[..., None]:
    command = timeout_option(10.0, "the whole question")(command)
    command = max_length_option(command)
    return json_option(table_option(command))


def _with_tables(origin: Origin, tables: dict[str, Path]) -> Origin:
    return replace(origin, flags=table_flags(tables))


# A claim may start with a minus sign.
@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("rules", type=FILE)
@click.argument("claim")
@_with_solver_options
def prove(
    rules: Path, claim: str, as_json: bool, tables: dict[str, Path], max_length: int, timeout: float
) -> None:
    """Prove that CLAIM is true for every pair that the rules accept.

    Exits 1 if there is a counterexample, or the question is undecided.
    """
    proof = load(rules, tables=tables, timeout=timeout).prove(claim, max_length=max_length)
    conclude(replace(proof, origin=_with_tables(proof.origin, tables)), as_json=as_json)


@click.command()
@click.argument("old", type=FILE)
@click.argument("new", type=FILE)
@click.option(
    "--data",
    multiple=True,
    type=click.Path(readable=False),
    metavar="FILE",
    help="Also count the rows whose verdict changes. May be repeated.",
)
@_with_solver_options
@with_read_options
def diff(
    old: Path,
    new: Path,
    data: tuple[str, ...],
    as_json: bool,
    tables: dict[str, Path],
    max_length: int,
    timeout: float,
    reading: ReadOptions,
) -> None:
    """Say whether NEW is stricter than OLD, looser, both or neither.

    Exits 1 if they differ, or the question is undecided.
    """
    if not data and reading != ReadOptions():
        raise click.UsageError("the flags that say how to read a file need --data")
    shares = _shares(tables, old, new)
    before, after = (load(path, tables=shares[path], timeout=timeout) for path in (old, new))

    def compare() -> Diff:
        found = before.diff(after, max_length=max_length)
        origins = _with_tables(found.old, shares[old]), _with_tables(found.new, shares[new])
        return replace(found, old=origins[0], new=origins[1])

    if not data:
        conclude(compare(), as_json=as_json)
    with open_dataset(data, reading) as dataset:
        found = compare()
        with progress_bar("Comparing", dataset.size) as progress:
            counts = count_changes(
                found, before._validator(), after._validator(), dataset, progress
            )
    conclude(counts, as_json=as_json)


def _shares(tables: dict[str, Path], *paths: Path) -> dict[Path, dict[str, Path]]:
    """Each file gets the tables that it declares."""
    declared = {path: table_names(path) if tables else () for path in paths}
    for name in tables:
        if not any(name in names for names in declared.values()):
            raise DataError(f"neither file declares a table {named(name)}")
    return {path: {n: tables[n] for n in tables if n in names} for path, names in declared.items()}
