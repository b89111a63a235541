"""The compiled function: finds the program that suits a call, or makes one."""

import functools
import sys
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import Any, overload

import numpy as np

from autograd.compiler.backends import choose_backend
from autograd.compiler.capture.arguments import flatten, unflatten, with_tensors
from autograd.compiler.capture.capturing import capture
from autograd.compiler.capture.guards import Guard
from autograd.compiler.capture.tracing import LOCK
from autograd.compiler.executable import Executable, as_result
from autograd.compiler.program import Program
from autograd.mode import current_mode
from autograd.random import current_counter
from autograd.tensor import Tensor, as_tensor

MOST_PROGRAMS = 32  # per function; the oldest makes way
MOST_BYTES = 2**28  # likewise, though there is always room for four


@dataclass(eq=False, slots=True)
class _Version:
    """A program, and when it may be used."""

    key: Any
    guard: Guard
    fixed: dict[int, Any]  # the arguments that it was made for, and cannot vary
    takes_tensors: bool
    executable: Executable

    def suits(self, leaves: list[Any]) -> bool:
        for at, then in self.fixed.items():
            if leaves[at] is not then and (
                isinstance(then, Tensor) or repr(leaves[at]) != repr(then)
            ):
                return False
        if self.takes_tensors and self.executable.aliased(leaves):
            return False
        return self.guard.holds() and self.executable.fits(leaves)


class Compiled:
    """What `compile` returns. Call it as you would the function."""

    def __init__(self, function: Callable[..., Any], backend: str | None = None) -> None:
        if not callable(function):
            raise TypeError(f"compile takes a function, not a {type(function).__name__}")
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self.backend = choose_backend(backend)
        self._versions: dict[Any, list[_Version]] = {}
        self._by_age: list[_Version] = []
        self._latest: Executable | None = None
        self._traces_in_a_row = 0

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        mode = current_mode()
        leaves: list[Any] = []
        form = flatten((args, kwargs), leaves) if kwargs else [flatten(x, leaves) for x in args]
        if mode.is_watched:
            return self._call_eagerly(args, kwargs)
        key = (mode.grad_enabled, current_counter(), bool(kwargs), *form)
        with LOCK:
            for version in self._versions.get(key, ()):
                if version.suits(leaves):
                    self._traces_in_a_row = 0
                    break
            else:
                version = None
            if (
                (version is None or version.takes_tensors)
                and mode.grad_enabled
                and _has_graph(leaves)
            ):
                return self._call_eagerly(args, kwargs)
            version = version or self._add_version(key, flatten((args, kwargs), []), leaves)
            self._latest = version.executable
            if version.guard.replay is not None:
                version.guard.replay()
            return version.executable(leaves)

    def _call_eagerly(self, args: Any, kwargs: Any) -> Any:
        return self._function(
            *map(with_tensors, args), **{k: with_tensors(x) for k, x in kwargs.items()}
        )

    def _add_version(self, key: Any, form: Any, leaves: list[Any]) -> _Version:
        fixed: set[int] = set()
        while True:
            captured = capture(self._function, form, leaves, fixed)
            executable = Executable(captured, self.backend)
            if not (aliased := executable.aliased(leaves)):
                break
            fixed |= aliased
        takes_tensors = any(isinstance(leaf, Tensor) for leaf in leaves)
        version = _Version(
            key, captured.guard, {at: leaves[at] for at in fixed}, takes_tensors, executable
        )
        executable.fits(leaves)
        self._versions.setdefault(key, []).insert(0, version)
        self._by_age.append(version)
        while self._has_too_many():
            oldest = self._by_age.pop(0)
            oldest.executable.release_all()
            self._versions[oldest.key].remove(oldest)
            if not self._versions[oldest.key]:
                del self._versions[oldest.key]
        self._traces_in_a_row += 1
        if self._traces_in_a_row == MOST_PROGRAMS:
            warnings.warn(
                f"a compiled function was traced anew on each of {MOST_PROGRAMS} calls, which is "
                "slower than not compiling it. A shape, an int argument or a Python value that it "
                "names keeps changing: pass what changes as an array of a fixed shape",
                stacklevel=3,
            )
        return version

    def _has_too_many(self) -> bool:
        sizes = [version.executable.backend.nbytes for version in self._by_age]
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
        with LOCK:
            for index in range(count):
                self._latest = None
                results: list[Any] = []
                form = flatten(self(*[array[index, ...] for array in arrays]), results)
                values = [as_tensor(result).detach().numpy() for result in results]
                outputs = outputs or [np.empty((count, *x.shape), x.dtype) for x in values]
                for output, value in zip(outputs, values, strict=True):
                    output[index] = value
                if self._latest is not None and self._latest.can_repeat:
                    self._latest.repeat(arrays, outputs, index + 1)
                    break
        cuts = [as_tensor(result).requires_grad for result in results]
        stacked = (as_result(x, graph_was_cut=cut) for x, cut in zip(outputs, cuts, strict=True))
        return unflatten(form, stacked)

    def _latest_executable(self) -> Executable:
        if self._latest is None:
            raise RuntimeError("there is no program yet: call the compiled function first")
        return self._latest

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
        if bound is None or bound._function.__self__ is not instance:  # the instance was copied
            bound = vars(instance)[key] = Compiled(
                MethodType(self._function, instance), self.backend
            )
        return bound

    def __reduce__(self) -> Any:
        name = getattr(self, "__qualname__", "")
        if getattr(sys.modules.get(self.__module__), name, None) is self:  # made by `@compile`
            return name
        return Compiled, (self._function, self.backend)

    def __del__(self) -> None:
        """Hand back the tensors, which would otherwise keep the programs' memory alive."""
        for version in getattr(self, "_by_age", ()):
            version.executable.release_all()


def _has_graph(leaves: list[Any]) -> bool:
    return any(isinstance(leaf, Tensor) and not leaf.is_leaf for leaf in leaves)


@overload
def compile(fn: Callable[..., Any], backend: str | None = None) -> Compiled: ...
@overload
def compile(*, backend: str | None = None) -> Callable[[Callable[..., Any]], Compiled]: ...
def compile(fn: Callable[..., Any] | None = None, backend: str | None = None) -> Any:
    """Make a function of tensors many times faster, by tracing it once and replaying it.

    The function may run a forward pass, `backward()` and an optimizer's step. Arrays passed to it
    arrive as tensors. `backend` is "numpy" or "numba"; None takes numba where it is installed.

    A compiled function follows its arguments, every tensor that it touches, the attributes of
    modules and optimizers, and the closure and global values that it names, through attributes
    and constant keys. It is traced again when a shape, a dtype or one of those Python values
    changes. Python side effects, such as `print` or appending to a list, happen only while it is
    being traced, which runs it twice. Reading a tensor's value in Python, as `if x > 0` does,
    raises `CompileError`, and so does drawing from `np.random`.

    >>> square = compile(lambda x: x * x, backend="numpy")
    >>> square(np.array([1.0, 2.0]))
    Tensor([1., 4.])
    """
    return functools.partial(Compiled, backend=backend) if fn is None else Compiled(fn, backend)
