"""The result of validating data."""

from __future__ import annotations

import datetime
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import asdict, dataclass, field, replace
from itertools import combinations, islice
from typing import Any, TypeAlias

import numpy as np

from reqlang.data.columns import Mask
from reqlang.errors import UnsupportedError
from reqlang.language.program import Program, Tolerance
from reqlang.validation.page import as_html
from reqlang.validation.tally import (
    MAX_PAIRED,
    CellTally,
    Infeasible,
    LabelTally,
    Located,
    RuleTally,
    SearchTally,
)
from reqlang.validation.text import as_text
from reqlang.wording import named
from reqlang_solvers.lazy import cached_property

Pairs: TypeAlias = Mapping[tuple[str, str], int]


@dataclass(frozen=True)
class Run:
    """What a report is about, and when it was made."""

    rules: str  # The rule file, as it was named.
    sha256: str
    data: tuple[str, ...]  # The files, as they were named. Data in memory has no name.
    time: datetime.datetime  # When it started, in UTC.
    left_out: tuple[str, ...] = ()  # The file's data set rules, if it was loaded without them.
    files: tuple[tuple[str, str], ...] = ()  # Each with its own hash, if there are several.

    @classmethod
    def starting(cls, program: Program, data: Iterable[str] = ()) -> Run:
        now = datetime.datetime.now(datetime.UTC)
        sources = program.sources
        files = tuple((file.name, file.sha256) for file in sources.files) if sources.links else ()
        return cls(sources.root.name, program.sha256, tuple(data), now, program.left_out, files)

    def followed_by(self, later: Run) -> Run | None:
        """`None` if no one rule file can be named for both."""
        if self.sha256 != later.sha256:
            return None
        return replace(self, data=self.data + later.data, time=min(self.time, later.time))

    def to_dict(self) -> dict[str, Any]:
        """Without the time, since programs compare the results of two runs."""
        files = [{"file": name, "sha256": sha256} for name, sha256 in self.files]
        return {
            "rules": self.rules,
            "sha256": self.sha256,
            **({"files": files} if files else {}),
            "data": list(self.data),
            "left_out": list(self.left_out),
        }


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Which rows meet the requirement, and why the others do not. `str()` is a summary.

    Attributes
    ----------
    ok : bool
        Whether there are rows, and nothing fails but what a rule tolerates.
    rows, failed_rows : int
    passed : ndarray of bool
        c(x, y) for each row.
    rules, warnings : mapping
        By name, the rows on which each failed or was unknown, with examples.
    run : Run or None
        The rule file (`rules`), its `sha256`, the files of `data`, and the `time` of the start.
        If the file includes others, `files` pairs each file's name with its own hash.
    max_failed : Tolerance or None
        How many of `untolerated_rows` the verdict puts up with. Only `--max-failed` sets it.
    invalid, bad_cells : mapping
        By column, the number of bad cells, and examples.
    skipped : tuple of str
        The rules that read an output, when the data holds none.
    notes : tuple of str
        What the reader assumed.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
    >>> report = rules.validate({"n": [1, 3], "y": [2, 2]})
    >>> report.passed.tolist(), report.rules["cap"].failed
    ([False, True], 1)
    """

    passed: Mask  # c(x, y) for each row. Skipped rules play no part in it.
    rules: Mapping[str, RuleTally]  # Assumptions, then rules, each in file order.
    bad_cells: Mapping[str, CellTally]  # Only the columns that have one.
    skipped: tuple[str, ...]  # The rules that read an output, when the data holds none.
    absent_outputs: tuple[str, ...]
    labelled: bool = False  # Whether the data holds outputs.
    together: Pairs = field(default_factory=dict)  # The rows on which neither rule is true.
    notes: tuple[str, ...] = ()  # What the reader assumed.
    _search: SearchTally | Callable[[], SearchTally | None] | None = None
    warnings: Mapping[str, RuleTally] = field(default_factory=dict)
    # `passed` without the rules that have a tolerance or are about the data set, if there are any.
    _passed_others: Mask | None = None
    _infeasible_pairs: int | None = None  # `failed_rows` without the data set rules, if any.
    run: Run | None = None
    max_failed: Tolerance | None = None

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update({"warnings": {}} | state)  # An earlier release's has none.

    @property
    def rows(self) -> int:
        """The number of rows that were checked."""
        return len(self.passed)

    @property
    def failed_rows(self) -> int:
        """The number of rows for which `passed` is false."""
        return self.rows - int(np.count_nonzero(self.passed))

    @property
    def ok(self) -> bool:
        """Whether there are rows, and nothing fails but what a rule tolerates."""
        return self.rows > 0 and not self.has_too_many_failures and not self.decisive

    @property
    def has_too_many_failures(self) -> bool:
        """Whether `untolerated_rows` are more than `max_failed` allows."""
        allowed = 0 if self.max_failed is None else self.max_failed.allowed(self.rows)
        return self.untolerated_rows > allowed

    @property
    def untolerated_rows(self) -> int:
        """The rows that have a bad cell, or break a rule of c that has no tolerance."""
        passed = self.passed if self._passed_others is None else self._passed_others
        return self.rows - int(np.count_nonzero(passed))

    @property
    def decisive(self) -> tuple[str, ...]:
        """The rules that are over their tolerance, and the broken rules about the data set."""
        return tuple(
            name
            for name, tally in self.rules.items()
            if (tally.tolerance or tally.dataset) and tally.broken > tally.allowed
        )

    @property
    def let_through(self) -> tuple[str, ...]:
        """The rules whose failures only `--max-failed` puts up with."""
        if not self.ok:
            return ()
        return tuple(name for name, own in self.rules.items() if own.broken and not own.tolerance)

    @property
    def invalid(self) -> dict[str, int]:
        """The number of bad cells in each column that has any."""
        return {column: tally.count for column, tally in self.bad_cells.items()}

    @property
    def labels(self) -> LabelTally | None:
        """How many rows' own outputs are feasible. `None` if the data holds no outputs."""
        failed = self.failed_rows if self._infeasible_pairs is None else self._infeasible_pairs
        return LabelTally(self.rows - failed, failed) if self.labelled else None

    @property
    def never_applied(self) -> tuple[str, ...]:
        """The rules whose condition was true on no row, so that the data did not test them."""
        return tuple(name for name, tally in self.rules.items() if tally.applied is False)

    @cached_property
    def infeasible(self) -> Infeasible | None:
        """`None` where outputs cannot be searched. Data in memory is searched on first use."""
        search = self.searched()
        return None if search is None else search.summary()

    def searched(self) -> SearchTally | None:
        """Run the search for rows with no feasible output, unless that has been done.

        Returns
        -------
        SearchTally or None
            The counts that `infeasible` sums up. `None` where outputs cannot be searched.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
        >>> rules.validate({"n": [-1, 3]}).searched().summary().rows
        1
        """
        search = self._search
        if callable(search):
            search = search()
            object.__setattr__(self, "_search", search)
        return search

    def __getstate__(self) -> dict[str, Any]:
        self.searched()
        return self.__dict__

    def followed_by(self, later: Report) -> Report:
        """Add up the reports of two parts of the data.

        Parameters
        ----------
        later : Report
            That of the next part, under the same rules.

        Returns
        -------
        Report

        Raises
        ------
        UnsupportedError
            If a rule is about the whole data set, since no part can judge it.
        """
        for name, tally in {**self.rules, **self.warnings, **later.rules, **later.warnings}.items():
            if tally.dataset:
                raise UnsupportedError(
                    f"{named(name)} is about the whole data set, so reports of its parts do not "
                    "add up; validate the parts together"
                )
        return merged([self, later])

    def without_run(self) -> Report:
        """Leave out the names, the hash and the time, so that two reports can be compared.

        Returns
        -------
        Report

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads("input n: int  rule small: n < 3")
        >>> one, other = (rules.validate({"n": [1, 3]}).without_run() for _ in range(2))
        >>> str(one) == str(other)
        True
        """
        return replace(self, run=None)

    def to_dict(self) -> dict[str, Any]:
        """Everything but `passed`, in plain values that JSON can hold."""
        labels, infeasible = self.labels, self.infeasible
        plain = {
            "verdict": "ok" if self.ok else "failed",
            "run": self.run and self.run.to_dict(),
            "rows": self.rows,
            "ok": replace(self, max_failed=None).ok,
            "failed_rows": self.failed_rows,
            "rules": {name: _plain_tally(tally) for name, tally in self.rules.items()},
            "warnings": {name: _plain_tally(tally) for name, tally in self.warnings.items()},
            "invalid": self.invalid,
            "invalid_examples": {
                column: [_plain_row(cell) for cell in tally.examples]
                for column, tally in self.bad_cells.items()
            },
            "skipped": list(self.skipped),
            "absent_outputs": list(self.absent_outputs),
            "labels": labels and asdict(labels) | {"error_floor": labels.error_floor},
            "infeasible": infeasible and _plain_infeasible(infeasible),
            "never_applied": list(self.never_applied),
            "together": _groups(self.together.items()),
            "notes": list(self.notes),
        }
        if (limit := self.max_failed) is not None:
            plain["max_failed"] = {
                "limit": limit.text,
                "allowed": limit.allowed(self.rows),
                "met": self.ok,
                "let_through": list(self.let_through),
            }
        return plain

    def to_html(self) -> str:
        """A page that needs no other file."""
        return as_html(self, whole_page=True)

    def _repr_html_(self) -> str:
        return as_html(self, whole_page=False)

    def __str__(self) -> str:
        return as_text(self)

    def __repr__(self) -> str:
        return f"Report(rows={self.rows}, failed_rows={self.failed_rows}, ok={self.ok})"


def with_dataset_rule(
    report: Report, name: str, tally: RuleTally, holds: Mask | None = None
) -> Report:
    """Add a rule or a warning that was judged on all the data.

    `holds` is where it is true, if it has a verdict for each row.
    """
    tally = replace(tally, dataset=True)
    if tally.kind == "warning":
        return replace(report, warnings={**report.warnings, name: tally})
    if report._infeasible_pairs is None:
        report = replace(report, _infeasible_pairs=report.failed_rows)
    passed, others = report.passed, report._passed_others
    if holds is not None:
        passed, others = passed & holds, passed if others is None else others
    rules = {**report.rules, name: tally}
    return replace(report, passed=passed, rules=rules, _passed_others=others)


def _plain_row(found: Located) -> dict[str, Any]:
    return {key: value for key, value in asdict(found).items() if key != "id" or value is not None}


def _plain_tally(tally: RuleTally) -> dict[str, Any]:
    tolerance = tally.tolerance and {
        "limit": tally.tolerance.text,
        "allowed": tally.allowed,
        "met": tally.broken <= tally.allowed,
    }
    examples = list(map(_plain_row, tally.examples))
    return asdict(tally) | {"examples": examples, "tolerance": tolerance}


def _groups(counts: Iterable[tuple[tuple[str, ...], int]]) -> list[dict[str, Any]]:
    return [{"rules": list(rules), "rows": rows} for rules, rows in counts]


def _plain_infeasible(found: Infeasible) -> dict[str, Any]:
    return {
        "rows": found.rows,
        "undecided": found.undecided,
        "unsearched": found.unsearched,
        "conflicts": _groups(found.conflicts.items()),
        "examples": [_plain_row(row) | {"conflict": list(row.conflict)} for row in found.examples],
    }


def kept_pairs(counts: Pairs, rules: Mapping[str, RuleTally]) -> Pairs:
    """The counts for the pairs among the first `MAX_PAIRED` rules that are ever not true.

    Such a rule is among the first in each part where it fails too, so these counts are exact.
    """
    broken = (name for name, tally in rules.items() if tally.failed or tally.unknown)
    pairs = combinations(islice(broken, MAX_PAIRED), 2)
    return {pair: counts[pair] for pair in pairs if counts.get(pair)}


def merged(reports: Iterable[Report]) -> Report:
    """The report of consecutive parts, of which there is at least one."""
    total = Total()
    for report in reports:
        total.add(report)
    return total.report()


class Total:
    """The reports of consecutive parts, added up as they come."""

    def __init__(self) -> None:
        self._passed = bytearray()
        self._passed_others = bytearray()
        self._sum: Report | None = None  # All but those two.

    @property
    def searches_left(self) -> int:
        """How many more rows may get a search of their own."""
        search = None if self._sum is None else self._sum.searched()
        return (search or SearchTally()).searches_left

    def add(self, later: Report) -> None:
        offset = len(self._passed)
        self._passed += np.ascontiguousarray(later.passed).data
        if later._passed_others is not None:
            self._passed_others += np.ascontiguousarray(later._passed_others).data
        self._sum = later if self._sum is None else _added(self._sum, later, offset)

    def report(self) -> Report:
        assert self._sum is not None
        passed, others = (np.frombuffer(each, bool) for each in (self._passed, self._passed_others))
        return replace(self._sum, passed=passed, _passed_others=others if len(others) else None)


def _added(early: Report, later: Report, offset: int) -> Report:
    bad_cells = dict(early.bad_cells)
    for column, cells in later.bad_cells.items():
        bad_cells[column] = bad_cells.get(column, CellTally()).followed_by(cells, offset)
    rules, warnings = (
        {name: own.followed_by(theirs[name], offset) for name, own in ours.items()}
        for ours, theirs in ((early.rules, later.rules), (early.warnings, later.warnings))
    )
    first, second = early.searched(), later.searched()
    return replace(
        early,
        rules=rules,
        warnings=warnings,
        run=early.run and later.run and early.run.followed_by(later.run),
        bad_cells=by_first_row(bad_cells),
        together=kept_pairs(Counter(early.together) + Counter(later.together), rules),
        notes=tuple(dict.fromkeys(early.notes + later.notes)),
        _search=first and second and first.followed_by(second, offset),
    )


def by_first_row(bad_cells: Mapping[str, CellTally]) -> dict[str, CellTally]:
    """By each column's first bad row, which does not depend on how the data was split."""
    return dict(sorted(bad_cells.items(), key=lambda item: (item[1].examples[0].row, item[0])))
