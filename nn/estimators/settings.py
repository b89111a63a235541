"""The settings that the classifier and the regressor share, and the values that each may take."""

import math
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np


# scikit-learn reads an estimator's settings from the signature that `dataclass` writes.
@dataclass(eq=False, repr=False)
class Settings:
    """
    Parameters
    ----------
    hidden_layer_sizes : int or sequence of int
        The width of each hidden layer.
    activation : str, or a list with one per hidden layer
        "relu", "leaky_relu", "tanh", "logistic" (or "sigmoid") or "identity".
    solver : "adam", "sgd" or "lbfgs"
        "lbfgs" takes the whole table at once, and suits small ones.
    alpha : float or "auto"
        The L2 strength: alpha/2 · Σw² beside each batch's summed loss.
        "auto" is stronger the smaller and the noisier the table is.
    batch_size : int or "auto"
        "auto" is 64 for up to 1,000 rows, and otherwise 200.
    learning_rate : "auto", "constant", "invscaling" or "adaptive"
        With "auto", `fit` lowers Adam's rate to 0 along a cosine; otherwise it is constant.
        "invscaling" and "adaptive" apply to SGD, as in scikit-learn.
    learning_rate_init : float or "auto"
        For Adam, "auto" runs from 0.02 for one batch per epoch down to 0.001 for 400 or more.
    power_t : float
        "invscaling" divides the rate by `t_` to this power.
    max_iter : int
        The most epochs, or iterations of L-BFGS.
    shuffle, random_state, verbose
        As in scikit-learn.
    tol, n_iter_no_change : float, and int or None
        Stop after this many epochs that lower the held-out loss, or without early stopping the
        training loss, by no more than `tol`. None is 10, but lets a cosine run to its end on a
        dense table with nothing held out. L-BFGS stops once no gradient exceeds `tol`.
    warm_start : bool
        Have `fit` go on from the present weights and scaling.
    momentum, nesterovs_momentum
        For SGD.
    early_stopping : bool or "auto"
        Hold out `validation_fraction` of the rows, and keep the weights that do best on them.
        "auto" does so above 10,000 rows.
    beta_1, beta_2, epsilon : float
        For Adam.
    max_fun : int
        The most evaluations of the loss by L-BFGS.
    dropout : float, or a list with one per hidden layer
        The share of units dropped in training.
    batch_norm : bool
        Normalize each hidden layer over the batch.
    skip : bool
        Add a linear path from the input to the output.
    l1_alpha : float
        The L1 strength, on the scale of `alpha`: l1_alpha · Σ|w|.
    standardize : bool
        Scale the features, and a regressor's targets.
    backend : str or None
        As in `nn.fit`.

    Attributes
    ----------
    model_ : nn.Sequential
        `Standardize`, the `MLP`, and in a regressor `Unstandardize`. It takes raw features, and
        gives the outputs to which `out_activation_` is applied.
    history_ : nn.History
    coefs_, intercepts_ : list of arrays
        Each layer's weights, of shape (in, out), and biases, with the scaling folded in.
    loss_, best_loss_, loss_curve_, validation_scores_, best_validation_score_
        As in scikit-learn.
    n_iter_, t_, n_layers_, n_outputs_, out_activation_, n_features_in_, feature_names_in_
        As in scikit-learn.
    """

    hidden_layer_sizes: Any = (100,)
    activation: Any = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: Any = "auto"
    batch_size: Any = "auto"
    learning_rate: str = "auto"
    learning_rate_init: Any = "auto"
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: Any = "auto"
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float | None = None
    max_fun: int = 15_000
    dropout: Any = 0.0
    batch_norm: bool = False
    skip: bool = False
    l1_alpha: float = 0.0
    standardize: bool = True
    backend: str | None = None


# A kind of value: what to call it in an error, and how to recognize it.
Kind: TypeAlias = tuple[str, Callable[[Any], Any]]


def _number(text: str, test: Callable[[Any], Any]) -> Kind:
    return text, lambda value: isinstance(value, float | int | Real) and test(value)


def _exactly(*choices: Any) -> Kind:
    def test(value: Any) -> bool:
        return isinstance(value, str | float | None) and value in choices

    return " or ".join(map(repr, choices)), test


_COUNT = _number(
    "a whole number, at least 1", lambda n: isinstance(n, int | Integral) and int(n) >= 1
)
_STRENGTH = _number("a number, at least 0", lambda x: 0 <= x < math.inf)
_SHARE = _number("a number from 0 to below 1", lambda x: 0 <= x < 1)
_SWITCH: Kind = "True or False", lambda value: np.isscalar(value) and value in (0, 1)
_AUTO = _exactly("auto")

_ALLOWED: dict[str, list[Kind]] = {
    "solver": [_exactly("adam", "sgd", "lbfgs")],
    "alpha": [_STRENGTH, _AUTO],
    "batch_size": [_COUNT, _AUTO],
    "learning_rate": [_exactly("auto", "constant", "invscaling", "adaptive")],
    "learning_rate_init": [_STRENGTH, _AUTO],
    "power_t": [_STRENGTH],
    "max_iter": [_COUNT],
    "shuffle": [_SWITCH],
    "tol": [_STRENGTH],
    "warm_start": [_SWITCH],
    "momentum": [_number("a number from 0 to 1", lambda x: 0 <= x <= 1)],
    "nesterovs_momentum": [_SWITCH],
    "early_stopping": [_AUTO, _SWITCH],
    "validation_fraction": [_SHARE],
    "beta_1": [_SHARE],
    "beta_2": [_SHARE],
    "epsilon": [_number("a number above 0", lambda x: 0 < x < math.inf)],
    "n_iter_no_change": [_exactly(None, math.inf), _COUNT],
    "max_fun": [_COUNT],
    "batch_norm": [_SWITCH],
    "skip": [_SWITCH],
    "l1_alpha": [_STRENGTH],
    "standardize": [_SWITCH],
    "backend": [_exactly(None, "eager", "numpy", "numba")],
}


def check(settings: Settings) -> None:
    """Refuse a setting that cannot be right. `nn.MLP` judges those that shape the network."""
    for name, kinds in _ALLOWED.items():
        value = getattr(settings, name)
        for _, test in kinds:
            if test(value):
                break
        else:
            allowed = ", or ".join(text for text, _ in kinds)
            raise ValueError(f"{name} must be {allowed}, not {value!r}")
    if settings.solver == "lbfgs" and (settings.batch_norm or np.any(settings.dropout)):
        raise ValueError(
            'solver="lbfgs" needs a loss that is the same at every look, so it takes neither '
            'dropout nor batch_norm; use solver="adam"'
        )


def unless_auto(value: Any, default: Any) -> Any:
    return default if isinstance(value, str) and value == "auto" else value
