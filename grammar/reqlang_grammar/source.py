"""A rule file's text, and places in it."""

from __future__ import annotations

import hashlib
import re
from bisect import bisect_right
from dataclasses import dataclass, field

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

    def line_span(self, offset: int) -> Span:
        """The line that holds an offset, without its line feed."""
        starts = self._line_starts
        line = bisect_right(starts, offset)
        return Span(starts[line - 1], starts[line] - 1 if line < len(starts) else len(self.text))
