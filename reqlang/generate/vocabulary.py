"""What is worked out once for a tokenizer: its tokens as text, and how to spell with them."""

from __future__ import annotations

import codecs
import re
import unicodedata
from collections.abc import Sequence
from itertools import islice, product
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

from reqlang.generate.pieces import read_pieces
from reqlang.generate.trie import Trie
from reqlang.language.functions import joins_word

Tokens: TypeAlias = tuple[int, ...]

_CONTINUATIONS = range(0x80, 0xC0)
_PLAIN_WORD = re.compile(rb" ?[A-Za-z][a-z]*")
_JAMO = range(0x1160, 0x1200)  # Letters that join the syllable before them.
_vocabularies: WeakKeyDictionary[Any, tuple[int, Vocabulary]] = WeakKeyDictionary()


def vocabulary_of(tokenizer: Any) -> Vocabulary:
    cached = _vocabularies.get(tokenizer)
    if cached is None or cached[0] != len(tokenizer):  # Tokens may have been added.
        cached = _vocabularies[tokenizer] = len(tokenizer), Vocabulary(*read_pieces(tokenizer))
    return cached[1]


def split(data: bytes) -> tuple[str, bytes] | None:
    """Whole characters and the start of one more, or `None` if UTF-8 cannot begin so."""
    try:
        text, used = codecs.utf_8_decode(data, "strict", False)
    except UnicodeDecodeError:
        return None
    return text, data[used:]


def _may_combine(character: str) -> bool:
    return unicodedata.category(character).startswith("M") or ord(character) in _JAMO


def _is_normal(piece: bytes) -> bool:
    return unicodedata.is_normalized("NFC", piece.decode(errors="replace"))


class Lexicon:
    """The tokens as they read at one place: first in a text, or later."""

    def __init__(self, pieces: Sequence[bytes | None], silent: frozenset[int]) -> None:
        self.pieces = {
            token: piece
            for token, piece in enumerate(pieces)
            if piece is not None and token not in silent and _is_normal(piece)
        }
        # Of two tokens with the same bytes, the later is the word and the earlier a bare byte.
        self.tokens = {piece: token for token, piece in self.pieces.items()}
        self.longest = max(map(len, self.tokens), default=0)
        parts = {token: split(piece) for token, piece in self.pieces.items()}
        self.trie = Trie({token: part[0] for token, part in parts.items() if part})
        self.tails = {token: part[1] for token, part in parts.items() if part and part[1]}
        self.continuing = [t for t, p in self.pieces.items() if p and p[0] in _CONTINUATIONS]
        self.combining = [t for t, p in parts.items() if p and p[0] and _may_combine(p[0][0])]


class Vocabulary:
    def __init__(self, first: Sequence[bytes | None], later: Sequence[bytes | None]) -> None:
        self.size = len(later)
        self.silent = frozenset(token for token, piece in enumerate(later) if piece == b"")
        self.later = Lexicon(later, self.silent)
        self.first = self.later if first == later else Lexicon(first, self.silent)
        self.longest = max(self.first.longest, self.later.longest)  # In bytes.
        words: dict[int, list[int]] = {}
        for token, piece in self.later.pieces.items():
            if _PLAIN_WORD.fullmatch(piece):
                words.setdefault(len(piece), []).append(token)
        # Two words of each length, the longest first, with which a plan can fill a text out.
        self.fillers = [(token,) for size in sorted(words)[::-1] for token in words[size][:2]]
        self.longest_filler = max(words, default=1)
        self._finishes: dict[bytes, dict[bool, Tokens]] = {}

    def lexicon(self, fresh: bool) -> Lexicon:
        return self.first if fresh else self.later

    def spell(self, data: bytes, fresh: bool = False) -> Tokens | None:
        """The fewest tokens that make these bytes."""
        best: dict[int, Tokens] = {0: ()}
        for end in range(1, len(data) + 1):
            ways = [
                (*best[start], token)
                for start in range(end - 1, max(end - self.longest, 0) - 1, -1)
                if start in best
                and (token := self.lexicon(fresh and not start).tokens.get(data[start:end]))
                is not None
            ]
            if ways:
                best[end] = min(ways, key=len)
        if fresh and len(data) not in best and b"" in self.first.tokens:
            rest = self.spell(data)
            return None if rest is None else (self.first.tokens[b""], *rest)
        return best.get(len(data))

    def finishes(self, tail: bytes) -> dict[bool, Tokens]:
        """Tokens that complete a character: one that is part of a word, and one that is not."""
        if tail not in self._finishes:
            found: dict[bool, Tokens] = {}
            missing = (2 if tail[0] < 0xE0 else 3 if tail[0] < 0xF0 else 4) - len(tail)
            for rest in map(bytes, islice(product(_CONTINUATIONS, repeat=missing), 4096)):
                character = (tail + rest).decode(errors="ignore")
                if character and joins_word(character) not in found and _is_normal(tail + rest):
                    tokens = None if _may_combine(character) else self.spell(rest)
                    if tokens:
                        found[joins_word(character)] = tokens
            self._finishes[tail] = found
        return self._finishes[tail]
