"""`diff`: the pairs that only one of two rule files accepts, as a whole and rule by rule."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from reqlang.analysis.edits import Version, other_changes, renames
from reqlang.analysis.entailment import (
    Counterexample,
    check_pair,
    find_counterexample,
    origin_of,
    requirement_of,
)
from reqlang.analysis.key_values import key_values
from reqlang.analysis.results import RELATIONS, Diff, RuleChange, RuleWitness
from reqlang.analysis.space import Space
from reqlang.analysis.unbounded import covering_length
from reqlang.data.records import RecordReader
from reqlang.evaluate.row import compile_node
from reqlang.evaluate.rule_file import RuleFile
from reqlang.language.program import Program, Rule
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.solver import Budget

_OF_DATA_SET = "a data set rule is compared only by its form"


def diff(old: RuleFile, new: RuleFile, max_length: int, timeout: float | None) -> Diff:
    budget, max_length = Budget(timeout), covering_length([old.program, new.program], max_length)
    before, after = Version(old.program), Version(new.program)
    with budget.running():
        space = Space([old.program, new.program], max_length=max_length, check=budget.check)
        renamed = renames(before, after)
        alone = _part_of(budget, 1 / 3)
        with alone.running():
            changes = tuple(_RuleByRule(before, after, max_length, alone).changes(renamed))
        first = _part_of(budget, 1 / 2)  # So that both directions get a turn.
        lost, why_lost = _only(space, old, new, _unshared(after, before), first)
        gained, why_gained = _only(space, new, old, _unshared(before, after), budget)
    old.queries.add(solver=alone.calls + first.calls + budget.calls)
    changed = {change.name for change in changes}
    return Diff(
        lost.exists,
        gained.exists,
        lost.values,
        gained.values,
        tuple(dict.fromkeys(lost.limits + gained.limits)),
        origin_of(old.program),
        origin_of(new.program),
        (why_lost, why_gained),
        tuple(dict.fromkeys(old.program.dataset_names + new.program.dataset_names)),
        changes,
        tuple(other_changes(before, after, renamed, changed)),
    )


def _part_of(budget: Budget, share: float) -> Budget:
    left = budget.left()
    return Budget(None if left is None else left * share)


def _unshared(version: Version, other: Version) -> list[Rule]:
    """The rules that the other lacks. One that both have holds already, and needs no solver."""
    kept, program = set(other.forms.values()), version.program
    return [r for r in program.assumptions + program.rules if version.forms[r.name] not in kept]


def _only(
    space: Space, accepting: RuleFile, refusing: RuleFile, goals: list[Rule], budget: Budget
) -> tuple[Counterexample, str]:
    """A pair that only the first accepts, and what the second says of it."""
    program, other = accepting.program, refusing.program
    why = ""

    def separates(values: dict[str, Any]) -> bool:
        nonlocal why
        refusal = check_pair(refusing, values)
        why = str(refusal)
        return not refusal and bool(check_pair(accepting, values))

    fitting = space.fits(other.inputs + other.outputs)
    wanted = [*map(requirement_of, goals)]
    return find_counterexample(space, program, wanted, separates, budget, fitting), why


class _RuleByRule:
    """Compares each edited rule alone, over the values that both files' declarations allow."""

    def __init__(self, old: Version, new: Version, max_length: int, budget: Budget) -> None:
        self._old, self._new, self._budget = old, new, budget
        unread = {*old.program.left_out, *new.program.left_out}
        self._edited = [
            name
            for name in new.rules | old.rules
            if name not in unread and old.forms.get(name) != new.forms.get(name)
        ]
        self._max_length = max_length
        self._question_budget = budget

    @cached_property
    def _space(self) -> Space:
        """A space of its own, so that a warning's constants cannot change the overall answer."""
        programs = [self._edited_part(self._old), self._edited_part(self._new)]
        return Space(
            programs, max_length=self._max_length, check=lambda: self._question_budget.check()
        )

    def _edited_part(self, version: Version) -> Program:
        rules = (version.rules[name] for name in self._edited if name in version.rules)
        kept = tuple(rule for rule in rules if not version.is_of_data_set(rule))
        return replace(version.program, rules=kept)

    def changes(self, renamed: Mapping[str, str]) -> Iterator[RuleChange]:
        moved = {*renamed, *renamed.values()}
        for name in self._edited:
            if change := self._compare(name, name in moved):
                yield change

    def _compare(self, name: str, renamed: bool) -> RuleChange | None:
        old, new = self._old, self._new
        before, after = old.rules.get(name), new.rules.get(name)
        word = "added" if before is None else "removed" if after is None else None
        present = [(v, v.rules[name]) for v in (old, new) if name in v.rules]
        kind = present[-1][1].kind
        if len({rule.kind == "warning" for _, rule in present}) == 2:
            kind = "rule"  # Compared as a rule, a warning refuses nothing.
            before, after = (rule if rule.kind != "warning" else None for _, rule in present)
        if any(version.is_of_data_set(rule) for version, rule in present):
            limits: tuple[str, ...] = () if word else (_OF_DATA_SET,)
            return RuleChange(name, kind, word or "undecided", True, renamed, limits=limits)
        if renamed and word:
            return RuleChange(name, kind, word, renamed=True)
        lost, only_old = self._refused(old, before, new, after)
        gained, only_new = self._refused(new, after, old, before)
        word = word or RELATIONS[lost.exists, gained.exists][0] or "undecided"
        if word == "neither":
            return None
        limits = tuple(dict.fromkeys(lost.limits + gained.limits))
        return RuleChange(name, kind, word, only_old=only_old, only_new=only_new, limits=limits)

    def _refused(
        self, accepting: Version, premise: Rule | None, refusing: Version, goal: Rule | None
    ) -> tuple[Counterexample, RuleWitness | None]:
        """A pair that the premise allows, and the goal does not."""
        if goal is None:
            return Counterexample(False), None
        one, other = accepting.program, refusing.program
        premises = [] if premise is None else [premise]

        def separates(values: dict[str, Any]) -> bool:
            return (
                _allows(one, premises, values) is True and _allows(other, [goal], values) is False
            )

        def seek(rules: list[Rule]) -> Counterexample:
            self._question_budget = budget = _part_of(self._budget, 1 / 3)
            alone = replace(one, assumptions=(), rules=tuple(rules))
            within = self._space.fits(other.inputs + other.outputs)
            found = find_counterexample(
                self._space, alone, [requirement_of(goal)], separates, budget, within=within
            )
            self._budget.calls += budget.calls
            return found

        found = seek(premises)
        if found.values is None:
            return found, None
        values = found.values
        assumed = [rule for rule in other.assumptions if rule is not goal]
        if not _allows(other, assumed, values):  # Then `check` would not get as far as the rule.
            values = seek(premises + assumed).values or values
        shown = key_values([goal.condition], other.inputs + other.outputs, values)
        shown += key_values([p.condition for p in premises], one.inputs + one.outputs, values)
        return found, RuleWitness(values, tuple(dict.fromkeys(shown)))


def _allows(program: Program, rules: list[Rule], witness: dict[str, Any]) -> bool | None:
    """What the evaluator says of these rules alone. `None` if a value is not as declared."""
    variables = program.inputs + program.outputs
    values, invalid = RecordReader(variables).read(witness)
    if invalid:
        return None
    verdicts = ((rule, compile_node(rule.condition, variables)(values)) for rule in rules)
    return all(verdict or (verdict is None and r.kind == "assumption") for r, verdict in verdicts)
