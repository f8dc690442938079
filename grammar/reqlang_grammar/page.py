"""Breaking lines to fit a page, in linear time, as Oppen's pretty printer does.

A group stays on one line if it fits there together with the text up to the next break. Otherwise
all its own breaks are taken, and the groups inside it are judged in turn.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

WIDTH = 100
_INDENT = 4
_DEEPEST = 60  # Columns. Further indents would leave no room for text.


@dataclass(slots=True)
class Break:
    """A place where a line may end. One with a comment always does."""

    flat: str = ""  # What stands here if the line goes on.
    ending: str = ""  # What ends the line otherwise.
    comment: str = ""  # At the end of the line.
    column: int = 0  # Where that comment starts, if the text leaves room.
    lines: Sequence[str] = ()  # Comments on lines of their own, and blank lines.
    closing: bool = False  # The next line is as far left as the group's first.
    hanging: bool = False  # The next line is one level right of the group's first.


@dataclass(slots=True)
class _Group:
    indent: int | None
    start: int
    broken: bool
    size: int = 0
    first_margin: int = 0
    margin: int = 0


class Page:
    """Takes text, groups and possible breaks in order. `text` then chooses the breaks."""

    def __init__(self) -> None:
        self._items: list[str | Break | _Group | None] = []  # `None` closes a group.
        self._length = 0
        self._open = [_Group(0, 0, True)]
        self._unmeasured: list[_Group] = []

    def write(self, text: str) -> None:
        self._items.append(text)
        self._length += len(text)

    def open(self, indent: int | None, broken: bool = False) -> None:
        """Start a group. With no `indent` its lines start where its parent's do."""
        self._open.append(_Group(indent, self._length, broken))
        self._items.append(self._open[-1])

    def close(self) -> None:
        group = self._open.pop()
        self._open[-1].broken |= group.broken
        self._unmeasured.append(group)
        self._items.append(None)

    def allow(self, place: Break) -> None:
        for group in self._unmeasured:
            group.size = self._length + len(place.ending) - group.start
        self._unmeasured.clear()
        self._open[-1].broken |= bool(place.comment) or any(place.lines)
        self._items.append(place)
        self._length += len(place.flat)

    def text(self) -> str:
        """The lines, each ended by a break."""
        lines: list[str] = []
        line: list[str] = []
        groups = self._open[:1]
        column = margin = 0
        for item in self._items:
            group = groups[-1]
            if item is None:
                groups.pop()
            elif isinstance(item, _Group):
                item.broken |= group.broken and column + item.size > WIDTH
                item.first_margin = margin
                item.margin = group.margin if item.indent is None else _deeper(margin, item.indent)
                groups.append(item)
            elif isinstance(item, str) or not group.broken:
                line.append(item if isinstance(item, str) else item.flat)
                column += len(line[-1])
            else:
                text = "".join(line).rstrip(" ") + item.ending
                lines.append(
                    f"{text}  ".ljust(item.column) + item.comment if item.comment else text
                )
                margin = _deeper(group.first_margin, 1) if item.hanging else group.margin
                lines += [each and " " * margin + each for each in item.lines]
                column = margin = group.first_margin if item.closing else margin
                line = [" " * margin]
        return "\n".join(lines)


def _deeper(margin: int, levels: int) -> int:
    return min(margin + _INDENT * levels, _DEEPEST)
