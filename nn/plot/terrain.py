"""A loss as a function of one or two numbers, and the path that an optimizer takes over it."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

import autograd
from autograd import Tensor
from nn.data import Array, checked_pair, shaped_like, take_rows
from nn.diagnostics.probing import twin
from nn.module import Module


@dataclass
class Terrain:
    """`loss(*data)` computes the loss from the tensors that `places` points into."""

    loss: Callable[..., Any]
    data: Sequence[Array]
    places: list[tuple[Tensor, tuple[int, ...]]]
    names: list[str]

    def position(self) -> Array:
        return np.array([w.data[index] for w, index in self.places], float)

    def _move(self, point: Sequence[float] | Array) -> None:
        for (w, index), value in zip(self.places, point, strict=True):
            values = w.numpy()
            values[index] = value
            w.assign(values)

    def heights(self, points: Array) -> Array:
        """The loss on all the data at each point."""
        data, found = [Tensor(array) for array in self.data], []
        with autograd.no_grad(), np.errstate(all="ignore"):
            for point in points:
                self._move(point)
                found.append(float(self.loss(*data)))
        return np.array(found)

    def descend(
        self, make_optimizer: Callable[..., Any], start: Array, steps: int, batch_size: int | None
    ) -> Array:
        """The points that an optimizer visits, until it is done or has run off to infinity."""
        point = Tensor(start, requires_grad=True)
        optimizer, path = make_optimizer([point]), [start]
        with np.errstate(all="ignore"):
            for batch in itertools.islice(self._batches(batch_size), steps):
                self._move(path[-1])
                for w, _ in self.places:
                    w.grad = None
                self.loss(*map(Tensor, batch)).backward()
                point.grad = [0.0 if w.grad is None else w.grad.data[i] for w, i in self.places]
                optimizer.step()
                if not np.isfinite(point.data).all():
                    break
                path.append(point.numpy())
        return np.array(path)

    def _batches(self, size: int | None) -> Iterator[Sequence[Array]]:
        if size is None:
            yield from itertools.repeat(self.data)
        elif size < 1 or not self.data:
            raise ValueError("batch_size must be at least 1, and needs x and y to draw from")
        else:
            while True:
                order = autograd.random.permutation(len(self.data[0]))
                for at in range(0, len(order), size):
                    yield [array[order[at : at + size]] for array in self.data]


@contextmanager
def terrain(
    source: Any, x: Any, y: Any, loss: Any, weights: Sequence[Any] | None, count: int
) -> Iterator[Terrain]:
    """The terrain of a function or a model over `count` weights. A model's twin does the work."""
    data = [] if x is None and y is None else [take_rows(array) for array in checked_pair(x, y)]
    # Batches follow the user's seed, but drawing a picture does not use up the user's stream.
    stream = autograd.random.seeded(autograd.random.get_state())
    if not isinstance(source, Module):
        free = [Tensor(0.0, requires_grad=True) for _ in range(count)]
        names = ["w"] if count == 1 else ["w₁", "w₂"]
        with stream, autograd.enable_grad():
            yield Terrain(lambda *rows: source(*free, *rows), data, [(w, ()) for w in free], names)
        return
    if loss is None or not data:
        raise TypeError("the loss of a model needs x, y and loss, such as loss=nn.mse_loss")

    parameters = dict(source.named_parameters())
    if weights is None:
        every = ((name, index) for name, w in parameters.items() for index in np.ndindex(w.shape))
        weights = list(itertools.islice(every, count))
    chosen = dict(_element(parameters, weight) for weight in weights)
    if len(chosen) != count:
        raise ValueError(f"this picture needs {count} different weights, not {list(chosen)}")
    with twin(source, loss) as copy, stream:

        def model_loss(inputs: Tensor, targets: Tensor) -> Any:
            prediction = copy.model(inputs)
            return copy.loss(prediction, shaped_like(targets, prediction))

        copies = dict(copy.model.eval().named_parameters())
        places = [(copies[name], index) for name, index in chosen.values()]
        yield Terrain(model_loss, data, places, list(chosen))


def _element(parameters: dict[str, Tensor], weight: Any) -> tuple[str, tuple[str, tuple[int, ...]]]:
    """One number of a model, given as a parameter or its name, with an index if it needs one."""
    which, index = weight if isinstance(weight, tuple) else (weight, None)
    for name, w in parameters.items():
        if which is w or (isinstance(which, str) and which == name):
            place = (0,) * w.ndim if index is None else tuple(np.ravel(index).astype(int).tolist())
            if len(place) != w.ndim or (index is None and w.size > 1):
                raise ValueError(
                    f"{name} has shape {w.shape}; choose one element, as {(name, (0,) * w.ndim)}"
                )
            return name + (str(list(place)) if w.size > 1 else ""), (name, place)
    raise ValueError(
        f"a weight is a parameter's name, or (name, index), and the names are {list(parameters)}"
    )
