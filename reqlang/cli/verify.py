"""`reqlang verify`: keep, repair or reject files of predictions."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from pathlib import Path
from typing import get_args

import click

from reqlang.cli.options import (
    FILE,
    mapper_at,
    probs_option,
    scheduler_option,
    scores_option,
    with_read_options,
    with_rules,
)
from reqlang.cli.stopping import end_if_requested
from reqlang.cli.terminal import TROUBLE, conclude, escaped_on_a_terminal, progress_bar
from reqlang.errors import DataError
from reqlang.io import PARQUET_SUFFIXES, DataFile, ReadOptions, open_dataset
from reqlang.io.constants import check_constants
from reqlang.io.workers import T
from reqlang.io.writing import open_writer, print_data
from reqlang.predictions.json_lines import REASON_NAMES, answer_stream, full_header
from reqlang.predictions.plan import Plan, make_plan, outputs_of
from reqlang.predictions.rows import Header
from reqlang.predictions.score_columns import read_transitions
from reqlang.predictions.summary import NO_ROWS, Summary
from reqlang.predictions.writing import Pieces, write_lines, write_table
from reqlang.verifier import Strategy, Verifier

_MOST_NOTES = 100  # A stream may never end.


def _numbers(text: str) -> list[float]:
    return [float(number) for number in text.split(",")]


@click.command()
@with_rules
@click.argument("data", nargs=-1, type=click.Path(readable=False))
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
    "--score-column",
    metavar="COLUMN",
    help="Score the rows of an input table by this column of its data.",
)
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
    "--discounts",
    type=_numbers,
    metavar="A,B,…",
    help="The factor of each position of a ranking, in place of 1 / log2(position + 2).",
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
@click.option(
    "--mark-optimal", is_flag=True, help="Add verified_optimal: whether an answer is proved best."
)
@click.option("--erase", is_flag=True, help="Write each changed cell empty, to be imputed later.")
@click.option(
    "--stream",
    is_flag=True,
    help="In place of DATA: read JSON lines from standard input, and answer each at once.",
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
    score_column: str | None,
    truth: str | None,
    transitions: Path | None,
    discounts: list[float] | None,
    strategy: Strategy,
    spreadsheet: bool,
    mark_optimal: bool,
    erase: bool,
    stream: bool,
    scheduler: str | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Keep, repair or reject each prediction in DATA.

    DATA is files, folders, or - for standard input, and counts as one data set.

    The predictions are the columns named as the outputs, or else scores: PREFIX + label for a
    label, a set or a ranking, and PREFIX + output, holding JSON, for a sequence. With several
    outputs, they are PREFIX + output for a bool or a sequence, and otherwise
    PREFIX + output + _ + label.

    Writes every row as it came, plus verified_<output>, verified_status and verified_rules.
    If the rules have a `warn`, verified_warnings lists those that the verified output raises.
    If the rules have a `repair` statement, verified_changed lists what was changed.
    -o writes Parquet or JSON lines if the name ends in .parquet or .jsonl, and otherwise CSV.
    Without -o they go to standard output as CSV, and the summary goes to standard error.
    Under a data set rule that reads an output, all rows are held in memory and repaired together.
    Exits 1 only if a row was rejected.
    """
    if output == Path("-"):
        output = None
    if not (data or stream):
        raise click.UsageError("Missing argument 'DATA...', or --stream.")
    if stream and (data not in ((), ("-",)) or output or truth or scheduler or spreadsheet):
        raise click.UsageError("--stream takes no DATA, -o, --truth, --scheduler or --spreadsheet.")
    table = None
    if transitions is not None:
        if scores is None and probs is None:
            raise DataError("--transitions adds to --scores or --probs, and neither is given")
        marks = ReadOptions(decimal=reading.decimal)
        table = read_transitions(transitions, outputs_of(rules), marks)
        sources = [*sources, transitions]
    as_lines = stream or (output is not None and output.suffix.lower() == ".jsonl")
    plan_for = partial(
        make_plan,
        rules,
        scores=scores,
        probs=probs,
        transitions=table,
        discounts=discounts,
        strategy=strategy,
        spelling="--{}",
        piecewise="--stream" if stream else None,
        truth=truth,
        score_column=score_column,
        mark_optimal=mark_optimal,
        erase=erase,
        reserved=REASON_NAMES if as_lines else (),
    )
    enforced = {rule.name for rule in rules.program.enforced}
    left_out = tuple(name for name in rules.program.dataset_names if name not in enforced)
    if stream:
        total = _stream(rules, plan_for, probs if scores is None else scores, reading)
        conclude(replace(total, left_out=left_out), as_json=as_json, err=True)
    if scheduler is not None:
        rules.problem.refuse_dataset_rules("--scheduler")
    rows_shown = output is None and sys.stdout.isatty()  # A bar would be drawn over them.
    with (
        mapper_at(scheduler) as mapper,
        open_dataset(data, reading, rules.program) as dataset,
        progress_bar("Verifying", 0 if rows_shown else dataset.size) as progress,
        escaped_on_a_terminal(),
    ):
        plan, inputs = plan_for(Header.of(dataset)), [*sources, *dataset.paths]
        pieces: Pieces
        pieces = partial(dataset.map, fields=plan.fields, progress=progress, mapper=mapper)
        notes: list[str] = []
        if rules.problem.dataset_rules:
            pieces = partial(_together, plan, list(pieces(lambda file: file)), notes)
        if output is not None and as_lines:
            parts = write_lines(plan, pieces, output, inputs)
        else:
            uneven = len(dataset.paths) > 1
            as_text = output is None or output.suffix.lower() not in PARQUET_SUFFIXES
            with open_writer(output, inputs=inputs, spreadsheet=spreadsheet, uneven=uneven) as out:
                parts = write_table(plan, pieces, out.write, as_text, reading.decimal)
    total = reduce(Summary.followed_by, parts)  # Even an empty file has a piece.
    total = replace(total, notes=tuple(dict.fromkeys([*notes, *dataset.notes])), left_out=left_out)
    conclude(total, as_json=as_json, err=output is None)


def _together(
    plan: Plan, files: Sequence[DataFile], notes: list[str], work: Callable[..., T]
) -> Iterator[T]:
    """Verify all the pieces as one batch, and give `work(file, answers)` for each.

    `notes` gets what was assumed in reading them.
    """
    for file, answers in zip(files, plan.verify_together(files), strict=True):
        yield work(file, answers)
        notes += file.notes


def _stream(
    rules: Verifier, plan_for: Callable[[Header], Plan], prefix: str | None, reading: ReadOptions
) -> Summary:
    # A mistake in the flags is met here, and not as the rejection of every line.
    full = plan_for(full_header(rules, prefix))
    rules.prepare()
    total = replace(NO_ROWS, notes=tuple(check_constants(reading, rules.program)))
    with escaped_on_a_terminal():
        for text, part in answer_stream(plan_for, full, sys.stdin.buffer, reading):
            end_if_requested(TROUBLE)  # A library may have turned an interrupt into a fault.
            print_data(text)
            notes = tuple(dict.fromkeys(total.notes + part.notes))[:_MOST_NOTES]
            total = replace(total.followed_by(part), notes=notes)
    return total
