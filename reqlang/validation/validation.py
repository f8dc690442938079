"""Drives validation: part by part, in order, and in bounded memory."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any

import numpy as np

from reqlang.data.columns import Mask
from reqlang.data.foreign import is_a
from reqlang.data.frames import has_columns
from reqlang.data.tabular import is_frame
from reqlang.engines.problem import Problem
from reqlang.errors import DataError
from reqlang.io import DataFile, DataSet, ReadOptions, open_dataset
from reqlang.io.constants import check_constants
from reqlang.io.workers import Mapper, pickled, read_ahead, unpickle_once
from reqlang.language.shapes import declared_fields
from reqlang.validation import parts
from reqlang.validation.counting import Reasons, report_on
from reqlang.validation.parts import Part
from reqlang.validation.report import Report, Total, merged
from reqlang.validation.run import Run
from reqlang.wording import listed, named

if TYPE_CHECKING:
    import polars as pl


def validate(problem: Problem, data: Any, *, reading: Mapping[str, Any]) -> Report:
    """The report on files as one data set, an iterable of frames, or anything that X may be."""
    options = _read_options(reading)
    check_constants(options, problem.rule_file().program)  # Before a row is taken from a stream.
    if isinstance(data, Iterator) and not has_columns(data):
        first = list(islice(data, 1))
        data = chain(first, data) if any(map(is_frame, first)) else [*first, *data]
    paths = data if isinstance(data, list | tuple) and data else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        with open_dataset(paths, options, problem.program) as dataset:
            return validate_dataset(problem, dataset)
    usual = ReadOptions(
        strict=options.strict, missing=options.missing, constants=options.constants, id=options.id
    )
    if others := [name for name in reading if getattr(options, name) != getattr(usual, name)]:
        raise DataError(
            f"{listed(map(named, others))} can be given only with files, not with a frame"
        )
    run = Run.starting(problem.rule_file().program)
    if is_a(data, "dask.dataframe", "DataFrame"):
        return replace(_validate_dask(problem, data, options), run=run)
    return replace(_validate_in_memory(problem, data, options), run=run)


def _validate_in_memory(problem: Problem, data: object, options: ReadOptions) -> Report:
    pieces = parts.in_memory(problem.rule_file().program, data, options)
    first = report_on(problem, next(pieces))  # If it is the only one, its search can wait.
    total = None
    for part in pieces:
        if total is None:
            total = Total()
            total.add(first)
        total.add(report_on(problem, part, allowance=total.allowance))
    return first if total is None else total.report()


def _read_options(given: Mapping[str, Any]) -> ReadOptions:
    known = [option.name for option in dataclasses.fields(ReadOptions)]
    for name in given:
        if name not in known:
            options = ", ".join(map(named, known))
            raise DataError(f"`validate` has no option {named(name)}; it has {options}")
    return ReadOptions(**given)


def validate_dataset(
    problem: Problem,
    dataset: DataSet,
    *,
    failures: Callable[[pl.DataFrame], None] | None = None,
    progress: Callable[[int], None] | None = None,
    mapper: Mapper | None = None,
) -> Report:
    """`mapper` is an ordered `map` that runs elsewhere.

    `failures` gets each piece's failing rows, and `progress` its size in bytes.
    """
    program, total = problem.rule_file().program, Total()
    run = Run.starting(program, dataset.file_names)
    notes = [note for table in program.tables for note in table.notes]
    notes += dataset.notes  # Those on the files as a whole come first.
    labelled = parts.holds_outputs(program, dataset.has) or dataset.options.strict
    variables = parts.variables_of(program, labelled)
    each = partial(dataset.map, fields=declared_fields(variables), progress=progress)

    def add(report: Report, rows: pl.DataFrame | None) -> None:
        total.add(report)
        if failures is not None and rows is not None:
            failures(rows)

    if mapper is not None:
        work = partial(_validate_piece, problem, labelled, failures is not None)
        for done in each(work, mapper=mapper, arguments=lambda: (total.allowance,)):
            add(*done)
    else:
        ready = each(lambda file: (file, parts.of_file(file, variables)), mapper=read_ahead)
        with closing(ready):
            for file, part in ready:
                add(*_evaluate(problem, file, part, total.allowance, failures is not None))
                del file, part  # Before the next is read.
    return replace(total.report(), notes=tuple(dict.fromkeys([*notes, *dataset.notes])), run=run)


def _validate_piece(
    problem: Problem, labelled: bool, with_failures: bool, file: DataFile, allowance: int
) -> tuple[Report, pl.DataFrame | None]:
    part = parts.of_file(file, parts.variables_of(problem.rule_file().program, labelled))
    return _evaluate(problem, file, part, allowance, with_failures)


def _evaluate(
    problem: Problem, file: DataFile, part: Part, allowance: int, with_failures: bool
) -> tuple[Report, pl.DataFrame | None]:
    """`allowance` is how many rows may get a search of their own."""
    reasons: Reasons | None = [] if with_failures else None
    report = report_on(problem, part, allowance=allowance, reasons=reasons)
    report.searched()  # Now, so that the report lets go of the piece.
    return report, None if reasons is None else _failing_rows(file, report.passed, reasons)


def _validate_dask(problem: Problem, frame: Any, options: ReadOptions) -> Report:
    from dask.base import compute
    from dask.delayed import delayed

    _validate_in_memory(problem, frame._meta, options)  # A missing column is found before any work.
    sent = delayed(pickled((problem, options)), pure=True)  # One key, which a worker fetches once.
    results = compute(*(delayed(_validate_partition)(rows, sent) for rows in frame.to_delayed()))
    for _, queries, solver_calls in results:  # Only one run of a task gives a result.
        problem.constraint.queries.add(queries, solver_calls)
    return merged(report for report, _, _ in results)


def _validate_partition(rows: object, rules: bytes) -> tuple[Report, int, int]:
    problem, options = unpickle_once(rules)
    before = problem.constraint.queries.of_this_thread()
    report = _validate_in_memory(problem, rows, options)
    report.searched()  # Here, where the rows are.
    after = problem.constraint.queries.of_this_thread()
    return report, after[0] - before[0], after[1] - before[1]


def _failing_rows(file: DataFile, passed: Mask, reasons: Reasons) -> pl.DataFrame:
    """The rows that do not pass, as they came, with where they stood and why they fail."""
    import polars as pl

    rows = np.flatnonzero(~passed)
    cells = file.cells[rows]
    added = {
        "failed_file": pl.repeat(file.name, len(rows), dtype=pl.String, eager=True),
        "failed_line": pl.Series(np.asarray(file.lines)[rows], dtype=pl.Int64),
        "failed_reasons": pl.concat(
            [
                pl.Series(dtype=pl.String),
                *(pl.Series(why, dtype=pl.String)[at] for why, at in reasons),
            ]
        ),
    }
    suffix = ""
    while any(name + suffix in cells.columns for name in added):  # As in a file of failures.
        suffix += "_"
    return cells.hstack([column.alias(name + suffix) for name, column in added.items()])
