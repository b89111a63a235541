"""Convolution over any number of axes, and its transpose."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeAlias

from autograd.composites.shapes import as_shape
from autograd.errors import ShapeError
from autograd.primitives import Settings, Shape, convolution

if TYPE_CHECKING:
    from autograd.tensor import Tensor

Steps: TypeAlias = int | Sequence[int]


def _settings(x: Shape, weight: Shape, stride: Steps, dilation: Steps, groups: int) -> Settings:
    rank = len(x) - 2
    if rank < 1 or len(weight) != len(x):
        raise ShapeError(
            "a convolution takes an input (batch, channels, *lengths) and a weight of the same "
            f"rank, not shapes {x} and {weight}"
        )
    if groups < 1 or weight[0] % groups:
        raise ShapeError(f"{groups} groups do not divide the first axis of a weight {weight}")
    settings: Settings = {}
    for name, given in (("stride", as_shape(stride)), ("dilation", as_shape(dilation))):
        if len(given) not in (1, rank) or min(given) < 1:
            raise ValueError(f"{name} is one positive number, or {rank} of them, not {given}")
        settings[name] = given * (rank // len(given))
    return settings | {"groups": groups}


def convolve(x: Tensor, weight: Tensor, stride: Steps, dilation: Steps, groups: int) -> Tensor:
    how = _settings(x.shape, weight.shape, stride, dilation, groups)
    reach = convolution.extent(weight.shape[2:], how["dilation"])
    if x.shape[1] != weight.shape[1] * groups or any(map(int.__lt__, x.shape[2:], reach)):
        raise ShapeError(
            f"a weight {weight.shape} needs an input with {weight.shape[1] * groups} channels and "
            f"lengths of at least {reach}, not shape {x.shape}"
        )
    return convolution.convolve(x, weight, **how)


def convolve_transposed(
    x: Tensor, weight: Tensor, stride: Steps, dilation: Steps, groups: int
) -> Tensor:
    how = _settings(x.shape, weight.shape, stride, dilation, groups)
    if x.shape[1] != weight.shape[0] or not all(x.shape[2:]):
        raise ShapeError(
            f"a weight {weight.shape} needs an input with {weight.shape[0]} channels and lengths "
            f"of at least 1, not shape {x.shape}"
        )
    reach = convolution.extent(weight.shape[2:], how["dilation"])
    sides = zip(x.shape[2:], how["stride"], reach, strict=True)
    lengths = [(length - 1) * step + size for length, step, size in sides]
    shape = (x.shape[0], weight.shape[1] * groups, *lengths)
    return convolution.convolve_to_input(x, weight, shape=shape, **how)
