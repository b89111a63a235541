"""Random numbers for initializers, dropout and shuffling.

The generator's whole state is one integer in a tensor. A draw is ordinary arithmetic on it, so a
compiled function draws afresh on each call, and draws just what eager mode would.
"""

import functools
import math
import operator
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from autograd.composites.shapes import as_shape
from autograd.primitives import Value
from autograd.primitives.noise import COUNTER_STEP, scramble
from autograd.primitives.shapes import reshape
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


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Draw from a private stream in this block, leaving other code and other threads alone."""
    token = _counter.set(_counter_at(_state_for(seed)))
    try:
        yield
    finally:
        _counter.reset(token)


def get_state() -> int:
    """The generator's state, for `set_state`."""
    return int(current_counter().item())


def set_state(state: int) -> None:
    """Go back to a state that `get_state` returned."""
    current_counter().assign(_counter_at(state))


def _offsets(count: int) -> NDArray[np.uint64]:
    return np.arange(1, count + 1, dtype=np.uint64) * COUNTER_STEP


_remembered_offsets = functools.lru_cache(maxsize=16)(_offsets)


def _bits(count: int) -> Value:
    """A vector with 53 random bits in each element."""
    counter = current_counter()
    start = counter._read()
    offsets = _remembered_offsets(count) if count <= 2**16 else _offsets(count)
    if count > 0:
        counter._value = start + offsets[-1]
    return scramble(start + offsets)


def bernoulli(probability: float, shape: int | Sequence[int] = ()) -> Tensor:
    """Booleans, each true with this probability."""
    if not 0 <= probability <= 1:
        raise ValueError(f"a probability lies between 0 and 1, not {probability}")
    shape = as_shape(shape)
    return wrap(reshape(_bits(math.prod(shape)) < round(probability * 2**53), shape=shape))


def uniform(shape: int | Sequence[int] = (), dtype: DTypeLike = np.float64) -> Tensor:
    """Numbers spread evenly over [0, 1)."""
    shape = as_shape(shape)
    fraction = wrap(reshape(_bits(math.prod(shape)), shape=shape)).astype(np.float64) * 2.0**-53
    # Rounding to a shorter float could otherwise reach 1.
    fraction = fraction.astype(dtype)
    return fraction.clip(max=1 - float(np.finfo(fraction.dtype).epsneg))


def normal(shape: int | Sequence[int] = (), dtype: DTypeLike = np.float64) -> Tensor:
    """Numbers with mean 0 and standard deviation 1, by the Box-Muller transform."""
    radius = (-2 * (1 - uniform(shape)).log()).sqrt()
    return (radius * (2 * math.pi * uniform(shape)).cos()).astype(dtype)


def randint(low: int, high: int, shape: int | Sequence[int] = ()) -> Tensor:
    """Integers from `low` up to, but not including, `high`."""
    count = operator.index(high) - operator.index(low)
    if not 0 < count <= 2**53:
        raise ValueError(f"randint needs high − low to be from 1 to 2⁵³, not {high} − {low}")
    return (uniform(shape) * count).astype(np.int64) + low


def categorical(logits: Any, axis: int = -1) -> Tensor:
    """An index along the axis, each with the probability that `softmax(logits)` gives it."""
    logits = as_tensor(logits).detach()
    # With Gumbel's noise added, the largest logit has just that distribution.
    noise = -(-uniform(logits.shape).clip(2.0**-54).log()).log()
    return (logits + noise).argmax(axis)


def permutation(count: int) -> NDArray[np.int64]:
    """The numbers below `count` in a random order, as a NumPy array."""
    return wrap(_bits(math.prod(as_shape(count)))).numpy().argsort()
