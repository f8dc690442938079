"""A generated rule file, and its right answers by brute force."""

import itertools
import random
from dataclasses import dataclass

from tests.support.generator.kinds import Declared, read
from tests.support.generator.samples import records
from tests.support.generator.terms import Term


@dataclass(frozen=True)
class Verdict:
    """All that there is to say about one pair. Rules see a bad value as missing."""

    bad: list[str]
    assumptions: dict[str, bool | None]
    rules: dict[str, bool | None]

    @property
    def broken_assumptions(self):
        return [name for name, truth in self.assumptions.items() if truth is False]

    @property
    def valid(self):
        return not self.bad and not self.broken_assumptions

    @property
    def violated(self):
        return tuple(name for name, truth in self.rules.items() if self.valid and not truth)

    @property
    def unknown(self):
        return tuple(name for name in self.violated if self.rules[name] is None)

    @property
    def holds(self):
        return self.valid and not self.violated


@dataclass(frozen=True, repr=False)
class RuleFile:
    """An x is a dict by name, and so is a y, even for one output."""

    seed: int
    shape: str
    text: str
    tables: dict[str, list[dict]]
    inputs: list[Declared]
    outputs: list[Declared]
    assumptions: dict[str, Term]
    rules: dict[str, Term]
    xs: list[dict]  # Some are invalid.
    ys: list[dict]  # One for each x. Some are invalid.

    def __repr__(self):
        return f"generate({self.seed}, {self.shape!r})"

    def describe(self, **details):
        """What a failing test should print."""
        lines = [repr(self), self.text, f"tables = {self.tables}"]
        return "\n".join(lines + [f"{name} = {value!r}" for name, value in details.items()])

    def rng(self):
        """Repeatable randomness for a test's own choices."""
        return random.Random(repr(self))

    def more_xs(self, count):
        """Further inputs, from other pools of values."""
        return records(self.rng(), self.inputs, count, extremes=True)

    def judge(self, x, y):
        values, bad = read(self.inputs + self.outputs, x | y)
        assumptions, rules = (
            {name: term(values) for name, term in terms.items()}
            for terms in (self.assumptions, self.rules)
        )
        return Verdict(bad, assumptions, rules)

    def accepts_input(self, x):
        values, bad = read(self.inputs, x)
        return not bad and all(term(values) is not False for term in self.assumptions.values())

    def all_ys(self, length=None):
        """Every y, ascending. `length` is for a sequence whose declaration leaves it open."""
        names = [output.name for output in self.outputs]
        choices = [ascending(output.kind, length) for output in self.outputs]
        return [dict(zip(names, y, strict=True)) for y in itertools.product(*choices)]

    def feasible(self, x, length=None):
        return [y for y in self.all_ys(length) if self.judge(x, y).holds]

    def conflict(self, x, length=None):
        """For a valid x with no feasible y: what is left once later rules are dropped first."""
        broken = [set(self.judge(x, y).violated) for y in self.all_ys(length)]
        needed = set(self.rules)
        for name in reversed(self.rules):
            if all(violated & (needed - {name}) for violated in broken):
                needed.remove(name)
        return tuple(name for name in self.rules if name in needed)

    def public(self, y):
        """A y as the verifier returns it: bare, if there is one output."""
        return y[self.outputs[0].name] if len(self.outputs) == 1 else y or None


def ascending(kind, length=None):
    """Every value of a finite kind, in the order of outputs."""
    match kind.tag:
        case "bool":
            return [False, True]
        case "int":
            return list(range(int(kind.low), int(kind.high) + 1))
        case "enum" | "row":
            return list(kind.members)
        case "set":
            members = kind.item.members
            answers = itertools.product([False, True], repeat=len(members))
            return [frozenset(itertools.compress(members, answer)) for answer in answers]
        case "seq":
            positions = length if kind.length is None else kind.length
            return [list(y) for y in itertools.product(ascending(kind.item), repeat=positions)]
    raise ValueError(f"the values of {kind.text} cannot be listed")
