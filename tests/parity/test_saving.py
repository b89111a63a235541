"""A Sequential's weights load in both directions between glassgrad and PyTorch."""

import numpy as np
import pytest
import safetensors.torch
import torch

import nn

X = np.random.default_rng(0).normal(size=(16, 2, 6, 6)).astype(np.float32)


def network(library):
    return library.Sequential(
        *(library.Conv2d(2, 3, 3), library.ReLU(), library.MaxPool2d(2), library.Flatten()),
        library.Sequential(library.Linear(12, 5), library.BatchNorm1d(5), library.Dropout(0.2)),
        *(library.LayerNorm(5), library.Linear(5, 2, bias=False)),
    )


def assert_same_outputs(ours, theirs):
    expected = theirs.eval()(torch.from_numpy(X)).detach().numpy()
    np.testing.assert_allclose(nn.predict(ours, X), expected, atol=1e-5)


def test_pytorch_loads_our_file(tmp_path):
    ours, theirs = network(nn), network(torch.nn)
    nn.fit(ours, X, np.arange(16) % 2, loss=nn.cross_entropy, epochs=3, progress=False)
    nn.save(ours, tmp_path / "model")
    theirs.load_state_dict(safetensors.torch.load_file(tmp_path / "model"), strict=True)
    assert_same_outputs(ours, theirs)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float32, torch.float64])
def test_we_load_pytorchs_file(tmp_path, dtype):
    torch.manual_seed(0)
    ours, theirs = network(nn), network(torch.nn)
    theirs(torch.from_numpy(X))
    safetensors.torch.save_file(theirs.to(dtype).state_dict(), tmp_path / "model")
    nn.load(ours, tmp_path / "model")
    assert_same_outputs(ours, theirs.float())


def test_a_pickle_is_refused(tmp_path):
    torch.save(network(torch.nn).state_dict(), tmp_path / "model.pt")
    with pytest.raises(ValueError, match=r"safetensors\.torch\.save_model"):
        nn.load(network(nn), tmp_path / "model.pt")
