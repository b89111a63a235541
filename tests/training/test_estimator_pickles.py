"""Estimators that 0.3.0 fitted and pickled, with what they predicted."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nn

sklearn = pytest.importorskip("sklearn")

SAVED = pickle.loads((Path(__file__).parent / "fixtures/estimators-0.3.0.pickle").read_bytes())
TABLE = pd.DataFrame(SAVED["x"], columns=list("abc"))

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.parametrize("name", SAVED["fits"]),
]


def numbers_from(estimator):
    return getattr(estimator, "predict_proba", estimator.predict)(TABLE)


def test_it_opens_whole_and_trains_on(name):
    content, y, predicted, curve = SAVED["fits"][name]
    estimator = pickle.loads(content)
    np.testing.assert_allclose(numbers_from(estimator), predicted, rtol=1e-9)
    assert (estimator.loss_, estimator.solver, estimator.coefs_[0].shape[0]) == (
        curve[-1],
        "adam",
        3,
    )
    if sklearn.base.is_regressor(estimator):
        np.testing.assert_allclose(nn.predict(estimator.model_, TABLE).squeeze(), predicted)
    estimator.set_params(warm_start=True, max_iter=2).fit(TABLE, y)
    assert len(estimator.loss_curve_) == len(estimator.history_.loss) == len(curve) + 2


def test_its_settings_give_the_same_numbers_again(name):
    content, y, predicted, curve = SAVED["fits"][name]
    estimator = pickle.loads(content).fit(TABLE, y)
    np.testing.assert_allclose(estimator.loss_curve_, curve, rtol=1e-6)
    np.testing.assert_allclose(numbers_from(estimator), predicted, rtol=1e-5)
