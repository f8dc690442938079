"""A file's bytes, unpacked. Those of a text file come as UTF-8, without a BOM."""

from __future__ import annotations

import codecs
import gzip
import os
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

import numpy as np

from reqlang.errors import DataError
from reqlang.io.options import OptionError, advice
from reqlang.wording import cause_of
from reqlang_grammar.decoding import encoding_of, is_ascii_text, mostly_utf8

MAX_RECORD = 16 << 20
MAX_UNPACKED = 256 << 20
MAX_GROWTH = 200  # Data packs to about a tenth, and one repeated row to a thousandth.
STEP = 1 << 20
_BOMS = (codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


@contextmanager
def read_errors(name: str) -> Iterator[None]:
    """Turn a failure to read this file into a `DataError` that names it."""
    try:
        yield
    except FileNotFoundError:
        raise DataError(f"{name}: there is no such file") from None
    except DataError:
        raise
    except (OSError, ValueError, EOFError, RuntimeError, BadZipFile, zlib.error) as error:
        raise DataError(f"{name}: cannot be read: {cause_of(error)}") from None


def line_ends(data: bytes) -> int:
    lone = data.count(b"\r") - data.count(b"\r\n") if b"\r" in data else 0
    return int(np.count_nonzero(np.frombuffer(data, dtype=np.uint8) == ord("\n"))) + lone


def _late_encoding(data: bytes) -> str:
    """The encoding of text that began as ASCII, and so has neither a BOM nor wide characters."""
    start = next(at for at in range(0, len(data), STEP) if not is_ascii_text(data[at : at + STEP]))
    return "cp1252" if encoding_of(data[start : start + 2 * STEP]) == "cp1252" else "utf-8"


def open_member(archive: ZipFile, member: ZipInfo) -> Any:
    if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):  # The others unpack all at once.
        raise BadZipFile("it is packed by a method that workbooks do not use; unpack it first")
    return archive.open(member)


@dataclass(frozen=True)
class Stream:
    """A file that can be read again and again, in any process."""

    path: Path
    name: str
    stamp: tuple[int, int]  # The size and the time of the last change.
    gzipped: bool
    member: str | None = None  # The file to read, where this is a zip archive.
    encoding: str | None = None  # `None` leaves the bytes as they are, unless it is `guessed`.
    guessed: bool = False
    # Of text that starts as ASCII. The first pass to meet another byte puts its encoding here.
    later: list[str] = field(default_factory=list, compare=False)

    @classmethod
    def of(cls, path: Path, name: str) -> Stream:
        with read_errors(name), path.open("rb") as file:
            status = os.fstat(file.fileno())
            return cls(
                path, name, (status.st_size, status.st_mtime_ns), file.read(2) == b"\x1f\x8b"
            )

    def as_text(self, encoding: str | None) -> Stream:
        """The stream, decoded. A BOM overrides `encoding`, and with neither it is detected."""
        for _, reached in self.chunks(STEP) if self.packed else ():
            if reached > STEP:  # Unpacking is quick, so a bomb is refused before its rows are read.
                break
        if encoding and not self.head(4).startswith(_BOMS):
            return replace(self, encoding=codecs.lookup(encoding).name)
        sample = b"".join(chunk for chunk, _ in islice(self.chunks(STEP), 2))
        found = None if is_ascii_text(sample[:STEP]) else encoding_of(sample)
        return replace(self, encoding=found, guessed=True, later=[])

    @property
    def codec(self) -> str | None:
        """The encoding, as far as the text has been read."""
        return self.later[0] if self.later else self.encoding

    @property
    def size(self) -> int:
        return self.stamp[0]

    @property
    def packed(self) -> bool:
        return self.gzipped or self.member is not None

    @property
    def seekable(self) -> bool:
        return not self.packed and self.codec in (None, "utf-8", "utf-8-sig")

    @property
    def notes(self) -> list[str]:
        if not self.guessed or (self.codec or "utf-8").startswith("utf-8"):
            return []
        if self.codec == "cp1252":
            return ["the text is not UTF-8, and was read as Windows-1252; --encoding names another"]
        return [f"the text was read as {str(self.codec).upper()[:6]}"]

    def head(self, size: int) -> bytes:
        return next(self.chunks(size), (b"", 0))[0]

    def chunks(self, size: int) -> Iterator[tuple[bytes, int]]:
        """Each chunk of bytes, with how much of the file on disk has been read so far."""
        decoder = self.encoding and codecs.getincrementaldecoder(self.encoding)()
        line = 1
        with read_errors(self.name), self.path.open("rb") as raw:
            file = self._unpacked(raw)
            while chunk := file.read(size):
                if file.tell() > max(MAX_UNPACKED, MAX_GROWTH * raw.tell()):
                    raise DataError(
                        f"{self.name}: this unpacks to more than {MAX_UNPACKED >> 20} MB, and over "
                        f"{MAX_GROWTH} times its size; if it is data, unpack it first"
                    )
                if self.guessed and not decoder and not is_ascii_text(chunk):
                    chunk += file.read(STEP)  # So that the first such byte has some after it.
                    self.later[:] = self.later or [_late_encoding(chunk)]
                    decoder = codecs.getincrementaldecoder(self.later[0])()
                if decoder:
                    chunk = self._decoded(decoder, chunk, line, last=not file.peek(1))
                if decoder or self.guessed:
                    line += line_ends(chunk)
                yield chunk, raw.tell()

    def span(self, start: int, stop: int) -> bytes:
        with read_errors(self.name), self.path.open("rb") as file:
            file.seek(start + len(codecs.BOM_UTF8) * (self.encoding == "utf-8-sig"))
            data = file.read(stop - start)
            if os.fstat(file.fileno()).st_size != self.size:
                raise DataError(f"{self.name}: the file changed while it was being read")
        return data

    def _unpacked(self, raw: BinaryIO) -> Any:
        if self.member is not None:
            archive = ZipFile(raw)
            return open_member(archive, archive.getinfo(self.member))
        return gzip.GzipFile(fileobj=raw) if self.gzipped else raw

    def _decoded(
        self, decoder: codecs.IncrementalDecoder, chunk: bytes, line: int, *, last: bool
    ) -> bytes:
        encoding = str(self.codec).removesuffix("-sig")
        try:
            text = decoder.decode(chunk, last).encode()
        except UnicodeDecodeError as error:
            line += line_ends(error.object[: error.start].decode(encoding, "replace").encode())
            cause = (
                f"the byte 0x{error.object[error.start]:02X} is not {encoding.upper()}; "
                "retype that cell and save the file as UTF-8"
            )
        else:
            if (zero := text.find(0)) >= 0:
                line += line_ends(text[:zero])
                cause = "a zero byte shows that this is not plain text; remove it"
            elif self.guessed and encoding == "cp1252" and mostly_utf8(chunk):
                cause = "the text is UTF-8 further on, but not before; save it in one encoding"
            else:
                return text
        raise OptionError(
            f"{self.name}, line {line}: {cause}, or name its encoding: {advice('encoding', 'NAME')}"
        )
