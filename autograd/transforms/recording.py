"""One call of a function, recorded so that it can be differentiated by some of its arguments."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

from autograd.backprop import topological_order
from autograd.composites.elementwise import floating
from autograd.interop import trees
from autograd.mode import changed_mode, current_mode, next_serial
from autograd.tensor import Tensor, as_tensor
from autograd.transforms.linear import Derivative, reaches_outside
from autograd.transforms.nesting import arrays_in, joined, with_arrays


class Call:
    """`outputs` is the function's result as tensors, after `prepare` has had a look at it."""

    def __init__(
        self,
        f: Callable[..., Any],
        args: Sequence[Any],
        kwargs: dict[str, Any],
        positions: Iterable[int],
        has_aux: bool = False,
        prepare: Callable[[Any], Any] | None = None,
    ) -> None:
        self._aux: Any
        mode, self._start = current_mode(), next_serial()
        self._is_recording, self._positions = mode.grad_enabled, list(positions)
        self._chosen = {at: args[at] for at in self._positions}
        if any(hasattr(x, "named_parameters") for x in self._chosen.values()):
            raise TypeError(
                "a derivative is by arrays, not by a model. Pass dict(model.named_parameters()), "
                "and run the model with nn.functional_call"
            )
        since = mode.differentiating or self._start
        with changed_mode(grad_enabled=True, no_grad_since=0, differentiating=since):
            sources = [floating(as_tensor(x)) for x in arrays_in([*self._chosen.values()])]
            own = {x: Tensor(x, requires_grad=True) for x in sources if not x.requires_grad}
            # Fresh nodes, so that no other use of the same tensor is mistaken for this one.
            variables = [own.get(x, x).copy() for x in sources]
            given = dict(enumerate(args)) | self._by_position(variables)
            result = f(*given.values(), **kwargs)
            if has_aux and not (isinstance(result, tuple | list) and len(result) == 2):
                raise TypeError("with has_aux=True, the function returns a pair: (result, aux)")
            result, self._aux = result if has_aux else (result, None)
            self.outputs = as_outputs(prepare(result) if prepare and result is not None else result)
            output = joined([floating(x) for x in trees.leaves(self.outputs)])
        for leaf in own.values():  # to an enclosing transform or `backward()`, these are constants
            leaf._requires_grad = False
        self.derivative = Derivative(output, variables, self._start)
        self._refuse_to_miss(sources)

    def _by_position(self, arrays: Sequence[Tensor]) -> dict[int, Any]:
        return dict(zip(self._chosen, with_arrays([*self._chosen.values()], arrays), strict=True))

    def arguments(self, arrays: Sequence[Tensor]) -> tuple[Any, ...]:
        """An array for each variable, nested as the arguments were."""
        return tuple(map(self._by_position(arrays).get, self._positions))

    def result(self) -> Any:
        keeps_graph = self._is_recording and self.derivative.has_graph
        return self.outputs if keeps_graph else trees.map_leaves(Tensor.detach, self.outputs)

    def aux(self) -> Any:
        def handed_out(x: Any) -> Any:
            if not isinstance(x, Tensor) or not x.requires_grad:
                return x
            graph = topological_order(x, since=self._start)
            return x if self._is_recording and reaches_outside(graph, self._start) else x.detach()

        return trees.map_leaves(handed_out, self._aux)

    def _refuse_to_miss(self, sources: list[Tensor]) -> None:
        """A parameter that is passed in, but that the function finds by itself, would get zeros."""
        derivative = self.derivative
        pairs = zip(sources, derivative.variables, strict=True)
        parameters = {x: variable for x, variable in pairs if x.is_leaf and x._is_learned}
        if not parameters:
            return
        used, variables = set(derivative.order), set(derivative.variables)
        is_missed = not used and not all(x.requires_grad for x in parameters)  # it is frozen
        for node in derivative.graph:
            if node.serial > self._start and node not in variables:
                found = [parameters[x] for x in node.inputs if x in parameters]
                in_model = getattr(node.scope, "owner", None) is not None
                is_missed |= any(in_model or variable not in used for variable in found)
        if is_missed:
            raise ValueError(
                "the function reaches this parameter by itself, and not through its argument, so "
                "that part of the gradient would be lost. Use the argument, as in "
                "nn.functional_call(model, parameters, x), or call backward() and read .grad"
            )


def as_outputs(result: Any) -> Any:
    """A function's result, with a tensor for each array."""
    if result is None:
        raise TypeError("the function to differentiate returned None; is its `return` missing?")
    return trees.map_leaves(as_tensor, result)
