import importlib.util
import shutil
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from autograd import Tensor
from autograd.viz import picture


def _named(tensor, name):
    tensor.name = name
    return tensor


@pytest.fixture
def network():
    """`network()` builds the 2-2-1 network, with or without names on its inner quantities."""

    def build(names=True):
        name = _named if names else lambda tensor, _: tensor
        x1, x2 = Tensor(0.5, name="x1"), Tensor(-1.0, name="x2")
        values = (0.15, 0.25, 0.2, 0.3, 0.4, 0.45)
        w = {i: Tensor(value, True, name=f"w{i}") for i, value in enumerate(values, 1)}
        h1 = name(name(w[1] * x1 + w[3] * x2, "z1").sigmoid(), "h1")
        h2 = name(name(w[2] * x1 + w[4] * x2, "z2").sigmoid(), "h2")
        y = name(name(w[5] * h1 + w[6] * h2, "z3").sigmoid(), "ŷ")
        return SimpleNamespace(loss=_named(-y.log(), "L"), w=w, h1=h1, x1=x1)

    return build


@pytest.fixture
def attention():
    """Three queries, keys and values, with every quantity named."""
    arrays = np.random.default_rng(3).normal(size=(3, 3, 2)).round(1)
    q, k, v = (Tensor(array, True, name=name) for array, name in zip(arrays, "QKV", strict=True))
    weights = _named(_named(q @ k.T, "S").softmax(-1), "A")
    loss = _named(_named(weights @ v, "O").mean_square(), "L")
    return SimpleNamespace(loss=loss, q=q, k=k, v=v, weights=weights)


@pytest.fixture(params=["pygraphviz", "dot"])
def either_graphviz(request, monkeypatch):
    """Lay pictures out with the library, and then with the program."""
    if request.param == "pygraphviz":
        pytest.importorskip("pygraphviz")
    elif shutil.which("dot") is None:
        pytest.skip("needs a dot program")
    else:
        monkeypatch.setitem(sys.modules, "pygraphviz", None)
        picture._pygraphviz.cache_clear()


@pytest.fixture
def graphviz_installed():
    if not (importlib.util.find_spec("pygraphviz") or shutil.which("dot")):
        pytest.skip("needs pygraphviz or a dot program")


@pytest.fixture(
    params=["<lambda>", "{a|b}", 'say "hi"', "a_b", "50%", "</script>", r"\N\G\n\\", "a&amp;$x'"]
)
def awkward_name(request):
    return request.param
