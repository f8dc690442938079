"""`reqlang validate`: count the rows that break each rule."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import click

from reqlang.cli.ci_reports import Entry, Level, print_report, refuse_both, report_option
from reqlang.cli.options import FILE, mapper_at, scheduler_option, with_read_options, with_rules
from reqlang.cli.terminal import ALL_WELL, FINDINGS, conclude, escaped_on_a_terminal, progress_bar
from reqlang.io import ReadOptions, open_dataset
from reqlang.io.writing import open_output, open_writer
from reqlang.language.program import Program, Tolerance
from reqlang.validation import text
from reqlang.validation.report import Report
from reqlang.validation.validation import validate_dataset
from reqlang.verifier import Verifier
from reqlang.wording import named, quoted
from reqlang_grammar import Span, printable


def _limit(_context: object, _option: object, written: str | None) -> Tolerance | None:
    if written is None:
        return None
    written = written.strip()
    if re.fullmatch(r"[0-9]{1,30}", written):
        return Tolerance(written, int(written))
    if found := re.fullmatch(r"([0-9]{0,30}\.?[0-9]{1,30}) ?(%?)", written):
        share = Fraction(found[1]) / (100 if found[2] else 1)
        if share < 1 or (share == 1 and found[2]):  # `1.0` could be one row, or all of them.
            return Tolerance(written, share)
    raise click.BadParameter(
        "expected a count such as 10, a share below 1 such as 0.01, or a percentage such as "
        f"1%, got {quoted(written)}"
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
@report_option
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
    report_format: str | None,
) -> None:
    """Count the rows of DATA that break each rule.

    Several files, or a folder, count as one data set, and - is standard input.
    Exits 1 if more rows fail than is tolerated, a data set rule fails, or there are no rows.
    """
    refuse_both(report_format, as_json)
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
    if report_format:
        print_report(report_format, _entries(report, rules.program), err=printed)
        sys.exit(ALL_WELL if report.ok else FINDINGS)
    conclude(report, as_json=as_json, err=printed)


def _entries(report: Report, program: Program) -> Iterator[Entry]:
    """The verdict, and then each rule and faulty column, placed where the rule file has it."""

    def entry(name: str, kind: str, level: Level, lines: list[str], span: Span) -> Entry:
        place, message = program.sources.place(span), "\n".join(map(printable, lines))
        return Entry(name, kind, level, message, place.file, place.line, place.column)

    verdict = [text.headline(report), *text.verdict_lines(report), *text.run_lines(report)]
    yield entry("the data", "verdict", "passed" if report.ok else "error", verdict, Span(0, 0))
    tallies = {**report.rules, **report.warnings}
    on_rows: Level = "error" if report.has_too_many_failures else "warning"
    for rule in program.all_rules:
        tally, level = tallies.get(rule.name), on_rows
        if tally is None or rule.name in report.skipped or not report.rows:
            why = text.skipped_note(report) if report.rows else "The data has no rows."
            yield entry(rule.name, rule.name, "skipped", [why], rule.span)
            continue
        if not tally.broken:
            level = "passed"
        elif tally.kind == "warning" or tally.tolerance or tally.dataset:
            level = "error" if rule.name in report.decisive else "warning"
        lines = [f"{named(rule.name)} {text.outcome(tally)}.", *text.rule_lines(rule.name, tally)]
        yield entry(rule.name, rule.name, level, lines, rule.span)
    for name in program.left_out:
        yield entry(name, name, "skipped", ["Left out by --no-dataset-rules."], Span(0, 0))
    declared = {each.name: each.span for each in program.declared}
    for name, cells in report.bad_cells.items():
        lines, span = text.column_lines(name, cells), declared.get(name, Span(0, 0))
        yield entry(f"column {name}", "invalid_cell", on_rows, lines, span)
