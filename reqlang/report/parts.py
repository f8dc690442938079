"""The data given to `validate`, read one file at a time, with or without its outputs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from reqlang.data.batches import Batch, Sheet, flag_names, read_sheet, refuse_lookalikes
from reqlang.data.files import open_data
from reqlang.data.foreign import untensor
from reqlang.data.frames import has_columns, open_sheet
from reqlang.data.records import is_one_sequence, is_positional
from reqlang.data.wording import listed, named
from reqlang.errors import DataError
from reqlang.language.program import Program, Variable


@dataclass(frozen=True)
class Part:
    batch: Batch
    variables: tuple[Variable, ...]  # The inputs, and the outputs unless all are absent.
    place: Callable[[int], str]


def read_parts(program: Program, data: Any) -> Iterator[Part]:
    if isinstance(data, Iterator):
        data = list(data)
    paths = data if isinstance(data, list | tuple) and data else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        return _files(program, paths)
    return iter([_in_memory(program, data)])


def _files(program: Program, paths: Sequence[str | os.PathLike[str]]) -> Iterator[Part]:
    first_file: dict[bool, str] = {}  # By whether it holds the outputs.
    for file in map(open_data, paths):
        variables = _named_in(file.sheet, program)
        first_file.setdefault(variables != program.inputs, file.name)
        if len(first_file) > 1:
            outputs = listed(named(output.name) for output in program.outputs)
            raise DataError(
                f"{first_file[False]} has no column for {outputs}, but {first_file[True]} has; "
                "validate them separately"
            )
        yield Part(file.read([each.field for each in variables]), variables, file.place)


def _in_memory(program: Program, data: Any) -> Part:
    rows = untensor(data)
    variables = program.inputs + program.outputs
    if _holds_only_inputs(rows, program):
        variables = program.inputs
    sheet = open_sheet(rows, [each.field for each in variables])
    variables = _named_in(sheet, program)
    return Part(read_sheet(sheet, [each.field for each in variables]), variables, "row {}".format)


def _named_in(sheet: Sheet, program: Program) -> tuple[Variable, ...]:
    inputs = {each.name for each in program.inputs}
    names = (name for each in program.outputs for name in [each.name, *flag_names(each.field)])
    present = any(sheet.has(name) and name not in inputs for name in names)
    if not present:
        refuse_lookalikes(sheet, [each.name for each in program.outputs], inputs)
    return program.inputs + program.outputs if present else program.inputs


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
