"""The advice in docs/coming-from.md, run beside PyTorch."""

import warnings

import numpy as np
import pytest
import torch
from torch.nn import functional

import autograd
import nn
import optim
from autograd import Tensor

X = np.random.default_rng(0).normal(size=(4, 6))
LABELS = np.array([0, 5, 2, 2])
MASK, INDEX = X > 0, LABELS[:, None]


def same(ours, theirs):
    theirs = theirs.detach() if isinstance(theirs, torch.Tensor) else theirs
    assert np.shape(ours) == tuple(np.shape(theirs))
    np.testing.assert_allclose(autograd.as_tensor(ours).data, theirs, rtol=1e-5, atol=1e-6)


def twins(make):
    theirs, ours = make(torch.nn).double(), make(nn).astype(np.float64)
    ours.load_state_dict({name: x.numpy() for name, x in theirs.state_dict().items()})
    return theirs, ours


@pytest.mark.parametrize(
    ("theirs", "ours"),
    [
        (lambda x: x.sum(dim=1, keepdim=True), lambda x: x.sum(axis=1, keepdims=True)),
        (lambda x: x.view(3, 8).unsqueeze(0), lambda x: x.reshape(3, 8).expand_dims(0)),
        (lambda x: x[None].permute(2, 0, 1), lambda x: x[None].transpose(2, 0, 1)),
        (lambda x: x.transpose(0, 1), lambda x: x.swapaxes(0, 1)),
        (
            lambda x: torch.cat([x, x.clamp(0, 1)]),
            lambda x: autograd.concatenate([x, x.clip(0, 1)]),
        ),
        (lambda x: x.masked_fill(torch.tensor(MASK), 0), lambda x: autograd.where(MASK, 0, x)),
        (lambda x: x.gather(1, torch.tensor(INDEX)), lambda x: np.take_along_axis(x, INDEX, 1)),
        (lambda x: x.tril().repeat(2, 1), lambda x: np.tile(np.tril(x), (2, 1))),
        (lambda x: x.chunk(3, dim=1)[1], lambda x: np.split(x, 3, axis=1)[1]),
        (lambda x: x.split(2, dim=1)[1], lambda x: np.split(x, 3, axis=1)[1]),
        (lambda x: x.view(2, 3, 4).flatten(1), lambda x: x.reshape(2, 3, 4).reshape(2, -1)),
        (lambda x: x.float().clone(), lambda x: x.astype(np.float32).copy()),
        (lambda x: x * x.numel() * x.dim() * x.size(0), lambda x: x * x.size * x.ndim * x.shape[0]),
        (lambda x: x.std(), lambda x: x.std(ddof=1)),
        (lambda x: x.norm(dim=1), lambda x: x.norm(1)),
        (lambda x: x.max(0).values, lambda x: x.max(0)),
        (functional.gelu, autograd.gelu),
        (
            lambda x: x * functional.one_hot(torch.tensor(LABELS), 6),
            lambda x: x * autograd.one_hot(LABELS, 6),
        ),
        (
            lambda x: functional.scaled_dot_product_attention(x, x, x),
            lambda x: nn.scaled_dot_product_attention(x, x, x),
        ),
        (
            lambda x: torch.nn.CrossEntropyLoss(torch.arange(6.0).double())(
                x, torch.tensor(LABELS)
            ),
            lambda x: nn.cross_entropy(x, LABELS, class_weight=np.arange(6)),
        ),
        (
            lambda x: functional.cross_entropy(x, torch.tensor([0, -100, 1, 2])),
            lambda x: nn.cross_entropy(x, [0, -100, 1, 2], ignore_index=-100),
        ),
        (
            lambda x: functional.binary_cross_entropy_with_logits(
                x, torch.tensor(MASK * 1.0), reduction="sum", pos_weight=torch.tensor(3.0)
            ),
            lambda x: nn.binary_cross_entropy_with_logits(x, MASK, "sum", class_weight=[1, 3]),
        ),
        (
            torch.func.vmap(torch.func.jacrev(torch.sin), in_dims=1),
            autograd.vmap(autograd.jacobian(np.sin), in_axes=1),
        ),
        (
            lambda x: torch.func.jvp(torch.sin, (x,), (x,))[1],
            lambda x: autograd.jvp(np.sin, (x,), (x,))[1],
        ),
        (
            lambda x: torch.func.vjp(torch.sin, x)[1](x)[0],
            lambda x: autograd.vjp(np.sin, x)[1](x)[0],
        ),
    ],
)
def test_each_spelling_has_the_same_value_and_gradient(theirs, ours):
    a, b = torch.tensor(X, requires_grad=True), Tensor(X, requires_grad=True)
    same(ours(b), theirs(a))
    (theirs(a) ** 2).sum().backward()
    (ours(b) ** 2).sum().backward()
    same(b.grad, a.grad)


@pytest.mark.parametrize("name", ["SGD", "Adam"])
def test_a_penalty_stands_in_for_weight_decay(name):
    theirs, ours = twins(lambda nn: nn.Sequential(nn.Linear(6, 3), nn.LayerNorm(3)))
    decayed = getattr(torch.optim, name)(theirs.parameters(), lr=0.1, weight_decay=0.5)
    plain = getattr(optim, name)(ours.parameters(), lr=0.1)
    for _ in range(3):
        decayed.zero_grad()
        theirs(torch.tensor(X)).sin().sum().backward()
        decayed.step()
        plain.zero_grad()
        (ours(X).sin().sum() + 0.5 / 2 * nn.l2_penalty(ours, biases=True)).backward()
        plain.step()
    same(ours(X), theirs(torch.tensor(X)))


def test_functional_call_and_a_list_for_an_encoder():
    theirs, ours = twins(lambda nn: nn.Linear(6, 2, bias=False))
    same(
        nn.functional_call(ours, {"weight": X[:2]}, X),
        torch.func.functional_call(theirs, {"weight": torch.tensor(X[:2])}, (torch.tensor(X),)),
    )
    layer = torch.nn.TransformerEncoderLayer(4, 2, 8, batch_first=True)
    encoder = nn.Module()
    encoder.layers = [nn.TransformerEncoderLayer(4, 2, 8, batch_first=True) for _ in range(2)]
    assert set(encoder.state_dict()) == set(torch.nn.TransformerEncoder(layer, 2).state_dict())


def test_the_same_code_with_another_result():
    def results(make, library, layers):
        x, kept = make(X), make(X, requires_grad=True) * 1
        h = kept
        h += 1
        root = make(-1.0, requires_grad=True)
        library.where(root > 0, library.sqrt(root), 0).backward()
        with warnings.catch_warnings(action="ignore"):
            softmax = layers.Softmax()(x.reshape(2, 3, 4))
        return [
            np.isclose(x.var().item(), X.var()),
            x.transpose(0, 1).shape == X.shape,
            kept[0, 0].item() == X[0, 0],
            root.grad.item() == 0,
            np.isclose(softmax[0, 0].sum().item(), 1),
            str(make([1]).dtype) == "float64",
        ]

    with np.errstate(invalid="ignore"):
        assert all(results(Tensor, autograd, nn))
    assert not any(results(torch.tensor, torch, torch.nn))


@pytest.mark.parametrize(
    "make",
    [
        lambda: nn.Linear(2, 2, device="cpu"),
        lambda: nn.ReLU(inplace=True),
        lambda: nn.LSTM(2, 4, proj_size=2),
        lambda: optim.Adam([nn.Parameter(1)], amsgrad=True),
        lambda: optim.RMSprop([nn.Parameter(1)], momentum=0.9),
    ],
)
def test_arguments_that_we_lack_are_refused(make):
    with pytest.raises(TypeError):
        make()
