"""The generated files are worth testing with: varied, balanced and repeatable."""

import re
from collections import Counter

import pytest

from tests.support.generator.declarations import FINITE, ONE_LABEL, SHAPES
from tests.support.generator.files import generate

FEATURES = [
    *(rf"\b{name}\(" for name in ("abs", "floor", "ceil", "near", "len", "indices", "default")),
    *(
        rf"\b{name}\("
        for name in ("lower", "contains", "contains_word", "starts_with", "ends_with")
    ),
    *(rf"\b{name}\(" for name in ("upper", "trim", "substring", "split", "matches")),
    *(rf"\b{name}\(" for name in ("euclidean", "manhattan", "chebyshev")),
    *(rf"\b{name}\([^()]* for " for name in ("count", "sum", "min", "max")),
    *(rf"\b{name}\(" for name in ("mean", "variance", "median", "quantile")),
    *(
        rf"\b{name}\([^()]*{end}"
        for name in ("distinct", "all_different")
        for end in (" for ", r"\)")
    ),
    *(rf"\b{name}\([^()]*, " for name in ("count", "min", "max", "f", "g", "h")),
    *(f" {re.escape(symbol)} " for symbol in (*"+-*/%<>", "//", "**", "==", "!=", "<=", ">=")),
    *(rf"\b{word} " for word in ("and", "or", "not", "implies", "iff", "where", "else", "not in")),
    *(rf"\bv\d in {items}" for items in ("films", "anchors", "Word", "Number", r"\{", r"\d\.\.")),
    *["forall", "exists", "is missing", "is not missing", r"in \{\}", r"\w\[", r"\by\.\w"],
    *[r"\d{4}-\d\d-\d\d", r"\d{20}", "`", "^assume"],
]


@pytest.fixture(scope="module")
def files():
    return [generate(seed, shape) for shape in SHAPES for seed in range(20)]


def test_rules_use_every_feature(files):
    terms = [term for file in files for term in file.rules.values()]
    text = "\n".join([term.text for term in terms] + ["assume" for f in files if f.assumptions])
    assert [feature for feature in FEATURES if not re.search(feature, text, re.M)] == []


def test_rules_are_often_true_often_false_and_sometimes_unknown(files):
    verdicts = [file.judge(x, y) for file in files for x, y in zip(file.xs, file.ys, strict=True)]
    truths = Counter(truth for verdict in verdicts for truth in verdict.rules.values())
    assert min(truths[True], truths[False]) > 0.2 * truths.total()
    assert truths[None] > 0.05 * truths.total()
    assert 0.02 < sum(not verdict.valid for verdict in verdicts) / len(verdicts) < 0.3


def test_the_output_usually_matters_and_sometimes_none_is_feasible(files):
    outcomes = Counter(
        {0: "none", len(file.all_ys()): "all"}.get(len(file.feasible(x)), "some")
        for file in files
        if file.shape in ONE_LABEL
        for x in filter(file.accepts_input, file.xs[:8])
    )
    assert outcomes["some"] > 0.4 * outcomes.total()
    assert min(outcomes["none"], outcomes["all"]) > 0.03 * outcomes.total()


@pytest.mark.parametrize("shape", FINITE)
def test_brute_force_lists_each_valid_output_once(shape):
    file = generate(0, shape)
    ys = file.all_ys(length=2)
    assert len({repr(y) for y in ys}) == len(ys) > 1
    names = {output.name for output in file.outputs}
    assert not any(names & set(file.judge(file.xs[0], y).bad) for y in ys)


def test_a_seed_always_gives_the_same_file():
    assert generate.__wrapped__(3, "several").text == generate(3, "several").text
    assert generate(4, "several").text != generate(3, "several").text
