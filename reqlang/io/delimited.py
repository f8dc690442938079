"""CSV and its kin, cut into blocks of whole records for Polars to read."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from reqlang.errors import DataError
from reqlang.io.csv_scan import CsvScan, patterns_for, requoted, split_record
from reqlang.io.options import SEPARATOR_NAMES, OptionError, ReadOptions, advice
from reqlang.io.sources import FileInfo, RawRows
from reqlang.io.streams import MAX_RECORD, Stream, line_ends
from reqlang.io.titles import (
    FOOTER_ROWS,
    SAMPLE_ROWS,
    GridRow,
    declared_header,
    find_header,
    footer_note,
    nearby,
    skipped_note,
    title_notes,
)
from reqlang.language.types import NumberType, Type
from reqlang.wording import cause_of, counted, quoted

if TYPE_CHECKING:
    import polars as pl

BLANK_ROWS = "blank rows were left out"
_HEAD = 1 << 18
_MOST_COLUMNS = 100_000
_SHORTEST_ROW = 16  # Blocks of shorter rows are made smaller, as each row costs memory.
_STRIDE = 251  # A prime past that length, so that a sample cannot keep missing the line ends.
_DECLARATION = re.compile(rb'"?sep=([\t!#-/:-@\[-`{-~])"?[,;\t]*(?:\r\n|\r|\n)', re.I)
_SPACED = re.compile(rb'"[^"\r\n]*"( "[^"\r\n]*")+[\r\n]')  # As R's write.table has it.
_LINE = re.compile(rb"[^\r\n]*+(?:\r\n|\r|\n)")


@dataclass(frozen=True)
class Delimited:
    info: FileInfo
    start: int  # Of the first row, in the stream.
    line: int
    trailing: bool = False  # Each row, but not the header, ends with a separator.

    def blocks(self, size: int) -> Iterator[TextBlock]:
        info, stream = self.info, self.info.stream
        offset, line, done, data, first = 0, 1, 0, b"", True
        chunks = _with_fewer_rows(_without_footer(stream.chunks(size), info))
        following: tuple[bytes, int] | None = next(chunks, (b"", 0))
        while following is not None:
            (chunk, reached), following = following, next(chunks, None)
            data, last = data + chunk, following is None
            if first and len(data) <= self.start and not last:
                continue
            if first:
                offset, line, data, first = self.start, self.line, data[self.start :], False
            stop, lines = self._cut(data, line, last=last)
            if stop or last:
                text, data = data[:stop], data[stop:]
                content = (offset, offset + stop) if stream.seekable else text
                share = (stream.size if last else reached) - done
                yield TextBlock(info, content, line, last, share, self.trailing)
                offset, line, done = offset + stop, line + lines, done + share

    def _cut(self, data: bytes, line: int, *, last: bool) -> tuple[int, int]:
        """How many bytes and lines the whole records take."""
        # A CR at the end may be half of a CRLF.
        text = _ended(data) if last else data.removesuffix(b"\r")
        scan = CsvScan(text, str(self.info.separator))
        stop = scan.whole_records()
        lines = scan.lines_before(stop)
        if len(text) - stop > (0 if last else MAX_RECORD):
            raise DataError(f"{self.info.place(line + lines)}: {_fault(text[stop:])}")
        return min(stop, len(data)), lines


def _without_footer(
    chunks: Iterator[tuple[bytes, int]], info: FileInfo
) -> Iterator[tuple[bytes, int]]:
    count, held = info.options.skip_footer, b""
    for chunk, reached in chunks:
        if count:
            text = held + chunk
            held = b"".join(text.splitlines(keepends=True)[-count:])
            chunk = text[: -len(held)]
            if len(held) > MAX_RECORD:
                raise DataError(f"{info.name}: the footer is longer than {MAX_RECORD >> 20} MB")
        yield chunk, reached


def _with_fewer_rows(chunks: Iterator[tuple[bytes, int]]) -> Iterator[tuple[bytes, int]]:
    """The same bytes, with each chunk of very short rows cut into smaller ones."""
    for chunk, reached in chunks:
        ends = (
            np.count_nonzero(np.frombuffer(chunk, dtype=np.uint8)[::_STRIDE] <= ord("\r")) * _STRIDE
        )
        parts = int(ends) * _SHORTEST_ROW // max(len(chunk), _HEAD) + 1
        step = len(chunk) // parts + 1
        for start in range(0, len(chunk), step):
            yield chunk[start : start + step], reached


def _ended(data: bytes) -> bytes:
    return data if data.endswith((b"\n", b"\r")) or not data else data + b"\n"


def _fault(rest: bytes) -> str:
    if b'"' not in rest:
        return f"the row is longer than {MAX_RECORD >> 20} MB, so this is not a table"
    if rest.count(b'"') == 1:
        return "a quote opens here and is never closed"
    return (
        "a quote opens in this row and is not closed at the end of a cell; put the whole cell in "
        'quotes, and write " inside it as ""'
    )


@dataclass(frozen=True)
class TextBlock:
    info: FileInfo
    content: tuple[int, int] | bytes  # The text itself, where the file cannot be entered midway.
    line: int
    last: bool
    size: int
    trailing: bool

    def load(self) -> RawRows:
        info, content = self.info, self.content
        separator, width = str(info.separator), len(info.names)
        data = _ended(content if isinstance(content, bytes) else info.stream.span(*content))
        if not data:
            return RawRows(np.arange(0), partial(_fetch, info, b"", 0))
        scan = CsvScan(data, separator)
        if not scan.strict:
            scan = CsvScan(requoted(data, separator), separator)
        lines, widths, kept = scan.lines() + self.line, scan.widths(), scan.filled()
        if width == 1:  # A blank line is then an empty cell, unless it only ends the file.
            returns = scan.text[scan.ends - 1] == ord("\r")
            written = np.flatnonzero(np.diff(scan.ends, prepend=-1) - returns > 1)
            stop = int(written.max(initial=-1)) + 1 if self.last else len(kept)
            kept[:stop] |= widths[:stop] == 1
        notes = [] if kept.all() else [BLANK_ROWS]
        end = self.line + scan.lines_before(len(scan.text)) - 1 + info.options.skip_footer
        unequal = kept & (widths != width)
        if len(wrong := np.flatnonzero(unequal & (widths > width * info.options.ragged))):
            near_end = self.last and np.count_nonzero(kept[wrong[0] :]) <= FOOTER_ROWS
            raise self._ragged(
                int(lines[wrong[0]]), int(widths[wrong[0]]), end if near_end else None
            )
        if unequal.any():
            notes.append("the last cells of short rows were read as missing")
        if len(quoted_rows := scan.quoted_rows(width)):
            notes.append(
                info.doubt(
                    f"a quoted cell at line {lines[quoted_rows[0]]} holds lines that are shaped "
                    "like rows; if they are rows, a quote is not closed there"
                )
            )
        last_rows = np.flatnonzero(kept)[-FOOTER_ROWS:].tolist() if self.last else []
        records = (GridRow(int(lines[at]), _cells(scan.record(at), separator)) for at in last_rows)
        if footer := footer_note(records, end, "line"):
            notes.append(info.doubt(footer))
        lines = lines if kept.all() else lines[kept]
        fetch = partial(_fetch, info, scan.only(kept), len(lines))
        if self.trailing and len(
            full := (fetch({width - 1: None})[0].str.strip_chars() != "").arg_true()
        ):
            raise DataError(
                f"{info.place(int(lines[full[0]]))}: the row has {width:,} cells, but the "
                f"header has {width - 1:,}; put a cell that holds {quoted(separator)} in quotes"
            )
        return RawRows(lines, fetch, notes)

    def _ragged(self, line: int, count: int, end: int | None) -> DataError:
        """The error for a row of the wrong width. `end` is the last line, if the row is near it."""
        info = self.info
        width = len(info.names)
        fixes = [f"put a cell that holds {quoted(str(info.separator))} in quotes"]
        if count < width:
            fixes = ["add the empty cells", advice("ragged")]
        if count == width + 1 and line == self.line:
            fixes.append("if each row starts with its name, give that column a heading")
        if width == 1:
            fixes.append(f"name another separator: {advice('separator', ';')}")
        if end is not None:
            fixes.append(f"if it is a footer, {advice('skip_footer', end - line + 1)}")
        model = "the first row" if info.options.no_header else "the header"
        return OptionError(
            f"{info.place(line)}: the row has {counted(count, 'cell')}, "
            f"but {model} has {width:,}; {'; or '.join(fixes)}"
        )


def _cells(record: bytes, separator: str) -> list[str]:
    return [cell.decode() for cell in split_record(record, separator, _MOST_COLUMNS + 1)]


def _fetch(
    info: FileInfo, data: bytes, height: int, wanted: Mapping[int, Type | None]
) -> list[pl.Series]:
    import polars as pl

    if not (height and wanted):
        return [pl.Series(dtype=pl.String) for _ in wanted]
    names = list(map(str, range(len(info.names))))
    # Under a header of ours, Polars takes no first cell for a BOM or for zlib's mark.
    data = str(info.separator).join(names).encode() + b"\n" + data

    def read(types: Mapping[str, Any]) -> list[pl.Series]:
        frame = pl.read_csv(
            data,
            separator=str(info.separator),
            schema=dict.fromkeys(names, pl.String) | dict(types),
            columns=sorted(wanted),
        )
        if frame.height != height:
            raise DataError(f"{info.name}: cannot be read as CSV: its rows cannot be told apart")
        return [frame[names[position]] for position in wanted]

    whole = [at for at, kind in wanted.items() if isinstance(kind, NumberType) and kind.whole]
    if whole:
        with suppress(pl.exceptions.PolarsError):  # Some cell is more than digits.
            return read({names[at]: pl.Int64 for at in whole})
    try:
        return read({})
    except pl.exceptions.PolarsError as error:
        raise DataError(f"{info.name}: cannot be read as CSV: {cause_of(error)}") from None


def open_delimited(
    stream: Stream, options: ReadOptions, declared: Sequence[str], usual: str
) -> Delimited:
    """Find the separator and the header. `usual` is the separator if the text shows none."""
    head = _head(stream, options.header_line or 0)
    stated = _DECLARATION.match(head)
    known = options.separator or (stated[1].decode() if stated else None)
    if not known and _SPACED.match(head):
        raise OptionError(
            f"{stream.name}, line 1: the columns seem to be separated by spaces; "
            f"{advice('separator', ' ')}"
        )
    start = stated.end() if stated else 0
    marks = [known] if known else [m for m in SEPARATOR_NAMES if m == usual or m.encode() in head]
    most = len(declared) if options.no_header and declared and not options.columns else None
    if most == 1 and options.decimal == "," and marks == [","] and not known:
        marks, usual = [";"], ";"  # In the only column, a comma is the decimal mark.
    readings = []
    for mark in marks:
        records = _records(head, start, mark, options.header_line or 0)
        if any(record.filled for record in records) or mark == marks[-1]:
            readings.append((mark, records, find_header(records, stream.name, options)))
    separator, records, header = max(
        readings, key=lambda each: _plausibility(each[1], each[2], each[0] == usual, most)
    )
    if len(header.cells) > _MOST_COLUMNS:
        raise DataError(f"{stream.name}, line {header.line}: over {_MOST_COLUMNS:,} columns")
    notes = stream.notes + skipped_note(options, "line")
    if not known and separator != usual:
        notes.append(f"the separator was taken to be a {SEPARATOR_NAMES[separator]}")
    info = FileInfo(stream, options, stream.name, [], "line", header.line, separator, tuple(notes))
    if options.no_header:
        widest = max(len(declared), *(len(record.cells) for record in records))
        names = declared_header(widest if options.ragged else len(header.cells), options, declared)
        notes += map(info.doubt, _split_notes(info, records, names, declared, bool(known)))
        return Delimited(replace(info, names=names, notes=tuple(notes)), header.start, header.line)
    notes += title_notes(records, header, "line", stream.name, options)
    body = [record for record in records if record.filled and record.line > header.line]
    body = body[: max(len(body) - options.skip_footer, 1)]
    names, widths, trailing = list(header.cells), {len(record.cells) for record in body}, False
    if widths == {len(names) - 1} and not names[-1].strip():
        names.pop()
    elif widths == {len(names) + 1}:
        # Quotes or tabs show that R wrote it. With bare commas, a number may have been split.
        as_r = separator == "\t" or all(head[r.start] == ord('"') for r in [header, *body])
        if trailing := not any(record.cells[-1].strip() for record in body):
            names.append("")
        elif as_r and len({record.cells[0] for record in body}) == len(body):
            names.insert(0, "")
            notes.append(
                "the header is one cell short, so each row was taken to start with its name"
            )
    info = replace(info, names=names, notes=tuple(notes), nearby=nearby(records, header))
    return Delimited(info, header.stop, header.next_line, trailing)


def _split_notes(
    info: FileInfo,
    records: Sequence[GridRow],
    names: Sequence[str],
    declared: Sequence[str],
    stated: bool,
) -> Iterator[str]:
    """Notes on a file with no header, in which a decimal comma may pass for a separator."""
    options, commas = info.options, info.separator == "," and not stated
    way = f"if a comma is part of a number, {advice('separator', ';')}"
    unread = [at for at, name in enumerate(names) if name not in declared]
    filled = (at for r in records for at in unread if "".join(r.cells[at : at + 1]).strip())
    if declared and not options.columns and (at := min(filled, default=None)) is not None:
        yield (
            f"column {at + 1} has no declared name, and was not read; "
            f"{f'{way}; or ' if commas else ''}give the names their positions with --column"
        )
    elif commas and options.decimal == "," and len(names) > 1:
        yield f"the comma was taken as the separator, although it is the decimal mark; {way}"


def _head(stream: Stream, header_line: int) -> bytes:
    """Whole lines from the start, enough to find the header in."""
    head, enough = b"", False
    for chunk, _ in stream.chunks(_HEAD):
        if enough:
            return head[: max(head.rfind(b"\n"), head.rfind(b"\r", 0, -1)) + 1]
        head += chunk
        lines, full = line_ends(head), len(head) > MAX_RECORD
        # Long rows after the header are measured one by one, when they are read.
        enough = lines >= max(header_line, 1) if full else lines > header_line + 2
        if full and not enough:
            raise DataError(f"{stream.name}, line {lines + 1}: {_fault(b'')}")
    return _ended(head)


def _records(head: bytes, start: int, mark: str, header_line: int) -> list[GridRow]:
    records: list[GridRow] = []
    line, filled = 2 if start else 1, 0
    while start < len(head) and filled < SAMPLE_ROWS and len(records) < 100 * SAMPLE_ROWS:
        whole = patterns_for(mark).record.match(head, start)
        match = whole or _LINE.match(head, start)  # A title may hold any quotes.
        assert match is not None
        following = line + line_ends(match[0])
        if line >= header_line:
            texts = _cells(match[0], mark) if whole else [match[0].rstrip().decode()]
            records.append(GridRow(line, texts, following, start, match.end()))
            filled += bool(records[-1].filled)
        start, line = match.end(), following
    return records


def _plausibility(
    records: Sequence[GridRow], header: GridRow, usual: bool, most: int | None
) -> tuple[int, ...]:
    """How well a separator fits the text. `most` is the number of names, if there is no header."""
    width = len(header.cells)
    body = [len(r.cells) == width for r in records if r.filled and r.line > header.line]
    if width == 1:
        return (0, usual)
    return (1, sum(body) * 2 >= len(body), -header.line, width <= (most or width), width)
