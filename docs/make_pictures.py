"""Make the pictures in docs/images. Run: python docs/make_pictures.py

The picture of the player needs Playwright, and a chromium program on the path.
"""

import shutil
from pathlib import Path

import numpy as np

import autograd
import nn
from autograd import Tensor
from autograd.viz import Picture

IMAGES = Path(__file__).parent / "images"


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


def attention_loss() -> Tensor:
    q = Tensor([[1.0, 0.5], [-0.5, 1.5], [1.5, -1.0]], requires_grad=True, name="Q")
    k = Tensor([[1.0, 0.0], [0.5, 1.0], [-0.5, -1.0]], requires_grad=True, name="K")
    v = Tensor([[4.0, -2.0], [1.0, 3.0], [-3.0, 2.0]], requires_grad=True, name="V")
    weights = named(named(q @ k.T, "S").softmax(-1), "A")
    return named(named(weights @ v, "O").mean_square(), "L")


def attention() -> Picture:
    return autograd.draw(attention_loss(), direction="right", digits=3)


def photograph_player(path: Path) -> Path:
    """The step from O back to A, with the pointer on one of its numbers."""
    from playwright.sync_api import sync_playwright

    steps = autograd.steps(attention_loss())
    position = [step.rule for step in steps].index("∂L/∂A = ∂L/∂O @ Vᵀ")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport={"width": 760, "height": 510}, device_scale_factor=2, offline=True
        )
        page.set_content(steps.html)
        page.locator("#slider").fill(str(position))
        page.locator("#slider").blur()
        page.locator(".node.sender .array.gradient").hover(position={"x": 70, "y": 46})
        page.screenshot(path=path)
    return path


if __name__ == "__main__":
    for make in (network_221, residual_layers, mlp_neurons, attention):
        autograd.manual_seed(0)
        print(make().save(IMAGES / f"{make.__name__.replace('_', '-')}.svg"))
    print(photograph_player(IMAGES / "player.png"))
