"""How many failing rows to put up with."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from reqlang.errors import DataError
from reqlang.validation.report import Report
from reqlang.validation.text import as_text, skipped_count
from reqlang.wording import counted, quoted


@dataclass(frozen=True)
class Limit:
    text: str
    amount: int | Fraction  # A count of rows, or a share of them.

    @classmethod
    def parse(cls, text: str) -> Limit:
        text = text.strip()
        if re.fullmatch(r"[0-9]{1,30}", text):
            return cls(text, int(text))
        if found := re.fullmatch(r"([0-9]{0,30}\.?[0-9]{1,30}) ?(%?)", text):
            share = Fraction(found[1]) / (100 if found[2] else 1)
            if share < 1 or (share == 1 and found[2]):  # `1.0` could be one row, or all of them.
                return cls(text, share)
        raise DataError(
            "expected a count such as 10, a share below 1 such as 0.01, or a percentage such as "
            f"1%, got {quoted(text)}"
        )

    def allowed(self, rows: int) -> int:
        return self.amount if isinstance(self.amount, int) else int(self.amount * rows)


@dataclass(frozen=True)
class Limited:
    """A report, whose verdict is the limit's."""

    report: Report
    limit: Limit

    @property
    def allowed(self) -> int:
        return self.limit.allowed(self.report.rows)

    @property
    def ok(self) -> bool:
        return self.report.rows > 0 and self.report.failed_rows <= self.allowed

    def to_dict(self) -> dict[str, Any]:
        verdict = {"limit": self.limit.text, "allowed": self.allowed, "met": self.ok}
        return self.report.to_dict() | {"max_failed": verdict}

    def __str__(self) -> str:
        report = self.report
        if not report.rows:
            return as_text(report)
        verdict, side = ("OK", "within") if self.ok else ("FAILED", "more than")
        return as_text(
            report,
            f"{verdict}: {report.failed_rows:,} of {counted(report.rows, 'row')} did not pass, "
            f"which is {side} the {self.allowed:,} that --max-failed {self.limit.text} allows."
            + skipped_count(report),
        )
