import functools
import os
import shutil
import time
import types
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

import nn
import optim

# Written in format version 1, and never to be rewritten: they stand for users' old files.
FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def test_weights_and_buffers_come_back(data, fresh, fit, path, assert_same):
    model, other = fresh(batch_norm=True), fresh(batch_norm=True)
    fit(model, *data)
    model[0].weight.assign(column_major(model[0].weight))
    nn.save(model, path)
    nn.load(other, str(path))
    assert_same(model, other)
    with safetensors.safe_open(path, "numpy") as file:
        assert file.metadata()["glassgrad_format"] == "1"


def column_major(weight):
    """The same shape, laid out column by column."""
    return weight.detach().reshape(weight.shape[::-1]).T


@pytest.mark.parametrize("failing", ["fsync", "replace"])
def test_a_save_that_dies_leaves_the_old_file(fresh, path, monkeypatch, failing):
    nn.save(fresh(), path)
    before = path.read_bytes()

    def die(*args):
        raise OSError("no space left")

    monkeypatch.setattr(os, failing, die)
    with pytest.raises(OSError, match="no space"):
        nn.save(fresh([2, 2]), path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="links and modes")
def test_saving_again_keeps_links_and_permissions(fresh, path):
    nn.save(fresh(), path)
    path.chmod(0o600)
    (link := path.with_name("latest")).symlink_to(path)
    nn.save(fresh([2, 2]), link)
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    nn.load(fresh([2, 2]), path)


def test_a_file_cut_anywhere_is_refused(fresh, path, assert_same):
    nn.save(nn.MLP([4, 8, 3]), path)
    content, model = path.read_bytes(), fresh()
    for length in [*range(0, len(content), 13), len(content) - 1]:
        path.write_bytes(content[:length])
        with pytest.raises(ValueError, match="truncated"):
            nn.load(model, path)
    assert_same(model, fresh())


def test_another_architecture_lists_every_mismatch(fresh, path, assert_same):
    nn.save(nn.MLP([4, 8, 5, 2]), path)
    model = fresh()
    with pytest.raises(ValueError, match=r"(?s)4\.weight is unexpected.*2\.bias has shape \(5,\)"):
        nn.load(model, path)
    assert_same(model, fresh())


def test_other_faults_with_files(data, fresh, fit, path):
    model = fresh()
    with pytest.raises(FileNotFoundError, match="no such file"):
        nn.load(model, path)
    with pytest.raises(FileNotFoundError, match="no folder"):
        fit(model, *data, checkpoint=path / "inside")
    with pytest.raises(IsADirectoryError):
        nn.save(model, path.parent)
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        nn.save(path, model)
    safetensors.numpy.save_file(model.state_dict(), path, {"glassgrad_format": "2"})
    with pytest.raises(ValueError, match="version 2"):
        nn.load(model, path)
    nn.save(model, path)
    with pytest.raises(ValueError, match="only weights"):
        fit(model, *data, checkpoint=path, resume=True)
    with pytest.raises(FileExistsError, match="resume=True"):
        fit(model, *data, checkpoint=path)


def parts(model):
    optimizer = optim.AdamW(model.parameters(), lr=0.05)
    later = optim.CosineAnnealingLR(optimizer, 20)
    return {"optimizer": optimizer, "schedule": optim.WarmupLR(optimizer, 2, then=later)}


def test_resuming_is_bit_identical(data, fresh, fit, mode, path, assert_same):
    options = {"epochs": 12, "validation": 0.3, "patience": 4, "metrics": [nn.accuracy]}
    whole = fresh(dropout=0.2, batch_norm=True)
    whole_parts = parts(whole)
    expected = fit(whole, *data, **whole_parts, **options, backend=mode)

    def interrupt(epoch, history):
        if epoch == 4:
            raise KeyboardInterrupt

    first = fresh(dropout=0.2, batch_norm=True)
    options |= {"checkpoint": path, "resume": True}
    with pytest.raises(KeyboardInterrupt):
        fit(first, *data, **parts(first), **options, backend=mode, callback=interrupt)
    second = nn.MLP([4, 8, 3], dropout=0.2, batch_norm=True)
    second_parts = parts(second)
    assert fit(second, *data, **second_parts, **options) == expected
    assert_same(whole, second)
    for name, part in whole_parts.items():
        assert_same(part, second_parts[name])


def test_a_checkpoint_for_a_loop_of_ones_own(data, fresh, fit, path, assert_same):
    model, other = fresh(dropout=0.2), nn.MLP([4, 8, 3], dropout=0.2)
    own, others = parts(model), parts(other)
    fit(model, *data, **own)
    nn.save_checkpoint(model, path, **own)
    fit(model, *data, **own)
    nn.load_checkpoint(other, path, **others)
    fit(other, *data, **others)
    assert_same(model, other)


def test_a_checkpoint_that_does_not_fit_changes_nothing(fresh, path, assert_same):
    saved, model = nn.MLP([4, 8, 3]), fresh()
    nn.save_checkpoint(saved, path, optimizer=optim.Adam(saved.parameters()))
    with pytest.raises(ValueError, match="Adam"):
        nn.load_checkpoint(model, path, optimizer=optim.SGD(model.parameters(), lr=0.1))
    with pytest.raises(ValueError, match="no schedule"):
        nn.load_checkpoint(model, path, **parts(model))
    assert_same(model, fresh())
    nn.load(model, path)
    assert_same(model, saved)


def test_the_stored_weights_file():
    model = nn.MLP([2, 2, 1])
    nn.load(model, FIXTURES / "weights.safetensors")  # a network that computes XOR exactly
    assert nn.predict(model, [[0, 0], [0, 1], [1, 0], [1, 1]]).ravel().tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize("name", ["checkpoint", "run"])
def test_the_stored_checkpoints(name, fit, path):
    """Both hold two steps on (w − 1)² from w = 0, with momentum 0.5 and rates 1/4 and 1/8."""
    shutil.copyfile(FIXTURES / f"{name}.safetensors", path)
    model = nn.Linear(1, 1, bias=False)
    optimizer = optim.SGD(model.parameters(), lr=1.0, momentum=0.9)
    options = {"optimizer": optimizer, "schedule": optim.ExponentialLR(optimizer, 0.1)}
    if name == "run":
        options |= {"checkpoint": path, "resume": True, "patience": 5}
        assert fit(model, [[1]], [1], loss=nn.mse_loss, **options).loss == [1, 1 / 4, 1 / 16]
    else:
        nn.load_checkpoint(model, path, **options)
        fit(model, [[1]], [1], loss=nn.mse_loss, epochs=1, **options)
    # The velocity goes −2, −2, −1.5, and w goes 1/2, 3/4, 3/4 + 1.5/16.
    np.testing.assert_array_equal(model.weight.data, [[3 / 4 + 1.5 / 16]])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model, x, y: {"x": x[::-1]}, "x was 70 rows"),
        (lambda model, x, y: {"y": (y + 1) % 3}, "y was 70 rows"),
        (lambda model, x, y: {"validation": 0.2}, "validation was None"),
        (lambda model, x, y: {"batch_size": 8}, "batch_size was 32, and is now 8"),
        (lambda model, x, y: {"sample_weight": 1 + y}, "sample_weight"),
        (lambda model, x, y: {"penalty": lambda m: 0.1 * nn.l2_penalty(m)}, "penalty"),
        (lambda model, x, y: {"metrics": nn.accuracy}, "accuracy"),
        (lambda model, x, y: {"optimizer": optim.Adam(model.parameters(), 0.1)}, "lr was 0.001"),
        (lambda model, x, y: {"model": nn.MLP([4, 8, 3], "tanh")}, "ReLU in the file"),
    ],
)
@pytest.mark.parametrize("epochs", [3, 5])
def test_resuming_another_run_names_what_differs(
    change, message, epochs, data, fresh, fit, path, assert_same
):
    fit(fresh(), *data, checkpoint=path)
    content, model = path.read_bytes(), fresh()
    options = {"model": model, "x": data[0], "y": data[1]} | change(model, *data)
    with pytest.raises(ValueError, match=message):
        fit(**options, checkpoint=path, resume=True, epochs=epochs)
    assert path.read_bytes() == content
    assert_same(model, fresh())


def interrupt_at(last):
    def callback(epoch, history):
        if epoch == last:
            raise KeyboardInterrupt

    return callback


def test_the_same_objects_resume_with_a_rate_that_has_moved_on(data, fresh, fit, path, assert_same):
    expected = fresh()
    fit(expected, *data, **parts(expected), epochs=7)
    model = fresh()
    options = parts(model) | {"checkpoint": path, "resume": True}
    fit(model, *data, **options)
    with pytest.raises(KeyboardInterrupt):
        fit(model, *data, **options, epochs=7, callback=interrupt_at(5))
    fit(model, data[0].tolist(), data[1], **options, epochs=7)
    assert_same(model, expected)
    options["optimizer"].lr = 0.5
    with pytest.raises(ValueError, match=r"is now 0\.5"):
        fit(model, *data, **options, epochs=9)


def test_with_patience_ctrl_c_and_the_file_give_the_best_weights(fit, path):
    """The weight goes 1/2, 3/4, 7/8 towards 1, and the validation target is 1/2."""
    model = nn.Linear(1, 1, bias=False)
    model.weight.assign(0)
    optimizer = optim.SGD(model.parameters(), lr=0.25)
    options = {"loss": nn.mse_loss, "optimizer": optimizer, "validation": ([[1]], [0.5])}
    options |= {"patience": 5, "checkpoint": path, "epochs": 9, "callback": interrupt_at(4)}
    with pytest.raises(KeyboardInterrupt):
        fit(model, [[1]], [1], **options)
    assert model.weight.item() == nn.load_model(path).weight.item() == 1 / 2
    for file in path, FIXTURES / "patient.safetensors":
        nn.load_checkpoint(model, file, optimizer=optimizer)
        assert model.weight.item() == 7 / 8
        nn.load(model, file)
        assert model.weight.item() == 1 / 2


def test_the_text_in_a_checkpoint_does_not_grow_with_the_epochs(fit, path):
    def header_length(epochs):
        options = {"epochs": epochs, "checkpoint": path, "resume": True, "backend": "eager"}
        assert len(fit(nn.Linear(1, 2), [[1]], [1], **options).loss) == epochs
        return int.from_bytes(path.read_bytes()[:8], "little")

    assert header_length(2) + 50 > header_length(60)


def test_a_checkpoint_holds_what_the_optimizer_trains_beside_the_model(data, fresh, fit, path):
    def train(epochs, **options):
        model, scale = fresh(), nn.Parameter(1.0)
        optimizer = optim.Adam([*model.parameters(), scale], lr=0.1)
        loss = lambda output, y: nn.cross_entropy(scale * output, y)  # noqa: E731
        fit(model, *data, loss=loss, optimizer=optimizer, epochs=epochs, **options)
        return scale.item()

    train(2, checkpoint=path)
    assert train(4, checkpoint=path, resume=True) == train(4) != 1


class Weighted(nn.Module):
    def __init__(self, strength):
        self.strength = strength

    def forward(self, prediction, target):
        return self.strength * nn.cross_entropy(prediction, target)


def by_global(strength):
    scope = {"nn": nn, "STRENGTH": strength}
    exec("def helper(model): return STRENGTH * nn.l2_penalty(model)", scope)
    return {"penalty": eval("lambda model: helper(model)", scope)}


def by_config(strength):
    config = types.SimpleNamespace(rates={"l2": strength}, started=time.monotonic_ns())
    return {"penalty": lambda model: config.rates["l2"] * nn.l2_penalty(model)}


@pytest.mark.parametrize(
    "options",
    [
        lambda k: {"penalty": lambda model: k * nn.l2_penalty(model)},
        lambda k: {"loss": functools.partial(nn.cross_entropy, class_weight=np.array([1, k, 1]))},
        lambda k: {"loss": functools.partial(nn.cross_entropy, label_smoothing=k)},
        lambda k: {"loss": Weighted(k)},
        lambda k: {"loss": Weighted(k).forward},
        lambda k: {"penalty": eval(f"lambda model: {k} * nn.l2_penalty(model)")},
        by_global,
        by_config,
    ],
)
def test_resuming_refuses_a_changed_variable_of_the_loss(options, data, fresh, fit, path):
    def train(strength, epochs):
        return fit(fresh(), *data, **options(strength), epochs=epochs, checkpoint=path, resume=True)

    train(0.1, 1)
    with pytest.raises(ValueError, match=r"the (loss|penalty)'s \S+ was"):
        train(0.2, 2)
    assert len(train(0.1, 2).loss) == 2


def test_a_variable_that_the_run_itself_changes_may_differ_on_resuming(data, fresh, fit, path):
    state = {"calls": 0}

    def loss(prediction, target):
        state["calls"] += 1
        return nn.cross_entropy(prediction, target)

    for epochs in 1, 2, 3:
        history = fit(fresh(), *data, loss=loss, epochs=epochs, checkpoint=path, resume=True)
        assert len(history.loss) == epochs


def test_a_model_with_other_numbers_in_a_numpy_attribute_is_refused(path):
    class Projected(nn.Module):
        def __init__(self, seed):
            self.projection = np.random.default_rng(seed).normal(size=(4, 4))

        def forward(self, x):
            return x @ self.projection

    nn.save(Projected(0), path)
    nn.load(Projected(0), path)
    with pytest.raises(ValueError, match="other numbers in its NumPy array projection"):
        nn.load(Projected(1), path)
