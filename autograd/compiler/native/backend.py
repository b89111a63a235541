"""Lays a plan out as a table of native calls, and runs it with one call from Python.

What has no kernel, such as `eigh`, is a gap in the table: native code returns, the primitive's
forward function runs, and native code carries on.
"""

import functools
import itertools
from collections.abc import Callable, Sequence

import numpy as np

from autograd.compiler.native.kernels import driver
from autograd.compiler.native.listing import listing
from autograd.compiler.native.loading import Function, address_of, kernel_address
from autograd.compiler.native.planning import make_plan
from autograd.compiler.native.planning.memory import Memory, address
from autograd.compiler.native.planning.phases import Phase, in_phases, useful_threads
from autograd.compiler.native.planning.steps import Step
from autograd.compiler.native.processor import this_processor
from autograd.compiler.native.threads import TEAM, allowed_threads
from autograd.compiler.numpy_backend import Interpreter, evaluate
from autograd.compiler.program import Array, Program, Var
from autograd.compiler.runner import Runner

_CYCLES_UNINTERRUPTED = 2e7  # `repeat` comes back to Python this often, so that Ctrl-C is heard


@functools.cache
def _run_address() -> int:
    return address_of(lambda code: driver.write_run(code, this_processor().pause))


@functools.cache
def _native_repeat() -> Callable[[int, int, int], int]:
    return Function(address_of(driver.write_repeat))


class NativeRunner(Runner):
    def __init__(self, program: Program) -> None:
        self.program = program
        plan = make_plan(program, this_processor())
        self._held = plan.held
        self._threads = useful_threads(plan.steps, allowed_threads())
        self._phases = in_phases(plan.steps, self._threads)
        self._memory = memory = Memory(self._phases, [*plan.inputs.values(), *plan.results])
        self.inputs = {var: memory[view] for var, view in plan.inputs.items()}
        self.results = [memory[view] for view in plan.results]
        self._cycles = sum(step.call.cycles + 50 for step in plan.steps)
        self._tables: list[Array] = []
        # Each stage gives 1 if a check failed.
        self._stages: list[Callable[[], int | None]] = []
        for is_native, phases in itertools.groupby(self._phases, lambda phase: phase.parts > 0):
            if is_native:
                arguments = *self._lay_out(list(phases)), TEAM.board
                self._stages.append(functools.partial(Function(_run_address()), *arguments))
            else:
                self._stages += [self._in_python(phase.steps[0]) for phase in phases]
        self.nbytes = sum(array.nbytes for array in [memory.buffer, *self._tables])

    def _table(self, words: list[int]) -> int:
        self._tables.append(np.array(words, np.int64))
        return address(self._tables[-1])

    def _lay_out(self, phases: list[Phase]) -> tuple[int, int]:
        """Write the tables that `driver` describes. Returns the bounds of that of the phases."""
        base, steps = address(self._memory.buffer), [x for phase in phases for x in phase.steps]
        words: list[int] = []
        starts = []
        for step in steps:
            starts.append(len(words))
            words += step.call.numbers
            words += [base + view.block.offset + view.start for view in step.views]
        first_word, rows = self._table(words), []
        for (kernel, _, count, units, *_), start in zip(
            [x.call for x in steps], starts, strict=True
        ):
            rows += kernel_address(kernel), first_word + 8 * start, units, count // units
        place, rows = self._table(rows), []
        for phase in phases:
            rows += place, (place := place + len(phase.steps) * driver.STEP_BYTES), phase.parts
        return (first := self._table(rows)), first + len(phases) * driver.PHASE_BYTES

    def _in_python(self, step: Step) -> Callable[[], None]:
        *operands, out = map(self._memory.__getitem__, step.views)
        assert (var := step.made[0]) is not None

        @np.errstate(all="ignore")
        def stage() -> None:
            out[...] = evaluate(var, [array[()] for array in operands])

        return stage

    def run(self) -> None:
        if self._threads > 1:
            TEAM.wake(self._threads)
        for stage in self._stages:
            if stage():
                # A check failed, so no input has changed yet. NumPy knows what to raise.
                self._interpreter.run()
                return

    @functools.cached_property
    def _interpreter(self) -> Interpreter:
        return Interpreter(self.program, sharing=self)

    def repeat(self, stacks: dict[Var, Array], outputs: Sequence[tuple[Array, Array]]) -> None:
        feeds = [(self.inputs[var], stack) for var, stack in stacks.items()]
        count = min(map(len, stacks.values()))
        is_native = all(phase.parts for phase in self._phases) and len(self._stages) == 1
        if not (count and is_native and all(_is_stack_of(*pair) for pair in [*feeds, *outputs])):
            super().repeat(stacks, outputs)
            return
        copies = np.array(
            [[address(x), address(stack), 0, stack.strides[0], x.nbytes] for x, stack in feeds]
            + [[address(stack), address(x), stack.strides[0], 0, x.nbytes] for x, stack in outputs]
        )
        bounds = [address(copies) + n * driver.COPY_BYTES for n in (0, len(feeds), len(copies))]
        assert isinstance(stage := self._stages[0], functools.partial)
        words = np.array([_run_address(), *stage.args, *bounds], np.int64)
        done, stride = 0, int(_CYCLES_UNINTERRUPTED / self._cycles) + 1
        while done < count:
            if self._threads > 1:
                TEAM.wake(self._threads)
            stop = min(done + stride, count)
            done = stop - _native_repeat()(address(words), done, stop)
            if done < stop:
                self._interpreter.run()
                for result, output in outputs:
                    output[done] = result
                done += 1

    @property
    def source(self) -> str:
        return listing(self._phases, self.program.names())


def _is_stack_of(array: Array, stack: Array) -> bool:
    """Whether copying bytes is enough to move each item."""
    item = stack[0, ...]
    is_alike = (item.shape, item.dtype) == (array.shape, array.dtype)
    return is_alike and item.flags.c_contiguous and array.flags.c_contiguous
