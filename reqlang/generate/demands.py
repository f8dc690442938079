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
class Has:
    pattern: Pattern
    wanted: bool


@dataclass(frozen=True)
class Longer:
    """Whether the text has more than `than` characters."""

    than: int
    wanted: bool
    lowered: bool


@dataclass(frozen=True)
class AtLeast:
    count: int
    parts: tuple[Demand, ...]


Demand: TypeAlias = bool | Has | Longer | AtLeast


def at_least(count: int, parts: Iterable[Demand]) -> Demand:
    open_parts: list[Demand] = []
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


def all_of(parts: Iterable[Demand]) -> Demand:
    listed = list(parts)
    return at_least(len(listed), listed)


def any_of(parts: Iterable[Demand]) -> Demand:
    return at_least(1, parts)


def conjuncts(demand: Demand) -> tuple[Demand, ...]:
    if isinstance(demand, AtLeast) and demand.count == len(demand.parts):
        return demand.parts
    return (demand,)


def leaves(demand: Demand) -> Iterator[Has | Longer]:
    if isinstance(demand, AtLeast):
        for part in demand.parts:
            yield from leaves(part)
    elif not isinstance(demand, bool):
        yield demand


def at_length(demand: Demand, length: int) -> Demand:
    """What is left to ask of a text of this length."""
    if isinstance(demand, AtLeast):
        return at_least(demand.count, [at_length(part, length) for part in demand.parts])
    return (length > demand.than) == demand.wanted if isinstance(demand, Longer) else demand
