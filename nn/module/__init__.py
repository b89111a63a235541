"""`Module`: a function with parameters, which it finds by looking through its own attributes.

`base` has the class. `members` is the search, which `contents` takes into other objects, and
`reading` tells it the state that `forward` keeps from mere results. `state` loads values, `modes`
holds what differs from thread to thread, `twins` makes cheap copies, and `evaluation` runs a model
in evaluation mode without changing it.
"""

from nn.module.base import Listing as Listing
from nn.module.base import Module
from nn.module.evaluation import evaluating
from nn.module.modes import observing
from nn.module.parameter import Parameter

__all__ = ["Module", "Parameter", "evaluating", "observing"]
