import copy
import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import autograd
import nn
import optim
from autograd import Tensor

ROOT = Path(__file__).parents[2]


class Nested(nn.Module):
    def __init__(self):
        self.first = nn.Linear(2, 2)
        self.more = [nn.Linear(2, 2, bias=False), {"again": self.first, "n": (nn.Parameter(1),)}]
        self.plain = Tensor(0.5, requires_grad=True)
        self.count = Tensor(0.0)
        self.first.parent = self
        self.more.append(self.more)


def test_parameters_are_found_once_through_containers_and_cycles():
    model = Nested()
    names = ["first.weight", "first.bias", "more.0.weight", "more.1.n.0", "plain"]
    assert [name for name, _ in model.named_parameters()] == names
    assert model.buffers() == [model.count]
    assert [name for name, _ in model.named_modules()] == ["", "first", "more.0"]
    assert [name for name, _ in model.named_children()] == ["first", "more.0"]
    assert "shared" in repr(model)
    model.load_state_dict(model.state_dict())


def test_a_layer_used_twice_is_updated_once(run):
    layer = nn.Linear(1, 1, bias=False)
    layer.weight.assign([[2.0]])
    model = nn.Sequential(layer, layer)
    optimizer = optim.SGD(model.parameters() * 2, lr=0.1)

    def step(x):
        model(x).sum().backward()
        optimizer.step()

    run(step)(np.ones((1, 1)))
    assert layer.weight.item() == pytest.approx(2 - 0.1 * 4)
    assert list(model.state_dict()) == ["0.weight", "1.weight"]
    with pytest.raises(ValueError, match="shared"):
        model.load_state_dict({"0.weight": [[1.0]], "1.weight": [[3.0]]})


def test_a_snapshot_outlives_training_and_restores(run):
    model = nn.MLP([2, 4, 1], batch_norm=True)
    optimizer = optim.Adam(model.parameters(), lr=0.1)

    def step(x):
        optimizer.zero_grad()
        nn.mse_loss(model(x), x[:, 0]).backward()
        optimizer.step()

    step, x = run(step), np.random.default_rng(0).normal(size=(8, 2))
    step(x)
    best = model.state_dict()
    kept = copy.deepcopy(best)
    step(x)
    np.testing.assert_equal(best, kept)
    assert not np.array_equal(model[0].weight.data, best["0.weight"])
    model.load_state_dict({name: Tensor(value) for name, value in best.items()})
    np.testing.assert_equal(model.state_dict(), kept)


def test_a_state_that_does_not_fit_lists_every_mismatch_and_changes_nothing():
    model = nn.MLP([2, 3, 1])
    before, state = model.state_dict(), nn.MLP([2, 3, 2]).state_dict()
    state["extra"] = state.pop("0.bias")
    with pytest.raises(ValueError, match=r"(?s)0.bias is missing.*extra.*2.weight has shape"):
        model.load_state_dict(state)
    with pytest.raises(TypeError):
        model.load_state_dict(nn.MLP([2, 3, 1]).state_dict() | {"2.bias": ["text"]})
    np.testing.assert_equal(model.state_dict(), before)


def test_astype_converts_floats_in_place_and_inputs_follow():
    model = nn.MLP([2, 3, 1], batch_norm=True)
    weight, x = model[0].weight, [[1, 2], [3, 4]]
    assert model(x).dtype == np.float32
    assert model.astype(np.float64) is model
    assert weight.dtype == model[1].running_var.dtype == model(x).dtype == np.float64
    assert model[1].num_batches_tracked.dtype == np.int64
    with pytest.raises(TypeError, match="floats"):
        model.astype(int)


def test_parameters_are_float32_unless_given_a_float_array():
    assert nn.Parameter([1, 2]).dtype == nn.Parameter(np.arange(2)).dtype == np.float32
    assert nn.Parameter(np.ones(2)).dtype == np.float64


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_are_equal_and_independent(clone):
    model = nn.MLP([2, 3, 1], dropout=0.5, skip=True).eval()
    twin = clone(model)
    assert twin([1, 2]).item() == model([1, 2]).item()
    assert not set(twin.parameters()) & set(model.parameters())


def test_printing_shows_layers_and_counts():
    lines = [" ".join(line.split()) for line in str(nn.MLP([784, 10, 1])).splitlines()]
    assert lines == [
        "MLP 7,861 parameters",
        "0: Linear(in_features=784, out_features=10) 7,850 parameters",
        "1: ReLU",
        "2: Linear(in_features=10, out_features=1) 11 parameters",
    ]


@pytest.mark.parametrize("package", ["nn", "optim"])
def test_the_other_autograd_is_named_with_a_fix(package, tmp_path):
    (tmp_path / "autograd.py").touch()
    code = f"import sys; sys.path[:0] = {[str(tmp_path), str(ROOT)]}; import {package}"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "pip uninstall autograd" in result.stderr


def test_plot_is_reachable_without_loading_matplotlib():
    code = "import sys, nn; nn.plot.history; nn.diagnose; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], cwd=ROOT).returncode == 0


def test_layers_in_a_set_are_refused_and_not_silently_missed():
    model = nn.Module()
    model.heads = {nn.Linear(1, 1)}
    with pytest.raises(TypeError, match="heads is a set"):
        model.parameters()


def test_parameters_serve_as_a_list_and_as_an_iterator():
    model = nn.MLP([2, 3, 1])
    found = model.parameters()
    assert next(found) is model[0].weight and next(found) is model[0].bias
    assert len(found) == len(list(found)) == 4
    assert next(model.named_parameters())[0] == "0.weight"
    assert next(nn.ReLU().parameters(), None) is None
    assert optim.Adam(params=model.parameters()).parameters[0] is model[0].weight


class Remembering(nn.Module):
    def __init__(self):
        self.layer, self.total, self.output = nn.Linear(2, 2), Tensor(0.0), None

    def forward(self, x):
        self.output = self.layer(x)
        self.seen = [x, self.output.detach()]
        return self.output


def test_what_forward_leaves_behind_is_not_state(run):
    model = Remembering()
    call = run(model)
    for rows in (3, 5, 5):
        with autograd.no_grad():
            call(Tensor(np.ones((rows, 2))))
        assert list(model.state_dict()) == ["layer.weight", "layer.bias", "total"]
    model(Tensor(np.ones((1, 2)), requires_grad=True))
    assert len(model.parameters()) == 2
    Remembering().load_state_dict(copy.deepcopy(model).state_dict())
    model.seen = Tensor(1.0)
    assert "seen" in model.state_dict()


def test_a_list_or_dict_that_forward_fills_is_not_state():
    class Logging(nn.Module):
        def __init__(self):
            self.log, self.latest, self.scales = [], {}, []
            self.scales.append(Tensor(2.0))

        def forward(self, x):
            self.latest["y"] = y = x * self.scales[0]
            self.log.append(y)
            return y

    model = Logging()
    assert [model(x).item() for x in (1.0, 3.0)] == [2, 6]
    assert list(model.state_dict()) == ["scales.0"]


def test_forward_may_rebind_a_buffer_and_make_layers():
    class Lazy(nn.Module):
        def __init__(self):
            self.total = Tensor(0.0)

        def forward(self, x):
            self.total = self.total + 1
            self.scale, self.norms = nn.Parameter(1.0), [nn.BatchNorm1d(2)]
            return x

    model = Lazy()
    model(0)
    assert model.state_dict().keys() >= {"total", "scale", "norms.0.running_mean"}


@pytest.mark.parametrize(
    "replacement", [lambda w: w.numpy(), lambda w: w.detach(), lambda w: w - 0.1, lambda w: 0]
)
def test_a_parameter_is_not_silently_replaced_by_plain_numbers(replacement):
    layer = nn.Linear(2, 2)
    weight = layer.weight
    with pytest.raises(TypeError, match=r"\.weight\.assign"):
        layer.weight = replacement(weight)
    with autograd.no_grad():
        layer.weight -= 1
    assert layer.weight is weight
    layer.weight, layer.bias = nn.Parameter(np.eye(2)), None
    assert list(layer.state_dict()) == ["weight"]


def test_a_function_of_a_layers_weight_can_be_differentiated():
    layer = nn.Linear(2, 1).astype(np.float64)

    def output(weight):
        layer.weight = weight
        return layer([2, 3]).sum()

    assert autograd.grad(output)(layer.weight).tolist() == [[2, 3]]
    layer = nn.Linear(2, 1).astype(np.float64)
    assert autograd.gradcheck(output, np.ones((1, 2)))


def test_part_of_a_state_loads_only_when_asked():
    model = nn.MLP([2, 3, 1])
    model.load_state_dict({"2.bias": [7], "extra": [1]}, strict=False)
    assert model[2].bias.item() == 7
    with pytest.raises(ValueError, match="shape"):
        model.load_state_dict({"2.bias": [7, 8]}, strict=False)
    with pytest.raises(TypeError, match=r"nn\.load"):
        model.load_state_dict("model.safetensors")


def test_printing_shows_functions_used_as_layers():
    assert "1: tanh" in str(nn.MLP([2, 3, 1], autograd.tanh))
