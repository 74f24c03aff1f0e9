"""The argument parser and the operators."""

import copy
import enum
import operator
import pickle

import numpy as np
import pytest
from oracle import N, check, error, floats, ints, op, positive
from parity import like_torch

import trivet


class Axis(enum.IntEnum):
    COLUMNS = 1


class Two:
    def __index__(self):
        return 2


def in_place(t, operation, x, other):
    x = x.clone()
    assert operation(x, other) is x
    return x


ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]
BITWISE = ["and_", "or_", "xor", "lshift", "rshift"]
COMPARISONS = ["lt", "le", "eq", "ne", "gt", "ge"]
X = floats(2, 3)

CASES = [
    op(lambda t, x: (x.view(3, 2), x.view((3, 2)), x.view([6]), x.view(6), x.view(x.shape)), X),
    op(lambda t, x: (x.reshape(np.int64(3), Two()), x.reshape(t.tensor(3), -1)), X),
    op(lambda t, x: (x.permute(1, 0), x.permute(dims=(1, 0)), t.permute(x, [1, 0])), X),
    op(lambda t, x: (x.sum(axis=1, keepdims=True), x.sum(Axis.COLUMNS), t.sum(input=x, dim=0)), X),
    op(lambda t, x: (x.sum(t.tensor(1)), x.sum(None), x.sum(**{"".join("dim"): 0})), X),
    op(lambda t, x: (x.max(1), x.max(t.tensor(1)), x.max(1).indices, x.max()), X),
    op(lambda t, x: (x.add(x, alpha=np.float32(2)), x.add(1, alpha=t.tensor(3))), X),
    op(lambda t, x: x.where(x > 0, 0.5), X),
    op(lambda t, x: (x.to(float), x.to(int), x.to(bool), x.to("cpu", t.float16), x.to(x > 0)), X),
    op(lambda t: (t.zeros(2, 3), t.zeros(()), t.zeros(size=[2]), t.ones(2, dtype=int))),
    op(lambda t: t.zeros(2, layout=t.strided, device="cpu", pin_memory=False, dtype=None)),
    op(lambda t: t.ones(2, requires_grad=True, device=t.device("cpu"))),
    op(lambda t: t.meshgrid(t.arange(2), t.arange(3), indexing="ij")),
    op(lambda t: (t.full((2,), 2**63, dtype=t.float64), t.full((2,), np.int8(3)))),
    op(lambda t, x: (np.float64(2) * x, x * np.float64(2), np.int32(1) - x, x ** np.int64(2)), X),
    op(lambda t, x: (x + np.ones(3), np.float32(0) < x), floats(2, 3, grad=False)),
    op(lambda t, x: (-x, +x, abs(x)), X, order=1),
    op(lambda t, x: (~x, ~(x > 0)), ints(4)),
    op(lambda t, a, b: a @ b, floats(N, 3), floats(3, 2)),
    op(lambda t, x: (x == None, x != "text", [7] * t.tensor(2)), X),  # noqa: E711
    error(lambda t, x: x.sum(1.0), X),
    error(lambda t, x: x.sum(0, keepdim=1), X),
    error(lambda t, x: x.unsqueeze(True), X),
    error(lambda t, x: x.unsqueeze(), X),
    error(lambda t, x: x.unsqueeze(0, 1), X),
    error(lambda t, x: x.unsqueeze(0, dim=1), X),
    error(lambda t, x: x.unsqueeze(2**70), X),
    error(lambda t, x: x.exp(unknown=1), X),
    error(lambda t, x: x.view(2, 3.0), X),
    error(lambda t, x: x.add(1, alpha=x), X),
    error(lambda t, x: x + "text", X),
    error(lambda t, x: x < None, X),
    error(lambda t, x: x + 2**70, X),
    error(lambda t, x: t.cat([x, None]), X),
    error(lambda t, x: t.exp([1.0]), X),
    error(lambda t, x: t.exp(x, out=[x]), X),
    error(lambda t: t.zeros(2, dtype="float32")),
    error(lambda t: t.zeros(2, device="nowhere")),
    error(lambda t: t.zeros(2**40, 2**40)),
    error(lambda t: t.zeros(2**55).fill_(1)),
]


@pytest.mark.parametrize("case", CASES)
def test_arguments(case):
    check(case)


@pytest.mark.parametrize("name", ARITHMETIC + BITWISE + COMPARISONS)
def test_an_operator_takes_a_number_on_either_side(name):
    function = getattr(operator, name)
    operand = ints(4, low=0, high=5) if name in BITWISE else positive(4, grad=False)
    case = op(lambda t, x: (function(x, x), function(x, 2), function(2, x)), operand)
    check(case)


@pytest.mark.parametrize("name", ARITHMETIC + BITWISE)
def test_an_in_place_operator_keeps_the_tensor(name):
    function = getattr(operator, "i" + name.rstrip("_"))
    operand = ints(4, low=0, high=5) if name in BITWISE else positive(4, grad=False)
    case = op(lambda t, x: [in_place(t, function, x, y) for y in (x, 2)], operand)
    check(case)


def test_an_array_on_the_left_gives_a_tensor():
    result = np.array([1.0, 2.0]) - trivet.tensor([3.0, 5.0])
    assert (type(result), result.dtype) == (trivet.Tensor, trivet.float64)
    assert result.tolist() == [-2, -3]


@like_torch
def test_out(t):
    x = t.tensor([[1.0, 5.0], [4.0, 2.0]])
    total, values, indices, filled = t.empty(0), t.empty(2), t.empty(2).long(), t.empty(0).int()
    returned = t.add(x, 1, out=total), t.max(x, 1, out=(values, indices)), t.ones(2, out=filled)
    return returned, returned[0] is total, returned[1].values is values, t.exp(x, out=None)


@like_torch
def test_named_results(t):
    result = t.tensor([3.0, 1.0]).sort()
    return repr(result), type(result) is t.return_types.sort, isinstance(result, tuple)


def test_a_type_error_names_the_argument_and_the_types():
    with pytest.raises(TypeError, match=r"unsqueeze\(\): argument 'dim' must be int, not str"):
        trivet.ones(2).unsqueeze("0")
    with pytest.raises(TypeError, match=r"(?s)max\(\).* \* max\(Tensor input, int dim.*not float"):
        trivet.ones(2).max(0.5)


def test_ops_have_names_and_survive_copying():
    assert (trivet.exp.__name__, trivet.Tensor.exp_.__name__) == ("exp", "exp_")
    assert trivet.exp.__doc__.startswith("exp(Tensor input)")
    for function in (trivet.exp, trivet.Tensor.exp, trivet._C.nn.gelu, trivet.return_types.max):
        assert copy.deepcopy(function) is function
        assert pickle.loads(pickle.dumps(function, protocol=2)) is function


def test_a_function_does_not_bind_as_a_method():
    class Layer:
        activation = trivet.neg

    assert Layer().activation(trivet.tensor(1)).item() == -1


def test_a_list_that_shrinks_while_it_is_read_is_safe():
    class Shrinking:
        def __index__(self):
            sizes.clear()
            return 2

    sizes = [Shrinking(), 3, 4]
    assert trivet.zeros(sizes).shape == (2,)


def test_running_out_of_memory_has_its_own_class():
    with pytest.raises(trivet.OutOfMemoryError):
        trivet.ones(2**55)
