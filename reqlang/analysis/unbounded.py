"""What a search of short sequences leaves open: a proof for every length, or a longer example."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from reqlang.analysis.abstraction import Abstraction
from reqlang.analysis.assertions import Assertion, all_pass
from reqlang.analysis.regular import ProductAutomaton, sequences_in
from reqlang.analysis.space import Space, Witness
from reqlang.errors import UnsupportedError
from reqlang.evaluate.row import compile_node
from reqlang.language.program import Node, Program, Rule
from reqlang.language.types import SeqType, has_any_length
from reqlang.lowering.windows import NotLocal
from reqlang_grammar.tree import NOWHERE
from reqlang_solvers.solver import Budget

_LONGEST_WHOLE = 32  # A bounded sequence is covered whole up to this length.
LONGER = 3  # Times `max_length`, for an example whose length no automaton gives.
_MOST_TERMS = 50_000


def covering_length(programs: Sequence[Program], max_length: int) -> int:
    """`max_length`, or the greatest length of any sequence if that is small."""
    variables = [v for program in programs for v in program.inputs + program.outputs]
    kinds = (v.type for v in variables if has_any_length(v.type))
    longest = max((kind.bounds[1] for kind in kinds if isinstance(kind, SeqType)), default=0)
    is_cheap = longest <= _LONGEST_WHOLE and not any(v.owner for v in variables)
    return max(max_length, int(longest)) if is_cheap else max_length


def is_impossible(program: Program, assertions: Sequence[Assertion], budget: Budget) -> bool:
    """Whether it is proved that no valid pair, of any length, makes all the assertions hold."""
    assertions = [*assertions, *all_pass(program.assumptions)]
    if None in _shortest(program, assertions, budget):
        return True
    if sum(assertion.node.size for assertion in assertions) > _MOST_TERMS:
        return False
    abstraction = Abstraction(budget.check)
    try:
        abstract = [each._replace(node=abstraction.condition(each.node)) for each in assertions]
        return has_no_model(program, abstraction, abstract, budget)
    except UnsupportedError:
        return False


def has_no_model(
    program: Program, abstraction: Abstraction, assertions: Sequence[Assertion], budget: Budget
) -> bool:
    """The assertions are the abstraction's own. One with no exact formula is left out."""
    abstract = abstract_program(program, abstraction, [assertion.node for assertion in assertions])
    space = Space([abstract], check=budget.check)
    formulas = [space.fits(abstract.inputs + abstract.outputs)]
    for assertion in (*assertions, *all_pass(abstract.assumptions)):
        with suppress(UnsupportedError):
            if space.is_exact(assertion.node):
                formulas.append(space.formula(assertion))
    return space.solver(budget).solve(*formulas) is None


def abstract_program(program: Program, abstraction: Abstraction, rules: Sequence[Node]) -> Program:
    """A program with these conditions for rules, and the abstraction's facts for assumptions."""
    facts = tuple(Rule("", None, fact, NOWHERE, kind="assumption") for fact in abstraction.facts())
    return replace(
        program.without_dataset_rules(),
        inputs=tuple(abstraction.inputs),
        outputs=tuple(abstraction.outputs),
        assumptions=facts,
        rules=tuple(Rule("", None, condition, NOWHERE) for condition in rules),
        costs=(),
        warnings=(),
    )


def longer_example(
    program: Program,
    assertions: Sequence[Assertion],
    max_length: int,
    budget: Budget,
    short_too: bool = False,
) -> Witness | None:
    """A valid pair for which the assertions hold, as the evaluator confirms. `None` is no proof.

    `short_too` is for a caller that has not tried all the short pairs.
    """
    assertions = [*assertions, *all_pass(program.assumptions)]
    lengths = {max_length} if short_too else set()
    if any(has_any_length(v.type) for assertion in assertions for v in assertion.node.free):
        least = max((n for n in _shortest(program, assertions, budget) if n is not None), default=0)
        lengths |= {n for n in (least, max(least, LONGER * max_length)) if n > max_length}
    for length in sorted(lengths):
        with suppress(UnsupportedError):
            claims = [assertion.node for assertion in assertions]
            space = Space([program], max_length=length, claims=claims, check=budget.check)
            formulas = []
            for assertion in assertions:
                with suppress(UnsupportedError):  # The evaluator still judges it.
                    formulas.append(space.formula(assertion))
            declared = space.fits(program.inputs + program.outputs)
            witness = space.witness([declared, *formulas], budget)
            if witness and all(_holds(program, assertion, witness) for assertion in assertions):
                return witness
    return None


def _holds(program: Program, assertion: Assertion, witness: Witness) -> bool:
    evaluate = compile_node(assertion.node, program.inputs + program.outputs)
    truth = evaluate([*witness.x(program), *witness.y(program)])
    return bool(truth == assertion.value) == assertion.holds


def _shortest(
    program: Program, assertions: Sequence[Assertion], budget: Budget
) -> list[int | None]:
    """For each sequence, a length below which the assertions cannot hold. `None` is all."""
    lengths = []
    for sequence in sequences_in(assertions):
        with suppress(NotLocal):
            lengths.append(ProductAutomaton(program, sequence, assertions, budget.check).shortest())
    return lengths
