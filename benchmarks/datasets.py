"""Data for the estimators and the accuracy runs.

Fashion-MNIST (Xiao, Rasul and Vollgraf, 2017) comes from Debian's `dataset-fashion-mnist` package,
or from the folder that FASHION_MNIST names. Digits come with scikit-learn.
"""

import gzip
import os
from pathlib import Path
from typing import Any

import numpy as np

FASHION = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def fashion(test: bool = False) -> tuple[Any, Any]:
    """Rows of 784 pixels from 0 to 1, in float32, and their labels."""

    def read(name: str, header: int) -> Any:
        if not (path := FASHION / f"{'t10k' if test else 'train'}-{name}-ubyte.gz").exists():
            raise FileNotFoundError(
                f"no {path}: install dataset-fashion-mnist, or set FASHION_MNIST"
            )
        return np.frombuffer(gzip.decompress(path.read_bytes()), np.uint8, offset=header)

    pixels = np.divide(read("images-idx3", 16), 255, dtype=np.float32)
    return pixels.reshape(-1, 784), read("labels-idx1", 8).astype(np.int64)


def digits(test: bool = False) -> tuple[Any, Any]:
    """Rows of 64 pixels from 0 to 16, in float64 as they come, and their labels."""
    from sklearn import datasets, model_selection

    parts = model_selection.train_test_split(*datasets.load_digits(return_X_y=True), random_state=0)
    return parts[test], parts[2 + test]


def hashed_text(test: bool = False) -> tuple[Any, Any]:
    """5,000 made-up documents of 60 words, hashed into 262,144 columns, and their four topics."""
    from scipy import sparse

    random, rows, words, columns = np.random.default_rng(int(test)), 5_000, 60, 2**18
    topics = random.integers(4, size=rows)
    used = random.zipf(1.2, (rows, words)) % columns
    used[:, :10] = 1000 + 200 * topics[:, None] + random.integers(200, size=(rows, 10))
    places = np.arange(rows, dtype=np.int32).repeat(words), (used * 40_503 % columns).ravel()
    counts = np.full(rows * words, words**-0.5, np.float32)
    return sparse.csr_matrix((counts, places), (rows, columns)), topics
