"""What every estimator needs: clones that share the rules, and `classes_` in sorted order."""

from __future__ import annotations

import copy
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np

from reqlang.core.label_scores import positions_of
from reqlang.data.columns import Array
from reqlang.data.labels import LabelSpace
from reqlang.data.outputs import public_batch
from reqlang.language.types import EnumType
from reqlang.verifier import Verifier

Rules: TypeAlias = Verifier | str | os.PathLike[str] | None


class SharesRules:
    """A mixin, listed before `BaseEstimator`, for an estimator with a parameter `rules`.

    `clone` would deep-copy a verifier, which compiles it again and starts its totals afresh.
    """

    rules: Rules

    def __sklearn_clone__(self) -> Self:
        bare = copy.copy(self)
        bare.rules = None
        cloned: Self = super(SharesRules, bare).__sklearn_clone__()  # type: ignore[misc]
        cloned.rules = self.rules
        return cloned


@dataclass(frozen=True, eq=False)
class Classes:
    """Every declared label, sorted as scikit-learn's metrics expect.

    For a table in declared order, `table[:, order]` is in the order of `labels`.
    """

    labels: Array  # `classes_`
    order: Array  # The declared position of each of `labels`.

    @classmethod
    def of(cls, space: LabelSpace) -> Classes:
        declared = _declared(space)
        order = np.arange(space.size)
        with suppress(TypeError):  # A function's labels need not be comparable.
            order = np.argsort(declared, kind="stable")
        return cls(declared[order], order)

    @property
    def places(self) -> Array:
        """Where each declared label stands in `labels`."""
        return np.argsort(self.order)


def declared_positions(space: LabelSpace, labels: Sequence[Any] | Array, what: str) -> Array:
    """The declared position of each of some distinct labels. One not declared is a `DataError`."""
    return np.array(positions_of(space, labels, what), dtype=np.intp)


def _declared(space: LabelSpace) -> Array:
    """The labels in the dtype that `verify_batch` returns."""
    members, kinds = space.members, {type(member) for member in space.members}
    if not isinstance(space.type, EnumType):
        return np.asarray(public_batch(space.column(np.arange(space.size))))
    if len(kinds) == 1 and np.isscalar(members[0]):
        natural = np.array(members)
        if natural.tolist() == list(members):
            return natural
    return np.fromiter(members, dtype=object, count=space.size)
