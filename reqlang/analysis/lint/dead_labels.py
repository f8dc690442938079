"""Labels that no feasible output holds."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from itertools import compress

from reqlang.analysis.assertions import Assertion
from reqlang.analysis.lint.linter import Linter, names
from reqlang.core import search
from reqlang.engines.labels import LabelEngine
from reqlang.engines.problem import Instance
from reqlang.errors import UnsupportedError
from reqlang.language import functions
from reqlang.language.build import Builder
from reqlang.language.program import Node, Reduction, Relation, Variable
from reqlang.language.types import BOOL, BoolType, Labels, SeqType, SetType, Type, Value, item_of
from reqlang.wording import given, named
from reqlang_solvers.formula import Among, Formula
from reqlang_solvers.solver import GaveUp
from reqlang_solvers.terms import Point

_MAX_EXAMINED = 1000  # Labels of one output.
_MAX_REPORTED = 100
_FEW, _SAMPLED_INPUTS = 64, 30
_QUESTION = "whether no feasible output holds {}"


def find_dead_labels(linter: Linter) -> None:
    seen: list[Point] = []  # The latest feasible pair, which may hold many labels.
    for output in linter.program.outputs:
        kind = item_of(output.type)
        members: Sequence[Value]
        if isinstance(kind, BoolType | Labels):
            members = kind.members if isinstance(kind, Labels) else (False, True)
            _examine(linter, output, kind, members, seen)


def _examine(
    linter: Linter, output: Variable, kind: Type, members: Sequence[Value], seen: list[Point]
) -> None:
    before = len(linter.findings)
    codes = _unseen_labels(linter, output, len(members))
    for done, code in enumerate(codes):
        member = members[code]
        if done >= _MAX_EXAMINED or len(linter.findings) - before >= _MAX_REPORTED:
            rest = f"{len(codes) - done:,} more labels of {named(output.name)}"
            reason = f"lint stops after {_MAX_EXAMINED:,} labels, or {_MAX_REPORTED} dead ones"
            linter.leave_open("whether any of {} is dead", rest, reason)
            return
        subject = f"{given(member)} in {named(output.name)}"
        with linter.asking(_QUESTION, subject):
            linter.agenda.check()
            node = _holding(output, kind, member if kind == BOOL else code)
            held = linter.space.condition(node).true
            if any(_known_to_hold(held, model) for model in seen):
                continue
            if (
                model := linter.solver.solve(linter.valid, held, *linter.holds.values())
            ) is not None:
                seen[:] = [model]
            elif (found := linter.refute(Assertion(node))) and found.limits:
                linter.within_limits(_QUESTION, subject, found.limits)
            elif found:
                cause = f", because of {names(found.rules)}" if found.rules else ""
                message = f"no feasible output has {subject}{cause}"
                linter.report("dead_label", found.rules, message, name=output.name, label=member)


def _unseen_labels(linter: Linter, output: Variable, size: int) -> list[int]:
    """Of one long list of labels, those that the evaluator finds feasible for none of a few x."""
    program, problem, space = linter.program, linter.problem, linter.space
    unseen = [True] * size
    if size <= _FEW or not problem.engine_of(LabelEngine).accepts("list"):
        return list(range(size))
    with suppress(GaveUp, UnsupportedError), linter.agenda.share(0.5):
        for _ in range(_SAMPLED_INPUTS):
            new = space.condition(Builder([output]).lookup(BOOL, output, tuple(unseen)))
            point = linter.solver.solve(linter.valid, new.true, *linter.holds.values())
            if point is None:
                break
            x = space.read(point).x(program)
            if linter.rule_file.broken_assumptions(x, {}):
                break
            for (code,) in search.ascending(Instance(problem, x), size):
                unseen[code] = False
    return list(compress(range(size), unseen))


def _known_to_hold(formula: Formula, model: Point) -> bool:
    return isinstance(formula, Among) and bool(formula.mask >> int(model[formula.choice]) & 1)


def _holding(output: Variable, kind: Type, value: Value) -> Node:
    """The condition that the output is this label, or has it among its items."""
    build = Builder([output])
    label = build.constant(kind, value)
    match output.type:
        case SetType():
            return build.call(BOOL, functions.HAS, output, label)
        case SeqType():
            item = build.variable(kind, "item", "bound")
            test = build.compare(Relation.EQ, item, label)
            return build.fold(BOOL, Reduction.ANY, item, output, None, test, 1)
    return build.compare(Relation.EQ, output, label)
