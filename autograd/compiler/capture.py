"""Traces a function twice, checks that it did the same both times, and assembles the program."""

import copy
import operator
import pickle
import random
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from autograd.compiler.arguments import NUMBER, flatten, is_record, objects_in, unflatten
from autograd.compiler.building import Builder
from autograd.compiler.dependencies import Dependencies
from autograd.compiler.guards import Expected, Guard
from autograd.compiler.program import Program, Var, needed_for
from autograd.compiler.tracing import Trace, Tracer, Use
from autograd.errors import CompileError
from autograd.mode import changed_mode
from autograd.tensor import Tensor, wrap
from autograd.values import private_value


@dataclass
class Run:
    """What one traced call did."""

    trace: Trace
    arguments: dict[int, Var]  # arrays and floats, by position among the leaves
    tensor_arguments: dict[int, Use]
    captured: list[Use]  # the tensors that the function found by itself
    checks: list[Var]
    form: Any  # of the result
    results: list[Any]  # variables, and the floats that the function returned as they are
    graph_was_cut: list[bool]  # for each result: could backward() have been meant to follow?
    numbers: list[Any]  # the values of the results and of the changed tensors

    @property
    def uses(self) -> list[Use]:
        return [*self.tensor_arguments.values(), *self.captured]

    def effects(self) -> list[Any]:
        changes = [(use.value, use.new_value, use.new_grad) for use in self.uses if use.writes]
        return [self.checks, self.results, changes]


@dataclass
class Capture:
    run: Run
    program: Program
    guard: Guard
    identities: set[int]  # of the tensors that the function can find by itself


def capture(function: Callable[..., Any], form: Any, leaves: list[Any], fixed: set[int]) -> Capture:
    """Trace a call. The leaves at the positions `fixed` are handed over as they are.

    The others become inputs of the program. Any that cannot are added to `fixed`.
    """
    roots = [function, *objects_in(form)]
    before = Dependencies(roots)
    fixed.update(at for at, leaf in enumerate(leaves) if id(leaf) in before.identities)
    numbers = {at for at, leaf in enumerate(leaves) if isinstance(leaf, NUMBER)}
    if before.read & {"isinstance", "type"}:  # a tensor standing in for a float would be found out
        fixed |= numbers
    while True:
        try:
            return _capture(partial(_run, function, form, leaves, fixed), roots, before.guard)
        except Exception:
            before.guard.restore()
            if numbers <= fixed:
                raise
            fixed |= numbers  # the function may need them as real Python numbers


def _capture(trace: Callable[[Builder], Run], roots: list[Any], before: Guard) -> Capture:
    name = getattr(roots[0], "__name__", type(roots[0]).__name__)
    builder = Builder()
    first = trace(builder)
    switches = {x.place for x in before.failing().values() if x and isinstance(x.value, bool)}
    found = Dependencies(roots)
    dice = _state_of_generators(found)
    last = trace(builder)
    if dice != _state_of_generators(found):
        raise CompileError(
            f"{name} draws from np.random or random, and a compiled function would repeat that "
            "draw forever. Draw from autograd.random, or pass the numbers in as an argument"
        )
    if first.effects() != last.effects() and _only_filled_a_cache(first, last):
        first, last, switches = last, trace(builder), set()
    changed = found.guard.failing()
    cause = _hidden_state(found, changed)
    if cause or first.effects() != last.effects():
        raise CompileError(
            f"{name} cannot be replayed: {cause or 'two runs of it differed'}. Keep state, such as "
            "a counter, in a tensor made beforehand and change it with .assign(), or pass it in as "
            "an argument. If the first call sets something up, make that call without compile"
        )
    if unsupported := [*objects_in(last.form)]:
        raise CompileError(
            f"{name} returns a {type(unsupported[0]).__name__}; a compiled function returns "
            "tensors and plain values, alone or in tuples, lists, dicts and dataclasses"
        )
    found.guard.finish(changed, switches - {x.place for x in changed.values() if x})
    program = _assemble(last, builder)
    builder.forget()  # a tensor that outlives its trace keeps the builder alive
    last.numbers.clear()
    return Capture(last, program, found.guard, found.identities)


def _state_of_generators(found: Dependencies) -> bytes:
    return pickle.dumps([np.random.get_state(), random.getstate(), found.generators])


def _only_filled_a_cache(first: Run, second: Run) -> bool:
    """Whether the first run left only constants behind, and gave the same numbers."""
    return (
        not first.trace.left_state_behind
        and len(first.numbers) == len(second.numbers)
        and all(map(partial(np.array_equal, equal_nan=True), first.numbers, second.numbers))
    )


def _hidden_state(found: Dependencies, changed: dict[str, Expected | None]) -> str | None:
    """Describe a Python value that the function both changes and reads, if there is one."""
    if found.has_iterator and "next" in found.read:
        return "it advances an iterator"
    for expected in changed.values():
        if expected is None:
            return "it changes and reads a list, a dict or an array"
        if isinstance(expected.value, int | float | np.number) and expected.label in found.read:
            return f"it changes and reads `{expected.label}`"
    return None


def _run(
    function: Callable[..., Any],
    form: Any,
    leaves: list[Any],
    fixed: Collection[int],
    builder: Builder,
) -> Run:
    trace = Trace(builder)
    arguments: dict[int, Var] = {}
    tensors = {at: x for at, x in enumerate(leaves) if isinstance(x, Tensor) and at not in fixed}
    stand_ins = {at: copy.copy(x if x.is_leaf else x.detach()) for at, x in tensors.items()}
    given = [stand_ins.get(at, leaf) for at, leaf in enumerate(leaves)]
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
            result_form = flatten(_call_leaving_arguments(function, args, kwargs), returned)
            values = [x._read() if isinstance(x, Tensor) else x for x in returned]
            results = [
                x if isinstance(x, NUMBER) else trace.variable(value)
                for x, value in zip(returned, values, strict=True)
            ]
            cut = [isinstance(x, Tensor) and x._requires_grad and x._grad is None for x in returned]
            values += trace.note_changes()
    finally:
        trace.roll_back()
    if trace.refusal is not None:  # the function caught it, and did something else instead
        raise trace.refusal
    tensor_arguments = {position: trace.uses.pop(x) for position, x in stand_ins.items()}
    captured, checks = [*trace.uses.values()], [*trace.checks]
    numbers = [x._value if isinstance(x, Tracer) else x for x in values]
    return Run(
        trace, arguments, tensor_arguments, captured, checks, result_form, results, cut, numbers
    )


def _held_in(tree: Any) -> list[Any]:
    items = vars(tree) if is_record(tree) else tree
    if isinstance(items, dict):
        items = list(items.values())
    return [x for item in items for x in _held_in(item)] if type(items) in (list, tuple) else [tree]


def _call_leaving_arguments(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """The function is given copies of lists and dicts, so a change to one would be lost."""
    before = _held_in((args, kwargs))
    result = function(*args, **kwargs)
    after = _held_in((args, kwargs))
    if len(before) != len(after) or not all(map(operator.is_, before, after)):
        raise CompileError(
            "a compiled function cannot change a list or a dict that is passed to it. Return the "
            "new values, or pass tensors and change them with .assign()"
        )
    return result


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
