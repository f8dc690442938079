"""What the two wrappers share: fitting the model, and showing X to the rules."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, ClassVar, Self

import numpy as np
from sklearn import get_config
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags, indexable
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from reqlang.core import arguments
from reqlang.core.batch_results import BatchResult
from reqlang.core.results import rejection
from reqlang.data.columns import Array
from reqlang.errors import UnsupportedError
from reqlang.scores.headings import headings_of
from reqlang.sklearn.inputs import Rules, for_rules, rules_of
from reqlang.sklearn.targets import Target
from reqlang.verifier import OnReject, Strategy, Verifier


class Wrapper(MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    # `fit` only hands the weights on, so it is the model that must request them.
    __metadata_request__fit: ClassVar[dict[str, str]] = {"sample_weight": UNUSED}

    _headings: list[Any] | None = None  # Of the X that `fit` was given. Old pickles have none.

    def __init__(
        self,
        estimator: Any,
        rules: Rules,
        *,
        strategy: Strategy = "best",
        on_reject: OnReject = "raise",
    ) -> None:
        self.estimator = estimator
        self.rules = rules
        self.strategy = strategy
        self.on_reject = on_reject

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit a clone of the estimator, which does not see the rules.

        Parameters
        ----------
        X : frame or array-like
            What the model and the rules read.
        y : array-like
            The true output of each row.
        sample_weight : array-like, optional
            The weight of each row.
        **params
            For the estimator's `fit`.

        Returns
        -------
        self

        Raises
        ------
        DataError
            If X lacks an input, or y does not fit the outputs.
        UnsupportedError
            If the outputs are not of a type that this estimator predicts.
        """
        arguments.policy(self.strategy, self.on_reject)
        rules = rules_of(self)
        target = None
        if rules is not None:
            rules.problem.refuse_nested(f"`{type(self).__name__}`")
            target, y = self._read_target(rules, y)
        model = clone(self.estimator)
        model.fit(X, y, **self._fit_params(sample_weight, params))
        headings = headings_of(X)
        if rules is not None and X is not None and rules.constraint.inputs is not None:
            # So that a missing column is reported now, and not at the first prediction.
            first = for_rules(rules, take(X, np.arange(1)), _column_names(model, headings))
            rules.constraint.read_inputs(first, 1)
        self._adopt(model, rules, target)
        self.estimator_, self.rules_, self._target = model, rules, target
        self._headings = headings
        return self

    def verify(self, X: Any) -> BatchResult:
        """Predict, with each row's status, the rules that it broke and its queries.

        Parameters
        ----------
        X : frame or array-like
            What the model and the rules read.

        Returns
        -------
        BatchResult

        Raises
        ------
        Rejected
            If a row has no feasible output, unless `on_reject` is "mark".
        """
        check_is_fitted(self)
        arguments.policy(self.strategy, self.on_reject)
        if self.rules_ is None:
            raise UnsupportedError("`verify` needs rules, and this estimator has `rules=None`")
        return self._unless_rejected(self._verify(X, self.estimator_.predict(X)))

    @property
    def n_features_in_(self) -> int:
        count: int = len(self._headings or ()) or self.estimator_.n_features_in_
        return count

    @property
    def feature_names_in_(self) -> Array:
        if (names := _column_names(self.estimator_, self._headings)) is None:
            raise AttributeError("`feature_names_in_` is set only by a fit on named columns")
        return names

    def get_metadata_routing(self) -> Any:
        """`fit` hands its metadata to the estimator, and `score` takes its own weights."""
        mapping = MethodMapping().add(caller="fit", callee="fit")
        router = MetadataRouter(owner=type(self).__name__).add_self_request(self)
        return router.add(estimator=self.estimator, method_mapping=mapping)

    def __sklearn_tags__(self) -> Any:
        tags, inner = super().__sklearn_tags__(), deepcopy(get_tags(self.estimator))
        tags.input_tags, tags.non_deterministic = inner.input_tags, inner.non_deterministic
        tags.target_tags = inner.target_tags
        tags.classifier_tags = tags.classifier_tags and (
            inner.classifier_tags or tags.classifier_tags
        )
        tags.regressor_tags = tags.regressor_tags and (inner.regressor_tags or tags.regressor_tags)
        return tags

    def _read_target(self, rules: Verifier, y: Any) -> tuple[Target, Any]:
        """Where the outputs stand in y, and y as the model takes it."""
        raise NotImplementedError

    def _adopt(self, model: Any, rules: Verifier | None, target: Target | None) -> None:
        """Check a fitted model against the rules, and set what follows from the two."""

    def _verify(self, X: Any, answers: Any) -> BatchResult:
        """Rejected rows are marked."""
        raise NotImplementedError

    def _fitted(self) -> tuple[Verifier, Target]:
        assert self.rules_ is not None
        assert self._target is not None
        return self.rules_, self._target

    def _inputs(self, X: Any) -> object:
        return for_rules(self._fitted()[0], X, _column_names(self.estimator_, self._headings))

    def _unless_rejected(self, results: BatchResult, rows: Array | None = None) -> BatchResult:
        """`rows` tells where the results stand in the caller's X, if they are of a part."""
        arguments.policy(self.strategy, self.on_reject)
        if self.on_reject == "raise" and not results.ok.all():
            at = int(results.ok.argmin())
            raise rejection(results[at], at if rows is None else int(rows[at]))
        return results

    def _fit_params(self, weights: Any, params: dict[str, Any]) -> dict[str, Any]:
        if get_config()["enable_metadata_routing"]:
            given = params if weights is None else {**params, "sample_weight": weights}
            return dict(process_routing(self, "fit", **given).estimator.fit)
        if weights is None:
            return params
        name, model = "", self.estimator
        while isinstance(model, Pipeline):  # It takes no weights, except by a step's name.
            step, model = model.steps[-1]
            name += f"{step}__"
        return {f"{name}sample_weight": weights, **params}


def take(X: Any, rows: Array) -> Any:
    if isinstance(X, Mapping):
        return {name: take(column, rows) for name, column in X.items()}
    return _safe_indexing(indexable(X)[0], rows)


def _column_names(model: Any, headings: list[Any] | None) -> Array | None:
    """The names that the columns of a bare array have for the model.

    Its `feature_names_in_` is not enough: some pipelines keep no names, and LightGBM alters or
    invents them. But only that tells the order in which a frozen model was fitted.
    """
    names = list(getattr(model, "feature_names_in_", ()))
    if headings and all(isinstance(heading, str) for heading in headings):
        names = names if sorted(names) == sorted(headings) else headings
    elif names == [f"Column_{at}" for at in range(len(names))]:
        return None
    return np.array(names, dtype=object)
