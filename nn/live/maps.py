"""What each unit of a run's network makes of each point of the plane."""

from dataclasses import dataclass

import numpy as np

import autograd
import nn
from nn.data import Array
from nn.live.network import FEATURES, Features
from nn.live.run import Run

SIDE = 61  # points along each edge of the plane


@dataclass(frozen=True)
class Maps:
    """Each array is (units, rows, columns), with the top row first."""

    features: Array  # every feature, chosen or not
    hidden: list[Array]
    output: Array  # logits, or for regression, values in the units of `colour_values`


def maps(run: Run) -> Maps:
    (left, bottom), (right, top) = run.table.box()
    across, up = np.meshgrid(np.linspace(left, right, SIDE), np.linspace(top, bottom, SIDE))
    x = autograd.Tensor(np.column_stack([across.ravel(), up.ravel()]))
    inputs = []  # what each `Linear` is given: the features, then each hidden layer's units
    with autograd.no_grad(), np.errstate(all="ignore"):
        x = x if run.scaler is None else run.scaler(x)
        features = Features(list(FEATURES))(x)
        x = x if run.features is None else run.features(x)
        for layer in run.network:
            if isinstance(layer, nn.Linear):
                inputs.append(x)
            x = layer(x)
    return Maps(_planes(features), [_planes(units) for units in inputs[1:]], _planes(x))


def _planes(units: autograd.Tensor) -> Array:
    """A network that has diverged gives NaN, which is drawn as nothing."""
    finite: Array = np.nan_to_num(units.numpy(), nan=0, posinf=0, neginf=0)
    return finite.T.reshape(-1, SIDE, SIDE)


def colour_values(run: Run, y: Array) -> Array:
    """Targets on the scale of the network's output: class numbers, or about 0 ± 1."""
    return (y - run.centre) / run.spread
