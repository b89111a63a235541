"""Writes out the primitives that are themselves made of primitives, such as `softmax`."""

from collections.abc import Collection
from typing import Any

import numpy as np

from autograd.compiler.building import Builder
from autograd.compiler.capture.tracing import Trace, Tracer
from autograd.compiler.program import CONSTANT, COPY, Program, Var, needed_for
from autograd.mode import changed_mode
from autograd.primitive import Primitive
from autograd.tensor import wrap


def expand(program: Program, keep: Collection[Primitive] = frozenset()) -> Program:
    """Each such variable, unless its primitive is in `keep`, becomes the last of its steps."""
    recipes: dict[Any, Program] = {}
    body: list[Var] = []
    need_memory = {*program.results, *program.updates.values()}
    for var in program.body:
        if var.primitive.expands and var.primitive not in keep:
            key = (var.primitive, *var.settings.items(), *[(x.shape, x.dtype) for x in var.inputs])
            if key not in recipes:
                recipes[key] = expand(_recipe(var), keep)
                body += [step for step in recipes[key].body if step.primitive is CONSTANT]
            body += _follow(recipes[key], var, var in need_memory)
        body.append(var)
    return Program(program.inputs, body, program.results, program.updates)


@np.errstate(all="ignore")
def _recipe(var: Var) -> Program:
    """Trace the forward function on zeros of the inputs' shapes."""
    builder = Builder()
    trace, zeros = Trace(builder), [np.zeros(x.shape, x.dtype)[()] for x in var.inputs]
    inputs = [builder.input(at, "", value) for at, value in enumerate(zeros)]
    with changed_mode(interpreter=trace):
        operands = [wrap(Tracer(trace, x, value)) for x, value in zip(inputs, zeros, strict=True)]
        result = trace.variable(var.primitive.forward(*operands, **var.settings)._value)
    return Program(inputs, needed_for([result], builder.in_order), [result], {})


def _follow(recipe: Program, var: Var, needs_memory: bool) -> list[Var]:
    """Turn `var` into the recipe's last step, and return the steps before that."""
    twins, steps = dict(zip(recipe.inputs, var.inputs, strict=True)), []
    for step in recipe.body:
        if step.primitive is CONSTANT:
            twins[step] = step
        else:
            inputs = tuple([twins[x] for x in step.inputs])
            twins[step] = Var(step.primitive, inputs, step.settings, step.shape, step.dtype)
            steps.append(twins[step])
    last = twins[recipe.results[0]]
    if steps and last is steps[-1] and (last.is_computed or not needs_memory):
        var.primitive, var.inputs, var.settings = last.primitive, last.inputs, last.settings
        return steps[:-1]
    var.primitive, var.inputs, var.settings = COPY, (last,), {}
    return steps
