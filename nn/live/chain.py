"""The chain rule for one weight of a run, on one training point."""

from collections.abc import Callable
from typing import Any

import numpy as np

import autograd
import nn
from autograd import Tensor
from nn.live.run import Run
from nn.live.settings import number

_MOST_PATHS = 3


def chain_rule(
    run: Run, layer: int, unit: int, source: int | None, row: int | None = None
) -> dict[str, Any]:
    """`autograd.explain`'s paths as plain data. With no row, it takes the worst-fitted one."""
    parameter, index = run.weight(layer, unit, source)
    if row is None:
        row = int(run.losses(run.x_train, run.y_train).argmax())
    row = number("row", row, int, 0, len(run.x_train) - 1)
    if not parameter.requires_grad:
        raise ValueError("this weight is frozen, so it has no gradient to explain")

    def loss_of(z: Tensor) -> Tensor:
        prediction = z if run.rescale is None else run.rescale(z)
        return run.loss(prediction[None], run.y_train[row : row + 1])

    with autograd.enable_grad(), np.errstate(all="ignore"):
        output = _named_output(run, row)
        loss = loss_of(output.detach()) + _tangent(loss_of, output).sum()
        loss.name = "L"
        explanation = autograd.explain(loss, parameter[index], max_paths=_MOST_PATHS)
    name = f"{'b' if source is None else 'W'}{layer + 1}[{','.join(map(str, index))}]"
    paths = []
    for path in explanation.paths:
        factors = [{"of": f.of, "wrt": f.wrt, "value": f.value} for f in path.factors]
        factors[-1]["wrt"] = name
        paths.append({"factors": factors, "value": path.value})
    return {
        "name": name,
        "row": row,
        "point": run.x_train[row].tolist(),
        "loss": loss.item(),
        "paths": paths,
        "others": explanation.path_count - len(paths),
        "remainder": explanation.remainder,
        "total": explanation.total,
    }


def _named_output(run: Run, row: int) -> Tensor:
    """Name each layer's weighted sums z and its outputs h, so that the factors run between them."""
    x = Tensor(run.x_train[row])
    for part in (run.scaler, run.features):
        x = x if part is None else part(x)
    depth = 0
    for layer in run.network:
        if isinstance(layer, nn.Linear):
            x = layer(x)
            depth += 1
            x.name = f"z{depth}"
        elif isinstance(layer, nn.BatchNorm1d):
            x = layer(x[None])[0]
            x.name = f"n{depth}"
        elif not isinstance(layer, nn.Dropout | nn.Identity):
            x = layer(x.detach()) + _tangent(layer, x)
            x.name = f"h{depth}"
    return x


def _tangent(function: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    """Zeros, with the function's slope at `x`.

    A function of several operations, such as a loss, has several paths through it. With this in its
    place it is one factor, as on a blackboard.
    """
    slope: Tensor = autograd.grad(lambda at: function(at).sum())(x.detach())
    return slope.detach() * (x - x.detach())
