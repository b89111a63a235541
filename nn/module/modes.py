"""What each thread and asyncio task decides for itself: evaluation mode, and who sees outputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from nn.module.base import Module

Observer: TypeAlias = Callable[["Module", Any], None]

observers: ContextVar[tuple[Observer, ...]] = ContextVar("observers", default=())
# None while each layer goes by its own flag. Otherwise only these are in training mode, by id.
still_training: ContextVar[dict[int, Module] | None] = ContextVar("still_training", default=None)


@contextmanager
def observing(observer: Observer) -> Iterator[None]:
    """Call `observer(module, output)` after each call of a module, in this thread or task."""
    token = observers.set((*observers.get(), observer))
    try:
        yield
    finally:
        observers.reset(token)
