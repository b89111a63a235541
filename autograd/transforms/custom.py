"""`primitive`: an operation of the user's own, with its derivative."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.composites import functions
from autograd.errors import ShapeError
from autograd.mode import NUMPY, changed_mode, current_mode
from autograd.primitives import Primitive, Shape, Value
from autograd.tensor import Tensor, as_tensor, wrap
from autograd.values import private_value


def primitive(
    forward: Callable[..., Any],
    *derivatives: Callable[..., Any] | None,
    name: str | None = None,
    elementwise: bool = False,
) -> Callable[..., Tensor]:
    """Declare an operation, and return it as a function that gives tensors.

    `forward(*inputs, **settings)` gets NumPy values. Each input has one rule,
    `rule(g, out, *inputs, **settings)`, which gets tensors: `g` is the gradient at the output, and
    the rule returns the gradient at that input. An input with no derivative takes None instead.
    Pass inputs by position, and settings such as an axis by keyword.

    `elementwise` promises that each output element depends only on the matching input elements.
    The compiler may then fuse the operation, and a zero in `g` gives zero even at a singularity.

    >>> cube = primitive(lambda x: x**3, lambda g, out, x: g * 3 * x**2, name="cube")
    >>> cube(2.0)
    Tensor(8.)
    """
    name = name or getattr(forward, "__name__", "<lambda>").replace("<lambda>", "custom")
    rules_are_functions = all(rule is None or callable(rule) for rule in derivatives)
    if not (callable(forward) and derivatives and rules_are_functions):
        raise TypeError(
            "primitive takes a forward function, then one rule for each of its inputs: "
            "primitive(np.sin, lambda g, out, x: g * np.cos(x))"
        )
    guarded = functools.partial(run_forward, forward, name, elementwise)
    guarded.__dict__["__wrapped__"] = forward
    rules = [
        functools.partial(run_rule, rule, name, position, elementwise)
        for position, rule in enumerate(derivatives)
    ]
    declared = Primitive(name, guarded, rules, elementwise=elementwise)

    def operation(*inputs: Any, **settings: Any) -> Tensor:
        if len(inputs) != len(rules):
            raise TypeError(
                f"{name} has rules for {len(rules)} input(s), but got {len(inputs)}. "
                "Declare one rule (or None) for each input, and pass settings by keyword"
            )
        for key, setting in settings.items():
            if isinstance(setting, Tensor):
                raise TypeError(f"pass {name} the tensor {key!r} by position, with a rule for it")
            if isinstance(setting, np.ndarray):  # the backward pass must see it as it is now
                settings[key] = setting.copy()
        return functions.apply(declared, *inputs, **settings)

    operation.__name__ = operation.__qualname__ = name
    operation.__doc__ = forward.__doc__
    return operation


def _locked(value: Value) -> Value:
    if isinstance(value, np.ndarray):
        value = value.view()
        value.flags.writeable = False
    return value


def run_forward(
    forward: Callable[..., Any], name: str, elementwise: bool, /, *values: Value, **settings: Any
) -> Value:
    """The user's function can neither change a graph's values nor keep a hold on its result."""
    if current_mode().interpreter is not NUMPY:  # it works on real numbers, which are not traced
        with changed_mode(interpreter=NUMPY):
            return run_forward(forward, name, elementwise, *values, **settings)
    result = forward(*map(_locked, values), **settings)
    if result is None or isinstance(result, tuple):
        raise TypeError(f"{name} must return one array or number, not {type(result).__name__}")
    result = private_value(result)
    if result.dtype.kind != "f":
        result = result.astype(np.float64)
    if elementwise and result.shape != (shape := np.broadcast_shapes(*map(np.shape, values))):
        raise ShapeError(f"{name} is declared elementwise, but made {result.shape} from {shape}")
    return result


def run_rule(
    rule: Callable[..., Any] | None,
    name: str,
    position: int,
    elementwise: bool,
    /,
    *arguments: Value,
    **settings: Any,
) -> Value:
    """Hand the user's rule tensors, and give the walk back the kind of value that it passed."""
    which = f"the rule for input {position} of {name}"
    if rule is None:
        raise TypeError(f"{which} is None, but that input requires a gradient; .detach() it")
    g, out, *inputs = map(_own_tensor, arguments)
    with changed_mode(
        grad_enabled=isinstance(arguments[0], Tensor) and current_mode().grad_enabled
    ):
        result = rule(g.copy(), out, *inputs, **settings)
        if result is None or isinstance(result, tuple):
            raise TypeError(f"{which} must return one gradient, not {type(result).__name__}")
        result = as_tensor(result)
        shape = inputs[position].shape
        if result.shape != shape and not (result.shape == g.shape and _stretches(shape, g.shape)):
            raise ShapeError(f"{which} returned shape {result.shape}; that input has shape {shape}")
        if g.requires_grad and not result.requires_grad:
            message = f"{which} must compute its result from the tensor g to be differentiated"
            functions.require(result == 0, message, TypeError)
        if elementwise and result.shape == g.shape:
            result = functions.where((g == 0) & (result != result), 0, result)
    return result if isinstance(arguments[0], Tensor) else result._value


def _own_tensor(value: Value) -> Any:
    """A tensor that the rule may change with `*=` and the like, with no effect on the graph."""
    if isinstance(value, Tensor):
        return value.copy()
    return wrap(value) if hasattr(value, "shape") else value


def _stretches(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(length in (1, wanted) for length, wanted in pairs)
