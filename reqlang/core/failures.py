"""What is wrong with a model's answer: as text for people, as data, and as feedback for a model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

from reqlang.data.json_output import MAX_EXACT, as_json
from reqlang.evaluate.causes import Cause
from reqlang.evaluate.constraint import Constraint, Verdicts, Y
from reqlang.evaluate.explanations import why_not
from reqlang.evaluate.rule_file import RuleFile
from reqlang.language.program import Rule, Variable
from reqlang.language.types import Value, is_real, item_of
from reqlang.wording import counted, named
from reqlang_grammar import printable

LONGEST_TEXT = 4000
_LONGEST_LINE = 1000

# A `warn` that is not true, its verdict, and the values that it was evaluated on.
_Raised: TypeAlias = tuple[Rule, bool | None, dict[Variable, Value]]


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
    severity : {"error", "warning"}
        A warning comes from a `warn`, and does not make the answer infeasible.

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
    severity: Literal["error", "warning"] = "error"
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
        public = (pair for pair in vars(self).items() if pair[0][0] != "_")
        return {name: as_json(value, MAX_EXACT) for name, value in public}

    def __str__(self) -> str:
        if self.rule is None:
            return f"{named(self.path or '')}: {self.message}"
        word, state = (
            ("Rule", "is broken") if self.severity == "error" else ("Warning", "is raised")
        )
        text = f"{word} {named(self.rule)} "
        text += state if self.verdict == "false" else "cannot be decided"
        text += f" at {named(self.path)}" if self.path else ""
        text += f": {self.message}" if self.message else ""
        return printable(text + (f" ({self._evidence})" if self._evidence else ""))


class Explained(NamedTuple):
    """An `Explanation` that has been worked out, and so no longer holds the rules or the data."""

    text: str
    broken: tuple[Failure, ...]
    warned: tuple[str, ...] = ()

    def __str__(self) -> str:
        return self.text

    def broken_rules(self) -> tuple[Failure, ...]:
        return self.broken

    def warnings(self) -> tuple[str, ...]:
        return self.warned


@dataclass(slots=True, eq=False)
class Explanation:
    """What is wrong with a pair. It is worked out only when it is read, and costs no query."""

    constraint: Constraint
    x: Any
    y: Y | None
    verdicts: Verdicts | Callable[[], Verdicts]  # Empty if a bad value kept the rules from running.
    _: KW_ONLY
    raw: object = None  # The answer as it came.
    reason: str | None = None
    conflict: Sequence[str] = ()
    note: str = ""
    final: Y | None = None  # The y that was checked or returned, which may be `y` itself.
    across_rows: tuple[Failure, ...] = ()  # Data set rules that got it changed or rejected.
    _raised: list[_Raised] | None = None  # By `final`, once they have been evaluated.

    def _verdicts(self) -> Verdicts:
        return self.verdicts() if callable(self.verdicts) else self.verdicts

    def __str__(self) -> str:
        constraint = self.constraint
        why = constraint.explain(self.x, self.y, self._verdicts(), self.conflict)
        for failure in self.across_rows:
            line = f"data set rule {named(failure.rule or '')} does not hold for the rows together"
            why += "\n" + printable(f"{line}: {failure.message}" if failure.message else line)
        if self.reason == "undecided" and any(is_real(item_of(o.type)) for o in constraint.outputs):
            why += (
                "\nif a rule asks for a number that no double is, as `3 * y == 1` does, use `near`"
            )
        warned = (f"warning {named(found[0].name)} {why_not(*found)}" for found in self._warned())
        return "\n".join(filter(None, [why.strip("\n"), self.note, *warned]))

    def _warned(self) -> Sequence[_Raised]:
        if self.final is None or not self.constraint.warns:
            return ()
        if self._raised is None:
            assert isinstance(self.constraint, RuleFile)
            self._raised = list(self.constraint.warnings(self.x, self.final))
        return self._raised

    def warnings(self) -> tuple[str, ...]:
        return tuple(rule.name for rule, _, _ in self._warned())

    def broken_rules(self) -> tuple[Failure, ...]:
        constraint, verdicts = self.constraint, self._verdicts()
        if not isinstance(constraint, RuleFile):
            return _bare_failures(constraint.names if verdicts else (), verdicts == [None])
        causes = [*constraint.causes(self.x, self.y, verdicts, self.raw)]
        if constraint.warns:
            raised = self._raised_by_answer(constraint, has_verdicts=bool(verdicts))
            causes += [(verdict, Cause.of(rule, values)) for rule, verdict, values in raised]
        return *(_failure(*each) for each in causes), *self.across_rows

    def _raised_by_answer(self, rules: RuleFile, has_verdicts: bool) -> Iterable[_Raised]:
        """The warnings of the model's answer, without those that a bad value leaves unknown."""
        if self.y is not None and self.y is self.final:
            return self._warned()
        if self.y is not None and has_verdicts:
            return rules.warnings(self.x, self.y)
        known = tuple(rules.answer_reader.without_faults(self.raw))
        return (raised for raised in rules.warnings(self.x, known) if raised[1] is False)

    def worked_out(self) -> Explained:
        return Explained(str(self), self.broken_rules(), self.warnings())

    def __reduce__(self) -> tuple[Any, ...]:
        return Explained, tuple(self.worked_out())


def of_feasible(constraint: Constraint, x: Any, y: Y) -> Explanation:
    """For a feasible pair, of which only a `warn` can have something to say."""
    return Explanation(constraint, x, y, (True,) * len(constraint.names), final=y)


def _failure(verdict: bool | None, cause: Cause) -> Failure:
    return Failure(
        cause.rule.name,
        cause.message,
        "unknown" if verdict is None else "false",
        cause.path,
        {side.text: side.public for side in cause.sides},
        "warning" if cause.rule.kind == "warning" else "error",
        cause.evidence,
    )


def _bare_failures(rules: Iterable[str], unknown: bool = False) -> tuple[Failure, ...]:
    """For rules of which only the names are known."""
    return tuple(Failure(name, None, "unknown" if unknown else "false") for name in rules)


def all_failures(
    invalid: Mapping[str, str], violated: Sequence[str], why: Explanation | Explained | str
) -> tuple[Failure, ...]:
    bad = (Failure(None, problem, "invalid", path) for path, problem in invalid.items())
    return *bad, *(_bare_failures(violated) if isinstance(why, str) else why.broken_rules())


def feedback(failures: Sequence[Failure], closing: str) -> str:
    if not failures:
        return ""
    errors = sum(failure.severity == "error" for failure in failures)
    counts = {"problem": errors, "warning": len(failures) - errors}
    found = " and ".join(counted(count, noun) for noun, count in counts.items() if count)
    headline = f"The answer has {found}. {closing}"
    return within_limit(headline, list(map(str, failures)), "\n- ")


def within_limit(headline: str, lines: Sequence[str], separator: str) -> str:
    """The headline, as many whole lines as fit, and then how many are left out."""
    text = shortened(headline)
    for done, line in enumerate(map(shortened, lines)):
        if len(text) + len(line) + 40 >= LONGEST_TEXT:
            return f"{text}{separator}and {len(lines) - done:,} more"
        text += separator + line
    return text


def shortened(line: str, width: int = _LONGEST_LINE) -> str:
    return line if len(line) <= width else line[: width - 1] + "…"
