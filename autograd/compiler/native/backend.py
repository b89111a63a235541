"""Runs a plan with one call from Python.

What has no kernel, such as `eigh`, is a gap: native code returns, the primitive's forward function
runs, and native code carries on.
"""

import functools
import itertools
from collections.abc import Callable, Sequence
from time import perf_counter

import numpy as np

from autograd.compiler.native.kernels import driver
from autograd.compiler.native.listing import listing
from autograd.compiler.native.loading import Function, driver_address
from autograd.compiler.native.pacing import Pacer
from autograd.compiler.native.planning import make_plan
from autograd.compiler.native.planning.memory import Memory, address
from autograd.compiler.native.planning.phases import in_phases, total_cycles, useful_threads
from autograd.compiler.native.planning.steps import Step
from autograd.compiler.native.processor import this_processor
from autograd.compiler.native.tables import Tables
from autograd.compiler.native.threads import TEAM, allowed_threads
from autograd.compiler.numpy_backend import Interpreter, evaluate
from autograd.compiler.program import Array, Program, Var
from autograd.compiler.runner import Runner

Stage = Callable[[int], int]  # takes the threads' board, or 0; gives 1 if a check failed
_CYCLES_UNINTERRUPTED = 1e7  # `repeat` comes back to Python this often, so that Ctrl-C is heard


class NativeRunner(Runner):
    def __init__(self, program: Program) -> None:
        self.program = program
        plan = make_plan(program, this_processor())
        self._held, self._cycles = plan.held, total_cycles(plan.steps)
        self._threads = useful_threads(plan.steps, allowed_threads())
        self._phases = in_phases(plan.steps, self._threads)
        self._pacer = Pacer() if any(phase.parts > 1 for phase in self._phases) else None
        self._run = driver_address(driver.write_run if self._pacer else driver.write_run_alone)
        self._memory = memory = Memory(self._phases, [*plan.inputs.values(), *plan.results])
        self.inputs = {var: memory[view] for var, view in plan.inputs.items()}
        self.results = [memory[view] for view in plan.results]
        self._tables: list[Tables] = []
        self._stages: list[Stage] = []
        for is_native, phases in itertools.groupby(self._phases, lambda phase: phase.parts > 0):
            if is_native:
                self._tables.append(tables := Tables(list(phases), memory))
                self._stages.append(functools.partial(Function(self._run), *tables.bounds))
            else:
                self._stages += [self._in_python(phase.steps[0]) for phase in phases]
        self.nbytes = memory.buffer.nbytes + sum(tables.nbytes for tables in self._tables)

    def _in_python(self, step: Step) -> Stage:
        *operands, out = map(self._memory.__getitem__, step.views)
        var = step.made[0]
        assert var is not None

        @np.errstate(all="ignore")
        def stage(board: int) -> int:
            out[...] = evaluate(var, [array[()] for array in operands])
            return 0

        return stage

    def _board(self) -> int:
        return TEAM.wake(self._threads) if self._pacer and self._pacer.shares else 0

    def run(self) -> None:
        board, began = (self._board(), perf_counter()) if self._pacer else (0, 0.0)
        for stage in self._stages:
            if stage(board):
                self._run_again()
                return
        if self._pacer:
            self._pacer.note(perf_counter() - began, 1)

    def _run_again(self) -> None:
        """A check failed, so no input has changed yet. The forward functions know what to raise."""
        Interpreter(self.program, sharing=self).run()

    def repeat(self, stacks: dict[Var, Array], outputs: Sequence[tuple[Array, Array]]) -> None:
        feeds = [(self.inputs[var], stack) for var, stack in stacks.items()]
        count = min(map(len, stacks.values()))
        has_no_gap = len(self._stages) == len(self._tables) == 1
        if not (count and has_no_gap and all(_is_stack_of(*pair) for pair in [*feeds, *outputs])):
            super().repeat(stacks, outputs)
            return
        copies = np.array(
            [[address(x), address(stack), 0, stack.strides[0], x.nbytes] for x, stack in feeds]
            + [[address(stack), address(x), stack.strides[0], 0, x.nbytes] for x, stack in outputs]
        )
        bounds = [address(copies) + n * driver.COPY_BYTES for n in (0, len(feeds), len(copies))]
        repeat, done = Function(driver_address(driver.write_repeat)), 0
        while done < count:
            stop = min(done + 1 + int(_CYCLES_UNINTERRUPTED / self._cycles), count)
            words = np.array([self._run, *self._tables[0].bounds, self._board(), *bounds])
            began = perf_counter()
            if left := repeat(address(words), done, stop):
                self._run_again()
                stop -= left - 1
                for result, output in outputs:
                    output[stop - 1] = result
            elif self._pacer:
                self._pacer.note(perf_counter() - began, stop - done)
            done = stop

    @property
    def source(self) -> str:
        return listing(self._phases, self.program.names())


def _is_stack_of(array: Array, stack: Array) -> bool:
    """Whether copying bytes is enough to move each item."""
    item = stack[0, ...]
    is_alike = (item.shape, item.dtype) == (array.shape, array.dtype)
    return is_alike and item.flags.c_contiguous and array.flags.c_contiguous
