"""Compiled functions, with forks and Ctrl-C."""

import itertools
import os
import signal
import sys
import threading
import time

import numpy as np
import pytest

import autograd
import autograd.compiler
import nn
from autograd import Tensor


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("warm", [False, True])
def test_a_fork_while_another_thread_is_in_a_call(backend, warm):
    inside, a, b = threading.Event(), Tensor(0.0), Tensor(0.0)
    slow = autograd.primitive(lambda x: inside.set() or time.sleep(0.05) or x, None)
    step = autograd.compile(lambda: (a.assign(a + 1), b.assign(slow(b) + 1)), backend)
    if warm:
        step(), step()
    inside.clear()
    thread = threading.Thread(target=step)
    thread.start()
    inside.wait()
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(120)
            step()
            status = int(not a.item() == b.item() >= 1)
        finally:
            os._exit(status)
    thread.join()
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
def test_ctrl_c_stops_fit_even_where_python_drops_it(monkeypatch):
    class Dropping:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    prepare = autograd.compiler.executable.prepare
    monkeypatch.setattr(
        "autograd.compiler.executable.prepare", lambda *x: (bool(Dropping()), prepare(*x))[1]
    )
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    model = nn.Linear(2, 1)
    before = model.weight.numpy()
    try:
        with pytest.raises(KeyboardInterrupt):
            nn.fit(model, np.eye(2), np.ones(2), loss=nn.mse_loss, epochs=1, backend="numpy")
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, previous)
    np.testing.assert_array_equal(model.weight.numpy(), before)


def test_ctrl_c_at_any_line_leaves_a_whole_step_or_none(backend):
    passed, read, kept = (Tensor(np.zeros(3)) for _ in range(3))
    step = autograd.compile(lambda own: [x.assign(x + 1) for x in (own, read, kept)], backend)
    step(passed)
    for moment in itertools.count():
        lines = itertools.count()

        def interrupt(frame, event, _, lines=lines, moment=moment):
            if frame.f_globals.get("__name__") != "autograd.compiler.executable":
                return None
            if event == "line" and next(lines) == moment:
                raise KeyboardInterrupt
            return interrupt

        read.numpy()  # the program now keeps one tensor, and must fetch the other two
        previous = sys.gettrace()
        try:
            sys.settrace(interrupt)
            step(passed)
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.settrace(previous)
        assert passed.tolist() == read.tolist() == kept.tolist()
        step(passed)
    assert moment > 10
