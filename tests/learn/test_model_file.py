"""Saving and loading a tagger."""

import datetime
import json
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import reqlang
from reqlang import DataError
from reqlang.learn import SequenceTagger

VERSION_1 = Path(__file__).with_name("tagger_version_1.npz")
RULES = """
table limits {name: text, most: int, share: real, since: date,
    kinds: set of {p, q}, notes: seq of text}
input who: row of limits
output y: seq of {O, B}
rule few: count(t == B for t in y) <= who.most
rule exact: who.share * 3 == 1
"""
LIMITS = {
    "name": ["one", "two"],
    "most": [1, 2],
    "share": [Fraction(1, 3)] * 2,
    "since": [datetime.date(2024, 1, 31)] * 2,
    "kinds": [{"p", "q"}, set()],
    "notes": [["é", ""], []],
}
NAMES = ["", "a\0", "\n\t", "\ud83d\ude00", "😀", "\udcff", '"\\', "x" * 999]
WORDS, TAGS = [[NAMES, ["low"], ["high"]]], [["B", "O", "B"]]


def fitted():
    rules = reqlang.loads(RULES, tables={"limits": LIMITS})
    tagger = SequenceTagger(rules, update="pa", C=np.float32(0.5), epochs=np.int64(4))
    return tagger.fit(WORDS, TAGS, [{"who": "two"}])


def cells(tagger):
    return {name: list(own) for name, own in tagger.verifier_.program.tables[0].cells.items()}


@pytest.mark.parametrize("fresh", [True, False], ids=["saved now", "saved in version 1"])
def test_everything_survives(tmp_path, fresh):
    tagger = fitted()
    tagger.save(tmp_path / "model")
    loaded = SequenceTagger.load(tmp_path / "model" if fresh else VERSION_1)
    assert list(loaded.vocabulary_) == [*NAMES, "low", "high"]
    assert (repr(loaded.rules), loaded.C, loaded.epochs) == (repr(tagger.rules), 0.5, 4)
    assert (loaded.run_, cells(loaded)) == (tagger.run_, cells(tagger))
    np.testing.assert_allclose(loaded.coef_, tagger.coef_, rtol=0 if fresh else 1e-9)
    np.testing.assert_allclose(loaded.transitions_, tagger.transitions_, rtol=0 if fresh else 1e-9)
    assert loaded.predict(WORDS * 2, {"who": ["two", "one"]}) == [*TAGS, ["B", "O", "O"]]


@pytest.mark.parametrize("tags", [["a\0", "b"], [2**70, -1], [True, False]])
def test_tags_without_rules_keep_their_type(tmp_path, tags):
    SequenceTagger().fit([[["a"], ["b"]]], [tags]).save(tmp_path / "model")
    assert repr(SequenceTagger.load(tmp_path / "model").predict([[["a"], ["b"]]])) == repr([tags])


@pytest.mark.parametrize(
    ("keys", "arrays", "message"),
    [
        ({"version": 2}, {}, "version 2 .* upgrade"),
        ({"version": 0}, {}, "damaged: `version`"),
        ({"version": "2"}, {}, "damaged: `version`"),
        ({"skipped": [-1.5]}, {}, "damaged: `skipped`"),
        ({"rules": {}}, {}, 'damaged: it lacks "engine"'),
        ({"setup": {"update": "pa", "when": "now"}}, {}, "damaged: `when`"),
        ({"format": "other"}, {}, "not a file that"),
        ({"classes": ["B", "O"]}, {}, "damaged: the rules declare other tags"),
        (
            {"parameters": {"u": 7, "update": "pa", "rho": 1, "when": "learning"}},
            {},
            "damaged: `u`",
        ),
        ({}, {"coef": np.zeros((1, 2))}, "damaged: .* shape"),
        ({}, {"transitions": np.full((2, 2), np.nan)}, "damaged: .* finite"),
        ({}, {"coef": np.array([{}])}, "damaged: .*allow_pickle"),
    ],
)
def test_altered_files(tmp_path, keys, arrays, message):
    with np.load(VERSION_1) as file:
        header = json.dumps(json.loads(file["header"].tobytes()) | keys, ensure_ascii=False)
        header = np.frombuffer(header.encode(errors="surrogatepass"), np.uint8)
        np.savez(tmp_path / "model.npz", **{**file, **arrays, "header": header})
    with pytest.raises(DataError, match=message):
        SequenceTagger.load(tmp_path / "model.npz")


def test_damaged_and_foreign_files(tmp_path):
    data, path = VERSION_1.read_bytes(), tmp_path / "model"
    with pytest.raises(DataError, match="cannot be read"):
        SequenceTagger.load(path)
    path.write_bytes(data[:-5])
    with pytest.raises(DataError, match="cut short"):
        SequenceTagger.load(path)
    flipped = [data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :] for at in range(100, 600, 50)]
    for content in [b"", b"text", *(data[:end] for end in range(5, len(data), 99)), *flipped]:
        path.write_bytes(content)
        with pytest.raises(DataError, match="damaged" if len(content) > 4 else "not a file that"):
            SequenceTagger.load(path)


def test_a_failed_save_keeps_the_old_file(tmp_path):
    tagger, path = fitted(), tmp_path / "model"
    with pytest.raises(DataError, match="folder does not exist"):
        tagger.save(path / "model")
    path.write_text("old")
    tagger.transitions_ = "no numbers"
    with pytest.raises(ValueError, match="no numbers"):
        tagger.save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]
