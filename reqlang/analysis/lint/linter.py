"""What lint's questions share: the rules as formulas, one solver, and the answers so far."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from reqlang.analysis import unbounded
from reqlang.analysis.assertions import Assertion, all_pass, passes
from reqlang.analysis.key_values import key_values
from reqlang.analysis.lint.ignores import Ignores
from reqlang.analysis.results import Finding
from reqlang.analysis.space import Space, Witness
from reqlang.engines import conflicts
from reqlang.engines.problem import Problem
from reqlang.errors import UnsupportedError
from reqlang.evaluate.rule_file import RuleFile
from reqlang.language.program import Node, Program, Rule, Variable
from reqlang.lowering.symbolic import Condition
from reqlang.wording import listed, named
from reqlang_grammar import Span
from reqlang_grammar.tree import NOWHERE
from reqlang_solvers.formula import Formula, both
from reqlang_solvers.lazy import cached_property
from reqlang_solvers.partition import linked
from reqlang_solvers.solver import Agenda, GaveUp

_QUESTIONS_PER_SOLVER = 40


@dataclass(frozen=True)
class Refutation:
    """A minimal set of rules that exclude something. It is a proof only if it has no limits."""

    rules: list[Rule]
    limits: tuple[str, ...]


class Linter:
    """`rules` are those that have a formula. Leaving the others out keeps each refutation true."""

    def __init__(
        self,
        problem: Problem,
        max_length: int,
        agenda: Agenda,
        ignores: Ignores,
        *,
        at_points: bool = True,
        few_texts: bool = False,
    ) -> None:
        self.problem, self.rule_file = problem, problem.rule_file()
        self.program = self.rule_file.program
        self.max_length, self.agenda, self.ignores = max_length, agenda, ignores
        self.findings: list[Finding] = []
        self.vacuous: set[Rule] = set()
        self.has_inputs = True  # Until the space proves to hold no valid x.
        self._undecided: dict[tuple[str, str, bool], list[Rule | str]] = defaultdict(list)
        self._places = {declared.name: declared.span for declared in self.program.declared}

        self.space = Space(
            [self.program],
            max_length=max_length,
            check=agenda.check,
            at_points=at_points,
            few_texts=few_texts,
        )
        self.conditions: dict[Rule, Condition] = {}
        self.assumptions = self._lower(self.program.assumptions, "how {} limits the inputs")
        self.rules = self._lower(self.program.rules, "anything that depends on {}")
        self._declared = self.space.fits(self.program.inputs + self.program.outputs)
        self._assumed = {rule: self.space.formula(passes(rule)) for rule in self.assumptions}
        self.valid = both(self._declared, *self._assumed.values())
        self.solver = self.space.solver(agenda)
        self._asked_alone = 0
        self.holds = {rule: self.conditions[rule].true for rule in self.rules}
        self._limits = self._limits_by_variable()
        self._exact = [rule for rule in self.rules if not self.limits([rule.condition])]

    def for_program(self, program: Program) -> Linter:
        """A linter with a space of its own, which shares this one's time and comments."""
        return Linter(Problem(RuleFile(program)), self.max_length, self.agenda, self.ignores)

    @cached_property
    def quick(self) -> Linter | None:
        """A quicker linter, with a few sample texts in place of Z3's strings, if there are any."""
        with suppress(GaveUp, UnsupportedError), self.agenda.share(0.5):
            if self.space.strings:
                quick = Linter(
                    self.problem, self.max_length, self.agenda, self.ignores, few_texts=True
                )
                if quick.conditions.keys() >= self.conditions.keys() and quick.satisfiable():
                    return quick
        return None

    def holds_for_sample_texts(self, assertions: Sequence[Assertion]) -> bool:
        """Whether a valid pair with sample texts makes them all hold. `False` is no proof."""
        with suppress(GaveUp, UnsupportedError), self.agenda.share(0.5):
            if quick := self.quick:
                formulas = (quick.space.formula(each) for each in assertions)
                return quick.satisfiable(*formulas)
        return False

    def _lower(self, rules: Sequence[Rule], question: str) -> list[Rule]:
        for rule in rules:
            with self.asking(question, rule, share=1):
                self.agenda.check()
                self.conditions[rule] = self.space.condition(rule.condition)
        return [rule for rule in rules if rule in self.conditions]

    def _limits_by_variable(self) -> dict[Variable, tuple[str, ...]]:
        """An assumption passes the limits of one of its inputs on to the others."""
        variables = self.program.inputs + self.program.outputs
        limits = {variable: tuple(self.space.limits_of(variable)) for variable in variables}
        for group in linked(self.assumptions, lambda assumption: assumption.condition.free):
            nodes = [assumption.condition for assumption in group]
            shared = tuple({text for node in nodes for text in self.space.limits_of(node)})
            limits |= {variable: shared for node in nodes for variable in node.free}
        return limits

    def limits(self, nodes: Iterable[Node]) -> tuple[str, ...]:
        """Why finding no pair for these nodes would not be a proof."""
        return tuple(sorted({text for n in nodes for v in n.free for text in self._limits[v]}))

    def satisfiable(self, *formulas: Formula) -> bool:
        return self.solver.core([self.valid, *formulas]) is None

    def satisfiable_alone(self, formula: Formula) -> bool:
        """Like `satisfiable`, in a solver that is not slowed by holding every rule."""
        if self._asked_alone % _QUESTIONS_PER_SOLVER == 0:
            self._solver_without_rules = self.space.solver(self.agenda)
        self._asked_alone += 1
        return self._solver_without_rules.core([self.valid, formula]) is None

    def refute(self, goal: Assertion, without: Rule | None = None) -> Refutation | None:
        """The rules that exclude the goal. `None` if they do not."""
        formula, about = self.space.formula(goal), goal.node
        rules = [rule for rule in self.rules if rule is not without]
        if self.holds_for_sample_texts([goal, *all_pass(rules)]):
            return None
        found = self._refute(formula, about, rules)
        if found and found.limits and not self.limits([about]):
            exact = [rule for rule in self._exact if rule is not without]
            found = self._refute(formula, about, exact) or found
        return found and self.at_any_length([goal], found, rules)

    def refute_alone(self, goal: Assertion) -> Refutation | None:
        """Like `refute`, with no rule to help."""
        if self.holds_for_sample_texts([goal]) or self.satisfiable_alone(self.space.formula(goal)):
            return None
        return self.at_any_length([goal], Refutation([], self.limits([goal.node])), [])

    def at_any_length(
        self, goals: Sequence[Assertion], found: Refutation, rules: Sequence[Rule]
    ) -> Refutation | None:
        """Lift the limits of a refutation, or overturn it with a longer pair that passes."""

        def may_hold(some: Sequence[Rule]) -> bool:
            return not self.is_impossible([*goals, *all_pass(some)])

        if not found.limits or not may_hold(found.rules):
            return Refutation(found.rules, ())
        if self.longer_example([*goals, *all_pass(rules)]):
            return None
        if len(rules) > len(found.rules) and not may_hold(rules):
            return Refutation(conflicts.minimal(rules, may_hold), ())
        return found

    def is_impossible(self, assertions: Sequence[Assertion]) -> bool:
        with suppress(GaveUp), self.agenda.share(0.5):
            return unbounded.is_impossible(self.program, assertions, self.agenda)
        return False

    def longer_example(self, assertions: Sequence[Assertion]) -> Witness | None:
        with suppress(GaveUp), self.agenda.share(0.5):
            return unbounded.longer_example(
                self.program, assertions, self.max_length, self.agenda, bool(self.space.points)
            )
        return None

    def _refute(self, goal: Formula, about: Node, rules: list[Rule]) -> Refutation | None:
        formulas = [*map(self.holds.__getitem__, rules)]
        core = self.solver.core([self.valid, goal, *formulas])
        if core is None:
            return None
        places = sorted({formulas.index(formula) for formula in core if formula in formulas})
        needed = self.minimal([rules[place] for place in places], goal)
        return Refutation(needed, self.limits([about, *(rule.condition for rule in needed)]))

    def conflict(self) -> Refutation | None:
        """The rules that no valid pair satisfies together, later ones being dropped first."""
        if self.holds_for_sample_texts(all_pass(self.rules)) or self.satisfiable(
            *self.holds.values()
        ):
            return None
        proved = not self.satisfiable(*(self.holds[rule] for rule in self._exact))
        needed = self.minimal(self._exact if proved else self.rules)
        found = Refutation(needed, self.limits(rule.condition for rule in needed))
        return self.at_any_length([], found, self.rules)

    def broken_assumptions(self) -> Refutation | None:
        """The assumptions that leave no valid x, if there is none."""
        if self.quick or self.satisfiable():
            return None
        declared, assumed = self._declared, self._assumed
        needed = conflicts.minimal(
            self.assumptions,
            lambda some: self.solver.core([declared, *(assumed[rule] for rule in some)]) is None,
        )
        return Refutation(needed, self.limits(rule.condition for rule in needed))

    def minimal(self, rules: Sequence[Rule], *given: Formula) -> list[Rule]:
        def satisfiable(some: Sequence[Rule]) -> bool | None:
            try:
                return self.satisfiable(*given, *map(self.holds.__getitem__, some))
            except GaveUp:
                return None

        return conflicts.minimal(rules, satisfiable)

    def report(self, kind: str, rules: Sequence[Rule], message: str, **details: Any) -> None:
        """Add a finding, at the declaration of `name` if given, or else at the first rule."""
        span = self._places.get(details.get("name", ""), rules[0].span if rules else NOWHERE)
        if (witness := details.get("witness")) is not None:
            given = self.program.inputs + (() if kind == "gap" else self.program.outputs)
            details["key_values"] = key_values((r.condition for r in rules), given, witness)
        self.findings.append(finding_at(self.program, span, kind, message, rules, **details))

    @contextmanager
    def asking(
        self, question: str, subject: Rule | str = "", share: float = 0.25
    ) -> Iterator[None]:
        """Give a question a share of the time left, and leave it open if there is no answer."""
        with self.agenda.share(share):
            try:
                yield
            except (GaveUp, UnsupportedError) as reason:
                late = isinstance(reason, GaveUp) and self.agenda.spent
                self.leave_open(question, subject, "the time ran out" if late else str(reason))

    def leave_open(self, question: str, subject: Rule | str, reason: str) -> None:
        """Subjects with the same question and reason share a note, at the question's `{}`."""
        ignored = isinstance(subject, Rule) and bool(self.ignores.on("undecided", [subject.name]))
        self._undecided[question, reason, ignored].append(subject)

    def drop_notes(self, question: str) -> None:
        """For a question that was left open, and has since been answered in another way."""
        for key in [key for key in self._undecided if key[0] == question]:
            del self._undecided[key]

    def within_limits(self, question: str, subject: Rule | str, limits: Sequence[str]) -> None:
        """Leave open a question whose answer is yes for all the pairs that were covered."""
        self.leave_open(
            question, subject, f"it is so as far as was checked, but {'; '.join(limits)}"
        )

    def open_questions(self) -> list[Finding]:
        notes = []
        for (question, reason, _), subjects in self._undecided.items():
            rules = [subject for subject in subjects if isinstance(subject, Rule)]
            shown = listed(named(s.name) if isinstance(s, Rule) else s for s in subjects)
            if shown.endswith("…"):
                shown += f" ({len(subjects):,} in all)"
            message = f"could not settle {question.format(shown)}: {reason}"
            span = rules[0].span if rules else NOWHERE
            notes.append(finding_at(self.program, span, "undecided", message, rules))
        return notes


def finding_at(
    program: Program,
    span: Span,
    kind: str,
    message: str,
    rules: Sequence[Rule] = (),
    **details: Any,
) -> Finding:
    place, names = program.sources.place(span), tuple(rule.name for rule in rules)
    if place.file != program.source.name:
        details["included_by"] = program.source.name
    return Finding(kind, names, message, place.file, place.line, place.column, **details)


def names(rules: Iterable[Rule]) -> str:
    return listed(named(rule.name) for rule in rules)
