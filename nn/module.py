"""`Module`: a function with parameters, which it finds by looking through its own attributes."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd import Scope, Tensor, as_tensor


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
    mean, is a buffer: it is saved with the parameters, and is changed with `.assign`.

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
        with Scope(type(self).__name__, self):
            return self.forward(*args, **kwargs)

    # Finding what is inside.

    def _attributes(self) -> Iterable[tuple[str, Any]]:
        return vars(self).items()

    def _members(self) -> Iterator[tuple[str, Module | Tensor]]:
        """The modules and leaf tensors that this module holds itself."""
        for name, value in self._attributes():
            yield from _unpack(name, value, ())

    def _walk(
        self, prefix: str, seen: set[int], repeats: bool = False
    ) -> Iterator[tuple[str, Module | Tensor]]:
        """Everything inside, depth first. With `repeats`, what is shared comes under each name."""
        seen.add(id(self))
        for name, member in self._members():
            if id(member) not in seen:
                yield prefix + name, member
                if isinstance(member, Module):
                    yield from member._walk(f"{prefix}{name}.", seen, repeats)
                elif not repeats:
                    seen.add(id(member))
        if repeats:
            seen.remove(id(self))

    def _named_tensors(self, repeats: bool = False) -> list[tuple[str, Tensor]]:
        return [(name, x) for name, x in self._walk("", set(), repeats) if isinstance(x, Tensor)]

    def named_parameters(self) -> list[tuple[str, Tensor]]:
        """Each parameter once, with its path, such as `0.weight`."""
        return [(name, x) for name, x in self._named_tensors() if _is_parameter(x)]

    def parameters(self) -> list[Tensor]:
        """Each parameter once, frozen ones included."""
        return [x for _, x in self.named_parameters()]

    def named_buffers(self) -> list[tuple[str, Tensor]]:
        """Each tensor that is saved but not learned, with its path."""
        return [(name, x) for name, x in self._named_tensors() if not _is_parameter(x)]

    def buffers(self) -> list[Tensor]:
        """Each tensor that is saved but not learned."""
        return [x for _, x in self.named_buffers()]

    def named_modules(self) -> list[tuple[str, Module]]:
        """This module, named "", and each module at any depth inside it, once."""
        return [("", self), *[(n, x) for n, x in self._walk("", set()) if isinstance(x, Module)]]

    def modules(self) -> list[Module]:
        """This module, and each module at any depth inside it, once."""
        return [module for _, module in self.named_modules()]

    def named_children(self) -> list[tuple[str, Module]]:
        """Each module one level down, once, with its name."""
        children: dict[int, tuple[str, Module]] = {}
        for name, member in self._members():
            if isinstance(member, Module) and member is not self:
                children.setdefault(id(member), (name, member))
        return list(children.values())

    def children(self) -> list[Module]:
        """Each module one level down, once."""
        return [module for _, module in self.named_children()]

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
        for parameter in self.parameters():
            parameter.grad = None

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

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """Take values from arrays or tensors. If any does not fit, raise and change nothing."""
        own = dict(self._named_tensors(repeats=True))
        problems = [f"{name} is missing" for name in own if name not in state]
        problems += [f"{name} is unexpected" for name in state if name not in own]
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
        for name, member in self._members():
            if isinstance(member, Module):
                yield from member._outline(f"{indent}{name}: ", indent + "  ", seen)

    def __repr__(self) -> str:
        lines = list(self._outline("", "  ", set()))
        left, right = (max(map(len, column)) for column in zip(*lines, strict=True))
        return "\n".join(f"{title:{left}}  {count:>{right}}".rstrip() for title, count in lines)


def _is_parameter(tensor: Tensor) -> bool:
    return isinstance(tensor, Parameter) or tensor.requires_grad


def _unpack(name: str, value: Any, within: tuple[int, ...]) -> Iterator[tuple[str, Any]]:
    """The modules and leaf tensors in an attribute. `within` stops a list that holds itself."""
    if isinstance(value, Module) or (isinstance(value, Tensor) and value.is_leaf):
        yield name, value
    elif isinstance(value, list | tuple | dict) and id(value) not in within:
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _unpack(f"{name}.{key}", item, (*within, id(value)))
    elif isinstance(value, set | frozenset) and any(isinstance(x, Module | Tensor) for x in value):
        raise TypeError(f"{name} is a set, which has no order to save its members in; use a list")
