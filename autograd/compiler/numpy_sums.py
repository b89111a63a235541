"""A long sum of products as dot products, so that the products are never written out."""

from autograd.compiler.memory import Array
from autograd.compiler.numpy_calls import Call
from autograd.compiler.program import VIEWS, Var
from autograd.primitives import elementwise as each
from autograd.primitives import large, reductions
from autograd.primitives.quick import BLAS_DTYPES, LARGE, has_nan

_PRODUCTS = (each.multiply, each.chain)


def is_sum_of_products(total: Var) -> bool:
    product = total.inputs[0]
    if total.primitive is not reductions.sum or product.primitive not in _PRODUCTS:
        return False
    axis, last = total.settings["axis"], len(product.shape) - 1
    return (
        product.size > LARGE
        and product.dtype in BLAS_DTYPES
        and product.shape[last] in large.ROW_LENGTHS
        and (last in axis or axis == tuple(range(last)))
        and all(x.shape == product.shape and x.primitive not in VIEWS for x in product.inputs)
    )


def sum_of_products(total: Var, factors: list[Array], out: Array) -> Call:
    product, (a, b) = total.inputs[0], factors
    along_rows = a.ndim - 1 in total.settings["axis"]
    shape = (*a.shape[:-1], 1) if along_rows else a.shape[-1:]

    def call() -> None:
        sums = large.summed_products(a, b, shape)
        if has_nan(sums):  # in `chain`, zero wins
            out[...] = reductions.sum(product.primitive(a, b), **total.settings)
        else:
            out[...] = reductions.sum(sums, **total.settings) if along_rows else sums

    return call
