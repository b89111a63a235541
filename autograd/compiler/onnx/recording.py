"""One run of a function, as a list of its operations."""

import weakref
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from autograd import random
from autograd.errors import CompileError, users_line
from autograd.interop import trees
from autograd.interop.conversions import StandIn
from autograd.mode import Interpreter, changed_mode, next_serial
from autograd.primitives import Primitive, Settings, Value
from autograd.tensor import Tensor, as_tensor, wrap


@dataclass(eq=False)
class Step:
    """A primitive applied to earlier steps. Without one, it is an input or a constant `value`."""

    shape: tuple[Any, ...]
    dtype: np.dtype[Any]
    primitive: Primitive | None = None
    inputs: tuple["Step", ...] = ()
    settings: Settings = field(default_factory=dict)
    value: Any = None
    line: str = ""  # of the user's code


@dataclass
class Tape:
    inputs: list[Step]
    steps: list[Step]  # those that the outputs need, in order, without the inputs
    outputs: dict[trees.Path, Step]


def refusal(reason: str, line: str = "") -> CompileError:
    return CompileError(f"cannot export to ONNX: {reason}" + (f"\n  {line}" if line else ""))


def record(
    function: Callable[..., Any],
    arrays: Sequence[Value],
    is_kept_whole: Callable[[Primitive, Sequence[Value], Settings], bool],
) -> Tape:
    """Run `function(*arrays)`. A primitive that is made of others is opened unless kept whole."""
    recorder = _Recorder(is_kept_whole)
    inputs = [Step(x.shape, x.dtype) for x in arrays]
    try:
        with changed_mode(interpreter=recorder):
            result = function(*map(wrap, map(_Varying, inputs, arrays)))
            outputs = {path: recorder.step_for(x._value) for path, x in results_of(result).items()}
    finally:
        for tensor in recorder.results:  # a layer may have kept one, to be looked at later
            tensor._own_value = _numbers(tensor._own_value)
    needed = set(outputs.values())
    for step in reversed(recorder.steps):
        if step in needed:
            needed.update(step.inputs)
    return Tape(inputs, [step for step in recorder.steps if step in needed], outputs)


def results_of(result: Any) -> dict[trees.Path, Tensor]:
    found = {path: as_tensor(x) for path, x in trees.with_paths(result) if x is not None}
    if not found:
        raise refusal("the function returns no tensor")
    return found


class _Varying(StandIn):
    """A value that depends on the inputs."""

    __slots__ = ("step",)

    def __init__(self, step: Step, example: Value) -> None:
        self.step, self.example, self.shape, self.dtype = step, example, step.shape, step.dtype

    def item(self, *args: object, **kwargs: object) -> NoReturn:
        raise refusal(
            "the model reads a tensor's value in Python, as `if`, .item(), .numpy() and boolean "
            "masks do, and the file would hold only what happened for the example. Choose with "
            "autograd.where; to index a NumPy array with a tensor, make the array a Tensor first",
            users_line(),
        )


def _numbers(value: Value) -> Value:
    return value.example if isinstance(value, _Varying) else value


class _Recorder(Interpreter):
    def __init__(self, is_kept_whole: Callable[..., bool]) -> None:
        self.steps: list[Step] = []
        self.results: weakref.WeakSet[Tensor] = weakref.WeakSet()
        self._is_kept_whole, self._since = is_kept_whole, next_serial()
        # Values that do not depend on the inputs stay readable, and are known by their identity.
        self._constants: dict[int, tuple[Value, Step]] = {}

    def evaluate(self, node: Any) -> Value:
        primitive, values = node.primitive, [*map(_numbers, node.saved)]
        self.results.add(node)
        if primitive.expands and not self._is_kept_whole(primitive, values, node.settings):
            return as_tensor(primitive.forward(*node.inputs, **node.settings))._value
        result = primitive.forward(*values, **node.settings)
        inputs = tuple(map(self.step_for, node.saved))
        step = Step(result.shape, result.dtype, primitive, inputs, node.settings, line=users_line())
        self.steps.append(step)
        if any(isinstance(value, _Varying) for value in node.saved):
            return _Varying(step, result)
        if isinstance(result, np.ndarray):
            result = result.view()  # an identity of its own
        elif isinstance(result, np.bool_):
            result = np.array(result)  # as all of NumPy's True are one object
        self._constants[id(result)] = result, step
        return result

    def step_for(self, value: Value) -> Step:
        if isinstance(value, _Varying):
            return value.step
        if id(value) in self._constants:
            return self._constants[id(value)][1]
        step = Step(np.shape(value), np.result_type(value), value=value, line=users_line())
        self.steps.append(step)
        if isinstance(value, np.ndarray):
            self._constants[id(value)] = value, step
        return step

    def write(self, tensor: Tensor, slot: str, new: Any) -> None:
        if tensor is random.current_counter():
            raise refusal(
                "the model draws random numbers (the primitive `scramble`) even in evaluation "
                "mode. Draw them only if self.training, or pass them in as an input",
                users_line(),
            )
        if tensor.serial < self._since and slot != "_own_requires_grad":
            raise refusal(
                "the model changes a tensor that outlives the call, and an ONNX file keeps no "
                "state. Take the state as an input, and return the new one",
                users_line(),
            )
        setattr(tensor, slot, new)
