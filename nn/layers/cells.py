"""One step of a recurrent network. `recurrent.py` runs the same steps along a sequence.

Each step takes `from_x` = W_ih x + b_ih and `from_h` = W_hh h + b_hh, which hold the sums of all
its gates side by side, and then the state. It returns the new state, with h first.
"""

from typing import Any, ClassVar

import numpy as np

from autograd import Tensor, affine, as_tensor
from nn.layers.common import small_random, split, whole_number, wrong_shape
from nn.module import Module, Parameter

State = tuple[Tensor, ...]


class Recurrence(Module):
    """What the cells and the layers share. A subclass has a number of `gates`, and a `step`."""

    setting_names: ClassVar[tuple[str, ...]] = ("input_size", "hidden_size")
    gates: ClassVar[int]
    state_names: ClassVar[tuple[str, ...]] = ("h",)

    def __init__(self, input_size: int, hidden_size: int, bias: bool) -> None:
        self.input_size = whole_number("input_size", input_size)
        self.hidden_size = whole_number("hidden_size", hidden_size)
        self.bias = bool(bias)

    def step(self, from_x: Tensor, from_h: Tensor, state: State) -> State:
        raise NotImplementedError

    def _new_weights(self, inputs: int) -> list[Parameter | None]:
        """W_ih, W_hh, b_ih and b_hh."""
        rows, size = self.gates * self.hidden_size, self.hidden_size
        weights = [small_random((rows, columns), size) for columns in (inputs, size)]
        return [*weights, *(small_random(rows, size) if self.bias else None for _ in range(2))]

    def _first_state(self, hx: Any, shape: tuple[int, ...], dtype: Any) -> State:
        """The state that was passed in, checked, or zeros."""
        if hx is None:
            return tuple(as_tensor(np.zeros(shape, dtype)) for _ in self.state_names)
        if len(self.state_names) == 1:
            hx = (hx,)
        elif not isinstance(hx, tuple | list) or len(hx) != 2:
            raise TypeError(f"the state of an {type(self).__name__} is a pair, (h, c)")
        state = tuple(as_tensor(part).astype(dtype) for part in hx)
        for name, part in zip(self.state_names, state, strict=True):
            if part.shape != shape:
                raise wrong_shape(self, str(shape), part, f"a state {name}")
        return state


class RNNStep(Recurrence):
    gates = 1
    nonlinearity: str

    def step(self, from_x: Tensor, from_h: Tensor, state: State) -> State:
        sums = from_x + from_h
        return (sums.tanh() if self.nonlinearity == "tanh" else sums.relu(),)


class GRUStep(Recurrence):
    gates = 3

    def step(self, from_x: Tensor, from_h: Tensor, state: State) -> State:
        (h,) = state
        (x_reset, x_keep, x_new), (h_reset, h_keep, h_new) = split(from_x, 3), split(from_h, 3)
        reset = (x_reset + h_reset).sigmoid()
        keep = (x_keep + h_keep).sigmoid()
        new = (x_new + reset * h_new).tanh()
        return ((1 - keep) * new + keep * h,)


class LSTMStep(Recurrence):
    gates = 4
    state_names = ("h", "c")

    def step(self, from_x: Tensor, from_h: Tensor, state: State) -> State:
        _, c = state
        write, keep, new, show = split(from_x + from_h, 4)
        c = keep.sigmoid() * c + write.sigmoid() * new.tanh()
        return show.sigmoid() * c.tanh(), c


def checked_nonlinearity(name: str) -> str:
    if name not in ("tanh", "relu"):
        raise ValueError(f'nonlinearity is "tanh" or "relu", not {name!r}')
    return name


class Cell(Recurrence):
    """Takes x of shape (batch, input_size) and the state, zeros by default; returns the next."""

    weight_ih: Any

    def __init__(self, input_size: int, hidden_size: int, bias: bool = True) -> None:
        super().__init__(input_size, hidden_size, bias)
        self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh = self._new_weights(input_size)

    def forward(self, x: Any, hx: Any = None) -> Any:
        inputs = as_tensor(x).astype(self.weight_ih.dtype)
        if inputs.ndim not in (1, 2) or inputs.shape[-1] != self.input_size:
            raise wrong_shape(self, f"(batch, {self.input_size})", inputs)
        state = self._first_state(hx, (*inputs.shape[:-1], self.hidden_size), inputs.dtype)
        from_x = affine(inputs, self.weight_ih, self.bias_ih)
        state = self.step(from_x, affine(state[0], self.weight_hh, self.bias_hh), state)
        return state if len(state) > 1 else state[0]


class RNNCell(RNNStep, Cell):
    """h′ = tanh(W_ih x + b_ih + W_hh h + b_hh), or the same with relu (Elman, 1990)."""

    def __init__(
        self, input_size: int, hidden_size: int, bias: bool = True, nonlinearity: str = "tanh"
    ) -> None:
        self.nonlinearity = checked_nonlinearity(nonlinearity)
        super().__init__(input_size, hidden_size, bias)


class GRUCell(GRUStep, Cell):
    """One step of a gated recurrent unit (Cho et al., 2014): `h = cell(x, h)`."""


class LSTMCell(LSTMStep, Cell):
    """One step of a long short-term memory: `h, c = cell(x, (h, c))`."""
