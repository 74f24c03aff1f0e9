"""What libraries build on: custom ops, pytrees, storages of files and the lone process."""

from collections import OrderedDict, defaultdict, deque, namedtuple
from importlib import import_module

import pytest
import torch

import trivet

both = pytest.mark.parametrize("t", [torch, trivet], ids=["torch", "trivet"])
Point = namedtuple("Point", "x y")


@both
def test_custom_op_has_only_the_gradient_that_it_is_given(t):
    schema = "(Tensor[] xs, float scale=2., *, int power=1) -> (Tensor, Tensor)"

    @t.library.custom_op("tests::scaled", mutates_args=(), schema=schema)
    def scaled(xs, scale=2.0, *, power=1):
        return xs[0] * scale**power, t.from_numpy(xs[1].detach().numpy() * 3)

    x, y = t.ones(2, requires_grad=True), t.ones(3, requires_grad=True)
    with pytest.raises(RuntimeError, match="register_autograd"):
        scaled([x, y])[0].sum().backward()

    def setup_context(ctx, inputs, keyword_only_inputs, output):
        ctx.factor = inputs[1] ** keyword_only_inputs["power"]

    def backward(ctx, first, second):
        assert ctx.needs_input_grad == ([True, True], False)
        return [first * ctx.factor, second * 7], None

    t.library.register_autograd("tests::scaled", backward, setup_context=setup_context)
    first, second = t.ops.tests.scaled.default([x, y], 3.0, power=2)
    (first.sum() + second.sum()).backward()
    assert [z.tolist() for z in (first, second, x.grad, y.grad)] == [
        [9, 9],
        [3, 3, 3],
        [9, 9],
        [7, 7, 7],
    ]


@both
def test_custom_op_follows_the_device_and_autocast(t):
    @t.library.custom_op(
        "tests::twice", mutates_args=(), device_types="cpu", schema="(Tensor x) -> Tensor"
    )
    def twice(x):
        return x.repeat(2)

    twice.register_fake(lambda x: x.new_empty(2 * len(x)))
    twice.register_autocast("cpu", t.bfloat16)
    assert twice(t.empty(3, device="meta")).shape == (6,)
    assert twice(t.ones(1)).dtype == t.float32
    with t.autocast("cpu"):
        assert twice(t.ones(1)).dtype == t.bfloat16


@both
def test_library_defines_ops_by_dispatch_key(t):
    library = t.library.Library("tests_by_key", "DEF")
    library.define("square(Tensor x) -> Tensor")
    library.impl("square", lambda x: x * x, "CompositeImplicitAutograd")
    library.define("fill.number(Tensor(a!) x, int value) -> ()")

    @t.library.impl(library, "fill.number", "CPU")
    def fill(x, value):
        x.fill_(value)

    x = t.zeros(1)
    t.ops.tests_by_key.fill.number(x, 3)
    t.ops.tests_by_key.square(x.requires_grad_()).backward()
    assert x.grad.item() == 6
    assert not hasattr(t.ops.tests_by_key, "cube")


def test_a_library_compiled_for_pytorch_is_refused():
    with pytest.raises(OSError, match="compiled for PyTorch"):
        trivet.ops.load_library("extension/_C.so")


@both
def test_pytrees(t):
    pytree = import_module(f"{t.__name__}.utils._pytree")
    tree = {"b": [1, (2, None)], "a": OrderedDict(p=Point(3, deque([4], 5)))}
    tree["c"] = defaultdict(list, k="text")
    leaves, spec = pytree.tree_flatten(tree)
    assert leaves == [1, 2, None, 3, 4, "text"]
    assert repr(pytree.tree_unflatten(leaves, spec)) == repr(tree)
    assert pytree.tree_map_only(int, lambda x: -x, tree)["b"] == [-1, (-2, None)]
    assert pytree.tree_map(max, {"a": 1, "b": 5}, {"b": 2, "a": 3}) == {"a": 3, "b": 5}
    assert pytree.tree_map(t.Tensor.tolist, t.tensor([2, 1]).sort()).indices == [1, 0]
    for mismatch in (lambda: spec.unflatten([1]), lambda: pytree.tree_map(max, [1], (1,))):
        with pytest.raises(ValueError):
            mismatch()


@both
def test_storage_from_file(t, tmp_path):
    path = tmp_path / "bytes"
    shared = t.UntypedStorage.from_file(str(path), True, 4)
    t.asarray(shared, dtype=t.uint8).copy_(t.arange(4))
    private = t.UntypedStorage.from_file(str(path), shared=False, nbytes=4)
    t.asarray(private, dtype=t.uint8)[1] = 9
    assert t.asarray(private[1:3], dtype=t.uint8).tolist() == [9, 2]
    assert (private[-1], path.read_bytes()) == (3, bytes([0, 1, 2, 3]))
    with pytest.raises(RuntimeError):
        t.UntypedStorage.from_file(str(path), False, 5)


@both
def test_a_lone_process_has_no_group(t):
    assert t.distributed.is_available() and not t.distributed.is_initialized()
    with pytest.raises(ValueError, match="process group has not been initialized"):
        t.distributed.get_rank()


@both
def test_checks(t):
    t._check(True)
    t._check_tensor_all(t.ones(2) > 0)
    with pytest.raises(KeyError, match="some are not"):
        t._check_tensor_all_with(KeyError, t.arange(2) > 0, lambda: "some are not")
