"""RE2's patterns as a solver's regular expressions. RE2 itself says what each class holds."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache, lru_cache

import numpy as np

from reqlang.evaluate.patterns import pieces_of
from reqlang.language.text import compile_pattern
from reqlang_solvers import strings
from reqlang_solvers.formula import Node

LATIN = 0x300  # The characters below this combine with none of each other.
_MAX_RANGES = 32
_MAX_DEPTH = 100
_REPEATS = {"*": (0, None), "+": (1, None), "?": (0, 1)}
_STARTS, _ENDS = ("^", r"\A"), ("$", r"\z")


@dataclass
class _Group:
    flags: str
    branches: list[list[Node]] = field(default_factory=lambda: [[]])

    def regex(self) -> Node:
        return strings.union(*(strings.concatenation(*branch) for branch in self.branches))


@lru_cache(maxsize=1024)
def regex_of(pattern: str) -> tuple[Node, bool] | None:
    """With whether it is exact for all text, and not only below `LATIN`. RE2 must take it.

    `None` for a pattern with a word boundary, an anchor in its middle, or an unusual piece.
    """
    if (pieces := pieces_of(pattern)) is None:
        return None
    groups, exact, repeated = [_Group("")], True, False
    for at, (kind, spelt, written) in enumerate(pieces):
        group, after = groups[-1], pieces[at + 1].spelt if at + 1 < len(pieces) else "|"
        branch, lazy, repeated = group.branches[-1], repeated, False
        if kind == "flags" and spelt.endswith(")"):
            group.flags += spelt[2:-1]
        elif kind in ("flags", "group"):
            groups.append(_Group(group.flags + spelt[2:-1]))
        elif spelt == ")":
            groups[-2].branches[-1].append(groups.pop().regex())
        elif spelt == "|":
            group.branches.append([])
        elif kind == "boundary" or spelt in _STARTS + _ENDS or len(groups) > _MAX_DEPTH:
            outer = (spelt in _STARTS and not branch) or (spelt in _ENDS and after == "|")
            if not outer or len(groups) > 1:
                return None
        elif kind == "same" and spelt != ".":
            if not branch or (lazy and spelt != "?"):
                return None
            if not lazy:  # Being lazy changes which match is found, and not whether one is.
                branch[-1], repeated = strings.repeat(branch[-1], *_counts(spelt)), True
        else:
            ranges = _ranges(f"(?{group.flags}:{written})")
            if len(ranges) > _MAX_RANGES or not _is_within_alphabet(ranges):
                exact = False
                ranges = tuple([(low, min(high, LATIN)) for low, high in ranges if low < LATIN])
            branch.append(strings.characters(ranges))
    return groups[0].regex(), exact


def _counts(spelt: str) -> tuple[int, int | None]:
    if spelt in _REPEATS:
        return _REPEATS[spelt]
    ends = spelt[1:-1].split(",")
    return int(ends[0]), int(ends[-1]) if ends[-1] else None


def _is_within_alphabet(ranges: strings.Ranges) -> bool:
    low, high = ranges[-1] if ranges else (0, 0)
    return high < strings.STAND_INS or (low <= strings.STAND_INS and high == sys.maxunicode)


@lru_cache(maxsize=1024)
def _ranges(piece: str) -> strings.Ranges:
    """The characters that a pattern of one character matches."""

    def runs() -> Iterator[tuple[int, int]]:
        for found in compile_pattern(f"{piece}+").finditer(_every_character()):
            run = found.group().decode(errors="surrogatepass")
            yield ord(run[0]), ord(run[-1])

    return tuple(runs())


@cache
def _every_character() -> bytes:
    codes = np.arange(sys.maxunicode + 1, dtype="<u4").tobytes()
    return codes.decode("utf-32-le", "surrogatepass").encode(errors="surrogatepass")
