"""`einsum` and its relatives, as one matrix product per pair of operands."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from autograd.composites import reductions
from autograd.composites.axes import axes_in_order_given
from autograd.composites.shapes import moveaxis, reshape
from autograd.errors import ShapeError
from autograd.primitives import elementwise, gathering

if TYPE_CHECKING:
    from autograd.tensor import Tensor

Labels: TypeAlias = list[str | int]  # one per axis: a letter, or a number for an axis of `...`


def dot(a: Tensor, b: Any) -> Tensor:
    """`a @ b` for vectors and matrices, and as NumPy's `dot` for other ranks."""
    if a.ndim == 0 or np.ndim(b) == 0:
        return elementwise.multiply(a, b)
    product: Tensor = a @ b if np.ndim(b) <= 2 else tensordot(a, b, (-1, -2))
    return product


def tensordot(a: Tensor, b: Tensor, axes: Any = 2) -> Tensor:
    """Sum the products over some axes of a and the matching axes of b."""
    of_a, of_b = axes if np.iterable(axes) else (range(-axes, 0), range(axes))
    of_a = axes_in_order_given("tensordot", of_a, a.shape)
    of_b = axes_in_order_given("tensordot", of_b, b.shape)
    if [a.shape[axis] for axis in of_a] != [b.shape[axis] for axis in of_b]:
        raise ShapeError(f"tensordot cannot pair axes {of_a} of {a.shape} with {of_b} of {b.shape}")
    left: Labels = [*range(a.ndim)]
    right: Labels = [of_a[of_b.index(n)] if n in of_b else a.ndim + n for n in range(b.ndim)]
    return _multiply((a, left), (b, right), set(left) ^ set(right))[0]


def einsum(subscripts: str, operands: Sequence[Tensor]) -> Tensor:
    inputs, output = _parse(subscripts, operands)
    lengths = _lengths(subscripts, inputs, operands)
    terms = [_simplify(x, labels, lengths) for x, labels in zip(operands, inputs, strict=True)]

    def needed_after(*used: int) -> set[str | int]:
        others = [labels for at, (_, labels) in enumerate(terms) if at not in used]
        return set(output).union(*others)

    def growth(pair: tuple[int, int]) -> tuple[bool, int]:
        (a, left), (b, right) = (terms[at] for at in pair)
        size = math.prod(lengths[label] for label in {*left, *right} & needed_after(*pair))
        return set(left).isdisjoint(right), size - a.size - b.size

    terms = [_sum_except(*term, needed_after(at)) for at, term in enumerate(terms)]
    while len(terms) > 1:  # the pair that saves the most memory goes first
        pair = min(itertools.combinations(range(len(terms)), 2), key=growth)
        product = _multiply(terms[pair[0]], terms[pair[1]], needed_after(*pair))
        terms = [term for at, term in enumerate(terms) if at not in pair] + [product]
    return _arrange(*terms[0], *[[label] for label in output])


def _parse(subscripts: str, operands: Sequence[Tensor]) -> tuple[list[Labels], Labels]:
    """Label every axis. Those of `...` count from the right, as broadcasting lines them up."""

    def labels(term: str, spare: int) -> Labels:
        before, dots, after = term.partition("...")
        if not all(letter.isalpha() for letter in before + after):
            raise ValueError(f"einsum subscripts are letters and one '...' each, not {term!r}")
        return [*before, *range(-spare if dots else 0, 0), *after]

    given, arrow, wanted = subscripts.replace(" ", "").partition("->")
    terms = given.split(",")
    if len(terms) != len(operands):
        raise ValueError(f"einsum {subscripts!r} takes {len(terms)} operands, not {len(operands)}")
    inputs = [labels(t, x.ndim - len(t) + 3) for t, x in zip(terms, operands, strict=True)]
    counts = Counter(itertools.chain(*inputs))
    spare = sum(isinstance(label, int) for label in counts)
    once = sorted(label for label, count in counts.items() if isinstance(label, str) and count == 1)
    output = labels(wanted if arrow else "..." + "".join(once), spare)
    if len(set(output)) < len(output) or not counts.keys() >= set(output):
        raise ValueError(f"einsum {subscripts!r}: the output takes letters of the input, once each")
    if spare and -1 not in output:
        raise ValueError(f"einsum {subscripts!r}: the output needs '...' too")
    return inputs, output


def _lengths(
    subscripts: str, inputs: list[Labels], operands: Sequence[Tensor]
) -> dict[str | int, int]:
    problem = f"einsum {subscripts!r} cannot take {' and '.join(str(x.shape) for x in operands)}"
    lengths: dict[str | int, int] = {}
    for labels, x in zip(inputs, operands, strict=True):
        if len(labels) != x.ndim:
            raise ShapeError(f"{problem}: each axis needs one subscript")
        for label, length in zip(labels, x.shape, strict=True):
            known = lengths.get(label, 1)
            if length != x.shape[labels.index(label)] or (1 != length != known != 1):
                name = label if isinstance(label, str) else "..."
                raise ShapeError(f"{problem}: the lengths of {name!r} differ")
            lengths[label] = length if known == 1 else known
    return lengths


def _simplify(x: Tensor, labels: Labels, lengths: dict[str | int, int]) -> tuple[Tensor, Labels]:
    """Drop the axes that broadcast, and take the diagonal of those that share a label."""
    labels = [label for label, n in zip(labels, x.shape, strict=True) if n == lengths[label]]
    if len(labels) < x.ndim:
        x = reshape(x, [lengths[label] for label in labels])
    for label, count in Counter(labels).items():
        if count > 1:
            shared = [axis for axis, other in enumerate(labels) if other == label]
            diagonal = [np.arange(lengths[label])] * count
            x = gathering.gather(moveaxis(x, shared, range(count)), *diagonal)
            labels = [label, *[other for other in labels if other != label]]
    return x, labels


def _sum_except(x: Tensor, labels: Labels, needed: set[str | int]) -> tuple[Tensor, Labels]:
    summed = [axis for axis, label in enumerate(labels) if label not in needed]
    return reductions.sum(x, summed) if summed else x, [n for n in labels if n in needed]


def _arrange(x: Tensor, labels: Labels, *groups: Labels) -> Tensor:
    """Put the axes in the order of the groups, and merge each group into one axis."""
    lengths = dict(zip(labels, x.shape, strict=True))
    x = moveaxis(x, [labels.index(label) for group in groups for label in group], range(x.ndim))
    shape = tuple(math.prod(lengths[label] for label in group) for group in groups)
    return x if shape == x.shape else reshape(x, shape)


def _multiply(
    first: tuple[Tensor, Labels], second: tuple[Tensor, Labels], needed: set[str | int]
) -> tuple[Tensor, Labels]:
    (a, left), (b, right) = first, second
    batch = [label for label in left if label in right and label in needed]
    summed = [label for label in left if label in right and label not in needed]
    rows = [label for label in left if label not in right]
    columns = [label for label in right if label not in left]
    lengths = dict(zip(left + right, a.shape + b.shape, strict=True))
    stack = [[label] for label in batch]
    a, b = _arrange(a, left, *stack, rows, summed), _arrange(b, right, *stack, summed, columns)
    product = a @ b if summed else a * b
    labels = batch + rows + columns
    shape = tuple(lengths[label] for label in labels)
    return product if product.shape == shape else reshape(product, shape), labels
