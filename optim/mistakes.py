"""Warnings for the usual mistakes in a training loop."""

from collections.abc import Sequence
from typing import Any
from weakref import finalize

from autograd import Tensor, warn_once

# A gradient that each optimizer's latest step used. By id, as a dataclass has no hash.
_spent: dict[int, Tensor] = {}


def check_gradients(optimizer: Any, gradients: Sequence[Tensor | None]) -> None:
    """Look at the gradients that a step is about to use."""
    found = next((g for g in gradients if g is not None), None)
    if found is None:
        warn_once(
            "step() has nothing to do, as no parameter has a gradient. Call zero_grad(), then "
            "loss.backward(), then step(), and give the optimizer the parameters of this model"
        )
        return
    if isinstance(optimizer.lr, Tensor):  # it is being compiled, and stands for every call's
        return
    spent, _spent[id(optimizer)] = _spent.get(id(optimizer)), found
    if spent is None:
        finalize(optimizer, _spent.pop, id(optimizer))
    # When `backward()` adds to a gradient, the sum keeps the serial of the first term.
    if spent is not None and spent is not found and spent.serial == found.serial and spent.any():
        warn_once(
            "these gradients still include those of the previous step, because backward() adds to "
            "what is there. Call optimizer.zero_grad() once for each step()"
        )
