"""Asks lint's questions in order: errors first, so that a timeout costs the least."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from reqlang.analysis.finding import SEVERITIES, Finding
from reqlang.analysis.lint import gaps, labels, rules
from reqlang.analysis.lint.review import Review
from reqlang.core.oracle import Oracle
from reqlang.errors import UnsupportedError
from reqlang.language.program import Program, Rule
from reqlang.wording import named
from reqlang_grammar import Span
from reqlang_solvers.agenda import Agenda
from reqlang_solvers.solver import GaveUp

_ORDER = {kind: place for place, kind in enumerate(SEVERITIES)}


def lint(
    oracle: Oracle,
    max_length: int,
    timeout: float | None,
    progress: Callable[[int, int], object] | None,
) -> list[Finding]:
    program, agenda = oracle.program, Agenda(timeout)
    try:
        review = Review(oracle, max_length, agenda)
        _ask_all(review, progress or (lambda done, total: None))
        findings = review.findings + review.open_questions()
    except (GaveUp, UnsupportedError) as reason:
        findings = [_at(program, Span(0, 0), "undecided", f"no rule was analysed: {reason}")]
    finally:
        oracle.queries.add(solver=agenda.calls)
    if findings and findings[0].kind == "contradiction":
        return findings[:1]
    findings += [
        _at(program, d.span, "unused", f"no rule reads the {d.word} {named(d.name)}", d.name)
        for d in program.declared
        if not d.read
    ]
    return sorted(findings, key=lambda f: (_ORDER[f.kind], f.line, f.column))


def _ask_all(review: Review, progress: Callable[[int, int], object]) -> None:
    done, total = 0, 3 * len(review.rules) + 3

    def advance() -> None:
        nonlocal done
        done += 1
        progress(done, total)

    def for_each_rule(ask: Callable[[Review, Rule], None]) -> None:
        for rule in review.rules:
            ask(review, rule)
            advance()

    progress(0, total)
    feasible = rules.find_contradiction(review)
    if feasible is False and (review.findings or not review.has_inputs):
        return
    advance()
    gaps.find_gap(review, feasible is True)
    if limits := review.limits(rule.condition for rule in review.rules):
        review.leave_open("whether the findings are complete", "", "; ".join(limits))
    advance()
    together = review.agenda.together
    with review.agenda.share(1 / 3):
        together(partial(for_each_rule, rules.find_vacuous))
    with review.agenda.share(1 / 3):
        for_each_rule(rules.find_unknown)
    if feasible is not False:  # Otherwise everything follows, and every label is dead.
        with review.agenda.share(1 / 2):
            together(partial(labels.find_dead_labels, review))
        together(partial(for_each_rule, rules.find_redundant))
    progress(total, total)


def _at(program: Program, span: Span, kind: str, message: str, name: str | None = None) -> Finding:
    source = program.source
    return Finding(kind, (), message, source.name, *source.position(span.start), name=name)
