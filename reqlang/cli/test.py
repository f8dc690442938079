"""`reqlang test`: run the examples of rule files."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import click

from reqlang.analysis.examples import ExampleResults
from reqlang.cli.ci_reports import Entry, Level, Reporter, report_option
from reqlang.cli.options import FILE, json_option, max_length_option, table_option, timeout_option
from reqlang.cli.terminal import say
from reqlang.errors import ReqlangError, RuleError
from reqlang.io.rule_files import own_tables
from reqlang.io.rule_folders import IncludeGraph, rule_files_in
from reqlang.loading import load
from reqlang.wording import listed, named


@click.command()
@click.argument("rules", nargs=-1, required=True, type=FILE)
@click.option("--suggest", is_flag=True, help="Print an example for each rule that none breaks.")
@json_option
@report_option
@table_option
@max_length_option
@timeout_option(10.0, "one example or suggestion")
def test(
    rules: tuple[Path, ...],
    suggest: bool,
    as_json: bool,
    report_format: str | None,
    tables: dict[str, Path],
    max_length: int,
    timeout: float,
) -> None:
    """Run the examples of rule files, or of those in folders.

    Exits 1 if an example fails, and 2 if a file does not load.
    """
    reporter, paths = Reporter(report_format, as_json), rule_files_in(rules)
    results: list[ExampleResults] = []
    graph = IncludeGraph()
    for path in paths:
        try:
            own = tables if len(paths) == 1 else own_tables(path, tables)
            verifier = load(path, tables=own, timeout=timeout)
            results.append(verifier.test(suggest=suggest, max_length=max_length))
        except ReqlangError as error:
            if not (isinstance(error, RuleError) and graph.is_fragment(path, paths)):
                reporter.add_error(path, error)
            continue
        reporter.entries += _entries(results[-1])
        if reporter.is_text:
            say(str(results[-1]))
    reporter.exit(all(results), {"files": [result.to_dict() for result in results]})


def _entries(results: ExampleResults) -> Iterator[Entry]:
    for each in results.examples:
        level: Level = "passed" if each.passed else "error"
        yield Entry(each.name, "example", level, each.message, each.file, each.line, each.column)
    if results.unbroken:
        lines = [f"No example breaks {listed(map(named, results.unbroken))}."]
        lines += [suggestion.text for suggestion in results.suggestions]
        yield Entry("untested rules", "untested", "note", "\n".join(lines), results.file)
