"""Pickles that release 0.3.0 wrote open whole, and its seeds give the same numbers."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest

import autograd
from tests.releases.make_0_3_0 import step


def opened(name):
    path = Path(__file__).with_name("v0_3_0") / f"{name}.pickle.gz"
    return pickle.loads(gzip.decompress(path.read_bytes()))


@pytest.mark.parametrize("kind", ["SGD", "Adam", "AdamW", "Adagrad", "Adadelta", "RMSprop"])
def test_training_goes_on_as_it_would_have(kind, run):
    saved, expected = opened("runs")[kind]
    model, optimizer, schedule = pickle.loads(pickle.dumps(pickle.loads(saved)))
    carry_on = run(lambda: step(model, optimizer, schedule))
    carry_on(), carry_on()
    found = model.state_dict()
    assert found.keys() == expected.keys()
    # Batch normalization leaves the bias before it a gradient of rounding errors alone.
    for key in found.keys() - {"0.bias", "1.running_mean"}:
        np.testing.assert_allclose(found[key], expected[key], 1e-3, 1e-4)


def test_a_graph_with_a_users_primitive():
    w, loss, data, maximum, narrow = opened("graph")
    first = w.grad.numpy()
    loss.backward()
    np.testing.assert_allclose(w.grad, 2 * first, 1e-5)
    np.testing.assert_array_equal(data, w.data)
    assert (w.name, maximum, narrow.norm().item()) == ("w", autograd.maximum, 500)


def test_an_optimizer_that_held_a_compiled_step():
    optimizer = opened("large_optimizer")
    optimizer.step()
    assert (optimizer.parameters[0] == -0.5 - 0.75).all()


def test_seeds():
    autograd.manual_seed(7)
    random = autograd.random
    found = (
        random.normal(3),
        random.bernoulli(0.5, 9),
        random.permutation(5),
        random.uniform(2, "f"),
    )
    for new, old in zip(found, opened("draws"), strict=True):
        np.testing.assert_allclose(new, old, 1e-14, strict=True)
