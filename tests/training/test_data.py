import pickle
import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import autograd
import nn

sparse = pytest.importorskip("scipy.sparse")

X = np.random.default_rng(0).integers(0, 2, (40, 3)).astype(np.float64)
Y = X[:, 0] * X[:, 1]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


class OnlySlices:
    """The least that a source can offer. It notes the most rows that were read at once."""

    def __init__(self, array):
        self._array, self.most = array, 0

    def __len__(self):
        return len(self._array)

    def __getitem__(self, rows):
        self.most = max(self.most, rows.stop - rows.start)
        return self._array[rows]


FORMS = {
    "sparse": lambda a: sparse.coo_matrix(a.reshape(len(a), -1)),
    "sparse booleans": lambda a: sparse.csr_array(a.reshape(len(a), -1).astype(bool)),
    "sparse dict": lambda a: sparse.dok_array(a.reshape(len(a), -1)),
    "only slices": OnlySlices,
    "lists": lambda a: a.tolist(),
    "int64": lambda a: a.astype(np.int64),
    "uint8": lambda a: a.astype(np.uint8),
    "bool": lambda a: a.astype(bool),
    "float16": lambda a: a.astype(np.float16),
    "big-endian": lambda a: a.astype(">f8"),
    "objects": lambda a: np.vectorize(Decimal)(a),
    "strided": lambda a: a.repeat(2, axis=-1)[..., ::2],
    "column-major": np.asfortranarray,
    "read-only": read_only,
    "column": lambda a: a.reshape(len(a), -1),
    "masked": np.ma.array,
    "tensor": autograd.Tensor,
    "DataFrame": lambda a: pd.DataFrame(a, index=range(len(a), 0, -1)),
    "mixed DataFrame": lambda a: pd.DataFrame(a).astype({0: bool}),
    "nullable": lambda a: pd.DataFrame(a).astype("Int64"),
    "categorical": lambda a: pd.DataFrame(a).astype("category"),
    "Series": lambda a: pd.Series(list(a)),
    "records": lambda a: pd.DataFrame(a).to_records(index=False),
}


@pytest.mark.parametrize("backend", ["eager", "numpy"])
@pytest.mark.parametrize("form", FORMS)
def test_ordinary_data_gives_the_result_of_clean_data(form, backend, fresh, fit):
    def train(x, y):
        # Unsigned inputs would wrap around here, and a flat y would broadcast in the loss.
        model = nn.Sequential(lambda x: x - 1, fresh([3, 4, 1]))
        fit(model, x, y, loss=lambda p, t: ((p - (2 * t - 1)) ** 2).mean(), backend=backend)
        return nn.predict(model, x)

    np.testing.assert_allclose(train(FORMS[form](X), FORMS[form](Y)), train(X, Y), atol=1e-6)


def test_a_flat_list_is_one_feature_or_one_index(fresh, fit):
    model, x = fresh([1, 4, 1], skip=True), [0.0, 1.0, 2.0]
    fit(model, x, x, loss=nn.mse_loss)
    np.testing.assert_array_equal(nn.predict(model, x), nn.predict(model, np.c_[x]))
    assert nn.predict(nn.Sequential(nn.Embedding(3, 5), nn.Linear(5, 2)), x).shape == (3, 2)


@pytest.mark.parametrize(
    ("x", "y", "message"),
    [
        ([[1, 2], [3, np.nan]], [0, 1], "x holds NaN in column 1, row 1"),
        ([[1, 2], [3, 4]], [0, np.inf], "y holds an infinity in row 1"),
        ([[1, 2], [None, 4]], [0, 1], "None in column 0, row 1"),
        ([[1, "a"], [3, "b"]], [0, 1], "'a' in column 1"),
        ([[1, 2], [3, 4]], ["cat", "dog"], "y holds 'cat'"),
        ([[1, 2], [3]], [0, 1], "same shape"),
        (np.ones((2, 2), complex), [0, 1], "not a real number"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 4), [0, 1], "masked"),
        (pd.DataFrame({"a": [1, 2], "age": [3, np.nan]}), [0, 1], "NaN in column 'age'"),
        (pd.DataFrame({"a": [1, 2], "n": pd.array([3, None])}), [0, 1], "NaN in column 'n'"),
        (pd.DataFrame({"a": [1, 2], "city": ["Oslo", "Rome"]}), [0, 1], "column 'city'"),
        (pd.DataFrame({"a": [1, 2], "day": pd.date_range("2020", periods=2)}), [0, 1], "'day'"),
        (np.empty((0, 2)), [], "no rows"),
        (np.ones((3, 2)), [0, 1], "x has 3 rows but y has 2"),
        (sparse.csr_array([[0, 0], [0, np.nan]]), [0, 1], "NaN in column 1, row 1"),
        (OnlySlices(np.r_[np.ones((2000, 2)), [[1, np.inf]]]), [0] * 2001, "column 1, row 2000"),
        ({"x": np.ones((2, 2)), "z": [1]}, [0, 1], r"x\['x'\] has 2 rows but x\['z'\] has 1"),
        ({"age": [1, 2], "size": [3, 4]}, [0, 1], r"takes \['x'\], and x has \['age', 'size'\]"),
        ("data.csv", [0, 1], "not a single str"),
    ],
)
def test_bad_data_is_named(x, y, message, fresh, fit):
    with pytest.raises((TypeError, ValueError), match=message):
        fit(fresh([2, 2]), x, y)


def test_validation_columns_in_another_order(fresh, fit):
    table = pd.DataFrame(X, columns=list("abc"))
    with pytest.raises(ValueError, match="another order"):
        fit(fresh([3, 2]), table, Y, validation=(table[list("cba")], Y))


@pytest.mark.parametrize(("dtype", "order"), [("f4", "C"), ("f8", "F"), ("u1", "C")])
def test_a_memory_map_is_never_copied_whole(tmp_path, fresh, fit, dtype, order):
    shape = (32_000 // np.dtype(dtype).itemsize, 1000)
    x = np.memmap(tmp_path / "x", dtype, "w+", shape=shape, order=order)
    model, y = fresh([1000, 2]), np.zeros(len(x), int)
    fit(model, x[:4], y[:4], backend="numpy")  # so that imports are not counted
    tracemalloc.start()
    try:
        fit(model, x, y, epochs=1, batch_size=128, validation=0.5, backend="numpy")
        nn.predict(model, x)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < 0.75 * x.nbytes


def peak_bytes(action):
    tracemalloc.start()
    try:
        action()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_hdf5_is_read_a_part_at_a_time_and_trains_as_an_array(tmp_path, fresh, fit, assert_same):
    h5py = pytest.importorskip("h5py")
    x = np.random.default_rng(0).normal(size=(16_000, 500)).astype(np.float32)
    y = (x[:, 0] > 0).astype(np.int8)
    options = {"epochs": 1, "batch_size": 256, "validation": 0.2, "backend": "eager"}
    expected = fresh([500, 2])
    history = fit(expected, x, y, **options)
    with h5py.File(tmp_path / "data.h5", "w") as file:
        file["x"], file["y"] = x, y
        model, found = fresh([500, 2]), []
        train = lambda: found.append(fit(model, file["x"], file["y"], **options))  # noqa: E731
        assert peak_bytes(train) < x.nbytes / 2
        assert peak_bytes(lambda: found.append(nn.predict(model, file["x"]))) < x.nbytes / 2
    assert_same(model, expected)
    assert found[0].val_loss == history.val_loss
    np.testing.assert_allclose(found[1], nn.predict(expected, x), atol=1e-6)


def test_a_wide_sparse_matrix_is_never_dense(fresh, fit):
    rows, columns = 1000, 2**15
    x = sparse.csr_array((np.ones(rows, "f4"), (range(rows), range(rows))), (rows, columns))
    model = fresh([columns, 2])
    train = lambda: fit(model, x, [0] * rows, epochs=1, validation=0.1, backend="eager")  # noqa: E731
    assert peak_bytes(train) < rows * columns * 4 / 2


class TwoInputs(nn.Module):
    def __init__(self):
        self.words, self.layer = nn.Embedding(2, 2), nn.Linear(2, 2)

    def forward(self, numbers, word, *, hidden):
        return autograd.where(~hidden[:, None], self.words(word), 0) + self.layer(numbers)


def test_a_dict_of_inputs_goes_by_keyword(fit, mode, assert_same):
    x = {"hidden": X[:, 0] > 0, "word": X[:, 2].astype(int), "numbers": sparse.csr_array(X[:, :2])}
    autograd.manual_seed(0)
    model = TwoInputs()
    held = dict(reversed(x.items()))
    history = fit(model, x, Y, validation=(held, Y), sample_weight=1 + Y, backend=mode)
    assert history.backend == mode

    autograd.manual_seed(0)
    inner = TwoInputs()
    joined = nn.Sequential(lambda x: inner(x[:, :2], x[:, 2], hidden=x[:, 0] > 0))
    fit(joined, X, Y, sample_weight=1 + Y)
    assert_same(model, inner, 1e-5)
    outputs = nn.predict(model, x, batch_size=7)
    np.testing.assert_allclose(outputs, nn.predict(joined, X), atol=1e-5)
    assert history.val_loss[-1] == pytest.approx(nn.cross_entropy(outputs, Y).item(), rel=1e-5)


def test_predict_and_a_later_fit_hold_a_table_to_the_columns_of_training(fresh, fit):
    table, model = pd.DataFrame(X, columns=list("abc")), fresh([3, 2])
    fit(model, table, Y)
    expected = nn.predict(model, table)
    for unnamed in X, pd.DataFrame(X):
        np.testing.assert_array_equal(nn.predict(model, unnamed), expected)
    for each in model, pickle.loads(pickle.dumps(model)), nn.Sequential(model, nn.Softmax()):
        with pytest.raises(ValueError, match=r"another order.*\['a', 'b', 'c'\]"):
            nn.predict(each, table[list("cba")])
    with pytest.raises(ValueError, match="another order"):
        nn.predict(model, [table[list("cba")].iloc[0]])
    with pytest.raises(ValueError, match=r"lacks \['b'\], and adds \['z'\]"):
        nn.predict(model, table.rename(columns={"b": "z"}))
    with pytest.raises(ValueError, match="another order"):
        fit(model, table[list("cba")], Y)
    fit(model, table.add_prefix("new "), Y)
    assert nn.predict(model, table.add_prefix("new ")).shape == expected.shape
