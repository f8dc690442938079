"""`reqlang lint`: the errors of rule files, and the solver's findings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import click

from reqlang.analysis.results import Finding
from reqlang.cli.ci_reports import Entry, Reporter, report_option
from reqlang.cli.options import (
    FILE,
    json_option,
    max_length_option,
    table_flags,
    table_option,
    timeout_option,
)
from reqlang.cli.terminal import progress_bar, say
from reqlang.errors import ReqlangError, RuleError
from reqlang.io.rule_files import identity, own_tables
from reqlang.io.rule_folders import IncludeGraph, rule_files_in
from reqlang.loading import load
from reqlang.wording import counted
from reqlang_grammar import printable

_BAR_STEPS = 1000


@click.command()
@click.argument("rules", nargs=-1, required=True, type=FILE)
@click.option("--strict", is_flag=True, help="Also exit 1 on a warning.")
@click.option(
    "--includers",
    type=click.Path(path_type=Path, exists=True, file_okay=False),
    metavar="FOLDER",
    help="Also lint the files under this folder that include one of RULES.",
)
@json_option
@report_option
@table_option
@max_length_option
@timeout_option(60.0, "one file")
def lint(
    rules: tuple[Path, ...],
    strict: bool,
    includers: Path | None,
    as_json: bool,
    report_format: str | None,
    tables: dict[str, Path],
    max_length: int,
    timeout: float,
) -> None:
    """Find contradictions, inputs with no feasible output, and rules that do nothing.

    RULES are files, or folders of them. Exits 1 if a file has an error.
    """
    reporter, files = Reporter(report_format, as_json), _Files(rules, includers)
    shown: list[Finding] = []
    silenced: list[Finding] = []
    clean = []
    for path in files.paths:
        try:
            own = tables if len(files.paths) == 1 else own_tables(path, tables)
            findings = files.new_findings(path, _lint_file(path, own, max_length, timeout))
            silenced += [finding for finding in findings if finding.silenced]
            findings = [finding for finding in findings if not finding.silenced]
            texts = [*map(str, findings)]
            clean += [] if findings else [str(path)]
        except RuleError as error:
            findings = files.new_failure(path, error)
            texts = [finding.message for finding in findings]
        except ReqlangError as error:
            reporter.add_error(path, error)
            continue
        shown += findings
        reporter.entries += [_entry(finding, strict) for finding in findings]
        if texts and reporter.is_text:
            say("\n".join(texts))
    faulty = {entry.file for entry in reporter.entries}
    reporter.entries += [
        Entry("no findings", "lint", "passed", "", file) for file in clean if file not in faulty
    ]
    severities = [finding.severity for finding in shown]
    if reporter.is_text and (read := len(files.paths) - len(reporter.unreadable)):
        counts = [counted(severities.count(word), word) for word in ("error", "warning", "note")]
        counts += [f"{len(silenced):,} silenced"] if silenced else []
        say(f"{counted(read, 'file')}: {', '.join(counts)}", err=True)
    details = {"findings": [finding.to_dict() for finding in shown]}
    if silenced:
        details["silenced"] = [finding.to_dict() for finding in silenced]
    reporter.exit(not ("error" in severities or (strict and "warning" in severities)), details)


def _entry(finding: Finding, strict: bool) -> Entry:
    level = "error" if strict and finding.severity == "warning" else finding.severity
    name = " ".join([finding.kind, *([finding.name] if finding.name else finding.rules[:1])])
    message = "\n".join([finding.message, *str(finding).split("\n")[1:]])
    message = finding.message if finding.kind == "load_error" else message
    return Entry(name, finding.kind, level, message, finding.file, finding.line, finding.column)


class _Files:
    """The files to lint, and which of their findings are worth showing."""

    def __init__(self, rules: Sequence[Path], includers: Path | None) -> None:
        graph, paths = IncludeGraph(), rule_files_in(rules)
        self._graph = graph
        self._named = set(map(identity, paths))
        if includers is not None:
            paths = rule_files_in([*paths, *graph.including(paths, includers)])
        self._includes = {path: graph.below(path) for path in paths}
        included = set().union(*self._includes.values())
        self._roots = {path for path in paths if identity(path) not in included}
        self._shown: set[object] = set()
        self._failed: set[Path] = set()
        self._unused: Counter[object] = Counter()
        # A file comes before those that include it, so that its own faults are put down to it.
        self.paths = sorted(paths, key=lambda path: len(self._includes[path]))

    def new_findings(self, path: Path, findings: Sequence[Finding]) -> list[Finding]:
        """Those not shown yet. What is unused is shown only if no including file uses it."""
        new = {}
        for each in findings:
            file = identity(each.file)
            key = file, each.line, each.column, each.kind, each.message, each.silenced
            if each.kind == "unused":
                self._unused[key] += path in self._roots
                readers = len(self._roots_above(file)) or 1
                if file not in self._named or self._unused[key] < readers:
                    continue
            elif each.kind == "unused_ignore":  # Another file may need the comment.
                self._unused[key] += 1
                holders = {
                    p for p in self.paths if file in self._includes[p] or file == identity(p)
                }
                if self._unused[key] < len(holders - self._failed):
                    continue
                each = replace(each, included_by=None)
            if key not in self._shown:
                new[key] = each
        self._shown.update(new)
        return list(new.values())

    def new_failure(self, path: Path, error: RuleError) -> list[Finding]:
        """A load error, unless it was shown, or the file is only meant to be included."""
        self._failed.add(path)
        keys = {(identity(d.place.file), d.place.span, d.message) for d in error.diagnostics}
        if keys <= self._shown or self._graph.is_fragment(path, self.paths):
            return []
        self._shown |= keys
        file = error.diagnostics[0].place.file
        by = None if file == str(path) else str(path)
        text = str(error) if by is None else f"{error}\n    as included by {printable(by)}"
        return [Finding("load_error", (), text, file, error.line, error.column, included_by=by)]

    def _roots_above(self, file: object) -> list[Path]:
        """The files that include this one, and that none includes."""
        return [root for root in self._roots if file in self._includes[root]]


def _lint_file(
    path: Path, tables: dict[str, Path], max_length: int, timeout: float
) -> list[Finding]:
    verifier = load(path, tables=tables)
    with progress_bar("Linting", _BAR_STEPS, shown_from=0) as advance:
        shown = 0

        def progress(done: int, total: int) -> None:
            nonlocal shown
            before, shown = shown, done * _BAR_STEPS // total
            advance(shown - before)

        findings = verifier.lint(
            max_length=max_length, timeout=timeout, progress=progress, silenced=True
        )
    if not verifier.program.all_rules:
        findings = [finding for finding in findings if finding.kind != "unused"]
    return [replace(finding, flags=finding.flags + table_flags(tables)) for finding in findings]
