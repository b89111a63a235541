"""How operations are being recorded right now. Each thread and asyncio task has its own answer."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from autograd.backprop import Watcher, backpropagate
from autograd.interop.blocks import Setting, reusable
from autograd.values import Value

if TYPE_CHECKING:
    from autograd.tensor import Tensor

T = TypeVar("T")
next_serial = itertools.count(1).__next__  # numbers tensors, and blocks, as they are made


class Interpreter:
    """Carries operations out. `compile`, `vmap` and `detect_anomaly` each bring their own."""

    trace: Any = None  # the recording that `compile` is making
    read: Any = getattr  # these two reach a tensor's value, gradient and `requires_grad`
    write: Any = setattr

    def evaluate(self, node: Any) -> Value:
        return node.primitive.forward(*node.saved, **node.settings)

    def backpropagate(
        self, order: Sequence[Tensor], seed: Value, watch: Watcher | None = None
    ) -> dict[Tensor, Value]:
        return backpropagate(order, seed, watch)


NUMPY = Interpreter()


class Mode(NamedTuple):
    """The switches that every operation consults."""

    grad_enabled: bool = True
    no_grad_since: int = 0  # when `no_grad` began; 0 if that was outside the running `forward`
    differentiating: int = 0  # when the outermost `grad`, `jacobian` or the like began, if any
    interpreter: Interpreter = NUMPY

    @property
    def trace(self) -> Any:
        return self.interpreter.trace

    @property
    def is_watched(self) -> bool:
        """Whether something needs to see each operation, so that none may be compiled away."""
        return self.differentiating > 0 or self.interpreter is not NUMPY


_mode = ContextVar("mode", default=Mode())  # noqa: B039 (a tuple cannot change)
current_mode = _mode.get


def changed_mode(**changes: Any) -> Setting:
    """Set some of the switches for the length of a `with` block."""
    return Setting(_mode, current_mode()._replace(**changes))


@reusable
def no_grad() -> Setting:
    """Compute without recording a graph. Use it in `with`, or as the decorator `@no_grad()`."""
    return changed_mode(grad_enabled=False, no_grad_since=next_serial())


@reusable
def enable_grad() -> Setting:
    """Record a graph again, inside `no_grad`."""
    return changed_mode(grad_enabled=True, no_grad_since=0)


class Scope:
    """Groups the operations of a `with` block under a label, so that pictures can fold them.

    `owner` is the object at work, such as a layer. Pictures ask it for `named_parameters()`.
    """

    arguments: Any = None  # while a module's `forward` runs, what it was given

    def __init__(self, label: str, owner: object = None) -> None:
        self.label, self.owner = label, owner
        self.parent, self.serial = current_scope(), next_serial()

    def __enter__(self) -> None:
        self._token = _scope.set(self)

    def __exit__(self, *exception: object) -> None:
        _scope.reset(self._token)
        self.arguments = None


_scope: ContextVar[Scope | None] = ContextVar("scope", default=None)
current_scope = _scope.get


def call_in_scope(
    owner: object, function: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> T:
    """Call a function as a module calls its `forward`: in a `Scope` named after its class."""
    if current_mode().no_grad_since:  # the caller's `no_grad` must not change what `+=` means
        with changed_mode(no_grad_since=0):
            return call_in_scope(owner, function, args, kwargs)
    scope = Scope(type(owner).__name__, owner)
    scope.arguments = args, kwargs
    with scope:
        return function(*args, **kwargs)
