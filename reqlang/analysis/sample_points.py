"""A distance has no exact formula, so a sequence that one measures is tried at a few points."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, pairwise

from reqlang.analysis.slots import fit
from reqlang.language import functions
from reqlang.language.program import Call, Constant, Lookup, Node, Variable, walk
from reqlang.language.types import Number, SeqType, Value

_MOST_CENTRES = 12
_STEPS = (1, -1, 10, -10, 1000, -1000)
# Too large for a double once squared, and then as they are.
_OVERFLOWING: tuple[Number, ...] = (10**200, -(10**200), 10**309, -(10**309))


def sample_points(nodes: Sequence[Node], max_length: int) -> dict[str, list[Value]]:
    """For each name that a distance reads whole, valid values, with the simplest first."""
    centres: dict[Variable, list[Sequence[Number]]] = defaultdict(list)
    for node in nodes:
        if isinstance(node, Call) and node.function in functions.DISTANCES:
            for side in node.arguments:
                if isinstance(side, Variable) and side.role != "bound" and not side.owner:
                    centres[side] += islice(_constants(node), _MOST_CENTRES)
    points = {
        variable.name: _around(variable, centres[variable], max_length) for variable in centres
    }
    return {name: some for name, some in points.items() if some}


def may_overflow(point: Sequence[Number]) -> bool:
    return any(item in _OVERFLOWING for item in point)


def _constants(distance: Call) -> Iterator[Sequence[Number]]:
    for node in walk(distance.arguments):
        if isinstance(node, Constant | Lookup) and node.type in (
            a.type for a in distance.arguments
        ):
            cells = node.cells if isinstance(node, Lookup) else [node.value]
            yield from (cell for cell in cells if cell is not None)


def _around(variable: Variable, centres: list[Sequence[Number]], max_length: int) -> list[Value]:
    kind = variable.type
    assert isinstance(kind, SeqType)
    least, (_, low, high) = kind.bounds[0], kind.item.extent
    sizes = [size for size in range(least, max(least, max_length) + 1) if kind.admits(size)]
    levels = [level for level in (0, low, high, *_STEPS) if level is not None]
    points: list[Sequence[Number]] = [*centres]
    points += ([(a + b) // 2 for a, b in zip(*pair, strict=False)] for pair in pairwise(centres))
    points += ([level] * size for level in levels for size in sizes)
    points += ([item + step for item in centre] for step in _STEPS[:2] for centre in centres)
    points += ([far] + [low or 0] * (size - 1) for far in _OVERFLOWING for size in sizes)
    return [list(p) for p in dict.fromkeys(map(tuple, points)) if fit(kind, list(p)) is not None]
