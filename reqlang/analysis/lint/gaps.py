"""Whether some valid x has no feasible y.

Such an x is a gap. Rules that share no output are searched separately. If there are few possible y,
all are tried. Otherwise the search is guided by counterexamples: the solver proposes an x, and if
that has a feasible y, every x for which this y is feasible is ruled out. Where that does not end,
as over the reals, Z3 gets the quantified formula itself.

Where only short sequences were covered, finding no gap proves nothing. The same is then asked of
the rules' abstraction, and failing that, of longer sequences.
"""

from __future__ import annotations

import contextlib
import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from reqlang.analysis import unbounded
from reqlang.analysis.abstraction import Abstraction, AbstractItems
from reqlang.analysis.assertions import Assertion
from reqlang.analysis.lint import lengths
from reqlang.analysis.lint.linter import Linter, names
from reqlang.analysis.space import UNCONFIRMED, Witness
from reqlang.core import search
from reqlang.core.arguments import sequence_lengths
from reqlang.engines import conflicts
from reqlang.engines.problem import Instance, Problem
from reqlang.errors import UnsupportedError
from reqlang.evaluate.rule_file import RuleFile
from reqlang.language.program import Node, Relation, Rule, Variable
from reqlang.language.shapes import given_row
from reqlang.language.types import (
    COUNT,
    INT,
    TEXT,
    BoolType,
    Labels,
    NumberType,
    Type,
    Value,
    has_any_length,
    item_of,
)
from reqlang.lowering.symbolic import known
from reqlang.lowering.unknowns import few_values
from reqlang_solvers.formula import TRUE, Choice, Formula, among, both, conjoin, negate
from reqlang_solvers.partition import linked
from reqlang_solvers.solver import GaveUp
from reqlang_solvers.terms import Point

_QUESTION = "whether every input has a feasible output"
_FEW_OUTPUTS = 64
_FIRST_ROUNDS, _LAST_ROUNDS = 4, 500
_SAMPLE_TEXT_ROUNDS = 8
_QUANTIFIER_SECONDS = 600.0
_SHRINKING_SECONDS = 1.0  # To seek a better gap, when one is already known.

_Gap: TypeAlias = tuple[Witness, int | None]  # An x, and the length at which it has no y.


def find_gap(linter: Linter, feasible: bool) -> None:
    """If some pair is known to be `feasible`, rules that read no input can leave no gap."""
    if any(
        given_row(o.type) or item_of(o.type) == COUNT or (o.owner and lengths.is_free(o))
        for o in linter.program.outputs
    ):
        reason = (
            "`lint` cannot check this for an output that picks rows of an input table, has an "
            "optional part, or is nested and varies in length"
        )
        linter.leave_open(_QUESTION, "", reason)
        return
    if not linter.program.outputs:
        return
    groups = linked(linter.rules, _outputs)
    groups = [g for g in groups if not feasible or any(map(_reads_input, g))]
    with linter.agenda.share(2 / 3):
        for place, group in enumerate(groups):
            with linter.asking(_QUESTION, share=1 if place == len(groups) - 1 else 0.5):
                if _find_in(linter, group):
                    linter.drop_notes(_QUESTION)
                    return
        with linter.asking(_QUESTION, share=1):
            _find_at_every_length(linter)


def _find_at_every_length(linter: Linter) -> None:
    """An x that rules out every length, however long."""
    program = lengths.lengths_alone(linter.program)
    if not any(map(_reads_input, program.rules)):
        return
    inner = linter.for_program(program)
    if len(inner.rules) < len(program.rules):
        return
    outputs = filter(lengths.is_free, linter.program.outputs)
    flags = "--length", str(max(lengths.size_type(output).low or 0 for output in outputs))
    try:
        if _find_in(inner, inner.rules):
            linter.drop_notes(_QUESTION)
    finally:  # The time may run out after a silenced gap.
        for gap in inner.findings:
            conflict = [rule for rule in linter.program.rules if rule.name in gap.rules]
            message = _message(conflict, " of any length")
            linter.report("gap", conflict, message, witness=gap.witness, flags=flags)


def _outputs(rule: Rule) -> list[Variable]:
    return [variable for variable in rule.condition.free if variable.role == "output"]


def _reads_input(rule: Rule) -> bool:
    return any(variable.role == "input" for variable in rule.condition.free)


def _find_in(linter: Linter, group: list[Rule]) -> bool:
    """Whether the rules have a gap that no comment silences."""
    ignores = linter.ignores
    may_silence = bool(ignores.on("gap", (rule.name for rule in linter.rules)))
    pending, seen = [group], {frozenset(group)}
    while pending:
        rules = pending.pop()
        if (found := _search(linter, group, rules)) is None:
            continue
        witness, length = found
        conflict = _confirm(linter, witness, rules, length, alone=may_silence)
        ruled_out = [rule.name for rule in conflict]
        if not ignores.has_gap(ruled_out):
            _report(linter, witness, conflict, length)
            if not ignores.take_gap(ruled_out):
                return True
        for dropped in conflict:  # Any other minimal conflict lacks one of this one's rules.
            rest = [rule for rule in rules if rule is not dropped]
            if rest and frozenset(rest) not in seen:
                seen.add(frozenset(rest))
                pending.append(rest)
    return False


def _search(linter: Linter, group: list[Rule], rules: list[Rule]) -> _Gap | None:
    """A gap of some of a group's rules, at a length that the whole group allows."""
    tried: list[Sequence[Value]] = []
    with contextlib.suppress(GaveUp, UnsupportedError), linter.agenda.share(0.5):
        if quick := linter.quick:
            if found := _search_sample_texts(linter, quick, group, rules, tried):
                return found
            # Fewer outputs only make more gaps, so what matters is that every x was covered.
            read = {v for rule in group for v in rule.condition.free}
            covered = not quick.limits(v for v in read if v.role == "input")
            if covered and not any(lengths.is_free(v) for v in read if v.role == "output"):
                return None
            if _has_no_gap(linter, rules, tried):
                return None
    if found := _search_short(linter, group, rules, tried):
        return found
    limits = linter.limits(rule.condition for rule in group)
    if not limits or _has_no_gap(linter, rules, tried):
        return None
    if linter.space.points:  # The rules that have a formula may leave a gap at any other point.
        with contextlib.suppress(GaveUp, UnsupportedError), linter.agenda.share(0.5):
            whole = Linter(
                linter.problem, linter.max_length, linter.agenda, linter.ignores, at_points=False
            )
            some, among_all = ([r for r in each if r in whole.holds] for each in (rules, group))
            if found := _search_short(whole, among_all, some, []):
                return found
    if any(has_any_length(v.type) for v in linter.program.inputs + linter.program.outputs):
        with contextlib.suppress(GaveUp, UnsupportedError), linter.agenda.share(0.5):
            length = unbounded.LONGER * linter.max_length
            longer = Linter(linter.problem, length, linter.agenda, linter.ignores)
            is_whole = longer.holds.keys() >= set(group)
            if is_whole and (found := _search_short(longer, group, rules, [])):
                return found
    raise GaveUp("; ".join(limits))


def _search_sample_texts(
    linter: Linter,
    quick: Linter,
    group: list[Rule],
    rules: list[Rule],
    tried: list[Sequence[Value]],
) -> _Gap | None:
    """A gap among the sample texts. If no sample y suits an x, one is sought among all texts."""
    program, space = linter.program, linter.space
    others: list[Sequence[Value]] = []
    for _ in range(_SAMPLE_TEXT_ROUNDS):
        if (found := _search_short(quick, group, rules, tried, others)) is None:
            return None
        x, length = found[0].x(program), found[1]
        holds = [space.condition_for(rule.condition, program, x).true for rule in rules]
        solver = space.solver(linter.agenda)
        pair = solver.solve(space.valid_y(program), *holds) if length is None else None
        if pair is None:
            _confirm(linter, found[0], rules, length, alone=True)
            return found
        others.append(space.read(pair).y(program))
    raise GaveUp(f"{_SAMPLE_TEXT_ROUNDS} outputs did not cover all inputs")


def _has_no_gap(linter: Linter, rules: list[Rule], tried: Sequence[Sequence[Value]]) -> bool:
    """Whether that is proved for every length. `tried` are the y that short inputs needed."""
    with contextlib.suppress(GaveUp, UnsupportedError), linter.agenda.share(0.5):
        abstraction = Abstraction(linter.agenda.check)
        conditions = [abstraction.condition(rule.condition) for rule in rules]
        if abstraction.hides_outputs:
            # One y alone, with few facts, is far easier for the solver.
            return any(
                _few_outputs_suffice(linter, rules, tried, most) for most in (1, _FEW_OUTPUTS)
            )
        for assumption in linter.program.assumptions:
            abstraction.assume(abstraction.condition(assumption.condition))
        program = unbounded.abstract_program(linter.program, abstraction, conditions)
        inner = linter.for_program(program)
        if len(inner.rules) < len(rules) or inner.limits(program.inputs + program.outputs):
            return False
        holds = conjoin(inner.holds.values())
        gaps = _GapSearch(inner, inner.rules, holds, TRUE, [inner.valid])
        return gaps.run(set(program.outputs)) is None
    return False


def _few_outputs_suffice(
    linter: Linter, rules: list[Rule], tried: Sequence[Sequence[Value]], most: int
) -> bool:
    """Whether each x has a feasible y among a few, whose sequences repeat one value."""
    program, abstraction = linter.program, Abstraction(linter.agenda.check, instances=most > 1)
    build, own = abstraction.build, {output for rule in rules for output in _outputs(rule)}
    sequences = [output for output in own if lengths.is_free(output)]
    others = (v for rule in rules for v in rule.condition.free if v not in sequences)
    # Unless the items or other values were only sampled, the short lengths are settled already.
    sampled = linter.limits(others) or any(item_of(output.type) == TEXT for output in own)
    size = abstraction.fresh(NumberType(True, 0 if sampled else linter.max_length + 1))
    for kind in map(lengths.size_type, sequences):
        for relation, end in ((Relation.GE, kind.low), (Relation.LE, kind.high)):
            abstraction.assume(build.compare(relation, size, build.constant(INT, end)))

    def choices(output: Variable, value: Value) -> Sequence[Value]:
        if output not in sequences:
            return [value if output in own else None]
        return _values(item_of(output.type))[:_FEW_OUTPUTS] or [*dict.fromkeys(value)]

    def constant(output: Variable, value: Value) -> Node | AbstractItems:
        if output in sequences:
            return abstraction.repeated(item_of(output.type), value, size)
        return build.constant(output.type, value)

    every = (itertools.product(*map(choices, program.outputs, y)) for y in tried)
    candidates = dict.fromkeys(y for some in every for y in itertools.islice(some, _FEW_OUTPUTS))
    assertions = []
    for y in itertools.islice(candidates, most):
        given = {o: constant(o, value) for o, value in zip(program.outputs, y, strict=True)}
        holds = build.and_([abstraction.condition(rule.condition, given) for rule in rules])
        parts = (part for rule in rules for part in lengths.length_parts(rule))
        assertions += [Assertion(abstraction.condition(part, given)) for part in parts]
        assertions.append(Assertion(holds, holds=False))
    for assumption in program.assumptions:
        abstraction.assume(abstraction.condition(assumption.condition))
    return unbounded.has_no_model(program, abstraction, assertions, linter.agenda)


def _search_short(
    linter: Linter,
    group: list[Rule],
    rules: list[Rule],
    tried: list[Sequence[Value]],
    others: Sequence[Sequence[Value]] = (),
) -> _Gap | None:
    """`others` are valid y that the linter's space may lack."""
    linter.agenda.check()
    outputs = {output for rule in rules for output in _outputs(rule)}
    sequences = [o for o in linter.program.outputs if o in outputs and lengths.is_free(o)]
    holds = conjoin(linter.holds[rule] for rule in rules)
    for length in range(linter.max_length + 1) if sequences else [None]:
        shape = allowed = TRUE
        if length is not None:
            shape = lengths.having(linter, sequences, length)
            allowed = lengths.allowed(linter, group)
            if not linter.satisfiable(shape, conjoin(linter.holds[rule] for rule in group)):
                continue
        gaps = _GapSearch(
            linter,
            rules,
            holds,
            shape,
            [linter.valid, linter.space.no_overflow, shape, allowed],
            tried,
        )
        for y in others if length is None else ():
            gaps.exclude(y)
        if witness := gaps.run(outputs):
            return witness, length
    return None


@dataclass
class _GapSearch:
    """The search for an x that has no y under some rules, at one length of the outputs."""

    linter: Linter
    rules: list[Rule]
    holds: Formula
    shape: Formula  # The lengths of the y that count.
    conditions: list[Formula]  # What is known of any gap.
    tried: list[Sequence[Value]] = field(default_factory=list)  # Each y that was excluded.
    found: Point | None = None  # A gap, while a simpler one is sought.

    def run(self, outputs: set[Variable]) -> Witness | None:
        agenda = self.linter.agenda
        values = [_values(o.type) if o in outputs else [None] for o in self.linter.program.outputs]
        if 0 < math.prod(map(len, values)) <= _FEW_OUTPUTS:
            all_known = conjoin([self.exclude(y) for y in itertools.product(*values)])
            gap = self._simplest_gap()
            if gap is not None and all_known is not TRUE:
                # Rules that clash show more than a division by zero, which has its own finding.
                with contextlib.suppress(GaveUp), agenda.share(0.25, _SHRINKING_SECONDS):
                    return self._simplest_gap(all_known) or gap
            return gap
        with contextlib.suppress(GaveUp), agenda.share(0.25):
            self._try_extreme()
            return self._guided(_FIRST_ROUNDS)
        most = _QUANTIFIER_SECONDS if self.found is None else _SHRINKING_SECONDS
        with contextlib.suppress(GaveUp), agenda.share(0.5, most):
            return self._quantified()
        try:
            with agenda.share(0.9):
                return self._guided(_LAST_ROUNDS if self.found is None else _FIRST_ROUNDS)
        except GaveUp:
            if self.found is None:
                raise
        space = self.linter.space
        return space.witness([space.pin(self.found, space.inputs)], agenda, outputs=False)

    def exclude(self, y: Sequence[Value]) -> Formula:
        """Rule out every x for which this y is feasible. Returns that no rule is unknown at it."""
        linter, at_y = self.linter, []
        self.tried.append(y)
        for rule in self.rules:
            linter.agenda.check()
            at_y.append(linter.space.condition_at(rule.condition, linter.program, y))
        self.conditions.append(negate(conjoin(condition.true for condition in at_y)))
        return conjoin(map(known, at_y))

    def _simplest_gap(self, *wanted: Formula) -> Witness | None:
        linter, conditions = self.linter, [*self.conditions, *wanted]
        if linter.solver.core(conditions) is not None:
            return None
        return linter.space.witness(conditions, linter.agenda, outputs=False)

    def _try_extreme(self) -> None:
        """A solver starts from empty sets and first labels, and gaps are often at the far end."""
        choices = (v for v in self.linter.space.inputs if isinstance(v, Choice))
        last = conjoin(among(choice, 1 << choice.size >> 1) for choice in choices)
        point = self.linter.solver.solve(*self.conditions, last)
        if point is not None and not self._has_output(point):
            self.found = point

    def _guided(self, rounds: int) -> Witness | None:
        for _ in range(rounds):
            if (point := self.linter.solver.solve(*self.conditions)) is None:
                return None
            if not self._has_output(point):
                self.found = point
                simplest = self._simplest_gap()
                if simplest is not None and not self._has_output(simplest.point):
                    return simplest
        raise GaveUp(f"{rounds} outputs did not cover all inputs, and Z3 gave no answer")

    def _has_output(self, point: Point) -> bool:
        """Whether this x has a feasible y, which is then excluded."""
        linter, space = self.linter, self.linter.space
        x = space.pin(point, space.inputs)
        pair = linter.solver.solve(space.valid_y(linter.program), x, self.shape, self.holds)
        if pair is not None:
            self.exclude(space.read(pair).y(linter.program))
        return pair is not None

    def _quantified(self) -> Witness | None:
        linter, space = self.linter, self.linter.space
        fails = negate(both(space.valid_y(linter.program), self.shape, self.holds))
        return space.witness(self.conditions, linter.agenda, outputs=False, for_every_y=fails)


def _values(kind: Type) -> Sequence[Value]:
    """Every value of one label, and none of anything else."""
    if isinstance(kind, Labels):
        return range(kind.size)
    return (False, True) if isinstance(kind, BoolType) else few_values(kind) or ()


def _confirm(
    linter: Linter, witness: Witness, group: list[Rule], length: int | None, *, alone: bool
) -> list[Rule]:
    """The gap's conflict, among all the rules or in its group `alone`."""
    program, x = linter.program, witness.x(linter.program)
    if linter.rule_file.broken_assumptions(x, {}):
        raise GaveUp(UNCONFIRMED)
    own = {output for rule in group for output in _outputs(rule)}
    if any(program.outputs[at] in own for at in linter.problem.fixed):
        with contextlib.suppress(GaveUp, UnsupportedError):
            return _conflict(linter, x, group, group, length)
        return _solvers_conflict(linter, x, group, own)
    try:
        return _conflict(linter, x, group if alone else program.rules, group, length)
    except UnsupportedError:
        return _conflict(linter, x, group, group, length)


def _solvers_conflict(
    linter: Linter, x: Sequence[Value], group: list[Rule], outputs: set[Variable]
) -> list[Rule]:
    """For outputs that `verify` does not search, such as text: the solver finds no y at this x."""
    space, program = linter.space, linter.program
    limits = linter.limits(outputs)
    if limits and not all(space.is_exact_for_one_x(rule.condition) for rule in group):
        raise GaveUp("; ".join(limits))
    holds = {rule: space.condition_for(rule.condition, program, x).true for rule in group}

    def may_hold(rules: Sequence[Rule]) -> bool:
        solver = space.solver(linter.agenda)  # Z3's strings are slowed by earlier questions.
        return solver.solve(space.valid_y(program), *map(holds.__getitem__, rules)) is not None

    if may_hold(group):
        raise GaveUp(UNCONFIRMED)
    return conflicts.minimal(group, may_hold)


def _report(linter: Linter, witness: Witness, conflict: list[Rule], length: int | None) -> None:
    flags: tuple[str, ...] = ()
    if any(map(lengths.is_free, linter.program.outputs)):
        flags = ("--length", str(1 if length is None else length))
    message = _message(conflict, "" if length is None else f" of length {length}")
    linter.report("gap", conflict, message, witness=witness.values, flags=flags, length=length)


def _message(conflict: list[Rule], of_length: str) -> str:
    verb = "cannot hold" + " together" * (len(conflict) > 1)
    return f"some inputs have no feasible output{of_length}: {names(conflict)} {verb}"


def _conflict(
    linter: Linter, x: Sequence[Value], rules: Sequence[Rule], group: list[Rule], length: int | None
) -> list[Rule]:
    """The conflict that `verify` gives x, from the search that `verify` uses."""
    program, own = linter.program, {output for rule in group for output in _outputs(rule)}
    fixed = {program.outputs[at] for at in linter.problem.fixed}
    outputs = tuple(
        o for o in program.outputs if o not in fixed and (o in own or not lengths.is_free(o))
    )
    searched = tuple(rule for rule in rules if set(_outputs(rule)) <= set(outputs))
    linter.agenda.check()
    part = RuleFile(replace(program, outputs=outputs, rules=searched))
    part.queries = linter.rule_file.queries
    problem = Problem(part, "auto", linter.agenda.left())
    outcome = search.repair(Instance(problem, x, sequence_lengths(outputs, length)), None)
    if outcome.reason != "infeasible":
        raise GaveUp(UNCONFIRMED)
    return [rule for rule in searched if rule.name in outcome.conflict]
