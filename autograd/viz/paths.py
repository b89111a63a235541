"""The paths from one number to the output: how many there are, and the largest of them.

A path runs through single elements, so its factors are plain numbers even where nodes are arrays.
"""

import heapq
import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from autograd.tensor import Tensor
from autograd.viz.jacobians import Array, Entries, jacobian_entries
from autograd.viz.survey import Survey, tensor_inputs

MOST_DERIVATIVES = 30_000_000  # between single elements; each takes 24 bytes


class Element(NamedTuple):
    node: Tensor
    flat_index: int

    @property
    def identity(self) -> tuple[int, int]:
        """For comparing elements, since `==` on tensors compares their values."""
        return id(self.node), self.flat_index


class Link(NamedTuple):
    """One operation on a path."""

    result: Element
    operand: Element
    position: int
    derivative: float


class PathFinder:
    """One sweep forward finds, for each element, its number of paths and its largest product."""

    def __init__(self, survey: Survey, start: Element) -> None:
        self.end = Element(survey.output, 0)
        self.start = start
        self.entries: dict[Tensor, list[tuple[int, Entries]]] = {}
        self.counts: dict[Tensor, Array] = {}
        self.best: dict[Tensor, Array] = {}  # logarithms, since long products underflow
        self.stored = 0
        with np.errstate(all="ignore"):
            for node in survey.between(start.node):
                self._reach(node)
        self.count = float(self.counts[survey.output][0])

    def _reach(self, node: Tensor) -> None:
        counts, best = np.zeros(node.size), np.full(node.size, -np.inf)
        if node is self.start.node:
            counts[self.start.flat_index], best[self.start.flat_index] = 1, 0
        self.entries[node] = []
        for position, parent in tensor_inputs(node):
            if parent not in self.counts or not self.counts[parent].any():
                continue
            reached = self.counts[parent].reshape(parent.shape) > 0
            for entries in jacobian_entries(node, position, reached):
                sources, targets, values = entries
                np.add.at(counts, targets, self.counts[parent][sources])
                np.fmax.at(best, targets, self.best[parent][sources] + np.log(abs(values)))
                self.entries[node].append((position, entries))
                self.stored += len(values)
                if self.stored > MOST_DERIVATIVES:
                    raise ValueError(
                        f"explain follows at most {MOST_DERIVATIVES:,} derivatives between single "
                        "elements, and this graph has more. Compute the loss of a smaller batch"
                    )
        self.counts[node], self.best[node] = counts, best

    def _links_into(self, result: Element, most: int) -> list[tuple[float, Link]]:
        """The best ways to reach an element, each with the size of its largest product."""
        found = []
        for position, (sources, targets, values) in self.entries[result.node]:
            parent = result.node.inputs[position]
            for at in (targets == result.flat_index).nonzero()[0]:
                size = self.best[parent][sources[at]] + np.log(abs(values[at]))
                link = Link(result, Element(parent, int(sources[at])), position, float(values[at]))
                found.append((float(size) if size == size else np.inf, link))  # a NaN must show
        return heapq.nlargest(most, found, key=lambda pair: pair[0])

    def largest(self, most: int) -> list[list[Link]]:
        """The paths with the largest products by magnitude, each from the output backwards."""
        with np.errstate(all="ignore"):
            return list(itertools.islice(self._in_order(most), most)) if self.count else []

    def _in_order(self, most: int) -> Iterator[list[Link]]:
        # Follow the best link at every element, and queue the others by what they would lose.
        ticket = itertools.count()
        queue: list[tuple[float, int, Any, Element]] = [(0.0, next(ticket), None, self.end)]
        while queue:
            loss, _, trail, element = heapq.heappop(queue)
            while element.node is not self.start.node:
                (best, link), *others = self._links_into(element, most)
                for size, other in others:
                    lost = loss + (best - size if best > size else 0)
                    heapq.heappush(queue, (lost, next(ticket), (other, trail), other.operand))
                trail, element = (link, trail), link.operand
            links = []
            while trail is not None:
                link, trail = trail
                links.append(link)
            yield links[::-1]
