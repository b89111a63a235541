"""A step of a one-layer transformer written one number at a time: 4,192 parameters, 7 tokens."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, TypeAlias

import numpy as np

import autograd
import optim
from benchmarks.agreement import Step, checked, first_losses
from benchmarks.bare_scalars import Number, bare_step
from benchmarks.rows import Entry, Figure, Gauge, Race, Row, Target, Timer
from benchmarks.timing import calling, with_cold_cache
from benchmarks.with_glassgrad import stepping

TITLE = "Scalar graphs"

Matrix: TypeAlias = list[list[Any]]

WORDS, WIDTH, HEADS, PLACES, TOKENS, RATE = 27, 16, 4, 16, 7, 0.01
_SHAPES = {
    **{"words": (WORDS, WIDTH), "places": (PLACES, WIDTH), "head": (WORDS, WIDTH)},
    **dict.fromkeys(("query", "key", "value", "out"), (WIDTH, WIDTH)),
    **{"up": (4 * WIDTH, WIDTH), "down": (WIDTH, 4 * WIDTH)},
}
_TEXTS = np.random.default_rng(0).integers(WORDS, size=(16, TOKENS + 1))


def _weights(number: Callable[[float], Any]) -> tuple[dict[str, Matrix], list[Any]]:
    random = np.random.default_rng(0)
    matrices = {
        name: [list(map(number, row)) for row in random.normal(0, 0.08, shape).tolist()]
        for name, shape in _SHAPES.items()
    }
    return matrices, [w for matrix in matrices.values() for row in matrix for w in row]


def _total(terms: Sequence[Any]) -> Any:
    return sum(terms[1:], terms[0])


def _dot(a: Sequence[Any], b: Sequence[Any]) -> Any:
    return _total([x * y for x, y in zip(a, b, strict=True)])


def _times(matrix: Matrix, x: list[Any]) -> list[Any]:
    return [_dot(row, x) for row in matrix]


def _plus(a: list[Any], b: list[Any]) -> list[Any]:
    return [x + y for x, y in zip(a, b, strict=True)]


def _softmax(scores: list[Any]) -> list[Any]:
    powers = [score.exp() for score in scores]
    share = _total(powers) ** -1
    return [power * share for power in powers]


def _normalized(x: list[Any]) -> list[Any]:
    scale = (_dot(x, x) * (1 / WIDTH) + 1e-5) ** -0.5
    return [each * scale for each in x]


def _loss(w: dict[str, Matrix], text: Any, choose: Callable[[Sequence[Any], Any], Any]) -> Any:
    """`choose(numbers, token)` is the number that belongs to a token."""
    size, keys, values, losses = WIDTH // HEADS, [], [], []
    for place in range(TOKENS):
        word = [choose(column, text[place]) for column in zip(*w["words"], strict=True)]
        x = _normalized(_plus(word, w["places"][place]))
        query, key, value = map(
            partial(_times, x=_normalized(x)), (w["query"], w["key"], w["value"])
        )
        keys.append(key)
        values.append(value)
        seen = []
        for head in (slice(at, at + size) for at in range(0, WIDTH, size)):
            looks = _softmax([_dot(query[head], k[head]) * (1 / math.sqrt(size)) for k in keys])
            seen += [_dot(looks, column) for column in zip(*(v[head] for v in values), strict=True)]
        x = _plus(x, _times(w["out"], seen))
        x = _plus(x, _times(w["down"], [h.relu() for h in _times(w["up"], _normalized(x))]))
        losses.append(choose(_softmax(_times(w["head"], x)), text[place + 1]).log())
    return _total(losses) * (-1 / TOKENS)


def _ours(optimizer: str) -> Step:
    """The text is an argument, in one-hot rows, so one compiled step serves every text."""
    w, parameters = _weights(partial(autograd.Tensor, requires_grad=True))
    update = getattr(optim, optimizer)(parameters, lr=RATE)
    return stepping(lambda rows: _loss(w, [list(row) for row in rows], _dot), update)


def _bare(optimizer: str) -> Step:
    w, parameters = _weights(Number)
    return bare_step(lambda text: _loss(w, text, lambda x, at: x[at]), parameters, optimizer, RATE)


_ONE_HOT = [(rows,) for rows in np.eye(WORDS)[_TEXTS]]
_INDICES = [(text,) for text in _TEXTS.tolist()]


@cache
def _expected(optimizer: str) -> list[float]:
    return first_losses(_bare(optimizer), _INDICES)


def _our_timer(optimizer: str) -> Timer:
    step = autograd.compile(_ours(optimizer), backend="numba")
    return calling(checked(step, _ONE_HOT, _expected(optimizer)), _ONE_HOT)


def _bare_timer(optimizer: str) -> Timer:
    return calling(_bare(optimizer), _INDICES)


def first_call() -> float:
    step = _ours("Adam")
    return calling(lambda rows: autograd.compile(step, backend="numba")(rows), _ONE_HOT)(1)


def rows() -> Iterator[Row]:
    for optimizer in "SGD", "Adam":
        ours = Entry("numba", partial(_our_timer, optimizer))
        peer = Entry("bare Python class", partial(_bare_timer, optimizer))
        yield Race(f"step scalar transformer, {optimizer}", ours, [peer], Target(500, 2000))
    yield Gauge(
        "first call scalar transformer, Adam",
        lambda: [Figure("cold cache", with_cold_cache(first_call), "s")],
    )
