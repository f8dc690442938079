"""How many rows may fail before the data does: a rule's `tolerate`, or `--max-failed`."""

from __future__ import annotations

from dataclasses import dataclass
from fractions import Fraction

from reqlang.language.error_log import ErrorLog
from reqlang_grammar import tree, unparse


@dataclass(frozen=True)
class Tolerance:
    text: str  # As it was written.
    amount: int | Fraction  # A count of rows, or a share of them.

    def allowed(self, rows: int) -> int:
        return self.amount if isinstance(self.amount, int) else int(self.amount * rows)


def check_tolerance(rule: tree.Rule, errors: ErrorLog) -> Tolerance | None:
    written = rule.tolerance
    if written is None:
        return None
    amount, text = written.amount.value, unparse(written.amount)
    if rule.word == "warn":
        errors.refuse(
            "a `warn` never fails the data, so it has nothing to tolerate",
            written.span,
            "remove `tolerate`, or make it a `rule`",
        )
    if written.percent:
        if amount > 100:
            errors.refuse("no more than 100% of the rows can fail", written.span)
        return Tolerance(f"{text}%", Fraction(amount) / 100)
    if not isinstance(amount, int):
        errors.refuse(
            "a count of rows is written in digits alone",
            written.span,
            "for a share of the rows, write a percentage such as `tolerate 2%`",
        )
    return Tolerance(text, amount)
