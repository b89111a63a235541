"""Random small modules mean the same with a graph, without one, frozen, in `predict` and compiled.

Each is a few lines of source, rich in `+=`, aliases, buffers and attributes that change between
calls. A mode may refuse a module, with a clear error. It may never give other numbers.
"""

import contextlib
import functools
import random

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd
import nn
from autograd import CompileError, Tensor

SOURCE = """
class Net(nn.Module):
    def __init__(self):
        self.layer, self.inner = nn.Linear(3, 3).astype(float), Inner()
        self.w = nn.Parameter(np.array([0.5, -1.0, 2.0]))
        self.buffer, self.other = Tensor(np.full((2, 3), 0.25)), Tensor(np.ones((2, 3))) * 2
        self.scale, self.flag, self.table, self.count = 0.5, True, {{"k": 2.0}}, 0
        self.array, self.out = np.ones(3), None

    def forward(self, x):
        a, b, c = x, x * self.scale, self.layer(x)
        kept = [b]
        {body}
        return a + 2 * b + 3 * c + sum(kept)
"""
VALUES = [
    *("a", "b", "c", "x", "kept[-1]", "self.buffer", "self.other", "self.layer({v})"),
    *("self.inner({v})", "{v} * self.w", "{v}.tanh()", "{v}.detach()", "{v}.copy()"),
    *("Tensor(np.ones((2, 3)))", "{v} * self.array", "({v} if self.flag else -{v})"),
    *("{v} * self.table['k']", "{v} + self.scale"),
]
COMMON = ["{v} = {e}", "{v} += {e}", "{v} -= {e}", "{v} *= 0.5", "kept.append({v})"]
RARE = [
    *("kept[0] += {e}", "self.buffer += {e}.detach()", "self.other *= 0.5", "self.out = {e}"),
    *("self.buffer.assign({e}.detach())", "self.buffer = 0.5 * self.buffer + {v}.detach()"),
    *("with autograd.no_grad(): self.buffer += {e}", "with autograd.no_grad(): {v} += {e}"),
    *("self.count += 1; {v} = {v} * self.count", "self.array *= 0.5", "self.flag = not self.flag"),
]
CHANGES = [
    *("pass", "net.scale += 1", "net.flag = not net.flag", "net.table['k'] -= 1"),
    *("net.array[1] += 1", "net.buffer.assign(3.0)", "net.other = Tensor(np.eye(2, 3))"),
    *("net.w.assign(net.w.detach() * 2)", "net.inner.gain += 1"),
]
INPUTS = np.random.default_rng(0).normal(size=(5, 2, 3))


class Inner(nn.Module):
    def __init__(self):
        self.position, self.gain = nn.Parameter(np.array([1.0, 2.0, 3.0])), 1.0

    def forward(self, x):
        x += self.position
        x *= self.gain
        return x


def random_module(seed):
    """The source of a module, and a change to make after each call."""
    choose = random.Random(seed).choice

    def filled(template):
        return template.replace("{e}", f"({choose(VALUES)})").format(v=choose("abc"))

    lines = [filled(choose(COMMON * 6 + RARE)) for _ in range(choose([2, 4, 6]))]
    return SOURCE.format(body="\n        ".join(lines)), [choose(CHANGES) for _ in INPUTS]


def state_of(net):
    tensors = [net.buffer, net.other, net.w, *([] if net.out is None else [net.out])]
    return [*(x.detach().numpy() for x in tensors), net.array.copy(), net.count, net.flag]


def outcome(source, changes, mode):
    """The output and the state after each call, then the error if one was refused."""
    scope = {"nn": nn, "np": np, "autograd": autograd, "Tensor": Tensor, "Inner": Inner}
    exec(source, scope)
    autograd.manual_seed(0)
    net = scope["net"] = scope["Net"]()
    call, numbers = mode(net), []
    for values, change in zip(INPUTS, changes, strict=True):
        before, x = state_of(net), Tensor(values)
        try:
            output = call(x)
        except CompileError as error:
            assert "`" in str(error), "a refusal names the variable"
            assert_same(state_of(net), before, source)
            return numbers, error
        except RuntimeError as error:
            assert (
                "write `y = x" in str(error)
                or ".assign(" in str(error)
                or ".detach()" in str(error)
            )
            return numbers, error
        numbers += [autograd.as_tensor(output).detach().numpy(), x.numpy(), *state_of(net)]
        with contextlib.suppress(RuntimeError):  # the buffer may have become part of a graph
            exec(change, scope)
    return numbers, None


def assert_same(found, expected, source):
    for a, b in zip(found, expected, strict=False):
        assert_allclose(a, b, rtol=1e-9, atol=1e-9, err_msg=source)


def frozen(net):
    for parameter in net.parameters():
        parameter.requires_grad = False
    return net


MODES = {
    "no_grad": autograd.no_grad(),
    "frozen": frozen,
    "predict": lambda net: lambda x: nn.predict(net, x.numpy()),
    "numpy": functools.partial(autograd.compile, backend="numpy"),
    "numpy under no_grad": lambda net: autograd.no_grad()(autograd.compile(net, "numpy")),
    "fallback": functools.partial(autograd.compile, backend="numpy", fallback=True),
    "numba": functools.partial(autograd.compile, backend="numba"),
}


@pytest.mark.parametrize("mode", MODES)
def test_random_modules_mean_the_same(mode):
    if mode == "numba":
        pytest.importorskip("llvmlite")
    seeds, finished = range(6 if mode == "numba" else 40), 0
    for seed in seeds:
        source, changes = random_module(seed)
        expected, objection = outcome(source, changes, lambda net: net)
        found, refusal = outcome(source, changes, MODES[mode])
        assert_same(found, expected, source)
        assert objection or not (refusal and mode == "fallback"), source
        finished += not (objection or refusal)
    assert finished >= len(seeds) / 2
