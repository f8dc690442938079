"""Split a problem into groups that share no choice, and order each so that its diagram is narrow.

Groups may share evidence, which is fixed.
"""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from reqlang_solvers.diagram.limits import Meter, TooLarge
from reqlang_solvers.formula import Among, Choice, Formula, Node, bottom_up, conjuncts
from reqlang_solvers.objective import Factor
from reqlang_solvers.partition import Partition
from reqlang_solvers.terms import Term

_FEW_CHOICES = 6  # Any order will do for so few.
_NARROW = 3  # So many links across a cut are no reason to leave the declared order.
_LARGEST_SCOPE = 128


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


def better_order(group: Group) -> list[int] | None:
    """An order of the choices that promises a much smaller diagram than the declared one."""
    if len(group.choices) <= _FEW_CHOICES:
        return None
    scopes = _scopes(group)
    joint = [scope for _, scope in group.factors]

    def width(order: Sequence[int]) -> int:
        return max(_cut_width(order, scopes), _held(order, joint))

    declared = width(group.choices)
    if declared <= _NARROW:
        return None
    walked = _depth_first(group.choices, scopes)
    if _held(group.choices, joint) > 1:
        walked = min(walked, _breadth_first(group.choices, scopes), key=width)
    return walked if width(walked) < declared - 1 else None


def _held(order: Sequence[int], factors: Sequence[Sequence[int]]) -> int:
    """The most values that factors need across a cut. Unlike rules, they merge none of them."""
    if not factors:
        return 0
    place = {choice: index for index, choice in enumerate(order)}
    latest = list(range(len(order)))
    for scope in factors:
        last = max(place[choice] for choice in scope)
        for choice in scope:
            latest[place[choice]] = max(latest[place[choice]], last)
    return int((1 - np.bincount(latest)).cumsum().max())


def _breadth_first(choices: Sequence[int], scopes: Sequence[Sequence[int]]) -> list[int]:
    """Breadth first, which keeps a ladder or a strip narrow where a tree's walk does not."""
    linked = defaultdict(list)
    for scope in scopes:
        for a, b in itertools.pairwise(scope):
            linked[a].append(b)
            linked[b].append(a)
    seen: dict[int, None] = {}
    for root in sorted(choices, key=lambda choice: len(set(linked[choice]))):
        queue = [root]
        for choice in queue:
            if choice not in seen:
                seen[choice] = None
                queue += linked[choice]
    return list(seen)


def _scopes(group: Group) -> list[list[int]]:
    """The sets of choices that some part of the problem reads together, smallest first."""
    reads: dict[Node, frozenset[int] | None] = {}
    for node, children in group.nodes.items():
        if node in group.leaves:
            variable = group.leaves[node]
            reads[node] = frozenset([variable] if variable >= 0 else [])
        elif len(children) == 1:
            reads[node] = reads[children[0]]
        else:
            below = [found for child in children if (found := reads[child]) is not None]
            scope = frozenset().union(*below)
            small = len(below) == len(children) and len(scope) <= _LARGEST_SCOPE
            reads[node] = scope if small else None
    scopes = dict.fromkeys([*reads.values(), *(frozenset(scope) for _, scope in group.factors)])
    return sorted((sorted(scope) for scope in scopes if scope and len(scope) > 1), key=len)


def _cut_width(order: Sequence[int], scopes: Sequence[Sequence[int]]) -> int:
    """About how many facts the worst cut must remember.

    That is the least of: the scopes that cross it, their choices before it, and those after it.
    """
    place = {choice: index for index, choice in enumerate(order)}
    earliest, latest = list(range(len(order))), list(range(len(order)))
    firsts, lasts = [], []
    for scope in scopes:
        places = [place[choice] for choice in scope]
        first, last = min(places), max(places)
        firsts.append(first)
        lasts.append(last)
        for index in places:
            earliest[index] = min(earliest[index], first)
            latest[index] = max(latest[index], last)
    here = range(len(order))
    crossing = [
        np.searchsorted(sorted(starts), here, "right")
        - np.searchsorted(sorted(ends), here, "right")
        for starts, ends in ((firsts, lasts), (list(here), latest), (earliest, list(here)))
    ]
    return int(np.min(crossing, axis=0).max())


def _depth_first(choices: Sequence[int], scopes: Sequence[Sequence[int]]) -> list[int]:
    """Depth first over a spanning forest, smallest subtree first.

    Small scopes make their links first, so a wide count only joins what nothing else does.
    """
    partition = Partition()
    linked = defaultdict(list)
    for scope in scopes:
        for a, b in itertools.pairwise(scope):
            if partition.join(a, b):
                linked[a].append(b)
                linked[b].append(a)
    roots = [choice for choice in choices if partition.find(choice) == choice]
    downwards = list(roots)
    for parent in downwards:
        for child in linked[parent]:
            linked[child].remove(parent)
            downwards.append(child)
    size: dict[int, int] = {}
    for choice in reversed(downwards):
        size[choice] = 1 + sum(size[child] for child in linked[choice])
    order, pending = [], roots[::-1]
    while pending:
        order.append(pending.pop())
        pending += sorted(linked[order[-1]], key=lambda child: (-size[child], -child))
    return order


def with_evidence(group: Group, order: Sequence[int]) -> list[int]:
    """Put each piece of evidence just after the first choices that it bears on.

    Before them, many conditions on one choice would need a node for each of their combinations.
    """
    if all(variable >= 0 for variable in group.leaves.values()):
        return list(order)
    place = {choice: index for index, choice in enumerate(order)}
    last: dict[Node, int] = {}
    for node, children in group.nodes.items():
        if node in group.leaves:
            last[node] = place.get(group.leaves[node], -1)
        else:
            last[node] = max((last[child] for child in children), default=-1)
    needed: dict[Node, int] = {}
    for node, children in reversed(group.nodes.items()):
        after = needed.get(node, last[node])
        for child in children:
            if last[child] < 0:
                needed[child] = min(after, needed.get(child, after))
    for leaf, variable in group.leaves.items():
        if variable < 0:
            after = needed.get(leaf, -1)
            place[variable] = min(after, place.get(variable, after))
    return sorted(place, key=place.__getitem__)
