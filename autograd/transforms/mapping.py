"""`vmap`: a function written for one example, run on a whole batch at once."""

import functools
from collections.abc import Callable
from typing import Any, NoReturn

from autograd import random
from autograd.composites.axes import one_axis
from autograd.composites.shapes import moveaxis
from autograd.errors import ShapeError
from autograd.interop import trees
from autograd.interop.conversions import StandIn
from autograd.interop.origins import users_line
from autograd.mode import changed_mode
from autograd.primitives import logic
from autograd.tensor import Tensor, as_tensor, wrap
from autograd.transforms.batching import Batch, for_each, rule_for
from autograd.transforms.layering import Layered
from autograd.transforms.nesting import is_array, refuse_unless_function
from autograd.values import Value


def vmap(f: Callable[..., Any], in_axes: Any = 0, out_axes: Any = 0) -> Callable[..., Any]:
    """Map `f` over an axis of its arguments. It runs once, and each operation does all examples.

    `in_axes` is an axis, or a tuple with one for each argument; None marks an argument that all
    examples share. It may go down into nested arguments. Keyword arguments are mapped over their
    first axis. `out_axes` says likewise where the examples go in the results.

    >>> vmap(lambda row, v: row @ v, in_axes=(0, None))([[1, 2], [3, 4]], np.ones(2))
    Tensor([3., 7.])
    """
    refuse_unless_function(f)

    @functools.wraps(f, updated=())
    def mapped(*args: Any, **kwargs: Any) -> Any:
        mapper = _Mapper()
        axes = in_axes if isinstance(in_axes, tuple | list) else [in_axes] * len(args)
        given = _by_axes(mapper.example, list(axes), list(args), "in_axes")
        named = _by_axes(mapper.example, 0, kwargs, "in_axes")
        if mapper.count is None:
            raise ValueError("vmap needs an argument to map over, but every axis given is None")
        with changed_mode(interpreter=mapper):
            result = f(*given, **named)
        return _by_axes(mapper.result, out_axes, result, "out_axes", is_output=True)

    return mapped


def _by_axes(
    function: Callable[[Any, Any], Any], axes: Any, tree: Any, role: str, is_output: bool = False
) -> Any:
    """`function(array, axis)` for each array of the tree. `axes` may stop at any depth of it."""
    if trees.branches(axes) is None:
        return trees.map_leaves(lambda x: function(x, axes), tree, None if is_output else is_array)
    own, wanted = dict(trees.branches(tree) or ()), dict(trees.branches(axes) or ())
    if own.keys() != wanted.keys():
        raise ValueError(f"{role} has entries for {[*wanted]}, and needs them for {[*own]}")
    items = [_by_axes(function, wanted[key], item, role, is_output) for key, item in own.items()]
    return trees.with_branches(tree, items)


class _Example(StandIn):
    """The value of a tensor that differs from example to example."""

    __slots__ = ("mapper", "whole")

    def __init__(self, mapper: "_Mapper", whole: Tensor) -> None:
        self.mapper, self.whole, self.example = mapper, whole, whole._own_value
        self.shape, self.dtype = whole.shape[1:], self.example.dtype

    def __deepcopy__(self, memo: object) -> "_Example":
        return self  # values never change

    def item(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError(
            "a function under vmap cannot read a tensor's value in Python, as `if`, .item(), "
            f".numpy() and boolean masks do, because each example has its own:\n  {users_line()}\n"
            "Choose with autograd.where, or return the tensor and read it outside. To index a "
            "NumPy array with a tensor, make the array a Tensor first"
        )


class _Mapper(Layered):
    """The function sees one example. Each of its operations is done here on the whole batch."""

    def __init__(self) -> None:
        super().__init__()
        self.count: int | None = None
        self._counter = random.current_counter()
        self._own_counter: Value = None
        self._owing: set[int] = set()  # the serials of examples whose batch needs a gradient

    def _is_mine(self, value: Value) -> bool:
        return type(value) is _Example and value.mapper is self

    def example(self, argument: Any, axis: int | None) -> Any:
        if axis is None or argument is None:
            return argument
        x = as_tensor(argument)
        whole = moveaxis(x, one_axis("vmap", axis, x.shape), 0).copy()
        if self.count not in (None, len(whole)):
            raise ShapeError(
                f"vmap needs one number of examples, but got {self.count} and {len(whole)}. Give "
                "an argument that they all share the axis None"
            )
        self.count = len(whole)
        one = wrap(_Example(self, whole))
        one._is_result, one._is_learned = True, whole._is_learned
        one._requires_grad = whole.requires_grad  # if so, derivatives inside keep their graphs
        if whole.requires_grad:
            self._owing.add(one.serial)
        return one

    def result(self, output: Any, axis: int | None) -> Any:
        if output is None:
            return None
        x = as_tensor(output)
        operand = Batch(x._value.whole) if self._is_mine(x._value) else x
        if axis is not None:
            whole = for_each(operand, self.count or 0)
            return moveaxis(whole, 0, one_axis("vmap", axis, whole.shape))
        if isinstance(operand, Batch):
            raise ValueError("out_axes is None for a result that differs from example to example")
        return x

    def evaluate(self, node: Any) -> Value:
        if not any(map(self._is_mine, node.saved)):
            return self.outer.evaluate(node)
        if node.primitive is logic.require:
            with changed_mode(interpreter=self.outer):
                return logic.require(node.saved[0].whole, **node.settings)._value
        if (rule := rule_for(node.primitive)) is None:
            return node.primitive.forward(*node.inputs, **node.settings)._value
        operands = [
            Batch(value.whole) if self._is_mine(value) else x
            for x, value in zip(node.inputs, node.saved, strict=True)
        ]
        with changed_mode(interpreter=self.outer):
            return _Example(self, rule(node.primitive, *operands, **node.settings))

    def read(self, tensor: Tensor, slot: str) -> Any:
        if tensor is not self._counter or slot != "_own_value":
            return self.outer.read(tensor, slot)
        if self._own_counter is None:  # each example draws from a stream of its own
            with changed_mode(interpreter=self.outer):
                self._own_counter = _Example(self, random._bits((self.count or 0, 1)))
        return self._own_counter

    def write(self, tensor: Tensor, slot: str, new: Any) -> None:
        is_outside = tensor.serial < self.since and self._is_mine(getattr(new, "_own_value", new))
        if tensor is self._counter:
            self._own_counter = new
        elif is_outside or (slot == "_own_grad" and tensor.serial in self._owing):
            raise RuntimeError(
                "a function under vmap cannot store a value for each example in a tensor from "
                f"outside:\n  {users_line()}\nReturn the value. Use autograd.grad in place of "
                "backward(), and put a model with batch normalization in evaluation mode"
            )
        else:
            self.outer.write(tensor, slot, new)
