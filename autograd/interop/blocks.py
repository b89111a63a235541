"""`with` blocks that can be entered again, and that decorate every kind of function."""

import functools
import inspect
from collections.abc import AsyncIterator, Callable, Generator
from contextlib import AbstractContextManager
from contextvars import Context, ContextVar, copy_context
from typing import Any, ParamSpec, TypeVar, cast

P = ParamSpec("P")
F = TypeVar("F", bound=Callable[..., Any])
_entered: ContextVar[tuple[Any, ...]] = ContextVar("entered", default=())


class Setting:
    """Gives a context variable a value for the length of one `with` block."""

    def __init__(self, variable: ContextVar[Any], value: Any) -> None:
        self._variable, self._value = variable, value

    def __enter__(self) -> None:
        self._token = self._variable.set(self._value)

    def __exit__(self, *exception: object) -> None:
        self._variable.reset(self._token)


class Block:
    """Each entry makes its own context manager, so threads and nested blocks can share this."""

    def __init__(self, make: Callable[[], AbstractContextManager[None]]) -> None:
        self._make = make

    def __enter__(self) -> None:
        manager = self._make()
        manager.__enter__()
        _entered.set((*_entered.get(), (self, manager)))

    def __exit__(self, *exception: Any) -> None:
        entered = _entered.get()
        at = len(entered) - 1
        while entered[at][0] is not self:  # a generator may have left another block open
            at -= 1
        manager = entered[at][1]
        _entered.set(entered[:at] + entered[at + 1 :])
        manager.__exit__(*exception)

    def __call__(self, function: F) -> F:
        def plain(*args: Any, **kwargs: Any) -> Any:
            with self._make():
                return function(*args, **kwargs)

        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with self._make():
                return await function(*args, **kwargs)

        # Between its steps a generator's caller runs, and must be outside the block.
        def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            (context := copy_context()).run(self.__enter__)
            try:
                steps: Any = _Within(context, function(*args, **kwargs))
                return (yield from steps)
            finally:
                context.run(self.__exit__, None, None, None)

        async def async_generator(*args: Any, **kwargs: Any) -> AsyncIterator[Any]:
            (context := copy_context()).run(self.__enter__)
            steps = function(*args, **kwargs)
            step = steps.asend(None)
            try:
                while True:
                    item = await _Within(context, step)
                    try:
                        step = steps.asend((yield item))
                    except Exception as error:
                        step = steps.athrow(error)
            except StopAsyncIteration:
                pass
            finally:
                await _Within(context, steps.aclose())
                context.run(self.__exit__, None, None, None)

        kinds: list[tuple[Callable[[Any], bool], Callable[..., Any]]] = [
            (inspect.iscoroutinefunction, coroutine),
            (inspect.isgeneratorfunction, generator),
            (inspect.isasyncgenfunction, async_generator),
        ]
        wrapper = next((wrapper for is_kind, wrapper in kinds if is_kind(function)), plain)
        return cast(F, functools.wraps(function)(wrapper))


class _Within:
    """A generator, or something to await, whose every step runs in a context of its own."""

    def __init__(self, context: Context, steps: Any) -> None:
        self.send: Any = functools.partial(context.run, steps.send)
        self.throw: Any = functools.partial(context.run, steps.throw)
        self.close: Any = functools.partial(context.run, steps.close)

    def __iter__(self) -> Any:
        return self

    __await__ = __iter__

    def __next__(self) -> Any:
        return self.send(None)


def reusable(make: Callable[P, AbstractContextManager[None]]) -> Callable[P, Block]:
    """Turn a function that makes a context manager into one that makes a `Block`."""

    @functools.wraps(make)
    def block(*args: P.args, **kwargs: P.kwargs) -> Block:
        return Block(functools.partial(make, *args, **kwargs))

    return block
