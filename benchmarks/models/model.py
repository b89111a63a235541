"""What each model provides, and its training step in glassgrad."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

import autograd
import nn
import optim
from benchmarks.tasks import Array
from benchmarks.with_glassgrad import in_mode, stepping

Weights: TypeAlias = dict[str, Any]  # by state key
Loss: TypeAlias = Callable[[Any, Any], Any]  # of a batch's inputs and targets


@dataclass(frozen=True)
class Model:
    """A model and its data, in float32. Every spelling starts from `weights()`, and uses Adam."""

    batch: int

    spellings: ClassVar[tuple[str, ...]] = ("layers", "by hand")
    jax_variants: ClassVar[tuple[str, ...]] = ("plain",)
    has_long_loop: ClassVar[bool] = False

    @property
    def name(self) -> str:
        raise NotImplementedError

    def example(self, random: np.random.Generator) -> tuple[Array, Array]:
        """One batch of inputs and targets."""
        raise NotImplementedError

    def layers(self, library: Any) -> Any:
        """A module that holds the weights, made from `nn` or from `torch.nn`."""
        raise NotImplementedError

    def with_layers(self, module: Any, x: Any, y: Any) -> Any:
        """The loss, from glassgrad's built-in layers."""
        raise NotImplementedError

    def by_hand(self, w: Weights, x: Any, y: Any) -> Any:
        """The loss, from array operations alone."""
        raise NotImplementedError

    def in_torch(self, module: Any, compiled: bool) -> Loss:
        raise NotImplementedError

    def in_jax(self, variant: str, w: Weights, x: Any, y: Any) -> Any:
        """The loss, from weights that `jax_layout` has arranged."""
        raise NotImplementedError

    def jax_layout(self, key: str, weight: Array) -> Array:
        return weight.T

    def batches(self) -> list[tuple[Array, Array]]:
        random = np.random.default_rng(0)
        return [self.example(random) for _ in range(16)]

    def weights(self) -> Weights:
        autograd.manual_seed(0)
        return {key: np.array(value) for key, value in self.layers(nn).state_dict().items()}

    def our_step(self, spelling: str, mode: str = "numba") -> Callable[..., Any]:
        held: Any
        if spelling == "layers":
            autograd.manual_seed(0)
            held = self.layers(nn)
            parameters, loss = held.parameters(), self.with_layers
        else:
            held = {key: nn.Parameter(value) for key, value in self.weights().items()}
            parameters, loss = list(held.values()), self.by_hand

        def loss_of(x: Any, y: Any) -> Any:
            return loss(held, autograd.as_tensor(x), autograd.as_tensor(y))

        return in_mode(stepping(loss_of, optim.Adam(parameters, lr=0.001)), mode)


def holding(library: Any, **parts: Any) -> Any:
    """A module with these attributes."""
    module = library.Module()
    for name, part in parts.items():
        setattr(module, name, part)
    return module


def linear(w: Weights, name: str, x: Any) -> Any:
    return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]


def jax_linear(w: Weights, name: str, x: Any) -> Any:
    return x @ w[f"{name}.weight"] + w[f"{name}.bias"]


def log_loss(logits: Any, labels: Any) -> Any:
    rows = logits.reshape(-1, logits.shape[-1]).log_softmax()
    return -rows[np.arange(len(rows)), labels.ravel()].mean()


def jax_log_loss(logits: Any, labels: Any) -> Any:
    from benchmarks.jax_models import LOSSES

    return LOSSES["cross_entropy"](logits, labels).mean()
