"""A sequence classifier: one LSTM layer, whose last state goes to a linear layer."""

from dataclasses import dataclass
from typing import Any

import numpy as np

import nn
from benchmarks.models import model
from benchmarks.models.model import Loss, Model, Weights
from benchmarks.tasks import Array


def _cell(sums: Any, c: Any) -> tuple[Any, Any]:
    """The next h and c, for our tensors or PyTorch's."""
    size = c.shape[1]
    write, keep, new, show = (sums[:, at * size : (at + 1) * size] for at in range(4))
    c = keep.sigmoid() * c + write.sigmoid() * new.tanh()
    return show.sigmoid() * c.tanh(), c


@dataclass(frozen=True)
class LSTM(Model):
    length: int
    inputs: int
    hidden: int

    jax_variants = ("scan", "scan unrolled by 4")
    has_long_loop = True

    @property
    def name(self) -> str:
        return f"LSTM {self.inputs}-{self.hidden}, {self.length} steps, batch {self.batch}"

    def example(self, random: np.random.Generator) -> tuple[Array, Array]:
        x = random.standard_normal((self.length, self.batch, self.inputs), np.float32)
        return x, random.integers(10, size=self.batch)

    def layers(self, library: Any) -> Any:
        lstm, head = library.LSTM(self.inputs, self.hidden), library.Linear(self.hidden, 10)
        return model.holding(library, lstm=lstm, head=head)

    def with_layers(self, module: Any, x: Any, y: Any) -> Any:
        return nn.cross_entropy(module.head(module.lstm(x)[0][-1]), y)

    def by_hand(self, w: Weights, x: Any, y: Any) -> Any:
        h = c = np.zeros((self.batch, self.hidden), np.float32)
        bias = w["lstm.bias_ih_l0"] + w["lstm.bias_hh_l0"]
        for t in range(self.length):
            h, c = _cell(x[t] @ w["lstm.weight_ih_l0"].T + h @ w["lstm.weight_hh_l0"].T + bias, c)
        return model.log_loss(model.linear(w, "head", h), y)

    def in_torch(self, module: Any, compiled: bool) -> Loss:
        """`torch.compile` does not look into `nn.LSTM`, so it gets the body of the loop."""
        import torch

        lstm, functional = module.lstm, torch.nn.functional

        def step(from_x: Any, h: Any, c: Any) -> Any:
            return _cell(from_x + functional.linear(h, lstm.weight_hh_l0, lstm.bias_hh_l0), c)

        def looped(x: Any) -> Any:
            h, c = (torch.zeros(self.batch, self.hidden, requires_grad=True) for _ in "hc")
            for from_x in functional.linear(x, lstm.weight_ih_l0, lstm.bias_ih_l0):
                h, c = body(from_x, h, c)
            return h

        def loss(x: Any, y: Any) -> Any:
            last = looped(x) if compiled else lstm(x)[0][-1]
            return functional.cross_entropy(module.head(last), y)

        body = torch.compile(step, dynamic=False) if compiled else step
        return loss

    def in_jax(self, variant: str, w: Weights, x: Any, y: Any) -> Any:
        import jax
        import jax.numpy as jnp

        def step(state: Any, from_x: Any) -> Any:
            h, c = state
            write, keep, new, show = jnp.split(from_x + h @ w["lstm.weight_hh_l0"], 4, -1)
            c = jax.nn.sigmoid(keep) * c + jax.nn.sigmoid(write) * jnp.tanh(new)
            return (jax.nn.sigmoid(show) * jnp.tanh(c), c), None

        from_x = x @ w["lstm.weight_ih_l0"] + (w["lstm.bias_ih_l0"] + w["lstm.bias_hh_l0"])
        zeros, unroll = jnp.zeros((self.batch, self.hidden)), 1 if variant == "scan" else 4
        (h, _), _ = jax.lax.scan(step, (zeros, zeros), from_x, unroll=unroll)
        return model.jax_log_loss(model.jax_linear(w, "head", h), y)
