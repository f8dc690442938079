"""Drives validation: part by part, in order, and in bounded memory."""

from __future__ import annotations

import dataclasses
import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from reqlang.core.oracle import Oracle
from reqlang.data.foreign import is_a
from reqlang.data.frames import has_columns
from reqlang.errors import DataError
from reqlang.io import DataFile, DataSet, Piece, ReadOptions, open_dataset
from reqlang.validation import parts
from reqlang.validation.failures import failing_rows
from reqlang.validation.judging import Reasons, judge
from reqlang.validation.parts import Part
from reqlang.validation.report import Report, Total
from reqlang.wording import listed, named

if TYPE_CHECKING:
    import polars as pl

Mapper: TypeAlias = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]

_READERS = 2  # Threads that read the next pieces while this one is evaluated.
_MANY_CELLS = 2**22  # A piece of short rows holds so many, and then one at a time is enough.


class Task(NamedTuple):
    piece: Piece
    labelled: bool
    allowance: int  # How many rows may get a search of their own.
    with_failures: bool


@dataclass(frozen=True)
class Validated:
    report: Report
    failures: pl.DataFrame | None
    size: int  # Bytes of the data set.


def validate(rules: Callable[[], Oracle], data: Any, *, reading: Mapping[str, Any]) -> Report:
    """The report on files taken as one data set, on a lazy frame, or on anything that X may be."""
    if isinstance(data, Iterator) and not has_columns(data):
        data = list(data)
    paths = data if isinstance(data, list | tuple) and data else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        with open_dataset(paths, _read_options(reading)) as dataset:
            return validate_dataset(rules, dataset)
    refuse_reading(reading)
    oracle = rules()
    if not is_a(data, "polars", "LazyFrame"):
        return validate_part(oracle, data)
    total = Total()
    for batch in parts.lazy_batches(oracle.program, data):
        total.add(judge(oracle, parts.in_memory(oracle.program, batch), allowance=total.allowance))
    return total.report()


def _read_options(given: Mapping[str, Any]) -> ReadOptions:
    known = [option.name for option in dataclasses.fields(ReadOptions)]
    for name in given:
        if name not in known:
            options = ", ".join(map(named, known))
            raise DataError(f"`validate` has no option {named(name)}; it has {options}")
    return ReadOptions(**given)


def refuse_reading(given: Mapping[str, Any]) -> None:
    if given and _read_options(given) != ReadOptions():
        raise DataError(
            f"{listed(map(named, given))} can be given only with files, not with a frame"
        )


def validate_part(oracle: Oracle, data: object) -> Report:
    """The report on data in memory."""
    return judge(oracle, parts.in_memory(oracle.program, data))


def validate_dataset(
    rules: Callable[[], Oracle],
    dataset: DataSet,
    *,
    failures: Callable[[pl.DataFrame], None] | None = None,
    progress: Callable[[int], None] | None = None,
    mapper: Mapper | None = None,
) -> Report:
    """`mapper` is an ordered `map` that runs elsewhere, for which `rules` must pickle.

    `failures` gets each piece's failing rows, and `progress` its size in bytes.
    """
    oracle, total = rules(), Total()
    notes = [note for table in oracle.program.tables for note in table.notes]
    notes += dataset.notes  # Later ones reach it from threads, in no fixed order.
    labelled = parts.holds_outputs(oracle.program, dataset.has)
    fields = [each.field for each in parts.variables_of(oracle.program, labelled)]
    tasks = (
        Task(piece, labelled, total.allowance, failures is not None)
        for piece in dataset.pieces(fields)
    )

    def add(done: Validated) -> None:
        total.add(done.report)
        if failures is not None and done.failures is not None:
            failures(done.failures)
        if progress is not None:
            progress(done.size)

    if mapper is not None:
        for done in mapper(partial(validate_piece, rules), tasks):
            add(done)
    else:
        with closing(_read_ahead(oracle, tasks)) as ready:
            for task, file, part in ready:
                add(_evaluate(oracle, task._replace(allowance=total.allowance), file, part))
                del file, part  # Before the next is read.
    report = total.report()
    return replace(report, notes=tuple(dict.fromkeys([*notes, *report.notes, *dataset.notes])))


def validate_piece(rules: Callable[[], Oracle], task: Task) -> Validated:
    oracle = rules()
    return _evaluate(oracle, *_read(oracle, task))


def _read(oracle: Oracle, task: Task) -> tuple[Task, DataFile, Part]:
    file = task.piece.read()
    return task, file, parts.of_file(file, parts.variables_of(oracle.program, task.labelled))


def _evaluate(oracle: Oracle, task: Task, file: DataFile, part: Part) -> Validated:
    reasons: Reasons | None = [] if task.with_failures else None
    report = judge(oracle, part, allowance=task.allowance, reasons=reasons)
    report.searched()  # Now, so that the report lets go of the piece.
    failures = None if reasons is None else failing_rows(file, report.passed, reasons)
    return Validated(report, failures, task.piece.size)


def _read_ahead(
    oracle: Oracle, tasks: Iterable[Task]
) -> Generator[tuple[Task, DataFile, Part], None, None]:
    pending: deque[Future[tuple[Task, DataFile, Part]]] = deque()
    ahead = 0
    with ThreadPoolExecutor(_READERS, "reqlang-reader") as pool:
        for task in tasks:
            pending.append(pool.submit(_read, oracle, task))
            while len(pending) > ahead:
                ahead = 0 if _is_heavy(pending[0].result()[2]) else _READERS
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _is_heavy(part: Part) -> bool:
    return part.batch.size * (len(part.variables) + 2) > _MANY_CELLS
