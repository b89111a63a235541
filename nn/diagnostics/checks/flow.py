"""Faults in how values and gradients pass through the layers."""

import itertools
import math
from typing import Any

import numpy as np

from autograd import Tensor, trees
from nn.diagnostics.checks.common import SQUASHES, Findings, listed, logits, regressions
from nn.diagnostics.checks.numbers import unscaled_inputs
from nn.diagnostics.graphs import operation, source, typical, wide
from nn.diagnostics.layers import Layer
from nn.diagnostics.probing import Probe
from nn.diagnostics.report import Finding
from nn.layers.convolution import Convolution, ConvTranspose2d
from nn.layers.linear import Linear
from nn.layers.normalization import Normalization

_VANISHED = 1e-3  # the first layer's gradient, as a share of the last one's
_EXPLODED = 100  # how many times a signal may grow on its way through the network
_CONFIDENT = 3  # a spread of logits at which one class takes nearly all the probability
_ENOUGH_ROWS = 16  # on fewer, a living unit is often silent by chance
_INITIALIZE = (
    "Start the weights with nn.init.kaiming_normal for ReLU, or nn.init.xavier_normal for tanh and "
    "sigmoid, as nn.MLP does"
)


def _is_last(layer: Layer, seen: Probe) -> bool:
    return any(source(layer.output) is source(output) for output in seen.outputs)


def _hidden(seen: Probe) -> list[Layer]:
    return [layer for layer in seen.layers if not _is_last(layer, seen)]


def identical_units(seen: Probe) -> Findings:
    found = []
    for layer, following in itertools.pairwise(seen.layers):
        if not isinstance(layer.module, Linear | Convolution):
            continue
        if getattr(layer.module, "groups", 1) > 1:
            continue  # equal filters on different channels are different units
        weights = layer.module.weight.numpy()
        if isinstance(layer.module, ConvTranspose2d):
            weights = weights.swapaxes(0, 1)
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
            f"Units have the same weights as others, and so add nothing: {listed(found)}.",
            f"Equal units that get equal gradients never part. {_INITIALIZE}.",
        )


def dead_units(seen: Probe) -> Findings:
    relus = [x for x in _hidden(seen) if x.is_activation and operation(x.output) == "relu"]
    has_negatives = any(x.min() < 0 for x in trees.leaves(seen.x))
    found = []
    for depth, layer in enumerate(relus):
        silent = layer.silent_units()
        # Where inputs are all positive, as after another ReLU, up to half the units are silent by
        # chance; the narrower the layer, the wider the luck.
        is_fair = depth == 0 and silent.size >= (8 if has_negatives else 32)
        by_chance = 0.5 if is_fair else 0.5 + 1 / math.sqrt(silent.size)
        limit = max(0.9, by_chance) if seen.fits or len(seen.y) < _ENOUGH_ROWS else by_chance
        if silent.mean() >= min(limit, 1) and (silent.size > 1 or len(relus) == 1):
            found.append(f"{silent.sum()} of {silent.size} in {layer}")
    if found:
        yield Finding(
            "dead_units",
            f"Units are zero on all {len(seen.y)} rows, so they get no gradient: {listed(found)}.",
            "Use LeakyReLU, which keeps a slope below zero. Start again with a lower learning "
            "rate and zero biases.",
        )


def saturated_units(seen: Probe) -> Findings:
    shares = [(layer, layer.stats().saturated or 0) for layer in _hidden(seen)]
    if found := [f"{share:.0%} in {layer}" for layer, share in shares if share > 0.5]:
        yield Finding(
            "saturated_units",
            f"Outputs lie on the flat ends of their activation: {listed(found)}.",
            f"Standardize the inputs. {_INITIALIZE}, or add batch normalization.",
        )


def _chain(seen: Probe) -> list[Layer]:
    """The layers whose gradients can be compared, up to the last one with weights."""
    layers = [
        layer
        for layer, following in itertools.zip_longest(seen.layers, seen.layers[1:])
        # Normalizing undoes any scale, so the gradient just before it says nothing.
        if following is None or not isinstance(following.module, Normalization)
    ]
    while layers and layers[-1].weight_gradient is None and _is_last(layers[-1], seen):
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
    sizes = [typical(x.values) for x in layers]
    peak = int(np.nanargmax([*sizes, 0])) % len(layers)
    forward = sizes[peak] / max(sizes[0], 1)
    # A regression has to grow its signal to the size of its targets.
    limit = _EXPLODED * max([1, *(typical(wide(targets)) for _, targets in regressions(seen))])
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


def overconfident_start(seen: Probe) -> Findings:
    sure = {x: spread for x, z in logits(seen).items() if (spread := _spread(z)) > _CONFIDENT}
    if not sure:
        return
    # Where the last layer is fed huge numbers, another finding names the cause.
    is_fed_well = any(typical(layer.values) < 10 for layer in _hidden(seen)[-1:])
    if not is_fed_well and any([*unscaled_inputs(seen), *exploding_gradients(seen)]):
        return
    guess = trees.map_leaves(lambda x: _undecided(x) if x in sure else x, seen.output)
    if seen.loss > 1.5 * (guessing := seen.loss_of(guess, seen.y)) > 0:
        yield Finding(
            "overconfident_start",
            f"The logits have spread {max(sure.values()):.3g}, so the model is sure and wrong. Its "
            f"loss is {seen.loss:.3g}, where equal odds for every class would cost {guessing:.3g}.",
            "Start the last layer small, as with nn.init.normal(layer.weight, std=0.01), and its "
            "bias at zero.",
        )


def _spread(logits: Tensor) -> float:
    """A softmax ignores what all the classes have in common."""
    z = wide(logits)
    return float(typical(z - z.mean(-1, keepdims=True) if z.shape[1:] > (1,) else z))


def _undecided(output: Tensor) -> Any:
    """What this output would be if its logits were all zero."""
    squash = source(output)
    if operation(squash) not in SQUASHES:
        return Tensor(np.zeros(output.shape))
    even = getattr(Tensor(np.zeros(squash.shape)), str(operation(squash)))(**squash.settings)
    return Tensor(np.full(output.shape, even.data.max()))
