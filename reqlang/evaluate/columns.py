"""c(x, y) for many rows at once, with the same answers as for one.

A frame binds variables to columns. Each node is computed in the outermost frame that binds all it
reads, so the part of a rule that reads only x is shared by every y that is tried.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from reqlang.data.columns import (
    Array,
    CodeRun,
    Column,
    Mask,
    Ragged,
    Rows,
    as_matrix,
    both,
    code_run,
)
from reqlang.evaluate import logic, numbers, ratios
from reqlang.evaluate.estimates import Estimate
from reqlang.evaluate.joins import JoinIndex
from reqlang.evaluate.operations import OPERATIONS
from reqlang.evaluate.vectors import Vector, pick, stretch, to_column
from reqlang.language.program import Constant, Lookup, Node, Program, Variable, walk
from reqlang.language.types import BoolType, Labels, SetType, Value

_FRAME_BYTES = 2**28  # About the most memory that one block of rows takes.
_FEWEST_ROWS, _MOST_ROWS = 2**8, 2**18  # Of a block.
# A persistent frame keeps its values from one x to the next. These limit their size and number.
_PERSISTENT_CELLS, _PERSISTENT_FRAMES = 2**23, 64
_SHORT_SCALE = 1e4  # A short decimal has at most four places, as money does.
_FEW_CHANGES = 6  # See `LookupCells.changes`.
_FEW_LABELS = 128  # Sets of up to this many labels are looked up as a matrix.


@dataclass(frozen=True, eq=False)
class LookupCells:
    """A `Lookup`'s cells, arranged once for reading by many codes."""

    vector: Vector
    # For truth values that seldom change from one code to the next: the codes at which they do.
    changes: list[int] | None = None

    @classmethod
    def of(cls, node: Lookup) -> LookupCells:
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


class ColumnEvaluator:
    """Makes the frames for one program, and holds the caches that they share.

    Threads may share it: what it keeps is the same whoever computes it.
    """

    def __init__(self, program: Program | None = None) -> None:
        rules = () if program is None else program.row_rules
        roots = [rule.condition for rule in rules]
        uses = Counter(roots)
        uses.update(child for node in walk(roots) for child in node.children)
        self.shared = frozenset(node for node, count in uses.items() if count > 1)
        kept = sum(2 if isinstance(n.type, BoolType) else 16 for n in self.shared if n.free)
        row_bytes = 1 + 2 * len(roots) + kept
        self.block_rows = min(max(_FRAME_BYTES // row_bytes, _FEWEST_ROWS), _MOST_ROWS)
        self.constants = Frame(self, 1, {}, persistent=True)
        self.cells = lru_cache(maxsize=len(uses) + 64)(LookupCells.of)
        self.run_frame = lru_cache(maxsize=_PERSISTENT_FRAMES)(self._run_frame)

    def frame(self, size: int, columns: Mapping[Variable, Column]) -> Frame:
        return Frame(self, size, _vectors(columns))

    def row_frame(self, compute: Callable[[Node], Value]) -> Frame:
        """For one x with few items, whose own parts `compute` finds sooner than NumPy would."""
        return _RowFrame(self, compute)

    def _run_frame(self, variable: Variable, start: int, stop: int) -> Frame:
        """Keeps what depends on a table's rows alone from one x to the next."""
        codes = code_run(variable.type, start, stop)
        return Frame(self, stop - start, _vectors({variable: codes}), persistent=True)


def _vectors(columns: Mapping[Variable, Column]) -> dict[Node, Vector]:
    return {variable: Vector.of(column) for variable, column in columns.items()}


class Frame:
    """Variables bound to columns of `size` rows, and the values computed from them so far.

    Callers use the methods from `evaluate` to `bind`. The rest are for `operations.py`.
    """

    def __init__(
        self,
        evaluator: ColumnEvaluator,
        size: int,
        bound: Mapping[Node, Vector],
        *,
        exact: bool = False,
        persistent: bool = False,
    ) -> None:
        self.evaluator = evaluator
        self.size = size
        self.exact = exact  # No number is an `Estimate`, whatever that costs.
        self._bound = bound
        self._variables = frozenset(bound)
        self._remembered = dict(bound)
        self._operands: dict[Node, Vector] = {}
        self._capacity = _PERSISTENT_CELLS // max(size, 64) + 64 if persistent else None
        self._parent: Frame | None = None
        self._rows: Array | None = None  # The parent's row for each of these, or one for all.
        self._run: Frame | None = None  # Has the same rows, and binds one variable only.
        self._latest: tuple[Node, Vector] | None = None
        self.indexes: dict[Node, JoinIndex] = {}  # Of the joins with tables that it binds.
        # Gets the size of each frame within this one, and may raise to stop the work.
        self.on_steps: Callable[[int], None] | None = None

    def evaluate(self, node: Node) -> Column:
        """A column of length `size`, or of length 1 if it is the same for all rows."""
        if not self.size:
            return Column.of(node.type, [])
        with np.errstate(all="ignore"):
            return to_column(node.type, self.exactly(node))

    def in_each_row(self, node: Node) -> Column:
        """`evaluate`, always of length `size`."""
        return self.evaluate(node).stretched(self.size)

    def holds(self, node: Node) -> Mask:
        """Where the condition is known and true. Not to be written to."""
        return self._where_is(True, node)

    def fails(self, node: Node) -> Mask:
        """Where the condition is known and false. Not to be written to."""
        return self._where_is(False, node)

    def bind(self, columns: Mapping[Variable, Column], rows: Rows | None = None) -> Frame:
        """A child that binds more variables, and whose row j is row `rows[j]` of this frame."""
        if isinstance(rows, slice):
            rows = np.arange(*rows.indices(self.size))
        size = self.size if rows is None else len(rows)
        if size == 1:
            size = next((len(column) for column in columns.values() if len(column) != 1), 1)
        child = self.child(_vectors(columns), None if rows is None else np.asarray(rows), size)
        for variable, column in columns.items():
            if isinstance(column, CodeRun) and len(column) > 1:
                child._run = self.evaluator.run_frame(variable, column.start, column.stop)
        return child

    def _where_is(self, truth: bool, node: Node) -> Mask:
        if not self.size:
            return np.zeros(0, dtype=bool)
        latest = self._latest
        if latest is None or latest[0] is not node:
            with np.errstate(all="ignore"):
                latest = self._latest = node, self.value(node)
        mask = logic.where_is(truth, latest[1])
        return mask if len(mask) == self.size else np.full(self.size, mask[0])

    def child(self, bound: Mapping[Node, Vector], rows: Array | None, size: int) -> Frame:
        if self.on_steps is not None:
            self.on_steps(size)
        child = self._inner(size, bound, self.exact)
        child._parent = self
        child._rows = None if rows is None else rows.astype(np.intp, copy=False)
        return child

    def _inner(self, size: int, bound: Mapping[Node, Vector], exact: bool) -> Frame:
        frame = Frame(self.evaluator, size, bound, exact=exact)
        frame.on_steps = self.on_steps
        return frame

    def run_child(self, variable: Variable, start: int, stop: int, row: Array) -> Frame:
        """A child in which one row of this frame meets consecutive integers."""
        run = self.evaluator.run_frame(variable, start, stop)
        child = self.child(run._bound, row, run.size)
        child._run = None if self.exact else run
        return child

    def detached(self, variables: frozenset[Variable], exact: bool = False) -> Frame:
        """A frame with no parent and only these variables. It has one row if they do not vary."""
        if not variables:  # It may outlive this call, and the rules too.
            return Frame(ColumnEvaluator(), 1, {}, exact=exact)
        size = self.size if any(map(self.varies, variables)) else 1
        rows = None if size > 1 else np.zeros(1, dtype=np.intp)
        bound: dict[Node, Vector] = {v: self.value(v).take(rows) for v in variables}
        return self._inner(size, bound, exact)

    def home_of(self, variables: frozenset[Variable]) -> tuple[Frame, Array | None]:
        """The outermost frame that has them all, and its row for each row of this one."""
        frame, rows = self, None
        while frame._parent is not None and variables.isdisjoint(frame._variables):
            if frame._rows is not None:
                rows = pick(frame._rows, rows)
            frame = frame._parent
        return frame, rows

    def _home(self, node: Node) -> tuple[Frame, Array | None]:
        """The frame that computes a node, and its row for each row of this one."""
        if not node.free:
            estimated = self.exact and not isinstance(node, Constant)
            return self if estimated else self.evaluator.constants, None
        frame, rows = self.home_of(node.free)
        if frame._run is not None and node.free <= frame._run._variables:
            frame = frame._run
        return frame, rows

    def _remember(self, node: Node) -> Vector:
        vector = self._remembered.get(node)
        if vector is None:
            if self._capacity is not None and len(self._remembered) > self._capacity:
                self._remembered, self._operands = dict(self._bound), {}
            vector = self._remembered[node] = OPERATIONS[type(node)](self, node)
        return vector

    def value(self, node: Node) -> Vector:
        """The node in each row. Unless the frame is exact, numbers may be estimates."""
        vector = self._remembered.get(node)
        if vector is not None:
            return vector
        home, rows = self._home(node)
        shared = node in self.evaluator.shared
        if home is self:
            return self._remember(node) if shared else OPERATIONS[type(node)](self, node)
        vector = home._remember(node).take(rows)
        if shared and rows is not None:
            self._remembered[node] = vector
        return vector

    def operand(self, node: Node) -> Vector:
        """A node's numbers, ready for arithmetic."""
        home, rows = self._home(node)
        vector = home._operands.get(node)
        if vector is None:
            keep = home is not self or node in self.evaluator.shared
            vector = home._remember(node) if keep else self.value(node)
            vector = Vector(numbers.prepare(vector.values, home.exact), vector.known)
            if keep:
                home._operands[node] = vector
        return vector.take(rows)

    def source(self, node: Node) -> tuple[Vector, Array | None]:
        """A node's sets or sequences where they already lie, and which of them each row has."""
        home, rows = self._home(node)
        if isinstance(node, Lookup):
            codes = home._remember(node.code)
            if codes.known is None and codes.run is None and isinstance(codes.values, np.ndarray):
                rows = pick(codes.values, rows).astype(np.intp, copy=False)
                return self.evaluator.cells(node).vector, rows
        vector = self.value(node) if home is self else home._remember(node)
        return vector, rows

    def varies(self, variable: Variable) -> bool:
        """Whether the variable may differ from row to row."""
        vector, rows = self.source(variable)
        return len(vector) > 1 and (rows is None or len(rows) > 1)

    def exactly(self, node: Node) -> Vector:
        """`value`, but never an estimate."""
        vector = self.value(node)
        if isinstance(vector.values, Estimate):
            return self._exact_frame(node, None).value(node)
        return vector

    def redo(self, node: Node, rows: Array) -> Iterator[tuple[Array, Vector]]:
        """The node computed exactly on some rows, group by group.

        Rows of short decimals go apart from the rest, so that they can stay in int64.
        """
        short = np.ones(len(rows), dtype=bool)
        for variable in node.free:
            vector, places = self.source(variable)
            if isinstance(vector.values, np.ndarray) and vector.values.dtype.kind == "f":
                doubles = pick(vector.values, rows if places is None else pick(places, rows))
                short &= stretch(ratios.is_short(doubles, _SHORT_SCALE), len(rows))
        for group in (rows[short], rows[~short]):
            if len(group):
                yield group, self._exact_frame(node, group).value(node)

    def _exact_frame(self, node: Node, rows: Array | None) -> Frame:
        bound: dict[Node, Vector] = {v: self.value(v).take(rows) for v in node.free}
        return self._inner(self.size if rows is None else len(rows), bound, True)


class _RowFrame(Frame):
    def __init__(self, evaluator: ColumnEvaluator, compute: Callable[[Node], Value]) -> None:
        super().__init__(evaluator, 1, {})
        self._compute = compute

    def value(self, node: Node) -> Vector:
        return self._remember(node) if node.free else super().value(node)

    def _remember(self, node: Node) -> Vector:
        if node not in self._remembered:
            self._remembered[node] = Vector.of(Column.of(node.type, [self._compute(node)]))
        return self._remembered[node]
