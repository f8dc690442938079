"""Several files as one data set, read in pieces that any process can take."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import accumulate, chain, islice
from typing import Any, Self

import numpy as np

from reqlang.data.column_sources import part_names
from reqlang.errors import DataError
from reqlang.io.constants import check_constants, in_the_data, refuse_columns
from reqlang.io.datafile import DataFile, TypedColumn, wanted_columns
from reqlang.io.formats import File, data_files, open_source
from reqlang.io.headers import Headers
from reqlang.io.notation import Notation, NotationCounts, decide, survey, texts_of
from reqlang.io.numbers import favours_comma
from reqlang.io.options import OptionError, ReadOptions, advice
from reqlang.io.sources import DataSource, FileInfo, RawBlock, RawColumn, RawRows
from reqlang.io.urls import without_passwords
from reqlang.io.workers import Mapper, Processed, T
from reqlang.language.program import Program
from reqlang.language.shapes import declared_fields
from reqlang.language.types import Field, Type
from reqlang.wording import counted, escaped, given, named
from reqlang_solvers.lazy import cached_property

BLOCK_SIZE = 8 << 20
MAX_TABLE_ROWS, MAX_TABLE_CELLS = 2_000_000, 100_000_000
_SAMPLE_SIZE = 1 << 16
_NO_OPTIONS = ReadOptions()


@dataclass(frozen=True, eq=False)
class Piece:
    """A block of a file, with all that another thread or process needs to read it."""

    info: FileInfo
    block: RawBlock
    source: DataSource | None  # `None` where this is the whole file.
    settled: Mapping[TypedColumn, Notation]
    declared: frozenset[str]

    @property
    def size(self) -> int:
        return self.block.size

    def read(self) -> DataFile:
        rows = self.block.load()
        chooser = _Chooser(self.info, rows)

        def choose(typed: TypedColumn, column: RawColumn) -> Notation:
            if self.source is None:
                return chooser.within_sample(typed, column)
            return _choose_late(self.source, typed)

        return DataFile(self.info, rows, choose, self.settled, self.declared)


class DataSet:
    """Files that are read one after another, as the rows of one table. See `open_dataset`."""

    def __init__(
        self,
        paths: Sequence[str | os.PathLike[str]],
        options: ReadOptions,
        programs: Sequence[Program],
    ) -> None:
        self._notes = check_constants(options, *programs)
        if options.query is not None and programs:  # A draft of rules repeats the flags instead.
            query = re.sub(r"\s*\n\s*", " ", without_passwords(options.query).strip())
            self._notes.append(f"the rows are those of the query: {escaped(query)}")
        fields = [f for each in programs for f in declared_fields(each.inputs + each.outputs)]
        declared = list(dict.fromkeys(each.name for each in in_the_data(fields, options)))
        self._file_notes: dict[str, None] = {}
        self.options, self._declared = options, declared
        with ExitStack() as stack:
            self._files = _gather(paths, options, stack, self._notes)
            self._open = partial(open_source, options=options, declared=declared)
            self._first = self._open(self._files[0])
            self._infos = [self._first.info]
            self._infos += (self._open(file).info for file in self._files[1:])
            for info in self._infos if options.constants else ():
                headers = Headers(info, frozenset(declared))
                refuse_columns(info.name, headers.has, fields, options)
            self._stack = stack.pop_all()
        self.paths = [file.path for file in self._files]
        self.names = self._infos[0].names
        self.size = sum(info.stream.size for info in self._infos)
        self.name = self._infos[0].name
        if len(self._files) > 1:
            self.name += f" and {counted(len(self._files) - 1, 'other file')}"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    @property
    def notes(self) -> tuple[str, ...]:
        """What has been assumed in reading so far."""
        return tuple(self._file_notes | dict.fromkeys(self._notes))

    @property
    def file_names(self) -> list[str]:
        return [info.name for info in self._infos]

    @property
    def every_name(self) -> list[str]:
        """The headers of all the files."""
        return list(dict.fromkeys(name for info in self._infos for name in info.names))

    def doubt(self, note: str) -> None:
        self._notes.append(f"{self.name}: {self.options.doubt(self.name, note)}")

    def has(self, name: str) -> bool:
        files = {Headers(h).has(name): h.name for h in self._infos[::-1] if h.names}
        if len(files) > 1:
            raise DataError(
                f"{files[False]} has no column for {named(name)}, but {files[True]} has; "
                "validate them separately"
            )
        return True in files

    def map(
        self,
        work: Callable[..., T],
        fields: Sequence[Field],
        *,
        progress: Callable[[int], None] | None = None,
        mapper: Mapper | None = None,
        arguments: Callable[[], tuple[object, ...]] = tuple,
    ) -> Generator[T, None, None]:
        """`work(file, *arguments())` for each piece, in order. There is at least one.

        `fields` are all that `work` reads. `progress` gets the bytes of each finished piece.
        """
        tasks = ((piece, arguments()) for piece in self.pieces(fields))
        for done in (mapper or map)(partial(_process, work, len(fields)), tasks):
            self._file_notes |= dict.fromkeys(done.notes)
            yield done.result
            if progress is not None:
                progress(done.size)
            del done  # Before the next is read.

    def pieces(self, fields: Sequence[Field]) -> Iterator[Piece]:
        declared = frozenset(each.name for each in fields)
        for name in self.options.columns or {}:
            if name not in declared and not any(name in part_names(each) for each in fields):
                self._notes.append(
                    f"--column was given for {named(name)}, which is not a declared name"
                )
        marks = _DecimalMarks()
        for at, file in enumerate(self._files):
            source = self._open(file) if at else self._first
            if len(self._files) > 1 and self.options.decimal is None:
                marks.compare(source, wanted_columns(Headers(source.info, declared), fields))
            info, blocks = source.info, source.blocks(BLOCK_SIZE)
            self._note_near_matches(Headers(info, declared), fields)
            first = list(islice(blocks, 2))
            if len(first) == 1:
                yield Piece(info, first[0], None, {}, declared)
                continue
            settled = _choose_early(source, wanted_columns(Headers(info, declared), fields))
            for block in chain(first, blocks):
                yield Piece(info, block, source, settled, declared)

    def _note_near_matches(self, headers: Headers, fields: Sequence[Field]) -> None:
        """Note each declared name with no column, such as an output, that a header resembles."""
        unread = [name for name in self._declared if name not in headers.declared]
        used = wanted_columns(headers, fields) if unread else {}
        for name in unread:
            if not headers.candidates(name) and (hint := headers.near_match(name, used)):
                file = headers.info.name
                self._notes.append(f"{file}: there is no column for {named(name)}{hint}")


def _process(
    work: Callable[..., T], width: int, task: tuple[Piece, tuple[object, ...]]
) -> Processed[T]:
    piece, arguments = task
    file = piece.read()
    result = work(file, *arguments)
    return Processed(result, file.notes, piece.size, len(file.lines) * (width + 2))


class _DecimalMarks:
    """Compares the decimal marks of files. 1.234 is ambiguous beside a file with decimal commas."""

    def __init__(self) -> None:
        self._examples: dict[str, str] = {}

    def compare(self, source: DataSource, wanted: Mapping[int, Type]) -> None:
        info = source.info
        numbers = {at: kind for at, kind in wanted.items() if kind.cell_option == "decimal"}
        for at, evidence in survey([_sample(source)] if numbers else [], numbers).items():
            shown = [sign for sign in (",", "1.234") if evidence.counts[sign]]
            if shown and not evidence.counts["."]:
                place = f"{info.name}, column {named(info.names[at].strip())}"
                example = f"{place}: {evidence.example(shown[0], info.unit)}"
                self._examples.setdefault(shown[0], example)
        if len(self._examples) > 1:
            raise OptionError(
                f"{self._examples['1.234']} may have decimals or thousands, since "
                f"{self._examples[',']} has a decimal comma; read the files separately, or "
                f"{advice('decimal', ',')}"
            )


def open_dataset(
    paths: Sequence[str | os.PathLike[str]], options: ReadOptions = _NO_OPTIONS, *programs: Program
) -> DataSet:
    """Each path is a file, a folder, or "-" for standard input. Use it in a `with`.

    With a query, each is a database's file or URL.

    `programs` are the rules that the data is for. Their names head a file that has no header.
    """
    return DataSet(paths, options, programs)


def open_data(
    path: str | os.PathLike[str], options: ReadOptions = _NO_OPTIONS, declared: Sequence[str] = ()
) -> DataFile:
    """One whole file, such as a table's, in memory."""
    with ExitStack() as stack:
        if os.path.isdir(path):
            raise DataError(f"{escaped(os.fspath(path))}: this is a folder; name a file in it")
        (file,) = _gather([path], options, stack, [])
        source = open_source(file, options, declared, MAX_TABLE_ROWS)
        info, everything = source.info, dict.fromkeys(range(len(source.info.names)))
        most = min(MAX_TABLE_ROWS, MAX_TABLE_CELLS // max(len(everything), 1))
        if any(count > most for count in accumulate(len(rows.lines) for rows in _loaded(source))):
            raise DataError(
                f"{info.name}: a table may have at most {MAX_TABLE_ROWS:,} rows and "
                f"{MAX_TABLE_CELLS:,} cells, and this has more"
            )
        parts = [(rows.lines, rows.notes, rows.fetch(everything)) for rows in _loaded(source)]
    lines, notes, fetched = zip(*parts, strict=True)
    columns = [_joined(column) for column in zip(*fetched, strict=True)]
    rows = replace(RawRows.of(np.concatenate(lines), columns), notes=list(chain(*notes)))
    return DataFile(info, rows, _Chooser(info, rows).within_sample, {})


def _joined(parts: Sequence[Any]) -> RawColumn:
    import polars as pl

    joined: RawColumn = list(chain(*parts)) if isinstance(parts[0], list) else pl.concat(parts)
    return joined


def _gather(
    paths: Sequence[str | os.PathLike[str]],
    options: ReadOptions,
    stack: ExitStack,
    notes: list[str],
) -> list[File]:
    files, seen = [], set()
    for path in paths:
        if not isinstance(path, str | os.PathLike):
            raise DataError(f"expected the path of a file or a folder, got {given(path)}")
        for file in data_files(path, options, stack, notes):
            if (real := os.path.realpath(file.path)) in seen:
                notes.append(
                    f"{file.name}: this file is given more than once, and counts each time"
                )
            seen.add(real)
            files.append(file)
    if not files:
        raise DataError("no data file is given")
    return files


def _loaded(source: DataSource, size: int | None = None) -> Iterator[RawRows]:
    return (block.load() for block in source.blocks(size or BLOCK_SIZE))


def _sample(source: DataSource) -> RawRows:
    return next(_loaded(source, min(_SAMPLE_SIZE, BLOCK_SIZE)))


class _Chooser:
    """Decides the notation of a file's columns. `sample` shows how the others are written."""

    def __init__(self, info: FileInfo, sample: RawRows) -> None:
        self._info, self._sample = info, sample

    def within_sample(self, typed: TypedColumn, column: RawColumn) -> Notation:
        """Decide from the sample alone, when that is the whole file."""
        evidence = NotationCounts()
        evidence.add(typed[1], column, self._sample.lines)
        return self.decide(typed, evidence)

    def decide(self, typed: TypedColumn, evidence: NotationCounts) -> Notation:
        counts = evidence.counts
        doubtful = counts["1.234"] > 0 and not (counts["."] or counts[","])
        return decide(self._info, *typed, evidence, commas=doubtful and self._has_commas)

    @cached_property
    def _has_commas(self) -> bool:
        columns = self._sample.fetch(dict.fromkeys(range(len(self._info.names))))
        return any(favours_comma(texts) for texts in map(texts_of, columns) if texts is not None)


def _choose_early(source: DataSource, wanted: Mapping[int, Type]) -> dict[TypedColumn, Notation]:
    """The notations of the columns whose first cells need one, from one pass over the file."""
    options, sample = source.info.options, _sample(source)
    asked = [(at, kind) for at, kind in wanted.items() if kind.cell_option]
    asked = [(at, kind) for at, kind in asked if getattr(options, str(kind.cell_option)) is None]
    in_sample = survey([sample], dict(asked))
    needed = [typed for typed in asked if _needs_notation(in_sample[typed[0]])]
    found = survey(_loaded(source), dict(needed)) if needed else {}
    chooser = _Chooser(source.info, sample)
    return {typed: chooser.decide(typed, found[typed[0]]) for typed in needed}


def _needs_notation(evidence: NotationCounts) -> bool:
    return bool(evidence.units) or set(evidence.counts) not in (set(), {"."}, {".", "1.234"})


@lru_cache(maxsize=64)
def _choose_late(source: DataSource, typed: TypedColumn) -> Notation:
    """The notation of a column that first needs one in a later piece.

    Earlier pieces have read `2.5` with a decimal point, so a comma cannot overrule them.
    """
    info, (position, kind) = source.info, typed
    evidence = survey(_loaded(source), {position: kind})[position]
    notation = _Chooser(info, _sample(source)).decide(typed, evidence)
    if notation.value == "," and notation.contested:
        raise OptionError(
            f"{info.name}, column {named(info.names[position])}: "
            f"{evidence.example('.', info.unit)} has a decimal point, but "
            f"{evidence.example(',', info.unit)} has a decimal comma; "
            f"{advice('decimal', ',', '.')}"
        )
    return notation
