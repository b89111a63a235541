"""Neural networks as scikit-learn estimators."""

from autograd import import_extra

import_extra("sklearn", "nn.estimators")

from nn.estimators.classifier import MLPClassifier  # noqa: E402
from nn.estimators.regressor import MLPRegressor  # noqa: E402

__all__ = ["MLPClassifier", "MLPRegressor"]
