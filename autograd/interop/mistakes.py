"""What to say about the usual mistakes with tensors."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any, NoReturn

from autograd.errors import warn_once
from autograd.interop.read_only import ITEM_WRITE

if TYPE_CHECKING:
    from autograd.tensor import Tensor


def refuse_item_write(x: Tensor, key: Any, value: Any) -> NoReturn:
    raise TypeError(ITEM_WRITE)


def refuse_backward(output: Tensor, gradient: Any) -> None:
    """Raise if `output.backward(gradient)` has no meaning."""
    if not output._requires_grad:
        raise RuntimeError(
            "backward() has nothing to do: this tensor depends on nothing that requires a "
            "gradient. Make a leaf with requires_grad=True, and compute outside no_grad() "
            "and outside compiled functions, or call backward() inside them"
        )
    if gradient is None and math.prod(output.shape) != 1:
        raise ValueError(
            f"backward() needs one number, not shape {output.shape}: call .sum() or .mean() "
            "first, or pass `gradient`"
        )


def warn_of_endless_graph(order: list[Tensor]) -> None:
    """Warn if a graph that has been walked before now reaches back over several updates."""
    oldest = next((node for node in order if node.primitive is not None), None)
    if oldest is None or oldest._grad is None:
        return
    values_seen: dict[Tensor, set[int]] = defaultdict(set)
    for node in order:
        for parent, value in zip(node.inputs, node.saved, strict=True):
            if parent is not value and parent.is_leaf and parent._requires_grad:
                values_seen[parent].add(id(value))
    if any(len(values) > 2 for values in values_seen.values()):
        warn_once(
            "backward() is going through the graphs of earlier training steps, so each step is "
            "slower than the last, and its gradient includes old weights. Something is carried "
            "from step to step with its graph, such as a recurrent state or a running loss: "
            "write `state = state.detach()` between steps"
        )
