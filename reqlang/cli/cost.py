"""`reqlang cost`: the queries that inference and learning really ask, beside their bounds."""

from __future__ import annotations

from pathlib import Path

import click

from reqlang.cli.options import probs_option, scores_option, with_rules
from reqlang.cli.progress import progress_bar
from reqlang.cli.reading import with_read_options
from reqlang.cli.terminal import conclude
from reqlang.io import ReadOptions, open_dataset
from reqlang.tasks.cost import count_cost
from reqlang.verifier import Verifier


@click.command()
@with_rules
@click.argument("data", nargs=-1, required=True, type=click.Path(readable=False))
@scores_option
@probs_option
@click.option(
    "--truth", metavar="COLUMN", help="Learn from this column, and not from the output's own."
)
@with_read_options
def cost(
    rules: Verifier,
    _sources: list[Path],
    data: tuple[str, ...],
    scores: str | None,
    probs: str | None,
    truth: str | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Count the queries of inference and of learning on DATA.

    For an output of one label among K. Inference verifies the predictions, as `verify` reads
    them. Learning picks the best constant model for the true labels, which are in the column
    named as the output unless --truth names another.

    Exits 1 if a prediction takes more than K queries, or learning more than K*|S1| + |S0|, or if
    invalid cells leave nothing to check.
    """
    with open_dataset(data, reading) as dataset, progress_bar("Counting", dataset.size) as progress:
        found = count_cost(
            rules, dataset, scores=scores, probs=probs, truth=truth, progress=progress
        )
    conclude(found, as_json=as_json)
