"""Before anything is timed, it must give the same numbers as glassgrad's eager mode."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

Step: TypeAlias = Callable[..., Any]


def first_losses(step: Step, batches: Sequence[tuple[Any, ...]]) -> list[float]:
    """Three steps on one batch, so that the gradient and the update show in the loss."""
    return [float(step(*batches[0]).item()) for _ in range(3)]


def require_close(found: Any, expected: Any, tolerance: float = 1e-4) -> None:
    found, expected = np.asarray(found), np.asarray(expected)
    error = np.abs(found - expected).max() / np.abs(expected).max()
    if found.shape != expected.shape or not error <= tolerance:
        raise RuntimeError(f"its results differ from eager mode's by {error:.2g} of their size")


def checked(step: Step, batches: Sequence[tuple[Any, ...]], expected: list[float]) -> Step:
    require_close(first_losses(step, batches), expected)
    return step
