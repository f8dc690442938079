"""What a search is asked for, and what it answers. Ties always go to the smallest y."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

from reqlang.data.columns import Array
from reqlang.errors import ReqlangError
from reqlang.language.types import Value
from reqlang.search.layout import Scopes


@dataclass(frozen=True)
class Minimum:
    """The smallest feasible y."""


@dataclass(frozen=True)
class Nearest:
    """The feasible y that changes `y` least. Its numbers may be outside their range."""

    y: tuple[Value, ...]


@dataclass(frozen=True, eq=False)
class Highest:
    """The feasible label with the highest score. `scores` holds its one array."""

    scores: tuple[Array, ...]


@dataclass(frozen=True, eq=False)
class Weighted:
    """The feasible y with the highest weight, in the slots of a `Layout`."""

    weights: Array
    chained: tuple[int, ...] = ()
    scopes: Scopes = ()


Goal: TypeAlias = Minimum | Nearest | Highest | Weighted


@dataclass(frozen=True)
class Proposal:
    """A solver's answer, which the evaluator has yet to confirm."""

    y: tuple[Value, ...] | None
    status: Literal["found", "infeasible", "undecided"]
    optimal: bool = True  # False when the time ran out before the search ended.


class Undecided(ReqlangError):
    """The solver timed out or gave up."""
