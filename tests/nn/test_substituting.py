from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd
import nn

X = np.random.default_rng(0).normal(size=(5, 2))


def test_the_model_is_left_as_it_was():
    class Logging(nn.Module):
        def __init__(self):
            self.inner, self.log = nn.MLP([2, 3, 1], batch_norm=True), []

        def forward(self, x, *, model=1):
            self.log.append(x)
            self.output = model * self.inner(x)
            return self.output

    model, other = Logging(), Logging()
    state, fields = model.state_dict(), dict(vars(model))
    found = nn.functional_call(model, other.state_dict(), X, model=2)
    np.testing.assert_array_equal(found.data, other(X, model=2).data)
    nn.functional_call(model, {}, X)
    np.testing.assert_equal(model.state_dict(), state)
    assert (vars(model), model.log) == (fields, [])


def test_tied_weights_take_one_key_and_get_the_whole_gradient(run):
    layer = nn.Linear(1, 1, bias=False)
    model = nn.Sequential(layer, layer)
    slope = autograd.grad(lambda w: nn.functional_call(model, {"1.weight": w}, [1.0]).sum())
    assert run(slope)(np.array([[3.0]])).tolist() == [[6]]
    assert layer.weight.grad is None
    assert nn.functional_call(model, model.state_dict(), [1.0]).item() == model([1.0]).item()
    with pytest.raises(ValueError, match="tied"):
        nn.functional_call(model, {"0.weight": [[1]], "1.weight": [[2]]}, [1.0])


def test_forward_finds_the_substitutes_among_its_parameters():
    class Penalized(nn.Linear):
        def forward(self, x):
            return sum((p**2).sum() for p in self.parameters())

    model = Penalized(1, 1, bias=False)
    slope = autograd.grad(lambda w: nn.functional_call(model, {"weight": 2 * w}, None))
    assert slope(np.array([[3.0]])).tolist() == [[24]]


def test_a_compiled_call_follows_the_model(run):
    model = nn.Sequential(nn.Linear(1, 1), nn.LeakyReLU(0.5))
    call = run(lambda w: nn.functional_call(model, {"0.weight": w}, [1.0]))
    for bias, slope in (0, 0.5), (1, 0.5), (1, 0.25):
        model[0].bias.assign(bias)
        model[1].negative_slope = slope
        assert call(np.array([[-3.0]])).item() == slope * (bias - 3)


def test_threads_do_not_meet():
    model = nn.Sequential(*[nn.Linear(1, 1, bias=False) for _ in range(3)])

    def cube(w):
        return nn.functional_call(model, {f"{i}.weight": [[w]] for i in range(3)}, [1.0]).item()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(cube, range(200))) == [w**3 for w in range(200)]


def test_mistakes_are_named():
    model = nn.Linear(2, 1)
    with pytest.raises(KeyError, match=r"no 'weights'.*weight, bias"):
        nn.functional_call(model, {"weights": [[1, 2]]}, X)
    with pytest.raises(autograd.ShapeError, match=r"weight has shape \(2,\)"):
        nn.functional_call(model, {"weight": [1, 2]}, X)
    with pytest.raises(TypeError, match="named_parameters"):
        nn.functional_call(model, model.parameters(), X)

    class Roundabout(nn.Module):
        def forward(self, x):
            return model(x)

    outer = Roundabout()
    outer.layer = model
    with pytest.raises(RuntimeError, match="through self"):
        nn.functional_call(outer, {"layer.bias": [0]}, X)
