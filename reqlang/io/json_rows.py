"""JSON Lines, and a JSON array of objects. A key that an object lacks is a missing cell."""

from __future__ import annotations

import codecs
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from io import IncrementalNewlineDecoder
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from reqlang.data.column_sources import misspelt_keys
from reqlang.data.json_text import (
    HALF_A_CHARACTER,
    MAX_DEPTH,
    has_half_a_character,
    is_too_deep,
    number,
    without_repeats,
)
from reqlang.data.values import folded
from reqlang.errors import DataError
from reqlang.io.headers import Headers
from reqlang.io.options import ReadOptions
from reqlang.io.sources import FileInfo, RawRows
from reqlang.io.streams import MAX_RECORD, Stream
from reqlang.wording import cause_of, given, named, quoted

_CHUNK = 1 << 20
_MOST_KEYS = 100_000
_BETWEEN_OBJECTS = re.compile(r"[ \t\n\[\],]*")
_NO_SPACES = str.maketrans("", "", " \t\n")
# The marks that may come before the next object, and those that may end the file.
_NEXT_STATE = {
    ("start", ""): "lines",
    ("lines", ""): "lines",
    ("start", "["): "array",
    ("array", ","): "array",
}
_ENDINGS = {("start", ""), ("start", "[]"), ("lines", ""), ("array", "]"), ("array", ",]")}
_EXPECTED = {
    "start": "an object with a key for each column, or an array of those",
    "lines": "an object with a key for each column",
    "array": "`,` and an object, or a last `]`",
}
_TOO_DEEP = f"the object is nested more than {MAX_DEPTH} deep"


_STRICT = json.JSONDecoder(parse_float=number, object_pairs_hook=without_repeats)


class _Object(NamedTuple):
    line: int
    text: str
    value: dict[str, Any]
    reached: int  # Bytes of the file on disk.


@dataclass(frozen=True)
class JsonSource:
    info: FileInfo
    wrapper: str | None = None  # The key of the rows, where the file is one object.

    def blocks(self, size: int) -> Iterator[JsonBlock]:
        stream, names, numbered = (
            self.info.stream,
            self.info.names,
            self.info.unit == "row",
        )
        texts: list[str] = []
        lines: list[int] = []
        held = done = 0
        for row, (line, text, value, reached) in enumerate(_objects(stream), 1):
            if self.wrapper is not None:
                numbers = range(1, len(value[self.wrapper]) + 1)
                yield JsonBlock(names, [text], numbers, stream.size, self.wrapper)
                return
            if held * 4 > size:  # Python's objects take several times the memory of their text.
                yield JsonBlock(names, texts, lines, reached - done)
                texts, lines, held, done = [], [], 0, reached
            texts.append(text)
            lines.append(row if numbered else line)
            held += len(text) + 16
        yield JsonBlock(names, texts, lines, stream.size - done)


@dataclass(frozen=True)
class JsonBlock:
    names: list[str]
    texts: list[str]
    lines: Sequence[int]
    size: int
    wrapper: str | None = None

    def load(self) -> RawRows:
        records = json.loads(f"[{','.join(self.texts)}]", parse_float=number)
        if self.wrapper is not None:
            records = records[0][self.wrapper]

        def fetch(wanted: Iterable[int]) -> list[list[Any]]:
            names = (self.names[position] for position in wanted)
            return [[record.get(name) for record in records] for name in names]

        return RawRows(np.array(self.lines, dtype=np.int64), fetch, records=records)


def open_json(
    stream: Stream, options: ReadOptions, declared: Sequence[str], most_rows: int | None
) -> JsonSource:
    """Any object may bring a new column, so all are read, unless they pass `most_rows`."""
    info = FileInfo(stream, options, stream.name, [], "line", notes=tuple(stream.notes))
    objects, wrapper = _objects(stream), None
    first = list(islice(objects, 2))
    if len(first) == 1 and (wrapper := _wrapper(first[0].value, info, declared)) is not None:
        note = f"the rows were taken from the key {named(wrapper)}"
        beside = [
            key for key, value in first[0].value.items() if key != wrapper and _has_rows(value)
        ]
        if beside:
            note = info.doubt(f"{note}, and those under {named(beside[0])} were left out")
        info = replace(info, unit="row", notes=(*info.notes, note))
        first = [first[0]._replace(value=row) for row in first[0].value[wrapper]]
    names: dict[str, object] = {}
    unit, previous = info.unit, 0
    for row, (line, _, record, _) in enumerate(chain(first, objects)):
        if row == most_rows:
            raise DataError(f"{stream.name}: a table may have at most {row:,} rows")
        if not record.keys() <= names.keys():
            names.update(dict.fromkeys(record))
            if len(names) > _MOST_KEYS:
                raise DataError(f"{stream.name}, line {line}: over {_MOST_KEYS:,} different keys")
        unit, previous = "row" if line == previous else unit, line
    info = replace(info, names=list(names), unit=unit)
    if not names:
        return JsonSource(info, wrapper)
    headers = Headers(info, frozenset(declared))
    used = {info.names[at]: None for name in declared for at in headers.candidates(name)}
    again = (each.value for each in (_objects(stream) if wrapper is None else first))
    doubts = misspelt_keys(used, (key for key in names if key not in used), again)
    return JsonSource(replace(info, notes=(*info.notes, *map(info.doubt, doubts))), wrapper)


def _wrapper(only: dict[str, Any], info: FileInfo, declared: Sequence[str]) -> str | None:
    """The key under which a file's only object holds the rows, as in {"data": [...]}."""
    lists = [key for key, value in only.items() if isinstance(value, list) and value]
    lists = [key for key in lists if all(isinstance(item, dict) for item in only[key])]
    asked = [*declared, *map(str, (info.options.columns or {}).values())]
    unasked = set(map(folded, asked)).isdisjoint(map(folded, only))
    if len(lists) == 1 and unasked:
        return lists[0]
    # pandas numbers a column's cells, or names them alike in every column.
    keys = [list(value) if isinstance(value, dict) else None for value in only.values()]
    by_column = only and None not in keys and all(own == keys[0] for own in keys)
    by_column = by_column and (unasked or all(map(str.isdecimal, keys[0] or ())))
    if by_column or ("data" in only and not {"columns", "schema"}.isdisjoint(only)):
        raise DataError(
            f"{info.name}: this is one object for a whole table; write one for each row, "
            'as pandas does with to_json(orient="records")'
        )
    return None


def _has_rows(value: object) -> bool:
    if isinstance(value, dict):
        return any(map(_has_rows, value.values()))
    return isinstance(value, list) and any(isinstance(v, dict) or _has_rows(v) for v in value)


def _objects(stream: Stream) -> Iterator[_Object]:
    """The objects of a file or of its array, which `json` parses one by one as the text comes.

    The libraries that stream JSON refuse NaN or round long numbers, and give no lines.
    """
    decoder = IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8")(), translate=True)
    text, line, marks, state = "", 1, "", "start"
    tried = 0  # An unfinished object is parsed again only once its text has doubled.
    try:
        for chunk, reached in chain(stream.chunks(_CHUNK), [(None, stream.size)]):
            text, at = text + decoder.decode(chunk or b"", chunk is None), 0
            if chunk is not None and len(text) < min(2 * tried, MAX_RECORD):
                continue
            while gap := _BETWEEN_OBJECTS.match(text, at):
                at, line = gap.end(), line + gap[0].count("\n")
                marks = (marks + gap[0].translate(_NO_SPACES))[:3]
                if at == len(text):
                    break
                if (following := _NEXT_STATE.get((state, marks))) is None:
                    raise ValueError(f"expected {_EXPECTED[state]}, got {quoted(marks + text[at])}")
                if (found := _next_object(text, at, line, more=chunk is not None)) is None:
                    break
                yield _Object(line, *found, reached)
                at, line = at + len(found[0]), line + found[0].count("\n")
                state, marks = following, ""
            text, tried = text[at:], len(text) - at
        if (state, marks) not in _ENDINGS:
            raise ValueError(f"expected {_EXPECTED[state]}, but the file ends")
    except DataError:
        raise
    except (ValueError, ArithmeticError, RecursionError) as error:
        cause = cause_of(error).partition(";")[0]
        raise DataError(f"{stream.name}, line {line}: {cause}") from None


def only_object(text: str) -> dict[str, Any]:
    """The object that is all of this text."""
    try:
        found = _next_object(text, 0, 1, more=False)
    except RecursionError:
        raise DataError(_TOO_DEEP) from None
    except (ValueError, ArithmeticError) as error:
        raise DataError(cause_of(error).partition(";")[0]) from None
    assert found is not None
    if rest := text[len(found[0]) :].strip():
        raise DataError(f"expected one object, but {quoted(rest)} follows it")
    return found[1]


def _next_object(text: str, at: int, line: int, *, more: bool) -> tuple[str, dict[str, Any]] | None:
    """The text and value of the object at `at`, or `None` if more text may complete it."""
    try:
        record, stop = _STRICT.raw_decode(text, at)
    except json.JSONDecodeError as error:
        if more and text.find("\n", error.pos) < 0:
            if len(text) - at < MAX_RECORD:
                return None
            raise ValueError(f"no object ends within {MAX_RECORD >> 20} MB") from None
        found = text[error.pos : error.pos + 20].partition("\n")[0]
        below = text.count("\n", at, error.pos)
        where = f" (at line {line + below})" if below else ""
        raise ValueError(
            f"this is not valid JSON: {error.msg}{where}, found {quoted(found)}"
        ) from None
    if not isinstance(record, dict):
        raise ValueError(f"expected an object with a key for each column, got {given(record)}")
    own = text[at:stop]
    if is_too_deep(own, record):
        raise ValueError(_TOO_DEEP)
    if has_half_a_character(own, record):
        raise ValueError(HALF_A_CHARACTER)
    return own, record
