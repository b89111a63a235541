"""`Module`: a function with parameters, which it finds by looking through its own attributes.

`base` has the class. `members` is the search, which `contents` takes into other objects, and
`reading` tells it the state that `forward` keeps from mere results. `state` loads values, `modes`
holds what differs from thread to thread, and `twins` makes cheap copies.
"""

from nn.module.base import Listing as Listing
from nn.module.base import Module
from nn.module.modes import evaluating, in_evaluation_mode, observing
from nn.module.parameter import Parameter

__all__ = ["Module", "Parameter", "evaluating", "in_evaluation_mode", "observing"]
