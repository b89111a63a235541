"""Giving a tensor a new value, and deciding when `+=` does."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any
from weakref import WeakValueDictionary

from numpy.typing import DTypeLike

from autograd.backprop import shaped_like
from autograd.composites.elementwise import astype
from autograd.errors import ShapeError
from autograd.interop import trees
from autograd.interop.sharing import swap
from autograd.mode import Scope, current_mode, current_scope
from autograd.primitive import Primitive
from autograd.primitives import elementwise as each
from autograd.primitives import logic, shapes
from autograd.primitives.products import matmul

if TYPE_CHECKING:
    from autograd.tensor import Tensor


def as_users(x: Tensor) -> Tensor:
    """Count a new tensor as one that the user made, and that `+=` may therefore change."""
    x._is_result = x._is_learned
    return x


def detach(x: Tensor) -> Tensor:
    """The same value with no graph."""
    return as_users(logic.detach(x))


def copy(x: Tensor) -> Tensor:
    """A new tensor with this value. The gradient passes through it."""
    return as_users(each.identity(x))


def conformed(value: Tensor, like: Tensor, action: str) -> Tensor:
    """`value` in the shape and dtype of `like`. One number fills the shape."""
    if value.shape not in (like.shape, ()):
        raise ShapeError(f"{action} needs shape {like.shape}, not {value.shape}")
    if value.dtype != (dtype := like.dtype):
        if value.dtype.kind == "f" and dtype.kind != "f":
            message = f"{action}: a tensor of {dtype} cannot hold fractions; make it float"
            logic.require(logic.is_whole(value), message=message, error=TypeError)
        value = astype(value, dtype)
    return value if value.shape == like.shape else shapes.broadcast_to(value, shape=like.shape)


def _refuse_unless_leaf(x: Tensor, action: str) -> None:
    if x.primitive is not None:
        raise RuntimeError(
            f"only a leaf can {action}, and this tensor is the result of {x.primitive.name}. "
            "Use .detach() to get a leaf with its value"
        )


def assign(x: Tensor, value: Tensor) -> None:
    _refuse_unless_leaf(x, "be given a new value")
    since = current_mode().differentiating
    if since and value.serial > since and (x._is_learned or not _forward()) and value.requires_grad:
        raise RuntimeError(
            "no gradient passes through assign, `.data =` or load_state_dict, so this derivative "
            "would be zero. To run a model on other weights, use nn.functional_call; to store "
            "the numbers alone, .detach() them"
        )
    x._value = conformed(detach(value) if value._requires_grad else value, x, "assign")._value


def convert(x: Tensor, dtype: DTypeLike) -> None:
    """Change a leaf's dtype in place, with its gradient's. `astype` makes a new tensor."""
    _refuse_unless_leaf(x, "change its dtype")
    converted, gradient = detach(astype(x, dtype)), x.grad
    converted.requires_grad = x.requires_grad  # this refuses integers
    x._value = converted._value
    x.grad = gradient


def set_requires_grad(x: Tensor, wanted: bool) -> None:
    if not wanted:
        _refuse_unless_leaf(x, "stop requiring a gradient")
    elif x.dtype.kind != "f":
        raise TypeError(f"only floats have gradients, not {x.dtype}: use .astype(float)")
    else:
        x._is_result, x._is_learned = not x.is_leaf, True
    x._requires_grad = wanted


def store_gradient(x: Tensor, gradient: Tensor) -> None:
    """A leaf adds what `backward()` brings it to its `.grad`. An inner node keeps the latest."""
    if x.is_leaf:
        swap(x, "_grad", lambda earlier: _accumulated(x, earlier, gradient))
    else:
        x._grad = gradient


def _accumulated(leaf: Tensor, earlier: Tensor | None, gradient: Tensor) -> Tensor:
    if earlier is None:
        return shaped_like(leaf._value, gradient)  # type: ignore[no-any-return]
    total = as_users(shaped_like(leaf, earlier + gradient))
    total.serial = earlier.serial  # by this, an optimizer can tell that zero_grad was forgotten
    return total


def _forward() -> Scope | None:
    """The scope of the innermost module whose `forward` is running."""
    scope = current_scope()
    while scope is not None and scope.arguments is None:
        scope = scope.parent
    return scope


def _changes_in_place(x: Tensor, other: Any, result: Tensor) -> bool:
    """Whether `x += other` updates x. The answer is the same with a graph and without one."""
    forward, updating_since = _forward(), current_mode().no_grad_since
    if not x.is_leaf:
        return False
    if forward and any(x is argument for argument in trees.leaves(forward.arguments)):
        return False
    if x._requires_grad and not x._is_result:
        if updating_since:
            return True
        raise RuntimeError(
            "an operator such as -= would change a leaf that requires a gradient. To update it, do "
            "so under `with autograd.no_grad():`; to compute with it, write `y = x - z`"
        )
    # A result is a value. But a constant that was computed beforehand is state, like any other.
    began = updating_since or (forward.serial if forward else 0)
    if x._is_result and (x._is_learned or x.serial > began):
        return False
    follows_learning = forward and not updating_since and getattr(other, "_is_learned", False)
    fits = result.shape == x.shape and result.dtype.kind == x.dtype.kind
    return fits and not (result._requires_grad or follows_learning)


_passed_over: WeakValueDictionary[int, Tensor] = WeakValueDictionary()


def _refuse_second_change(x: Tensor) -> None:
    """Whoever applies `+=` to one result twice was probably counting on the first to last."""
    if id(x) in _passed_over:
        raise RuntimeError(
            "an operator such as += left this tensor unchanged and made a new one, and now it is "
            "the target of another. It is the result of an operation, or its shape or dtype cannot "
            "hold the answer. To update it, make it with Tensor(x.detach()), in the shape and "
            "dtype that it needs; to compute with it, write `y = x + z`"
        )
    _passed_over[id(x)] = x


def _in_place(primitive: Primitive) -> Callable[[Tensor, Any], Tensor]:
    def operator(x: Tensor, other: Any) -> Tensor:
        result = primitive(x, other)
        if type(getattr(x._value, "example", None)) is float:  # a compiled function's number
            return result
        if _changes_in_place(x, other, result):
            assign(x, result)
            return x
        looks_like_update = current_mode().no_grad_since or x._is_result
        if looks_like_update and not result._requires_grad and _forward() is None:
            _refuse_second_change(x)
        return result

    return operator


_ARITHMETIC = (each.add, each.subtract, each.multiply, each.divide, each.power, each.remainder)
_OTHERS = (logic.floor_divide, matmul, logic.bitwise_and, logic.bitwise_or, logic.bitwise_xor)
IN_PLACE = tuple(map(_in_place, _ARITHMETIC + _OTHERS))
