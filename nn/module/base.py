"""The class that layers and models inherit from."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd import Scope, Tensor, call_in_scope, explain_spellings, zero_grad
from nn.module.contents import ATOMS
from nn.module.members import Owner, holds_state, is_parameter, walk
from nn.module.modes import observers, still_training
from nn.module.parameter import Parameter
from nn.module.state import load_state, read_state

T = TypeVar("T")
_BOOKKEEPING = {"training", "_columns", "_empty_at_first", "_left_by_forward"}


class Listing(list[T]):
    """A list that `next` takes too, so that `next(model.parameters())` works as in PyTorch."""

    def __next__(self) -> T:
        return next(vars(self).setdefault("_rest", iter(self)))  # type: ignore[no-any-return]


class Module(Owner):
    """The base of layers and models. Store parameters and layers as attributes; write `forward`.

    They are found in lists, dicts, closures and other objects too. A tensor that is not learned,
    such as a running mean, is a buffer: it is saved with the parameters, and is changed with
    `.assign`. One that `forward` stores is saved only if a later call would use it.

    >>> class Scale(Module):
    ...     def __init__(self):
    ...         self.factor = Parameter(2.0)
    ...     def forward(self, x):
    ...         return self.factor * x
    >>> Scale()(3.0).item()
    6.0
    """

    setting_names: ClassVar[tuple[str, ...]] = ()  # attributes that `print` shows
    _empty_at_first: tuple[str, ...] = ()  # containers that `forward` may be going to fill
    _columns: dict[str, list[str]] | None = None  # the names of the columns that `fit` was given

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        module = super().__new__(cls)
        vars(module)["training"] = True  # here, so that no subclass needs `super().__init__()`
        return module

    def __init__(self) -> None:
        """Takes no arguments, so that a layer with no settings refuses any."""

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        """The computation. Call the module itself, so that pictures can group its operations."""
        raise NotImplementedError(f"{type(self).__name__} needs a forward method")

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self._empty_at_first:
            for name in self._empty_at_first:
                if not holds_state(vars(self).get(name)):
                    self._note_result(name, True)
            self._empty_at_first = ()
        output = call_in_scope(self, self.forward, args, kwargs)
        for observer in observers.get():
            observer(self, output)
        return output

    # Telling what `forward` stores from what the module was made with.

    def __setattr__(self, name: str, value: Any) -> None:
        old = vars(self).get(name)
        if isinstance(old, Parameter) and _would_lose(old, value):
            raise TypeError(
                f"{name} is a parameter, and with this value it would no longer be learned or "
                f"saved. Write .{name}.assign(value), or .{name} = nn.Parameter(value)"
            )
        if type(value) not in ATOMS and name not in _BOOKKEEPING:
            is_running = self._is_running()
            was_state = isinstance(old, Tensor) or holds_state(old)
            is_new = name in self._left_by_forward or not was_state
            self._note_result(name, is_running and is_new)
            if not (is_running or isinstance(value, Tensor | tuple) or holds_state(value)):
                self._empty_at_first = (*dict.fromkeys((*self._empty_at_first, name)),)
        super().__setattr__(name, value)

    def _note_result(self, name: str, is_result: bool) -> None:
        if is_result != (name in self._left_by_forward):
            others = self._left_by_forward - {name}
            self._left_by_forward = others | {name} if is_result else others

    def _is_running(self) -> bool:
        scope = Scope("").parent
        while scope is not None and scope.owner is not self:
            scope = scope.parent
        return scope is not None

    # Finding what is inside.

    def _named_tensors(self, learned: bool) -> Listing[tuple[str, Tensor]]:
        tensors = (x for x in walk(self) if isinstance(x.thing, Tensor))
        return Listing((x.path, x.thing) for x in tensors if is_parameter(x) == learned)

    def named_parameters(self) -> Listing[tuple[str, Tensor]]:
        """Each parameter once, with its path, such as `0.weight`."""
        return self._named_tensors(learned=True)

    def parameters(self) -> Listing[Tensor]:
        """Each parameter once, frozen ones included."""
        return Listing(x for _, x in self.named_parameters())

    def named_buffers(self) -> Listing[tuple[str, Tensor]]:
        """Each tensor that is saved but not learned, with its path."""
        return Listing((name, x) for name, x in self._named_tensors(learned=False) if x.is_leaf)

    def buffers(self) -> Listing[Tensor]:
        """Each tensor that is saved but not learned."""
        return Listing(x for _, x in self.named_buffers())

    def named_modules(self) -> Listing[tuple[str, Module]]:
        """This module, named "", and each module at any depth inside it, once."""
        return Listing([("", self), *[(x.path, x.thing) for x in walk(self, tensors=False)]])

    def modules(self) -> Listing[Module]:
        """This module, and each module at any depth inside it, once."""
        return Listing([module for _, module in self.named_modules()])

    def named_children(self) -> Listing[tuple[str, Module]]:
        """Each module one level down, once, with its name."""
        children: dict[int, tuple[str, Module]] = {}
        for member in walk(self, tensors=False, repeats=True):
            if member.owner is self:
                children.setdefault(id(member.thing), (member.path, member.thing))
        return Listing(children.values())

    def children(self) -> Listing[Module]:
        """Each module one level down, once."""
        return Listing(module for _, module in self.named_children())

    # Changing all of it at once.

    @property
    def training(self) -> bool:
        """Whether dropout is on, and so on. In a thread that runs `predict`, it reads False."""
        exceptions = still_training.get()
        if exceptions is None:
            return self.__dict__.get("training", True)  # type: ignore[no-any-return]
        return id(self) in exceptions

    @training.setter
    def training(self, mode: bool) -> None:
        if (exceptions := still_training.get()) is None:
            vars(self)["training"] = mode
        elif mode != (id(self) in exceptions):
            others = {key: module for key, module in exceptions.items() if module is not self}
            still_training.set(others | {id(self): self} if mode else others)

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
        for tensor in self.parameters() + self.buffers():
            if tensor.dtype.kind == "f":
                tensor.convert(dtype)
        return self

    def state_dict(self) -> dict[str, NDArray[Any]]:
        """A copy of every parameter and buffer, by path. Later training leaves it as it is."""
        return read_state(self)

    def load_state_dict(self, state: Mapping[str, Any], strict: bool = True) -> None:
        """Take values from arrays or tensors. If any does not fit, raise and change nothing.

        With `strict=False`, names that only one side has are passed over.
        """
        if not isinstance(state, Mapping):
            raise TypeError(
                f"load_state_dict takes a model's state_dict(), not a {type(state).__name__}; "
                "for a file, use nn.load(model, path)"
            )
        load_state(self, state, strict)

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
        inside = {x.path: x for x in walk(self, tensors=False, repeats=True) if x.owner is self}
        for name, value in self._attributes():
            own = [(path, x.thing) for path, x in inside.items() if x.attribute == name]
            own = [(name, value)] if isinstance(value, Module) else own
            if callable(value) and not own:  # a function used as a layer
                yield f"{indent}{name}: {getattr(value, '__name__', type(value).__name__)}", ""
            for path, layer in own:
                yield from layer._outline(f"{indent}{path}: ", indent + "  ", seen)

    def __repr__(self) -> str:
        lines = list(self._outline("", "  ", set()))
        left, right = (max(map(len, column)) for column in zip(*lines, strict=True))
        return "\n".join(f"{title:{left}}  {count:>{right}}".rstrip() for title, count in lines)


explain_spellings(Module)


def _would_lose(parameter: Parameter, value: Any) -> bool:
    """Whether `value` is mere numbers, or an update such as `parameter - step`.

    Other tensors that have a gradient may stand in, so that `autograd.grad` can reach a layer.
    """
    if not isinstance(value, Tensor):
        return value is not None
    is_update = len(value.inputs) > 1 and any(x is parameter for x in value.inputs)
    return is_update or not (isinstance(value, Parameter) or value.requires_grad)
