"""What differs between two programs in form, which takes no solver to see."""

from __future__ import annotations

import dataclasses
from collections import defaultdict
from collections.abc import Container, Hashable, Iterator, Mapping

from reqlang.analysis.results import DiffRelation, OtherChange
from reqlang.language import program as nodes
from reqlang.language.program import Node, Program, Rule
from reqlang.language.shapes import declared_fields
from reqlang.language.types import Field, Labels, RowType, item_of
from reqlang.wording import named
from reqlang_solvers.lazy import cached_property

_NOUNS = {"rule": "a rule", "assumption": "an assumption", "warning": "a warning"}


class Version:
    """One side of a comparison. `rules` are those of every kind, by name."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.rules = {rule.name: rule for rule in program.all_rules}
        self._of_data_set = set(program.dataset_rules)

    @cached_property
    def forms(self) -> dict[str, Hashable]:
        """Equal for rules of one kind and one form, in whichever program."""
        return {
            name: (self.noun(rule), _fingerprint(rule.condition))
            for name, rule in self.rules.items()
        }

    def is_of_data_set(self, rule: Rule) -> bool:
        return rule in self._of_data_set

    def noun(self, rule: Rule) -> str:
        return f"a data set {rule.kind}" if self.is_of_data_set(rule) else _NOUNS[rule.kind]


def _fingerprint(root: Node) -> Hashable:
    """Equal for expressions of the same form over the same names, in whichever program."""
    places = {node: place for place, node in enumerate(nodes.walk([root]))}
    return tuple(
        (type(node), _own_part(node, places), *[places[child] for child in node.children])
        for node in places
    )


def _own_part(node: Node, places: dict[Node, int]) -> Hashable:
    match node:
        case nodes.Variable(kind, name, role) if role != "bound":
            item = item_of(kind)
            return name, tuple(item.members) if isinstance(item, Labels) else None
        case nodes.Constant():
            return (node.value,)
        case nodes.Compare():
            return node.relation
        case nodes.Sum():
            return len(node.added)
        case nodes.Call():
            return node.function
        case nodes.Lookup():
            return tuple(node.cells)
        case nodes.Fold():
            return node.reduction, node.level, places.get(node.variable)
    return None


def renames(old: Version, new: Version) -> dict[str, str]:
    """From the old name to the new, for rules of the same form."""
    added = defaultdict(list)
    for name in reversed(new.rules):
        if name not in old.rules:
            added[new.forms[name]].append(name)
    removed = (name for name in old.rules if name not in new.rules)
    return {name: alike.pop() for name in removed if (alike := added.get(old.forms[name]))}


def other_changes(
    old: Version, new: Version, renamed: Mapping[str, str], changed: Container[str]
) -> Iterator[OtherChange]:
    """The edits that are not to a rule's meaning. `changed` names the rules with a new meaning."""
    yield from _of_declarations(old.program, new.program)
    for name, before in old.rules.items():
        after = new.rules.get(renamed.get(name, name))
        if after is None:
            continue
        if name != after.name:
            yield OtherChange(f"{named(name)} is now called {named(after.name)}")
        elif old.noun(before) != new.noun(after):
            yield OtherChange(f"{named(name)} was {old.noun(before)}, and is now {new.noun(after)}")
        elif (
            name not in changed and old.forms[name] != new.forms[name] and before.text != after.text
        ):
            same = "but means the same for the values that both files allow"
            yield OtherChange(f"{named(name)} is written differently, {same}")
        if before.message != after.message:
            yield OtherChange(f"the message of {named(after.name)} changed")
        yield from _of_tolerance(before, after)
    yield from _of_repairs(old.program, new.program)


def _of_declarations(old: Program, new: Program) -> Iterator[OtherChange]:
    before, after = _declarations(old), _declarations(new)
    for name in before | after:
        if name not in before or name not in after:
            role, _ = before.get(name) or after[name]
            verb = "added" if name in after else "removed"
            yield OtherChange(f"the {role} {named(name)} was {verb}")
        elif _outline(before[name]) != _outline(after[name]):
            first, second = _declaration(*before[name]), _declaration(*after[name])
            how = f" from {named(first)} to {named(second)}" if first != second else ""
            yield OtherChange(f"the declaration of {named(name)} changed{how}")


def _declarations(program: Program) -> dict[str, tuple[str, Field]]:
    roles = (("input", program.inputs), ("output", program.outputs))
    return {
        field.name: (role, Field(field.name, field.type, field.optional))
        for role, variables in roles
        for field in declared_fields(variables)
    }


def _declaration(role: str, field: Field) -> str:
    return f"{role} {'optional ' * field.optional}{field.type.spelling}"


def _outline(part: object) -> object:
    """A type with each table replaced by its keys, since tables compare by identity."""
    if isinstance(part, RowType):
        return part.size, tuple(part.members)
    if isinstance(part, tuple):
        return tuple(map(_outline, part))
    if dataclasses.is_dataclass(part):
        compared = (field.name for field in dataclasses.fields(part) if field.compare)
        return type(part), *(_outline(getattr(part, name)) for name in compared)
    return part


def _of_tolerance(before: Rule, after: Rule) -> Iterator[OtherChange]:
    old, new = (rule.tolerance.amount if rule.tolerance else 0 for rule in (before, after))
    effect: DiffRelation = "looser" if new > old else "stricter"
    if old and new and type(old) is not type(new):  # A count and a share: it depends on the rows.
        effect = "both"
    elif old == new:
        if bool(before.tolerance) != bool(after.tolerance):  # It stops `--max-failed`.
            verb = "added to" if after.tolerance else "removed from"
            effect = "stricter" if after.tolerance else "looser"
            yield OtherChange(f"`tolerate 0` was {verb} {named(after.name)}", effect)
        return
    was, now = (rule.tolerance.text if rule.tolerance else "0" for rule in (before, after))
    yield OtherChange(f"{named(after.name)} tolerates {now} of the rows, and not {was}", effect)


def _of_repairs(old: Program, new: Program) -> Iterator[OtherChange]:
    before, after = _costs(old), _costs(new)
    for name in before | after:
        if before.get(name) != after.get(name):
            verb = "changed" if name in before else "was added"
            verb = verb if name in after else "was removed"
            yield OtherChange(f"the `repair` of {named(name)} {verb}")


def _costs(program: Program) -> dict[str, list[Hashable]]:
    costs = defaultdict[str, list[Hashable]](list)
    for cost in program.costs:
        costs[cost.output.name].append((cost.measure, _fingerprint(cost.weight)))
    return dict(costs)
