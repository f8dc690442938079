"""Drives validation: part by part, in order, and in bounded memory."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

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
from reqlang.validation.dataset_rules.passes import (
    Contribution,
    DatasetValidator,
    contribution_of,
    fails_rows,
)
from reqlang.validation.failing_rows import failing_rows
from reqlang.validation.parts import Part
from reqlang.validation.report import Report, Run, Total, merged
from reqlang.wording import listed, named

if TYPE_CHECKING:
    import polars as pl

_Wanted: TypeAlias = Literal["nothing", "reasons", "rows"]  # Of the rows that fail.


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
    with DatasetValidator(problem.rule_file().program) as validator:
        return validator.add_to(_by_row_rules(problem, data, options, validator.add))


def _by_row_rules(
    problem: Problem,
    data: object,
    options: ReadOptions,
    take: Callable[[Contribution | None], None],
) -> Report:
    """The report without the data set rules. `take` gets what each part adds for those."""
    program = problem.rule_file().program
    first = total = None
    for part in parts.in_memory(program, data, options):
        take(contribution_of(program, part))
        if first is None:
            first = report_on(problem, part)  # If it is the only one, its search can wait.
            continue
        if total is None:
            total = Total()
            total.add(first)
        total.add(report_on(problem, part, searches_left=total.searches_left))
    assert first is not None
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
    """The report on files, which are read a piece at a time.

    `failures` gets each piece's failing rows, and `progress` its size in bytes. `mapper` is an
    ordered `map` that runs elsewhere.
    """
    program, total = problem.rule_file().program, Total()
    run = Run.starting(program, dataset.file_names)
    notes = [note for table in program.tables for note in table.notes]
    notes += dataset.notes  # Those on the files as a whole come first.
    labelled = parts.holds_outputs(program, dataset.has) or dataset.options.strict
    variables = parts.variables_of(program, labelled)
    each = partial(dataset.map, fields=declared_fields(variables))
    # Which rows fail may be known only at the end. Their cells are then read once more.
    postponed = failures is not None and fails_rows(program, labelled)
    wanted: _Wanted = "nothing" if failures is None else "reasons" if postponed else "rows"
    pieces: list[tuple[Mask, Reasons]] = []

    def add(found: _PieceResult, contribution: Contribution | None) -> None:
        total.add(found.report)
        validator.add(contribution)
        if failures is not None and found.rows is not None:
            failures(found.rows)
        elif postponed:
            pieces.append((found.report.passed, found.reasons))

    def prepared(file: DataFile) -> tuple[DataFile, Part, Contribution | None]:
        part = parts.of_file(file, variables)
        return file, part, contribution_of(program, part)

    with DatasetValidator(program) as validator:
        if mapper is not None:
            work = partial(_validate_piece, problem, labelled, wanted)
            for done in each(
                work, mapper=mapper, progress=progress, arguments=lambda: (total.searches_left,)
            ):
                add(*done)
        else:
            with closing(each(prepared, mapper=read_ahead, progress=progress)) as ready:
                for file, part, contribution in ready:
                    add(_evaluate(problem, file, part, total.searches_left, wanted), contribution)
                    del file, part, contribution  # Before the next is read.
        report = validator.add_to(total.report())
    if failures is not None and postponed:
        start = 0
        with closing(each(lambda file: file, mapper=read_ahead)) as files:
            for file, (passed, reasons) in zip(files, pieces, strict=True):
                failures(failing_rows(file, passed, reasons, validator.broken, start))
                start += len(passed)
    return replace(report, notes=tuple(dict.fromkeys([*notes, *dataset.notes])), run=run)


class _PieceResult(NamedTuple):
    """What the row rules say of one piece."""

    report: Report
    reasons: Reasons
    rows: pl.DataFrame | None


def _validate_piece(
    problem: Problem, labelled: bool, wanted: _Wanted, file: DataFile, searches_left: int
) -> tuple[_PieceResult, Contribution | None]:
    program = problem.rule_file().program
    part = parts.of_file(file, parts.variables_of(program, labelled))
    return _evaluate(problem, file, part, searches_left, wanted), contribution_of(program, part)


def _evaluate(
    problem: Problem, file: DataFile, part: Part, searches_left: int, wanted: _Wanted
) -> _PieceResult:
    """`searches_left` is how many rows may get a search of their own."""
    reasons: Reasons = []
    report = report_on(
        problem, part, searches_left=searches_left, reasons=None if wanted == "nothing" else reasons
    )
    report.searched()  # Now, so that the report lets go of the piece.
    if wanted == "rows":
        return _PieceResult(report, [], failing_rows(file, report.passed, reasons))
    return _PieceResult(report, reasons, None)


def _validate_dask(problem: Problem, frame: Any, options: ReadOptions) -> Report:
    from dask.base import compute
    from dask.delayed import delayed

    _validate_in_memory(problem, frame._meta, options)  # A missing column is found before any work.
    sent = delayed(pickled((problem, options)), pure=True)  # One key, which a worker fetches once.
    results = compute(*(delayed(_validate_partition)(rows, sent) for rows in frame.to_delayed()))
    with DatasetValidator(problem.rule_file().program) as validator:
        # Only one run of a task gives a result.
        for _, contributions, queries, solver_calls in results:
            problem.constraint.queries.add(queries, solver_calls)
            for contribution in contributions:
                validator.add(contribution)
        return validator.add_to(merged(report for report, *_ in results))


def _validate_partition(
    rows: object, rules: bytes
) -> tuple[Report, list[Contribution | None], int, int]:
    problem, options = unpickle_once(rules)
    before = problem.constraint.queries.of_this_thread()
    contributions: list[Contribution | None] = []
    report = _by_row_rules(problem, rows, options, contributions.append)
    report.searched()  # Here, where the rows are.
    after = problem.constraint.queries.of_this_thread()
    return report, contributions, after[0] - before[0], after[1] - before[1]
