"""A model's scores or probabilities, from columns that are listed or share a prefix."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from reqlang.data.batches import Batch
from reqlang.data.column_sources import column_names, set_labels
from reqlang.data.columns import Array
from reqlang.data.labels import LabelSpace
from reqlang.data.values import BadValue, folded, items_of
from reqlang.errors import DataError, UnsupportedError
from reqlang.io import ReadOptions, open_data
from reqlang.language.types import (
    BOOL,
    REAL,
    TEXT,
    Field,
    Labels,
    NumberType,
    RankingType,
    SeqType,
    item_of,
)
from reqlang.predictions.rows import Header, RowSource
from reqlang.scores.tables import check_scores, score_array
from reqlang.wording import counted, given, listed, named

_PROBABILITY = NumberType(whole=False, low=0, high=1)
_INFINITIES = {
    f"{sign}{word}": -math.inf if sign == "-" else math.inf
    for sign in ("", "+", "-")
    for word in ("inf", "infinity")
}


@dataclass(frozen=True)
class ScoreColumns:
    what: str  # `scores` or `probs`.
    names: Mapping[str, list[str]]  # For each output that has scores.

    def unscored(self, outputs: Sequence[Field]) -> list[Field]:
        return [output for output in outputs if output.name not in self.names]

    def fields(self, outputs: Sequence[Field]) -> list[Field]:
        return self.unscored(outputs) + [
            Field(name, TEXT) if _by_position(output) else _field(name, self.what)
            for output in outputs
            for name in self.names.get(output.name, ())
        ]

    def read(self, rows: RowSource, outputs: Sequence[Field]) -> object:
        """What `verify_batch` takes as `what`."""
        scored = (output for output in outputs if output.name in self.names)
        scores = {o.name: _read(rows, o, self.names[o.name], self.what) for o in scored}
        return scores if len(outputs) > 1 else scores[outputs[0].name]


def find_scores(
    header: Header, outputs: Sequence[Field], where: str | Sequence[str], what: str
) -> ScoreColumns:
    """`where` is a prefix, or else lists the columns in declared order."""
    several = len(outputs) > 1
    if isinstance(where, str):
        paired = header.has(f"{where}false")
        scored = [each for each in outputs if not _is_unscored(header, each, where)] or outputs
        names = {each.name: _column_names(each, where, several, paired) for each in scored}
    else:
        names = _columns_by_output(where, outputs, what)
    for output, needed in names.items():
        for name in needed:
            if not header.has(name):
                raise DataError(
                    f"{header.title} has no column {named(name)}, which {named(output)} needs; "
                    f"it has {listed(map(named, header.names))}"
                )
    uses = Counter(name for needed in names.values() for name in needed)
    if shared := [name for name, count in uses.items() if count > 1]:
        raise DataError(f"the column {named(shared[0])} would serve two outputs or labels")
    return ScoreColumns(what, names)


def _is_unscored(header: Header, output: Field, prefix: str) -> bool:
    """Whether, among several outputs, it has a column of its own and none of scores."""
    try:
        scored = any(map(header.has, _column_names(output, prefix, several=True, paired=False)))
    except UnsupportedError:
        scored = False
    return header.has(output.name) and not scored


def unread_scores(names: Sequence[str], prefix: object, read: Sequence[Field]) -> list[str]:
    """A note on the columns that have the prefix, but name no label."""
    if not (isinstance(prefix, str) and prefix):
        return []
    taken = {folded(name.replace("-", "_")) for name in column_names(read)}
    spelt = {name: folded(name.replace("-", "_")) for name in names}
    start = folded(prefix.replace("-", "_"))
    spare = [name for name, text in spelt.items() if text.startswith(start) and text not in taken]
    note = f"left out, for naming no label after {named(prefix)}: {listed(map(named, spare))}"
    return [note] if spare else []


def read_transitions(path: Path, outputs: Sequence[Field], reading: ReadOptions) -> Array:
    """(K, K) scores, from a file whose first column and whose headings name the labels."""
    items = {each.type.item for each in outputs if isinstance(each.type, SeqType)}
    labels = items.pop() if len(items) == 1 else None
    if not isinstance(labels, Labels):
        raise DataError("--transitions needs an output that is a sequence of labels")
    file, names = open_data(path, reading), [str(member) for member in labels.members]
    first = file.names[0]
    if len(file.names) != labels.size + 1 or file.cells.height != labels.size:
        raise DataError(
            f"{file.name}: expected a row and a column for each of {listed(map(named, names))}, "
            "after a first column that names the rows"
        )
    batch = file.read([Field(first, labels)])
    if first in batch.bad:
        row = int(batch.bad[first].argmax())
        raise DataError(f"{file.place(row)}, first column: {batch.problem(first, row)}")
    origins = list(batch.columns[first])
    if absent := sorted(set(range(labels.size)) - set(origins)):
        raise DataError(f"{file.name} has no row for {named(names[absent[0]])}")
    return _table(file, names, "scores")[np.argsort(origins)]


def _columns_by_output(
    columns: object, outputs: Sequence[Field], what: str
) -> dict[str, list[str]]:
    names = items_of(columns, ordered=True)
    names = None if names is None else list(names)
    if names is None or not all(isinstance(name, str) for name in names):
        raise DataError(f"`{what}` must be a prefix or a list of columns, got {given(columns)}")
    needs = {o.name: _column_names(o, "", len(outputs) > 1, len(names) > 1) for o in outputs}
    meanings = [meaning for need in needs.values() for meaning in need]
    if len(names) != len(meanings):
        raise DataError(
            f"`{what}` lists {counted(len(names), 'column')}; "
            f"expected one for each of {listed(map(named, meanings))}"
        )
    remaining = map(str, names)
    return {output: [next(remaining) for _ in need] for output, need in needs.items()}


def _column_names(output: Field, prefix: str, several: bool, paired: bool) -> list[str]:
    kind = output.type
    stem = f"{prefix}{output.name}_" if several else prefix
    labels = set_labels(kind) or LabelSpace.of(
        output.name, kind.item if isinstance(kind, RankingType) else kind
    )
    members: Sequence[object]
    if (_by_position(output) and isinstance(item_of(kind), Labels)) or (several and kind == BOOL):
        stem, members = prefix, [output.name]
    elif kind == BOOL:
        members = ["false", "true"] if paired else ["true"]
    elif labels is not None:
        members = labels.members
    else:
        raise UnsupportedError(
            f"{named(output.name)} is of the type {kind.spelling}, which has no scores; "
            "give the predictions as columns named as the outputs"
        )
    return [f"{stem}{member}" for member in members]


def _by_position(output: Field) -> bool:
    """Whether its scores have a line for each position, all in one cell."""
    return isinstance(output.type, SeqType) and not isinstance(output.type, RankingType)


def _read(file: RowSource, output: Field, names: list[str], what: str) -> object:
    if _by_position(output):
        assert isinstance(output.type, SeqType)
        return _sequences(file, names[0], output.type, what)
    table = _table(file, names, what)
    return table[:, 0] if output.type == BOOL and len(names) == 1 else table


def _table(file: RowSource, names: list[str], what: str) -> Array:
    batch = file.read([_field(name, what) for name in names])
    table = np.empty((batch.size, len(names)))
    for at, name in enumerate(names):
        table[:, at] = _numbers(file, batch, name, infinite=what == "scores")
    return table


def _field(name: str, what: str) -> Field:
    return Field(name, _PROBABILITY if what == "probs" else REAL)


def _numbers(file: RowSource, batch: Batch, name: str, *, infinite: bool) -> Array:
    """With `infinite`, an infinity is let through: it is no `real`, but the log of 0 is a score."""
    numbers = np.array(batch.columns[name].values, dtype=np.float64)
    for row in np.flatnonzero(batch.bad.get(name, ())).tolist():
        spelling = str(batch.cell(name, row)).strip().lower()
        if not (infinite and spelling in _INFINITIES):
            raise DataError(f"{file.place(row)}, column {named(name)}: {batch.problem(name, row)}")
        numbers[row] = _INFINITIES[spelling]
    return numbers


def _sequences(file: RowSource, name: str, kind: SeqType, what: str) -> list[Array]:
    cells, tables = file.columns.get(name, TEXT), []
    for row in range(len(cells)):
        try:
            tables.append(_sequence(cells[row], kind, what))
        except (BadValue, DataError) as error:
            raise DataError(f"{file.place(row)}, column {named(name)}: {error}") from None
    return tables


def _sequence(cell: object, kind: SeqType, what: str) -> Array:
    """(L, K) numbers, from JSON text or from Parquet's own lists."""
    assert isinstance(kind.item, Labels)
    width = kind.item.size
    try:
        rows = json.loads(cell, parse_int=float) if isinstance(cell, str) else cell
    except (ValueError, RecursionError):
        rows = None
    if not (isinstance(rows, list) and all(isinstance(r, list) and len(r) == width for r in rows)):
        raise BadValue(
            f"expected a JSON list with a list of {counted(width, 'number')} for each position, "
            f"got {'nothing' if cell is None else given(cell)}"
        )
    if kind.length not in (None, len(rows)):
        raise BadValue(f"expected {counted(kind.length or 0, 'position')}, got {len(rows):,}")
    table = score_array(rows, what) if rows else np.empty((0, width))
    if table.ndim != 2:
        raise BadValue(f"expected one number for each position and label, got {given(cell)}")
    check_scores(table, what, row_of=None)
    return table
