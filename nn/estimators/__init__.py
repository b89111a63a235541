"""Neural networks as scikit-learn estimators."""

from autograd import import_extra

import_extra("sklearn", "nn.estimators")

# `import nn` puts these off, to stay quick. Beside scikit-learn's import they cost nothing, and
# nearly every fit needs them.
import autograd.compiler  # noqa: E402, F401
import nn.training.safety  # noqa: E402, F401
from nn.estimators.classifier import MLPClassifier  # noqa: E402
from nn.estimators.regressor import MLPRegressor  # noqa: E402

__all__ = ["MLPClassifier", "MLPRegressor"]
