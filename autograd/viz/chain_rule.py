"""`explain`: a derivative as a sum over paths, and each path as a product of factors."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any, overload

import numpy as np

from autograd.tensor import Tensor
from autograd.viz import text
from autograd.viz.explanation import Comparison, Explanation, Factor, Path, product
from autograd.viz.paths import Element, Link, PathFinder
from autograd.viz.survey import Survey

Route = tuple[Link, ...]  # the operations that one factor stands for


@overload
def explain(output: Tensor, wrt: Tensor, *, max_paths: int = ...) -> Explanation: ...
@overload
def explain(output: Tensor, wrt: Sequence[Tensor], *, max_paths: int = ...) -> Comparison: ...
@overload
def explain(
    output: Tensor, wrt: Tensor, other: Tensor, /, *more: Tensor, max_paths: int = ...
) -> Comparison: ...


def explain(output: Tensor, wrt: Any, *more: Any, max_paths: int = 8) -> Explanation | Comparison:
    """Write out the chain rule for ∂output/∂wrt, in symbols and then in numbers.

    `wrt` is a tensor of one number, or one element such as `weight[0, 1]`. Given several, the
    factors that they share are marked. Each operation is a factor, unless a tensor on the way has
    a name: then the operations between named tensors fold into one factor. Only the `max_paths`
    largest paths are listed, but the total is that of all. No `.grad` changes.

    >>> x = Tensor(3.0, requires_grad=True, name="x")
    >>> explanation = explain(x * x, x)
    >>> explanation.total, len(explanation.paths)
    (6.0, 2)
    """
    survey = Survey(output, "explain")
    if output.size != 1:
        raise ValueError(
            f"explain needs an output of one number, not shape {output.shape}: index or sum it"
        )
    if max_paths < 1:
        raise ValueError(f"max_paths is at least 1, not {max_paths}")
    several = isinstance(wrt, list | tuple)
    tensors = [*wrt, *more] if several else [wrt, *more]
    if not tensors:
        raise ValueError("explain needs at least one tensor to differentiate by")
    finders = [PathFinder(survey, _start(survey, tensor)) for tensor in tensors]
    routes = [_folded(finder, max_paths) for finder in finders]
    factors = _factors(survey, routes)
    explanations = [
        Explanation(
            output=survey.names[output],
            wrt=_name(survey, finder.start),
            total=float(np.ravel(survey.gradients[finder.start.node])[finder.start.flat_index]),
            paths=[Path([factors[route] for route in path]) for path in paths],
            path_count=int(finder.count) if math.isfinite(finder.count) else math.inf,
        )
        for finder, paths in zip(finders, routes, strict=True)
    ]
    return Comparison(explanations) if several or more else explanations[0]


def _start(survey: Survey, wrt: Tensor) -> Element:
    node, index = survey.locate(wrt, "explain")
    name = survey.names[node]
    if index is None:
        raise ValueError(
            f"explain works on one number at a time, and was given shape {wrt.shape} of {name}. "
            f"Pass one element, such as {name}{text.subscript([0] * node.ndim)}"
        )
    if node not in survey.gradients:
        raise ValueError(f"{name} has no gradient to explain: make it with requires_grad=True")
    return Element.of(node, index)


def _name(survey: Survey, element: Element) -> str:
    node, index = element.node, element.flat_index
    where = text.subscript(np.unravel_index(index, node.shape)) if node.size > 1 else ""
    return survey.names[node] + where


def _folded(finder: PathFinder, most: int) -> list[list[Route]]:
    """Cut each path at the named tensors, or at every tensor if none on the way is named."""
    inner = finder.nodes[1:-1]
    stops = {node for node in inner if node.name} or set(inner)
    paths: list[list[Route]] = []
    for links in finder.largest(most):
        ends = [at + 1 for at, link in enumerate(links) if link.operand.node in stops]
        cuts = pairwise([0, *ends, len(links)])
        paths.append([tuple(links[first:last]) for first, last in cuts if last > first])
    return paths


def _factors(survey: Survey, routes: list[list[list[Route]]]) -> dict[Route, Factor]:
    """One factor for each route that any of the explanations takes."""
    users: Counter[Route] = Counter()
    for paths in routes:
        users.update(dict.fromkeys(chain.from_iterable(paths), 1))
    by_ends: defaultdict[tuple[Element, Element], list[Route]] = defaultdict(list)
    for route in users:
        by_ends[route[0].result, route[-1].operand].append(route)
    return {
        route: Factor(
            of=_name(survey, result),
            wrt=_name(survey, operand),
            value=product(link.derivative for link in route),
            shared=users[route] > 1,
            via=_via(survey, route, [other for other in rivals if other is not route]),
        )
        for (result, operand), rivals in by_ends.items()
        for route in rivals
    }


def _via(survey: Survey, route: Route, others: list[Route]) -> str:
    """Tell a route from others with the same two ends, by the turns that it takes."""
    turns = {}
    for other in others:
        at, link, rival = next(
            (at, link, rival)
            for at, (link, rival) in enumerate(zip(route, other, strict=False))
            if link != rival
        )
        if link.operand == rival.operand or link is route[-1]:
            turns[at] = f"input {link.position + 1}"
            if len(route) > 1:
                turns[at] += f" of {_name(survey, link.result)}"
        else:
            turns.setdefault(at, _name(survey, link.operand))
    return ", ".join(turns[at] for at in sorted(turns))
