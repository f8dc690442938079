"""The columns that hold a file's verified outputs. Each reads back as exactly that output."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from reqlang.core.batch_results import BatchResult
from reqlang.data.batches import flag_names, set_labels
from reqlang.data.columns import Mask
from reqlang.errors import DataError
from reqlang.io.text import dump_json
from reqlang.language.shapes import NestedField, with_keys
from reqlang.language.types import (
    Field,
    Labels,
    SeqType,
    SetType,
    Type,
    is_nested,
    is_real,
    item_of,
)
from reqlang.predictions.rows import Header
from reqlang.wording import listed, named
from reqlang_grammar import quote_name

if TYPE_CHECKING:
    import polars as pl

_OWN = ("status", "rules")


def spread_sets(header: Header, outputs: Sequence[Field], *, scored: bool) -> frozenset[str]:
    """The sets that get a column for each member, and not one of lists."""
    if any(isinstance(each, NestedField) for each in outputs):
        return frozenset()
    sets = (each.name for each in outputs if set_labels(each.type))
    return frozenset(name for name in sets if scored or not header.has(name))


def added_names(
    header: Header, outputs: Sequence[Field], spread: frozenset[str], marks: Sequence[str]
) -> list[str]:
    own = [*_OWN, *marks]
    stems = [n for o in outputs for n in (flag_names(o) if o.name in spread else [o.name])]
    names = [f"verified_output_{stem}" if stem in own else f"verified_{stem}" for stem in stems]
    if shared := [name for name, count in Counter(names).items() if count > 1]:
        raise DataError(f"two outputs would both be written to {named(shared[0])}; rename one")
    names += [f"verified_{name}" for name in own]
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
            for name, flags in zip(flag_names(output), y.T, strict=True):
                columns[name] = pl.Series(flags.astype(np.int8)).scatter(rejected, None)
        else:
            columns[output.name] = _column(output.type, _values(output.type, y, answers.ok))
    return columns


def verdict_columns(answers: BatchResult) -> list[pl.Series]:
    import polars as pl

    violated = answers.violated_names()
    joined = {names: ";".join(map(quote_name, names)) or None for names in set(violated)}
    return [
        pl.Series(answers.status.tolist(), dtype=pl.String),
        pl.Series([joined[names] for names in violated], dtype=pl.String),
    ]


def optimal_column(answers: BatchResult) -> pl.Series:
    import polars as pl

    return pl.Series(answers.optimal).scatter(np.flatnonzero(~answers.ok), None)


def changed_column(answers: BatchResult) -> pl.Series:
    import polars as pl

    rows = enumerate((answers.status == "repaired").tolist())
    paths = [";".join(answers[row].changed) if repaired else None for row, repaired in rows]
    return pl.Series(paths, dtype=pl.String)


def erased(
    columns: dict[str, pl.Series], answers: BatchResult, outputs: Sequence[Field]
) -> dict[str, pl.Series]:
    """With each changed cell empty, and each changed item of a list null."""
    import polars as pl

    assert answers.rows is not None
    repaired, columns = np.flatnonzero(answers.status == "repaired").tolist(), dict(columns)
    for at, output in enumerate(outputs):
        given, verified = answers.rows.answers.columns[at], answers.rows.verified[at]
        gaps = answers.rows.with_gaps
        pairs = {r: (gaps[r][at] if r in gaps else given[r], verified[r]) for r in repaired}
        if output.name not in columns:
            for code, name in enumerate(flag_names(output)):
                rows = [r for r, (old, new) in pairs.items() if old is None or code in old ^ new]
                columns[name] = columns[name].scatter(rows, None)
            continue
        cells = columns[output.name].to_list()
        for row, (old, new) in pairs.items():
            if isinstance(output.type, SeqType) and old is not None and type(cells[row]) is list:
                items = zip(cells[row], old, new, strict=True)
                cells[row] = [item if before == after else None for item, before, after in items]
            elif old != new:
                cells[row] = None
        columns[output.name] = pl.Series(cells, dtype=columns[output.name].dtype)
    return columns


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
