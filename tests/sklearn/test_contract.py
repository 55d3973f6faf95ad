"""scikit-learn's own checks, on every estimator with its default parameters."""

import subprocess
import sys

import pytest
from sklearn.base import BaseEstimator
from sklearn.utils import estimator_checks as checks

from calibrant import sklearn as adapters

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

KINDS = [getattr(adapters, name) for name in adapters.__all__]
ESTIMATORS = [kind for kind in KINDS if issubclass(kind, BaseEstimator)]
# This check runs only where SCIPY_ARRAY_API is set.
CONTRADICTED = {adapters.MLR: {"check_array_api_input": "Its columns are linearly dependent."}}
OF_OUTPUT = (
    checks.check_get_feature_names_out_error,
    checks.check_transformer_get_feature_names_out,
    checks.check_transformer_get_feature_names_out_pandas,
    checks.check_set_output_transform,
    checks.check_set_output_transform_pandas,
    checks.check_global_output_transform_pandas,
)


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_estimator_checks(kind):
    checks.check_estimator(kind(), expected_failed_checks=CONTRADICTED.get(kind))
    checks.check_dataframe_column_names_consistency(kind.__name__, kind())
    for check in OF_OUTPUT if hasattr(kind, "transform") else ():
        check(kind.__name__, kind())


def test_without_scikit_learn_the_import_says_how_to_install_it():
    script = "import sys; sys.modules['sklearn'] = None; import calibrant; import calibrant.sklearn"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "pip install scikit-learn" in done.stderr.splitlines()[-1]
