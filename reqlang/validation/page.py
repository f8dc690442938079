"""A report as HTML: a page of its own, or a fragment for a notebook."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from reqlang.validation import text
from reqlang.validation.tally import MAX_PAIRED, RuleTally
from reqlang.wording import counted
from reqlang_grammar import printable, quote_name

if TYPE_CHECKING:
    import jinja2

    from reqlang.validation.report import Report

_UNFOLDED = 15  # How much of a long list shows before the reader asks for the rest.
_LISTED_PAIRS = 5
_GRID_RULES = 8  # As many as fit across a phone.


def as_html(report: Report, *, whole_page: bool) -> str:
    return _template().render(report=report, whole_page=whole_page)


def _shown(value: object) -> object:
    """What every `{{ }}` passes through before it is escaped."""
    if isinstance(value, int):
        return f"{value:,}"
    return value if hasattr(value, "__html__") else printable(str(value))  # A macro's own markup.


@cache
def _template() -> jinja2.Template:
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("reqlang.validation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(name=quote_name, counted=counted)
    environment.globals.update(
        text=text,
        verdicts=("passed", "failed", "unknown"),
        unfolded=_UNFOLDED,
        most_paired=MAX_PAIRED,
        listed_pairs=_LISTED_PAIRS,
    )
    for function in (largest_pairs, length, overlaps, percent, unmet, worst_first):
        environment.globals[function.__name__] = function
    return environment.get_template("report.html")


@dataclass(frozen=True)
class Overlaps:
    """`rows[i][j]` is the number of rows that meet neither `names[i]` nor `names[j]`."""

    names: list[str]
    rows: list[list[int]]
    left_out: int  # Rules that fail along with another, but do not fit in the grid.


def unmet(tally: RuleTally) -> int:
    return tally.failed + tally.unknown


def worst_first(tallies: Mapping[str, RuleTally]) -> list[tuple[str, RuleTally]]:
    """Those over their tolerance lead, and ties stay in file order."""

    def rank(tally: RuleTally) -> tuple[bool, int]:
        return not (tally.tolerance and tally.broken > tally.allowed), -unmet(tally)

    return sorted(tallies.items(), key=lambda item: rank(item[1]))


def largest_pairs(report: Report) -> list[tuple[tuple[str, str], int]]:
    return sorted(report.together.items(), key=lambda item: (-item[1], item[0]))


def overlaps(report: Report) -> Overlaps:
    """The grid for the rules of the largest pairs."""
    chosen: set[str] = set()
    for pair, _ in largest_pairs(report):
        if len(chosen.union(pair)) <= _GRID_RULES:
            chosen.update(pair)
    names = [name for name, _ in worst_first(report.rules) if name in chosen]

    def both(one: str, other: str) -> int:
        if one == other:
            return unmet(report.rules[one])
        return report.together.get((one, other)) or report.together.get((other, one), 0)

    paired = {name for pair in report.together for name in pair}
    rows = [[both(one, other) for other in names] for one in names]
    return Overlaps(names, rows, len(paired) - len(names))


def length(part: int, whole: int) -> str:
    """A share, for a style sheet."""
    return f"{100 * part / whole:.3f}%"


def percent(part: int, whole: int) -> str:
    """A share for people, which is 0% or 100% only if it is exactly so."""
    rounded = round(100 * part / whole)
    if rounded == 0 < part:
        return "<1%"
    return ">99%" if rounded == 100 and part < whole else f"{rounded}%"
