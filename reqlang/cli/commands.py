"""The commands and their options."""

from __future__ import annotations

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_args

import click

from reqlang.cli.terminal import Commands, conclude, escaped_on_a_terminal
from reqlang.data.writing import write_frame, write_text
from reqlang.loading import load
from reqlang.search.searcher import Engine
from reqlang.tasks.predictions import verify_file
from reqlang.tasks.query import ask
from reqlang.verifier import Strategy, Verifier

_FILE = click.Path(path_type=Path, readable=False)  # The readers word their own errors.


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="reqlang", message="reqlang %(version)s")
def main() -> None:
    """Check data against a rule file, and make a model's predictions obey it.

    Exit status: 0 if all is well, 1 if there are findings, 2 if the job could not be done.
    """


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


def _with_rules(command: Callable[..., None]) -> Callable[..., None]:
    """Add RULES and the shared options. The command gets the verifier and its source files."""

    @click.argument("rules", type=_FILE)
    @click.option("--json", "as_json", is_flag=True, help="Report as JSON.")
    @click.option(
        "--table",
        "tables",
        multiple=True,
        callback=_tables,
        metavar="NAME=FILE",
        help="Supply a table's rows. May be repeated.",
    )
    @click.option(
        "--engine",
        type=click.Choice(get_args(Engine)),
        default="auto",
        show_default=True,
        help="How to search for feasible outputs.",
    )
    @click.option(
        "--timeout",
        type=click.FloatRange(0, min_open=True),
        default=10.0,
        show_default=True,
        metavar="SECONDS",
        help="Solver time for one row.",
    )
    @functools.wraps(command)
    def loaded(
        rules: Path, tables: dict[str, Path], engine: Engine, timeout: float, **rest: Any
    ) -> None:
        verifier = load(rules, tables=tables, engine=engine, timeout=timeout)
        named = [rules.parent / table.path for table in verifier.program.tables if table.path]
        command(verifier, [rules, *tables.values(), *named], **rest)

    return loaded


@main.command()
@_with_rules
@click.argument("data", nargs=-1, required=True, type=_FILE)
@click.option("--html", type=_FILE, metavar="FILE", help="Also write the report as a web page.")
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


@main.command()
@_with_rules
@click.argument("data", type=_FILE)
@click.option(
    "-o",
    "--output",
    type=_FILE,
    metavar="FILE",
    help="Write the rows here, and the summary to standard output.",
)
@click.option("--scores", metavar="PREFIX", help="Read scores from the columns with this prefix.")
@click.option("--probs", metavar="PREFIX", help="Read probabilities in the same way.")
@click.option(
    "--transitions",
    type=_FILE,
    metavar="FILE",
    help="Scores for a sequence's neighbours, from each row's label to each column's.",
)
@click.option(
    "--strategy",
    type=click.Choice(get_args(Strategy)),
    default="best",
    show_default=True,
    help="Repair to the best feasible output, or to the smallest.",
)
def verify(
    rules: Verifier,
    sources: list[Path],
    data: Path,
    output: Path | None,
    scores: str | None,
    probs: str | None,
    transitions: Path | None,
    strategy: Strategy,
    as_json: bool,
) -> None:
    """Keep, repair or reject each prediction in DATA.

    The predictions are the columns named as the outputs, or else scores: PREFIX + label for a
    label or a set, and PREFIX + output, holding JSON, for a sequence. With several outputs, they
    are PREFIX + output for a bool or a sequence, and otherwise PREFIX + output + _ + label.

    Writes every row as it came, plus verified_<output>, verified_status and verified_rules.
    Without -o they go to standard output as CSV, and the summary goes to standard error.
    Exits 1 only if a row was rejected.
    """
    frame, summary = verify_file(
        rules, data, scores=scores, probs=probs, transitions=transitions, strategy=strategy
    )
    if output == Path("-"):
        output = None
    with escaped_on_a_terminal():
        write_frame(frame, output, inputs=[*sources, data, transitions or data])
    conclude(summary, as_json=as_json, err=output is None)


@main.command()
@_with_rules
@click.argument("pairs", nargs=-1, metavar="[NAME=VALUE]...")
@click.option(
    "--length", type=click.IntRange(0), metavar="N", help="List the sequences of this length."
)
def check(
    rules: Verifier, _sources: list[Path], pairs: tuple[str, ...], length: int | None, as_json: bool
) -> None:
    """Explain whether one case meets the rules.

    With no output given, lists the feasible ones. Exits 1 if the case does not pass, or no output
    is feasible.
    """
    conclude(ask(rules, pairs, length), as_json=as_json)
