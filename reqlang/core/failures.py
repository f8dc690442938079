"""What is wrong with a model's answer: as text for people, as data, and as feedback for a model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from reqlang.data.json_text import as_json
from reqlang.evaluate.constraint import Constraint, RuleFile, Verdicts, Y
from reqlang.language.types import is_real, item_of
from reqlang.wording import counted, named
from reqlang_grammar import printable

LONGEST_TEXT = 4000
_LONGEST_LINE = 1000


@dataclass(frozen=True)
class Failure:
    """One thing that is wrong with a model's answer: a bad value, or a rule that is not true.

    Attributes
    ----------
    rule : str or None
        The rule's name, or `None` for a bad value.
    message : str or None
        The rule's message with its values filled in, or what is wrong with the value.
    verdict : {"false", "unknown", "invalid"}
    path : str or None
        The bad value, or the first item on which a `forall` fails.
    values : dict
        Both sides of the comparison that failed, by their text in the rule.
    severity : {"error"}

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("output s: seq of int  rule small: forall n in s: n <= 5")
    >>> [failure] = rules.check(None, [1, 9]).failures
    >>> failure.rule, failure.path, failure.values
    ('small', 's[1]', {'n': 9, '5': 5})
    """

    rule: str | None
    message: str | None
    verdict: Literal["false", "unknown", "invalid"]
    path: str | None = None
    values: Mapping[str, Any] = field(default_factory=dict)
    severity: Literal["error"] = "error"
    _evidence: str = field(default="", compare=False, repr=False)  # The values, in words.

    def to_dict(self) -> dict[str, Any]:
        """Give the attributes as plain JSON values.

        Returns
        -------
        dict

        Examples
        --------
        >>> import reqlang
        >>> reqlang.loads("output n: int").check(None, "x").failures[0].to_dict()["verdict"]
        'invalid'
        """
        return {name: as_json(value) for name, value in vars(self).items() if name[0] != "_"}

    def __str__(self) -> str:
        if self.rule is None:
            return f"{named(self.path or '')}: {self.message}"
        state = "is broken" if self.verdict == "false" else "cannot be decided"
        text = f"Rule {named(self.rule)} {state}" + (f" at {named(self.path)}" if self.path else "")
        text += f": {self.message}" if self.message else ""
        return printable(text + (f" ({self._evidence})" if self._evidence else ""))


class Explained(NamedTuple):
    """An `Explanation` that has been worked out."""

    text: str
    broken: tuple[Failure, ...]

    def __str__(self) -> str:
        return self.text

    def broken_rules(self) -> tuple[Failure, ...]:
        return self.broken


@dataclass(slots=True, eq=False)
class Explanation:
    """Why a pair is not feasible. It is worked out only if somebody reads it, and is no query."""

    constraint: Constraint
    x: Any
    y: Y | None
    verdicts: Verdicts | Callable[[], Verdicts]  # Empty if a bad value kept the rules from running.
    raw: object = None  # The answer as it came.
    reason: str | None = None
    conflict: Sequence[str] = ()
    note: str = ""

    def _verdicts(self) -> Verdicts:
        return self.verdicts() if callable(self.verdicts) else self.verdicts

    def __str__(self) -> str:
        constraint = self.constraint
        why = constraint.explain(self.x, self.y, self._verdicts(), self.conflict)
        if self.reason == "undecided" and any(is_real(item_of(o.type)) for o in constraint.outputs):
            why += (
                "\nif a rule asks for a number that no double is, as `3 * y == 1` does, use `near`"
            )
        return f"{why}\n{self.note}".strip("\n")

    def broken_rules(self) -> tuple[Failure, ...]:
        constraint, verdicts = self.constraint, self._verdicts()
        if not isinstance(constraint, RuleFile):
            return named_failures(constraint.names if verdicts else (), verdicts == [None])
        failures = []
        for verdict, cause in constraint.causes(self.x, self.y, verdicts, self.raw):
            values = {side.text: side.public for side in cause.sides}
            state: Any = "unknown" if verdict is None else "false"
            rest = cause.message, state, cause.path, values, "error", cause.evidence
            failures.append(Failure(cause.rule.name, *rest))  # type: ignore[arg-type]
        return tuple(failures)

    def __reduce__(self) -> tuple[Any, ...]:
        return Explained, (str(self), self.broken_rules())


def named_failures(rules: Iterable[str], unknown: bool = False) -> tuple[Failure, ...]:
    return tuple(Failure(name, None, "unknown" if unknown else "false") for name in rules)


def all_failures(
    invalid: Mapping[str, str], violated: Sequence[str], why: Explanation | Explained | str
) -> tuple[Failure, ...]:
    bad = (Failure(None, problem, "invalid", path) for path, problem in invalid.items())
    return *bad, *(named_failures(violated) if isinstance(why, str) else why.broken_rules())


def feedback(failures: Sequence[Failure], closing: str) -> str:
    if not failures:
        return ""
    headline = f"The answer has {counted(len(failures), 'problem')}. {closing}"
    return within_limit(headline, list(map(str, failures)), "\n- ")


def within_limit(headline: str, lines: Sequence[str], joint: str) -> str:
    """As many whole lines as fit, and then how many are left out."""
    text = _cut(headline)
    for done, line in enumerate(map(_cut, lines)):
        if len(text) + len(line) + 40 >= LONGEST_TEXT:
            return f"{text}{joint}and {len(lines) - done:,} more"
        text += joint + line
    return text


def _cut(line: str) -> str:
    return line if len(line) <= _LONGEST_LINE else line[: _LONGEST_LINE - 1] + "…"
