"""Questions about the rules: whether they can hold together, and what each one adds."""

from __future__ import annotations

from reqlang.analysis.lint.review import Refutation, Review, names
from reqlang.language.program import Rule
from reqlang.search.symbolic import known
from reqlang.wording import listed, named
from reqlang_solvers.formula import TRUE, negate
from reqlang_solvers.solver import GaveUp

_VACUOUS = "whether every valid pair satisfies {}"
_REDUNDANT = "whether {} follows from the other rules"
UNCONFIRMED = "the evaluator did not confirm the solver's example"


def find_contradiction(review: Review) -> bool | None:
    """Whether the space holds a feasible pair. `None` if that is undecided."""
    with review.asking("whether any input has a feasible output", share=0.5):
        review.agenda.check()
        if found := review.broken_assumptions():
            review.has_inputs = False
            cause = f"the assumptions ({names(found.rules)})" if found.rules else "an empty table"
            _contradict(review, found, f"no valid pair is left by {cause}")
        elif found := review.agenda.together(review.conflict):
            verb = "can never hold" + " together" * (len(found.rules) > 1)
            lacks = "has a feasible output" if review.program.outputs else "passes"
            _contradict(review, found, f"no input {lacks}: {names(found.rules)} {verb}")
        return found is None
    return None


def _contradict(review: Review, found: Refutation, message: str) -> None:
    if not found.limits:
        review.report("contradiction", found.rules, message)
    for rule in found.rules if found.limits else ():
        review.within_limits("whether no pair satisfies {}", rule, found.limits)


def find_vacuous(review: Review, rule: Rule) -> None:
    with review.asking(_VACUOUS, rule):
        review.agenda.check()
        if not review.possible(negate(review.holds[rule])):
            _is_vacuous(review, rule)


def _is_vacuous(review: Review, rule: Rule) -> None:
    review.vacuous.add(rule)
    if limits := review.limits([rule.condition]):
        review.within_limits(_VACUOUS, rule, limits)
    else:
        message = f"rule {named(rule.name)} is always true, so it forbids nothing"
        review.report("vacuous", [rule], message)


def find_redundant(review: Review, rule: Rule) -> None:
    if rule in review.vacuous:
        return
    with review.asking(_REDUNDANT, rule):
        review.agenda.check()
        found = review.refute(negate(review.holds[rule]), rule.condition, without=rule)
        if found is None:
            return
        if not found.rules:
            _is_vacuous(review, rule)
        elif found.limits:
            review.within_limits(_REDUNDANT, rule, found.limits)
        else:
            message = f"rule {named(rule.name)} follows from {names(found.rules)}"
            review.report("redundant", [rule, *found.rules], message)


def find_unknown(review: Review, rule: Rule) -> None:
    is_known = known(review.conditions[rule])
    if is_known is TRUE or rule in review.vacuous:
        return
    with review.asking("whether {} can be unknown", rule):
        review.agenda.check()
        if review.possible(negate(is_known)):
            _show_unknown(review, rule)


def _show_unknown(review: Review, rule: Rule) -> None:
    program, oracle = review.program, review.oracle
    is_unknown = negate(known(review.conditions[rule]))
    witness = review.space.witness([review.valid, is_unknown], review.agenda)
    if witness is None:
        raise GaveUp(UNCONFIRMED)
    x, y = witness.x(program), witness.y(program)
    verdict = oracle.ask(x, y)[program.rules.index(rule)]
    if verdict is not None or oracle.broken_assumptions(x, {}):
        raise GaveUp(UNCONFIRMED)
    values = zip(program.inputs, x, strict=True)
    missing = [named(v.name) for v, value in values if value is None and v in rule.condition.free]
    cause = "a divisor is zero, or a part of it has no value"
    if missing:
        cause = f"{listed(missing)} {'is' if len(missing) == 1 else 'are'} missing"
    review.report(
        "unknown",
        [rule],
        f"rule {named(rule.name)} can be unknown, and so fail, when {cause}",
        witness=witness.values,
    )
