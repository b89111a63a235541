"""One traced call of a function: what it was given, what it did, and that as a program."""

import copy
import operator
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from autograd.compiler.building import Builder
from autograd.compiler.capture.arguments import ARRAY_CHANGED, NUMBER, flatten, is_record, unflatten
from autograd.compiler.capture.tracing import Trace, Tracer, Use
from autograd.compiler.program import Program, Var, needed_for
from autograd.errors import CompileError
from autograd.interop import trees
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


def trace_call(
    function: Callable[..., Any],
    form: Any,
    leaves: list[Any],
    fixed: Collection[int],
    builder: Builder,
) -> Run:
    trace = Trace(builder)
    arguments: dict[int, Var] = {}
    tensors = {at: x for at, x in enumerate(leaves) if isinstance(x, Tensor) and at not in fixed}
    stand_ins = {at: _stand_in(x) for at, x in tensors.items()}
    trace.stand_ins.update(map(id, stand_ins.values()))
    given = [stand_ins.get(at, leaf) for at, leaf in enumerate(leaves)]
    try:
        with changed_mode(interpreter=trace):
            for position, leaf in enumerate(leaves):
                key, label = ("argument", position), f"argument {position}"
                if position in stand_ins:
                    trace.adopt(stand_ins[position], key, label)
                elif position not in fixed:
                    value = private_value(leaf)
                    var = arguments[position] = builder.input(key, label, value)
                    given[position] = (
                        trace.number(var, leaf if type(leaf) is float else value)
                        if isinstance(leaf, NUMBER)
                        else wrap(Tracer(trace, var, value))
                    )
            args, kwargs = unflatten(form, iter(given))
            returned: list[Any] = []
            result = _call_leaving_arguments(function, args, kwargs)
            _refuse_frozen_text(result, trace)
            result_form = flatten(result, returned)
            if any(trace.variable(given[at]._value) is not var for at, var in arguments.items()):
                raise CompileError(ARRAY_CHANGED)
            values = [x._value if isinstance(x, Tensor) else x for x in returned]
            results = [
                x if isinstance(x, NUMBER) else trace.variable(value)
                for x, value in zip(returned, values, strict=True)
            ]
            cut = [isinstance(x, Tensor) and x._requires_grad and x._grad is None for x in returned]
            values += trace.note_changes()
    finally:
        trace.is_over = True
    if trace.refusal is not None:  # the function caught it, and did something else instead
        raise trace.refusal
    tensor_arguments = {position: trace.uses.pop(x) for position, x in stand_ins.items()}
    captured, checks = [*trace.uses.values()], [*trace.checks]
    numbers = [x.example if isinstance(x, Tracer) else x for x in values]
    return Run(
        trace, arguments, tensor_arguments, captured, checks, result_form, results, cut, numbers
    )


def _stand_in(tensor: Tensor) -> Tensor:
    """A copy that the function cannot reach by another route, and that `+=` treats alike."""
    twin = copy.copy(tensor if tensor.is_leaf else tensor.detach())
    twin.serial, twin._is_result = tensor.serial, tensor._is_result
    twin._is_learned = tensor._is_learned
    return twin


def _held_in(tree: Any) -> list[Any]:
    """The leaves of the containers that `flatten` takes apart."""
    leaves = trees.leaves(tree)
    return [x for leaf in leaves for x in (_held_in(vars(leaf)) if is_record(leaf) else [leaf])]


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


def _refuse_frozen_text(result: Any, trace: Trace) -> None:
    """Printing a tensor is harmless, but text that is returned would keep this call's digits."""
    texts = (x for x in _held_in(result) if isinstance(x, str))
    if trace.text_line and any(re.search(r"\d|nan|inf|True|False", text) for text in texts):
        raise CompileError(
            "a compiled function cannot return text with a tensor's value in it, because that "
            f"differs from call to call:\n  {trace.text_line}\n"
            "Return the tensor, and format it outside"
        )


def assemble(run: Run, builder: Builder) -> Program:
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
