"""Decides whether any text at all meets a condition, by a search over characters."""

from __future__ import annotations

import heapq
import math
import time
from collections.abc import Sequence
from itertools import count
from typing import Literal, TypeAlias

from reqlang.generate.compiled import CompiledCondition
from reqlang.generate.conditions import (
    Contains,
    LongerThan,
    TextCondition,
    all_of,
    conjuncts,
    leaves,
)
from reqlang.generate.scanner import OPENING, Scan
from reqlang.language.text import joins_word

_SearchState: TypeAlias = tuple[Scan, int, int]  # A scan, the patterns found, and the length.

_MOST_STATES = 200_000


def find_text(condition: TextCondition, deadline: float) -> str | Literal[False] | None:
    """A text that meets the condition, `False` if there is none, or `None` if that is undecided."""
    parts = conjuncts(condition)
    if _words_too_long(parts):
        return False
    bans = [part for part in parts if isinstance(part, Contains) and not part.wanted]
    # Each required word doubles the search, and most contradictions need one or two of them.
    anchored: list[TextCondition] = [
        p for p in parts if isinstance(p, Contains) and p.pattern.place in ("start", "end")
    ]
    for few in [[part] for part in parts if part not in bans] + [anchored]:
        if _search(all_of([*bans, *few]), deadline) is False:
            return False
    return _search(condition, deadline)


def _words_too_long(parts: Sequence[TextCondition]) -> bool:
    """Whether the required words are too long for the text. Single words cannot overlap."""
    patterns = [part.pattern for part in parts if isinstance(part, Contains) and part.wanted]
    words = {
        letters.lower()
        for place, letters, _ in patterns
        if place == "word" and all(map(joins_word, letters)) and "\u0307" not in letters.lower()
    }
    least = sum(len(word) + 1 for word in words) - 1
    return any(
        isinstance(part, LongerThan) and not part.wanted and part.than < least for part in parts
    )


def _search(condition: TextCondition, deadline: float) -> str | Literal[False] | None:
    compiled, order = CompiledCondition(condition), count()
    start: _SearchState = OPENING, 0, 0
    before: dict[_SearchState, tuple[_SearchState, str] | None] = {start: None}
    heap = [(0.0, 0, next(order), start)]
    # The search takes a text's length and that of its `lower` for one.
    exhaustive = (
        len({leaf.lowered for leaf in leaves(condition) if isinstance(leaf, LongerThan)}) < 2
    )
    while heap:
        _, written, _, here = heapq.heappop(heap)
        if compiled.holds(*here):
            return _text(before, here)
        if len(before) > _MOST_STATES or time.monotonic() > deadline:
            return None
        for character in compiled.scanner.alphabet:
            step = compiled.scanner.read(here[0], character)
            if step is None:
                exhaustive = False
                continue
            after = step[0], here[1] | step[1], min(here[2] + 1, compiled.length_cap)
            if after not in before:
                before[after] = here, character
                if (distance := _distance(compiled, *after)) < math.inf:
                    heapq.heappush(heap, (distance, written + 1, next(order), after))
    return False if exhaustive else None


def _distance(compiled: CompiledCondition, scan: Scan, found: int, length: int) -> float:
    return min(
        (
            2 * compiled.letters(case, scan, found) + max(case.shortest - length, 0)
            for case in compiled.cases
            if length <= case.longest
        ),
        default=math.inf,
    )


def _text(before: dict[_SearchState, tuple[_SearchState, str] | None], place: _SearchState) -> str:
    characters = []
    while (step := before[place]) is not None:
        place = step[0]
        characters.append(step[1])
    return "".join(reversed(characters))
