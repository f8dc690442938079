"""Tag sequences too long for brute force, against a Viterbi search written for these rules."""

import numpy as np
import pytest

import reqlang
from tests.support.generator.files import ENGINES, seeds
from tests.support.tally import compared

TAGS = ["O", "B-PER", "I-PER", "B-LOC", "I-LOC"]
OTHER, PERSON, PLACE = 0, 1, 3
BIO = """
input words: seq of text
input most: int
output tags: seq of {O, "B-PER", "I-PER", "B-LOC", "I-LOC"}
let continues(begin, inside) =
    forall i in indices(tags): tags[i] == inside implies tags[i - 1] in {begin, inside}
rule person: continues("B-PER", "I-PER")
rule place: continues("B-LOC", "I-LOC")
"""
EXTRAS = {
    "words": """
        rule commas: forall i in indices(tags) where words[i] == ",": tags[i] == O
        rule titles: forall i in indices(tags) where words[i - 1] == "Dr": tags[i] != O
    """,
    "count": 'rule few: count(t == "B-PER" for t in tags) <= most',
    "ends": "rule ends: len(tags) > 0 implies tags[0] == tags[len(tags) - 1]",
    "order": """
        rule people_first: forall i in indices(tags): forall j in indices(tags) where i < j:
            not (tags[i] == "B-LOC" and tags[j] == "B-PER")
    """,
}
MIXES = [(), ("words",), ("count",), ("ends",), ("order",), tuple(EXTRAS)]


def advance(extras, x, position, state, tag):
    """The state after one more tag, or None if a rule forbids it."""
    last, first, people, placed = state
    words = x["words"]
    if TAGS[tag].startswith("I") and last not in (tag - 1, tag):
        return None
    if "words" in extras:
        titled = position > 0 and words[position - 1] == "Dr"
        if (tag == OTHER and titled) or (tag != OTHER and words[position] == ","):
            return None
    if "ends" in extras:
        first = tag if position == 0 else first
        if position == len(words) - 1 and tag != first:
            return None
    people += "count" in extras and tag == PERSON
    if people > x["most"] or (placed and tag == PERSON):
        return None
    return tag, first, people, placed or ("order" in extras and tag == PLACE)


def viterbi(extras, x, scores, transitions):
    """The best tags, the smallest of equals, and how many sequences are feasible."""
    layer = {(None, None, 0, False): ((0.0, ()), 1)}
    for position, row in enumerate(scores.tolist()):
        following = {}
        for state, ((loss, path), ways) in layer.items():
            for tag, score in enumerate(row):
                if after := advance(extras, x, position, state, tag):
                    step = transitions[path[-1]][tag] if path else 0
                    longer = loss - score - step, (*path, tag)
                    rival, others = following.get(after, (longer, 0))
                    following[after] = min(rival, longer), others + ways
        layer = following
    if not layer:
        return None, 0
    (_, path), _ = min(layer.values())
    return [TAGS[tag] for tag in path], sum(ways for _, ways in layer.values())


def sentences(rng, lengths):
    for length in lengths:
        words = rng.choice(["a", "b", "c", "d", "e", ",", "Dr"], length).tolist()
        if rng.random() < 0.8:  # Otherwise a title before a comma may leave no way out.
            words = ["a" if words[i : i + 2] == ["Dr", ","] else w for i, w in enumerate(words)]
        yield {"words": words, "most": int(rng.integers(4))}


@pytest.mark.parametrize("seed", seeds(1))
@pytest.mark.parametrize("extras", MIXES, ids="+".join)
@pytest.mark.parametrize("engine", ["diagram", "sat", "z3", "auto"])
def test_tagging(engine, extras, seed):
    rng = np.random.default_rng([seed, MIXES.index(extras)])
    swift = engine in ("diagram", "auto")
    lengths = [0, 1, 24, *rng.choice([2, 7, 12, 13], 12)] if swift else [7, 5]
    text = "\n".join([BIO, *(EXTRAS[name] for name in extras)])
    verifier = reqlang.loads(text, engine=engine, timeout=None)
    xs = list(sentences(rng, lengths))
    padded = rng.integers(-4, 5, (len(xs), max(lengths), 5)) / 2
    scores = [matrix[:length] for matrix, length in zip(padded, lengths, strict=True)]
    transitions = rng.integers(-2, 3, (5, 5)) / 2

    found = [viterbi(extras, *row, transitions.tolist()) for row in zip(xs, scores, strict=True)]
    options = {"transitions": transitions, "on_reject": "mark"}
    results = verifier.verify_batch(xs, scores=padded, lengths=lengths, **options)
    assert results.y == [tags for tags, _ in found]
    assert verifier.verify(xs[-1], scores=scores[-1], **options).y == found[-1][0]
    if swift:
        assert verifier.count(xs[2], length=lengths[2]) == found[2][1]

    guesses = [matrix.argmax(axis=1) for matrix in scores]
    still = np.zeros((5, 5)).tolist()
    nearest = [viterbi(extras, x, np.eye(5)[g], still)[0] for x, g in zip(xs, guesses, strict=True)]
    answers = [[TAGS[tag] for tag in guess] for guess in guesses]
    assert verifier.verify_batch(xs, answers, on_reject="mark").y == nearest
    compared(f"long sequences: {engine}", text, xs)


def test_a_sequence_longer_than_the_call_stack():
    rng, length = np.random.default_rng(0), 1100
    x = {"words": rng.choice(["a", "b", ","], length).tolist(), "most": 0}
    scores, transitions = rng.integers(-4, 5, (length, 5)) / 2, rng.integers(-2, 3, (5, 5)) / 2
    verifier = reqlang.loads(BIO + EXTRAS["words"], timeout=None)
    tags, ways = viterbi(("words",), x, scores, transitions.tolist())
    assert verifier.verify(x, scores=scores, transitions=transitions).y == tags
    assert verifier.count(x, length=length) == ways


@pytest.mark.parametrize("engine", ENGINES)
def test_no_feasible_sequence_is_a_rejection_and_never_the_first_tag(engine):
    verifier = reqlang.loads(BIO + EXTRAS["words"], engine=engine)
    stuck, free = ({"words": ["Dr", word, "a"], "most": 0} for word in (",", "b"))
    with pytest.raises(reqlang.Rejected) as rejection:
        verifier.verify(stuck, scores=np.zeros((3, 5)))
    assert (rejection.value.result.y, rejection.value.result.reason) == (None, "infeasible")
    assert rejection.value.result.conflict == ("commas", "titles")
    results = verifier.verify_batch([stuck, free], scores=np.zeros((2, 3, 5)), on_reject="mark")
    assert results.y == [None, ["O", "B-PER", "O"]]
