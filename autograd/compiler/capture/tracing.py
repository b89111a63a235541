"""Runs a function on real values, and notes every primitive that it applies.

The engine runs as it always does, but tensors hold `Tracer`s where they would hold NumPy values.
So the forward pass, the derivative rules and the optimizer's update are all noted alike. Afterwards
every tensor is put back as it was: only running the program changes anything.
"""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from autograd.compiler.building import Builder, operand_dtypes
from autograd.compiler.program import Var
from autograd.errors import CompileError, users_line
from autograd.mode import current_mode
from autograd.operand import Operand
from autograd.primitives import PRIMITIVES, Primitive, Settings, Value, gathering, logic
from autograd.primitives import elementwise as each
from autograd.tensor import Tensor, wrap

# Held while tracing or running a program, because both take tensors over.
LOCK = threading.RLock()


class Tracer(Operand):
    """A real value, and the variable that stands for it in the program."""

    __slots__ = ("dtype", "shape", "trace", "var")

    def __init__(self, trace: Trace, var: Var, value: Value) -> None:
        self.trace = trace
        self.var = var
        self.shape = var.shape
        self.dtype = var.dtype
        self._value = value  # may be a Python float, which takes the dtype of what it meets

    @property
    def ndim(self) -> int:  # type: ignore[override]
        return len(self.shape)

    @property
    def size(self) -> int:  # type: ignore[override]
        return self.var.size

    def _apply(self, primitive: Primitive, operands: tuple[Any, ...], settings: Settings) -> Any:
        trace = self.trace
        if primitive in _ARITHMETIC:
            a, b = operands
            if type(a) is type(b) is Tracer and type(a._value) is type(b._value) is np.float64:
                # Graphs of scalars are long, and this is nearly all of them: nothing to convert.
                var = trace.builder.add(primitive, (a.var, b.var), settings, (), a.dtype)
                return Tracer(trace, var, primitive.forward(a._value, b._value))
        return trace.record(primitive, operands, settings)

    def __array_ufunc__(self, ufunc: Any, method: str, *operands: Any, **options: Any) -> Any:
        """NumPy sends `array * tracer` here."""
        if method != "__call__" or options or ufunc.__name__ not in PRIMITIVES:
            self.item()
        return self.trace.record(PRIMITIVES[ufunc.__name__], operands, {})

    def item(self, *args: object, **kwargs: object) -> NoReturn:
        error = CompileError(
            "a compiled function cannot read a tensor's value in Python, as `if`, .item(), "
            ".numpy() and boolean masks do, because it differs from call to call:\n"
            f"  {users_line()}\n"
            "Choose with autograd.where, check with autograd.require, or return the tensor and "
            "read it outside. To index a NumPy array with a tensor, make the array a Tensor first"
        )
        if current_mode().trace is self.trace:
            self.trace.refusal = error
        raise error

    __bool__ = __float__ = __array__ = item


@dataclass(eq=False)
class Use:
    """What a function needs of a tensor that existed before it, and what it leaves in it."""

    tensor: Tensor
    label: str
    value: Var
    requires_grad: bool
    reads_grad: bool = False
    grad: Var | None = None  # the gradient that was read, if there was one
    touches_grad: bool = False
    new_value: Var | None = None
    new_grad: Var | None = None
    new_requires_grad: bool = False
    changes_value: bool = False
    changes_grad: bool = False

    @property
    def writes(self) -> bool:
        return (
            self.changes_value or self.changes_grad or self.new_requires_grad != self.requires_grad
        )


class Trace:
    """One run of a function. It is the keeper of every tensor that the function touches."""

    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.uses: dict[Tensor, Use] = {}
        self.checks: dict[Var, None] = {}  # operations that may raise, so must run even if unused
        self.refusal: CompileError | None = None
        self.left_state_behind = False  # whether a tensor that it computed was used later
        self._thread: int | None = threading.get_ident()  # None once the run is over
        self._shared: set[Tensor] = set()  # the tensors that other threads may know of
        self._originals: dict[Tensor, tuple[Value, Any]] = {}

    def record(self, primitive: Primitive, operands: tuple[Any, ...], settings: Settings) -> Value:
        if primitive.expands:
            return primitive.forward(*operands, **settings)
        values = [x._value if type(x) is Tracer else x for x in operands]
        if not primitive.elementwise or primitive is each.astype:
            values = [np.float64(value) if type(value) is float else value for value in values]
        result = primitive.forward(*values, **settings)
        shape, dtype = getattr(result, "shape", ()), np.result_type(result)
        inputs = tuple(map(self.variable, operands, operand_dtypes(primitive, values, dtype)))
        var = self.builder.add(primitive, inputs, settings, shape, dtype)
        if primitive in _CHECKED:
            self.checks[var] = None
        return Tracer(self, var, result)

    def variable(self, value: Value, dtype: np.dtype[Any] | None = None) -> Var:
        if dtype is None:
            dtype = value.dtype
        if type(value) is not Tracer:
            return self.builder.constant(value, dtype)
        return value.var if value.var.dtype is dtype else self.builder.cast(value.var, dtype)

    def as_python_float(self, tensor: Tensor) -> Any:
        """A scalar that, like a Python float, leaves float32 as float32."""
        value = tensor.astype(float)._read()
        if type(value) is not Tracer:
            return float(value)
        return wrap(Tracer(self, value.var, float(value._value)))

    # What `Tensor._sync` asks of a keeper.

    def adopt(self, tensor: Tensor, key: Any = None, label: str | None = None) -> None:
        """Make an input of a tensor that existed before the trace."""
        if not tensor.is_leaf and current_mode().grad_enabled:
            raise CompileError(
                "a compiled function cannot use part of a graph that was built outside it:\n  "
                f"{users_line()}\nCompute that tensor inside the function, or .detach() it outside"
            )
        label = label or tensor.name or type(tensor).__name__.lower()
        var = self.builder.input(key or id(tensor), label, tensor._value)
        self.uses[tensor] = Use(tensor, label, var, tensor._requires_grad)
        if key is None:
            self._shared.add(tensor)
        self._originals[tensor] = (tensor._value, tensor._grad)
        tensor._keeper, tensor._value = self, Tracer(self, var, tensor._value)

    def adopt_grad(self, tensor: Tensor, reading: bool) -> None:
        use = self.uses.get(tensor)
        if use is None or use.touches_grad:
            return
        use.touches_grad, use.reads_grad = True, reading
        if reading and tensor._grad is not None:
            value = bare_grad(tensor)
            use.grad = self.builder.input((use.value, "grad"), f"{use.label}.grad", value)
            tensor._grad = Tracer(self, use.grad, value)

    def release(self, tensor: Tensor) -> None:
        """A tensor made while tracing was kept, say in a list. It becomes a plain constant."""
        if self._thread not in (None, threading.get_ident()) and tensor not in self._shared:
            raise CompileError("a compiled function cannot hand its tensors to another thread")
        with LOCK:  # another thread waits here for the trace to end
            if tensor._keeper is self:
                value, name = tensor._value, tensor.name
                self.left_state_behind |= type(value) is Tracer
                requires_grad = tensor._requires_grad and tensor.is_leaf
                tensor._become_leaf(
                    np.asarray(value._value)[()] if type(value) is Tracer else value
                )
                tensor._keeper, tensor.name, tensor._requires_grad = None, name, requires_grad

    def note_changes(self) -> list[Value]:
        """Complete each use, and return the new values and gradients."""
        for tensor, use in list(self.uses.items()):
            use.new_value = self.variable(tensor._value)
            use.new_requires_grad = tensor._requires_grad
            if use.touches_grad and tensor._grad is not None:
                use.new_grad = self.variable(tensor._read_grad())
            use.changes_value = use.new_value is not use.value
            use.changes_grad = use.new_grad is not use.grad if use.reads_grad else use.touches_grad

        changed = [tensor for tensor, use in self.uses.items() if use.writes]
        return [x._value for x in changed] + [
            x._read_grad() for x in changed if self.uses[x].new_grad
        ]

    def roll_back(self) -> None:
        for tensor, (value, grad) in self._originals.items():
            tensor._value, tensor._grad = value, grad
            tensor._requires_grad = self.uses[tensor].requires_grad
            tensor._keeper = None
        self._originals, self._thread = {}, None


_ARITHMETIC = {each.add, each.subtract, each.multiply, each.divide, each.chain}
_CHECKED = {logic.require, gathering.gather}


def bare_grad(tensor: Tensor) -> Value:
    """The gradient's own NumPy value, with no trace told of it."""
    grad = tensor._grad
    if not isinstance(grad, Tensor):
        return grad
    if grad._keeper is not None:
        grad._keeper.release(grad)
    return grad._value._value if type(grad._value) is Tracer else grad._value
