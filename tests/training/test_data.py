import tracemalloc
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import autograd
import nn

X = np.random.default_rng(0).integers(0, 2, (40, 3)).astype(np.float64)
Y = X[:, 0] * X[:, 1]


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


FORMS = {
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
