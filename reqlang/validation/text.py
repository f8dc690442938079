"""A report as plain text, and the wording that the page shares with it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from reqlang.validation.tally import MAX_SOLVED, CellTally, Example, Located, RuleTally
from reqlang.wording import aligned, counted, named
from reqlang_grammar import printable, quote_name

if TYPE_CHECKING:
    from reqlang.validation.report import Report


_LISTED = 5  # Of conflicts, and of pairs of rules.
_FILES = 20
_LONGEST_RULE, _LONGEST_ID = 2000, 200  # Characters. JSON has them whole.


def as_text(report: Report) -> str:
    sections = [
        [headline(report), *(f"  {line}" for line in verdict_lines(report))],
        run_lines(report),
    ]
    if report.rows:
        sections += [_counts("rule", report.rules), *_findings(report.rules)]
    sections += [column_lines(name, tally) for name, tally in report.bad_cells.items()]
    if report.rows:
        sections += [_counts("warning", report.warnings), *_findings(report.warnings)]
    if report.absent_outputs:
        sections.append([skipped_note(report)])
    sections += [
        _without_findings(report),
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
    rows = counted(report.rows, "row")
    said = f"{report.failed_rows:,} of {rows} did not pass"
    if report.max_failed is not None and _is_about_rows_alone(report):
        said += f", {_against_limit(report)}"
    elif not report.failed_rows:
        said = f"{rows} passed" + ("" if report.ok else ", but the data as a whole did not")
    elif report.ok:
        said += ", which is within what is tolerated"
    raised = sum(bool(tally.broken) for tally in report.warnings.values())
    left_out = len(report.run.left_out) if report.run else 0
    return (
        f"{'OK' if report.ok else 'FAILED'}: {said}."
        + f" Raised {counted(raised, 'warning')}." * bool(raised)
        + f" Skipped {counted(len(report.skipped), 'rule')}." * bool(report.skipped)
        + f" Left out {counted(left_out, 'data set rule')}." * bool(left_out)
    )


def verdict_lines(report: Report) -> list[str]:
    """What the verdict rests on, where the headline does not say all."""
    if not report.rows:
        return []
    tolerated = (name for name, tally in report.rules.items() if tally.tolerance and tally.broken)
    names = dict.fromkeys([*report.decisive, *tolerated])
    lines = [f"Rule {named(name)} {outcome(report.rules[name])}." for name in names]
    if report.untolerated_rows and not _is_about_rows_alone(report):
        others = counted(report.untolerated_rows, "row")
        limit = f", {_against_limit(report)}" if report.max_failed else ""
        lines.append(f"{others} did not pass for other reasons{limit}.")
    if report.max_failed is not None and report.decisive:
        lines.append("--max-failed excuses no data set rule, and no rule with `tolerate`.")
    if report.ok and report.untolerated_rows:
        counts = {quote_name(name): report.rules[name].broken for name in report.let_through}
        counts |= {f"invalid {quote_name(name)}": n for name, n in report.invalid.items()}
        each = (f"{name} ({counted(rows, 'row')})" for name, rows in counts.items())
        lines.append(f"--max-failed let through: {', '.join(each)}.")
    return lines


def _is_about_rows_alone(report: Report) -> bool:
    """Whether the number of rows that did not pass is all that the verdict depends on."""
    return report.untolerated_rows == report.failed_rows and not report.decisive


def _against_limit(report: Report) -> str:
    assert report.max_failed is not None
    allowed, limit = report.max_failed.allowed(report.rows), report.max_failed.text
    side = "more than" if report.has_too_many_failures else "within"
    return f"which is {side} the {allowed:,} that --max-failed {limit} allows"


def outcome(tally: RuleTally) -> str:
    """It follows the rule's name."""
    if not tally.by_row:
        verb = "holds" if tally.passed else "does not hold" if tally.failed else "cannot be decided"
        return f"{verb} for the data as a whole"
    broken = f"is broken on {counted(tally.broken, 'row')}"
    return f"{broken}, {against_tolerance(tally)}" if tally.tolerance else broken


def against_tolerance(tally: RuleTally) -> str:
    assert tally.tolerance is not None
    allowed = counted(tally.allowed, "row")
    if not isinstance(tally.tolerance.amount, int):
        allowed = f"{tally.tolerance.text} ({allowed})"
    return f"{'within' if tally.broken <= tally.allowed else 'over'} its tolerance of {allowed}"


def run_facts(report: Report) -> dict[str, str]:
    if (run := report.run) is None:
        return {}
    data = ", ".join(run.data[:_FILES]) or "given in Python"
    if len(run.data) > _FILES:
        data += f" and {counted(len(run.data) - _FILES, 'other file')}"
    return {
        "Rules": "given in Python" if run.rules == "<rules>" else run.rules,
        "SHA-256": run.sha256,
        **{f"File {n}": f"{sha256}  {name}" for n, (name, sha256) in enumerate(run.files, 1)},
        "Data": data,
        "Run at": f"{run.time:%Y-%m-%d %H:%M:%S} UTC",
    } | ({"Without": _names(run.left_out)} if run.left_out else {})


def title(name: str, tally: RuleTally) -> str:
    return quote_name(name) + ("" if tally.kind == "rule" else f" ({tally.kind})")


def condition(tally: RuleTally) -> list[str]:
    """Its lines. A generated rule can be longer than anyone would read."""
    text = tally.text if len(tally.text) <= _LONGEST_RULE else tally.text[:_LONGEST_RULE] + "…"
    return text.expandtabs(4).split("\n") if text else []


def where(found: Located) -> str:
    return found.place if found.id is None else f"{found.place} (id {found.id[:_LONGEST_ID]})"


def values_of(example: Example) -> str:
    shown = _assignments(example.values)
    if example.cause:
        shown = f"{shown} ({example.cause})" if shown else example.cause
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
    sizes = (
        f"Labels: the rules allow the recorded output in {counted(labels.consistent, 'row')}, "
        f"and not in {labels.inconsistent:,}."
    )
    if not labels.inconsistent:
        return f"{sizes} So a model that obeys the rules could match every row."
    floor = share(labels.inconsistent, report.rows)
    return f"{sizes} So a model that obeys the rules must differ on {floor} of the rows, or more."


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
        if report.rows and (report.skipped or (report.labels and report.labels.inconsistent)):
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
    decisive = report.decisive
    counts = {
        name: tally.failed
        for name, tally in report.rules.items()
        if tally.by_row and tally.broken > tally.allowed
    }
    worst = max(counts, key=lambda n: (n in decisive, counts[n]), default=None)
    if worst is not None and (failed := counts[worst]):
        steps.append(
            f"Start with {quote_name(worst)}, which fails on {share(failed, report.rows)} of the "
            "rows: correct them, or change it if they are right."
        )
    whole = [name for name in decisive if not report.rules[name].by_row]
    if measured := [name for name in whole if report.rules[name].measured]:
        steps.append(f"See what was measured for {_names(measured)}.")
    if unmeasured := [name for name in whole if name not in measured]:
        steps.append(
            f"No rows are shown for {_names(unmeasured)}. To have a verdict for each row, write "
            "`a > 0` in place of `forall r in rows: r.a > 0`."
        )
    if report.let_through:
        steps.append("Give `tolerate 0` to each rule that --max-failed must never let through.")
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


def run_lines(report: Report) -> list[str]:
    return [f"{name + ':':8} {value}" for name, value in run_facts(report).items()]


def _counts(noun: str, tallies: Mapping[str, RuleTally]) -> list[str]:
    table = [[noun, "passed", "failed", "unknown"]]
    for name, tally in tallies.items():
        shown = quote_name(name) if tally.kind == noun else title(name, tally)
        shown += "" if tally.by_row else " (all the data)"
        counts = (tally.passed, tally.failed, tally.unknown)
        table.append([printable(shown), *(f"{count:,}" for count in counts)])
    return aligned(table) if tallies else []


def _has_findings(tally: RuleTally) -> bool:
    return bool(tally.failed or tally.unknown or tally.measured)


def _findings(tallies: Mapping[str, RuleTally]) -> list[list[str]]:
    return [rule_lines(name, tally) for name, tally in tallies.items() if _has_findings(tally)]


def rule_lines(name: str, tally: RuleTally) -> list[str]:
    heading = title(name, tally) + (f": {tally.message}" if tally.message else "")
    lines = [heading, *(f"  | {line}" for line in condition(tally))]
    if tally.tolerance or not tally.by_row:
        lines.append(f"  It {outcome(tally)}.")
    if tally.measured is not None:
        return lines + [f"  {text} = {value}" for text, value in tally.measured.items()]
    found = [f"{where(each)}: {values_of(each) or each.verdict}" for each in tally.examples]
    return lines + _listing("", found, tally.failed + tally.unknown)[1:]


def _without_findings(report: Report) -> list[str]:
    lines = []
    for name, tally in {**report.rules, **report.warnings}.items():
        if report.rows and not _has_findings(tally):
            first, *rest = condition(tally) or [tally.message or ""]
            tolerance = f" tolerate {tally.tolerance.text}" if tally.tolerance else ""
            lines += [f"{title(name, tally)}{tolerance}: {first}", *rest]
    return _listing("True throughout", lines)


def column_lines(name: str, tally: CellTally) -> list[str]:
    heading = f"column {quote_name(name)}: {counted(tally.count, 'invalid cell')}"
    lines = [f"{where(cell)}: {cell.problem}" for cell in tally.examples]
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
        lines.append(f"{where(row)}: {values + ' ' if values else ''}({_all_of(row.conflict)})")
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
