"""What every theorem returns."""

from __future__ import annotations

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Bound:
    """An upper bound on `quantity`, as a sum of named `terms`.

    `ceiling` is what the quantity cannot exceed in any case, and `lower` what it cannot go below.
    An `estimate` rests on a premise that was only observed, and certifies nothing.
    """

    quantity: str
    terms: dict[str, float]
    ceiling: float = 1.0
    lower: float = 0.0
    estimate: bool = False

    @property
    def value(self) -> float:
        """The sum of the terms. It is not clipped to the ceiling."""
        return math.fsum(self.terms.values())

    @property
    def vacuous(self) -> bool:
        """Whether the upper bound says no more than the ceiling does."""
        return not self.value < self.ceiling

    def __str__(self) -> str:
        parts = " + ".join(f"{term:.4g} ({name})" for name, term in self.terms.items())
        below = f"{self.lower:.4g} <= " if self.lower else ""
        warning = f"; vacuous, as it is at most {self.ceiling:.4g} anyway" if self.vacuous else ""
        warning += "; an estimate" if self.estimate else ""
        return f"{below}{self.quantity} <= {self.value:.4g} = {parts}{warning}"
