"""The feasible outputs of one x: the smallest, all of them, and how many."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

from reqlang.core import single
from reqlang.core.answers import Answer
from reqlang.core.inquiry import Inquiry
from reqlang.core.oracle import Judge, Oracle
from reqlang.core.results import UNDECIDED, Result, rejection
from reqlang.errors import UnsupportedError
from reqlang.language.types import SeqType
from reqlang.search.goals import Minimum, Undecided
from reqlang.search.unknowns import lengths_of

MAX_FEASIBLE = 1_000_000


def minimum(judge: Judge, x: object, length: int | None) -> Any:
    values, invalid = judge.admit(x)
    if invalid:
        raise rejection(Result(None, "rejected", None, reason="invalid_input", invalid=invalid))
    if isinstance(judge, Oracle) and judge.unalterable:
        _reject_whatever_the_text(judge, x, length)
    inquiry = Inquiry(judge, values)
    outcome = inquiry.repair(Minimum(), _lengths(judge, length))
    if outcome.y is None:
        raise rejection(single.result(inquiry, Answer(None, {}), None, outcome))
    if not outcome.optimal:  # A bare y has no way to say that it may not be the smallest.
        raise _undecided(inquiry)
    return judge.public(outcome.y)


def feasible(judge: Judge, x: object, length: int | None, limit: int | None) -> list[Any]:
    values, invalid = judge.admit(x)
    if invalid:
        return []
    inquiry = Inquiry(judge, values)
    try:
        found = inquiry.feasible(_lengths(judge, length), limit, MAX_FEASIBLE)
    except Undecided:
        raise _undecided(inquiry) from None
    if found is None:
        raise UnsupportedError(
            f"more than {MAX_FEASIBLE:,} outputs are feasible; pass `limit`, or use `count`"
        )
    return [judge.public(y) for y in found]


def count(judge: Judge, x: object, length: int | None) -> int:
    values, invalid = judge.admit(x)
    inquiry = Inquiry(judge, values)
    try:
        return 0 if invalid else inquiry.count(_lengths(judge, length))
    except Undecided:
        raise _undecided(inquiry) from None


def _reject_whatever_the_text(oracle: Oracle, x: object, length: int | None) -> None:
    """Text and date outputs have no search, but the rules that read none may leave no y."""
    program = oracle.program
    fixed = {program.outputs[at] for at in oracle.unalterable}
    outputs = tuple(output for output in program.outputs if output not in fixed)
    rules = tuple(rule for rule in program.rules if fixed.isdisjoint(rule.condition.free))
    rest = Oracle(replace(program, outputs=outputs, rules=rules), oracle.engine, oracle.timeout)
    rest.queries = oracle.queries
    sized = any(isinstance(output.type, SeqType) for output in outputs)
    with suppress(UnsupportedError):
        minimum(rest, x, length if sized else None)


def _lengths(judge: Judge, length: int | None) -> tuple[int, ...]:
    return lengths_of(judge.program.outputs, length) if isinstance(judge, Oracle) else ()


def _undecided(inquiry: Inquiry) -> Exception:
    return rejection(single.outline(inquiry, UNDECIDED))
