"""A language model with two causal transformer layers, which normalize first and use GELU."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import SimpleNamespace
from typing import Any

import numpy as np

import autograd
import nn
from benchmarks.models.model import Loss, Model, Weights, holding, jax_log_loss, log_loss
from benchmarks.tasks import Array


@dataclass(frozen=True)
class Transformer(Model):
    length: int
    width: int
    heads: int
    words: int

    @property
    def name(self) -> str:
        sizes = f"width {self.width}, {self.heads} heads, {self.length} tokens"
        return f"transformer, {sizes}, batch {self.batch}"

    def example(self, random: np.random.Generator) -> tuple[Array, Array]:
        text = random.integers(self.words, size=(self.batch, self.length + 1))
        return text[:, :-1].copy(), text[:, 1:].copy()

    def layers(self, library: Any) -> Any:
        sizes = self.width, self.heads, 4 * self.width
        block = partial(library.TransformerEncoderLayer, batch_first=True, norm_first=True)
        return holding(
            library,
            words=library.Embedding(self.words, self.width),
            places=library.Embedding(self.length, self.width),
            blocks=library.Sequential(*(block(*sizes, 0.0, "gelu") for _ in range(2))),
            norm=library.LayerNorm(self.width),
            head=library.Linear(self.width, self.words),
        )

    def _logits(self, module: Any, tokens: Any, mask: Any) -> Any:
        x = module.words(tokens) + module.places.weight
        for block in module.blocks:
            x = block(x, mask, is_causal=True)
        return module.head(module.norm(x)).reshape(-1, self.words)

    def with_layers(self, module: Any, x: Any, y: Any) -> Any:
        return nn.cross_entropy(self._logits(module, x, None), y.ravel())

    def in_torch(self, module: Any, compiled: bool) -> Loss:
        import torch

        mask = torch.nn.Transformer.generate_square_subsequent_mask(self.length)

        def loss(x: Any, y: Any) -> Any:
            return torch.nn.functional.cross_entropy(self._logits(module, x, mask), y.ravel())

        return torch.compile(loss, dynamic=False) if compiled else loss

    def _from_arrays(
        self, w: Weights, tokens: Any, times: Callable[[Any, Any], Any], library: Any
    ) -> Any:
        """The logits. `library` has `softmax` and `gelu`, and `times` applies a weight matrix."""

        def linear(name: str, x: Any) -> Any:
            return times(x, w[f"{name}weight"]) + w[f"{name}bias"]

        def norm(name: str, x: Any) -> Any:
            x = x - x.mean(-1, keepdims=True)
            x = x * ((x * x).mean(-1, keepdims=True) + 1e-5) ** -0.5
            return x * w[f"{name}weight"] + w[f"{name}bias"]

        future = np.where(np.tri(self.length), 0, -np.inf).astype(np.float32)
        size = self.width // self.heads
        x = (w["words.weight"][tokens] + w["places.weight"]).reshape(-1, self.width)
        for at in "blocks.0.", "blocks.1.":
            packed = linear(f"{at}self_attn.in_proj_", norm(f"{at}norm1.", x))
            packed = packed.reshape(self.batch, self.length, 3, self.heads, size)
            q, k, v = packed.transpose(2, 0, 3, 1, 4)
            seen = library.softmax(q @ k.mT * size**-0.5 + future) @ v
            x = x + linear(f"{at}self_attn.out_proj.", seen.swapaxes(1, 2).reshape(x.shape))
            hidden = library.gelu(linear(f"{at}linear1.", norm(f"{at}norm2.", x)))
            x = x + linear(f"{at}linear2.", hidden)
        return linear("head.", norm("norm.", x))

    def by_hand(self, w: Weights, x: Any, y: Any) -> Any:
        return log_loss(self._from_arrays(w, x, lambda x, weight: x @ weight.T, autograd), y)

    def jax_layout(self, key: str, weight: Array) -> Array:
        return weight if key.startswith(("words", "places")) else weight.T

    def in_jax(self, variant: str, w: Weights, x: Any, y: Any) -> Any:
        import jax

        exact_gelu = partial(jax.nn.gelu, approximate=False)
        library = SimpleNamespace(softmax=jax.nn.softmax, gelu=exact_gelu)
        return jax_log_loss(self._from_arrays(w, x, jax.numpy.matmul, library), y.ravel())
