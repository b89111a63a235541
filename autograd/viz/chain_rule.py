"""`explain`: a derivative as a sum over paths, and each path as a product of factors."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import Any, overload

import numpy as np

from autograd.tensor import Tensor
from autograd.viz import text
from autograd.viz.explanation import Comparison, Explanation, Factor, Path, Written, product
from autograd.viz.matrix_form import in_matrix_form, with_shared_marked
from autograd.viz.paths import Element, Link, PathFinder
from autograd.viz.selection import Selection, locate
from autograd.viz.survey import Survey

Route = tuple[Link, ...]  # the operations that one factor stands for


@overload
def explain(output: Tensor, wrt: Tensor, *, max_paths: int = ...) -> Explanation | Any: ...
@overload
def explain(output: Tensor, wrt: Sequence[Tensor], *, max_paths: int = ...) -> Comparison: ...
@overload
def explain(
    output: Tensor, wrt: Tensor, other: Tensor, /, *more: Tensor, max_paths: int = ...
) -> Comparison: ...


def explain(output: Tensor, wrt: Any, *more: Any, max_paths: int = 8) -> Written:
    """Write out the chain rule for ∂output/∂wrt, in symbols and then in numbers.

    For one number, such as `weight[0, 1]`, it is a sum over paths. Each operation is a factor,
    unless a tensor on the way has a name: then the operations between named tensors fold into one
    factor. Only the `max_paths` largest paths are listed, but the total is that of all.

    For a whole array, it is in matrix form: one equation for each gradient on the way. Given
    several tensors, what they share is marked. No `.grad` changes.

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
    parts = [_start(survey, tensor) for tensor in tensors]
    numbers = [Element.of(p.node, p.flat_index) for p in parts if p.flat_index is not None]
    arrays = [in_matrix_form(survey, p.node) for p in parts if p.flat_index is None]
    by_paths, by_rules = (
        iter(_by_paths(survey, numbers, max_paths)),
        iter(with_shared_marked(arrays)),
    )
    found = [next(by_rules) if p.flat_index is None else next(by_paths) for p in parts]
    return Comparison(found) if several or more else found[0]


def _start(survey: Survey, wrt: Tensor) -> Selection:
    part = locate(survey, wrt, "explain")
    name = survey.full_name(part.node)
    if wrt.size > 1 and wrt is not part.node:
        first = text.subscript([0] * part.node.ndim)
        raise ValueError(
            f"explain takes a whole tensor or one element, and was given shape {wrt.shape} of "
            f"{name}. Pass {name}, or an element such as {name}{first}"
        )
    if part.node not in survey.gradients:
        raise ValueError(f"{name} has no gradient to explain: make it with requires_grad=True")
    return part


def _by_paths(survey: Survey, starts: list[Element], most: int) -> list[Explanation]:
    finders = [PathFinder(survey, start) for start in starts]
    routes = [_folded(finder, most) for finder in finders]
    factors = _factors(survey, routes)
    return [
        Explanation(
            output=survey.names[survey.output],
            wrt=_name(survey, finder.start),
            total=float(np.ravel(survey.gradients[finder.start.node])[finder.start.flat_index]),
            paths=[Path([factors[route] for route in path]) for path in paths],
            path_count=int(finder.count) if math.isfinite(finder.count) else math.inf,
        )
        for finder, paths in zip(finders, routes, strict=True)
    ]


def _name(survey: Survey, element: Element) -> str:
    node, index = element.node, element.flat_index
    where = text.subscript(np.unravel_index(index, node.shape)) if node.size > 1 else ""
    return survey.full_name(node) + where


def _folded(finder: PathFinder, most: int) -> list[list[Route]]:
    """Cut each path at the named tensors, or at every tensor if none on the way is named."""
    inner = finder.nodes[1:-1]
    named = {node for node in inner if node.name}
    paths: list[list[Route]] = []
    for links in finder.largest(most):
        ends = [at + 1 for at, link in enumerate(links) if link.operand.node in named]
        ends = ends if named else _past_runs_of_ones(links)
        cuts = pairwise([0, *ends, len(links)])
        paths.append([tuple(links[first:last]) for first, last in cuts if last > first])
    return paths


def _past_runs_of_ones(links: list[Link]) -> list[int]:
    """Cut after each link, except that a run of factors of 1 joins the factor that follows it."""
    ones = [False, *(link.derivative == 1 for link in links), False]
    steps = range(1, len(links) + 1)
    return [at for at in steps if not (ones[at] and (ones[at - 1] or ones[at + 1]))]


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
