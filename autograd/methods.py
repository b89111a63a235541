"""The composites that take one tensor, attached as methods: `x.mean()` is `mean(x)`."""

from typing import Self

from autograd.composites import elementwise, products, reductions, shapes
from autograd.operand import Operand


class Methods(Operand):
    __slots__ = ()

    exp, expm1 = elementwise.exp, elementwise.expm1
    log, log1p = elementwise.log, elementwise.log1p
    sqrt, abs = elementwise.sqrt, elementwise.absolute
    sin, cos, arctan = elementwise.sin, elementwise.cos, elementwise.arctan
    tanh, sigmoid = elementwise.tanh, elementwise.sigmoid
    relu, softplus = elementwise.relu, elementwise.softplus
    erf, gelu, silu = elementwise.erf, elementwise.gelu, elementwise.silu
    sign, floor, isfinite = elementwise.sign, elementwise.floor, elementwise.isfinite
    clip = elementwise.clip
    copy = elementwise.copy
    dot = products.dot

    sum = reductions.sum
    mean = reductions.mean
    mean_square = reductions.mean_square
    var = reductions.var
    std = reductions.std
    prod = reductions.prod
    max = reductions.max
    min = reductions.min
    any = reductions.any
    all = reductions.all
    norm = reductions.norm
    logsumexp = reductions.logsumexp
    softmax = reductions.softmax
    log_softmax = reductions.log_softmax
    cumsum = reductions.cumsum
    argmax = reductions.argmax
    argmin = reductions.argmin
    argsort = reductions.argsort

    reshape = shapes.reshape
    ravel = flatten = shapes.ravel
    swapaxes = shapes.swapaxes
    transpose = shapes.transpose
    squeeze = shapes.squeeze
    expand_dims = shapes.expand_dims

    @property
    def T(self) -> Self:
        """The tensor with its axes reversed."""
        return shapes.transpose(self)
