"""Weighted sums: a whole layer at once, one neuron at a time, and by looking up rows."""

from typing import Any

import numpy as np

import autograd
from autograd import ShapeError, Tensor, affine, as_tensor
from nn import init
from nn.layers.activations import Activation, make_activation
from nn.layers.common import filled, small_random, whole_number, wrong_shape
from nn.module import Module


class Linear(Module):
    """x @ weight.T + bias, on the last axis of x. `weight` has shape (out, in)."""

    setting_names = ("in_features", "out_features")

    def __init__(self, in_features: int, out_features: int, bias: bool = True) -> None:
        shape = whole_number("out_features", out_features), whole_number("in_features", in_features)
        self.weight = small_random(shape, in_features)
        self.bias = small_random(out_features, in_features) if bias else None

    @property
    def in_features(self) -> int:
        return self.weight.shape[1]

    @property
    def out_features(self) -> int:
        return self.weight.shape[0]

    def forward(self, x: Any) -> Tensor:
        inputs = as_tensor(x).astype(self.weight.dtype)
        try:
            return affine(inputs, self.weight, self.bias)
        except ShapeError:
            if inputs.shape[-1:] == (self.in_features,):
                raise  # the input fits, so the bias is at fault
            raise wrong_shape(self, f"(..., {self.in_features})", inputs) from None


class Neuron(Module):
    """activation(w·x + b) in scalar tensors, so that every product and sum shows in a drawing.

    It takes `n_inputs` numbers, a list of other neurons' outputs, or a batch of rows.
    """

    setting_names = ("n_inputs",)

    def __init__(
        self, n_inputs: int, activation: Activation = "sigmoid", *, bias: bool = True
    ) -> None:
        self.n_inputs = whole_number("n_inputs", n_inputs)
        self.weights = [small_random((), n_inputs) for _ in range(n_inputs)]
        self.bias = filled((), 0) if bias else None
        self.activation = make_activation(activation)

    def forward(self, x: Any) -> Any:
        if isinstance(x, list | tuple) and any(isinstance(item, Tensor) for item in x):
            inputs = [as_tensor(item) for item in x]
        else:
            x = as_tensor(x)
            inputs = [x[..., index] for index in range(x.shape[-1])] if x.ndim else [x]
        if len(inputs) != self.n_inputs:
            raise ShapeError(f"this Neuron takes {self.n_inputs} inputs, not {len(inputs)}")
        first, *rest = (w * x.astype(w.dtype) for w, x in zip(self.weights, inputs, strict=True))
        total = sum(rest, first)
        return self.activation(total if self.bias is None else total + self.bias)


class Embedding(Module):
    """A learned vector for each of `num_embeddings` indices, such as words or categories.

    The vector at `padding_idx` starts at zero, and gets no gradient.
    """

    setting_names = ("num_embeddings", "embedding_dim")

    def __init__(
        self, num_embeddings: int, embedding_dim: int, padding_idx: int | None = None
    ) -> None:
        self.num_embeddings = rows = whole_number("num_embeddings", num_embeddings)
        self.embedding_dim = whole_number("embedding_dim", embedding_dim)
        if padding_idx is not None and not -rows <= padding_idx < rows:
            raise ValueError(f"padding_idx {padding_idx} is not one of the {rows} rows")
        self.padding_idx = None if padding_idx is None else padding_idx % rows
        self.weight = filled((rows, self.embedding_dim), 0)
        init.normal(self.weight)
        if self.padding_idx is not None:
            is_padding = np.arange(rows)[:, None] == self.padding_idx
            self.weight.assign(autograd.where(is_padding, 0, self.weight))

    def forward(self, indices: Any) -> Tensor:
        index, rows = as_tensor(indices), self.weight.shape[0]
        if index.dtype.kind == "b":  # 0 and 1, not a mask
            index = index.astype(np.int64)
        message = f"this Embedding takes indices from 0 to {rows - 1}"
        autograd.require_between(index, 0, rows - 1, message, IndexError)
        vectors = self.weight[index]
        if self.padding_idx is None:
            return vectors
        is_padding = (index == self.padding_idx).expand_dims(-1)
        return autograd.where(is_padding, vectors.detach(), vectors)
