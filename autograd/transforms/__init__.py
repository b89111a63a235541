"""Functions that take a function and give another: its derivatives, or its map over an axis."""

from autograd.transforms.derivatives import grad, hessian, jacobian, jvp, value_and_grad, vjp
from autograd.transforms.mapping import vmap

__all__ = ["grad", "hessian", "jacobian", "jvp", "value_and_grad", "vjp", "vmap"]
