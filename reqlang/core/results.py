"""What `check`, `verify` and `sample` answer."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from reqlang.core.explain import Explanation
from reqlang.data.columns import Mask
from reqlang.errors import Rejected
from reqlang.wording import listed, named
from reqlang_grammar import printable

Status: TypeAlias = Literal["kept", "repaired", "rejected"]
Reason: TypeAlias = Literal[
    "infeasible", "invalid_input", "invalid_output", "no_candidate", "undecided"
]

_REASONS: dict[Reason, str] = {
    "infeasible": "no output satisfies the rules for this input",
    "invalid_input": "the input is invalid",
    "invalid_output": "the model's answer is not an output of the declared type",
    "no_candidate": "nothing that was offered satisfies the rules",
    "undecided": "the search timed out, or found neither an output nor a proof that there is none",
}


class Repair(NamedTuple):
    """A y that the evaluator has found feasible, or why there is none."""

    y: tuple[Any, ...] | None
    reason: Reason | None = None
    conflict: tuple[str, ...] = ()
    optimal: bool = True


UNDECIDED = Repair(None, "undecided", optimal=False)


@dataclass(slots=True)
class Check:
    """c(x, y) for one pair. It is true when the pair is feasible, and `str()` says why not."""

    violated: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    invalid: dict[str, str] = field(default_factory=dict)
    _why: Explanation | str = field(default="", compare=False, repr=False)

    def __bool__(self) -> bool:
        return not self.violated and not self.invalid

    def __str__(self) -> str:
        return _lines("feasible" if self else "not feasible", self.invalid, self._why)


@dataclass(slots=True)
class Result:
    """What became of one model's answer. `str()` explains it."""

    y: Any
    status: Status
    proposed: Any
    violated: tuple[str, ...] = ()
    queries: int = 0
    solver_calls: int = field(default=0, compare=False)  # A solver may take another route.
    optimal: bool = True
    reason: Reason | None = None
    conflict: tuple[str, ...] = ()
    invalid: dict[str, str] = field(default_factory=dict)
    _why: Explanation | str = field(default="", compare=False, repr=False)

    @property
    def ok(self) -> bool:
        return self.reason is None

    def __str__(self) -> str:
        if self.reason is not None:
            headline = f"rejected ({self.reason}): {_REASONS[self.reason]}"
        elif self.status == "kept":
            headline = f"kept {_brief(self.y)}"
        else:
            headline = f"repaired {_brief(self.proposed)} to {_brief(self.y)}"
            if not self.optimal:
                headline += ", which may not be the best"
        if self.conflict:
            together = " together" if len(self.conflict) > 1 else ""
            headline += f"\n  nothing satisfies {listed(map(named, self.conflict))}{together}"
        return _lines(headline, self.invalid, self._why)


@dataclass(frozen=True, eq=False)
class Sample:
    """A training sample with the labels that the rules allow, asked once for all learners."""

    consistent: Mask  # The rows of S₁, whose true label is feasible.
    mask: Mask  # c(xᵢ, k), and all false in S₀.
    queries: int

    @property
    def bound(self) -> int:
        """K·|S₁| + |S₀|."""
        consistent = int(np.count_nonzero(self.consistent))
        return int(self.mask.shape[1]) * consistent + len(self) - consistent

    @property
    def error_floor(self) -> float:
        """|S₀|/m: the share of rows that every verified model gets wrong."""
        return int(np.count_nonzero(~self.consistent)) / max(len(self), 1)

    def __len__(self) -> int:
        return len(self.consistent)


def rejection(result: Result, row: int | None = None) -> Rejected:
    return Rejected(str(result) if row is None else f"row {row} was {result}", result, row)


def _lines(headline: str, invalid: Mapping[str, str], why: Explanation | str) -> str:
    problems = [f"{named(name)}: {problem}" for name, problem in invalid.items()]
    return "\n  ".join([headline, *problems, *str(why).splitlines()])


def _brief(value: object) -> str:
    if isinstance(value, frozenset):
        return "{" + listed(sorted(map(repr, value))) + "}"
    text = printable(repr(value))
    return text if len(text) <= 200 else text[:199] + "…"
