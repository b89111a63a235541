"""What the classifier and the regressor share: the settings, and building and training."""

import copy
import math
from numbers import Real
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

import autograd
import optim
from nn import init
from nn.data import Array, checked_array, checked_weights, take_rows
from nn.estimators.tables import densified, measured, standardized
from nn.layers.common import whole_number
from nn.layers.containers import Sequential
from nn.layers.linear import Linear
from nn.layers.normalization import Standardize
from nn.mlp import MLP
from nn.penalties import l1_penalty, l2_penalty
from nn.pruning import hidden_layers, prune
from nn.training.fitting import fit
from nn.training.prediction import evaluating
from nn.training.prediction import outputs as outputs_of
from nn.training.stepping import Loss, Penalty

_SMALL_TABLE_ROWS, _LARGE_TABLE_ROWS = 1000, 10_000
# Up to this many numbers, double precision costs no time.
_FLOAT64_ELEMENTS = 10_000
# A table up to this size is standardized once, into a copy; a larger one, batch by batch.
_COPIED_BYTES = 64 * 2**20
_ANY_TABLE = {"accept_sparse": "csr", "dtype": "numeric", "ensure_all_finite": False}


class BaseMLP(BaseEstimator):  # type: ignore[misc]
    """A multi-layer perceptron, trained by Adam with a rate that falls along a cosine.

    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int
        The width of each hidden layer.
    activation : str, or a list with one per hidden layer
        "relu", "leaky_relu", "tanh", "sigmoid" ("logistic" in scikit-learn) or "identity".
    dropout : float, or a list with one per hidden layer
        The share of units dropped in training.
    batch_norm : bool
        Normalize each hidden layer over the batch.
    skip : bool
        Add a linear path from the input to the output.
    alpha : float or "auto"
        The L2 strength, on scikit-learn's scale: alpha/2 · Σw² for each batch's summed loss.
        "auto" is stronger the smaller and the noisier the table is.
    l1_alpha : float
        The L1 strength, on the same scale: l1_alpha · Σ|w|.
    batch_size : int or "auto"
        "auto" is 64 for up to 1,000 rows, and otherwise 200.
    learning_rate_init : float or "auto"
        "auto" runs from 0.02 for one batch per epoch down to 0.001 for 400 or more.
    max_iter : int
        The most epochs.
    early_stopping : bool or "auto"
        Hold out `validation_fraction` of the rows, and keep the weights that do best on them.
        "auto" does so above 10,000 rows.
    n_iter_no_change : int or None
        Stop after this many epochs that lower the held-out loss, or without early stopping the
        training loss, by no more than `tol`. None is 10 with early stopping, and otherwise never.
    standardize : bool
        Bring features, and a regressor's targets, to mean 0 and spread 1.
    shuffle, random_state, verbose
        As in scikit-learn. `verbose` shows a progress bar.
    backend : str or None
        As in `nn.fit`.

    Attributes
    ----------
    model_ : nn.Sequential
        `Standardize`, and then the `MLP`. It takes raw features.
    history_ : nn.History
    loss_curve_ : list of float
    n_iter_ : int
    """

    def __init__(
        self,
        hidden_layer_sizes: Any = (100,),
        activation: Any = "relu",
        *,
        dropout: Any = 0.0,
        batch_norm: bool = False,
        skip: bool = False,
        alpha: Any = "auto",
        l1_alpha: float = 0.0,
        batch_size: Any = "auto",
        learning_rate_init: Any = "auto",
        max_iter: int = 200,
        early_stopping: Any = "auto",
        validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None,
        tol: float = 1e-4,
        standardize: bool = True,
        shuffle: bool = True,
        random_state: Any = None,
        verbose: bool = False,
        backend: str | None = None,
    ) -> None:
        self.hidden_layer_sizes = hidden_layer_sizes
        self.activation = activation
        self.dropout = dropout
        self.batch_norm = batch_norm
        self.skip = skip
        self.alpha = alpha
        self.l1_alpha = l1_alpha
        self.batch_size = batch_size
        self.learning_rate_init = learning_rate_init
        self.max_iter = max_iter
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.standardize = standardize
        self.shuffle = shuffle
        self.random_state = random_state
        self.verbose = verbose
        self.backend = backend

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train from fresh weights. If that fails, the estimator stays as it was."""
        before = dict(self.__dict__)
        try:
            self._fit(*self._training_data(X, y, sample_weight))
        except BaseException:
            self.__dict__ = before
            raise
        return self

    def prune(self, X: Any, *, keep: Any) -> Self:
        """A fitted copy with the share `keep` of each hidden layer's units; see `nn.prune`."""
        features, smaller = self._features(X), copy.copy(self)
        smaller.model_ = prune(self.model_, features, keep=keep)
        smaller.hidden_layer_sizes = tuple(layer.width for layer in hidden_layers(smaller.model_))
        return smaller

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    # Reading the data.

    def _training_data(self, X: Any, y: Any, sample_weight: Any) -> tuple[Array, Array, Any]:
        X, y = validate_data(self, _named_faults(X), y, multi_output=True, **_ANY_TABLE)
        weights = None if sample_weight is None else checked_weights(sample_weight, X.shape[0])
        return checked_array(densified(X), "X"), densified(y), weights

    def _features(self, X: Any) -> Array:
        check_is_fitted(self)
        # scikit-learn's validation takes longer than predicting a row, and would find nothing here.
        is_plain = type(X) is np.ndarray and X.dtype.kind == "f" and X.size > 0
        fits = is_plain and X.shape[1:] == (self.n_features_in_,)
        if not fits or hasattr(self, "feature_names_in_"):
            X = validate_data(self, _named_faults(X), reset=False, **_ANY_TABLE)
        return checked_array(densified(X), "X")

    def _outputs(self, X: Any) -> Array:
        features = self._features(X)
        with evaluating(self.model_):
            return np.asarray(outputs_of(self.model_, features), np.float64)

    # Training.

    def _fit(self, x: Array, y: Array, weights: Array | None) -> None:
        """Encode the targets, and call `_train`."""
        raise NotImplementedError

    def _auto_strength(self, x: Array, y: Array, weights: Array | None) -> float:
        """The L2 strength against the loss summed over the whole table."""
        raise NotImplementedError

    def _train(
        self,
        x: Array,
        y: Array,
        outputs: int,
        loss: Loss,
        weights: Array | None,
        class_weights: Array | None = None,
    ) -> None:
        """Set the fitted attributes. `class_weights` has a factor for each row."""
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))
        rows = len(x)
        default_size = 64 if rows <= _SMALL_TABLE_ROWS else 200
        batch_size = min(
            rows, whole_number("batch_size", _unless_auto(self.batch_size, default_size))
        )
        default_rate = max(1e-3, 0.02 / math.sqrt(math.ceil(rows / batch_size)))
        rate = _strength("learning_rate_init", _unless_auto(self.learning_rate_init, default_rate))
        epochs = whole_number("max_iter", self.max_iter)
        held_out = self._held_out(y, seed)
        patience = 10 if held_out is not None else None
        if self.n_iter_no_change is not None:
            patience = whole_number("n_iter_no_change", self.n_iter_no_change)
            if patience >= epochs and held_out is None:
                patience = None  # it could never stop training
        penalty = self._penalty(x, y, weights, batch_size)

        dtype = np.float64 if x.size <= _FLOAT64_ELEMENTS else np.float32
        scaler = measured(x, weights) if self.standardize else Standardize(x.shape[1])
        if take_rows(x, slice(1)).dtype == dtype:
            scaler.astype(dtype)  # the data itself has no more precision than this
        if class_weights is not None:
            weights = class_weights if weights is None else weights * class_weights
        with autograd.random.seeded(seed):
            network = self._network(x.shape[1], outputs).astype(dtype)
            model = Sequential(scaler, network)
            trained: Sequential = model if self.standardize else network
            if self.standardize and 4 * x.size <= _COPIED_BYTES:
                trained, x = network, standardized(x, scaler, dtype)
            self.history_ = fit(
                trained,
                x,
                y,
                loss=loss,
                epochs=epochs,
                batch_size=batch_size,
                schedule=optim.CosineAnnealingLR(optim.Adam(network.parameters(), rate), epochs),
                penalty=penalty,
                sample_weight=weights,
                validation=held_out,
                patience=patience,
                min_delta=_strength("tol", self.tol),
                shuffle=self.shuffle,
                progress=bool(self.verbose),
                backend=self.backend,
            )
        model.zero_grad()
        self.loss_curve_, self.n_iter_ = self.history_.loss, len(self.history_.loss)
        self.model_ = model.eval()

    def _network(self, inputs: int, outputs: int) -> MLP:
        given = self.hidden_layer_sizes
        widths = [whole_number("each of hidden_layer_sizes", n) for n in np.ravel(given).tolist()]
        activation = self.activation
        if isinstance(activation, list | tuple):
            activation = ["sigmoid" if name == "logistic" else name for name in activation]
        network = MLP(
            [inputs, *widths, outputs],
            "sigmoid" if activation == "logistic" else activation,
            dropout=self.dropout,
            batch_norm=self.batch_norm,
            skip=self.skip,
        )
        first = next(module for module in network.modules() if isinstance(module, Linear))
        if widths and first.bias is not None:
            # With zero biases every unit bends at the origin, which with few features is too alike.
            init.normal(first.bias, 0.0, min(1.0, 2 / math.sqrt(inputs)))
        return network

    def _held_out(self, y: Array, seed: int) -> Array | None:
        """The rows for early stopping, with the classes in proportion where that is possible."""
        if self.early_stopping not in (True, False, "auto"):
            raise ValueError(
                f'early_stopping is True, False or "auto", not {self.early_stopping!r}'
            )
        if not _unless_auto(self.early_stopping, len(y) > _LARGE_TABLE_ROWS):
            return None
        share = _strength("validation_fraction", self.validation_fraction)
        if not 0 < share < 1:
            raise ValueError(f"validation_fraction lies between 0 and 1, not {share}")
        rows, classes = np.arange(len(y)), None
        if y.ndim == 1:  # class indices; a regressor's targets are a table
            # A class too rare to appear on both sides is only trained on.
            rows = rows[np.bincount(y)[y] * min(share, 1 - share) >= 1]
            rows, classes = (rows, y[rows]) if len(rows) > 2 / share else (np.arange(len(y)), None)
        return np.asarray(
            train_test_split(rows, test_size=share, stratify=classes, random_state=seed)[1]
        )

    def _penalty(
        self, x: Array, y: Array, weights: Array | None, batch_size: int
    ) -> Penalty | None:
        """The L1 and L2 terms, scaled to stand beside a loss that is a mean."""
        total = len(x) if weights is None else float(weights.sum())
        per_batch = total * batch_size / len(x)
        l1 = _strength("l1_alpha", self.l1_alpha) / per_batch
        if self.alpha != "auto":
            l2 = _strength("alpha", self.alpha) / (2 * per_batch)
        elif len(x) > _LARGE_TABLE_ROWS:
            l2 = 0.0  # it would be too weak to matter
        else:
            # Weights that are shares of 1 do not make the table any smaller.
            rows = total if weights is None else max(total, np.count_nonzero(weights))
            l2 = self._auto_strength(x, y, weights) / (2 * rows * y[0].size)
        terms = [(scale, term) for scale, term in ((l1, l1_penalty), (l2, l2_penalty)) if scale]
        if not terms:
            return None
        return lambda model: autograd.as_tensor(sum(scale * term(model) for scale, term in terms))


def _named_faults(X: Any) -> Any:
    """scikit-learn's own messages do not name the column of a DataFrame that is at fault."""
    if hasattr(X, "columns"):
        checked_array(X, "X")
    return X


def _unless_auto(value: Any, default: Any) -> Any:
    return default if isinstance(value, str) and value == "auto" else value


def _strength(name: str, value: Any) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
        raise ValueError(f"{name} must be a number, at least 0, not {value!r}")
    return float(value)
