"""How a text's state changes with its next token, for one token or a whole vocabulary at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from reqlang.generate.compiled import CompiledCondition
from reqlang.generate.scanner import OPENING, Scan, Scanner
from reqlang.generate.vocabulary import Indices, Lexicon, Vocabulary, split
from reqlang.language.text import joins_word
from reqlang_solvers.lazy import cached_property


class State(NamedTuple):
    """All that the conditions can tell of a text.

    A move has the same fields: the scan after a token, and what the token finds and adds.
    """

    scan: Scan
    found: int = 0  # A bit for each pattern that the text has for good.
    length: int = 0
    tail: bytes = b""  # The first bytes of a character that is not yet complete.
    is_first: bool = False  # Whether the next token is the text's first, which may read otherwise.


class Successors(NamedTuple):
    """The distinct moves from a state. A token that cannot come next has `len(moves)`."""

    moves: list[State]
    of_token: Indices

    def examples(self) -> list[int]:
        """One token for each move."""
        tokens = np.full(len(self.moves) + 1, -1)
        tokens[self.of_token] = np.arange(len(self.of_token))
        return [token for token in tokens[:-1].tolist() if token >= 0]


class TokenAutomaton:
    """The states of a text under one condition, and the moves that tokens make between them."""

    def __init__(self, compiled: CompiledCondition, vocabulary: Vocabulary) -> None:
        self.compiled, self.vocabulary = compiled, vocabulary
        self.start = State(OPENING, is_first=vocabulary.first is not vocabulary.later)
        self._table = _Table(compiled.scanner)
        self._kinds: dict[Lexicon, Indices] = {}
        self._moves: dict[tuple[Scan, bytes, bool, int], State | None] = {}
        notable = [character.encode(errors="replace") for character in compiled.scanner.notable]
        self._notable_tails = {data[:end] for data in notable for end in range(1, len(data))}
        self._alike: dict[object, bytes] = {}
        self._representatives: dict[bytes, bytes] = {b"": b""}

    @cached_property
    def _successors(self) -> Callable[[Scan, bytes, bool], Successors]:
        return lru_cache(maxsize=64)(self._find_successors)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_successors"}

    def accepts(self, state: State) -> bool:
        return not state.tail and self.compiled.holds(state.scan, state.found, state.length)

    def apply(self, state: State, move: State) -> State:
        length = min(state.length + move.length, self.compiled.length_cap)
        return State(move.scan, state.found | move.found, length, move.tail)

    def follow(self, state: State, tokens: Iterable[int]) -> State | None:
        """`None` if the tokens cannot come here."""
        for token in tokens:
            if token not in self.vocabulary.silent:
                key = state.scan, state.tail, state.is_first, token
                if key not in self._moves:
                    self._moves[key] = self._move(*key)
                if (move := self._moves[key]) is None:
                    return None
                state = self.apply(state, move)
        return state

    def successors(self, state: State) -> Successors:
        return self._successors(state.scan, state.tail, state.is_first)

    def _move(self, scan: Scan, tail: bytes, is_first: bool, token: int) -> State | None:
        piece = self.vocabulary.lexicon(is_first).pieces.get(token)
        parts = None if piece is None else split(tail + piece)
        after = parts and self.compiled.scanner.read(scan, parts[0])
        if not parts or not after:
            return None
        return State(*after, min(len(parts[0]), self.compiled.length_cap), parts[1])

    def _find_successors(self, scan: Scan, tail: bytes, is_first: bool) -> Successors:
        lexicon = self.vocabulary.lexicon(is_first)
        places: dict[State, int] = {}
        of_token = np.full(self.vocabulary.size, -1, dtype=np.intp)
        if not tail:
            of_token[lexicon.trie.tokens] = self._walk(lexicon, scan, places)
        for token in lexicon.continuing if tail else lexicon.tails:
            if move := self._move(scan, tail, is_first, token):
                move = State(*move[:3], self._representative(move.tail))
            of_token[token] = -1 if move is None else places.setdefault(move, len(places))
        of_token[of_token < 0] = len(places)
        return Successors(list(places), of_token)

    def _walk(self, lexicon: Lexicon, scan: Scan, places: dict[State, int]) -> Indices:
        trie, table = lexicon.trie, self._table
        if lexicon not in self._kinds:
            kinds = np.fromiter(map(joins_word, trie.characters), np.intp, len(trie.characters))
            for kind, character in enumerate(self.compiled.scanner.alphabet):
                if character in trie.characters:
                    kinds[trie.characters[character]] = kind
            self._kinds[lexicon] = kinds.take(trie.letters)
        ends = trie.walk(table.row((scan, 0)), self._kinds[lexicon], table.step)
        for place, suffix in trie.suffixes.items():
            ends[place] = table.read(int(ends[place]), suffix)
        sizes = 1
        if self.compiled.length_cap:
            lengths = np.minimum(trie.lengths, min(self.compiled.length_cap, lexicon.longest))
            sizes = int(lengths.max()) + 1
            ends = ends * sizes + lengths
        counts = np.bincount(ends)
        for code in counts.nonzero()[0].tolist():
            row = table.rows[code // sizes]
            move = row and State(*row, code % sizes)
            counts[code] = places.setdefault(move, len(places)) if move else -1
        return counts.take(ends)

    def _representative(self, tail: bytes) -> bytes:
        """One tail serves for all that can be finished in the same ways."""
        if tail not in self._representatives:
            ways = {kind: len(tokens) for kind, tokens in self.vocabulary.finishes(tail).items()}
            likeness = tail if tail in self._notable_tails else frozenset(ways.items())
            self._representatives[tail] = self._alike.setdefault(likeness, tail)
        return self._representatives[tail]


class _Table:
    """The scanner as an array, filled in as it is used. A row is a scan and what was found."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner = scanner
        self._width = len(scanner.alphabet)
        self.rows: list[tuple[Scan, int] | None] = [None]
        self._numbers: dict[tuple[Scan, int] | None, int] = {None: 0}
        self._next = np.zeros(self._width, dtype=np.intp)
        self._reads: dict[tuple[int, str], int] = {}

    def row(self, content: tuple[Scan, int] | None) -> int:
        number = self._numbers.setdefault(content, len(self.rows))
        if number == len(self.rows):
            self.rows.append(content)
            if len(self._next) < len(self.rows) * self._width:
                self._next = np.concatenate([self._next, np.full_like(self._next, -1)])
        return number

    def read(self, row: int, text: str) -> int:
        if (row, text) not in self._reads:
            before = self.rows[row]
            after = before and self._scanner.read(before[0], text)
            self._reads[row, text] = self.row(before and after and (after[0], before[1] | after[1]))
        return self._reads[row, text]

    def step(self, rows: Indices, kinds: Indices) -> Indices:
        cells = rows * self._width + kinds
        after = self._next.take(cells)
        if after.min() >= 0:
            return after
        for cell in set(cells[after < 0].tolist()):
            row = self.read(cell // self._width, self._scanner.alphabet[cell % self._width])
            self._next[cell] = row
        return self._next.take(cells)
