"""One check for each kind of fault. Each yields a finding, or nothing."""

import itertools
import math
from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np

from autograd import Tensor
from nn.data import Array, checked_array
from nn.diagnostics.probing import Layer, Probe, operation, wide
from nn.diagnostics.report import Finding
from nn.layers.images import Conv2d
from nn.layers.linear import Embedding, Linear
from nn.layers.normalization import BatchNorm1d, LayerNorm, Standardize

Findings: TypeAlias = Iterator[Finding]

_VANISHED = 1e-3  # the first layer's gradient, as a share of the last one's
_EXPLODED = 100  # how many times a signal may grow on its way through the network
_LARGE_FEATURE, _SMALL_FEATURE = 10, 1e-2
_ENOUGH_ROWS = 16  # on fewer, a living unit is often silent by chance
_INITIALIZE = (
    "Start the weights with nn.init.kaiming_normal for ReLU, or nn.init.xavier_normal for tanh and "
    "sigmoid, as nn.MLP does"
)


def examine(seen: Probe) -> list[Finding]:
    findings = [*non_finite(seen), *unused_parameters(seen), *double_softmax(seen)]
    findings += [*unscaled_inputs(seen), *identical_units(seen), *dead_units(seen)]
    # Training makes weights large and decisions sharp. In a network that fits, that is no fault.
    if not _fits(seen):
        findings += [*saturated_units(seen), *vanishing_gradients(seen), *exploding_gradients(seen)]
    return findings


def _fits(seen: Probe) -> bool:
    return len(seen.x) >= 4 and 0 <= seen.loss < seen.shuffled_loss / 2


def _size(values: Array, axis: int | None = None) -> Any:
    """The root mean square."""
    return np.sqrt(np.mean(np.square(values, dtype=np.float64), axis))


def _listed(items: list[str], most: int = 4) -> str:
    return "; ".join(items[:most]) + (f"; and {len(items) - most} more" if items[most:] else "")


def _hidden(seen: Probe) -> list[Layer]:
    return [layer for layer in seen.layers if layer.output is not seen.output]


def non_finite_data(data: Any, name: str) -> Findings:
    try:
        checked_array(data, name)
    except ValueError as error:
        evidence, _, advice = str(error).partition("; ")
        if not evidence.startswith((f"{name} holds NaN", f"{name} holds an infinity")):
            raise
        yield Finding("non_finite", f"{evidence}.", f"{advice.capitalize()}.")


def non_finite(seen: Probe) -> Findings:
    tensors = [*seen.model.named_parameters(), *seen.model.named_buffers()]
    # A buffer may hold −inf on purpose, as a mask.
    stored = [
        name
        for name, x in tensors
        if np.isnan(x.data).any() or (x.requires_grad and np.isinf(x.data).any())
    ]
    gradients = [x for x in seen.layers if not math.isfinite(x.weight_gradient or 0)]
    if stored:
        evidence = f"There is NaN or infinity in {_listed(stored)}."
        fix = "Training diverged. Start again or load a checkpoint, and lower the learning rate."
    elif not math.isfinite(seen.loss):
        outputs = [x for x in seen.layers if not np.isfinite(x.output.data).all()]
        where = f"the output of {outputs[0]}" if outputs else "what follows the last layer"
        evidence = f"The loss is {seen.loss}. The first NaN or infinity is in {where}."
        fix = "Run one step inside `with autograd.detect_anomaly():` to find the operation."
    elif gradients:
        evidence = f"The loss is finite, but the gradient of {gradients[-1]} is not."
        fix = "Look for sqrt, log or division at 0; `autograd.detect_anomaly()` names the line."
    else:
        return
    yield Finding("non_finite", evidence, fix)


def unused_parameters(seen: Probe) -> Findings:
    used = set(seen.nodes)
    if unused := [n for n, w in seen.model.named_parameters() if w.requires_grad and w not in used]:
        yield Finding(
            "unused_parameters",
            f"The loss does not depend on {_listed(unused)}.",
            "Use them in forward, or remove them. Look for .detach(), .data or no_grad() on the "
            "way to the loss.",
        )


def double_softmax(seen: Probe) -> Findings:
    for node in seen.nodes:
        in_loss = node.serial > seen.output.serial
        takes_logits = ("softmax", "log_softmax", *(("logsumexp", "softplus") if in_loss else ()))
        if operation(node) not in takes_logits:
            continue
        if name := _squashed_by(seen.output if in_loss else node.inputs[0], in_loss):
            yield Finding(
                "double_softmax",
                f"The probabilities from a {name} are then treated as logits, and squashed again. "
                "The loss cannot come near zero, and its gradient is weak.",
                f"Remove the model's final {name}. Apply it only when you want probabilities.",
            )
            return


def _squashed_by(node: Tensor, or_sigmoid: bool) -> str | None:
    while operation(node) in ("reshape", "transpose", "select", "astype"):
        node = node.inputs[0]
    if operation(node) == "sigmoid":
        return "sigmoid" if or_sigmoid else None
    by_hand = operation(node) == "divide" and np.allclose(np.atleast_1d(node.data).sum(-1), 1)
    from_log = operation(node) == "exp" and operation(node.inputs[0]) == "log_softmax"
    return "softmax" if operation(node) == "softmax" or by_hand or from_log else None


def _features(seen: Probe) -> Array | None:
    """The columns that reach the first weights, after any scaling that the model does itself."""
    first = seen.layers[0].module if seen.layers else None
    if isinstance(first, BatchNorm1d | LayerNorm | Embedding):
        return None
    for node in seen.nodes:
        if operation(node) in ("matmul", "affine") and node.serial <= seen.output.serial:
            left, right, *_ = node.inputs
            if not left.requires_grad:
                return wide(left).reshape(-1, left.shape[-1])
            if not right.requires_grad:  # as in a convolution, where pixels share one scale
                return wide(right).reshape(-1, 1)
    if any(isinstance(module, Standardize | Embedding) for module in seen.model.modules()):
        return None
    return seen.x.reshape(len(seen.x), -1)


def unscaled_inputs(seen: Probe) -> Findings:
    if (features := _features(seen)) is None:
        return
    sizes, spreads = _size(features, 0), features.std(0)
    # A column that is nearly always zero, like an image's corner, is small but not badly scaled.
    tiny = (spreads > 0) & (sizes < _SMALL_FEATURE / 10) & ((features != 0).mean(0) > 0.5)
    # In a sample, a rare feature can be far from the spread of 1 that it has in the whole set.
    large = _LARGE_FEATURE * (1 if np.median(abs(features[:, sizes.argmax()])) > 1 else 5)
    if sizes.max() > large or 0 < sizes.max() < _SMALL_FEATURE:
        column = sizes.argmax()
    elif tiny.any():
        column = tiny.argmax()
    else:
        return
    which = f"Input column {column}" if features.shape[1] > 1 else "The input"
    yield Finding(
        "unscaled_inputs",
        f"{which} has mean {features[:, column].mean():.3g} and spread {spreads[column]:.3g}. "
        "Initial weights and learning rates assume about 0 and 1.",
        "Scale with the training set's figures: nn.Sequential(nn.Standardize(x_train), model).",
    )


def identical_units(seen: Probe) -> Findings:
    found = []
    for layer, following in itertools.pairwise(seen.layers):
        if not isinstance(layer.module, Linear | Conv2d):
            continue
        weights = layer.module.weight.numpy()
        if not weights.any() and following.weight_gradient is not None:
            continue  # a residual branch that starts closed; each unit has a gradient of its own
        _, counts = np.unique(weights.reshape(len(weights), -1), axis=0, return_counts=True)
        twins = counts[counts > 1].sum()
        # In a wide layer with one input, two weights can be equal by chance.
        if twins > (len(weights) / 20 if weights.size == len(weights) else 0):
            found.append(f"{twins} of {len(weights)} in {layer}")
    if found:
        yield Finding(
            "identical_units",
            f"Units have the same weights as others, and so add nothing: {_listed(found)}.",
            f"Equal units that get equal gradients never part. {_INITIALIZE}.",
        )


def dead_units(seen: Probe) -> Findings:
    relus = [layer for layer in _hidden(seen) if operation(layer.output) == "relu"]
    found = []
    for depth, layer in enumerate(relus):
        silent = layer.silent_units()
        # Where inputs are all positive, as after another ReLU, up to half the units are silent by
        # chance; the narrower the layer, the wider the luck.
        is_fair = depth == 0 and silent.size >= (8 if seen.x.min() < 0 else 32)
        by_chance = 0.5 if is_fair else 0.5 + 1 / math.sqrt(silent.size)
        limit = max(0.9, by_chance) if _fits(seen) or len(seen.x) < _ENOUGH_ROWS else by_chance
        if silent.mean() >= min(limit, 1) and (silent.size > 1 or len(relus) == 1):
            found.append(f"{silent.sum()} of {silent.size} in {layer}")
    if found:
        yield Finding(
            "dead_units",
            f"Units are zero on all {len(seen.x)} rows, so they get no gradient: {_listed(found)}.",
            "Use LeakyReLU, which keeps a slope below zero. Start again with a lower learning "
            "rate and zero biases.",
        )


def saturated_units(seen: Probe) -> Findings:
    shares = [(layer, layer.stats().saturated or 0) for layer in _hidden(seen)]
    if found := [f"{share:.0%} in {layer}" for layer, share in shares if share > 0.5]:
        yield Finding(
            "saturated_units",
            f"Outputs lie on the flat ends of their activation: {_listed(found)}.",
            f"Standardize the inputs. {_INITIALIZE}, or add batch normalization.",
        )


def _chain(seen: Probe) -> list[Layer]:
    """The layers whose gradients can be compared, up to the last one with weights."""
    layers = [
        layer
        for layer, following in itertools.zip_longest(seen.layers, seen.layers[1:])
        # Normalizing undoes any scale, so the gradient just before it says nothing.
        if following is None or not isinstance(following.module, BatchNorm1d | LayerNorm)
    ]
    while layers and layers[-1].weight_gradient is None and layers[-1].output is seen.output:
        layers.pop()
    return [layer for layer in layers if layer.gradient is not None]


def vanishing_gradients(seen: Probe) -> Findings:
    layers = _chain(seen)
    if len(layers) < 2:
        return
    # A branch that starts closed has no gradient yet, while one still flows past it.
    first, last = next((x for x in layers[:-1] if x.gradient), layers[0]), layers[-1]
    if (first.gradient or 0) < _VANISHED * (last.gradient or 0):
        yield Finding(
            "vanishing_gradients",
            f"The gradient shrinks from {last.gradient:.1e} at {last} to {first.gradient:.1e} at "
            f"{first}, so the early layers hardly learn.",
            f"Prefer ReLU to sigmoid, whose slope is at most 0.25. {_INITIALIZE}. In a very deep "
            "network, add batch normalization or residual blocks.",
        )


def exploding_gradients(seen: Probe) -> Findings:
    layers = _chain(seen)
    if len(layers) < 2:
        return
    first, last = layers[0], layers[-1]
    backward = (first.gradient or 0) / (last.gradient or math.inf)
    sizes = [_size(x.output.data) for x in layers]
    peak = int(np.nanargmax([*sizes, 0])) % len(layers)
    forward = sizes[peak] / max(sizes[0], 1)
    # A regression has to grow its signal to the size of its targets.
    limit = _EXPLODED * (max(1, _size(seen.y)) if seen.y.shape == seen.output.shape else 1)
    if backward > limit:
        evidence = f"The gradient grows {backward:.3g}-fold from {last} back to {first}."
    elif forward > limit:
        evidence = (
            f"Outputs grow {forward:.3g}-fold from {first} to {layers[peak]}, and each weight's "
            "gradient is in proportion to its input."
        )
    else:
        return
    yield Finding(
        "exploding_gradients",
        evidence,
        f"The weights are too large. {_INITIALIZE}. If they grew in training, lower the learning "
        "rate or use optim.clip_grad_norm.",
    )
