"""Hash joins: a loop with equalities visits only the items whose keys may be the ones sought.

A missing key equals nothing, and differs from nothing. So items are indexed apart by which of
their keys they have, and a row searches each part by the keys that both of them have.
"""

from __future__ import annotations

from collections.abc import Callable, Container, Iterator, Sequence
from itertools import compress
from typing import TYPE_CHECKING, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np

from reqlang.data.columns import Array, Column, Mask, both
from reqlang.evaluate import folds
from reqlang.evaluate.estimates import Estimate
from reqlang.evaluate.folds import LoopItems
from reqlang.evaluate.hashing import ABSENT, Groups
from reqlang.evaluate.vectors import Vector, stretch, to_column, unless_all
from reqlang.language.joins import Join, find_join
from reqlang.language.limits import MAX_RANGE
from reqlang.language.program import Constant, Fold, Node, Range, Reduction, Variable
from reqlang.language.types import INT, RowType, SeqType, Value
from reqlang_solvers.arrays import joined_ranges
from reqlang_solvers.lazy import cached_property

if TYPE_CHECKING:
    from reqlang.evaluate.columns import Frame

Known: TypeAlias = tuple[bool, ...]  # For each key.

FEWEST = 16  # With fewer items, or fewer searches of them, a plain loop is as quick.
_MANY_PAIRS = 2**16  # Of rows and items, for which an index repays being made for one use.
_SELECTIVE = 4  # An item that is reached through the index costs about so many times as much.


class JoinIndex:
    """The items of a loop in each row of `home`, by their keys.

    Threads may share it: what it keeps is the same whoever computes it.
    """

    def __init__(self, join: Join, home: Frame) -> None:
        self.join, self._home = join, home
        items = folds.items_of(home, join.rest)
        lengths = stretch(items.lengths, home.size)
        self._owners = np.repeat(np.arange(home.size), lengths)
        self._items = items.at(joined_ranges(stretch(items.starts, home.size), lengths))
        owners = self._owners[: None if home.size > 1 else 1]
        each = home.child({join.rest.variable: self._items}, owners, len(self._owners))
        self._keys = _columns(each, join.keys)
        live = each.holds(join.possible) if join.item_is_possible else None
        self._parts = _by_known_keys(self._keys, live)
        self._all_keys = (True,) * len(join.keys)
        self._groups: dict[tuple[Known, Known], Groups] = {}
        self._results: dict[bool, Vector] = {}

    def _grouped(self, part: Known, known: Known) -> Groups:
        """The items of a part, by those of its keys that are also `known`."""
        shared = tuple(a and b for a, b in zip(part, known, strict=True))
        if (part, shared) not in self._groups:
            columns = self._searched(self._keys, shared, self._owners)
            self._groups.setdefault((part, shared), Groups(columns, self._parts[part]))
        return self._groups[part, shared]

    def _searched(self, keys: Sequence[Column], on: Sequence[bool], owners: Array) -> list[Column]:
        by_owner = self._home.size > 1 or not any(on)
        return [*compress(keys, on), *[Column(INT, owners)] * by_owner]

    @cached_property
    def _whole(self) -> Groups | None:
        """The items that have all their keys, if there are any."""
        keys = self._all_keys
        return self._grouped(keys, keys) if keys in self._parts else None

    def _items_of(self, groups: Groups, found: Array) -> LoopItems:
        lengths = groups.lengths.take(found)
        return LoopItems(groups.starts.take(found), lengths, None, self._items.values, groups.rows)

    def _results_by_group(self, groups: Groups, exact: bool) -> Vector:
        if exact not in self._results:
            results = self._results_by_group(groups, False) if exact else None
            if results is None or isinstance(results.values, Estimate):
                owners = self._owners.take(groups.rows.take(groups.starts, mode="clip"))
                frame = self._home.detached(self.join.table, exact).child({}, owners, len(owners))
                items = LoopItems(
                    groups.starts, groups.lengths, None, self._items.values, groups.rows
                )
                with np.errstate(all="ignore"):
                    results = folds.over(frame, self.join.rest, items, frame.size)
            self._results.setdefault(exact, results)
        return self._results[exact]

    def fold(self, frame: Frame, owners: Array, pairs: int) -> Vector | None:
        """The loop's value, or `None` if the keys would skip too few of its `pairs`."""
        join, groups = self.join, self._whole
        sought = _columns(frame, join.sought)
        if groups is None:
            result = folds.of_nothing(join.rest)
        else:
            found = self._matches(groups, sought, owners)
            if join.rest.reduction is Reduction.ANY and join.rest.body is join.possible:
                result = Vector(found != ABSENT)  # The equalities are all that it asks.
            elif join.by_group:
                result = self._results_by_group(groups, frame.exact).take(found)
            else:
                items = self._items_of(groups, found)
                if _SELECTIVE * items.lengths.sum() > pairs:
                    return None
                result = folds.over(frame, join.rest, items, frame.size)
        if (sure := self._sure(frame, sought, owners)) is not None and join.rest.is_quantifier:
            sure |= result.values == (join.rest.reduction is Reduction.ANY)
        return Vector(result.values, both(result.known, sure))

    def _matches(self, groups: Groups, sought: Sequence[Column], owners: Array) -> Array:
        found = groups.find(self._searched(sought, self._all_keys, owners))
        for column in sought:
            found = found if column.known is None else np.where(column.known, found, ABSENT)
        return found

    def _sure(self, frame: Frame, sought: Sequence[Column], owners: Array) -> Mask | None:
        """The rows that no missing key leaves in doubt."""
        if self._has_all_keys(sought):
            return None
        sure = np.ones(frame.size, dtype=bool)
        for known, rows in _by_known_keys(sought).items():
            for part in self._parts:
                if all(known) and all(part):
                    continue
                groups = self._grouped(part, known)
                on = [a and b for a, b in zip(part, known, strict=True)]
                found = groups.find([c.take(rows) for c in self._searched(sought, on, owners)])
                if self.join.item_is_possible:
                    sure[rows] &= found == ABSENT
                else:
                    some, items = frame.child({}, rows, len(rows)), self._items_of(groups, found)
                    sure[rows] &= ~folds.over(some, self.join.any_possible, items, len(rows)).values
        return unless_all(sure)

    def _has_all_keys(self, sought: Sequence[Column]) -> bool:
        return all(map(all, self._parts)) and all(column.known is None for column in sought)

    def matching(self, frame: Frame, owners: Array) -> LoopItems | None:
        """The items that affect each row's result, if no key is missing."""
        sought, groups = _columns(frame, self.join.sought), self._whole
        if groups is None or not self._has_all_keys(sought):
            return None
        return self._items_of(groups, self._matches(groups, sought, owners))

    # For one row, where `home` has only one too.

    def _candidates(self, sought: Sequence[Value]) -> Iterator[tuple[Groups, int]]:
        known = tuple([value is not None for value in sought])
        for part in self._parts:
            key = [value for value in compress(sought, part) if value is not None]
            groups = self._grouped(part, known)
            if (group := groups.find_one(key or [0])) != ABSENT:
                yield groups, group

    def candidates(self, sought: Sequence[Value], most: float) -> list[int] | None:
        """The places of the items that affect the result, unless there are more than `most`."""
        found = [groups.members(group) for groups, group in self._candidates(sought)]
        if sum(map(len, found)) > most:
            return None
        return sorted([place for places in found for place in places.tolist()])

    def result(self, sought: Sequence[Value]) -> Value:
        """For a join that is `by_group`."""
        rest, results, at, in_doubt = self.join.rest, self._of_nothing, 0, False
        for groups, group in self._candidates(sought):
            if groups is self._whole:
                results, at = self._listed_results, group
            else:
                in_doubt = True
        value = results[at if len(results) > 1 else 0]
        decided = rest.is_quantifier and value is (rest.reduction is Reduction.ANY)
        return None if in_doubt and not decided else value

    @cached_property
    def _of_nothing(self) -> Column:
        return to_column(self.join.rest.type, folds.of_nothing(self.join.rest))

    @cached_property
    def _listed_results(self) -> Column:
        assert self._whole is not None
        return to_column(self.join.rest.type, self._results_by_group(self._whole, True))


def _columns(frame: Frame, nodes: Sequence[Node]) -> list[Column]:
    return [frame.in_each_row(node) for node in nodes]


def _by_known_keys(keys: Sequence[Column], chosen: Mask | None = None) -> dict[Known, Array]:
    """For each way in which the keys are known or not, the chosen rows in which they are so."""
    parts: dict[Known, Array] = {
        (): np.arange(len(keys[0])) if chosen is None else np.flatnonzero(chosen)
    }
    for key in keys:
        parts = {
            (*known, truth): rows if key.known is None else rows[key.known[rows] == truth]
            for known, rows in parts.items()
            for truth in ((True,) if key.known is None else (True, False))
            if len(rows)
        }
    return {known: rows for known, rows in parts.items() if len(rows)}


# Kept for as long as the rules are, and shared by all that evaluate or lower them.
_joins: WeakKeyDictionary[Fold, Join | None] = WeakKeyDictionary()
_indexes: WeakKeyDictionary[Fold, JoinIndex] = WeakKeyDictionary()


def join_of(node: Fold) -> Join | None:
    """The loop's join with a table of the file, or else with one that comes with x."""
    if node not in _joins:
        sequences = [v for v in node.free if isinstance(v.type, SeqType)]
        of_x = node.items.free.union(sequences)
        _joins[node] = (_is_over_table(node) and find_join(node)) or find_join(node, of_x)
    return _joins[node]


def _is_over_table(node: Fold) -> bool:
    """Whether it runs over all the rows of a table that is long enough to index."""
    kind, ends = node.variable.type, node.items.children
    whole = isinstance(node.items, Range) and all(isinstance(end, Constant) for end in ends)
    return whole and isinstance(kind, RowType) and FEWEST <= kind.size <= MAX_RANGE


def table_join(node: Fold) -> Join | None:
    """The loop's join, if it is with a table of the file."""
    join = join_of(node) if _is_over_table(node) else None
    return None if join is None or join.table else join


def table_index(node: Fold, constants: Callable[[], Frame]) -> JoinIndex:
    """For a loop with a `table_join`. The index gets a frame that holds on to no rule."""
    if (index := _indexes.get(node)) is None:
        join = join_of(node)
        assert join is not None
        index = _indexes.setdefault(node, JoinIndex(join, constants()))
    return index


def _indexed(frame: Frame, node: Fold, items: LoopItems) -> tuple[JoinIndex, Array] | None:
    """An index that repays its cost, and the row of its `home` for each row of the frame."""
    if not frame.size or items.lengths.max() < FEWEST or items.starts.dtype == object:
        return None
    owners = np.zeros(frame.size, dtype=np.intp)
    if table_join(node):
        return table_index(node, lambda: frame.detached(frozenset())), owners
    if frame.size < FEWEST or (join := join_of(node)) is None:
        return None
    home, rows = frame.home_of(join.table)
    if any(map(home.varies, join.table)):
        if rows is None:
            return None
        owners = stretch(rows, frame.size)
        if frame.size < FEWEST * (1 + np.count_nonzero(np.diff(owners))):
            return None
    if node not in home.indexes:
        home.indexes[node] = JoinIndex(join, home.detached(join.table))
    return home.indexes[node], owners


def fold(frame: Frame, node: Fold) -> Vector:
    """A loop's value: by a hash join where that pays, and otherwise item by item."""
    items = folds.items_of(frame, node)
    size = frame.size if any(map(frame.varies, node.free)) else 1
    result = None
    if size < frame.size and items.lengths.max() >= FEWEST:
        frame = frame.child({}, np.zeros(1, dtype=np.intp), 1)
    if (found := _indexed(frame, node, items)) is not None:
        index, owners = found
        result = index.fold(frame, owners, int(stretch(items.lengths, frame.size).sum()))
    if result is None:
        result = folds.over(frame, node, items, size)
    return Vector(result.values, both(result.known, items.known))


def needed_items(frame: Frame, node: Fold, unknowns: Container[Variable]) -> LoopItems:
    """A loop's items, less those that its keys rule out. `unknowns` have no values in the frame."""
    items = folds.items_of(frame, node)
    is_large = frame.size >= FEWEST and frame.size * items.lengths.max() > _MANY_PAIRS
    join, found = table_join(node), None
    if join is None and is_large and not node.items.free:  # Such as the rows of a batch.
        join = find_join(node)
    if join is None or any(v in unknowns for key in join.sought for v in key.free):
        return items
    if table_join(node):
        found = _indexed(frame, node, items)
    elif items.starts.dtype != object:
        found = JoinIndex(join, frame.detached(frozenset())), np.zeros(frame.size, dtype=np.intp)
    return (found and found[0].matching(frame, found[1])) or items
