"""Make the pictures in docs/images. Run: python docs/make_pictures.py"""

from pathlib import Path

import numpy as np

import autograd
import nn
from autograd import Tensor
from autograd.viz import Picture


def named(tensor: Tensor, name: str) -> Tensor:
    tensor.name = name
    return tensor


def network_221() -> Picture:
    x1, x2 = Tensor(0.5, name="x₁"), Tensor(-1.0, name="x₂")
    w1, w2, w3, w4, w5, w6 = (
        Tensor(value, requires_grad=True, name=f"w{index}")
        for index, value in zip("₁₂₃₄₅₆", (0.15, 0.25, 0.2, 0.3, 0.4, 0.45), strict=True)
    )
    h1 = named(named(w1 * x1 + w3 * x2, "z₁").sigmoid(), "h₁")
    h2 = named(named(w2 * x1 + w4 * x2, "z₂").sigmoid(), "h₂")
    y = named(named(w5 * h1 + w6 * h2, "z₃").sigmoid(), "ŷ")
    return autograd.draw(named(-y.log(), "L"), highlight=w1)


def residual_layers() -> Picture:
    block = nn.Sequential(nn.Linear(8, 8), nn.Tanh())
    model = nn.Sequential(nn.Linear(2, 8), nn.Residual(block), nn.Linear(8, 1))
    x = np.random.default_rng(0).normal(size=(32, 2))
    return autograd.draw(named(nn.mse_loss(model(x), x[:, 0] * x[:, 1]), "loss"), "layers")


def mlp_neurons() -> Picture:
    return autograd.draw(nn.MLP([2, 16, 16, 1], "tanh"))


if __name__ == "__main__":
    for make in (network_221, residual_layers, mlp_neurons):
        autograd.manual_seed(0)
        print(
            make().save(Path(__file__).parent / "images" / f"{make.__name__.replace('_', '-')}.svg")
        )
