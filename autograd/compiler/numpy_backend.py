"""The NumPy backend: call each variable's forward function, in order."""

import operator
from collections.abc import Callable
from itertools import repeat

import numpy as np

from autograd.compiler.program import CONSTANT, Program, Var, call_text
from autograd.compiler.runner import Runner
from autograd.errors import CompileError
from autograd.primitives import Value

_ASSIGN: Callable[..., None] = operator.setitem


def evaluate(var: Var, operands: list[Value]) -> Value:
    result = var.primitive.forward(*operands, **var.settings)
    if result.shape != var.shape:
        raise CompileError(
            f"{var.primitive.name} gave shape {result.shape} after giving {var.shape}. Under "
            "compile, the shape of a result must follow from the shapes of the inputs"
        )
    return result


class Interpreter(Runner):
    def __init__(self, program: Program, sharing: Runner | None = None) -> None:
        """It has arrays of its own for inputs and results, unless it shares another runner's."""
        self.program = program
        if sharing is None:
            self.inputs = {var: np.zeros(var.shape, var.dtype) for var in program.inputs}
            self.results = [np.zeros(var.shape, var.dtype) for var in program.results]
        else:
            self.inputs, self.results = sharing.inputs, sharing.results
        self.nbytes = sum(array.nbytes for array in [*self.inputs.values(), *self.results])
        self._constants = {x: x.settings["value"] for x in program.body if x.primitive is CONSTANT}
        self._kept = [*program.results, *program.updates.values()]
        self._targets = self.results + [self.inputs[var] for var in program.updates]
        # Each step is a variable, and the arrays that nothing needs after it.
        self._steps: list[tuple[Var, set[Var]]] = []
        needed = set(self._kept)
        for var in reversed(program.body):
            if var.primitive is not CONSTANT:
                self._steps.append((var, {x for x in var.inputs if x.shape and x not in needed}))
                needed.update(var.inputs)
        self._steps.reverse()

    @np.errstate(all="ignore")
    def run(self) -> None:
        values = self._constants | {var: array[()] for var, array in self.inputs.items()}
        for var, finished in self._steps:
            values[var] = evaluate(var, [values[source] for source in var.inputs])
            for source in finished:
                del values[source]
        # `map` runs no Python code between the copies, so Ctrl-C cannot come between them either.
        list(map(_ASSIGN, self._targets, repeat(...), [values[x] for x in self._kept]))

    @property
    def source(self) -> str:
        names = self.program.names()
        return "\n".join(f"{names[var]} = {call_text(var, names)}" for var, _ in self._steps)
