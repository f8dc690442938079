"""`reqlang lint`: the errors of rule files, and the solver's findings."""

from __future__ import annotations

import json
import sys
from dataclasses import replace
from pathlib import Path
from typing import Any

import click

from reqlang.analysis.results import Finding
from reqlang.cli.options import (
    FILE,
    json_option,
    max_length_option,
    table_flags,
    table_option,
    timeout_option,
)
from reqlang.cli.terminal import ALL_WELL, FINDINGS, TROUBLE, progress_bar, say
from reqlang.errors import ReqlangError, RuleError
from reqlang.io.rule_files import UnreadableRules, own_tables
from reqlang.loading import load
from reqlang.wording import counted

_STEPS = 1000


@click.command()
@click.argument("rules", nargs=-1, required=True, type=FILE)
@click.option("--strict", is_flag=True, help="Also exit 1 on a warning.")
@json_option
@table_option
@max_length_option
@timeout_option(60.0, "one file")
def lint(
    rules: tuple[Path, ...],
    strict: bool,
    as_json: bool,
    tables: dict[str, Path],
    max_length: int,
    timeout: float,
) -> None:
    """Find contradictions, inputs with no feasible output, and rules that do nothing.

    Exits 1 if a file has an error.
    """
    reports: list[dict[str, Any]] = []
    troubles = []
    for path in rules:
        try:
            own = tables if len(rules) == 1 else own_tables(path, tables)
            findings = _review(path, own, max_length, timeout)
            texts = [*map(str, findings)]
            reports += [finding.to_dict() for finding in findings]
        except RuleError as error:
            texts = [str(error)]
            failure = Finding("load_error", (), str(error), str(path), error.line, error.column)
            reports.append(failure.to_dict())
        except ReqlangError as error:
            texts = []
            troubles.append({"file": str(path), "message": str(error)})
            place = "" if isinstance(error, UnreadableRules) else f"{path}: "
            say(f"error: {place}{error}", err=True)
        if texts and not as_json:
            say("\n".join(texts))
    severities = [report["severity"] for report in reports]
    failed = "error" in severities or (strict and "warning" in severities)
    if as_json:
        whole = {"ok": not (failed or troubles), "findings": reports, "unreadable": troubles}
        say(json.dumps(whole, indent=2))
    elif len(troubles) < len(rules):
        counts = [counted(severities.count(word), word) for word in ("error", "warning", "note")]
        say(f"{counted(len(rules) - len(troubles), 'file')}: {', '.join(counts)}", err=True)
    sys.exit(TROUBLE if troubles else FINDINGS if failed else ALL_WELL)


def _review(path: Path, tables: dict[str, Path], max_length: int, timeout: float) -> list[Finding]:
    verifier = load(path, tables=tables)
    with progress_bar("Linting", _STEPS, shown_from=0) as advance:
        shown = 0

        def progress(done: int, total: int) -> None:
            nonlocal shown
            before, shown = shown, done * _STEPS // total
            advance(shown - before)

        findings = verifier.lint(max_length=max_length, timeout=timeout, progress=progress)
    return [replace(finding, flags=finding.flags + table_flags(tables)) for finding in findings]
