"""What is worked out once for a tokenizer: its tokens as text, and how to spell with them."""

from __future__ import annotations

import codecs
import re
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from itertools import islice, product
from typing import Any, TypeAlias
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from reqlang.errors import UnsupportedError
from reqlang.language.text import joins_word

Tokens: TypeAlias = tuple[int, ...]
Indices: TypeAlias = NDArray[np.intp]

_CONTINUATIONS = range(0x80, 0xC0)
_PLAIN_WORD = re.compile(rb" ?[A-Za-z][a-z]*")
_JAMO = range(0x1160, 0x1200)  # Letters that join the syllable before them.
_vocabularies: WeakKeyDictionary[Any, tuple[int, Vocabulary]] = WeakKeyDictionary()
_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")
# Byte-level vocabularies show these bytes as themselves, and the rest from U+0100 on.
_SHOWN = [*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)]
_HIDDEN = sorted(set(range(256)) - set(_SHOWN))
_BYTES = {chr(b): b for b in _SHOWN} | {chr(256 + at): b for at, b in enumerate(_HIDDEN)}
_NARROW = 48  # A level of the trie with fewer nodes is not worth the calls to NumPy.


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
    """A tokenizer's tokens as bytes. The `silent` ones, such as padding, add no text."""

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

    def lexicon(self, is_first: bool) -> Lexicon:
        return self.first if is_first else self.later

    def spell(self, data: bytes, is_first: bool = False) -> Tokens | None:
        """The fewest tokens that make these bytes."""
        best: dict[int, Tokens] = {0: ()}
        for end in range(1, len(data) + 1):
            ways = [
                (*best[start], token)
                for start in range(end - 1, max(end - self.longest, 0) - 1, -1)
                if start in best
                and (token := self.lexicon(is_first and not start).tokens.get(data[start:end]))
                is not None
            ]
            if ways:
                best[end] = min(ways, key=len)
        if is_first and len(data) not in best and b"" in self.first.tokens:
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


def decode(tokenizer: Any, rows: list[list[int]]) -> list[str]:
    """The one way in which tokens become text. Tidying spaces could join up a banned word."""
    options = {"skip_special_tokens": True, "clean_up_tokenization_spaces": False}
    return [tokenizer.decode(row, **options) if row else "" for row in rows]


def read_pieces(tokenizer: Any) -> tuple[list[bytes | None], list[bytes | None]]:
    """Each token's bytes at the start of a text, and after another token.

    They differ where the tokenizer drops a leading space. `None` is a token that is never written.
    """
    known = {token: name for name, token in tokenizer.get_vocab().items()}
    tokens = range(max(known) + 1)
    anchor = tokenizer.encode("a", add_special_tokens=False)[-1:]
    [lead] = decode(tokenizer, [anchor])
    if not lead:
        raise UnsupportedError(
            f"{type(tokenizer).__name__} does not turn text into tokens and back"
        )
    alone = decode(tokenizer, [[token] if token in known else [] for token in tokens])
    joined = decode(tokenizer, [[*anchor, token] if token in known else [] for token in tokens])
    first: list[bytes | None] = []
    later: list[bytes | None] = []
    for token, own, after in zip(tokens, alone, joined, strict=True):
        if not after.startswith(lead):
            pair: tuple[bytes | None, bytes | None] = None, None
        elif "\ufffd" in after and (raw := _raw(known[token])) is not None:
            pair = raw, raw
        else:
            pair = own.encode(), after[len(lead) :].encode()
        first.append(pair[0])
        later.append(pair[1])
    return first, later


def _raw(name: str) -> bytes | None:
    """The bytes of a token that holds part of a character, which decoding would lose."""
    if single := _BYTE_TOKEN.fullmatch(name):
        return bytes.fromhex(single[1])
    return bytes(map(_BYTES.__getitem__, name)) if set(name) <= _BYTES.keys() else None


class Trie:
    """Runs an automaton over every token of a vocabulary at once, sharing their beginnings."""

    def __init__(self, texts: Mapping[int, str]) -> None:
        self.characters = {c: at for at, c in enumerate(sorted(set("".join(texts.values()))))}
        self._levels: list[tuple[int, Indices]] = []
        nodes = dict.fromkeys(texts, 0)
        letters, going, depth = [0], [token for token, text in texts.items() if text], 0
        while going:
            level: dict[tuple[int, str], int] = {}
            for token in going:
                edge = nodes[token], texts[token][depth]
                nodes[token] = level.setdefault(edge, len(letters) + len(level))
            self._levels.append((len(letters), np.array([parent for parent, _ in level])))
            letters += [self.characters[character] for _, character in level]
            depth += 1
            going = [token for token in going if len(texts[token]) > depth]
            if len(level) < _NARROW:
                break
        self.letters = np.array(letters)  # On the edge into each node.
        self.tokens = np.array(list(texts), dtype=np.intp)
        self.lengths = np.array(list(map(len, texts.values())), dtype=np.intp)
        self._nodes = np.array(list(nodes.values()), dtype=np.intp)
        places = {token: at for at, token in enumerate(texts)}
        self.suffixes = {places[token]: texts[token][depth:] for token in going}

    def walk(
        self, start: int, kinds: Indices, step: Callable[[Indices, Indices], Indices]
    ) -> Indices:
        """The state after each of `tokens`, short of its suffix. `kinds` is for each node."""
        states = np.empty(len(self.letters), dtype=np.intp)
        states[0] = start
        for first, parents in self._levels:
            level = slice(first, first + len(parents))
            states[level] = step(states.take(parents), kinds[level])
        return states.take(self._nodes)
