"""Estimators that obey rules, for scikit-learn."""

from reqlang._released import keep_old_names
from reqlang.errors import needing_extra

with needing_extra("sklearn", "scikit-learn"):
    import sklearn  # noqa: F401

from reqlang.sklearn.classifier import VerifiedClassifier
from reqlang.sklearn.linear import MaskedLinearClassifier
from reqlang.sklearn.regressor import VerifiedRegressor

__all__ = ["MaskedLinearClassifier", "VerifiedClassifier", "VerifiedRegressor"]

keep_old_names(__name__)
