"""Functions that take a function and return its derivative. They nest, and leave `.grad` alone.

An argument may be an array, or arrays nested in dicts, lists and tuples; its gradient has the same
form. A result has a graph only if there is something further to differentiate it by: grad mode is
on, and the function depends on a tensor that requires a gradient.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from autograd.composites.assignment import as_users, conformed
from autograd.composites.elementwise import floating
from autograd.errors import ShapeError
from autograd.interop import trees
from autograd.tensor import Tensor, as_tensor
from autograd.transforms.nesting import joined, refuse_unless_function, split
from autograd.transforms.recording import Call

Function: TypeAlias = Callable[..., Any]
Argnums: TypeAlias = int | tuple[int, ...]


def grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The gradient of `f`, which returns one number, with respect to argument number `argnums`.

    For a tuple of `argnums`, the new function returns a tuple of gradients. With `has_aux`, `f`
    returns `(number, aux)`, and the new function returns `(gradient, aux)`.

    >>> grad(grad(lambda x: x**3))(2.0)
    Tensor(12.)
    """
    both = value_and_grad(f, argnums, has_aux)

    def gradient(*args: Any, **kwargs: Any) -> Any:
        value, found = both(*args, **kwargs)
        return (found, value[1]) if has_aux else found

    return gradient


def value_and_grad(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """As `grad`, but the new function returns the pair `(f's result, gradient)`."""
    refuse_unless_function(f)

    def both(*args: Any, **kwargs: Any) -> tuple[Any, Any]:
        call = Call(f, args, kwargs, _positions(argnums, len(args)), has_aux, _one_number)
        derivative = call.derivative
        gradients = derivative.pull_back(as_tensor(derivative.output.dtype.type(1)))
        value = (call.result(), call.aux()) if has_aux else call.result()
        return value, _by_argnums(argnums, call.arguments(gradients))

    return both


def vjp(f: Function, *primals: Any) -> tuple[Any, Function]:
    """`f(*primals)`, and its pullback: a function from a gradient at the result to those at the
    primals, as a tuple."""
    refuse_unless_function(f)
    call = Call(f, primals, {}, range(len(primals)))

    def pullback(cotangent: Any) -> tuple[Any, ...]:
        seeds = _matching(cotangent, call.outputs, "the pullback")
        return call.arguments(call.derivative.pull_back(joined(seeds)))

    return call.result(), pullback


def jvp(f: Function, primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`f(*primals)`, and how fast it changes as the primals move along the tangents.

    >>> jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 0.0))
    (Tensor(6.), Tensor(3.))
    """
    refuse_unless_function(f)
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError("jvp takes a tuple of arguments and one of tangents: jvp(f, (x,), (v,))")
    call = Call(f, tuple(primals), {}, range(len(primals)))
    seeds = _matching(tuple(tangents), call.arguments(call.derivative.variables), "jvp")
    (change,) = call.derivative.transposed().pull_back(joined(seeds))
    likes = trees.leaves(call.outputs)
    changes = [x.astype(like.dtype) if like.dtype.kind == "f" else x
               for x, like in zip(split(change, likes), likes, strict=True)]  # fmt: skip
    return call.result(), trees.with_leaves(call.outputs, changes)


def jacobian(f: Function, argnums: Argnums = 0, has_aux: bool = False) -> Function:
    """The derivative of each element of `f`'s result, of shape `result.shape + argument.shape`.

    If `f` returns a tuple or a dict, so does the new function. It takes one pass for each element
    of the result or of the arguments, whichever has fewer, and does many passes at once.
    """
    return _jacobian(f, argnums, has_aux, _stacking_lists)


def hessian(f: Function, argnums: Argnums = 0) -> Function:
    """Second derivatives. For a tuple of `argnums`, block `[i][j]` is by the i-th and the j-th."""
    return _jacobian(jacobian(f, argnums), argnums, False, None)


def _jacobian(f: Function, argnums: Argnums, has_aux: bool, prepare: Function | None) -> Function:
    refuse_unless_function(f)

    def derivatives(*args: Any, **kwargs: Any) -> Any:
        call = Call(f, args, kwargs, _positions(argnums, len(args)), has_aux, prepare)
        matrices, blocks, end = call.derivative.matrices(), [], 0
        for output in trees.leaves(call.outputs):
            start, end = end, end + output.size
            rows = [x if len(x) == output.size else x[start:end] for x in matrices]
            shaped = [x.reshape(output.shape + x.shape[1:]) for x in rows]
            blocks.append(_by_argnums(argnums, call.arguments(list(map(as_users, shaped)))))
        found = trees.with_leaves(call.outputs, blocks)
        return (found, call.aux()) if has_aux else found

    return derivatives


def _positions(argnums: Argnums, count: int) -> list[int]:
    numbers = argnums if isinstance(argnums, tuple | list) else (argnums,)
    if not all(-count <= number < count for number in numbers):
        raise TypeError(f"argnums is {argnums}, but {count} arguments were passed by position")
    return [number % count for number in numbers]


def _by_argnums(argnums: Argnums, found: tuple[Any, ...]) -> Any:
    return found if isinstance(argnums, tuple | list) else found[0]


def _one_number(result: Any) -> Tensor:
    if isinstance(result, tuple | dict):
        raise TypeError(
            f"a gradient needs one number, but the function returned a {type(result).__name__}. "
            "To return more beside the number, pass has_aux=True"
        )
    output = as_tensor(result)
    if output.size != 1:
        raise ShapeError(
            f"a gradient needs one number, but the function returned shape {output.shape}. "
            "Sum it, or use autograd.jacobian"
        )
    return output.reshape(()) if output.ndim else output


def _stacking_lists(result: Any) -> Any:
    """A list of equal parts, such as `[x * y, x + y]`, is one array."""

    def is_stack(item: Any) -> bool:
        if not isinstance(item, list) or any(isinstance(x, tuple | dict) for x in item):
            return False
        return all(map(is_stack, (x for x in item if isinstance(x, list)))) and (
            len({as_tensor(x).shape for x in item}) <= 1
        )

    return trees.map_leaves(as_tensor, result, is_stack)


def _matching(given: Any, like: Any, action: str) -> list[Tensor]:
    """The arrays of `given`, which is nested as `like` is, in the shapes and dtypes of its own."""
    if isinstance(like, Tensor):
        return [conformed(as_tensor(given), floating(like), action)]
    own, theirs = dict(trees.branches(like) or ()), dict(trees.branches(given) or ())
    if own.keys() != theirs.keys():
        raise ValueError(f"{action} needs an entry for each of {[*own]}, and got {[*theirs]}")
    return [x for key, item in own.items() for x in _matching(theirs[key], item, action)]
