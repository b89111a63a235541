"""Threads that share a tensor lose none of each other's changes."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import autograd
from autograd import Tensor


@pytest.fixture
def pool():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(4) as threads:
        yield threads
    sys.setswitchinterval(interval)


def test_every_backward_adds_to_a_shared_leaf(pool):
    w = Tensor(np.ones(3000), requires_grad=True)
    list(pool.map(lambda _: w.sum().backward(), range(400)))
    assert (w.grad == 400).all()


def test_no_two_threads_draw_the_same_numbers(pool):
    assert len(set(pool.map(lambda _: autograd.random.uniform(2000).data[0], range(400)))) == 400
