"""NumPy's own functions, called on tensors.

NumPy hands such a call to us. If it is in a table, it is composed of primitives and gives a
tensor. If not, it runs on plain values, unless that would lose a gradient.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from autograd.interop import trees
from autograd.interop.conversions import StandIn, refuse_to_detach
from autograd.interop.numpy_support import arranging, decompositions, linear_algebra, statistics
from autograd.interop.numpy_support.ufuncs import UFUNC_METHODS, UFUNCS
from autograd.interop.read_only import ITEM_WRITE
from autograd.mode import current_mode
from autograd.primitives import Primitive
from autograd.tensor import Tensor, as_operand, as_tensor, record

FUNCTIONS = arranging.FUNCTIONS | linear_algebra.FUNCTIONS | statistics.FUNCTIONS
FUNCTIONS |= decompositions.FUNCTIONS

# These answer with truths, counts, places or text, so there is no gradient to lose.
_QUESTIONS: set[Any] = {
    *(np.allclose, np.isclose, np.array_equal, np.array_equiv, np.isin, np.signbit),
    *(np.nonzero, np.flatnonzero, np.argwhere, np.count_nonzero, np.argpartition),
    *(np.searchsorted, np.digitize, np.nanargmax, np.nanargmin, np.linalg.matrix_rank),
    *(np.isneginf, np.isposinf, np.isreal, np.iscomplex, np.array2string, np.array_str),
}
# Libraries such as SciPy call these to get an array, so a tensor outside any graph gives one.
_CONVERSIONS: set[Any] = {np.atleast_1d, np.atleast_2d, np.copy}
_NO_DERIVATIVE = "Calling {}, for which glassgrad has no derivative,"


@functools.cache
def _without_derivative(ufunc: np.ufunc) -> Primitive:
    """Lets a compiled program call any ufunc, such as SciPy's digamma in a user's rule."""
    return Primitive(f"numpy_{ufunc.__name__}", ufunc)


def _has_stand_in(x: Any) -> bool:
    return isinstance(x, Tensor) and isinstance(x._value, StandIn)


def _call_ufunc(self: Tensor, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    name = ufunc.__name__
    if method == "__call__":
        if not options and (ours := UFUNCS.get(name)):
            if isinstance(ours, Primitive):
                return record(ours, inputs, {})
            return ours(
                *[as_tensor(x) if isinstance(x, np.generic) else as_operand(x) for x in inputs]
            )
        if not options and ufunc.nout == 1 and any(map(_has_stand_in, inputs)):
            for operand in inputs:
                refuse_to_detach(as_tensor(operand), _NO_DERIVATIVE.format(name))
            return record(_without_derivative(ufunc), inputs, {})
        return _on_plain_values(ufunc, name, inputs, options)
    if method == "at" and isinstance(inputs[0], Tensor):
        raise TypeError(ITEM_WRITE)
    ours = UFUNC_METHODS.get((name, method))
    return _ours_or_plain(ours, getattr(ufunc, method), f"{name}.{method}", inputs, options)


def _call_function(
    self: Tensor, function: Any, types: Any, args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    ours = FUNCTIONS.get(function)
    if function in _CONVERSIONS and len(args) == 1 and not self.requires_grad:
        might_have_had_graph = self._is_learned or (
            self._is_result and not current_mode().grad_enabled
        )
        if not (might_have_had_graph or _has_stand_in(self)):
            ours = None
    return _ours_or_plain(ours, function, function.__name__, args, options)


def _ours_or_plain(
    ours: Callable[..., Any] | None,
    numpys: Callable[..., Any],
    name: str,
    args: tuple[Any, ...],
    options: dict[str, Any],
) -> Any:
    if ours is not None:
        given = {k: v for k, v in options.items() if v is not None or k not in ("out", "dtype")}
        try:
            return ours(*args, **given)
        except NotImplementedError as option:
            name += f" with {option}"
        except TypeError:
            if _accepts(ours, args, given):
                raise
            name += " with these arguments"
    return _on_plain_values(numpys, name, args, options)


def _accepts(function: Callable[..., Any], args: tuple[Any, ...], options: dict[str, Any]) -> bool:
    try:
        inspect.signature(function).bind(*args, **options)
    except TypeError:
        return False
    return True


def _on_plain_values(
    function: Callable[..., Any], name: str, args: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    action = _NO_DERIVATIVE.format(name)
    if options.get("out") is not None:
        action = "Writing into an array (in place of `array += x`, write `array = array + x`)"

    def plain(item: Any) -> Any:
        if not isinstance(item, Tensor):
            return item
        if function not in _QUESTIONS:
            refuse_to_detach(item, action)
        array = item.numpy()
        array.flags.writeable = False  # a write to this copy would be lost
        return array

    return function(*trees.map_leaves(plain, args), **trees.map_leaves(plain, options))


Tensor.__array_ufunc__ = _call_ufunc
Tensor.__array_function__ = _call_function
