"""Writes steps and phases as the tables of words that `kernels/driver.py` describes."""

import numpy as np

from autograd.compiler.native.kernels import driver
from autograd.compiler.native.loading import kernel_addresses
from autograd.compiler.native.planning.memory import Memory, address
from autograd.compiler.native.planning.phases import Phase
from autograd.compiler.program import Array


class Tables:
    """`bounds` are the addresses of the first phase and of the end of the last."""

    def __init__(self, phases: list[Phase], memory: Memory) -> None:
        self._arrays: list[Array] = []
        base, steps = address(memory.buffer), [step for phase in phases for step in phase.steps]
        words: list[int] = []
        starts = []
        for step in steps:
            starts.append(len(words))
            words += step.call.numbers
            words += [base + view.block.offset + view.start for view in step.views]
        place, calls = self._keep(words), [step.call for step in steps]
        words = []
        for call, kernel, start in zip(
            calls, kernel_addresses([x.kernel for x in calls]), starts, strict=True
        ):
            words += kernel, place + 8 * start, call.units, call.length // call.units
        place, words = self._keep(words), []
        for phase in phases:
            words += place, (place := place + len(phase.steps) * driver.STEP_BYTES), phase.parts
        self.bounds = (first := self._keep(words)), first + len(phases) * driver.PHASE_BYTES
        self.nbytes = sum(array.nbytes for array in self._arrays)

    def _keep(self, words: list[int]) -> int:
        self._arrays.append(np.array(words, np.int64))
        return address(self._arrays[-1])
