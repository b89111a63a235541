"""Terms that keep weights small. Multiply one by a strength λ, and add it to the loss."""

from autograd import Tensor
from nn.layers.normalization import Normalization
from nn.module import Module


def l1_penalty(model: Module, *, biases: bool = False) -> Tensor:
    """Σ|w|, which drives some weights to zero.

    Biases, and the scales of normalization layers, are left out unless `biases` is set.
    """
    first, *rest = (abs(w).sum() for w in _penalized(model, biases))
    return sum(rest, first)


def l2_penalty(model: Module, *, biases: bool = False) -> Tensor:
    """Σw², which shrinks large weights most. It covers the same parameters as `l1_penalty`."""
    # Unlike (w * w).sum(), this keeps no copy of the squares in the graph.
    first, *rest = (w.mean_square() * int(w.size) for w in _penalized(model, biases))
    return sum(rest, first)


def _penalized(model: Module, biases: bool) -> list[Tensor]:
    if not isinstance(model, Module):
        raise TypeError(f"a penalty takes the model itself, not {type(model).__name__}")
    norms = [module for module in model.modules() if isinstance(module, Normalization)]
    scales = {w for norm in norms for w in norm.parameters()}
    found = [
        w for path, w in model.named_parameters() if biases or not (w in scales or is_bias(path))
    ]
    if not found:
        raise ValueError(f"this {type(model).__name__} has no weights to penalize")
    return [w for w in found if w.size]


def is_bias(path: str) -> bool:
    """Whether a parameter is named like `bias`, `hidden_bias`, `biases.0`, `b` or `b1`."""
    name = path.rstrip(".0123456789").rpartition(".")[2].lower()
    return not {"bias", "biases", "b"}.isdisjoint(name.split("_"))
