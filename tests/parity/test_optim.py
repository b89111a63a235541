import numpy as np
import pytest

import optim
from autograd import Tensor

torch = pytest.importorskip("torch")


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("SGD", {}),
        ("SGD", {"lr": 0.1, "momentum": 0.9}),
        ("SGD", {"lr": 0.1, "momentum": 0.8, "nesterov": True}),
        ("Adagrad", {}),
        ("RMSprop", {}),
        ("Adadelta", {}),
        ("Adam", {}),
        ("Adam", {"lr": 0.1, "betas": (0.5, 0.9), "eps": 0.1}),
        ("AdamW", {}),
    ],
)
def test_optimizers_match_step_for_step_with_clipping(run, name, settings):
    rng = np.random.default_rng(0)
    starts = [rng.normal(size=shape) for shape in ((), (3, 2), (130, 100))]
    ours = [Tensor(start, requires_grad=True) for start in starts]
    theirs = [torch.tensor(start, requires_grad=True) for start in starts]
    optimizer, peer = (
        getattr(optim, name)(ours, **settings),
        getattr(torch.optim, name)(theirs, **settings),
    )

    def descend(optimizer, weights, clip, skipped):
        optimizer.zero_grad()
        sum((w * w.sin()).sum() for w in weights[skipped:]).backward()
        clip(weights, 50.0)
        optimizer.step()

    step = run(lambda skipped: descend(optimizer, ours, optim.clip_grad_norm, skipped))
    for skipped in (1, 0, 0, 1, 0, 0, 0, 0):
        step(skipped)
        descend(peer, theirs, torch.nn.utils.clip_grad_norm_, skipped)
        for w, their_w in zip(ours, theirs, strict=True):
            np.testing.assert_allclose(w.data, their_w.detach().numpy(), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize(
    ("name", "settings"),
    [("StepLR", (3,)), ("ExponentialLR", (0.9,)), ("CosineAnnealingLR", (10, 0.01))],
)
def test_schedules_match(name, settings):
    optimizer = optim.SGD([Tensor(0.0, requires_grad=True)], lr=0.5)
    peer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0.5)
    ours = getattr(optim, name)(optimizer, *settings)
    theirs = getattr(torch.optim.lr_scheduler, name)(peer, *settings)
    for _ in range(10):
        peer.step()
        theirs.step()
        ours.step()
        assert optimizer.lr == pytest.approx(theirs.get_last_lr()[0], rel=1e-12)
