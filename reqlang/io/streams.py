"""A file's bytes: uncompressed, without a BOM, and in an encoding that keeps ASCII as it is."""

from __future__ import annotations

import codecs
import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from reqlang.errors import DataError
from reqlang.io.options import advice
from reqlang.io.packing import check_gzip
from reqlang.wording import escaped

MAX_RECORD = 16 << 20
_TRIAL = 1 << 20
UTF8, WINDOWS = "utf-8", "cp1252"
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: UTF8,
}


def cause_of(error: BaseException) -> str:
    return escaped(getattr(error, "strerror", None) or str(error).partition("\n")[0])


@contextmanager
def blaming(name: str) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise DataError(f"{name}: there is no such file") from None
    except DataError:
        raise
    except (OSError, ValueError, EOFError, zlib.error) as error:
        raise DataError(f"{name}: cannot be read: {cause_of(error)}") from None


def line_ends(data: bytes) -> int:
    lone = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return data.count(b"\n") + lone


@dataclass(frozen=True)
class Stream:
    path: Path
    name: str
    stamp: tuple[int, int]  # The size and the time of the last change.
    zipped: bool
    skip: int = 0  # The length of the BOM.
    encoding: str | None = None  # `None` leaves UTF-8 and Windows-1252 open.

    @classmethod
    def of(cls, path: Path, name: str, encoding: str | None) -> Stream:
        with blaming(name), path.open("rb") as file:
            status = os.fstat(file.fileno())
            stamp, zipped = (status.st_size, status.st_mtime_ns), file.read(2) == b"\x1f\x8b"
        plain = cls(path, name, stamp, zipped)
        # Unpacking is quick, so a bomb is refused before any time goes into its rows.
        for _, reached in plain.chunks(_TRIAL) if zipped else ():
            if reached > _TRIAL:
                break
        head = plain.head(256)
        for bom, marked in _BOMS.items():
            if head.startswith(bom):
                return cls(path, name, stamp, zipped, len(bom), marked)
        encoding = codecs.lookup(encoding).name if encoding else _unmarked_utf16(head)
        return cls(path, name, stamp, zipped, 0, encoding)

    @property
    def size(self) -> int:
        return self.stamp[0]

    @property
    def recoded(self) -> bool:
        return self.encoding not in (None, UTF8, WINDOWS)

    @property
    def seekable(self) -> bool:
        return not (self.zipped or self.recoded)

    def head(self, size: int) -> bytes:
        return next(self.chunks(size), (b"", 0))[0]

    def chunks(self, size: int) -> Iterator[tuple[bytes, int]]:
        """Each with how much of the file on disk is behind it. What is `recoded` comes as UTF-8."""
        decoder = codecs.getincrementaldecoder(self.encoding or UTF8)() if self.recoded else None
        line = 1
        with blaming(self.name), self.path.open("rb") as raw:
            file = gzip.GzipFile(fileobj=raw) if self.zipped else raw
            file.read(self.skip)
            while chunk := file.read(size):
                if self.zipped:
                    check_gzip(self.name, raw.tell(), file.tell())
                if decoder is not None:
                    try:
                        chunk = decoder.decode(chunk, not file.peek(1)).encode()
                    except UnicodeDecodeError as error:
                        before = error.object[: error.start].decode(str(self.encoding), "replace")
                        line += line_ends(before.encode())
                        raise _undecodable(self.name, line, error, str(self.encoding)) from None
                    line += line_ends(chunk)
                yield chunk, raw.tell()

    def span(self, start: int, stop: int) -> bytes:
        with blaming(self.name), self.path.open("rb") as file:
            file.seek(self.skip + start)
            data = file.read(stop - start)
            if os.fstat(file.fileno()).st_size != self.size:
                raise DataError(f"{self.name}: the file changed while it was being read")
        return data


def _unmarked_utf16(head: bytes) -> str | None:
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) * 3 > len(head) and min(even, odd) * 16 <= len(head):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


class Decoding:
    """The encoding of a stream's chunks. The first bytes past ASCII choose, and all must agree."""

    def __init__(self, stream: Stream) -> None:
        self._name = stream.name
        self.encoding = UTF8 if stream.recoded else stream.encoding
        self._guessing = self.encoding is None

    @property
    def notes(self) -> list[str]:
        guessed = self._guessing and self.encoding == WINDOWS
        return ["the text is not UTF-8, and was read as Windows-1252"] if guessed else []

    def check(self, data: bytes, line: int) -> None:
        """`data` starts at `line`, and does not end inside a character."""
        if (zero := data.find(0)) >= 0:
            raise DataError(
                f"{self._name}, line {line + line_ends(data[:zero])}: a zero byte shows that this "
                f"is not plain text; remove it, or {advice('encoding', 'utf-16-le')}"
            )
        if data.isascii():
            return
        try:
            if self._guessing and self.encoding != UTF8 and not _mostly_utf8(data):
                self.encoding = WINDOWS
            elif self._guessing and self.encoding == WINDOWS:
                raise DataError(
                    f"{self._name}: the text is UTF-8 somewhere after line {line}, but not "
                    f"before; save it in one encoding, or {advice('encoding', WINDOWS)}"
                )
            self.encoding = self.encoding or UTF8
            data.decode(self.encoding)
        except UnicodeDecodeError as error:
            line += line_ends(data[: error.start])
            if self._guessing and self.encoding == UTF8:  # Another encoding would garble the rest.
                raise DataError(
                    f"{self._name}, line {line}: the byte 0x{data[error.start]:02X} is not UTF-8, "
                    "though other text in the file is; retype that cell, and save it as UTF-8"
                ) from None
            raise _undecodable(self._name, line, error, str(self.encoding)) from None


def _mostly_utf8(data: bytes) -> bool:
    """Windows-1252 spells a UTF-8 character only by rare accident."""
    text = data.decode(errors="ignore")
    wide = len(text) - len(text.encode("ascii", "ignore"))
    return wide * 10 > len(data) - len(text.encode())


def _undecodable(name: str, line: int, error: UnicodeDecodeError, encoding: str) -> DataError:
    return DataError(
        f"{name}, line {line}: the byte 0x{error.object[error.start]:02X} is not "
        f"{encoding.upper()}; save the file as UTF-8, or name its encoding: "
        f"{advice('encoding', 'latin-1')}"
    )
