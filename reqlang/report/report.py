"""The result of validating data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from reqlang.data.columns import Mask
from reqlang.report.page import as_html
from reqlang.report.tally import CellTally, RuleTally
from reqlang.report.text import as_text


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """Which rows meet the requirement, and why the others do not."""

    passed: Mask  # c(x, y) for each row. Skipped rules play no part in it.
    rules: Mapping[str, RuleTally]  # Assumptions, then rules, each in file order.
    bad_cells: Mapping[str, CellTally]  # Only the columns that have one.
    skipped: tuple[str, ...]  # The rules that read an output, when the data holds none.
    absent_outputs: tuple[str, ...]

    @property
    def rows(self) -> int:
        return len(self.passed)

    @property
    def failed_rows(self) -> int:
        return self.rows - int(np.count_nonzero(self.passed))

    @property
    def ok(self) -> bool:
        """Whether there are rows, and all of them pass."""
        return self.rows > 0 and bool(self.passed.all())

    @property
    def invalid(self) -> dict[str, int]:
        """The number of bad cells in each column that has any."""
        return {column: tally.count for column, tally in self.bad_cells.items()}

    def followed_by(self, later: Report) -> Report:
        """The report of this data and then `later`'s, under the same rules."""
        bad_cells = dict(self.bad_cells)
        for column, cells in later.bad_cells.items():
            bad_cells[column] = bad_cells.get(column, CellTally()).followed_by(cells, self.rows)
        rules = {
            name: tally.followed_by(later.rules[name], self.rows)
            for name, tally in self.rules.items()
        }
        passed = np.concatenate([self.passed, later.passed])
        return Report(passed, rules, bad_cells, self.skipped, self.absent_outputs)

    def to_dict(self) -> dict[str, Any]:
        """Everything but `passed`, in plain values that JSON can hold."""
        return {
            "rows": self.rows,
            "ok": self.ok,
            "failed_rows": self.failed_rows,
            "rules": {
                name: asdict(tally) | {"examples": [asdict(row) for row in tally.examples]}
                for name, tally in self.rules.items()
            },
            "invalid": self.invalid,
            "invalid_examples": {
                column: [asdict(cell) for cell in tally.examples]
                for column, tally in self.bad_cells.items()
            },
            "skipped": list(self.skipped),
            "absent_outputs": list(self.absent_outputs),
        }

    def to_html(self) -> str:
        """A page that needs no other file."""
        return as_html(self, whole_page=True)

    def _repr_html_(self) -> str:
        return as_html(self, whole_page=False)

    def __str__(self) -> str:
        return as_text(self)

    def __repr__(self) -> str:
        return f"Report(rows={self.rows}, failed_rows={self.failed_rows}, ok={self.ok})"
