"""`gradcheck`: the engine's derivatives against finite differences."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd.errors import GradientError
from autograd.interop import trees
from autograd.mode import changed_mode, no_grad
from autograd.tensor import Tensor, as_tensor
from autograd.transforms.layering import Sandbox
from autograd.transforms.linear import Derivative
from autograd.transforms.nesting import arrays_in, joined, with_arrays
from autograd.transforms.recording import as_outputs

# The gradient that the rules are given. With 1, a rule that forgets to multiply by it would pass.
_SEED = -1.5


def gradcheck(
    f: Callable[..., Any],
    *args: Any,
    eps: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
) -> bool:
    """Return True if the derivatives of `f(*args)` match central differences, or else raise.

    It checks the tensors that require a gradient or, if there are none, every float argument.
    They are checked in float64. No tensor is changed, so they may be a model's parameters.
    Each call of `f` gets the same random numbers from `autograd.random`.

    The step `eps` and the tolerances suit the lowest precision that `f` computes in. In float64
    they are 6e-6, 1e-5 and 1e-8. At a kink, such as `relu` at 0, differences rightly disagree.
    """
    arrays = arrays_in(args)
    owners = [at for at, arg in enumerate(args) for _ in arrays_in([arg])]
    leaves = {at: _as_leaf(arrays[at]) for at in _positions_to_check(arrays)}
    centres = {leaf: leaf.numpy().astype(np.float64) for leaf in leaves.values()}

    def run(values: dict[Tensor, NDArray[Any]]) -> Tensor:
        sandbox = Sandbox(centres | values)
        with changed_mode(grad_enabled=True, no_grad_since=0, interpreter=sandbox):
            given = [leaves[at].copy() if at in leaves else x for at, x in enumerate(arrays)]
            return joined(trees.leaves(as_outputs(f(*with_arrays(args, given)))))

    output = run({})
    with changed_mode(grad_enabled=True):
        derivative = Derivative(output * _SEED, [*leaves.values()])
    with no_grad(), changed_mode(interpreter=Sandbox(centres)):
        found = [x.numpy().reshape(output.shape + x.shape[1:]) / _SEED for x in derivative.rows()]
    used = [x.dtype for node in derivative.graph for x in node.saved if hasattr(x, "dtype")]
    precision = max([float(np.finfo(x).eps) for x in used if x.kind == "f"], default=2.0**-52)
    is_double = precision < 1e-12
    limits = (
        precision ** (1 / 3) if eps is None else eps,
        (1e-5 if is_double else 1e-2) if rtol is None else rtol,
        (1e-8 if is_double else 1e-4) if atol is None else atol,
    )
    for (at, leaf), derivatives in zip(leaves.items(), found, strict=True):
        label = f"argument {owners[at]}" + (f" ({leaf.name})" if leaf.name else "")

        def run_at(point: NDArray[Any], leaf: Tensor = leaf) -> NDArray[Any]:
            return run({leaf: point}).numpy().astype(np.float64)

        _compare(run_at, centres[leaf], label, derivatives, precision, *limits)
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


def _compare(
    run_at: Callable[[NDArray[Any]], NDArray[Any]],
    centre: NDArray[Any],
    label: str,
    derivatives: NDArray[Any],
    precision: float,
    eps: float,
    rtol: float,
    atol: float,
) -> None:
    for index in np.ndindex(centre.shape):
        found, size = derivatives[(..., *index)], abs(float(centre[index]))
        expected, noise = _central_difference(run_at, centre, index, eps * max(size, 1))
        noise = np.nan_to_num(noise, posinf=0)
        wrong = ~np.isclose(found, expected, rtol, atol + 4 * precision * noise)
        if wrong.any():  # a shorter step may stay clear of a kink or a singularity nearby
            closer, _ = _central_difference(run_at, centre, index, eps * min(size or 1, 1) / 8)
            wrong &= ~np.isclose(found, closer, rtol, atol)
        if wrong.any():
            where = tuple(np.argwhere(wrong)[0].tolist())
            raise GradientError(
                f"the derivative of output{list(where) or ''} with respect to "
                f"{label}{f', element {list(index)},' if index else ''} at {centre[index]:.8g} "
                f"is {found[where]:.8g}, but finite differences give {expected[where]:.8g}"
            )


@np.errstate(all="ignore")
def _central_difference(
    run_at: Callable[[NDArray[Any]], NDArray[Any]],
    centre: NDArray[Any],
    index: tuple[int, ...],
    step: float,
) -> tuple[NDArray[Any], NDArray[Any]]:
    """The slope along one element, and how much it magnifies rounding errors."""
    shift = np.zeros_like(centre)
    shift[index] = step
    ahead, behind = run_at(np.asarray(centre + shift)), run_at(np.asarray(centre - shift))
    return np.asarray((ahead - behind) / (2 * step)), np.asarray(abs(ahead) / step)
