"""Before the model runs: a guide for each x, or the reason why it can have no text."""

from __future__ import annotations

import math
import numbers
import time
from collections.abc import Mapping, Sequence
from typing import Any

from reqlang.core.results import Reason, Result
from reqlang.data.frames import records
from reqlang.engines import conflicts
from reqlang.engines.problem import Problem
from reqlang.errors import DataError, UnsupportedError
from reqlang.generate.demands import Demand, Has, all_of, leaves
from reqlang.generate.guide import Guide
from reqlang.generate.proofs import some_text
from reqlang.generate.reading import read_demands
from reqlang.generate.vocabulary import Vocabulary, vocabulary_of
from reqlang.language.types import TEXT
from reqlang.verifier import Verifier
from reqlang.wording import counted, given, listed, quoted


def each_x(x: object) -> list[Any] | None:
    """The rows, if this is a list or a frame and not one x."""
    is_frame = len(getattr(x, "shape", ())) == 2
    is_list = isinstance(x, list | tuple) and not hasattr(x, "_fields")
    return list(records(x)) if is_frame or is_list else None


def positive(name: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, numbers.Integral) or int(value) < 1:
        raise DataError(f"`{name}` is a whole number, 1 or more, got {given(value)}")
    return int(value)


def brief(
    tokenizer: Any, rules: Verifier, xs: Sequence[object], budget: int
) -> list[Guide | Result]:
    rule_file = rules.problem.rule_file("steering")
    if [output.type for output in rule_file.program.outputs] != [TEXT]:
        raise UnsupportedError("generating needs rules with one output, of type `text`")
    vocabulary = vocabulary_of(tokenizer)
    made: dict[tuple[Demand, ...], Guide | Result] = {}

    def for_one(x: object) -> Guide | Result:
        values, invalid = rule_file.read_x(x)
        if invalid:
            return Result(None, "rejected", None, reason="invalid_input", invalid=invalid)
        demands = read_demands(rule_file.program, values)
        key = tuple(demands.values())
        if key not in made:
            made[key] = _guide(rules.problem, demands, vocabulary, budget)
        return made[key]

    distinct = {id(x): x for x in xs}  # One x often serves every prompt.
    briefs = {key: for_one(x) for key, x in distinct.items()}
    return [briefs[id(x)] for x in xs]


def _guide(
    problem: Problem, demands: Mapping[str, Demand], vocabulary: Vocabulary, budget: int
) -> Guide | Result:
    demand = all_of(demands.values())
    guide = Guide(demand, vocabulary, budget)
    planner, start = guide.planner, guide.moves.start
    if planner.need(start, budget) <= budget:
        return guide
    # The search below goes a character at a time, and would time out on a long text.
    least = min((case.shortest for case in guide.moves.goal.cases), default=0)
    if least > budget * vocabulary.longest:
        asked = f"the rules ask for at least {counted(least, 'character')}"
        return _rejected("no_candidate", f"`max_new_tokens` is {budget:,}, and {asked}")

    deadline = time.monotonic() + (problem.timeout or math.inf)
    text = some_text(demand, deadline)
    if text is False:
        return _rejected("infeasible", "", _conflict(demands, deadline))
    if text and (tokens := vocabulary.spell(text.encode(errors="surrogatepass"), start.fresh)):
        planner.adopt(start, tokens)
    planner.exhaust(start, budget)
    need = planner.need(start, budget + 2 * len(text or ""))
    while budget < need < math.inf and (fewer := planner.need(start, int(need) - 1)) < need:
        need = fewer
    if need <= budget:
        return guide
    if need < math.inf:
        shortest = f"the shortest text that was found takes {counted(int(need), 'token')}"
        return _rejected("no_candidate", f"`max_new_tokens` is {budget:,}, and {shortest}")
    if unspelt := _unspelt(demand, vocabulary):
        return _rejected("no_candidate", f"the tokenizer cannot write {listed(unspelt)}")
    why = f"no text of at most {counted(budget, 'token')} was found"
    if text is None:
        return _rejected("undecided", why)
    return _rejected("no_candidate", f"{why}; the tokenizer cannot write {quoted(text)}")


def _conflict(demands: Mapping[str, Demand], deadline: float) -> tuple[str, ...]:
    def satisfiable(names: Sequence[str]) -> bool | None:
        text = some_text(all_of(demands[name] for name in names), deadline)
        return None if text is None else text is not False

    return tuple(conflicts.minimal(list(demands), satisfiable))


def _unspelt(demand: Demand, vocabulary: Vocabulary) -> list[str]:
    words = [
        leaf.pattern.letters for leaf in leaves(demand) if isinstance(leaf, Has) and leaf.wanted
    ]
    return [quoted(w) for w in words if not vocabulary.spell(w.encode(errors="surrogatepass"))]


def _rejected(reason: Reason, why: str, conflict: tuple[str, ...] = ()) -> Result:
    return Result(None, "rejected", None, reason=reason, conflict=conflict, _why=why)
