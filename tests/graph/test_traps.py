"""Programs that tracing or lazy compilers are known to get wrong.

A trap takes a decorator, and must return the same with `compile` as with one that does nothing.
"""

import copy
import ctypes
import pickle
import random
import weakref

import numpy as np
import pytest

import trivet as t
import trivet.nn.functional as F
from trivet import nn
from trivet.utils.checkpoint import checkpoint

TRAPS = []
trap = TRAPS.append


def ramp(*shape):
    return t.arange(float(np.prod(shape))).view(shape)


@trap
def closure_and_python_randomness_change(jit):
    f = jit(lambda x: x * scale + random.random() + np.random.rand())
    scale = 1
    first = f(ramp(2))
    scale = 2
    return first, f(ramp(2))


@trap
def side_effects_happen_on_every_call(jit):
    log = []
    f = jit(lambda x: log.append(f"{x.sum():.1f} {x + 1}"))
    for size in (2, 2, 3):
        f(ramp(size))
    return log


@trap
def draws_are_fresh_and_in_order(jit):
    def draw(x):
        return F.dropout(x), t.randn(3), t.bernoulli(x / 16), t.multinomial(x + 1, 2), t.randperm(4)

    return [jit(draw)(ramp(16)) for _ in range(3)], t.rand(2)


@trap
def reseeding_inside(jit):
    return jit(lambda x: [(t.manual_seed(1), F.dropout(x))[1] for _ in range(2)])(ramp(16))


@trap
def branches_and_loops_follow_the_data(jit):
    @jit
    def halve(x):
        while x.max() > 1 and x.min() >= 0:
            x = x / 2
        return x

    return [halve(ramp(4) * scale) for scale in (1, 100, -1)]


@trap
def shapes_follow_the_data(jit):
    f = jit(lambda x, limit: (x[x > limit] * 2, t.zeros(x.argmax()), x[: (x < limit).sum()]))
    return [f(ramp(5), limit) for limit in (1, 3, 9)]


@trap
def earlier_outputs_are_not_reused(jit):
    f, outputs = jit(lambda x: t.cat([x[1:], x[:1] + 10])), [ramp(3)]
    for _ in range(4):
        outputs.append(f(outputs[-1]))
    return outputs


@trap
def arguments_alias_on_a_later_call(jit):
    f, x = jit(lambda a, b: (a.add_(1) * b).sum()), ramp(6)
    return f(x[:3], ramp(3)), f(x[:3], x[:3]), f(x[:3], x[1:4]), f(x[:3], x[3:]), x


@trap
def outputs_alias_arguments(jit):
    x = ramp(2, 2)
    same, view = jit(lambda x: (x, x.mul_(2).t()))(x)
    view[0].zero_()
    return same is x, x


@trap
def swap_through_a_copy(jit):
    def swap(a, b):
        old = a.clone()
        a.copy_(b)
        b.copy_(old.add_(a))
        return a, b, old

    return jit(swap)(ramp(2000), -2 * ramp(2000))


@trap
def input_is_overwritten_after_it_is_read(jit):
    return jit(lambda x: (x + 1, x.sum(), x @ x, x.zero_()))(ramp(2, 2))


@trap
def numpy_writes_between_ops(jit):
    @jit
    def f(array):
        x = t.from_numpy(array)
        before = x * 2
        array += 1
        y = x + before
        doubled = y * 2
        y.numpy()[0] = -1
        x.neg_()
        return before, doubled, y + 0, array.tolist()

    return f(np.ones(3))


@trap
def dlpack_and_pointers_see_finished_data(jit):
    @jit
    def f(x):
        y = x + 1
        shared = np.from_dlpack(y)
        y.mul_(2)
        return shared.tolist(), ctypes.string_at((z := x + 2).data_ptr(), z.nbytes)

    return f(ramp(2))


@trap
def bits_are_read_as_another_dtype(jit):
    return jit(lambda x: ((x + 1).view(t.int32) + 1).view(t.float32) * 2)(ramp(4))


@trap
def resizing_and_rebinding(jit):
    @jit
    def f(x):
        y, z = x + 1, x + 2
        before = y * z
        y.resize_(6)[3:] = 7
        z.data = z * 10
        return before, y, z, t.add(x, 1, out=t.empty(0)), (x * 3).share_memory_()

    return f(ramp(3))


@trap
def copies_and_pickles_of_waiting_tensors(jit):
    @jit
    def f(x):
        y = x + 1
        copies = copy.deepcopy(y), pickle.loads(pickle.dumps(y.add_(1))), t.tensor([y[0], y[1]])
        y.zero_()
        return copies

    return f(ramp(2))


@trap
def half_precision_overflows_in_the_middle(jit):
    return jit(lambda x: (x * 1000 / 1000, (x + 2048 - 2048).sum()))(ramp(100).half())


@trap
def integers_wrap_in_the_middle(jit):
    return jit(lambda x: (x * 50).float() + (x.long() + 2**53 - 2**53))(ramp(9).to(t.int8))


@trap
def no_algebra_on_special_values(jit):
    x = t.tensor([float("inf"), float("nan"), -0.0, 1e38])
    return jit(lambda x: (x * 0, x - x, x * 10 / 10, 1 / (x + 0), x.exp().log()))(x)


@trap
def scalars_change_type_between_calls(jit):
    f = jit(lambda x, value: x * value + value)
    return [f(t.arange(3), value) for value in (2, 2.5, True, 2**40, t.tensor(2))]


@trap
def errors_are_caught_where_they_happen(jit):
    @jit
    def f(x, index):
        try:
            x[index + 1]
            index // (index - 1)
        except (IndexError, RuntimeError) as error:
            return type(error).__name__
        return "fine"

    return [f(ramp(3), t.tensor([index])) for index in (0, 1, 2)]


@trap
def modes_switch_between_calls(jit):
    model = nn.Sequential(nn.BatchNorm1d(2), nn.Dropout())
    f, outputs = jit(model), []
    for training, grad in [(True, True), (False, True), (True, False), (False, False)]:
        model.train(training)
        with t.set_grad_enabled(grad):
            outputs.append(f(ramp(4, 2)))
    return outputs, list(model.buffers())


@trap
def weights_change_behind_autograds_back(jit):
    model = nn.Conv2d(8, 8, 3).eval().requires_grad_(False)
    f, x, outputs = jit(model), ramp(1, 8, 4, 4) / 100, []
    for change in (t.Tensor.neg_, lambda w: w.numpy().fill(0.5), lambda w: w[0].zero_()):
        outputs.append(f(x))
        change(model.weight.data)
    model.weight = nn.Parameter(t.ones(8, 8, 1, 1))
    return outputs, f(x)


@trap
def convolution_output_is_viewed_and_written(jit):
    @jit
    def f(x, w):
        y = F.conv2d(x, w)
        before = y + 1
        y.view(2, -1)[:, 3:11].zero_()
        return before, y.relu(), y.stride()

    return f(ramp(2, 2, 3, 3), ramp(4, 2, 1, 1))


@trap
def gradients_cross_the_boundary_twice(jit):
    x = ramp(3).requires_grad_()
    y = jit(lambda x: x.sin() * x)(x * 2)
    (first,) = t.autograd.grad(y.sum(), x, create_graph=True)
    jit(first.square().sum().backward)()
    return first, x.grad


@trap
def hooks_and_custom_functions_run_in_backward(jit):
    seen = []

    class Reverse(t.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, grad: -grad * grad.sum().item())

    @jit
    def f(x):
        y = x * 3
        y.register_hook(lambda grad: seen.append(grad.tolist()))
        return Reverse.apply(y).square().sum()

    x = ramp(2).requires_grad_()
    for _ in range(2):
        f(x).backward()
    return seen, x.grad


@trap
def clobbering_a_saved_tensor_is_caught(jit):
    with pytest.raises(RuntimeError, match="place") as error:
        jit(lambda x: x.exp().add_(1).sum())(ramp(2).requires_grad_()).backward()
    return str(error.value)


@trap
def checkpointing_replays_dropout(jit):
    x = ramp(16).requires_grad_()
    y = jit(checkpoint)(lambda x: F.dropout(x).square(), x, use_reentrant=False)
    y.sum().backward()
    return x.grad


@trap
def recorded_calls_keep_no_tensor_alive(jit):
    return jit(lambda x: weakref.ref(x + 1)() is None)(ramp(2))


@trap
def generators_resume_outside(jit):
    @jit
    def steps(x):
        for _ in range(3):
            yield x.add_(1) * 2

    return list(steps(ramp(2)))


def assert_same(got, want):
    assert type(got) is type(want)
    if isinstance(want, (list, tuple)):
        for pair in zip(got, want, strict=True):
            assert_same(*pair)
    elif isinstance(want, t.Tensor):
        assert (got.requires_grad, got.stride()) == (want.requires_grad, want.stride())
        t.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True)
    else:
        assert got == want


@pytest.mark.parametrize("program", TRAPS)
def test_trap(program):
    def run(jit):
        for seed in t.manual_seed, random.seed, np.random.seed:
            seed(0)
        return program(jit)

    expected = run(lambda function: function)
    assert_same(run(t.compile), expected)
    assert_same(t.compile(run)(t.compile), expected)
