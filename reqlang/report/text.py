"""A report as plain text, and the wording that the page shares with it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from reqlang.data.wording import counted
from reqlang.report.tally import CellTally, Example, RuleTally
from reqlang_grammar import printable, quote_name

if TYPE_CHECKING:
    from reqlang.report.report import Report


def as_text(report: Report) -> str:
    sections = [[headline(report)]]
    if report.rows and report.rules:
        sections.append(_counts(report))
    sections += [_rule(name, tally) for name, tally in report.rules.items() if tally.examples]
    sections += [_column(name, tally) for name, tally in report.bad_cells.items()]
    if report.absent_outputs:
        sections.append([skipped_note(report)])
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections)


def headline(report: Report) -> str:
    if not report.rows:
        return "FAILED: the data has no rows, so nothing was checked."
    skipped = f" Skipped {counted(len(report.skipped), 'rule')}." if report.skipped else ""
    if report.ok:
        return f"OK: {counted(report.rows, 'row')} passed.{skipped}"
    return f"FAILED: {report.failed_rows:,} of {counted(report.rows, 'row')} did not pass.{skipped}"


def title(name: str, tally: RuleTally) -> str:
    return quote_name(name) + (" (assumption)" if tally.kind == "assumption" else "")


def values_of(example: Example) -> str:
    shown = ", ".join(f"{quote_name(name)} = {value}" for name, value in example.values.items())
    return f"unknown, with {shown}" if shown and example.verdict == "unknown" else shown


def skipped_note(report: Report) -> str:
    note = f"The data has no column for {_names(report.absent_outputs)}"
    return (
        f"{note}, so these were skipped: {_names(report.skipped)}."
        if report.skipped
        else f"{note}."
    )


def _names(names: Sequence[str]) -> str:
    return ", ".join(map(quote_name, names))


def _counts(report: Report) -> list[str]:
    table = [["rule", "passed", "failed", "unknown"]]
    for name, tally in report.rules.items():
        counts = (tally.passed, tally.failed, tally.unknown)
        table.append([printable(title(name, tally)), *(f"{count:,}" for count in counts)])
    first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
    return [
        "  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table
    ]


def _rule(name: str, tally: RuleTally) -> list[str]:
    heading = title(name, tally) + (f": {tally.message}" if tally.message else "")
    lines = [f"{found.place}: {values_of(found) or found.verdict}" for found in tally.examples]
    return _listing(heading, lines, tally.failed + tally.unknown)


def _column(name: str, tally: CellTally) -> list[str]:
    heading = f"column {quote_name(name)}: {counted(tally.count, 'invalid cell')}"
    lines = [f"{cell.place}: {cell.problem}" for cell in tally.examples]
    return _listing(heading, lines, tally.count)


def _listing(heading: str, lines: list[str], total: int) -> list[str]:
    more = [f"and {total - len(lines):,} more"] if total > len(lines) else []
    return [heading, *(f"  {line}" for line in lines + more)]
