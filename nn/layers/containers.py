"""Layers made of other layers."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Any

from autograd import ShapeError, Tensor, as_tensor
from nn.layers.activations import Layer
from nn.module import Module


def _checked(layer: Layer) -> Layer:
    if isinstance(layer, type):
        raise TypeError(f"{layer.__name__} is a class; make a layer of it: {layer.__name__}()")
    if not callable(layer):
        raise TypeError(
            f"a layer is a module or a function, not {type(layer).__name__}. "
            "To pass a list of layers, write Sequential(*layers)"
        )
    return layer


class Sequential(Module):
    """Layers applied one after another. It can be indexed, sliced and looped over."""

    def __init__(self, *layers: Layer) -> None:
        self.layers = [_checked(layer) for layer in layers]

    def forward(self, x: Any) -> Any:
        for layer in self.layers:
            try:
                x = layer(x)
            except ShapeError as error:
                if not (isinstance(x, tuple) and x and isinstance(x[0], Tensor)):
                    raise
                raise ShapeError(
                    f"{error}. {type(layer).__name__} was given a tuple, such as a recurrent "
                    "layer's (output, state). To pass on one part, put `lambda pair: pair[0]` first"
                ) from error
        return x

    def append(self, layer: Layer) -> None:
        """Add a layer at the end."""
        self.layers.append(_checked(layer))

    def __len__(self) -> int:
        return len(self.layers)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.layers)

    def __getitem__(self, index: int | slice) -> Any:
        if not isinstance(index, slice):
            return self.layers[index]
        part = Sequential(*self.layers[index])
        part.training = self.training
        return part

    def __setitem__(self, index: int, layer: Layer) -> None:
        self.layers[index] = _checked(layer)

    def _attributes(self) -> Iterable[tuple[str, Any]]:
        """Name the layers as PyTorch does: `0`, and not `layers.0`."""
        yield from ((str(index), layer) for index, layer in enumerate(self.layers))
        yield from ((name, value) for name, value in vars(self).items() if name != "layers")


class Residual(Module):
    """shortcut(x) + block(x), as in ResNet. With no shortcut, x + block(x)."""

    def __init__(self, block: Layer, shortcut: Layer | None = None) -> None:
        self.block = _checked(block)
        self.shortcut = None if shortcut is None else _checked(shortcut)

    def forward(self, x: Any) -> Any:
        x = as_tensor(x)
        change = self.block(x)
        skipped = x.astype(change.dtype) if self.shortcut is None else self.shortcut(x)
        if skipped.shape != change.shape:
            raise ShapeError(
                f"Residual cannot add a block of shape {change.shape} to a shortcut of shape "
                f"{skipped.shape}. Pass a shortcut that matches, such as Linear(in, out)"
            )
        return skipped + change
