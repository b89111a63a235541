"""What the losses share: weights, the reduction, and a warning."""

from typing import Any

from autograd import ShapeError, Tensor, as_tensor, require, warn_once, where

_REARRANGEMENTS = ("reshape", "transpose", "select", "astype")


def warn_if_squashed(loss: str, prediction: Any, function: str) -> None:
    """Warn if a loss that applies `function` itself is given that function's result."""
    while isinstance(prediction, Tensor) and prediction.primitive is not None:
        if prediction.primitive.name == function:
            warn_once(
                f"{loss} takes logits and applies {function} itself, but was given the result of "
                f"a {function}, so the model will learn poorly. Remove the model's last {function}"
            )
        if prediction.primitive.name not in _REARRANGEMENTS:
            return
        prediction = prediction.inputs[0]


def checked_weights(name: str, given: Any, count: int, like: Tensor) -> Tensor:
    """A vector of `count` weights. A dict gives some by index, and the rest are 1."""
    if isinstance(given, dict):
        if unknown := [key for key in given if key not in range(count)]:
            raise ValueError(f"{name} has keys {unknown}, which are not from 0 to {count - 1}")
        given = [given.get(index, 1.0) for index in range(count)]
    weights = as_tensor(given).astype(like.dtype)
    if weights.shape not in ((count,), (count, 1)):
        raise ShapeError(f"{name} needs {count} weights, not shape {weights.shape}")
    require((weights >= 0) & weights.isfinite(), f"each {name} must be at least 0 and finite")
    return weights.ravel()


def weighted(losses: Tensor, weights: Tensor) -> Tensor:
    """The product, in which 0 × inf is 0: what has no weight costs nothing."""
    return weights * where((weights > 0) | losses.isfinite(), losses, 0)


def reduce(
    losses: Tensor, reduction: str, sample_weight: Any, counts: Tensor | None = None
) -> Tensor:
    """`counts` holds the weight that each loss has been given already, for the mean's divisor."""
    if reduction not in ("mean", "sum", "none"):
        raise ValueError(f'reduction is "mean", "sum" or "none", not {reduction!r}')
    if sample_weight is not None:
        rows = len(losses) if losses.ndim else 1
        per_row = checked_weights("sample_weight", sample_weight, rows, losses)
        per_row = per_row.reshape(losses.shape[:1] + (1,) * (losses.ndim - 1))
        losses, counts = weighted(losses, per_row), per_row if counts is None else counts * per_row
    if reduction != "mean":
        return losses.sum() if reduction == "sum" else losses
    if not losses.size:
        raise ValueError("a mean loss needs at least one row, and this batch has none")
    if counts is None:
        return losses.mean() if losses.ndim else losses
    total = counts.sum() * (losses.size // counts.size)
    return losses.sum() / where(total > 0, total, 1)
