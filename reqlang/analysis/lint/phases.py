"""Asks lint's questions in order: errors first, so that a timeout costs the least."""

from __future__ import annotations

import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from reqlang.analysis.lint import dead_labels, gaps, rules
from reqlang.analysis.lint.ignores import Ignores
from reqlang.analysis.lint.linter import Linter, finding_at
from reqlang.analysis.results import SEVERITIES, Finding
from reqlang.analysis.unbounded import covering_length
from reqlang.engines.problem import Problem
from reqlang.errors import UnsupportedError
from reqlang.language import text
from reqlang.language.program import Call, Constant, Program, Rule, walk
from reqlang.wording import given, named
from reqlang_grammar.tree import NOWHERE
from reqlang_solvers.solver import Agenda, GaveUp

_UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
_ORDER = {kind: place for place, kind in enumerate(SEVERITIES)}


def lint(
    problem: Problem,
    max_length: int,
    timeout: float | None,
    progress: Callable[[int, int], object] | None,
) -> list[Finding]:
    """Every finding, with those that a comment silences."""
    program, agenda = problem.rule_file().program, Agenda(timeout)
    ignores = Ignores(program)
    max_length = covering_length([program], max_length)
    try:
        linter = Linter(problem, max_length, agenda, ignores)
        _ask_all(linter, progress or (lambda done, total: None))
        findings = linter.findings + linter.open_questions()
        if program.warnings and linter.has_inputs:
            findings += _of_warnings(linter)
    except (GaveUp, UnsupportedError) as reason:
        findings = [finding_at(program, NOWHERE, "undecided", f"no rule was analysed: {reason}")]
    finally:
        problem.constraint.queries.add(solver=agenda.calls)
    if findings and findings[0].kind == "contradiction":
        return findings[:1]
    findings += _unspaced_words(program)
    for declared in program.declared:
        if not declared.read:
            message = f"no rule reads the {declared.word} {named(declared.name)}"
            findings.append(
                finding_at(program, declared.span, "unused", message, name=declared.name)
            )
    findings = [replace(each, silenced=ignores.silences(each)) for each in findings]
    faults = list(ignores.faults(findings))
    findings += (finding_at(program, span, "unused_ignore", why) for span, why in faults)
    return sorted(findings, key=lambda f: (_ORDER[f.kind], f.file, f.line, f.column))


def _of_warnings(of_rules: Linter) -> list[Finding]:
    """In a space of their own, so that they change no finding about the rules."""
    linter = of_rules.for_program(replace(of_rules.program, rules=of_rules.program.warnings))
    for warning in linter.rules:
        rules.find_constant_warning(linter, warning)
    return linter.findings + linter.open_questions()


def _unspaced_words(program: Program) -> Iterator[Finding]:
    for rule in program.row_rules:
        for node in walk([rule.condition]):
            match node:
                case Call(function=text.CONTAINS_WORD, arguments=(_, Constant(value=word))):
                    ends = (unicodedata.name(letter, "") for letter in word[:1] + word[-1:])
                    if any(name.startswith(_UNSPACED_SCRIPTS) for name in ends):
                        message = (
                            f"`contains_word` will not find {given(word)} inside a sentence, "
                            "since its script puts no spaces between words; use `contains`"
                        )
                        yield finding_at(program, rule.span, "unspaced_word", message, [rule])


def _ask_all(linter: Linter, progress: Callable[[int, int], object]) -> None:
    done, total = 0, 3 * len(linter.rules) + 3

    def advance() -> None:
        nonlocal done
        done += 1
        progress(done, total)

    def for_each_rule(ask: Callable[[Linter, Rule], None]) -> None:
        for rule in linter.rules:
            if not rule.built_in:
                ask(linter, rule)
            advance()

    progress(0, total)
    feasible = rules.find_contradiction(linter)
    if feasible is False and (linter.findings or not linter.has_inputs):
        return
    advance()
    gaps.find_gap(linter, feasible is True)
    advance()
    together = linter.agenda.together
    with linter.agenda.share(1 / 3):
        together(partial(for_each_rule, rules.find_vacuous))
    with linter.agenda.share(1 / 3):
        for_each_rule(rules.find_unknown)
    if feasible is not False:  # Otherwise everything follows, and every label is dead.
        with linter.agenda.share(1 / 2):
            together(partial(dead_labels.find_dead_labels, linter))
        together(partial(for_each_rule, rules.find_redundant))
    progress(total, total)
