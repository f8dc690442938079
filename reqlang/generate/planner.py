"""Finds ways to finish a text within a number of tokens.

A state fits only if a real run of tokens is known to lead from it to an accepted text. Each state
on that run is remembered, so a text that fits now has a next token with which it still fits.
"""

from __future__ import annotations

import heapq
import math
from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

from reqlang.generate.automaton import State, TokenAutomaton
from reqlang.generate.compiled import LengthCase, each_bit
from reqlang.generate.scanner import Scan
from reqlang.generate.vocabulary import Tokens

_SPACERS = (".", "s", " ", "x", ",", "\n", "-", "1")  # To close a word, or to keep one open.
_DETOURS = 40  # States that a search may open beyond one for each token.
_MOST_MOVES = 300_000  # For the exhaustive search. Sorting 100 tokens into moves costs one.


class _Estimate(NamedTuple):
    """What the patterns of one case still seem to take."""

    case: LengthCase
    tokens: float
    letters: float


class Planner:
    """Searches for plans and remembers them. A plan is a run of tokens to an accepted text."""

    def __init__(self, automaton: TokenAutomaton) -> None:
        self._automaton = automaton
        self._compiled, self._vocabulary = automaton.compiled, automaton.vocabulary
        self._enough: dict[State, int] = {}  # Tokens of the best plan that is known.
        self._too_few: dict[State, int] = {}  # The largest budget in which no plan was found.
        self._estimates: dict[tuple[Scan, int, bytes, bool], list[_Estimate]] = {}
        self._remaining: dict[tuple[Scan, int, bytes, bool, LengthCase], float] = {}
        self._spellings: dict[tuple[int, Scan, bytes, bool], list[Tokens]] = {}
        self._spelt: dict[tuple[bytes, bool], Tokens | None] = {}

    def need(self, state: State, budget: int) -> float:
        """The tokens of a plan within the budget, or else some larger number."""
        known = self._known(state)
        if known > budget > self._too_few.get(state, 0):
            self._search(state, budget)
            return self._known(state)
        return known

    def add_plan(self, state: State, tokens: Tokens) -> None:
        """Remember tokens as a plan, if they lead to a state that has one."""
        states = [state]
        for token in tokens:
            if (after := self._automaton.follow(states[-1], [token])) is None:
                return
            states.append(after)
        need = math.inf
        for each in reversed(states):
            need = min(need + 1, self._known(each))
            if need < math.inf:
                self._enough[each] = int(need)

    def search_all_tokens(self, state: State, budget: int) -> None:
        """Try all tokens, breadth first. It finds plans in which one token serves two patterns."""
        runs: dict[State, Tokens] = {state: ()}
        queue, tried = [state], 0
        for here in queue:
            if len(runs[here]) + self._known(here) <= budget:
                return self.add_plan(state, runs[here])
            if len(runs[here]) < budget and tried < _MOST_MOVES:
                successors = self._automaton.successors(here)
                tried += len(successors.moves) + self._vocabulary.size // 100
                for token in successors.examples():
                    after = self._automaton.follow(here, [token])
                    if after and after not in runs:
                        runs[after] = (*runs[here], token)
                        queue.append(after)
        return None

    def remaining(self, state: State) -> float:
        """How many tokens the missing required words take, apart from a start or an ending."""
        least = math.inf
        for case in self._compiled.cases:
            if state.length <= case.longest:
                key = state.scan, state.found, state.tail, state.is_first, case
                if key not in self._remaining:
                    self._remaining[key] = self._compiled.cost(
                        case, *key[:2], lambda bit: self._remaining_of(state, bit)
                    )
                least = min(least, self._remaining[key])
        return least

    def _remaining_of(self, state: State, bit: int) -> float:
        ends = self._compiled.scanner.ends
        if bit & ends["end"]:
            return 0
        price = self._price(state, bit)
        # A start cannot be put off, and a bonus would only favour the shortest of several.
        return 0 if bit & ends["start"] and price < math.inf else price

    def _known(self, state: State) -> float:
        known = self._enough.get(state)
        if known is None and self._automaton.accepts(state):
            known = self._enough[state] = 0
        return math.inf if known is None else known

    def _search(self, root: State, budget: int) -> None:
        """Best first, over whole words rather than tokens."""
        order = count()
        runs: dict[State, Tokens] = {root: ()}
        heap = [] if self._distance(root, budget) is None else [((0.0, 0), 0, next(order), root)]
        for _ in range(budget + _DETOURS):
            if not heap:
                break
            here = heapq.heappop(heap)[-1]
            for tokens in self._next_runs(here):
                run = runs[here] + tokens
                after = self._automaton.follow(here, tokens) if len(run) <= budget else None
                if after is None or (after in runs and len(runs[after]) <= len(run)):
                    continue
                left = budget - len(run)
                if self._known(after) <= left:
                    return self.add_plan(root, run)
                runs[after] = run
                if left > self._too_few.get(after, 0) and (distance := self._distance(after, left)):
                    heapq.heappush(heap, (distance, len(run), next(order), after))
        for state in [root] if heap else runs:
            self._too_few[state] = max(self._too_few.get(state, 0), budget - len(runs[state]))
        return None

    def _distance(self, state: State, budget: int) -> tuple[float, int] | None:
        """The tokens that missing patterns take, and the characters still needed, if they fit."""
        reach = budget * self._vocabulary.longest_filler
        return min(
            (
                (tokens, max(case.shortest - state.length, 0))
                for case, tokens, letters in self._estimate(state)
                if tokens <= budget
                and case.shortest - reach <= state.length <= case.longest - letters
            ),
            default=None,
        )

    def _estimate(self, state: State) -> list[_Estimate]:
        scan, found, _, tail, is_first = state
        if (scan, found, tail, is_first) not in self._estimates:
            compiled = self._compiled
            self._estimates[scan, found, tail, is_first] = [
                _Estimate(
                    case,
                    compiled.cost(case, scan, found, lambda bit: self._price(state, bit)),
                    0 if case.longest == math.inf else compiled.letters(case, scan, found),
                )
                for case in compiled.cases
            ]
        return self._estimates[scan, found, tail, is_first]

    def _price(self, state: State, bit: int) -> float:
        ways = self._ways(state, bit)
        if not ways and state.tail:  # The pattern begins anew after this character.
            ways = self._ways(State(Scan(0)), bit)
        return len(ways[0]) if ways else math.inf

    def _ways(self, state: State, bit: int) -> list[Tokens]:
        """The runs of tokens that complete a pattern from here, the shortest first."""
        scanner = self._compiled.scanner
        key = bit, scanner.own(state.scan, bit), state.tail, state.is_first
        if key not in self._spellings:
            texts = list(scanner.rests(state.scan, bit))
            if scanner.patterns[bit].lowered:
                texts += [case(text) for case in (str.title, str.upper) for text in texts]
            spelt = [
                self._spell(data[len(state.tail) :], state.is_first)
                for text in dict.fromkeys(texts)
                if (data := text.encode(errors="surrogatepass")).startswith(state.tail)
            ]
            self._spellings[key] = sorted(filter(None, spelt), key=len)
        return self._spellings[key]

    def _spell(self, data: bytes, is_first: bool) -> Tokens | None:
        if (data, is_first) not in self._spelt:
            self._spelt[data, is_first] = self._vocabulary.spell(data, is_first)
        return self._spelt[data, is_first]

    def _next_runs(self, state: State) -> Iterator[Tokens]:
        if state.tail:
            yield from self._vocabulary.finishes(state.tail).values()
        cases = [case for case in self._compiled.cases if state.length <= case.longest]
        closing = self._compiled.scanner.closing(state.scan) & ~self._compiled.scanner.ends["end"]
        for case in cases:
            for bit in each_bit(case.gate.wanted(state.found) & ~closing):
                yield from self._ways(state, bit)
        if not state.tail:
            if any(state.length < case.shortest for case in cases):
                yield from self._vocabulary.fillers
            yield from filter(
                None, (self._spell(text.encode(), state.is_first) for text in _SPACERS)
            )
