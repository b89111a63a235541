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


def test_vmap_runs_an_ensemble_and_gives_each_examples_gradient(run):
    models = [nn.MLP([2, 3, 1], batch_norm=True) for _ in range(3)]
    named = [dict(model.named_parameters()) for model in models]
    stacked = {key: np.stack([each[key].data for each in named]) for key in named[0]}
    found = run(autograd.vmap(lambda weights: nn.functional_call(models[0], weights, X)))(stacked)
    assert models[0][1].num_batches_tracked.item() == 0
    np.testing.assert_allclose(found.data, [model(X).data for model in models], atol=1e-5)

    layer = nn.Linear(2, 1)
    slopes = autograd.grad(lambda weights, x: nn.functional_call(layer, weights, x).sum())
    each = run(autograd.vmap(slopes, in_axes=(None, 0)))(dict(layer.named_parameters()), X)
    np.testing.assert_allclose(each["weight"].data[:, 0], X, atol=1e-6)


def test_loading_the_argument_of_grad_is_refused_and_changes_nothing():
    layer = nn.Linear(2, 1)
    before = layer.state_dict()

    def output(bias):
        layer.load_state_dict({"weight": [[1, 2]], "bias": bias})
        return layer(X).sum()

    with pytest.raises(RuntimeError, match="functional_call"):
        autograd.grad(output)(np.ones(1))
    np.testing.assert_equal(layer.state_dict(), before)


def test_a_compiled_forward_runs_on_the_substitutes():
    class Fast(nn.Linear):
        @autograd.compile(backend="numpy")
        def forward(self, x):
            return super().forward(x)

    model = Fast(1, 1, bias=False)
    own = model([1.0]).item()
    assert nn.functional_call(model, {"weight": [[3]]}, [1.0]).item() == 3
    assert model([1.0]).item() == own


def test_augmented_assignment_means_the_same_with_plain_numbers():
    class Summing(nn.Linear):
        def forward(self, x):
            total = self.start
            total += super().forward(x)
            return total + self.start

    model = Summing(1, 1)
    model.start = autograd.Tensor(np.zeros(1, np.float32))
    assert nn.functional_call(model, {"weight": [[3]], "bias": [0]}, [1.0]).item() == 3
