"""A word and a bool are learnt together."""

import pandas as pd
from sklearn.tree import DecisionTreeClassifier

import reqlang
from reqlang.sklearn import VerifiedClassifier


def test_outputs_of_mixed_types_are_fitted_and_repaired():
    rules = reqlang.loads("output y: {z, m, c}  output f: bool  rule r: f implies y == z")
    y = pd.DataFrame({"f": [True, False, True, True, False], "y": ["z", "m", "m", "m", "m"]})
    model = VerifiedClassifier(DecisionTreeClassifier(), rules).fit([[0], [1], [2], [2], [2]], y)
    assert model.predict([[0], [1], [2]]).tolist() == [[True, "z"], [False, "m"], [False, "m"]]
    assert [p.round(6).tolist() for p in model.predict_proba([[0]])] == [[[0, 1]], [[0, 0, 1]]]
    assert model.score([[0], [1]], y[:2]) == 1
