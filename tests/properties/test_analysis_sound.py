"""Where the pairs cannot be listed, no sample contradicts an answer, and witnesses are real.

The solver gets little time and short sequences. Neither may turn a doubt into a claim.
"""

import itertools

import pytest

import reqlang
from tests.support.generator import findings as right
from tests.support.generator.conditions import connect
from tests.support.generator.declarations import SHAPES
from tests.support.generator.files import generate, seeds
from tests.support.generator.findings import accepts, truth_of, with_rules
from tests.support.tally import compared

LIMITS = {"max_length": 2, "timeout": 0.5}
UNLISTED = ("reals", "text")


def each_file(test):
    return pytest.mark.parametrize("shape", SHAPES)(pytest.mark.parametrize("seed", seeds(1))(test))


def load(file):
    return reqlang.loads(file.text, tables=file.tables)


def samples(file):
    """Valid pairs, each with the truth of every rule."""
    pairs = [x | y for x in file.xs + file.more_xs(12) for y in file.ys[:8]]
    verdicts = [file.judge(pair, {}) for pair in pairs]
    return [(pair, v.rules) for pair, v in zip(pairs, verdicts, strict=True) if v.valid]


def has_open_sequence(file):
    return any(o.kind.tag == "seq" and o.kind.length is None for o in file.outputs)


def some_ys(file, length):
    """Every y where they can be listed. With no length stated, a gap is one at every length."""
    if file.shape in UNLISTED:
        return file.ys
    lengths = range(4) if length is None and has_open_sequence(file) else [length]
    return list(itertools.chain.from_iterable(map(file.all_ys, lengths)))


def is_stuck(file, x, length=None):
    return file.accepts_input(x) and not any(accepts(file, x | y) for y in some_ys(file, length))


def check_finding(file, finding, valid):
    rows = [truths for _, truths in valid]
    match finding.kind:
        case "contradiction":
            assert not right.satisfiable(rows, set(finding.rules) & set(file.rules))
        case "gap":
            x = {declared.name: finding.witness.get(declared.name) for declared in file.inputs}
            assert is_stuck(file, x, finding.length)
            verdicts = [file.judge(x, y) for y in some_ys(file, finding.length)]
            assert not right.satisfiable([v.rules for v in verdicts if v.valid], finding.rules)
        case "vacuous" | "redundant":
            assert right.follows(rows, finding.rules[0], finding.rules[1:])
        case "dead_label":
            (output,) = (output for output in file.outputs if output.name == finding.name)
            feasible = (pair for pair, truths in valid if all(truths.values()))
            assert not any(finding.label in right.held(output, pair) for pair in feasible)
        case "unknown":
            verdict = file.judge(finding.witness, {})
            assert verdict.valid
            assert verdict.rules[finding.rules[0]] is None
        case kind:
            assert kind in ("unused", "undecided")


@each_file
def test_lint(shape, seed):
    file = generate(seed, shape)
    found, valid = load(file).lint(**LIMITS), samples(file)
    print(file.describe(), *found, sep="\n")
    for finding in found:
        check_finding(file, finding, valid)
    kinds = {finding.kind for finding in found}
    if kinds & {"undecided", "contradiction"}:
        return
    # With no doubt stated, whatever the samples show must have been found.
    unknown = {name for _, truths in valid for name in truths if truths[name] is None}
    assert unknown <= {finding.rules[0] for finding in found if finding.kind == "unknown"}
    if file.outputs and shape not in UNLISTED and not has_open_sequence(file):
        assert "gap" in kinds or not any(is_stuck(file, x) for x in file.xs)
    compared("lint, by samples", file.text)


@each_file
def test_prove(shape, seed):
    whole = generate(seed, shape)
    first, *others = whole.rules
    file = with_rules(whole, others)
    verifier = load(file)
    feasible = [pair for pair, truths in samples(file) if all(truths.values())]
    implied = connect(whole.rules[first], "or", whole.rules[others[0]])
    for claim in (whole.rules[first], implied):
        proof = verifier.prove(claim.text, **LIMITS)
        where = file.describe(claim=claim.text, proof=str(proof))
        if proof.holds:
            assert not proof.limits, where
            assert all(truth_of(file, claim, pair) for pair in feasible), where
        elif proof.holds is None:
            assert proof.counterexample is None, where
            assert all(limit in str(proof) for limit in proof.limits), where
        else:
            assert accepts(file, proof.counterexample), where
            assert truth_of(file, claim, proof.counterexample) is not True, where
        if proof.holds is not None:
            compared("prove, by samples", file.text)


@each_file
def test_diff(shape, seed):
    whole = generate(seed, shape)
    names = list(whole.rules)
    old, new = with_rules(whole, names[1:]), with_rules(whole, names[:-1])
    diff = load(old).diff(load(new), **LIMITS)
    where = f"{old.describe()}\nbecomes\n{new.text}\n{diff}"
    for pair, one, other in ((diff.only_old, old, new), (diff.only_new, new, old)):
        assert pair is None or (accepts(one, pair) and not accepts(other, pair)), where
    assert (diff.equivalent is False) == (diff.only_old is not None or diff.only_new is not None)
    if diff.equivalent:
        assert not diff.limits, where
        assert all(accepts(old, pair) == accepts(new, pair) for pair, _ in samples(whole)), where
    if diff.equivalent is not None:
        compared("diff, by samples", old.text)
