"""Measurements against brute force and HiGHS, and the bounds of real taggers."""

import itertools

import highspy
import numpy as np
import pytest

import reqlang
from reqlang import theory
from reqlang.learn import SequenceTagger, TaggerBounds, measure

HEAD = "output y: seq of {a, b, c} rule r: "
NEIGHBOURS = HEAD + "forall i in indices(y): y[i] == c implies y[i - 1] == b"
COUNT = HEAD + "count(t == a for t in y) == 1"


def feasible(rules, length):
    every = itertools.product(range(3), repeat=length)
    return [z for z in every if rules.check({}, ["abc"[k] for k in z])]


def fitted(text, **parameters):
    """Made-up, separable sentences: each word names its tag."""
    rules, chance = reqlang.loads(text), np.random.default_rng(0)
    paths = {size: feasible(rules, size) for size in range(1, 5)}
    tags = [["abc"[k] for k in chance.choice(paths[1 + row % 4])] for row in range(24)]
    features = [[[tag, f"noise{chance.integers(3)}"] for tag in row] for row in tags]
    return SequenceTagger(rules, **parameters).fit(features, tags), features, tags


def word_scores(tagger, sentence):
    return np.array([sum(tagger.coef_[tagger.vocabulary_[f]] for f in word) for word in sentence])


def linear_program(table, links, paths):
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    words = {(t, k): highs.addVariable(0, 1) for t in range(len(table)) for k in range(3)}
    pairs = sorted({(t, *pair) for z in paths for t, pair in enumerate(itertools.pairwise(z))})
    mass = {pair: highs.addVariable(0, 1) for pair in pairs}
    highs.addConstr(sum(words[0, k] for k in range(3)) == 1)
    for t, k, side in itertools.product(range(len(table) - 1), range(3), (0, 1)):
        held = [share for pair, share in mass.items() if (pair[0], pair[1 + side]) == (t, k)]
        highs.addConstr(words[t + side, k] - sum(held) == 0)
    own = sum(float(table[at]) * share for at, share in words.items())
    highs.maximize(own + sum(float(links[pair[1:]]) * share for pair, share in mass.items()))
    return highs.getObjectiveValue()


@pytest.mark.parametrize("text", [NEIGHBOURS, COUNT])
@pytest.mark.parametrize("decoder", ["viterbi", "second_best", "greedy", "gid", "mix"])
def test_ratios_are_those_of_the_predictions(text, decoder):
    tagger, features, _ = fitted(text, epochs=1)
    chance, features = np.random.default_rng(1), [row for row in features if len(row) > 2]
    tagger.coef_ = chance.normal(size=tagger.coef_.shape) - 0.3
    links = tagger.transitions_ = chance.normal(size=(3, 3))
    found, rows = measure(tagger, features, decoder=decoder), []
    predicted = tagger.set_params(decoder=decoder).predict(features)
    for sentence, tags in zip(features, predicted, strict=True):
        table, paths = word_scores(tagger, sentence), feasible(tagger.verifier_, len(tags))
        s = {z: table[range(len(z)), z].sum() + links[z[:-1], z[1:]].sum() for z in paths}
        own = s[tuple(map("abc".index, tags))]
        rows.append([max(s.values()), own, linear_program(table, links, paths)])
    np.testing.assert_allclose(np.transpose([found.best, found.decoded, found.relaxed]), rows)
    ratios = np.array([np.divide(row, row[0]) for row in rows if row[0] > 0])
    assert (found.measured, found.nonpositive) == (len(ratios), len(rows) - len(ratios))
    assert [found.rho, found.mean_rho] == pytest.approx([ratios[:, 1].min(), ratios[:, 1].mean()])
    assert found.relaxed_rho == pytest.approx(ratios[:, 2].max())
    assert (found.relaxed_rho > 1.001) == (text == COUNT)
    if decoder in ("viterbi", "second_best"):
        assert found.tau == pytest.approx(1)


def test_greedy_is_unstable_at_a_near_tie():
    tagger, _, _ = fitted(HEAD + "true")
    tagger.coef_[:] = 0
    tagger.transitions_ = np.diag([1.0, 0, 0])
    assert measure(tagger, [[["a"], ["a"]]], decoder="greedy", draws=20).tau > 30


def test_sentences_without_a_ratio_are_counted_apart():
    tagger, _, _ = fitted(COUNT)
    found = measure(tagger, [[], [["unseen"]]])
    assert (found.measured, found.nonpositive, found.rejected) == (0, 1, 1)
    assert np.isnan(found.rho)
    assert "nan" not in str(found)


@pytest.mark.parametrize("rho", [0.9, 1, 1.05])
def test_the_mistake_bound_holds_on_separable_data(rho):
    tagger, _, tags = fitted(NEIGHBOURS, rho=rho, seed=1)  # Not every order is dominated.
    truth = [list(map("abc".index, row)) for row in tags]
    scores = [np.eye(3)[y] for y in truth]  # The separator has a weight of 1 for each tag's name.
    least = theory.sequence_margins(scores, np.zeros((3, 3)), truth, rho=rho).min()
    radius = (4**2 + 4**2 + 3**2) ** 0.5
    bound = theory.mistake_bound(
        rho=rho, radius=radius, norm=3**0.5, margin=least, dominated=tagger.run_.dominated
    )
    assert 0 < tagger.run_.mistakes <= bound.value
    assert tagger.run_.mistakes_by_epoch[-1] == 0


def test_a_taggers_bounds_are_the_formulas_on_its_arrays():
    tagger, features, tags = fitted(NEIGHBOURS, epochs=30)
    bounds, rules = TaggerBounds(tagger, features, tags), tagger.verifier_
    truth = [list(map("abc".index, row)) for row in tags]
    data = [word_scores(tagger, row) for row in features], tagger.transitions_, truth
    size = theory.chain_complexity([[2**0.5] * len(y) for y in tags], classes=3, radius=50)
    losses = theory.additive_loss(*data, margin=9, rules=rules)
    expected = theory.structured_bound(losses, complexity=size, margin=9, delta=0.05)
    assert bounds.margin(margin=9, radius=50).terms == pytest.approx(expected.terms)
    losses = theory.pac_bayes_loss(*data, sizes=[3 * len(y) - 1 for y in tags], rules=rules)
    active = 9 + 3 * max(len({name for word in row for name in word}) for row in features)
    expected = theory.pac_bayes_bound(losses, norm=bounds.norm, active=active, rho=1, delta=0.05)
    assert bounds.pac_bayes(rho=1).terms == pytest.approx(expected.terms)
    assert tagger.run_.mistakes <= bounds.mistakes().value
    with pytest.raises(reqlang.DataError, match="norm is"):
        bounds.margin(margin=1, radius=0.1)


@pytest.mark.parametrize(
    "parameters", [{"update": "pa"}, {"decoder": "second_best"}, {"rho": 1.05}]
)
def test_no_mistake_bound_without_its_premise(parameters):
    assert TaggerBounds(*fitted(NEIGHBOURS, **parameters)).mistakes() is None


@pytest.mark.parametrize("saved", [False, True])
def test_the_mistake_bound_is_for_the_run_that_was_made(saved, tmp_path):
    def changed(tagger, **parameters):
        tagger.set_params(**parameters).save(tmp_path / "model")
        return type(tagger).load(tmp_path / "model") if saved else tagger

    tagger, features, tags = fitted(NEIGHBOURS, epochs=30)
    bound = TaggerBounds(tagger, features, tags).mistakes().value
    tagger = changed(tagger, rho=2, update="pa", when="inference")
    assert TaggerBounds(tagger, features[::-1], tags[::-1]).mistakes().value == bound
    with pytest.raises(reqlang.DataError, match="that `fit` had"):
        TaggerBounds(tagger, features[:1], tags[:1]).mistakes()
    tagger, features, tags = fitted(NEIGHBOURS, epochs=30, update="pa")
    assert TaggerBounds(changed(tagger, update="perceptron"), features, tags).mistakes() is None


def test_the_margin_bound_is_refused_for_an_inexact_decoder():
    with pytest.raises(reqlang.DataError, match="second_best"):
        TaggerBounds(*fitted(NEIGHBOURS, decoder="second_best")).margin(margin=1, radius=1e6)
