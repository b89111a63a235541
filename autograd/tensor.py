"""`Tensor`: a value that remembers how it was computed, and receives a gradient."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter
from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from autograd.backprop import topological_order
from autograd.composites import assignment, elementwise, indexing, products, reductions, shapes
from autograd.errors import explained
from autograd.interop import conversions, mistakes, pickling, trees
from autograd.mode import NUMPY, Scope, current_mode, current_scope, next_serial, no_grad
from autograd.primitive import Primitive
from autograd.primitives import elementwise as each
from autograd.primitives import logic
from autograd.primitives.products import matmul
from autograd.values import Settings, Shape, Value, private_value


def record(primitive: Primitive, operands: tuple[Any, ...], settings: Settings) -> Tensor:
    """Apply a primitive, and remember how. Every operation on tensors comes through here."""
    mode, inputs, saved = current_mode(), [], []
    requires_grad = is_learned = False
    for operand in operands:
        if not isinstance(operand, Tensor):
            operand = as_operand(operand)
        if isinstance(operand, Tensor):
            requires_grad = requires_grad or operand._requires_grad
            is_learned = is_learned or operand._is_learned
        inputs.append(operand)
        saved.append(operand._value if isinstance(operand, Tensor) else operand)

    node = wrap(None)
    node.primitive, node.settings, node.scope = primitive, settings, current_scope()
    node.inputs, node.saved = tuple(inputs), tuple(saved)
    try:
        node._own_value = mode.interpreter.evaluate(node)
    except ValueError as error:
        raise explained(error, node) from error.__cause__
    node._is_result = True
    node._is_learned = is_learned and bool(primitive.derivatives) and not mode.no_grad_since
    if requires_grad and mode.grad_enabled and primitive.derivatives:
        node._own_requires_grad = True
    else:  # no gradient will come this way, so there is nothing to remember
        node.primitive, node.scope, node.inputs, node.saved = None, None, (), ()
    return node


def _operator(primitive: Primitive) -> Callable[..., Tensor]:
    return lambda *operands: record(primitive, operands, {})


def _reflected(primitive: Primitive) -> Callable[[Tensor, Any], Tensor]:
    return lambda right, left: record(primitive, (left, right), {})


def _state(slot: str) -> Any:
    """A part of a tensor that can change. A compiled program may be keeping it between calls."""

    def read(tensor: Tensor) -> Any:
        if tensor._keeper is not None:
            tensor._keeper.release(tensor)
        return current_mode().interpreter.read(tensor, slot)

    def write(tensor: Tensor, new: Any) -> None:
        if tensor._keeper is not None:
            tensor._keeper.release(tensor)
        current_mode().interpreter.write(tensor, slot, new)

    return property(read, write)


class Tensor:
    """An array of any rank, or a single number, that can be differentiated.

    Python numbers and lists become float64. Arrays keep their dtype, except that integers become
    float64 if they require a gradient, and float16 becomes float32. The data is copied.

    >>> x = Tensor(3.0, requires_grad=True)
    >>> (x * x).backward()
    >>> x.grad
    Tensor(6.)
    """

    __slots__ = (
        *("name", "serial", "primitive", "inputs", "saved", "settings", "scope", "__weakref__"),
        *("_is_result", "_is_learned", "_own_value", "_own_grad", "_own_requires_grad", "_keeper"),
    )
    _value: Value = _state("_own_value")
    _grad: Tensor | None = _state("_own_grad")
    _requires_grad: bool = _state("_own_requires_grad")

    def __init__(
        self,
        data: Any,
        requires_grad: bool = False,
        *,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        if isinstance(data, Tensor):
            conversions.refuse_to_detach(data, "Tensor(x)")
            self._start(data.detach().astype(data.dtype if dtype is None else dtype)._value)
        else:
            self._start(private_value(data, dtype))
        if requires_grad:
            if dtype is None:
                self._value = elementwise.floating(self)._value
            self.requires_grad = True
        self.name: str | None = name

    def _start(self, value: Value) -> None:
        """Begin as a leaf."""
        self._own_value, self._own_requires_grad = value, False
        self._own_grad: Tensor | None = None
        self.name, self.serial = None, next_serial()
        # How it was made. Tensors point only at their inputs, so a graph has no cycles.
        self.primitive: Primitive | None = None
        self.inputs: tuple[Any, ...] = ()  # tensors and plain numbers
        self.saved: tuple[Value, ...] = ()  # the values that they had at the time
        self.settings: Settings = {}
        self.scope: Scope | None = None  # the layer that was at work
        # `+=` must know, graph or no graph: was it computed, and from something that is learned?
        self._is_result = self._is_learned = False
        self._keeper = current_mode().interpreter.trace

    def backward(self, gradient: Any = None) -> None:
        """Find the gradient of this tensor at everything it was computed from.

        Leaves add it to their `.grad`; inner nodes show only the latest one. A tensor of several
        elements needs `gradient`, a weight for each. The graph stays usable afterwards.
        """
        mistakes.refuse_backward(self, gradient)
        order = topological_order(self)
        mistakes.warn_of_endless_graph(order)
        with no_grad():
            seed = as_tensor(self.dtype.type(1) if gradient is None else gradient)
            seed = assignment.conformed(seed, self, "backward")
            for node, found in zip(order, gradients_at(order, order, seed), strict=True):
                assignment.store_gradient(node, found)

    @property
    def grad(self) -> Tensor | None:
        """The gradient found by `backward()`, or None."""
        return self._grad

    @grad.setter
    def grad(self, gradient: Any) -> None:
        if gradient is not None:
            gradient = assignment.conformed(as_tensor(gradient), self, "setting .grad").detach()
        self._grad = gradient

    @property
    def requires_grad(self) -> bool:
        """Whether operations on this tensor are recorded."""
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        assignment.set_requires_grad(self, bool(wanted))

    @property
    def data(self) -> Any:
        """The value, as a read-only NumPy array or scalar. Setting it is `assign`."""
        return conversions.data(self)

    @data.setter
    def data(self, value: Any) -> None:
        self.assign(value)

    def assign(self, value: Any) -> None:
        """Give a leaf a new value of the same shape. Graphs already built keep the old one."""
        assignment.assign(self, as_tensor(value))

    @property
    def is_leaf(self) -> bool:
        """Whether the graph ends here."""
        return self.primitive is None

    shape: Shape = conversions.attribute(attrgetter("_own_value.shape"))
    ndim: int = conversions.attribute(attrgetter("_own_value.ndim"))
    dtype: np.dtype[Any] = conversions.attribute(attrgetter("_value.dtype"))

    # Each operator is a primitive.
    _record = staticmethod(record)
    __neg__, __pos__ = _operator(each.negative), _operator(each.identity)
    __abs__, __invert__ = _operator(each.absolute), _operator(logic.invert)
    __add__, __radd__ = _operator(each.add), _reflected(each.add)
    __sub__, __rsub__ = _operator(each.subtract), _reflected(each.subtract)
    __mul__, __rmul__ = _operator(each.multiply), _reflected(each.multiply)
    __truediv__, __rtruediv__ = _operator(each.divide), _reflected(each.divide)
    __pow__, __rpow__ = _operator(each.power), _reflected(each.power)
    __mod__, __rmod__ = _operator(each.remainder), _reflected(each.remainder)
    __floordiv__, __rfloordiv__ = _operator(logic.floor_divide), _reflected(logic.floor_divide)
    __matmul__, __rmatmul__ = _operator(matmul), _reflected(matmul)
    __and__, __rand__ = _operator(logic.bitwise_and), _reflected(logic.bitwise_and)
    __or__, __ror__ = _operator(logic.bitwise_or), _reflected(logic.bitwise_or)
    __xor__, __rxor__ = _operator(logic.bitwise_xor), _reflected(logic.bitwise_xor)
    __lt__, __le__ = _operator(logic.less), _operator(logic.less_equal)
    __gt__, __ge__ = _operator(logic.greater), _operator(logic.greater_equal)
    __eq__, __ne__ = conversions.comparing(logic.equal), conversions.comparing(logic.not_equal)
    __hash__ = object.__hash__  # by identity, so that tensors can be keys
    __iadd__, __isub__, __imul__, __itruediv__, __ipow__ = assignment.IN_PLACE[:5]
    __imod__, __ifloordiv__, __imatmul__, __iand__, __ior__, __ixor__ = assignment.IN_PLACE[5:]

    def __getitem__(self, key: Any) -> Tensor:
        return indexing.getitem(self, key, as_tensor)

    def __iter__(self) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    # Each method is a function of primitives: `x.mean()` is `reductions.mean(x)`.
    exp, expm1, log, log1p = elementwise.exp, elementwise.expm1, elementwise.log, elementwise.log1p
    sin, cos, arctan, erf = elementwise.sin, elementwise.cos, elementwise.arctan, elementwise.erf
    tanh, sigmoid, softplus = elementwise.tanh, elementwise.sigmoid, elementwise.softplus
    relu, gelu, silu, clip = elementwise.relu, elementwise.gelu, elementwise.silu, elementwise.clip
    sqrt, abs, sign = elementwise.sqrt, elementwise.absolute, elementwise.sign
    floor, isfinite, astype = elementwise.floor, elementwise.isfinite, elementwise.astype
    sum, mean, var, std = reductions.sum, reductions.mean, reductions.var, reductions.std
    max, min, any, all = reductions.max, reductions.min, reductions.any, reductions.all
    prod, norm, mean_square = reductions.prod, reductions.norm, reductions.mean_square
    softmax, log_softmax = reductions.softmax, reductions.log_softmax
    logsumexp, cumsum, dot = reductions.logsumexp, reductions.cumsum, products.dot
    argmax, argmin, argsort = reductions.argmax, reductions.argmin, reductions.argsort
    reshape, ravel, flatten, squeeze = shapes.reshape, shapes.ravel, shapes.ravel, shapes.squeeze
    transpose, swapaxes, expand_dims = shapes.transpose, shapes.swapaxes, shapes.expand_dims
    detach, copy, convert = assignment.detach, assignment.copy, assignment.convert
    T: Tensor = conversions.attribute(shapes.transpose)
    mT: Tensor = conversions.attribute(shapes.matrix_transpose)

    # As Python and NumPy see it.
    size: int = conversions.attribute(conversions.size)
    strides: Shape = conversions.attribute(conversions.strides)
    numpy, item, tolist = conversions.numpy, conversions.item, conversions.tolist
    __float__, __int__, __bool__ = conversions.to_float, conversions.to_int, conversions.to_bool
    __index__, __round__ = conversions.to_index, conversions.rounded
    __array__ = conversions.to_array
    __len__, __contains__ = conversions.length, conversions.contains
    __repr__, __format__ = conversions.describe, conversions.formatted
    __reduce__, __setitem__ = pickling.reduce_tensor, mistakes.refuse_item_write
    __pandas_priority__ = 5000  # so that `series * tensor` is left to us
    __array_ufunc__: ClassVar[Callable[..., Any]]  # these two are set in `interop/numpy_support`
    __array_function__: ClassVar[Callable[..., Any]]


def gradients_at(nodes: list[Tensor], order: list[Tensor], seed: Tensor) -> list[Tensor]:
    """Backpropagate. The rules run on bare values, unless a graph or an interpreter wants more."""
    mode = current_mode()
    if mode.grad_enabled or mode.interpreter is not NUMPY:
        found = mode.interpreter.backpropagate(order, seed)
        return [found[x].copy() if mode.grad_enabled else wrap(found[x]._value) for x in nodes]
    found = mode.interpreter.backpropagate(order, seed._value)
    return [wrap(found[x]) for x in nodes]


def zero_grad(tensors: Iterable[Tensor]) -> None:
    """Forget these tensors' gradients, which `backward()` would otherwise add to."""
    for tensor in tensors:
        tensor._grad = None


def wrap(value: Value) -> Tensor:
    """A leaf around a value that nobody else can write to, without copying it."""
    tensor = object.__new__(Tensor)
    tensor._start(value)
    return tensor


def as_tensor(data: Any) -> Tensor:
    """`data` itself if it is a tensor, and otherwise a new tensor that holds a copy of it.

    A list with tensors in it is stacked, and keeps their gradients.
    """
    if isinstance(data, Tensor):
        return data
    if isinstance(data, list | tuple) and trees.holds(data, Tensor):
        return shapes.stack([as_tensor(item) for item in data])
    return wrap(private_value(data))


def as_operand(data: Any) -> Any:
    """As `as_tensor`, but a number stays one. A Python number takes the dtype of what it meets."""
    if type(data) in (float, np.float64, bool):
        return data
    return int(data) if isinstance(data, int) else as_tensor(data)
