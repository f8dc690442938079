"""The argument and the options that the commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any, get_args

import click

from reqlang.engines.problem import EngineName
from reqlang.io import ReadOptions
from reqlang.io.options import DATE_ORDERS, DECIMALS, FORMATS, CellText
from reqlang.io.rule_files import files_of
from reqlang.io.workers import Mapper
from reqlang.loading import load
from reqlang.wording import named, quoted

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
engine_option = click.option(
    "--engine",
    type=click.Choice(get_args(EngineName)),
    default="auto",
    show_default=True,
    help="How to search for feasible outputs.",
)
dataset_rules_option = click.option(
    "--no-dataset-rules", is_flag=True, help="Leave out the rules about a whole data set."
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


def with_solver_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options of `prove` and `diff`."""
    command = timeout_option(10.0, "the whole question")(command)
    return json_option(table_option(max_length_option(command)))


def with_rules(command: Callable[..., None]) -> Callable[..., None]:
    """Add RULES and the shared options. The command gets the verifier and its source files."""

    @click.argument("rules", type=FILE)
    @json_option
    @table_option
    @engine_option
    @timeout_option(10.0, "one row")
    @dataset_rules_option
    @functools.wraps(command)
    def loaded(
        rules: Path,
        tables: dict[str, Path],
        engine: EngineName,
        timeout: float,
        no_dataset_rules: bool,
        **rest: Any,
    ) -> None:
        verifier = load(
            rules, tables=tables, engine=engine, timeout=timeout, dataset_rules=not no_dataset_rules
        )
        command(verifier, [*tables.values(), *files_of(verifier.program)], **rest)

    return loaded


def _by_name(_: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> object:
    texts = {}
    for pair in pairs:
        name, sign, text = pair.partition("=")
        if not (name and sign):
            raise click.BadParameter(f"expected {option.metavar}, got {quoted(pair)}")
        if name in texts:
            raise click.BadParameter(f"{named(name)} is given twice")
        texts[name] = CellText(text)
    return texts or None


_READ_FLAGS = [
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook, by name or position."),
    click.option("--separator", metavar="MARK", help="What stands between cells, or `tab`."),
    click.option("--encoding", metavar="NAME", help="The encoding of text, such as cp1250."),
    click.option("--header-line", type=int, metavar="N", help="The line that names the columns."),
    click.option("--decimal", type=click.Choice(DECIMALS), help="The decimal mark."),
    click.option("--dates", type=click.Choice(DATE_ORDERS), help="The order in 01/02/2024."),
    click.option(
        "--years-from", type=int, metavar="YEAR", help="The earliest year that two digits mean."
    ),
    click.option("--format", type=click.Choice(FORMATS), help="The format, whatever the suffix."),
    click.option(
        "--column",
        "columns",
        metavar="NAME=HEADER",
        multiple=True,
        callback=_by_name,
        help="The column for a declared name, by header or position from 1.",
    ),
    click.option(
        "--strict",
        is_flag=True,
        help="Need every declared column and exact members, and refuse what is doubtful.",
    ),
    click.option("--no-header", is_flag=True, help="The columns are in declared order."),
    click.option(
        "--skip-footer", type=int, default=0, metavar="N", help="Leave out the last N lines."
    ),
    click.option("--ragged", is_flag=True, help="A short row's last cells are missing."),
    click.option(
        "--missing",
        metavar="MARK",
        multiple=True,
        help="One more spelling of a missing cell. May be repeated.",
    ),
    click.option(
        "--query",
        metavar="SQL",
        help="Read this SELECT's rows. DATA is a SQLite or DuckDB file, or a database URL.",
    ),
]
_set_option = click.option(
    "--set",
    "constants",
    metavar="NAME=VALUE",
    multiple=True,
    callback=_by_name,
    help="An input that is the same for every row. May be repeated.",
)


def with_read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the flags for reading data against rules, and pass them on together as `reading`."""
    return _set_option(with_data_options(command))


def with_data_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Likewise, for only the flags that need no rules."""

    @functools.wraps(command)
    def gathered(*args: Any, **values: Any) -> Any:
        names = [each.name for each in fields(ReadOptions) if each.name in values]
        reading = ReadOptions(**{name: values.pop(name) for name in names})
        return command(*args, reading=reading, **values)

    decorated: Callable[..., Any] = gathered
    for flag in reversed(_READ_FLAGS):
        decorated = flag(decorated)
    return decorated


scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."
)


def mapper_at(address: str | None) -> AbstractContextManager[Mapper | None]:
    if address is None:
        return nullcontext()
    from reqlang.dask import cluster_mapper

    return cluster_mapper(address)
