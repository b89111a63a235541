"""What there is to show about a graph: its nodes' names, values, gradients and derivatives."""

import functools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

from autograd.backprop import Watcher, backpropagate, topological_order
from autograd.errors import CompileError
from autograd.mode import Scope, current_mode
from autograd.primitives import Value, gathering, shapes
from autograd.primitives.slices import written_out
from autograd.tensor import Tensor
from autograd.viz import text

MOVES = (shapes.select, shapes.reshape, shapes.transpose, shapes.concatenate, gathering.gather)


class Survey:
    """The graph behind one output. Making a survey changes no tensor."""

    def __init__(self, output: Tensor, caller: str) -> None:
        if not isinstance(output, Tensor):
            raise TypeError(
                f"{caller} needs a Tensor, not a {type(output).__name__}: pass the result of a "
                "computation, such as the loss, without .item() or .data"
            )
        if current_mode().trace is not None:
            raise CompileError(f"{caller} reads values, so call it outside the compiled function")
        self.output = output
        self.order = topological_order(output, constants=True)
        # A leaf may have been given a new value since. Show the one that the graph saw.
        self.values: dict[Tensor, Value] = {output: output._value}
        for node in self.order:
            for position, parent in tensor_inputs(node):
                self.values.setdefault(parent, node.saved[position])

    def backpropagate(self, watch: Watcher | None = None) -> dict[Tensor, Value]:
        """The gradient of the output, or of its sum, at every node that has one."""
        if not self.output.requires_grad:
            return {}
        seed = np.ones(self.output.shape, self.output.dtype)[()]
        return backpropagate(topological_order(self.output), seed, watch=watch)

    @functools.cached_property
    def gradients(self) -> dict[Tensor, Value]:
        return self.backpropagate()

    @functools.cached_property
    def scopes(self) -> list[Scope | None]:
        return list(dict.fromkeys(node.scope for node in self.order))

    @functools.cached_property
    def models(self) -> list[Any]:
        """The outermost modules that took part."""
        found = {}
        for scope in self.scopes:
            owners = [each.owner for each in nesting(scope) if is_module(each.owner)]
            if owners:
                found[id(owners[0])] = owners[0]
        return list(found.values())

    @functools.cached_property
    def parameters(self) -> dict[Tensor, str]:
        """Each parameter of those modules, with the name that its module knows it by."""
        pairs = [pair for model in self.models for pair in model.named_parameters()]
        return {parameter: name for name, parameter in reversed(pairs)}

    @functools.cached_property
    def names(self) -> dict[Tensor, str]:
        """A name for every node. It depends on this graph alone, so it is stable."""
        uses = Counter(node.name for node in self.order)
        given = {}
        for node in self.order:
            name = node.name
            path = self.parameters.get(node, name)
            if (name and uses[name] > 1) or (not name and (node.ndim or _role(path) is None)):
                name = path
            if name:
                given[node] = text.printable(name)

        names, taken = {}, set(given.values())
        counts: Counter[str] = Counter()
        repeats: Counter[str] = Counter()
        first: dict[str, Tensor] = {}
        for node in self.order:
            if node in given:
                name = given[node]
                if self._is_same(node, first.setdefault(name, node)):
                    names[node] = name
                else:
                    repeats[name] += 1
                    names[node] = f"{name} #{repeats[name] + 1}"
                continue
            kind = "v" if node.inputs else "p" if node.requires_grad else "c"
            letter = _role(self.parameters.get(node)) or kind
            while node not in names or names[node] in taken:
                counts[letter] += 1
                names[node] = letter + text.lowered(counts[letter])
        return names

    def _is_same(self, a: Tensor, b: Tensor) -> bool:
        """Copies of one constant, such as each neuron's cast of an input, count as the same."""
        constants = not (a.requires_grad or b.requires_grad)
        return a is b or (constants and np.array_equal(self.values[a], self.values[b]))

    @property
    def differentiated(self) -> str:
        """What the gradients are gradients of."""
        name = self.names[self.output]
        return name if self.output.size == 1 else f"sum({name})"

    @functools.cached_property
    def formulas(self) -> dict[Tensor, str]:
        """How each inner node was made, such as "w × x"."""
        names = self.names
        return {
            node: text.formula(
                node.primitive.name,
                [names[x] if isinstance(x, Tensor) else text.number(x) for x in node.inputs],
                node.settings,
            )
            for node in self.order
            if node.primitive is not None
        }

    def locate(self, tensor: Tensor, role: str) -> tuple[Tensor, int | None]:
        """Find a tensor in the graph. For `weight[0, 1]`, find `weight` and the flat index."""
        if not isinstance(tensor, Tensor):
            raise TypeError(
                f"{role} must be a Tensor, such as w or weight[0, 1], not a {type(tensor).__name__}"
            )
        node, index = origin(tensor, self.values)
        if node not in self.values:
            what = repr(tensor.name) if tensor.name else "this tensor"
            raise ValueError(
                f"{role}: {self.names[self.output]} was not computed from {what}. Pass a tensor "
                "that took part, with requires_grad=True, and compute outside no_grad() and "
                "outside compiled functions"
            )
        return node, index

    def between(self, source: Tensor) -> list[Tensor]:
        """The nodes on some path from `source` to the output, in order."""
        found = {source: None}
        for node in self.order:
            if any(parent in found for _, parent in tensor_inputs(node)):
                found[node] = None
        return list(found)


def _role(path: str | None) -> str | None:
    """The letter for a single weight or bias, whose path would crowd out its formulas."""
    found = re.search(r"(?:^|\.)(?:(w)eights\.\d+|(b)ias)$", path or "")
    return found and (found[1] or found[2])


def tensor_inputs(node: Tensor) -> Iterator[tuple[int, Tensor]]:
    """A node's inputs and their positions, leaving out plain numbers."""
    return (pair for pair in enumerate(node.inputs) if isinstance(pair[1], Tensor))


def is_module(owner: object) -> bool:
    return hasattr(owner, "named_parameters") and hasattr(owner, "named_modules")


def nesting(scope: Scope | None) -> list[Scope]:
    """A scope and those around it, outermost first."""
    scopes = []
    while scope is not None:
        scopes.append(scope)
        scope = scope.parent
    return scopes[::-1]


@np.errstate(all="ignore")
def apply_rule(node: Tensor, position: int, upstream: Value) -> Value:
    """Run the engine's rule for one input of a node, at the values of the forward pass."""
    assert node.primitive is not None
    rule: Any = node.primitive.derivatives[position]
    return written_out(rule(upstream, node._value, *node.saved, **node.settings))


def local_derivative(node: Tensor, position: int) -> Value | None:
    """What the rule makes of an upstream gradient of 1.

    None where the derivative is a whole Jacobian matrix, as for a product of matrices.
    """
    assert node.primitive is not None
    if node.size != 1 and not node.primitive.elementwise:
        return None
    return apply_rule(node, position, np.ones(node.shape, node.dtype)[()])


def origin(tensor: Tensor, known: Collection[Tensor]) -> tuple[Tensor, int | None]:
    """Follow indexing and reshaping back to a known tensor. The index is None unless it is one."""
    node, marked = tensor, np.ones(tensor.shape)
    while node not in known and node.primitive in MOVES:
        # These rules only move the gradient, so they carry the mark to where it came from.
        sources = (
            tensor_inputs(node) if node.primitive is shapes.concatenate else [(0, node.inputs[0])]
        )
        moved = [(parent, apply_rule(node, position, marked)) for position, parent in sources]
        node, marked = max(moved, key=lambda pair: np.count_nonzero(pair[1]))
    return node, int(np.argmax(marked)) if tensor.size == 1 else None
