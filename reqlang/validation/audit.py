"""What the rules do to a model's 0-1 error. It holds counts, so parts add up exactly."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

from reqlang.errors import DataError
from reqlang.validation.binomial import exact_interval
from reqlang.wording import aligned, counted, escaped

_SHARES = ("error_before", "error_after", "error_floor")
_INTERVALS = ("interval_before", "interval_after", "interval_floor")


@dataclass(frozen=True)
class Errors:
    """Counts among some of the rows, and their shares of all `rows`."""

    rows: int
    wrong_before: int
    wrong_after: int
    inconsistent: int  # The true output is not feasible.
    fixed: int
    broken: int
    rejected: int
    confidence: float

    @property
    def error_before(self) -> float:
        return self.wrong_before / max(self.rows, 1)

    @property
    def error_after(self) -> float:
        return self.wrong_after / max(self.rows, 1)

    @property
    def error_floor(self) -> float:
        return self.inconsistent / max(self.rows, 1)

    @property
    def interval_before(self) -> tuple[float, float]:
        return exact_interval(self.wrong_before, self.rows, self.confidence)

    @property
    def interval_after(self) -> tuple[float, float]:
        return exact_interval(self.wrong_after, self.rows, self.confidence)

    @property
    def interval_floor(self) -> tuple[float, float]:
        return exact_interval(self.inconsistent, self.rows, self.confidence)

    def to_dict(self) -> dict[str, Any]:
        """Give it as plain values that JSON can hold."""
        names = [*(field.name for field in fields(Errors)), *_SHARES]
        intervals = {name: list(getattr(self, name)) for name in _INTERVALS}
        return {name: getattr(self, name) for name in names} | intervals

    def _plus(self, later: Errors) -> Self:
        counts = (field.name for field in fields(Errors) if field.name != "confidence")
        return replace(self, **{n: getattr(self, n) + getattr(later, n) for n in counts})


@dataclass(frozen=True)
class Audit(Errors):
    """A model's error before and after verification. `str()` is a table.

    Attributes
    ----------
    rows, wrong_before, wrong_after, fixed, broken, rejected : int
    inconsistent : int
        The rows whose true output is not feasible.
    error_before, error_after, error_floor : float
        The shares of `wrong_before`, `wrong_after` and `inconsistent`.
    interval_before, interval_after, interval_floor : tuple of float
        Their exact binomial intervals, at `confidence`.
    rules : mapping
        The same counts for the rows in which the answer or the true output breaks each rule.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
    >>> audit = rules.audit({"n": [1, 3]}, [0, 2], [2, 2])
    >>> audit.error_before, audit.error_after
    (0.5, 0.0)
    """

    invalid_truth: int  # True outputs that are missing or do not fit their declaration.
    rules: Mapping[str, Errors]

    def followed_by(self, later: Audit) -> Audit:
        """Add up the audits of two parts, which gives that of the whole.

        Parameters
        ----------
        later : Audit
            That of the next part.

        Returns
        -------
        Audit

        Raises
        ------
        DataError
            If its rules or its confidence differ.
        """
        if not (
            isinstance(later, Audit)
            and (list(later.rules), later.confidence) == (list(self.rules), self.confidence)
        ):
            raise DataError("only audits with the same rules and confidence add up")
        return replace(
            self._plus(later),
            invalid_truth=self.invalid_truth + later.invalid_truth,
            rules={name: own._plus(later.rules[name]) for name, own in self.rules.items()},
        )

    def to_dict(self) -> dict[str, Any]:
        """Give it as plain values that JSON can hold."""
        rules = {name: errors.to_dict() for name, errors in self.rules.items()}
        return super().to_dict() | {"invalid_truth": self.invalid_truth, "rules": rules}

    def __str__(self) -> str:
        if not self.rows:
            return "No rows to audit."
        table = [("error", "rows", "share", f"{100 * self.confidence:.10g}% interval")]
        digits = max(1, (len(str(self.rows)) - 1) // 2)  # Intervals narrow as the root of m.
        for name, count, (low, high) in [
            ("before", self.wrong_before, self.interval_before),
            ("after", self.wrong_after, self.interval_after),
            ("floor", self.inconsistent, self.interval_floor),
        ]:
            span = f"{_percent(low, digits)} to {_percent(high, digits)}"
            table.append((name, f"{count:,}", _percent(count / self.rows, digits), span))
        lines = [
            f"Of {counted(self.rows, 'row')}, verifying fixed {self.fixed:,} "
            f"and broke {self.broken:,}.",
            "",
            *aligned(table),
        ]
        by_rule = [
            (escaped(name), *(f"{count:,}" for count in counts))
            for name, e in self.rules.items()
            if any(counts := (e.wrong_before, e.wrong_after, e.inconsistent, e.fixed, e.broken))
        ]
        if by_rule:
            heading = ("rows by rule", "before", "after", "floor", "fixed", "broken")
            lines += ["", *aligned([heading, *by_rule])]
        if self.rejected or self.invalid_truth:
            lines.append("")
        if self.rejected:
            lines.append(f"Rejected, and so wrong after: {counted(self.rejected, 'row')}.")
        if self.invalid_truth:
            lines.append(
                "The true output is missing or does not fit its declaration, and so is part of "
                f"the floor: {counted(self.invalid_truth, 'row')}."
            )
        return "\n".join(lines)


def _percent(share: float, least_digits: int) -> str:
    """It is 0% or 100% only if it is exactly so."""
    for digits in range(least_digits, 13):
        if share in (0, 1) or 0 < round(100 * share, digits) < 100:
            break
    return f"{share:.{digits}%}"
