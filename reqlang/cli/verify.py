"""`reqlang verify`: keep, repair or reject a file of predictions."""

from __future__ import annotations

from pathlib import Path
from typing import get_args

import click

from reqlang.cli.options import FILE, with_rules
from reqlang.cli.terminal import conclude, escaped_on_a_terminal
from reqlang.data.writing import write_frame
from reqlang.tasks.predictions import verify_file
from reqlang.verifier import Strategy, Verifier


@click.command()
@with_rules
@click.argument("data", type=FILE)
@click.option(
    "-o",
    "--output",
    type=FILE,
    metavar="FILE",
    help="Write the rows here, and the summary to standard output.",
)
@click.option("--scores", metavar="PREFIX", help="Read scores from the columns with this prefix.")
@click.option("--probs", metavar="PREFIX", help="Read probabilities in the same way.")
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
