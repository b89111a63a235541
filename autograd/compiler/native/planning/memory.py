"""Gives every block a fixed place in one buffer, and reuses places that are finished with."""

from collections import defaultdict
from typing import Any

import numpy as np

from autograd.compiler.native.planning.phases import WHOLE, Phase, cuts
from autograd.compiler.native.planning.views import Block, View
from autograd.compiler.program import Array

_LINE = 64  # of the processor's cache
_SLACK = 16 * _LINE  # for kernels to read past the last array


def address(array: Array) -> int:
    return int(array.__array_interface__["data"][0])


class Memory:
    def __init__(self, phases: list[Phase], outside: list[View]) -> None:
        self._size = 0
        self._constants: list[tuple[int, Array]] = []
        self._spare: dict[Any, list[int]] = defaultdict(list)  # offsets, by size
        for view in outside:
            if view.block.offset < 0:
                self._place(view.block, None)
        last_use = {
            view.block: step for phase in phases for step in phase.steps for view in step.views
        }
        ending: dict[Any, list[Block]] = defaultdict(list)
        for block, step in last_use.items():
            if not block.is_kept:
                ending[step].append(block)
        for phase in phases:
            self._place_phase(phase, ending)
        raw = np.zeros(self._size + _LINE + _SLACK, np.uint8)
        self.buffer = raw[-address(raw) % _LINE :]
        for offset, content in self._constants:
            np.ndarray(content.shape, content.dtype, self.buffer, offset)[...] = content

    def _place_phase(self, phase: Phase, ending: dict[Any, list[Block]]) -> None:
        """One part may be far ahead of another, so a place passes only between blocks cut alike."""
        cut_of: dict[Block, Any] = {}
        if phase.parts > 1:
            for step in phase.steps:
                for block, cut in cuts(step, phase.parts):
                    cut_of[block] = cut if cut_of.get(block, cut) == cut else None
        freed: dict[tuple[int, Any], list[int]] = defaultdict(list)
        for step in phase.steps:
            for block in [view.block for view in step.views if view.block.offset < 0]:
                if block.offset < 0:
                    cut = cut_of.get(block, WHOLE)
                    self._place(block, freed[_padded(block.size), cut] if cut else None)
            for block in ending.get(step, ()):
                freed[_padded(block.size), cut_of.get(block, WHOLE)].append(block.offset)
        for (size, _), offsets in freed.items():
            self._spare[size] += offsets

    def _place(self, block: Block, freed: list[int] | None) -> None:
        size = _padded(block.size)
        if not block.is_kept and (spare := freed or self._spare[size]):
            block.offset = spare.pop()
            return
        block.offset = self._size + -self._size % min(size, _LINE)
        self._size = block.offset + size
        if block.content is not None:
            self._constants.append((block.offset, block.content))

    def __getitem__(self, view: View) -> Array:
        start = view.block.offset + view.start
        return np.ndarray(view.shape, view.dtype, self.buffer, start, view.strides)


def _padded(size: int) -> int:
    if size <= 8:
        return 8
    # Arrays a multiple of 4096 bytes apart compete for the same lines of the processor's cache.
    return size + -size % _LINE + (5 * _LINE if size >= 4096 else 0)
