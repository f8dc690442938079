"""The data given to `validate`, in parts, with or without its outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from reqlang.data import frames
from reqlang.data.batches import Batch, Sheet, flag_names, folded, read_sheet, refuse_lookalikes
from reqlang.data.foreign import is_a
from reqlang.data.forks import require_polars
from reqlang.data.frames import has_columns, open_sheet
from reqlang.data.records import is_one_sequence, is_positional
from reqlang.errors import DataError
from reqlang.io import DataFile, cause_of
from reqlang.language.program import Program, Variable
from reqlang.validation.tally import place_in_memory

if TYPE_CHECKING:
    import polars as pl

_LAZY_ROWS = 2**17


@dataclass(frozen=True)
class Part:
    batch: Batch
    variables: tuple[Variable, ...]  # The inputs, and the outputs unless all are absent.
    place: Callable[[int], str]
    notes: tuple[str, ...] = ()
    immutable: bool = True  # Whether its cells are sure to stay as they are.


def variables_of(program: Program, labelled: bool) -> tuple[Variable, ...]:
    return program.inputs + program.outputs if labelled else program.inputs


def holds_outputs(program: Program, has: Callable[[str], bool]) -> bool:
    inputs = {each.name for each in program.inputs}
    names = (name for each in program.outputs for name in [each.name, *flag_names(each.field)])
    return any(name not in inputs and has(name) for name in names)


def of_file(file: DataFile, variables: tuple[Variable, ...]) -> Part:
    batch = file.read([each.field for each in variables])
    return Part(batch, variables, file.place, tuple(file.notes))


def in_memory(program: Program, data: Any) -> Part:
    rows = frames.in_memory(data, [each.field for each in variables_of(program, True)])
    variables = variables_of(program, not _holds_only_inputs(rows, program))
    sheet = open_sheet(rows, [each.field for each in variables])
    variables = _named_in(sheet, program)
    batch = read_sheet(sheet, [each.field for each in variables])
    return Part(batch, variables, place_in_memory, immutable=is_a(data, "polars", "DataFrame"))


def lazy_batches(program: Program, frame: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """At least one, with only the columns that are declared."""
    import polars as pl

    require_polars("a LazyFrame")
    try:
        header = pl.DataFrame(schema=frame.collect_schema())
        yield header  # So that a column that is lacking is reported beside all the others.
        fields = [each.field for each in variables_of(program, True)]
        declared = {folded(name) for field in fields for name in [field.name, *flag_names(field)]}
        needed = [name for name in header.columns if folded(name) in declared]
        positions = [header.get_column_index(name) for name in needed] or [0][: header.width]
        yield from frame.select(pl.nth(positions)).collect_batches(chunk_size=_LAZY_ROWS)
    except (pl.exceptions.PolarsError, OSError) as error:
        raise DataError(f"the LazyFrame cannot be computed: {cause_of(error)}") from None


def _named_in(sheet: Sheet, program: Program) -> tuple[Variable, ...]:
    labelled = holds_outputs(program, sheet.has)
    if not labelled:
        inputs = {each.name for each in program.inputs}
        refuse_lookalikes(sheet, [each.name for each in program.outputs], inputs)
    return variables_of(program, labelled)


def _holds_only_inputs(rows: Any, program: Program) -> bool:
    """Whether these are rows without names, and too narrow to hold the outputs as well."""
    if has_columns(rows) or not is_positional(rows) or getattr(rows, "ndim", 1) == 0:
        return False
    fields = [each.field for each in program.inputs]
    if not len(rows):
        return bool(np.shape(rows)[1:] == (len(fields),))
    first = rows[0]
    if not is_positional(first):
        return isinstance(first, np.generic) and len(fields) == 1
    if is_one_sequence(fields) and not any(map(is_positional, first[:1])):
        return True
    return len(first) == len(fields)
