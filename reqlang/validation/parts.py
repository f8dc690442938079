"""The data given to `validate`, in parts, with or without its outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from reqlang.data.batches import Batch, read_columns
from reqlang.data.column_sources import (
    ColumnSource,
    MissingColumnError,
    column_names,
    near_matches,
    refuse_lookalikes,
    require_columns,
)
from reqlang.data.foreign import is_a, plain
from reqlang.data.frames import has_columns, in_pieces, open_columns, position_notes
from reqlang.data.records import is_one_sequence, is_positional
from reqlang.errors import DataError
from reqlang.io import DataFile, ReadOptions
from reqlang.io.cell_text import as_text
from reqlang.io.constants import check_constants, constant_advice, in_the_data, with_constants
from reqlang.language.program import Program, Variable
from reqlang.language.shapes import declared_fields
from reqlang.language.types import TEXT, Field
from reqlang.validation.tally import place_in_memory
from reqlang.wording import named, suggestion
from reqlang_solvers.lazy import cached_property


@dataclass(frozen=True)
class Part:
    batch: Batch
    variables: tuple[Variable, ...]  # The inputs, and the outputs unless all are absent.
    place: Callable[[int], str]
    notes: tuple[str, ...] = ()
    immutable: bool = True  # Whether its cells are sure to stay as they are.
    ids: _IdColumn | None = None


def variables_of(program: Program, labelled: bool) -> tuple[Variable, ...]:
    return program.inputs + program.outputs if labelled else program.inputs


def holds_outputs(program: Program, has: Callable[[str], bool]) -> bool:
    inputs = {each.name for each in declared_fields(program.inputs)}
    names = column_names(declared_fields(program.outputs))
    return any(name not in inputs and has(name) for name in names)


def of_file(file: DataFile, variables: tuple[Variable, ...]) -> Part:
    batch = file.read(declared_fields(variables))
    ids = None
    if (name := file.options.id) is not None and (file.names or batch.size):
        _require_id(file.columns, name)
        file.position(name)  # It refuses a column that is there twice.
        ids = _IdColumn(partial(file.as_it_came, name))
    return Part(batch, variables, file.place, tuple(file.notes), ids=ids)


@dataclass
class _IdColumn:
    """Each id as it was written. The column is read only if a row has to be named."""

    fetch: Callable[[], Any]

    @cached_property
    def _cells(self) -> Any:
        return self.fetch()

    def __call__(self, row: int) -> str | None:
        return _id_in(self._cells, row)

    def detached(self) -> Callable[[int], str | None]:
        """The same ids, read now, and without the other columns."""
        return partial(_id_in, self._cells)


def _id_in(cells: Any, row: int) -> str | None:
    return as_text(plain(cells[row])) or None


def _require_id(source: ColumnSource, name: str) -> None:
    if not source.has(name):
        hint = suggestion(name, source.names, "it has")
        raise DataError(f"{source.title} has no column {named(name)} to name the rows by; {hint}")


def in_memory(program: Program, data: Any, options: ReadOptions) -> Iterator[Part]:
    """At least one. Data that is not in memory yet comes a piece at a time."""
    fields = declared_fields(variables_of(program, True))
    immutable, start, first = is_a(data, "polars", "DataFrame"), 0, None
    constants, columns = check_constants(options, program), in_the_data(fields, options)
    inputs = in_the_data(declared_fields(program.inputs), options)
    undeclared = options.id is not None and options.id not in column_names(fields)
    wanted = [*columns, Field(str(options.id), TEXT)] if undeclared else columns
    by_position = [] if undeclared else position_notes(data, columns)
    for rows in in_pieces(data, wanted, by_name=options.strict or undeclared):
        labelled = options.strict or not _holds_only_inputs(rows, inputs)
        source = open_columns(rows, columns if labelled else inputs)
        source = source.with_missing(options.missing) if options.missing else source
        source = with_constants(source, fields, options)
        if options.strict:
            require_columns(source, fields)
        doubts = [options.doubt(source.title, note) for note in (*by_position, *source.doubts)]
        variables = _named_in(source, program)
        if first not in (None, variables):
            raise DataError(
                f"only some of the frames hold the outputs, and this changes at row {start:,}; "
                "validate them separately"
            )
        try:
            batch = read_columns(source, declared_fields(variables))
        except MissingColumnError as error:
            hint = constant_advice(error.names[0])
            raise MissingColumnError(f"{error} ({hint})", error.names) from None
        notes = (*constants, *doubts, *near_matches(source, fields))
        ids = None
        if options.id is not None and (source.names or batch.size):
            _require_id(source, options.id)
            ids = _IdColumn(partial(source.get, options.id, TEXT))
        yield Part(batch, variables, place_in_memory, notes, immutable, ids)
        start, first = start + batch.size, variables


def _named_in(source: ColumnSource, program: Program) -> tuple[Variable, ...]:
    labelled = holds_outputs(program, source.has)
    if not labelled:
        inputs = {each.name for each in declared_fields(program.inputs)}
        refuse_lookalikes(source, [each.name for each in declared_fields(program.outputs)], inputs)
    return variables_of(program, labelled)


def _holds_only_inputs(rows: Any, fields: list[Field]) -> bool:
    """Whether these are rows without names, and too narrow to hold the outputs as well."""
    if has_columns(rows) or not is_positional(rows) or getattr(rows, "ndim", 1) == 0:
        return False
    if not len(rows):
        return bool(np.shape(rows)[1:] == (len(fields),))
    first = rows[0]
    if not is_positional(first):
        return isinstance(first, np.generic) and len(fields) == 1
    if is_one_sequence(fields) and not any(map(is_positional, first[:1])):
        return True
    return len(first) == len(fields)
