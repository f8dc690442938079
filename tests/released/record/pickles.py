"""Objects that users may have stored, each with the calls to make on it once it is loaded.

Functions come from `operator`, so that the pickles name no module of the tests.
"""

import datetime
import operator
from fractions import Fraction

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.multioutput import MultiOutputClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.preprocessing import StandardScaler

import reqlang
from reqlang.learn import SequenceTagger
from reqlang.sklearn import MaskedLinearClassifier, VerifiedClassifier, VerifiedRegressor
from reqlang.torch import VerifiedHead
from tests.released.record.commands import FLAWED, REFUND, TAGS
from tests.released.record.generated import MARK, call
from tests.released.record.written import APPLICANT, both, draw

ITSELF = {"call": None}
SIZES = """input a, b: real
output size: {small, medium, large}
rule roomy: size == large implies a > 2
rule tight: size == small implies b < 3
"""
PETS = """input a, b: real
output pets: set of {cat, animal}
rule is_a: cat in pets implies animal in pets
"""
TABLE = """type Colour = {red, green, blue}
table things {
    name: text, flag: bool, small: int, huge: int, price: real, exact: real, day: date,
    colour: Colour, level: {1, 2, 5}, parent: optional row of things, note: optional text,
    gap: optional real, colours: set of Colour, words: set of text, numbers: set of int,
    kin: set of row of things, point: seq[2] of real, path: optional seq of text, days: seq of date
}
output pick: row of things
"""
# Each rule reads one column, and holds for the first row alone.
COLUMNS = {
    "name": ("== 'café'", "café", "b"),
    "flag": ("== true", True, False),
    "small": ("== -3", -3, 4),
    "huge": ("== 10 ** 30 + 1", 10**30 + 1, 10**30),
    "price": ("== 0.1", 0.1, 0.2),
    "exact": ("* 3 == 1", Fraction(1, 3), 0.5),
    "day": ("== 2024-02-29", datetime.date(2024, 2, 29), "1969-12-31"),
    "colour": ("== blue", "blue", "red"),
    "level": ("== 5", 5, 2),
    "parent": (".small == 4", "b", None),
    "note": ("is missing", None, ""),
    "gap": ("> 1", 1.5, None),
    "colours": ("== {red, blue}", ["red", "blue"], []),
    "words": ("exists w in pick.words: w == 'x'", ["x", "y"], ["y"]),
    "numbers": ("sum(n for n in pick.numbers) == 7", [3, 4], [3]),
    "kin": ("exists k in pick.kin: k.small == 4", ["b"], ["café"]),
    "point": ("[1] == 2.5", [0, 2.5], [2.5, 0]),
    "path": ("[0] == 'up'", ["up", "down"], None),
    "days": ("[0] == 2024-01-01", ["2024-01-01"], []),
}


def attributes(*names):
    return [{"call": name} for name in names]


def _with_every_column():
    rules = [
        f"rule {name}: {test if 'pick' in test else f'pick.{name} {test}'}\n"
        for name, (test, *_) in COLUMNS.items()
    ]
    table = {name: cells for name, (_, *cells) in COLUMNS.items()}
    return reqlang.loads(TABLE + "".join(rules), tables={"things": table})


def _verifiers():
    loan = reqlang.load("examples/loan.req")
    asked = [*attributes("labels"), *both([APPLICANT, APPLICANT | {"age": 7}], ["approve"] * 2)]
    yield "verifier", loan, asked
    yield "verifier_method", loan.verify, [call("__call__", x=APPLICANT, y="approve")]
    linear = reqlang.loads("output y: real\nrule r: y >= 2", engine="sat", timeout=None)
    yield "verifier_with_an_engine", linear, [call("verify", x=None, y=1)]
    asked = [call("check", x=None, y="café"), call("verify", x=None, y="b")]
    yield "verifier_with_every_column", _with_every_column(), asked
    topics = reqlang.load("examples/multilabel.req")
    yield "verifier_with_a_file", topics, [call("verify", x={"words": 900}, y={"optics"})]
    empty = reqlang.loads("table t {a: text}\nrule r: forall v in t: v.a == ''", tables={"t": []})
    yield "verifier_with_no_rows", empty, [call("check", x=None)]
    function = reqlang.from_function(operator.lt, [1, 5, 9])
    yield "function", function, [*attributes("labels"), *both([3, 9], [1, 1])]
    x = APPLICANT | {"label": "approve", "numbers": [0.7, 0.1, 0.2]}
    yield "wrapped_label", loan.wrap(operator.itemgetter("label")), [call("__call__", x=x)]
    for output in ("scores", "probs"):
        labels = ["approve", "deny", "review"]
        wrapped = loan.wrap(operator.itemgetter("numbers"), output=output, labels=labels)
        yield f"wrapped_{output}", wrapped, [call("__call__", x=x)]


def _estimators():
    X = np.array([[a, b] for a in range(4) for b in range(4)], dtype=float)
    new = np.array([[0.5, 3.5], [2.0, 0.2], [3.0, 3.0], [1.5, 9.0], [0.0, 0.0]])
    sizes = np.array(["small", "medium", "large"])[(X.sum(axis=1) // 2.1).astype(int)]
    flags = np.column_stack([X[:, 0] > 1, X[:, 1] > 1]).astype(int)
    rules, several = reqlang.loads(SIZES), MultiOutputClassifier(GaussianNB())

    def asked(*methods, X=new):
        return [call(method, X=X) for method in ("predict", *methods)]

    usual = [*asked("predict_proba", "verify"), *attributes("classes_", "n_features_in_")]
    yield "classifier", VerifiedClassifier(GaussianNB(), rules).fit(X, sizes), usual
    unfitted = VerifiedClassifier(GaussianNB(), rules, strategy="minimum", on_reject="mark")
    yield "classifier_not_fitted", unfitted, attributes("strategy", "on_reject", "rules.labels")
    bare = VerifiedClassifier(GaussianNB(), None).fit(X, sizes)
    yield "classifier_without_rules", bare, asked("predict_proba")
    named = VerifiedClassifier(GaussianNB(), rules).fit(pd.DataFrame(X, columns=["b", "a"]), sizes)
    frame = pd.DataFrame(new, columns=["b", "a"])
    yield "classifier_of_a_frame", named, [*asked(X=frame), *attributes("feature_names_in_")]
    pets = VerifiedClassifier(several, reqlang.loads(PETS)).fit(X, flags)
    yield "classifier_of_a_set", pets, usual
    coded = np.column_stack([sizes.astype(object), flags[:, 1].astype(bool).astype(object)])
    mixed = reqlang.loads(SIZES + "output urgent: bool\nrule rush: urgent implies size != medium")
    yield "classifier_of_several", VerifiedClassifier(several, mixed).fit(X, coded), usual
    floor = "input a, b: real\noutput price: real\nrule floor: price >= a + 1\n"
    regressor = VerifiedRegressor(LinearRegression(), reqlang.loads(floor))
    yield "regressor", regressor.fit(X, X.sum(axis=1)), asked()
    days = reqlang.loads(floor + "output days: int in 1..3")
    regressor = VerifiedRegressor(LinearRegression(), days)
    yield "regressor_of_several", regressor.fit(X, X[:, ::-1] * 1.1), asked()
    usual = asked("predict_proba", "decision_function")
    usual += attributes("classes_", "coef_", "intercept_", "n_queries_")
    yield "masked", MaskedLinearClassifier(rules, features=StandardScaler()).fit(X, sizes), usual
    yield "masked_without_rules", MaskedLinearClassifier(loss="margin").fit(X, flags[:, 0]), usual


def _taggers():
    def featured(*texts):
        return [[[word, f"title={word.istitle()}"] for word in text.split()] for text in texts]

    features = featured("we saw New York", "Oslo is cold", "we like San Juan", "York")
    tags = [list(row) for row in ("OOBI", "BOO", "OOBI", "B")]
    new = featured("we saw San Juan", "Juan is Oslo", "")
    fitted = attributes("classes_", "coef_", "transitions_", "vocabulary_", "infeasible_")
    fitted += attributes("skipped_", "run_.mistakes", "run_.dominated", "update", "decoder")
    rules = reqlang.loads(TAGS)
    tagger = SequenceTagger(rules, epochs=3).fit(features, tags, {"names": [1] * 4})
    asked = [call("predict", features=new, X={"names": [0, 1, 1]}), *fitted]
    yield "tagger", tagger, asked
    yield "tagger.npz", tagger, asked
    free = SequenceTagger(update="pa", decoder="greedy", epochs=3).fit(features, tags)
    yield "tagger_without_rules", free, [call("predict", features=new), *fitted]
    yield "tagger_not_fitted", SequenceTagger(rules), [call("predict", features=new)]
    table = {"name": ["O", "B", "I"], "share": [Fraction(1, 3), 1, 0]}
    table["day"] = [datetime.date(2024, 1, day) for day in (1, 2, 3)]
    text = """table kinds {name: text, share: real, day: date}
output tags: seq of row of kinds
rule late: forall t in tags: t.day < 2024-01-03 and t.share * 3 >= 1
"""
    rules = reqlang.loads(text, tables={"kinds": table})
    tagger = SequenceTagger(rules, epochs=3).fit(features[1::2], tags[1::2])
    yield "tagger_with_a_table.npz", tagger, [call("predict", features=new), *fitted]


def _heads():
    X = {"a": [1, 3], "b": [4, 0]}
    for name, rules, inputs, shape, Y in [
        ("label", SIZES, X, (2, 3), ["medium", "large"]),
        ("set", PETS, X, (2, 2), [{"animal"}, {"cat", "animal"}]),
        ("sequence", TAGS, {"names": [1, 0]}, (2, 2, 3), [["B", "I"], ["O", "O"]]),
    ]:
        given = {"logits": {"$tensor": draw(shape).tolist()}, "X": inputs}
        asked = [call("predict", **given), call("__call__", **given), call("loss", **given, Y=Y)]
        yield f"head_of_a_{name}", VerifiedHead(reqlang.loads(rules)), asked


def _raised(function, *arguments):
    try:
        function(*arguments)
    except reqlang.ReqlangError as error:
        return error
    raise AssertionError("nothing was raised")


def _results():
    refund, pets = reqlang.loads(REFUND), reqlang.loads(PETS)
    rows = [(40, True), (40, False), (3, False), (-1, True), (3, True)]
    xs, ys = [{"days": days, "faulty": faulty} for days, faulty in rows], [True] * 4 + ["maybe"]
    x = {"a": 0, "b": 0}
    data = [x | {"refund": y} for x, y in zip(xs, ys, strict=True)]
    summary = refund.validate(data)
    assert summary.infeasible.rows  # Once it is read, it is in the pickle.
    hard = reqlang.loads("input n: int\noutput y: int\nrule a: y * y == n\nrule b: y > 0")
    gap, dead_label = refund.lint()[0], reqlang.loads(FLAWED).lint()[2]
    stricter = reqlang.loads(REFUND + "rule never: not refund")
    witness = attributes("witness")
    for name, thing, more in [
        ("result_repaired", pets.verify(x, {"cat"}), attributes("queries")),
        ("result_rejected", refund.verify(xs[0], True, **MARK), attributes("queries")),
        ("check", refund.check(xs[0], True), []),
        ("batch", refund.verify_batch(xs, ys, **MARK), attributes("queries")),
        ("batch_of_sets", pets.verify_batch([x] * 2, scores=[[2, -1], [0, 1]]), []),
        ("sample", refund.sample(xs, ys), attributes("queries")),
        ("report", summary, []),
        ("report_searched_by_row", hard.validate([{"n": 4, "y": 1}, {"n": -1, "y": 1}]), []),
        ("audit", refund.audit(xs, [True, False, True, True, False], ys), []),
        ("finding_gap", gap, witness),
        ("finding_dead_label", dead_label, witness),
        ("proof", refund.prove("days < 5"), attributes("counterexample")),
        ("diff", refund.diff(stricter), attributes("only_old")),
        ("rejected", _raised(refund.verify_batch, xs[::-1], ys), []),
        ("rule_error", _raised(reqlang.loads, "input a: int\nrule r: a > b"), []),
    ]:
        yield name, thing, [ITSELF, *more]


def cases():
    for group in (_verifiers, _estimators, _taggers, _heads, _results):
        yield from group()
