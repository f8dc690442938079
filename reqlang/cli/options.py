"""The argument and the options that the commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from reqlang.loading import load
from reqlang.search.searcher import Engine

FILE = click.Path(path_type=Path, readable=False)  # The readers word their own errors.


def _tables(_context: object, _option: object, pairs: tuple[str, ...]) -> dict[str, Path]:
    tables: dict[str, Path] = {}
    for pair in pairs:
        name, _, file = pair.partition("=")
        if not (name and file):
            raise click.BadParameter(f"expected NAME=FILE, got {pair!r}")
        if name in tables:
            raise click.BadParameter(f"the table {name!r} is given twice")
        tables[name] = Path(file)
    return tables


max_length_option = click.option(
    "--max-length",
    type=click.IntRange(0),
    default=4,
    show_default=True,
    metavar="N",
    help="Cover sequences of any length up to so many items.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
scores_option = click.option(
    "--scores", metavar="PREFIX", help="Read scores from the columns with this prefix."
)
probs_option = click.option("--probs", metavar="PREFIX", help="Read probabilities in the same way.")
table_option = click.option(
    "--table",
    "tables",
    multiple=True,
    callback=_tables,
    metavar="NAME=FILE",
    help="Supply a table's rows. May be repeated.",
)


def table_flags(tables: dict[str, Path]) -> tuple[str, ...]:
    """The words that give another command the same tables."""
    return tuple(word for name, file in tables.items() for word in ("--table", f"{name}={file}"))


def timeout_option(
    default: float, scope: str
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        default=default,
        show_default=True,
        metavar="SECONDS",
        help=f"Solver time for {scope}.",
    )


def with_rules(command: Callable[..., None]) -> Callable[..., None]:
    """Add RULES and the shared options. The command gets the verifier and its source files."""

    @click.argument("rules", type=FILE)
    @json_option
    @table_option
    @click.option(
        "--engine",
        type=click.Choice(get_args(Engine)),
        default="auto",
        show_default=True,
        help="How to search for feasible outputs.",
    )
    @timeout_option(10.0, "one row")
    @functools.wraps(command)
    def loaded(
        rules: Path, tables: dict[str, Path], engine: Engine, timeout: float, **rest: Any
    ) -> None:
        verifier = load(rules, tables=tables, engine=engine, timeout=timeout)
        named = [rules.parent / table.path for table in verifier.program.tables if table.path]
        command(verifier, [rules, *tables.values(), *named], **rest)

    return loaded
