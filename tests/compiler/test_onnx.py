"""`to_onnx`, with onnxruntime's results against the engine's."""

import numpy as np
import pytest

import autograd
from autograd import CompileError, Tensor
from autograd.compiler.onnx import to_onnx
from autograd.primitives import PRIMITIVES, Primitive
from tests.engine.cases import PRIMITIVE_CASES

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

RNG = np.random.default_rng(0)
WEIGHT = Tensor(RNG.normal(size=(4, 4)), requires_grad=True)
REFUSED = {"scramble", "require", "solve", "det", "det_sign", "log_abs_det", "cholesky"}
REFUSED |= {"eigh", "svd", "svd_rest", "pinv", "cofactors", "cofactor_change"}
REFUSED |= {"searchsorted", "log_gamma"}


def run(model, *arrays):
    onnx.checker.check_model(model, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [x.name for x in session.get_inputs()]
    return session.run(None, dict(zip(names, map(np.asarray, arrays), strict=True)))


def assert_same(found, expected):
    expected = np.asarray(expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    tolerance = 2e-5 if found.dtype == np.float32 else 1e-10
    np.testing.assert_allclose(found, expected, rtol=tolerance, atol=tolerance / 10)


@pytest.mark.parametrize("name", PRIMITIVES)
def test_each_primitive_is_exported_or_refused_by_name(name):
    for case in PRIMITIVE_CASES[name]:
        for dtype in np.float32, np.float64:
            inputs = [np.asarray(x) for x in case.inputs]
            inputs = tuple(x.astype(dtype) if x.dtype.kind == "f" else x for x in inputs)

            def function(*operands, settings=case.settings):
                return PRIMITIVES[name](*operands, **settings)

            try:
                model = to_onnx(function, inputs, batch_axis=None)
            except CompileError as error:
                assert name in REFUSED and f"`{name}`" in str(error)
            else:
                assert_same(run(model, *inputs)[0], function(*inputs))


def rows_of(x):
    return np.arange(len(x))


FOLLOWS_THE_BATCH = {
    "flatten": lambda x: x.reshape(len(x), -1) @ np.ones((16, 2)),
    "fold": lambda x: (x.reshape(-1, 4) @ WEIGHT).reshape(x.shape),
    "state": lambda x: x[:, 0] + autograd.tanh(np.zeros((len(x), 4)) @ WEIGHT + 1),
    "token": lambda x: autograd.concatenate([np.broadcast_to(WEIGHT[0], (len(x), 1, 4)), x], 1),
    "pick": lambda x: x[rows_of(x), x[:, :, 0].argmax(1)],
    "offsets": lambda x: x.reshape(-1, 4)[4 * rows_of(x) + 1],
    "sort": lambda x: np.sort(x, axis=1),
    "shares": lambda x: x.sum(0) / len(x) + x.mean(0) * len(x) ** -0.5 + x.std(0),
    "pairs": lambda x: (x[:, 0] @ x[:, 1].T).reshape(-1),
    "ends": lambda x: x[len(x) - 1] + x[::-1][0],
    "pad": lambda x: np.pad(x, [(0, 0), (1, 2), (0, 1)]),
    "gradient": lambda x: autograd.grad(lambda z: (z[:, 1:] @ WEIGHT).tanh().sum())(x),
    "vmap": lambda x: autograd.vmap(lambda m: m @ m.T)(x),
    "logic": lambda x: (x > 0).sum(1) + autograd.where(x > 1, x < 2, x < 0).any(1),
    "integers": lambda x: (9 * x).astype(np.int32) // -4 + (9 * x).astype(np.int8) % 3,
    "known value": lambda x: x * WEIGHT.detach().exp().max().item(),
    "edges": lambda x: np.expm1(1e-12 * x) * 1e12 + np.log1p(1e-12 * x) * 1e12 + np.arctan(9 * x),
}


@pytest.mark.parametrize("name", FOLLOWS_THE_BATCH)
def test_the_batch_is_free_though_every_axis_has_its_length(name):
    function = FOLLOWS_THE_BATCH[name]
    model = to_onnx(function, RNG.normal(size=(4, 4, 4)))
    for size in 1, 3, 40:
        x = RNG.normal(size=(size, 4, 4))
        assert_same(run(model, x)[0], function(Tensor(x)).data)


STATE = Tensor(np.zeros(4))
SOFTSIGN = Primitive("softsign", lambda x: x / (1 + abs(x)))

NOT_EXPORTED = {
    "loop over the rows": lambda x: autograd.stack([row * 2 for row in x]),
    "batch of 1031": lambda x: autograd.concatenate(
        [x[i : i + 256] for i in range(0, len(x), 256)]
    ),
    "batch of 1": lambda x: x if len(x) == 1 else x - x.mean(0),
    "fails on one of": lambda x: x + WEIGHT,
    "no formula": lambda x: x + np.random.default_rng().normal(size=4),
    "reads a tensor's value": lambda x: x if x.sum() > 0 else -x,
    "draws random numbers": lambda x: x + autograd.random.normal(4),
    "keeps no state": lambda x: (STATE.assign(x[0]), x)[1],
    "`softsign`": SOFTSIGN,
}


@pytest.mark.parametrize("message", NOT_EXPORTED)
def test_what_would_be_wrong_is_refused(message):
    before = autograd.random.get_state()
    with pytest.raises(CompileError, match=message):
        to_onnx(NOT_EXPORTED[message], RNG.normal(size=(4, 4)))
    assert autograd.random.get_state() == before
    assert not STATE.data.any()


def test_inputs_and_outputs_take_their_keys_and_may_lack_a_batch():
    def function(x, scale):
        return {"x": x * scale, "rest": (None, x.sum(0))}

    example = {"x": np.ones((3, 2)), "scale": np.ones((3, 1))}
    model = to_onnx(function, example, batch_axis={"x": 1, "scale": None})
    assert [x.name for x in model.graph.input] == ["x", "scale"]
    assert [x.name for x in model.graph.output] == ["x_output", "rest_1"]
    scaled, sums = run(model, np.ones((3, 7)), np.full((3, 1), 2.0))
    assert (scaled.tolist(), sums.tolist()) == ([[2] * 7] * 3, [3] * 7)
    with pytest.raises(ValueError, match="one batch size"):
        to_onnx(function, (np.ones((3, 2)), np.ones(2)))
