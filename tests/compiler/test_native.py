"""The native backend on other processors, among threads and forks, and when things go wrong."""

import os
import signal
import subprocess
import sys
import textwrap
import warnings
from pathlib import Path

import numpy as np
import pytest

import autograd
import nn
import optim

llvm = pytest.importorskip("llvmlite.binding")

from autograd.compiler.native import loading, pacing, processor, threads  # noqa: E402

LARGE = """
import os, threading, time, numpy as np, autograd
x = np.random.default_rng(0).normal(size=(200, 200))
f = autograd.compile(lambda x: (x @ x).tanh().sum(0), "numba")
"""


def python(*scripts, **environment):
    command = [sys.executable, "-c", "\n".join(map(textwrap.dedent, scripts))]
    root = Path(autograd.__file__).parent.parent
    done = subprocess.run(
        command, env=os.environ | environment, cwd=root, capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@pytest.mark.parametrize(
    "target",
    [
        ("aarch64-unknown-linux-gnu", "neoverse-n1", "+neon"),
        ("arm64-apple-darwin", "apple-m1", ""),
        ("x86_64-unknown-linux-gnu", "haswell", "+avx,+avx2,+fma"),
    ],
)
def test_code_is_generated_for_other_processors(monkeypatch, target):
    from autograd.compiler.native import backend, tables
    from autograd.compiler.native.kernels import driver

    processor.this_processor()
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    other, writers = processor.Processor(*target), []
    try:
        machine = other.target_machine()
    except RuntimeError:
        pytest.skip("this build of llvmlite has no such target")

    def note(kernels):
        writers.extend({kernel.write for kernel in kernels})
        raise InterruptedError  # this machine could not run them

    monkeypatch.setattr(backend, "this_processor", lambda: other)
    monkeypatch.setattr(tables, "kernel_addresses", note)
    model = nn.Sequential(nn.Conv2d(2, 5, 3), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(45, 9))
    optimizer = optim.Adam(model.parameters())

    def step(x, y):
        nn.cross_entropy(model(x.sin()), y).backward()
        optimizer.step()

    with pytest.raises(InterruptedError):
        autograd.compile(step, "numba")(np.ones((6, 2, 8, 8), np.float32), np.arange(6))
    for write in [*writers, driver.write_run, driver.write_help, driver.write_repeat]:
        assert loading.machine_code(loading.function_text(write, other), machine)


def test_an_unknown_processor_is_refused(monkeypatch):
    monkeypatch.setenv("GLASSGRAD_CPU", "abacus")
    with pytest.raises(ValueError, match="GLASSGRAD_CPU"):
        processor.this_processor.__wrapped__()


def test_threads_obey_the_limit():
    script = "f(x); print(threading.active_count())"
    assert python(LARGE, script, OMP_NUM_THREADS="1") == "1"
    if threads.allowed_threads() > 1:
        assert python(LARGE, script, OMP_NUM_THREADS="2") == "2"


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_threads_obey_the_affinity():
    script = """
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    f(x)
    print(threading.active_count())
    """
    assert python(LARGE, script) == "1"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_threads_sleep_and_survive_a_fork():
    script = """
    expected, count = f(x).numpy(), threading.active_count()
    if os.fork() == 0:
        is_same = all((f(x).numpy() == expected).all() for _ in range(5))
        os._exit(0 if is_same and threading.active_count() == count else 1)
    assert os.wait()[1] == 0
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.1)
        if time.process_time() - before < 0.01:
            print("asleep")
            break
    """
    assert python(LARGE, script) == "asleep"


@pytest.mark.parametrize("with_threads", [0.0005, 0.002])
def test_the_quicker_way_is_kept(with_threads):
    pacer, total = pacing.Pacer(), 0
    for _ in range(20_000):
        total += (seconds := with_threads if pacer.shares else 0.001)
        pacer.note(seconds, 1)
    assert total / 20_000 < 1.03 * min(with_threads, 0.001)


def test_ctrl_c_while_compiling_is_not_swallowed(monkeypatch, tmp_path):
    class Pressed:
        def __del__(self):  # where Python would print the interrupt and carry on
            signal.raise_signal(signal.SIGINT)

    compile_text = loading.machine_code
    f = autograd.compile(lambda x: x.arctan().floor().expm1().cos() * x, "numba")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setenv("GLASSGRAD_CACHE", str(tmp_path))
        patch.setattr(loading, "machine_code", lambda *a: Pressed() and compile_text(*a))
        f(np.ones(3))
    assert f(np.ones(3)).tolist() == [1, 1, 1]


@pytest.mark.parametrize("fault", ['__version__ = "0.39.1"', 'raise OSError("no library")'])
def test_an_old_or_broken_llvmlite_is_explained(tmp_path, fault):
    (tmp_path / "llvmlite.py").write_text(fault)
    script = """
    import warnings, pytest, autograd
    with pytest.raises(ImportError, match="pip install --upgrade llvmlite"):
        autograd.compile(abs, "numba")
    with pytest.warns(Warning, match="llvmlite"):
        print(autograd.compile(lambda x: x * 2)(2.0).item())
    """
    assert python(script, PYTHONPATH=str(tmp_path)) == "4.0"


def test_a_broken_numba_leaves_a_users_primitive_to_python(tmp_path):
    (tmp_path / "numba.py").write_text('raise SystemError("built for another NumPy")')
    script = """
    import pytest, autograd, numpy as np
    cube = autograd.primitive(lambda x: x**3, None, elementwise=True)
    with pytest.warns(Warning, match="numba cannot be loaded"):
        print(autograd.compile(lambda x: cube(x).sum(), "numba")(np.arange(3.0)).item())
    """
    assert python(script, PYTHONPATH=str(tmp_path)) == "9.0"


def test_numba_compiles_a_users_primitive():
    pytest.importorskip("numba")
    cube = autograd.primitive(lambda x: x * x * x, None, elementwise=True)
    f = autograd.compile(lambda x: cube(x.T) + 1, "numba")
    x = np.arange(6.0).reshape(2, 3)
    with warnings.catch_warnings(action="error"):
        np.testing.assert_array_equal(f(x), x.T**3 + 1)
    assert "Python" not in f.source


def test_source_shows_the_plan_and_each_loop():
    f = autograd.compile(lambda x, w: ((x @ w).tanh() * x).cumsum(0).sum(1), "numba")
    f(np.ones((5, 5)), np.ones((5, 5)))
    plan, *kernels = f.source.split("\n\n")
    assert "# Python: v3 = cumsum(v2, axis=0)" in plan
    assert "= tanh(x0)" in kernels[1]
    for kernel in kernels:
        compile(kernel, "kernel", "exec")
