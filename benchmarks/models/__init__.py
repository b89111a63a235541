"""Whole models, each written four times: from our layers, by hand, in PyTorch and in JAX."""

from benchmarks.models.cnn import CNN
from benchmarks.models.lstm import LSTM
from benchmarks.models.model import Model
from benchmarks.models.pinn import PINN
from benchmarks.models.runge_kutta import NeuralODE, PredatorPrey
from benchmarks.models.transformer import Transformer

__all__ = ["CNN", "KINDS", "LSTM", "MODELS", "Model", "PredatorPrey", "Transformer"]

# The first shape of each kind also has its first call timed. The last has odd sizes.
KINDS: list[list[Model]] = [
    [
        CNN(batch=32, side=28, channels=(1, 8, 16), kernel=3),
        CNN(batch=64, side=32, channels=(3, 16, 32), kernel=3),
        CNN(batch=19, side=21, channels=(3, 10, 21), kernel=5),
    ],
    [
        Transformer(batch=16, length=32, width=64, heads=4, words=65),
        Transformer(batch=8, length=16, width=32, heads=2, words=27),
        Transformer(batch=11, length=23, width=42, heads=3, words=51),
    ],
    [
        LSTM(batch=32, length=32, inputs=16, hidden=64),
        LSTM(batch=8, length=100, inputs=4, hidden=32),
        LSTM(batch=13, length=37, inputs=11, hidden=50),
    ],
    [
        PINN(batch=256, hidden=(32, 32, 32)),
        PINN(batch=1000, hidden=(20, 20, 20, 20)),
        PINN(batch=101, hidden=(37, 37)),
    ],
    [
        PredatorPrey(batch=1, steps=300),
        NeuralODE(batch=8, steps=300, state=2, hidden=16),
        NeuralODE(batch=5, steps=111, state=3, hidden=21),
    ],
]
MODELS = {model.name: model for shapes in KINDS for model in shapes}
