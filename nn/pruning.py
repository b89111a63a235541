"""Making a trained network smaller by removing the hidden units that matter least."""

import copy
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd import Tensor, as_tensor
from nn.data import Array
from nn.layers.containers import Sequential
from nn.layers.linear import Linear
from nn.layers.normalization import BatchNorm1d
from nn.module import Module, Parameter, evaluating
from nn.training.prediction import predict
from nn.training.suiting import refuse_unless_module


def prune(model: Module, x: Any, *, keep: float | Sequence[float]) -> Any:
    """A smaller copy of the model, with the share `keep` of each hidden layer's units.

    A unit's worth is the length of its outgoing weights times the spread of its activation on
    `x`. A removed unit's mean output goes into the next layer's bias, so a unit that is constant
    costs nothing to remove. `keep` may list one share per hidden layer.

    A hidden layer is two `Linear` layers of a `Sequential` or an `MLP`, with only activations,
    dropout and batch normalization between them. Other widths stay as they are.
    """
    refuse_unless_module(model, "prune")
    smaller = copy.deepcopy(model)
    smaller.zero_grad()
    layers = hidden_layers(smaller)
    if not layers:
        raise ValueError(
            f"this {type(model).__name__} has no hidden layer to prune. prune needs a Sequential "
            "or an MLP with two unshared Linear layers, and between them only activations, "
            "Dropout or BatchNorm1d"
        )
    shares = np.array(keep, dtype=float)
    if shares.shape not in ((), (len(layers),)) or not ((shares > 0) & (shares <= 1)).all():
        raise ValueError(
            "keep is a share above 0 and at most 1, or a list of one for each of the "
            f"{len(layers)} hidden layers, not {keep!r}"
        )
    _measure(smaller, layers, x)
    # Last layer first, so that weights into units already removed count for nothing.
    for layer, share in zip(layers[::-1], np.broadcast_to(shares, len(layers))[::-1], strict=True):
        layer.shrink(max(1, int(share * layer.width + 0.5)))
    return smaller


@dataclass
class HiddenLayer:
    """The units between two linear layers, and the moments of their activations."""

    source: Linear
    norms: list[BatchNorm1d]
    target: Linear
    count: int = 0
    mean: Any = 0.0
    squared_deviations: Any = 0.0

    @property
    def width(self) -> int:
        return self.source.out_features

    def observe(self, activations: Any) -> Tensor:
        """Stand in for the target's `forward`, and merge this batch into the moments."""
        values = as_tensor(activations).numpy().reshape(-1, self.width).astype(np.float64)
        shift, share = values.mean(0) - self.mean, len(values) / (self.count + len(values))
        self.squared_deviations += len(values) * values.var(0) + self.count * share * shift**2
        self.mean += share * shift
        self.count += len(values)
        return Linear.forward(self.target, activations)

    def shrink(self, width: int) -> None:
        if width == self.width:
            return
        source, target, outgoing = self.source, self.target, self.target.weight.numpy()
        worth = np.linalg.norm(outgoing, axis=0) * np.sqrt(self.squared_deviations)
        ranked = np.argsort(-worth, kind="stable")
        kept, removed = np.sort(ranked[:width]), ranked[width:]
        if target.bias is None:
            target.bias = Parameter(np.zeros(len(outgoing), outgoing.dtype))
        target.bias.assign(target.bias.data + outgoing[:, removed] @ self.mean[removed])
        target.weight = _like(target.weight, outgoing[:, kept])
        for module in (source, *self.norms):
            for name, tensor in list(vars(module).items()):
                if isinstance(tensor, Tensor) and tensor.ndim:
                    setattr(module, name, _like(tensor, tensor.data[kept]))


def hidden_layers(model: Module) -> list[HiddenLayer]:
    """The layers that `prune` can shrink, in order."""
    sequences = [module for module in model.modules() if _is_plain_sequence(module)]
    nested = {id(layer) for sequence in sequences for layer in sequence.children()}
    chains = [list(_flattened(s)) for s in sequences if id(s) not in nested]
    # A tensor that serves in two places cannot change shape for one of them.
    uses = Counter(id(w) for chain in chains for layer in chain for w in _own_tensors(layer))
    found = []
    for chain in chains:
        source: Linear | None = None
        norms: list[BatchNorm1d] = []
        for layer in chain:
            if any(uses[id(w)] > 1 for w in _own_tensors(layer)):
                source = None
            elif type(layer) is Linear:
                if source is not None:
                    found.append(HiddenLayer(source, norms, layer))
                source, norms = layer, []
            elif type(layer) is BatchNorm1d:
                norms = [*norms, layer]
            elif source is not None and not _treats_units_alone(layer, source.out_features):
                source = None
    return found


def _is_plain_sequence(layer: Any) -> bool:
    return isinstance(layer, Sequential) and type(layer).forward is Sequential.forward


def _flattened(sequence: Any) -> Iterator[Any]:
    for layer in sequence:
        yield from _flattened(layer) if _is_plain_sequence(layer) else [layer]


def _own_tensors(layer: Any) -> list[Tensor]:
    return [*layer.parameters(), *layer.buffers()] if type(layer) in (Linear, BatchNorm1d) else []


def _treats_units_alone(layer: Any, width: int) -> bool:
    """Whether dropping a unit leaves the others' outputs alone: true of ReLU, not of softmax."""
    probe = np.sin(np.arange(2.0 * (width + 1))).reshape(2, -1)
    with evaluating(layer if isinstance(layer, Module) else Module()):
        try:
            whole, part = (as_tensor(layer(Tensor(z))).data for z in (probe, probe[:, 1:]))
        except (ValueError, IndexError):  # it has a width of its own
            return False
    shapes_kept = (whole.shape, part.shape) == (probe.shape, (2, width))
    return shapes_kept and np.allclose(whole[:, 1:], part, rtol=1e-9, equal_nan=True)


def _measure(model: Module, layers: list[HiddenLayer], x: Any) -> None:
    for layer in layers:
        vars(layer.target)["forward"] = layer.observe
    predict(model, x)
    for layer in layers:
        del vars(layer.target)["forward"]
        if not layer.count or not np.isfinite(layer.squared_deviations).all():
            raise ValueError(
                "prune cannot rank the units of a layer that the model never runs, or whose "
                "activations are not finite; nn.diagnose shows which"
            )


def _like(tensor: Tensor, values: Array) -> Any:
    return type(tensor)(values, tensor.requires_grad, name=tensor.name)
