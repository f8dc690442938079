"""The text of rule files, and places in them."""

from __future__ import annotations

import hashlib
import re
from bisect import bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from reqlang_grammar.tree import Span


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


@dataclass(frozen=True)
class Source:
    """Named text, without a byte order mark and with every line ending made a line feed."""

    name: str
    text: str
    # Of the file's bytes. By default, of the text as it was given, in UTF-8.
    sha256: str = field(default="", repr=False, compare=False)
    _starts: list[int] = field(default_factory=list, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not self.sha256:
            object.__setattr__(self, "sha256", digest(self.text.encode(errors="surrogatepass")))
        text = self.text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
        object.__setattr__(self, "text", text)

    @property
    def _line_starts(self) -> list[int]:
        if not self._starts:  # Not a `cached_property`, whose lock a fork can catch held.
            self._starts[:] = [0, *(match.end() for match in re.finditer("\n", self.text))]
        return self._starts

    def position(self, offset: int) -> tuple[int, int]:
        """The line and column of an offset, both counted from 1."""
        line = bisect_right(self._line_starts, offset)
        return line, offset - self._line_starts[line - 1] + 1

    def offset(self, line: int, column: int = 1) -> int:
        """The inverse of `position`. A place past the end of the text gives that end."""
        if line > len(self._line_starts):
            return len(self.text)
        return min(self._line_starts[line - 1] + column - 1, len(self.text))

    def line_span(self, offset: int) -> Span:
        """The line that holds an offset, without its line feed."""
        starts = self._line_starts
        line = bisect_right(starts, offset)
        return Span(starts[line - 1], starts[line] - 1 if line < len(starts) else len(self.text))


@dataclass(frozen=True)
class Place:
    """A span within one named file. Lines and columns count from 1, and the end is excluded."""

    file: str
    span: Span
    line: int
    column: int
    end_line: int
    end_column: int


class Sources:
    """The files of one program. Their offsets follow on, so that a span tells its file."""

    def __init__(self, root: Source, *others: Source) -> None:
        self.root = root
        self.files = [root]
        self.links: dict[tuple[str, str], Source] = {}  # By a file's name and a path in it.
        self._starts = [0]
        for source in others:
            self.add(source)

    def add(self, source: Source) -> int:
        """Returns its first offset. The end of the file before it has an offset of its own."""
        self._starts.append(self._starts[-1] + len(self.files[-1].text) + 1)
        self.files.append(source)
        return self._starts[-1]

    def start_of(self, source: Source) -> int:
        return self._starts[self.files.index(source)]

    def included(self, source: Source, path: str) -> Source:
        """The file that an `include` stood for when it was read."""
        return self.links[source.name, path]

    def local(self, span: Span) -> tuple[Source, Span]:
        """The file that holds a span, and the span in that file's text."""
        index = bisect_right(self._starts, span.start) - 1
        start = self._starts[index]
        return self.files[index], Span(span.start - start, span.end - start)

    def place(self, span: Span) -> Place:
        source, own = self.local(span)
        return Place(source.name, own, *source.position(own.start), *source.position(own.end))

    def text(self, span: Span) -> str:
        source, own = self.local(span)
        return source.text[own.start : own.end]

    @property
    def sha256(self) -> str:
        """That of a lone file, or else of the files' own, one to a line."""
        if len(self.files) == 1:
            return self.root.sha256
        return digest("".join(f"{source.sha256}\n" for source in self.files).encode())

    def to_dict(self) -> dict[str, Any]:
        """As plain values that JSON can hold."""
        root, *others = (
            {"name": file.name, "text": file.text, "sha256": file.sha256} for file in self.files
        )
        links = [[*link, source.name] for link, source in self.links.items()]
        return {**root, "included": others, "links": links} if others else root

    @classmethod
    def from_dict(cls, state: Mapping[str, Any]) -> Sources:
        files = [state, *state.get("included", ())]
        sources = cls(*(Source(f["name"], f["text"], f.get("sha256", "")) for f in files))
        named = {source.name: source for source in sources.files}
        sources.links = {(home, path): named[name] for home, path, name in state.get("links", ())}
        return sources
