"""Which cards to show, when a graph has too many."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from autograd.tensor import Tensor


class Arrow(NamedTuple):
    source: Tensor
    position: int  # which input of its target this is


Arrows = Mapping[Tensor, Sequence[Arrow]]  # into each card, in topological order


def shortest_path(
    arrows: Arrows, start: Tensor, end: Tensor, on: Collection[Tensor]
) -> list[Tensor]:
    """The fewest cards that lead from one to another, or just those two if none do."""
    towards_end, queue = {end: end}, [end]
    for node in queue:
        for source, _ in arrows[node]:
            if source in on and source not in towards_end:
                towards_end[source] = node
                queue.append(source)
    path = [start]
    while path[-1] is not end:
        path.append(towards_end.get(path[-1], end))
    return path


def nearest(arrows: Arrows, path: list[Tensor], count: int) -> list[Tensor]:
    """A path to the output, or its two ends if it is too long, and then the cards nearest it."""
    if len(path) > count:
        half = max(count // 2, 1)
        path = path[:half] + path[-max(count - half, 1) :]
    found = dict.fromkeys(path)
    queue = list(found)
    for node in queue:
        for source, _ in arrows[node]:
            if len(found) < count and source not in found:
                found[source] = None
                queue.append(source)
    # Each leaf comes just before its first use, which Graphviz takes as a hint for its place.
    inner = sorted((node for node in found if not node.is_leaf), key=lambda node: node.serial)
    used = [each for node in inner for each in (*(a.source for a in arrows[node]), node)]
    ordered = [node for node in dict.fromkeys(used) if node in found]
    return [*found.keys() - set(ordered), *ordered]  # only the path's start can be out of use
