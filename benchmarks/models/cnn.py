"""A small image classifier: two rounds of convolution, ReLU and pooling, then a linear layer."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

import autograd
import nn
from benchmarks.models.model import Loss, Model, Weights, jax_linear, jax_log_loss, linear, log_loss
from benchmarks.tasks import Array


@dataclass(frozen=True)
class CNN(Model):
    side: int
    channels: tuple[int, int, int]
    kernel: int

    jax_variants = ("reshape", "reduce_window")  # two ways to pool

    @property
    def name(self) -> str:
        channels, size = "-".join(map(str, self.channels)), self.kernel
        return f"CNN {channels}, {size}×{size} on {self.side}×{self.side}, batch {self.batch}"

    def example(self, random: np.random.Generator) -> tuple[Array, Array]:
        shape = self.batch, self.channels[0], self.side, self.side
        return random.standard_normal(shape, np.float32), random.integers(10, size=self.batch)

    def layers(self, library: Any) -> Any:
        layers = []
        for inputs, outputs in pairwise(self.channels):
            layers += [library.Conv2d(inputs, outputs, self.kernel, padding=self.kernel // 2)]
            layers += [library.ReLU(), library.MaxPool2d(2)]
        features = self.channels[-1] * (self.side // 4) ** 2
        return library.Sequential(*layers, library.Flatten(), library.Linear(features, 10))

    def with_layers(self, module: Any, x: Any, y: Any) -> Any:
        return nn.cross_entropy(module(x), y)

    def by_hand(self, w: Weights, x: Any, y: Any) -> Any:
        margin = self.kernel // 2
        for layer in 0, 3:
            x = autograd.pad(x, [(0, 0), (0, 0), (margin, margin), (margin, margin)])
            patches = autograd.windows(x, (self.kernel, self.kernel))
            x = autograd.einsum("ijnchw,ocij->nohw", patches, w[f"{layer}.weight"])
            x = (x + w[f"{layer}.bias"].reshape(-1, 1, 1)).relu()
            x = autograd.windows(x, (2, 2), 2).max((0, 1))
        return log_loss(linear(w, "7", x.reshape(self.batch, -1)), y)

    def in_torch(self, module: Any, compiled: bool) -> Loss:
        import torch

        module.to(memory_format=torch.channels_last)  # its quickest layout on a CPU

        def loss(x: Any, y: Any) -> Any:
            logits = module(x.contiguous(memory_format=torch.channels_last))
            return torch.nn.functional.cross_entropy(logits, y)

        return torch.compile(loss, dynamic=False) if compiled else loss

    def jax_layout(self, key: str, weight: Array) -> Array:
        """XLA convolves fastest with channels last."""
        if key == "7.weight":
            weight = weight.reshape(10, self.channels[-1], -1).swapaxes(1, 2).reshape(10, -1)
        return weight.transpose(2, 3, 1, 0) if weight.ndim == 4 else weight.T

    def in_jax(self, variant: str, w: Weights, x: Any, y: Any) -> Any:
        import jax

        x, layout = x.transpose(0, 2, 3, 1), ("NHWC", "HWIO", "NHWC")
        for layer in 0, 3:
            weight, bias = w[f"{layer}.weight"], w[f"{layer}.bias"]
            x = jax.lax.conv_general_dilated(x, weight, (1, 1), "SAME", None, None, layout)
            x, half, window = jax.nn.relu(x + bias), x.shape[1] // 2, (1, 2, 2, 1)
            if variant == "reshape":
                x = x[:, : 2 * half, : 2 * half].reshape(len(x), half, 2, half, 2, -1).max((2, 4))
            else:
                x = jax.lax.reduce_window(x, -np.inf, jax.lax.max, window, window, "VALID")
        return jax_log_loss(jax_linear(w, "7", x.reshape(len(x), -1)), y)
