"""Random numbers for initializers, dropout and shuffling.

The generator's whole state is one integer in a tensor. A draw is ordinary arithmetic on it, so a
compiled function draws afresh on each call, and draws just what eager mode would.
"""

import math
import operator
import os
from collections.abc import Sequence
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.composites.assignment import as_users
from autograd.composites.shapes import as_shape
from autograd.interop.blocks import Setting, reusable
from autograd.interop.sharing import swap
from autograd.primitives.noise import COUNTER_STEP, scramble
from autograd.tensor import Tensor, as_tensor, wrap

_PERIOD = 2**64


def _counter_at(state: int) -> Tensor:
    # One element and not a scalar, because NumPy warns when scalars wrap around.
    return wrap(np.array([state % _PERIOD], np.uint64))


def _state_for(seed: int) -> int:
    """Scramble the seed, so that neighbouring seeds give unrelated streams."""
    return int(scramble(np.array([(operator.index(seed) + 1) % _PERIOD], np.uint64))[0])


_shared = _counter_at(int.from_bytes(os.urandom(8)))
_counter: ContextVar[Tensor] = ContextVar("counter", default=_shared)
current_counter = _counter.get


def manual_seed(seed: int) -> None:
    """Make initializers, dropout and shuffling repeatable."""
    set_state(_state_for(seed))
    current_counter().name = "seeded"


def _part_from_parent() -> None:
    """Unless a seed was set, each child of a fork draws numbers of its own."""
    if _shared.name is None:
        _shared.assign(_counter_at(int.from_bytes(os.urandom(8))))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_part_from_parent)


@reusable
def seeded(seed: int) -> Setting:
    """Draw from a private stream in this block, leaving other code and other threads alone."""
    return Setting(_counter, _counter_at(_state_for(seed)))


def get_state() -> int:
    """The generator's state, for `set_state`."""
    return int(current_counter().item())


def set_state(state: int) -> None:
    """Go back to a state that `get_state` returned."""
    current_counter().assign(_counter_at(state))


def _bits(shape: int | Sequence[int]) -> Tensor:
    """53 random bits in each element."""
    shape = as_shape(shape)
    count = math.prod(shape)
    offsets = wrap(np.arange(1, count + 1, dtype=np.uint64) * COUNTER_STEP)
    used = _counter_at(count * int(COUNTER_STEP))
    start = swap(current_counter(), "_value", lambda state: (wrap(state) + used)._value)
    return scramble(wrap(start) + offsets).reshape(shape)


def bernoulli(probability: float, shape: int | Sequence[int] = ()) -> Tensor:
    """Booleans, each true with this probability."""
    if not 0 <= probability <= 1:
        raise ValueError(f"a probability lies between 0 and 1, not {probability}")
    return as_users(_bits(shape) < round(probability * 2**53))


def uniform(shape: int | Sequence[int] = (), dtype: DTypeLike = np.float64) -> Tensor:
    """Numbers spread evenly over [0, 1)."""
    fraction = (_bits(shape).astype(np.float64) * 2.0**-53).astype(dtype)
    # Rounding to a shorter float could otherwise reach 1.
    return as_users(fraction.clip(max=1 - float(np.finfo(fraction.dtype).epsneg)))


def normal(shape: int | Sequence[int] = (), dtype: DTypeLike = np.float64) -> Tensor:
    """Numbers with mean 0 and standard deviation 1, by the Box-Muller transform."""
    radius = (-2 * (1 - uniform(shape)).log()).sqrt()
    return as_users((radius * (2 * math.pi * uniform(shape)).cos()).astype(dtype))


def randint(low: int, high: int, shape: int | Sequence[int] = ()) -> Tensor:
    """Integers from `low` up to, but not including, `high`."""
    count = operator.index(high) - operator.index(low)
    if not 0 < count <= 2**53:
        raise ValueError(f"randint needs high − low to be from 1 to 2⁵³, not {high} − {low}")
    return as_users((uniform(shape) * count).astype(np.int64) + low)


def categorical(logits: Any, axis: int = -1) -> Tensor:
    """An index along the axis, each with the probability that `softmax(logits)` gives it."""
    logits = as_tensor(logits).detach()
    # With Gumbel's noise added, the largest logit has just that distribution.
    noise = -(-uniform(logits.shape).clip(2.0**-54).log()).log()
    noisy: Tensor = logits + noise
    return noisy.argmax(axis)


def permutation(count: int) -> NDArray[np.int64]:
    """The numbers below `count` in a random order, as a NumPy array."""
    return _bits(count).ravel().numpy().argsort()
