"""`Module`: a function with parameters, which it finds by looking through its own attributes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd import Scope, Tensor, as_tensor, call_in_scope, zero_grad

T = TypeVar("T")


class Listing(list[T]):
    """A list that `next` takes too, so that `next(model.parameters())` works as in PyTorch."""

    def __next__(self) -> T:
        return next(vars(self).setdefault("_rest", iter(self)))  # type: ignore[no-any-return]


class Parameter(Tensor):
    """A tensor that a module learns. Float arrays keep their dtype; all else becomes float32."""

    __slots__ = ()

    def __init__(
        self,
        data: Any,
        requires_grad: bool = True,
        *,
        name: str | None = None,
        dtype: DTypeLike | None = None,
    ) -> None:
        if dtype is None and np.dtype(getattr(data, "dtype", int)).kind != "f":
            dtype = np.float32
        data = data.detach() if isinstance(data, Tensor) else data
        super().__init__(data, requires_grad, name=name, dtype=dtype)


class Module:
    """The base of layers and models. Store parameters and layers as attributes; write `forward`.

    They are found in lists, tuples and dicts too. A tensor that is not learned, such as a running
    mean, is a buffer: it is saved with the parameters, and is changed with `.assign`. One that
    `forward` stores, such as its latest output, is not saved unless it replaces a buffer.

    >>> class Scale(Module):
    ...     def __init__(self):
    ...         self.factor = Parameter(2.0)
    ...     def forward(self, x):
    ...         return self.factor * x
    >>> Scale()(3.0).item()
    6.0
    """

    training: bool
    setting_names: ClassVar[tuple[str, ...]] = ()  # attributes that `print` shows
    _left_by_forward: frozenset[str] = frozenset()  # attributes that hold results, and not state
    _empty_at_first: tuple[str, ...] = ()  # lists and dicts that `forward` may be going to fill

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        module = super().__new__(cls)
        module.training = True  # here, so that no subclass has to call `super().__init__()`
        return module

    def __init__(self) -> None:
        """Takes no arguments, so that a layer with no settings refuses any."""

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Call the module itself, so that pictures can group its operations."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward method")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._empty_at_first:
            for name in self._empty_at_first:
                if not _holds_state(vars(self).get(name)):
                    self._note_result(name, True)
            self._empty_at_first = ()
        return call_in_scope(self, self.forward, args, kwargs)

    # Telling state, which is saved, from the results that `forward` keeps for later viewing.

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "training":  # `predict` sets this twice on every layer
            super().__setattr__(name, value)
            return
        old = vars(self).get(name)
        if isinstance(old, Parameter) and _would_lose(old, value):
            raise TypeError(
                f"{name} is a parameter, and with this value it would no longer be learned or "
                f"saved. Write .{name}.assign(value), or .{name} = nn.Parameter(value)"
            )
        if isinstance(value, Tensor | list | tuple | dict):
            was_state = name not in self._left_by_forward and _holds_state(old)
            self._note_result(name, self._is_running() and not was_state)
            if isinstance(value, list | dict) and not value and not self._is_running():
                self._empty_at_first += (name,)
        super().__setattr__(name, value)

    def _note_result(self, name: str, is_result: bool) -> None:
        if is_result != (name in self._left_by_forward):
            self._left_by_forward ^= {name}

    def _is_running(self) -> bool:
        scope = Scope("").parent
        while scope is not None and scope.owner is not self:
            scope = scope.parent
        return scope is not None

    # Finding what is inside.

    def _attributes(self) -> Iterable[tuple[str, Any]]:
        return vars(self).items()

    def _members(self, tensors: bool = True) -> list[tuple[str, Any]]:
        """The modules, and the leaf tensors if wanted, that this module holds itself."""
        members: list[tuple[str, Any]] = []
        for name, value in self._attributes():
            if type(value) is bool or (not tensors and isinstance(value, Tensor)):
                continue
            for path, member in _unpack(name, value, ()):
                if name not in self._left_by_forward or isinstance(member, Module | Parameter):
                    members.append((path, member))
        return members

    def _walk(
        self, prefix: str, seen: set[int], *, tensors: bool = True, repeats: bool = False
    ) -> list[tuple[str, Any]]:
        """Everything inside, depth first. With `repeats`, what is shared comes under each name."""
        seen.add(id(self))
        found = []
        for name, member in self._members(tensors):
            if id(member) not in seen:
                found.append((prefix + name, member))
                if isinstance(member, Module):
                    found += member._walk(
                        f"{prefix}{name}.", seen, tensors=tensors, repeats=repeats
                    )
                elif not repeats:
                    seen.add(id(member))
        if repeats:
            seen.remove(id(self))
        return found

    def _named_tensors(self, repeats: bool = False) -> list[tuple[str, Tensor]]:
        found = self._walk("", set(), repeats=repeats)
        return [(name, x) for name, x in found if isinstance(x, Tensor)]

    def named_parameters(self) -> Listing[tuple[str, Tensor]]:
        """Each parameter once, with its path, such as `0.weight`."""
        return Listing((name, x) for name, x in self._named_tensors() if _is_parameter(x))

    def parameters(self) -> Listing[Tensor]:
        """Each parameter once, frozen ones included."""
        return Listing(x for _, x in self.named_parameters())

    def named_buffers(self) -> Listing[tuple[str, Tensor]]:
        """Each tensor that is saved but not learned, with its path."""
        return Listing((name, x) for name, x in self._named_tensors() if not _is_parameter(x))

    def buffers(self) -> Listing[Tensor]:
        """Each tensor that is saved but not learned."""
        return Listing(x for _, x in self.named_buffers())

    def named_modules(self) -> Listing[tuple[str, Module]]:
        """This module, named "", and each module at any depth inside it, once."""
        inside = self._walk("", set(), tensors=False)
        return Listing([("", self), *[pair for pair in inside if isinstance(pair[1], Module)]])

    def modules(self) -> Listing[Module]:
        """This module, and each module at any depth inside it, once."""
        return Listing([module for _, module in self.named_modules()])

    def named_children(self) -> Listing[tuple[str, Module]]:
        """Each module one level down, once, with its name."""
        children: dict[int, tuple[str, Module]] = {}
        for name, member in self._members():
            if isinstance(member, Module) and member is not self:
                children.setdefault(id(member), (name, member))
        return Listing(children.values())

    def children(self) -> Listing[Module]:
        """Each module one level down, once."""
        return Listing(module for _, module in self.named_children())

    # Changing all of it at once.

    def train(self, mode: bool = True) -> Self:
        """Switch dropout on, and have batch normalization use each batch's statistics."""
        for module in self.modules():
            module.training = bool(mode)
        return self

    def eval(self) -> Self:
        """Switch dropout off, and have batch normalization use its running statistics."""
        return self.train(False)

    def zero_grad(self) -> None:
        """Forget the parameters' gradients."""
        zero_grad(self.parameters())

    def astype(self, dtype: DTypeLike) -> Self:
        """Convert the parameters and the floating-point buffers, in place."""
        if np.dtype(dtype).kind != "f":
            raise TypeError(f"parameters are floats, such as float32 or float64, not {dtype}")
        for _, tensor in self._named_tensors():
            if tensor.dtype.kind == "f":
                tensor.convert(dtype)
        return self

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """A copy of every parameter and buffer, by path. Later training leaves it as it is."""
        return {name: tensor.numpy() for name, tensor in self._named_tensors(repeats=True)}

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Take values from arrays or tensors. If any does not fit, raise and change nothing.

        With `strict=False`, names that only one side has are passed over.
        """
        if not isinstance(state, Mapping):
            raise TypeError(
                f"load_state_dict takes a model's state_dict(), not a {type(state).__name__}; "
                "for a file, use nn.load(model, path)"
            )
        own = dict(self._named_tensors(repeats=True))
        problems = [f"{name} is missing" for name in own if strict and name not in state]
        problems += [f"{name} is unexpected" for name in state if strict and name not in own]
        values = {name: as_tensor(state[name]) for name in own if name in state}
        staged: dict[Tensor, Tensor] = {}
        for name, value in values.items():
            tensor = own[name]
            if value.shape != tensor.shape:
                problems.append(f"{name} has shape {value.shape}, and needs {tensor.shape}")
                continue
            copy = tensor.detach()
            copy.assign(value)
            first = staged.setdefault(tensor, copy)
            if first is not copy and not np.array_equal(first.data, copy.data, equal_nan=True):
                problems.append(f"{name} is shared with another layer, but their values differ")
        if problems:
            raise ValueError(
                f"the state does not fit this {type(self).__name__}:\n  " + "\n  ".join(problems)
            )
        for tensor, value in staged.items():
            tensor.assign(value)

    # Printing.

    def _outline(self, label: str, indent: str, seen: set[int]) -> Iterator[tuple[str, str]]:
        """A line of text and a parameter count for this module, then for those inside it."""
        settings = ", ".join(f"{name}={getattr(self, name)!r}" for name in self.setting_names)
        title = label + type(self).__name__ + (f"({settings})" if settings else "")
        if id(self) in seen:
            yield title, "shared"
            return
        seen.add(id(self))
        count = sum(parameter.size for parameter in self.parameters())
        yield title, f"{count:,} parameter{'s' * (count != 1)}" if count else ""
        for name, value in self._attributes():
            if callable(value) and not isinstance(value, Module):  # a function used as a layer
                yield f"{indent}{name}: {getattr(value, '__name__', type(value).__name__)}", ""
            for path, member in _unpack(name, value, ()):
                if isinstance(member, Module):
                    yield from member._outline(f"{indent}{path}: ", indent + "  ", seen)

    def __repr__(self) -> str:
        lines = list(self._outline("", "  ", set()))
        left, right = (max(map(len, column)) for column in zip(*lines, strict=True))
        return "\n".join(f"{title:{left}}  {count:>{right}}".rstrip() for title, count in lines)


def _is_parameter(tensor: Tensor) -> bool:
    return isinstance(tensor, Parameter) or tensor.requires_grad


def _would_lose(parameter: Parameter, value: Any) -> bool:
    """Whether `value` is mere numbers, or an update such as `parameter - step`.

    Other tensors that have a gradient may stand in, so that `autograd.grad` can reach a layer.
    """
    if not isinstance(value, Tensor):
        return value is not None
    is_update = len(value.inputs) > 1 and any(x is parameter for x in value.inputs)
    return is_update or not _is_parameter(value)


def _holds_state(value: Any) -> bool:
    return next(_unpack("", value, ()), None) is not None


def _unpack(name: str, value: Any, within: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
    """The modules and leaf tensors in an attribute. `within` stops a list that holds itself."""
    if isinstance(value, Module) or (isinstance(value, Tensor) and value.is_leaf):
        yield name, value
    elif isinstance(value, list | tuple | dict) and id(value) not in within:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unpack(f"{name}.{key}", item, (*within, id(value)))
    elif isinstance(value, set | frozenset) and any(isinstance(x, Module | Tensor) for x in value):
        raise TypeError(f"{name} is a set, which has no order to save its members in; use a list")
