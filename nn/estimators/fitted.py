"""What an estimator offers once it is fitted: outputs, attributes, pruning and pickling."""

import copy
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from nn.data import Array, checked_array, refuse_other_columns
from nn.estimators.coefficients import Coefficients
from nn.estimators.descent import Descent
from nn.estimators.networks import main_path, outputs_for
from nn.estimators.settings import Settings
from nn.estimators.tables import Table, checked_table, standardized
from nn.layers.containers import Sequential
from nn.layers.linear import Linear
from nn.pruning import hidden_layers, prune
from nn.training.history import History
from nn.training.prediction import predict

ANY_TABLE = {"accept_sparse": "csr", "dtype": "numeric", "ensure_all_finite": False}
_SAVED = (
    *("n_features_in_", "feature_names_in_", "_is_sparse"),
    *("classes_", "multilabel_", "out_activation_"),
    *("loss_curve_", "validation_scores_", "n_iter_", "t_"),
)


class Fitted(Settings, BaseEstimator):  # type: ignore[misc]
    model_: Sequential
    history_: History
    loss_curve_: list[float]
    n_iter_: int
    t_: int = 0
    validation_scores_: list[float] | None = None

    _is_sparse = False  # whether the first training table was mostly zeros
    _descent: Descent | None = None  # kept for further training
    _lent: Coefficients | None = None

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _model(self) -> Sequential:
        """`model_`, with any changes that were made to `coefs_` and `intercepts_`."""
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        if self._lent is not None:
            self._lent.write_back()
        return self.model_

    # Predicting.

    def _is_plain(self, X: Any) -> bool:
        """scikit-learn's validation takes longer than a row's prediction, and passes such an X."""
        is_table = type(X) is np.ndarray and X.dtype.kind == "f" and X.ndim == 2 and X.size > 0
        has_names = "feature_names_in_" in vars(self)
        return is_table and X.shape[1] == self.n_features_in_ and not has_names

    def _check_columns(self, X: Any, is_first: bool = False) -> None:
        """scikit-learn names no column at fault, and looks at labels only if they are text."""
        if hasattr(X, "columns"):
            checked_array(X, "X")
        if not is_first and "feature_names_in_" not in vars(self):
            refuse_other_columns(self.model_._columns or {}, X, "X", only_reordered=True)

    def _features(self, X: Any) -> Table:
        if not self._is_plain(X):
            self._check_columns(X)
            X = validate_data(self, X, reset=False, **ANY_TABLE)
        return checked_table(X)

    def _outputs(self, X: Any) -> Array:
        model, x = self._model(), self._features(X)
        if not (self._is_sparse and sparse.issparse(x)):
            return np.asarray(predict(model, x), np.float64)
        scaler, network, *unscalers = model
        outputs = outputs_for(network, standardized(x, scaler, network.parameters()[0].dtype))
        return np.asarray(unscalers[0](outputs).data if unscalers else outputs, np.float64)

    def prune(self, X: Any, *, keep: Any) -> Self:
        """A fitted copy with the share `keep` of each hidden layer's units; see `nn.prune`."""
        model, smaller = self._model(), copy.copy(self)
        smaller.model_, smaller._descent = prune(model, self._features(X), keep=keep), None
        smaller.hidden_layer_sizes = tuple(layer.width for layer in hidden_layers(smaller.model_))
        for name in (
            "history_",
            "loss_curve_",
            "validation_scores_",
        ):  # further training adds to them
            setattr(smaller, name, copy.deepcopy(getattr(self, name)))
        return smaller

    # scikit-learn's attributes.

    def _coefficients(self) -> Coefficients:
        now = Coefficients(self._model())
        if self._lent is None or not self._lent.agrees_with([*now.coefs, *now.intercepts]):
            self._lent = now
        return self._lent

    def _set_coefficients(self, name: str, arrays: Any) -> None:
        lent = self._coefficients()
        before = getattr(lent, name)
        setattr(lent, name, list(arrays))
        try:
            lent.write_back()
        except BaseException:
            setattr(lent, name, before)
            raise

    @property
    def coefs_(self) -> Any:
        """Each layer's weights, of shape (in, out), for raw features. They may be changed."""
        return self._coefficients().coefs

    @coefs_.setter
    def coefs_(self, arrays: Any) -> None:
        self._set_coefficients("coefs", arrays)

    @property
    def intercepts_(self) -> Any:
        """Each layer's biases, to go with `coefs_`."""
        return self._coefficients().intercepts

    @intercepts_.setter
    def intercepts_(self, arrays: Any) -> None:
        self._set_coefficients("intercepts", arrays)

    @property
    def n_layers_(self) -> int:
        return 1 + sum(isinstance(layer, Linear) for layer in main_path(self._model()[1]))

    @property
    def n_outputs_(self) -> int:
        return int(main_path(self._model()[1])[-1].out_features)

    @property
    def loss_(self) -> float:
        return self.loss_curve_[-1]

    @property
    def best_loss_(self) -> float | None:
        return None if self.validation_scores_ else min(self.loss_curve_)

    @property
    def best_validation_score_(self) -> float | None:
        return max(self.validation_scores_) if self.validation_scores_ else None

    # Saving.

    def _to_file(self) -> tuple[Sequential, dict[str, Any]]:
        """The model and the plain values that `nn.save` writes. The optimizer is left out."""
        model, settings = self._model(), self.get_params(deep=False)
        if isinstance(self.random_state, np.random.RandomState):
            settings["random_state"] = None
        fitted = {name: vars(self)[name] for name in _SAVED if name in vars(self)}
        return model, {"settings": settings, "fitted": fitted, "history": vars(self.history_)}

    @classmethod
    def _from_file(cls, model: Sequential, fields: dict[str, Any]) -> Self:
        estimator, fitted = cls(**fields["settings"]), fields["fitted"]
        for name in fitted.keys() & _SAVED:
            setattr(estimator, name, fitted[name])
        estimator.model_, estimator.history_ = model.eval(), History()
        vars(estimator.history_).update(
            {name: x for name, x in fields["history"].items() if name in vars(estimator.history_)}
        )
        return estimator

    def __getstate__(self) -> dict[str, Any]:
        if self._lent is not None:
            self._lent.write_back()
        return {name: x for name, x in super().__getstate__().items() if name != "_lent"}
