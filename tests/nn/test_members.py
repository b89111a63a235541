"""Wherever a model keeps a layer or a buffer, it is trained and saved, or refused."""

import collections
import copy
import dataclasses
import functools
import itertools
import logging
import types
import weakref

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd
import nn
import optim
from autograd import Tensor

X = np.random.default_rng(0).normal(size=(6, 2))


@dataclasses.dataclass(slots=True)
class Slotted:
    layer: object


class Helper:
    def __init__(self, layer):
        self.layer = layer

    def run(self, x):
        return self.layer(x)


def by_global(layer):
    return eval("lambda x: layer(x)", {"layer": layer})


def in_array(layer):
    array = np.empty(1, object)
    array[0] = layer
    return array


def itself(holder):
    return holder


HOLDERS = {
    "compiled": (lambda m: autograd.compile(m, backend="numpy"), itself),
    "namespace": (lambda m: types.SimpleNamespace(layer=m), lambda h: h.layer),
    "deque": (lambda m: collections.deque([m]), lambda h: h[0]),
    "closure": (lambda m: lambda x: m(x), itself),
    "default": (lambda m: lambda x, layer=m: layer(x), itself),
    "global": (by_global, itself),
    "partial": (lambda m: functools.partial(lambda layer, x: layer(x), m), itself),
    "partial of the layer": (functools.partial, itself),
    "method": (lambda m: Helper(m).run, itself),
    "forward": (lambda m: m.forward, itself),
    "decorated": (lambda m: autograd.enable_grad()(m), itself),
    "object": (lambda m: [Helper(Helper(m))], lambda h: h[0].layer.layer),
    "slots": (Slotted, lambda h: h.layer),
    "UserDict": (lambda m: collections.UserDict(a=m), lambda h: h["a"]),
    "read-only dict": (lambda m: types.MappingProxyType({"a": (m,)}), lambda h: h["a"][0]),
    "array": (in_array, lambda h: h[0]),
}


def holding(form):
    wrap, unwrap = HOLDERS[form]

    class Model(nn.Module):
        def __init__(self, layer):
            self.hidden, self.head = wrap(layer), nn.Linear(2, 1)

        def forward(self, x):
            return self.head(unwrap(self.hidden)(x))

    layer = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    return Model(layer), layer


@pytest.mark.parametrize("form", HOLDERS)
def test_a_layer_is_found_wherever_it_is_held(form):
    (model, layer), (other, _) = holding(form), holding(form)
    assert model.parameters() == layer.parameters() + model.head.parameters()
    assert model.buffers() == layer.buffers()
    other.load_state_dict(model.eval().state_dict())
    assert not layer[1].training
    np.testing.assert_array_equal(other.eval()(X).data, model(X).data)
    assert "BatchNorm1d" in repr(model)


@pytest.mark.parametrize("form", HOLDERS)
def test_functional_call_reaches_a_layer_wherever_it_is_held(form):
    (model, _), (other, _) = holding(form), holding(form)
    before = model.state_dict()
    found = nn.functional_call(model, dict(other.named_parameters()), X)
    np.testing.assert_allclose(found.data, other(X).data, atol=1e-6)
    np.testing.assert_equal(model.state_dict(), before)


@pytest.mark.parametrize("wrap", [lambda m: {m}, lambda m: {m: 1}, lambda m: itertools.cycle([m])])
def test_a_layer_with_no_name_is_refused_unless_it_has_another(wrap):
    model, layer = nn.Module(), nn.Linear(1, 1)
    model.heads = wrap(layer)
    with pytest.raises(TypeError, match="heads is a"):
        model.parameters()
    model.layer = layer
    assert list(model.state_dict()) == ["layer.weight", "layer.bias"]


def test_a_layer_on_the_class_is_found():
    class Model(nn.Module):
        layer = nn.Linear(1, 1)

    assert list(Model().state_dict()) == ["layer.weight", "layer.bias"]


def test_helpers_add_no_names_and_no_tensors():
    data = Tensor(X, requires_grad=True)

    class Model(nn.Module):
        def __init__(self):
            self.early = lambda x: self.block(x) + data
            self.scale = nn.Parameter(1.0)
            self.block = nn.Sequential(nn.Linear(2, 2), lambda x: self.scale * x, self.shift)
            self.fast = autograd.compile(self.block)
            self.optimizer, self.log = optim.Adam(self.parameters()), logging.getLogger("model")
            self.teacher = weakref.ref(teacher)

        def shift(self, x):
            return x + self.scale

    teacher = nn.Linear(1, 1)
    model = Model()
    assert list(model.state_dict()) == ["scale", "block.0.weight", "block.0.bias"]
    assert model.block.parameters() == model.block[0].parameters()
    model.block.eval()
    assert model.training


def test_a_compiled_layer_keeps_its_keys_and_a_held_buffer_is_saved():
    model = nn.Sequential(autograd.compile(nn.Linear(1, 1)))
    model.figures = types.SimpleNamespace(mean=Tensor(2.0))
    assert list(model.state_dict()) == ["0.weight", "0.bias", "figures.mean"]


def test_keys_that_read_alike_are_refused():
    model = nn.Module()
    model.heads = {1: nn.Linear(1, 1), "1": nn.Linear(1, 1)}
    assert len(model.parameters()) == 4
    for action in model.state_dict, lambda: model.load_state_dict({}, strict=False):
        with pytest.raises(ValueError, match=r"both be saved as heads\.1\.weight"):
            action()


class FromNone(nn.Module):
    def __init__(self):
        self.mean = None

    def forward(self, x):
        if self.mean is None:
            self.mean = x.mean(0).detach()
        self.output = x - self.mean
        return self.output


class FromNothing(nn.Module):
    def forward(self, x):
        self.prepare(x)
        return x - self.centre

    def prepare(self, x):
        if not hasattr(self, "mean"):
            self.mean = x.mean(0).detach()

    @property
    def centre(self):
        return self.mean


class NeverDetached(nn.Module):
    def __init__(self):
        self.mean = 0.0

    def forward(self, x):
        self.mean = 0.5 * self.mean + 0.5 * x.mean(0)
        return x - self.mean


class InADict(nn.Module):
    def __init__(self):
        self.means, self.log = {}, collections.deque()

    def forward(self, x):
        self.log.append(x)
        if x.shape[1] not in self.means:
            self.means[x.shape[1]] = x.mean(0).detach()
        return x - self.means[x.shape[1]]


class UnderAText(nn.Module):
    def __init__(self):
        self.means = {}

    def forward(self, x):
        return x - self.means.setdefault("1", x.mean(0).detach())


def centred(module, x):
    if module.mean is None:
        module.mean = x.mean(0).detach()
    return x - module.mean


class ByAHelper(FromNone):
    def forward(self, x):
        return centred(self, x)


class ByName(nn.Module):
    def forward(self, x):
        for name in {"mean"} - vars(self).keys():
            setattr(self, name, x.mean(0).detach())
        return x - self.mean


@pytest.mark.parametrize("through_file", [False, True])
@pytest.mark.parametrize(
    "kind", [FromNone, FromNothing, NeverDetached, InADict, UnderAText, ByAHelper, ByName]
)
def test_a_buffer_first_set_in_forward_is_saved_and_loaded(kind, through_file, tmp_path):
    model, other = (nn.Sequential(nn.Linear(2, 2), kind()) for _ in range(2))
    model(X)
    assert len(model.state_dict()) == 3
    assert len(model.parameters()) == 2
    for _ in range(2):  # into a fresh model, and into one that has run
        if through_file:
            nn.save(model, tmp_path / "model")
            nn.load(other, tmp_path / "model")
        else:
            other.load_state_dict(copy.deepcopy(model.state_dict()))
        np.testing.assert_array_equal(other(X + 1).data, model(X + 1).data)


def test_a_parameter_first_made_in_forward_never_comes_back_as_a_buffer():
    class Lazy(nn.Module):
        def forward(self, x):
            if not hasattr(self, "weight"):
                self.weight = nn.Parameter(np.ones(x.shape[1]))
            return x @ self.weight

    model = Lazy()
    model(X)
    with pytest.raises(ValueError, match="weight is unexpected"):
        Lazy().load_state_dict(model.state_dict())


STATEMENTS = [
    "self.A = x.detach()",
    "if self.A is None: self.A = 2 * x.detach()",
    "if x.sum() > 0: self.A = x.detach() + 1",
    "self.A = x if self.B is None else x + self.B",
    "x = x + (0 if getattr(self, 'A', None) is None else self.A)",
    "x = x + sum([0 if self.A is None else self.A for _ in range(2)])",
    "x = self.add_A(x)",
    "if x.sum() > 9: return x",
    "for _ in range(int(x.sum() > 0)): self.A = -x",
]


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(STATEMENTS), st.permutations("ab")), max_size=5))
def test_a_loaded_model_carries_on_as_the_saved_one(lines):
    body = [line.replace("A", first).replace("B", second) for line, (first, second) in lines]
    source = ["class Model(nn.Module):", " a = b = None"]
    source += [
        f" def add_{n}(self, x): return x if self.{n} is None else x + self.{n}" for n in "ab"
    ]
    source += [" def forward(self, x):", *[f"  {line}" for line in body], "  return x"]
    scope = {"nn": nn}
    exec("\n".join(source), scope)
    model, other = scope["Model"](), scope["Model"]()
    model(Tensor(1.0))
    other.load_state_dict(model.state_dict())
    for x in -5.0, 3.0:
        assert other(Tensor(x)).item() == model(Tensor(x)).item()


class Stack(nn.Module, list):
    def __init__(self):
        self.extend([nn.Linear(2, 2), nn.Dropout()])
        self.head = nn.Linear(2, 1)

    def forward(self, x):
        return self.head(self[1](self[0](x)))


class Named(dict, nn.Module):
    def __init__(self):
        self.update(first=nn.Linear(2, 2), second=nn.Dropout())
        self.head = nn.Linear(2, 1)

    def forward(self, x):
        return self.head(self["second"](self["first"](x)))


@pytest.mark.parametrize("backend", ["eager", "numpy"])
@pytest.mark.parametrize(("kind", "key"), [(Stack, "0.weight"), (Named, "first.weight")])
def test_a_module_may_be_a_list_or_a_dict_too(kind, key, backend, tmp_path):
    model, other = kind(), kind()
    before = model.state_dict()
    nn.fit(model, X, X[:, 0], loss=nn.mse_loss, epochs=3, backend=backend, progress=False)
    assert not np.array_equal(model.state_dict()[key], before[key])
    expected = nn.predict(model, X)
    found = nn.functional_call(other.eval(), dict(model.named_parameters()), X)
    np.testing.assert_allclose(found.data, expected, atol=1e-6)
    nn.save(model, tmp_path / "model")
    nn.load(other, tmp_path / "model")
    np.testing.assert_array_equal(nn.predict(other, X), expected)
