"""Each decoder against its definition, over all the sequences that the evaluator accepts."""

import itertools
from functools import cache

import numpy as np
import pytest

import reqlang
from reqlang.core.trellises import free_trellises
from reqlang.learn import SequenceTagger
from reqlang.learn.decoders import Trellises, choose_decoders
from reqlang.learn.tags import TagRules

RULES = [
    "true",
    "forall i in indices(y): y[i] == c implies y[i - 1] in {b, c}",
    "forall i in indices(y): y[i] == c implies y[i - 1] == b and y[i + 1] == a",
    "forall i in indices(y): y[i] == c implies y[i - 2] == a",
    "forall i in indices(y) where i == 2: y[i] != y[i - 1] and y[i] != a",
    "count(t == a for t in y) <= 1",
    "forall i in indices(y): y[i] == y[len(y) - 1 - i]",
    "forall t in y: t == b",
]


def decode(name, scores, transitions, trellis, u=0.8, random=None):
    trellises = Trellises([trellis], np.array([len(scores)]))
    return trellises.decode(choose_decoders(name, 1, u, random), scores, transitions)


def total(scores, transitions, path):
    links = sum(transitions[a][b] for a, b in itertools.pairwise(path))
    return links + sum(row[tag] for row, tag in zip(scores, path, strict=True))


def by_definition(name, scores, transitions, feasible):
    scores, transitions = scores.tolist(), transitions.tolist()

    def best_first(paths):
        return sorted(paths, key=lambda p: (-total(scores[: len(p)], transitions, p), p))

    if name in ("viterbi", "second_best"):
        return best_first(feasible)[: 1 + (name == "second_best")][-1]
    path = ()
    for at in range(len(scores)):
        path = best_first({p[: at + 1] for p in feasible if p[:at] == path})[0]
    before = None
    while name == "gid" and path != before:
        before = path
        for at in range(len(path)):
            near = (p for p in feasible if p[:at] == path[:at] and p[at + 1 :] == path[at + 1 :])
            best = best_first(near)[0]
            if total(scores, transitions, best) > total(scores, transitions, path):
                path = best
    return path


@cache
def prepared(rule):
    rules = reqlang.loads(f"output y: seq of {{a, b, c}} rule r: {rule}")
    every = [list(itertools.product(range(3), repeat=length)) for length in range(6)]
    return rules, [[p for p in own if rules.check({}, ["abc"[k] for k in p])] for own in every]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("name", ["viterbi", "second_best", "greedy", "gid"])
def test_decoders_follow_their_definitions_ties_included(name, rule):
    rules, feasible = prepared(rule)
    random = np.random.default_rng(0)
    tagger = SequenceTagger(rules, decoder=name).fit([[list("abc")]], [["b"]])
    for length, trellis in enumerate(TagRules(rules, None, np.arange(6)).trellises):
        for reach in [1, 5] * 8 if feasible[length] else []:
            scores = random.integers(-reach, reach + 1, (length, 3)).astype(float)
            transitions = random.integers(-reach, reach + 1, (3, 3)).astype(float)
            expected = by_definition(name, scores, transitions, feasible[length])
            assert tuple(decode(name, scores, transitions, trellis)) == expected
            tagger.coef_, tagger.transitions_ = np.eye(3), transitions
            words = [dict(zip("abc", row, strict=True)) for row in scores]
            assert tagger.predict([words]) == [["abc"[tag] for tag in expected]]


@pytest.mark.parametrize("name", ["viterbi", "greedy", "gid"])
def test_many_tags(name):
    random, [trellis] = np.random.default_rng(0), free_trellises(14, np.array([3]))
    every = list(itertools.product(range(14), repeat=3))
    for _ in range(8):
        scores, transitions = (random.integers(6, size=(n, 14)).astype(float) for n in (3, 14))
        expected = by_definition(name, scores, transitions, every)
        assert tuple(decode(name, scores, transitions, trellis)) == expected


def test_mix_is_viterbi_with_probability_u():
    scores, transitions = np.array([[1.0, 0], [1, 0]]), np.array([[0.0, -9], [-9, 5]])
    random, [trellis] = np.random.default_rng(0), free_trellises(2, np.array([2]))
    tags = [decode("mix", scores, transitions, trellis, u=0.7, random=random) for _ in range(50)]
    assert [own[0] == 1 for own in tags] == list(np.random.default_rng(0).random(50) < 0.7)


@pytest.mark.parametrize("rule", RULES[1:])
def test_training_through_the_search_learns_the_same(rule, monkeypatch):
    """The search is skipped only where the true tags are the best without the rules."""
    rules, feasible = prepared(rule)
    random, searched, search = np.random.default_rng(0), [], TagRules.searched
    paths = [own[random.integers(len(own))] for own in feasible[1:] * 5 if own]
    words = [[[f"tag={k}", f"noise={random.integers(4)}"] for k in path] for path in paths]
    tags = [["abc"[k] for k in path] for path in paths]
    expected = SequenceTagger(rules, epochs=4).fit(words, tags)
    monkeypatch.setattr(TagRules, "needs_search", True)
    monkeypatch.setattr(TagRules, "searched", lambda *it: searched.append(it) or search(*it))
    tagger = SequenceTagger(rules, epochs=4).fit(words, tags)
    assert tagger.run_ == expected.run_
    np.testing.assert_array_equal(tagger.coef_, expected.coef_)
    assert len(searched) >= tagger.run_.mistakes
    assert len(searched) < 4 * len(paths) or not tagger.run_.mistakes
