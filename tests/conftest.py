import os
import signal

import pytest
from hypothesis import settings

import autograd

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")
# A shell's background jobs ignore Ctrl-C, and several tests send one.
signal.signal(signal.SIGINT, signal.default_int_handler)
os.environ.setdefault("MPLBACKEND", "Agg")
LIBRARIES = {"numpy": "numpy", "numba": "llvmlite"}


@pytest.fixture(autouse=True, scope="session")
def private_kernel_cache(tmp_path_factory):
    """Tests neither read nor fill the user's own cache, unless the user names one."""
    os.environ.setdefault("GLASSGRAD_CACHE", str(tmp_path_factory.mktemp("kernels")))


@pytest.fixture(autouse=True)
def seeded():
    autograd.manual_seed(0)


@pytest.fixture(params=["numpy", "numba"])
def backend(request):
    pytest.importorskip(LIBRARIES[request.param])
    return request.param


@pytest.fixture(params=["eager", "numpy", "numba"])
def run(request):
    """`run(fn)` is `fn` itself, then `fn` compiled by each backend."""
    if request.param == "eager":
        return lambda fn: fn
    pytest.importorskip(LIBRARIES[request.param])
    return lambda fn: autograd.compile(fn, backend=request.param)
