"""Runs a function on real values, and notes every primitive that it applies.

The engine runs as it always does, but tensors hold `Tracer`s where they would hold NumPy values.
So the forward pass, the derivative rules and the optimizer's update are all noted alike. A tensor
from outside is never written to: the trace keeps a twin of it. Only running the program changes it.
"""

from __future__ import annotations

import threading
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np

from autograd.compiler.building import Builder, operand_dtypes
from autograd.compiler.capture.naming import is_indexing
from autograd.compiler.capture.numbers import Number
from autograd.compiler.program import Var
from autograd.errors import CompileError, users_line
from autograd.interop.conversions import StandIn
from autograd.interop.origins import users_frame
from autograd.mode import Interpreter, current_mode
from autograd.primitives import Value, gathering, logic
from autograd.primitives import elementwise as each
from autograd.tensor import Tensor, wrap

# Held while tracing or running a program.
LOCK = threading.RLock()
_UNCHANGED = {each.identity, logic.detach}
_KEEP_FLOATS = {each.negative, each.absolute}  # of a Python float, these give another
_NUMBERS = {Number, float, int, bool, np.float64}
_CHECKED = {logic.require, gathering.gather}


class Tracer(StandIn):
    """A real value, and the variable that stands for it in the program."""

    __slots__ = ("trace", "var")

    def __init__(self, trace: Trace, var: Var, example: Value) -> None:
        self.trace, self.var, self.shape, self.dtype = trace, var, var.shape, var.dtype
        self.example = example  # may be a Python float, which takes the dtype of what it meets

    def note_text(self) -> None:
        self.trace.text_line = users_line()

    def item(self, *args: object, **kwargs: object) -> NoReturn:
        if self.dtype.kind in "iu" and is_indexing(users_frame()):
            error = CompileError(
                "in a compiled function, a tensor can index only another tensor:\n"
                f"  {users_line()}\nWrap the array or the list: write Tensor(array)[index]"
            )
        else:
            error = CompileError(
                "a compiled function cannot read a tensor's value in Python, as `if`, .item(), "
                ".numpy() and boolean masks do, because it differs from call to call:\n"
                f"  {users_line()}\n"
                "Choose with autograd.where, check with autograd.require, or return the tensor "
                "and read it outside"
            )
        if current_mode().trace is self.trace:
            self.trace.refusal = error
        raise error


@dataclass(eq=False)
class Use:
    """What a function needs of a tensor that existed before it, and what it leaves in it."""

    tensor: Tensor
    twin: Tensor  # holds the tensor's state during the trace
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


class Trace(Interpreter):
    """One run of a function. It is the keeper of every tensor that is made during the run."""

    def __init__(self, builder: Builder) -> None:
        self.trace = self
        self.builder = builder
        self.uses: dict[Tensor, Use] = {}
        self.checks: dict[Var, None] = {}  # operations that may raise, so must run even if unused
        self.refusal: CompileError | None = None
        self.left_state_behind = False  # whether a tensor that it computed was used later
        self.text_line: str | None = None  # the latest line that wrote a tensor into a string
        self.is_over = False
        self.stand_ins: set[int] = set()  # for the tensors among the arguments
        self._has_numbers = False
        self._thread = threading.get_ident()

    def evaluate(self, node: Any) -> Value:
        primitive, operands, settings = node.primitive, node.saved, node.settings
        # Scalar graphs come here hundreds of thousands of times, so it is all plain loops.
        values, inputs = [], []
        for x in operands:
            values.append(x.example if type(x) is Tracer else x)
            if type(x) is Tracer:
                inputs.append(x.var)
        if not inputs or primitive in _UNCHANGED:
            return primitive.forward(*operands, **settings)
        if not primitive.elementwise or (len(values) == 1 and primitive not in _KEEP_FLOATS):
            values = [np.float64(value) if type(value) is float else value for value in values]
        result = primitive.forward(*values, **settings)
        is_numpys = hasattr(result, "dtype")
        shape, dtype = (result.shape, result.dtype) if is_numpys else ((), np.dtype(type(result)))
        for x in operands:
            if type(x) is not Tracer or x.dtype is not dtype:
                inputs = [*map(self.variable, operands, operand_dtypes(primitive, values, dtype))]
                break
        var = self.builder.add(primitive, tuple(inputs), settings, shape, dtype)
        if primitive in _CHECKED:
            self.checks[var] = None
        if self._has_numbers and not shape and _are_numbers(node.inputs):
            node.__class__ = Number
        return Tracer(self, var, result)

    def variable(self, value: Value, dtype: np.dtype[Any] | None = None) -> Var:
        if dtype is None:
            dtype = value.dtype
        if type(value) is not Tracer:
            return self.builder.constant(value, dtype)
        return value.var if value.var.dtype is dtype else self.builder.cast(value.var, dtype)

    def as_python_float(self, tensor: Tensor) -> Any:
        """A scalar that, like a Python float, leaves float32 as float32."""
        value = tensor.astype(float)._value
        if type(value) is not Tracer:
            return float(value)
        return self.number(value.var, float(value.example))

    def number(self, var: Var, example: Value) -> Tensor:
        tensor = wrap(Tracer(self, var, example))
        tensor.__class__, tensor._is_result = Number, True  # so `+=` rebinds it, as it does a float
        self._has_numbers = True
        return tensor

    def varies(self, tensor: Tensor) -> bool:
        """Whether it is an argument, or was computed in this run from something that may change."""
        is_ours = tensor._keeper is self and type(tensor._own_value) is Tracer
        return is_ours or id(tensor) in self.stand_ins

    # The state of tensors from outside.

    def read(self, tensor: Tensor, slot: str) -> Any:
        holder = tensor if tensor._keeper is self else self._twin(tensor, slot, reading=True)
        return getattr(holder, slot)

    def write(self, tensor: Tensor, slot: str, new: Any) -> None:
        holder = tensor if tensor._keeper is self else self._twin(tensor, slot, reading=False)
        setattr(holder, slot, new)

    def _twin(self, tensor: Tensor, slot: str, reading: bool) -> Tensor:
        use = self.uses.get(tensor) or self.adopt(tensor)
        if slot == "_own_grad" and not use.touches_grad:
            use.touches_grad, use.reads_grad = True, reading
            if reading and (value := bare_grad(tensor)) is not None:
                use.grad = self.builder.input((use.value, "grad"), f"{use.label}.grad", value)
                use.twin._own_grad = wrap(Tracer(self, use.grad, value))
        return use.twin

    def adopt(self, tensor: Tensor, key: Any = None, label: str | None = None) -> Use:
        """Make an input of a tensor that existed before the trace."""
        if not tensor.is_leaf and current_mode().grad_enabled:
            raise CompileError(
                "a compiled function cannot use part of a graph that was built outside it:\n  "
                f"{users_line()}\nCompute that tensor inside the function, or .detach() it outside"
            )
        label = label or tensor.name or type(tensor).__name__.lower()
        var = self.builder.input(key or id(tensor), label, tensor._own_value)
        twin = wrap(Tracer(self, var, tensor._own_value))
        twin._own_requires_grad = tensor._own_requires_grad
        use = self.uses[tensor] = Use(tensor, twin, label, var, tensor._own_requires_grad)
        return use

    def release(self, tensor: Tensor) -> None:
        """A tensor made while tracing was kept, say in a list. It becomes a plain constant."""
        if current_mode().interpreter.trace is self:
            return
        if not self.is_over:
            if threading.get_ident() == self._thread:  # inside a user's primitive
                raise CompileError("pass a primitive every tensor that its forward function uses")
            raise CompileError("a compiled function cannot hand its tensors to another thread")
        with LOCK:
            if tensor._keeper is self:
                tensor.__class__ = Tensor if type(tensor) is Number else type(tensor)
                value, name, is_result = tensor._own_value, tensor.name, tensor._is_result
                self.left_state_behind |= type(value) is Tracer
                requires_grad = tensor._own_requires_grad and tensor.is_leaf
                tensor._start(np.asarray(value.example)[()] if type(value) is Tracer else value)
                tensor._keeper, tensor.name, tensor._is_result = None, name, is_result
                tensor._own_requires_grad = tensor._is_learned = requires_grad

    def note_changes(self) -> list[Value]:
        """Complete each use, and return the new values and gradients."""
        numbers = []
        for use in list(self.uses.values()):
            twin = use.twin
            gradient = twin._own_grad._value if twin._own_grad is not None else None
            use.new_value, use.new_requires_grad = self.variable(twin._value), twin._requires_grad
            use.new_grad = None if gradient is None else self.variable(gradient)
            use.changes_value = use.new_value is not use.value
            use.changes_grad = use.new_grad is not use.grad if use.reads_grad else use.touches_grad
            if use.writes:
                numbers += [twin._value] if gradient is None else [twin._value, gradient]
            del use.twin  # or the program would keep this run's numbers alive
        return numbers


def _are_numbers(operands: tuple[Any, ...]) -> bool:
    return _NUMBERS.issuperset(map(type, operands))


def bare_grad(tensor: Tensor) -> Value:
    """The gradient's own NumPy value, or None, with no trace told of it."""
    if (grad := tensor._own_grad) is None:
        return None
    if grad._keeper is not None:
        grad._keeper.release(grad)
    return grad._own_value
