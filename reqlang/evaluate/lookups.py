"""A `Lookup`'s cells, arranged once for reading by many codes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from reqlang.data.columns import Column, Ragged, as_matrix, both
from reqlang.evaluate.vectors import Vector
from reqlang.language.program import Lookup
from reqlang.language.types import BoolType, Labels, SetType

_FEW_CHANGES = 6
_FEW_LABELS = 128


@dataclass(frozen=True, eq=False)
class Cells:
    vector: Vector
    # For truth values that seldom change from one code to the next: the codes at which they do.
    changes: list[int] | None = None

    @classmethod
    def of(cls, node: Lookup) -> Cells:
        if not len(node.cells):
            return cls(Vector.unknown(node.type))
        vector = Vector.of(Column.of(node.type, node.cells))
        match node.type:
            case BoolType() if vector.known is None:
                changes = np.flatnonzero(np.diff(vector.values, prepend=False))
                if 0 < len(changes) <= _FEW_CHANGES:
                    return cls(vector, changes.tolist())
            case SetType(Labels(size=size)) if size <= _FEW_LABELS:
                if isinstance(vector.values, Ragged):
                    return cls(Vector(as_matrix(vector.values, size), vector.known))
        return cls(vector)

    def read(self, codes: Vector) -> Vector:
        if codes.run is not None:
            return self.vector.take(codes.run)
        if self.changes is not None:  # A few comparisons cost less than one gather.
            truths = codes.values >= self.changes[0]
            for change in self.changes[1:]:
                truths ^= codes.values >= change
            return Vector(truths, codes.known)
        cells = self.vector.take(codes.values.astype(np.intp, copy=False))
        return Vector(cells.values, both(cells.known, codes.known))
