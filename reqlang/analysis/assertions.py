"""What an analysis assumes or seeks: that a condition has, or lacks, a truth value."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from reqlang.language.program import Node, Rule


class Assertion(NamedTuple):
    """That `node` has the truth value `value`. Unless `holds`, that it has the other, or none."""

    node: Node
    value: bool = True
    holds: bool = True

    @property
    def negated(self) -> Assertion:
        return self._replace(holds=not self.holds)


def passes(rule: Rule) -> Assertion:
    """A rule must be true. An assumption may also be unknown."""
    if rule.kind == "assumption":
        return Assertion(rule.condition, value=False, holds=False)
    return Assertion(rule.condition)


def all_pass(rules: Iterable[Rule]) -> list[Assertion]:
    return list(map(passes, rules))
