"""Adds the copies and reshapes that let kernels read their operands where they lie."""

import math

import numpy as np

from autograd.compiler.building import Builder
from autograd.compiler.program import COPY, VIEWS, Program, Var, needed_for
from autograd.primitives import Primitive, Shape, gathering, products, shapes


def _is_dense(var: Var) -> bool:
    while var.primitive is shapes.reshape:
        var = var.inputs[0]
    return var.primitive not in VIEWS


def lay_out(program: Program) -> Program:
    builder = Builder()

    def dense(var: Var) -> Var:
        return var if _is_dense(var) else builder.add(COPY, (var,), {}, var.shape, var.dtype)

    def view(primitive: Primitive, var: Var, shape: Shape) -> Var:
        if var.shape == shape:
            return var
        if primitive is shapes.reshape:
            var = dense(var)
        return builder.add(primitive, (var,), {"shape": shape}, shape, var.dtype)

    def matrix(x: Var) -> Var:
        return x if x.primitive is shapes.transpose and _is_dense(x.inputs[0]) else dense(x)

    for var in program.body:
        if var.primitive is shapes.reshape:
            if [n for n in var.inputs[0].shape if n != 1] != [n for n in var.shape if n != 1]:
                var.inputs = (dense(var.inputs[0]),)
        elif var.primitive in (products.matmul, products.chain_matmul):
            a, b = (builder.cast(operand, var.dtype) for operand in var.inputs)
            var.inputs = (matrix(a), matrix(b))
            if len(b.shape) <= 2 and not len(a.shape) == len(b.shape) == 2:
                a = view(shapes.reshape, a, (math.prod(a.shape[:-1]), a.shape[-1]))
                b = view(shapes.reshape, b, (*b.shape, 1)[:2])
                shape = (a.shape[0], b.shape[1])
                flat = builder.add(var.primitive, (matrix(a), matrix(b)), {}, shape, var.dtype)
                var.primitive, var.inputs = COPY, (view(shapes.reshape, flat, var.shape),)
        elif var.primitive in (gathering.gather, gathering.scatter):
            source, *indices = var.inputs
            shape = np.broadcast_shapes(*[index.shape for index in indices])
            indices = [view(shapes.broadcast_to, index, shape) for index in indices]
            var.inputs = tuple(map(dense, [source, *indices]))
        builder.in_order.append(var)
    body = needed_for(program.body, builder.in_order)
    return Program(program.inputs, body, program.results, program.updates)
