import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import autograd
import nn
from autograd import ShapeError, Tensor


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape)


def value_and_gradient(run, layer, x):
    def both(x):
        x = Tensor(x, requires_grad=True)
        output = layer(x)
        output.sum().backward()
        return output, x.grad

    return [tensor.numpy() for tensor in run(both)(np.asarray(x, float))]


def test_leaky_relu_keeps_the_sign(run):
    value, slope = value_and_gradient(run, nn.LeakyReLU(), [-2, 3])
    np.testing.assert_allclose(value, [-0.02, 3])  # max(−cx, x) would give +0.02
    np.testing.assert_allclose(slope, [0.01, 1])


def test_activations_follow_their_formulas():
    z = normal(3, 4)
    np.testing.assert_allclose(nn.Sigmoid()(z).data, 1 / (1 + np.exp(-z)))
    np.testing.assert_allclose(nn.Tanh()(z).data, np.tanh(z))
    np.testing.assert_allclose(nn.ReLU()(z).data, np.maximum(z, 0))
    np.testing.assert_allclose(nn.Softmax()(z).data, np.exp(z) / np.exp(z).sum(1, keepdims=True))


def test_dropout_divides_by_the_probability_of_keeping(run):
    layer = nn.Dropout(0.2)
    drop = run(lambda x: layer(x))
    first, second = drop(np.ones(4000)).numpy(), drop(np.ones(4000)).numpy()
    assert set(first) == {0, 1.25}  # dividing by the drop rate would give 5
    assert first.mean() == pytest.approx(1, abs=0.04)
    assert (first != second).any()
    layer.eval()
    assert (drop(np.ones(4000)).numpy() == 1).all()


def test_dropping_everything_gives_zeros(run):
    np.testing.assert_array_equal(value_and_gradient(run, nn.Dropout(1), [1, np.inf]), 0)


def test_batch_norm_tracks_in_training_and_uses_it_in_evaluation(run):
    layer = nn.BatchNorm1d(1)
    apply = run(lambda x: layer(x))
    np.testing.assert_allclose(apply(np.array([[0.0], [4.0]])).data, [[-1], [1]], rtol=1e-5)
    with pytest.raises(ValueError, match="at least two rows"):
        apply(np.ones((1, 1)))
    assert layer.running_mean.item() == pytest.approx(0.2)
    assert layer.running_var.item() == pytest.approx(1.7)
    layer.eval()
    assert apply(np.ones((1, 1))).item() == pytest.approx(0.8 / 1.7**0.5, rel=1e-5)
    assert layer.num_batches_tracked.item() == 1


def test_standardize_keeps_the_training_figures():
    x = np.c_[1.7e9 + 10 * normal(50), np.full(50, 0.1), np.arange(50)]
    layer = nn.Standardize(x)
    np.testing.assert_allclose(layer(x).data.mean(0), 0, atol=1e-7)
    np.testing.assert_allclose(layer(x).data.std(0), [1, 0, 1], atol=1e-7)
    assert layer(x[0] + 1)[1].item() == pytest.approx(1)
    blank = nn.Standardize(3)
    blank.load_state_dict(layer.state_dict())
    np.testing.assert_array_equal(blank(x[:2]).data, layer(x).data[:2])
    assert not layer.parameters()


def test_standardize_names_a_bad_column():
    pandas = pytest.importorskip("pandas")
    with pytest.raises(ValueError, match="'age'"):
        nn.Standardize(pandas.DataFrame({"a": [1, 2], "age": [1, np.nan]}))
    with pytest.raises(ValueError, match="'town'"):
        nn.Standardize(pandas.DataFrame({"a": [1, 2], "town": ["x", "y"]}))


@pytest.mark.parametrize("convert", [list, np.int8, np.bool_, np.asfortranarray, Tensor])
def test_ordinary_data_gives_what_floats_do(convert):
    x, model = [[0, 1], [1, 1], [1, 0]], nn.MLP([2, 3, 2], skip=True)
    np.testing.assert_array_equal(model(convert(x)).data, model(np.float32(x)).data)


def test_embedding_sums_repeats_and_refuses_bad_indices(run):
    layer = nn.Embedding(3, 2, padding_idx=1)

    def step(indices):
        layer(indices).sum().backward()

    step = run(step)
    step(np.array([2.0, 2.0, 1.0, 0.0]))
    for bad in (-1, 3, 0.5):
        with pytest.raises(IndexError):
            step(np.array([0.0, 0.0, 0.0, bad]))
    np.testing.assert_array_equal(layer.weight.grad.data, [[1, 1], [0, 0], [2, 2]])


def test_max_pool_gives_a_tie_to_the_first_and_keeps_nan(run):
    image = [[[1, 7, -2, -3], [7, 7, np.nan, -4]]]
    value, gradient = value_and_gradient(run, nn.MaxPool2d(2), image)
    np.testing.assert_array_equal(value, [[[7, np.nan]]])
    np.testing.assert_array_equal(gradient, [[[0, 1, 0, 0], [0, 0, 1, 0]]])


def test_the_border_of_a_max_pool_never_takes_the_gradient(run):
    value, gradient = value_and_gradient(
        run, nn.MaxPool2d(2, padding=1), np.full((1, 2, 2), -np.inf)
    )
    np.testing.assert_array_equal(value, -np.inf)
    np.testing.assert_array_equal(gradient, 1)


@pytest.mark.parametrize("make", [nn.LayerNorm, nn.RMSNorm, nn.BatchNorm1d])
def test_normalization_of_float16_does_not_overflow(run, make):
    layer, x = make(2).astype(np.float16), np.float16([[300, -300], [-300, 300]])
    np.testing.assert_allclose(run(lambda x: layer(x))(x).data, x / 300, rtol=1e-3)


def test_a_transposed_convolution_is_the_adjoint_of_a_convolution():
    settings = {"stride": 2, "padding": 1, "groups": 2, "dilation": (1, 2), "bias": False}
    down = nn.Conv2d(4, 6, 3, **settings).astype(float)
    up = nn.ConvTranspose2d(6, 4, 3, output_padding=(1, 0), **settings).astype(float)
    up.weight.assign(down.weight)
    x = normal(2, 4, 6, 7)
    y = normal(*down(x).shape)
    assert (down(x) * y).sum().item() == pytest.approx((x * up(y)).sum().item())


def test_averaging_undoes_upsampling():
    x = normal(2, 3, 4, 5)
    large = nn.Upsample(scale_factor=(2, 3))(x)
    np.testing.assert_array_equal(large.data, x.repeat(2, 2).repeat(3, 3))
    np.testing.assert_allclose(nn.AvgPool2d((2, 3))(large).data, x)
    np.testing.assert_allclose(nn.AdaptiveAvgPool2d((4, 5))(large).data, x)


def test_standardize_measures_sparse_rows_as_it_does_dense_ones():
    sparse = pytest.importorskip("scipy.sparse")
    x = normal(20, 3).clip(0)
    np.testing.assert_allclose(
        nn.Standardize(sparse.csr_matrix(x))(x).data, nn.Standardize(x)(x).data
    )


@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 3), st.integers(0, 2))
def test_convolution_is_a_weighted_sum_of_each_patch(height, width, stride, padding):
    layer = nn.Conv2d(2, 3, (height, width), stride, padding).astype(float)
    x = normal(2, 2, 5, 4)
    padded, output = np.pad(x, [(0, 0), (0, 0), (padding,) * 2, (padding,) * 2]), layer(x).data
    assert output.shape[2] == (5 + 2 * padding - height) // stride + 1
    for n, c, i, j in np.ndindex(output.shape):
        patch = padded[n, :, i * stride :, j * stride :][:, :height, :width]
        expected = (patch * layer.weight.data[c]).sum() + layer.bias.data[c]
        assert output[n, c, i, j] == pytest.approx(expected)


def test_gradients_through_every_family_match_finite_differences(run):
    model = nn.Sequential(
        nn.Conv2d(1, 2, 2, padding="same"),
        nn.MaxPool2d(3, 2, 1),
        nn.Flatten(2),
        nn.BatchNorm1d(2),
        nn.LayerNorm(4),
        nn.Residual(nn.Linear(4, 4)),
        nn.Tanh(),
    ).astype(float)
    x = normal(3, 1, 4, 4)
    direction = np.cos(np.arange(x.size)).reshape(x.shape)
    _, gradient = value_and_gradient(run, model, x)
    rise = (model(x + 1e-6 * direction) - model(x - 1e-6 * direction)).sum().item()
    assert (gradient * direction).sum() == pytest.approx(rise / 2e-6, rel=1e-5)


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (nn.Linear(3, 2), (4, 2)),
        (nn.Neuron(3), (2,)),
        (nn.BatchNorm1d(3), (4, 1)),
        (nn.LayerNorm(3), (4, 1)),
        (nn.Standardize(3), (4, 1)),
        (nn.Conv2d(3, 1, 2), (1, 5, 5, 3)),
        (nn.Conv2d(1, 1, 3), (1, 1, 2, 5)),
        (nn.MaxPool2d(2), (4, 4)),
        (nn.Flatten(), (4,)),
        (nn.Unflatten(1, (2, -1)), (4, 5)),
        (nn.Conv1d(3, 1, 2), (1, 5, 3)),
        (nn.Conv1d(1, 1, 3, dilation=2), (1, 1, 4)),
        (nn.ConvTranspose2d(1, 1, 2, padding=1), (1, 1, 1, 1)),
        (nn.BatchNorm2d(3), (4, 3)),
        (nn.RMSNorm(3), (4, 1)),
        (nn.AvgPool2d(3), (1, 1, 2, 5)),
        (nn.AdaptiveAvgPool2d(1), (4, 4)),
        (nn.Upsample((4, 4)), (1, 2, 2)),
        (nn.GRUCell(3, 2), (4, 2)),
        (nn.LSTM(3, 2), (5, 4, 2)),
        (nn.RNN(3, 2), (0, 4, 3)),
        (nn.TransformerEncoderLayer(4, 2, 4), (5, 2, 3)),
        (nn.Residual(nn.Linear(3, 1)), (4, 3)),
    ],
)
def test_a_wrong_shape_names_the_layer(layer, shape):
    with pytest.raises(ShapeError, match=type(layer).__name__):
        layer(np.ones(shape))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nn.Linear(0, 2), "in_features"),
        (lambda: nn.Dropout(1.5), "between 0 and 1"),
        (lambda: nn.MLP([3]), "widths"),
        (lambda: nn.MLP([3, 2, 1], "rleu"), "'relu'"),
        (lambda: nn.MLP([3, 1], "rleu"), "'relu'"),
        (lambda: nn.MLP([3, 2, 1], dropout=[0.1, 0.2]), "per hidden layer"),
        (lambda: nn.Sequential([nn.ReLU()]), r"\*layers"),
        (lambda: nn.Sequential(nn.ReLU), r"ReLU\(\)"),
        (lambda: nn.Conv2d(1, 1, 3, 2, "same"), "stride 1"),
        (lambda: nn.Conv2d(3, 4, 3, groups=2), "must divide"),
        (lambda: nn.ConvTranspose2d(1, 1, 3, output_padding=1), "less than the stride"),
        (lambda: nn.MultiheadAttention(6, 4), "4 heads"),
        (lambda: nn.RNN(1, 1, nonlinearity="gelu"), '"tanh" or "relu"'),
        (lambda: nn.Upsample(), "either"),
        (lambda: nn.Upsample(2, mode="bilinear"), "nearest"),
        (lambda: nn.MaxPool2d(2, padding=2), "half"),
        (lambda: nn.init.xavier_normal(nn.Parameter([1.0])), "init.zeros"),
    ],
)
def test_bad_settings_say_what_is_wanted(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


@pytest.mark.parametrize(
    ("initializer", "mean", "std"),
    [
        (nn.init.xavier_normal, 0, (2 / 400) ** 0.5),  # 0.07; with no root it would be 0.005
        (nn.init.xavier_uniform, 0, (2 / 400) ** 0.5),
        (nn.init.kaiming_normal, 0, (2 / 100) ** 0.5),
        (nn.init.kaiming_uniform, 0, (2 / 100) ** 0.5),
        (nn.init.normal, 0, 1),
        (nn.init.uniform, 0.5, 12**-0.5),
        (nn.init.zeros, 0, 0),
    ],
)
def test_initializers_have_their_spread(initializer, mean, std):
    weight = initializer(nn.Linear(100, 300).weight)
    assert weight.data.mean() == pytest.approx(mean, abs=0.03 * std)
    assert weight.data.std() == pytest.approx(std, rel=0.02)
    assert weight.dtype == np.float32


def test_mlp_sets_each_layer_and_repeats_with_the_seed():
    def make():
        autograd.manual_seed(3)
        return nn.MLP([100, 300, 100, 2], ["relu", "tanh"], dropout=[0, 0.3])

    model = make()
    kinds = [nn.Linear, nn.ReLU, nn.Linear, nn.Tanh, nn.Dropout, nn.Linear]
    assert [type(layer) for layer in model] == kinds
    assert model[0].weight.data.std() == pytest.approx((2 / 100) ** 0.5, rel=0.02)
    assert model[2].weight.data.std() == pytest.approx((2 / 400) ** 0.5, rel=0.02)
    np.testing.assert_equal(model.state_dict(), make().state_dict())


def test_linear_does_not_blame_its_input_for_a_bias_of_the_wrong_size():
    layer = nn.Linear(2, 3)
    layer.bias = nn.Parameter(np.zeros(4))
    with pytest.raises(autograd.ShapeError, match=r"add cannot take shapes \(5, 3\) and \(4,\)"):
        layer(np.ones((5, 2)))
