"""A report as plain text, and the wording that the page shares with it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from reqlang.validation.tally import MAX_SOLVED, CellTally, Example, RuleTally
from reqlang.wording import aligned, counted
from reqlang_grammar import printable, quote_name

if TYPE_CHECKING:
    from reqlang.validation.report import Report


_LISTED = 5  # Of conflicts, and of pairs of rules.


def as_text(report: Report, verdict: str | None = None) -> str:
    """`verdict` stands in for the headline."""
    sections = [[verdict or headline(report)]]
    if report.rows and report.rules:
        sections.append(_counts(report))
    sections += [_rule(name, tally) for name, tally in report.rules.items() if tally.examples]
    sections += [_column(name, tally) for name, tally in report.bad_cells.items()]
    if report.absent_outputs:
        sections.append([skipped_note(report)])
    sections += [
        _together(report),
        [labels_note(report)],
        _infeasible(report),
        [unsettled_note(report)],
        [never_applied_note(report)],
        _listing("Assumed in reading", list(report.notes)),
        _listing("What to do next", next_steps(report)),
    ]
    return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if any(lines))


def headline(report: Report) -> str:
    if not report.rows:
        return "FAILED: the data has no rows, so nothing was checked."
    skipped = skipped_count(report)
    if report.ok:
        return f"OK: {counted(report.rows, 'row')} passed.{skipped}"
    return f"FAILED: {report.failed_rows:,} of {counted(report.rows, 'row')} did not pass.{skipped}"


def skipped_count(report: Report) -> str:
    return f" Skipped {counted(len(report.skipped), 'rule')}." if report.skipped else ""


def title(name: str, tally: RuleTally) -> str:
    return quote_name(name) + (" (assumption)" if tally.kind == "assumption" else "")


def values_of(example: Example) -> str:
    shown = _assignments(example.values) + (f" ({example.cause})" if example.cause else "")
    return f"unknown, with {shown}" if shown and example.verdict == "unknown" else shown


def skipped_note(report: Report) -> str:
    note = f"The data has no column for {_names(report.absent_outputs)}"
    return (
        f"{note}, so these were skipped: {_names(report.skipped)}."
        if report.skipped
        else f"{note}."
    )


def share(part: int, whole: int) -> str:
    """A percentage that reads as none or all only when it is."""
    text = f"{100 * part / max(whole, 1):.3g}"
    if part < whole and text == "100":
        return "over 99.9%"
    return "under 0.001%" if 0 < part * 100_000 < whole else f"{text}%"


def labels_note(report: Report) -> str:
    labels = report.labels
    if labels is None or not report.rows:
        return ""
    sizes = f"Labels: {labels.consistent:,} feasible (S1), {labels.inconsistent:,} not (S0)."
    if not labels.inconsistent:
        return f"{sizes} The rules force no error on a verified model."
    floor = share(labels.inconsistent, report.rows)
    return f"{sizes} No verified model can have a lower error on this data than {floor}."


def infeasible_heading(report: Report) -> str:
    found = report.infeasible
    if found is None or not found.rows:
        return ""
    at_least = "at least " if found.undecided or found.unsearched else ""
    return f"No output is feasible for {at_least}{counted(found.rows, 'row')}"


def unsettled_note(report: Report) -> str:
    """What the search for feasible outputs left open."""
    found = report.infeasible
    if found is None:
        if report.rows and (report.skipped or (report.labelled and not report.ok)):
            return (
                "Feasible outputs were not searched for: that is not possible for text, dates, or "
                "a sequence of unknown length, and `--engine` may rule out others."
            )
        return ""
    notes = []
    if found.undecided:
        notes.append(
            f"The solver could not tell whether {counted(found.undecided, 'row')} has a feasible "
            "output; a longer timeout may settle it."
        )
    if found.unsearched:
        why = "it stopped there" if found.undecided else f"only the first {MAX_SOLVED} get one"
        notes.append(
            f"Not searched for a feasible output: {counted(found.unsearched, 'row')}. Each needs a "
            f"search of its own, and {why}. `reqlang verify` searches every row."
        )
    return " ".join(notes)


def never_applied_note(report: Report) -> str:
    names = report.never_applied
    if not (names and report.rows):
        return ""
    more = f" and {len(names) - 20:,} more" if len(names) > 20 else ""
    return f"Never applied, since no row met the condition: {_names(names[:20])}{more}."


def next_steps(report: Report) -> list[str]:
    if not report.rows:
        return ["Check that this is the right file or sheet, and that the export finished."]
    steps = []
    if report.bad_cells:
        column = max(report.invalid, key=report.invalid.__getitem__)
        steps.append(
            f"Correct the invalid cells, or the declaration, starting with {quote_name(column)}. "
            "A column that may be empty must be `optional`."
        )
    worst = max(report.rules, key=lambda name: report.rules[name].failed, default=None)
    if worst is not None and (failed := report.rules[worst].failed):
        steps.append(
            f"Start with {quote_name(worst)}, which fails on {share(failed, report.rows)} of the "
            "rows: correct them, or change it if they are right."
        )
    if any(tally.unknown and tally.kind == "rule" for tally in report.rules.values()):
        steps.append(
            "An unknown rule met a missing value or a zero divisor. Fill the value in, or say "
            "what should happen with `is missing`."
        )
    if report.infeasible is not None and report.infeasible.rows:
        steps.append(
            "A verified model will reject the rows with no feasible output. Loosen a rule in each "
            "conflict, or rule such inputs out with `assume`."
        )
    if report.never_applied:
        steps.append("Check the conditions that never applied: this data did not test those rules.")
    return steps


def _names(names: Sequence[str]) -> str:
    return ", ".join(map(quote_name, names))


def _counts(report: Report) -> list[str]:
    table = [["rule", "passed", "failed", "unknown"]]
    for name, tally in report.rules.items():
        counts = (tally.passed, tally.failed, tally.unknown)
        table.append([printable(title(name, tally)), *(f"{count:,}" for count in counts)])
    return aligned(table)


def _rule(name: str, tally: RuleTally) -> list[str]:
    heading = title(name, tally) + (f": {tally.message}" if tally.message else "")
    lines = [f"{found.place}: {values_of(found) or found.verdict}" for found in tally.examples]
    return _listing(heading, lines, tally.failed + tally.unknown)


def _column(name: str, tally: CellTally) -> list[str]:
    heading = f"column {quote_name(name)}: {counted(tally.count, 'invalid cell')}"
    lines = [f"{cell.place}: {cell.problem}" for cell in tally.examples]
    return _listing(heading, lines, tally.count)


def _together(report: Report) -> list[str]:
    pairs = sorted(report.together.items(), key=lambda item: -item[1])[:_LISTED]
    lines = [f"{_names(pair)}: {counted(rows, 'row')}" for pair, rows in pairs]
    return _listing("Rules that fail together", lines, len(report.together))


def _infeasible(report: Report) -> list[str]:
    found = report.infeasible
    if found is None:
        return []
    conflicts = list(found.conflicts.items())
    lines = [
        f"{counted(rows, 'row')}: no output meets {_all_of(conflict)}"
        for conflict, rows in conflicts[:_LISTED]
    ]
    if len(conflicts) > _LISTED:
        lines.append(f"and {counted(len(conflicts) - _LISTED, 'other conflict')}")
    for row in found.examples:
        values = _assignments(row.values)
        lines.append(f"{row.place}: {values + ' ' if values else ''}({_all_of(row.conflict)})")
    return _listing(infeasible_heading(report), lines)


def _all_of(conflict: Sequence[str]) -> str:
    return " and ".join(map(quote_name, conflict)) or "its declaration"


def _assignments(values: Mapping[str, str]) -> str:
    return ", ".join(f"{quote_name(name)} = {value}" for name, value in values.items())


def _listing(heading: str, lines: list[str], total: int = 0) -> list[str]:
    if not lines:
        return []
    more = [f"and {total - len(lines):,} more"] if total > len(lines) else []
    return [heading, *(f"  {line}" for line in lines + more)]
