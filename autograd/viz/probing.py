"""Learn how a model is wired by running a copy of it, so that the model itself is not touched."""

import contextlib
import copy
import inspect
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from autograd import random
from autograd.interop import trees
from autograd.mode import changed_mode, enable_grad
from autograd.tensor import Tensor, as_tensor
from autograd.transforms.layering import Sandbox
from autograd.viz.survey import Survey, is_module, nesting

Probe: TypeAlias = tuple[Survey, list[Tensor]]  # the graph of one forward pass, and its inputs

_MOST_GUESSES = 4


def is_dense(module: Any) -> bool:
    """Whether a module is like `nn.Linear`."""
    weight = getattr(module, "weight", None)
    return hasattr(module, "in_features") and isinstance(weight, Tensor) and weight.ndim == 2


def is_neuron(module: Any) -> bool:
    """Whether a module is like `nn.Neuron`."""
    return hasattr(module, "n_inputs") and hasattr(module, "weights")


def run_copy(model: Any, example: Any, training: bool = False) -> Probe:
    """A tuple holds the arguments of `forward` by position, and a dict holds them by name."""
    call, inputs = _bound(model, example), []
    several = len(call.arguments) > 1
    for name, argument in call.arguments.items():
        found = [
            _as_input(leaf, (name if several else "input") + "".join(f"[{k!r}]" for k in path))
            if _is_data(leaf) or not (several or path)
            else leaf
            for path, leaf in trees.with_paths(argument, _is_data)
        ]
        call.arguments[name] = trees.with_leaves(argument, found, _is_data)
        inputs += [leaf for leaf in found if isinstance(leaf, Tensor)]

    twin = _copied(model)
    with random.seeded(0), enable_grad(), np.errstate(all="ignore"):
        # A copy may still reach the original's tensors, through a closure or a global.
        with changed_mode(interpreter=Sandbox()):
            twin = twin.train() if training else twin  # dropout shows only in training
            output = twin(*call.args, **call.kwargs)
        if isinstance(output, list | tuple) and output and all(map(_is_unit, output)):
            output = as_tensor(output).T
    return Survey.of_several(output, "draw"), inputs


def _bound(model: Any, example: Any) -> inspect.BoundArguments:
    signature = inspect.signature(model.forward)
    spread = [((), example)] if isinstance(example, dict) else []
    spread += [(example, {})] if isinstance(example, tuple) else []
    whole: list[tuple[Any, Any]] = [((example,), {})]
    # A tuple of numbers is one input, to a model that can take just one.
    for args, kwargs in whole + spread if _is_data(example) else spread + whole:
        with contextlib.suppress(TypeError):
            return signature.bind(*args, **kwargs)
    names = ", ".join(signature.parameters)
    raise TypeError(
        f"this example does not fit forward({names}). Pass a tuple with one input for each "
        "argument, or a dict of them by name"
    )


def _is_data(item: Any) -> bool:
    """Whether this is one array, which may be written as nested lists of numbers."""
    if isinstance(item, list | tuple):
        return bool(item) and all(
            isinstance(x, int | float | np.number) for x in trees.leaves(item)
        )
    return hasattr(item, "__array__") or isinstance(item, float)


def _is_unit(output: Any) -> bool:
    """Whether this is what a neuron gives. Several of those are one column of outputs."""
    return any(is_neuron(scope.owner) for scope in nesting(getattr(output, "scope", None)))


def _as_input(data: Any, name: str) -> Tensor:
    x = as_tensor(data).detach()
    x.name = name
    x.requires_grad = x.dtype.kind == "f"  # so that layers before the first parameter are recorded
    return x


def _copied(model: Any) -> Any:
    """A deep copy that shares whatever cannot be copied, such as a lock or an open file."""
    known: dict[int, Any] = {}
    for _, module in model.named_modules():
        for item in trees.leaves(dict(vars(module))):
            if not (isinstance(item, Tensor) or is_module(item) or inspect.ismethod(item)):
                try:
                    copy.deepcopy(item)
                except TypeError:
                    known[id(item)] = item
    return copy.deepcopy(model, known)


def run_on_guess(model: Any) -> Probe | None:
    """Run a copy on an input as wide as one of the first layers takes, if any such input fits."""
    for shape in list(dict.fromkeys(_input_shapes(model)))[:_MOST_GUESSES]:
        with contextlib.suppress(Exception):  # `forward` may refuse a wrong guess in any way
            return run_copy(model, np.random.default_rng(0).normal(size=shape), training=True)
    return None


def _input_shapes(model: Any) -> Iterator[tuple[int, ...]]:
    for _, module in model.named_modules():
        if is_neuron(module):
            yield (module.n_inputs,)
        elif is_dense(module):
            yield 2, module.in_features  # batch normalization needs two rows
