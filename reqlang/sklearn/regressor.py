"""A scikit-learn regressor with the verifier behind it."""

from __future__ import annotations

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils.validation import check_is_fitted

from reqlang.core.batch_results import BatchResult
from reqlang.data.columns import Array
from reqlang.errors import UnsupportedError
from reqlang.language.types import NumberType, SeqType, Type
from reqlang.sklearn.targets import Target
from reqlang.sklearn.wrapper import Wrapper
from reqlang.verifier import Verifier
from reqlang.wording import named

_EXACT = 2**53  # A double holds every whole number up to here.


class VerifiedRegressor(RegressorMixin, Wrapper):  # type: ignore[misc]
    """A regressor whose infeasible predictions are moved to the nearest feasible ones.

    Parameters
    ----------
    estimator : estimator
        The model. A clone of it is fitted.
    rules : Verifier, str, path or None
        A verifier, the path of a rule file, or `None` for no rules.
    strategy : {"best", "minimum"}, default "best"
        Repair to the best feasible output, or to the smallest.
    on_reject : {"raise", "mark"}, default "raise"
        Whether a row with no feasible output raises `Rejected`, or is marked.

    Attributes
    ----------
    estimator_ : estimator
        The fitted model.
    rules_ : Verifier or None

    Examples
    --------
    >>> import reqlang
    >>> from sklearn.dummy import DummyRegressor
    >>> from reqlang.sklearn import VerifiedRegressor
    >>> rules = reqlang.loads("input cost: real  output price: real  rule floor: price >= cost")
    >>> model = VerifiedRegressor(DummyRegressor(), rules).fit([[10], [20]], [20, 30])
    >>> model.predict([[10], [40]]).tolist()
    [25.0, 40.0]
    """

    def predict(self, X: Any) -> Any:
        """Predict feasible numbers.

        Parameters
        ----------
        X : frame or array-like
            What the model and the rules read.

        Returns
        -------
        ndarray
            In the shape of the estimator's own. A marked row holds NaN.

        Raises
        ------
        Rejected
            If a row has no feasible output, unless `on_reject` is "mark".
        """
        check_is_fitted(self)
        answers = self.estimator_.predict(X)
        if self.rules_ is None:
            return answers
        results = self._unless_rejected(self._verify(X, answers))
        target = self._fitted()[1]
        parts = {}
        for name, values in target.by_name(results.y).items():
            if isinstance(at := target.columns[name], list):
                rows = [[None] * len(at) if row is None else row for row in values]
                values = np.array(rows, dtype=object).reshape(len(rows), len(at))
            parts[name] = _doubles(values)
        return target.joined(parts, np.result_type(*parts.values())).reshape(np.shape(answers))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give R². A marked row earns nothing: it counts as predicting the mean of y.

        Parameters
        ----------
        X : frame or array-like
            What the model and the rules read.
        y : array-like
            The true output of each row.
        sample_weight : array-like, optional
            The weight of each row.

        Returns
        -------
        float
        """
        predicted = self.predict(X)
        if self.rules_ is not None:
            target = self._fitted()[1]
            y, predicted = target.table(y, "`y`"), target.table(predicted, "the prediction")
            mean = np.average(y, axis=0, weights=sample_weight)
            predicted = np.where(np.isnan(predicted.astype(float)), mean, predicted)
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def _read_target(self, rules: Verifier, y: Any) -> tuple[Target, Any]:
        fields = rules.problem.rule_file("`VerifiedRegressor`").outputs
        if not fields:
            raise UnsupportedError("`VerifiedRegressor` needs rules that declare an output")
        for field in fields:
            if _number(field.type) is None:
                raise UnsupportedError(
                    f"{named(field.name)} is a {field.type.spelling}, and `VerifiedRegressor` "
                    "predicts numbers, or sequences of a fixed number of them"
                )
        target = Target.of(fields, y)
        if y is not None:
            target.table(y, "`y`")
        return target, y

    def _verify(self, X: Any, answers: Any) -> BatchResult:
        rules, target = self._fitted()
        parts = target.split(target.table(answers, "the estimator's prediction"))
        for output in rules.program.outputs:
            number = _number(output.type)
            if number and number.whole and parts[output.name].dtype.kind == "f":
                parts[output.name] = np.rint(parts[output.name])
        return rules.verify_batch(self._inputs(X), parts, strategy=self.strategy, on_reject="mark")


def _number(kind: Type) -> NumberType | None:
    item = kind.item if isinstance(kind, SeqType) and kind.length else kind
    return item if isinstance(item, NumberType) else None


def _doubles(values: Array) -> Array:
    """As doubles, unless that would round a whole number away from the one that was verified."""
    doubles = values.astype(np.float64)
    if values.dtype.kind == "f" or not (np.abs(doubles) >= _EXACT).any():
        return doubles
    return np.where(np.isnan(doubles), np.nan, values.astype(object))
