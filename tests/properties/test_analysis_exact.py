"""Where every pair can be listed, `lint`, `prove` and `diff` give the answers of brute force."""

from collections import Counter

import pytest

import reqlang
from tests.support.generator import findings as right
from tests.support.generator.files import seeds
from tests.support.generator.findings import accepts, truth_of
from tests.support.generator.small import EDITS, SHAPES, claims, edited, small
from tests.support.tally import compared

LINTED, PROVED, EDITED = 6, 2, 1
SEVERITIES = {"contradiction": "error", "gap": "error", "unused": "note"}


def load(file):
    return reqlang.loads(file.text, tables=file.tables, timeout=None)


def check_contradiction(file, found):
    assert [finding.kind for finding in found] == ["contradiction"]
    if file.valid_xs:
        assert right.is_minimal_conflict(right.truths(file), found[0].rules)


def check_gaps(file, gaps):
    assert bool(gaps) == (bool(file.outputs) and right.has_gap(file))
    for gap in gaps:
        x = {declared.name: gap.witness.get(declared.name) for declared in file.inputs}
        assert file.accepts_input(x)
        assert file.feasible(x) == []
        assert tuple(gap.rules) == file.conflict(x)


def check_vacuous(file, found):
    assert sorted(tuple(finding.rules) for finding in found) == [(n,) for n in right.vacuous(file)]


def check_redundant(file, found):
    assert sorted(finding.rules[0] for finding in found) == right.redundant(file)
    for name, *premises in (finding.rules for finding in found):
        assert name not in premises
        assert right.follows(right.truths(file), name, premises)


def check_dead_labels(file, found):
    assert Counter((each.name, each.label) for each in found) == Counter(right.dead_labels(file))


def check_unknown(file, found):
    assert sorted(name for finding in found for name in finding.rules) == right.unknowable(file)
    for finding in found:
        verdict = file.judge(finding.witness, {})
        assert verdict.valid
        assert verdict.rules[finding.rules[0]] is None


def check_unused(file, found):
    texts = [term.text for term in (file.rules | file.assumptions).values()]
    assert sorted(finding.name for finding in found) == sorted(right.unread(file, texts))


CHECKS = {
    "gap": check_gaps,
    "vacuous": check_vacuous,
    "redundant": check_redundant,
    "dead_label": check_dead_labels,
    "unknown": check_unknown,
    "unused": check_unused,
}


@pytest.mark.parametrize("seed", seeds(LINTED))
@pytest.mark.parametrize("shape", SHAPES)
def test_lint(shape, seed):
    file = small(seed, shape)
    found = load(file).lint()
    print(file.describe(), *found, sep="\n")
    assert [f.severity for f in found] == [SEVERITIES.get(f.kind, "warning") for f in found]
    if file.accepted:
        assert {finding.kind for finding in found} <= set(CHECKS)
        for kind, check in CHECKS.items():
            check(file, [finding for finding in found if finding.kind == kind])
    else:
        check_contradiction(file, found)
    compared("lint, by brute force", file.text)


def counterexamples(file, claim):
    return [pair for pair in file.accepted if truth_of(file, claim, pair) is not True]


@pytest.mark.parametrize("seed", seeds(PROVED))
@pytest.mark.parametrize("shape", SHAPES)
def test_prove(shape, seed):
    file = small(seed, shape)
    verifier = load(file)
    for claim in claims(file):
        proof = verifier.prove(claim.text)
        where = file.describe(claim=claim.text, proof=str(proof))
        assert proof.holds is (not counterexamples(file, claim)), where
        if proof.holds:
            assert (proof.counterexample, tuple(proof.limits)) == (None, ()), where
        else:
            assert accepts(file, proof.counterexample), where
            assert truth_of(file, claim, proof.counterexample) is not True, where
        compared("prove, by brute force", file.text)


def loses_a_pair(one, other):
    return not all(accepts(other, pair) for pair in one.accepted)


@pytest.mark.parametrize("seed", seeds(EDITED))
@pytest.mark.parametrize("shape", SHAPES)
def test_diff(shape, seed):
    for old, new in filter(None, (edited(seed, shape, edit) for edit in EDITS)):
        diff = load(old).diff(load(new))
        where = f"{old.describe()}\nbecomes\n{new.text}\n{diff}"
        for pair, one, other in ((diff.only_old, old, new), (diff.only_new, new, old)):
            assert (pair is not None) == loses_a_pair(one, other), where
            assert pair is None or (accepts(one, pair) and not accepts(other, pair)), where
        assert (diff.stricter, diff.looser) == (loses_a_pair(old, new), loses_a_pair(new, old))
        assert diff.equivalent is (diff.only_old is None and diff.only_new is None), where
        check_each_rule(old, new, diff, where)
        compared("diff, by brute force", old.text)


def allows(file, name, pair):
    """One rule or assumption alone. A file that lacks it allows everything."""
    term = (file.rules | file.assumptions).get(name)
    truth = term is None or truth_of(file, term, pair)
    return truth is True or (truth is None and name in file.assumptions)


def check_each_rule(old, new, diff, where):
    bare = [file.changed(rules={}, assumptions={}) for file in (old, new)]
    pairs = [pair for pair in bare[0].accepted if accepts(bare[1], pair)]
    before, after = (file.rules | file.assumptions for file in (old, new))
    changes = {change.name: change for change in diff.rule_changes}
    assert changes.keys() <= (before | after).keys()
    for name in before | after:
        verdicts = {(allows(old, name, pair), allows(new, name, pair)) for pair in pairs}
        lost, gained = (True, False) in verdicts, (False, True) in verdicts
        word = [None, "stricter", "looser", "both"][lost + 2 * gained]
        word = "added" if name not in before else "removed" if name not in after else word
        assert diff.rules.get(name) == word, where
        if word is None:
            continue
        sides = (changes[name].only_old, lost, old, new), (changes[name].only_new, gained, new, old)
        for witness, exists, one, other in sides:
            assert (witness is not None) == exists, where
            if exists:
                assert all(accepts(file, witness.values) for file in bare), where
                assert allows(one, name, witness.values), where
                assert not allows(other, name, witness.values), where


def files(count):
    return [small(seed, shape) for shape in SHAPES for seed in range(count)]


def test_each_finding_is_often_present_and_often_absent():
    consistent = [file for file in files(LINTED) if file.accepted]
    assert len(files(LINTED)) - len(consistent) >= 3

    def unused(file):
        names = right.unread(file, [term.text for term in file.rules.values()])
        return names & {declared.name for declared in file.inputs + file.outputs}

    kinds = right.has_gap, right.vacuous, right.redundant, right.dead_labels, right.unknowable
    for kind in (*kinds, unused):
        present = sum(bool(kind(file)) for file in consistent if file.outputs)
        assert 5 <= present <= len(consistent) - 15, kind.__name__


def test_claims_are_true_false_and_sometimes_only_unknown():
    outcomes = Counter(
        frozenset(truth_of(file, claim, pair) for pair in counterexamples(file, claim))
        for file in files(PROVED)
        for claim in claims(file)
    )
    assert min(outcomes[frozenset()], outcomes[frozenset([False])]) >= 10
    assert outcomes[frozenset([None])]


def test_edits_are_stricter_looser_both_and_neither():
    relations = Counter()
    for edit in EDITS:
        edits = [edited(seed, shape, edit) for shape in SHAPES for seed in range(EDITED)]
        found = [(loses_a_pair(a, b), loses_a_pair(b, a)) for a, b in filter(None, edits)]
        assert any(map(any, found)), edit
        relations.update(found)
    assert len(relations) == 4
    assert min(relations.values()) >= 5
