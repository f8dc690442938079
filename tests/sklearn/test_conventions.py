"""scikit-learn's own checks, and life without scikit-learn."""

import subprocess
import sys

import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils import estimator_checks

from reqlang.sklearn import VerifiedClassifier, VerifiedRegressor

EXCEPTIONS = {
    "check_array_api_input": "it runs only if SCIPY_ARRAY_API was set before SciPy was imported",
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "model",
    [
        VerifiedClassifier(LogisticRegression(), None),
        VerifiedClassifier(DecisionTreeClassifier(random_state=0), None),
        VerifiedRegressor(Ridge(), None),
    ],
    ids=lambda model: type(model.estimator).__name__,
)
def test_estimator_checks(model):
    results = estimator_checks.check_estimator(model, on_fail=None)
    estimator_checks.check_dataframe_column_names_consistency(type(model).__name__, model)
    unpassed = {r["check_name"]: r["exception"] for r in results if r["status"] != "passed"}
    assert len(results) > 50
    assert unpassed.keys() <= EXCEPTIONS.keys(), unpassed


def test_a_missing_extra_names_the_install_command():
    script = "import sys; sys.modules['sklearn'] = None; import reqlang; import reqlang.sklearn"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, encoding="utf-8")
    assert done.returncode == 1
    assert 'pip install "reqlang[sklearn]"' in done.stderr.splitlines()[-1]
