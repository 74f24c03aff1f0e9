"""How Python objects become subscripts. The op cases have the indexing itself."""

import operator

import numpy as np
import pytest
from oracle import check, error, floats, op

X = floats(3, 4)


def assign(x, key, value):
    x = x.clone()
    x[key] = value
    return x


CASES = [
    op(lambda t, x: (x[1], x[-1, 2], x[None, ..., 1::2], x[()], x[True], x[False]), X),
    op(lambda t, x: (x[np.int64(1)], x[: np.int32(2)], x[t.tensor(1) : t.tensor(3)]), X),
    op(lambda t, x: (x[-(2**70) : 2**70], x[:: 2**40]), X),
    op(lambda t, x: (x[[0, 2]], x[[]], x[:, (0, 1)], x[range(2)], x[[True, False, True]]), X),
    op(lambda t, x: (x[[[0, 1], [2, 3]]], x[[slice(None), 1]], x[[0, 1], [1, 2]]), X),
    op(lambda t, x: (x[np.array([2, 0])], x[np.array([True, False, True])], x[np.array(1)]), X),
    op(lambda t, x: (x[np.array([[0], [1]], dtype=np.int32)], x[:, [t.tensor(0), t.tensor(2)]]), X),
    op(lambda t, x: (assign(x, 0, 1), assign(x, (..., 1), np.float64(2)), assign(x, [0], True)), X),
    op(lambda t, x, y: assign(x, np.array([0, 2]), y), X, floats(4)),
    error(lambda t, x: x[1.0], X),
    error(lambda t, x: x[0.5:], X),
    error(lambda t, x: x[::0], X),
    error(lambda t, x: x[::-1], X),
    error(lambda t, x: x[{0}], X),
    error(lambda t, x: assign(x, 0, [1, 2, 3, 4]), X),
    error(lambda t, x: assign(x, 0, None), X),
    error(lambda t, x: operator.delitem(x, 0), X),
    error(lambda t, x: len(x[0, 0]), X),
]


@pytest.mark.parametrize("case", CASES)
def test_subscripts(case):
    check(case)
