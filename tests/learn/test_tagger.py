"""`SequenceTagger` as users meet it."""

import pickle
import subprocess
import sys
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import reqlang
from reqlang import DataError, Rejected, UnsupportedError
from reqlang.learn import NotFitted, SequenceTagger

DECODERS = ["viterbi", "second_best", "greedy", "gid", "mix"]
CONTINUES = "rule continues: forall i in indices(y): y[i] == I implies y[i - 1] in {B, I}"
BIO = reqlang.loads(f"output y: seq of {{O, B, I}} {CONTINUES}")
COUNTED = reqlang.loads(
    f"input n: int in 0..9 output y: seq of {{O, B, I}} {CONTINUES} "
    "rule names: count(t == B for t in y) == n"
)
TAGS = [list(tags) for tags in ["OBI", "BO", "", "OOB", "BIIO", "O"]]
WORDS = [[["bias", tag.lower()] for tag in tags] for tags in TAGS]
X = [{"n": tags.count("B")} for tags in TAGS]


def test_it_learns_with_and_without_rules(tmp_path):
    (tmp_path / "bio.req").write_text(BIO.program.source.text)
    for rules, classes in [(BIO, "OBI"), (tmp_path / "bio.req", "OBI"), (None, "BIO")]:
        tagger = SequenceTagger(rules).fit(iter(WORDS), iter(TAGS))
        assert tagger.classes_.tolist() == list(classes)
        assert tagger.predict(WORDS) == TAGS
        assert (tagger.predict([]), tagger.predict([[]])) == ([], [[]])
        assert tagger.predict([[["o", "unseen"], ["new", "b"]]]) == [["O", "B"]]
        assert tagger.score([[["o"], ["b"]], [["o"], ["o"]]], [["O", "B"], ["O", "B"]]) == 0.75


@pytest.mark.parametrize("kind", ["bool", "int in 3..4"])
def test_other_labels(kind):
    tags = [[False, True] if kind == "bool" else [3, 4]]
    tagger = SequenceTagger(reqlang.loads(f"output y: seq of {kind} rule r: y[0] != y[1]"))
    assert repr(tagger.fit([[["a"], ["b"]]], np.array(tags)).predict([[["a"], ["b"]]])) == repr(
        tags
    )


@pytest.mark.parametrize("when", ["learning", "inference"])
@pytest.mark.parametrize("decoder", DECODERS)
def test_rules_that_read_x(decoder, when):
    tagger = SequenceTagger(COUNTED, decoder=decoder, when=when).fit(WORDS, TAGS, X)
    sentences, counts = [WORDS[4]] * 7, {"n": [0, 1, 2, 3, 4, 5, 77]}
    with pytest.raises(Rejected, match="row 5") as caught:
        tagger.predict(sentences, counts)
    assert (caught.value.row, caught.value.result.conflict) == (5, ("names",))
    with pytest.raises(Rejected, match="invalid_input"):
        tagger.predict(sentences[:1], [{"n": 77}])
    found = tagger.set_params(on_reject="mark").predict(sentences, counts)
    assert [tags and tags.count("B") for tags in found] == [0, 1, 2, 3, 4, None, None]
    assert not any("OI" in "".join(["O", *tags]) for tags in found[:5])
    assert tagger.score(sentences[:2], [list("BBBB")] * 2, {"n": [4, 5]}) == 0.5
    with pytest.raises(DataError, match="`X` is needed"):
        tagger.predict(WORDS)
    with pytest.raises(DataError, match="`X` has 6 rows"):
        tagger.predict(WORDS[:2], X)


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_declared_length(decoder):
    rules = reqlang.loads(f"output y: seq[3] of {{O, B, I}} {CONTINUES}")
    with pytest.warns(UserWarning, match="4 training sentences"):
        tagger = SequenceTagger(rules, decoder=decoder).fit(WORDS, TAGS)
    with pytest.raises(Rejected, match="row 1"):
        tagger.predict(WORDS)


def test_tangled_rules_go_through_verify():
    text = "output y: seq of int in 0..1 rule r: forall i in indices(y): y[i] == y[len(y) - 1 - i]"
    tags = [[0, 1, 1] * 8 + [1, 1, 0] * 8]
    words = [[[str(tag)] for tag in tags[0]]]
    tagger = SequenceTagger(reqlang.loads(text, timeout=5), epochs=3).fit(words, tags)
    assert tagger.predict([[[], *words[0][1:]]]) == tags
    with pytest.raises(UnsupportedError, match="left to right"):
        SequenceTagger(reqlang.loads(text, timeout=0.2), decoder="gid").fit(words, tags)


def test_broken_sentences_are_reported_and_teach_nothing():
    with pytest.warns(UserWarning, match=r"(?s)1 training sentence, skipped.*6:.*continues"):
        tagger = SequenceTagger(BIO).fit([*WORDS, [["o"]]], [*TAGS, ["I"]])
    np.testing.assert_array_equal(tagger.coef_, SequenceTagger(BIO).fit(WORDS, TAGS).coef_)
    with pytest.raises(DataError, match="every training sentence breaks"):
        tagger.fit([[["o"]]], [["I"]])


def test_mappings_are_read_as_python_crfsuite_reads_them():
    word = {"a": 2, "b": "x", "c": True, "d": False, "e": {"f": np.float32(0.5)}, "g": ["h", "i"]}
    tagger = SequenceTagger(BIO, epochs=1).fit([[word]], [["B"]])
    found = dict(zip(tagger.vocabulary_, tagger.coef_[:, 1], strict=True))
    assert found == {"a": 2, "b:x": 1, "c": 1, "d": 0, "e:f": 0.5, "g:h": 1, "g:i": 1}
    assert tagger.fit([[["a", "a"]]], [["B"]]).coef_.tolist() == [[-2, 2, 0]]


def test_a_batch_larger_than_one_sweep_equals_its_sentences():
    random = np.random.default_rng(0)
    tags = [random.integers(60, size=random.integers(30)).tolist() for _ in range(200)]
    words = [[[str(tag // 2), "bias"] for tag in own] for own in tags]
    tagger = SequenceTagger(epochs=1).fit(words, tags)
    assert tagger.predict(words)[::5] == [tagger.predict([own])[0] for own in words[::5]]


def test_scikit_learn_and_pickle():
    tagger = SequenceTagger(BIO, decoder="mix", u=0.5, seed=3).fit(WORDS, TAGS)
    assert repr(clone(tagger)) == f"SequenceTagger(rules={BIO!r}, decoder='mix', u=0.5, seed=3)"
    np.testing.assert_array_equal(clone(tagger).fit(WORDS, TAGS).coef_, tagger.coef_)
    assert pickle.loads(pickle.dumps(tagger)).predict(WORDS * 9) == tagger.predict(WORDS * 9)
    grid = {"decoder": ["second_best", "viterbi"]}
    search = GridSearchCV(tagger, grid, cv=2, error_score="raise").fit(WORDS * 2, TAGS * 2)
    assert search.best_score_ == 1
    assert search.predict(WORDS) == TAGS


def test_it_needs_no_extra():
    code = (
        "import sys; sys.modules['scipy'] = None;"  # Numba loads it if it can.
        "from reqlang.learn import SequenceTagger as T;"
        "T().fit([[['a']]], [['x']]).predict([[['a']]]);"
        "assert not any(map(sys.modules.get, ['sklearn', 'scipy', 'torch']))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_progress_goes_to_standard_error_when_asked(capsys):
    SequenceTagger().fit(WORDS, TAGS).predict(WORDS)
    assert capsys.readouterr() == ("", "")
    SequenceTagger(progress=True).fit(WORDS, TAGS).predict(WORDS)
    out, err = capsys.readouterr()
    assert (out, err.count("100%")) == ("", 2)


@pytest.mark.parametrize(
    ("features", "tags", "message"),
    [
        (None, [], "`features` must be a list of sentences"),
        (["text"], [["O"]], r"`features\[0\]` must be a list of words"),
        ([["word"]], [["O"]], r"`features\[0\]\[0\]`: a word is a list"),
        ([[["a"], [1]]], [["O", "O"]], r"`features\[0\]\[1\]`: a feature's name"),
        ([[{"a": np.nan}]], [["O"]], "finite"),
        ([[{"a": 10**400}]], [["O"]], "finite"),
        ([[{"a": np.array(np.nan)}]], [["O"]], "finite"),
        ([[{"a": Decimal("NaN")}]], [["O"]], "finite"),
        ([[np.array(1.0)]], [["O"]], "a word is a list"),
        ([np.ones((1, 4))], [["O"]], "give each number a name"),
        ([[pd.Series({"word": "a", "pos": "noun"})]], [["O"]], "to_dict"),
        ([[{"a": np.ma.masked}]], [["O"]], "a number or a string"),
        ([[{"a": None}]], [["O"]], "a number or a string"),
        ([[["a"]]], [], "1 sentence, but `tags` has 0"),
        ([[["a"]]], [["O", "O"]], r"1 word, but `tags\[0\]` has 2"),
        ([[["a"]]], [["Z"]], r"`tags\[0\]\[0\]`.*the rules declare"),
        ([[]], [[]], "no words"),
    ],
)
def test_bad_data(features, tags, message):
    with pytest.raises(DataError, match=message):
        SequenceTagger(BIO).fit(features, tags)


def test_every_kind_of_number_is_a_value():
    word = {"a": np.array(2.0), "b": Decimal("0.5"), "c": np.True_}
    tagger = SequenceTagger(BIO, epochs=1, progress=np.False_).fit([[word]], [["B"]])
    assert tagger.coef_[:, 1].tolist() == [2, 0.5, 1]


def test_rules_set_after_fit_are_never_ignored(tmp_path):
    words, broken = [[["i"], ["b"], ["o"]]], [["I", "B", "O"]]
    tagger = SequenceTagger().fit(words, broken).set_params(rules=BIO)
    with pytest.raises(NotFitted, match="`rules` has changed"):
        tagger.predict(words)
    with pytest.raises(NotFitted, match="`rules` has changed"):
        tagger.save(tmp_path / "model")
    assert tagger.fit(WORDS, TAGS).predict(words)[0][0] != "I"
    assert tagger.set_params(rules=BIO).predict(WORDS) == TAGS


@pytest.mark.parametrize("rules", [BIO, None])
@pytest.mark.parametrize("tag", [0, None, pd.NA, np.eye(3)[0], ["O"]], ids=repr)
def test_score_refuses_what_is_no_tag(rules, tag):
    with pytest.raises(DataError, match=r"`tags\[0\]\[1\]`"):
        SequenceTagger(rules).fit(WORDS, TAGS).score([WORDS[1]], [["B", tag]])


def test_an_unseen_tag_is_only_wrong_where_no_rules_declare_the_tags():
    assert SequenceTagger().fit(WORDS, TAGS).score([WORDS[1]], [["B", "o"]]) == 0.5
    with pytest.raises(DataError, match="the rules declare"):
        SequenceTagger(BIO).fit(WORDS, TAGS).score([WORDS[1]], [["B", "o"]])


def test_bad_use():
    with pytest.raises(DataError, match="`rho` is too large"):
        SequenceTagger(rho=10**400).fit(WORDS, TAGS)
    bad = {"update": "sgd", "decoder": 1, "rho": 0, "u": 2, "C": -1, "epochs": 0, "when": "now"}
    for name, value in (bad | {"seed": -1, "on_reject": "", "progress": "y", "rules": 3}).items():
        with pytest.raises(DataError, match=f"`{name}`"):
            SequenceTagger(**{name: value}).fit(WORDS, TAGS)
    with pytest.raises(DataError, match="no parameter"):
        SequenceTagger().set_params(rate=1)
    with pytest.raises(DataError, match="not fitted"):
        SequenceTagger().predict(WORDS)
    with pytest.raises(DataError, match="all strings or all integers"):
        SequenceTagger().fit([[[], []]], [["O", 1]])
    with pytest.raises(UnsupportedError, match="sequence of labels"):
        SequenceTagger(reqlang.loads("output y: bool rule r: y")).fit(WORDS, TAGS)
