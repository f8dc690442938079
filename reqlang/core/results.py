"""What `check`, `verify` and `sample` answer."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, TypeAlias

import numpy as np

from reqlang.core.failures import (
    Explained,
    Explanation,
    Failure,
    all_failures,
    feedback,
    shortened,
    within_limit,
)
from reqlang.data.columns import Mask
from reqlang.data.foreign import attribute
from reqlang.data.json_output import MAX_EXACT, as_json, record_fields
from reqlang.errors import Rejected
from reqlang.evaluate.constraint import Constraint
from reqlang.wording import listed, named
from reqlang_grammar import printable, quote_name
from reqlang_solvers.doubles import as_printed

Status: TypeAlias = Literal["kept", "repaired", "rejected"]
Reason: TypeAlias = Literal[
    "infeasible", "invalid_input", "invalid_output", "no_candidate", "undecided"
]

# What `Result.changed` starts from: the output's name if there is just one, and the model's answer
# if it is well formed.
Compared: TypeAlias = tuple[str | None, Any]

_REASONS: dict[Reason, str] = {
    "infeasible": "no output satisfies the rules for this input",
    "invalid_input": "the input is invalid",
    "invalid_output": "the model's answer is not an output of the declared type",
    "no_candidate": "no candidate or repair satisfies the rules",
    "undecided": "the search timed out, or found neither an output nor a proof that there is none",
}

# What `feedback` says where another answer would not help.
_NO_RETRY = {
    "infeasible": "No answer satisfies the rules for this request.",
    "invalid_input": "The request itself is invalid.",
}

NAN_SCORES = {"scores": "expected numbers, got NaN"}


class _Explainable:
    """What a `Check` and a `Result` both say of the model's answer."""

    __slots__ = ()
    violated: tuple[str, ...]
    invalid: dict[str, str]
    _why: Explanation | Explained | str
    _IN_DICT: ClassVar[tuple[str, ...]]  # The attributes that `to_dict` gives as they are.

    @property
    def failures(self) -> tuple[Failure, ...]:
        """Each bad value, broken rule and warning of the model's answer, for no oracle query."""
        if isinstance(why := self._why, Explanation):
            self._why = why.worked_out()  # type: ignore[misc]
        return all_failures(self.invalid, self.violated, self._why)

    @property
    def warnings(self) -> tuple[str, ...]:
        """The `warn`s that are not true of the checked or returned y. They cost no oracle query."""
        return () if isinstance(self._why, str) else self._why.warnings()

    def feedback(self) -> str:
        """Say what is wrong with the answer, in a short text to send back to a language model.

        Returns
        -------
        str
            Empty if nothing is wrong, and never over 4,000 characters.

        Examples
        --------
        >>> import reqlang
        >>> rules = reqlang.loads('output n: int  rule least "Order at least five": n >= 5')
        >>> print(rules.check(None, 3).feedback())
        The answer has 1 problem. Correct it, and answer again.
        - Rule `least` is broken: Order at least five (n = 3)
        """
        closing = _NO_RETRY.get(getattr(self, "reason", ""), "Correct it, and answer again.")
        accepted = self.status == "kept" if isinstance(self, Result) else bool(self)
        return feedback(self.failures, "It is accepted as it is." if accepted else closing)

    def to_dict(self) -> dict[str, Any]:
        """Give the attributes as plain JSON values.

        Returns
        -------
        dict
            A number that no double holds is text. So is a whole number beyond ±2⁵³, and a date.

        Examples
        --------
        >>> import reqlang
        >>> reqlang.loads("output n: int  rule r: n >= 5").verify(None, 3).to_dict()["changed"]
        {'n': [3, 5]}
        """
        plain = {name: as_json(getattr(self, name), MAX_EXACT) for name in self._IN_DICT}
        # `self.failures` would work out the text of `str()` too.
        failures = all_failures(self.invalid, self.violated, self._why)
        return plain | {"failures": [failure.to_dict() for failure in failures]}


class SearchResult(NamedTuple):
    """A y that the evaluator has found feasible, or why there is none."""

    y: tuple[Any, ...] | None
    reason: Reason | None = None
    conflict: tuple[str, ...] = ()
    optimal: bool = True
    gap: float | None = None


UNDECIDED = SearchResult(None, "undecided", optimal=False)


@dataclass(slots=True)
class Check(_Explainable):
    """c(x, y) for one pair. It is true when the pair is feasible, and `str()` says why not.

    Attributes
    ----------
    violated : tuple of str
        The rules that are not true.
    unknown : tuple of str
        Those of them that are unknown, as for a missing value.
    invalid : dict
        What is wrong with each bad value or false assumption. No rule is evaluated then.

    Examples
    --------
    >>> import reqlang
    >>> check = reqlang.loads("output n: int  rule even: n % 2 == 0").check(None, 3)
    >>> bool(check), check.violated
    (False, ('even',))
    """

    violated: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    invalid: dict[str, str] = field(default_factory=dict)
    _why: Explanation | Explained | str = field(default="", compare=False, repr=False)

    _IN_DICT = ("ok", "violated", "unknown", "invalid", "warnings")

    def __bool__(self) -> bool:
        return not self.violated and not self.invalid

    @property
    def ok(self) -> bool:
        """Whether the pair is feasible."""
        return bool(self)

    def __str__(self) -> str:
        return _lines("feasible" if self else "not feasible", self.invalid, self._why)


@dataclass(slots=True)
class Result(_Explainable):
    """What became of one model's answer. `str()` explains it.

    Attributes
    ----------
    y
        The verified output, or `None` if it was rejected.
    status : {"kept", "repaired", "rejected"}
    proposed
        The model's answer.
    violated : tuple of str
        The rules that the model's answer broke.
    queries, solver_calls : int
        What this result cost.
    optimal : bool
        False if the search ended before it proved its answer best. `y` is feasible all the same.
    reason : str or None
        Why it was rejected: "infeasible", "invalid_input", "invalid_output", "no_candidate" or
        "undecided".
    conflict : tuple of str
        Rules that no y satisfies together, none of which can be dropped.
    invalid : dict
        What is wrong with each bad value or false assumption.

    Examples
    --------
    >>> import reqlang
    >>> result = reqlang.loads("output n: int  rule least: n >= 5").verify(None, 3)
    >>> result.y, result.status, result.violated
    (5, 'repaired', ('least',))
    """

    y: Any
    status: Status
    proposed: Any
    violated: tuple[str, ...] = ()
    queries: int = 0
    solver_calls: int = field(default=0, compare=False)  # A solver may take another route.
    optimal: bool = True
    reason: Reason | None = None
    conflict: tuple[str, ...] = ()
    invalid: dict[str, str] = field(default_factory=dict)
    _why: Explanation | Explained | str = field(default="", compare=False, repr=False)
    _gap: float | None = field(default=None, compare=False, repr=False)
    _compared: Compared | None = field(default=None, compare=False, repr=False)

    _IN_DICT = (
        *("y", "status", "ok", "proposed", "changed", "violated", "reason", "conflict", "invalid"),
        *("optimal", "gap", "queries", "solver_calls", "warnings"),
    )

    def __setstate__(self, state: tuple[None, dict[str, Any]]) -> None:
        # An older pickle lacks the newer fields.
        Result.__init__(self, **state[1])

    @property
    def gap(self) -> float | None:
        """How far the score or cost can be from the best: 0 if `optimal`, or `None` if unknown."""
        return 0.0 if self.optimal else self._gap

    @property
    def changed(self) -> dict[str, tuple[Any, Any]]:
        """The old and the new value of each part that a repair changed, by a path such as `y[1]`.

        A value that was missing, or part of a malformed answer, is `None`.
        """
        if self.status != "repaired":
            return {}
        name, old = self._compared or (None if isinstance(self.y, dict) else "y", self.proposed)
        if name is not None:
            return dict(_changes(name, old, self.y))
        parts = (record_fields(self.y) or {}).items()
        return {p: pair for n, new in parts for p, pair in _changes(n, _field(old, n), new)}

    @property
    def ok(self) -> bool:
        """Whether it was not rejected."""
        return self.reason is None

    def __str__(self) -> str:
        if self.reason is not None:
            headline = f"rejected ({self.reason}): {why_rejected(self)}"
        elif self.status == "kept":
            headline = f"kept {_brief(self.y)}"
        else:
            headline = f"repaired {_brief(self.proposed)} to {_brief(self.y)}"
            if not self.optimal:
                headline += ", which may not be the best"
        if self.conflict:
            together = " together" if len(self.conflict) > 1 else ""
            headline += f"\n  nothing satisfies {listed(map(named, self.conflict))}{together}"
        return _lines(headline, self.invalid, self._why)


@dataclass(frozen=True, eq=False)
class Sample:
    """A training sample with the labels that the rules allow, asked once for all learners.

    Attributes
    ----------
    consistent : ndarray of bool
        The rows of S₁, whose true label is feasible. The others are S₀.
    mask : ndarray of bool
        c(xᵢ, k) for each row and label, and all false in S₀.
    queries : int
        The oracle queries that it took, which are at most `bound`.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input age: int  output ok: bool  rule adult: ok implies age >= 18")
    >>> sample = rules.sample({"age": [16, 40]}, [True, True])
    >>> sample.consistent.tolist(), sample.queries, sample.bound
    ([False, True], 3, 3)
    """

    consistent: Mask
    mask: Mask
    queries: int

    @property
    def bound(self) -> int:
        """K·|S₁| + |S₀|."""
        consistent = int(np.count_nonzero(self.consistent))
        return int(self.mask.shape[1]) * consistent + len(self) - consistent

    @property
    def error_floor(self) -> float:
        """|S₀|/m: the share of rows that every verified model gets wrong."""
        return int(np.count_nonzero(~self.consistent)) / max(len(self), 1)

    def __len__(self) -> int:
        return len(self.consistent)


def compared(constraint: Constraint, proposed: Any) -> Compared:
    outputs = constraint.declared_outputs
    return outputs[0].name if len(outputs) == 1 else None, proposed


def _changes(path: str, old: Any, new: Any) -> Iterator[tuple[str, tuple[Any, Any]]]:
    if old is new:
        return
    old = old.tolist() if isinstance(old, np.ndarray) and isinstance(new, list) else old
    if record_fields(old) is not None and (after := record_fields(new)) is not None:
        for name, value in after.items():
            yield from _changes(f"{path}.{quote_name(str(name))}", _field(old, name), value)
    elif isinstance(new, list | tuple) and type(old) is type(new) and len(old) == len(new):
        for at, pair in enumerate(zip(old, new, strict=True)):
            yield from _changes(f"{path}[{at}]", *pair)
    elif old is None or getattr(old, "ndim", 0) > 0 or _exact(old) != _exact(new):
        yield path, (old, new)


def _field(record: Any, name: Any) -> Any:
    if (fields := record_fields(record)) is None:
        return None
    is_property = name not in fields and not isinstance(record, Mapping)
    return attribute(record, name) if is_property else fields.get(name)


def _exact(value: Any) -> Any:
    return as_printed(value) if isinstance(value, float) and math.isfinite(value) else value


def rejection(result: Result, row: int | None = None) -> Rejected:
    return Rejected(str(result) if row is None else f"row {row} was {result}", result, row)


def invalid_input(invalid: dict[str, str]) -> Rejected:
    return rejection(Result(None, "rejected", None, reason="invalid_input", invalid=invalid))


def why_rejected(result: Result) -> str:
    """A rejected result's reason, as a clause."""
    assert result.reason is not None
    if result.reason == "no_candidate" and (result.conflict or result.invalid):
        return "no repair keeps the parts that are fixed"
    return _REASONS[result.reason]


def _lines(headline: str, invalid: Mapping[str, str], why: Explanation | Explained | str) -> str:
    problems = [f"{named(name)}: {problem}" for name, problem in invalid.items()]
    return within_limit(headline, [*problems, *str(why).splitlines()], "\n  ")


def _brief(value: object) -> str:
    if isinstance(value, frozenset):
        return "{" + listed(sorted(map(repr, value))) + "}"
    return shortened(printable(repr(value)), 200)
