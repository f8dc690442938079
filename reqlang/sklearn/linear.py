"""A linear classifier that is trained behind the verifier."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import accuracy_score
from sklearn.utils import get_tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from reqlang import theory
from reqlang.core import arguments
from reqlang.data.columns import Array, Mask
from reqlang.data.labels import LabelSpace
from reqlang.errors import DataError
from reqlang.scores.layout import listable
from reqlang.sklearn import inputs
from reqlang.sklearn.inputs import Rules, for_rules
from reqlang.sklearn.masked_fit import LOSSES, fit_masked
from reqlang.sklearn.targets import Classes, label_positions
from reqlang.verifier import OnReject, Verifier
from reqlang.wording import given

if TYPE_CHECKING:
    from sklearn.utils import Tags


class MaskedLinearClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Learning-time verification: a linear model in which an infeasible label scores −∞.

    It minimises C·Σ loss + ½‖coef_‖² over the rows whose true label is feasible. With no rules
    and the log loss it is `LogisticRegression`.

    Parameters
    ----------
    rules : Verifier, str, path or None
        A verifier, the path of a rule file, or `None` for no rules.
    features : transformer, optional
        Makes the model's numbers of X. The rules read X as it comes.
    loss : {"log", "margin"}, default "log"
        The log loss, or the hinge max(0, 1 − margin).
    C : float, default 1.0
        The weight of the loss against the penalty.
    tol : float, default 1e-6
        The gradient at which L-BFGS stops.
    max_iter : int, default 1000
        The most steps that it takes.
    on_reject : {"raise", "mark"}, default "raise"
        Whether a row with no feasible output raises `Rejected`, or is marked.

    Attributes
    ----------
    classes_ : ndarray
        Every declared label, sorted.
    coef_, intercept_ : ndarray
        A row for each class, or one for two.
    features_ : transformer or None
    rules_ : Verifier or None
    n_queries_, n_iter_ : int

    Examples
    --------
    >>> import reqlang
    >>> rules = reqlang.loads("input n: int  output y: {0..3}  rule cap: y <= n")
    >>> from reqlang.sklearn import MaskedLinearClassifier
    >>> model = MaskedLinearClassifier(rules).fit([[1], [2], [3]], [1, 2, 3])
    >>> model.predict([[0], [3]]).tolist()
    [0, 3]
    """

    def __init__(
        self,
        rules: Rules = None,
        *,
        features: Any = None,
        loss: Literal["log", "margin"] = "log",
        C: float = 1.0,
        tol: float = 1e-6,
        max_iter: int = 1000,
        on_reject: OnReject = "raise",
    ) -> None:
        self.rules = rules
        self.features = features
        self.loss = loss
        self.C = C
        self.tol = tol
        self.max_iter = max_iter
        self.on_reject = on_reject

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Ask the rules once, for at most K·|S₁| + |S₀| queries, and train on their answers.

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
        self

        Raises
        ------
        DataError
            If a label is not declared, or no true label is feasible.
        """
        settings = self._settings()
        if hasattr(self, "coef_"):  # A failed fit must not leave old weights with new labels.
            delattr(self, "coef_")
        labels = inputs.label_column(y)
        self.rules_ = inputs.rules_of(self)
        self.features_ = None if self.features is None else clone(self.features)
        matrix = self._matrix(X, fit_to=labels)
        weights = inputs.row_weights(sample_weight, len(labels))
        if self.rules_ is None:
            seen, truth = inputs.seen_classes(labels)
            self._classes = Classes(seen, np.arange(len(seen)))
            mask, queries = np.ones((len(labels), len(seen)), dtype=bool), 0
        else:
            self._classes = Classes.of(_space(self.rules_))
            truth, mask, queries = self._sample(self.rules_, X, labels)
        if not weights @ mask[np.arange(len(truth)), truth]:
            raise DataError(
                "there is nothing to learn from: every row has a true label that breaks the "
                "rules, an invalid input or no weight. `rules.validate` says which"
            )
        fit = fit_masked(matrix, truth, mask, weights, **settings)
        if not fit.converged:
            message = f"the fit did not converge in {self.max_iter:,} steps: raise `max_iter`"
            warnings.warn(message, ConvergenceWarning, stacklevel=2)
        self.classes_, self.coef_, self.intercept_ = self._classes.labels, fit.coef, fit.intercept
        self.n_queries_, self.n_iter_ = queries, fit.iterations
        return self

    def predict(self, X: Any) -> Array:
        """Predict the feasible label with the highest score.

        Parameters
        ----------
        X : frame or array-like
            What the model and the rules read.

        Returns
        -------
        ndarray
            A marked row holds `None`.

        Raises
        ------
        Rejected
            If a row has no feasible output, unless `on_reject` is "mark".
        """
        scores = self._scores(self._matrix(X))
        if self.rules_ is None:
            return np.asarray(self.classes_[scores.argmax(axis=1)])
        answers = self.rules_.verify_batch(
            self._inputs(self.rules_, X),
            scores=scores[:, self._classes.places],
            on_reject=self.on_reject,
        )
        return np.asarray(answers.y)

    def predict_proba(self, X: Any) -> Array:
        """Give the softmax over the feasible labels. It is calibrated only by the log loss.

        Parameters
        ----------
        X : frame or array-like
            What the model and the rules read.

        Returns
        -------
        ndarray of shape (n, K)
            A marked row holds NaN.

        Raises
        ------
        Rejected
            If a row has no feasible output, unless `on_reject` is "mark".
        """
        return np.asarray(softmax(self._masked_scores(X), axis=1))

    def predict_log_proba(self, X: Any) -> Array:
        """Give the logarithm of `predict_proba`.

        Parameters
        ----------
        X : frame or array-like
            What the model and the rules read.

        Returns
        -------
        ndarray of shape (n, K)
        """
        return np.asarray(log_softmax(self._masked_scores(X), axis=1))

    def decision_function(self, X: Any) -> Array:
        """Give each class's score, or -1e9 if it is infeasible.

        Parameters
        ----------
        X : frame or array-like
            What the model and the rules read.

        Returns
        -------
        ndarray of shape (n, K)
            For two classes, (n,): the second's lead over the first.

        Raises
        ------
        Rejected
            If a row has no feasible output, unless `on_reject` is "mark".
        """
        scores = self._masked_scores(X)
        if scores.shape[1] == 2:
            scores = scores[:, 1] - scores[:, 0]
        finite = np.clip(scores, -inputs.LARGEST_DECISION / 2, inputs.LARGEST_DECISION / 2)
        return np.where(np.isinf(scores), 2 * finite, finite)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Give the share of rows that are right. A marked row is wrong.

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
        predicted, labels = self.predict(X), inputs.label_column(y)
        inputs.same_rows(predicted, labels)
        if self.rules_ is None:
            return float(accuracy_score(labels, predicted, sample_weight=sample_weight))
        truth = self._classes.places[label_positions(_space(self.rules_), labels)]
        weights = inputs.row_weights(sample_weight, len(labels))
        return float(np.average(predicted == self.classes_[truth], weights=weights))

    def bound(self, X: Any, Y: Any, *, margin: float, radius: float, delta: float) -> theory.Bound:
        """Bound the true error by Theorem 6.1.

        X and Y may be the training sample, if `margin`, `radius` and `features` were fixed
        without it. The intercept counts as a weight on a constant 1.

        Parameters
        ----------
        X : frame or array-like
            What the model and the rules read.
        Y : array-like
            The true label of each row.
        margin : float
            A row counts as wrong unless its true label leads by this much.
        radius : float
            The longest weight vector that the bound covers.
        delta : float
            The probability that the bound fails.

        Returns
        -------
        reqlang.theory.Bound

        Raises
        ------
        DataError
            If a weight vector is longer than `radius`.
        """
        check_is_fitted(self)
        longest = float(np.hypot(np.linalg.norm(self.coef_, axis=1), self.intercept_).max())
        if longest > inputs.positive("radius", radius):
            raise DataError(
                f"the longest weight vector, with its intercept, is {longest:.6g} long, which is "
                f"beyond `radius` = {radius:g}: the bound does not cover this model"
            )
        labels, matrix = inputs.label_column(Y), self._matrix(X)
        inputs.same_rows(matrix, labels)
        if self.rules_ is not None:
            truth, mask, _ = self._sample(self.rules_, X, labels)
        else:  # A label that the model never saw is an error, like a row of S₀.
            matches = labels[:, None].astype(object) == self.classes_
            truth = matches.argmax(axis=1)
            mask = np.broadcast_to(matches.any(axis=1, keepdims=True), matches.shape)
        return theory.margin_bound(
            theory.margins(self._scores(matrix), truth, mask),
            classes=len(self.classes_),
            complexity=theory.linear_complexity(inputs.with_constant(matrix), radius),
            margin=margin,
            delta=delta,
        )

    def _settings(self) -> dict[str, Any]:
        arguments.choice("loss", self.loss, tuple(LOSSES))
        arguments.policy("best", self.on_reject)
        if not arguments.optional_count("max_iter", self.max_iter):
            raise DataError(f"`max_iter` is a whole number above 0, got {given(self.max_iter)}")
        if self.features is not None and not hasattr(self.features, "transform"):
            raise DataError(f"`features` must be a transformer, got {given(self.features)}")
        C, tol = inputs.positive("C", self.C), inputs.positive("tol", self.tol)
        return {"loss": self.loss, "C": C, "tol": tol, "max_iter": self.max_iter}

    def _matrix(self, X: Any, fit_to: Array | None = None) -> Any:
        """The numbers that the model reads."""
        fitting = fit_to is not None
        if not fitting:
            check_is_fitted(self)
        if isinstance(X, dict) and not sparse.issparse(X):
            raise DataError("scikit-learn takes no mapping of columns as X: make it a frame")
        numeric = {"accept_sparse": "csr", "dtype": np.float64}
        if self.features_ is None:
            with inputs.reading("without `features`, the model reads X as numbers"):
                matrix = validate_data(self, X, reset=fitting, **numeric)
        else:
            with inputs.reading("`features` must make numbers of X"):
                matrix = check_array(inputs.transformed(self.features_, X, fit_to), **numeric)
            if fitting:  # The transformer checks later input against these.
                validate_data(self, X, skip_check_array=True)
        if fit_to is not None:
            inputs.same_rows(matrix, fit_to)
        return matrix

    def _inputs(self, verifier: Verifier, X: Any) -> Any:
        return for_rules(verifier, X, getattr(self, "feature_names_in_", None))

    def _sample(self, verifier: Verifier, X: Any, labels: Array) -> tuple[Array, Mask, int]:
        """The true labels and the mask, both in the order of `classes_`, and their cost."""
        truth = self._classes.places[label_positions(_space(verifier), labels)]
        sample = verifier.sample(self._inputs(verifier, X), labels)
        return truth, sample.mask.take(self._classes.order, axis=1), sample.queries

    def _scores(self, matrix: Any) -> Array:
        scores: Array = matrix @ self.coef_.T + self.intercept_
        return np.hstack([np.zeros_like(scores), scores]) if len(self.classes_) == 2 else scores

    def _masked_scores(self, X: Any) -> Array:
        scores = self._scores(self._matrix(X))
        if self.rules_ is None:
            return scores
        rows = self._inputs(self.rules_, X)
        mask = self.rules_.mask(rows).take(self._classes.order, axis=1)
        rejected = ~mask.any(axis=1)
        if rejected.any() and self.on_reject != "mark":
            self.rules_.verify_batch(rows, strategy="minimum")  # Raises, with the reason.
        scores[~mask] = -np.inf
        scores[rejected] = np.nan
        return scores

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        if hasattr(self.features, "__sklearn_tags__"):
            tags.input_tags = get_tags(self.features).input_tags
        return tags


def _space(verifier: Verifier) -> LabelSpace:
    return listable(verifier.constraint.labels, "`MaskedLinearClassifier`")
