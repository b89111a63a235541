"""Recurrent layers: a Python loop that runs a step of `cells.py` along a sequence."""

from typing import Any

from autograd import Tensor, affine, as_tensor, concatenate, stack
from nn.layers.cells import GRUStep, LSTMStep, Recurrence, RNNStep, State, checked_nonlinearity
from nn.layers.common import whole_number, wrong_shape
from nn.layers.dropout import dropout, dropout_rate


def _weight_names(layer: int, reverse: bool) -> list[str]:
    suffix = f"_l{layer}_reverse" if reverse else f"_l{layer}"
    return [name + suffix for name in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")]


class Recurrent(Recurrence):
    """Takes x and a first state, zeros by default. Returns h at every step, and the last state.

    x is (time, batch, input_size), or (batch, time, input_size) with `batch_first`, or one
    sequence (time, input_size). A state is (layers × directions, batch, hidden_size) either way.
    `dropout` acts between layers. `bidirectional` also reads backward, and joins the two outputs.
    """

    setting_names = ("input_size", "hidden_size", "num_layers", "batch_first", "bidirectional")
    weight_ih_l0: Tensor

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self.num_layers = whole_number("num_layers", num_layers)
        self.batch_first, self.bidirectional = bool(batch_first), bool(bidirectional)
        self.dropout = dropout_rate(dropout)
        for layer in range(num_layers):
            width = hidden_size * len(self._directions()) if layer else input_size
            for reverse in self._directions():
                names = _weight_names(layer, reverse)
                for name, weight in zip(names, self._new_weights(width), strict=True):
                    setattr(self, name, weight)

    def _directions(self) -> tuple[bool, ...]:
        return (False, True) if self.bidirectional else (False,)

    def forward(self, x: Any, hx: Any = None) -> tuple[Tensor, Any]:
        inputs = as_tensor(x).astype(self.weight_ih_l0.dtype)
        swap = self.batch_first and inputs.ndim == 3
        sequence = inputs.swapaxes(0, 1) if swap else inputs
        if inputs.ndim not in (2, 3) or inputs.shape[-1] != self.input_size or not len(sequence):
            axes = "batch, time" if self.batch_first else "time, batch"
            raise wrong_shape(self, f"({axes}, {self.input_size})", inputs)
        runs = self.num_layers * len(self._directions())
        first = self._first_state(hx, (runs, *sequence.shape[1:-1], self.hidden_size), inputs.dtype)
        last: list[State] = []
        for layer in range(self.num_layers):
            if layer:
                sequence = dropout(sequence, self.dropout, self.training)
            outputs = []
            for reverse in self._directions():
                state = tuple(part[len(last)] for part in first)
                output, state = self._run(sequence, state, layer, reverse)
                outputs.append(output)
                last.append(state)
            sequence = concatenate(outputs, -1) if self.bidirectional else outputs[0]
        final = tuple(stack(parts) for parts in zip(*last, strict=True))
        return sequence.swapaxes(0, 1) if swap else sequence, final if len(final) > 1 else final[0]

    def _run(
        self, sequence: Tensor, state: State, layer: int, reverse: bool
    ) -> tuple[Tensor, State]:
        """One layer, in one direction."""
        w_ih, w_hh, b_ih, b_hh = (getattr(self, name) for name in _weight_names(layer, reverse))
        order = -1 if reverse else 1
        outputs = []
        for from_x in list(affine(sequence, w_ih, b_ih))[::order]:
            state = self.step(from_x, affine(state[0], w_hh, b_hh), state)
            outputs.append(state[0])
        return stack(outputs[::order]), state


class RNN(RNNStep, Recurrent):
    """`RNNCell` along a sequence: `output, h = rnn(x)`. `Recurrent` gives the shapes."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
    ) -> None:
        self.nonlinearity = checked_nonlinearity(nonlinearity)
        super().__init__(
            input_size, hidden_size, num_layers, bias, batch_first, dropout, bidirectional
        )


class GRU(GRUStep, Recurrent):
    """`GRUCell` along a sequence: `output, h = gru(x)`. `Recurrent` gives the shapes."""


class LSTM(LSTMStep, Recurrent):
    """`LSTMCell` along a sequence: `output, (h, c) = lstm(x)`. `Recurrent` gives the shapes."""
