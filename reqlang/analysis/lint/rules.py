"""Questions about the rules: whether they can hold together, and what each one adds."""

from __future__ import annotations

from reqlang.analysis.assertions import Assertion
from reqlang.analysis.lint.known import is_always_known
from reqlang.analysis.lint.linter import Linter, Refutation, names
from reqlang.analysis.space import UNCONFIRMED, Witness
from reqlang.language.program import Rule
from reqlang.lowering.symbolic import known
from reqlang.wording import listed, named
from reqlang_solvers.formula import TRUE, negate
from reqlang_solvers.solver import GaveUp

_VACUOUS = "whether every valid pair satisfies {}"
_REDUNDANT = "whether {} follows from the other rules"
_UNKNOWN = "whether {} can be unknown"


def find_contradiction(linter: Linter) -> bool | None:
    """Whether the space holds a feasible pair. `None` if that is undecided."""
    with linter.asking("whether any input has a feasible output", share=0.5):
        linter.agenda.check()
        if found := linter.broken_assumptions():
            linter.has_inputs = False
            cause = f"the assumptions ({names(found.rules)})" if found.rules else "an empty table"
            _report_contradiction(linter, found, f"no valid pair is left by {cause}")
        elif found := linter.agenda.together(linter.conflict):
            verb = "can never hold" + " together" * (len(found.rules) > 1)
            lacks = "has a feasible output" if linter.program.outputs else "passes"
            _report_contradiction(linter, found, f"no input {lacks}: {names(found.rules)} {verb}")
        return found is None
    return None


def _report_contradiction(linter: Linter, found: Refutation, message: str) -> None:
    if not found.limits:
        linter.report("contradiction", found.rules, message)
    for rule in found.rules if found.limits else ():
        linter.within_limits("whether no pair satisfies {}", rule, found.limits)


def find_vacuous(linter: Linter, rule: Rule) -> None:
    with linter.asking(_VACUOUS, rule):
        linter.agenda.check()
        if found := linter.refute_alone(Assertion(rule.condition, holds=False)):
            _report_vacuous(linter, rule, found.limits)


def _report_vacuous(linter: Linter, rule: Rule, limits: tuple[str, ...]) -> None:
    linter.vacuous.add(rule)
    if limits:
        linter.within_limits(_VACUOUS, rule, limits)
    else:
        message = f"rule {named(rule.name)} is always true, so it forbids nothing"
        linter.report("vacuous", [rule], message)


def find_constant_warning(linter: Linter, warning: Rule) -> None:
    """The linter's rules are the file's warnings."""
    question = "whether {} is always or never raised"
    with linter.asking(question, warning):
        linter.agenda.check()
        never = linter.refute_alone(Assertion(warning.condition, holds=False))
        if not (found := never or linter.refute_alone(Assertion(warning.condition))):
            return
        if found.limits:
            linter.within_limits(question, warning, found.limits)
            return
        how = "always true, so it is never" if never else "never true, so it is always"
        linter.report("vacuous", [warning], f"warning {named(warning.name)} is {how} raised")


def find_redundant(linter: Linter, rule: Rule) -> None:
    if rule in linter.vacuous:
        return
    with linter.asking(_REDUNDANT, rule):
        linter.agenda.check()
        found = linter.refute(Assertion(rule.condition, holds=False), without=rule)
        if found is None:
            return
        if not found.rules:
            _report_vacuous(linter, rule, found.limits)
        elif found.limits:
            linter.within_limits(_REDUNDANT, rule, found.limits)
        else:
            message = f"rule {named(rule.name)} follows from {names(found.rules)}"
            linter.report("redundant", [rule, *found.rules], message)


def find_unknown(linter: Linter, rule: Rule) -> None:
    is_known, limits = known(linter.conditions[rule]), linter.limits([rule.condition])
    if (is_known is TRUE and not limits) or rule in linter.vacuous:
        return
    if is_always_known(rule.condition):
        return
    neither = [Assertion(rule.condition, value, holds=False) for value in (False, True)]
    with linter.asking(_UNKNOWN, rule):
        linter.agenda.check()
        if (quick := linter.quick) and linter.holds_for_sample_texts(neither):
            unknown = negate(known(quick.conditions[rule]))
            _report_unknown(
                linter, rule, quick.space.witness([quick.valid, unknown], linter.agenda)
            )
        elif linter.satisfiable_alone(negate(is_known)):
            witness = linter.space.witness([linter.valid, negate(is_known)], linter.agenda)
            _report_unknown(linter, rule, witness)
        elif limits and not linter.is_impossible(neither):
            if witness := linter.longer_example(neither):
                _report_unknown(linter, rule, witness)
            else:
                linter.leave_open(_UNKNOWN, rule, "; ".join(limits))


def _report_unknown(linter: Linter, rule: Rule, witness: Witness | None) -> None:
    program, rule_file = linter.program, linter.rule_file
    if witness is None:
        raise GaveUp(UNCONFIRMED)
    x, y = witness.x(program), witness.y(program)
    verdict = rule_file.ask(x, y)[program.rules.index(rule)]
    if verdict is not None or rule_file.broken_assumptions(x, {}):
        raise GaveUp(UNCONFIRMED)
    values = zip(program.inputs, x, strict=True)
    missing = [named(v.name) for v, value in values if value is None and v in rule.condition.free]
    cause = "a divisor is zero, or a part of it has no value"
    if any(v.name in linter.space.points for v in rule.condition.free):
        cause = "a distance overflows, or a part of it has no value"
    if missing:
        cause = f"{listed(missing)} {'is' if len(missing) == 1 else 'are'} missing"
    linter.report(
        "unknown",
        [rule],
        f"rule {named(rule.name)} can be unknown, and so fail, when {cause}",
        witness=witness.values,
    )
