"""How operations are being recorded right now. Each thread and asyncio task has its own answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")
_new = object.__new__


class Mode:
    """The switches that every operation consults. A mode is replaced, never changed."""

    __slots__ = ("anomaly", "differentiating", "grad_enabled", "trace")

    def __init__(
        self,
        grad_enabled: bool = True,
        differentiating: bool = False,
        anomaly: Any = None,
        trace: Any = None,
    ) -> None:
        self.grad_enabled = grad_enabled
        self.differentiating = differentiating  # inside `grad`, `jacobian` and the like
        self.anomaly = anomaly  # the detector of `detect_anomaly`
        self.trace = trace  # the recording that `compile` is making

    @property
    def is_watched(self) -> bool:
        """Whether something needs to see each operation, so that none may be compiled away."""
        return bool(self.trace or self.anomaly or self.differentiating)


_mode = ContextVar("mode", default=Mode())  # noqa: B039 (modes are never changed)
current_mode = _mode.get


@contextmanager
def changed_mode(**changes: Any) -> Iterator[None]:
    """Set some of the switches for the length of a `with` block."""
    outer = current_mode()
    mode = Mode(outer.grad_enabled, outer.differentiating, outer.anomaly, outer.trace)
    for name, value in changes.items():
        setattr(mode, name, value)
    token = _mode.set(mode)
    try:
        yield
    finally:
        _mode.reset(token)


def no_grad() -> AbstractContextManager[None]:
    """Compute without recording a graph. Use it in `with`, or as the decorator `@no_grad()`."""
    return changed_mode(grad_enabled=False)


def enable_grad() -> AbstractContextManager[None]:
    """Record a graph again, inside `no_grad`."""
    return changed_mode(grad_enabled=True)


class Scope:
    """Groups the operations of a `with` block under a label, so that pictures can fold them.

    `owner` is the object at work, such as a layer. Pictures ask it for `named_parameters()`.
    """

    __slots__ = ("_token", "label", "owner", "parent")

    def __init__(self, label: str, owner: object = None) -> None:
        self.label = label
        self.owner = owner
        self.parent = current_scope()

    def __enter__(self) -> None:
        self._token = _scope.set(self)

    def __exit__(self, *exception: object) -> None:
        _scope.reset(self._token)


_scope: ContextVar[Scope | None] = ContextVar("scope", default=None)
current_scope = _scope.get


def call_in_scope(
    owner: object, function: Callable[..., T], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> T:
    """Call a function in a `Scope` named after the owner's class, in half the time of `with`."""
    scope = _new(Scope)
    scope.label, scope.owner, scope.parent = type(owner).__name__, owner, current_scope()
    token = _scope.set(scope)
    try:
        return function(*args, **kwargs)
    finally:
        _scope.reset(token)
