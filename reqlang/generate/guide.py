"""Says which tokens may come next in a text, or why an x can have no text at all."""

from __future__ import annotations

import math
import time
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from reqlang.core.results import Reason, Result
from reqlang.engines import conflicts
from reqlang.engines.problem import Problem
from reqlang.errors import UnsupportedError
from reqlang.generate.automaton import State, TokenAutomaton
from reqlang.generate.compiled import CompiledCondition
from reqlang.generate.conditions import Contains, TextCondition, all_of, leaves
from reqlang.generate.lowering import lower_rules
from reqlang.generate.planner import Planner
from reqlang.generate.satisfiability import find_text
from reqlang.generate.vocabulary import Vocabulary, vocabulary_of
from reqlang.language.types import TEXT
from reqlang.verifier import Verifier
from reqlang.wording import counted, listed, quoted
from reqlang_solvers.lazy import cached_property

# A token that writes part of a required word gets a bonus on its logit. The words are due at even
# intervals. The bonus rises slowly until a word is due, so that it can come where it suits the
# model, and quickly afterwards.
_BONUS_WHEN_DUE, _EARLY_RISE, _LATE_RISE, _MAX_BONUS = 9.0, 0.4, 1.5, 30.0
_MAX_INTERVAL = 12  # Tokens. A large budget should not keep a short answer waiting.
_PENALTY = 5.0  # Beyond the bonus, so that a beam gains nothing by breaking a word off.
_CONTEXT = 8  # Tokens that a combining mark is checked against.


class _Choices:
    """The states that one token can lead to."""

    def __init__(self, automaton: TokenAutomaton, planner: Planner, state: State) -> None:
        successors = automaton.successors(state)
        self.of_token = successors.of_token
        self.states = [automaton.apply(state, move) for move in successors.moves]
        self.needs = np.full(len(self.states), math.inf)
        self.remaining = np.array([planner.remaining(after) for after in self.states])


class Guide:
    """Steers texts under one condition, within a budget of tokens."""

    def __init__(self, condition: TextCondition, vocabulary: Vocabulary, budget: int) -> None:
        self.budget = budget
        self.automaton = TokenAutomaton(CompiledCondition(condition), vocabulary)
        self.planner = Planner(self.automaton)
        self._vocabulary = vocabulary
        self._silent = np.array(sorted(vocabulary.silent), dtype=np.intp)

    @cached_property
    def _choices(self) -> Callable[[State], _Choices]:
        return lru_cache(maxsize=64)(partial(_Choices, self.automaton, self.planner))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_choices"}

    def offsets(
        self, state: State, written: Sequence[int], encouragement: float
    ) -> NDArray[np.float32]:
        """What to add to each token's logit, which is −inf where the text would not fit."""
        left = self.budget - len(written) - 1
        choices = self._choices(state)
        for at in np.flatnonzero((choices.needs > left) & (choices.remaining < math.inf)).tolist():
            choices.needs[at] = self.planner.need(choices.states[at], left)
        remaining = self.planner.remaining(state)
        bonus = self._bonus(remaining, len(written))
        values = np.zeros(len(choices.states) + 1, dtype=np.float32)
        values[:-1][choices.remaining < remaining] = encouragement * bonus
        values[:-1][choices.remaining > remaining] = -encouragement * (bonus + _PENALTY)
        values[:-1][choices.needs > left] = values[-1] = -math.inf
        offsets = values.take(choices.of_token)
        offsets[self._denormalising(state, written)] = -math.inf
        # A special token may end the text for this model, so one waits until the text could end.
        opening = state == self.automaton.start and self.planner.need(state, left) <= left
        if opening or self.automaton.accepts(state):
            offsets[self._silent] = 0
        return offsets

    def _bonus(self, remaining: float, written: int) -> float:
        whole = self.planner.remaining(self.automaton.start)
        if not math.isfinite(whole - remaining):
            return 0
        interval = min(self.budget / (whole + 1), _MAX_INTERVAL)
        late = written - interval * (max(whole - remaining, 0) + 1)
        rise = _LATE_RISE if late > 0 else _EARLY_RISE
        return min(max(_BONUS_WHEN_DUE + late * rise, 0), _MAX_BONUS)

    def _denormalising(self, state: State, written: Sequence[int]) -> list[int]:
        """Rules read the text in NFC, where an accent may turn one word into another."""
        lexicon = self._vocabulary.later
        before = b"".join(lexicon.pieces.get(token, b"") for token in written[-_CONTEXT:])
        return [
            token
            for token in (lexicon.continuing if state.tail else lexicon.combining)
            if not _is_normalised((before + lexicon.pieces[token]).decode(errors="replace"))
        ]


def _is_normalised(text: str) -> bool:
    return unicodedata.is_normalized("NFC", text) and unicodedata.is_normalized("NFC", text.lower())


def make_guides(
    tokenizer: Any, rules: Verifier, xs: Sequence[object], budget: int
) -> list[Guide | Result]:
    """A guide for each x, or its rejection."""
    rule_file = rules.problem.rule_file("steering")
    if [output.type for output in rule_file.program.outputs] != [TEXT] or rules.problem.is_nested:
        raise UnsupportedError("generating needs rules with one output, of type `text`")
    vocabulary = vocabulary_of(tokenizer)
    made: dict[tuple[TextCondition, ...], Guide | Result] = {}

    def for_one(x: object) -> Guide | Result:
        values, invalid = rule_file.read_x(x)
        if invalid:
            return Result(None, "rejected", None, reason="invalid_input", invalid=invalid)
        conditions = lower_rules(rule_file.program, values)
        key = tuple(conditions.values())
        if key not in made:
            made[key] = _guide(rules.problem, conditions, vocabulary, budget)
        return made[key]

    distinct = {id(x): x for x in xs}  # One x often serves every prompt.
    guides = {key: for_one(x) for key, x in distinct.items()}
    return [guides[id(x)] for x in xs]


def _guide(
    problem: Problem, conditions: Mapping[str, TextCondition], vocabulary: Vocabulary, budget: int
) -> Guide | Result:
    condition = all_of(conditions.values())
    guide = Guide(condition, vocabulary, budget)
    planner, start = guide.planner, guide.automaton.start
    if planner.need(start, budget) <= budget:
        return guide
    # The search below goes a character at a time, and would time out on a long text.
    least = min((case.shortest for case in guide.automaton.compiled.cases), default=0)
    if least > budget * vocabulary.longest:
        asked = f"the rules ask for at least {counted(least, 'character')}"
        return _rejected("no_candidate", f"`max_new_tokens` is {budget:,}, and {asked}")

    deadline = time.monotonic() + (problem.timeout or math.inf)
    text = find_text(condition, deadline)
    if text is False:
        return _rejected("infeasible", "", _conflict(conditions, deadline))
    if text and (tokens := vocabulary.spell(text.encode(errors="surrogatepass"), start.is_first)):
        planner.add_plan(start, tokens)
    planner.search_all_tokens(start, budget)
    need = planner.need(start, budget + 2 * len(text or ""))
    while budget < need < math.inf and (fewer := planner.need(start, int(need) - 1)) < need:
        need = fewer
    if need <= budget:
        return guide
    if need < math.inf:
        shortest = f"the shortest text that was found takes {counted(int(need), 'token')}"
        return _rejected("no_candidate", f"`max_new_tokens` is {budget:,}, and {shortest}")
    if unwritable := _unwritable_words(condition, vocabulary):
        return _rejected("no_candidate", f"the tokenizer cannot write {listed(unwritable)}")
    why = f"no text of at most {counted(budget, 'token')} was found"
    if text is None:
        return _rejected("undecided", why)
    return _rejected("no_candidate", f"{why}; the tokenizer cannot write {quoted(text)}")


def _conflict(conditions: Mapping[str, TextCondition], deadline: float) -> tuple[str, ...]:
    def satisfiable(names: Sequence[str]) -> bool | None:
        text = find_text(all_of(conditions[name] for name in names), deadline)
        return None if text is None else text is not False

    return tuple(conflicts.minimal(list(conditions), satisfiable))


def _unwritable_words(condition: TextCondition, vocabulary: Vocabulary) -> list[str]:
    words = [
        leaf.pattern.letters
        for leaf in leaves(condition)
        if isinstance(leaf, Contains) and leaf.wanted
    ]
    return [quoted(w) for w in words if not vocabulary.spell(w.encode(errors="surrogatepass"))]


def _rejected(reason: Reason, why: str, conflict: tuple[str, ...] = ()) -> Result:
    return Result(None, "rejected", None, reason=reason, conflict=conflict, _why=why)
