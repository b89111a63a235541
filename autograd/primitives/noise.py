"""Random bits as a pure function of a counter, so that every backend draws the same numbers."""

import numpy as np

from autograd.primitive import define
from autograd.values import Value

# The constants of SplitMix64 (Steele, Lea and Flood, 2014).
COUNTER_STEP = np.uint64(0x9E3779B97F4A7C15)
_FIRST = np.uint64(0xBF58476D1CE4E5B9)
_SECOND = np.uint64(0x94D049BB133111EB)
_BY_30, _BY_27, _BY_31, _BY_11 = np.array([30, 27, 31, 11], np.uint64)


def _scramble(counter: Value) -> Value:
    """Turn a 64-bit counter into 53 random bits: as many as a float64 holds."""
    bits = (counter ^ (counter >> _BY_30)) * _FIRST
    bits = (bits ^ (bits >> _BY_27)) * _SECOND
    return (bits ^ (bits >> _BY_31)) >> _BY_11


scramble = define("scramble", _scramble, elementwise=True)
