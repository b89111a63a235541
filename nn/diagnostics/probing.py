"""Measuring a model without touching it: a twin runs in its place, under `nn.record`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

import autograd
from autograd import Tensor
from nn.data import (
    Array,
    call_with,
    checked_examples,
    checked_inputs,
    row_count,
    shaped_like,
    take_inputs,
    take_rows,
)
from nn.diagnostics.graphs import graph, tensors_in
from nn.diagnostics.layers import Layer, layers_of
from nn.layers.attention import MultiheadAttention
from nn.layers.cells import Recurrence
from nn.layers.dropout import Dropout
from nn.layers.transformer import TransformerEncoderLayer
from nn.module import Module, Parameter
from nn.module.twins import twin_of
from nn.recording import record

Loss = Callable[..., Tensor]

MAX_ROWS = 1024
_DROPPING = (Dropout, Recurrence, MultiheadAttention, TransformerEncoderLayer)


class _Task(Module):
    """A loss may use the model, as a penalty does, so the two are copied together."""

    def __init__(self, model: Module, loss: Any) -> None:
        self.model, self.loss = model, loss


class Twin(NamedTuple):
    model: Module
    loss: Loss
    frozen: set[Tensor]
    copies: dict[int, Any]  # by the id of the original


@contextmanager
def twin(model: Module, loss: Loss | None = None) -> Iterator[Twin]:
    """A copy in training mode but for dropout, with a graph and a random stream of its own."""
    if not isinstance(model, Module):
        raise TypeError(f"this needs an nn.Module, not {type(model).__name__}")
    task, copies = twin_of(_Task(model, loss))
    for module in task.model.modules():
        module.training = not isinstance(module, _DROPPING)
    frozen = {w for w in task.model.parameters() if not w.requires_grad}
    for w in frozen:
        w.requires_grad = True  # so that frozen layers show in the graph too
    # Overflow is something to report, not to warn about.
    with autograd.random.seeded(0), autograd.enable_grad(), np.errstate(all="ignore"):
        yield Twin(task.model, task.loss, frozen, copies)


@dataclass
class Probe:
    """All that one pass of a twin showed."""

    twin: Twin
    x: Any  # an array, or a dict of them
    y: Array
    output: Any  # a tensor, or a tuple of them
    loss: float
    nodes: list[Tensor]  # the graph of the loss, in the order it was made
    layers: list[Layer]
    made_afresh: list[Tensor]  # parameters that each call makes anew

    @cached_property
    def outputs(self) -> list[Tensor]:
        return tensors_in(self.output)

    @cached_property
    def loss_nodes(self) -> list[Tensor]:
        """The part of the graph that the loss function made."""
        last = max(output.serial for output in self.outputs)
        return [node for node in self.nodes if node.serial > last]

    def loss_of(self, output: Any, y: Array) -> float:
        with autograd.random.seeded(0), autograd.no_grad():
            return float(_total(self.twin.loss, output, y).item())

    @cached_property
    def fits(self) -> bool:
        """Whether the loss is well under what guessing costs, with targets on the wrong rows."""
        shuffled = self.y[np.random.default_rng(0).permutation(len(self.y))]
        return len(self.y) >= 4 and 0 <= self.loss < self.loss_of(self.output, shuffled) / 2


def probe(model: Module, x: Any, y: Any, loss: Loss, max_rows: int = MAX_ROWS) -> Probe:
    """Run forward and backward on a sample of the rows."""
    x, y = checked_examples(x, y)
    rows = _sample(len(y), max_rows)
    x, y = take_inputs(x, rows), take_rows(y, rows)
    with twin(model, loss) as copy:
        start = Tensor(0).serial
        with record(copy.model) as recording:
            output = _output(copy.model, x)
        y = shaped_like(y, tensors_in(output)[0])
        total = _total(copy.loss, output, y)
        gradients = autograd.gradients(total) if total.requires_grad else {}
        layers = layers_of(copy.model, output, recording, gradients)
        nodes, made = graph(total), _parameters_since(start, output)
        if made:  # a layer may be made on the first call, and then kept
            made = _parameters_since(Tensor(0).serial, _output(copy.model, x))
        return Probe(copy, x, y, output, total.item(), nodes, layers, made)


def forward_pass(model: Module, x: Any) -> tuple[Any, list[Layer]]:
    """A twin's output and its layers, which need no targets."""
    with record(model) as recording:
        output = _output(model, x)
    return output, layers_of(model, output, recording, {})


def sample_of(x: Any) -> Any:
    x = checked_inputs(x)
    return take_inputs(x, _sample(row_count(x), MAX_ROWS))


def _sample(rows: int, max_rows: int) -> Array:
    if max_rows < 2:
        raise ValueError(f"max_rows must be at least 2, not {max_rows}")
    return np.linspace(0, rows - 1, min(rows, max_rows)).astype(int)


def _output(model: Module, x: Any) -> Any:
    output = call_with(model, x)
    if not tensors_in(output):
        raise TypeError(
            f"the model must return a tensor or a tuple of them, not {type(output).__name__}"
        )
    return output


def _total(loss: Loss, output: Any, y: Array) -> Tensor:
    # A loss warns when it is given a softmax. It cannot tell a copy, and we report that ourselves.
    copies = autograd.trees.map_leaves(lambda x: x.copy() if isinstance(x, Tensor) else x, output)
    try:
        total = loss(copies, Tensor(y))
    except (TypeError, ValueError) as error:
        if not isinstance(output, Tensor):
            error.add_note(
                f"The loss is given the model's whole {type(output).__name__}. To score one part, "
                "write loss=lambda output, y: nn.cross_entropy(output[0], y)"
            )
        raise
    if not isinstance(total, Tensor) or total.size != 1:
        raise TypeError("loss(prediction, target) must return a tensor of one number")
    return total


def _parameters_since(serial: int, output: Any) -> list[Tensor]:
    nodes = graph(*tensors_in(output))
    return [node for node in nodes if isinstance(node, Parameter) and node.serial > serial]
