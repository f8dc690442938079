"""The rules of credit.req, written by hand. It imports no library, so that a script starts fast."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

IN_FUNDS = "... >= 200 DM / salary for at least 1 year"
AMPLE_SAVINGS = ["500 <= ... < 1000 DM", "... >= 1000 DM"]
LABELS = ["bad", "good"]
RANGES = {"age": (18, 120), "amount": (0, None), "duration": (1, 120)}
MEMBERS = {
    "status": ["no checking account", "... < 0 DM", "0<= ... < 200 DM", IN_FUNDS],
    "savings": [
        "unknown/no savings account",
        "... < 100 DM",
        "100 <= ... < 500 DM",
        *AMPLE_SAVINGS,
    ],
    "employment_duration": [
        "unemployed",
        "< 1 yr",
        "1 <= ... < 4 yrs",
        "4 <= ... < 7 yrs",
        ">= 7 yrs",
    ],
    "other_debtors": ["none", "co-applicant", "guarantor"],
    "credit_risk": LABELS,
}


def conditions(
    column: Callable[[str], Any], equals: Callable[[str, str], Any]
) -> dict[str, Callable[[], Any]]:
    """Each rule, in operators that all three peers have. Integers spare them a division."""
    age, amount, duration = map(column, RANGES)
    return {
        "term_limit": lambda: (duration <= 60) | equals("credit_risk", "bad"),
        "large_loans": lambda: (
            (amount <= 10_000)
            | ~equals("other_debtors", "none")
            | equals("savings", AMPLE_SAVINGS[0])
            | equals("savings", AMPLE_SAVINGS[1])
            | equals("credit_risk", "bad")
        ),
        "instalment": lambda: (
            ~equals("employment_duration", "unemployed")
            | (amount <= 250 * duration)
            | equals("credit_risk", "bad")
        ),
        "age_at_end": lambda: (12 * age + duration < 900) | equals("credit_risk", "bad"),
        "small_and_safe": lambda: (
            (amount > 1500)
            | (duration > 12)
            | (age >= 70)
            | equals("employment_duration", "unemployed")
            | ~equals("status", IN_FUNDS)
            | equals("credit_risk", "good")
        ),
    }
