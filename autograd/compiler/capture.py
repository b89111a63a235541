"""Traces a function twice, checks that it did the same both times, and assembles the program."""

import pickle
import random
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd.compiler.arguments import NUMBER, flatten, objects_in, unflatten
from autograd.compiler.building import Builder
from autograd.compiler.guards import Guard
from autograd.compiler.program import Program, Var, needed_for
from autograd.compiler.tracing import Trace, Tracer, Use, bare_grad
from autograd.errors import CompileError
from autograd.mode import changed_mode
from autograd.tensor import Tensor, wrap
from autograd.values import private_value


@dataclass
class Run:
    """What one traced call did."""

    arguments: dict[int, Var]  # arrays and floats, by position among the leaves
    tensor_arguments: dict[int, Use]
    captured: list[Use]  # the tensors that the function found by itself
    checks: list[Var]
    form: Any  # of the result
    results: list[Any]  # variables, and the floats that the function returned as they are
    graph_was_cut: list[bool]

    @property
    def uses(self) -> list[Use]:
        return [*self.tensor_arguments.values(), *self.captured]

    def effects(self) -> list[Any]:
        changes = [(use.value, use.new_value, use.new_grad) for use in self.uses if use.writes]
        return [self.checks, self.results, changes]


def capture(
    function: Callable[..., Any], form: Any, leaves: list[Any], fixed: Collection[int]
) -> tuple[Run, Program, Guard]:
    """The leaves at the positions `fixed` are handed over as they are, and not made inputs."""
    builder = Builder()
    first = _run(function, form, leaves, fixed, builder)
    guard = Guard([function, *objects_in(form)])
    dice = _state_of_generators(guard)
    second = _run(function, form, leaves, fixed, builder)
    name = getattr(function, "__name__", type(function).__name__)
    if dice != _state_of_generators(guard):
        raise CompileError(
            f"{name} draws from np.random or random, and a compiled function would repeat that "
            "draw forever. Draw from autograd.random, or pass the numbers in as an argument"
        )
    counters = guard.drop_what_changed()
    if counters or first.effects() != second.effects():
        cause = f"it changes and reads `{counters[0]}`" if counters else "two runs of it differed"
        raise CompileError(
            f"{name} cannot be replayed: {cause}. It depends on something like a counter, a clock, "
            "np.random, or a tensor that it replaces. Keep such state in a tensor made beforehand "
            "and change it with .assign(), or pass it in as an argument"
        )
    if unsupported := [*objects_in(second.form)]:
        raise CompileError(
            f"{name} returns a {type(unsupported[0]).__name__}; a compiled function returns "
            "tensors and plain values, alone or in tuples, lists and dicts"
        )
    program = _assemble(second, builder)
    builder.forget()  # a tensor that outlives its trace keeps the builder alive
    return second, program, guard


def _state_of_generators(guard: Guard) -> bytes:
    return pickle.dumps([np.random.get_state(), random.getstate(), guard.generators])


def _run(
    function: Callable[..., Any],
    form: Any,
    leaves: list[Any],
    fixed: Collection[int],
    builder: Builder,
) -> Run:
    trace = Trace(builder)
    arguments: dict[int, Var] = {}
    stand_ins: dict[int, Tensor] = {}
    given = list(leaves)
    for position, leaf in enumerate(leaves):
        if isinstance(leaf, Tensor) and position not in fixed:
            stand_ins[position] = given[position] = leaf.detach()
            given[position]._grad, given[position]._requires_grad = (
                bare_grad(leaf),
                leaf._requires_grad,
            )
    try:
        with changed_mode(trace=trace):
            for position, leaf in enumerate(leaves):
                key, label = ("argument", position), f"argument {position}"
                if position in stand_ins:
                    trace.adopt(stand_ins[position], key, label)
                elif position not in fixed:
                    value = private_value(leaf)
                    var = arguments[position] = builder.input(key, label, value)
                    given[position] = wrap(
                        Tracer(trace, var, leaf if type(leaf) is float else value)
                    )
            args, kwargs = unflatten(form, iter(given))
            returned: list[Any] = []
            result_form = flatten(function(*args, **kwargs), returned)
            results = [
                x
                if isinstance(x, NUMBER)
                else trace.variable(x._read() if isinstance(x, Tensor) else x)
                for x in returned
            ]
            trace.note_changes()
            went_backward = any(use.new_grad is not use.grad for use in trace.uses.values())
            cut = [
                isinstance(x, Tensor) and x._requires_grad and not went_backward for x in returned
            ]
    finally:
        trace.roll_back()
    tensor_arguments = {position: trace.uses.pop(x) for position, x in stand_ins.items()}
    captured = [*trace.uses.values()]
    return Run(arguments, tensor_arguments, captured, [*trace.checks], result_form, results, cut)


def _assemble(run: Run, builder: Builder) -> Program:
    """List the inputs, and give every result and update memory of its own to be computed into."""
    in_order = builder.in_order
    inputs = [*run.arguments.values()]
    updates: dict[Var, Var] = {}
    claimed: set[Var] = set()

    def own(var: Var) -> Var:
        if not var.is_computed or var in claimed:
            var = var.copy()
            in_order.append(var)
        claimed.add(var)
        return var

    def store(old: Var | None, new: Var, label: str) -> Var:
        """The input through which a tensor's new value or gradient is read back."""
        if old is None or old.dtype != new.dtype:
            old = builder.input((new, len(inputs)), label, new)
            inputs.append(old)
        updates[old] = own(new)
        return old

    for use in run.uses:
        inputs += [use.value] if use.grad is None else [use.value, use.grad]
        if use.changes_value and use.new_value is not None:
            use.new_value = store(use.value, use.new_value, f"new {use.label}")
        if use.changes_grad and use.new_grad is not None:
            use.new_grad = store(use.grad, use.new_grad, f"new {use.label}.grad")
    results = [x if x.is_computed else own(x) for x in run.results if isinstance(x, Var)]
    body = needed_for([*run.checks, *results, *updates.values()], in_order)
    return Program(inputs, body, results, updates)
