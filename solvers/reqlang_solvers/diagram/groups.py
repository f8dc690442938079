"""Split a problem into groups that share no choice. They may share evidence, which is fixed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from reqlang_solvers.diagram.meter import Meter, TooLarge
from reqlang_solvers.formula import Among, Choice, Formula, Node, bottom_up, conjuncts
from reqlang_solvers.objective import Factor
from reqlang_solvers.partition import Partition
from reqlang_solvers.terms import Term


@dataclass
class Group:
    """A variable is a number here: a choice's position, or `~position` for evidence."""

    choices: list[int] = field(default_factory=list)
    rules: list[Formula] = field(default_factory=list)
    factors: list[tuple[Factor, list[int]]] = field(default_factory=list)  # With their choices.
    nodes: dict[Node, tuple[Node, ...]] = field(default_factory=dict)  # Children come first.
    leaves: dict[Node, int] = field(default_factory=dict)  # The variable of each.

    def add(self, rule: Formula, variables: Mapping[Choice, int]) -> None:
        self.rules.append(rule)
        for node in bottom_up(rule, self.nodes):
            self.nodes[node] = node.children
            if isinstance(node, Among):
                self.leaves[node] = variables[node.choice]


def split(
    formula: Formula, variables: Mapping[Choice, int], joint: Sequence[Factor], meter: Meter
) -> list[Group]:
    """A choice that no rule and no `joint` factor reads is in none of them."""
    partition = Partition()
    member: dict[Node, int] = {}  # Any choice that the node reads, or a negative number.
    read: set[int] = set()
    for rule in conjuncts(formula):
        for node in bottom_up(rule, member):
            if not len(member) % 1024:
                meter.expect(len(read))
                meter.check()
            if isinstance(node, Among):
                member[node] = variable = variables[node.choice]
                if variable >= 0:
                    read.add(variable)
                continue
            if isinstance(node, Term) and not node.pseudo_boolean:
                raise TooLarge("a decision diagram cannot hold this arithmetic")
            below = [member[child] for child in node.children if member[child] >= 0]
            member[node] = below[0] if below else -1
            for other in below[1:]:
                partition.join(below[0], other)
    wide = [(f, [variables[c] for c in f.choices]) for f in joint]
    for _, scope in wide:
        read.update(scope)
        for other in scope[1:]:
            partition.join(scope[0], other)
    meter.expect(len(read))

    groups: dict[int, Group] = defaultdict(Group)
    for choice in sorted(read):
        groups[partition.find(choice)].choices.append(choice)
    for factor, scope in wide:
        groups[partition.find(scope[0])].factors.append((factor, scope))
    for number, rule in enumerate(conjuncts(formula)):
        if not number % 256:
            meter.check()
        groups[partition.find(member[rule]) if member[rule] >= 0 else ~number].add(rule, variables)
    return list(groups.values())
