"""Tasks and models in JAX: one jitted step, whose whole state is a flat list of donated buffers."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax.flatten_util import ravel_pytree
from jaxlib.xla_client import make_cpu_client

from benchmarks.jax_models import LOSSES, forward, initial
from benchmarks.models import Model
from benchmarks.rows import Timer
from benchmarks.tasks import OPTIMIZERS, Array, Task
from benchmarks.timing import calling

_OPTAX: dict[str, Callable[..., Any]] = {
    "SGD": optax.sgd,
    "Adagrad": lambda lr: optax.adagrad(lr, initial_accumulator_value=0, eps=1e-20),
    "RMSprop": lambda lr: optax.rmsprop(lr, decay=0.99, eps_in_sqrt=False),
    "Adadelta": optax.adadelta,
    "Adam": optax.adam,
    "AdamW": lambda lr: optax.adamw(lr, weight_decay=0.01),
}
# What `jax_cpu_enable_async_dispatch=False` gives; that setting cannot change within a process.
_SYNCHRONOUS = make_cpu_client(asynchronous=False).devices()[0]


def synchronously(build: Callable[[], Timer]) -> Timer:
    with jax.default_device(_SYNCHRONOUS):
        timer = build()

    def timer_on_device(count: int) -> float:
        with jax.default_device(_SYNCHRONOUS):
            return timer(count)

    return timer_on_device


def use_dtype(dtype: str) -> None:
    jax.config.update("jax_enable_x64", dtype == "float64")  # type: ignore[no-untyped-call]


def _plain_adam(lr: float) -> Any:
    """Adam, with the bias corrections worked out once for all parameters."""

    def start(w: Any) -> Any:
        return jnp.zeros(()), jax.tree.map(jnp.zeros_like, w), jax.tree.map(jnp.zeros_like, w)

    def update(g: Any, state: Any, w: Any) -> Any:
        t = state[0] + 1
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, state[1], g)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, state[2], g)
        rate, scale = -lr / (1 - 0.9**t), jax.lax.rsqrt(1 - 0.999**t)
        return jax.tree.map(lambda m, v: rate * m / (jnp.sqrt(v) * scale + 1e-8), m, v), (t, m, v)

    return optax.GradientTransformation(start, update)


def _pure_step(task: Task, variant: str) -> tuple[Callable[..., Any], list[Any]]:
    """`step(state, x, y) -> (state, loss)`, and the first state."""
    use_dtype(task.dtype)
    kind, settings = OPTIMIZERS[task.optimizer]
    optimizer = (_plain_adam if "plain" in variant else _OPTAX[kind])(*settings.values())
    parameters, statistics = initial(task)
    # With all parameters in one vector there are fewer buffers to pass, and fewer loops.
    w, unpack = ravel_pytree(parameters) if "vector" in variant else (parameters, lambda w: w)
    generator = "rbg" if "rbg" in variant else "threefry2x32"
    count = jnp.zeros((), jnp.uint32) if task.uses("Dropout") else None
    first, structure = jax.tree.flatten((w, optimizer.init(w), statistics, count))

    def loss_of(w: Any, statistics: Any, key: Any, x: Any, y: Any) -> Any:
        outputs, statistics = forward(task, unpack(w), statistics, key, x)
        return LOSSES[task.loss](outputs, y).mean(), statistics

    def step(state: list[Any], x: Any, y: Any) -> Any:
        w, moments, statistics, count = jax.tree.unflatten(structure, state)
        key = None
        if count is not None:
            key, count = jax.random.key(count, impl=generator), count + 1
        (loss, statistics), g = jax.value_and_grad(loss_of, has_aux=True)(w, statistics, key, x, y)
        changes, moments = optimizer.update(g, moments, w)
        return jax.tree.leaves((optax.apply_updates(w, changes), moments, statistics, count)), loss

    return step, first


def _keeping_state(function: Callable[..., Any], state: list[Any]) -> Callable[..., Any]:
    jitted = jax.jit(function, donate_argnums=0)

    def call(*arguments: Any) -> Any:
        nonlocal state
        state, loss = jitted(state, *arguments)
        return loss

    return call


def training_step(task: Task, variant: str) -> Callable[..., Any]:
    return _keeping_state(*_pure_step(task, variant))


def model_step(model: Model, variant: str) -> Callable[..., Any]:
    use_dtype("float32")
    optimizer = _plain_adam(0.001)
    w = {key: jnp.array(model.jax_layout(key, value)) for key, value in model.weights().items()}
    first, structure = jax.tree.flatten((w, optimizer.init(w)))

    def step(state: list[Any], x: Any, y: Any) -> Any:
        w, moments = jax.tree.unflatten(structure, state)
        loss, g = jax.value_and_grad(partial(model.in_jax, variant))(w, x, y)
        changes, moments = optimizer.update(g, moments, w)
        return jax.tree.leaves((optax.apply_updates(w, changes), moments)), loss

    return _keeping_state(step, first)


def _native(array: Array) -> Array:
    """JAX's integers have 32 bits, and it should not pay for converting them on each call."""
    return array.astype(np.int32) if array.dtype.kind == "i" else array


def timer_of(step: Callable[..., Any], batches: list[tuple[Array, Array]]) -> Timer:
    return calling(step, [(_native(x), _native(y)) for x, y in batches], jax.block_until_ready)


def epoch_timer(task: Task, rows: int, variant: str) -> Timer:
    """Shuffled epochs in `lax.scan`, over data that JAX already holds."""
    step, first = _pure_step(task, variant)
    x, y = (jnp.array(_native(array)) for array in task.examples(rows))
    random = np.random.default_rng(0)

    def epoch(state: list[Any], x: Any, y: Any, order: Any) -> Any:
        state, losses = jax.lax.scan(lambda s, at: step(s, x[at], y[at]), state, order)
        return state, losses.mean()

    run = _keeping_state(epoch, first)

    def shuffled_epoch() -> Any:
        return run(x, y, _native(random.permutation(rows)).reshape(-1, task.batch))

    return calling(shuffled_epoch, wait=jax.block_until_ready)


def predict_timer(task: Task, variant: str) -> Timer:
    use_dtype(task.dtype)
    parameters, _ = initial(task)

    def model(w: Any, x: Any) -> Any:
        return forward(task, w, {}, None, x)[0]

    fixed = variant == "fixed weights"
    outputs = jax.jit(partial(model, parameters)) if fixed else partial(jax.jit(model), parameters)
    return calling(lambda x: np.asarray(outputs(x)), task.input_batches())
