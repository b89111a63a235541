"""`gradcheck`: the engine's derivatives against finite differences."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd import functions, random
from autograd.errors import GradientError
from autograd.graph import topological_order
from autograd.jacobians import jacobians
from autograd.mode import changed_mode
from autograd.tensor import Tensor, as_tensor
from autograd.transforms import as_output


def gradcheck(
    f: Callable[..., Any],
    *args: Any,
    eps: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> bool:
    """Return True if the derivatives of `f(*args)` match central differences, or else raise.

    It checks the tensors that require a gradient or, if there are none, every float argument.
    They are checked in float64 and left as they were, so they may be a model's parameters.
    Each call of `f` gets the same random numbers from `autograd.random`.

    The step `eps` and the tolerances suit the lowest precision that `f` computes in. In float64
    they are 6e-6, 1e-5 and 1e-8. At a kink, such as `relu` at 0, differences rightly disagree.
    """
    leaves = {at: _as_leaf(args[at]) for at in _positions_to_check(args)}
    state = random.get_state()

    def run() -> Tensor:
        random.set_state(state)
        result = f(*[leaves[at].copy() if at in leaves else arg for at, arg in enumerate(args)])
        if isinstance(result, tuple):
            return functions.concatenate(result, axis=None)
        return as_output(result)

    with changed_mode(grad_enabled=True, differentiating=True), _in_float64([*leaves.values()]):
        graph = topological_order(run())
        found = jacobians(graph, [*leaves.values()])
        floats = [node.dtype for node in graph if node.dtype.kind == "f"] or [np.dtype(float)]
        precision = max(float(np.finfo(dtype).eps) for dtype in floats)
        is_double = precision < 1e-12
        limits = (
            precision ** (1 / 3) if eps is None else eps,
            (1e-5 if is_double else 1e-2) if rtol is None else rtol,
            (1e-8 if is_double else 1e-4) if atol is None else atol,
        )
        for (at, leaf), derivatives in zip(leaves.items(), found, strict=True):
            label = f"argument {at}" + (f" ({leaf.name})" if leaf.name else "")
            _compare(run, leaf, label, derivatives.numpy(), precision, *limits)
    return True


def _positions_to_check(args: Sequence[Any]) -> list[int]:
    """Integers may be labels or axes, so they are checked only if nothing else is there."""
    wanted = [at for at, arg in enumerate(args) if isinstance(arg, Tensor) and arg.requires_grad]
    if wanted:
        return wanted
    kinds = [np.asarray(arg).dtype.kind if _is_data(arg) else "O" for arg in args]
    for accepted in ("f", "iu"):
        if wanted := [at for at, kind in enumerate(kinds) if kind in accepted]:
            return wanted
    raise TypeError("gradcheck(f, *args) needs a number, an array or a tensor to check f at")


def _is_data(arg: Any) -> bool:
    return isinstance(arg, int | float | list | tuple) or hasattr(arg, "__array__")


def _as_leaf(arg: Any) -> Tensor:
    tensor = as_tensor(arg)
    if tensor.is_leaf and tensor.requires_grad:
        return tensor
    return Tensor(tensor.detach(), requires_grad=True, name=tensor.name)


@contextmanager
def _in_float64(leaves: list[Tensor]) -> Iterator[None]:
    originals = [leaf._read() for leaf in leaves]
    try:
        for leaf, value in zip(leaves, originals, strict=True):
            leaf._value = value.astype(np.float64)
        yield
    finally:
        for leaf, value in zip(leaves, originals, strict=True):
            leaf._value = value


def _compare(
    run: Callable[[], Tensor],
    leaf: Tensor,
    label: str,
    derivatives: NDArray[Any],
    precision: float,
    eps: float,
    rtol: float,
    atol: float,
) -> None:
    for index in np.ndindex(leaf.shape):
        found, size = derivatives[(..., *index)], abs(float(leaf.data[index]))
        expected, noise = _central_difference(run, leaf, index, eps * max(size, 1))
        noise = np.nan_to_num(noise, posinf=0)
        wrong = ~np.isclose(found, expected, rtol, atol + 4 * precision * noise)
        if wrong.any():  # a shorter step may stay clear of a kink or a singularity nearby
            closer, _ = _central_difference(run, leaf, index, eps * min(size or 1, 1) / 8)
            wrong &= ~np.isclose(found, closer, rtol, atol)
        if wrong.any():
            where = tuple(np.argwhere(wrong)[0].tolist())
            raise GradientError(
                f"the derivative of output{list(where) or ''} with respect to "
                f"{label}{f', element {list(index)},' if index else ''} at {leaf.data[index]:.8g} "
                f"is {found[where]:.8g}, but finite differences give {expected[where]:.8g}"
            )


@np.errstate(all="ignore")
def _central_difference(
    run: Callable[[], Tensor], leaf: Tensor, index: tuple[int, ...], step: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The slope along one element, and how much it magnifies rounding errors."""
    centre = leaf.numpy()
    sides = []
    for shift in (step, -step):
        moved = centre.copy()
        moved[index] += shift
        leaf.assign(moved)
        sides.append(run().numpy().astype(np.float64))
    leaf.assign(centre)
    return np.asarray((sides[0] - sides[1]) / (2 * step)), np.asarray(abs(sides[0]) / step)
