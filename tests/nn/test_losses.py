import math
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nn
from autograd import ShapeError, Tensor, detect_anomaly, value_and_grad

RNG = np.random.default_rng(0)
LOGITS, LABELS = RNG.normal(size=(4, 3)), np.array([2, 0, 1, 2])
BITS = RNG.integers(0, 2, (4, 3))
CASES = [
    (nn.mse_loss, LOGITS, BITS),
    (nn.mae_loss, LOGITS, BITS),
    (nn.huber_loss, LOGITS, BITS),
    (nn.binary_cross_entropy, 1 / (1 + np.exp(-LOGITS)), BITS),
    (nn.binary_cross_entropy_with_logits, LOGITS, BITS),
    (nn.logistic_loss, LOGITS, 2 * BITS - 1),
    (nn.cross_entropy, LOGITS, LABELS),
    (nn.cross_entropy, LOGITS, np.eye(3)[LABELS]),
]


def value_and_gradient(run, loss, prediction, target):
    def both(prediction, target):
        prediction = Tensor(prediction, requires_grad=True)
        value = loss(prediction, target)
        value.backward()
        return value, prediction.grad

    return [tensor.numpy() for tensor in run(both)(np.float32(prediction), np.array(target))]


def test_squared_and_absolute_error():
    assert nn.mse_loss([1, 5], [2, 2]).item() == 5
    assert nn.mse_loss([1, 5], [2, 2], "sum").item() == 10
    assert nn.mae_loss([1, 5], [2, 2]).item() == 2  # squaring it would give 5, or 4
    assert nn.huber_loss([1, 5], [2, 2], "none", 2).data.tolist() == [0.5, 4]


def test_log_loss_is_positive():
    assert nn.binary_cross_entropy(0.33, 1).item() == pytest.approx(1.1087, abs=1e-4)


def test_the_three_two_class_losses_agree_over_every_example_and_label():
    expected = np.log1p(np.exp(-(2 * BITS - 1) * LOGITS)).mean()
    for loss, prediction, target in CASES[3:6]:
        assert loss(prediction, target).item() == pytest.approx(expected)


@pytest.mark.parametrize(
    "target", [LABELS, LABELS[:, None], LABELS.tolist(), np.uint8(LABELS), np.eye(3)[LABELS]]
)
def test_cross_entropy_takes_indices_or_one_hot_rows(target):
    p = np.exp(LOGITS) / np.exp(LOGITS).sum(1, keepdims=True)
    expected = -np.log(p[range(4), LABELS])
    assert nn.cross_entropy(LOGITS, target).item() == pytest.approx(expected.mean())
    np.testing.assert_allclose(nn.cross_entropy(LOGITS, target, "none").data, expected)


def test_cross_entropy_takes_soft_targets_and_ruled_out_classes():
    loss = nn.cross_entropy([[0, math.log(3), -math.inf]], [[0.5, 0.5, 0]])
    assert loss.item() == pytest.approx(-0.5 * math.log(1 / 4 * 3 / 4))


def test_cross_entropy_of_many_classes_is_the_mean_of_its_rows(run):
    def loss_and_gradient(reduction):
        return run(value_and_grad(lambda z, y: nn.cross_entropy(z, y, reduction).mean()))

    whole, by_rows = loss_and_gradient("mean"), loss_and_gradient("none")
    random = np.random.default_rng(0)
    logits, labels = 1000 + 30 * random.normal(size=(90, 200)), random.integers(1, 200, 90)
    logits[:, 0] = -np.inf
    for found, expected in zip(whole(logits, labels), by_rows(logits, labels), strict=True):
        np.testing.assert_allclose(found, expected, 1e-12, 1e-15)
    assert whole(1e4 * np.eye(200)[labels], labels)[0].item() == 0
    with pytest.raises(ValueError, match="from 0 to 199"):
        whole(logits, labels + 100)


def test_masked_classes_are_no_anomaly():
    logits = Tensor(np.where(np.arange(300) < 200, np.zeros((50, 1)), -np.inf), True)
    with detect_anomaly():
        loss = nn.cross_entropy(logits, np.arange(50))
        loss.backward()
    assert loss.item() == pytest.approx(math.log(200))


@pytest.mark.parametrize("reduction", ["mean", "sum"])
def test_a_label_past_the_last_class_is_refused_in_float16(reduction):
    with pytest.raises(ValueError, match="from 0 to 2999"):
        nn.cross_entropy(np.zeros((2, 3000)), np.float16([3000, 0]), reduction)


def test_cross_entropy_finds_the_class_axis_or_asks():
    sequences, labels = LOGITS.reshape(2, 2, 3), LABELS.reshape(2, 2)
    for logits in (sequences, sequences.transpose(0, 2, 1)):
        assert nn.cross_entropy(logits, labels).item() == nn.cross_entropy(LOGITS, LABELS).item()
    with pytest.raises(ShapeError, match="axis="):
        nn.cross_entropy(np.ones((1, 2, 2)), [[0, 1]])


def test_a_column_pairs_with_a_vector(run):
    column, vector = np.array([[1.0], [2.0], [3.0]]), np.array([1, 2, 3])
    assert run(nn.mse_loss)(column, vector).item() == 0
    assert run(nn.mae_loss)(vector, column).item() == 0


@pytest.mark.parametrize(("loss", "prediction", "target"), CASES)
def test_other_shapes_never_broadcast(loss, prediction, target):
    with pytest.raises(ShapeError):
        loss(prediction, target[:1])
    with pytest.raises(ValueError, match="at least one row"):
        loss(prediction[:0], target[:0])


@pytest.mark.parametrize(
    ("loss", "prediction", "good", "bad"),
    [
        (nn.cross_entropy, [[1, 2], [3, 4]], 1, [-1, 2, 0.5, math.nan]),
        (nn.logistic_loss, [1, 2], 1, [0, 2]),
        (nn.binary_cross_entropy, [0.1, 0.2], 1, [-1, 2]),
        (nn.binary_cross_entropy_with_logits, [1, 2], 1, [-1, math.nan]),
    ],
)
def test_bad_labels_are_refused_on_any_call(run, loss, prediction, good, bad):
    compute, prediction = run(loss), np.float32(prediction)
    compute(prediction, np.float64([good, good]))
    for label in bad:
        with pytest.raises(ValueError, match=loss.__name__):
            compute(prediction, np.float64([good, label]))


def test_misused_losses_name_the_right_one():
    with pytest.raises(ValueError, match="with_logits"):
        nn.cross_entropy([[1], [2]], [0, 0])
    with pytest.raises(ValueError, match="with_logits"):
        nn.binary_cross_entropy([1.5], [1])
    with pytest.raises(ValueError, match="sum to 1"):
        nn.cross_entropy([[1, 2]], [[1, 1]])
    with pytest.raises(ValueError, match="reduction"):
        nn.mse_loss(1, 1, "average")


def test_losses_are_stable_at_the_extremes(run):
    _, slope = value_and_gradient(run, nn.binary_cross_entropy_with_logits, [0], [1])
    assert slope == -0.5
    value, slope = value_and_gradient(run, nn.binary_cross_entropy, [0, 1, 0, 1], [1, 0, 0, 1])
    assert 0 < value < math.inf
    assert np.isfinite(slope).all()
    value, slope = value_and_gradient(run, nn.logistic_loss, [1000, -1000], [1, 1])
    assert (value, *slope) == (500, 0, -0.5)


@pytest.mark.parametrize(("loss", "prediction", "target"), CASES)
@given(counts=st.lists(st.integers(0, 3), min_size=4, max_size=4).filter(any))
def test_a_sample_weight_counts_a_row_that_often(loss, prediction, target, counts):
    for reduction in ("mean", "sum"):
        repeated = loss(prediction.repeat(counts, 0), target.repeat(counts, 0), reduction)
        weighted = loss(prediction, target, reduction, sample_weight=counts)
        assert weighted.item() == pytest.approx(repeated.item())


@pytest.mark.parametrize(("loss", "prediction", "target"), CASES[3:])
def test_a_class_weight_is_a_weight_on_its_rows(loss, prediction, target):
    if loss is nn.cross_entropy:
        chosen = LABELS == 1
    else:
        prediction, target, chosen = prediction.ravel(), target.ravel(), BITS.ravel() == 1
    by_class = loss(prediction, target, class_weight={1: 5}).item()
    assert by_class == pytest.approx(loss(prediction, target, sample_weight=1 + 4 * chosen).item())


def test_weights_may_be_all_zero_but_not_negative():
    assert nn.cross_entropy(LOGITS, LABELS, class_weight=[0, 0, 0]).item() == 0
    with pytest.raises(ValueError, match="at least 0"):
        nn.mse_loss([1, 2], [1, 1], sample_weight=[1, -1])
    with pytest.raises(ShapeError, match="3 weights"):
        nn.cross_entropy(LOGITS, LABELS, class_weight=[1, 1])


def test_penalties_cover_weights_and_not_biases(run):
    model = nn.Sequential(nn.Linear(2, 1), nn.BatchNorm1d(1), nn.Neuron(1))
    model[0].weight.assign([[3, -4]])
    model[2].weights[0].assign(2)
    model[0].bias.assign(10)
    l1, l2 = run(lambda: (nn.l1_penalty(model), nn.l2_penalty(model)))()
    assert (l1.item(), l2.item()) == (9, 29)
    assert nn.l1_penalty(model, biases=True).item() == 9 + 10 + 1
    (0.5 * nn.l2_penalty(model)).backward()
    np.testing.assert_array_equal(model[0].weight.grad.data, [[3, -4]])


def test_weighted_gradients(run):
    def loss(logits, labels):
        return nn.cross_entropy(logits, labels, class_weight=[1, 3])

    _, slope = value_and_gradient(run, loss, np.zeros((2, 2)), [0, 1])
    np.testing.assert_allclose(slope, [[-1 / 8, 1 / 8], [3 / 8, -3 / 8]], rtol=1e-6)


RULED_OUT, INFINITE = [[0, 0], [0, -np.inf]], [1, np.inf]


@pytest.mark.parametrize(
    ("loss", "prediction", "target", "options", "expected"),
    [
        (nn.cross_entropy, RULED_OUT, [0, 1], {"sample_weight": [1, 0]}, math.log(2)),
        (nn.cross_entropy, RULED_OUT, [0, 1], {"class_weight": [1, 0]}, math.log(2)),
        (nn.cross_entropy, RULED_OUT, np.eye(2), {"class_weight": [1, 0]}, math.log(2)),
        (nn.cross_entropy, [[0, 0], [-np.inf, 0]], [0, -100], {"ignore_index": -100}, math.log(2)),
        (nn.cross_entropy, RULED_OUT, [7, 7], {"ignore_index": 7, "label_smoothing": 0.1}, 0),
        (nn.mse_loss, INFINITE, [0, 0], {"sample_weight": [1, 0]}, 1),
        (nn.huber_loss, [1, 1], [0, np.nan], {"sample_weight": [1, 0]}, 0.5),
        (nn.logistic_loss, [0, np.inf], [1, -1], {"class_weight": [0, 1]}, math.log(2)),
    ],
)
def test_a_row_with_no_weight_may_have_an_infinite_loss(
    run, loss, prediction, target, options, expected
):
    with np.errstate(invalid="ignore"):
        value, slope = value_and_gradient(
            run, lambda z, y: loss(z, y, **options), prediction, target
        )
    assert value == pytest.approx(expected)
    assert np.isfinite(slope).all()
    assert not slope[1].any()


def test_a_weight_of_zero_still_has_a_gradient():
    weights = Tensor([1.0, 0.0], requires_grad=True)
    nn.mse_loss([1, 3], [0, 0], "sum", sample_weight=weights).backward()
    assert weights.grad.data.tolist() == [1, 9]


def test_label_smoothing_is_a_soft_target():
    expected = nn.cross_entropy(LOGITS, 0.7 * np.eye(3)[LABELS] + 0.1).item()
    for target in LABELS, np.eye(3)[LABELS]:
        assert nn.cross_entropy(LOGITS, target, label_smoothing=0.3).item() == pytest.approx(
            expected
        )


def test_squared_error_builds_one_graph_at_every_size():
    def operations(node):
        inputs = [x for x in node.inputs if isinstance(x, Tensor)]
        return node.primitive and (node.primitive.name, *map(operations, inputs))

    small, large = (nn.mse_loss(Tensor(np.ones(n), True), np.zeros(n)) for n in (2, 100_000))
    assert operations(small) == operations(large)


def test_squashing_twice_warns_once_and_right_code_never():
    z = Tensor(LOGITS, requires_grad=True)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        nn.cross_entropy(z.log_softmax(), LABELS)
        nn.cross_entropy(z.softmax().log(), LABELS)
        nn.cross_entropy(z.softmax() @ np.eye(3), z.softmax())
        nn.binary_cross_entropy(z.sigmoid(), BITS)
        assert not caught
        for _ in range(3):
            nn.cross_entropy(z.softmax(), LABELS)
            nn.binary_cross_entropy_with_logits(z.sigmoid().ravel(), BITS.ravel())
    assert [str(each.message).split()[-1] for each in caught] == ["softmax", "sigmoid"]
    assert caught[0].filename == __file__
