"""A scikit-learn classifier with the verifier behind it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import logit
from sklearn.base import ClassifierMixin
from sklearn.frozen import FrozenEstimator
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_consistent_length, check_is_fitted

from reqlang.core import batch
from reqlang.core.batch_results import BatchResult
from reqlang.core.marginals import marginals
from reqlang.data.column_sources import set_labels
from reqlang.data.columns import Array, Mask
from reqlang.data.labels import LabelSpace
from reqlang.errors import DataError, UnsupportedError
from reqlang.scores.layout import item_space, listable
from reqlang.scores.reading import ScoreArguments, read_label
from reqlang.sklearn import responses
from reqlang.sklearn.inputs import LARGEST_DECISION
from reqlang.sklearn.targets import (
    Classes,
    Target,
    check_declared,
    declared_positions,
    decoded,
    encoded,
    indicators,
)
from reqlang.sklearn.wrapper import Wrapper, take
from reqlang.verifier import Verifier
from reqlang.wording import named


def _model_has(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(getattr(self, "estimator_", self.estimator), method)


def _has_decision_function(self: Any) -> bool:
    target = getattr(self, "_target", None)
    one_output = target is None or len(target.columns) == 1
    return one_output and _model_has("decision_function")(self)


class VerifiedClassifier(ClassifierMixin, Wrapper):  # type: ignore[misc]
    """A classifier whose infeasible predictions become the best feasible ones.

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
    classes_ : ndarray, or a list for several outputs
        Every declared label.

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
    >>> from sklearn.dummy import DummyClassifier
    >>> from reqlang.sklearn import VerifiedClassifier
    >>> model = VerifiedClassifier(DummyClassifier(), rules).fit([[3], [3], [1]], [3, 3, 1])
    >>> model.predict([[3], [2]]).tolist()
    [3, 1]
    """

    def predict(self, X: Any) -> Any:
        """Predict feasible labels.

        Parameters
        ----------
        X : frame or array-like
            What the model and the rules read.

        Returns
        -------
        ndarray
            A marked row holds `None`, or no members.

        Raises
        ------
        Rejected
            If a row has no feasible output, unless `on_reject` is "mark".
        """
        check_is_fitted(self)
        return self.estimator_.predict(X) if self.rules_ is None else self._predict(X)[0]

    @available_if(_model_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> Any:
        """Give the model's probabilities, given that the rules hold.

        Parameters
        ----------
        X : frame or array-like
            What the model and the rules read.

        Returns
        -------
        ndarray, or a list for several outputs
            In the order of `classes_`. A marked row holds NaN.

        Raises
        ------
        Rejected
            If a row has no feasible output, unless `on_reject` is "mark".
        """
        check_is_fitted(self)
        if self.rules_ is None:
            return self.estimator_.predict_proba(X)
        if self.rules_.constraint.labels is None:
            return self._marginals(X, "probs")
        probs, feasible, order = self._masked(X, "probs")
        probs = np.where(feasible, np.maximum(probs, 0), 0)  # An unseen label's is -inf.
        probs = np.where(probs.any(axis=1, keepdims=True), probs, feasible)
        with np.errstate(invalid="ignore"):
            return (probs / probs.sum(axis=1, keepdims=True))[:, order]

    @available_if(_model_has("predict_proba"))  # type: ignore[untyped-decorator]
    def predict_log_proba(self, X: Any) -> Any:
        """Give the logarithm of `predict_proba`.

        Parameters
        ----------
        X : frame or array-like
            What the model and the rules read.

        Returns
        -------
        ndarray, or a list for several outputs
        """
        probs = self.predict_proba(X)
        with np.errstate(divide="ignore"):
            return list(map(np.log, probs)) if isinstance(probs, list) else np.log(probs)

    @available_if(_has_decision_function)  # type: ignore[untyped-decorator]
    def decision_function(self, X: Any) -> Any:
        """Give the model's decision values, under the rules.

        Parameters
        ----------
        X : frame or array-like
            What the model and the rules read.

        Returns
        -------
        ndarray
            An infeasible label has -1e9. A set has log-odds given the rules.

        Raises
        ------
        Rejected
            If a row has no feasible output, unless `on_reject` is "mark".
        """
        check_is_fitted(self)
        if self.rules_ is None:
            return self.estimator_.decision_function(X)
        if self.rules_.constraint.labels is None:
            chances = np.clip(self._marginals(X, "scores"), 0, 1)
            return np.clip(logit(chances), -LARGEST_DECISION, LARGEST_DECISION)
        scores, feasible, order = self._masked(X, "scores")
        scores = np.where(
            feasible, np.clip(scores, -LARGEST_DECISION / 2, LARGEST_DECISION), -LARGEST_DECISION
        )
        scores[~feasible.any(axis=1)] = np.nan
        scores, feasible = scores[:, order], feasible[:, order]
        if len(order) != 2:
            return scores
        margin = scores[:, 1] - scores[:, 0]
        return np.where(feasible.all(axis=1), margin, np.sign(margin) * LARGEST_DECISION)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of rows that are wholly right. A marked row is wrong.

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
        check_is_fitted(self)
        if self.rules_ is None:
            return float(super().score(X, y, sample_weight))
        rules, target = self._fitted()
        predicted, ok = self._predict(X)
        truth = target.table(indicators(rules.constraint.outputs, y), "`y`")
        check_consistent_length(predicted, truth, sample_weight)
        for space, column in zip(
            responses.column_spaces(rules.constraint, target), truth.T, strict=True
        ):
            declared_positions(space, list(dict.fromkeys(column.tolist())), "y")
        right = (predicted.reshape(truth.shape) == truth).all(axis=1)
        return float(np.average(right & ok, weights=sample_weight))

    def _read_target(self, rules: Verifier, y: Any) -> tuple[Target, Any]:
        fields = rules.constraint.outputs
        if not fields:
            raise UnsupportedError("`VerifiedClassifier` needs rules that declare an output")
        for field in fields:
            if LabelSpace.of(field.name, field.type) is None and set_labels(field.type) is None:
                raise UnsupportedError(
                    f"{named(field.name)} is a {field.type.spelling}, and `VerifiedClassifier` "
                    "predicts enums, bools, rows, ints with both bounds, and sets of enums or rows"
                )
        target, y = Target.of(fields, y), indicators(fields, y)
        if y is not None:
            table = target.table(y, "`y`")
            spaces = responses.column_spaces(rules.constraint, target)
            mixed = len({isinstance(space.members[0], str) for space in spaces}) > 1
            if mixed and not isinstance(self.estimator, FrozenEstimator):
                if isinstance(y, list | tuple):  # NumPy would make text of it all.
                    table = np.array(y, dtype=object)
                return replace(target, coded=True), encoded(table, spaces)
        return target, y

    def _adopt(self, model: Any, rules: Verifier | None, target: Target | None) -> None:
        if not hasattr(model, "classes_"):
            raise DataError(f"`estimator` must be a classifier, and {model!r} has no `classes_`")
        if rules is None or target is None:
            self.classes_ = model.classes_
            return
        spaces = responses.column_spaces(rules.constraint, target)
        for space, labels in zip(spaces, responses.known_labels(model, target.width), strict=True):
            listed = listable(space, "`classes_`")
            if not target.coded:
                check_declared(listed, labels)
        first, *others = target.columns.values()
        if others:
            self.classes_ = [Classes.of(space).labels for space in spaces]
        elif isinstance(first, int):
            self.classes_ = Classes.of(spaces[0]).labels
        else:
            members = Classes.of(listable(item_space(rules.constraint.outputs[0]), "`classes_`"))
            self.classes_ = members.labels[members.places][np.argsort(first)]

    def _verify(self, X: Any, answers: Any) -> BatchResult:
        rules, target = self._fitted()
        constraint, model = rules.constraint, self.estimator_
        table = target.table(answers, "the estimator's prediction")
        if target.coded:
            table = decoded(table, responses.column_spaces(constraint, target))
        Y = target.split(table) if constraint.labels is None else table[:, 0]
        kinds = [what for what, method in responses.METHODS.items() if hasattr(model, method)]
        no_choice = constraint.labels is not None and constraint.labels.size <= 2
        if self.strategy == "minimum" or no_choice or not kinds:
            return rules.verify_batch(self._inputs(X), Y, strategy=self.strategy, on_reject="mark")

        def fetch(rows: Array) -> ScoreArguments:
            return responses.model_scores(model, take(X, rows), kinds[0], constraint, target)

        return batch.verify_batch(rules.problem, self._inputs(X), Y, fetch, minimum=False)

    def _predict(self, X: Any) -> tuple[Array, Mask]:
        rules, target = self._fitted()
        answers = self.estimator_.predict(X)
        results = self._unless_rejected(self._verify(X, answers))
        if rules.constraint.labels is not None:
            return results.y, results.ok
        parts = target.by_name(results.y)
        own = None if target.coded else getattr(answers, "dtype", None)
        if own is not None and own.kind in "iuf":
            parts = {name: p.astype(own) if p.dtype == bool else p for name, p in parts.items()}
        kinds = {part.dtype.kind for part in parts.values()}
        alike = len(kinds) == 1 or kinds <= set("iuf")
        return target.joined(
            parts, np.result_type(*parts.values()) if alike else object
        ), results.ok

    def _masked(self, X: Any, what: str) -> tuple[Array, Mask, Array]:
        """For one label: scores and the mask in declared order, and the order of `classes_`."""
        rules = self._fitted()[0]
        space = listable(rules.constraint.labels, "`mask`")
        known = responses.label_scores(self.estimator_, X, what)
        scores = read_label(space, known, None, batch=True).compared
        feasible = np.broadcast_to(rules.mask(self._inputs(X)), scores.shape)
        if self.on_reject != "mark":
            self._rejected(X, np.flatnonzero(~feasible.any(axis=1))[:1])
        return scores, feasible, Classes.of(space).order

    def _marginals(self, X: Any, what: str) -> Array | list[Array]:
        rules, target = self._fitted()
        scores = responses.model_scores(self.estimator_, X, what, rules.constraint, target)
        tables = marginals(rules.problem, self._inputs(X), scores)
        # Zeros may also mean that the empty set alone is feasible.
        zeros = np.flatnonzero(~np.any([table.any(axis=1) for table in tables], axis=0))
        rejected = self._rejected(X, zeros)
        for table in tables:
            table[rejected] = np.nan
        parts = dict(zip(target.columns, tables, strict=True))
        if len(parts) == 1:
            return target.joined(parts, np.float64)
        spaces, columns = responses.column_spaces(rules.constraint, target), {}
        for name, at in target.columns.items():
            if isinstance(at, int):
                columns[at] = parts[name][:, Classes.of(spaces[at]).order]
            else:
                pairs = (np.column_stack([1 - p, p]) for p in parts[name].T)
                columns |= dict(zip(at, pairs, strict=True))
        return [columns[at] for at in range(target.width)]

    def _rejected(self, X: Any, rows: Array) -> Array:
        """Those of the rows that `predict` rejects. Raises as it does."""
        if not len(rows):
            return rows
        part = take(X, rows)
        results = self._unless_rejected(self._verify(part, self.estimator_.predict(part)), rows)
        rejected: Array = rows[~results.ok]
        return rejected
