"""The regressor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.neighbors import NearestNeighbors
from sklearn.utils.metaestimators import available_if

import autograd
from autograd import Tensor
from nn.data import Array, checked_array
from nn.estimators.base import BaseMLP
from nn.estimators.batches import Data
from nn.estimators.exported import Regression
from nn.estimators.settings import Settings
from nn.estimators.tables import measured, measured_at_first, scaler_with
from nn.layers.containers import Sequential
from nn.layers.normalization import Standardize
from nn.layers.unstandardize import Unstandardize
from nn.losses import mse_loss
from nn.module import Module

_ROWS_TO_JUDGE_NOISE = 1000
_OUT_ACTIVATIONS = {"squared_error": "identity", "poisson": "exp"}


@dataclass(eq=False, repr=False, kw_only=True)
class MLPRegressor(RegressorMixin, BaseMLP):  # type: ignore[misc]
    __doc__ = f"""A regressor for one target or several, which takes the place of scikit-learn's.

    `loss` is "squared_error", or "poisson" for counts. Either is halved, as in scikit-learn.
    {Settings.__doc__}"""

    loss: str = "squared_error"

    @available_if(BaseMLP._has_partial_fit)  # type: ignore[untyped-decorator]
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch on these rows.

        The scaling is measured in the first call, and the optimizer is kept between calls.
        """
        with self._all_or_nothing():
            self._learn(X, y, sample_weight, is_partial=True)
        return self

    def predict(self, X: Any) -> Array:
        """The targets in their own units: shape (n,) for one, and (n, k) for several."""
        table = self._outputs(X)
        table = np.exp(table) if self.out_activation_ == "exp" else table
        return table[:, 0] if table.shape[1] == 1 else table

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        tags.target_tags.positive_only = self.loss == "poisson"
        return tags

    def _to_export(self, example: Any) -> tuple[Module, Any, None]:
        """For `nn.export_onnx`: a model that predicts, a checked example, and no labels."""
        model = Regression(self._model(), self.out_activation_ == "exp")
        return model, self._features(example), None

    def __setstate__(self, state: dict[str, Any]) -> None:
        if (scaler := state.pop("target_scaler_", None)) is not None:  # pickled by 0.3.0
            ending = scaler_with(scaler.mean.data, scaler.std.data, Unstandardize)
            state.update(model_=Sequential(*state["model_"], ending).eval())
            state.update(out_activation_="identity")
        super().__setstate__(state)

    # What training asks of a regressor.

    def _begin(self, y: Array, weights: Array | None, is_partial: bool) -> tuple[int, list[Module]]:
        if not isinstance(self.loss, str) or self.loss not in _OUT_ACTIVATIONS:
            raise ValueError(f"loss must be 'squared_error' or 'poisson', not {self.loss!r}")
        self.out_activation_ = _OUT_ACTIVATIONS[self.loss]
        table = self._target_table(y)
        mean, std = np.zeros(table.shape[1]), np.ones(table.shape[1])
        if self.standardize and self.loss == "poisson":
            usual = np.average(table, axis=0, weights=weights)
            mean = np.log(np.where(usual > 0, usual, 1))  # the network gives a factor's logarithm
        elif self.standardize:
            scaler = (measured_at_first if is_partial else measured)(table, weights)
            mean, std = scaler.mean.data, scaler.std.data
        return len(mean), [scaler_with(mean, std, Unstandardize)]

    def _target_table(self, y: Array) -> Array:
        table = checked_array(y, "y").reshape(len(y), -1).astype(np.float64)
        if self.out_activation_ == "exp" and table.min() < 0:
            raise ValueError(f'loss="poisson" is for counts, and y holds {table.min()}')
        return table

    def _encoded(
        self, y: Array, weights: Array | None, ending: list[Any], is_partial: bool
    ) -> tuple[Array, Array | None]:
        if _OUT_ACTIVATIONS.get(self.loss) != self.out_activation_:
            raise ValueError(f"loss={self.loss!r} is not the loss so far; train a new estimator")
        table, mean, std = self._target_table(y), ending[0].mean.data, ending[0].std.data
        if table.shape[1] != len(mean):
            raise ValueError(f"y has {table.shape[1]} targets, and had {len(mean)} before")
        return table / np.exp(mean) if self.loss == "poisson" else (table - mean) / std, weights

    def _loss(self) -> Callable[..., Tensor]:
        return _half_poisson_deviance if self.loss == "poisson" else _half_squared_error

    def _score_of(self, outputs: Array, y: Array, weights: Array | None) -> float:
        predicted = np.exp(outputs.clip(max=80)) if self.loss == "poisson" else outputs
        return float(r2_score(y, predicted, sample_weight=weights)) if len(y) > 1 else np.nan

    def _auto_strength(self, data: Data) -> float:
        """Noise calls for a strong penalty, and each feature for a little, to ignore it if idle."""
        x, y, width = data.x, data.y, data.x.shape[1]
        rows = data.rows if data.weights is None else np.flatnonzero(data.weights)
        rows = rows[:: 1 + (len(rows) - 1) // _ROWS_TO_JUDGE_NOISE]
        # A repeated row would pass for proof that there is no noise.
        distinct = np.unique(np.hstack([x[rows], y[rows]]), axis=0)
        features, targets = np.split(Standardize(distinct)(distinct).numpy(), [width], axis=1)
        return float(12 * _noise_share(features, targets) + min(width, 30) / 10)

    def _auto_sgd_rate(self) -> float:
        """A squared error grows steeper with each feature and unit, and SGD must not overshoot."""
        return float(min(0.01, 1 / (self.n_features_in_ + np.sum(self.hidden_layer_sizes))))


def _half_squared_error(prediction: Any, target: Any, sample_weight: Any = None) -> Tensor:
    return 0.5 * mse_loss(prediction, target, sample_weight=sample_weight)


def _half_poisson_deviance(log_mean: Any, target: Any, sample_weight: Any = None) -> Tensor:
    """y log(y/μ) − y + μ, as a mean over the targets and a weighted one over the rows."""
    z = autograd.as_tensor(log_mean)
    y = autograd.as_tensor(target).astype(z.dtype)
    losses: Tensor = (y * ((y + (y == 0)).log() - z) - y + z.exp()).mean(1)
    if sample_weight is None:
        return losses.mean()
    weights = autograd.as_tensor(sample_weight).astype(z.dtype)
    mean: Tensor = (losses * weights).sum() / (weights.sum() + (weights.sum() == 0))
    return mean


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
