"""Functions that take a function and return its derivative. They nest, and leave `.grad` alone.

A result has a graph only if there is something further to differentiate it by: grad mode is on,
and the function depends on a tensor that requires a gradient.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from autograd.composites.elementwise import floating
from autograd.errors import ShapeError
from autograd.graph import next_serial, topological_order
from autograd.jacobians import jacobians
from autograd.mode import changed_mode, current_mode
from autograd.tensor import Tensor, as_tensor

Function: TypeAlias = Callable[..., Any]
Argnums: TypeAlias = int | tuple[int, ...]


def grad(f: Function, argnums: Argnums = 0) -> Function:
    """The gradient of `f`, which returns one number, with respect to argument number `argnums`.

    For a tuple of `argnums`, the new function returns a tuple of gradients.

    >>> grad(grad(lambda x: x**3))(2.0)
    Tensor(12.)
    """
    return jacobian(_returning_one_number(f), argnums)


def value_and_grad(f: Function, argnums: Argnums = 0) -> Function:
    """As `grad`, but the new function returns the pair `(value, gradient)`, running `f` once."""
    f = _returning_one_number(f)
    return lambda *args, **kwargs: _differentiate(f, argnums, args, kwargs)


def jacobian(f: Function, argnums: Argnums = 0) -> Function:
    """The derivative of each element of `f`'s result, of shape `result.shape + argument.shape`.

    If `f` returns a tuple, so does the new function.
    """
    _refuse_unless_function(f)
    return lambda *args, **kwargs: _differentiate(f, argnums, args, kwargs)[1]


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """Second derivatives. For a tuple of `argnums`, block `[i][j]` is by the i-th and the j-th."""
    return jacobian(jacobian(f, argnums), argnums)


def _refuse_unless_function(f: Any) -> None:
    if not callable(f):
        raise TypeError(
            f"expected a function to differentiate, not a {type(f).__name__}. "
            "For a tensor that is already computed, call its .backward()"
        )


def _returning_one_number(f: Function) -> Function:
    _refuse_unless_function(f)

    def checked(*args: Any, **kwargs: Any) -> Tensor:
        result = f(*args, **kwargs)
        if isinstance(result, tuple):
            raise TypeError("a gradient needs one number, but the function returned a tuple")
        output = as_output(result)
        if output.size != 1:
            raise ShapeError(
                f"a gradient needs one number, but the function returned shape {output.shape}. "
                "Sum it, or use autograd.jacobian"
            )
        return output.reshape(()) if output.ndim else output

    return checked


def as_output(result: Any) -> Tensor:
    if result is None:
        raise TypeError("the function to differentiate returned None; is its `return` missing?")
    return as_tensor(result)


def _positions(argnums: Argnums, count: int) -> list[int]:
    numbers = argnums if isinstance(argnums, tuple | list) else (argnums,)
    if not all(-count <= number < count for number in numbers):
        raise TypeError(f"argnums is {argnums}, but {count} arguments were passed by position")
    return [number % count for number in numbers]


def _differentiate(
    f: Function, argnums: Argnums, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> tuple[Any, Any]:
    """Return `f`'s result, and its derivatives."""
    positions = _positions(argnums, len(args))
    recording, start = current_mode().grad_enabled, next_serial()
    arguments, own_leaves = list(args), set()
    with changed_mode(grad_enabled=True, differentiating=True):
        for position in sorted(set(positions)):
            if isinstance(args[position], dict):
                raise TypeError(
                    "a derivative is by a number, an array or a tensor, not a dict. Pass its "
                    "values as separate arguments, and list their positions in argnums"
                )
            source = floating(as_tensor(args[position]))
            if not source.requires_grad:
                source = Tensor(source, requires_grad=True)
                own_leaves.add(source)
            # A fresh node, so that no other use of the same tensor is mistaken for this one.
            arguments[position] = source.copy()
        result = f(*arguments, **kwargs)
    variables = [arguments[position] for position in positions]
    for leaf in own_leaves:  # to an enclosing transform or `backward()`, these are constants
        leaf._requires_grad = False

    def derive(result: Any) -> tuple[Any, Any]:
        if isinstance(result, tuple):
            pairs = [derive(part) for part in result]
            return tuple(value for value, _ in pairs), tuple(found for _, found in pairs)
        output = as_output(result)
        graph = topological_order(output, since=start)
        keep_graph = recording and any(
            node._requires_grad and (node.primitive is None or node.serial < start)
            for node in graph
        )
        found = jacobians(graph, variables, keep_graph=keep_graph)
        derivatives = tuple(found) if isinstance(argnums, tuple | list) else found[0]
        return output if keep_graph else output.detach(), derivatives

    return derive(result)
