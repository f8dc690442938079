"""What the page draws: a bar for each rule, and a grid of the rules that fail together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reqlang.validation.report import Report
    from reqlang.validation.tally import RuleTally

_GRID_RULES = 8  # As many as fit across a phone.


@dataclass(frozen=True)
class Overlaps:
    """`rows[i][j]` is the number of rows that meet neither `names[i]` nor `names[j]`."""

    names: list[str]
    rows: list[list[int]]
    left_out: int  # Rules that fail along with another, but have no room in the grid.


def unmet(tally: RuleTally) -> int:
    return tally.failed + tally.unknown


def worst_first(report: Report) -> list[tuple[str, RuleTally]]:
    """Ties stay in file order."""
    return sorted(report.rules.items(), key=lambda item: -unmet(item[1]))


def largest_pairs(report: Report) -> list[tuple[tuple[str, str], int]]:
    return sorted(report.together.items(), key=lambda item: (-item[1], item[0]))


def overlaps(report: Report) -> Overlaps:
    """The grid for the rules of the largest pairs."""
    chosen: set[str] = set()
    for pair, _ in largest_pairs(report):
        if len(chosen.union(pair)) <= _GRID_RULES:
            chosen.update(pair)
    names = [name for name, _ in worst_first(report) if name in chosen]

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
