"""The paths from one number to the output: how many there are, and the largest of them.

A path runs through single elements, so its factors are plain numbers even where nodes are arrays.
"""

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from autograd.backprop import depending_on
from autograd.tensor import Tensor
from autograd.viz.jacobians import Array, Entries, jacobian_entries
from autograd.viz.survey import Survey, tensor_inputs

MOST_DERIVATIVES = 30_000_000  # between single elements; each takes 24 bytes


class Element(NamedTuple):
    """One number in a node."""

    serial: int  # first, so that comparing two elements never compares two tensors' values
    node: Tensor
    flat_index: int

    @classmethod
    def of(cls, node: Tensor, flat_index: int) -> "Element":
        return cls(node.serial, node, flat_index)


@dataclass(frozen=True, slots=True)
class Link:
    """One operation on a path."""

    result: Element
    operand: Element
    position: int
    derivative: float = field(compare=False)  # it may be NaN


def _size(derivative: Any) -> Any:
    """The logarithm of the magnitude. A NaN counts as the largest, so that its path is shown."""
    return np.fmin(np.log(abs(derivative)), np.inf)


class PathFinder:
    """One sweep forward finds, for each element, its number of paths and its largest product."""

    def __init__(self, survey: Survey, start: Element) -> None:
        self.end = Element.of(survey.output, 0)
        self.start = start
        self.nodes = depending_on([start.node], survey.order)
        self.entries: dict[Tensor, list[tuple[int, Entries]]] = {}
        self.counts: dict[Tensor, Array] = {}
        self.best: dict[Tensor, Array] = {}  # logarithms, since long products underflow
        self.stored = 0
        with np.errstate(all="ignore"):
            for node in self.nodes:
                self._reach(node)
        self.count = float(self.counts[survey.output][0])

    def _reach(self, node: Tensor) -> None:
        counts, best = np.zeros(node.size), np.full(node.size, -np.inf)
        if node is self.start.node:
            counts[self.start.flat_index], best[self.start.flat_index] = 1, 0
        self.entries[node] = []
        for position, parent in tensor_inputs(node):
            if parent not in self.counts or not np.count_nonzero(self.counts[parent]):
                continue
            reached = self.counts[parent].reshape(parent.shape) > 0
            for entries in jacobian_entries(node, position, reached):
                sources, targets, values = entries
                np.add.at(counts, targets, self.counts[parent][sources])
                np.fmax.at(best, targets, self.best[parent][sources] + _size(values))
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
                size = self.best[parent][sources[at]] + _size(values[at])
                link = Link(
                    result, Element.of(parent, int(sources[at])), position, float(values[at])
                )
                found.append((float(size) if size == size else -np.inf, link))  # zero wins
        return sorted(found, key=lambda pair: -pair[0])[:most]

    def largest(self, most: int) -> list[list[Link]]:
        """The paths with the largest products by magnitude, each from the output backwards."""
        with np.errstate(all="ignore"):
            return list(itertools.islice(self._in_order(most), most)) if self.count else []

    def _in_order(self, most: int) -> Iterator[list[Link]]:
        # Follow the best link at every element, and queue the others by what they would lose.
        ticket = itertools.count()
        known: dict[Element, list[tuple[float, Link]]] = {}  # the paths have most links in common
        queue: list[tuple[float, int, Any, Element]] = [(0.0, next(ticket), None, self.end)]
        while queue:
            loss, _, trail, element = heapq.heappop(queue)
            while element.node is not self.start.node:
                if element not in known:
                    known[element] = self._links_into(element, most)
                (best, link), *others = known[element]
                for size, other in others:
                    lost = loss + (best - size if best > size else 0)
                    heapq.heappush(queue, (lost, next(ticket), (other, trail), other.operand))
                trail, element = (link, trail), link.operand
            links = []
            while trail is not None:
                link, trail = trail
                links.append(link)
            yield links[::-1]
