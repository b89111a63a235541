"""Single float64 numbers take a shortcut. Vectors of one element do not, and must agree."""

import operator

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from autograd import Tensor

OPERATORS = st.sampled_from([operator.add, operator.sub, operator.mul, operator.truediv])
STEPS = st.lists(st.tuples(OPERATORS, st.integers(0, 30), st.integers(0, 30)), max_size=12)
STARTS = st.lists(st.sampled_from([0.0, 0.5, -2.0, 3.0, np.inf]), min_size=3, max_size=3)


@given(starts=STARTS, steps=STEPS)
def test_scalars_agree_with_vectors_of_one_element(starts, steps):
    outcomes = []
    for shape in (), (1,):
        a, b, constant = (Tensor(np.full(shape, start)) for start in starts)
        a.requires_grad = b.requires_grad = True
        nodes = [a, b, constant]
        with np.errstate(all="ignore"):
            for combine, left, right in steps:
                choices = [*nodes, 2, 0.25]
                nodes.append(combine(nodes[left % len(nodes)], choices[right % len(choices)]))
            output = nodes[-1] + a * b
            a.assign(7.0)  # the graph keeps the value that it saw
            output.backward()
        outcomes.append([output.item(), a.grad.item(), b.grad.item()])
    assert_allclose(*outcomes, rtol=1e-12)
