"""The columns that hold a file's verified outputs. Each reads back as exactly that output."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Sequence, Sized
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import numpy as np

from reqlang.core.batch_results import BatchResult
from reqlang.data.column_sources import part_names, set_labels
from reqlang.data.columns import Mask
from reqlang.data.json_output import dump_json
from reqlang.data.json_text import parsed
from reqlang.errors import DataError
from reqlang.io import DataFile
from reqlang.io.cell_text import is_double
from reqlang.io.serializing import json_values
from reqlang.language.shapes import NestedField, with_keys
from reqlang.language.types import (
    Field,
    Labels,
    RecordType,
    SeqType,
    SetType,
    Type,
    is_nested,
    is_real,
    item_of,
)
from reqlang.predictions.rows import Header
from reqlang.wording import listed, named
from reqlang_grammar import compose, quote_name

if TYPE_CHECKING:
    import polars as pl


def spread_sets(header: Header, outputs: Sequence[Field], *, scored: bool) -> frozenset[str]:
    """The sets that get a column for each member, and not one of lists."""
    if any(isinstance(each, NestedField) for each in outputs):
        return frozenset()
    sets = (each.name for each in outputs if set_labels(each.type))
    return frozenset(name for name in sets if scored or not header.has(name))


def added_names(
    header: Header,
    outputs: Sequence[Field],
    spread: frozenset[str],
    verdicts: Sequence[str],
    reserved: Sequence[str],
) -> list[str]:
    """The names of the outputs' columns, and then of the verdicts'."""
    own = [*verdicts, *reserved]
    stems = [n for o in outputs for n in (part_names(o) if o.name in spread else [o.name])]
    names = [f"verified_output_{stem}" if stem in own else f"verified_{stem}" for stem in stems]
    if shared := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"two outputs would both be written to {named(shared[0])}; rename one")
    names += [f"verified_{name}" for name in verdicts]
    if taken := list(filter(header.has, names)):
        raise DataError(
            f"{header.title} already has {listed(map(named, taken))}, which would be "
            "overwritten; rename or remove each such column"
        )
    return names


def output_columns(
    answers: BatchResult, outputs: Sequence[Field], spread: frozenset[str]
) -> dict[str, pl.Series]:
    """By their names in a file of predictions. A rejected row's cells are empty."""
    import polars as pl

    columns = {}
    rejected = np.flatnonzero(~answers.ok)
    for output in outputs:
        y = answers.y[output.name] if len(outputs) > 1 else answers.y
        if isinstance(y, list) and answers.rows is None:
            columns[output.name] = _of_lists(output.type, y)
        elif output.name in spread:
            for name, flags in zip(part_names(output), y.T, strict=True):
                columns[name] = pl.Series(flags.astype(np.int8)).scatter(rejected, None)
        else:
            columns[output.name] = _column(output.type, _values(output.type, y, answers.ok))
    return columns


def lossless_columns(
    answers: BatchResult, outputs: Sequence[Field], file: DataFile, *, as_text: bool
) -> dict[str, pl.Series]:
    """Replacements for those `output_columns` that would lose digits or undeclared fields.

    Parquet stores a `real` as a double, so its further digits are kept only `as_text`.
    """
    import polars as pl

    columns = {}
    for output in outputs:
        kind = with_keys(output.type)
        if not (is_nested(kind) or is_real(item_of(kind))):
            continue
        y = _values(kind, answers.y[output.name] if len(outputs) > 1 else answers.y, answers.ok)
        if is_nested(kind):
            if isinstance(raw := file.as_it_came(output.name), pl.Series) and raw.dtype.is_nested():
                pairs = zip(y, json_values(raw), strict=True)
                columns[output.name] = _of_lists(kind, [_with_undeclared(kind, *p) for p in pairs])
            continue
        if is_double(item_of(kind)):
            if not (as_text and isinstance(raw := file.as_it_came(output.name), list)):
                continue
            y = list(map(_with_digits, y, raw))
        if any(map(_exceeds_a_double, y)):
            columns[output.name] = _of_lists(kind, y)
    return columns


def _with_undeclared(kind: Type, value: Any, written: Any) -> Any:
    """The value, with each undeclared field as it is written in the output's own column."""
    if isinstance(kind, RecordType) and isinstance(value, dict) and isinstance(written, dict):
        kinds = {field.name: field.type for field in kind.fields}
        return {
            key: written.get(key, own)
            if (inner := kinds.get(compose(str(key)))) is None
            else _with_undeclared(inner, own, written.get(key))
            for key, own in value.items()
        }
    if isinstance(kind, SeqType) and isinstance(written, list) and is_nested(kind):
        pairs = zip(value, written, strict=True) if isinstance(value, list) else None
        return value if pairs is None else [_with_undeclared(kind.item, *pair) for pair in pairs]
    return value


def _with_digits(value: Any, cell: Any) -> Any:
    """The number that JSON gave, where the value is what that was read as."""
    if isinstance(value, list) and isinstance(cell, list) and len(value) == len(cell):
        return list(map(_with_digits, value, cell))
    read = float(cell) if isinstance(cell, Decimal) else cell
    return cell if isinstance(cell, Decimal | int) and read == value else value


def _exceeds_a_double(value: Any) -> bool:
    if isinstance(value, list):
        return any(map(_exceeds_a_double, value))
    return isinstance(value, Decimal | int) and Decimal(repr(float(Decimal(value)))) != value


def _status_column(answers: BatchResult) -> pl.Series:
    import polars as pl

    return pl.Series(answers.status.tolist(), dtype=pl.String)


def _names_column(rules: Sequence[tuple[str, ...]]) -> pl.Series:
    import polars as pl

    joined = {names: ";".join(map(quote_name, names)) or None for names in set(rules)}
    return pl.Series([joined[names] for names in rules], dtype=pl.String)


def _optimal_column(answers: BatchResult) -> pl.Series:
    import polars as pl

    return pl.Series(answers.optimal).scatter(np.flatnonzero(~answers.ok), None)


def _changed_column(answers: BatchResult) -> pl.Series:
    import polars as pl

    rows = enumerate((answers.status == "repaired").tolist())
    paths = [";".join(answers[row].changed) if repaired else None for row, repaired in rows]
    return pl.Series(paths, dtype=pl.String)


# The columns that may follow the outputs, by what comes after `verified_` in their names.
VERDICT_COLUMNS: dict[str, Callable[[BatchResult], pl.Series]] = {
    "status": _status_column,
    "rules": lambda answers: _names_column(answers.violated_names()),
    "warnings": lambda answers: _names_column(answers.warning_names()),
    "changed": _changed_column,
    "optimal": _optimal_column,
}


def erased(
    columns: dict[str, pl.Series], answers: BatchResult, outputs: Sequence[Field]
) -> dict[str, pl.Series]:
    """With each changed cell empty, and each changed item of a list null."""
    import polars as pl

    repaired, columns = np.flatnonzero(answers.status == "repaired").tolist(), dict(columns)
    for at, output in enumerate(outputs):
        pairs = {row: _before_and_after(answers, outputs, at, row) for row in repaired}
        if output.name not in columns:
            for code, name in enumerate(part_names(output)):
                rows = [r for r, (old, new) in pairs.items() if old is None or code in old ^ new]
                columns[name] = columns[name].scatter(rows, None)
            continue
        cells = columns[output.name].to_list()
        for row, (old, new) in pairs.items():
            if isinstance(output.type, SeqType) and _alike_in_length(old, new):
                as_json = isinstance(cell := cells[row], str)
                items = zip(parsed(cell) if as_json else cell, old, new, strict=True)
                left = [item if before == after else None for item, before, after in items]
                cells[row] = dump_json(left) if as_json else left
            elif old != new:
                cells[row] = None
        columns[output.name] = pl.Series(cells, dtype=columns[output.name].dtype)
    return columns


def _before_and_after(
    answers: BatchResult, outputs: Sequence[Field], at: int, row: int
) -> tuple[Any, Any]:
    if (rows := answers.rows) is not None:
        old = rows.with_gaps[row][at] if row in rows.with_gaps else rows.answers.columns[at][row]
        return old, rows.verified[at][row]
    old, new, name = answers[row].proposed, answers[row].y, outputs[at].name
    if len(outputs) == 1:
        return old, new
    return old.get(name) if isinstance(old, dict) else None, new[name]


def _alike_in_length(old: Any, new: Any) -> bool:
    return all(isinstance(each, Sized) for each in (old, new)) and len(old) == len(new)


def _of_lists(kind: Type, y: list[Any]) -> pl.Series:
    """Nested values are JSON text, which holds their undeclared keys and all their digits."""
    import polars as pl

    kind = with_keys(kind)
    if is_nested(kind) or is_real(item_of(kind)):
        return pl.Series([None if v is None else dump_json(v) for v in y], dtype=pl.String)
    return _column(kind, [sorted(v) if isinstance(v, frozenset) else v for v in y])


def _values(kind: Type, y: Any, ok: Mask) -> list[Any]:
    if (labels := set_labels(kind)) is not None:
        y = [[labels.members[code] for code in np.flatnonzero(flags).tolist()] for flags in y]
    values = y.tolist() if isinstance(y, np.ndarray) else y
    return [value if good else None for value, good in zip(values, ok.tolist(), strict=True)]


def _column(kind: Type, values: list[Any]) -> pl.Series:
    """Its type follows from the declaration, even if every row is rejected."""
    import polars as pl

    nested = isinstance(kind, SetType | SeqType)
    item = item_of(kind)
    dtype = pl.Series([item.example]).dtype
    if item.places is not None:  # A column of `Decimal`s is written as doubles, as any real is.
        values = [v if v is None else [*map(float, v)] if nested else float(v) for v in values]
    if dtype == pl.Int64:
        numbers = [n for value in values for n in value or ()] if nested else values
        if any(abs(number or 0) >= 2**63 for number in [*_extremes(item), *numbers]):
            return pl.Series([v if v is None else json.dumps(v) for v in values], dtype=pl.String)
    return pl.Series(values, dtype=pl.List(dtype) if nested else dtype)


def _extremes(kind: Type) -> Sequence[Any]:
    return kind.members if isinstance(kind, Labels) else kind.extent[1:]
