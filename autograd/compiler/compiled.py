"""The compiled function: finds the program that suits a call, or makes one."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from types import MethodType
from typing import Any, overload

import numpy as np

from autograd.compiler.arguments import NUMBER, flatten, unflatten
from autograd.compiler.backends import choose_backend
from autograd.compiler.capture import capture
from autograd.compiler.executable import Executable
from autograd.compiler.program import Program
from autograd.compiler.tracing import LOCK
from autograd.mode import current_mode
from autograd.random import current_counter
from autograd.tensor import Tensor, as_tensor, wrap

MOST_PROGRAMS = 32  # per function; the oldest makes way


@dataclass(eq=False, slots=True)
class _Version:
    """A program, and when it may be used."""

    key: Any
    holds: Callable[[], bool]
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
        return self.holds() and self.executable.fits(leaves)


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

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        mode = current_mode()
        leaves: list[Any] = []
        form = flatten((args, kwargs), leaves) if kwargs else [flatten(x, leaves) for x in args]
        if mode.trace or mode.anomaly or mode.differentiating:  # these need to see every operation
            return self._call_eagerly(args, kwargs)
        key = (mode.grad_enabled, current_counter(), bool(kwargs), *form)
        with LOCK:
            for version in self._versions.get(key, ()):
                if version.suits(leaves):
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
            return version.executable(leaves)

    def _call_eagerly(self, args: Any, kwargs: Any) -> Any:
        leaves: list[Any] = []
        form = flatten((args, kwargs), leaves)
        args, kwargs = unflatten(
            form, (x if isinstance(x, NUMBER) else as_tensor(x) for x in leaves)
        )
        return self._function(*args, **kwargs)

    def _add_version(self, key: Any, form: Any, leaves: list[Any]) -> _Version:
        fixed: set[int] = set()
        numbers = {at for at, leaf in enumerate(leaves) if isinstance(leaf, NUMBER)}
        while True:
            try:
                run, program, guard = capture(self._function, form, leaves, fixed)
            except Exception:
                if numbers <= fixed:
                    raise
                fixed |= numbers  # the function may need them as real Python numbers
                continue
            executable = Executable(run, program, self.backend)
            aliased = executable.aliased(leaves)
            if not aliased:
                break
            fixed |= aliased
        takes_tensors = any(isinstance(leaf, Tensor) for leaf in leaves)
        version = _Version(
            key, guard.holds, {at: leaves[at] for at in fixed}, takes_tensors, executable
        )
        executable.fits(leaves)
        self._versions.setdefault(key, []).insert(0, version)
        self._by_age.append(version)
        if len(self._by_age) > MOST_PROGRAMS:
            oldest = self._by_age.pop(0)
            oldest.executable.release_all()
            self._versions[oldest.key].remove(oldest)
            if not self._versions[oldest.key]:
                del self._versions[oldest.key]
        return version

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
                if self._latest is not None and self._latest.is_steady:
                    self._latest.repeat(arrays, outputs, index + 1)
                    break
        return unflatten(form, map(wrap, outputs))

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
        return self._latest_executable().backend.source(self.program.names())

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        """So that it can decorate a method."""
        return self if instance is None else MethodType(self, instance)

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiled, (self._function, self.backend)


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
