"""A model's scores or probabilities, from the columns of a file that share a prefix."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from reqlang.data.batches import Batch, set_labels
from reqlang.data.columns import Array
from reqlang.data.files import DataFile, open_data
from reqlang.data.labels import LabelSpace
from reqlang.data.records import composed
from reqlang.data.scores import check_scores, score_array
from reqlang.data.values import BadValue
from reqlang.data.wording import counted, given, listed, named
from reqlang.errors import DataError, UnsupportedError
from reqlang.language.types import (
    BOOL,
    REAL,
    TEXT,
    Field,
    Labels,
    NumberType,
    SeqType,
    describe,
)

_PROBABILITY = NumberType(whole=False, low=0, high=1)


def read_scores(file: DataFile, outputs: Sequence[Field], prefix: str, what: str) -> object:
    """What `verify_batch` takes as `what`, which is `scores` or `probs`."""
    several = len(outputs) > 1
    columns = {output: _column_names(file, output, prefix, several) for output in outputs}
    uses = Counter(name for names in columns.values() for name in names)
    if shared := [name for name, count in uses.items() if count > 1]:
        raise DataError(f"the column {named(shared[0])} would serve two outputs; rename one")
    scores = {output.name: _read(file, output, names, what) for output, names in columns.items()}
    return scores if several else scores[outputs[0].name]


def read_transitions(path: Path, outputs: Sequence[Field]) -> Array:
    """(K, K) scores, from a file whose first column and whose headings name the labels."""
    items = {each.type.item for each in outputs if isinstance(each.type, SeqType)}
    labels = items.pop() if len(items) == 1 else None
    if not isinstance(labels, Labels):
        raise DataError("--transitions needs an output that is a sequence of labels")
    file, names = open_data(path), [str(member) for member in labels.members]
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


def _column_names(file: DataFile, output: Field, prefix: str, several: bool) -> list[str]:
    kind, sheet = output.type, file.sheet
    stem = f"{prefix}{output.name}_" if several else prefix
    labels = set_labels(kind) or LabelSpace.of(output.name, kind)
    members: Sequence[object]
    if (isinstance(kind, SeqType) and isinstance(kind.item, Labels)) or (several and kind == BOOL):
        stem, members = prefix, [output.name]
    elif kind == BOOL:
        members = ["false", "true"] if sheet.has(f"{stem}false") else ["true"]
    elif labels is not None:
        members = labels.members
    else:
        raise UnsupportedError(
            f"{named(output.name)} is of the type {describe(kind)}, which has no scores; "
            "give the predictions as columns named as the outputs"
        )
    for member in members:
        if not sheet.has(f"{stem}{member}"):
            raise DataError(
                f"{sheet.title} has no column {named(f'{stem}{member}')}, which "
                f"{named(output.name)} needs; it has {listed(map(named, sheet.names))}"
            )
    return [f"{stem}{member}" for member in members]


def _read(file: DataFile, output: Field, names: list[str], what: str) -> object:
    if isinstance(output.type, SeqType):
        return _sequences(file, names[0], output.type, what)
    table = _table(file, names, what)
    return table[:, 0] if output.type == BOOL and len(names) == 1 else table


def _table(file: DataFile, names: list[str], what: str) -> Array:
    batch = file.read([Field(name, _PROBABILITY if what == "probs" else REAL) for name in names])
    table = np.empty((batch.size, len(names)))
    for at, name in enumerate(names):
        table[:, at] = _numbers(file, batch, name, endless=what == "scores")
    return table


def _numbers(file: DataFile, batch: Batch, name: str, *, endless: bool) -> Array:
    """With `endless`, an infinity is let through: it is no `real`, but the log of 0 is a score."""
    import polars as pl

    numbers = np.array(batch.columns[name].values, dtype=np.float64)
    if name not in batch.bad:
        return numbers
    rows = np.flatnonzero(batch.bad[name])
    position = list(map(composed, file.names)).index(composed(name))
    cells = file.cells.to_series(position).gather(rows).cast(pl.String)
    numbers[rows] = cells.cast(pl.Float64, strict=False).to_numpy()
    wrong = rows[~np.isinf(numbers[rows])] if endless else rows
    if len(wrong):
        row = int(wrong[0])
        raise DataError(f"{file.place(row)}, column {named(name)}: {batch.problem(name, row)}")
    return numbers


def _sequences(file: DataFile, name: str, kind: SeqType, what: str) -> list[Array]:
    cells, tables = file.sheet.get(name, TEXT), []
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
