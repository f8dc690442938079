"""`reqlang validate`: count the rows that break each rule."""

from __future__ import annotations

import os
import re
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import click

from reqlang.cli.options import FILE, mapper_at, scheduler_option, with_read_options, with_rules
from reqlang.cli.terminal import conclude, escaped_on_a_terminal, progress_bar
from reqlang.io import ReadOptions, open_dataset
from reqlang.io.writing import open_output, open_writer
from reqlang.language.tolerance import Tolerance
from reqlang.validation.validation import validate_dataset
from reqlang.verifier import Verifier
from reqlang.wording import quoted


def _limit(_context: object, _option: object, text: str | None) -> Tolerance | None:
    if text is None:
        return None
    text = text.strip()
    if re.fullmatch(r"[0-9]{1,30}", text):
        return Tolerance(text, int(text))
    if found := re.fullmatch(r"([0-9]{0,30}\.?[0-9]{1,30}) ?(%?)", text):
        share = Fraction(found[1]) / (100 if found[2] else 1)
        if share < 1 or (share == 1 and found[2]):  # `1.0` could be one row, or all of them.
            return Tolerance(text, share)
    raise click.BadParameter(
        "expected a count such as 10, a share below 1 such as 0.01, or a percentage such as "
        f"1%, got {quoted(text)}"
    )


@click.command()
@with_rules
@click.argument("data", nargs=-1, required=True, type=click.Path(readable=False))
@click.option("--html", type=FILE, metavar="FILE", help="Also write the report as a web page.")
@click.option(
    "--failures",
    type=FILE,
    metavar="FILE",
    help="Write each failing row, with its place and reasons, as CSV or Parquet.",
)
@click.option(
    "--spreadsheet", is_flag=True, help="In --failures, guard cells that would run as formulas."
)
@click.option(
    "--max-failed",
    callback=_limit,
    metavar="LIMIT",
    help="Exit 0 if at most this many rows fail: a count, or a share such as 1% or 0.01. "
    "A rule with `tolerate` is judged by that alone.",
)
@click.option("--id", metavar="COLUMN", help="Name the rows of the report by this column too.")
@scheduler_option
@with_read_options
def validate(
    rules: Verifier,
    sources: list[Path],
    data: tuple[str, ...],
    html: Path | None,
    failures: Path | None,
    spreadsheet: bool,
    max_failed: Tolerance | None,
    scheduler: str | None,
    reading: ReadOptions,
    as_json: bool,
) -> None:
    """Count the rows of DATA that break each rule.

    Several files, or a folder, count as one data set, and - is standard input.
    Exits 1 if more rows fail than is tolerated, a data set rule fails, or there are no rows.
    """
    if spreadsheet and failures is None:
        raise click.UsageError("--spreadsheet guards the file of --failures, so give that too")
    if html and failures and os.path.realpath(html) == os.path.realpath(failures):
        raise click.UsageError("--html and --failures name the same file")
    printed = failures == Path("-")
    with ExitStack() as stack:
        dataset = stack.enter_context(open_dataset(data, reading, rules.program))
        inputs = [*sources, *dataset.paths]
        # The outputs are opened first, so that a bad name is refused before the long part.
        page = None if html is None else stack.enter_context(open_output(html, inputs=inputs))
        write = None
        if printed:
            stack.enter_context(escaped_on_a_terminal())
        if failures is not None:
            writer = open_writer(
                None if printed else failures,
                inputs=inputs,
                spreadsheet=spreadsheet,
                uneven=len(dataset.paths) > 1,
            )
            write = stack.enter_context(writer).write
        mapper = stack.enter_context(mapper_at(scheduler))
        with progress_bar("Validating", dataset.size) as progress:
            report = validate_dataset(
                rules.problem, dataset, failures=write, progress=progress, mapper=mapper
            )
        report = replace(report, max_failed=max_failed)
        if page is not None:
            page.write(report.to_html())
    conclude(report, as_json=as_json, err=printed)
