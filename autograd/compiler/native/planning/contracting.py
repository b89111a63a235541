"""Matrix products and convolutions. Each is a contraction: Σ a · b, over views of one shape.

A convolution's windows are just another view of the image, so no patches are ever copied.
"""

from autograd.compiler.native.planning.copying import copy
from autograd.compiler.native.planning.steps import Draft, Step, pieces_of
from autograd.compiler.native.planning.tiling import Contraction, in_tiles, is_turned, roles_in
from autograd.compiler.native.planning.views import View, dense_strides, new_view
from autograd.compiler.program import Var
from autograd.primitives import Shape, convolution, products

CONVOLUTIONS = frozenset(
    {convolution.convolve, convolution.convolve_to_input, convolution.convolve_to_weight}
)
CONTRACTIONS = CONVOLUTIONS | {products.matmul, products.chain_matmul}
_FEWEST_TERMS = 128  # in each piece of a sum that is cut for threads to share


def best_order(var: Var) -> Shape | None:
    """Images have their channels last, and weights their outputs: those are the columns."""
    if var.primitive not in CONVOLUTIONS:
        return None
    places = range(2, len(var.shape))
    return (*places, 1, 0) if var.primitive is convolution.convolve_to_weight else (0, *places, 1)


def contract(draft: Draft, var: Var, out: View, addend: View | None) -> None:
    """Write `addend + var` into `out`, which may be the addend itself.

    An unrolled loop asks for the same call many times, so an earlier one is copied if it can be.
    """
    views = [*[draft.views[x] for x in var.inputs], out, *([addend] if addend else [])]
    blocks = [view.block for view in views]
    key = (var.primitive, *var.settings.values(), *[(x[1:], blocks.index(x.block)) for x in views])
    if key in draft.known:
        step, earlier, copied = draft.known[key]
        if all(blocks[at] is earlier[at] for at in copied):
            now = dict(zip(earlier, blocks, strict=True))
            moved = [View(now[x.block], *x[1:]) if x.block in now else x for x in step.views]
            draft.call(step.call, moved)
            return
    before = len(draft.work)
    _lower(draft, _as_contraction(draft, var, out, addend))
    if len(draft.work) == before + 1 and isinstance(step := draft.work[-1], Step):
        used = {view.block for view in step.views}
        draft.known[key] = step, blocks, [at for at, x in enumerate(blocks) if x not in used]


def _as_contraction(draft: Draft, var: Var, out: View, addend: View | None) -> Contraction:
    a, b = (
        x if x.dtype == out.dtype else draft.compute("astype", x, x, dtype=out.dtype)
        for x in map(draft.views.__getitem__, var.inputs)
    )
    overlaps = var.primitive is convolution.convolve_to_input
    if addend != out and (overlaps or (addend and not _runs_with(addend, out))):
        addend = copy(draft, addend or draft.number(0, out.dtype), out)
    spread = _spread_convolution if var.primitive in CONVOLUTIONS else _spread_product
    addend = addend and spread(var, a, b, addend)[2]
    a, b, out = spread(var, a, b, out)
    zero_wins = var.primitive not in (products.matmul, convolution.convolve)
    return Contraction(a, b, addend, out, zero_wins, overlaps)


def _runs_with(addend: View, out: View) -> bool:
    """Whether the addend's elements lie side by side along the same axis as those of `out`."""
    size = out.dtype.itemsize
    return size in out.strides and addend.strides[out.strides.index(size)] == size


def _spread_product(var: Var, a: View, b: View, out: View) -> tuple[View, View, View]:
    """Views of shape (*stack, rows, columns, terms)."""
    if len(b.shape) == 1:
        b, out = b.select((..., None)), out.select((..., None))
    if len(a.shape) == 1:
        a, out = a.select((None,)), out.select((..., None, slice(None)))
    shape, rank = (*out.shape, a.shape[-1]), len(b.shape)
    a = a.select((..., None, slice(None)))
    b = b.transpose((*range(rank - 2), rank - 1, rank - 2))
    b = b.select((..., None, slice(None), slice(None)))
    return a.broadcast_to(shape), b.broadcast_to(shape), out.select((..., None)).broadcast_to(shape)


def _spread_convolution(var: Var, a: View, b: View, out: View) -> tuple[View, View, View]:
    """Views of shape (batch, groups, outputs, inputs, *places, *kernel)."""
    roles = {
        convolution.convolve: "xwy",
        convolution.convolve_to_input: "ywx",
        convolution.convolve_to_weight: "yxw",
    }[var.primitive]
    given, groups = dict(zip(roles, (a, b, out), strict=True)), var.settings["groups"]
    x, w, y = given["x"].split(1, groups), given["w"].split(0, groups), given["y"].split(1, groups)
    shape, still = (*y.shape[:3], w.shape[2], *y.shape[3:], *w.shape[3:]), [0] * (len(y.shape) - 3)
    steps = [
        stride * step
        for name in ("stride", "dilation")
        for stride, step in zip(x.strides[3:], var.settings[name], strict=True)
    ]
    spread = {
        "x": x.but(shape, [*x.strides[:2], 0, x.strides[2], *steps]),
        "w": w.but(shape, [0, *w.strides[:3], *still, *w.strides[3:]]),
        "y": y.but(shape, [*y.strides[:3], 0, *y.strides[3:], *still]),
    }
    return spread[roles[0]], spread[roles[1]], spread[roles[2]]


def _lower(draft: Draft, job: Contraction) -> None:
    roles = roles_in(job)
    if not roles.columns:
        job = job._replace(a=job.b, b=job.a)
        roles = roles_in(job)
    if job.a.block in draft.patches:
        job = _on_windows(job, draft.patches[job.a.block])
        roles = roles_in(job)
    stack, rows, columns, terms = map(job.size, roles)
    if job.out.dtype.kind != "f" or columns == 1 or (rows <= 2 and is_turned(job.b, roles.columns)):
        _as_loops(draft, job, tuple(sorted(roles.terms)))
        return
    # A weight's gradient sums over the examples, which are the rows of both its factors.
    if roles.terms and stack < 8 and not job.overlaps:
        axis = roles.terms[0]
        most = min(terms / _FEWEST_TERMS, terms * (rows + columns) / (4 * rows * columns))
        is_outermost = all(x.strides[axis] == max(x.strides) for x in (job.a, job.b))
        if is_outermost and (count := pieces_of(job.out.shape[axis], most)) > 1:
            _in_pieces(draft, job.each("split", axis, count), axis)
            return
    in_tiles(draft, job, roles)


def _on_windows(job: Contraction, windows: View) -> Contraction:
    """`a` is a reshaped copy of windows. Undo the reshape, and read the windows where they lie."""
    dense = dense_strides(windows.shape, windows.dtype.itemsize, None)
    # By its stride in the copy, each axis's length and its stride in the windows.
    axes = dict(zip(dense, zip(windows.shape, windows.strides, strict=True), strict=True))
    found = job
    for axis in reversed(range(len(job.a.shape))):
        while stride := found.a.strides[axis]:
            if stride not in axes or found.a.shape[axis] % axes[stride][0]:
                return job
            if found.a.shape[axis] == axes[stride][0]:
                break
            found = found.each("split", axis, found.a.shape[axis] // axes[stride][0])
    if job.a.start or sorted(filter(None, found.a.strides)) != sorted(filter(None, dense)):
        return job
    strides = [stride and axes[stride][1] for stride in found.a.strides]
    return found._replace(a=windows.but(found.a.shape, strides))


def _sum_into(draft: Draft, job: Contraction, terms: View, axes: Shape) -> None:
    if job.addend and job.addend != job.out:
        out = job.out.without_broadcast()
        copy(draft, job.addend.but(out.shape, job.addend.strides), out)
    out = job.out.but(terms.shape, job.out.strides)
    draft.write("sum" if axes else "copy", out, terms, adds=bool(job.addend), reduced=axes)


def _as_loops(draft: Draft, job: Contraction, axes: Shape) -> None:
    """For a contraction too thin for tiles, such as a matrix times a vector."""
    name = "chain" if job.zero_wins and job.out.dtype.kind == "f" else "multiply"
    larger = max(job.a, job.b, key=lambda view: view.block.size)
    _sum_into(draft, job, draft.compute(name, larger, job.a, job.b), axes)


def _in_pieces(draft: Draft, job: Contraction, axis: int) -> None:
    """Make a stack of partial sums along this axis, so that each thread sums the rows it made."""
    out, own = job.out, job.out.without_broadcast().shape
    shape = (*own[:axis], out.shape[axis], *own[axis + 1 :])
    pieces = new_view(shape, out.dtype, (axis, *[at for at in out.order if at != axis]))
    piecewise = job._replace(addend=None, out=pieces.broadcast_to(out.shape))
    in_tiles(draft, piecewise, roles_in(piecewise))
    _sum_into(draft, job, pieces, (axis,))
