"""Each engine for finite outputs, with no other behind it, repairs as brute force does."""

import functools
from collections import Counter
from dataclasses import replace

import pytest

from reqlang.engines.bisection import BisectionEngine
from reqlang.engines.diagram import DiagramEngine
from reqlang.engines.enumeration import EnumerationEngine
from reqlang.engines.labels import LabelEngine
from reqlang.engines.maxsat import MaxSatEngine
from reqlang.engines.milp import MilpEngine
from reqlang.engines.smt import SmtEngine
from tests.support.engines import SCALE, attempt, searched, with_only
from tests.support.generator import questions as ask
from tests.support.generator.declarations import FINITE, ONE_LABEL
from tests.support.generator.files import generate, seeds
from tests.support.generator.repairs import Answer, Question, feasible, right_answer
from tests.support.tally import SOAK

# Each engine, with the names under which it runs. "sat" and "z3" are two solvers behind it.
FOR_ONE_LABEL = {LabelEngine: ["enumerate"], BisectionEngine: ["sat", "z3"]}
FOR_THE_REST = {EnumerationEngine: ["enumerate"], MaxSatEngine: ["sat", "sat", "sat", "z3"]}
FOR_ALL = {DiagramEngine: ["diagram"], MilpEngine: ["milp"], SmtEngine: ["z3"]}


def searches(file):
    """Questions whose answer breaks a rule. Few have no feasible y, since those are the easiest."""
    rng = file.rng()
    sequence = ask.sequence_of(file)
    lengths = [sequence and sequence.kind.length]
    if sequence and sequence.kind.length is None:
        lengths = [1, 2, 3, 3]
    for x in filter(file.accepts_input, file.xs[: 2 * SCALE] + file.more_xs(2 * SCALE)):
        row = Question(x, rng.choice(lengths))
        allowed, every = feasible(file, x, row.length)[0], file.all_ys(row.length)
        broken = [y for y in every if y not in allowed]
        for y in rng.sample(broken, min(len(broken), 3 if allowed else rng.random() < 0.3)):
            asked = replace(row, y=y)
            yield replace(asked, strategy="minimum") if rng.random() < 0.2 else asked
            if allowed and ask.takes_scores(file):
                yield from ask.with_scores(file, rng, [asked], ask.TIED, transitions=True)


@functools.cache
def searches_answered(shape, seed):
    file, answered = generate(seed, shape), Counter()
    rng = file.rng()
    cases = [(ask.arguments(file, rng, row), right_answer(file, row)) for row in searches(file)]
    for kind, names in (FOR_ALL | (FOR_ONE_LABEL if shape in ONE_LABEL else FOR_THE_REST)).items():
        verifier = with_only(kind, file.text, tables=file.tables, engine=rng.choice(names))
        for given, expected in cases:
            if (result := attempt(verifier, **given)) is None:
                continue
            # The linear engine may read `near` as `==`, and then says that it proved nothing.
            if result.optimal or kind is not MilpEngine or "near(" not in file.text:
                assert Answer.of(result) == expected, file.describe(kind=kind, **given)
                assert result.optimal, file.describe(kind=kind, **given)
                searched(kind, file.text, given)
                answered[kind] += 1
    return answered


@pytest.mark.parametrize("seed", seeds(3 if SOAK else 1))
@pytest.mark.parametrize("shape", FINITE)
def test_finite_outputs(shape, seed):
    """One label is quick to search, and its engines have fewer shapes, so it gets more files."""
    for each in range(3 * seed, 3 * seed + 3) if SOAK and shape in ONE_LABEL else [seed]:
        answered = searches_answered(shape, each)
        always = LabelEngine if shape in ONE_LABEL else EnumerationEngine
        assert answered[always] == max(answered.values(), default=0)


def test_each_engine_takes_many_of_the_cases():
    answered = sum((searches_answered(shape, seeds(1)[0]) for shape in FINITE), Counter())
    assert min(answered[kind] for kind in FOR_ONE_LABEL | FOR_THE_REST | FOR_ALL) >= 10
