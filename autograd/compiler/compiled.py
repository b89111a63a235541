"""The compiled function: finds the program that suits a call, or makes one."""

import functools
import sys
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from types import MethodType
from typing import Any, overload

import numpy as np

from autograd.compiler.backends import choose_backend, collector_paused
from autograd.compiler.capture.arguments import call_with_tensors, flatten, unflatten
from autograd.compiler.capture.tracing import LOCK
from autograd.compiler.executable import Executable, as_result
from autograd.compiler.process import never_losing_ctrl_c
from autograd.compiler.program import Program
from autograd.compiler.versions import Version, has_graph
from autograd.errors import CompileError
from autograd.mode import current_mode
from autograd.tensor import Tensor, as_tensor

MOST_PROGRAMS = 32  # per function; the oldest makes way
MOST_BYTES = 2**28  # likewise, though there is always room for four
MOST_TRACES_WITH_FALLBACK = 4  # for one set of shapes


class Compiled:
    """What `compile` returns. Call it as you would the function, which is its `__wrapped__`."""

    __wrapped__: Callable[..., Any]

    def __init__(
        self, function: Callable[..., Any], backend: str | None = None, fallback: bool = False
    ) -> None:
        if not callable(function):
            raise TypeError(f"compile takes a function, not a {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self.backend = choose_backend(backend)
        self.fallback = fallback
        self.eager_reason: str | None = None  # why it fell back, if it did
        # Entered around each compilation, so that a progress bar can say why it waits.
        self.while_compiling: Callable[[], AbstractContextManager[Any]] = nullcontext
        self._versions: dict[Any, list[Version]] = {}
        self._by_age: list[tuple[Any, Version]] = []
        self._latest: Version | None = None
        self._traces_in_a_row = 0

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        mode = current_mode()
        if mode.is_watched or self.eager_reason:
            return call_with_tensors(self.__wrapped__, args, kwargs)
        leaves: list[Any] = []
        key: Any = (mode.grad_enabled, not mode.no_grad_since)
        for argument in args:
            key += (flatten(argument, leaves),)
        if kwargs:
            key += (None, flatten(kwargs, leaves))
        objection = None
        with LOCK:
            for version in self._versions.get(key, ()):
                if version.suits(leaves):
                    self._traces_in_a_row = 0
                    break
            else:
                version = None
                try:
                    if not (mode.grad_enabled and has_graph(leaves)):
                        version = self._add_version(key, flatten((args, kwargs), []), leaves)
                except CompileError as error:
                    if not self.fallback:
                        raise
                    objection = str(error)
            if version and not (version.may_cut_a_graph and version.cuts_a_graph(leaves)):
                self._latest = version
                return version.run(leaves)
        result = call_with_tensors(self.__wrapped__, args, kwargs)
        if objection:  # only now, since a call that fails eagerly too was just given bad input
            self._stay_eager(objection)
        return result

    def _add_version(self, key: Any, form: Any, leaves: list[Any]) -> Version:
        if self.fallback and len(self._versions.get(key, ())) >= MOST_TRACES_WITH_FALLBACK:
            raise CompileError("a Python value that the function reads keeps changing")
        with never_losing_ctrl_c(), self.while_compiling(), collector_paused():
            version = Version(self.__wrapped__, form, leaves, self.backend, self.fallback)
        self._versions.setdefault(key, []).insert(0, version)
        self._by_age.append((key, version))
        while self._has_too_many():
            self._drop_oldest()
        self._traces_in_a_row += 1
        if self._traces_in_a_row == MOST_PROGRAMS and not self.fallback:
            warnings.warn(
                f"a compiled function was traced anew on each of {MOST_PROGRAMS} calls, which is "
                "slower than not compiling it. A shape, an int argument or a Python value that it "
                "names keeps changing: pass what changes as an array of a fixed shape",
                stacklevel=3,
            )
        return version

    def _stay_eager(self, reason: str) -> None:
        with LOCK:
            self.eager_reason = reason
            while self._by_age:
                self._drop_oldest()

    def _drop_oldest(self) -> None:
        key, oldest = self._by_age.pop(0)
        oldest.executable.release_all()
        self._versions[key].remove(oldest)
        if not self._versions[key]:
            del self._versions[key]

    def _has_too_many(self) -> bool:
        sizes = [version.executable.backend.nbytes for _, version in self._by_age]
        return len(sizes) > MOST_PROGRAMS or sum(sizes) > max(MOST_BYTES, 4 * max(sizes))

    def scan(self, *stacks: Any) -> Any:
        """Call the function on `stack[0]`, `stack[1]`, ... of each array, and stack the results.

        It equals a loop of calls, but checks for changes only once. If a call fails, the calls
        before it stand.
        """
        arrays = [x.numpy() if isinstance(x, Tensor) else np.asarray(x) for x in stacks]
        lengths = {len(array) if array.ndim else 0 for array in arrays}
        if len(lengths) != 1 or 0 in lengths:
            shapes = [array.shape for array in arrays]
            raise ValueError(f"scan needs arrays of one length, at least 1, not shapes {shapes}")
        (count,) = lengths
        outputs: list[Any] = []
        for index in range(count):
            with nullcontext() if self.eager_reason else LOCK:
                self._latest = None
                results: list[Any] = []
                form = flatten(self(*[array[index, ...] for array in arrays]), results)
                values = [as_tensor(result).detach().numpy() for result in results]
                outputs = outputs or [np.empty((count, *x.shape), x.dtype) for x in values]
                for output, value in zip(outputs, values, strict=True):
                    output[index] = value
                if self._latest is not None and self._latest.can_repeat:
                    self._latest.executable.repeat(arrays, outputs, index + 1)
                    break
        cuts = [as_tensor(result).requires_grad for result in results]
        stacked = (as_result(x, graph_was_cut=cut) for x, cut in zip(outputs, cuts, strict=True))
        return unflatten(form, stacked)

    def _latest_executable(self) -> Executable:
        if self._latest is None:
            raise RuntimeError("there is no program yet: call the compiled function first")
        return self._latest.executable

    @property
    def program(self) -> Program:
        """The primitives that the latest call ran. Print it."""
        return self._latest_executable().program

    @property
    def source(self) -> str:
        """What the backend made of that program."""
        return self._latest_executable().backend.source

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """As a method, it has programs for each instance, which go when the instance goes."""
        if instance is None:
            return self
        key = f"__compiled_{id(self)}"
        bound = vars(instance).get(key)
        if bound is None or bound.__wrapped__.__self__ is not instance:  # the instance was copied
            bound = vars(instance)[key] = Compiled(
                MethodType(self.__wrapped__, instance), self.backend, self.fallback
            )
        return bound

    def __reduce__(self) -> Any:
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:  # made by `@compile`
            return name
        return Compiled, (self.__wrapped__, self.backend, self.fallback)

    def __del__(self) -> None:
        """Hand back the tensors, which would otherwise keep the programs' memory alive."""
        for _, version in getattr(self, "_by_age", ()):
            version.executable.release_all()


@overload
def compile(
    fn: Callable[..., Any], backend: str | None = None, *, fallback: bool = False
) -> Compiled: ...
@overload
def compile(
    *, backend: str | None = None, fallback: bool = False
) -> Callable[[Callable[..., Any]], Compiled]: ...
def compile(
    fn: Callable[..., Any] | None = None, backend: str | None = None, *, fallback: bool = False
) -> Any:
    """Make a function of tensors many times faster, by tracing it once and replaying it.

    The function may run a forward pass, `backward()` and an optimizer's step. Arrays passed to it
    arrive as tensors. `backend` is "numpy" or "numba"; None takes the latter if it is installed.

    A compiled function follows its arguments, every tensor that it touches, and the Python values
    and code that it reads. It is traced again when a shape, a dtype or one of those changes. What a
    program could not repeat raises `CompileError`: reading a tensor's value as `if x > 0` does,
    `np.random`, a clock, a counter that the function reads. Other side effects, such as `print`,
    happen only while it is being traced.

    With `fallback=True`, a function that would be refused, or that has any side effect, runs
    eagerly instead, and `.eager_reason` says why.

    >>> square = compile(lambda x: x * x, backend="numpy")
    >>> square(np.array([1.0, 2.0]))
    Tensor([1., 4.])
    """
    options: dict[str, Any] = {"backend": backend, "fallback": fallback}
    return functools.partial(Compiled, **options) if fn is None else Compiled(fn, **options)
