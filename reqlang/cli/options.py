"""The argument and the options that the commands share."""

from __future__ import annotations

import functools
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeAlias, get_args

import click

from reqlang.engines.problem import EngineName
from reqlang.errors import RuleError
from reqlang.io import ReadOptions
from reqlang.io.options import DATE_ORDERS, DECIMALS, FORMATS, CellText
from reqlang.io.rule_files import UnreadableRules, files_of
from reqlang.io.workers import Mapper
from reqlang.loading import load
from reqlang.verifier import Verifier
from reqlang.wording import named, quoted

Command: TypeAlias = Callable[..., None]

FILE = click.Path(path_type=Path, readable=False)  # The readers word their own errors.


def _pairs(option: click.Parameter, pairs: tuple[str, ...], *, empty: bool) -> dict[str, str]:
    """The values of a repeated NAME=VALUE option, by name. `empty` allows an empty value."""
    texts = {}
    for pair in pairs:
        name, sign, text = pair.partition("=")
        if not (name and sign and (text or empty)):
            raise click.BadParameter(f"expected {option.metavar}, got {quoted(pair)}")
        if name in texts:
            raise click.BadParameter(f"{named(name)} is given twice")
        texts[name] = text
    return texts


def _tables(_: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, Path]:
    return {name: Path(file) for name, file in _pairs(option, pairs, empty=False).items()}


def _cells(_: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> object:
    texts = _pairs(option, pairs, empty=True)
    return {name: CellText(text) for name, text in texts.items()} or None


max_length_option = click.option(
    "--max-length",
    type=click.IntRange(0),
    default=4,
    show_default=True,
    metavar="N",
    help="Cover sequences of any length up to so many items.",
)
_engine_option = click.option(
    "--engine",
    type=click.Choice(get_args(EngineName)),
    default="auto",
    show_default=True,
    help="How to search for feasible outputs.",
)
_dataset_rules_option = click.option(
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


def timeout_option(default: float, scope: str) -> Callable[[Command], Command]:
    return click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        default=default,
        show_default=True,
        metavar="SECONDS",
        help=f"Solver time for {scope}.",
    )


def with_solver_options(command: Command) -> Command:
    """Add the options of `prove` and `diff`."""
    command = timeout_option(10.0, "the whole question")(command)
    return json_option(table_option(max_length_option(command)))


def with_loader(scope: str) -> Callable[[Command], Command]:
    """Add RULES and the options of `load`. The command gets a function that loads the rules.

    `scope` says what `--timeout` is the time for.
    """

    def decorate(command: Command) -> Command:
        @click.argument("rules", type=FILE)
        @table_option
        @_engine_option
        @timeout_option(10.0, scope)
        @_dataset_rules_option
        @functools.wraps(command)
        def with_function(rules: Path, no_dataset_rules: bool, **rest: Any) -> None:
            options = {name: rest.pop(name) for name in ("tables", "engine", "timeout")}
            loader = functools.partial(load, rules, dataset_rules=not no_dataset_rules, **options)
            try:
                command(loader, **rest)
            except (RuleError, UnreadableRules):
                later = [name for name in rest.get("data", ()) if name.endswith(".req")]
                if rules.suffix == ".req" or not later:
                    raise
                message = f"the rule file comes first: put {quoted(later[0])} before the data"
                raise click.UsageError(message) from None

        return with_function

    return decorate


def with_rules(command: Command) -> Command:
    """Add RULES and the shared options. The command gets the verifier and its source files."""

    @json_option
    @with_loader("one row")
    @functools.wraps(command)
    def loaded(load_rules: functools.partial[Verifier], **rest: Any) -> None:
        verifier, tables = load_rules(), load_rules.keywords["tables"]
        command(verifier, [*tables.values(), *files_of(verifier.program)], **rest)

    return loaded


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
        callback=_cells,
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
    callback=_cells,
    help="An input that is the same for every row. May be repeated.",
)


def with_read_options(command: Command) -> Command:
    """Add the flags for reading data against rules, and pass them on together as `reading`."""
    return _set_option(with_data_options(command))


def with_data_options(command: Command) -> Command:
    """Like `with_read_options`, but without `--set`, which needs rules."""

    @functools.wraps(command)
    def gathered(*args: Any, **values: Any) -> None:
        names = [each.name for each in fields(ReadOptions) if each.name in values]
        reading = ReadOptions(**{name: values.pop(name) for name in names})
        command(*args, reading=reading, **values)

    decorated: Command = gathered
    for flag in reversed(_READ_FLAGS):
        decorated = flag(decorated)
    return decorated


scheduler_option = click.option(
    "--scheduler", metavar="ADDRESS", help="Run on the Dask cluster with this scheduler."
)


def mapper_at(address: str | None) -> AbstractContextManager[Mapper | None]:
    """A `map` that runs on the cluster that `--scheduler` names, if it is given."""
    if address is None:
        return nullcontext()
    from reqlang.dask import cluster_mapper

    return cluster_mapper(address)
