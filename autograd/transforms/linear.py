"""The derivative of a recorded computation, as a linear map that can be applied either way."""

from collections.abc import Sequence

import numpy as np

from autograd.backprop import depending_on, topological_order
from autograd.composites.shapes import concatenate
from autograd.interop.mistakes import refuse_backward
from autograd.mode import changed_mode, current_mode, current_scope, enable_grad, no_grad
from autograd.primitive import PRIMITIVES
from autograd.tensor import Tensor, gradients_at, wrap
from autograd.transforms.mapping import vmap
from autograd.transforms.nesting import joined, split

_MOST_ELEMENTS = 2**22  # that one walk holds, when it carries many rows of a Jacobian


def reaches_outside(graph: Sequence[Tensor], start: int) -> bool:
    """Whether a graph depends on something that an enclosing derivative might be taken by."""
    return any(x._requires_grad and (x.primitive is None or x.serial < start) for x in graph)


def gradients(output: Tensor) -> dict[Tensor, Tensor]:
    """What `output.backward()` would find at each tensor, with no `.grad` written."""
    refuse_backward(output, None)
    order = topological_order(output)
    with no_grad():
        seed = wrap(np.ones(output.shape, output.dtype)[()])
        return dict(zip(order, gradients_at(order, order, seed), strict=True))


class Derivative:
    """Of `output` by `variables`, which were made after `start`. No `.grad` is touched."""

    def __init__(self, output: Tensor, variables: Sequence[Tensor], start: int = 0) -> None:
        self.output, self.variables, self._start = output, variables, start
        self.graph = topological_order(output, since=start)
        self.order = depending_on(variables, self.graph)
        self.has_graph = reaches_outside(self.graph, start)

    def pull_back(self, seed: Tensor) -> list[Tensor]:
        """seedᵀ J: the gradient at each variable, given one at the output."""
        reached = set(self.order)
        used = [x for x in dict.fromkeys(self.variables) if x in reached]
        keeps_graph = current_mode().grad_enabled and (self.has_graph or seed.requires_grad)
        with changed_mode(grad_enabled=keeps_graph):
            found = dict(
                zip(used, gradients_at(used, self.order, seed) if used else (), strict=True)
            )
        gradients = [
            found[x] if x in found else wrap(np.zeros(x.shape, x.dtype)[()]) for x in self.variables
        ]
        for gradient in gradients:  # in a `forward`, `+=` must treat it alike with no graph
            gradient._is_result = gradient._is_learned = keeps_graph or current_scope() is not None
        return gradients

    def transposed(self) -> "Derivative":
        """`pull_back` is linear in its seed, so its own pullback multiplies by J itself."""
        leaf = Tensor(np.ones(self.output.shape, self.output.dtype), requires_grad=True)
        with enable_grad():
            gradients = joined(self.pull_back(seed := leaf.copy()))
        leaf._requires_grad = False
        return Derivative(gradients, [seed], self._start)

    def matrices(self) -> list[Tensor]:
        """For each variable, the whole Jacobian, with a row for each element of the output."""
        if sum(x.size for x in self.variables) >= self.output.size or self._has_users_rules():
            return self.rows()
        (columns,) = self.transposed().rows()
        tall = columns.reshape((len(columns), self.output.size)).T
        parts = split(tall, self.variables, kept=1)
        return [part.astype(x.dtype) for part, x in zip(parts, self.variables, strict=True)]

    def _has_users_rules(self) -> bool:
        """A user's rule may read its gradient's value, and so gets one at a time."""
        primitives = {x.primitive for x in self.order if x.primitive is not None}
        return any(PRIMITIVES.get(primitive.name) is not primitive for primitive in primitives)

    def rows(self) -> list[Tensor]:
        """Pull back each row of the identity matrix."""
        shape, size, dtype = self.output.shape, int(self.output.size), self.output.dtype
        if not size:
            return [wrap(np.zeros((0, *x.shape), x.dtype)) for x in self.variables]
        room = _MOST_ELEMENTS // (sum(x.size for x in self.order) + size)
        count = 1 if self._has_users_rules() else max(room, 1)
        blocks = []
        for start in range(0, size, count):
            seeds = np.eye(min(count, size - start), size, start, dtype).reshape(-1, *shape)
            if len(seeds) == 1:
                blocks.append([g[None] for g in self.pull_back(wrap(seeds[0]))])
            else:
                blocks.append(vmap(self.pull_back)(wrap(seeds)))
        return [
            concatenate(parts) if parts[1:] else parts[0] for parts in zip(*blocks, strict=True)
        ]
