"""Follows every pattern through a text at once, a character at a time.

Each letter of each pattern has a bit, which is set while the text ends with the pattern up to
that letter. The bit of its last letter also stands for the pattern itself.
"""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

from reqlang.generate.conditions import Contains, LongerThan, Pattern, TextCondition, leaves
from reqlang.language.text import joins_word
from reqlang_solvers.lazy import cached_property

_LAST_CASED = 0x1E921


class Scan(NamedTuple):
    """Where the patterns stand after some text."""

    partial: int  # The letters' bits that are set.
    in_word: bool = False
    begun: bool = True


OPENING = Scan(0, begun=False)


class Scanner:
    """The Shift-And algorithm, for all the patterns of one condition."""

    def __init__(self, condition: TextCondition) -> None:
        self.patterns: dict[int, Pattern] = {}
        self.bits: dict[Pattern, int] = {}
        self.ends: dict[str, int] = defaultdict(int)  # By place.
        self._starts: dict[str, int] = defaultdict(int)
        self._letters: tuple[dict[str, int], ...] = ({}, {})  # In the text, and in `lower` of it.
        self._lowered = 0
        self._measures_lowered = False
        bit = 1
        for leaf in leaves(condition):
            if isinstance(leaf, LongerThan):
                self._measures_lowered |= leaf.lowered
            elif isinstance(leaf, Contains) and leaf.pattern not in self.bits:
                bit = self._add(leaf.pattern, bit)
        self._all_ends = sum(self.ends.values())
        self._steps: dict[tuple[Scan, str], tuple[Scan, int] | None] = {}

    def _add(self, pattern: Pattern, bit: int) -> int:
        self._starts[pattern.place] |= bit
        letters = self._letters[pattern.lowered]
        for letter in pattern.letters:
            letters[letter] = letters.get(letter, 0) | bit
            self._lowered |= bit if pattern.lowered else 0
            bit <<= 1
        self.patterns[bit >> 1], self.bits[pattern] = pattern, bit >> 1
        self.ends[pattern.place] |= bit >> 1
        return bit

    @cached_property
    def notable(self) -> frozenset[str]:
        """The characters that matter by more than whether they are part of a word."""
        plain, lowered = self._letters
        capitals = [_capitals().get(letter, "") for letter in lowered]
        return frozenset(chain(plain, lowered, *capitals, "İ" * self._measures_lowered))

    @cached_property
    def alphabet(self) -> list[str]:
        """One character of each kind: a gap, a part of a word, and then the notable ones."""
        return [self._ordinary(False), self._ordinary(True), *sorted(self.notable)]

    def _ordinary(self, in_word: bool) -> str:
        choices = chain(" .,xzqj", map(chr, range(33, sys.maxunicode)))
        return next(c for c in choices if joins_word(c) == in_word and c not in self.notable)

    def read(self, scan: Scan, text: str) -> tuple[Scan, int] | None:
        """Where the patterns stand after more text, and those that it completed for good."""
        found = 0
        for character in text:
            try:
                after = self._steps[scan, character]
            except KeyError:
                after = self._steps[scan, character] = self.step(scan, character)
            if after is None:
                return None
            scan = after[0]
            found |= after[1]
        return scan, found

    def step(self, scan: Scan, character: str) -> tuple[Scan, int] | None:
        """`None` for a character whose `lower` is not followed, and which is never written."""
        if character == "İ" and self._measures_lowered:
            return None  # It lowers to two characters.
        if character == "Σ" and scan.in_word and not self._letters[1].keys().isdisjoint("σς"):
            return None  # How it lowers depends on what follows.
        in_word = joins_word(character)
        found = 0 if in_word else scan.partial & self.ends["word"]
        partial = self._advance(scan, self._letters[0].get(character, 0))
        lowered = scan
        for letter in character.lower() if self._lowered else "":
            found |= lowered.partial & (self.ends["anywhere"] | self.ends["start"]) & self._lowered
            lowered = Scan(self._advance(lowered, self._letters[1].get(letter, 0)), in_word)
        partial |= lowered.partial & self._lowered
        done = partial & (self.ends["anywhere"] | self.ends["start"])
        return Scan(partial ^ done, in_word), found | done

    def _advance(self, scan: Scan, letter: int) -> int:
        return ((scan.partial & ~self._all_ends) << 1 | self._opening(scan)) & letter

    def _opening(self, scan: Scan) -> int:
        """The first letters that may come next."""
        starts = self._starts
        opening = starts["anywhere"] | starts["end"]
        opening |= 0 if scan.in_word else starts["word"]
        return opening if scan.begun else opening | starts["start"]

    def closing(self, scan: Scan) -> int:
        """The patterns that match if the text ends here, though more text may undo them."""
        return scan.partial & self._all_ends

    def rests(self, scan: Scan, bit: int) -> Iterator[str]:
        """The texts that would complete a pattern from here."""
        place, letters, _ = self.patterns[bit]
        for missing in range(1, len(letters)):
            if scan.partial & bit >> missing:
                yield letters[-missing:]
        if place != "start":
            yield " " + letters
        if self._opening(scan) & bit >> len(letters) - 1:
            yield letters

    def own(self, scan: Scan, bit: int) -> Scan:
        """The scan, as far as one pattern is concerned."""
        first = bit >> len(self.patterns[bit].letters) - 1
        return Scan(scan.partial & (2 * bit - first), scan.in_word, scan.begun)


@cache
def _capitals() -> dict[str, str]:
    """For each character, the others that have it in their `lower`."""
    found: dict[str, str] = defaultdict(str, {"ς": "Σ"})
    for capital in map(chr, range(_LAST_CASED + 1)):
        if capital.lower() != capital:
            for letter in capital.lower():
                found[letter] += capital
    return dict(found)
