"""`Tensor`: a value that records how it was computed, and receives a gradient."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, ClassVar, NoReturn

import numpy as np
from numpy import ndarray
from numpy.typing import DTypeLike

from autograd.anomaly import checked_backpropagate
from autograd.backprop import shaped_like
from autograd.composites import indexing
from autograd.composites.elementwise import astype
from autograd.composites.shapes import stack
from autograd.conversions import Conversions
from autograd.graph import next_serial, topological_order
from autograd.methods import Methods
from autograd.mode import current_mode, current_scope
from autograd.operand import NO_SETTINGS, Operand
from autograd.pickling import reduce_tensor
from autograd.primitives import Primitive, Settings, Value
from autograd.primitives import elementwise as each
from autograd.primitives.numpy_state import with_short_buffer
from autograd.primitives.quick import LARGE
from autograd.scalars import add_shortcuts
from autograd.values import ITEM_WRITE, conformed, private_value, read_only

_new = object.__new__
_SEQUENCES = (list, tuple)
_PYTHON_NUMBERS = (float, int, bool)  # kept as they are, so that float32 * 0.5 stays float32
_PLAIN_NUMBERS = {*_PYTHON_NUMBERS, np.float64}  # these cannot change, so they need no node


def _in_place(primitive: Primitive) -> Callable[[Tensor, Any], Tensor]:
    """`x += y` gives a leaf a new value. Where a graph is involved, it means `x = x + y`."""

    def operator(self: Tensor, other: Any) -> Tensor:
        result: Tensor = self._apply(primitive, (self, other), NO_SETTINGS)
        if self.primitive is None and self._requires_grad and result._requires_grad:
            raise RuntimeError(
                "an operator such as -= would change a leaf that requires a gradient. To update "
                "it, do so under `with autograd.no_grad():`; to compute with it, write `y = x - z`"
            )
        fits = result.shape == self.shape and result.dtype.kind == self.dtype.kind
        if not self.is_leaf or result._requires_grad or not (fits or self._requires_grad):
            return result
        if type(self._shown()) is float:  # under `compile`, it stands for a Python number
            return result
        self.assign(result)
        return self

    return operator


class Tensor(Conversions, Methods):
    """An array of any rank, or a single number, that can be differentiated.

    Python numbers and lists become float64. Arrays keep their dtype, except that integers become
    float64 if they require a gradient. The data is copied.

    >>> x = Tensor(3.0, requires_grad=True)
    >>> (x * x).backward()
    >>> x.grad
    Tensor(6.)
    """

    __slots__ = ("__weakref__", "_grad", "_keeper")

    _grad: Any  # None, a bare value, or the tensor that `.grad` has wrapped it in
    _keeper: Any  # usually None; see `_sync`

    def __init__(
        self,
        data: Any,
        requires_grad: bool = False,
        *,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        if isinstance(data, Tensor):
            data._refuse_to_detach("Tensor(x)")
            value = (data if dtype is None else data.astype(dtype))._read()
        else:
            value = private_value(data, dtype)
        if requires_grad and dtype is None and value.dtype.kind != "f":
            value = each.astype(value, dtype=np.dtype(np.float64))
        self._become_leaf(value)
        self.name = name
        if requires_grad:
            self.requires_grad = True

    def _become_leaf(self, value: Value) -> None:
        self._value = value
        self._requires_grad = False
        self._grad = self.name = self.primitive = self.scope = None
        self._inputs = self._saved = ()
        self.settings = NO_SETTINGS
        self.serial = next_serial()
        self._keeper = current_mode().trace

    # Recording: every operation on tensors comes through here.

    def _apply(self, primitive: Primitive, operands: tuple[Any, ...], settings: Settings) -> Any:
        mode = current_mode()
        trace = mode.trace
        values: tuple[Value, ...] = ()
        needs_grad = False
        for operand in operands:
            if isinstance(operand, Tensor):
                if operand._keeper is not trace:
                    operand._sync()
                if operand._requires_grad:
                    needs_grad = True
                values += (operand._value,)
            elif type(operand) in _PLAIN_NUMBERS:
                values += (operand,)
            else:
                return self._apply(primitive, tuple(map(as_operand, operands)), settings)

        forward = primitive.forward if trace is None else primitive
        if self._value.size > LARGE:
            forward = partial(with_short_buffer, forward)
        try:
            value = forward(*values, **settings) if settings else forward(*values)
        except ValueError as error:
            if (explained := primitive.as_shape_error(error, values, settings)) is None:
                raise
            raise explained from None

        result = _new(Tensor)
        result._value = value
        result._grad = result.name = None
        result._keeper = trace
        result.serial = next_serial()
        result.settings = settings
        if needs_grad and mode.grad_enabled and primitive.derivatives:
            result._requires_grad = True
            result.primitive = primitive
            result._inputs = operands
            result._saved = values
            result.scope = current_scope()
        else:
            result._requires_grad = False
            result.primitive = result.scope = None
            result._inputs = result._saved = ()
        if mode.anomaly is not None:
            mode.anomaly.check_forward(primitive, values, result)
        return result

    def backward(self, gradient: Any = None) -> None:
        """Find the gradient of this tensor at everything it was computed from.

        Leaves add it to their `.grad`; inner nodes show only the latest one. A tensor of several
        elements needs `gradient`, a weight for each. The graph stays usable afterwards.
        """
        value, is_traced = self._read(), current_mode().trace is not None
        if not self._requires_grad:
            raise RuntimeError(
                "backward() has nothing to do: this tensor depends on nothing that requires a "
                "gradient. Make a leaf with requires_grad=True, and compute outside no_grad() "
                "and outside compiled functions, or call backward() inside them"
            )
        if gradient is not None:
            seed = self._conformed(gradient, "backward")
        elif value.size == 1:
            one = value.dtype.type(1)
            seed = conformed(one, value, "backward") if value.ndim else one
        else:
            raise ValueError(
                f"backward() needs one number, not shape {self.shape}: call .sum() or .mean() "
                "first, or pass `gradient`"
            )
        for node, found in checked_backpropagate(topological_order(self), seed).items():
            if node.primitive is None:
                if found.dtype is not node._value.dtype:  # `convert` ran after the forward pass
                    found = shaped_like(node._value, found)
                if node._grad is not None or node._keeper is not None or is_traced:
                    earlier = node._read_grad()
                    found = found if earlier is None else earlier + found
            node._grad = found

    # The value and the gradient.

    def _sync(self) -> None:
        """Called before each use. It does nothing unless the tensor has a keeper.

        A compiled program, or an optimizer, keeps its tensors' numbers in its own memory between
        calls, and hands them back here. A function being traced learns here which tensors it
        depends on.
        """
        trace = current_mode().trace
        if self._keeper is not trace:
            if self._keeper is not None:
                self._keeper.release(self)
            if trace is not None:
                trace.adopt(self)

    def _read(self) -> Value:
        if self._keeper is not current_mode().trace:
            self._sync()
        return self._value

    def _sync_grad(self, *, reading: bool) -> None:
        if self._keeper is not current_mode().trace:
            self._sync()
        if self._keeper is not None:
            self._keeper.adopt_grad(self, reading)

    def _read_grad(self) -> Value:
        self._sync_grad(reading=True)
        return self._grad._read() if isinstance(self._grad, Tensor) else self._grad

    def _conformed(self, data: Any, action: str) -> Value:
        """`data` as a value of this tensor's shape and dtype. One number fills the shape."""
        return conformed(as_tensor(data)._read(), self._value, action)

    def assign(self, value: Any) -> None:
        """Give a leaf a new value of the same shape. Graphs already built keep the old one."""
        self._refuse_unless_leaf("be given a new value")
        self._sync()
        self._value = self._conformed(value, "assign")

    def astype(self, dtype: DTypeLike) -> Tensor:
        """The same values in another dtype. Only a floating-point result keeps the gradient."""
        if self._value.dtype == dtype:
            return self
        result = astype(self, dtype)
        if result.is_leaf:  # no edge will lead back to this tensor, so pictures need its name
            result.name = self.name
        return result

    def convert(self, dtype: DTypeLike) -> None:
        """Change a leaf's dtype in place, with its gradient's. `astype` makes a new tensor."""
        self._refuse_unless_leaf("change its dtype")
        converted, gradient = Tensor(self.detach(), self._requires_grad, dtype=dtype), self.grad
        self._value = converted._value
        self.grad = gradient

    @property
    def data(self) -> Any:
        """The value, as a read-only NumPy array or scalar. Setting it is `assign`."""
        value = self._read()
        return wrap(value) if isinstance(value, Operand) else read_only(value)

    @data.setter
    def data(self, value: Any) -> None:
        self.assign(value)

    @property
    def grad(self) -> Tensor | None:
        """The gradient found by `backward()`, or None."""
        self._sync_grad(reading=True)
        if self._grad is not None and not isinstance(self._grad, Tensor):
            self._grad = wrap(self._grad)
        return self._grad

    @grad.setter
    def grad(self, gradient: Any) -> None:
        value = None if gradient is None else self._conformed(gradient, "setting .grad")
        zero_grad([self])
        self._grad = value

    @property
    def requires_grad(self) -> bool:
        """Whether operations on this tensor are recorded."""
        self._sync()
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if not wanted:
            self._refuse_unless_leaf("stop requiring a gradient")
        elif self.dtype.kind != "f":
            raise TypeError(f"only floats have gradients, not {self.dtype}: use .astype(float)")
        self._sync()
        self._requires_grad = bool(wanted)

    @property
    def is_leaf(self) -> bool:
        """Whether the graph ends here."""
        return self.primitive is None

    def _refuse_unless_leaf(self, action: str) -> None:
        if self.primitive is not None:
            raise RuntimeError(
                f"only a leaf can {action}, and this tensor is the result of "
                f"{self.primitive.name}. Use .detach() to get a leaf with its value"
            )

    def detach(self) -> Tensor:
        """The same value with no graph."""
        return wrap(self._read())

    # The rest of Python's and NumPy's protocols.

    __iadd__, __isub__ = _in_place(each.add), _in_place(each.subtract)
    __imul__, __itruediv__ = _in_place(each.multiply), _in_place(each.divide)
    __ipow__ = _in_place(each.power)

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a tensor of rank 0 has no length and no rows")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        return indexing.rows(self, len(self))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __getitem__(self, key: Any) -> Tensor:
        return indexing.getitem(self, key, as_tensor)

    def __setitem__(self, key: Any, value: Any) -> NoReturn:
        raise TypeError(ITEM_WRITE)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduce_tensor(self)

    __pandas_priority__ = 5000  # so that `series * tensor` is left to us
    # Set by `numpy_support.py`, which needs this class first.
    __array_ufunc__: ClassVar[Callable[..., Any]]
    __array_function__: ClassVar[Callable[..., Any]]


add_shortcuts(Tensor)


def zero_grad(tensors: Iterable[Tensor]) -> None:
    """Forget these tensors' gradients, which `backward()` would otherwise add to."""
    is_traced = current_mode().trace is not None
    for tensor in tensors:
        if is_traced or tensor._keeper is not None:
            tensor._sync_grad(reading=False)
        tensor._grad = None


def wrap(value: Value) -> Tensor:
    """A leaf around a value that nobody else can write to, without copying it."""
    tensor = _new(Tensor)
    tensor._become_leaf(value)
    return tensor


def as_tensor(data: Any) -> Tensor:
    """`data` itself if it is a tensor, and otherwise a new tensor that holds a copy of it.

    A list with tensors in it is stacked, and keeps their gradients.
    """
    if isinstance(data, Tensor):
        return data
    if type(data) is ndarray:
        return wrap(private_value(data))
    if isinstance(data, _SEQUENCES) and _holds_tensor(data):
        return stack([as_tensor(item) for item in data])
    return wrap(data if isinstance(data, Operand) else private_value(data))


def _holds_tensor(items: Sequence[Any]) -> bool:
    if set(map(type, items)) <= _PLAIN_NUMBERS:
        return False
    nested = (item for item in items if isinstance(item, _SEQUENCES))
    return any(isinstance(item, Tensor) for item in items) or any(map(_holds_tensor, nested))


def as_operand(data: Any) -> Any:
    """As `as_tensor`, but a Python number stays one, and takes the dtype of what it meets."""
    return data if type(data) in _PYTHON_NUMBERS else as_tensor(data)
