"""JSON Lines, and a JSON array of objects. A key that an object lacks is a missing cell."""

from __future__ import annotations

import codecs
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from itertools import islice
from typing import Any

import numpy as np

from reqlang.errors import DataError
from reqlang.io.options import ReadOptions
from reqlang.io.sources import Heading, Rows
from reqlang.io.streams import MAX_RECORD, UTF8, Decoding, Stream, cause_of
from reqlang.wording import given, named

_CHUNK = 1 << 20
_MOST_KEYS = 100_000
_SPACE = re.compile(r"[ \t\n]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def _number(text: str) -> float | Decimal:
    """A double holds any numeral this short, and prints as it."""
    return float(text) if len(text) <= 16 else Decimal(text)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    record = dict(pairs)
    if len(record) < len(pairs):
        twice = Counter(key for key, _ in pairs).most_common(1)[0][0]
        raise ValueError(f"the key {named(twice)} stands twice in one object")
    return record


_STRICT = json.JSONDecoder(parse_float=_number, object_pairs_hook=_object)


@dataclass(frozen=True)
class JsonSource:
    heading: Heading

    def blocks(self, size: int) -> Iterator[JsonBlock]:
        stream, numbered = self.heading.stream, self.heading.unit == "row"
        scanner = _Scanner(stream)
        texts: list[str] = []
        lines: list[int] = []
        held = done = 0
        for row, (line, text, _) in enumerate(scanner.records(), 1):
            if held * 4 > size:  # Python's objects take several times the room of their text.
                yield JsonBlock(self.heading.names, texts, lines, scanner.reached - done)
                texts, lines, held, done = [], [], 0, scanner.reached
            texts.append(text)
            lines.append(row if numbered else line)
            held += len(text) + 16
        yield JsonBlock(self.heading.names, texts, lines, stream.size - done)


@dataclass(frozen=True)
class JsonBlock:
    names: list[str]
    texts: list[str]
    lines: list[int]
    size: int

    def load(self) -> Rows:
        records = json.loads(f"[{','.join(self.texts)}]", parse_float=_number)

        def fetch(wanted: Iterable[int]) -> list[list[Any]]:
            names = (self.names[position] for position in wanted)
            return [[record.get(name) for record in records] for name in names]

        return Rows(np.array(self.lines, dtype=np.int64), fetch)


def open_json(stream: Stream, options: ReadOptions) -> JsonSource:
    """Any object may bring a new column, so all are read."""
    names: dict[str, object] = {}
    scanner, unit, previous = _Scanner(stream), "line", 0
    whole_frame = False
    for line, _, record in scanner.records():
        whole_frame = not previous and _is_whole_frame(record)
        if not record.keys() <= names.keys():
            names.update(dict.fromkeys(record))
            if len(names) > _MOST_KEYS:
                raise DataError(f"{stream.name}, line {line}: over {_MOST_KEYS:,} different keys")
        unit, previous = "row" if line == previous else unit, line
    if whole_frame:
        raise DataError(
            f"{stream.name}: this is one object for a whole table; write one for each row, "
            'as pandas does with to_json(orient="records")'
        )
    notes = tuple(scanner.decoding.notes)
    return JsonSource(Heading(stream, options, stream.name, list(names), unit, notes=notes))


def _is_whole_frame(record: dict[str, Any]) -> bool:
    """pandas' other layouts."""
    nested = bool(record) and all(isinstance(value, dict) for value in record.values())
    return nested or ("data" in record and not {"columns", "schema"}.isdisjoint(record))


class _Scanner:
    """One object at a time, with no more text in hand than that needs."""

    def __init__(self, stream: Stream) -> None:
        self.decoding, self.reached = Decoding(stream), 0
        self._name, self._texts = stream.name, self._decoded(stream)
        self._text, self._at, self._line = "", 0, 1

    def records(self) -> Iterator[tuple[int, str, dict[str, Any]]]:
        if self._peek() != "[":
            while self._peek():
                yield self._record()
            return
        self._at += 1
        while self._peek() != "]":
            yield self._record()
            if self._peek() == ",":
                self._at += 1
            elif self._peek() != "]":
                raise self._fault("expected `,` or `]` after an object")
        self._at += 1
        if self._peek():
            raise self._fault("there is more text after the array")

    def _decoded(self, stream: Stream) -> Iterator[str]:
        held, line = b"", 1
        for chunk, self.reached in stream.chunks(_CHUNK):
            data = held + chunk
            # Hold back what may be part of a character, or of a CRLF.
            stop = len(data) - 1 if data.endswith(b"\r") else len(data)
            stop = min(stop, codecs.utf_8_decode(data, "ignore")[1])
            text, held = self._decode(data[:stop], line), data[stop:]
            line += text.count("\n")
            yield text
        yield self._decode(held, line)

    def _decode(self, data: bytes, line: int) -> str:
        self.decoding.check(data, line)
        return data.decode(self.decoding.encoding or UTF8).replace("\r\n", "\n").replace("\r", "\n")

    def _refill(self) -> bool:
        """What is in hand doubles, since an unfinished object is parsed again from its start."""
        held = len(self._text) - self._at
        if texts := list(islice(self._texts, max(min(held, MAX_RECORD - held) // _CHUNK, 0) + 1)):
            self._text, self._at = "".join([self._text[self._at :], *texts]), 0
        return bool(texts)

    def _peek(self) -> str:
        while True:
            space = _SPACE.match(self._text, self._at)
            assert space is not None
            self._at, self._line = space.end(), self._line + space[0].count("\n")
            if self._at < len(self._text) or not self._refill():
                return self._text[self._at : self._at + 1]

    def _record(self) -> tuple[int, str, dict[str, Any]]:
        while True:
            try:
                record, stop = _STRICT.raw_decode(self._text, self._at)
                break
            except json.JSONDecodeError as error:
                settled = self._text.find("\n", error.pos) >= 0
                if not settled and len(self._text) - self._at > MAX_RECORD:
                    raise self._fault(f"no object ends within {MAX_RECORD >> 20} MB") from None
                if settled or not self._refill():
                    below = self._text.count("\n", self._at, error.pos)
                    where = f" (at line {self._line + below})" if below else ""
                    raise self._fault(f"this is not valid JSON: {error.msg}{where}") from None
            except (ValueError, ArithmeticError, RecursionError) as error:
                raise self._fault(cause_of(error).partition(";")[0]) from None
        if not isinstance(record, dict):
            raise self._fault(f"expected an object with a key for each column, got {given(record)}")
        line, text = self._line, self._text[self._at : stop]
        if text.count("[") + text.count("{") > 100 and _depth(record) > 100:
            raise self._fault("the object is nested more than 100 deep")
        if _SURROGATE.search(text):
            try:
                json.dumps(record, ensure_ascii=False, default=str).encode()
            except UnicodeEncodeError:
                raise self._fault("an escape stands for half of a character") from None
        self._at, self._line = stop, line + text.count("\n")
        return line, text, record

    def _fault(self, cause: str) -> DataError:
        return DataError(f"{self._name}, line {self._line}: {cause}")


def _depth(record: dict[str, Any]) -> int:
    level: list[Any] = [record]
    depth = 0
    while level:
        inner = (each.values() if isinstance(each, dict) else each for each in level)
        level = [item for items in inner for item in items if isinstance(item, dict | list)]
        depth += 1
    return depth
