"""`reqlang verify`: keep, repair or reject files of predictions."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import get_args

import click

from reqlang.cli.options import FILE, probs_option, scores_option, with_rules
from reqlang.cli.progress import progress_bar
from reqlang.cli.reading import with_read_options
from reqlang.cli.scheduler import mapper_at, scheduler_option
from reqlang.cli.terminal import conclude, escaped_on_a_terminal
from reqlang.io import ReadOptions, open_dataset
from reqlang.tasks.predictions import plan_for, verify_dataset
from reqlang.verifier import Strategy, Verifier


@click.command()
@with_rules
@click.argument("data", nargs=-1, required=True, type=click.Path(readable=False))
@click.option(
    "-o",
    "--output",
    type=FILE,
    metavar="FILE",
    help="Write the rows here, and the summary to standard output.",
)
@scores_option
@probs_option
@click.option(
    "--truth",
    metavar="COLUMN",
    help="Report the error before and after, against this column. For several outputs, a prefix.",
)
@click.option(
    "--transitions",
    type=FILE,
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
@click.option(
    "--spreadsheet", is_flag=True, help="Guard the cells that a spreadsheet would run as formulas."
)
@scheduler_option
@with_read_options
def verify(
    rules: Verifier,
    sources: list[Path],
    data: tuple[str, ...],
    output: Path | None,
    scores: str | None,
    probs: str | None,
    truth: str | None,
    transitions: Path | None,
    strategy: Strategy,
    spreadsheet: bool,
    scheduler: str | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Keep, repair or reject each prediction in DATA.

    DATA is files, folders, or - for standard input, and counts as one data set.

    The predictions are the columns named as the outputs, or else scores: PREFIX + label for a
    label or a set, and PREFIX + output, holding JSON, for a sequence. With several outputs, they
    are PREFIX + output for a bool or a sequence, and otherwise PREFIX + output + _ + label.

    Writes every row as it came, plus verified_<output>, verified_status and verified_rules.
    Without -o they go to standard output as CSV, and the summary goes to standard error.
    Exits 1 only if a row was rejected.
    """
    if output == Path("-"):
        output = None
    rows_shown = output is None and sys.stdout.isatty()  # A bar would be drawn over them.
    with (
        mapper_at(scheduler) as mapper,
        open_dataset(data, reading) as dataset,
        progress_bar("Verifying", 0 if rows_shown else dataset.size) as progress,
        escaped_on_a_terminal(),
    ):
        plan = plan_for(
            rules,
            dataset,
            scores=scores,
            probs=probs,
            truth=truth,
            transitions=transitions,
            strategy=strategy,
            decimal=reading.decimal,
        )
        summary = verify_dataset(
            plan,
            dataset,
            output,
            protected=sources if transitions is None else [*sources, transitions],
            decimal=reading.decimal,
            spreadsheet=spreadsheet,
            progress=progress,
            mapper=mapper,
        )
    conclude(summary, as_json=as_json, err=output is None)
