"""The solver "lbfgs": SciPy's L-BFGS, on the gradient of the whole table's loss."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import scipy.optimize
from scipy import sparse

import autograd
from autograd import Tensor
from nn.data import Array
from nn.estimators.batches import Chunk, Cutter, Data
from nn.estimators.epochs import Record, warn_unconverged
from nn.estimators.objective import Diverged, Objective
from nn.estimators.settings import Settings
from nn.training.stepping import backend_for

# A large table's gradient is summed over parts, so that the activations take bounded memory.
_DENSE_ROWS, _SPARSE_ROWS = 4096, 256
_ROWS_THAT_COST_A_STEP = 64  # for the choice of backend, which counts steps on mini-batches


def run_lbfgs(settings: Settings, objective: Objective, data: Data) -> Record:
    parameters, record = objective.network.parameters(), Record()
    dtype, ends = parameters[0].dtype, np.cumsum([w.size for w in parameters]).tolist()

    def place(point: Any) -> None:
        for w, end in zip(parameters, ends, strict=True):
            w.assign(point[end - w.size : end].reshape(w.shape))

    def on_part(point: Tensor, part: dict[str, Tensor]) -> tuple[Tensor, Tensor]:
        place(point)
        terms = objective.terms(**part)
        total = sum(terms[1:], terms[0])
        total.backward()
        gradient = autograd.concatenate(
            [w.grad.reshape(-1) for w in parameters if w.grad is not None]
        )
        autograd.zero_grad(parameters)
        return total, gradient

    parts = _Parts(data)
    steps = settings.max_iter * -(-len(data.rows) // _ROWS_THAT_COST_A_STEP)
    backend = settings.backend or backend_for(steps, ends[-1])
    evaluate: Any = on_part if backend == "eager" else autograd.compile(on_part, backend=backend)

    def loss_and_gradient(point: Array) -> tuple[float, Array]:
        loss, gradient, at = 0.0, np.zeros(len(point)), autograd.as_tensor(point.astype(dtype))
        for share, part in parts:
            value, slope = evaluate(at, part)
            loss += share * value.item()
            gradient += share * slope.data
        return loss, gradient

    def note(intermediate_result: Any) -> None:  # SciPy goes by the argument's name
        record.curve.append(float(intermediate_result.fun))
        if settings.verbose:
            print(f"Iteration {len(record.curve)}, loss = {record.curve[-1]:.8f}")

    objective.network.zero_grad()
    start = np.concatenate([w.data.ravel() for w in parameters], dtype=np.float64)
    limits = {"maxiter": settings.max_iter, "maxfun": settings.max_fun, "gtol": settings.tol}
    with autograd.enable_grad(), np.errstate(all="ignore"):
        result = scipy.optimize.minimize(
            loss_and_gradient, start, method="L-BFGS-B", jac=True, callback=note, options=limits
        )
    if not np.isfinite(result.fun):
        raise Diverged
    place(result.x.astype(dtype))
    if result.status == 1:
        warn_unconverged(f"lbfgs failed to converge: it met max_iter or max_fun at {result.nit}")
    record.curve = record.curve or [float(result.fun)]
    record.iterations = min(result.nit, settings.max_iter)
    record.history.loss.extend(record.curve)
    record.history.backend = getattr(evaluate, "backend", "eager")
    return record


class _Parts:
    """The table in parts of one shape, each with its share of the total weight."""

    def __init__(self, data: Data) -> None:
        rows, most = len(data.rows), _SPARSE_ROWS if sparse.issparse(data.x) else _DENSE_ROWS
        self.count = -(-rows // most)
        self._data, self._size = data, -(-rows // self.count)
        self._cutter = Cutter(pads=self.count > 1)
        # Several parts are cut afresh each time, because together they could fill the memory.
        self._kept = list(self._cut()) if self.count == 1 else None

    def __iter__(self) -> Any:
        return iter(self._kept or self._cut())

    def _cut(self) -> Iterable[tuple[float, dict[str, Tensor]]]:
        total = self._data.total_weight
        for chunk, counts in self._cutter.chunks(self._data, self._data.rows, self._size):
            for index, count in enumerate(counts):
                part: Chunk = {name: array[index] for name, array in chunk.items()}
                weight = float(part["weights"].sum() if "weights" in part else count)
                yield weight / total, {name: autograd.as_tensor(x) for name, x in part.items()}
