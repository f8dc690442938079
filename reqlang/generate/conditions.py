"""What rules ask of a text once x is known: a formula over patterns and lengths."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

Place: TypeAlias = Literal["anywhere", "word", "start", "end"]


class Pattern(NamedTuple):
    place: Place
    letters: str  # Never empty.
    lowered: bool  # It is sought in `lower` of the text.


@dataclass(frozen=True)
class Contains:
    pattern: Pattern
    wanted: bool


@dataclass(frozen=True)
class LongerThan:
    """Whether the text has more than `than` characters."""

    than: int
    wanted: bool
    lowered: bool


@dataclass(frozen=True)
class AtLeast:
    count: int
    parts: tuple[TextCondition, ...]


TextCondition: TypeAlias = bool | Contains | LongerThan | AtLeast


def at_least(count: int, parts: Iterable[TextCondition]) -> TextCondition:
    open_parts: list[TextCondition] = []
    for part in parts:
        if part is True:
            count -= 1
        elif part is not False:
            open_parts.append(part)
    if count <= 0 or count > len(open_parts):
        return count <= 0
    if count == len(open_parts):
        open_parts = list(dict.fromkeys(each for part in open_parts for each in conjuncts(part)))
        count = len(open_parts)
    return open_parts[0] if len(open_parts) == 1 else AtLeast(count, tuple(open_parts))


def all_of(parts: Iterable[TextCondition]) -> TextCondition:
    listed = list(parts)
    return at_least(len(listed), listed)


def any_of(parts: Iterable[TextCondition]) -> TextCondition:
    return at_least(1, parts)


def conjuncts(condition: TextCondition) -> tuple[TextCondition, ...]:
    if isinstance(condition, AtLeast) and condition.count == len(condition.parts):
        return condition.parts
    return (condition,)


def leaves(condition: TextCondition) -> Iterator[Contains | LongerThan]:
    if isinstance(condition, AtLeast):
        for part in condition.parts:
            yield from leaves(part)
    elif not isinstance(condition, bool):
        yield condition


def at_length(condition: TextCondition, length: int) -> TextCondition:
    """What is left to ask of a text of this length."""
    if isinstance(condition, AtLeast):
        return at_least(condition.count, [at_length(part, length) for part in condition.parts])
    return (
        (length > condition.than) == condition.wanted
        if isinstance(condition, LongerThan)
        else condition
    )
