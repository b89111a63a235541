"""What there is to show about a graph: its nodes' names, values, gradients and derivatives."""

import functools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autograd.backprop import Watcher, backpropagate, topological_order
from autograd.errors import CompileError
from autograd.interop import trees
from autograd.mode import Scope, current_mode
from autograd.primitive import PRIMITIVES, Primitive
from autograd.primitives.slices import written_out
from autograd.tensor import Tensor, wrap
from autograd.values import Value
from autograd.viz import text
from autograd.viz.terms import Term, transposed

_LONGEST_FORMULA = 60  # characters


class Survey:
    """The graph behind one output. Making a survey changes no tensor."""

    BUNDLE = Primitive("outputs", lambda *outputs: None)  # ties several outputs into one graph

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
        self.labels: dict[Tensor, str] = {}  # for those with no name of their own
        # A leaf may have been given a new value since. Show the one that the graph saw.
        self.values: dict[Tensor, Value] = {output: output._value}
        for node in self.order:
            for position, parent in tensor_inputs(node):
                self.values.setdefault(parent, node.saved[position])

    @classmethod
    def of_several(cls, outputs: Any, caller: str) -> "Survey":
        """The graph behind the tensors in nested tuples, lists and dicts, as an LSTM returns."""
        found = {x: path for path, x in trees.with_paths(outputs) if isinstance(x, Tensor)}
        if not found or isinstance(outputs, Tensor):
            return cls(outputs, caller)
        bundle = wrap(np.float64(0))
        bundle.primitive, bundle.name = cls.BUNDLE, "outputs"
        bundle.inputs, bundle.saved = tuple(found), tuple(x._value for x in found)
        survey = cls(bundle, caller)
        for tensor, path in found.items():
            survey.labels[tensor] = "output" + "".join(f"[{key!r}]" for key in path)
        return survey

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
            name, path = node.name or self.labels.get(node), self.parameters.get(node)
            if path and name:  # a layer calls its own parameter by the end of the path
                name = path if uses[name] > 1 or path.endswith(f".{name}") else name
            elif path and (node.ndim or _role(path) is None):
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

    def full_name(self, node: Tensor) -> str:
        """As `names`, but a single weight goes by its path too, if that tells it from others."""
        path = self.parameters.get(node)
        is_apt = path and not node.name and self._path_counts[path] == 1
        return text.printable(path) if is_apt else self.names[node]

    @functools.cached_property
    def _path_counts(self) -> Counter[str]:
        return Counter(self.parameters.values())

    def _is_same(self, a: Tensor, b: Tensor) -> bool:
        """Copies of one constant, such as each neuron's cast of an input, count as the same."""
        constants = not (a.requires_grad or b.requires_grad)
        return a is b or (constants and np.array_equal(self.values[a], self.values[b]))

    @property
    def differentiated(self) -> str:
        """What the gradients are gradients of."""
        name = self.names[self.output]
        return name if self.output.size == 1 else f"sum({name})"

    def symbol(self, node: Tensor) -> Term:
        """What stands for a tensor in a formula. A transpose with no name is written Wᵀ."""
        symbol = Term(self.values[node], name=self.names[node])
        if not node.name and node.primitive and as_term(node, symbol.value, []).swaps_last_axes:
            return transposed(Term(node.saved[0], name=self.names[node.inputs[0]]))
        return symbol

    def operands(self, node: Tensor) -> list[Term]:
        """A node's inputs, with the values that it was given."""
        symbols = {parent: self.symbol(parent) for _, parent in tensor_inputs(node)}
        return [
            Term(x)
            if not isinstance(x, Tensor)
            else symbols[x]
            if saved is self.values[x]
            else replace(symbols[x], value=saved)
            for x, saved in zip(node.inputs, node.saved, strict=True)
        ]

    def definition(self, node: Tensor) -> Term:
        """How an inner node was made."""
        return as_term(node, self.values[node], self.operands(node))

    def formula(self, node: Tensor) -> str:
        """Such as "w × x", with the operands left out if it would be long."""
        term = self.definition(node)
        if len(written := term.written()) <= _LONGEST_FORMULA:
            return written
        return term.outline()


def as_term(node: Tensor, value: Value, operands: Sequence[Term]) -> Term:
    """A node's operation on these operands. A user's goes by its name, whatever that is."""
    assert node.primitive is not None
    name = node.primitive.name
    if PRIMITIVES.get(name) is node.primitive:
        return Term(value, name, operands, node.settings)
    return Term(value, "", operands, node.settings, text.printable(name))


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
