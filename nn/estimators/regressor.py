"""The regressor."""

from typing import Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.neighbors import NearestNeighbors

from autograd import Tensor
from nn.data import Array, checked_array
from nn.estimators.base import BaseMLP
from nn.estimators.tables import measured, standardized
from nn.layers.normalization import Standardize
from nn.losses import mse_loss

_ROWS_TO_JUDGE_NOISE = 1000


class MLPRegressor(RegressorMixin, BaseMLP):  # type: ignore[misc]
    __doc__ = f"""A regressor for one target or several, trained on half the squared error.

    `model_` predicts standardized targets, and `target_scaler_` holds their mean and spread.

    {BaseMLP.__doc__}"""

    def _fit(self, x: Array, y: Array, weights: Array | None) -> None:
        table = checked_array(y, "y").reshape(len(x), -1).astype(np.float64)
        outputs = table.shape[1]
        self.target_scaler_ = measured(table, weights) if self.standardize else Standardize(outputs)
        scaled = standardized(table, self.target_scaler_, np.float64)
        self._train(x, scaled, outputs, _half_squared_error, weights)

    def predict(self, X: Any) -> Array:
        """The targets in their own units: shape (n,) for one, and (n, k) for several."""
        scaled = self._outputs(X)
        table: Array = scaled * self.target_scaler_.std.data + self.target_scaler_.mean.data
        return table[:, 0] if table.shape[1] == 1 else table

    def _auto_strength(self, x: Array, y: Array, weights: Array | None) -> float:
        """Noise calls for a strong penalty, and each feature for a little, to ignore it if idle."""
        rows = np.arange(len(x)) if weights is None else np.flatnonzero(weights)
        rows = rows[:: 1 + (len(rows) - 1) // _ROWS_TO_JUDGE_NOISE]
        # A repeated row would pass for proof that there is no noise.
        distinct = np.unique(np.hstack([x[rows], y[rows]]), axis=0)
        features, targets = np.split(Standardize(distinct)(distinct).numpy(), [x.shape[1]], axis=1)
        return float(12 * _noise_share(features, targets) + min(x.shape[1], 30) / 10)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


def _half_squared_error(prediction: Tensor, target: Tensor, sample_weight: Any = None) -> Tensor:
    return 0.5 * mse_loss(prediction, target, sample_weight=sample_weight)


def _noise_share(x: Array, y: Array) -> float:
    """At most this share of standardized targets' variance is noise.

    It is what a plane leaves unexplained, or what differs between nearest neighbours, if less.
    """
    bounds = [1.0]
    if len(x) > 1:
        nearest = NearestNeighbors(n_neighbors=1).fit(x).kneighbors()[1][:, 0]
        bounds.append(float(np.mean((y - y[nearest]) ** 2) / 2))
    if (freedom := len(x) - x.shape[1] - 1) > 0:
        errors = x @ np.linalg.lstsq(x, y)[0] - y
        bounds.append(float(np.mean(errors**2) * len(x) / freedom))
    return min(bounds)
