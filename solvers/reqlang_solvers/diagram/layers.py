"""The plain arrays of a diagram.

A chain has one layer for each of its variables. An assignment starts at node 0 of the first layer
and follows one edge in each. It is feasible unless it meets `DEAD`.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from reqlang_solvers.lazy import cached_property
from reqlang_solvers.objective import Factor

Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]

DEAD = -1  # So a spare last row in an array over nodes stands for it.
NO_SLOT = -1


@dataclass(frozen=True, eq=False)
class Classes:
    """The values of a variable, sorted into classes that the formula cannot tell apart."""

    of: Array  # The class of each value.
    members: Array  # The values, class by class.
    starts: Array  # Where each class begins among the members.


@dataclass(frozen=True, eq=False)
class Layer:
    position: int  # Among the evidence if `given`, otherwise among the choices.
    given: bool
    size: int
    children: Array  # (nodes, columns): a node of the next layer, or DEAD.
    classes: Classes | None = None  # What the columns are, unless they are the values.
    own: tuple[Factor, ...] = ()  # The factors of this choice alone.
    slots: tuple[Array, ...] = ()  # Like `children`, for each wider factor that ends here.

    def column(self, value: Any) -> Any:
        """The column of a value, or of each in an array."""
        return value if self.classes is None else self.classes.of[value]


@dataclass(frozen=True, eq=False)
class Chain:
    """The diagram of one independent group. Every node lies on a path to the end."""

    layers: tuple[Layer, ...]

    @cached_property
    def chosen(self) -> list[Layer]:
        """The layers of the choices, in their declared order."""
        return sorted((it for it in self.layers if not it.given), key=lambda it: it.position)

    @cached_property
    def reordered(self) -> bool:
        return self.chosen != [layer for layer in self.layers if not layer.given]

    @cached_property
    def nodes(self) -> int:
        return sum(len(layer.children) for layer in self.layers)

    @cached_property
    def edges(self) -> int:
        """Dead ones included."""
        return sum(layer.children.size for layer in self.layers)
